//! x
use crate::support::Suite;
pub fn register(_: &mut Suite) {}
