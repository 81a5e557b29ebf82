//! Multiplying a vector by a level's matrix, which is where the solver spends its time.

use super::level::{CENTRE, DAMPING, Matrix, REACH, SHARED, SIDE, Segment};
use super::{LANES, LevelPass, lanes, run_thread};
use crate::math::Real;
use crate::unroll::unrolled;
use crate::{Kernel, Span, SpanMut, kernel};

/// Which of a level's coefficients can differ from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Shape {
    /// Five: a membrane, on the finest level.
    Cross = 1,
    /// Thirteen: a plate, on the finest level.
    Diamond = 2,
    /// All, on the coarser levels.
    Square = 4,
}

/// What a sweep makes of the product `A x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Output {
    /// `A x`.
    Product,
    /// `b − A x`.
    Residual,
    /// `x + step × damping × (b − A x)`.
    Smoothed,
}

/// One product of a level's matrix and a vector. An item is a segment.
///
/// [`LevelPass::run_on`] asks less here: it fetches no segment, and uses its own one's row only to find a shared
/// stencil. So that row may be counted in any table that has the stencil.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sweep {
    /// The level.
    pub matrix: Matrix,
    /// The shape of its stencils.
    pub shape: Shape,
    /// What goes to `out`.
    pub output: Output,
    /// The length of a smoothing step.
    pub step: f64,
    /// A vector.
    pub x: Span<f64>,
    /// A vector, unless the output is the product.
    pub b: Span<f64>,
    /// A vector.
    pub out: SpanMut<f64>,
}

impl Sweep {
    /// `A x`, for stencils that reach this many steps along rows and columns together.
    ///
    /// The finest level's coefficients sum to zero, and it multiplies them by differences from the
    /// centre. Otherwise their rounding errors, times the terrain's height, would press on a wide void
    /// like a weight on a sheet.
    ///
    /// # Safety
    /// As [`LevelPass::run_on`], where `segment` is the item's, and has an unknown.
    #[inline(always)]
    unsafe fn product<const N: usize, const STEPS: usize>(
        &self,
        segment: Segment,
        item: usize,
        lane: usize,
        centre: [f64; N],
    ) -> [f64; N] {
        let by_differences = STEPS < Shape::Square as usize;
        let mut total = [0.0; N];
        unrolled!(for down in 0..5 => {
            let left = segment.offset(item, down) + lane - REACH;
            let mut sums = [0.0; N];
            unrolled!(for across in 0..5 => {
                let index = down * SIDE + across;
                let in_shape = down.abs_diff(REACH) + across.abs_diff(REACH) <= STEPS;
                if in_shape && !(by_differences && index == CENTRE) {
                    // SAFETY: each neighbouring segment has another on either side.
                    let (factors, cells) = unsafe {
                        (self.matrix.values::<N>(segment, lane, index), self.x.load::<N>(left + across))
                    };
                    for n in 0..N {
                        let cell = if by_differences { cells[n] - centre[n] } else { cells[n] };
                        sums[n] = Real::mul_add(factors[n], cell, sums[n]);
                    }
                }
            });
            if down.abs_diff(REACH) <= STEPS {
                total = lanes(|n| total[n] + sums[n]);
            }
        });
        total
    }

    /// # Safety
    /// As [`product`](Self::product).
    #[inline(always)]
    unsafe fn sweep<const N: usize>(&self, segment: Segment, item: usize, lane: usize) {
        let at = item * LANES + lane;
        // SAFETY: these lanes are in every vector, and those of `out` are ours alone.
        unsafe {
            let x = self.x.load::<N>(at);
            let b = if self.output == Output::Product { [0.0; N] } else { self.b.load(at) };
            let product = match self.shape {
                Shape::Cross => self.product::<N, 1>(segment, item, lane, x),
                Shape::Diamond => self.product::<N, 2>(segment, item, lane, x),
                Shape::Square => self.product::<N, 4>(segment, item, lane, x),
            };
            let out = match self.output {
                Output::Product => product,
                Output::Residual => lanes(|n| b[n] - product[n]),
                Output::Smoothed => {
                    let damping = self.matrix.values::<N>(segment, lane, DAMPING);
                    lanes(|n| Real::mul_add(self.step * damping[n], b[n] - product[n], x[n]))
                }
            };
            self.out.store(at, segment.masked(lane, out));
        }
    }
}

impl LevelPass for Sweep {
    const KERNEL: Kernel<Self> = FILL_SWEEP;

    #[inline(always)]
    fn level(&self) -> Matrix {
        self.matrix
    }

    #[inline(always)]
    unsafe fn run_on<const N: usize>(&self, segment: Segment, item: usize, lane: usize) {
        // SAFETY: the contract is the same.
        unsafe {
            // Each arm is compiled knowing where its stencils are.
            match segment.stencils {
                SHARED => self.sweep::<N>(Segment { stencils: SHARED, ..segment }, item, lane),
                _ => self.sweep::<N>(segment, item, lane),
            }
        }
    }
}

kernel! {
    /// Each thread computes one cell.
    const FILL_SWEEP = fill_sweep(Sweep) => run_thread;
}
