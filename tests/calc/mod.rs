//! `calc`: the language, random expressions against a naive evaluator, and the command.

mod command;
mod language;
mod naive;
mod random;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    language::register(suite);
    random::register(suite);
    command::register(suite);
}
