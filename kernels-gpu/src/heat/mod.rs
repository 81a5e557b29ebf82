//! Heat diffusion: a five-point stencil that takes many steps for each trip through memory.
//!
//! A run keeps its temperatures in [`Layout`]'s padded rows, beside one [`Role`] a cell. On a large grid each
//! of the GPU's warps streams down a [`strip`], which the host has chosen from a [`survey`]. A small grid is cut
//! into [`tile`]s, each held whole in a block's registers. Both do the arithmetic of [`rule`], as the CPU does, so
//! neither the cut nor the grouping of steps changes a bit.
//!
//! That is all in `f32`. A [`gauge`] tells where that is too coarse, and [`double`] steps in `f64`.
//! [`materials`] steps in either, with a diffusivity for each cell.

#![allow(missing_docs, reason = "most fields of parameters need no more than their names")]

pub mod double;
mod exchange;
pub mod gauge;
pub mod layout;
pub mod materials;
pub mod rule;
pub mod strip;
pub mod survey;
pub mod sweep;
pub mod tickets;
pub mod tile;
pub mod tuning;

pub use layout::Layout;
pub use rule::Role;
