//! Inputs as they come: rasters of other grids, and vector layers.

mod globe;
mod resampling;
mod vectors;

use crate::support::{Folder, Outcome, Suite, assert_cells, read_band};

pub fn register(suite: &mut Suite) {
    globe::register(suite);
    resampling::register(suite);
    vectors::register(suite);
}

/// Asserts that two files have the same first band, to this share of each value.
#[track_caller]
fn assert_agree(folder: &Folder, [ours, theirs]: [&str; 2], tolerance: f64) -> Outcome {
    let (ours, theirs) =
        (read_band(folder.path(ours), 1)?.values, read_band(folder.path(theirs), 1)?.values);
    assert_cells(&ours, &theirs, |a, b| {
        (a - b).abs() <= tolerance * b.abs() || (a.is_nan() && b.is_nan())
    });
    Ok(())
}
