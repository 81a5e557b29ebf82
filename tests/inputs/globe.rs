//! Where maps tear: at the poles, at the antimeridian, and far from a projection's middle.

use gdal::spatial_ref::{CoordTransform, SpatialRef};
use rasterkern::Size;
use serde_json::json;

use crate::support::{Fixture, Folder, Outcome, Suite, read_band};

pub fn register(suite: &mut Suite) {
    suite.once(no_cell_is_lost_between_a_globe_and_a_map);
    suite.once(a_globe_covers_any_grid_and_has_no_union_with_it);
    suite.once(features_are_found_at_any_longitude);
    suite.once(distant_features_stay_off_a_projected_grid);
}

const DEGREES: &str = "+proj=longlat +datum=WGS84";

fn upright(crs: &'static str, [left, top]: [f64; 2], cell: f64, size: Size) -> Fixture {
    Fixture {
        crs: Some(crs),
        transform: Some([left, cell, 0.0, top, 0.0, -cell]),
        ..Fixture::new(size)
    }
}

fn globe(west: f64) -> Fixture {
    upright("EPSG:4326", [west, 90.0], 0.5, Size::new(720, 360))
}

fn spatial_ref(crs: &str) -> Outcome<SpatialRef> {
    Ok(SpatialRef::from_definition(if crs == "EPSG:4326" { DEGREES } else { crs })?)
}

/// The centres of its cells in another CRS; infinite where that has no such place.
fn centres(grid: Fixture, crs: &str) -> Outcome<Vec<[f64; 2]>> {
    let ([left, cell, _, top, ..], width) =
        (grid.transform.ok_or("no transform")?, grid.size.width);
    let onto = CoordTransform::new(&spatial_ref(grid.crs.ok_or("no CRS")?)?, &spatial_ref(crs)?)?;
    let centre = |index: usize| {
        (left + cell * ((index % width) as f64 + 0.5), top - cell * ((index / width) as f64 + 0.5))
    };
    let (mut x, mut y): (Vec<_>, Vec<_>) = (0..grid.size.cells()).map(centre).unzip();
    gdal::config::set_error_handler(|_, _, _| {});
    onto.transform_coords(&mut x, &mut y, &mut []).ok();
    Ok(x.into_iter().zip(y).map(<[f64; 2]>::from).collect())
}

fn no_cell_is_lost_between_a_globe_and_a_map() -> Outcome {
    let folder = Folder::new();
    let polar = upright("EPSG:3413", [-1.5e6, 1.7e6], 1e4, Size::new(300, 300));
    let utm = upright("EPSG:32618", [2e5, 5.2e6], 2e3, Size::new(300, 300));
    let astride = upright("EPSG:32660", [5e5, 6.2e6], 2e3, Size::new(300, 300));
    for (from, onto) in [polar, utm, astride]
        .into_iter()
        .flat_map(|map| [(map, globe(-180.0)), (globe(-180.0), map)])
    {
        let latitudes = |grid| {
            centres(grid, DEGREES).map(|all| Vec::from_iter(all.iter().map(|it| it[1] as f32)))
        };
        from.write(folder.path("in.tif"), &latitudes(from)?)?;
        onto.write(folder.path("grid.tif"), &vec![0_u8; onto.size.cells()])?;
        let [left, cell, _, top, ..] = from.transform.ok_or("no transform")?;
        // How many of its cells a place is within the raster. A globe has no sides.
        let depth = |[x, y]: [f64; 2]| match ([(x - left) / cell, (top - y) / cell], from.size) {
            _ if from.crs == Some("EPSG:4326") => f64::INFINITY,
            ([x, y], Size { width, height }) => {
                x.min(y).min(width as f64 - x).min(height as f64 - y)
            }
        };
        let (places, truth) = (centres(onto, from.crs.ok_or("no CRS")?)?, latitudes(onto)?);
        for method in ["nearest", "bilinear", "cubic", "average"] {
            let line = format!(
                "calc a a=in.tif --like grid.tif --resample {method} -o out.tif --overwrite"
            );
            folder.run(&line).succeeds_without_warning();
            let values = read_band(folder.path("out.tif"), 1)?.values;
            for ((&place, &truth), value) in places.iter().zip(&truth).zip(values) {
                let is_right = match depth(place) {
                    40.0.. => (value - f64::from(truth)).abs() < 0.5,
                    -40.0.. => true,
                    _ => value.is_nan(),
                };
                assert!(
                    is_right,
                    "{:?} on {:?}, {method}: {value} at {place:?}, not {truth}",
                    from.crs, onto.crs
                );
            }
        }
    }
    Ok(())
}

fn a_globe_covers_any_grid_and_has_no_union_with_it() -> Outcome {
    let (folder, globe) = (Folder::new(), globe(-180.0));
    globe.write(folder.path("globe.tif"), &vec![5_u8; globe.size.cells()])?;
    Fixture::new(Size::new(2, 1)).write(folder.path("map.tif"), &[1_u8, 2])?;
    let line = "add map.tif globe.tif --resample bilinear -o out.tif --extent";
    folder.refuses(&format!("{line} union"), 1, &["globe.tif", "round the globe"]);
    folder.run(&format!("{line} intersect")).succeeds();
    assert_eq!(read_band(folder.path("out.tif"), 1)?.values, [6.0, 7.0]);
    Ok(())
}

/// The cells that polygons with these opposite corners take.
fn burn(grid: Fixture, code: u32, boxes: &[[f64; 4]]) -> Outcome<Vec<f64>> {
    let folder = Folder::new();
    let feature = |&[left, bottom, right, top]: &[f64; 4]| {
        let ring = [[left, bottom], [right, bottom], [right, top], [left, top], [left, bottom]];
        json!({ "type": "Feature", "properties": {}, "geometry": { "type": "Polygon", "coordinates": [ring] } })
    };
    let crs = json!({ "type": "name", "properties": { "name": format!("EPSG:{code}") } });
    let layer = json!({ "type": "FeatureCollection", "crs": crs, "features": Vec::from_iter(boxes.iter().map(feature)) });
    std::fs::write(folder.path("in.json"), layer.to_string())?;
    grid.write(folder.path("grid.tif"), &vec![0_u8; grid.size.cells()])?;
    folder.run("calc a a=in.json --like grid.tif -o out.tif").succeeds_without_warning();
    Ok(read_band(folder.path("out.tif"), 1)?.values)
}

fn features_are_found_at_any_longitude() -> Outcome {
    let count = |cells: Vec<f64>| cells.iter().sum::<f64>();
    let mut astride = Vec::new();
    for west in [-180.0, 0.0] {
        let boxes = [[-75.0, 40.0, -70.0, 45.0], [-5.0, 0.0, 5.0, 5.0], [175.0, 0.0, 185.0, 5.0]];
        assert_eq!(count(burn(globe(west), 4326, &boxes)?), 500.0);
        astride.push(count(burn(globe(west), 32660, &[[6e5, 5.6e6, 9e5, 5.9e6]])?));
    }
    assert!(astride[0] == astride[1] && (30.0..60.0).contains(&astride[0]), "{astride:?}");
    Ok(())
}

fn distant_features_stay_off_a_projected_grid() -> Outcome {
    let grid = Fixture::new(Size::new(2, 1));
    // The grid's first column has its centre at 74.99981° W, and its second at 74.99944° W.
    let (half_a_continent, far_side) =
        ([-170.0, -10.0, -74.9996, 80.0], [60.0, -30.0, 150.0, 30.0]);
    assert_eq!(burn(grid, 4326, &[far_side, [-75.1, 44.0, -74.9996, 44.5]])?, [1.0, 0.0]);
    assert_eq!(burn(grid, 4326, &[half_a_continent])?, [1.0, 0.0]);
    assert_eq!(burn(grid, 4326, &[[-180.0, -90.0, 180.0, 90.0]])?, [1.0, 1.0]);
    Ok(())
}
