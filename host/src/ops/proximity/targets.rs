//! Which cells are targets, and the mask that says so in one bit a cell.

use std::sync::Mutex;

use kernels_gpu::proximity::mask::pitch;
use kernels_gpu::proximity::pack::Rule;
use kernels_gpu::stored::Nodata;
use kernels_gpu::{Span, with_cell_type};
use rayon::prelude::*;

use super::{STRIP, cpu, gpu};
use crate::Number;
use crate::device::{Backend, Buffer};
use crate::grid::Window;
use crate::grid::encoding::{Encoding, default_nodata};
use crate::sync::{lock, unpoisoned};
use crate::{CellType, Device, Grid, Result, Size};

/// Cells of a grid that one task packs.
const TASK: usize = 1 << 20;

/// The stored values that are targets.
pub(crate) struct Targets {
    pub(super) cell_type: CellType,
    ranges: Vec<Nodata>,
    within: bool,
    nan: bool,
}

impl Targets {
    /// The cells that stand for one of `values`; a value that none can stand for may name the nodata.
    /// Without values, the cells that are neither zero nor missing.
    pub fn new(encoding: Encoding, values: &[Number]) -> Self {
        let cell_type = encoding.cell_type;
        let range = |stored| Encoding::plain(cell_type, Some(stored)).missing_cells();
        let is_nodata = |value: Number| value.as_stored_in(cell_type) == encoding.nodata;
        let stored: Vec<Number> = match values {
            [] => {
                stored_as(encoding, Number::Integer(0)).into_iter().chain(encoding.nodata).collect()
            }
            _ => (values.iter())
                .filter_map(|&value| {
                    stored_as(encoding, value).or(encoding.nodata.filter(|_| is_nodata(value)))
                })
                .collect(),
        };
        Self {
            cell_type,
            ranges: stored.into_iter().map(range).collect(),
            within: !values.is_empty(),
            nan: values.iter().any(|value| value.is_nan()),
        }
    }

    /// The cells that are not missing.
    pub fn all_valid(encoding: Encoding) -> Self {
        let ranges = Vec::from_iter(encoding.nodata.map(|_| encoding.missing_cells()));
        Self { cell_type: encoding.cell_type, ranges, within: false, nan: false }
    }

    pub(super) fn rule(&self, ranges: Span<Nodata>) -> Rule {
        Rule { ranges, within: self.within, nan: self.nan }
    }

    /// A value for the cells that have no target: the input's `nodata` or the usual one, unless they are targets.
    pub fn spare_value(&self, nodata: Option<Number>) -> Number {
        let fallback = default_nodata(self.cell_type);
        let spare = (0..=self.ranges.len() as i128).map(Number::Integer);
        let is_free =
            |&value: &Number| value.as_stored_in(self.cell_type).is_some() && !self.include(value);
        nodata.into_iter().chain([fallback]).chain(spare).find(is_free).unwrap_or(fallback)
    }

    /// Whether a cell that stores `value` is a target.
    fn include(&self, value: Number) -> bool {
        let rule = self.rule(self.ranges.as_slice().into());
        with_cell_type!(self.cell_type, T => value.to_cell::<T>().is_some_and(|cell| {
            // SAFETY: the ranges are borrowed meanwhile.
            unsafe { rule.test(&[cell]) & 1 != 0 }
        }))
    }

    /// The mask of a grid that is given as its bytes, on the grid's device. On the CPU, `valid` may have a
    /// byte for each cell, and its zeros are no targets.
    pub fn find_in(&self, bytes: &Grid<u8>, valid: &[u8]) -> Result<Buffer<u32>> {
        let (device, Size { width, height }) = (bytes.device(), bytes.size());
        let size = Size::new(width / self.cell_type.bytes(), height);
        device.dispatch(|backend| match backend {
            Backend::Gpu(gpu) => {
                assert!(valid.is_empty());
                let ranges = Buffer::from_slice(device, &self.ranges)?;
                gpu::pack(gpu, self, &ranges, size, bytes.dense()?.buffer())
            }
            Backend::Cpu => {
                let (mask, task) =
                    (TargetMask::new(size)?, Size::new(size.width, TASK.div_ceil(size.width)));
                Vec::from_iter(Window::whole(size).split(task)).into_par_iter().for_each(
                    |window| {
                        let valid = valid.get(window.row * size.width..).unwrap_or_default();
                        mask.mark(self, window, |row| bytes.row(window.row + row), valid);
                    },
                );
                mask.into_buffer(device)
            }
        })
    }
}

/// The cell that stands for `value`, if one does.
fn stored_as(encoding: Encoding, value: Number) -> Option<Number> {
    /// The share of a step by which decimal text may miss a scaled integer.
    const ROUNDING: f64 = 1e-3;
    if !encoding.is_scaled() {
        return value.as_stored_in(encoding.cell_type);
    }
    let stored = (value.to_f64() - encoding.offset) / encoding.scale;
    let is_whole = !encoding.cell_type.is_float() && (stored - stored.round()).abs() < ROUNDING;
    Number::of(if is_whole { stored.round() } else { stored }).as_stored_in(encoding.cell_type)
}

/// A raster's mask in the host's memory, which any number of threads can fill in.
pub(crate) struct TargetMask {
    height: usize,
    words: Mutex<Vec<u32>>,
}

impl TargetMask {
    /// The memory that one of this size takes.
    pub fn bytes(size: Size) -> u64 {
        (Self::words(size) as u64).saturating_mul(size_of::<u32>() as u64)
    }

    pub fn words(size: Size) -> usize {
        size.width.div_ceil(STRIP).saturating_mul(pitch(size.height))
    }

    pub fn new(size: Size) -> Result<Self> {
        Ok(Self {
            height: size.height,
            words: Mutex::new(crate::device::cpu::zeroed(Self::words(size))?),
        })
    }

    /// Marks the targets among the stored cells of a window of whole strips, given row by row. Where
    /// `valid` is not empty, its zeros are no targets.
    pub fn mark<'a>(
        &self,
        targets: &Targets,
        window: Window,
        cells_in_row: impl Fn(usize) -> &'a [u8],
        valid: &[u8],
    ) {
        let rule = targets.rule(targets.ranges.as_slice().into());
        let mut words = vec![0; window.size.width.div_ceil(STRIP) * window.size.height];
        with_cell_type!(targets.cell_type, T => {
            let cells = |row| cells_in_row(row).as_chunks().0;
            // SAFETY: the rule's ranges are borrowed meanwhile.
            unsafe { cpu::pack(&rule, window.size, cells, T::from_ne_bytes, valid, &mut words) }
        });
        let mut all = lock(&self.words);
        for (strip, words) in (window.column / STRIP..).zip(words.chunks(window.size.height)) {
            all[strip * pitch(self.height) + window.row..][..words.len()].copy_from_slice(words);
        }
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.words).iter().all(|&word| word == 0)
    }

    pub fn into_buffer(self, device: &Device) -> Result<Buffer<u32>> {
        Buffer::from_vec(device, unpoisoned(self.words.into_inner()))
    }
}
