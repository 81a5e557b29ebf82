//! Telling the user how a command goes, and how it has ended. Every JSON report has the same common
//! fields, whether its run has worked or not.

use std::fmt::Display;
use std::path::Path;
use std::time::Instant;

use crate::jobs::{Event, Flow, Report, Times};
use crate::{Error, Result};
use clap::error::{ContextKind, ContextValue};
use serde_json::{Value, json};

use super::flags::with_flags;
use super::terminal::{self, Progress};

pub struct Console {
    pub is_quiet: bool,
    pub wants_json: bool,
    pub progress: Progress,
    command: Option<String>,
    /// The program's arguments, whose flags its messages name.
    grammar: fn() -> clap::Command,
    started: Instant,
    warnings: Vec<String>,
    /// The file, if this is one run among many. Its messages start with that, and its end is not shown.
    subject: Option<String>,
    /// What the run has said of itself, to be laid over the report of one that has made nothing.
    fields: Vec<Value>,
}

impl Console {
    pub fn new(grammar: fn() -> clap::Command, command: Option<&str>, wants_json: bool) -> Self {
        Self::with(grammar, command, wants_json, Progress::new(command.unwrap_or_default()))
    }

    fn with(
        grammar: fn() -> clap::Command,
        command: Option<&str>,
        wants_json: bool,
        progress: Progress,
    ) -> Self {
        let (command, started) = (command.map(String::from), Instant::now());
        let (is_quiet, warnings, subject, fields) = Default::default();
        Self {
            is_quiet,
            wants_json,
            progress,
            command,
            grammar,
            started,
            warnings,
            subject,
            fields,
        }
    }

    /// For the run of `command` on one of many files.
    pub fn for_file(&self, command: &str, file: &Path) -> Self {
        let subject = Some(file.display().to_string());
        Self {
            is_quiet: self.is_quiet,
            subject,
            ..Self::with(self.grammar, Some(command), false, self.progress.clone())
        }
    }

    pub fn hear(&mut self, event: Event) -> Flow {
        match event {
            Event::Progress(done) if !self.is_quiet && self.subject.is_none() => {
                self.progress.show(done)
            }
            Event::Note(note) if !self.is_quiet => self.say("note", self.with_flags(&note)),
            Event::Warning(warning) => {
                let warning = self.with_flags(&warning);
                self.say("warning", &warning);
                self.warnings.push(warning);
            }
            _ => {}
        }
        Flow::Continue
    }

    fn with_flags(&self, message: &str) -> String {
        with_flags(&(self.grammar)(), message)
    }

    fn say(&self, kind: &str, message: impl Display) {
        match &self.subject {
            Some(file) => self.progress.say(format_args!("{kind}: {file}: {message}")),
            None => self.progress.say(format_args!("{kind}: {message}")),
        }
    }

    /// `summary` is a clause such as `Int32, nodata -32768`, and `fields` an object for the report.
    pub fn conclude<S>(&mut self, report: &Report<S>, summary: &str, fields: Value) -> Result<()> {
        let Report {
            device, cells, times: Times { read, compute, write, preview, total, .. }, ..
        } = report;
        let outputs = Vec::from_iter(report.outputs.iter().map(|path| path.display().to_string()));
        let [read, compute, write, preview, total] =
            [read, compute, write, preview, total].map(|it| it.as_secs_f64());
        let wrote = if outputs.is_empty() {
            String::new()
        } else {
            format!(" Wrote {}.", outputs.join(", "))
        };
        self.add_fields(json!({
            "device": if device.is_gpu() { "gpu" } else { "cpu" },
            "device_name": device.to_string(),
            "cells": cells,
            "outputs": outputs,
            "seconds": { "read": read, "compute": compute, "write": write, "preview": preview, "total": total },
        }));
        self.add_fields(fields);
        if self.subject.is_some() {
            return Ok(());
        }
        self.summarise(format_args!(
            "{cells} cells on {device} in {total:.2} s; {summary}.{wrote}"
        ));
        self.print_report()
    }

    /// Lays an object's fields over the report.
    pub fn add_fields(&mut self, fields: Value) {
        self.fields.push(fields);
    }

    pub fn summarise(&self, summary: impl Display) {
        self.progress.clear();
        if !self.is_quiet {
            terminal::say(format_args!(
                "{}: {summary}",
                self.command.as_deref().unwrap_or_default()
            ));
        }
    }

    /// Shows an error, and returns the status to exit with.
    pub fn fail(&mut self, error: &Error) -> i32 {
        let mut message = self.with_flags(&error.to_string());
        if let Error::TooLarge { resource: "memory", needed, .. } = error {
            let mebibytes = needed.div_ceil(1 << 20);
            message += &format!(
                "\nWith GDAL's cache, that is --memory {mebibytes}M, on a machine that has as much free."
            );
        }
        if self.subject.is_none() {
            self.progress.clear();
        }
        self.say("error", &message);
        self.report_failure(&message);
        if matches!(error, Error::InvalidArgument { .. } | Error::Expression { .. }) {
            2
        } else {
            1
        }
    }

    /// Shows wrong usage, or the help that was asked for.
    pub fn exit_with(&mut self, mut misuse: clap::Error) -> ! {
        // clap would advise passing an unknown option as a file's name.
        if let Some(ContextValue::StyledStrs(mut tips)) = misuse.remove(ContextKind::Suggested) {
            tips.retain(|tip| !tip.to_string().contains("as a value"));
            if !tips.is_empty() {
                misuse.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips));
            }
        }
        if misuse.use_stderr() {
            let text = misuse.to_string();
            self.report_failure(
                text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default(),
            );
        }
        misuse.exit()
    }

    fn report_failure(&mut self, error: &str) {
        self.add_fields(json!({ "error": error }));
        let _ = self.print_report();
    }

    pub fn print_report(&self) -> Result<()> {
        match self.wants_json {
            true => terminal::print(format!("{:#}\n", self.report()).as_bytes()),
            false => Ok(()),
        }
    }

    pub fn report(&self) -> Value {
        let total = self.started.elapsed().as_secs_f64();
        let mut report = json!({
            "command": self.command,
            "device": null,
            "device_name": null,
            "cells": 0,
            "outputs": [],
            "seconds": { "read": null, "compute": null, "write": null, "preview": null, "total": total },
            "peak_memory": peak_memory(),
            "warnings": self.warnings,
            "error": null,
        });
        for (name, value) in self.fields.iter().filter_map(Value::as_object).flatten() {
            report[name] = value.clone();
        }
        report
    }
}

/// The most bytes that this process has had resident, if the system says.
fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
