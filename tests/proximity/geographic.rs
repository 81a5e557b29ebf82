//! Proximity on an ellipsoid, against brute force with GeographicLib.

use fastrand::Rng;
use rasterkern::{Device, GeoTransform, Geometry, Point, Size, Surface};

use super::{find, indices_of_targets, large, large_mask, random_mask, turn};
use crate::support::ground::{Reference, centre, ellipsoid, globe};
use crate::support::{Outcome, Suite, is_emulated};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(tiles_of_any_scale_match_brute_force);
    suite.on_each_device(world_grids_match_brute_force);
    suite.on_each_device(polar_caps_match_brute_force);
    suite.on_real_devices(runs_of_tiles_match_brute_force);
}

/// The relative error that is promised at this distance on the Earth.
fn tolerance(metres: f64) -> f64 {
    match metres {
        ..=200e3 => 1e-6,
        ..=2000e3 => 1e-4,
        _ => 5e-3,
    }
}

fn check(device: &Device, geometry: Geometry, size: Size, mask: &[u8]) -> Outcome {
    let found = find(device, geometry, size, mask)?;
    let reference = Reference::new(geometry.surface);
    let place = |index| centre(geometry, size, index);
    let targets: Vec<_> = (indices_of_targets(mask).into_iter())
        .map(|index| (place(index), reference.in_space(place(index), 0.0)))
        .collect();
    let mut random = Rng::with_seed(8);
    let samples = (4_000_000 / targets.len()).min(1500);
    for index in (0..size.cells()).filter(|_| random.usize(..size.cells()) < samples) {
        let context = || format!("cell {index} of {size} on {geometry:?}");
        let (distance, target) = (f64::from(found.distance[index]), found.nearest[index] as usize);
        assert_eq!(mask[target], 1, "{}", context());
        let (metres, bearing) = reference.distance_and_bearing(place(index), place(target));
        assert!((distance - metres).abs() <= 2e-7 * metres + 1e-8, "{distance} at {}", context());
        // Between antipodes, and at a pole, many bearings are as good.
        if metres > 0.1 && metres < 19e6 && place(index).y.abs() < 89.999_999 {
            assert!(turn(found.direction[index], bearing) < 1e-4, "{}", context());
        }

        // No geodesic is shorter than its chord, so only these targets can be nearer.
        let here = reference.in_space(place(index), 0.0);
        let chord =
            |there: [f64; 3]| (0..3).map(|i| (here[i] - there[i]).powi(2)).sum::<f64>().sqrt();
        let chosen = chord(reference.in_space(place(target), 0.0));
        for &(rival, in_space) in targets.iter().filter(|(_, there)| chord(*there) < metres) {
            assert!(
                chord(in_space) >= chosen * (1.0 - 1e-9) - 1e-8,
                "a shorter chord at {}",
                context()
            );
            if chord(in_space) < 1.01 * chosen {
                let other = reference.distance(place(index), rival);
                assert!(distance - other <= tolerance(other) * other + 1e-8, "{}", context());
            }
        }
    }
    Ok(())
}

fn cases(device: &Device, count: usize) -> usize {
    if is_emulated(device) { count / 3 } else { count }
}

/// Mirrors the grid's columns or rows, at random.
fn flipped(random: &mut Rng, mut geometry: Geometry, size: Size) -> Geometry {
    let GeoTransform { origin, column_step, row_step } = &mut geometry.transform;
    if random.bool() {
        (origin.y, row_step.y) = (origin.y + row_step.y * size.height as f64, -row_step.y);
    }
    if random.u8(..4) == 0 {
        (origin.x, column_step.x) = (origin.x + column_step.x * size.width as f64, -column_step.x);
    }
    geometry
}

fn tiles_of_any_scale_match_brute_force(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(9);
    for _ in 0..cases(device, 60) {
        let size = Size::new(random.usize(1..150), random.usize(1..150));
        let step = 1e-7_f64.powf(random.f64().powi(2));
        let north = 90.0 - (180.0 - step * size.height as f64) * random.f64();
        let mut geometry = globe(360.0 * random.f64() - 180.0, north, step);
        geometry.transform.column_step.x *= [1.0, 2.0, 0.37][random.usize(..3)];
        geometry.surface = [Surface::WGS84, Surface::WGS84, ellipsoid(0.0)][random.usize(..3)];
        check(device, flipped(&mut random, geometry, size), size, &random_mask(&mut random, size))?;
    }
    Ok(())
}

/// With a gap at the back or none, with the first meridian twice, and with rows on the poles.
fn world_grids_match_brute_force(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(10);
    for case in 0..cases(device, 36) {
        let (geometry, size) = [
            (globe(-180.0, 90.0, 2.5), Size::new(144, 72)),
            (globe(-1.5, 91.5, 3.0), Size::new(121, 61)),
            (globe(17.0, 80.0, 2.3), Size::new(151, 66)),
        ][case % 3];
        let mut mask = random_mask(&mut random, size);
        if case % 2 == 0 {
            mask.fill(0);
            (0..=case % 5).for_each(|_| mask[random.usize(..size.cells())] = 1);
        }
        check(device, flipped(&mut random, geometry, size), size, &mask)?;
    }
    Ok(())
}

fn polar_caps_match_brute_force(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(11);
    for _ in 0..cases(device, 24) {
        let size = Size::new([90, 1200][random.usize(..2)], random.usize(2..100));
        let step = 1e-5_f64.powf(random.f64()) / 2.0;
        let pole = if random.bool() { 90.0 } else { -90.0 };
        let transform = GeoTransform {
            origin: Point::new(0.0, pole),
            column_step: Point::new(360.0 / size.width as f64, 0.0),
            row_step: Point::new(0.0, -step.copysign(pole)),
        };
        let geometry = flipped(&mut random, Geometry { transform, surface: Surface::WGS84 }, size);
        check(device, geometry, size, &random_mask(&mut random, size))?;
    }
    Ok(())
}

/// With cells of 3″, lines run from nothing to hundreds of kilometres: a run has short ones, long ones or both.
fn runs_of_tiles_match_brute_force(device: &Device) -> Outcome {
    let size = large(device);
    check(device, globe(7.0, 52.0, 1.0 / 1200.0), size, &large_mask(size))
}
