//! A command line for one kernel.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use kernels_gpu::SafeKernel;
use kernels_gpu::safe::Signature;
use serde_json::{Value, json};

use super::common::{Common, Units};
use super::console::Console;
use super::{signals, terminal, words};
use crate::jobs::{DeviceChoice, KernelJob, KernelSummary, size_gdal_cache};
use crate::ops::custom::parameters;
use crate::{Device, Number, Ptx, Result};

#[derive(clap::Parser)]
#[command(max_term_width = 100)]
struct Arguments {
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The raster to write; repeat it for a kernel with several results
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    outputs: Vec<PathBuf>,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    units: Units,
    /// Compute on the GPU and on the CPU, and fail unless they agree bit for bit
    #[arg(long)]
    check: bool,
    /// Also time the kernel alone, on each device, against a copy
    #[arg(long)]
    time: bool,
    /// For --time: repeat the rasters to this many cells a side
    #[arg(long, value_name = "SIDE", requires = "time", value_parser = clap::value_parser!(u16).range(1..))]
    repeat_to: Option<u16>,
    #[command(flatten)]
    common: Common,
}

/// The options that the workshop has too.
#[derive(clap::Args)]
pub struct Choices {
    /// Set one of the kernel's parameters; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = setting)]
    parameters: Vec<(String, String)>,
    /// Apply it so many times, with each step's results as the next one's first inputs
    #[arg(long, value_name = "N", default_value = "1")]
    steps: u64,
    /// The band for each input, such as 4,3. One raster can then serve them all
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    bands: Vec<usize>,
}

impl Choices {
    pub fn apply_to<K: SafeKernel>(&self, job: &mut KernelJob<K>) -> Result<()> {
        (job.steps, job.bands) = (self.steps, self.bands.clone());
        self.parameters.iter().try_for_each(|(name, value)| job.set(name, value))
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, such as sigma=2")?;
    Ok((name.trim().into(), value.into()))
}

/// The `main` of a program that runs one kernel from file to file, with the options of `rasterkern`'s own
/// commands, and `--param`, `--steps`, `--bands`, `--check` and `--time`.
///
/// It takes over the process's signals and GDAL's cache. A program that does more uses a [`KernelJob`].
pub fn kernel_main<K: SafeKernel>(ptx: Ptx) -> ExitCode {
    let (arguments, mut console) = parse(grammar::<K>, K::SIGNATURE.name());
    let status =
        run::<K>(ptx, arguments, &mut console).map_or_else(|error| console.fail(&error), |()| 0);
    ExitCode::from(status as u8)
}

fn grammar<K: SafeKernel>() -> clap::Command {
    let usual = K::Parameters::default();
    let line = |field: &kernels_gpu::safe::parameters::Field<K::Parameters>| {
        format!(
            "\n  {}  {} [default: {:?}]",
            field.name,
            one_line(field.about),
            (field.show)(&usual)
        )
    };
    described(&K::SIGNATURE, parameters::public().map(line).collect())
}

fn described(signature: &Signature, parameters: String) -> clap::Command {
    let names = Vec::from_iter(signature.inputs().map(|(name, _)| name)).join(", ");
    let command = Arguments::command()
        .name(signature.name())
        .about(one_line(signature.about))
        .long_about(None);
    let command = command
        .mut_arg("inputs", |inputs| inputs.help(format!("A raster for each input: {names}")));
    if parameters.is_empty() {
        command
    } else {
        command.after_help(format!("Parameters:{parameters}"))
    }
}

fn one_line(documentation: &str) -> String {
    Vec::from_iter(documentation.split_whitespace()).join(" ")
}

fn parse(grammar: fn() -> clap::Command, name: &str) -> (Arguments, Console) {
    let words = words::rewrite(&grammar(), std::env::args_os());
    let wants_json = words.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    let mut console = Console::new(grammar, Some(name), wants_json);
    let arguments = grammar()
        .try_get_matches_from(words)
        .and_then(|matches| Arguments::from_arg_matches(&matches));
    let arguments = arguments.unwrap_or_else(|misuse| console.exit_with(misuse));
    console.is_quiet = arguments.common.quiet;
    signals::clean_up_on_interrupt();
    size_gdal_cache(arguments.common.memory);
    (arguments, console)
}

fn run<K: SafeKernel>(ptx: Ptx, arguments: Arguments, console: &mut Console) -> Result<()> {
    let Arguments { inputs, outputs, choices, units, check, time, repeat_to, common } = arguments;
    let mut job = KernelJob::<K>::new(ptx, inputs);
    (job.outputs, job.units, job.check, job.options) =
        (outputs, units.into(), check, common.into());
    choices.apply_to(&mut job)?;
    let report = job.run(|event| console.hear(event))?;

    let KernelSummary { numbers, .. } = &report.summary;
    let (mut lines, mut speeds) = (Vec::new(), Vec::new());
    if job.outputs.is_empty() {
        lines.extend(numbers.iter().map(|band| total(band)));
        console.add_fields(
            json!({ "totals": Vec::from_iter(numbers.iter().map(|band| to_json(band))) }),
        );
    }
    if time {
        let gpu = match job.options.device {
            DeviceChoice::Auto if !report.device.is_gpu() => Device::gpu(0).ok(),
            _ => Some(report.device.clone()).filter(Device::is_gpu),
        };
        for device in gpu.into_iter().chain([Device::cpu()]) {
            let speed = job.time(&device, repeat_to.map(usize::from))?;
            lines.push(speed.to_string());
            let [seconds, copy] = [speed.time, speed.copy].map(|it| it.as_secs_f64());
            speeds.push(json!({ "device_name": device.to_string(), "cells": speed.size.cells(), "bytes": speed.bytes, "seconds": seconds, "copy_seconds": copy }));
        }
    }
    if !console.wants_json {
        console.progress.clear();
        terminal::print(String::from_iter(lines.into_iter().map(|line| line + "\n")).as_bytes())?;
    }
    let steps = format!(
        "{} step(s){}",
        job.steps,
        if check { ", equal to the CPU bit for bit" } else { "" }
    );
    console.conclude(
        &report,
        &steps,
        json!({ "steps": job.steps, "checked": check, "speeds": speeds }),
    )
}

/// What a reduction or a histogram has made of one band.
pub fn total(numbers: &[Number]) -> String {
    if numbers.is_empty() {
        "none".into()
    } else {
        Vec::from_iter(numbers.iter().map(Number::to_string)).join(" ")
    }
}

/// JSON has no infinity and no NaN, so those are text.
fn to_json(numbers: &[Number]) -> Value {
    numbers
        .iter()
        .map(Number::to_string)
        .map(|text| text.parse().unwrap_or(Value::String(text)))
        .collect()
}
