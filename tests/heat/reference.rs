//! Cases, and the plainest ways to answer them.

use fastrand::Rng;
use rasterkern::{Device, Grid, HeatOptions, Result, Size};

/// A grid and its sources, on the host.
#[derive(Clone)]
pub struct Case {
    pub size: Size,
    pub start: Vec<f32>,
    pub sources: Vec<f32>,
}

impl Case {
    /// No sources, and the temperatures that `at` gives for a column and a row.
    pub fn of(size: Size, mut at: impl FnMut(usize, usize) -> f32) -> Self {
        let start = (0..size.cells()).map(|index| at(index % size.width, index / size.width));
        Self { size, start: start.collect(), sources: vec![0.0; size.cells()] }
    }

    /// Temperatures from -50 to 50, with about `odd` missing cells and as many sources.
    pub fn random(size: Size, odd: usize, random: &mut Rng) -> Self {
        let mut case = Self::of(size, |_, _| random.f32() * 100.0 - 50.0);
        for _ in 0..odd {
            case.start[random.usize(..size.cells())] = f32::NAN;
            case.sources[random.usize(..size.cells())] = random.f32() * 100.0 - 50.0;
            case.sources[random.usize(..size.cells())] = f32::NAN;
        }
        case
    }

    pub fn run(&self, device: &Device, options: HeatOptions) -> Result<Vec<f32>> {
        let start = Grid::from_slice(device, self.size, &self.start)?;
        let sources = Grid::from_slice(device, self.size, &self.sources)?;
        rasterkern::heat(&start, &options.with_sources(&sources))?.to_vec()
    }

    /// The definition, in `f64`.
    pub fn naive(&self, steps: u64, rate: f32) -> Vec<f64> {
        self.evolve(steps, f64::from, |centre, around| {
            let around = around.map(|neighbour| neighbour.unwrap_or(centre));
            centre + f64::from(rate) * (around.iter().sum::<f64>() - 4.0 * centre)
        })
    }

    /// Single steps in the documented order of operations, on the hardware's own subnormals.
    pub fn single_steps(&self, steps: u64, rate: f32) -> Vec<f32> {
        self.evolve(steps, f32::from, |centre, around| {
            let [left, right, up, down] = around.map(|neighbour| neighbour.unwrap_or(0.0));
            let present = around.iter().flatten().count() as f32;
            rate.mul_add(centre.mul_add(-present, (left + up) + (right + down)), centre)
        })
    }

    /// `step` is given a cell, and its left, right, upper and lower neighbours where it has them.
    fn evolve<T: Copy>(
        &self,
        steps: u64,
        convert: fn(f32) -> T,
        step: impl Fn(T, [Option<T>; 4]) -> T,
    ) -> Vec<T> {
        let Size { width, height } = self.size;
        let missing = |index: usize| self.start[index].is_nan();
        let held = |index: usize| self.sources[index].abs() > 0.0 && !missing(index);
        let first = |index| convert(if held(index) { &self.sources } else { &self.start }[index]);
        let mut cells: Vec<T> = (0..width * height).map(first).collect();
        for _ in 0..steps {
            let at = |x: usize, y: usize| {
                (x < width && y < height && !missing(y * width + x)).then(|| cells[y * width + x])
            };
            let next = |(x, y): (usize, usize)| {
                let index = y * width + x;
                let (left, up) = (x.wrapping_sub(1), y.wrapping_sub(1));
                match held(index) || missing(index) {
                    true => cells[index],
                    false => {
                        step(cells[index], [at(left, y), at(x + 1, y), at(x, up), at(x, y + 1)])
                    }
                }
            };
            cells = (0..height).flat_map(|y| (0..width).map(move |x| (x, y))).map(next).collect();
        }
        cells
    }
}
