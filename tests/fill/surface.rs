//! The surfaces, and which cells get them.

use rasterkern::{
    Device, FillMethod, FillOptions, FillReport, GeoTransform, Geometry, Grid, HeatOptions, Point,
    ProximityOptions, Surface,
};

use super::{METHODS, ROUNDING, Terrain, in_disc, options, reference, square};
use crate::support::{Outcome, Suite, assert_cells, assert_close, assert_identical, is_emulated};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(voids_of_every_shape_match_a_direct_solve);
    suite.on_each_device(random_voids_on_random_cells_match_a_direct_solve);
    suite.on_each_device(geographic_cells_have_their_true_proportions);
    suite.on_each_device(a_tilted_plane_is_reproduced);
    suite.on_each_device(laplace_stays_within_each_rim);
    suite.on_each_device(laplace_is_where_heat_settles);
    suite.on_each_device(max_distance_leaves_the_cells_that_proximity_does);
    suite.on_each_device(enclosed_only_leaves_the_collar);
    suite.on_each_device(no_voids_is_a_copy);
}

/// Compares a fill with the direct solve, and on a GPU with the CPU's too.
fn check(
    device: &Device,
    terrain: &Terrain,
    options: &FillOptions,
    cell: impl Fn(f64) -> [f64; 2],
) -> rasterkern::Result<FillReport> {
    let Terrain { size, cells } = terrain;
    let left = match options.enclosed_only {
        true => reference::open_voids(*size, cells),
        false => vec![false; cells.len()],
    };
    let exact = reference::solve(*size, cells, &left, options.method, cell);
    let (filled, report) = terrain.fill(device, options)?;
    assert_close(&filled, &exact, |_| options.tolerance + ROUNDING);
    assert_cells(&filled, cells, |new, old| old.is_nan() || new.to_bits() == old.to_bits());
    assert_eq!(
        report.cells,
        cells.iter().zip(&left).filter(|(cell, left)| cell.is_nan() && !**left).count()
    );
    assert!(
        report.error <= options.tolerance && report.residual <= options.tolerance,
        "{report:?}"
    );
    if device.is_gpu() {
        let (on_cpu, cpu_report) = terrain.fill(&Device::cpu(), options)?;
        assert_identical(&filled, &on_cpu);
        assert_eq!(report, cpu_report);
    }
    Ok(report)
}

fn voids_of_every_shape_match_a_direct_solve(device: &Device) -> Outcome {
    let cases = [
        ("one cell", 1, Terrain::new(17, 17, |x, y, _| (x, y) == (8, 8))),
        ("a disc", 1, Terrain::new(65, 65, |x, y, _| in_disc(x, y, [31, 33, 28]))),
        (
            "corners",
            4,
            Terrain::new(33, 29, |x, y, _| !(6..25).contains(&x) && !(9..24).contains(&y)),
        ),
        (
            "a frame",
            1,
            Terrain::new(33, 29, |x, y, _| !(1..30).contains(&x) || !(2..20).contains(&y)),
        ),
        ("half", 1, Terrain::new(45, 40, |_, y, _| y < 20)),
        ("islands", 1, Terrain::new(41, 37, |x, y, _| x % 13 != 5 || y % 11 != 3)),
        ("one valid cell", 1, Terrain::new(23, 19, |x, y, _| (x, y) != (22, 4))),
        ("a thin wall", 2, Terrain::new(31, 20, |x, _, _| x != 16)),
        ("a diagonal", 17, Terrain::new(17, 17, |x, y, _| x == y)),
        ("a row", 3, Terrain::new(301, 1, |x, _, _| !(40..43).contains(&x) && x != 250)),
        ("a column", 3, Terrain::new(1, 301, |_, y, _| !(40..43).contains(&y) && y != 250)),
        ("two cells", 1, Terrain::new(2, 1, |x, _, _| x == 0)),
    ];
    for (name, voids, terrain) in cases {
        for method in METHODS {
            assert_eq!(check(device, &terrain, &options(method), square)?.voids, voids, "{name}");
        }
    }
    Ok(())
}

fn random_voids_on_random_cells_match_a_direct_solve(device: &Device) -> Outcome {
    let mut random = fastrand::Rng::with_seed(6);
    for case in 0..if is_emulated(device) { 12 } else { 120 } {
        let (width, height) = (random.usize(1..48), random.usize(1..48));
        let disc = [random.usize(..width), random.usize(..height), random.usize(..24)];
        let (inside, outside) = (1.0 - random.f32().powi(4), random.f32().powi(3));
        let is_void = |x, y, chance| chance < if in_disc(x, y, disc) { inside } else { outside };
        let mut terrain = Terrain::new(width, height, is_void);
        terrain.cells[random.usize(..width * height)] = 700.0;

        let cell = [30.0, 30.0 * 8_f64.powf(2.0 * random.f64() - 1.0)];
        let (sine, cosine) = (random.f64() * 6.0).sin_cos();
        let mut options = options(METHODS[case % 2]);
        options.enclosed_only = case % 3 == 0;
        options.geometry.transform.column_step = Point::new(cell[0] * cosine, cell[0] * sine);
        options.geometry.transform.row_step = Point::new(cell[1] * sine, -cell[1] * cosine);
        check(device, &terrain, &options, |_| cell)?;
    }
    Ok(())
}

fn geographic_cells_have_their_true_proportions(device: &Device) -> Outcome {
    use geographiclib_rs::{Geodesic, InverseGeodesic};

    // From 89° N down to 49° N.
    let terrain = Terrain::new(36, 40, |x, y, _| y < 3 || in_disc(x, y, [18, 20, 14]));
    let cell = |y: f64| {
        let (latitude, step) = (89.0 - y, 1e-3);
        let metres = |north: f64, east: f64| -> f64 {
            Geodesic::wgs84().inverse(latitude - north, -east, latitude + north, east)
        };
        [metres(0.0, step), metres(step, 0.0)]
    };
    let sizes: Vec<_> = (1..80).map(|half| cell(f64::from(half) / 2.0)).collect();
    for method in METHODS.into_iter().skip(usize::from(is_emulated(device))) {
        let mut options = options(method);
        let transform = GeoTransform::north_up(Point::new(0.0, 89.0), 1.0, 1.0);
        options.geometry = Geometry { transform, surface: Surface::WGS84 };
        check(device, &terrain, &options, |y| sizes[(2.0 * y) as usize - 1])?;
    }
    Ok(())
}

fn a_tilted_plane_is_reproduced(device: &Device) -> Outcome {
    // The voids come within one cell of the border, and of a collar.
    let is_collar = |x, y| x > 55 && y > 30;
    let mut terrain = Terrain::new(70, 50, |x, y, _| {
        is_collar(x, y) || ((1..55).contains(&x) && (1..49).contains(&y) && (x, y) != (20, 20))
    });
    let plane = |index: usize| 100.0 + 7.5 * (index % 70) as f64 - 3.25 * (index / 70) as f64;
    for (index, cell) in terrain.cells.iter_mut().enumerate().filter(|(_, cell)| !cell.is_nan()) {
        *cell = plane(index) as f32;
    }
    let expected = |index| if is_collar(index % 70, index / 70) { f64::NAN } else { plane(index) };
    let expected: Vec<_> = (0..terrain.cells.len()).map(expected).collect();
    for method in METHODS {
        let mut options = options(method);
        (options.enclosed_only, options.geometry) = (true, Geometry::planar(10.0, 30.0));
        assert_close(&terrain.fill(device, &options)?.0, &expected, |_| 0.01);
    }
    Ok(())
}

fn laplace_stays_within_each_rim(device: &Device) -> Outcome {
    // A lake with a level shore and one low cell, beside a void in the hills.
    let mut terrain =
        Terrain::new(90, 40, |x, y, _| in_disc(x, y, [20, 20, 15]) || (x > 50 && y > 2));
    let lake_side = |index: usize| index % 90 < 45;
    for (index, cell) in terrain.cells.iter_mut().enumerate() {
        *cell = if lake_side(index) && !cell.is_nan() { 5.0 } else { *cell };
    }
    terrain.cells[20 * 90 + 4] = 4.99;
    let hills = (0..3600).filter(|&index| !lake_side(index)).map(|index| terrain.cells[index]);
    let hills = hills.clone().fold(f32::MAX, f32::min)..=hills.fold(f32::MIN, f32::max);

    let mut options = options(FillMethod::Laplace);
    options.tolerance = 10.0;
    for (index, cell) in terrain.fill(device, &options)?.0.into_iter().enumerate() {
        let rim = if lake_side(index) { 4.99..=5.0 } else { hills.clone() };
        assert!(rim.contains(&cell), "cell {index} is {cell}");
    }
    Ok(())
}

fn laplace_is_where_heat_settles(device: &Device) -> Outcome {
    let terrain = Terrain::new(40, 30, |x, y, _| in_disc(x, y, [14, 15, 7]) || (x > 33 && y < 8));
    let grid = |cells: &[f32]| Grid::from_slice(device, terrain.size, cells);
    let (held, cold) = (grid(&terrain.cells)?, grid(&[0.0; 1200])?);
    let oblong = Geometry::planar(1.0, 1.5);
    for (geometry, run) in [
        (Geometry::planar(1.0, 1.0), HeatOptions::steps(1000, 0.25)),
        (oblong, HeatOptions::physical(1.0, 300.0, oblong)),
    ] {
        let mut options = options(FillMethod::Laplace);
        options.geometry = geometry;
        let settled = rasterkern::heat(&cold, &run.with_sources(&held))?.to_vec()?;
        assert_cells(&terrain.fill(device, &options)?.0, &settled, |a, b| (a - b).abs() < 0.02);
    }
    Ok(())
}

fn max_distance_leaves_the_cells_that_proximity_does(device: &Device) -> Outcome {
    // A void that is wider than a tile and deeper than the first margins, with an island.
    let rows = if is_emulated(device) { 30 } else { 290 };
    let terrain = Terrain::new(330, rows, |x, y, _| x > 20 + y / 3 && (x, y) != (250, 11));
    let valid: Vec<_> = terrain.cells.iter().map(|cell| u8::from(!cell.is_nan())).collect();
    let valid = Grid::from_vec(&Device::cpu(), terrain.size, valid)?;
    let transform = GeoTransform::north_up(Point::new(5.0, 70.0), 0.0002, 0.0002);
    for geometry in [Geometry::planar(10.0, 30.0), Geometry { transform, surface: Surface::WGS84 }]
    {
        let mut options = options(FillMethod::Laplace);
        options.geometry = geometry;
        let (everything, _) = terrain.fill(&Device::cpu(), &options)?;
        for limit in [0.0, 50.0, 700.0, f64::INFINITY] {
            let mut within = ProximityOptions::new(geometry);
            (within.max_distance, options.max_distance) = (Some(limit), Some(limit));
            let distances = rasterkern::proximity(&valid, &within)?.distance.into_vec()?;
            let kept =
                |(&cell, distance): (&f32, f32)| if distance.is_nan() { f32::NAN } else { cell };
            let expected: Vec<_> = everything.iter().zip(distances).map(kept).collect();
            assert_identical(&terrain.fill(device, &options)?.0, &expected);
        }
    }
    Ok(())
}

fn enclosed_only_leaves_the_collar(device: &Device) -> Outcome {
    // One void meets the collar at a corner, one lies a cell away from it, and one is far inside.
    let terrain = Terrain::new(40, 40, |x, y, _| {
        x + y < 15
            || x >= 36
            || (x, y) == (8, 8)
            || ((30..35).contains(&x) && (5..30).contains(&y))
            || in_disc(x, y, [17, 25, 6])
    });
    for method in METHODS {
        let mut options = options(method);
        options.enclosed_only = true;
        assert_eq!(check(device, &terrain, &options, square)?.voids, 3);
    }
    Ok(())
}

fn no_voids_is_a_copy(device: &Device) -> Outcome {
    for size in crate::support::AWKWARD_SIZES {
        let mut terrain = Terrain::new(size.width, size.height, |_, _, _| false);
        terrain.cells[0] = f32::NEG_INFINITY;
        let (filled, report) = terrain.fill(device, &FillOptions::default())?;
        assert_identical(&filled, &terrain.cells);
        assert_eq!(report, FillReport::default());
    }
    Ok(())
}
