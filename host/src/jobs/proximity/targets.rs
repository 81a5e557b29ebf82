//! The band that holds the targets: finding them, and looking up their values.

use std::collections::BTreeMap;

use kernels_gpu::stored::Storage;
use kernels_gpu::with_cell_type;

use crate::Number;
use crate::device::Transfer;
use crate::files::Source;
use crate::grid::Window;
use crate::grid::encoding::{Encoding, Overflow};
use crate::jobs::calc::formula::Formula;
use crate::jobs::engine::{Input, Pass, Plan, Slot};
use crate::jobs::job::Job;
use crate::ops::proximity::{NO_CELL, STRIP, TargetMask, Targets};
use crate::{CellType, Error, Result, Size};

/// Cells that are decoded in one go, where the file's blocks and the memory allow.
const PIECE_CELLS: usize = 1 << 19;

pub(super) struct Band<'a> {
    pub input: Input<'a>,
    number: usize,
    pub encoding: Encoding,
    listed: &'a [Number],
    targets: Targets,
    /// What picks the targets instead.
    test: Option<Formula<'a>>,
}

impl<'a> Band<'a> {
    pub fn new(
        source: &'a Source,
        number: usize,
        listed: &'a [Number],
        test: Option<Formula<'a>>,
    ) -> Result<Self> {
        let (input, encoding) = (Input::stored(source, number)?, source.encoding(number)?);
        let targets = match (source.has_feature_values() && listed.is_empty()) || test.is_some() {
            true => Targets::all_valid(encoding),
            false => Targets::new(encoding, listed),
        };
        Ok(Self { input, number, encoding, listed, targets, test })
    }

    /// Reads the whole band into a mask, as this `share` of the job.
    pub fn scan(&self, job: &Job, share: f64) -> Result<TargetMask> {
        let (size, block) = (self.input.source.size(), self.input.source.block_size());
        let threads = rayon::current_num_threads();
        let slots =
            if self.input.source.has_random_access() { 2 * threads - 1 } else { threads.min(2) };
        let inputs =
            self.test.as_ref().map_or(vec![self.input.clone()], |test| test.inputs.clone());
        let most = job.memory() as usize
            / slots
            / (inputs.iter().map(Input::cell_bytes).sum::<usize>() + 1);
        let width = match block.width.is_multiple_of(STRIP) {
            true => (PIECE_CELLS / block.height).max(1).next_multiple_of(block.width),
            false => size.width,
        };
        let width = width.min(most.max(1).next_multiple_of(STRIP)).min(size.width);
        let height = (PIECE_CELLS / width).max(1).next_multiple_of(block.height);
        let plan = Plan::custom(
            size,
            Size::new(width, height.min(most / width).clamp(1, size.height)),
            slots,
        );

        let plan = Plan { halo: self.test.as_ref().map_or(0, Formula::halo), ..plan };

        let (mask, truths) = (TargetMask::new(size)?, Encoding::plain(CellType::Byte, None));
        let mark = |slot: &mut Slot<Transfer<u8>>| {
            let (core, width) = (slot.core, slot.core.size.width);
            let Some(test) = &self.test else {
                let (cells, len) = (&slot.inputs[0], width * self.encoding.cell_type.bytes());
                let stored = cells.stored.host();
                mask.mark(
                    &self.targets,
                    core,
                    |row| &stored[row * len..][..len],
                    cells.mask.host(),
                );
                return Ok(());
            };
            // Where the test is missing, it is stored as 0.
            let storage = Storage { can_mark_missing: true, ..truths.storage(Overflow::Error) };
            slot.state.resize(core.size.cells())?;
            test.prepare(&slot.device, [slot.window, core], &mut slot.inputs, storage)?(
                0,
                slot.state.on(&slot.device)?,
            )?;
            let results = slot.state.host();
            mask.mark(
                &Targets::new(truths, &[]),
                core,
                |row| &results[row * width..][..width],
                &[],
            );
            Ok(())
        };
        job.stream(Pass::new(plan, inputs, Vec::new()), plan.windows(), share, mark, |_| Ok(()))?;
        Ok(mask)
    }

    pub fn without_targets(&self) -> Error {
        let values: Vec<_> = self.listed.iter().map(Number::to_string).collect();
        let cause = match values.is_empty() {
            true if self.test.is_some() => "no cell passes the test of `targets`".into(),
            true if self.input.source.features_off_grid().is_some() => {
                "no feature takes a cell; a polygon takes those whose centres it holds".into()
            }
            true => "every cell is 0 or missing; name the targets with `target_values`".into(),
            false => {
                format!("no cell is {}; check `target_values` and `band`", values.join(" or "))
            }
        };
        Error::data(format!("find a target in {}", self.input.source.name_of(self.number)), cause)
    }

    /// How targets' values are written: as they are stored, with a nodata that no target has.
    pub fn value_encoding(&self, can_be_missing: bool) -> Encoding {
        let nodata = can_be_missing.then(|| self.targets.spare_value(self.encoding.nodata));
        Encoding { nodata, masked: false, ..self.encoding }
    }

    /// Fills `values` with the cells that `nearest` names, for a window whose own cells are `stored`.
    ///
    /// The others are read one by one. They are few: each is the nearest to the window in its row.
    pub fn look_up(
        &self,
        window: Window,
        stored: &[u8],
        nearest: &[u64],
        values: &mut [u8],
    ) -> Result<()> {
        let missing = self.value_encoding(true).storage(Overflow::Error).missing;
        with_cell_type!(self.encoding.cell_type, T => {
            let (own, values) = (stored.as_chunks().0, values.as_chunks_mut().0);
            self.gather(window, own, missing.get::<T>().to_ne_bytes(), nearest, values)
        })
    }

    /// [`Self::look_up`] for cells of `N` bytes.
    fn gather<const N: usize>(
        &self,
        window: Window,
        own: &[[u8; N]],
        missing: [u8; N],
        nearest: &[u64],
        values: &mut [[u8; N]],
    ) -> Result<()> {
        let width = self.input.source.size().width as u64;
        let place = |target: u64| ((target % width) as usize, (target / width) as usize);
        let is_inside = |target| {
            target != NO_CELL && place(target).0.wrapping_sub(window.column) < window.size.width
        };
        let targets = nearest.chunk_by(|a, b| a == b).map(|run| run[0]);
        let mut outside: BTreeMap<_, _> =
            targets.filter(|&target| !is_inside(target)).map(|target| (target, missing)).collect();
        // In reading order, since some formats can only go back by starting again.
        for (&target, bytes) in outside.range_mut(..NO_CELL) {
            let (column, row) = place(target);
            self.input.source.read_stored(
                self.number,
                Window { column, row, size: Size::new(1, 1) },
                bytes,
                &mut [],
            )?;
        }
        let value_of = |target| match (is_inside(target), place(target)) {
            (true, (column, row)) => own[row * window.size.width + column - window.column],
            (false, _) => outside[&target],
        };
        let mut rest = values;
        for run in nearest.chunk_by(|a, b| a == b) {
            let values;
            (values, rest) = rest.split_at_mut(run.len());
            values.fill(value_of(run[0]));
        }
        Ok(())
    }
}
