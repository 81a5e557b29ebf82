//! How far `distance` and `proximity` are from GeographicLib on WGS 84, at worst.

use fastrand::Rng;
use rasterkern::{
    Device, DistanceOptions, Grid, Origin, Point, ProximityOptions, Size, Surface, distance,
    proximity,
};

use crate::ground::{Reference, centre, globe};
use crate::harness::{Bench, Outcome};

pub fn accuracy(bench: &mut Bench) -> Outcome {
    let worst = geodesic_error()?;
    bench.figures.push(("geodesic distance, worst error, parts per million".into(), worst * 1e6));
    for (range, worst) in ["to 200 km", "to 2,000 km", "beyond"].iter().zip(proximity_errors()?) {
        let name = format!("geographic proximity {range}, worst error, parts per million");
        bench.figures.push((name, worst * 1e6));
    }
    Ok(())
}

fn error(actual: f32, expected: f64) -> f64 {
    assert!(actual.is_finite());
    // GeographicLib itself is good to 15 nm.
    ((f64::from(actual) - expected).abs() - 2e-8).max(0.0) / expected.max(f64::MIN_POSITIVE)
}

/// Patches of every scale: round the origin, round its antipode, and anywhere.
fn geodesic_error() -> Outcome<f64> {
    let (size, reference) = (Size::new(20, 20), Reference::new(Surface::WGS84));
    let (mut random, mut worst) = (Rng::with_seed(1), 0.0_f64);
    for case in 0..3000 {
        let mut anywhere = || Point::new(360.0 * random.f64(), 180.0 * random.f64() - 90.0);
        let origin = anywhere();
        let middle = [origin, Point::new(origin.x - 180.0, -origin.y), anywhere()][case % 3];
        let step = 5.0 * 1e-6_f64.powf(random.f64().powi(2));
        let north = (middle.y + 10.0 * step).clamp(20.0 * step - 90.0, 90.0);
        let mut options = DistanceOptions::new(globe(middle.x - 10.0 * step, north, step));
        options.origin = Origin::Point(origin);
        let cells = distance(&Device::cpu(), size, &options)?.into_vec()?;
        for (index, actual) in cells.into_iter().enumerate() {
            let place = centre(options.geometry, size, index);
            worst = worst.max(error(actual, reference.distance(origin, place)));
        }
    }
    Ok(worst)
}

/// The error is greatest where two targets are about as near, so only such cells are compared.
fn proximity_errors() -> Outcome<[f64; 3]> {
    let (size, reference) = (Size::new(720, 360), Reference::new(Surface::WGS84));
    let (mut random, mut worst) = (Rng::with_seed(2), [0.0_f64; 3]);
    for case in 0..900 {
        let step = [0.005, 0.05, 0.5][case % 3];
        let geometry = globe(0.0, 90.0 - (180.0 - 360.0 * step) * random.f64(), step);
        let targets = [0; 2].map(|_| random.usize(..size.cells()));
        let mut mask = vec![0_u8; size.cells()];
        targets.into_iter().for_each(|target| mask[target] = 1);
        let mut options = ProximityOptions::new(geometry);
        options.nearest = true;
        let found = proximity(&Grid::from_vec(&Device::cpu(), size, mask)?, &options)?;
        let nearest = found.nearest.ok_or("no nearest targets")?.into_vec()?;
        for (index, actual) in found.distance.into_vec()?.into_iter().enumerate() {
            let around = [1, size.width].map(|step| [index + step, index.wrapping_sub(step)]);
            let mut neighbours = around.as_flattened().iter().filter_map(|&at| nearest.get(at));
            if neighbours.any(|&theirs| theirs != nearest[index]) {
                let place = |index| centre(geometry, size, index);
                let [a, b] = targets.map(|target| reference.distance(place(index), place(target)));
                let range = usize::from(a.min(b) > 200e3) + usize::from(a.min(b) > 2000e3);
                worst[range] = worst[range].max(error(actual, a.min(b)));
            }
        }
    }
    Ok(worst)
}
