//! `--view`, in a real window on a display of the test's own.

use std::error::Error;
use std::ffi::CString;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rasterkern::Size;
use x11_dl::xlib;

use super::pictures::decode;
use super::reference::Case;
use crate::support::{Fixture, Folder, Need, Outcome, Run, Suite, assert_identical, read_cells};

pub fn register(suite: &mut Suite) {
    suite.once(without_a_display_it_suggests_recording);
    suite.needing(&[Need::Program("Xvfb"), Need::Program("xdotool")], |suite| {
        suite.once(space_pauses_and_escape_ends);
        suite.once(closing_the_window_ends_the_run);
        suite.once(a_run_of_fixed_length_ends_by_itself);
        suite.once(losing_the_display_leaves_nothing);
        suite.needing(&[Need::Program("import")], |suite| suite.once(the_window_shows_the_scene));
    });
}

/// A process that does not outlive its test.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // SAFETY: no precondition. A child that has not been waited for still has its number.
        let stop = |id: u32| unsafe { libc::kill(id as i32, libc::SIGTERM) };
        if let Ok(None) = self.0.try_wait() {
            stop(self.0.id());
            let _ = self.0.wait();
        }
    }
}

fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "still waiting for {what}");
        sleep(Duration::from_millis(20));
    }
}

/// A run with `--view`, its display, and a folder with `in.tif`.
struct Session {
    run: Process,
    server: Option<Process>,
    display: String,
    folder: Folder,
}

fn case() -> Case {
    Case::random(Size::new(40, 30), 0, &mut fastrand::Rng::with_seed(12))
}

impl Session {
    fn start(options: &str) -> Result<Self, Box<dyn Error>> {
        let folder = Folder::new();
        Fixture::new(case().size).write(folder.path("in.tif"), &case().start)?;
        let mut server =
            folder.program("Xvfb", "-displayfd 1 -nolisten tcp -noreset -screen 0 1100x1100x24");
        let mut server = Process(server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let mut number = String::new();
        BufReader::new(server.0.stdout.as_mut().ok_or("no pipe")?).read_line(&mut number)?;
        let display = format!(":{}", number.trim().parse::<u32>()?);

        let mut run = folder
            .command(&format!("heat --view -o out.tif --json --quiet --device cpu {options}"));
        let run = Process(run.env("DISPLAY", &display).stdout(Stdio::piped()).spawn()?);
        Ok(Self { run, server: Some(server), display, folder })
    }

    fn tool(&self, program: &str, line: &str) -> Command {
        let mut command = self.folder.program(program, line);
        command.env("DISPLAY", &self.display);
        command
    }

    fn xdotool(&self, line: &str) -> String {
        Run::of(&mut self.tool("xdotool", line)).stdout.trim().to_owned()
    }

    /// Waits for a window with `word` in its title.
    fn window(&self, word: &str) -> String {
        eventually(word, || {
            Some(self.xdotool(&format!("search --name {word}"))).filter(|id| !id.is_empty())
        })
    }

    /// With no window manager, keys go to the window under the pointer.
    fn press(&self, key: &str) {
        self.xdotool(&format!("mousemove --window {} 20 20 key {key}", self.window("mean")));
    }

    /// Asks the window to close, as a window manager does when its button is clicked.
    fn ask_to_close(&self) -> Outcome {
        let (x, name, window) =
            (xlib::Xlib::open()?, CString::new(&*self.display)?, self.window("mean").parse()?);
        // SAFETY: the connection is used only while it is open, and zeros are a valid event.
        unsafe {
            let display = (x.XOpenDisplay)(name.as_ptr());
            assert!(!display.is_null());
            let [message_type, delete] = [c"WM_PROTOCOLS", c"WM_DELETE_WINDOW"]
                .map(|atom| (x.XInternAtom)(display, atom.as_ptr(), 0));
            let mut event = xlib::XClientMessageEvent {
                type_: xlib::ClientMessage,
                window,
                message_type,
                format: 32,
                ..std::mem::zeroed()
            };
            event.data.set_long(0, delete as _);
            (x.XSendEvent)(display, window, 0, 0, &mut event.into());
            (x.XCloseDisplay)(display);
        }
        Ok(())
    }

    fn status(&mut self) -> Option<i32> {
        eventually("the run to end", || self.run.0.try_wait().ok().flatten()).code()
    }

    /// Checks that the run ends well with the result of the steps that it reports, and counts its frames.
    fn finish(&mut self) -> Result<u64, Box<dyn Error>> {
        assert_eq!(self.status(), Some(0));
        let report: serde_json::Value =
            serde_json::from_reader(self.run.0.stdout.take().ok_or("no pipe")?)?;
        let steps = report["steps"].as_u64().ok_or("no steps")?;
        assert_identical(
            &read_cells(self.folder.path("out.tif"))?,
            &case().single_steps(steps, 0.25),
        );
        Ok(report["frames"].as_u64().ok_or("no frames")?)
    }
}

fn without_a_display_it_suggests_recording() -> Outcome {
    let folder = Folder::new();
    Run::of(folder.command("heat --view -o out.tif").env_remove("DISPLAY"))
        .fails(1, &["no display", "--animate"]);
    assert_eq!(folder.names(), [""; 0]);
    Ok(())
}

fn space_pauses_and_escape_ends() -> Outcome {
    let mut session = Session::start("in.tif --steps-per-frame 1 --animate out.png")?;
    let pause = |session: &Session| -> Result<u64, Box<dyn Error>> {
        session.press("space");
        let title = session.xdotool(&format!("getwindowname {}", session.window("paused")));
        assert!(title.contains("frames a second (mean "), "{title}");
        Ok(title.split([' ', ',']).nth(3).ok_or("no frame in the title")?.parse()?)
    };
    let first = pause(&session)?;
    session.press("space");
    eventually("the run to go on", || {
        session.xdotool("search --name paused").is_empty().then_some(())
    });
    let second = pause(&session)?;
    assert!(second > first);

    sleep(Duration::from_millis(200));
    session.press("Escape");
    assert_eq!(session.finish()?, second, "no frame passes in a pause");
    assert_eq!(decode(&session.folder.path("out.png"))?.1.len() as u64, second);
    Ok(())
}

fn closing_the_window_ends_the_run() -> Outcome {
    let mut asked = Session::start("in.tif --steps-per-frame 1")?;
    asked.ask_to_close()?;
    assert!(asked.finish()? > 0);

    let mut destroyed = Session::start("in.tif --steps-per-frame 1")?;
    destroyed.xdotool(&format!("windowclose {}", destroyed.window("mean")));
    assert!(destroyed.finish()? > 0);
    Ok(())
}

fn a_run_of_fixed_length_ends_by_itself() -> Outcome {
    assert_eq!(Session::start("in.tif --frames 3")?.finish()?, 3);
    Ok(())
}

fn losing_the_display_leaves_nothing() -> Outcome {
    let mut session = Session::start("in.tif")?;
    session.window("mean");
    session.server = None;
    assert_eq!(session.status(), Some(1));
    assert_eq!(session.folder.names(), ["in.tif"]);
    Ok(())
}

fn the_window_shows_the_scene() -> Outcome {
    let session = Session::start("--steps-per-frame 1")?;
    session.press("space");
    let line = format!("-window {} png32:seen.png", session.window("paused"));
    Run::of(&mut session.tool("import", &line)).succeeds();
    let (size, seen) = decode(&session.folder.path("seen.png"))?;
    assert_eq!(size, Size::new(1024, 1024));
    assert_eq!(
        [seen[0][450 * 1024 + 500], seen[0][850 * 1024 + 500]],
        [[255, 0, 0, 255], [0, 0, 255, 255]]
    );
    Ok(())
}
