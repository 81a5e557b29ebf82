//! The exact distance transform: from every cell to its nearest target.
//!
//! It is the separable transform by lower envelopes of Felzenszwalb and Huttenlocher (*Distance
//! Transforms of Sampled Functions*, 2012), with the envelopes built in bands and merged as in the
//! Parallel Banding Algorithm of Cao, Tang, Mohamed and Tan (2010).
//!
//! Within a row, the nearest target is the nearest by column. So for one column each row offers one
//! *site*, and the sites that are nearest somewhere along the column form its envelope, in the order of
//! their rows. That holds on the plane and on the ellipsoid alike; only the [`Metric`] differs.
//!
//! The raster is cut into *strips* of 32 columns and *bands* of 32 rows, which cross in *tiles*.
//! A *slab* is the strips that are worked on at once.
//!
//! 1. [`pack`], [`mask`] and [`slab`]: targets become bits, from which a row's site for any column
//!    takes a few instructions.
//! 2. [`near`]: on square cells, strips among many targets are settled by looking at the rows nearby.
//! 3. [`edges`]: the columns between the other strips get their [`envelope`]s. They [`grow`] 32 sites
//!    at a time, and [`merge`] in pairs. A site joins once and leaves at most once, so the work is linear.
//! 4. [`candidates`]: those rule out most rows, and every column gets the envelope of the rest.
//! 5. [`evaluate`]: each column walks along its envelope.
//!
//! Most steps are a [`Stage`], which both processors run as it stands.

pub mod candidates;
pub mod edges;
pub mod envelope;
pub mod evaluate;
pub mod grow;
pub mod mask;
pub mod merge;
pub mod metric;
pub mod near;
pub mod pack;
pub mod slab;
pub mod tables;

use self::candidates::{Candidates, Gather};
use self::edges::{Edges, Gauge};
use self::evaluate::{Aim, Evaluate};
use self::grow::Grow;
use self::mask::{Carry, Summarize};
use self::merge::Merge;
use self::metric::{Flat, Metric, Round, Short};
use self::pack::Pack;
use self::slab::Survey;
use self::tables::{Angles, Lengths};
use crate::intrinsics::thread;
use crate::{Kernel, kernel};

/// Columns in a strip, rows in a band, and bits in a word.
pub const SIDE: u32 = 32;
/// Threads in a block.
pub const BLOCK: u32 = 128;
/// The items that share a tile's rows, in stages that do too little with one row to give it a thread.
const ROW_SHARERS: u32 = 8;
/// The most columns, and the most rows.
pub const LONGEST_SIDE: usize = 1 << 30;
/// Stands for no row, or no column.
pub const NONE: u32 = u32::MAX;

/// A bit for each row that falls to an item, of [`ROW_SHARERS`].
#[inline(always)]
fn shared_rows(item: usize) -> u32 {
    (u32::MAX / ((1 << ROW_SHARERS) - 1)) << (item as u32 % ROW_SHARERS)
}

/// A step that is made of independent items: one for each thread of a GPU.
pub trait Stage: Copy + Sync {
    /// Threads in a block.
    const BLOCK: u32 = BLOCK;

    /// How many items there are.
    fn items(&self) -> usize;

    /// Does one item's work.
    ///
    /// # Safety
    /// `item` is below [`items`](Self::items) and runs once. The stage's spans are alive on this
    /// device, are as long as their documentation says, and hold the results of the stages before it.
    /// Nothing else writes them meanwhile, or reads what this stage writes.
    unsafe fn run(&self, item: usize);
}

/// A metric whose stages have kernel entries.
pub trait Compiled: Metric {
    const GAUGE: Kernel<Gauge<Self>>;
    const EDGES: Builders<Self, Edges>;
    const COLUMNS: Builders<Self, Candidates>;
    const EVALUATE: Kernel<Evaluate<Self>>;
    const AIM: Kernel<Aim<Self>>;
}

/// The kernels that make one kind of envelope.
pub struct Builders<M, S> {
    pub grow: Kernel<Grow<M, S>>,
    pub merge: Kernel<Merge<M, S>>,
}

/// # Safety
/// As [`Stage::run`].
#[inline(always)]
unsafe fn each<S: Stage>(stage: S) {
    let item = thread::index_1d();
    if item < stage.items() {
        // SAFETY: the item is in range, and this thread's alone.
        unsafe { stage.run(item) }
    }
}

kernel! {
    pub const LENGTHS = proximity_lengths(Lengths) => each::<Lengths>;
    pub const ANGLES = proximity_angles(Angles) => each::<Angles>;
    pub const PACK = proximity_pack(Pack) => each::<Pack>;
    pub const SUMMARIZE = proximity_summarize(Summarize) => each::<Summarize>;
    pub const CARRY = proximity_carry(Carry) => each::<Carry>;
    pub const SURVEY = proximity_survey(Survey) => each::<Survey>;
    pub const NEAR = proximity_near(near::Params) => near::tiles;
    pub const RANK = proximity_rank(Gather) => candidates::rank;
    pub const GATHER = proximity_gather(Gather) => each::<Gather>;
    pub const EVALUATE_SHORT = proximity_short_evaluate(Evaluate<Short>) => each::<Evaluate<Short>>;
}

macro_rules! builders {
    ($metric:ty, $sites:ty: $grow:ident, $merge:ident) => {{
        kernel! {
            const GROW = $grow(Grow<$metric, $sites>) => each::<Grow<$metric, $sites>>;
            const MERGE = $merge(Merge<$metric, $sites>) => merge::in_blocks::<$metric, $sites>;
        }
        Builders { grow: GROW, merge: MERGE }
    }};
}

macro_rules! compile {
    ($metric:ty: $gauge:ident, $($edges:ident),*; $($columns:ident),*; $evaluate:ident, $aim:ident) => {
        const _: () = {
            kernel! {
                const GAUGE = $gauge(Gauge<$metric>) => each::<Gauge<$metric>>;
                const EVALUATE = $evaluate(Evaluate<$metric>) => each::<Evaluate<$metric>>;
                const AIM = $aim(Aim<$metric>) => each::<Aim<$metric>>;
            }

            impl Compiled for $metric {
                const GAUGE: Kernel<Gauge<Self>> = GAUGE;
                const EDGES: Builders<Self, Edges> = builders!($metric, Edges: $($edges),*);
                const COLUMNS: Builders<Self, Candidates> = builders!($metric, Candidates: $($columns),*);
                const EVALUATE: Kernel<Evaluate<Self>> = EVALUATE;
                const AIM: Kernel<Aim<Self>> = AIM;
            }
        };
    };
}

compile!(Flat: proximity_flat_gauge, proximity_flat_grow_edges, proximity_flat_merge_edges;
    proximity_flat_grow, proximity_flat_merge; proximity_flat_evaluate, proximity_flat_aim);
compile!(Round: proximity_round_gauge, proximity_round_grow_edges, proximity_round_merge_edges;
    proximity_round_grow, proximity_round_merge; proximity_round_evaluate, proximity_round_aim);
