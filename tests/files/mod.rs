//! The path from file to file, which all commands share. `add` stands in for them.

mod devices;
mod faults;
mod formats;
mod text;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    formats::register(suite);
    text::register(suite);
    faults::register(suite);
    devices::register(suite);
}
