//! The workshop's kernels and its runner, on both devices.

mod examples;
#[path = "../../tests/support/suite.rs"]
#[allow(dead_code, reason = "the main suite has more kinds of test")]
mod suite;

use std::path::Path;
use std::process::{Command, ExitCode, Output};

use rasterkern::jobs::{DeviceChoice, Flow, KernelJob};
use rasterkern::{
    CustomKernel, Device, GeoTransform, Geometry, Grid, Point, Raster, Size, Surface, View,
    ViewMut, WriteOptions,
};
use suite::{Need, Outcome, Suite};
use workshop::KERNELS;
use workshop_kernels::{eastward, horn, logarithm, relief};

const SIZES: [Size; 6] = [
    Size::new(1, 1),
    Size::new(1, 301),
    Size::new(301, 1),
    Size::new(4, 4),
    Size::new(17, 17),
    Size::new(260, 67),
];
// SAFETY: the build script compiles the PTX from these kernels.
const NEIGHBOURHOODS: [CustomKernel; 4] = unsafe {
    const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/workshop.ptx"));
    [
        CustomKernel::new::<eastward::Kernel>(PTX),
        CustomKernel::new::<horn::Kernel>(PTX),
        CustomKernel::new::<logarithm::Kernel>(PTX),
        CustomKernel::new::<relief::Kernel>(PTX),
    ]
};
const WIDTH: f64 = 10.0;
const HEIGHT: f64 = 30.0;
const PLANE: Geometry = Geometry::planar(WIDTH, HEIGHT);

fn main() -> ExitCode {
    let mut suite = Suite::default();
    examples::register(&mut suite);
    suite.on_gpu(every_kernel_passes_its_trial);
    suite.on_gpu(every_neighbourhood_equals_its_cpu_twin);
    suite.needing(&[Need::RealGpu], |suite| suite.on_gpu(a_tall_grid_takes_several_launches));
    suite.on_each_device(the_examples_match_naive_references);
    suite.on_each_device(cells_in_degrees_are_measured_in_metres);
    suite.once(a_kernel_reads_and_writes_strided_views);
    suite.once(strips_join_without_seams);
    suite.on_each_device(a_job_runs_a_neighbourhood_in_windows);
    // To a sanitizer, a panic is a finding.
    suite.needing(&[Need::NoSanitizer], |suite| {
        suite.on_each_device(a_panic_is_an_error_that_names_the_kernel)
    });
    suite.once(the_runner_writes_a_raster_and_a_preview_but_never_over_its_input);
    suite.once(the_runner_takes_parameters_steps_and_bands);
    suite.run()
}

/// Positive heights, of which about one in a hundred is missing.
fn terrain(device: &Device, size: Size) -> rasterkern::Result<Grid<f32>> {
    let mut random = fastrand::Rng::with_seed(size.cells() as u64);
    let height = |_| if random.u8(..100) == 0 { f32::NAN } else { 100.0 + 80.0 * random.f32() };
    Grid::from_vec(device, size, (0..size.cells()).map(height).collect())
}

fn kernel(name: &str) -> Result<CustomKernel, &str> {
    NEIGHBOURHOODS.into_iter().find(|kernel| kernel.name() == name).ok_or(name)
}

/// Bit for bit, but for which NaN marks a missing cell.
fn compare(actual: &Grid<f32>, expected: &Grid<f32>) -> Outcome {
    let differ = |(a, e): (&f32, f32)| a.to_bits() != e.to_bits() && !(a.is_nan() && e.is_nan());
    let first = actual.to_vec()?.iter().zip(expected.to_vec()?).position(differ);
    first.map_or(Ok(()), |index| Err(format!("cell {index} differs").into()))
}

fn twins_agree(gpu: &Device, size: Size) -> Outcome {
    for kernel in NEIGHBOURHOODS {
        let result = |device| kernel.apply(&terrain(device, size)?, PLANE);
        compare(&result(gpu)?, &result(&Device::cpu())?)
            .map_err(|error| format!("{}, {size}: {error}", kernel.name()))?;
    }
    Ok(())
}

fn every_neighbourhood_equals_its_cpu_twin(gpu: &Device) -> Outcome {
    SIZES.into_iter().try_for_each(|size| twins_agree(gpu, size))
}

fn a_tall_grid_takes_several_launches(gpu: &Device) -> Outcome {
    twins_agree(gpu, Size::new(3, 2_200_001))
}

fn a_kernel_reads_and_writes_strided_views() -> Outcome {
    let (cpu, size, horn) = (Device::cpu(), Size::new(17, 9), kernel("horn")?);
    let (cells, mut results) = (terrain(&cpu, Size::new(20, 9))?.to_vec()?, vec![-1.0; 23 * 9]);
    let view = View::strided(size, 20, &cells)?;
    horn.apply_into(&view, PLANE, &mut ViewMut::strided(size, 23, &mut results)?)?;
    assert!(results.chunks(23).all(|row| row[17..] == [-1.0; 6]));
    let dense = Grid::from_vec(&cpu, size, view.to_vec()?)?;
    compare(&*View::strided(size, 23, &results)?, &horn.apply(&dense, PLANE)?)
}

fn the_examples_match_naive_references(device: &Device) -> Outcome {
    type Reference = fn(&dyn Fn(isize, isize) -> f64) -> f64;
    let references: [(&str, Reference); 4] = [
        ("eastward", |z| (z(1, 0) - z(-1, 0)) / (2.0 * WIDTH)),
        ("horn", |z| {
            let column = |x| z(x, -1) + 2.0 * z(x, 0) + z(x, 1);
            let row = |y| z(-1, y) + 2.0 * z(0, y) + z(1, y);
            let east = (column(1) - column(-1)) / (8.0 * WIDTH);
            east.hypot((row(1) - row(-1)) / (8.0 * HEIGHT)).atan().to_degrees()
        }),
        ("logarithm", |z| z(0, 0).ln()),
        ("relief", |z| {
            let cells = || (0..25).map(|index| z(index % 5 - 2, index / 5 - 2));
            cells().fold(f64::MIN, f64::max) - cells().fold(f64::MAX, f64::min)
        }),
    ];
    for (name, reference) in references {
        for size in SIZES {
            let grid = terrain(device, size)?;
            let (cells, results) = (grid.to_vec()?, kernel(name)?.apply(&grid, PLANE)?.to_vec()?);
            for (index, (&centre, &result)) in cells.iter().zip(&results).enumerate() {
                let neighbour = |right, down| {
                    let x = (index % size.width)
                        .checked_add_signed(right)
                        .filter(|&x| x < size.width)?;
                    let y = (index / size.width).checked_add_signed(down)?;
                    cells.get(y * size.width + x).copied().filter(|cell| !cell.is_nan())
                };
                let expected = reference(&|x, y| neighbour(x, y).unwrap_or(centre).into());
                let is_right = match centre.is_nan() {
                    true => result.is_nan(),
                    false => (f64::from(result) - expected).abs() < 1e-4,
                };
                assert!(is_right, "{name}, {size}: cell {index} is {result}, not {expected}");
            }
        }
    }
    Ok(())
}

fn cells_in_degrees_are_measured_in_metres(device: &Device) -> Outcome {
    let transform = GeoTransform::north_up(Point::new(0.0, 61.5), 1.0, 1.0);
    let (size, geometry) = (Size::new(3, 63), Geometry { transform, surface: Surface::WGS84 });
    let ramp = |height: fn(usize) -> usize| {
        Grid::from_vec(device, size, (0..size.cells()).map(|index| height(index) as f32).collect())
    };
    let east = kernel("eastward")?.apply(&ramp(|index| index % 3)?, geometry)?.to_vec()?;
    let south = kernel("horn")?.apply(&ramp(|index| index / 3)?, geometry)?.to_vec()?;
    // The lengths of a degree of longitude and of latitude on WGS 84, at 60° N and on the equator.
    for (row, width, height) in [(1, 55_800.0, 111_412.0), (61, 111_319.0, 110_574.0)] {
        assert!((1.0 / east[row * 3 + 1] - width).abs() < 1.0, "row {row}");
        assert!((1.0 / south[row * 3 + 1].to_radians() - height).abs() < 1.0, "row {row}");
    }
    Ok(())
}

fn strips_join_without_seams() -> Outcome {
    let (folder, cpu, relief) = (tempfile::tempdir()?, Device::cpu(), kernel("relief")?);
    let [input, output] = ["in.tif", "out.tif"].map(|name| folder.path().join(name));
    let grid = terrain(&cpu, Size::new(9, 1025))?;
    rasterkern::write_raster(&input, &grid, &WriteOptions::default())?;

    let (raster, mut tops) = (Raster::open(&input)?, Vec::new());
    raster.map_strips(1, 512, 2, &output, &WriteOptions::like(&raster), |strip, geometry| {
        tops.push(geometry.transform.origin.y);
        relief.apply(&strip, geometry)
    })?;
    assert_eq!(tops, [0.0, 510.0, 1022.0]);
    compare(&Raster::open(&output)?.read(&cpu, 1)?, &relief.apply(&grid, raster.geometry())?)
}

fn a_job_runs_a_neighbourhood_in_windows(device: &Device) -> Outcome {
    let (folder, cpu, relief) = (tempfile::tempdir()?, Device::cpu(), kernel("relief")?);
    let [input, output] = ["in.tif", "out.tif"].map(|name| folder.path().join(name));
    let grid = terrain(&cpu, Size::new(300, 270))?;
    rasterkern::write_raster(&input, &grid, &WriteOptions::default())?;
    let mut job = KernelJob::<relief::Kernel>::new(workshop::PTX, [input]);
    (job.outputs, job.steps, job.options.memory) = (vec![output.clone()], 2, Some(2 << 20));
    job.options.device = if device.is_gpu() { DeviceChoice::Gpu(0) } else { DeviceChoice::Cpu };
    job.run(|_| Flow::Continue)?;
    compare(
        &Raster::open(&output)?.read(&cpu, 1)?,
        &relief.apply(&relief.apply(&grid, PLANE)?, PLANE)?,
    )
}

/// Those that a user has added too.
fn every_kernel_passes_its_trial(_: &Device) -> Outcome {
    let (folder, size) = (tempfile::tempdir()?, Size::new(260, 67));
    let cells =
        terrain(&Device::cpu(), size)?.into_vec()?.iter().map(|it| (it / 2.0).round()).collect();
    let grid = Grid::from_vec(&Device::cpu(), size, cells)?;
    rasterkern::write_raster(folder.path().join("whole.tif"), &grid, &WriteOptions::default())?;
    for tool in KERNELS {
        let line = format!("{} {}-o out.tif", tool.name, "whole.tif ".repeat((tool.arity)().0));
        let output = runner(folder.path(), 1.0, &line)?.output()?;
        assert!(
            String::from_utf8_lossy(&output.stdout).contains("equals the CPU bit for bit"),
            "{line}: {output:?}"
        );
    }
    Ok(())
}

/// Runs the runner in `folder`, on `in.tif`, which it fills with `value`.
fn runner(folder: &Path, value: f32, line: &str) -> Result<Command, rasterkern::Error> {
    let grid = Grid::filled(&Device::cpu(), Size::new(40, 30), value)?;
    rasterkern::write_raster(folder.join("in.tif"), &grid, &WriteOptions::default().overwrite())?;
    let built = env!("CARGO_BIN_EXE_workshop").into();
    let mut command = Command::new(std::env::var_os("RASTERKERN_WORKSHOP").unwrap_or(built));
    command.current_dir(folder).args(line.split(' '));
    Ok(command)
}

#[track_caller]
fn assert_fails(output: Output, words: &[&str]) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{said}");
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
}

/// In another process, since a GPU is of no more use after it.
fn a_panic_is_an_error_that_names_the_kernel(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let mut command = runner(folder.path(), -2.0, "logarithm in.tif -o out.tif")?;
    if !device.is_gpu() {
        command.env("CUDA_VISIBLE_DEVICES", "");
    }
    let verdict = match device.is_gpu() {
        true => "error: The GPU failed in the kernel `logarithm`, which may have panicked",
        false => "the kernel `logarithm`",
    };
    assert_fails(command.output()?, &[verdict, "logarithm.rs:", "-2 has no logarithm"]);
    assert_eq!(folder.path().read_dir()?.count(), 1, "something was left behind");
    Ok(())
}

fn the_runner_writes_a_raster_and_a_preview_but_never_over_its_input() -> Outcome {
    let folder = tempfile::tempdir()?;
    let output =
        runner(folder.path(), 1.0, "logarithm in.tif -o out.tif --repeat-to 50")?.output()?;
    assert!(String::from_utf8(output.stdout)?.contains("cpu: 50 × 50 in"), "{:?}", output.stderr);
    let result = Raster::open(folder.path().join("out.tif"))?.read(&Device::cpu(), 1)?;
    assert_eq!(result.to_vec()?, [0.0; 1200]);
    assert_eq!(Raster::open(folder.path().join("out.preview.png"))?.size(), result.size());

    assert_fails(runner(folder.path(), 1.0, "horn in.tif -o ./in.tif")?.output()?, &["the input"]);
    assert_fails(runner(folder.path(), 1.0, "absent in.tif -o out.tif")?.output()?, &["horn"]);
    Ok(())
}

fn the_runner_takes_parameters_steps_and_bands() -> Outcome {
    let folder = tempfile::tempdir()?;
    let run = |line: &str| -> Outcome<Output> {
        Ok(runner(folder.path(), 3.0, &format!("{line} -o out.tif"))?.output()?)
    };
    let output = run("saxpy in.tif --bands 1,1 --param a=-2 --steps 3")?;
    let result = Raster::open(folder.path().join("out.tif")).map_err(|_| format!("{output:?}"))?;
    assert_eq!(result.read(&Device::cpu(), 1)?.to_vec()?, [-15.0; 1200]);
    assert!(String::from_utf8(run("mean in.tif")?.stdout)?.contains("\n3600 1200\n"));

    assert_fails(run("saxpy in.tif")?, &["reads 2 (x, y)", "--bands"]);
    assert_fails(run("blur in.tif --param radius=1")?, &["the kernel has sigma"]);
    assert_fails(run("blur in.tif --param sigma=wide")?, &["sigma=wide", "give a number"]);
    assert_fails(run("blur in.tif --param sigma=0")?, &["sigma must be above 0"]);
    assert_fails(run("ndvi in.tif in.tif --steps 2")?, &["can be repeated"]);
    Ok(())
}
