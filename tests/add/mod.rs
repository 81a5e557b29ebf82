//! Sums.

mod command;
mod grids;
mod library;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    library::register(suite);
    command::register(suite);
    grids::register(suite);
}
