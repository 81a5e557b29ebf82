//! Timing by events, from the first kernel that a thread queues to the last.

use std::cell::RefCell;
use std::time::Duration;

use cust::error::CudaResult;

use super::Gpu;
use super::event::Event;
use crate::Result;

struct Stopwatch {
    start: Event,
    end: Event,
    started: bool,
    /// Whether a kernel was queued after `end` was last recorded.
    running: bool,
}

thread_local! {
    /// More than one when measurements are nested.
    static ACTIVE: RefCell<Vec<Stopwatch>> = const { RefCell::new(Vec::new()) };
}

impl Gpu {
    pub fn time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        let entered = self.enter()?;
        let event = || self.check("to make an event", Event::new());
        let watch = Stopwatch { start: event()?, end: event()?, started: false, running: false };
        ACTIVE.with_borrow_mut(|active| active.push(watch));
        drop(entered);
        let outcome = work().and_then(|value| self.synchronize().map(|()| value));
        let _entered = self.enter();
        let watch = ACTIVE.with_borrow_mut(Vec::pop).filter(|watch| watch.started);
        let value = outcome?;
        let milliseconds =
            watch.map_or(Ok(0.0), |watch| watch.end.milliseconds_since(&watch.start));
        Ok((value, Duration::from_secs_f32(self.check("to time its work", milliseconds)? / 1e3)))
    }

    /// Called before work that counts is queued.
    pub(super) fn mark_start(&self) -> Result<()> {
        self.each_watch(|watch| {
            watch.running = true;
            if std::mem::replace(&mut watch.started, true) {
                return Ok(());
            }
            watch.start.record(self)
        })
    }

    /// Called before a download or a wait, which does not count unless more kernels follow.
    pub(super) fn mark_end(&self) -> Result<()> {
        self.each_watch(|watch| match std::mem::take(&mut watch.running) {
            true => watch.end.record(self),
            false => Ok(()),
        })
    }

    fn each_watch(&self, mark: impl FnMut(&mut Stopwatch) -> CudaResult<()>) -> Result<()> {
        let outcome = ACTIVE.with_borrow_mut(|active| active.iter_mut().try_for_each(mark));
        self.check("to record an event", outcome)
    }
}
