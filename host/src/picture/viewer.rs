//! A window that shows pictures as they come.

use std::cell::Cell;
use std::ffi::c_int;
use std::io::Write;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use minifb::{InputCallback, Key, ScaleMode, Window, WindowOptions};
use x11_dl::xlib::{Display, XErrorEvent, Xlib};

use super::Picture;
use crate::{Error, Result, Size, files};

/// A small picture is enlarged until its longest side is near this.
const COMFORTABLE_SIDE: usize = 768;
/// What shows through a missing cell.
const BACKGROUND: u32 = 0x20_20_20;

/// What the user has asked for. Keys are noted as they come, so none is missed between slow frames.
#[derive(Default)]
struct Wishes {
    pause: Cell<bool>,
    end: Cell<bool>,
}

struct Keys(Rc<Wishes>);

impl InputCallback for Keys {
    fn add_char(&mut self, _: u32) {}

    fn set_key_state(&mut self, key: Key, is_down: bool) {
        match (key, is_down) {
            (Key::Space, true) => self.0.pause.set(!self.0.pause.get()),
            (Key::Escape, true) => self.0.end.set(true),
            _ => {}
        }
    }
}

/// Whether a request about the window has failed, as they do once another program has destroyed it.
static WINDOW_LOST: AtomicBool = AtomicBool::new(false);

/// Left alone, Xlib ends the process at any failure, which would lose the result and leave files behind.
fn handle_failures() {
    extern "C" fn window_lost(_: *mut Display, _: *mut XErrorEvent) -> c_int {
        WINDOW_LOST.store(true, Ordering::Relaxed);
        0
    }
    /// Xlib does not allow this one to return.
    extern "C" fn display_lost(_: *mut Display) -> c_int {
        let _ = writeln!(std::io::stderr(), "error: The display has gone, so nothing was written.");
        // SAFETY: no precondition. Other threads are still at work, so no exit handler may run.
        files::abandon_all(|| unsafe { libc::_exit(1) });
        0
    }
    if let Ok(xlib) = Xlib::open() {
        // SAFETY: the handlers have the signatures that Xlib expects, and make no request of it.
        unsafe {
            (xlib.XSetErrorHandler)(Some(window_lost));
            (xlib.XSetIOErrorHandler)(Some(display_lost));
        }
    }
}

pub(crate) struct Viewer {
    window: Window,
    wishes: Rc<Wishes>,
    size: Size,
    /// The latest picture, as `0x00RRGGBB`.
    pixels: Vec<u32>,
}

impl Viewer {
    /// Opens a window for pictures of `size`. The window system's libraries are loaded only now.
    pub fn open(title: &str, size: Size) -> Result<Self> {
        let zoom = (COMFORTABLE_SIDE / size.width.max(size.height)).max(1);
        let options = WindowOptions {
            resize: true,
            scale_mode: ScaleMode::AspectRatioStretch,
            ..Default::default()
        };
        let mut window = Window::new(title, size.width * zoom, size.height * zoom, options)
            .map_err(|_| {
                let cause = "there is no display, or no X11 library to reach it; \
                         use --animate FILE.gif to record the run instead";
                Error::data("open a window", cause)
            })?;
        handle_failures();
        let wishes = Rc::<Wishes>::default();
        window.set_input_callback(Box::new(Keys(Rc::clone(&wishes))));
        window.set_target_fps(0);
        Ok(Self { window, wishes, size, pixels: vec![BACKGROUND; size.cells()] })
    }

    pub fn show(&mut self, picture: &Picture) -> Result<()> {
        picture.colours.download(0, &mut self.pixels)?;
        for pixel in &mut self.pixels {
            *pixel = if *pixel == 0 { BACKGROUND } else { pixel.swap_bytes() >> 8 };
        }
        self.refresh()
    }

    /// Draws the latest picture again, and takes note of the keys.
    pub fn refresh(&mut self) -> Result<()> {
        let drawn = self.window.update_with_buffer(&self.pixels, self.size.width, self.size.height);
        drawn.map_err(|error| Error::data("draw in the window", error))
    }

    pub fn set_title(&mut self, title: &str) {
        self.window.set_title(title);
    }

    /// Whether Space has been pressed an odd number of times, and the window is still wanted.
    pub fn is_paused(&self) -> bool {
        self.wishes.pause.get() && !self.is_ended()
    }

    /// Whether Esc has been pressed, or the window closed.
    pub fn is_ended(&self) -> bool {
        self.wishes.end.get() || !self.window.is_open() || WINDOW_LOST.load(Ordering::Relaxed)
    }
}
