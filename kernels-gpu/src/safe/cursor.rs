//! Where a function's arguments come from.

use core::marker::PhantomData;

use super::argument::is_number;
use super::staging::Staged;
use super::{Around, Function, GroundRow, Launch, Place};
use crate::{Cell, Span};

/// The cells of a row that the CPU computes in one loop.
pub(super) const CPU_RUN: usize = 256;

/// One of the cells that a valid launch computes. Its methods have one contract: the kernel has an argument
/// of that type, for the input with that number.
#[allow(clippy::missing_safety_doc, reason = "the trait states it")]
pub trait Cursor {
    /// The cell, and whether it is not missing.
    unsafe fn cell<T: Cell>(&self, input: usize) -> (T, bool);
    unsafe fn around<T: Cell, const N: usize>(&self, input: usize) -> Around<'_, T, N>;
    unsafe fn place(&self) -> Place;
}

/// The cell `along` columns after (`x`, `y`). `along` is below [`CPU_RUN`].
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    pub launch: &'a Launch,
    pub x: usize,
    pub y: usize,
    pub along: usize,
    /// The neighbourhood of (`x`, `y`), if the kernel takes any.
    pub staged: Option<Staged>,
    /// That row's cells, if they have been looked up.
    pub ground: Option<GroundRow>,
}

impl<'a> Spot<'a> {
    #[inline(always)]
    pub fn new(launch: &'a Launch, x: usize, y: usize) -> Self {
        Self { launch, x, y, along: 0, staged: None, ground: None }
    }

    /// # Safety
    /// The launch is valid for `F`, and computes this cell.
    #[inline(always)]
    pub unsafe fn call<F: Function>(self) -> Option<F::Result> {
        // SAFETY: by this function's contract.
        unsafe { F::call(&self, self.launch.parameters::<F>()) }
    }
}

impl Cursor for Spot<'_> {
    #[inline(always)]
    unsafe fn cell<T: Cell>(&self, input: usize) -> (T, bool) {
        let plane = &self.launch.inputs[input];
        let (first, mask) = (plane.index(self.x, self.y), plane.mask.read_only());
        // SAFETY: the input covers this cell, and so does its mask unless that is empty.
        unsafe {
            let cell = plane.cells.cast::<T>().get(first + self.along);
            let is_valid = if T::TYPE.is_float() {
                is_number(cell)
            } else if cfg!(target_os = "cuda") {
                mask.is_empty() || mask.get(first + self.along) != 0
            } else {
                // A loop with a load that may not happen is not vectorised.
                let all = Span::from(&[1; CPU_RUN][..]);
                let (mask, first) = if mask.is_empty() { (all, 0) } else { (mask, first) };
                mask.get(first + self.along) != 0
            };
            (cell, is_valid)
        }
    }

    #[inline(always)]
    unsafe fn around<T: Cell, const N: usize>(&self, input: usize) -> Around<'_, T, N> {
        let Some(Staged { layout, scratch, x, y, is_complete }) = self.staged else {
            unreachable!()
        };
        let (stride, [cells, valid]) =
            (layout.padded(N).width, layout.parts::<T, N>(scratch, input));
        let first = y * stride + x + self.along;
        let (cells, valid) = (cells.after(first * size_of::<T>()), valid.after(first));
        Around { cells, valid, stride, is_complete, lent: PhantomData }
    }

    #[inline(always)]
    unsafe fn place(&self) -> Place {
        // SAFETY: by this function's contract.
        let ground = self.ground.unwrap_or_else(|| unsafe { self.launch.ground_of(self.y) });
        self.launch.place(ground, self.x + self.along, self.y)
    }
}

/// One of the `V` cells from index `first` on, which is a multiple of `V`. Each asks for all of them, and
/// the compiler keeps one wide load.
pub(super) struct Lane<'a, const V: usize> {
    pub launch: &'a Launch,
    pub first: usize,
    pub lane: usize,
}

impl<const V: usize> Cursor for Lane<'_, V> {
    #[inline(always)]
    unsafe fn cell<T: Cell>(&self, input: usize) -> (T, bool) {
        let (plane, first) = (&self.launch.inputs[input], self.first);
        // SAFETY: the input is just the cells that are computed, and aligned.
        unsafe {
            let cell = plane.cells.cast::<T>().read_only().load::<V>(first)[self.lane];
            let is_valid = match T::TYPE.is_float() {
                true => is_number(cell),
                false => plane.mask.is_empty() || plane.mask.get(first + self.lane) != 0,
            };
            (cell, is_valid)
        }
    }

    #[inline(always)]
    unsafe fn around<T: Cell, const N: usize>(&self, _: usize) -> Around<'_, T, N> {
        unreachable!()
    }

    #[inline(always)]
    unsafe fn place(&self) -> Place {
        let (index, width) = (self.first + self.lane, self.launch.size.width.max(1));
        // SAFETY: by this function's contract.
        self.launch.place(
            unsafe { self.launch.ground_of(index / width) },
            index % width,
            index / width,
        )
    }
}
