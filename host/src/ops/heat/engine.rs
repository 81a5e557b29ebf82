//! The kinds of run, and what each does for a [`HeatRun`](super::HeatRun).

use kernels_gpu::heat::double::layout::Float;
use kernels_gpu::heat::tuning::DOUBLE_HALO;

use super::double::Double;
use super::materials::Materials;
use super::seam;
use super::single::Single;
use crate::{Device, Grid, Result, Size};

/// A result, in the precision of its run.
pub(crate) enum Temperatures {
    F32(Grid<f32>),
    F64(Grid<f64>),
}

impl Temperatures {
    /// The cells on the host. `F` is the run's precision.
    pub fn into_vec<F: Float>(self) -> Result<Vec<F>> {
        match self {
            Self::F32(grid) => grid.into_vec().map(bytemuck::cast_vec),
            Self::F64(grid) => grid.into_vec().map(bytemuck::cast_vec),
        }
    }
}

pub(super) enum Engine {
    /// `is_safe` if its rounding is known to be harmless.
    Single {
        single: Single,
        is_safe: bool,
    },
    Double(Double),
    SingleMaterials(Materials<f32>),
    DoubleMaterials(Materials<f64>),
    /// A steady state, on the host.
    Settled {
        temperatures: Vec<f64>,
        iterations: usize,
    },
}

impl Engine {
    pub fn is_f64(&self) -> bool {
        !matches!(self, Self::Single { .. } | Self::SingleMaterials(_))
    }

    /// The steps in one trip through memory.
    pub fn steps_at_once(&self) -> usize {
        match self {
            Self::Single { single, .. } => single.steps_at_once(),
            Self::Double(_) | Self::Settled { .. } => DOUBLE_HALO,
            Self::SingleMaterials(run) => run.steps_at_once(),
            Self::DoubleMaterials(run) => run.steps_at_once(),
        }
    }

    pub fn advance(&mut self, steps: u64) -> Result<()> {
        match self {
            Self::Single { single, .. } => single.advance(steps),
            Self::Double(run) => run.advance(steps),
            Self::SingleMaterials(run) => run.advance(steps),
            Self::DoubleMaterials(run) => run.advance(steps),
            Self::Settled { .. } => Ok(()),
        }
    }

    pub fn renew_margins(&mut self) -> Result<()> {
        match self {
            Self::Single { single, .. } => {
                seam::renew(&mut single.state.before, single.state.layout)
            }
            Self::Double(run) => seam::renew(&mut run.before, run.layout),
            Self::SingleMaterials(run) => seam::renew(&mut run.before, run.layout),
            Self::DoubleMaterials(run) => seam::renew(&mut run.before, run.layout),
            Self::Settled { .. } => Ok(()),
        }
    }

    /// Rounds the temperatures into a grid of the engine's size and device.
    pub fn export(&self, out: &mut Grid<f32>) -> Result<()> {
        match self {
            Self::Single { single, .. } => single.export(out),
            Self::Double(run) => run.export(out),
            Self::SingleMaterials(run) => run.export(out),
            Self::DoubleMaterials(run) => run.export(out),
            Self::Settled { temperatures, .. } => {
                let rounded = temperatures.iter().copied().map(f32::nearest).collect();
                out.copy_from(&Grid::from_vec(&Device::cpu(), out.size(), rounded)?)
            }
        }
    }

    /// The temperatures unrounded, given the engine's size and device.
    pub fn result(&self, device: &Device, size: Size) -> Result<Temperatures> {
        fn exported<F: Float>(
            device: &Device,
            size: Size,
            export: impl FnOnce(&mut Grid<F>) -> Result<()>,
        ) -> Result<Grid<F>> {
            let mut out = Grid::for_output(device, size)?;
            export(&mut out).map(|()| out)
        }
        match self {
            Self::Double(run) => {
                exported(device, size, |out| run.export(out)).map(Temperatures::F64)
            }
            Self::DoubleMaterials(run) => {
                exported(device, size, |out| run.export(out)).map(Temperatures::F64)
            }
            Self::Settled { temperatures, .. } => {
                Grid::from_slice(device, size, temperatures).map(Temperatures::F64)
            }
            Self::Single { .. } | Self::SingleMaterials(_) => {
                exported(device, size, |out| self.export(out)).map(Temperatures::F32)
            }
        }
    }
}
