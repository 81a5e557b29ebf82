//! Proximity on a plane.

use fastrand::Rng;
use rasterkern::{Cell, Device, Error, Geometry, Grid, Point, ProximityOptions, Size, proximity};

use super::{find, indices_of_targets, large, large_mask, random_mask, turn};
use crate::support::ground::{Reference, centre, globe, rotated};
use crate::support::{AWKWARD_SIZES, Need, Outcome, Suite, assert_identical, is_emulated};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(random_grids_equal_brute_force);
    suite.on_each_device(awkward_and_thin_sizes_equal_brute_force);
    suite.on_each_device(tiles_full_of_targets_equal_brute_force);
    suite.on_each_device(long_envelopes_give_way_exactly);
    suite.on_each_device(far_targets_are_told_apart_beyond_f32);
    suite.on_each_device(every_cell_type_has_its_targets_found);
    suite.on_each_device(the_greatest_distance_is_inclusive);
    suite.on_each_device(impossible_jobs_are_errors);
    suite.on_each_device(without_targets_a_greatest_distance_leaves_all_missing);
    suite.on_real_devices(runs_of_tiles_equal_brute_force);
    suite.needing(&[Need::RealGpu], |suite| suite.on_gpu(more_than_two_billion_cells));
}

/// For each cell, the least squared distance and the first target that has it. Cells are `sides` whole
/// units wide and high, so nothing is rounded.
fn brute_force(size: Size, mask: &[u8], sides: [u64; 2], index: usize) -> (u64, u64) {
    let (column, row) = (index % size.width, index / size.width);
    let mut best = (u64::MAX, 0);
    let mut rows: Vec<usize> = (0..size.height).collect();
    rows.sort_by_key(|other| other.abs_diff(row));
    for other in rows {
        let down = (other.abs_diff(row) as u64 * sides[1]).pow(2);
        if down > best.0 {
            break;
        }
        for (at, _) in
            mask[other * size.width..][..size.width].iter().enumerate().filter(|c| *c.1 != 0)
        {
            let squared = down + (at.abs_diff(column) as u64 * sides[0]).pow(2);
            best = best.min((squared, (other * size.width + at) as u64));
        }
    }
    best
}

/// Compares up to `samples` cells with brute force, and every cell with its own nearest target.
fn check(
    device: &Device,
    size: Size,
    mask: &[u8],
    sides: [u64; 2],
    degrees: f64,
    samples: usize,
) -> Outcome {
    let geometry = rotated(sides[0] as f64, sides[1] as f64, degrees);
    let found = find(device, geometry, size, mask)?;
    let (reference, mut random) = (Reference::new(geometry.surface), Rng::with_seed(7));
    for index in 0..size.cells() {
        let context = || format!("cell {index} of {size}, sides {sides:?}, turned {degrees}°");
        let (distance, target) = (found.distance[index], found.nearest[index] as usize);
        assert_eq!(mask[target], 1, "{}", context());
        let [from, to] = [index, target].map(|index| centre(geometry, size, index));
        let (metres, bearing) = reference.distance_and_bearing(from, to);
        assert!((f64::from(distance) - metres).abs() <= 6.1e-8 * metres, "{}", context());
        match target == index {
            true => assert!(found.direction[index].is_nan(), "{}", context()),
            false => assert!(turn(found.direction[index], bearing) < 2e-5, "{}", context()),
        }
        if random.usize(..size.cells()) < samples {
            let (squared, first) = brute_force(size, mask, sides, index);
            assert_eq!(distance, (squared as f64).sqrt() as f32, "{}", context());
            // Turning rounds the sides of oblong cells, and so their ties.
            if degrees == 0.0 || sides[0] == sides[1] {
                assert_eq!(target as u64, first, "{}", context());
            }
        }
    }
    Ok(())
}

fn random_grids_equal_brute_force(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(4);
    for _ in 0..if is_emulated(device) { 40 } else { 120 } {
        let longest = [12, 70, 70, 200][random.usize(..4)];
        let size = Size::new(random.usize(1..longest), random.usize(1..longest));
        let mask = random_mask(&mut random, size);
        let sides = if random.bool() { [30, 30] } else { [random.u64(1..40), random.u64(1..40)] };
        let degrees = if random.bool() { 0.0 } else { 360.0 * random.f64() };
        check(device, size, &mask, sides, degrees, 5000)?;
    }
    Ok(())
}

/// Beside a line or a curve, every row is on a column's envelope, until one near target hides hundreds.
fn long_envelopes_give_way_exactly(device: &Device) -> Outcome {
    let size = Size::new(150, 1500);
    let curves: [fn(f64) -> f64; 3] = [|_| 1.0, |y| y, |y| 0.8 + 0.2 * (40.0 * y).sin()];
    for (curve, spike) in curves.into_iter().zip([1030, 0, 511]) {
        let mut mask = vec![0; size.cells()];
        for row in 0..size.height {
            mask[row * size.width + (149.0 * curve(row as f64 / 1500.0)) as usize] = 1;
        }
        mask[spike * size.width + 3] = 1;
        for sides in [[1, 1], [9, 1]] {
            check(device, size, &mask, sides, 0.0, 1500)?;
        }
    }
    Ok(())
}

fn awkward_and_thin_sizes_equal_brute_force(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(5);
    let thin = [Size::new(5000, 3), Size::new(3, 5000), Size::new(1100, 290), Size::new(97, 2100)];
    for size in AWKWARD_SIZES.into_iter().chain(thin) {
        for _ in 0..if size.cells() > 1 << 20 { 1 } else { 3 } {
            let samples = (100_000_000 / size.cells()).min(3000);
            check(device, size, &random_mask(&mut random, size), [1, 1], 0.0, samples)?;
        }
    }
    Ok(())
}

fn tiles_full_of_targets_equal_brute_force(device: &Device) -> Outcome {
    let size = Size::new(170, 300);
    let is_land = |column, row| (31..99).contains(&column) && (30..130).contains(&row) || row > 255;
    let mask: Vec<u8> = (0..size.cells())
        .map(|index| is_land(index % size.width, index / size.width).into())
        .collect();
    [[1, 1], [3, 2]].into_iter().try_for_each(|sides| check(device, size, &mask, sides, 0.0, 2000))
}

/// Squared distances of 10⁸ that differ by 1 are one number in f32.
fn far_targets_are_told_apart_beyond_f32(device: &Device) -> Outcome {
    for size in [Size::new(20_001, 2), Size::new(2, 20_001)] {
        let mut mask = vec![0; size.cells()];
        (mask[0], mask[size.cells() - 1]) = (1, 1);
        let found = find(device, Geometry::planar(1.0, 1.0), size, &mask)?;
        let middle = if size.width == 2 { [20_000, 20_001] } else { [10_000, 30_001] };
        assert_eq!(middle.map(|index| found.nearest[index]), [0, size.cells() as u64 - 1]);
    }
    Ok(())
}

fn every_cell_type_has_its_targets_found(device: &Device) -> Outcome {
    fn in_cells<T: Cell>(device: &Device, row: [T; 5], nodata: T, values: &[T]) -> Vec<f32> {
        let mut options = ProximityOptions::new(Geometry::planar(1.0, 1.0));
        (options.nodata, options.target_values) = (Some(nodata), values.to_vec());
        let grid = Grid::from_slice(device, Size::new(5, 1), &row).expect("a grid");
        proximity(&grid, &options).and_then(|found| found.distance.to_vec()).expect("distances")
    }
    macro_rules! check_types {
        ($($T:ident),*) => {$(
            let row = [$T::MAX - 1 as $T, 0 as $T, 0 as $T, 7 as $T, 9 as $T];
            assert_eq!(in_cells(device, row, row[4], &[]), [0.0, 1.0, 1.0, 0.0, 1.0]);
            assert_eq!(in_cells(device, row, row[4], &[row[4], 5 as $T]), [4.0, 3.0, 2.0, 1.0, 0.0]);
            assert_eq!(in_cells(device, row, row[4], &[row[1]]), [1.0, 0.0, 0.0, 1.0, 2.0]);
        )*};
    }
    check_types!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);
    let huge = [u64::MAX - 1, u64::MAX, 0, 0, 0];
    assert_eq!(in_cells(device, huge, 1, &[u64::MAX]), [1.0, 0.0, 1.0, 2.0, 3.0]);
    let floats = [f32::NAN, -0.0, 0.0, 1e-45, f32::NEG_INFINITY];
    assert_eq!(in_cells(device, floats, 5.0, &[]), [3.0, 2.0, 1.0, 0.0, 0.0]);
    assert_eq!(in_cells(device, floats, 5.0, &[f32::NAN]), [0.0, 1.0, 2.0, 3.0, 4.0]);
    Ok(())
}

fn the_greatest_distance_is_inclusive(device: &Device) -> Outcome {
    let size = Size::new(40, 40);
    // One target takes the envelopes, and a column of them the search nearby.
    for spacing in [size.cells(), size.width] {
        let mask: Vec<u8> = (0..size.cells()).map(|index| u8::from(index % spacing == 0)).collect();
        let grid = Grid::from_slice(device, size, &mask)?;
        for (side, limit, cells) in [(0.1, 0.3, 3), (30.0, 150.0, 5), (0.7, 4.9, 7), (1.0, 0.0, 0)]
        {
            let mut options = ProximityOptions::new(Geometry::planar(side, side));
            options.max_distance = Some(limit);
            let distances = proximity(&grid, &options)?.distance.to_vec()?;
            for (index, distance) in distances.into_iter().enumerate() {
                let within = brute_force(size, &mask, [1, 1], index).0 <= cells * cells;
                assert_eq!(!distance.is_nan(), within, "cell {index} within {limit}");
            }
        }
    }
    Ok(())
}

fn impossible_jobs_are_errors(device: &Device) -> Outcome {
    let square = Geometry::planar(1.0, 1.0);
    let (mut sheared, mut tilted) = (square, globe(0.0, 10.0, 1.0));
    sheared.transform.row_step = Point::new(0.1, -1.0);
    tilted.transform = rotated(1.0, 1.0, 5.0).transform;
    for (geometry, value, max_distance, cause) in [
        (square, 0, None, "no cell is a target"),
        (globe(0.0, 10.0, 1.0), 0, None, "no cell is a target"),
        (square, 1, Some(-1.0), "0 or more"),
        (square, 1, Some(f64::NAN), "0 or more"),
        (sheared, 1, None, "sheared"),
        (tilted, 1, None, "parallels"),
        (globe(0.0, 20.0, 10.0), 1, None, "overlap"),
    ] {
        let mut options = ProximityOptions::new(geometry);
        (options.max_distance, options.direction) = (max_distance, true);
        let outcome = proximity(&Grid::filled(device, Size::new(40, 3), value)?, &options);
        let error: Error = outcome.expect_err(cause);
        assert!(error.to_string().contains(cause), "{error}");
    }
    Ok(())
}

fn without_targets_a_greatest_distance_leaves_all_missing(device: &Device) -> Outcome {
    let grid = Grid::filled(device, Size::new(70, 45), 0_u8)?;
    for geometry in [Geometry::planar(1.0, 1.0), Geometry::planar(1.0, 2.0), globe(0.0, 50.0, 1.0)]
    {
        let mut options = ProximityOptions::new(geometry);
        (options.max_distance, options.nearest, options.direction) =
            (Some(f64::INFINITY), true, true);
        let found = proximity(&grid, &options)?;
        let floats = [found.distance, found.direction.expect("it was asked for")];
        for grid in floats {
            assert!(grid.to_vec()?.iter().all(|cell| cell.is_nan()));
        }
        assert!(
            found.nearest.expect("it was asked for").to_vec()?.iter().all(|&it| it == u64::MAX)
        );
    }
    Ok(())
}

fn runs_of_tiles_equal_brute_force(device: &Device) -> Outcome {
    let size = large(device);
    let mask = large_mask(size);
    let (found, targets) =
        (find(device, Geometry::planar(1.0, 1.0), size, &mask)?, indices_of_targets(&mask));
    let targets =
        Vec::from_iter(targets.iter().map(|&at| (at % size.width, at / size.width, at as u64)));
    for index in (0..size.cells()).step_by(size.cells() / 5003) {
        let (x, y) = (index % size.width, index / size.width);
        let costs =
            targets.iter().map(|it| (it.0.abs_diff(x).pow(2) + it.1.abs_diff(y).pow(2), it.2));
        let (squared, first) = costs.min().expect("a target");
        assert_eq!(
            (found.distance[index], found.nearest[index]),
            ((squared as f64).sqrt() as f32, first)
        );
    }
    Ok(())
}

/// Scattered targets, and a crowd of them in the last rows, past index 2³¹.
fn more_than_two_billion_cells(device: &Device) -> Outcome {
    use rayon::prelude::*;
    let (size, mut random) = (Size::new(47_001, 46_003), Rng::with_seed(6));
    assert!(size.cells() > 1 << 31);
    let mut targets: Vec<usize> = (0..40).map(|_| random.usize(..size.cells())).collect();
    let in_corner =
        |random: &mut Rng| size.cells() - 1 - random.usize(..99) * size.width - random.usize(..99);
    targets.extend((0..160).map(|_| in_corner(&mut random)));
    let mut mask = vec![0_u8; size.cells()];
    targets.iter().for_each(|&target| mask[target] = 1);
    let options = ProximityOptions::new(Geometry::planar(1.0, 1.0));
    let distances = proximity(&Grid::from_vec(device, size, mask)?, &options)?.distance.to_vec()?;

    let rows = (0..size.height).filter(|row| row % 97 == 0 || row + 150 > size.height);
    rows.collect::<Vec<_>>().into_par_iter().for_each(|row| {
        let squared = |column: usize, target: usize| {
            (target % size.width).abs_diff(column).pow(2)
                + (target / size.width).abs_diff(row).pow(2)
        };
        let least =
            |column| targets.iter().map(|&target| squared(column, target)).min().unwrap_or(0);
        let expected: Vec<f32> =
            (0..size.width).map(|at| (least(at) as f64).sqrt() as f32).collect();
        assert_identical(&distances[row * size.width..][..size.width], &expected);
    });
    Ok(())
}
