//! A diffusivity for each cell, and grids that wrap.

use fastrand::Rng;
use rasterkern::{
    Device, GeoTransform, Geometry, Grid, HeatOptions, HeatRun, Point, Precision, Result, Size,
    Surface, View,
};

use super::command::folder_with;
use super::reference::Case;
use crate::support::{
    AWKWARD_SIZES, Fixture, Outcome, Suite, assert_close, assert_identical, read_band, read_cells,
};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(steps_follow_the_definition);
    suite.on_gpu(both_devices_give_the_same_bits);
    suite.on_each_device(heat_is_conserved_on_the_globe_and_keeps_its_range);
    suite.on_each_device(one_value_gives_the_result_of_that_number);
    suite.on_each_device(two_slabs_settle_as_resistances_in_series);
    suite.on_each_device(a_bad_diffusivity_is_named_and_a_missing_one_insulates);
    suite.on_each_device(a_wrapped_grid_is_the_middle_of_its_copies);
    suite.once(files_and_features_give_the_library_s_result);
}

/// From 1 to `contrast`, with a few that are zero or missing.
pub fn rocks(size: Size, contrast: f32, random: &mut Rng) -> Vec<f32> {
    let rock = |_| match random.u8(..50) {
        0 => 0.0,
        1 => f32::NAN,
        _ => contrast.powf(random.f32()),
    };
    (0..size.cells()).map(rock).collect()
}

/// A sphere from pole to pole.
pub fn globe(size: Size) -> Geometry {
    let transform = GeoTransform::north_up(
        Point::new(-180.0, 90.0),
        360.0 / size.width as f64,
        180.0 / size.height as f64,
    );
    Geometry {
        transform,
        surface: Surface::Ellipsoid { semi_major: 1000.0, flattening: 0.0, degrees_per_unit: 1.0 },
    }
}

pub fn harmonic(a: f32, b: f32) -> f64 {
    if a > 0.0 && b > 0.0 { 2.0 / (f64::from(a).recip() + f64::from(b).recip()) } else { 0.0 }
}

impl Case {
    /// The result among `rocks`, and its steps.
    pub fn among(
        &self,
        device: &Device,
        rocks: &[f32],
        seconds: f64,
        geometry: Geometry,
        precision: Precision,
    ) -> Result<(Vec<f32>, u64)> {
        let grid = |cells| Grid::from_slice(device, self.size, cells);
        let (rocks, sources) = (grid(rocks)?, grid(&self.sources)?);
        let mut options = HeatOptions::materials(&rocks, seconds, geometry).with_sources(&sources);
        options.precision = precision;
        let mut run = HeatRun::new(&grid(&self.start)?, &options)?;
        let steps = run.steps_left();
        run.advance(5).and_then(|()| run.advance(steps))?;
        Ok((run.temperatures()?.to_vec()?, steps))
    }

    /// Each cell's neighbours that are not missing, with the conductance to each on cells of 2 m by 3 m.
    pub fn faces(&self, rocks: &[f32], wraps: bool) -> Vec<Vec<(usize, f64)>> {
        let Size { width, height } = self.size;
        let of_cell = |cell: usize| {
            let (x, y) = ((cell % width) as isize, (cell / width) as isize);
            let face = |(x, y, spacing): (isize, isize, f64)| {
                let x = if wraps { x.rem_euclid(width as isize) } else { x };
                let other = ((0..width as isize).contains(&x) && (0..height as isize).contains(&y))
                    .then(|| (y * width as isize + x) as usize)?;
                (!self.start[other].is_nan())
                    .then(|| (other, harmonic(rocks[cell], rocks[other]) / (spacing * spacing)))
            };
            [(x - 1, y, 2.0), (x + 1, y, 2.0), (x, y - 1, 3.0), (x, y + 1, 3.0)]
                .into_iter()
                .filter_map(face)
                .collect()
        };
        (0..self.size.cells()).map(of_cell).collect()
    }

    pub fn is_free(&self, cell: usize) -> bool {
        !(self.start[cell].is_nan() || self.sources[cell].abs() > 0.0)
    }
}

fn steps_follow_the_definition(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(40);
    for size in &AWKWARD_SIZES[..6] {
        let (case, rocks) =
            (Case::random(*size, size.cells() / 40, &mut random), rocks(*size, 100.0, &mut random));
        let faces = case.faces(&rocks, false);
        for precision in [Precision::F32, Precision::F64] {
            let (result, steps) =
                case.among(device, &rocks, 0.4, Geometry::planar(2.0, 3.0), precision)?;
            let mut cells = case.naive(0, 0.25);
            for _ in 0..steps {
                let flow = |cell: usize| {
                    faces[cell]
                        .iter()
                        .map(|&(other, it)| it * (cells[other] - cells[cell]))
                        .sum::<f64>()
                };
                let next = |cell| {
                    cells[cell]
                        + if case.is_free(cell) { 0.4 / steps as f64 * flow(cell) } else { 0.0 }
                };
                cells = (0..cells.len()).map(next).collect();
            }
            assert!(steps > 12 || size.cells() == 1);
            assert_close(
                &result,
                &cells,
                |_| if precision == Precision::F32 { 1e-4 } else { 4e-6 },
            );
        }
    }
    Ok(())
}

fn both_devices_give_the_same_bits(gpu: &Device) -> Outcome {
    let mut random = Rng::with_seed(41);
    // At the last width, some padding lies beyond the last whole tile.
    for size in [Size::new(3, 200), Size::new(331, 170), Size::new(312, 9)] {
        let (case, rocks) = (Case::random(size, 300, &mut random), rocks(size, 1e6, &mut random));
        let mut geometry = globe(size);
        geometry.transform = GeoTransform::north_up(Point::new(0.0, 70.0), 0.1, 0.1);
        for precision in [Precision::F32, Precision::F64] {
            let [own, expected] =
                [gpu, &Device::cpu()].map(|it| case.among(it, &rocks, 2e-6, geometry, precision));
            let ((own, steps), (expected, _)) = (own?, expected?);
            assert!((13..100).contains(&steps), "{steps}");
            assert_identical(&own, &expected);
        }
    }
    Ok(())
}

/// The sum of temperature times area, on the [`globe`].
pub fn total_heat(size: Size, cells: &[f32]) -> f64 {
    let area = |cell: usize| {
        (std::f64::consts::PI * ((cell / size.width) as f64 + 0.5) / size.height as f64).sin()
    };
    cells
        .iter()
        .enumerate()
        .filter(|it| !it.1.is_nan())
        .map(|(cell, &it)| area(cell) * f64::from(it))
        .sum()
}

fn heat_is_conserved_on_the_globe_and_keeps_its_range(device: &Device) -> Outcome {
    let (size, mut random) = (Size::new(36, 18), Rng::with_seed(42));
    let case =
        Case::of(
            size,
            |x, y| if (x + 5 * y) % 23 == 0 { f32::NAN } else { 10.0 + (x * y % 7) as f32 },
        );
    let rocks = rocks(size, 1000.0, &mut random);
    for precision in [Precision::F32, Precision::F64] {
        let (result, steps) = case.among(device, &rocks, 30.0, globe(size), precision)?;
        assert!(steps > 100 && result.iter().zip(&case.start).any(|(a, b)| (a - b).abs() > 1.0));
        assert!((total_heat(size, &result) / total_heat(size, &case.start) - 1.0).abs() < 1e-6);
        assert!(result.iter().all(|it| it.is_nan() || (10.0..=16.0).contains(it)));
    }
    Ok(())
}

fn one_value_gives_the_result_of_that_number(device: &Device) -> Outcome {
    let size = Size::new(40, 20);
    let case = Case::random(size, 30, &mut Rng::with_seed(43));
    // The first two come to a whole number of steps, which the rounding of 0.1 or 0.7 must not tip.
    for (value, seconds, geometry) in [
        (0.1, 20.0, Geometry::planar(1.0, 1.0)),
        (0.7, 10.0, Geometry::planar(1.0, 1.0)),
        (1e-9, 1e12, globe(size)),
    ] {
        let (result, _) = case.among(
            device,
            &vec![value as f32; size.cells()],
            seconds,
            geometry,
            Precision::Auto,
        )?;
        let expected = case.run(device, HeatOptions::physical(value, seconds, geometry))?;
        assert_close(&result, &Vec::from_iter(expected.into_iter().map(f64::from)), |_| 3e-5);
    }
    Ok(())
}

/// Two slabs of ten cells, of diffusivity 1 and 10, whose far ends are held at 12 and 1.
pub fn slabs() -> (Case, Vec<f32>, Vec<f64>) {
    let mut case = Case::of(Size::new(20, 3), |_, _| 5.0);
    case.sources.chunks_mut(20).for_each(|row| (row[0], row[19]) = (12.0, 1.0));
    let rocks = (0..60).map(|cell| if cell % 20 < 10 { 1.0 } else { 10.0 }).collect();
    // Each slab is 9.5 cells thick, and the first has 10 of the 11 degrees.
    let profile = |x: f64| if x < 9.5 { 12.0 - 10.0 * x / 9.5 } else { 1.0 + (19.0 - x) / 9.5 };
    (case, rocks, (0..60).map(|cell| profile(f64::from(cell % 20))).collect())
}

fn two_slabs_settle_as_resistances_in_series(device: &Device) -> Outcome {
    let (case, rocks, profile) = slabs();
    let (result, _) =
        case.among(device, &rocks, 170.0, Geometry::planar(1.0, 100.0), Precision::Auto)?;
    assert_close(&result, &profile, |_| 1e-5);
    Ok(())
}

fn a_bad_diffusivity_is_named_and_a_missing_one_insulates(device: &Device) -> Outcome {
    let case = Case::of(Size::new(3, 2), |x, _| 4.0 * x as f32);
    let run = |rocks: [f32; 6]| {
        case.among(device, &rocks, 99.0, Geometry::planar(1.0, 1.0), Precision::Auto)
    };
    for bad in [-1e-9, f32::INFINITY, f32::NEG_INFINITY] {
        let error = run([1.0, 1.0, 1.0, 1.0, bad, bad]).expect_err("it is refused").to_string();
        assert!(error.contains("diffusivity at column 1, row 1"), "{error}");
    }
    assert_eq!(run([1.0, 1.0, f32::NAN, 1.0, 1.0, 0.0])?.0, [2.0, 2.0, 8.0, 2.0, 2.0, 8.0]);
    assert_eq!(run([0.0; 6])?, (case.start.clone(), 0));

    let (rocks, start) = ([1.0; 8], [0.0, 0.0, f32::INFINITY, 0.0, 0.0, 0.0]);
    let rocks = View::strided(case.size, 4, &rocks)?.to_device(device)?;
    let options = HeatOptions::materials(&rocks, 1.0, Geometry::planar(1.0, 1.0));
    let error = rasterkern::heat(&Grid::from_slice(device, case.size, &start)?, &options)
        .expect_err("it is refused");
    assert!(error.to_string().contains("temperature or source at column 2, row 0"), "{error}");
    Ok(())
}

fn a_wrapped_grid_is_the_middle_of_its_copies(device: &Device) -> Outcome {
    const STEPS: u64 = 135;
    let mut random = Rng::with_seed(44);
    for size in [Size::new(1, 9), Size::new(7, 5), Size::new(150, 11)] {
        let (case, rocks) =
            (Case::random(size, size.cells() / 20, &mut random), rocks(size, 10.0, &mut random));
        let copies = 2 * (STEPS as usize).div_ceil(size.width) + 1;
        let run = |device: &Device, copies: usize, kind: usize| -> Result<Vec<f32>> {
            let wide = Size::new(size.width * copies, size.height);
            let grid = |cells: &[f32]| {
                Grid::from_vec(
                    device,
                    wide,
                    cells.chunks(size.width).flat_map(|row| row.repeat(copies)).collect(),
                )
            };
            let (start, sources, rocks, oblong) = (
                grid(&case.start)?,
                grid(&case.sources)?,
                grid(&rocks)?,
                Geometry::planar(2.0, 3.0),
            );
            let kinds = [
                HeatOptions::steps(STEPS, 0.25),
                HeatOptions::physical(1.0, 1e3, oblong),
                HeatOptions::materials(&rocks, 1e3, oblong),
            ];
            let mut options = kinds[kind / 2].with_sources(&sources);
            (options.precision, options.wrap) =
                ([Precision::F32, Precision::F64][kind % 2], copies == 1);
            let mut run = HeatRun::new(&start, &options)?;
            run.advance(7).and_then(|()| run.advance(STEPS - 7))?;
            let cells = run.temperatures()?.into_vec()?;
            Ok(cells
                .chunks(wide.width)
                .flat_map(|row| &row[copies / 2 * size.width..][..size.width])
                .copied()
                .collect())
        };
        for kind in 0..6 {
            assert_identical(&run(device, 1, kind)?, &run(&Device::cpu(), copies, kind)?);
        }
    }
    Ok(())
}

fn files_and_features_give_the_library_s_result() -> Outcome {
    let (size, mut random) = (Size::new(40, 30), Rng::with_seed(45));
    let (case, mut rocks) = (Case::random(size, 20, &mut random), rocks(size, 50.0, &mut random));
    let (fixture, geometry) = (Fixture::new(size), Geometry::planar(30.0, 30.0));
    let folder = folder_with(&case, fixture)?;
    fixture.write(folder.path("rocks.tif"), &rocks)?;
    let line =
        "heat in.tif --sources held.tif --time 5min -o out.tif --overwrite --json --diffusivity";
    let report = folder.run(&format!("{line} rocks.tif")).report();
    let (expected, steps) = case.among(&Device::cpu(), &rocks, 300.0, geometry, Precision::Auto)?;
    assert_eq!((&report["steps"], &report["precision"]), (&steps.into(), &"f64".into()));
    assert_identical(&read_cells(folder.path("out.tif"))?, &expected);

    let granite = r#"{"type": "FeatureCollection", "crs": {"type": "name", "properties": {"name": "EPSG:32618"}}, "features": [
        {"type": "Feature", "properties": {"k": 7}, "geometry": {"type": "Polygon", "coordinates":
        [[[500000, 4900000], [500600, 4900000], [500600, 4899100], [500000, 4899100], [500000, 4900000]]]}}]}"#;
    std::fs::write(folder.path("granite.geojson"), granite)?;
    folder.refuses(&format!("{line} granite.geojson"), 2, &["--attribute"]);
    folder.run(&format!("{line} granite.geojson --attribute k")).succeeds();
    let half = Vec::from_iter((0..size.cells()).map(|cell| if cell % 40 < 20 { 7.0 } else { 0.0 }));
    let (expected, _) = case.among(&Device::cpu(), &half, 300.0, geometry, Precision::Auto)?;
    assert_close(&expected, &read_band(folder.path("out.tif"), 1)?.values, |_| 0.0);

    rocks[45] = -9999.0;
    fixture.write(folder.path("rocks.tif"), &rocks)?;
    folder.refuses(&format!("{line} rocks.tif"), 1, &["rocks.tif", "column 5, row 1", "nodata"]);
    fixture.write(folder.path("rocks.tif"), &vec![0_u8; size.cells()])?;
    folder.run(&format!("{line} rocks.tif")).warns(&["no heat flows"]);
    Ok(())
}
