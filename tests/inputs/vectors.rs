//! Vector layers, against gdal_rasterize.

use rasterkern::{Device, Size};
use serde_json::{Value, json};

use super::assert_agree;
use crate::support::{Fixture, Folder, Need, Outcome, Run, Suite, read_band};

pub fn register(suite: &mut Suite) {
    suite.needing(&[Need::Program("gdal_rasterize"), Need::Program("ogr2ogr")], |suite| {
        suite.once(features_take_the_cells_that_gdal_rasterize_gives_them);
        suite.once(layers_without_a_crs_or_among_others_are_explained);
    });
    suite.on_each_device(features_are_targets_and_sources);
    suite.once(a_table_is_points_when_that_is_asked_for);
    suite.once(what_cannot_be_burnt_is_refused);
}

/// In UTM zone 18, as fixtures are.
fn write_layer(
    folder: &Folder,
    name: &str,
    features: impl IntoIterator<Item = (Value, Value)>,
) -> Outcome {
    let feature = |(geometry, properties)| json!({ "type": "Feature", "geometry": geometry, "properties": properties });
    let crs = json!({ "type": "name", "properties": { "name": "urn:ogc:def:crs:EPSG::32618" } });
    let layer = json!({ "type": "FeatureCollection", "crs": crs, "features": Vec::<Value>::from_iter(features.into_iter().map(feature)) });
    Ok(std::fs::write(folder.path(name), layer.to_string())?)
}

/// The coordinates of a place in a fixture's cells.
fn at(column: f64, row: f64) -> [f64; 2] {
    [500_000.0 + 30.0 * column, 4_900_000.0 - 30.0 * row]
}

fn point(column: f64, row: f64) -> Value {
    json!({ "type": "Point", "coordinates": at(column, row) })
}

fn features_take_the_cells_that_gdal_rasterize_gives_them() -> Outcome {
    let (folder, size, mut random) =
        (Folder::new(), Size::new(2300, 600), fastrand::Rng::with_seed(1));
    for (kind, touched) in [("Point", ""), ("LineString", "-at"), ("Polygon", "")] {
        let mut feature = |index: usize| {
            let [a, b, c] =
                [(); 3].map(|()| at(random.f64() * 2500.0 - 100.0, random.f64() * 800.0 - 100.0));
            let coordinates = match kind {
                "Point" => json!(a),
                "LineString" => json!([a, b, c]),
                _ => json!([[a, b, c, a]]),
            };
            (
                json!({ "type": kind, "coordinates": coordinates }),
                json!({ "height": index as f64 + 0.5, "kind": (["paved", "dirt"][index % 2]) }),
            )
        };
        write_layer(&folder, "in.json", Vec::from_iter((0..60).map(&mut feature)))?;
        Run::of(
            &mut folder.program("ogr2ogr", "-t_srs EPSG:4326 -overwrite -nln in in.gpkg in.json"),
        )
        .succeeds();
        for (input, ours, theirs, nodata) in [
            ("in.json", "", "-burn 1", None),
            (
                "in.gpkg",
                "--attribute height --where «kind = 'paved'» --memory 3M",
                "-a height -where «kind = 'paved'»",
                Some(0.0),
            ),
        ] {
            Fixture { nodata, ..Fixture::new(size) }
                .write(folder.path("theirs.tif"), &vec![0.0_f32; size.cells()])?;
            Run::of(
                &mut folder.program(
                    "gdal_rasterize",
                    &format!("-q {touched} {theirs} {input} theirs.tif"),
                ),
            )
            .succeeds();
            folder
                .run(&format!("calc a a={input} --like theirs.tif {ours} -o ours.tif --overwrite"))
                .succeeds_without_warning();
            assert_agree(&folder, ["ours.tif", "theirs.tif"], 0.0)?;
        }
    }
    Ok(())
}

fn features_are_targets_and_sources(device: &Device) -> Outcome {
    let folder = Folder::new();
    Fixture::new(Size::new(5, 1)).write(folder.path("grid.tif"), &[8.0_f32; 5])?;
    let wells = [
        (point(0.5, 0.5), json!({ "t": 0 })),
        (point(4.5, 0.5), json!({ "t": 40 })),
        (point(2.5, 0.5), json!({ "t": null })),
        (point(9.0, 0.5), json!({ "t": 1 })),
        (Value::Null, json!({ "t": 2 })),
    ];
    write_layer(&folder, "wells.geojson", wells)?;
    let values = |name| Ok::<_, gdal::errors::GdalError>(read_band(folder.path(name), 1)?.values);

    let run = folder.run_on(
        device,
        "proximity wells.geojson --like grid.tif --attribute t -o far.tif --nearest-value t.tif",
    );
    run.warns(&["1 feature(s)", "off the grid"]);
    run.warns(&["1 feature(s)", "no value for --attribute"]);
    assert_eq!(values("far.tif")?, [0.0, 30.0, 60.0, 30.0, 0.0]);
    assert_eq!([values("t.tif")?[1], values("t.tif")?[3]], [0.0, 40.0]);

    folder
        .run_on(
            device,
            "heat grid.tif --sources wells.geojson --attribute t --steps 500 -o warm.tif",
        )
        .succeeds();
    assert!(
        values("warm.tif")?
            .iter()
            .zip([0.0, 10.0, 20.0, 30.0, 40.0])
            .all(|(a, b)| (a - b).abs() < 1e-3)
    );
    folder.refuses(
        "heat grid.tif --sources wells.geojson --steps 1 -o new.tif",
        2,
        &["--attribute"],
    );

    folder.run_on(device, "add wells.geojson grid.tif -o sum.tif").succeeds();
    assert_eq!(values("sum.tif")?, [9.0, 8.0, 9.0, 8.0, 9.0]);
    Ok(())
}

fn layers_without_a_crs_or_among_others_are_explained() -> Outcome {
    let folder = Folder::new();
    Fixture::new(Size::new(2, 1)).write(folder.path("grid.tif"), &[0_u8; 2])?;
    write_layer(&folder, "in.json", [(point(0.5, 0.5), json!({}))])?;
    for line in
        ["bare.shp in.json", "two.gpkg in.json -nln roads", "-update two.gpkg in.json -nln rivers"]
    {
        Run::of(&mut folder.program("ogr2ogr", line)).succeeds();
    }
    std::fs::remove_file(folder.path("bare.prj"))?;
    folder.refuses("proximity bare.shp --like grid.tif -o out.tif", 1, &["no CRS", "--input-crs"]);
    folder.refuses(
        "proximity two.gpkg --like grid.tif -o out.tif",
        1,
        &["'roads'", "'rivers'", "--layer"],
    );
    folder.refuses(
        "proximity two.gpkg --like grid.tif --layer rails -o out.tif",
        1,
        &["no layer 'rails'", "'roads'"],
    );
    folder.refuses(
        "proximity two.gpkg --like grid.tif --layer roads --where «kind = 1» -o out.tif",
        1,
        &["--where"],
    );
    for input in ["bare.shp --input-crs EPSG:32618", "two.gpkg --layer rivers"] {
        folder
            .run(&format!("proximity {input} --like grid.tif -o out.tif --overwrite"))
            .succeeds_without_warning();
        assert_eq!(read_band(folder.path("out.tif"), 1)?.values, [0.0, 30.0]);
    }
    std::fs::remove_file(folder.path("bare.shx"))?;
    folder.refuses("proximity bare.shp --like grid.tif -o new.tif", 1, &["bare.shx"]);
    Ok(())
}

fn a_table_is_points_when_that_is_asked_for() -> Outcome {
    let folder = Folder::new();
    Fixture::new(Size::new(2, 1)).write(folder.path("grid.tif"), &[0_u8; 2])?;
    std::fs::write(
        folder.path("wells.csv"),
        "name,Longitude,Latitude,depth\nMill,-74.99944,44.2531,12\n",
    )?;
    let line = "calc a a=wells.csv --like grid.tif --input-crs EPSG:4326 -o out.tif --overwrite";
    folder.refuses(line, 1, &["as points", "--layer 'wells'"]);
    for (option, value) in [("--layer wells", 1.0), ("--attribute depth", 12.0)] {
        folder.run(&format!("{line} {option}")).succeeds_without_warning();
        assert_eq!(read_band(folder.path("out.tif"), 1)?.values[1], value);
    }
    Ok(())
}

fn what_cannot_be_burnt_is_refused() -> Outcome {
    let folder = Folder::new();
    Fixture::new(Size::new(2, 2)).write(folder.path("grid.tif"), &[0_u8; 4])?;
    write_layer(&folder, "in.json", [(point(0.5, 0.5), json!({ "name": "Mill" }))])?;
    write_layer(
        &folder,
        "round.json",
        [(
            json!({ "type": "LineString", "coordinates": [at(-1.0, 1.0), at(-1.0, -1.0), at(1.0, -1.0)] }),
            json!({}),
        )],
    )?;
    let line = |options| format!("proximity in.json --like grid.tif {options} -o out.tif");
    let text = std::fs::read(folder.path("in.json"))?;
    std::fs::write(folder.path("cut.geojson"), &text[..text.len() - 9])?;
    folder.refuses("proximity cut.geojson --like grid.tif -o out.tif", 1, &["damaged vector file"]);
    folder.refuses("proximity grid.tif --like in.json -o out.tif", 1, &["a raster is needed here"]);
    folder.refuses("proximity in.json -o out.tif", 2, &["vector file", "--like"]);
    folder.refuses(
        "proximity round.json --like grid.tif -o out.tif",
        1,
        &["none of its 1 feature(s) lies on the grid"],
    );
    folder.refuses(&line("--where «name = 'Inn'»"), 1, &["--where selects no feature"]);
    folder.refuses(&line("--where «name = '»"), 1, &["--where"]);
    folder.refuses(&line("--attribute nam"), 1, &["no field 'nam'", "'name'"]);
    folder.refuses(&line("--attribute name"), 1, &["must be a number", "Mill"]);
    folder.refuses(
        "proximity grid.tif --attribute name -o out.tif",
        2,
        &["no input is a vector file"],
    );
    Ok(())
}
