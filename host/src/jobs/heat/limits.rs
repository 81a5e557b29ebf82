//! Runs that contradict themselves, or could not end and are taken for a slip of the hand.

use super::HeatJob;
use super::schedule::Schedule;
use crate::{Error, Result};

const MOST_PIXELS: u16 = 8192;
const MOST_BANDS: u64 = u16::MAX as u64;
const MOST_FRAMES: u64 = 10_u64.pow(8);

pub(super) fn check_fields(job: &HeatJob) -> Result<()> {
    let diffusivities =
        usize::from(job.diffusivity.is_some()) + usize::from(job.diffusivity_file.is_some());
    let is_sound = match job.steady {
        true => diffusivities <= 1 && job.time.is_none() && job.steps.is_none(),
        false => {
            diffusivities == usize::from(job.time.is_some())
                && (job.time.is_none() || job.steps.is_none())
        }
    };
    if !is_sound {
        let remedy = "give either `steps`, or one `diffusivity` and a `time`, or `steady`";
        return Err(Error::argument("duration", "stated so", remedy));
    }
    if let Some(diffusivity) =
        job.diffusivity.filter(|&it| job.steady && !(it.is_finite() && it > 0.0))
    {
        return Err(Error::argument(
            "diffusivity",
            diffusivity,
            "give square metres a second, above 0",
        ));
    }
    if job.steady && job.has_frames() {
        return Err(Error::argument(
            "steady state",
            "shown in frames",
            "it has no frames; for a picture, give `preview`",
        ));
    }
    if (job.colorbar || job.clock) && job.animate.is_none() && !job.view {
        return Err(Error::argument(
            "colour bar or clock",
            "drawn without frames",
            "give `animate` or `view`",
        ));
    }
    if let (None, Some(sources)) = (&job.input, &job.sources) {
        return Err(Error::argument(
            "sources",
            sources.display(),
            "the built-in scene has its own",
        ));
    }
    if let (None, Some(file)) = (&job.input, &job.diffusivity_file) {
        return Err(Error::argument(
            "diffusivity",
            file.display(),
            "the built-in scene takes only a number; give a raster to start from",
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

/// `are_stored` if each frame is a band.
pub(super) fn check_frames(
    Schedule { frames, steps, .. }: Schedule,
    are_stored: bool,
) -> Result<()> {
    let remedy = match are_stored {
        true if frames > MOST_BANDS => {
            format!("`frames_to` takes at most {MOST_BANDS}; give fewer `frames`")
        }
        true if frames > steps.max(1) => {
            format!("the run has only {steps} steps, so `frames_to` would repeat some")
        }
        false if frames > MOST_FRAMES => format!("that is too many; the limit is {MOST_FRAMES:e}"),
        _ => return Ok(()),
    };
    Err(Error::argument("number of frames", frames, remedy))
}
