//! Finding how much memory a [`Mosaic`] needs for a whole raster, in less memory than that.
//!
//! Each cluster is planned and none is solved. One that is too large to plan is planned in pieces, and
//! outlines that are too long to keep are forgotten once their pieces are counted. Either makes the
//! answer a little generous.

use bytesize::ByteSize;

use super::FillOptions;
use super::extent::{Extent, PLANNED_RUN_BYTES};
use super::mosaic::Mosaic;
use super::outlines::{HELD_RUN_BYTES, LEFT, Outlines, SORTED_RUN_BYTES};
use super::problem::{is_addressable, unaddressable};
use super::runs::{Run, Runs};
use crate::grid::Window;
use crate::{Error, Result, Size};

/// The memory for each run that is added at once. As many again wait, and half of it is for planning.
const ADDED_RUN_BYTES: u64 = 96;
/// No void takes more than this for each of its least bytes, even along a border.
const WORST_FACTOR: u64 = 64;
/// Pieces lack the coarsest levels of the whole, and can halve their cells differently. They count as
/// larger by this fraction.
const PIECE_MARGIN: u64 = 8;

pub(crate) struct Survey {
    outlines: Outlines,
    memory: u64,
    machine: u64,
    /// What the forgotten rows of growing clusters need.
    forgotten: Vec<Need>,
    /// For the first runs, which are counted already, the index in `forgotten`, or [`LEFT`].
    ties: Vec<u32>,
    worst: Need,
    all_runs: u64,
    /// The runs that are not in a complete cluster, now and at the most.
    open_runs: u64,
    most_open_runs: u64,
    most_runs_in_a_row: u64,
}

/// What solving some cells takes.
#[derive(Clone, Copy)]
struct Need {
    cells: Extent,
    bytes: u64,
    longest_vector: usize,
    pieces: usize,
}

impl Need {
    const NONE: Self = Self { cells: Extent::EMPTY, bytes: 0, longest_vector: 0, pieces: 0 };

    fn merged(self, other: Self) -> Self {
        Self {
            cells: self.cells.merged(other.cells),
            bytes: self.bytes + other.bytes,
            longest_vector: self.longest_vector + other.longest_vector,
            pieces: self.pieces + other.pieces,
        }
    }

    fn safe_bytes(self) -> u64 {
        self.bytes + if self.pieces > 1 { self.bytes / PIECE_MARGIN } else { 0 }
    }
}

impl Survey {
    /// Works in `memory` bytes, and gives up on a void that outgrows the `machine`'s before it ends.
    pub fn new(size: Size, options: &FillOptions, memory: u64, machine: u64) -> Result<Self> {
        Ok(Self {
            outlines: Outlines::new(size, options)?,
            memory,
            machine,
            forgotten: Vec::new(),
            ties: Vec::new(),
            worst: Need::NONE,
            all_runs: 0,
            open_runs: 0,
            most_open_runs: 0,
            most_runs_in_a_row: 0,
        })
    }

    /// The most runs to add at once.
    pub fn most_runs(&self) -> usize {
        (self.memory / ADDED_RUN_BYTES).min(u64::from(LEFT / 4)) as usize
    }

    /// Fails if a void that has all of `blank` could never fit the machine.
    pub fn admit(&self, blank: Window) -> Result<()> {
        self.check_growing(Extent::of_window(blank))
    }

    /// Takes the missing cells of the next `rows` rows, in reading order.
    pub fn add_rows(&mut self, rows: usize, missing: Vec<Run>) -> Result<()> {
        let in_a_row = missing.chunk_by(|a, b| a.row == b.row).map(|row| row.len() as u64);
        self.most_runs_in_a_row = in_a_row.fold(self.most_runs_in_a_row, u64::max);
        self.all_runs += missing.len() as u64;
        let known = self.outlines.runs.len();
        self.outlines.add_rows(rows, missing)?;
        self.open_runs += (self.outlines.runs.len() - known) as u64;
        self.most_open_runs = self.most_open_runs.max(self.open_runs);
        if self.outlines.are_due(self.most_runs(), self.memory) { self.assess() } else { Ok(()) }
    }

    /// After the last row: what takes most, as the start of a sentence, and a memory that is enough for
    /// a mosaic that must take up to `rows` rows at once.
    pub fn verdict(&self, rows: usize) -> (String, u64) {
        let (problem, added) = (self.worst.safe_bytes(), self.most_runs_in_a_row * rows as u64);
        let job = match problem >= self.most_open_runs * HELD_RUN_BYTES {
            true => format!("Filling {}", self.worst.cells),
            false => "Filling voids with such long outlines".into(),
        };
        (job, Mosaic::memory_for(problem, self.all_runs, self.most_open_runs, added))
    }

    /// Counts the complete clusters and forgets them; and the others too, if their outlines are long.
    fn assess(&mut self) -> Result<()> {
        let clusters = self.outlines.clusters(&self.ties);
        let cluster = |&run: &u32| clusters.of_run[run as usize];
        let waiting = clusters.of_run.iter().filter(|&&cluster| cluster >= clusters.complete);
        let forgets = waiting.count() > self.most_runs() / 2;

        let mut order: Vec<u32> = (0..clusters.of_run.len() as u32).collect();
        order.retain(|run| cluster(run) != LEFT);
        order.sort_unstable_by_key(|run| (cluster(run), *run));
        let mut forgotten = Vec::new();
        for members in order.chunk_by(|a, b| cluster(a) == cluster(b)) {
            let counted = members.partition_point(|&run| (run as usize) < self.ties.len());
            let (earlier, fresh) = (self.earlier(&members[..counted]), &members[counted..]);
            let cells = earlier.cells.merged(Extent::of(self.runs(fresh)));
            if cluster(&members[0]) < clusters.complete {
                self.open_runs -= cells.runs as u64;
                self.weigh(earlier, fresh, cells)?;
            } else {
                self.check_growing(cells)?;
                forgotten.extend(forgets.then(|| earlier.merged(self.plan(fresh))));
            }
        }
        drop(order);
        if self.open_runs * SORTED_RUN_BYTES > self.machine && !self.outlines.has_all_rows() {
            let cause = format!("their outlines {}; crop the raster", self.beyond_the_machine());
            return Err(Error::data("fill the voids", cause));
        }

        let mut stays: Vec<_> = clusters.of_run.iter().map(|&of| of >= clusters.complete).collect();
        if forgets {
            let runs = self.outlines.runs.iter();
            runs.zip(&mut stays).for_each(|(&run, stays)| *stays &= self.outlines.is_at_front(run));
            let tie = |of: u32| if of == LEFT { LEFT } else { of - clusters.complete };
            let front = (0..stays.len()).filter(|&run| stays[run]);
            self.ties = front.map(|run| tie(clusters.of_run[run])).collect();
            self.forgotten = forgotten;
        } else {
            let tied = (0..self.ties.len()).filter(|&run| stays[run]);
            self.ties = tied.map(|run| self.ties[run]).collect();
        }
        self.outlines.retain(|run| stays[run]);
        Ok(())
    }

    fn runs(&self, indices: &[u32]) -> impl Iterator<Item = Run> + Clone {
        indices.iter().map(|&run| self.outlines.runs[run as usize])
    }

    /// What is needed by the forgotten rows that these runs are tied to.
    fn earlier(&self, tied: &[u32]) -> Need {
        let mut ties: Vec<_> = tied.iter().map(|&run| self.ties[run as usize]).collect();
        ties.sort_unstable();
        ties.dedup();
        ties.into_iter().map(|tie| self.forgotten[tie as usize]).fold(Need::NONE, Need::merged)
    }

    fn plan(&self, runs: &[u32]) -> Need {
        let plan_piece = |piece| {
            let cells: Runs = self.runs(piece).collect();
            // A piece may be speckle where the whole is not.
            let problem = self.outlines.plan(&cells).in_levels();
            let (bytes, longest_vector) = (problem.peak_bytes(), problem.longest_vector());
            Need { cells: Extent::of_voids(&cells), bytes, longest_vector, pieces: 1 }
        };
        let piece = (self.memory / 2 / PLANNED_RUN_BYTES).max(1) as usize;
        runs.chunks(piece).map(plan_piece).fold(Need::NONE, Need::merged)
    }

    /// Notes a complete cluster of these `cells`, if it is the worst so far.
    fn weigh(&mut self, earlier: Need, fresh: &[u32], cells: Extent) -> Result<()> {
        // Specks come in millions, and are not worth planning one by one.
        let bound = cells.least_bytes.saturating_mul(WORST_FACTOR);
        let need = match bound <= self.worst.bytes.max(self.memory / WORST_FACTOR) {
            true => Need { cells, bytes: bound, ..Need::NONE },
            false => earlier.merged(self.plan(fresh)),
        };
        if !is_addressable(need.longest_vector) {
            return Err(unaddressable(need.cells));
        }
        if need.safe_bytes() > self.worst.safe_bytes() {
            self.worst = need;
        }
        Ok(())
    }

    /// Fails if no end of this cluster could make it fit the machine.
    fn check_growing(&self, cells: Extent) -> Result<()> {
        // Any void may yet reach the border, and be left.
        if self.outlines.enclosed_only {
            return Ok(());
        }
        if !is_addressable(cells.cells) {
            return Err(unaddressable(cells));
        }
        if cells.least_bytes <= self.machine {
            return Ok(());
        }
        let remedy = "crop the raster, or fill only its enclosed voids";
        let cause = format!("those {}; {remedy}", self.beyond_the_machine());
        Err(Error::data(format!("fill {cells}"), cause))
    }

    fn beyond_the_machine(&self) -> String {
        let machine = ByteSize(self.machine);
        format!("need more than the {machine} of memory that is available, and more may follow")
    }
}
