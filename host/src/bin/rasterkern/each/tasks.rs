//! Every file's command, checked against the others before any runs.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use clap::{FromArgMatches, Subcommand};
use rasterkern::{Error, Result};

use super::template::{fill_in, unknown_placeholder};
use crate::operation::Operation;
use rasterkern::cli::{terminal, words};

pub(super) struct Task {
    pub file: PathBuf,
    pub operation: Operation,
    pub inputs: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
}

/// Parses the command once for each file.
pub(super) fn parse(
    files: Vec<PathBuf>,
    template: Vec<OsString>,
) -> Result<Vec<Task>, clap::Error> {
    let grammar = clap::Command::new("rasterkern").no_binary_name(true).subcommand_required(true);
    let mut grammar = Operation::augment_subcommands(grammar).bin_name("rasterkern");
    let template = words::rewrite(&grammar, template.into_iter());
    if let Some(unknown) = template.iter().find_map(|word| unknown_placeholder(word)) {
        let message =
            format!("{unknown} is no placeholder; use {{}}, {{name}}, {{stem}} or {{dir}}");
        return Err(grammar.error(clap::error::ErrorKind::InvalidValue, message));
    }
    let task = |file: PathBuf| {
        let words = template.iter().map(|word| fill_in(word, &file));
        let mut operation =
            Operation::from_arg_matches_mut(&mut grammar.try_get_matches_from_mut(words)?)?;
        Ok(Task { file, inputs: operation.inputs(), outputs: operation.outputs(), operation })
    };
    files.into_iter().map(task).collect()
}

/// Fails if one file's output is another's output or input. Otherwise makes the outputs' folders.
pub(super) fn prepare(tasks: &[Task], skips_existing: bool) -> Result<()> {
    let refusal = |name, value: &Path, remedy| Error::InvalidArgument {
        name,
        value: value.display().to_string(),
        remedy,
    };
    let mut writers = HashMap::new();
    for (index, task) in tasks.iter().enumerate() {
        if matches!(&task.operation, Operation::Heat(heat) if heat.view) {
            return Err(refusal("option", "--view".as_ref(), "a window shows one file".into()));
        }
        if let Operation::Calc(calc) = &task.operation {
            calc.expression()?;
        }
        for output in &task.outputs {
            let Some(other) = writers.insert(identity(output), index) else { continue };
            let [first, second] = [other, index].map(|index| tasks[index].file.display());
            let remedy = match other == index {
                true => "another output has that name".into(),
                false => format!(
                    "both {first} and {second} would write it; tell them apart with {{stem}}, {{name}} or {{dir}}"
                ),
            };
            return Err(refusal("output", output, remedy));
        }
    }
    for (index, task) in tasks.iter().enumerate() {
        for input in task.inputs.iter().chain([&task.file]) {
            let remedy = match writers.get(&identity(input)) {
                Some(&other) if other != index => format!(
                    "it is also the output for {}; leave it out, or write to another folder",
                    tasks[other].file.display()
                ),
                Some(_) if skips_existing => {
                    "it is also an output, which --skip-existing would take for done".into()
                }
                _ => continue,
            };
            return Err(refusal("input", input, remedy));
        }
    }
    let mut folders =
        Vec::from_iter(tasks.iter().flat_map(|task| &task.outputs).filter_map(|it| it.parent()));
    folders.dedup();
    // A job refuses such a name with its reason.
    folders.retain(|folder| !folder.to_string_lossy().starts_with("/vsi"));
    let create = |folder| {
        std::fs::create_dir_all(folder).map_err(|error| terminal::unwritable(folder, error))
    };
    folders.into_iter().try_for_each(create)
}

/// A form that is equal for two names of one file, though its folder may not exist yet.
fn identity(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let resolve = |known: &Path| known.canonicalize().ok().zip(path.strip_prefix(known).ok());
    let (mut resolved, rest) =
        path.ancestors().find_map(resolve).unwrap_or((PathBuf::new(), &path));
    for part in rest.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    resolved
}
