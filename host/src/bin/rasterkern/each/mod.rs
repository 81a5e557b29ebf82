//! `rasterkern each`.

mod tasks;
mod template;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::thread;
use std::time::Instant;

use rasterkern::jobs::{Event, keep_threads, size_gdal_cache};
use rasterkern::{Device, Error, Result};
use serde_json::{Value, json};

use self::tasks::Task;
use crate::allocator;
use rasterkern::cli::console::Console;

/// Run one command for many files, side by side in one process
///
/// In the command, {} stands for a file, {name} for its name without the folder, {stem} for that without
/// the extension, and {dir} for its folder. The command's --threads and --memory are for all files
/// together. A failure does not stop the others.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rasterkern each tiles/*.hgt -- add {} 1000 -o out/{stem}.tif
  rasterkern each --skip-existing */dem.tif -- fill {} -o {dir}/filled.tif --co COMPRESS=DEFLATE")]
pub(super) struct Arguments {
    /// The files
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// A command that writes files, such as add or calc, with its arguments
    #[arg(value_name = "COMMAND", required = true, last = true)]
    command: Vec<OsString>,
    /// Pass over the files whose outputs exist, to resume a run
    #[arg(long)]
    skip_existing: bool,
    /// The most files at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print a report as JSON on standard output, with one for each file in it
    #[arg(long)]
    json: bool,
    /// Show no progress, notes or summary
    #[arg(long, short)]
    quiet: bool,
}

/// What one file may take of the machine.
#[derive(Clone, Copy)]
struct Share {
    threads: Option<NonZeroUsize>,
    memory: Option<u64>,
    is_whole: bool,
}

/// How a file's run has gone.
struct Outcome {
    ending: Ending,
    /// Only if it is wanted.
    report: Value,
}

#[derive(PartialEq)]
enum Ending {
    Done,
    Failed,
    /// Too large for its share, which is not reported.
    Cramped,
}

pub(super) fn run(arguments: Arguments, console: &mut Console) -> Result<()> {
    let (started, command) = (Instant::now(), arguments.command[0].to_string_lossy().into_owned());
    let mut all =
        tasks::parse(arguments.files, arguments.command).unwrap_or_else(|it| console.exit_with(it));
    tasks::prepare(&all, arguments.skip_existing)?;
    let common = all[0].operation.common();
    let whole = Share { threads: common.threads, memory: common.memory, is_whole: true };
    console.is_quiet = arguments.quiet || common.quiet;
    if all.len() > 1 && all.iter().all(|task| task.inputs == all[0].inputs) {
        console.hear(Event::Warning(
            "The command has the same inputs for every file; {} stands for a file.".into(),
        ));
    }
    size_gdal_cache(whole.memory);
    allocator::keep_within(whole.memory, whole.threads)?;

    let is_done =
        |task: &Task| arguments.skip_existing && task.outputs.iter().all(|it| it.exists());
    let (skipped, tasks): (Vec<_>, Vec<_>) = all.into_iter().partition(is_done);
    let cores = whole
        .threads
        .into_iter()
        .chain(thread::available_parallelism())
        .min()
        .map_or(1, NonZeroUsize::get);
    let at_once =
        arguments.jobs.map_or(cores, NonZeroUsize::get).min(cores).min(tasks.len()).max(1);
    let memory = whole.memory.unwrap_or(u64::MAX).min(Device::cpu().available_memory()?);
    let share = |index: usize| Share {
        threads: NonZeroUsize::new((cores + index) / at_once),
        memory: Some(memory / at_once as u64),
        is_whole: at_once == 1,
    };
    let (next, (sender, ended), mut progress) =
        (AtomicUsize::new(0), channel(), console.progress.clone());
    let attempt = |task: &Task, share| attempt(task, share, &command, console);
    let mut outcomes = thread::scope(|scope| {
        for index in 0..at_once {
            let (sender, tasks, next) = (sender.clone(), &tasks, &next);
            let take =
                move || Some(next.fetch_add(1, Relaxed)).filter(|&number| number < tasks.len());
            let run = move |number: usize| {
                drop(sender.send((number, attempt(&tasks[number], share(index)))))
            };
            let work = move || keep_threads(|| std::iter::from_fn(take).for_each(run));
            // Those that have started do all the work.
            if let (Err(cause), 0) = (thread::Builder::new().spawn_scoped(scope, work), index) {
                return Err(Error::InvalidData {
                    action: "start a thread".into(),
                    cause: cause.to_string(),
                });
            }
        }
        drop(sender);
        let count = |(done, outcome)| {
            if !console.is_quiet {
                progress.show(done as f64 / tasks.len() as f64);
            }
            outcome
        };
        Ok(Vec::from_iter((1..).zip(ended).map(count)))
    })?;
    outcomes.sort_by_key(|(number, _)| *number);

    let mut outcomes = Vec::from_iter(outcomes.into_iter().map(|(_, outcome)| outcome));
    for (task, outcome) in tasks.iter().zip(&mut outcomes) {
        if outcome.ending == Ending::Cramped {
            *outcome = attempt(task, whole);
        }
    }
    conclude(&tasks, outcomes, &skipped, started, console)
}

fn attempt(task: &Task, share: Share, command: &str, all: &Console) -> Outcome {
    let (mut operation, mut console) = (task.operation.clone(), all.for_file(command, &task.file));
    (operation.common().threads, operation.common().memory) = (share.threads, share.memory);
    let ending = match operation.run(&mut console) {
        Ok(()) => Ending::Done,
        Err(Error::TooLarge { resource: "memory" | "GPU memory", .. }) if !share.is_whole => {
            Ending::Cramped
        }
        Err(error) => {
            console.fail(&error);
            Ending::Failed
        }
    };
    Outcome { ending, report: if all.wants_json { console.report() } else { json!({}) } }
}

/// Lists the failures, and fails if there are any.
fn conclude(
    tasks: &[Task],
    outcomes: Vec<Outcome>,
    skipped: &[Task],
    started: Instant,
    console: &mut Console,
) -> Result<()> {
    let name = |task: &Task| task.file.display().to_string();
    let (mut files, mut failures) = (Vec::new(), Vec::new());
    for (task, Outcome { ending, mut report }) in tasks.iter().zip(outcomes) {
        failures.extend((ending == Ending::Failed).then(|| name(task)));
        report["file"] = name(task).into();
        files.push(report);
    }
    let own = console.report();
    let all = |field| {
        Vec::from_iter(
            [&own].into_iter().chain(&files).filter_map(|it| it[field].as_array()).flatten(),
        )
    };
    console.add_fields(json!({
        "cells": files.iter().filter_map(|it| it["cells"].as_u64()).sum::<u64>(),
        "outputs": all("outputs"),
        "warnings": all("warnings"),
        "skipped": Vec::from_iter(skipped.iter().map(name)),
        "files": files,
    }));
    let (done, seconds) = (tasks.len() - failures.len(), started.elapsed().as_secs_f64());
    console.summarise(format_args!(
        "{done} file(s) done in {seconds:.2} s, {} skipped.",
        skipped.len()
    ));
    match failures.len() {
        0 => console.print_report(),
        count => Err(Error::InvalidData {
            action: "finish every file".into(),
            cause: format!("{count} of {} failed: {}", tasks.len(), failures.join(", ")),
        }),
    }
}
