//! What a running job tells its caller, and what the caller can answer.

use std::time::Duration;

use crate::Size;

/// News of a running job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The share of the work that is done, which never falls. It comes as the job starts, some twenty
    /// times a second, and as 1 just before the outputs get their names.
    Progress(f64),
    /// Something that may make the result other than was meant. The [report](super::Report) has it too.
    Warning(String),
    /// A choice that was made for the caller.
    Note(String),
    /// A [`HeatJob`](super::HeatJob) with frames has reached one.
    Frame(Frame),
}

/// A moment in a run of heat.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame {
    /// From 1. With [`view`](super::HeatJob::view), the start comes first, as 0.
    pub number: u64,
    /// What it took to compute, render and record.
    pub time: Duration,
    /// In pixels.
    pub size: Size,
    /// With `view`: red, green, blue and alpha for each pixel. The run then waits for the answer.
    pub pixels: Vec<u8>,
}

/// The answer to an [`Event`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// Go on.
    #[default]
    Continue,
    /// End a run of heat where it is, and write that. Other jobs go on.
    Finish,
    /// Write nothing, and fail with [`Error::Cancelled`](crate::Error::Cancelled). The job stops after
    /// its present window, batch of steps or iteration. Reading or writing a whole grid of heat, and GDAL's
    /// copy to another format, run to their end first.
    Cancel,
}
