//! Runs a block on one core, with a coroutine for each of its threads.

use core::cell::{Cell, RefCell};
use core::ptr::{null, slice_from_raw_parts_mut};
use std::vec::Vec;
use std::{io, vec};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use crate::Shape;

const WARP: usize = 32;
const STACK_BYTES: usize = 256 << 10;

/// Where the running thread is.
#[derive(Clone, Copy)]
pub(super) struct Thread {
    pub shape: Shape,
    pub block: [u32; 3],
    pub place: [u32; 3],
    pub lane: u32,
    yielder: *const Yielder<(), Stop>,
}

/// Why a thread has stopped.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    /// It may go on at any time.
    Pause,
    /// It waits for the block, with a vote.
    Barrier(bool),
    /// It waits for some lanes' words.
    Exchange {
        mask: u32,
        word: u32,
    },
    Returned,
}

struct Lane {
    coroutine: Coroutine<(), Stop, ()>,
    stop: Stop,
}

/// Shared memory.
struct Array {
    key: Option<u64>,
    words: Vec<u128>,
    bytes: usize,
}

std::thread_local! {
    static CURRENT: Cell<Option<Thread>> = const { Cell::new(None) };
    /// What the threads that are resumed next have waited for.
    static ANSWER: Cell<[u32; WARP]> = const { Cell::new([0; WARP]) };
    static ARRAYS: RefCell<Vec<Array>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn is_running() -> bool {
    CURRENT.get().is_some()
}

pub(super) fn current() -> Thread {
    CURRENT.get().expect("GPU intrinsics work only inside a kernel")
}

/// Returns each lane's word after an exchange, and the count of votes first after a barrier.
pub(super) fn stop(reason: Stop) -> [u32; WARP] {
    let thread = current();
    // SAFETY: only a running lane is current, and its yielder lives as long as it does.
    unsafe { &*thread.yielder }.suspend(reason);
    CURRENT.set(Some(thread));
    ANSWER.get()
}

impl Array {
    fn new(key: Option<u64>, bytes: usize) -> Self {
        Self { key, words: vec![u128::from_ne_bytes([0xCD; 16]); bytes.div_ceil(16)], bytes }
    }
}

/// The number of the block's array with this key, which is made if it is the first to ask.
pub(super) fn declare_array(key: u64, bytes: usize) -> usize {
    ARRAYS.with_borrow_mut(|arrays| {
        arrays.iter().position(|array| array.key == Some(key)).unwrap_or_else(|| {
            arrays.push(Array::new(Some(key), bytes));
            arrays.len() - 1
        })
    })
}

pub(super) fn array(number: usize) -> Option<*mut [u8]> {
    let bytes = |it: &mut Array| slice_from_raw_parts_mut(it.words.as_mut_ptr().cast(), it.bytes);
    ARRAYS.with_borrow_mut(|arrays| arrays.get_mut(number).map(bytes))
}

/// Runs blocks one after another, and keeps their threads' stacks.
#[derive(Default)]
pub struct Multiprocessor {
    stacks: Vec<DefaultStack>,
}

impl Multiprocessor {
    /// Has each thread of the block with this number call `body`. Fails if there is no room for their
    /// stacks, and panics if they wait for each other in vain.
    pub fn run(&mut self, shape: Shape, block: u64, body: &dyn Fn()) -> io::Result<()> {
        let _outside = Outside;
        ARRAYS.set(vec![Array::new(None, shape.shared_bytes)]);
        // SAFETY: every coroutine has ended or is dropped when this function returns.
        let body: &'static dyn Fn() = unsafe { core::mem::transmute(body) };
        let spawn = |index: u64| {
            let (block, place) = (place_in(shape.grid, block), place_in(shape.block, index));
            let thread =
                Thread { shape, block, place, lane: (index % WARP as u64) as u32, yielder: null() };
            let stack = self.stacks.pop().map_or_else(|| DefaultStack::new(STACK_BYTES), Ok)?;
            let coroutine = Coroutine::with_stack(stack, move |yielder, ()| {
                CURRENT.set(Some(Thread { yielder, ..thread }));
                body();
            });
            Ok(Lane { coroutine, stop: Stop::Pause })
        };
        let mut lanes = (0..shape.threads()).map(spawn).collect::<io::Result<Vec<_>>>()?;
        while lanes.iter().any(|lane| lane.stop != Stop::Returned) {
            let has_paused = lanes.iter().any(|lane| lane.stop == Stop::Pause);
            let votes = lanes.iter().filter(|lane| lane.stop == Stop::Barrier(true)).count();
            let waiting = lanes.iter().filter(|lane| matches!(lane.stop, Stop::Exchange { .. }));
            assert!(
                has_paused || waiting.count() == 0,
                "some lanes of a warp never reach a shuffle or a vote"
            );
            for warp in lanes.chunks_mut(WARP) {
                ANSWER.set([votes as u32; WARP]);
                warp.iter_mut()
                    .filter(|it| it.stop == Stop::Pause || !has_paused)
                    .for_each(Lane::resume);
                while exchange(warp) {}
            }
        }
        self.stacks.extend(lanes.into_iter().map(|lane| lane.coroutine.into_stack()));
        Ok(())
    }
}

impl Lane {
    fn resume(&mut self) {
        if self.stop != Stop::Returned {
            self.stop = self.coroutine.resume(()).as_yield().unwrap_or(Stop::Returned);
        }
    }
}

/// Resumes some lanes that have all come to their exchange, and says whether there were any.
fn exchange(warp: &mut [Lane]) -> bool {
    let (mut masks, mut words) = ([0; WARP], [0; WARP]);
    for (index, lane) in warp.iter().enumerate() {
        if let Stop::Exchange { mask, word } = lane.stop {
            (masks[index], words[index]) = (mask, word);
        }
    }
    let lanes_of = |mask: u32| (0..WARP).filter(move |lane| mask >> lane & 1 != 0);
    let has_met = |&mask: &u32| mask != 0 && lanes_of(mask).all(|lane| masks[lane] == mask);
    let Some(mask) = masks.into_iter().find(has_met) else { return false };
    ANSWER.set(words);
    lanes_of(mask).for_each(|lane| warp[lane].resume());
    true
}

fn place_in(sides: [u32; 3], index: u64) -> [u32; 3] {
    let [width, height, _] = sides.map(u64::from);
    [index % width, index / width % height, index / width / height].map(|it| it as u32)
}

/// Leaves no thread current, however a block ends.
struct Outside;

impl Drop for Outside {
    fn drop(&mut self) {
        CURRENT.set(None);
    }
}
