//! Where a run's first temperatures and its sources come from.

use std::path::Path;

use crate::device::pending::PendingDevice;
use crate::files::{Blueprint, Destination, Extent, Georeference, Labels, Meaning, Source};
use crate::jobs::Units;
use crate::jobs::job::{Job, Stage};
use crate::{
    Cell, Error, Geometry, Grid, HeatOptions, HeatRun, HeatScene, Precision, Result, Size,
};

/// Open rasters. Without a start, it is the built-in scene.
pub(super) struct Input {
    start: Option<Source>,
    sources: Option<Source>,
    /// Those of the start, each of which has a run of its own. The sources are always a first band.
    pub bands: Vec<usize>,
}

impl Input {
    pub fn open(
        job: &Job,
        start: Option<&Path>,
        sources: Option<&Path>,
        output: Option<&Destination>,
    ) -> Result<Self> {
        let (paths, has_start) =
            (Vec::from_iter(start.into_iter().chain(sources)), start.is_some());
        if paths.is_empty() && job.options.like.is_none() {
            return Ok(Self { start: None, sources: None, bands: vec![1] });
        }
        if let Some(like) = job.options.like.as_ref().filter(|_| !has_start) {
            return Err(Error::argument(
                "grid",
                like.display(),
                "the built-in scene has its own; give a raster to start from",
            ));
        }
        let mut opened = job.open_all(&paths, Extent::Same)?.sources.into_iter();
        let (mut start, sources) = (has_start.then(|| opened.next()).flatten(), opened.next());
        if let Some(vector) = sources
            .as_ref()
            .filter(|it| it.features_off_grid().is_some() && job.options.attribute.is_none())
        {
            let remedy =
                "it is a vector file; name the field that has its temperatures with `attribute`";
            return Err(Error::argument("sources", vector.path().display(), remedy));
        }
        let bands = start.as_mut().map_or(Ok(vec![1]), |start| job.choose_bands(start, output))?;
        Ok(Self { start, sources, bands })
    }

    pub fn size(&self) -> Size {
        self.start.as_ref().map_or(HeatScene::SIZE, Source::size)
    }

    pub fn blueprint(&self, job: &Job, destination: &Destination) -> Result<Blueprint> {
        let Some(start) = &self.start else {
            let encoding = job.float_encoding(destination, false)?;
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
            job.float_encoding(destination, any)?,
            labels,
        ))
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

    /// Starts a run. If its temperatures turn out to need `f64`, `permit_f64` may refuse that.
    pub fn start(
        &self,
        job: &Job,
        band: usize,
        device: &PendingDevice,
        options: HeatOptions,
        permit_f64: impl FnOnce() -> Result<()>,
    ) -> Result<HeatRun> {
        let from_f32 = |start: &Grid<f32>, sources: Option<&Grid<f32>>| {
            let options = sources.map_or(options, |grid| options.with_sources(grid));
            HeatRun::permitting(start, &options, permit_f64)
        };
        match &self.start {
            None => {
                let scene = HeatScene::new(&device.get()?)?;
                job.stage(Stage::Compute, || from_f32(&scene.start, Some(&scene.sources)))
            }
            Some(file) if options.precision == Precision::F64 => {
                self.read(file, band, job, device, |start, sources| {
                    HeatRun::in_f64::<f64>(start, sources, &options)
                })
            }
            Some(file) => self.read(file, band, job, device, from_f32),
        }
    }

    /// Reads the cells while the device starts, and gives them to `begin` on it.
    fn read<F: Cell>(
        &self,
        file: &Source,
        band: usize,
        job: &Job,
        device: &PendingDevice,
        begin: impl FnOnce(&Grid<F>, Option<&Grid<F>>) -> Result<HeatRun>,
    ) -> Result<HeatRun> {
        let read = |file: &Source, band| job.stage(Stage::Read, || file.read_all(band));
        let start = read(file, band)?;
        let sources = self.sources.as_ref().map(|sources| read(sources, 1)).transpose()?;
        let device = device.get()?;
        let run = job.stage(Stage::Compute, || {
            let upload = |cells| Grid::from_vec(&device, file.size(), cells);
            begin(&upload(start)?, sources.map(upload).transpose()?.as_ref())
        });
        run.map_err(|error| self.blame(error))
    }

    /// Adds the files' names to a complaint about their cells.
    pub fn blame(&self, error: Error) -> Error {
        let files = self.start.iter().chain(&self.sources);
        let names: Vec<_> = files.map(|file| file.path().display().to_string()).collect();
        error.within(names.join(" with "))
    }
}
