//! The types that the function of a `cell_kernel!` can return.

use super::argument::is_number;
use super::{MOST_OUTPUTS, Plane};
use crate::{Cell, CellType};

/// A raster that a kernel writes.
#[derive(Clone, Copy)]
pub struct Output {
    pub cell_type: CellType,
    /// Whether the function can make an integer cell missing.
    pub is_optional: bool,
}

/// One output's cell.
pub trait Single: Copy {
    type Cell: Cell;
    const IS_OPTIONAL: bool;
    fn cell(self) -> Option<Self::Cell>;
}

impl<T: Cell> Single for T {
    type Cell = T;
    const IS_OPTIONAL: bool = false;

    #[inline(always)]
    fn cell(self) -> Option<T> {
        Some(self)
    }
}

impl<T: Cell> Single for Option<T> {
    type Cell = T;
    const IS_OPTIONAL: bool = true;

    #[inline(always)]
    fn cell(self) -> Option<T> {
        self
    }
}

const fn output<S: Single>() -> Output {
    Output { cell_type: S::Cell::TYPE, is_optional: S::IS_OPTIONAL }
}

/// A cell for each output.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write `{Self}` to rasters",
    note = "it returns a number such as `f32`, an `Option<u8>`, or a tuple of up to four of those"
)]
pub trait Results: Copy {
    const OUTPUTS: &'static [Output];

    /// Writes `V` cells of each output, from index `first` on.
    ///
    /// # Safety
    /// The planes have these types and those cells, as `SpanMut::store` asks.
    unsafe fn store<const V: usize>(
        results: [Option<Self>; V],
        planes: &[Plane; MOST_OUTPUTS],
        first: usize,
    );
}

/// Processors differ in the NaN that they make, so all become the same one.
#[inline(always)]
pub(super) fn canonical<T: Cell>(cell: Option<T>) -> T {
    match cell {
        Some(cell) if is_number(cell) => cell,
        _ => T::from_f64(f64::NAN),
    }
}

/// # Safety
/// As [`Results::store`].
#[inline(always)]
unsafe fn store<R: Copy, S: Single, const V: usize>(
    results: [Option<R>; V],
    part: fn(R) -> S,
    plane: &Plane,
    first: usize,
) {
    let (mut cells, mut mask) = ([canonical::<S::Cell>(None); V], [0; V]);
    for lane in 0..V {
        let cell = if let Some(result) = results[lane] { part(result).cell() } else { None };
        (cells[lane], mask[lane]) = (canonical(cell), u8::from(cell.is_some()));
    }
    // SAFETY: the contract is the same.
    unsafe {
        plane.cells.cast().store(first, cells);
        if !S::Cell::TYPE.is_float() && !plane.mask.is_empty() {
            plane.mask.store(first, mask);
        }
    }
}

#[diagnostic::do_not_recommend]
impl<S: Single> Results for S {
    const OUTPUTS: &'static [Output] = &[output::<S>()];

    #[inline(always)]
    unsafe fn store<const V: usize>(
        results: [Option<S>; V],
        planes: &[Plane; MOST_OUTPUTS],
        first: usize,
    ) {
        // SAFETY: the contract is the same.
        unsafe { store(results, |result| result, &planes[0], first) }
    }
}

macro_rules! tuples {
    ($(($($S:ident $index:tt),*))*) => {$(
        impl<$($S: Single),*> Results for ($($S,)*) {
            const OUTPUTS: &'static [Output] = &[$(output::<$S>()),*];

            #[inline(always)]
            unsafe fn store<const V: usize>(results: [Option<Self>; V], planes: &[Plane; MOST_OUTPUTS], first: usize) {
                // SAFETY: the contract is the same.
                unsafe { $(store(results, |result| result.$index, &planes[$index], first);)* }
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
