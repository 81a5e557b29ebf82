//! Expressions, against a device copy, CuPy, torch.compile, numexpr and gdal_calc.

use std::process::Command;

use gdal::raster::{Buffer, RasterCreationOptions};
use gdal::{Dataset, DriverManager};
use rasterkern::{Calc, Device, Grid, Size};

use crate::harness::{Bench, Job, OURS, Outcome, rasterkern, run};

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

struct Case {
    name: &'static str,
    inputs: usize,
    /// Ours, NumPy's and numexpr's alike.
    text: &'static str,
    reference: fn([f64; 5]) -> f64,
}

const CASES: [Case; 2] = [
    Case {
        name: "NDVI",
        inputs: 2,
        text: "(a - b) / (a + b)",
        reference: |[a, b, ..]| (a - b) / (a + b),
    },
    Case {
        name: "25 operations",
        inputs: 5,
        text: "where((a > 0.25) & (b < 0.75) | (c > d), 2.5 * (a - b) / (a + 6 * b - 7.5 * c + 9), \
               where(e < 0.5, sqrt(c * c + d * d), abs(d - e) * 0.5) + a) * e",
        reference: |[a, b, c, d, e]| match (a > 0.25 && b < 0.75) || c > d {
            true => 2.5 * (a - b) / (a + 6.0 * b - 7.5 * c + 9.0) * e,
            false => (if e < 0.5 { (c * c + d * d).sqrt() } else { (d - e).abs() * 0.5 } + a) * e,
        },
    },
];

/// Above 0 and up to 1, in no order that a branch could foresee.
fn cells(input: usize, size: Size) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(input as u64);
    (0..size.cells()).map(|_| 1.0 - random.f32()).collect()
}

impl Case {
    fn check(&self, inputs: &[Vec<f32>], results: &[f32]) {
        for index in (0..results.len()).step_by(101) {
            assert_eq!(
                results[index],
                (self.reference)([0, 1, 2, 3, 4].map(|it| inputs[it][index].into())) as f32
            );
        }
    }
}

fn in_memory(bench: &mut Bench, device: &Device, side: usize) -> Outcome {
    let size = Size::new(side, side);
    let inputs = Vec::from_iter((0..NAMES.len()).map(|input| cells(input, size)));
    let grids = inputs
        .iter()
        .map(|cells| Grid::from_slice(device, size, cells))
        .collect::<Result<Vec<_>, _>>()?;
    let mut out = Grid::filled(device, size, 0.0_f32)?;
    for case in &CASES {
        let job = Job::new(
            format!("{}, {side}²", case.name),
            size.cells() * 4 * (case.inputs + 1),
            "GB/s",
        );
        let calc = NAMES
            .iter()
            .zip(&grids)
            .fold(Calc::new(case.text.parse()?), |calc, (name, grid)| calc.grid(name, grid));
        bench.kernel(&job, OURS, device, || calc.compute_into(&mut out.view_mut()))?;
        case.check(&inputs, &out.to_vec()?);
        match (device.is_gpu(), case.inputs) {
            (true, 2) => crate::add::copy_ceiling::<12>(bench, &job)?,
            (true, _) => crate::add::copy_ceiling::<24>(bench, &job)?,
            (false, _) => {}
        }
        let mode = if device.is_gpu() { "gpu" } else { "cpu" };
        bench.python_peers(
            "calc.py",
            &[mode, job.name(), case.text, &side.to_string()],
            std::slice::from_ref(&job),
        )?;
    }
    for text in [
        "a > 0.5",
        "exp(a) * sin(b)",
        "a ^ b",
        "slope(a)",
        "a[-1, 0] + a[1, 0] + a[0, -1] + a[0, 1] - 4 * a",
    ] {
        let calc = Calc::new(text.parse()?).grid("a", &grids[0]).grid("b", &grids[1]);
        bench.kernel(
            &Job::new(format!("{text}, {side}²"), size.cells(), "Gcell/s"),
            OURS,
            device,
            || calc.compute_into(&mut out.view_mut()),
        )?;
    }
    let long = Calc::new("a * 1e12".parse()?).grid("a", &grids[0]).compute::<i64>()?;
    let calc = Calc::new("a * 3 + 1".parse()?).grid("a", &long);
    bench.kernel(
        &Job::new(format!("a * 3 + 1 in Int64, {side}²"), size.cells(), "Gcell/s"),
        OURS,
        device,
        || calc.compute_into(&mut out.view_mut()),
    )
}

pub fn gpu(bench: &mut Bench) -> Outcome {
    in_memory(bench, &bench.gpu()?, 16384)
}

pub fn cpu(bench: &mut Bench) -> Outcome {
    in_memory(bench, &Device::cpu(), 8192)
}

pub fn files(bench: &mut Bench) -> Outcome {
    const SIDE: usize = 10801;
    let (folder, size) = (tempfile::tempdir()?, Size::new(SIDE, SIDE));
    let (paths, output) = (
        NAMES.map(|name| folder.path().join(format!("{name}.tif"))),
        folder.path().join("out.tif"),
    );
    let mut firsts = Vec::new();
    for (input, path) in paths.iter().enumerate() {
        let options = RasterCreationOptions::from_iter(["TILED=YES"]);
        let dataset = DriverManager::get_driver_by_name("GTiff")?
            .create_with_band_type_with_options::<f32, _>(path, SIDE, SIDE, 1, &options)?;
        let mut cells = Buffer::new((SIDE, SIDE), cells(input, size));
        dataset.rasterband(1)?.write((0, 0), (SIDE, SIDE), &mut cells)?;
        firsts.push(cells.data()[..SIDE * 600].to_vec());
    }
    for case in &CASES {
        let (mut ours, mut theirs) = (rasterkern(), Command::new("gdal_calc.py"));
        ours.args(["calc", case.text, "-o"]).arg(&output);
        theirs.args(["--quiet", "--co=TILED=YES", "--calc", case.text, "--outfile"]).arg(&output);
        for (name, path) in NAMES.iter().zip(&paths).take(case.inputs) {
            ours.arg(format!("{name}={}", path.display()));
            theirs.arg(format!("-{name}")).arg(path);
        }
        let _ = std::fs::remove_file(&output);
        run(&mut ours)?;
        case.check(
            &firsts,
            Dataset::open(&output)?
                .rasterband(1)?
                .read_as::<f32>((0, 0), (SIDE, 600), (SIDE, 600), None)?
                .data(),
        );
        let job = Job::new(format!("{}, {SIDE}², from files", case.name), size.cells(), "Gcell/s");
        bench.process_writing(&job, OURS, &mut ours, &output)?;
        bench.process_writing(&job, "gdal_calc", &mut theirs, &output)?;
    }
    Ok(())
}
