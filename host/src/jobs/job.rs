//! What every job does around its operation: inputs, outputs, limits, the device and the report.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use super::engine::{Pass, Slot};
use super::memory::Memory;
use super::preview::Look;
use super::supervisor::{Caller, supervise};
use super::{Event, Flow, JobOptions, Report, Times};
use crate::device::choice::{Cost, DeviceChoice};
use crate::device::pending::PendingDevice;
use crate::files::{self, Blueprint, Crs, Destination, Finished, Sink, Staged};
use crate::grid::Window;
use crate::grid::encoding::{Encoding, check_nodata, default_nodata};
use crate::sync::lock;
use crate::{CellType, Device, Error, Number, Result};

/// One run of a job. Claim its outputs first, so that a name that is taken fails before any work.
pub(super) struct Job<'a> {
    pub options: &'a JobOptions,
    pub caller: Caller,
    pub look: Look,
    /// The file of the preview. Unless the job draws its own, the first raster is drawn.
    pub preview: Option<Staged>,
    pub input_crs: Option<Crs>,
    memory: Memory,
    claimed: Mutex<BTreeSet<PathBuf>>,
    times: Mutex<Times>,
}

/// What a job has made.
pub(super) struct Outcome<S> {
    pub device: Device,
    pub cells: usize,
    /// The first is the one to preview.
    pub rasters: Vec<Sink>,
    /// Complete files that are no rasters.
    pub others: Vec<Staged>,
    pub summary: S,
}

impl<S> Outcome<S> {
    pub fn map<T>(self, restate: impl FnOnce(S) -> T) -> Outcome<T> {
        let Self { device, cells, rasters, others, summary } = self;
        Outcome { device, cells, rasters, others, summary: restate(summary) }
    }
}

/// A field of [`Times`].
#[derive(Clone, Copy)]
pub(super) enum Stage {
    Read,
    Compute,
    Write,
    Preview,
}

impl<'a> Job<'a> {
    /// Has `work` make the outputs, and puts them in place.
    pub fn run<S: Send>(
        options: &'a JobOptions,
        on_event: impl FnMut(Event) -> Flow,
        work: impl FnOnce(&Job) -> Result<Outcome<S>> + Send,
    ) -> Result<Report<S>> {
        supervise(options.threads, on_event, |caller| {
            let job = Self::new(options, caller)?;
            let memory = job.memory;
            work(&job)
                .and_then(|outcome| job.finish(outcome))
                .map_err(|error| memory.restate(error))
        })
    }

    fn new(options: &'a JobOptions, caller: Caller) -> Result<Self> {
        let parse =
            |text| Crs::parse(text).map_err(|remedy| Error::argument("input's CRS", text, remedy));
        let mut job = Self {
            options,
            caller,
            look: Look::of(options)?,
            preview: None,
            input_crs: options.input_crs.as_deref().map(parse).transpose()?,
            memory: Memory::within(options.memory, rayon::current_num_threads()),
            claimed: Mutex::default(),
            times: Mutex::default(),
        };
        files::open_proj_database();
        job.preview = options.preview.as_deref().map(|path| job.claim_file(path)).transpose()?;
        Ok(job)
    }

    /// Claims the name of a raster, in the options' format.
    pub fn claim_raster(&self, path: &Path) -> Result<Destination> {
        let JobOptions { format, creation_options, overwrite, .. } = self.options;
        let destination = Destination::new(path, format.as_deref(), creation_options, *overwrite)?;
        self.claim(destination.staged())?;
        Ok(destination)
    }

    /// Starts to write a raster, within the job's memory.
    pub fn create(&self, destination: Destination, blueprint: Blueprint) -> Result<Sink> {
        Sink::create(destination, Blueprint { memory: self.memory(), ..blueprint })
    }

    /// Claims the name of a file that is no raster.
    pub fn claim_file(&self, path: &Path) -> Result<Staged> {
        let staged = Staged::new(path, self.options.overwrite)?;
        self.claim(&staged)?;
        Ok(staged)
    }

    fn claim(&self, staged: &Staged) -> Result<()> {
        match lock(&self.claimed).insert(staged.destination().into()) {
            true => Ok(()),
            false => Err(Error::argument(
                "output",
                staged.name().display(),
                "another output has that name",
            )),
        }
    }

    /// Whether one of the outputs will replace this file.
    pub fn will_replace(&self, file: &Path) -> bool {
        file.canonicalize().is_ok_and(|it| lock(&self.claimed).contains(&it))
    }

    /// The bytes of GDAL's cache that reading may fill.
    pub fn cache_bytes(&self) -> u64 {
        self.memory.cache
    }

    /// Tells the caller of a choice that was made for them.
    pub fn note(&self, note: impl ToString) {
        self.caller.tell(Event::Note(note.to_string()));
    }

    /// The encoding of a result that is computed as floats: Float32, or as the options say.
    pub fn float_encoding(
        &self,
        destination: &Destination,
        can_be_missing: bool,
    ) -> Result<Encoding> {
        self.encoding(destination, CellType::Float32, can_be_missing, None)
    }

    /// The same for any type of result. `usual_nodata` is for a result that keeps its type.
    pub fn encoding(
        &self,
        destination: &Destination,
        own: CellType,
        can_be_missing: bool,
        usual_nodata: Option<Number>,
    ) -> Result<Encoding> {
        let cell_type = self.options.cell_type.unwrap_or(own);
        let usual = usual_nodata.filter(|_| cell_type == own).unwrap_or(default_nodata(cell_type));
        let nodata =
            self.options.nodata.or(destination.fixed_nodata()).or(can_be_missing.then_some(usual));
        Ok(Encoding::plain(
            cell_type,
            nodata.map(|nodata| check_nodata(nodata, cell_type)).transpose()?,
        ))
    }

    /// The bytes that the job's own buffers may take, on the host and on a GPU alike.
    pub fn memory(&self) -> u64 {
        self.memory.buffers
    }

    /// Fails unless `needed` bytes fit in [`Self::memory`]. `job` starts the sentence that says so.
    pub fn require_memory(&self, job: impl ToString, needed: u64) -> Result<()> {
        let available = self.memory();
        match needed <= available {
            true => Ok(()),
            false => {
                Err(Error::TooLarge { job: job.to_string(), resource: "memory", needed, available })
            }
        }
    }

    /// Starts the device in the background. Read the input before waiting for it.
    pub fn device(&self, cost: Cost) -> PendingDevice {
        self.start(self.options.device, cost)
    }

    /// Likewise, whatever the options choose.
    pub fn start(&self, choice: DeviceChoice, cost: Cost) -> PendingDevice {
        let caller = self.caller.clone();
        choice.start(cost, move |note| caller.tell(Event::Note(note)))
    }

    /// Runs `work`, and adds its time to the report.
    pub fn stage<T>(&self, stage: Stage, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let outcome = self.caller.advance(0.0).and_then(|()| work());
        let mut times = lock(&self.times);
        *match stage {
            Stage::Read => &mut times.read,
            Stage::Compute => &mut times.compute,
            Stage::Write => &mut times.write,
            Stage::Preview => &mut times.preview,
        } += start.elapsed();
        outcome
    }

    /// [`Pass::run`], timed and open to cancelling. A whole raster's windows are this `share` of the job.
    pub fn stream<S: Default + Send>(
        &self,
        pass: Pass,
        windows: impl Iterator<Item = Window> + Send,
        share: f64,
        compute: impl Fn(&mut Slot<S>) -> Result<()> + Sync,
        mut collect: impl FnMut(&mut Slot<S>) -> Result<()> + Send,
    ) -> Result<()> {
        let cell = share / pass.plan.raster.cells() as f64;
        let Times { read, compute, write, .. } = pass.run(windows, compute, |slot| {
            self.caller.advance(cell * slot.core.size.cells() as f64).and_then(|()| collect(slot))
        })?;
        let mut times = lock(&self.times);
        (times.read, times.compute, times.write) =
            (times.read + read, times.compute + compute, times.write + write);
        Ok(())
    }

    /// Closes the outputs and draws the preview. Only when all are whole does any get its name.
    fn finish<S>(mut self, outcome: Outcome<S>) -> Result<Report<S>> {
        let Outcome { device, cells, rasters, mut others, summary } = outcome;
        let rasters: Vec<_> = self.stage(Stage::Write, || {
            rasters.into_iter().map(|it| it.finish(|| self.caller.advance(0.0))).collect()
        })?;
        if let Some(preview) = self.preview.take() {
            if let Some(raster) = rasters.first().filter(|_| !preview.path().exists()) {
                self.stage(Stage::Preview, || {
                    let mut raster = raster.open()?;
                    raster.limit_cached(self.memory.cache);
                    self.look.draw(&raster, &preview, || self.caller.advance(0.0))
                })?;
            }
            others.push(preview);
        }
        let names = rasters.iter().map(Finished::name).chain(others.iter().map(Staged::name));
        let outputs = names.map(PathBuf::from).collect();
        self.caller.ask(Event::Progress(1.0))?;
        self.stage(Stage::Write, || {
            rasters.into_iter().try_for_each(Finished::commit)?;
            others.into_iter().try_for_each(|file| file.commit(&[]))
        })?;
        let times = *lock(&self.times);
        Ok(Report { device, cells, outputs, warnings: Vec::new(), times, summary })
    }
}
