//! Heat: frames of 90 steps, with sources and borders.

use std::path::Path;

use fastrand::Rng;
use rasterkern::{
    Device, Geometry, Grid, HeatOptions, HeatRun, HeatScene, Precision, Raster, Size, WriteOptions,
    write_raster,
};

use crate::harness::{Bench, Job, OURS, Outcome, rasterkern};

const STEPS: u64 = 90;
const RATE: f32 = 0.25;
/// Among materials: the greatest diffusivity, and the seconds in a step that it makes on cells of a metre.
const FASTEST: f32 = 10.0;
const STEP_SECONDS: f64 = 0.02;

/// What lies on a grid of random temperatures. `bench/peers/heat.py` makes the same kinds.
#[derive(Clone, Copy, PartialEq)]
enum Ground {
    /// The built-in scene's sources, stretched over the grid. A sixth of the cells are held.
    Blocks,
    /// A hundred sources of one cell, so that no part of the grid can be skipped.
    Points,
    /// One cell in a hundred is a source, so that no part of the grid is ordinary.
    Scattered,
    /// The hundred sources, and discs of missing cells that cover 5% of the grid.
    Blobs,
    /// The built-in scene itself, from its own start.
    Scene,
    /// The hundred sources, and a diffusivity from 1 to 10 in each cell.
    Materials,
}

impl Ground {
    /// The peers' word for it, and the table's.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Blocks => ("blocks", "the scene's sources"),
            Self::Points => ("points", "100 point sources"),
            Self::Scattered => ("scattered", "1% scattered sources"),
            Self::Blobs => ("blobs", "5% missing in blobs"),
            Self::Scene => ("scene", "the built-in scene"),
            Self::Materials => ("materials", "a diffusivity raster"),
        }
    }
}

/// A square grid and its sources, on the host.
struct Case {
    side: usize,
    ground: Ground,
    start: Vec<f32>,
    sources: Vec<f32>,
    /// Empty but for materials.
    diffusivity: Vec<f32>,
}

impl Case {
    fn new(side: usize, ground: Ground) -> Outcome<Self> {
        let scene = HeatScene::new(&Device::cpu())?;
        let (scene_side, scene_sources) = (scene.sources.size().width, scene.sources.into_vec()?);
        let (mut random, cells) = (Rng::with_seed(5), side * side);
        let mut start = match ground {
            Ground::Scene => scene.start.into_vec()?,
            _ => (0..cells).map(|_| random.f32()).collect(),
        };
        let mut sources = vec![0.0; cells];
        if matches!(ground, Ground::Blocks | Ground::Scene) {
            let stretched: Vec<_> = (0..side).map(|at| at * scene_side / side).collect();
            for (row, y) in sources.chunks_mut(side).zip(&stretched) {
                for (cell, x) in row.iter_mut().zip(&stretched) {
                    *cell = scene_sources[y * scene_side + x];
                }
            }
        } else {
            let count = if ground == Ground::Scattered { cells / 100 } else { 100 };
            (0..count).for_each(|_| sources[random.usize(..cells)] = 1.0);
        }
        let mut missing = 0;
        while ground == Ground::Blobs && missing < cells / 20 {
            missing += punch(&mut start, side, &mut random);
        }
        let each = if ground == Ground::Materials { cells } else { 0 };
        let diffusivity = (0..each).map(|_| (1.0 + random.f32() * FASTEST).min(FASTEST)).collect();
        Ok(Self { side, ground, start, sources, diffusivity })
    }

    fn job(&self, device: &Device, detail: &str) -> Job {
        let place = if device.is_gpu() { "GPU" } else { "CPU" };
        let name = format!("heat, {place}, {}², {}{detail}", self.side, self.ground.names().1);
        Job::new(name, self.start.len() * STEPS as usize, "Gcell-steps/s")
    }

    fn grids(&self, device: &Device) -> Outcome<[Grid<f32>; 2]> {
        let upload = |cells| Grid::from_slice(device, Size::new(self.side, self.side), cells);
        Ok([upload(&self.start)?, upload(&self.sources)?])
    }

    /// Checks one frame against the definition, in `f64`, at the corners and at random cells.
    fn verify(&self, result: &[f32]) -> Outcome {
        let (mut random, last) = (Rng::with_seed(6), self.side - 1);
        let inner = (0..12).map(|_| (random.usize(..=last), random.usize(..=last)));
        for (x, y) in [(0, 0), (last, 0), (0, last), (last, last)].into_iter().chain(inner) {
            let (is, should_be) = (f64::from(result[y * self.side + x]), self.naive(x, y));
            if !((is - should_be).abs() < 1e-5 || (is.is_nan() && should_be.is_nan())) {
                return Err(format!("column {x}, row {y} is {is}, not {should_be}").into());
            }
        }
        Ok(())
    }

    /// One cell after one frame, from the square that can reach it. Cells off the grid are missing.
    fn naive(&self, x: usize, y: usize) -> f64 {
        let reach = STEPS as usize + 1;
        let span = 2 * reach + 1;
        let read = |cells: &[f32], index: usize| {
            let [x, y] = [x + index % span, y + index / span].map(|at| at.wrapping_sub(reach));
            if x.max(y) < self.side { f64::from(cells[y * self.side + x]) } else { f64::NAN }
        };
        let mut cells: Vec<_> = (0..span * span).map(|index| read(&self.start, index)).collect();
        let held: Vec<_> = (0..span * span).map(|index| read(&self.sources, index)).collect();
        let rate = |a: usize, b: usize| match &self.diffusivity[..] {
            [] => f64::from(RATE),
            all => STEP_SECONDS * 2.0 / (read(all, a).recip() + read(all, b).recip()),
        };
        for step in 0..=STEPS {
            let before = cells.clone();
            for index in (span..span * span - span).filter(|&index| !before[index].is_nan()) {
                let around = [index - 1, index + 1, index - span, index + span];
                let rises =
                    around.map(|other| rate(index, other) * (before[other] - before[index]));
                if held[index] != 0.0 {
                    cells[index] = held[index];
                } else if step > 0 {
                    cells[index] += rises.iter().filter(|rise| !rise.is_nan()).sum::<f64>();
                }
            }
        }
        cells[reach * span + reach]
    }
}

/// Makes a disc of 10 to 60 cells' radius missing, and counts the cells that were not.
fn punch(cells: &mut [f32], side: usize, random: &mut Rng) -> usize {
    let (x, y, radius) = (random.usize(..side), random.usize(..side), random.usize(10..=60));
    let around = |at: usize| at.saturating_sub(radius)..(at + radius + 1).min(side);
    around(y)
        .flat_map(|row| around(x).map(move |column| (column, row)))
        .filter(|(column, row)| column.abs_diff(x).pow(2) + row.abs_diff(y).pow(2) <= radius.pow(2))
        .filter(|(column, row)| {
            !std::mem::replace(&mut cells[row * side + column], f32::NAN).is_nan()
        })
        .count()
}

/// Times a frame of a run in progress, as the peers are timed, and a whole call with its set-up.
fn measure(bench: &mut Bench, device: &Device, case: &Case) -> Outcome<Job> {
    let (job, [start, sources]) = (case.job(device, ""), case.grids(device)?);
    let options = |steps| HeatOptions::steps(steps, RATE).with_sources(&sources);
    let mut run = HeatRun::new(&start, &options(u64::MAX))?;
    run.advance(STEPS)?;
    case.verify(&run.temperatures()?.into_vec()?)?;
    bench.kernel(&job, OURS, device, || run.advance(STEPS))?;
    let whole = || rasterkern::heat(&start, &options(STEPS));
    bench.kernel(&job, "rasterkern, with set-up and export", device, whole)?;
    Ok(job)
}

/// Times a frame on cells that are not square, once it is seen to equal the CPU's.
fn measure_uneven(bench: &mut Bench, device: &Device, case: &Case) -> Outcome {
    let frame = |device: &Device| -> Outcome<_> {
        let [start, sources] = case.grids(device)?;
        let mut options = HeatOptions::physical(1.0, 1e7, Geometry::planar(20.0, 30.0));
        options.precision = Precision::F32;
        let mut run = HeatRun::new(&start, &options.with_sources(&sources))?;
        run.advance(STEPS)?;
        Ok((run.temperatures()?.into_vec()?, run))
    };
    let ((result, mut run), (expected, _)) = (frame(device)?, frame(&Device::cpu())?);
    if !result.iter().map(|cell| cell.to_bits()).eq(expected.iter().map(|cell| cell.to_bits())) {
        return Err("the devices differ on oblong cells".into());
    }
    bench.kernel(&case.job(device, ", oblong cells"), OURS, device, || run.advance(STEPS))
}

/// Times a frame in `f64`, which costs the same on cells of any shape.
fn measure_f64(bench: &mut Bench, device: &Device, case: &Case) -> Outcome {
    let [start, sources] = case.grids(device)?;
    let mut options = HeatOptions::steps(u64::MAX, RATE).with_sources(&sources);
    options.precision = Precision::F64;
    let mut run = HeatRun::new(&start, &options)?;
    run.advance(STEPS)?;
    case.verify(&run.temperatures()?.into_vec()?)?;
    bench.kernel(&case.job(device, ", f64"), OURS, device, || run.advance(STEPS))
}

/// Times a frame among materials in either precision, and returns the job in `f32`.
fn measure_materials(bench: &mut Bench, device: &Device, case: &Case) -> Outcome<Job> {
    let [start, sources] = case.grids(device)?;
    let diffusivity = Grid::from_slice(device, start.size(), &case.diffusivity)?;
    let mut options = HeatOptions::materials(&diffusivity, 1e4, Geometry::planar(1.0, 1.0))
        .with_sources(&sources);
    for (precision, detail) in [(Precision::F32, ""), (Precision::F64, ", f64")] {
        options.precision = precision;
        let mut run = HeatRun::new(&start, &options)?;
        run.advance(STEPS)?;
        case.verify(&run.temperatures()?.into_vec()?)?;
        bench.kernel(&case.job(device, detail), OURS, device, || run.advance(STEPS))?;
    }
    Ok(case.job(device, ""))
}

/// Whole calls between two held columns, with one diffusivity, and with a random one in each cell.
fn measure_steady(bench: &mut Bench, device: &Device, side: usize) -> Outcome {
    let (size, mut random) = (Size::new(side, side), Rng::with_seed(7));
    let held = |cell| {
        [(0, 1.0), (side - 1, 2.0)].iter().find(|it| it.0 == cell % side).map_or(0.0, |it| it.1)
    };
    let ends = Grid::from_vec(device, size, (0..size.cells()).map(held).collect())?;
    for contrast in [1.0_f32, 1e6] {
        let rocks = Vec::from_iter((0..size.cells()).map(|_| contrast.powf(random.f32())));
        let diffusivity = Grid::from_slice(device, size, &rocks)?;
        let options =
            HeatOptions::steady(Some(&diffusivity), Geometry::planar(1.0, 1.0)).with_sources(&ends);
        let cells = rasterkern::heat(&ends, &options)?.into_vec()?;
        // As much heat crosses from any column to the next.
        let flow = |column: usize| {
            let face = |at: usize| {
                f64::from(cells[at + 1] - cells[at])
                    / f64::from(rocks[at].recip() + rocks[at + 1].recip())
            };
            (0..side).map(|row| face(row * side + column)).sum::<f64>()
        };
        if !(0.999..1.001).contains(&(flow(side / 2) / flow(0))) {
            return Err(format!("at a contrast of {contrast}, the state is not steady").into());
        }
        let place = if device.is_gpu() { "GPU" } else { "CPU" };
        let job = Job::new(
            format!("heat, {place}, {side}², steady, contrast {contrast:e}"),
            size.cells(),
            "Gcell/s",
        );
        bench.kernel(&job, OURS, device, || rasterkern::heat(&ends, &options))?;
    }
    Ok(())
}

fn run(bench: &mut Bench, device: &Device, cases: &[(usize, Ground)]) -> Outcome {
    let mut jobs = Vec::new();
    let mut arguments = vec![if device.is_gpu() { "gpu" } else { "cpu" }.to_owned()];
    for &(side, ground) in cases {
        let case = Case::new(side, ground)?;
        let job = if ground == Ground::Materials { measure_materials } else { measure }(
            bench, device, &case,
        )?;
        arguments.extend([job.name().into(), side.to_string(), ground.names().0.into()]);
        jobs.push(job);
        if ground == Ground::Blobs && device.is_gpu() {
            measure_uneven(bench, device, &case)?;
        }
        // An odd side only tests the padding, which both precisions share.
        if (side.is_power_of_two() && ground != Ground::Materials) || ground == Ground::Blobs {
            measure_f64(bench, device, &case)?;
        }
    }
    bench.python_peers("heat.py", &arguments.iter().map(String::as_str).collect::<Vec<_>>(), &jobs)
}

pub fn gpu(bench: &mut Bench) -> Outcome {
    use Ground::*;
    let large = [(16384, Blocks), (16384, Points), (16383, Points), (16384, Scattered)];
    run(
        bench,
        &bench.gpu()?,
        &[&large[..], &[(1024, Scene), (1201, Blobs), (3601, Blobs), (16384, Materials)]].concat(),
    )
}

pub fn cpu(bench: &mut Bench) -> Outcome {
    use Ground::*;
    run(
        bench,
        &Device::cpu(),
        &[(4096, Blocks), (4095, Blocks), (1024, Blocks), (1024, Scene), (4096, Materials)],
    )
}

pub fn steady_gpu(bench: &mut Bench) -> Outcome {
    measure_steady(bench, &bench.gpu()?, 3601)
}

pub fn steady_cpu(bench: &mut Bench) -> Outcome {
    measure_steady(bench, &Device::cpu(), 1024)
}

/// Whole processes: a grid in memory and in windows, and animations.
pub fn files(bench: &mut Bench) -> Outcome {
    let (folder, case) = (tempfile::tempdir()?, Case::new(4096, Ground::Points)?);
    let [input, output] = ["in.tif", "out.tif"].map(|name| folder.path().join(name));
    write_raster(&input, &case.grids(&Device::cpu())?[0], &WriteOptions::default())?;
    let heat = |options: &str, last: &Path| {
        let mut command = rasterkern();
        command
            .arg("heat")
            .arg(&input)
            .args(["--quiet", "--overwrite"])
            .args(options.split(' '))
            .arg(last);
        command
    };
    let (job, mut results) = (
        Job::new("heat, 4096², 900 steps, whole process", case.start.len() * 900, "Gcell-steps/s"),
        Vec::new(),
    );
    for (contender, memory) in [(OURS, "1G"), ("rasterkern, --memory 64M", "64M")] {
        bench.process_writing(
            &job,
            contender,
            &mut heat(&format!("--steps 900 --memory {memory} -o"), &output),
            &output,
        )?;
        results.push(Raster::open(&output)?.read(&Device::cpu(), 1)?.into_vec()?);
    }
    if results[0] != results[1] {
        return Err("windows change the result".into());
    }

    write_raster(
        &input,
        &Case::new(1024, Ground::Points)?.grids(&Device::cpu())?[0],
        &WriteOptions::default().overwrite(),
    )?;
    for format in ["gif", "png"] {
        let job = Job::new(
            format!("heat, 100 frames of 1024² and one step each, {format}"),
            100 << 20,
            "Gpixel/s",
        );
        let animation = output.with_extension(format);
        bench.process_writing(
            &job,
            OURS,
            &mut heat("--steps-per-frame 1 --animate", &animation),
            &animation,
        )?;
    }
    Ok(())
}
