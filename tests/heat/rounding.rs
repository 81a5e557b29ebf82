//! Steps that are too small for an `f32`: the choice of precision, and the warnings.

use std::f64::consts::PI;

use fastrand::Rng;
use rasterkern::{Device, Geometry, HeatOptions, Precision, Size};

use super::command::folder_with;
use super::reference::Case;
use crate::support::{Fixture, Folder, Outcome, Suite, assert_close, assert_identical, read_cells};

pub fn register(suite: &mut Suite) {
    suite.once(a_long_wave_decays_in_kelvins_as_in_celsius);
    suite.on_each_device(a_time_is_right_to_half_a_percent);
    suite.on_each_device(a_time_takes_f32_only_where_it_will_do);
    suite.once(the_memory_that_is_asked_for_is_enough);
    suite.on_each_device(lost_steps_are_reported);
    suite.once(sound_runs_raise_no_alarm);
    suite.once(a_coarse_output_is_reported);
}

const KELVINS: f64 = 288.15;

/// The slowest wave across a grid, at a column.
fn wave(column: usize, width: usize) -> f64 {
    (PI * (column as f64 + 0.5) / width as f64).cos()
}

fn waving(size: Size, mean: f64, amplitude: f64) -> Case {
    Case::of(size, |x, _| (mean + amplitude * wave(x, size.width)) as f32)
}

fn folder_of(case: &Case) -> gdal::errors::Result<Folder> {
    let transform = Some([500_000.0, 1.0, 0.0, 4_900_000.0, 0.0, -1.0]);
    folder_with(case, Fixture { transform, ..Fixture::new(case.size) })
}

fn a_long_wave_decays_in_kelvins_as_in_celsius() -> Outcome {
    let size = Size::new(1000, 4);
    let amplitude = 2.0 * (-1e4 * (PI / 1000.0).powi(2)).exp();
    for mean in [KELVINS, 15.0] {
        let folder = folder_of(&waving(size, mean, 2.0))?;
        let run = folder.run("heat in.tif --diffusivity 1e-6 --time 1e10 -o out.tif --json");
        assert_eq!(run.report()["precision"], "f64");
        assert!(!run.stderr.contains("warning"), "{run:#?}");
        let truth = (0..size.cells()).map(|at| mean + amplitude * wave(at % 1000, 1000));
        assert_close(&read_cells(folder.path("out.tif"))?, &truth.collect::<Vec<_>>(), |_| 5e-5);
    }
    Ok(())
}

/// Each case is judged by its last 100 columns, which nothing at its left end reaches in the time.
fn a_time_is_right_to_half_a_percent(device: &Device) -> Outcome {
    let (size, mut random) = (Size::new(300, 5), Rng::with_seed(31));
    let gentle = waving(size, KELVINS, 0.5);
    let beside_cold = Case::of(size, |x, _| if x < 20 { 0.0 } else { gentle.start[x] });
    let noisy = Case::of(size, |x, _| gentle.start[x] + 2e-3 * random.f32());
    let mut heated = gentle.clone();
    heated.sources[size.width] = 400.0;
    for case in [&gentle, &beside_cold, &noisy, &heated] {
        let result =
            case.run(device, HeatOptions::physical(1.0, 160.0, Geometry::planar(1.0, 1.0)))?;
        let truth = case.naive(800, 0.2);
        let greatest = |cells: &[f32]| {
            let judged = (0..size.cells()).filter(|at| at % size.width >= 200);
            judged.map(|at| (f64::from(cells[at]) - truth[at]).abs()).fold(0.0, f64::max)
        };
        assert!(result.iter().all(|cell| cell.is_finite()));
        let (error, change) = (greatest(&result), greatest(&case.start));
        assert!(error <= 0.005 * change, "an error of {error} in a change of {change}");
    }
    Ok(())
}

fn a_time_takes_f32_only_where_it_will_do(device: &Device) -> Outcome {
    let (size, mut random) = (Size::new(70, 40), Rng::with_seed(32));
    let rough = Case::random(size, 20, &mut random);
    let rough_kelvins = Case::of(size, |_, _| KELVINS as f32 + 0.1 * random.f32());
    let mut cold_but_heated = Case::of(size, |_, _| 0.0);
    cold_but_heated.sources[100] = 300.0;
    for (case, seconds, extra, precision) in [
        (&rough, 10, "", "f32"),
        (&rough, 10, "--ot Float64", "f64"),
        (&rough_kelvins, 10, "", "f64"),
        (&rough_kelvins, 10, "--precision f32", "f32"),
        (&cold_but_heated, 10, "", "f32"),
        (&cold_but_heated, 500, "", "f64"),
    ] {
        let folder = folder_of(case)?;
        let time = format!("--diffusivity 1 --time {seconds} {extra}");
        let line = format!("heat in.tif --sources held.tif {time} -o out.tif --json");
        assert_eq!(folder.run_on(device, &line).report()["precision"], precision, "{line}");
    }

    let mut options = HeatOptions::physical(1.0, 10.0, Geometry::planar(1.0, 1.0));
    assert_identical(&rough.run(device, options)?, &rough.single_steps(50, 0.2));
    options.precision = Precision::F32;
    assert_identical(&rough_kelvins.run(device, options)?, &rough_kelvins.single_steps(50, 0.2));
    Ok(())
}

fn the_memory_that_is_asked_for_is_enough() -> Outcome {
    let size = Size::new(256, 256);
    let gentle = folder_of(&waving(size, KELVINS, 2.0))?;
    let rough = folder_of(&Case::random(size, 0, &mut Rng::with_seed(33)))?;
    let line = "heat in.tif --diffusivity 1 --time 1 -o out.tif --overwrite --memory";
    // The second holds windows in f32, but not in the f64 that these temperatures turn out to need.
    for memory in ["10K", "300K"] {
        let mut run = gentle.run(&format!("{line} {memory}"));
        run.fails(1, &["smallest windows"]);
        let advice = run.stderr.split_once("--memory ").and_then(|it| it.1.split_once(','));
        run = gentle.run(&format!("{line} {}", advice.ok_or("no advice")?.0));
        run.succeeds();
    }
    rough.run(&format!("{line} 300K")).succeeds();
    Ok(())
}

fn lost_steps_are_reported(device: &Device) -> Outcome {
    let size = Size::new(400, 6);
    let gentle = waving(size, KELVINS, 0.5);
    let beside_cold = Case::of(size, |x, _| if x < 20 { 0.0 } else { gentle.start[x] });
    for case in [&gentle, &beside_cold] {
        let folder = folder_of(case)?;
        let run = folder.run_on(device, "heat in.tif --steps 600 -o out.tif --json");
        assert_eq!(run.report()["precision"], "f32");
        run.mentions(&["warning", "--precision f64"]);
        assert_identical(&read_cells(folder.path("out.tif"))?, &case.single_steps(600, 0.25));
    }
    let chequered = folder_of(&Case::of(Size::new(8, 8), |x, y| 288.0 + ((x + y) % 2) as f32))?;
    let run = chequered.run_on(device, "heat in.tif --steps 600 --rate 1e-6 -o out.tif");
    run.succeeds();
    run.mentions(&["warning", "--precision f64"]);
    Ok(())
}

fn sound_runs_raise_no_alarm() -> Outcome {
    let mut random = Rng::with_seed(34);
    let mut settled = Case::of(Size::new(70, 40), |_, _| 288.0);
    (0..40).for_each(|row| settled.sources[row * 70] = 300.0);
    let mut dotted = Case::of(Size::new(200, 100), |_, _| 288.0);
    (0..200).for_each(|_| dotted.sources[random.usize(..20_000)] = 290.0);
    let spot = Case::of(Size::new(300, 100), |x, y| if x.max(y) < 20 { 300.0 } else { 288.0 });
    let gentle = waving(Size::new(400, 6), KELVINS, 0.5);
    for (case, options) in [
        (&settled, "--steps 100000"),
        (&dotted, "--steps 20000"),
        (&spot, "--steps 3000"),
        (&gentle, "--steps 90"),
        (&gentle, "--steps 2000 --precision f64"),
    ] {
        let line = format!("heat in.tif --sources held.tif {options} -o out.tif --quiet");
        let run = folder_of(case)?.run(&line);
        assert_eq!((run.status, &*run.stderr), (Some(0), ""), "{line}");
    }
    let run = Folder::new().run("heat --steps 900 --device cpu -o out.tif --quiet");
    assert_eq!((run.status, &*run.stderr), (Some(0), ""));
    Ok(())
}

fn a_coarse_output_is_reported() -> Outcome {
    let folder = folder_of(&waving(Size::new(1000, 2), KELVINS, 2.0))?;
    let line = "heat in.tif --diffusivity 1 --time 20 --quiet";
    let run = folder.run(&format!("{line} -o coarse.tif"));
    run.succeeds();
    run.mentions(&["warning", "--ot Float64"]);
    let run = folder.run(&format!("{line} -o fine.tif --ot Float64"));
    assert_eq!((run.status, &*run.stderr), (Some(0), ""));
    Ok(())
}
