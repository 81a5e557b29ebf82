//! `fill`: the solver's time, the whole process beside GDAL's, and how near each comes to the ground.

use std::path::Path;
use std::process::Command;

use rasterkern::{
    Device, FillMethod, FillOptions, Grid, Raster, Size, WriteOptions, fill, write_raster,
};

use crate::harness::{Bench, Job, OURS, Outcome, public_raster, rasterkern, run};

const GDAL: &str = "gdal_fillnodata.py";
const WARP: &str = "gdalwarp";
const METHODS: [(&str, FillMethod); 2] =
    [("laplace", FillMethod::Laplace), ("smooth", FillMethod::Smooth)];

pub fn gpu(bench: &mut Bench) -> Outcome {
    let gpu = bench.gpu()?;
    solver(bench, &gpu, &[250, 1000, 4000])
}

pub fn cpu(bench: &mut Bench) -> Outcome {
    solver(bench, &Device::cpu(), &[125, 500])
}

/// Whole calls of the library, from finding the voids to the filled grid. Rates count void cells.
fn solver(bench: &mut Bench, device: &Device, radii: &[usize]) -> Outcome {
    if let Some(path) = public_raster("N48W125.hgt.zip") {
        let raster = Raster::open(path)?;
        let mut options = FillOptions::default();
        options.geometry = raster.geometry();
        both_methods(bench, "N48W125", &raster.read(device, 1)?, options)?;
    }
    if let Some(path) = public_raster("N44W072.hgt") {
        let (raster, mut random) = (Raster::open(path)?, fastrand::Rng::with_seed(1));
        let cells = raster
            .read(&Device::cpu(), 1)?
            .into_vec()?
            .into_iter()
            .map(|cell| if random.bool() { f32::NAN } else { cell });
        both_methods(
            bench,
            "half of N44W072 at random",
            &Grid::from_vec(device, raster.size(), cells.collect())?,
            FillOptions::default(),
        )?;
    }
    for &radius in radii {
        let grid = random_ground_with_hole(device, radius)?;
        both_methods(bench, &format!("a hole of radius {radius}"), &grid, FillOptions::default())?;
    }
    Ok(())
}

fn both_methods(
    bench: &mut Bench,
    name: &str,
    grid: &Grid<f32>,
    mut options: FillOptions,
) -> Outcome {
    let (device, before) = (grid.device(), grid.to_vec()?);
    for (method_name, method) in METHODS {
        options.method = method;
        let (filled, report) = fill(grid, &options)?;
        let mut exacting = options;
        exacting.tolerance /= 100.0;
        let (filled, exact) = (filled.into_vec()?, fill(grid, &exacting)?.0.into_vec()?);
        check_fill(&before, &filled)?;
        if !filled.iter().zip(exact).all(|(a, b)| f64::from(a - b).abs() <= options.tolerance) {
            return Err(format!("{name}, {method_name}: a cell is beyond the tolerance").into());
        }
        let place = if device.is_gpu() { "GPU" } else { "CPU" };
        let title = format!("fill {method_name}, {name}, {place}");
        bench.figures.push((format!("{title}: iterations"), report.iterations as f64));
        bench.kernel(&Job::new(title, report.cells, "Gcell/s"), OURS, device, || {
            fill(grid, &options)
        })?;
    }
    Ok(())
}

/// Checks that valid cells are unchanged, and that the others lie within their range, widened by a tenth.
fn check_fill(before: &[f32], after: &[f32]) -> Outcome {
    let valid = || before.iter().copied();
    let (least, greatest) = (valid().fold(f32::MAX, f32::min), valid().fold(f32::MIN, f32::max));
    let margin = (greatest - least) / 20.0;
    let sound = |(old, new): (&f32, &f32)| match old.is_nan() {
        true => (least - margin..=greatest + margin).contains(new),
        false => old == new,
    };
    match before.iter().zip(after).position(|pair| !sound(pair)) {
        Some(cell) => {
            Err(format!("cell {cell} was {} and is {}", before[cell], after[cell]).into())
        }
        None => Ok(()),
    }
}

/// Noise of a few metres on a slope of some hundreds, with a round void that nearly fills the grid.
fn random_ground_with_hole(device: &Device, radius: usize) -> rasterkern::Result<Grid<f32>> {
    let (side, mut random) = (2 * radius + 21, fastrand::Rng::with_seed(radius as u64));
    let height =
        |index| 500.0 * (index % side + index / side) as f32 / side as f32 + 5.0 * random.f32();
    let mut cells: Vec<f32> = (0..side * side).map(height).collect();
    disc(side, [side / 2; 2], radius).for_each(|index| cells[index] = f32::NAN);
    Grid::from_vec(device, Size::new(side, side), cells)
}

/// The indices of a disc's cells, in a grid of this width.
fn disc(width: usize, [column, row]: [usize; 2], radius: usize) -> impl Iterator<Item = usize> {
    (row - radius..=row + radius).flat_map(move |y| {
        let half = (radius.pow(2) - y.abs_diff(row).pow(2)).isqrt();
        y * width + column - half..=y * width + column + half
    })
}

fn read(path: &Path) -> rasterkern::Result<Vec<f32>> {
    Raster::open(path)?.read(&Device::cpu(), 1)?.into_vec()
}

fn ours(input: &Path, output: &Path) -> Command {
    let mut command = rasterkern();
    command.arg("fill").arg(input).args(["--quiet", "--overwrite", "-o"]).arg(output);
    command
}

fn gdal(input: &Path, output: &Path) -> Command {
    let mut command = Command::new(GDAL);
    command.arg("-q").args([input, output]).args(["-co", "TILED=YES"]);
    command
}

pub fn files(bench: &mut Bench) -> Outcome {
    let Some(input) = public_raster("N42E001.hgt.zip") else { return Ok(()) };
    let folder = tempfile::tempdir()?;
    let (output, before) = (folder.path().join("filled.tif"), read(&input)?);
    run(&mut ours(&input, &output))?;
    check_fill(&before, &read(&output)?)?;
    let job = Job::new("fill N42E001, whole process", before.len(), "Gcell/s");
    bench.process_writing(&job, OURS, &mut ours(&input, &output), &output)?;
    bench.process_writing(&job, "gdal_fillnodata", &mut gdal(&input, &output), &output)
}

/// Punches holes in real tiles, and measures each fill against the ground that was there.
pub fn accuracy(bench: &mut Bench) -> Outcome {
    let folder = tempfile::tempdir()?;
    let [input, coarse, output] =
        ["punched.tif", "coarse.tif", "filled.tif"].map(|name| folder.path().join(name));
    let (with_gdal, mut ratios) = (bench.can_run_peer(GDAL), Vec::new());
    for name in ["N44W072.hgt", "N42E001.hgt.zip"] {
        let Some(path) = public_raster(name) else { return Ok(()) };
        let (raster, ground) = (Raster::open(&path)?, read(&path)?);
        let with_coarse = bench.can_run_peer(WARP);
        if with_coarse {
            write_coarse(&raster, &ground, &coarse)?;
        }
        for radius in [4, 12, 30] {
            let holes = holes(raster.size(), &ground, radius);
            let mut punched = raster.read_stored::<i16>(&Device::cpu(), 1)?.into_vec()?;
            holes.iter().for_each(|&index| punched[index] = i16::MIN);
            let punched = Grid::from_vec(&Device::cpu(), raster.size(), punched)?;
            write_raster(
                &input,
                &punched,
                &WriteOptions::like(&raster).nodata(i16::MIN).overwrite(),
            )?;

            let mut measure = |contender: &str, command: &mut Command| -> Outcome<f64> {
                run(command)?;
                let filled = read(&output)?;
                std::fs::remove_file(&output)?;
                let squares =
                    holes.iter().map(|&index| f64::from(filled[index] - ground[index]).powi(2));
                let error = (squares.sum::<f64>() / holes.len() as f64).sqrt();
                let title =
                    format!("fill {}, holes of radius {radius}: RMSE in metres", &name[..7]);
                bench.figures.push((format!("{title}, {contender}"), error));
                if error.is_nan() {
                    Err(format!("{contender} left a hole").into())
                } else {
                    Ok(error)
                }
            };
            let smooth = measure("smooth", &mut ours(&input, &output))?;
            measure("laplace", ours(&input, &output).args(["--method", "laplace"]))?;
            if with_coarse {
                measure(
                    "from a coarse model",
                    ours(&input, &output).args(["--resample", "cubic", "--from"]).arg(&coarse),
                )?;
            }
            if with_gdal {
                ratios.push(smooth / measure("gdal_fillnodata", &mut gdal(&input, &output))?);
            }
        }
    }
    if with_gdal {
        let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
        let worst = ratios.iter().copied().fold(0.0, f64::max);
        let title = "fill: RMSE of smooth over gdal_fillnodata's";
        bench.figures.extend([
            (format!("{title}, geometric mean"), mean),
            (format!("{title}, worst"), worst),
        ]);
    }
    Ok(())
}

/// A model with the means of about 3 × 3 cells, which is 15 m too high in the west and 27 m in the east.
fn write_coarse(raster: &Raster, ground: &[f32], path: &Path) -> Outcome {
    let (Size { width, height }, biased) = (raster.size(), path.with_extension("biased.tif"));
    let cells = ground
        .iter()
        .enumerate()
        .map(|(at, cell)| cell + 15.0 + 12.0 * (at % width) as f32 / width as f32);
    let grid = Grid::from_vec(&Device::cpu(), raster.size(), cells.collect())?;
    write_raster(&biased, &grid, &WriteOptions::like(raster).overwrite())?;
    let mut warp = Command::new(WARP);
    warp.args(["-overwrite", "-r", "average", "-ts"])
        .args([width, height].map(|side| (side / 3).to_string()));
    run(warp.args([&biased, path])).map(drop)
}

/// The cells of one seeded hole in each square of a lattice, but for those whose ground is not known.
fn holes(size: Size, ground: &[f32], radius: usize) -> Vec<usize> {
    let (pitch, margin) = (4 * radius + 20, radius + 3);
    let mut random = fastrand::Rng::with_seed(radius as u64);
    let mut cells = Vec::new();
    for row in 0..size.height / pitch {
        for column in 0..size.width / pitch {
            let centre =
                [column, row].map(|square| square * pitch + random.usize(margin..pitch - margin));
            cells.extend(disc(size.width, centre, radius).filter(|&index| !ground[index].is_nan()));
        }
    }
    cells
}
