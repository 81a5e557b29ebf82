//! `rasterkern distance`.

use rasterkern::{Device, DistanceOptions, Geometry, Origin, Point, Size, Surface, distance};

use crate::support::ground::{Reference, globe};
use crate::support::{Fixture, Folder, Need, Outcome, Suite, assert_identical, read_cells};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(windows_change_no_bit);
    suite.on_each_device(slant_and_keep_nodata_read_the_cells);
    suite.once(each_way_to_name_the_origin_finds_it);
    suite.once(units_and_ellipsoids_come_from_the_crs);
    suite.once(only_a_stretched_map_gets_a_warning);
    suite.once(bad_jobs_are_refused);
    suite.needing(&[Need::Data], |suite| suite.once(real_rasters_are_measured));
}

/// Runs `line`, and returns the distances.
#[track_caller]
fn measured(folder: &Folder, device: &Device, line: &str) -> Vec<f32> {
    folder.run_on(device, &format!("distance {line} -o out.tif --overwrite")).succeeds();
    read_cells(folder.path("out.tif")).expect("an output")
}

fn windows_change_no_bit(device: &Device) -> Outcome {
    let (folder, size) = (Folder::new(), Size::new(301, 203));
    for (crs, transform, geometry) in [
        ("EPSG:32618", [5e5, 0.7, 0.0, 5e6, 0.0, -1.1], Geometry::planar(0.7, 1.1)),
        ("EPSG:4326", [-72.0, 0.1, 0.0, 45.0, 0.0, -0.1], globe(-72.0, 45.0, 0.1)),
    ] {
        let fixture = Fixture { transform: Some(transform), crs: Some(crs), ..Fixture::new(size) };
        fixture.write(folder.path("in.tif"), &vec![0_u8; size.cells()])?;
        let mut options = DistanceOptions::new(geometry);
        options.origin = Origin::Cell { column: -3.3, row: 77.7 };
        let line =
            "in.tif --from-cell -3.3,77.7 --memory 64K --co BLOCKXSIZE=48 --co BLOCKYSIZE=48";
        let whole = distance(&Device::cpu(), size, &options)?.to_vec()?;
        assert_identical(&measured(&folder, device, line), &whole);
    }
    Ok(())
}

fn slant_and_keep_nodata_read_the_cells(device: &Device) -> Outcome {
    let folder = Folder::new();
    let fixture = Fixture { nodata: Some(-9.0), ..Fixture::new(Size::new(3, 1)) };
    fixture.write(folder.path("in.tif"), &[100_i16, 120, -9])?;
    for (flags, expected) in [
        ("", [30.0, 0.0, 30.0]),
        ("--keep-nodata", [30.0, 0.0, f32::NAN]),
        ("--slant --height 20", [50.0, 20.0, f32::NAN]),
        ("--slant --origin-elevation 60", [50.0, 60.0, f32::NAN]),
        ("--slant --z-scale 2", [50.0, 0.0, f32::NAN]),
        ("--slant --cell-size 15", [25.0, 0.0, f32::NAN]),
    ] {
        assert_identical(&measured(&folder, device, &format!("in.tif {flags}")), &expected);
    }
    Ok(())
}

fn each_way_to_name_the_origin_finds_it() -> Outcome {
    let (folder, cpu) = (Folder::new(), Device::cpu());
    // The second cell is where zone 18's middle meridian, 75°W, crosses the equator.
    let transform = Some([499_955.0, 30.0, 0.0, 15.0, 0.0, -30.0]);
    Fixture { transform, ..Fixture::new(Size::new(4, 1)) }
        .write(folder.path("in.tif"), &[0_u8; 4])?;
    assert_eq!(measured(&folder, &cpu, "in.tif"), [60.0, 30.0, 0.0, 30.0]);
    for origin in ["--from 500000,0", "--from-lonlat -75,0", "--from-cell 1,0"] {
        for (units, side) in [("", 30.0), ("--units cells", 1.0), ("--cell-size 2.5", 2.5)] {
            let cells = measured(&folder, &cpu, &format!("in.tif {origin} {units}"));
            let errors =
                cells.iter().zip([1.0, 0.0, 1.0, 2.0]).map(|(is, count)| is - side * count);
            assert!(errors.map(f32::abs).all(|error| error < 1e-5), "{origin} {units}: {cells:?}");
        }
    }
    assert_eq!(measured(&folder, &cpu, "in.tif --from 500000,-40")[0], 50.0);

    let transform = Some([349.5, 1.0, 0.0, 0.5, 0.0, -1.0]);
    let east = Fixture { transform, crs: Some("EPSG:4326"), ..Fixture::new(Size::new(2, 1)) };
    east.write(folder.path("in.tif"), &[0_u8; 2])?;
    assert_eq!(measured(&folder, &cpu, "in.tif --from-lonlat -10,0"), [0.0, 111_319.49]);
    assert_eq!(measured(&folder, &cpu, "in.tif --from-lonlat -10,0 --units cells"), [0.0, 1.0]);

    // The seam of Web Mercator, at 20,037,508 m, runs through the second cell.
    let transform = Some([20_036_000.0, 1000.0, 0.0, 500.0, 0.0, -1000.0]);
    let seam = Fixture { transform, crs: Some("EPSG:3857"), ..Fixture::new(Size::new(3, 1)) };
    seam.write(folder.path("in.tif"), &[0_u8; 3])?;
    for (longitude, metres) in [(-179.99, 2121.54), (180.01, 2121.54), (179.99, 104.85)] {
        let first = measured(&folder, &cpu, &format!("in.tif --from-lonlat {longitude},0"))[0];
        assert!((first - metres).abs() < 0.01, "{longitude}: {first}");
    }
    Ok(())
}

fn units_and_ellipsoids_come_from_the_crs() -> Outcome {
    let (folder, transform) = (Folder::new(), Some([-0.5, 1.0, 0.0, 0.5, 0.0, -1.0]));
    for (crs, expected) in [
        (Some("EPSG:2263"), 1200.0 / 3937.0),
        (Some("+proj=longlat +R=1737400"), 1_737_400.0 * 1_f64.to_radians()),
        // In grads, on Clarke's ellipsoid of 1880.
        (Some("EPSG:4807"), 6_378_249.2 * 0.9_f64.to_radians()),
        (None, 1.0),
    ] {
        let fixture = Fixture { transform, crs, ..Fixture::new(Size::new(2, 1)) };
        fixture.write(folder.path("in.tif"), &[0_u8; 2])?;
        let metres = f64::from(measured(&folder, &Device::cpu(), "in.tif")[0]);
        assert!((metres / expected - 1.0).abs() < 2e-7, "{crs:?}: {metres}");
    }
    Ok(())
}

fn only_a_stretched_map_gets_a_warning() -> Outcome {
    let folder = Folder::new();
    // Web Mercator doubles lengths at 60°N.
    let transform = Some([0.0, 30.0, 0.0, 8_399_738.0, 0.0, -30.0]);
    let utm = Fixture::new(Size::new(2, 2));
    Fixture { transform, crs: Some("EPSG:3857"), ..utm }
        .write(folder.path("web.tif"), &[1_u8; 4])?;
    utm.write(folder.path("utm.tif"), &[1_u8; 4])?;
    for command in ["distance", "proximity"] {
        let run = |line| folder.run(&format!("{command} {line} -o out.tif --overwrite"));
        run("web.tif").fails(0, &["warning", "web.tif", "2.00 m"]);
        for quiet in [run("utm.tif"), run("web.tif --units cells")] {
            assert!(quiet.status == Some(0) && !quiet.stderr.contains("warning"), "{quiet:?}");
        }
    }
    Ok(())
}

fn bad_jobs_are_refused() -> Outcome {
    let (folder, fixture) = (Folder::new(), Fixture::new(Size::new(2, 1)));
    fixture.write(folder.path("in.tif"), &[1.0, f32::NAN])?;
    Fixture { crs: None, ..fixture }.write(folder.path("plain.tif"), &[0_u8; 2])?;
    Fixture { crs: Some("EPSG:4326"), ..fixture }.write(folder.path("wrong.tif"), &[0_u8; 2])?;
    for (line, status, words) in [
        ("in.tif --from 1", 2, &["two numbers"][..]),
        ("in.tif --from nan,1", 2, &["two numbers"]),
        ("in.tif --from 1,1 --from-cell 0,0", 2, &["cannot be used with"]),
        ("in.tif --from-lonlat 45,-120", 2, &["longitude comes first"]),
        ("in.tif --cell-size 0", 2, &["above 0"]),
        ("in.tif --height 2", 2, &["--slant"]),
        ("in.tif --slant --units cells", 2, &["--cell-size"]),
        ("in.tif --slant", 1, &["missing cell", "--origin-elevation"]),
        ("in.tif --slant --from-cell 9,9", 1, &["outside", "--origin-elevation"]),
        ("in.tif --from-cell 99,0 --ot Byte", 1, &["2 cell(s)", "--ot"]),
        ("plain.tif --from-lonlat 1,1", 1, &["plain.tif", "no CRS"]),
        ("wrong.tif", 1, &["wrong.tif", "past a pole"]),
    ] {
        folder.refuses(&format!("distance {line} -o out.tif"), status, words);
    }
    Ok(())
}

fn real_rasters_are_measured() -> Outcome {
    let (folder, cpu) = (Folder::new(), Device::cpu());
    ["N44W072.hgt", "rotated.tif"].into_iter().for_each(|name| folder.link_public(name));
    let corner =
        Reference::new(Surface::WGS84).distance(Point::new(-71.5, 44.5), Point::new(-72.0, 45.0));
    assert!((f64::from(measured(&folder, &cpu, "N44W072.hgt")[0]) / corner - 1.0).abs() < 2e-7);
    assert_eq!(measured(&folder, &cpu, "N44W072.hgt --cell-size 30")[600], 18_000.0);
    let turned = measured(&folder, &cpu, "rotated.tif --from-cell 0,0");
    assert_eq!([turned[1], turned[10]], [20.0, 10.0]);
    Ok(())
}
