//! The constants of the surface and of the solver.

/// The distance, in cells, over which `smooth` lets a slope die away. Punched holes are filled only
/// 2% better with no tension at all, while a longer distance carries a steep rim ever farther up or down.
pub(super) const TENSION_CELLS: f64 = 6.0;

/// The least cosine of a latitude, which is that of 88.85°. On a global grid, ever narrower cells
/// would take `smooth` thousands of iterations, and a row on a pole has no width at all.
pub(super) const NARROWEST: f64 = 0.02;

/// A level keeps an axis whose cells are longer than the other's by more than this factor.
pub(super) const SQUARE_ENOUGH: f64 = 1.55;

/// A level with no more cells than this along either axis is the coarsest.
pub(super) const COARSEST: usize = 3;

/// A Chebyshev smoother: its number of steps, and the least eigenvalue, out of 1, that it aims to damp.
#[derive(Clone, Copy)]
pub(super) struct Smoother {
    pub steps: usize,
    pub lowest: f64,
}

/// For `laplace`. Stronger or weaker smoothers take about as long, in fewer or more iterations.
pub(super) const MEMBRANE: Smoother = Smoother { steps: 2, lowest: 0.15 };
/// For `smooth`.
pub(super) const PLATE: Smoother = Smoother { steps: 3, lowest: 0.03 };

/// For a network.
pub(super) const NETWORK: Smoother = Smoother { steps: 2, lowest: 0.15 };
/// Two nodes are joined only if their diagonals, in series, are at most this many times their conductance.
/// Some node of a planar network has at most five neighbours, and so always qualifies.
pub(super) const WORST_PAIR: f64 = 6.5;
/// A node whose diagonal is at most this many times its ground is left to the smoother.
pub(super) const WELL_GROUNDED: f64 = 5.0;
/// A correction that is level across each aggregate falls short, and is lengthened by this factor. Below 2,
/// the cycle stays positive definite.
pub(super) const OVERCORRECTION: f64 = 1.7;
/// A level is visited twice, unless it would then take more than this share of the work of the one before.
pub(super) const LEVEL_WORK: f64 = 0.85;

/// The error estimate is this many times what the solver infers.
pub(super) const MARGIN: f64 = 4.0;

/// The solver trusts its knowledge of the spectrum once the error's energy has fallen by this factor.
pub(super) const EXPLORED: f64 = 1e-6;

/// With the default tolerance, a solver that rounding has stopped may be this share of the rim's
/// greatest magnitude away.
pub(super) const ROUNDING: f64 = 1e-9;

/// The solver gives up after this many iterations.
pub(super) const MOST_ITERATIONS: usize = 5000;

/// The GPU merges reductions until there are no more than this, and the host merges the rest.
pub(super) const HOST_TALLIES: usize = 1024;

/// The runs in a band of a set that one core takes, and the cells in a band of a grid.
pub(super) const BAND_RUNS: usize = if cfg!(test) { 16 } else { 1 << 15 };
pub(super) const BAND_CELLS: usize = 1 << 20;

/// A problem of at least this many runs may be speckle. Of its squares of this side, at most one in so many
/// then has no valid cell, and each of those is next to one that has.
pub(super) const SPECKLE_RUNS: usize = 1 << 16;
pub(super) const SPECKLE_SQUARE: i32 = 8;
pub(super) const SPECKLE_BARE: usize = 50;
/// The side of a tile of speckle, and the margin that is solved with it.
pub(super) const SPECKLE_TILE: i32 = 320;
pub(super) const SPECKLE_MARGIN: i32 = 14;
/// The smoothers of such a tile, which has no coarse level: for `laplace`, and for `smooth`.
pub(super) const SPECKLE_MEMBRANE: Smoother = Smoother { steps: 2, lowest: 0.1 };
pub(super) const SPECKLE_PLATE: Smoother = Smoother { steps: 2, lowest: 0.08 };
/// The share of the tolerance that a tile's own solve gets.
pub(super) const SPECKLE_SHARE: f64 = 0.5;
/// Tiles that still disagree after so many rounds are given up on.
pub(super) const MOST_ROUNDS: usize = 200;

/// The cells around a tile in which data is first sought, for a greatest distance.
pub(super) const FIRST_MARGIN: i32 = 16;
/// The least side of such a tile.
pub(super) const LEAST_TILE: i32 = 256;
