//! Grids that are large enough for a GPU to stream down them.

use fastrand::Rng;
use rasterkern::{Device, GeoTransform, Geometry, HeatOptions, Point, Precision, Size, Surface};

use super::materials::rocks;
use super::reference::Case;
use crate::support::{Need, Outcome, Suite, assert_identical};

pub fn register(suite: &mut Suite) {
    suite.on_gpu(every_rule_equals_the_cpu);
    suite.on_gpu(thin_grids_equal_the_cpu);
    suite.needing(&[Need::NoSanitizer], |suite| suite.on_gpu(open_ground_equals_the_cpu));
}

/// An odd number of rows, which gives each of the GPU's multiprocessors so many cells.
fn filling(width: usize, cells_each: usize) -> Outcome<Size> {
    Ok(Size::new(width, (rasterkern::gpus()?[0].multiprocessors * cells_each / width) | 1))
}

/// Lone odd cells, and a lake and a held field across whole strips.
fn landscape(size: Size, random: &mut Rng) -> Case {
    let mut case = Case::random(size, size.cells() / 40_000, random);
    for (cells, value) in [(&mut case.start, f32::NAN), (&mut case.sources, 7.0)] {
        let top = random.usize(..size.height - 90);
        for row in cells.chunks_mut(size.width).skip(top).take(90) {
            row[..size.width.min(130)].fill(value);
        }
    }
    case
}

fn every_rule_equals_the_cpu(gpu: &Device) -> Outcome {
    let mut random = Rng::with_seed(80);
    for (width, wrap) in [(333, false), (208, true)] {
        let size = filling(width, 45_000)?;
        let (case, rocks) = (landscape(size, &mut random), rocks(size, 10.0, &mut random));
        let transform = GeoTransform::north_up(Point::new(6.0, 60.0), 1e-3, 1e-3);
        let geometry = Geometry { transform, surface: Surface::WGS84 };
        let mut uneven = HeatOptions::physical(1.0, 2.3e4, geometry);
        uneven.precision = Precision::F32;
        let mut even = HeatOptions::steps(32, 0.23);
        even.wrap = wrap;
        for options in [even, uneven] {
            assert_identical(&case.run(gpu, options)?, &case.run(&Device::cpu(), options)?);
        }
        let [own, expected] =
            [gpu, &Device::cpu()].map(|it| case.among(it, &rocks, 3e3, geometry, Precision::F32));
        let ((own, steps), (expected, _)) = (own?, expected?);
        assert!((25..40).contains(&steps), "{steps}");
        assert_identical(&own, &expected);
    }
    Ok(())
}

fn thin_grids_equal_the_cpu(gpu: &Device) -> Outcome {
    let (tall, mut random) = (filling(3, 1500)?, Rng::with_seed(82));
    for size in [tall, Size::new(4 * tall.height, 25)] {
        let (case, options) = (Case::random(size, 40, &mut random), HeatOptions::steps(17, 0.25));
        assert_identical(&case.run(gpu, options)?, &case.run(&Device::cpu(), options)?);
    }
    Ok(())
}

/// With no padding and nothing missing, the run's own memory is handed out as its result.
fn open_ground_equals_the_cpu(gpu: &Device) -> Outcome {
    let (size, mut random) = (filling(1024, 500_000)?, Rng::with_seed(81));
    let mut case = Case::random(size, 0, &mut random);
    (0..size.height / 200).for_each(|_| case.sources[random.usize(..size.cells())] = 3.0);
    let options = HeatOptions::steps(32, 0.25);
    assert_identical(&case.run(gpu, options)?, &case.run(&Device::cpu(), options)?);
    Ok(())
}
