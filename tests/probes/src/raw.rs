//! Raw kernels. Each writes what the intrinsics answer, for the host to compare with what they should.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use kernels_gpu::intrinsics::atomic::mid::*;
use kernels_gpu::intrinsics::warp::{self, WarpReductionOp};
use kernels_gpu::intrinsics::{shared, thread};
use kernels_gpu::{SpanMut, raw_kernel, shared_array};

raw_kernel!(pub const PLACES = probe_places(SpanMut<u32>) => places);
raw_kernel!(pub const EXCHANGES = probe_exchanges(SpanMut<u32>) => exchanges);
raw_kernel!(pub const SHARING = probe_sharing(SpanMut<u32>) => sharing);
raw_kernel!(pub const ATOMICS = probe_atomics(Atomics) => atomics);

/// Words for each thread, in all but [`ATOMICS`].
pub const ANSWERS: usize = 16;

/// # Safety
/// `out` has [`ANSWERS`] words for each thread.
#[inline(always)]
unsafe fn answer(out: SpanMut<u32>, words: [u32; ANSWERS]) {
    // SAFETY: these words are this thread's, and aligned.
    unsafe { out.store(thread::index() * ANSWERS, words) }
}

/// # Safety
/// As [`answer`].
unsafe fn places(out: SpanMut<u32>) {
    let (place, all, block, grid) =
        (thread::thread_idx(), thread::index_3d(), thread::block_idx(), thread::grid_dim());
    let (first, threads) = (thread::first().into(), thread::num_threads_1d() as u32);
    let words = [
        place.x,
        place.y,
        place.z,
        all.x,
        all.y,
        all.z,
        block.x,
        block.y,
        block.z,
        grid.x,
        grid.y,
        grid.z,
        warp::lane_id(),
        first,
        threads,
        thread::index_1d() as u32,
    ];
    // SAFETY: the contract is the same.
    unsafe { answer(out, words) }
}

/// # Safety
/// As [`answer`], and blocks have whole warps.
unsafe fn exchanges(out: SpanMut<u32>) {
    const ALL: u32 = u32::MAX;
    let lane = warp::lane_id();
    let (value, thirds) = (lane * lane, [0x4924_9249, 0x9249_2492, 0x2492_4924][lane as usize % 3]);
    // SAFETY: all lanes reach each call, and each third of them with its own mask.
    unsafe {
        let (below, has_below) = warp::warp_shuffle_up(ALL, value, 3, 8);
        let (above, has_above) = warp::warp_shuffle_down(ALL, value, 3, 8);
        let wide = warp::shuffle_xor(u64::from(value) << 40 | 1, 5);
        warp::sync_lanes(thirds);
        let words = [
            below,
            has_below.into(),
            above,
            has_above.into(),
            (wide >> 40) as u32 + wide as u32,
            warp::warp_shuffle_idx(ALL, value, 18, 16).0,
            warp::warp_vote_ballot(thirds, lane < 16),
            u32::from(warp::warp_vote_all(thirds, lane != 4)) * 2
                + u32::from(warp::warp_vote_any(thirds, lane == 5)),
            warp::warp_match_any(ALL, u64::from(lane / 4) << 32),
            warp::warp_match_all(thirds, u32::from(lane == 7)).unwrap_or(0),
            warp::warp_reduce(ALL, value, WarpReductionOp::Add),
            warp::warp_reduce(thirds, -(value as i32), WarpReductionOp::Min) as u32,
            warp::activemask() >> lane & 1,
            thread::sync_threads_count(lane % 4),
            thread::sync_threads_and(lane) * 2 + thread::sync_threads_and(1),
            thread::sync_threads_or(lane) * 2 + thread::sync_threads_or(0),
        ];
        answer(out, words);
    }
}

/// The bytes of dynamic shared memory for [`SHARING`]: with its arrays, more than a kernel gets unasked.
pub const SHARED_BYTES: usize = 40 << 10;

/// # Safety
/// As [`answer`], and blocks have 64 threads and [`SHARED_BYTES`].
unsafe fn sharing(out: SpanMut<u32>) {
    let (first, second, counter) =
        (shared_array![u32; 64], shared_array![u64; 2048], shared_array![u32; 1]);
    let (dynamic, own) = (shared::dynamic_shared_mem::<u32>(), thread::thread_idx_x() as usize);
    let (mut words, last, other) = ([0; ANSWERS], SHARED_BYTES / 4 - 1, 63 - own);
    // SAFETY: each element has one writer, and barriers come between writes and reads.
    unsafe {
        first.set(own, own as u32 + 100 * thread::block_idx_x());
        second.set(2047 - own, 2 * own as u64);
        dynamic.set(last - own, 3 * own as u32);
        if own == 0 {
            counter.set(0, 0);
        }
        thread::sync_threads();
        atomic_fetch_add_u32_block(counter.as_ptr(), Relaxed, own as u32);
        thread::sync_threads();
        words[..4].copy_from_slice(&[
            first.get(other),
            second.get(2047 - other) as u32,
            dynamic.get(last - other),
            counter.get(0),
        ]);
        answer(out, words);
    }
}

/// Padding and a raw pointer, as `#[repr(C)]` allows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Atomics {
    pub step: u8,
    /// Eight.
    pub narrow: *mut u32,
    /// Three.
    pub wide: SpanMut<i64>,
    pub half: f32,
    pub single: SpanMut<f32>,
    pub double: SpanMut<f64>,
}

/// # Safety
/// The words are there, and the launch has at most 2¹⁶ threads.
unsafe fn atomics(p: Atomics) {
    let index = thread::index() as u32;
    // SAFETY: every access is atomic.
    unsafe {
        let (narrow, wide) = (|at| p.narrow.add(at), |at| p.wide.as_ptr().add(at));
        atomic_fetch_add_u32_device(narrow(0), Relaxed, p.step.into());
        atomic_fetch_sub_u32_system(narrow(1), SeqCst, 1);
        atomic_fetch_max_u32_device(narrow(2), Acquire, index);
        atomic_fetch_or_u32_device(narrow(3), Release, 1 << (index % 20));
        atomic_fetch_xor_u32_device(narrow(4), AcqRel, index);
        let mut seen = match index % 3 {
            0 => atomic_load_32_device(narrow(5), Relaxed),
            1 => atomic_load_32_device(narrow(5), Acquire),
            _ => atomic_load_32_system(narrow(5), Acquire),
        };
        loop {
            match atomic_compare_and_swap_u32_device(narrow(5), seen, seen + 2, Relaxed) {
                found if found == seen => break,
                found => seen = found,
            }
        }
        // Each number is taken out once, but for the last, which stays.
        let replaced = atomic_fetch_exch_u32_device(narrow(6), Relaxed, index + 1);
        atomic_fetch_add_i64_device(wide(0), Relaxed, i64::from(replaced) << 32);
        atomic_fetch_min_i64_device(wide(1), Relaxed, -i64::from(index));
        atomic_fetch_and_i64_device(wide(2), Relaxed, !(1 << (index % 40)));
        atomic_fetch_add_f32_device(p.single.as_ptr(), Relaxed, p.half);
        atomic_fetch_sub_f64_device(p.double.as_ptr(), Relaxed, 0.25);
        thread::nanosleep(1);
        thread::device_fence();
        if thread::first() {
            atomic_store_32_device(narrow(7), Release, 77);
        }
    }
}
