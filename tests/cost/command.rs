//! `rasterkern cost`.

use rasterkern::{Device, Size};
use serde_json::json;

use super::{cells, rough, serpentine};
use crate::support::{Fixture, Folder, Outcome, Suite, assert_cells, read_band};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(the_memory_changes_no_result);
    suite.once(each_cell_knows_its_source_and_the_way_there);
    suite.once(vectors_are_sources_and_barriers);
    suite.once(a_geopackage_loses_nothing_unnoticed);
    suite.once(a_walk_is_limited_by_a_time);
    suite.once(lost_places_are_named);
    suite.once(a_globe_wraps_or_is_said_not_to);
    suite.once(mistakes_are_refused);
}

fn values(folder: &Folder, name: &str) -> Outcome<Vec<f64>> {
    Ok(read_band(folder.path(name), 1)?.values)
}

fn the_memory_changes_no_result(device: &Device) -> Outcome {
    let (folder, size) = (Folder::new(), Size::new(60, 150));
    let fixture = Fixture::new(size);
    let winding = serpentine(Size::new(size.height, size.width));
    fixture.write(folder.path("rough.tif"), &rough(size, 1))?;
    fixture.write(
        folder.path("winding.tif"),
        &cells(size, |[x, y]| if x < 9 { winding[x * size.height + y] } else { f32::NAN }),
    )?;
    fixture.write(folder.path("dem.tif"), &cells(size, |[x, y]| (x * y % 37) as i16))?;
    fixture.write(
        folder.path("sources.tif"),
        &cells(size, |[x, y]| {
            if (x * 7 + y * 13) % 701 == 0 || (y == 40 && x > 50) { y as i16 - 77 } else { 0 }
        }),
    )?;
    for inputs in [
        "rough.tif --sources sources.tif",
        "rough.tif --sources sources.tif --method graph --max-cost 2000",
        "rough.tif --from-cell 0,0 --from-cell 9,120 --elevation dem.tif --walk",
        "winding.tif --from-cell 0,0",
    ] {
        let run = |name: &str, device: &Device, memory: &str| {
            let outputs = format!(
                "-o {name}.tif --nearest-value {name}-v.tif --direction {name}-d.tif --path {name}.json"
            );
            folder.run_on(device, &format!("cost {inputs} --to-cell 8,149 --to-cell 4,70 {outputs} {memory} --overwrite --json")).report()
        };
        let (whole, cut) = (run("a", &Device::cpu(), ""), run("b", device, "--memory 185K"));
        assert!(whole["strips"] == 1 && cut["strips"].as_u64() > Some(3), "{cut}");
        assert_eq!(whole["reached_cells"], cut["reached_cells"]);
        for end in [".tif", "-v.tif", "-d.tif"] {
            assert_cells(
                &values(&folder, &format!("b{end}"))?,
                &values(&folder, &format!("a{end}"))?,
                |a, b| a == b || (a.is_nan() && b.is_nan()),
            );
        }
        assert_cells(&values(&folder, "b-v.tif")?, &values(&folder, "b.tif")?, |value, cost| {
            value.is_nan() == cost.is_nan()
        });
        let features = |name| {
            Outcome::Ok(serde_json::from_slice::<serde_json::Value>(&std::fs::read(folder.path(name))?)?["features"].take())
        };
        assert_eq!(features("a.json")?, features("b.json")?);
    }
    Ok(())
}

fn each_cell_knows_its_source_and_the_way_there() -> Outcome {
    let (folder, size, sources) =
        (Folder::new(), Size::new(200, 160), [[30.0, 40.0], [170.0, 95.0]]);
    Fixture::new(size).write(folder.path("grid.tif"), &vec![0_u8; size.cells()])?;
    let line = "cost 2 --like grid.tif --from-cell 30,40 --from-cell 170,95 -o out.tif --nearest-value v.tif --direction d.tif";
    folder.run("cost 2 --like grid.tif --from-cell 30,40 --from-cell 170,95 --to-cell 150,9 --path p.json -o new.tif").succeeds();
    let paths: serde_json::Value = serde_json::from_slice(&std::fs::read(folder.path("p.json"))?)?;
    assert_eq!(paths["features"][0]["properties"]["source"], 2.0);
    folder.run(line).succeeds_without_warning();
    let [costs, numbers, bearings] =
        ["out.tif", "v.tif", "d.tif"].map(|name| values(&folder, name));
    let (costs, numbers, bearings) = (costs?, numbers?, bearings?);
    for (index, [x, y]) in cells(size, |cell| cell.map(|it| it as f64)).into_iter().enumerate() {
        let ways = sources.map(|[to_x, to_y]| [to_x - x, y - to_y]);
        let [first, second] = ways.map(|[east, north]| east.hypot(north));
        assert!((costs[index] - 60.0 * first.min(second)).abs() <= 0.01 * costs[index]);
        if (first - second).abs() > 2.0 && costs[index] > 0.0 {
            let nearer = usize::from(second < first);
            assert_eq!(numbers[index], 1.0 + nearer as f64, "at {x}, {y}");
            let off = (bearings[index] - ways[nearer][0].atan2(ways[nearer][1]).to_degrees()
                + 180.0)
                .rem_euclid(360.0)
                - 180.0;
            assert!(off.abs() < 6.0, "{off}° at {x}, {y}");
        }
    }
    Ok(())
}

fn write_layer(folder: &Folder, name: &str, kind: &str, shapes: &[serde_json::Value]) -> Outcome {
    let feature = |(index, shape)| json!({ "type": "Feature", "properties": { "n": index }, "geometry": { "type": kind, "coordinates": shape } });
    let crs = json!({ "type": "name", "properties": { "name": "EPSG:32618" } });
    let layer = json!({ "type": "FeatureCollection", "crs": crs, "features": Vec::from_iter(shapes.iter().enumerate().map(feature)) });
    Ok(std::fs::write(folder.path(name), layer.to_string())?)
}

fn vectors_are_sources_and_barriers() -> Outcome {
    let folder = Folder::new();
    Fixture::new(Size::new(6, 1)).write(folder.path("grid.tif"), &[0_u8; 6])?;
    write_layer(
        &folder,
        "wells.json",
        "Point",
        &[500_015, 500_165, 600_000].map(|x| json!([x, 4_899_985])),
    )?;
    write_layer(
        &folder,
        "fence.json",
        "LineString",
        &[json!([[500_135, 4_900_100], [500_135, 4_899_000]])],
    )?;
    let line = "cost 0.5 --like grid.tif --sources wells.json --attribute n --barriers fence.json -o out.tif --nearest-value v.tif";
    folder.run(line).warns(&["1 source(s) of wells.json", "feature 2"]);
    assert_eq!(format!("{:?}", values(&folder, "out.tif")?), "[0.0, 15.0, 30.0, 45.0, NaN, 0.0]");
    assert_eq!(format!("{:?}", values(&folder, "v.tif")?), "[0.0, 0.0, 0.0, 0.0, NaN, 1.0]");
    let line = "cost 1 --like grid.tif --from-cell 2,0 --barriers fence.json --to wells.json --path p.gpkg -o new.tif --json";
    let run = folder.run(line);
    run.warns(&["1 destination(s) are not reached", "feature 1"]);
    run.warns(&["off the grid", "feature 2"]);
    assert_eq!(run.report()["paths"], 1);
    folder.refuses(
        "cost 1 --like grid.tif --from-cell 2,0 --to fence.json --path q.gpkg -o bad.tif",
        1,
        &["must be points"],
    );
    let layer = |name| {
        format!(
            "<OGRVRTLayer name='{name}'><SrcDataSource>{name}.json</SrcDataSource></OGRVRTLayer>"
        )
    };
    let both = format!("<OGRVRTDataSource>{}{}</OGRVRTDataSource>", layer("wells"), layer("fence"));
    std::fs::write(folder.path("both.vrt"), both)?;
    let line = "cost 1 --like grid.tif --sources both.vrt --to both.vrt --path q.gpkg -o bad.tif";
    folder.refuses(line, 1, &["pick one with --layer"]);
    folder.refuses(&format!("{line} --layer wells"), 1, &["pick one in an OGR VRT"]);
    folder.refuses(
        "cost fence.json --like grid.tif --from-cell 2,0 -o bad.tif",
        2,
        &["vector file", "calc"],
    );
    Ok(())
}

fn a_geopackage_loses_nothing_unnoticed() -> Outcome {
    let folder = Folder::new();
    Fixture::new(Size::new(6, 1)).write(folder.path("grid.tif"), &[0_u8; 6])?;
    let line = |path| {
        format!(
            "cost 1 --like grid.tif --from-cell 0,0 --to-cell 5,0 -o out.tif --overwrite --path {path}"
        )
    };
    for _ in 0..2 {
        folder.run(&line("roads.gpkg")).succeeds_without_warning();
    }
    std::fs::rename(folder.path("roads.gpkg"), folder.path("project.gpkg"))?;
    let before = std::fs::read(folder.path("project.gpkg"))?;
    folder.refuses(&line("project.gpkg"), 1, &["lose 'roads'"]);
    assert_eq!(std::fs::read(folder.path("project.gpkg"))?, before);

    let raster = |name| folder.run(&format!("add grid.tif 0 --overwrite -o {name}.gpkg"));
    raster("project").warns(&["lose 'roads'"]);
    assert!(!raster("project").stderr.contains("replaced whole"));
    folder.refuses(&line("project.gpkg"), 1, &["lose 'project'"]);
    std::fs::rename(folder.path("project.gpkg"), folder.path("other.gpkg"))?;
    raster("other").warns(&["lose 'project'"]);
    Ok(())
}

fn a_walk_is_limited_by_a_time() -> Outcome {
    let folder = Folder::new();
    Fixture::new(Size::new(6, 1)).write(folder.path("dem.tif"), &[0_u8; 6])?;
    let line = "cost 1 --elevation dem.tif --from-cell 0,0 --max-cost 1min -o out.tif";
    folder.refuses(line, 2, &["--walk"]);
    // A cell of 30 m takes 21.4 s.
    assert_eq!(folder.run(&format!("{line} --walk --json")).report()["reached_cells"], 3);
    Ok(())
}

fn lost_places_are_named() -> Outcome {
    let folder = Folder::new();
    Fixture { nodata: Some(9.0), ..Fixture::new(Size::new(4, 1)) }
        .write(folder.path("in.tif"), &[1_u8, 1, 9, 1])?;
    let run = folder.run("cost in.tif --from-cell 0,0 --from-cell 2,0 --from-cell -7,0 --to-cell 3,0 --path p.fgb -o out.tif");
    run.warns(&["1 source cell(s) lie on a barrier", "column 2, row 0"]);
    run.warns(&["1 source(s) lie off the grid", "number 3, at -7,0"]);
    run.warns(&["not reached", "number 1, at 3,0"]);
    folder.refuses(
        "cost in.tif --from-cell 2,0 -o new.tif",
        1,
        &["column 2, row 0", "no other is left"],
    );
    folder.refuses(
        "cost in.tif --from 4899985,500015 -o new.tif",
        1,
        &["4899985,500015", "No other is left", "not in degrees"],
    );
    Ok(())
}

fn a_globe_wraps_or_is_said_not_to() -> Outcome {
    let folder = Folder::new();
    for (name, width, step) in [("rounded.tif", 1080, 0.3333), ("closed.tif", 361, 1.0)] {
        let transform = Some([0.0, step * 1.0001, 0.0, 0.5, 0.0, -1.0]);
        Fixture { transform, crs: Some("EPSG:4326"), ..Fixture::new(Size::new(width, 1)) }
            .write(folder.path(name), &vec![1_u8; width])?;
    }
    folder.run("cost rounded.tif --from-lonlat 0,0 -o out.tif").succeeds_without_warning();
    let costs = values(&folder, "out.tif")?;
    assert_eq!([costs[0], costs[1079]], [0.0, costs[1]]);
    folder.run("cost closed.tif --from-cell 0,0 -o new.tif").warns(&["spans 361", "crop"]);
    Ok(())
}

fn mistakes_are_refused() -> Outcome {
    let folder = Folder::new();
    Fixture::new(Size::new(300, 40)).write(
        folder.path("in.tif"),
        &cells(Size::new(300, 40), |cell| if cell == [5, 7] { -1_i16 } else { 1 }),
    )?;
    Fixture { crs: Some("+proj=laea +lat_0=44 +lon_0=-71"), ..Fixture::new(Size::new(2, 2)) }
        .write(folder.path("own.tif"), &[1_u8; 4])?;
    for (line, status, words) in [
        ("own.tif --from-cell 0,0 --to-cell 1,1 --path p.geojson", 1, "no code"),
        ("in.tif --from-cell 0,0", 1, "negative at column 5, row 7"),
        ("in.tif", 2, "--sources"),
        ("-1 --like in.tif --from-cell 0,0", 2, "friction cannot be -1"),
        ("1 --from-cell 0,0", 2, "--like"),
        ("1 --like in.tif --from-cell 0,0 --walk", 2, "--elevation"),
        ("1 --like in.tif --from-cell 0,0 --max-cost -1", 2, "0 or more"),
        ("1 --like in.tif --from-cell 0,0 --to-cell 1,1", 2, "--path"),
        ("1 --like in.tif --from-cell 0,0 --to-cell 1,1 --path p.txt", 1, ".gpkg"),
        ("1 --like in.tif --from-cell 0,0 --memory 100K", 1, "memory"),
    ] {
        folder.refuses(&format!("cost {line} -o out.tif"), status, &[words]);
    }
    Ok(())
}
