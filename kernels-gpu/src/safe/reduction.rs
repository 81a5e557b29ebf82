//! Kernels that make one value of all cells.
//!
//! The order is fixed by the raster alone, so floats round alike on any device and in any windows. Each column
//! of a tile is merged from the top down, by one GPU thread. The columns are then merged by halves. The host
//! merges the tiles down each column of tiles, and last those columns from the left.

use core::fmt::Debug;

use super::cursor::Spot;
use super::results::canonical;
use super::scratch::Scratch;
use super::staging::Layout;
use super::{Entry, Function, Launch, Named, Signature, THREADS, Tiling, Work};
use crate::intrinsics::thread;
use crate::unroll::unrolled;
use crate::{Cell, CellType, Kernel, Size};

pub const TILE: Size = Size::new(THREADS, 128);
/// The cells that a thread loads before it merges any.
const BATCH: usize = 16;

/// A function whose results are merged.
pub trait Reduction: Function<Result: Term> {
    fn merge(earlier: Value<Self>, later: Value<Self>) -> Value<Self>;
}

/// What is merged.
pub type Value<F> = <<F as Function>::Result as Term>::Value;

/// What a reduction's function can return.
#[diagnostic::on_unimplemented(
    message = "a reduction cannot give `{Self}`",
    note = "it gives a number, a tuple of up to six numbers or tuples, or an `Option` of either"
)]
pub trait Term {
    type Value: Words;
    fn value(self) -> Option<Self::Value>;
}

#[diagnostic::do_not_recommend]
impl<W: Words> Term for W {
    type Value = W;

    #[inline(always)]
    fn value(self) -> Option<W> {
        Some(self)
    }
}

impl<W: Words> Term for Option<W> {
    type Value = W;

    #[inline(always)]
    fn value(self) -> Option<W> {
        self
    }
}

/// Numbers that travel as a word each.
pub trait Words: Copy + Default + Debug + Send {
    const COUNT: usize;

    /// Of the number in one of the words.
    fn cell_type(word: usize) -> CellType;

    /// # Safety
    /// The scratch has `COUNT` words.
    unsafe fn put(self, to: Scratch);

    /// # Safety
    /// As [`put`](Self::put).
    unsafe fn take(from: Scratch) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Cell + Default> Words for T {
    const COUNT: usize = 1;

    fn cell_type(_: usize) -> CellType {
        T::TYPE
    }

    #[inline(always)]
    unsafe fn put(self, to: Scratch) {
        // SAFETY: by this function's contract.
        unsafe {
            to.set(0, 0_u64);
            to.set(0, canonical(Some(self)));
        }
    }

    #[inline(always)]
    unsafe fn take(from: Scratch) -> Self {
        // SAFETY: by this function's contract.
        unsafe { from.get(0) }
    }
}

macro_rules! tuples {
    ($(($($W:ident $index:tt),*))*) => {$(
        #[allow(unused_assignments, reason = "nothing follows the last part")]
        impl<$($W: Words),*> Words for ($($W,)*) {
            const COUNT: usize = 0 $(+ $W::COUNT)*;

            fn cell_type(mut word: usize) -> CellType {
                $(if word < $W::COUNT { return $W::cell_type(word) } word -= $W::COUNT;)*
                unreachable!("there is no such word")
            }

            #[inline(always)]
            unsafe fn put(self, mut to: Scratch) {
                // SAFETY: the parts' words follow each other.
                unsafe { $(self.$index.put(to); to = to.after(8 * $W::COUNT);)* }
            }

            #[inline(always)]
            unsafe fn take(mut from: Scratch) -> Self {
                let mut whole = Self::default();
                // SAFETY: as in `put`.
                unsafe { $(whole.$index = $W::take(from); from = from.after(8 * $W::COUNT);)* }
                whole
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));

/// What some cells come to. It is stored as whether there were any, and then the value.
#[derive(Clone, Copy, Default)]
struct Partial<W> {
    value: W,
    has_cells: bool,
}

impl<W: Words> Partial<W> {
    const WORDS: usize = 1 + W::COUNT;

    #[inline(always)]
    fn of(result: Option<impl Term<Value = W>>) -> Self {
        let result = result.and_then(Term::value);
        Self { value: result.unwrap_or_default(), has_cells: result.is_some() }
    }

    #[inline(always)]
    fn merge<F: Reduction<Result: Term<Value = W>>>(self, later: Self) -> Self {
        let value = match (self.has_cells, later.has_cells) {
            (true, true) => F::merge(self.value, later.value),
            (true, false) => self.value,
            (false, _) => later.value,
        };
        Self { value, has_cells: self.has_cells | later.has_cells }
    }

    /// # Safety
    /// The scratch has room for more than `index` of them.
    #[inline(always)]
    unsafe fn put(self, scratch: Scratch, index: usize) {
        // SAFETY: by this function's contract.
        unsafe {
            (u64::from(self.has_cells), self.value).put(scratch.after(8 * Self::WORDS * index))
        }
    }

    /// # Safety
    /// As [`put`](Self::put).
    #[inline(always)]
    unsafe fn take(scratch: Scratch, index: usize) -> Self {
        // SAFETY: by this function's contract.
        let (has_cells, value) =
            unsafe { <(u64, W)>::take(scratch.after(8 * Self::WORDS * index)) };
        Self { value, has_cells: has_cells != 0 }
    }
}

/// The tiles of a kernel that sums up, with so many bytes for each.
pub(super) const fn tiling(arguments: &[Named], bytes: usize) -> Tiling {
    let staged = Layout::new(TILE, arguments).tiling.bytes;
    assert!(staged == 0, "a reduction or a histogram takes single cells, and no neighbourhood");
    Tiling { tile: TILE, bytes }
}

pub const fn signature<F: Reduction>(about: &'static str, entry: Kernel<Launch>) -> Signature {
    let (words, arguments) = (Partial::<Value<F>>::WORDS, F::ARGUMENTS);
    assert!(words <= 17, "a reduction gives at most 16 numbers");
    let entry = Entry::Tiles(entry, tiling(arguments, 8 * words * THREADS));
    Signature {
        about,
        arguments,
        work: Work::Reduction { words, cell_type: Value::<F>::cell_type },
        entry,
        cpu: tiling(arguments, 0),
    }
}

/// Gives `take` the results down this thread's column of its block's tile.
///
/// # Safety
/// The launch is valid for `F`, and has a block for each tile.
#[inline(always)]
pub(super) unsafe fn each_in_column<F: Function>(
    launch: &Launch,
    mut take: impl FnMut(Option<F::Result>),
) {
    let (left, top) =
        Tiling { tile: TILE, bytes: 0 }.corner(launch.size, thread::block_idx_x() as usize);
    let (x, mut y) = (left + thread::thread_idx_x() as usize, top);
    let end = if x < launch.size.width { launch.size.height.min(top + TILE.height) } else { top };
    // SAFETY: the launch computes these cells.
    unsafe {
        while y + BATCH <= end {
            let mut results = [None; BATCH];
            unrolled!(for row in 0..BATCH => results[row] = Spot::new(launch, x, y + row).call::<F>());
            unrolled!(for row in 0..BATCH => take(results[row]));
            y += BATCH;
        }
        for y in y..end {
            take(Spot::new(launch, x, y).call::<F>());
        }
    }
}

/// # Safety
/// The launch is valid for `F`, and has the blocks that its [`Entry`] asks for.
#[inline(always)]
pub unsafe fn on_gpu<F: Reduction>(launch: Launch) {
    let (thread, shared) = (thread::thread_idx_x() as usize, Scratch::of_block());
    let (mut own, words) = (Partial::default(), Partial::<Value<F>>::WORDS);
    // SAFETY: a thread writes only its own place, and none that another reads before the next barrier.
    unsafe {
        each_in_column::<F>(
            &launch,
            #[inline(always)]
            |result| own = own.merge::<F>(Partial::of(result)),
        );
        own.put(shared, thread);
        for step in (0..THREADS.ilog2()).rev() {
            thread::sync_threads();
            if thread < 1 << step {
                own = own.merge::<F>(Partial::take(shared, thread + (1 << step)));
                own.put(shared, thread);
            }
        }
        if thread == 0 {
            for word in 0..words {
                launch.totals.set(thread::block_idx_x() as usize * words + word, shared.get(word));
            }
        }
    }
}

/// # Safety
/// As [`SafeKernel::on_cpu`](crate::SafeKernel::on_cpu).
#[cfg(not(target_os = "cuda"))]
#[inline(always)]
pub unsafe fn on_cpu<F: Reduction>(launch: &Launch, tile: usize, _: &mut [u64]) {
    let (size, (left, top)) =
        (launch.size, Tiling { tile: TILE, bytes: 0 }.corner(launch.size, tile));
    // Apart, both vectorise.
    let (mut values, mut have_cells) = ([Value::<F>::default(); THREADS], [false; THREADS]);
    for y in top..size.height.min(top + TILE.height) {
        for along in 0..THREADS.min(size.width - left) {
            // SAFETY: the launch computes this cell.
            let result = unsafe { Spot { along, ..Spot::new(launch, left, y) }.call::<F>() };
            let own = Partial { value: values[along], has_cells: have_cells[along] };
            Partial { value: values[along], has_cells: have_cells[along] } =
                own.merge::<F>(Partial::of(result));
        }
    }
    let mut columns: [_; THREADS] =
        core::array::from_fn(|x| Partial { value: values[x], has_cells: have_cells[x] });
    for half in (0..THREADS.ilog2()).rev().map(|step| 1 << step) {
        (0..half).for_each(|x| columns[x] = columns[x].merge::<F>(columns[x + half]));
    }
    // SAFETY: the totals have a place for each tile, and this one's is ours.
    unsafe { columns[0].put(Scratch::at(launch.totals.as_ptr()), tile) }
}

#[cfg(not(target_os = "cuda"))]
fn read<W: Words>(words: &[u64]) -> Partial<W> {
    assert_eq!(words.len(), Partial::<W>::WORDS);
    // SAFETY: there are enough words, and they are only read.
    unsafe { Partial::take(Scratch::at(words.as_ptr().cast_mut()), 0) }
}

#[cfg(not(target_os = "cuda"))]
pub fn merge<F: Reduction>(earlier: &mut [u64], later: &[u64]) {
    let words = Partial::<Value<F>>::WORDS;
    for (earlier, later) in earlier.chunks_exact_mut(words).zip(later.chunks_exact(words)) {
        // SAFETY: the chunk has room for one.
        unsafe { read(earlier).merge::<F>(read(later)).put(Scratch::at(earlier.as_mut_ptr()), 0) }
    }
}

#[cfg(not(target_os = "cuda"))]
pub fn total<F: Reduction>(words: &[u64]) -> Option<Value<F>> {
    let Partial { value, has_cells } = read(words);
    has_cells.then_some(value)
}
