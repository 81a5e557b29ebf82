//! Leaving nothing behind when the process is told to stop.

use crate::jobs::abandon_outputs;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

pub fn clean_up_on_interrupt() {
    // `nohup` and a shell's `&` ask for signals to be ignored, which a handler would undo.
    let stopping = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal));
    // Catching SIGXFSZ turns a limit on file sizes into a failed write.
    let Ok(mut signals) = Signals::new(stopping.chain([SIGXFSZ])) else { return };
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            abandon_outputs(|| drop(emulate_default_handler(signal)));
        }
    });
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
