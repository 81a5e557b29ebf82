//! The workshop's kernels, and a trial of one: run on rasters, checked and timed.

use std::path::{Path, PathBuf};

use kernels_gpu::SafeKernel;
use rasterkern::cli::console::Console;
use rasterkern::cli::kernel::{Choices, total};
use rasterkern::jobs::{Bands, DeviceChoice, KernelJob};
use rasterkern::{Device, Error, Ptx, Result};

/// Of `workshop-kernels`.
pub const PTX: Ptx = rasterkern::include_ptx!("workshop.ptx");

/// A kernel for each of that crate's modules.
pub static KERNELS: &[Tool] = &include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// One of the kernels.
pub struct Tool {
    /// Its module's.
    pub name: &'static str,
    /// How many rasters it reads and writes.
    pub arity: fn() -> (usize, usize),
    run: fn(&Trial, &mut Console) -> Result<()>,
}

impl Tool {
    const fn of<K: SafeKernel>(name: &'static str) -> Self {
        Self { name, arity: KernelJob::<K>::arity, run: Trial::run_kernel::<K> }
    }
}

/// Runs a kernel on rasters, compares the GPU with the CPU, and times both.
#[derive(clap::Parser)]
pub struct Trial {
    kernel: String,
    /// One for each of its inputs
    #[arg(required = true)]
    rasters: Vec<PathBuf>,
    /// The result, which replaces any earlier one. Its preview and any further results go beside it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Time the kernel on the rasters repeated to this many cells a side
    #[arg(long, value_name = "SIDE", value_parser = clap::value_parser!(u16).range(1..))]
    repeat_to: Option<u16>,
    #[command(flatten)]
    choices: Choices,
}

impl Trial {
    /// Prints how it has gone.
    pub fn run(&self, console: &mut Console) -> Result<()> {
        let Some(tool) = KERNELS.iter().find(|tool| tool.name == self.kernel) else {
            let names = Vec::from_iter(KERNELS.iter().map(|tool| tool.name));
            let remedy = format!("the workshop has {}", names.join(", "));
            return Err(Error::InvalidArgument {
                name: "kernel",
                value: self.kernel.clone(),
                remedy,
            });
        };
        (tool.run)(self, console)
    }

    fn run_kernel<K: SafeKernel>(&self, console: &mut Console) -> Result<()> {
        let mut job = KernelJob::<K>::new(PTX, &self.rasters);
        self.choices.apply_to(&mut job)?;
        (job.outputs, job.options.preview) = self.files(KernelJob::<K>::arity().1)?;
        let gpu =
            Device::gpu(0).inspect_err(|why| println!("{why} Running on the CPU alone.")).ok();
        job.options.device = if gpu.is_some() { DeviceChoice::Gpu(0) } else { DeviceChoice::Cpu };
        job.options.band = job.bands.is_empty().then_some(Bands::One(1));
        (job.check, job.options.overwrite) = (gpu.is_some(), true);

        let report = job.run(|event| console.hear(event))?;
        console.progress.clear();
        if let Some(gpu) = &gpu {
            println!("{gpu} equals the CPU bit for bit, in all {} cells.", report.summary.size);
        }
        match Vec::from_iter(report.outputs.iter().map(|path| path.display().to_string())) {
            files if files.is_empty() => println!("{}", total(&report.summary.numbers[0])),
            files => println!("Wrote {}", files.join(" and ")),
        }
        // The emulated driver's speed means nothing.
        let gpu = gpu.filter(|gpu| !gpu.to_string().contains("Emulator"));
        for device in gpu.into_iter().chain([Device::cpu()]) {
            println!("{}", job.time(&device, self.repeat_to.map(usize::from))?);
        }
        Ok(())
    }

    /// The names of so many results, and of the preview.
    fn files(&self, results: usize) -> Result<(Vec<PathBuf>, Option<PathBuf>)> {
        let extension = self.output.extension().unwrap_or_default().display();
        let name = |number| {
            if number == 1 {
                self.output.clone()
            } else {
                self.output.with_extension(format!("{number}.{extension}"))
            }
        };
        let outputs = Vec::from_iter((1..=results).map(name));
        let preview = outputs.first().map(|first| first.with_extension("preview.png"));
        let is_input =
            |file: &Path| self.rasters.iter().flat_map(|it| it.canonicalize()).any(|it| it == file);
        match outputs
            .iter()
            .chain(&preview)
            .find(|file| file.canonicalize().is_ok_and(|it| is_input(&it)))
        {
            Some(file) => Err(Error::Write {
                path: file.clone(),
                cause: "it is the input; choose another output".into(),
            }),
            None => Ok((outputs, preview)),
        }
    }
}
