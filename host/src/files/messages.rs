//! Hearing what GDAL has to say. It reports through a handler, often without failing the call.

use std::ffi::{CStr, c_char, c_int};

use gdal_sys::CPLErr;

use super::hdf5;
use super::warnings::pass_on;

/// Runs GDAL calls. Any error that GDAL reports meanwhile fails them, with its first few messages.
pub(super) fn strictly<T>(calls: impl FnOnce() -> gdal::errors::Result<T>) -> Result<T, String> {
    match listen(calls) {
        (Ok(value), errors) if errors.is_empty() => Ok(value),
        (Err(error), errors) if errors.is_empty() => Err(describe(error)),
        (_, errors) => Err(errors[..errors.len().min(3)].join("; ")),
    }
}

/// Runs GDAL calls whose own outcome decides. Errors that GDAL got past become warnings.
pub(super) fn leniently<T>(calls: impl FnOnce() -> gdal::errors::Result<T>) -> Result<T, String> {
    let (outcome, errors) = listen(calls);
    match outcome {
        Ok(_) => errors.iter().for_each(|error| pass_on(error)),
        Err(_) if !errors.is_empty() => return Err(errors.join("; ")),
        Err(_) => {}
    }
    outcome.map_err(describe)
}

/// Likewise, but nobody hears of the errors that GDAL got past.
pub(super) fn quietly<T>(calls: impl FnOnce() -> gdal::errors::Result<T>) -> Result<T, String> {
    let (outcome, mut errors) = listen(calls);
    outcome.map_err(|error| errors.pop().unwrap_or_else(|| describe(error)))
}

/// The gdal crate shows no more of a bad argument than that it is one.
fn describe(error: gdal::errors::GdalError) -> String {
    match error {
        gdal::errors::GdalError::BadArgument(reason) => reason,
        other => other.to_string(),
    }
}

/// Runs GDAL calls that only probe: their outcome decides, and nobody hears of their troubles.
pub(super) fn silently<T>(calls: impl FnOnce() -> gdal::errors::Result<T>) -> Option<T> {
    hdf5::hush();
    // SAFETY: the handler is this thread's alone, and `Listening` pops it.
    unsafe { gdal_sys::CPLPushErrorHandler(Some(gdal_sys::CPLQuietErrorHandler)) };
    let _listening = Listening;
    calls().ok()
}

/// The outcome of a C call, for [`strictly`].
pub(super) fn status(class: CPLErr::Type) -> gdal::errors::Result<()> {
    match class {
        CPLErr::CE_None | CPLErr::CE_Warning => Ok(()),
        _ => Err(gdal::errors::GdalError::CplError {
            class,
            number: 0,
            msg: "no reason given".into(),
        }),
    }
}

struct Listening;

impl Drop for Listening {
    fn drop(&mut self) {
        // SAFETY: this thread pushed a handler when it made `self`.
        unsafe { gdal_sys::CPLPopErrorHandler() }
    }
}

/// Runs `work`, and passes on as warnings whatever GDAL says outside the functions above.
pub(super) fn overhear<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the handler is this thread's alone, and `Listening` pops it.
    unsafe { gdal_sys::CPLPushErrorHandlerEx(Some(hear), std::ptr::null_mut()) };
    let _listening = Listening;
    work()
}

/// Passes on the warnings of this thread's calls, and collects their errors.
fn listen<T>(calls: impl FnOnce() -> T) -> (T, Vec<String>) {
    hdf5::hush();
    let mut errors = Vec::new();
    // SAFETY: the handler is this thread's alone, and is popped before `errors` is used or moved.
    unsafe { gdal_sys::CPLPushErrorHandlerEx(Some(hear), (&raw mut errors).cast()) };
    let listening = Listening;
    let outcome = calls();
    drop(listening);
    (outcome, errors)
}

/// # Safety
/// GDAL calls it as the handler that [`listen`] or [`overhear`] pushed.
unsafe extern "C" fn hear(class: CPLErr::Type, number: c_int, message: *const c_char) {
    // SAFETY: GDAL passes a C string, and keeps the pointer that it was given.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy();
        match (class, gdal_sys::CPLGetErrorHandlerUserData().cast::<Vec<String>>().as_mut()) {
            (CPLErr::CE_Warning, _) | (CPLErr::CE_Failure, None) => pass_on(&text),
            (CPLErr::CE_Failure, Some(errors)) => {
                let text = text.trim_end_matches(['.', ' ', '\n']).to_owned();
                if errors.last() != Some(&text) {
                    errors.push(text);
                }
            }
            _ => gdal_sys::CPLDefaultErrorHandler(class, number, message),
        }
    }
}
