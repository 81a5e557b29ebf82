//! The cost of travel.

mod command;
mod paths;
mod solver;

use rasterkern::Size;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    solver::register(suite);
    command::register(suite);
    paths::register(suite);
}

fn cells<T>(size: Size, cell: impl FnMut([usize; 2]) -> T) -> Vec<T> {
    (0..size.cells()).map(|index| [index % size.width, index / size.width]).map(cell).collect()
}

/// Hills of friction with noise on them, some specks of barrier, and a marsh that costs nothing.
fn rough(size: Size, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    cells(size, |[x, y]| match random.u8(..20) {
        0 if x + y > 0 => f32::NAN,
        _ if (30..45).contains(&x) && (20..35).contains(&y) => 0.0,
        _ => 3.0 + 2.0 * (x as f32 / 9.0).sin() * (y as f32 / 7.0).cos() + random.f32(),
    })
}

/// Walls on every other row, open at alternate ends.
fn serpentine(size: Size) -> Vec<f32> {
    cells(
        size,
        |[x, y]| if y % 2 == 1 && x != [size.width - 1, 0][y / 2 % 2] { f32::NAN } else { 1.0 },
    )
}
