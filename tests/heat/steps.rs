//! Runs of so many steps at a given rate.

use fastrand::Rng;
use rasterkern::{Device, Error, Geometry, Grid, HeatOptions, HeatRun, HeatScene, Precision, Size};

use super::reference::Case;
use crate::support::{AWKWARD_SIZES, Need, Outcome, Suite, assert_close, assert_identical};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(awkward_sizes_match_the_definition);
    suite.on_each_device(random_cases_equal_single_steps);
    suite.on_each_device(open_ground_beside_frozen_ground_equals_single_steps);
    suite.on_each_device(subnormals_are_kept_exactly);
    suite.on_each_device(the_first_subnormals_of_a_trip_are_rounded_exactly);
    suite.on_each_device(grouping_changes_nothing);
    suite.on_each_device(long_runs_on_small_grids_equal_single_steps);
    suite.on_each_device(no_steps_only_apply_the_sources);
    suite.on_each_device(heat_is_conserved_and_stays_in_range);
    suite.on_each_device(an_even_temperature_stays_exactly);
    suite.on_each_device(a_wall_lets_nothing_through);
    suite.on_each_device(bad_input_is_refused);
    suite.once(the_scene_is_as_documented);
    suite.needing(&[Need::RealGpu], |suite| {
        suite.on_gpu(large_grids_equal_the_cpu);
        suite.on_gpu(tiles_wait_for_their_neighbours);
    });
}

fn awkward_sizes_match_the_definition(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(1);
    for size in AWKWARD_SIZES {
        let case = Case::random(size, size.cells() / 20, &mut random);
        let steps = if size.cells() > 100_000 { 3 } else { 37 };
        let result = case.run(device, HeatOptions::steps(steps, 0.25))?;
        assert_close(&result, &case.naive(steps, 0.25), |_| 1e-4);
    }
    Ok(())
}

fn random_cases_equal_single_steps(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(2);
    for _ in 0..16 {
        let size = Size::new(random.usize(1..260), random.usize(1..130));
        let case = Case::random(size, size.cells() >> random.usize(..12), &mut random);
        let (steps, rate) = (random.u64(..40), 0.25 - random.f32() / 5.0);
        let result = case.run(device, HeatOptions::steps(steps, rate))?;
        assert_identical(&result, &case.single_steps(steps, rate));
    }
    Ok(())
}

/// Large enough for the emulated GPU to stream down strips, and to skip tiles.
fn open_ground_beside_frozen_ground_equals_single_steps(device: &Device) -> Outcome {
    let size = Size::new(601, 803);
    let mut case = Case::random(size, 2, &mut Rng::with_seed(3));
    for row in 0..200 {
        case.sources[row * size.width..][..100].fill(7.0);
        case.start[row * size.width..][470..size.width].fill(f32::NAN);
    }
    let result = case.run(device, HeatOptions::steps(32, 0.23))?;
    assert_identical(&result, &case.single_steps(32, 0.23));
    Ok(())
}

fn subnormals_are_kept_exactly(device: &Device) -> Outcome {
    let mut case = Case::of(Size::new(90, 70), |_, _| 0.0);
    (case.start[1000], case.start[1090], case.start[5000]) = (1e-30, f32::NAN, -3e-36);
    case.sources[3040] = 1e-33;
    let lone = Case::of(Size::new(90, 160), |x, y| if (x, y) == (45, 80) { 3.3e-22 } else { 0.0 });
    for (case, rate) in [(&case, 0.25), (&case, 0.17), (&lone, 0.25), (&lone, 0.1875)] {
        let expected = case.single_steps(50, rate);
        assert!(expected.iter().filter(|cell| cell.is_subnormal()).count() > 200);
        assert_identical(&case.run(device, HeatOptions::steps(50, rate))?, &expected);
    }
    Ok(())
}

/// A CPU watches for them only near cells that are small enough, for the rate, to make an inexact one.
fn the_first_subnormals_of_a_trip_are_rounded_exactly(device: &Device) -> Outcome {
    let (mut random, size) = (Rng::with_seed(9), Size::new(35, 70));
    for (rate, exponents) in
        [(0.25, -104..-92), (0.125, -90..-78), (0.1875, -100..-60), (0.01, -40..-20)]
    {
        for exponent in exponents {
            let (value, row) = (
                f32::from_bits(random.u32(..) & !(0xff << 23) | 1 | 127 << 23),
                random.usize(16..54),
            );
            let case = Case::of(size, |x, y| {
                if (x, y) == (17, row) { value * 2_f32.powi(exponent) } else { 0.0 }
            });
            // More steps than those of one trip could smooth a wrong bit away.
            for steps in [15, 30] {
                let result = case.run(device, HeatOptions::steps(steps, rate))?;
                assert_identical(&result, &case.single_steps(steps, rate));
            }
        }
    }
    Ok(())
}

fn grouping_changes_nothing(device: &Device) -> Outcome {
    let mut case = Case::random(Size::new(131, 99), 40, &mut Rng::with_seed(4));
    let whole = case.run(device, HeatOptions::steps(50, 0.25))?;

    let start = Grid::from_slice(device, case.size, &case.start)?;
    let sources = Grid::from_slice(device, case.size, &case.sources)?;
    let mut run = HeatRun::new(&start, &HeatOptions::steps(50, 0.25).with_sources(&sources))?;
    for (steps, left) in [(1, 49), (0, 49), (17, 32), (15, 17), (2, 15), (1000, 0)] {
        run.advance(steps)?;
        assert_eq!(run.steps_left(), left);
    }
    assert_identical(&run.temperatures()?.to_vec()?, &whole);

    for steps in [7, 1, 42] {
        case.start = case.run(device, HeatOptions::steps(steps, 0.25))?;
    }
    assert_identical(&case.start, &whole);
    Ok(())
}

/// A GPU takes 960 steps at most in one launch, and odd and even numbers of rounds end in different planes.
fn long_runs_on_small_grids_equal_single_steps(device: &Device) -> Outcome {
    let case = Case::random(Size::new(101, 13), 5, &mut Rng::with_seed(8));
    for steps in [16, 30, 31, 960, 961, 1000] {
        let result = case.run(device, HeatOptions::steps(steps, 0.01))?;
        assert_identical(&result, &case.single_steps(steps, 0.01));
    }
    Ok(())
}

fn no_steps_only_apply_the_sources(device: &Device) -> Outcome {
    let nan = f32::NAN;
    let (start, sources) = (vec![1.0, 2.0, 1e-42, nan, 5.0], vec![0.0, -9.0, nan, 9.0, 0.0]);
    let case = Case { size: Size::new(5, 1), start, sources };
    let mut options = HeatOptions::steps(0, 0.25);
    assert_identical(&case.run(device, options)?, &[1.0, -9.0, 1e-42, nan, 5.0]);
    options.zero_is_source = true;
    assert_identical(&case.run(device, options)?, &[0.0, -9.0, 1e-42, nan, 0.0]);
    Ok(())
}

fn heat_is_conserved_and_stays_in_range(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(5);
    let case = Case::of(Size::new(90, 80), |_, _| match random.u8(..10) {
        0 => f32::NAN,
        1..5 => 270.0,
        _ => 300.0,
    });
    let total =
        |cells: &[f32]| cells.iter().filter(|c| !c.is_nan()).map(|&c| f64::from(c)).sum::<f64>();
    for rate in [0.25, 0.1] {
        let result = case.run(device, HeatOptions::steps(200, rate))?;
        assert!((total(&result) / total(&case.start) - 1.0).abs() < 1e-7);
        assert!(result.iter().all(|cell| cell.is_nan() || (270.0..=300.0).contains(cell)));
    }
    Ok(())
}

fn an_even_temperature_stays_exactly(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(6);
    for _ in 0..20 {
        let level = random.f32() * 1000.0;
        let case =
            Case::of(Size::new(9, 9), |_, _| if random.u8(..5) == 0 { f32::NAN } else { level });
        assert_identical(&case.run(device, HeatOptions::steps(3, 0.25))?, &case.start);
    }
    Ok(())
}

fn a_wall_lets_nothing_through(device: &Device) -> Outcome {
    // A diamond, whose cells touch only at their corners.
    let distance = |x: usize, y: usize| x.abs_diff(40) + y.abs_diff(40);
    let case = Case::of(Size::new(81, 81), |x, y| match distance(x, y) {
        0..10 => 1000.0,
        20 => f32::NAN,
        _ => 0.0,
    });
    for (index, cell) in case.run(device, HeatOptions::steps(150, 0.25))?.into_iter().enumerate() {
        match distance(index % 81, index / 81) {
            0..20 => assert!(cell > 1.0),
            20 => assert!(cell.is_nan()),
            _ => assert_eq!(cell, 0.0),
        }
    }
    Ok(())
}

fn bad_input_is_refused(device: &Device) -> Outcome {
    let good = Case::of(Size::new(130, 3), |_, _| 1.0);
    for rate in [0.0, -0.1, 0.250_001, f32::NAN, f32::INFINITY] {
        let refusal = good.run(device, HeatOptions::steps(1, rate));
        assert!(matches!(refusal, Err(Error::InvalidArgument { name: "rate", .. })), "{rate}");
    }
    for value in [f32::INFINITY, f32::NEG_INFINITY, f32::MIN] {
        let (mut in_start, mut in_sources) = (good.clone(), good.clone());
        (in_start.start[389], in_sources.sources[389]) = (value, value);
        for case in [in_start, in_sources] {
            let message = case.run(device, HeatOptions::steps(1, 0.25)).unwrap_err().to_string();
            assert!(message.contains("column 129, row 2 is infinite"), "{message}");
        }
    }
    let extreme = Case::of(good.size, |x, y| if (x + y) % 2 == 0 { 1e30 } else { -1e30 });
    assert_close(
        &extreme.run(device, HeatOptions::steps(9, 0.25))?,
        &extreme.naive(9, 0.25),
        |_| 1e24,
    );

    let [start, sources] = [3, 4].map(|width| Grid::filled(device, Size::new(width, 3), 1.0));
    let refusal = rasterkern::heat(&start?, &HeatOptions::steps(1, 0.25).with_sources(&sources?));
    assert!(matches!(refusal, Err(Error::SizeMismatch { .. })), "{refusal:?}");
    Ok(())
}

fn the_scene_is_as_documented() -> Outcome {
    let scene = HeatScene::new(&Device::cpu())?;
    let (start, sources) = (scene.start.to_vec()?, scene.sources.to_vec()?);
    let count = |cells: &[f32], value: f32| cells.iter().filter(|&&cell| cell == value).count();
    assert_eq!((count(&start, 1.0), count(&start, 0.0)), (12_400, 1024 * 1024 - 12_400));
    assert_eq!((count(&sources, 1.0), count(&sources, 0.0001)), (423 * 290, 2 * 22_400 + 3));
    for (x, y, value) in [(301, 311, 1.0), (723, 600, 1.0), (100, 100, 0.50005), (700, 200, 0.0001)]
    {
        assert_eq!(sources[y * 1024 + x], value);
    }
    assert_eq!((start[800 * 1024 + 100], start[923 * 1024 + 199]), (1.0, 1.0));
    Ok(())
}

fn large_grids_equal_the_cpu(gpu: &Device) -> Outcome {
    let scene = HeatScene::new(&Device::cpu())?;
    let (start, sources) = (scene.start.to_vec()?, scene.sources.to_vec()?);
    let scene = Case { size: scene.start.size(), start, sources };
    let large = Case::random(Size::new(9001, 8191), 200, &mut Rng::with_seed(7));
    for (case, options) in
        [(scene, HeatOptions::steps(2000, 0.25)), (large, HeatOptions::steps(52, 0.21))]
    {
        assert_identical(&case.run(gpu, options)?, &case.run(&Device::cpu(), options)?);
    }
    Ok(())
}

/// With fewer tiles than a GPU has multiprocessors and with more. The emulator never has to wait.
fn tiles_wait_for_their_neighbours(gpu: &Device) -> Outcome {
    let mut oblong = HeatOptions::physical(1.0, 6e4, Geometry::planar(20.0, 30.0));
    oblong.precision = Precision::F32;
    let mut random = Rng::with_seed(9);
    for (width, height) in [(300, 200), (40, 3000), (3000, 40), (1201, 1201)] {
        let case = Case::random(Size::new(width, height), 20, &mut random);
        for options in [HeatOptions::steps(1000, 0.2), oblong] {
            let expected = case.run(&Device::cpu(), options)?;
            for _ in 0..4 {
                assert_identical(&case.run(gpu, options)?, &expected);
            }
        }
    }
    Ok(())
}
