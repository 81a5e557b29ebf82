//! The solver's promises: its tolerance, its pace, and the same bits every time.

use rasterkern::{Device, Error, FillOptions, GeoTransform, Geometry, Point, Raster, Surface};

use super::{METHODS, ROUNDING, Terrain, in_disc, options, reference, square};
use crate::support::{
    Need, Outcome, Suite, assert_cells, assert_close, assert_identical, public_raster,
};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(what_cannot_be_filled_is_an_error);
    suite.once(the_tolerance_bounds_the_error);
    suite.once(iterations_do_not_grow_with_a_voids_width);
    suite.once(voids_at_the_poles_converge);
    suite.once(threads_do_not_change_the_result);
    suite.needing(&[Need::Data, Need::RealGpu], |suite| {
        suite.on_gpu(real_tiles_are_alike_on_both_devices)
    });
    suite.needing(&[Need::Data], |suite| suite.once(smooth_does_not_shoot_off_at_a_coast));
}

fn what_cannot_be_filled_is_an_error(device: &Device) -> Outcome {
    let message = |terrain: &Terrain, change: fn(&mut FillOptions)| {
        let mut options = FillOptions::default();
        change(&mut options);
        terrain.fill(device, &options).map(|(_, report)| report).unwrap_err().to_string()
    };
    for empty in [Terrain::new(1, 1, |_, _, _| true), Terrain::new(33, 5, |_, _, _| true)] {
        assert!(message(&empty, |_| ()).contains("every cell is missing"));
        assert!(
            message(&empty, |options| options.enclosed_only = true)
                .contains("every cell is missing")
        );
    }
    let mut terrain = Terrain::new(20, 20, |x, y, _| in_disc(x, y, [10, 10, 4]));
    assert!(message(&terrain, |options| options.tolerance = 0.0).contains("tolerance cannot be 0"));
    assert!(
        message(&terrain, |options| options.tolerance = f64::NAN).contains("tolerance cannot be")
    );
    assert!(
        message(&terrain, |options| options.geometry = Geometry::planar(0.0, 1.0))
            .contains("no width")
    );

    assert!(
        message(&terrain, |options| options.max_distance = Some(-1.0)).contains("cannot be -1")
    );
    let past_a_pole = |options: &mut FillOptions| {
        options.geometry = Geometry { surface: Surface::WGS84, ..Geometry::planar(30.0, 30.0) };
    };
    assert!(message(&terrain, past_a_pole).contains("past a pole"));

    // Rounding errors are far above this, though the iteration's own residual falls below it.
    let mut exacting = FillOptions::default();
    exacting.tolerance = 1e-18;
    let outcome = terrain.fill(device, &exacting);
    assert!(matches!(outcome, Err(Error::NotConverged { iterations: ..200, .. })), "{outcome:?}");

    for absurd in [f32::INFINITY, -3.4e38] {
        terrain.cells[10 * 20 + 5] = absurd;
        assert!(message(&terrain, |_| ()).contains("column 5, row 10"));
    }
    Ok(())
}

fn the_tolerance_bounds_the_error() -> Outcome {
    // Far from its rim, a long void has a tiny residual however wrong it is.
    let long = Terrain::new(6, 3000, |_, y, _| y % 1400 > 1);
    let sparse = Terrain::new(60, 90, |_, _, chance| chance > 0.002);
    for terrain in [long, sparse] {
        for method in METHODS {
            let exact = reference::solve(
                terrain.size,
                &terrain.cells,
                &vec![false; terrain.cells.len()],
                method,
                square,
            );
            for tolerance in [1000.0, 10.0, 1.0, 0.1, 0.001] {
                let mut options = options(method);
                options.tolerance = tolerance;
                let (filled, report) = terrain.fill(&Device::cpu(), &options)?;
                assert!(report.error <= tolerance);
                assert_close(&filled, &exact, |_| report.error + ROUNDING);
            }
        }
    }
    Ok(())
}

fn iterations_do_not_grow_with_a_voids_width() -> Outcome {
    for radius in [8, 40, 200] {
        let side = 2 * radius + 9;
        let terrain =
            Terrain::new(side, side, |x, y, _| in_disc(x, y, [side / 2, side / 2, radius]));
        for method in METHODS {
            let (_, report) = terrain.fill(&Device::cpu(), &options(method))?;
            assert!(report.iterations <= 12, "{method:?}, radius {radius}: {report:?}");
        }
    }
    Ok(())
}

fn voids_at_the_poles_converge() -> Outcome {
    let terrain = Terrain::new(360, 181, |_, y, _| !(30..146).contains(&y));
    for method in METHODS {
        let mut options = options(method);
        let transform = GeoTransform::north_up(Point::new(-180.0, 90.5), 1.0, 1.0);
        options.geometry = Geometry { transform, surface: Surface::WGS84 };
        let (filled, report) = terrain.fill(&Device::cpu(), &options)?;
        assert!(report.iterations <= 50, "{method:?}: {report:?}");
        options.tolerance /= 100.0;
        assert_cells(&filled, &terrain.fill(&Device::cpu(), &options)?.0, |a, b| {
            (a - b).abs() <= 0.01
        });
    }
    Ok(())
}

fn threads_do_not_change_the_result() -> Outcome {
    let terrain = Terrain::new(260, 167, |_, y, chance| y < 140 || chance < 0.2);
    let on = |threads| -> Result<_, Box<dyn std::error::Error>> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        Ok(pool.install(|| terrain.fill(&Device::cpu(), &FillOptions::default()))?)
    };
    let (alone, together) = (on(1)?, on(3)?);
    assert_identical(&together.0, &alone.0);
    assert_eq!(together.1, alone.1);
    Ok(())
}

fn tile(name: &str) -> rasterkern::Result<(Terrain, Geometry)> {
    let raster = Raster::open(public_raster(name))?;
    Ok((
        Terrain { size: raster.size(), cells: raster.read(&Device::cpu(), 1)?.into_vec()? },
        raster.geometry(),
    ))
}

/// Filled values stay within the valid ones' range, widened by a tenth.
fn assert_in_range(terrain: &Terrain, filled: &[f32]) {
    let valid = || terrain.cells.iter().copied();
    let (least, greatest) = (valid().fold(f32::MAX, f32::min), valid().fold(f32::MIN, f32::max));
    let margin = (greatest - least) / 20.0;
    assert_cells(filled, filled, |cell, _| (least - margin..=greatest + margin).contains(&cell));
}

fn real_tiles_are_alike_on_both_devices(gpu: &Device) -> Outcome {
    for name in ["N42E001.hgt.zip", "N48W125.hgt.zip"] {
        let (terrain, geometry) = tile(name)?;
        for method in METHODS {
            let mut options = options(method);
            options.geometry = geometry;
            let (filled, report) = terrain.fill(gpu, &options)?;
            assert_in_range(&terrain, &filled);
            for device in [gpu, &Device::cpu()] {
                let (again, same_report) = terrain.fill(device, &options)?;
                assert_identical(&again, &filled);
                assert_eq!(same_report, report);
            }
        }
    }
    Ok(())
}

/// The rows where the void northern half of a tile meets land and sea, which is where it could.
fn smooth_does_not_shoot_off_at_a_coast() -> Outcome {
    let (Terrain { size, cells }, mut geometry) = tile("N48W125.hgt.zip")?;
    let (top, rows) = (1740, 120);
    geometry.transform.origin.y += top as f64 * geometry.transform.row_step.y;
    let cells = cells[top * size.width..][..rows * size.width].to_vec();
    let terrain = Terrain { size: rasterkern::Size::new(size.width, rows), cells };
    let mut options = FillOptions::default();
    options.geometry = geometry;
    assert_in_range(&terrain, &terrain.fill(&Device::cpu(), &options)?.0);
    Ok(())
}
