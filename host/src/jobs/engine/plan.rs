//! Sizing the windows and the slots to the files' blocks and the memory.

use super::Input;
use crate::files::Sink;
use crate::grid::Window;
use crate::{Error, Result, Size};

/// A window of about this many bytes stays in a core's cache from decoding to writing.
const WINDOW_BYTES: u64 = 2 << 20;

/// How a raster is cut up, and how many pieces are in flight.
#[derive(Clone, Copy, Debug)]
pub(in crate::jobs) struct Plan {
    pub raster: Size,
    /// No window is larger, but for its halo.
    pub window: Size,
    /// The cells on each side of a window that are read with it.
    pub halo: usize,
    pub slots: usize,
}

impl Plan {
    /// For a job that sizes its windows and slots itself.
    pub fn custom(raster: Size, window: Size, slots: usize) -> Self {
        Self { raster, window, halo: 0, slots }
    }

    /// In reading order.
    pub fn windows(&self) -> impl Iterator<Item = Window> + Send + use<> {
        Window::whole(self.raster).split(self.window)
    }
}

/// All that a plan depends on, but for the output's blocks.
#[derive(Clone, Copy, Debug)]
pub(in crate::jobs) struct Demand {
    pub raster: Size,
    /// The greatest width and the greatest height among the inputs' blocks.
    pub input_block: Size,
    pub halo: usize,
    /// What a slot holds for each cell.
    pub cell_bytes: usize,
    /// What reading a window takes beside that.
    pub decoding_bytes: u64,
    pub threads: usize,
    pub memory: u64,
}

impl Demand {
    /// For slots that hold `inputs`, and `other_bytes` for each cell, on the current pool's threads.
    pub fn new(raster: Size, inputs: &[Input], other_bytes: usize, memory: u64) -> Self {
        let sources = || inputs.iter().map(|input| input.source);
        Self {
            raster,
            input_block: sources().map(|it| it.block_size()).fold(Size::new(1, 1), largest),
            halo: 0,
            cell_bytes: inputs.iter().map(Input::cell_bytes).sum::<usize>() + other_bytes,
            decoding_bytes: sources().map(|it| it.decoding_bytes()).fold(0, u64::saturating_add),
            threads: rayon::current_num_threads(),
            memory,
        }
    }

    /// The rows in an output's tiles: `most`, unless slots could then not hold whole blocks of the inputs.
    /// A block that is as wide as its raster would be decoded for each window that crosses it.
    pub fn tile_height(&self, most: usize) -> usize {
        /// Lower tiles are chosen so that this many slots fit.
        const SLOTS: u64 = 4;
        let cells = |rows| Size::new(self.input_block.width.max(most), rows).cells() as u64;
        let bytes = |rows| cells(rows).saturating_mul(self.cell_bytes as u64);
        let fits = |rows, share| {
            bytes(rows) <= self.memory / share
                && self.slot_bytes(Size::new(most, rows)) <= self.memory
        };
        if fits(most, 2) {
            return most;
        }
        let heights =
            (16..most).filter(|rows| rows.is_power_of_two() && *rows >= self.input_block.height);
        let lowest = heights.clone().next();
        heights.rev().find(|&rows| fits(rows, SLOTS)).or(lowest).unwrap_or(most)
    }

    /// [`Self::plan`] for this output, to which it lends half of the memory that the slots leave.
    pub fn plan_for(&self, sink: &Sink) -> Result<Plan> {
        let plan = match (self.plan(sink.block_size()), sink.least_window()) {
            (Err(_), Some(least)) => self.plan(least),
            (plan, _) => plan,
        }?;
        let left = self.memory.saturating_sub(sink.encoding_bytes());
        let slot = self.slot_bytes(plan.window).saturating_add(self.decoding_bytes);
        let plan = Plan { slots: plan.slots.min((left / slot).max(1) as usize), ..plan };
        sink.lend(left.saturating_sub(slot.saturating_mul(plan.slots as u64)) / 2);
        Ok(plan)
    }

    /// Windows made of whole blocks of the output. Fails if not even one fits.
    pub fn plan(&self, block: Size) -> Result<Plan> {
        let Self { raster, halo, threads, memory, .. } = *self;
        let fit = |width: usize, height: usize| {
            let side = |wanted: usize, block, whole: usize| {
                wanted.min(whole).next_multiple_of(block).min(whole)
            };
            Size::new(
                side(width, block.width, raster.width),
                side(height, block.height, raster.height),
            )
        };
        let least = fit(1, 1);
        if self.slot_bytes(least) > memory {
            let (job, needed) = (format!("One block of {least} cells"), self.slot_bytes(least));
            return Err(Error::TooLarge { job, resource: "memory", needed, available: memory });
        }

        // Whole blocks of every input, so that none is decoded twice; then as many as are worth a turn.
        let mut window = fit(self.input_block.width, self.input_block.height);
        let repeats = |window| (WINDOW_BYTES / self.slot_bytes(window)).max(1) as usize;
        window = fit(window.width * repeats(window), window.height);
        window = fit(window.width, window.height * repeats(window));

        // Short of memory, decoding a block twice is the lesser evil.
        while self.slot_bytes(window) > memory {
            window = match window.height > least.height {
                true => fit(window.width, window.height / 2),
                false => fit(window.width / 2, window.height),
            };
        }

        // One more than the cores, since one is often waiting for its turn.
        let wanted = if threads > 1 { threads + 1 } else { 1 };
        let windows =
            Size::new(raster.width.div_ceil(window.width), raster.height.div_ceil(window.height));
        let room = memory / self.slot_bytes(window).saturating_add(self.decoding_bytes);
        Ok(Plan {
            raster,
            window,
            halo,
            slots: wanted.min(windows.cells()).min(room.max(1) as usize),
        })
    }

    /// What the slots of a plan take together.
    pub fn bytes(&self, plan: &Plan) -> u64 {
        self.slot_bytes(plan.window) * plan.slots as u64
    }

    fn slot_bytes(&self, window: Size) -> u64 {
        let side = |own: usize, whole| own.saturating_add(2 * self.halo).min(whole);
        let size = Size::new(
            side(window.width, self.raster.width),
            side(window.height, self.raster.height),
        );
        (size.cells() as u64).saturating_mul(self.cell_bytes as u64)
    }
}

fn largest(a: Size, b: Size) -> Size {
    Size::new(a.width.max(b.width), a.height.max(b.height))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn size(most: usize) -> impl Strategy<Value = Size> {
        let side = move || prop_oneof![1..=most, 1..=most.isqrt(), Just(256)];
        (side(), side()).prop_map(|(width, height)| Size::new(width, height))
    }

    prop_compose! {
        fn demand(longest: usize)(
            raster in size(longest), input_block in size(longest), halo in prop_oneof![Just(0), 0..40_usize],
            cell_bytes in 1..200_usize, decoding_bytes in 0..1_u64 << 24, threads in 1..65_usize, memory in 10.0..40_f64,
        ) -> Demand {
            Demand { raster, input_block, halo, cell_bytes, decoding_bytes, threads, memory: memory.exp2() as u64 }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn windows_cover_each_cell_once_in_whole_blocks_and_within_the_memory(demand in demand(600), block in size(300)) {
            let Ok(plan) = demand.plan(block) else { return Ok(()) };
            let mut visits = vec![0_u8; demand.raster.cells()];
            for window in plan.windows() {
                prop_assert!(window.is_aligned(block, demand.raster));
                let bytes = window.grown(plan.halo, plan.raster).size.cells() * demand.cell_bytes;
                prop_assert!((bytes * plan.slots) as u64 <= demand.memory);
                for row in visits.chunks_mut(demand.raster.width).skip(window.row).take(window.size.height) {
                    row[window.column..][..window.size.width].iter_mut().for_each(|count| *count += 1);
                }
            }
            prop_assert!(visits.iter().all(|&count| count == 1));
            prop_assert!((1..=plan.windows().count().min(demand.threads + 1)).contains(&plan.slots));
        }

        #[test]
        fn a_refusal_names_the_least_memory_that_works(demand in demand(i32::MAX as usize), block in size(5000)) {
            let plan = |memory| Demand { memory, ..demand }.plan(block);
            let Err(Error::TooLarge { needed, .. }) = plan(0) else { return Err(TestCaseError::fail("no refusal")) };
            prop_assert!(plan(needed - 1).is_err() && demand.bytes(&plan(needed)?) == needed);
            prop_assert_eq!(plan(demand.memory).is_ok(), demand.memory >= needed);
        }

        #[test]
        fn more_memory_never_takes_tiles_that_do_not_fit(demand in demand(5000), halo in 0..400_usize, more in 1.0..4_f64) {
            let plan = |memory| {
                let demand = Demand { halo, memory, ..demand };
                demand.plan(Size::new(256, demand.tile_height(256)))
            };
            let Err(Error::TooLarge { needed, .. }) = plan(0) else { return Err(TestCaseError::fail("no refusal")) };
            prop_assert!(plan((needed as f64 * more) as u64).is_ok());
        }

        #[test]
        fn with_memory_to_spare_a_window_holds_a_block_of_every_input(demand in demand(100_000), block in size(5000)) {
            let Plan { window, raster, .. } = Demand { memory: u64::MAX, ..demand }.plan(block)?;
            prop_assert!(window.width >= demand.input_block.width.min(raster.width));
            prop_assert!(window.height >= demand.input_block.height.min(raster.height));
        }

        #[test]
        fn the_threads_change_no_window(demand in demand(100_000), block in size(300)) {
            let window = |threads| Demand { threads, ..demand }.plan(block).ok().map(|plan| plan.window);
            prop_assert_eq!(window(1), window(demand.threads));
        }
    }
}
