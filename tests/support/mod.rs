//! What the tests share.

mod cli;
pub mod driver;
pub mod ground;
mod rasters;
mod suite;

pub use cli::{Folder, Run, binary, own_peak_memory, public_raster};
pub use rasters::{Fixture, checksum, has_format, has_release, read_band, read_cells};
pub use suite::{Need, Outcome, Suite, is_emulated, python_of};

use rasterkern::Size;

/// Sizes that are a multiple of no tile, down to a single cell.
pub const AWKWARD_SIZES: [Size; 7] = [
    Size::new(1, 1),
    Size::new(1, 301),
    Size::new(301, 1),
    Size::new(17, 17),
    Size::new(65, 65),
    Size::new(260, 67),
    Size::new(1201, 1201),
];

/// Asserts that two results are the same bit for bit, but for which NaN stands in a missing cell.
#[track_caller]
pub fn assert_identical(actual: &[f32], expected: &[f32]) {
    assert_cells(actual, expected, |a, e| a.to_bits() == e.to_bits() || (a.is_nan() && e.is_nan()));
}

/// Asserts that each cell is within `tolerance(expected)` of the reference, or missing where that is.
#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f64], tolerance: impl Fn(f64) -> f64) {
    assert_cells(actual, expected, |a, e| match e.is_nan() {
        true => a.is_nan(),
        false => (f64::from(a) - e).abs() <= tolerance(e),
    });
}

/// Asserts that every pair of cells agrees, and names the first that does not.
#[track_caller]
pub fn assert_cells<A, E>(actual: &[A], expected: &[E], agree: impl Fn(A, E) -> bool)
where
    A: Copy + std::fmt::Debug,
    E: Copy + std::fmt::Debug,
{
    assert_eq!(actual.len(), expected.len(), "the number of cells");
    let mut wrong = (0..actual.len()).filter(|&index| !agree(actual[index], expected[index]));
    if let Some(first) = wrong.next() {
        let (is, should_be, others) = (actual[first], expected[first], wrong.count());
        panic!("cell {first} is {is:?}, not {should_be:?}, and {others} others are wrong");
    }
}
