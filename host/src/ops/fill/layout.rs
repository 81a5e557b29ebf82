//! Which cells each level of the hierarchy has, and how much memory that takes.

use std::ops::Range;

use kernels_gpu::fill::LANES;
use kernels_gpu::fill::level::{LEADING, REACH, Segment, Stencil};
use kernels_gpu::fill::transfer::{Axis, Children, Halving, Parents};

use super::runs::{Run, Runs};
use super::tuning::{COARSEST, SQUARE_ENOUGH};

/// The cells of one level. A *cover* is a set whose columns count segments.
pub(super) struct Layout {
    pub unknown: Runs,
    /// The segments that are stored.
    pub cover: Runs,
    /// Those with an unknown whose stencil is not its row's.
    pub own_cover: Runs,
    /// How this level becomes the next.
    pub halving: Halving,
}

impl Layout {
    /// Every level, from the finest on, for cells that are `aspect` times as wide as high.
    ///
    /// A coarse cell is an unknown if it has a share in a fine one, and holds no cell of the rim. So a
    /// small void soon drops out, while at the raster's border the levels reach beyond it, as they must
    /// to describe a surface that ends freely.
    pub fn hierarchy(unknown: &Runs, rim: &Runs, outside: &Runs, mut aspect: f64) -> Vec<Self> {
        let reach = REACH as i32;
        let mut plain = unknown.without(&outside.grown(reach, reach));
        let (mut unknown, mut rim) = (unknown.clone(), rim.clone());
        let mut levels = Vec::new();
        loop {
            let axis = |length| if length > SQUARE_ENOUGH { Axis::Kept } else { Axis::Halved };
            let halving = Halving { x: axis(aspect), y: axis(1.0 / aspect) };
            let (columns, rows) = (halving.x.factor(), halving.y.factor());
            let is_coarsest = unknown.columns().len().max(unknown.rows().len()) <= COARSEST;
            let coarse = unknown.grown(columns - 1, rows - 1).blocks(columns, rows);
            levels.push(Self {
                cover: unknown.grown(reach, 0).blocks(LANES as i32, 1),
                own_cover: unknown.without(&plain).blocks(LANES as i32, 1),
                unknown,
                halving,
            });

            rim = rim.blocks(columns, rows);
            unknown = coarse.without(&rim);
            if is_coarsest || unknown.is_empty() {
                return levels;
            }
            // A cell's siblings lie within two cells of it, and their stencils reach further.
            plain = plain.shrunk(2 + reach).blocks(columns, rows);
            aspect *= f64::from(columns) / f64::from(rows);
        }
    }

    /// A level by itself, whose vectors also have a place for each cell that its stencils reach.
    pub fn single(unknown: Runs, outside: &Runs) -> Self {
        let reach = REACH as i32;
        Self {
            cover: unknown.widened(reach).blocks(LANES as i32, 1).grown(0, reach),
            own_cover: unknown.intersection(&outside.grown(reach, reach)).blocks(LANES as i32, 1),
            unknown,
            halving: Halving { x: Axis::Kept, y: Axis::Kept },
        }
    }

    /// Calls `visit` for each stretch of `cells` that its vectors have: with the index of its run, the cells
    /// of that run before it, and its place in a vector.
    pub fn places(&self, cells: &Runs, mut visit: impl FnMut(usize, usize, Range<usize>)) {
        let stored = self.cover.map(|run| Run {
            start: run.start * LANES as i32,
            end: run.end * LANES as i32,
            ..run
        });
        let numbers = Vec::from_iter(stored.numbers());
        cells.pairs(&stored, 0, 0, |own, theirs| {
            let part = cells[own].within(stored[theirs]);
            let first =
                LEADING * LANES + numbers[theirs] + (part.start - stored[theirs].start) as usize;
            visit(own, (part.start - cells[own].start) as usize, first..first + part.cells());
        });
    }

    pub fn segments(&self) -> usize {
        LEADING + self.cover.cells() + 1
    }

    /// The bytes that this level takes with so many vectors.
    pub fn bytes(&self, vectors: usize) -> usize {
        let tables = size_of::<Segment>() + size_of::<Children>() + size_of::<Parents>();
        let stencils = self.own_cover.cells() * LANES + self.unknown.rows().len();
        self.segments() * (tables + vectors * LANES * size_of::<f64>())
            + stencils * size_of::<Stencil>()
            + [&self.unknown, &self.cover, &self.own_cover].map(Runs::bytes).iter().sum::<usize>()
    }
}
