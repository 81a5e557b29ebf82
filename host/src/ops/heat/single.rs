//! A run in `f32`.

use kernels_gpu::heat::gauge::Reading;
use kernels_gpu::heat::survey::found;
use kernels_gpu::heat::tuning::CPU_STEPS;
use kernels_gpu::heat::{Layout, Role};

use super::gpu::Plan;
use super::pace::Pace;
use super::state::State;
use super::{HeatOptions, cpu, gpu, too_hot_error};
use crate::device::Backend;
use crate::{Grid, Result};

pub(super) struct Single {
    pub state: State,
    /// How the GPU divides the work. The CPU needs none.
    plan: Option<Plan>,
}

impl Single {
    pub fn new(start: &Grid<f32>, options: &HeatOptions, pace: &Pace) -> Result<Self> {
        options.sources.map_or(Ok(()), |sources| start.check_matches(sources))?;
        let mut state = State::allocate(
            start.device(),
            Layout::of(start.size(), start.device().is_gpu()),
            pace.rule(),
        )?;
        let (plan, too_hot) = start.device().dispatch(|backend| match backend {
            Backend::Gpu(gpu) => {
                let sources = options.sources.map(Grid::dense).transpose()?;
                let options = HeatOptions { sources: sources.as_deref(), ..*options };
                gpu::prepare(gpu, &*start.dense()?, &options, &mut state)?;
                let plan = gpu::plan(gpu, &mut state)?;
                let too_hot = plan.has(found::TOO_HOT);
                Ok((Some(plan), too_hot))
            }
            Backend::Cpu => Ok((None, cpu::prepare(start, options, &mut state)?)),
        })?;
        if too_hot {
            let first = state.roles.to_vec()?.iter().position(|&role| role == Role::TOO_HOT);
            return Err(too_hot_error(state.layout, first, options));
        }
        Ok(Self { state, plan })
    }

    /// The steps in one trip through memory.
    pub fn steps_at_once(&self) -> usize {
        self.plan.as_ref().map_or(CPU_STEPS, |plan| plan.steps)
    }

    /// Whether its temperatures are a grid's cells as they stand, with no padding or blank among them.
    pub fn is_plain(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| !plan.has(found::MISSING))
    }

    pub fn advance(&mut self, steps: u64) -> Result<()> {
        self.state.device().clone().dispatch(|backend| match (backend, &mut self.plan) {
            (Backend::Gpu(gpu), Some(plan)) => gpu::advance(gpu, &mut self.state, plan, steps),
            _ => cpu::advance(&mut self.state, steps),
        })
    }

    /// A reading for each square, with the same bits on either device.
    pub fn gauge(&self, pace: &Pace) -> Result<Vec<Reading>> {
        self.state.device().dispatch(|backend| match backend {
            Backend::Gpu(gpu) => gpu::gauge(gpu, &self.state, &pace.rates),
            Backend::Cpu => cpu::gauge(&self.state, &pace.rates),
        })
    }

    /// Copies the temperatures to a grid of the run's size and device.
    pub fn export(&self, out: &mut Grid<f32>) -> Result<()> {
        self.state.device().dispatch(|backend| match backend {
            Backend::Gpu(gpu) => out.write_dense(|out| gpu::export(gpu, &self.state, out)),
            Backend::Cpu => cpu::export(&self.state, out),
        })
    }
}
