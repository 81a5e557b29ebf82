//! Taking measurements. A benchmark checks its result before it calls anything here.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rasterkern::Device;

use crate::path::find;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The contender that the others are compared with.
pub const OURS: &str = "rasterkern";

/// One contender's median time at one job.
pub struct Measurement {
    pub job: String,
    pub contender: String,
    pub seconds: f64,
    /// Billions of `unit`s in one run: bytes for GB/s, cells for Gcell/s.
    pub work: f64,
    pub unit: &'static str,
}

/// What a job's name stands for.
#[derive(Clone)]
pub struct Job {
    name: String,
    work: f64,
    unit: &'static str,
}

impl Job {
    /// `count` of whatever `unit` counts in billions a second.
    pub fn new(name: impl Into<String>, count: usize, unit: &'static str) -> Self {
        Self { name: name.into(), work: count as f64 / 1e9, unit }
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

pub struct Bench {
    with_peers: bool,
    pub measurements: Vec<Measurement>,
    /// Results that are not times, such as errors and peak memory: a name and a value.
    pub figures: Vec<(String, f64)>,
}

impl Bench {
    pub fn new(with_peers: bool) -> Self {
        Self { with_peers, measurements: Vec::new(), figures: Vec::new() }
    }

    pub fn gpu(&self) -> rasterkern::Result<Device> {
        Device::gpu(0)
    }

    /// Asks another process. If this one held the GPU, those that it times would start theirs sooner.
    pub fn has_gpu(&self) -> Outcome<bool> {
        let devices: serde_json::Value =
            serde_json::from_str(&run(rasterkern().args(["devices", "--json"]))?)?;
        Ok(devices["no_gpu"].is_null())
    }

    pub fn record(&mut self, job: &Job, contender: &str, seconds: f64) {
        let Job { name, work, unit } = job.clone();
        let contender = contender.to_owned();
        self.measurements.push(Measurement { job: name, contender, seconds, work, unit });
    }

    /// Times library calls by [`Device::time`].
    pub fn kernel<T>(
        &mut self,
        job: &Job,
        contender: &str,
        device: &Device,
        mut work: impl FnMut() -> rasterkern::Result<T>,
    ) -> Outcome {
        self.record(job, contender, median(|| Ok(device.time(&mut work)?.1))?);
        Ok(())
    }

    /// Times a whole process, which must succeed, with `output` removed before each run, off the clock.
    /// A peer that is not installed is skipped, with a note.
    pub fn process_writing(
        &mut self,
        job: &Job,
        contender: &str,
        command: &mut Command,
        output: &Path,
    ) -> Outcome {
        if !contender.starts_with(OURS)
            && !self.can_run_peer(&command.get_program().to_string_lossy())
        {
            return Ok(());
        }
        self.closure_writing(job, contender, output, || run(command).map(drop))
    }

    /// Times work by the clock, with `output` removed before each run.
    pub fn closure_writing(
        &mut self,
        job: &Job,
        contender: &str,
        output: &Path,
        mut work: impl FnMut() -> Outcome,
    ) -> Outcome {
        if self.with_peers || contender.starts_with(OURS) {
            let seconds = median(|| {
                let _ = std::fs::remove_file(output).or_else(|_| std::fs::remove_dir_all(output));
                let start = Instant::now();
                work().map(|()| start.elapsed())
            })?;
            self.record(job, contender, seconds);
        }
        Ok(())
    }

    /// Runs a script of `bench/peers` with these arguments. Each line that it prints holds the name of
    /// one of `jobs`, a contender and seconds, between tabs.
    pub fn python_peers(&mut self, script: &str, arguments: &[&str], jobs: &[Job]) -> Outcome {
        if !self.can_run_peer("python3") {
            return Ok(());
        }
        for line in run(peer_script("python3".as_ref(), script)?.args(arguments))?.lines() {
            let [name, contender, seconds] = line.split('\t').collect::<Vec<_>>()[..] else {
                return Err(format!("{script} printed {line:?}").into());
            };
            let job = jobs.iter().find(|job| job.name == name);
            self.record(
                job.ok_or(format!("no job is named {name:?}"))?,
                contender,
                seconds.parse()?,
            );
        }
        Ok(())
    }

    /// A script of `bench/peers`, for the Python that has GDAL, if there is one.
    pub fn gdal_script(&self, script: &str) -> Outcome<Option<Command>> {
        let sibling = find("gdal_calc.py").filter(|_| self.can_run_peer("gdal_calc.py"));
        sibling.map(|it| peer_script(&it.with_file_name("python3"), script)).transpose()
    }

    pub fn can_run_peer(&self, program: &str) -> bool {
        let installed = find(program).is_some();
        if self.with_peers && !installed {
            eprintln!("  {program} is not installed: skipped");
        }
        self.with_peers && installed
    }
}

fn peer_script(python: &Path, script: &str) -> Outcome<Command> {
    let folder = env::var_os("RASTERKERN_PEERS").ok_or("RASTERKERN_PEERS is not set")?;
    let mut python = Command::new(python);
    python.arg(PathBuf::from(folder).join(script)).stderr(Stdio::inherit());
    // An archive's own libraries are not for Python.
    python.env_remove("LD_LIBRARY_PATH");
    Ok(python)
}

/// The median of 3 to 21 runs, as many as fit in a second, after one to warm up.
pub fn median(mut measure: impl FnMut() -> Outcome<Duration>) -> Outcome<f64> {
    measure()?;
    let start = Instant::now();
    let mut times = Vec::new();
    while times.len() < 3 || (times.len() < 21 && start.elapsed() < Duration::from_secs(1)) {
        times.push(measure()?);
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64())
}

/// Runs a command that must succeed, and returns its standard output.
pub fn run(command: &mut Command) -> Outcome<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// The `rasterkern` binary.
pub fn rasterkern() -> Command {
    let built = env!("CARGO_BIN_EXE_rasterkern").into();
    Command::new(env::var_os("RASTERKERN_BIN").unwrap_or(built))
}

/// One of the public rasters, or `None`, with a note, if they are not here.
pub fn public_raster(name: &str) -> Option<PathBuf> {
    let path = env::var_os("RASTERKERN_TEST_DATA").map(|folder| PathBuf::from(folder).join(name));
    let path = path.and_then(|path| path.canonicalize().ok());
    if path.is_none() {
        eprintln!("  {name} is not in RASTERKERN_TEST_DATA: skipped");
    }
    path
}
