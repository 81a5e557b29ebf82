//! Runs that contradict themselves, or could not end and are taken for a slip of the hand.

use super::HeatJob;
use crate::{Error, Result};

const MOST_PIXELS: u16 = 8192;
const MOST_FRAMES: u64 = 10_u64.pow(8);

pub(super) fn check_fields(job: &HeatJob) -> Result<()> {
    if job.diffusivity.is_some() != job.time.is_some()
        || (job.time.is_some() && job.steps.is_some())
    {
        let remedy = "give either `steps`, or both `diffusivity` and `time`";
        return Err(Error::argument("duration", "stated so", remedy));
    }
    if let (None, Some(sources)) = (&job.input, &job.sources) {
        return Err(Error::argument(
            "sources",
            sources.display(),
            "the built-in scene has its own",
        ));
    }
    if !(1..=MOST_PIXELS).contains(&job.frame_size) {
        return Err(Error::argument(
            "frame's size",
            job.frame_size,
            format!("give 1 to {MOST_PIXELS}"),
        ));
    }
    job.units.check()
}

pub(super) fn check_frames(frames: u64) -> Result<()> {
    if frames <= MOST_FRAMES {
        return Ok(());
    }
    let remedy = format!("that is too many; the limit is {MOST_FRAMES:e}");
    Err(Error::argument("number of frames", frames, remedy))
}
