//! `distance` and `slant_distance`, against plain f64 arithmetic and GeographicLib.

mod command;

use rasterkern::{
    Device, DistanceOptions, Error, GeoTransform, Geometry, Grid, Origin, Point, Size, Surface,
    distance, slant_distance,
};

use crate::support::ground::{Reference, centre, ellipsoid, globe, rotated};
use crate::support::{AWKWARD_SIZES, Outcome, Suite, assert_close, assert_identical};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(planar_distance_from_the_centre_cell);
    suite.on_each_device(any_affine_grid_is_measured_in_metres);
    suite.on_each_device(geodesics_match_geographiclib_everywhere);
    suite.on_each_device(geodesics_match_near_the_antipode);
    suite.on_each_device(geodesics_match_at_every_scale);
    suite.on_each_device(the_origins_cell_is_exactly_zero);
    suite.on_each_device(slant_is_the_straight_line_in_space);
    suite.once(impossible_geometry_and_origins_are_errors);
    command::register(suite);
}

/// A tenth of the promised 1e-6, and f32's own rounding.
const GEODESIC_ERROR: f64 = 2e-7;
const FLATTENINGS: [f64; 4] = [1.0 / 298.257_223_563, 0.0, 1.0 / 169.9, 0.098];

fn from_point(geometry: Geometry, point: Point) -> DistanceOptions {
    let mut options = DistanceOptions::new(geometry);
    options.origin = Origin::Point(point);
    options
}

/// Checks the distances from `origin` against the reference, and against the CPU's bits.
fn check(device: &Device, size: Size, options: DistanceOptions, origin: Point) -> Outcome {
    let reference = Reference::new(options.geometry.surface);
    let expected: Vec<f64> = (0..size.cells())
        .map(|index| reference.distance(origin, centre(options.geometry, size, index)))
        .collect();
    let actual = distance(device, size, &options)?.to_vec()?;
    match options.geometry.surface {
        Surface::Plane { .. } => assert_close(&actual, &expected, |metres| 1e-7 * metres + 1e-8),
        _ => assert_close(&actual, &expected, |metres| GEODESIC_ERROR * metres + 1e-6),
    }
    assert_identical(&actual, &distance(&Device::cpu(), size, &options)?.to_vec()?);
    Ok(())
}

fn planar_distance_from_the_centre_cell(device: &Device) -> Outcome {
    let geometry = Geometry::planar(30.0, 30.0);
    for size in AWKWARD_SIZES.into_iter().chain([Size::new(2, 9), Size::new(70_001, 2)]) {
        let origin = centre(geometry, size, size.height / 2 * size.width + size.width / 2);
        check(device, size, DistanceOptions::new(geometry), origin)?;
    }
    Ok(())
}

fn any_affine_grid_is_measured_in_metres(device: &Device) -> Outcome {
    let mut random = fastrand::Rng::with_seed(1);
    for case in 0..40 {
        let size = Size::new(random.usize(1..70), random.usize(1..70));
        let mut point = |reach: f64| {
            Point::new(reach * (random.f64() * 2.0 - 1.0), reach * (random.f64() * 2.0 - 1.0))
        };
        let transform =
            GeoTransform { origin: point(1e5), column_step: point(50.0), row_step: point(50.0) };
        let surface = Surface::Plane { metres_per_unit: [1.0, 0.3048][case % 2] };
        let near = point(3000.0);
        let origin = Point::new(transform.origin.x + near.x, transform.origin.y + near.y);
        check(device, size, from_point(Geometry { transform, surface }, origin), origin)?;
    }
    Ok(())
}

fn geodesics_match_geographiclib_everywhere(device: &Device) -> Outcome {
    let origins = [(0., 0.), (0., 90.), (33., -90.), (-180., 45.), (359.5, -0.001), (12.3, 89.99)];
    for flattening in FLATTENINGS {
        // Centres on both poles, the equator and both ends of the longitudes from 0 to 360.
        let transform = GeoTransform::north_up(Point::new(-2.5, 92.5), 5.0, 5.0);
        let geometry = Geometry { transform, surface: ellipsoid(flattening) };
        for origin in origins.map(|(x, y)| Point::new(x, y)) {
            check(device, Size::new(73, 37), from_point(geometry, origin), origin)?;
        }
    }
    let grads = Surface::Ellipsoid { semi_major: 6e6, flattening: 0.0034, degrees_per_unit: 0.9 };
    let (transform, origin) = (rotated(0.5, 0.3, 25.0).transform, Point::new(3.0, 50.0));
    check(
        device,
        Size::new(70, 50),
        from_point(Geometry { transform, surface: grads }, origin),
        origin,
    )
}

fn geodesics_match_near_the_antipode(device: &Device) -> Outcome {
    for flattening in FLATTENINGS {
        for latitude in [0.0_f64, 1e-7, 0.4, 30.0, -61.0, 89.5] {
            for step in [1e-5, 0.03, 0.7] {
                let top = (20.5 * step - latitude).clamp(41.0 * step - 90.0, 90.0);
                let corner = Point::new(180.0 - 20.5 * step, top);
                let transform = GeoTransform::north_up(corner, step, step);
                let geometry = Geometry { transform, surface: ellipsoid(flattening) };
                let origin = Point::new(0.0, latitude);
                check(device, Size::new(23, 41), from_point(geometry, origin), origin)?;
            }
        }
    }
    Ok(())
}

fn geodesics_match_at_every_scale(device: &Device) -> Outcome {
    let mut random = fastrand::Rng::with_seed(2);
    for case in 0..160 {
        let step = 10_f64.powf(0.5 - 8.0 * random.f64().powi(2));
        let top = 90.0 - (180.0 - 24.0 * step) * random.f64();
        let mut geometry = globe(360.0 * random.f64(), top, step);
        geometry.surface = ellipsoid(FLATTENINGS[case % 4]);
        let (size, corner) = (Size::new(30, 24), geometry.transform.origin);
        let origin = Point::new(corner.x + step * random.f64(), top - 24.0 * step * random.f64());
        check(device, size, from_point(geometry, origin), origin)?;
    }
    Ok(())
}

fn the_origins_cell_is_exactly_zero(device: &Device) -> Outcome {
    for geometry in [globe(-72.0004, 45.0004, 1.0 / 1200.0), rotated(0.1, 0.7, 33.0)] {
        let cells = distance(device, Size::new(9, 7), &DistanceOptions::new(geometry))?.to_vec()?;
        assert_eq!(cells[3 * 9 + 4], 0.0);
    }
    Ok(())
}

fn slant_is_the_straight_line_in_space(device: &Device) -> Outcome {
    let mut random = fastrand::Rng::with_seed(3);
    let size = Size::new(67, 35);
    let mut elevations: Vec<f32> = (0..size.cells()).map(|_| 4000.0 * random.f32()).collect();
    elevations[70] = f32::NAN;
    for geometry in [rotated(10.0, 30.0, 60.0), globe(6.0, 46.0, 1e-3), globe(0.0, 88.0, 5.0)] {
        let (origin, reference) = (centre(geometry, size, 200), Reference::new(geometry.surface));
        let eye = reference.in_space(origin, 1234.5);
        let expected = elevations.iter().enumerate().map(|(index, &elevation)| {
            let point = reference.in_space(centre(geometry, size, index), elevation.into());
            (0..3).map(|axis| (point[axis] - eye[axis]).powi(2)).sum::<f64>().sqrt()
        });
        let on = |device| {
            let elevations = Grid::from_slice(device, size, &elevations)?;
            slant_distance(&elevations, 1234.5, &from_point(geometry, origin))?.to_vec()
        };
        assert_close(&on(device)?, &expected.collect::<Vec<_>>(), |metres| 1e-7 * metres + 1e-6);
        assert_identical(&on(device)?, &on(&Device::cpu())?);
    }
    Ok(())
}

fn impossible_geometry_and_origins_are_errors() -> Outcome {
    let (plane, anywhere) = (Geometry::planar(1.0, 1.0), Point::new(0.0, 0.0));
    let asteroid = Geometry { surface: ellipsoid(0.6), ..globe(0.0, 0.0, 1.0) };
    for (geometry, origin, cause) in [
        (Geometry::planar(0.0, 1.0), anywhere, "no usable area"),
        (Geometry::planar(f64::NAN, 1.0), anywhere, "no usable area"),
        (Geometry::planar(1e30, 1.0), anywhere, "no usable area"),
        (globe(0.0, 4_000_000.0, 30.0), anywhere, "past a pole"),
        (asteroid, anywhere, "flattening"),
        (globe(0.0, 10.0, 1.0), Point::new(45.0, 120.0), "longitude comes first"),
        (plane, Point::new(f64::NAN, 0.0), "finite"),
        (plane, Point::new(0.0, 1e300), "nearer"),
    ] {
        let outcome = distance(&Device::cpu(), Size::new(3, 3), &from_point(geometry, origin));
        let error: Error = outcome.expect_err(cause);
        assert!(error.to_string().contains(cause), "{error}");
    }
    Ok(())
}
