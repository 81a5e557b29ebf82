//! Heat diffusion.

mod physical;
mod reference;
mod steps;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    steps::register(suite);
    physical::register(suite);
}
