//! `proximity`: the library against brute force, and then the command.

mod command;
mod geographic;
mod planar;

use fastrand::Rng;
use rasterkern::{Device, Geometry, Grid, ProximityOptions, Size, proximity};

use crate::support::{Suite, assert_identical};

pub fn register(suite: &mut Suite) {
    planar::register(suite);
    geographic::register(suite);
    command::register(suite);
}

/// Every result of one run.
struct Found {
    distance: Vec<f32>,
    nearest: Vec<u64>,
    direction: Vec<f32>,
}

/// Measures `mask`, and checks that neither the device nor asking for more changes a bit.
fn find(device: &Device, geometry: Geometry, size: Size, mask: &[u8]) -> rasterkern::Result<Found> {
    let grid = Grid::from_slice(device, size, mask)?;
    let mut options = ProximityOptions::new(geometry);
    let alone = proximity(&grid, &options)?.distance.to_vec()?;
    (options.nearest, options.direction) = (true, true);
    let all = proximity(&grid, &options)?;
    let found = Found {
        distance: all.distance.to_vec()?,
        nearest: all.nearest.expect("it was asked for").to_vec()?,
        direction: all.direction.expect("it was asked for").to_vec()?,
    };
    assert_identical(&alone, &found.distance);
    if device.is_gpu() {
        let twin = find(&Device::cpu(), geometry, size, mask)?;
        assert_identical(&found.distance, &twin.distance);
        assert_identical(&found.direction, &twin.direction);
        assert!(found.nearest == twin.nearest, "the devices break a tie differently");
    }
    Ok(found)
}

/// Targets of a random kind and density: at least one.
fn random_mask(random: &mut Rng, size: Size) -> Vec<u8> {
    let (width, height) = (size.width as f64, size.height as f64);
    let (centre_x, centre_y) = (random.f64() * width, random.f64() * height);
    let radius = random.f64() * width.max(height) / 2.0;
    let (sin, cos) = (random.f64() * 7.0).sin_cos();
    let (kind, density, lattice) =
        (random.u8(..8), 1e-4_f64.powf(random.f64()), random.usize(2..40));
    let mut mask: Vec<u8> = (0..size.cells())
        .map(|index| {
            let (column, row) = (index % size.width, index / size.width);
            let (x, y) = (column as f64 - centre_x, row as f64 - centre_y);
            u8::from(match kind {
                0 => (x.hypot(y) - radius).abs() < 0.6,
                1 => (x * cos + y * sin).abs() < 0.6,
                2 => x * cos + y * sin + 9.0 * (x / 11.0).sin() + 5.0 * (y / 7.0).cos() > 0.0,
                3 => column % lattice == 0 && row % lattice == 0,
                4 => x.hypot(y) < radius && random.f64() < density.sqrt(),
                _ => random.f64() < density,
            })
        })
        .collect();
    if random.bool() || !mask.contains(&1) {
        mask[random.usize(..size.cells())] = 1;
    }
    mask
}

/// A size at which a thread takes several tiles, one below the other: two on the CPU, and the most on a GPU.
fn large(device: &Device) -> Size {
    if device.is_gpu() { Size::new(8209, 8231) } else { Size::new(2083, 8231) }
}

/// A wandering line, a block, and scattered targets in one corner.
fn large_mask(size: Size) -> Vec<u8> {
    let (mut mask, mut random) = (vec![0; size.cells()], Rng::with_seed(13));
    for (y, row) in mask.chunks_mut(size.width).enumerate() {
        row[y * (size.width - 200) / size.height
            + (99.0 * (1.0 + (y as f64 / 70.0).sin())) as usize] = 1;
        match y {
            ..700 => row[size.width - 1 - random.usize(..900)] = 1,
            5000..5100 => row[40..140].fill(1),
            _ => {}
        }
    }
    mask
}

fn indices_of_targets(mask: &[u8]) -> Vec<usize> {
    (0..mask.len()).filter(|&index| mask[index] != 0).collect()
}

/// The angle between two bearings, in degrees.
fn turn(from: f32, to: f64) -> f64 {
    ((f64::from(from) - to + 540.0) % 360.0 - 180.0).abs()
}
