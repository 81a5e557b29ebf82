//! `fill`, as a library function and as a command.

mod command;
mod limits;
mod nearest;
mod other;
mod reference;
mod solver;
mod speckle;
mod surface;
mod warnings;

use rasterkern::{Device, FillMethod, FillOptions, FillReport, Grid, Size};

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    surface::register(suite);
    solver::register(suite);
    command::register(suite);
    other::register(suite);
    nearest::register(suite);
    speckle::register(suite);
    limits::register(suite);
    warnings::register(suite);
}

/// What storing a height as an `f32` can add to its error.
const ROUNDING: f64 = 1e-4;

const METHODS: [FillMethod; 2] = [FillMethod::Smooth, FillMethod::Laplace];

/// Rough hills some hundreds of metres high, with voids.
struct Terrain {
    size: Size,
    cells: Vec<f32>,
}

impl Terrain {
    /// `is_void` gets a cell's column and row, and a random number below 1.
    fn new(width: usize, height: usize, is_void: impl Fn(usize, usize, f32) -> bool) -> Self {
        let mut random = fastrand::Rng::with_seed((width * 1000 + height) as u64);
        let cell = |index| {
            let (x, y) = (index % width, index / width);
            let hills = 300.0 * (x as f32 / 9.0).sin() * (y as f32 / 7.0).cos();
            if is_void(x, y, random.f32()) { f32::NAN } else { 800.0 + hills + 20.0 * random.f32() }
        };
        Self { size: Size::new(width, height), cells: (0..width * height).map(cell).collect() }
    }

    fn fill(
        &self,
        device: &Device,
        options: &FillOptions,
    ) -> rasterkern::Result<(Vec<f32>, FillReport)> {
        let (filled, report) =
            rasterkern::fill(&Grid::from_slice(device, self.size, &self.cells)?, options)?;
        Ok((filled.to_vec()?, report))
    }
}

fn options(method: FillMethod) -> FillOptions {
    let mut options = FillOptions::default();
    options.method = method;
    options
}

fn square(_: f64) -> [f64; 2] {
    [1.0, 1.0]
}

fn in_disc(x: usize, y: usize, [column, row, radius]: [usize; 3]) -> bool {
    x.abs_diff(column).pow(2) + y.abs_diff(row).pow(2) <= radius * radius
}
