//! The types that a kernel's function can take.

use super::{Around, Cursor, Place, Stager};
use crate::{Cell, CellType};

/// The side of the largest neighbourhood.
const LARGEST: usize = 31;

/// An argument as the host sees it.
#[derive(Clone, Copy)]
pub struct Named {
    pub name: &'static str,
    /// None for a [`Place`].
    pub input: Option<Input>,
}

/// A raster that a kernel reads.
#[derive(Clone, Copy)]
pub struct Input {
    pub cell_type: CellType,
    /// Of its neighbourhoods, or 0 if it comes cell by cell.
    pub side: usize,
    /// Whether the function is called where it is missing.
    pub is_optional: bool,
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "it takes numbers such as `f32`, `Option<f32>`, `Around<f32, 3>`, a `Place`, and a reference to its parameters"
)]
pub trait Argument<'a>: Sized + sealed::Sealed {
    const INPUT: Option<Input>;

    /// # Safety
    /// As [`Stager::stage`].
    #[inline(always)]
    unsafe fn stage(_stager: &mut impl Stager, _input: usize) {}

    /// The argument, and whether the function may have it.
    ///
    /// # Safety
    /// As [`Cursor`].
    unsafe fn fetch(cursor: &'a impl Cursor, input: usize) -> (Self, bool);
}

mod sealed {
    #[diagnostic::on_unimplemented(
        message = "a kernel cannot take `{Self}`",
        note = "it takes numbers such as `f32`, `Option<f32>`, `Around<f32, 3>`, a `Place`, and a reference to its parameters"
    )]
    pub trait Sealed {}

    #[diagnostic::do_not_recommend]
    impl<T: crate::Cell> Sealed for T {}
    impl<T: crate::Cell> Sealed for Option<T> {}
    impl<T, const N: usize> Sealed for super::Around<'_, T, N> {}
    impl Sealed for super::Place {}
}

/// False for NaN.
#[inline(always)]
pub(super) fn is_number<T: Cell>(cell: T) -> bool {
    cell.partial_cmp(&cell).is_some()
}

#[diagnostic::do_not_recommend]
impl<'a, T: Cell> Argument<'a> for T {
    const INPUT: Option<Input> = Some(Input { cell_type: T::TYPE, side: 0, is_optional: false });

    #[inline(always)]
    unsafe fn fetch(cursor: &'a impl Cursor, input: usize) -> (Self, bool) {
        // SAFETY: the contract is the same.
        unsafe { cursor.cell(input) }
    }
}

impl<'a, T: Cell> Argument<'a> for Option<T> {
    const INPUT: Option<Input> = Some(Input { cell_type: T::TYPE, side: 0, is_optional: true });

    #[inline(always)]
    unsafe fn fetch(cursor: &'a impl Cursor, input: usize) -> (Self, bool) {
        // SAFETY: the contract is the same.
        let (cell, is_valid) = unsafe { cursor.cell(input) };
        (is_valid.then_some(cell), true)
    }
}

impl<'a, T: Cell, const N: usize> Argument<'a> for Around<'a, T, N> {
    const INPUT: Option<Input> = {
        assert!(N % 2 == 1 && N <= LARGEST, "a neighbourhood's side is odd, and at most 31");
        Some(Input { cell_type: T::TYPE, side: N, is_optional: false })
    };

    #[inline(always)]
    unsafe fn stage(stager: &mut impl Stager, input: usize) {
        // SAFETY: the contract is the same.
        unsafe { stager.stage::<T, N>(input) }
    }

    #[inline(always)]
    unsafe fn fetch(cursor: &'a impl Cursor, input: usize) -> (Self, bool) {
        // SAFETY: the contract is the same.
        let around = unsafe { cursor.around::<T, N>(input) };
        (around, around.read(N / 2, N / 2).1)
    }
}

impl<'a> Argument<'a> for Place {
    const INPUT: Option<Input> = None;

    #[inline(always)]
    unsafe fn fetch(cursor: &'a impl Cursor, _: usize) -> (Self, bool) {
        // SAFETY: the contract is the same.
        (unsafe { cursor.place() }, true)
    }
}
