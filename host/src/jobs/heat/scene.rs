//! A window's cells on the host, and the run that starts from them.

use kernels_gpu::heat::double::layout::Float;

use crate::ops::heat::Hooks;
use crate::{Cell, CellType, Device, Grid, HeatOptions, HeatRun, Result, Size};

pub(super) struct Scene<F> {
    pub size: Size,
    pub start: Vec<F>,
    pub sources: Option<Vec<F>>,
    pub diffusivity: Option<Vec<f32>>,
}

impl<F: Float> Scene<F> {
    /// Starts a run on `device`. Cells of `f64` are for options that take it.
    pub fn run(self, device: &Device, options: &HeatOptions, hooks: Hooks) -> Result<HeatRun> {
        fn upload<F: Cell, G: Cell>(device: &Device, size: Size, cells: Vec<F>) -> Result<Grid<G>> {
            Grid::from_vec(device, size, bytemuck::cast_vec(cells))
        }
        let Self { size, start, sources, diffusivity } = self;
        let materials = diffusivity.map(|cells| upload(device, size, cells)).transpose()?;
        let options = HeatOptions { materials: materials.as_ref(), ..*options };
        if F::TYPE == CellType::Float64 {
            let sources = sources.map(|cells| upload::<F, f64>(device, size, cells)).transpose()?;
            return HeatRun::in_f64(
                &upload(device, size, start)?,
                sources.as_ref(),
                &options,
                hooks,
            );
        }
        let sources = sources.map(|cells| upload(device, size, cells)).transpose()?;
        HeatRun::from_f32(&upload(device, size, start)?, sources.as_ref(), &options, hooks)
    }
}
