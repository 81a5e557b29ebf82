//! Where a run's first temperatures, its sources and its diffusivities come from.

use kernels_gpu::heat::double::layout::Float;

use super::HeatJob;
use super::scene::Scene;
use crate::files::{Blueprint, Destination, Extent, Georeference, Labels, Meaning, Source};
use crate::grid::Window;
use crate::jobs::job::Job;
use crate::jobs::units::{Units, about};
use crate::ops::heat::seam;
use crate::{Device, Error, Geometry, Grid, HeatScene, Result, Size};

/// Open rasters. Without a start, it is the built-in scene.
pub(super) struct Input {
    start: Option<Source>,
    sources: Option<Source>,
    diffusivity: Option<Source>,
    /// Those of the start, each of which has a run of its own. Of the others it is always the first.
    pub bands: Vec<usize>,
}

impl Input {
    pub fn open(job: &Job, heat: &HeatJob, output: Option<&Destination>) -> Result<Self> {
        let paths = [&heat.input, &heat.sources, &heat.diffusivity_file];
        if heat.input.is_none() {
            return match &job.options.like {
                Some(like) => Err(Error::argument(
                    "grid",
                    like.display(),
                    "the built-in scene has its own; give a raster to start from",
                )),
                None => Ok(Self { start: None, sources: None, diffusivity: None, bands: vec![1] }),
            };
        }
        let given = Vec::from_iter(paths.into_iter().filter_map(|path| path.as_deref()));
        let mut opened = job.open_all(&given, Extent::Same)?.sources.into_iter();
        let [mut start, sources, diffusivity] =
            paths.map(|path| path.as_ref().and_then(|_| opened.next()));
        for (name, file, values) in
            [("sources", &sources, "temperatures"), ("diffusivity", &diffusivity, "diffusivities")]
        {
            file.as_ref().map_or(Ok(()), |file| file.check_has_values(name, values))?;
        }
        let bands = start.as_mut().map_or(Ok(vec![1]), |start| job.choose_bands(start, output))?;
        Ok(Self { start, sources, diffusivity, bands })
    }

    pub fn diffusivity(&self) -> Option<&Source> {
        self.diffusivity.as_ref()
    }

    /// The pieces in which the start is stored.
    pub fn block_size(&self) -> Size {
        self.start.as_ref().map_or(HeatScene::SIZE, Source::block_size)
    }

    pub fn size(&self) -> Size {
        self.start.as_ref().map_or(HeatScene::SIZE, Source::size)
    }

    /// For an output that can have missing cells `anyway`, or else if the start can.
    pub fn blueprint(
        &self,
        job: &Job,
        destination: &Destination,
        anyway: bool,
    ) -> Result<Blueprint> {
        let Some(start) = &self.start else {
            let encoding = job.float_encoding(destination, anyway)?;
            return Ok(Blueprint::new(
                Georeference::none(HeatScene::SIZE),
                encoding,
                Labels::none(),
            ));
        };
        let any =
            self.bands.iter().flat_map(|&band| start.encoding(band)).any(|it| it.can_be_missing());
        let labels = start.labels(&self.bands, Meaning::Changed)?;
        Ok(Blueprint::new(
            start.georeference().clone(),
            job.float_encoding(destination, anyway || any)?,
            labels,
        ))
    }

    /// Fails if the grid is in degrees, and does not go once round.
    pub fn check_wrap(&self) -> Result<()> {
        let check = |start: &Source| {
            seam::check(start.georeference().geometry(), start.size().width).map_err(about(start))
        };
        self.start.as_ref().map_or(Ok(()), check)
    }

    /// The scene's cells are a metre wide.
    pub fn geometry(&self, units: Units) -> Geometry {
        self.start.as_ref().map_or(Geometry::planar(1.0, 1.0), |start| units.geometry(start))
    }

    /// Whether the sources are a vector layer.
    pub fn has_features(&self) -> bool {
        self.sources.as_ref().is_some_and(|it| it.features_off_grid().is_some())
    }

    pub fn has_sources(&self) -> bool {
        self.start.is_none() || self.sources.is_some()
    }

    /// Whether an `f32` holds every value that the files could have.
    pub fn fits_f32(&self) -> Result<bool> {
        let mut fits = true;
        let starts = self.bands.iter().map(|&band| (&self.start, band));
        for (file, band) in starts.chain([(&self.sources, 1)]) {
            let Some(file) = file else { continue };
            fits &= file.encoding(band)?.fits_f32();
        }
        Ok(fits)
    }

    /// A window of a band. The built-in scene is read only whole.
    pub fn read<F: Float>(&self, band: usize, window: Window) -> Result<Scene<F>> {
        let Some(start) = &self.start else {
            let HeatScene { start, sources } = HeatScene::new(&Device::cpu())?;
            let cells = |grid: Grid<f32>| {
                grid.into_vec()
                    .map(|it| it.into_iter().map(|cell| F::from_f64(cell.into())).collect())
            };
            return Ok(Scene {
                size: HeatScene::SIZE,
                start: cells(start)?,
                sources: Some(cells(sources)?),
                diffusivity: None,
            });
        };
        Ok(Scene {
            size: window.size,
            start: start.read_window(band, window)?,
            sources: self.sources.as_ref().map(|it| it.read_window(1, window)).transpose()?,
            diffusivity: self
                .diffusivity
                .as_ref()
                .map(|it| it.read_window(1, window))
                .transpose()?,
        })
    }

    /// Adds the files' names to a complaint about their cells.
    pub fn blame(&self, error: Error) -> Error {
        let files = self.start.iter().chain(&self.sources);
        let names: Vec<_> = files.map(|file| file.path().display().to_string()).collect();
        error.within(names.join(" with "))
    }
}
