//! The CPU as a device: its memory and its vector instructions. Its cores are rayon's.

use std::sync::{Mutex, OnceLock};

use bytemuck::Pod;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::process::{Resource, getrlimit};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::fork;
use crate::sync::lock;
use crate::{Error, Result};

/// The bytes in a line of the cache.
pub(crate) const LINE: usize = 64;

/// Compiles a function once for each generation of vector instructions, and picks one at run time.
///
/// Only code that is inlined into the function gains, so mark what it calls `#[inline(always)]`, and
/// call it from inside a rayon closure rather than the other way round.
macro_rules! vectorized {
    ($($function:item)+) => {$(
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
        ))]
        $function
    )+};
}
pub(crate) use vectorized;

/// Whether rayon has threads here. Those of its global pool are gone after a fork, so work that
/// is split waits for ever. An iterator of a single task runs on the caller's thread.
pub(crate) fn has_threads() -> bool {
    fork::generation() == 0 || rayon::current_thread_index().is_some()
}

/// Runs `work` where rayon [has threads](has_threads).
pub(crate) fn with_threads<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    /// One for each generation, so that no child inherits one that is half made.
    static POOLS: [OnceLock<Option<ThreadPool>>; 16] = [const { OnceLock::new() }; 16];
    if has_threads() {
        return work();
    }
    let start = || ThreadPoolBuilder::new().build().ok();
    match POOLS.get(fork::generation()).and_then(|pool| pool.get_or_init(start).as_ref()) {
        Some(pool) => pool.install(work),
        None => Err(Error::data("start threads", "this forked process has none; spawn it instead")),
    }
}

/// Has at most so many of the current pool's threads take `items` in their order, until one fails.
pub(crate) fn share_out<T, E: Send>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let items = Mutex::new(Some(items.fuse()));
    let next = || lock(&items).as_mut()?.next();
    let take =
        |_| std::iter::from_fn(next).try_for_each(&work).inspect_err(|_| *lock(&items) = None);
    (0..threads.clamp(1, rayon::current_num_threads())).into_par_iter().try_for_each(take)
}

/// The bytes that this process can still take without swapping, or passing a limit of its own, of its
/// cgroup or of one above that.
pub(crate) fn available_memory() -> u64 {
    let mappable = address_space().unwrap_or(u64::MAX);
    let Ok(mut system) = System::new() else { return mappable };
    system.refresh_memory();
    let own = Pid::from_u32(std::process::id());
    let details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, details);
    let cgroups = [system.process(own).and_then(|own| own.cgroup_limits()), system.cgroup_limits()];
    // A cgroup's free memory leaves out the page cache, which the system would reclaim.
    let cgroups =
        cgroups.into_iter().flatten().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    cgroups.fold(system.available_memory().min(mappable), u64::min)
}

/// The bytes that this process can still map, if `ulimit -v` or `ulimit -d` limits them.
pub(crate) fn address_space() -> Option<u64> {
    let left = |(resource, used)| {
        Some(getrlimit(resource).current?.saturating_sub(status_bytes(used).unwrap_or(0)))
    };
    [(Resource::As, "VmSize:"), (Resource::Data, "VmData:")].into_iter().filter_map(left).min()
}

fn status_bytes(key: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once(key)?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// Fails where taking so many more bytes would abort, or have the system kill the process later.
/// `job` starts the sentence that says so.
pub(crate) fn check_room(job: &str, needed: u64) -> Result<()> {
    /// Below this, asking the system costs more than it protects.
    const CHECKED_BYTES: u64 = 256 << 20;
    match needed > CHECKED_BYTES && needed > available_memory() {
        true => Err(too_large(job, needed)),
        false => Ok(()),
    }
}

fn too_large(job: &str, needed: u64) -> Error {
    Error::TooLarge { job: job.into(), resource: "memory", needed, available: available_memory() }
}

/// `len` zeros, or an error if there is no [room](check_room).
pub(crate) fn zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    let needed = (len as u64).saturating_mul(size_of::<T>() as u64);
    check_room("A buffer", needed)?;
    let mut cells = bytemuck::try_zeroed_vec(len).map_err(|()| too_large("A buffer", needed))?;
    prefer_huge_pages(bytemuck::cast_slice_mut(&mut cells));
    Ok(cells)
}

/// Touching fresh memory 4 KiB at a time can take longer than the kernel that fills it.
fn prefer_huge_pages(bytes: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = bytes.as_ptr().align_offset(HUGE_PAGE);
    if let Some(pages) = bytes.get_mut(start..)
        && pages.len() >= HUGE_PAGE
    {
        let whole = pages.len() / HUGE_PAGE * HUGE_PAGE;
        let advice = rustix::mm::Advice::LinuxHugepage;
        // SAFETY: the range is page-aligned and ours, and this advice changes none of its contents.
        // A system that declines it only stays slower.
        let _ = unsafe { rustix::mm::madvise(pages.as_mut_ptr().cast(), whole, advice) };
    }
}
