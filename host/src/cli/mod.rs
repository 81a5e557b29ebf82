//! What the `rasterkern` command shares with the programs of `kernel_main`: options, progress, reports and
//! signals. It changes with that command.

pub mod common;
pub mod console;
mod flags;
pub mod kernel;
pub mod quantity;
pub mod signals;
pub mod terminal;
pub mod words;
