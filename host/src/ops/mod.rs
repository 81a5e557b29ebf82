//! The operations. Each takes grids and options and returns grids; none prints or opens a file.
pub(crate) mod add;
pub(crate) mod calc;
pub(crate) mod cost;
pub(crate) mod custom;
pub(crate) mod distance;
pub(crate) mod fill;
mod ground;
pub(crate) mod heat;
pub(crate) mod outlook;
mod pass;
pub(crate) mod proximity;
pub(crate) mod terrain;
