//! Safe kernels, from file to file.

mod check;
mod integers;
mod rasters;
mod recipe;
mod speed;
mod window;

use std::path::PathBuf;

use kernels_gpu::SafeKernel;

pub(super) use self::recipe::Recipe;
pub use self::speed::Speed;
use super::{Event, Flow, JobOptions, Report, Units};
use crate::ops::custom::{Program, Totals, parameters};
use crate::{Device, Number, Ptx, Result, Size};

/// Runs a safe kernel of your own on rasters of any size that share a grid.
///
/// An argument that is a float gets the values of any band, with scale and offset applied. One that is an
/// integer gets them too, as long as each is a whole number that fits.
///
/// ```
/// use rasterkern::jobs::{Flow, KernelJob};
///
/// kernels_gpu::reduction_kernel! {
///     merge = f32::max;
///     pub fn highest(cell: f32) -> f32 { cell }
/// }
///
/// # let folder = tempfile::tempdir()?;
/// # let dem = folder.path().join("dem.tif");
/// # let cells = rasterkern::Grid::from_slice(&rasterkern::Device::cpu(), rasterkern::Size::new(2, 1), &[7, 1917])?;
/// # rasterkern::write_raster(&dem, &cells, &Default::default())?;
/// let job = KernelJob::<Kernel>::new(rasterkern::Ptx::NONE, [&dem]);
/// assert_eq!(job.run(|_| Flow::Continue)?.summary.totals, [Some(1917.0)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[non_exhaustive]
pub struct KernelJob<K: SafeKernel> {
    /// A raster for each of the kernel's inputs, or one from which [`bands`](Self::bands) picks them all.
    pub inputs: Vec<PathBuf>,
    /// A raster to write for each of its results.
    pub outputs: Vec<PathBuf>,
    /// The band for each input, in place of [`JobOptions::band`].
    pub bands: Vec<usize>,
    /// The kernel's own.
    pub parameters: K::Parameters,
    /// How often to apply it, with each step's results as the next one's first inputs.
    pub steps: u64,
    /// What a [`Place`](kernels_gpu::Place) measures in.
    pub units: Units,
    /// Compute everything on a GPU and on the CPU, and fail unless they agree bit for bit.
    pub check: bool,
    /// What all jobs have.
    pub options: JobOptions,
    ptx: Ptx,
}

/// What a [`KernelJob`] has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelSummary<T> {
    /// Of the rasters.
    pub size: Size,
    /// What a reduction or a histogram has come to, for each band that was taken in turn.
    pub totals: Vec<T>,
    /// The same as plain numbers, of which a reduction that has found no cell has none.
    #[doc(hidden)]
    pub numbers: Vec<Vec<Number>>,
}

impl<K: SafeKernel> KernelJob<K> {
    /// One step with the default parameters, and no outputs yet.
    pub fn new(ptx: Ptx, inputs: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let (outputs, bands, parameters, units, check, options) = Default::default();
        let inputs = inputs.into_iter().map(Into::into).collect();
        Self { inputs, outputs, bands, parameters, steps: 1, units, check, options, ptx }
    }

    /// How many rasters the kernel reads, and how many it writes.
    pub fn arity() -> (usize, usize) {
        (K::SIGNATURE.inputs().count(), K::SIGNATURE.outputs().len())
    }

    /// Sets one of the public [`parameters`](Self::parameters) from text. A list has commas.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        parameters::set(&mut self.parameters, name, value)
    }

    /// Runs it, and calls `on_event` on this thread meanwhile.
    pub fn run(
        &self,
        mut on_event: impl FnMut(Event) -> Flow,
    ) -> Result<Report<KernelSummary<K::Total>>> {
        let (recipe, words) = (self.recipe(), parameters::to_words(self.parameters)?);
        let Report { device, cells, outputs, warnings, times, summary: (size, words) } =
            recipe.run(&self.options, &words, &mut on_event)?;
        let totals = words.iter().map(|words| K::total(words)).collect();
        let numbers = words.iter().map(|words| Totals::numbers(recipe.program, words)).collect();
        Ok(Report {
            device,
            cells,
            outputs,
            warnings,
            times,
            summary: KernelSummary { size, totals, numbers },
        })
    }

    /// Times the kernel alone on the inputs' first 2²⁶ cells, or on those repeated to a square of `side`
    /// cells. It writes nothing.
    pub fn time(&self, device: &Device, side: Option<usize>) -> Result<Speed> {
        speed::measure(
            &self.recipe(),
            &self.options,
            &parameters::to_words(self.parameters)?,
            device,
            side,
        )
    }

    fn recipe(&self) -> Recipe<'_> {
        let Self { ref bands, steps, units, check, .. } = *self;
        Recipe {
            bands,
            steps,
            units,
            checks: check,
            ..Recipe::new(Program::of::<K>(self.ptx), &self.inputs, &self.outputs)
        }
    }
}
