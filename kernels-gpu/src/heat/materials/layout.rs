//! The passes that look over a grid of diffusivities, and copy grids into a run and out of it.

use core::sync::atomic::Ordering::Relaxed;

use super::rule::{Row, between};
use super::{Faces, Scalar};
use crate::heat::Layout;
use crate::heat::double::layout::Float;
use crate::heat::double::{Links, Rates};
use crate::intrinsics::atomic::mid::{atomic_fetch_max_u64_device, atomic_fetch_min_u64_device};
use crate::pass::{LANES, Pass, run_thread};
use crate::{Cell, Kernel, Size, Span, SpanMut, kernel};

/// A grid of either float, with any stride.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Floats {
    /// A grid that is not there has no rows.
    pub size: Size,
    pub bytes: Span<u8>,
    pub stride: usize,
    pub is_f64: bool,
}

impl Floats {
    pub const NONE: Self =
        Self { size: Size::new(0, 0), bytes: Span::EMPTY, stride: 0, is_f64: false };

    /// A cell. One beyond the grid is missing.
    ///
    /// # Safety
    /// The bytes are those of such a grid, and alive on this device.
    #[inline(always)]
    unsafe fn get(self, column: usize, row: usize) -> f64 {
        let index = row * self.stride + column;
        // SAFETY: the cell is in the grid.
        unsafe {
            match ((column < self.size.width) & (row < self.size.height), self.is_f64) {
                (false, _) => f64::NAN,
                (true, true) => self.bytes.cast::<f64>().get(index),
                (true, false) => self.bytes.cast::<f32>().get(index).into(),
            }
        }
    }

    /// The diffusivities of the right and lower faces of a cell.
    ///
    /// # Safety
    /// As [`Self::get`].
    #[inline(always)]
    unsafe fn faces(self, column: usize, row: usize) -> [f64; 2] {
        // SAFETY: the contract is the same.
        let at = |column, row| unsafe { self.get(column, row) as f32 };
        [
            between(at(column, row), at(column + 1, row)),
            between(at(column, row), at(column, row + 1)),
        ]
    }
}

/// A grid's rows, cut into items of up to `CELLS` cells.
#[derive(Clone, Copy)]
struct Pieces<const CELLS: usize>(Size);

impl<const CELLS: usize> Pieces<CELLS> {
    #[inline(always)]
    fn items(self) -> usize {
        self.0.width.div_ceil(CELLS) * self.0.height
    }

    /// An item's row, and the columns that `N` lanes have of it: one, or all.
    #[inline(always)]
    fn cells<const N: usize>(
        self,
        item: usize,
        lane: usize,
    ) -> (usize, impl Iterator<Item = usize>) {
        let (width, across) = (self.0.width, self.0.width.div_ceil(CELLS));
        let first = item % across * CELLS;
        (item / across, (first + lane..width.min(first + CELLS)).step_by(LANES / N))
    }
}

/// What stands for the index of a faulty cell while none has been found.
pub const NO_FAULT: u64 = u64::MAX;

/// Finds the face with the greatest diffusivity, and the first cell whose own is negative or infinite.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Survey {
    pub diffusivity: Floats,
    /// Whether the last column borders on the first.
    pub wraps: bool,
    /// The bits of that face's diffusivity, and that cell's index. They start as zero and [`NO_FAULT`].
    pub findings: SpanMut<u64>,
}

impl Survey {
    /// Long items keep the atomics few.
    #[inline(always)]
    fn pieces(&self) -> Pieces<4096> {
        Pieces(self.diffusivity.size)
    }
}

impl Pass for Survey {
    const KERNEL: Kernel<Self> = HEAT_MATERIAL_SURVEY;
    const TASK_ITEMS: usize = 32;

    #[inline(always)]
    fn items(&self) -> usize {
        self.pieces().items()
    }

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, lane: usize) {
        let ((row, columns), mut greatest) = (self.pieces().cells::<N>(item, lane), 0);
        // SAFETY: by this function's contract; the findings are reached only by atomics.
        unsafe {
            for column in columns {
                let own = self.diffusivity.get(column, row) as f32;
                if (own < 0.0) | (own == f32::INFINITY) {
                    let index = (row * self.diffusivity.size.width + column) as u64;
                    atomic_fetch_min_u64_device(self.findings.as_ptr().add(1), Relaxed, index);
                    break;
                }
                // Floats that are not negative have the order of their bits.
                let [across, down] = self.diffusivity.faces(column, row);
                greatest = greatest.max(across.to_bits()).max(down.to_bits());
                if self.wraps && column + 1 == self.diffusivity.size.width {
                    greatest =
                        greatest.max(between(own, self.diffusivity.get(0, row) as f32).to_bits());
                }
            }
            atomic_fetch_max_u64_device(self.findings.as_ptr(), Relaxed, greatest);
        }
    }
}

/// Gives each cell of a layout its faces and its first temperature.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Prepare<F> {
    pub layout: Layout,
    pub start: Floats,
    pub sources: Floats,
    pub diffusivity: Floats,
    pub zero_is_source: bool,
    /// Not empty; see [`Rates::index`].
    pub rows: Span<Row>,
    /// These three have the layout's cells.
    pub across: SpanMut<F>,
    pub down: SpanMut<F>,
    pub temperatures: SpanMut<F>,
    /// The index of the first cell that is too hot. It starts as [`NO_FAULT`].
    pub too_hot: SpanMut<u64>,
}

impl<F> Prepare<F> {
    #[inline(always)]
    fn pieces(&self) -> Pieces<256> {
        Pieces(Size::new(self.layout.pitch, self.layout.size.height))
    }
}

impl<F: Scalar> Pass for Prepare<F> {
    const KERNEL: Kernel<Self> = F::FACES;
    const TASK_ITEMS: usize = 128;

    #[inline(always)]
    fn items(&self) -> usize {
        self.pieces().items()
    }

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, lane: usize) {
        let (row, columns) = self.pieces().cells::<N>(item, lane);
        // SAFETY: by this function's contract; these cells of the layout are ours alone.
        unsafe {
            let rates = self.rows.get(Rates::index(row, self.rows.len()));
            for column in columns {
                let (value, source) = (self.start.get(column, row), self.sources.get(column, row));
                let (links, first) = Links::assign(value, source, self.zero_is_source, Links::ALL);
                let index = row * self.layout.pitch + column;
                if links == Links::TOO_HOT {
                    atomic_fetch_min_u64_device(self.too_hot.as_ptr(), Relaxed, index as u64);
                }
                let open = |column, row, conductance| {
                    F::from_f64(if self.start.get(column, row).is_nan() {
                        0.0
                    } else {
                        conductance
                    })
                };
                let [right, below] = self.diffusivity.faces(column, row);
                let across = open(column + 1, row, right * rates.across);
                let across = if links == Links::ALL { across } else { -across };
                let faces = Faces { across, down: open(column, row + 1, below * rates.down) };
                let (faces, first) =
                    if value.is_nan() { (Faces::closed(), 0.0) } else { (faces, first) };
                self.across.set(index, faces.across);
                self.down.set(index, faces.down);
                self.temperatures.set(index, F::from_f64(first));
            }
        }
    }
}

/// Copies a run's temperatures to a plain grid of either float.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Export<F> {
    pub layout: Layout,
    /// These two have the layout's cells.
    pub down: Span<F>,
    pub temperatures: Span<F>,
    /// It has the layout's size.
    pub out: SpanMut<u8>,
    pub is_f64: bool,
}

impl<F: Scalar> Pass for Export<F> {
    const KERNEL: Kernel<Self> = F::RESULT;
    const TASK_ITEMS: usize = 128;

    #[inline(always)]
    fn items(&self) -> usize {
        Pieces::<256>(self.layout.size).items()
    }

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, lane: usize) {
        let (row, columns) = Pieces::<256>(self.layout.size).cells::<N>(item, lane);
        // SAFETY: by this function's contract; these cells of the grid are ours alone.
        unsafe {
            for column in columns {
                let (from, to) =
                    (row * self.layout.pitch + column, row * self.layout.size.width + column);
                // Adding zero turns -0 into 0, as a run that started from here would.
                let value = Cell::to_f64(self.temperatures.get(from)) + 0.0;
                let value = if self.down.get(from).has_sign() { f64::NAN } else { value };
                match self.is_f64 {
                    true => self.out.cast().set(to, f64::nearest(value)),
                    false => self.out.cast().set(to, f32::nearest(value)),
                }
            }
        }
    }
}

kernel! {
    /// Each thread looks at every eighth cell of a stretch of a row.
    const HEAT_MATERIAL_SURVEY = heat_material_survey(Survey) => run_thread;
    /// Each thread prepares every eighth cell of a stretch of a row.
    pub const HEAT_FACES_F32 = heat_faces_f32(Prepare<f32>) => run_thread;
    /// The same, for a run in `f64`.
    pub const HEAT_FACES_F64 = heat_faces_f64(Prepare<f64>) => run_thread;
    /// Each thread copies every eighth cell of a stretch of a row.
    pub const HEAT_MATERIAL_RESULT_F32 = heat_material_result_f32(Export<f32>) => run_thread;
    /// The same, from a run in `f64`.
    pub const HEAT_MATERIAL_RESULT_F64 = heat_material_result_f64(Export<f64>) => run_thread;
}
