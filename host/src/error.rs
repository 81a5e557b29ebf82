//! Everything that can go wrong.

use std::path::PathBuf;

use bytesize::ByteSize;
use kernels_gpu::{CellType, Size};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. It displays as a sentence with the cause and, where there is one, the remedy.
/// A remedy names an option in backticks, as in `` `overwrite` ``.
///
/// There will be more variants, and those after [`Write`](Self::Write) may gain fields. The earlier ones
/// never will, since programs build them.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// An option has a value that cannot work, whatever the data.
    #[error("The {name} cannot be {value}: {remedy}.")]
    InvalidArgument { name: &'static str, value: String, remedy: String },

    /// The data does not allow what was asked.
    #[error("Cannot {action}: {cause}.")]
    InvalidData { action: String, cause: String },

    /// Two grids should have one size.
    #[error("A grid of {found} cells does not match one of {expected}.")]
    SizeMismatch { expected: Size, found: Size },

    /// Two grids should be on one device.
    #[error("The grids are on different devices; move one with `Grid::to_device`.")]
    DeviceMismatch,

    /// Two rasters should cover the same ground with the same cells.
    #[error("{} is not on the grid of {}: {difference}.", second.display(), first.display())]
    GridMismatch { first: PathBuf, second: PathBuf, difference: String },

    /// Results do not fit the output's type, or equal its nodata.
    #[error(
        "The result does not fit {cell_type}, or equals its nodata, in {cells} cell(s); {remedy}."
    )]
    Overflow { cells: u64, cell_type: CellType, remedy: &'static str },

    /// A solver stopped short of its tolerance.
    #[error(
        "The solver's error is still {error:.3e} after {iterations} iterations, above the tolerance \
         of {tolerance:e}; allow a larger tolerance."
    )]
    NotConverged { iterations: usize, error: f64, tolerance: f64 },

    /// A job needs more bytes of memory or disk than there are.
    #[error("{job} needs {} of {resource}, and {} is available.", ByteSize(*needed), ByteSize(*available))]
    TooLarge { job: String, resource: &'static str, needed: u64, available: u64 },

    /// There is no GPU that can run the kernels.
    #[error("No GPU can be used: {cause}.")]
    NoGpu { cause: String },

    /// The GPU or its driver failed.
    #[error("The GPU failed {action}: {cause}.")]
    Gpu { action: String, cause: String },

    /// A file cannot be opened or decoded.
    #[error("Cannot read {}: {cause}.", path.display())]
    Read { path: PathBuf, cause: String },

    /// A file cannot be made. Any earlier file of that name is intact.
    #[error("Cannot write {}: {cause}.", path.display())]
    Write { path: PathBuf, cause: String },

    /// The caller has stopped a job.
    #[error("The job was cancelled, and has written nothing.")]
    #[non_exhaustive]
    Cancelled {},

    /// An expression is not well formed, or names what is not there. `line` and `column` count from 1, and
    /// `excerpt` is the text around them, with a second line that marks the place.
    #[error("In the expression, at {}: {problem}.\n{excerpt}", place(*line, *column))]
    #[non_exhaustive]
    Expression { line: usize, column: usize, problem: String, excerpt: String },
}

impl Error {
    pub(crate) fn argument(
        name: &'static str,
        value: impl ToString,
        remedy: impl ToString,
    ) -> Self {
        Self::InvalidArgument { name, value: value.to_string(), remedy: remedy.to_string() }
    }

    pub(crate) fn data(action: impl ToString, cause: impl ToString) -> Self {
        Self::InvalidData { action: action.to_string(), cause: clause(cause) }
    }

    /// Says which file a complaint about cells or their geometry concerns.
    pub(crate) fn within(self, file: impl std::fmt::Display) -> Self {
        match self {
            Self::InvalidData { action, cause } => Self::data(format!("{action} in {file}"), cause),
            other => other,
        }
    }

    pub(crate) fn read(path: impl Into<PathBuf>, cause: impl ToString) -> Self {
        Self::Read { path: path.into(), cause: clause(cause) }
    }

    pub(crate) fn write(path: impl Into<PathBuf>, cause: impl ToString) -> Self {
        Self::Write { path: path.into(), cause: clause(cause) }
    }
}

/// Somebody else's message, fit to stand inside one of ours.
fn clause(message: impl ToString) -> String {
    message.to_string().trim_end_matches(['.', ' ', '\n']).to_owned()
}

fn place(line: usize, column: usize) -> String {
    if line == 1 { format!("column {column}") } else { format!("line {line}, column {column}") }
}
