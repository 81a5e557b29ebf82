//! Heat diffusion.

mod command;
mod double;
mod frames;
mod large;
mod materials;
mod physical;
mod pictures;
mod reference;
mod rounding;
mod steady;
mod steps;
mod strips;
mod window;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    steps::register(suite);
    strips::register(suite);
    physical::register(suite);
    double::register(suite);
    rounding::register(suite);
    materials::register(suite);
    steady::register(suite);
    command::register(suite);
    large::register(suite);
    frames::register(suite);
    pictures::register(suite);
    window::register(suite);
}
