//! Dividing a run into frames, and telling the time at each.

use crate::grid::time::TIMES;

/// How many steps a run has, and after which of them its frames come. There is at least one frame.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub steps: u64,
    pub frames: u64,
    /// Unless this is given, the frames share the steps evenly.
    stride: Option<u64>,
}

impl Schedule {
    /// The steps of a run that only the user ends.
    pub const ENDLESS: u64 = u64::MAX;

    /// A frame after every `stride` steps, and after the last.
    pub fn every(stride: u64, steps: u64) -> Self {
        Self { steps, frames: steps.div_ceil(stride).max(1), stride: Some(stride) }
    }

    pub fn shared_by(frames: u64, steps: u64) -> Self {
        Self { steps, frames, stride: None }
    }

    /// The steps that so many frames have.
    pub fn steps_until(self, frames: u64) -> u64 {
        match self.stride {
            Some(stride) => frames.saturating_mul(stride).min(self.steps),
            None => (u128::from(frames) * u128::from(self.steps) / u128::from(self.frames)) as u64,
        }
    }

    /// What has passed after so many `steps`: a share of the run's `time`, or else those steps.
    pub fn moment(self, steps: u64, time: Option<f64>) -> f64 {
        time.map_or(steps as f64, |time| {
            if steps == self.steps { time } else { time * steps as f64 / self.steps as f64 }
        })
    }

    /// The same in words, with one unit for the whole run.
    pub fn caption(self, steps: u64, time: Option<f64>) -> String {
        let Some(whole) = time else { return format!("step {steps}") };
        let (unit, seconds) =
            TIMES.into_iter().rfind(|&(_, seconds)| 2.0 * seconds <= whole).unwrap_or(TIMES[0]);
        let (now, digits) = (self.moment(steps, time) / seconds, (whole / seconds).log10().floor());
        match (-2.0..7.0).contains(&digits) {
            true => format!("{now:.*} {unit}", (2.0 - digits).max(0.0) as usize),
            false => format!("{now:.2e} {unit}"),
        }
    }
}
