//! `slope`, `aspect` and `hillshade`: against planes, whose answers are known, and against gdaldem.

use gdal::Metadata;
use geographiclib_rs::{Geodesic, InverseGeodesic};
use rasterkern::{
    AspectOptions, Device, GeoTransform, Geometry, Grid, HillshadeOptions, Point, Size,
    SlopeOptions, Surface, aspect, hillshade, slope,
};

use crate::support::{
    Fixture, Folder, Need, Outcome, Run, Suite, assert_cells, assert_close, assert_identical,
    public_raster, read_band, read_cells,
};

const SIZE: Size = Size::new(300, 70);

pub fn register(suite: &mut Suite) {
    suite.on_each_device(a_plane_has_one_answer_on_any_grid_and_beside_any_void);
    suite.on_each_device(one_metre_up_for_one_east_is_45_degrees_at_any_latitude);
    suite.on_each_device(any_neighbours_that_span_a_plane_give_its_slope);
    suite.on_each_device(level_ground_faces_nowhere);
    suite.on_each_device(files_have_the_bits_of_grids_in_any_windows);
    suite.needing(&[Need::Program("gdaldem")], |suite| {
        suite.once(rough_hills_agree_with_gdaldem);
        suite.needing(&[Need::Data, Need::Program("gdalwarp")], |suite| {
            suite.once(real_terrain_agrees_with_gdaldem)
        });
    });
    suite.once(elevations_are_in_the_unit_that_the_file_implies);
    suite.once(what_cannot_be_measured_is_refused);
}

fn hills(size: Size) -> Vec<i16> {
    let mut random = fastrand::Rng::with_seed(1);
    let height = |index: usize| {
        let (x, y) = ((index % size.width) as f64, (index / size.width) as f64);
        let height = (600.0 * (x / 19.0).sin() * (y / 24.0).cos() + 9.0 * random.f64()).max(-300.0);
        if random.u16(..500) == 0 { i16::MIN } else { height as i16 }
    };
    (0..size.cells()).map(height).collect()
}

fn a_plane_has_one_answer_on_any_grid_and_beside_any_void(device: &Device) -> Outcome {
    // North-up, south-up, mirrored, transposed, rotated and sheared.
    let steps =
        [[8, 0, 0, -4], [8, 0, 0, 4], [-8, 0, 0, -4], [0, -8, 4, 0], [6, 8, 4, -3], [8, 0, 2, -4]];
    let (east, north) = (0.75_f64, -0.25_f64);
    for [a, d, b, e] in steps.map(|it| it.map(f64::from)) {
        let transform = GeoTransform {
            origin: Point::new(0.0, 0.0),
            column_step: Point::new(a, d),
            row_step: Point::new(b, e),
        };
        let geometry = Geometry { transform, surface: Surface::METRES };
        let is_void =
            |x: usize, y: usize| (x % 50 > 44 && y % 20 > 16 && x < 290) || (x, y) == (7, 7);
        let height = |index: usize| {
            let (column, row) = (index % SIZE.width, index / SIZE.width);
            let (x, y) = (a * column as f64 + b * row as f64, d * column as f64 + e * row as f64);
            if is_void(column, row) { f32::NAN } else { (east * x + north * y) as f32 }
        };
        let cells = Vec::from_iter((0..SIZE.cells()).map(height));
        let everywhere =
            |value: f64| Vec::from_iter(cells.iter().map(|it| value + 0.0 * f64::from(*it)));
        let (grid, mut options) =
            (Grid::from_slice(device, SIZE, &cells)?, SlopeOptions::new(geometry));
        assert_close(
            &slope(&grid, &options)?.to_vec()?,
            &everywhere(east.hypot(north).atan().to_degrees()),
            |_| 1e-4,
        );
        (options.percent, options.z_scale) = (true, 0.5);
        assert_close(
            &slope(&grid, &options)?.to_vec()?,
            &everywhere(50.0 * east.hypot(north)),
            |_| 1e-4,
        );
        let bearing = (-east).atan2(-north);
        assert_close(
            &aspect(&grid, &AspectOptions::new(geometry))?.to_vec()?,
            &everywhere(bearing.to_degrees() + 360.0),
            |_| 1e-4,
        );

        let mut options = HillshadeOptions::new(geometry);
        (options.shading.azimuth, options.shading.altitude, options.shading.z_factor) =
            (250.0, 30.0, 2.0);
        let (tilt, zenith) = ((2.0 * east.hypot(north)).atan(), 60_f64.to_radians());
        let cosine = zenith.cos() * tilt.cos()
            + zenith.sin() * tilt.sin() * (250_f64.to_radians() - bearing).cos();
        let greys = everywhere((1.0 + 254.0 * cosine).round());
        assert_cells(&hillshade(&grid, &options)?.to_vec()?, &greys, |a, e| a == e as u8);
    }
    Ok(())
}

fn any_neighbours_that_span_a_plane_give_its_slope(device: &Device) -> Outcome {
    // Side by side, the 512 patterns of voids among 3 × 3 cells. Bit 4 is the centre.
    let (size, geometry) = (Size::new(3 * 512, 3), Geometry::planar(10.0, 10.0));
    let height = |index: usize| {
        let (pattern, x, y) = (index % size.width / 3, index % 3, index / size.width);
        if pattern >> (3 * y + x) & 1 == 1 { (700 + 6 * x + 8 * y) as f32 } else { f32::NAN }
    };
    let grid = Grid::from_vec(device, size, (0..size.cells()).map(height).collect())?;
    let (slopes, aspects) = (
        slope(&grid, &SlopeOptions::new(geometry))?.to_vec()?,
        aspect(&grid, &AspectOptions::new(geometry))?.to_vec()?,
    );
    let lines = |pattern: usize| {
        (0..4).filter(|bit| (pattern >> bit | pattern >> (8 - bit)) & 1 == 1).count()
    };
    for pattern in (0..512).filter(|&pattern| pattern & 16 != 0 && lines(pattern) > 1) {
        let centre = size.width + 3 * pattern + 1;
        assert_close(
            &[slopes[centre], aspects[centre]],
            &[45.0, 360.0 - 0.75_f64.atan().to_degrees()],
            |_| 1e-4,
        );
    }
    Ok(())
}

fn one_metre_up_for_one_east_is_45_degrees_at_any_latitude(device: &Device) -> Outcome {
    const STEP: f64 = 1.0 / 3600.0;
    for latitude in [0.0, 70.0, -85.0] {
        let transform = GeoTransform::north_up(Point::new(10.0, latitude + 4.5 * STEP), STEP, STEP);
        let (size, geometry) = (Size::new(9, 9), Geometry { transform, surface: Surface::WGS84 });
        let height = |index: usize| {
            let (columns, latitude) =
                ((index % 9) as f64 - 4.0, latitude + (4.0 - (index / 9) as f64) * STEP);
            let metres: f64 = Geodesic::wgs84().inverse(latitude, 0.0, latitude, columns * STEP);
            metres.copysign(columns) as f32
        };
        let grid = Grid::from_vec(device, size, (0..81).map(height).collect())?;
        assert_close(&slope(&grid, &SlopeOptions::new(geometry))?.to_vec()?, &[45.0; 81], |_| 1e-3);
        assert_close(
            &aspect(&grid, &AspectOptions::new(geometry))?.to_vec()?,
            &[270.0; 81],
            |_| 0.01,
        );
    }
    Ok(())
}

fn level_ground_faces_nowhere(device: &Device) -> Outcome {
    let geometry = Geometry::planar(30.0, 30.0);
    for size in [Size::new(1, 1), Size::new(1, 3), SIZE] {
        let level = Grid::filled(device, size, 123.456)?;
        assert_identical(
            &slope(&level, &SlopeOptions::new(geometry))?.to_vec()?,
            &vec![0.0; size.cells()],
        );
        assert_identical(
            &aspect(&level, &AspectOptions::new(geometry))?.to_vec()?,
            &vec![f32::NAN; size.cells()],
        );
        assert_eq!(
            hillshade(&level, &HillshadeOptions::new(geometry))?.to_vec()?,
            vec![181; size.cells()]
        );
    }
    let northward = Grid::from_slice(device, Size::new(1, 2), &[0.0, 1.0])?;
    assert_identical(&aspect(&northward, &AspectOptions::new(geometry))?.to_vec()?, &[0.0, 0.0]);
    Ok(())
}

fn files_have_the_bits_of_grids_in_any_windows(device: &Device) -> Outcome {
    let (folder, size, cpu) = (Folder::new(), Size::new(530, 290), Device::cpu());
    let (transform, crs) = (Some([10.0, 0.001, 0.0, 60.0, 0.0, -0.001]), Some("EPSG:4326"));
    let fixture = Fixture {
        transform,
        crs,
        nodata: Some(i16::MIN.into()),
        options: &["TILED=YES"],
        ..Fixture::new(size)
    };
    fixture.write(folder.path("dem.tif"), &hills(size))?;
    let raster = rasterkern::Raster::open(folder.path("dem.tif"))?;
    let (grid, geometry) = (raster.read(&cpu, 1)?, raster.geometry());
    for limits in ["", "--memory 2M --threads 1"] {
        let run = |command: &str| {
            folder
                .run_on(
                    device,
                    &format!("{command} dem.tif -o {command}.tif --overwrite --json {limits}"),
                )
                .report()
        };
        assert_eq!(
            ["slope", "aspect", "hillshade"].map(|it| run(it)["units"].clone()),
            ["degrees", "degrees", "grey levels"]
        );
        assert_identical(
            &read_cells(folder.path("slope.tif"))?,
            &slope(&grid, &SlopeOptions::new(geometry))?.to_vec()?,
        );
        assert_identical(
            &read_cells(folder.path("aspect.tif"))?,
            &aspect(&grid, &AspectOptions::new(geometry))?.to_vec()?,
        );
        assert_eq!(
            read_cells::<u8>(folder.path("hillshade.tif"))?,
            hillshade(&grid, &HillshadeOptions::new(geometry))?.to_vec()?
        );
    }
    let shade = read_band(folder.path("hillshade.tif"), 1)?;
    assert_eq!((&*shade.cell_type, shade.nodata), ("Byte", Some(0.0)));
    let slope = gdal::Dataset::open(folder.path("slope.tif"))?;
    assert_eq!(
        (slope.rasterband(1)?.unit(), slope.metadata_item("AREA_OR_POINT", "")),
        ("degree".into(), Some("Area".into()))
    );
    Ok(())
}

/// Wherever gdaldem gives a value for `dem.tif`. Its releases differ in their default scale.
fn agrees_with_gdaldem(folder: &Folder) -> Outcome {
    let cases = [
        ("slope", "slope -s 1", 0.001),
        ("slope --percent", "slope -p -s 1", 0.001),
        ("aspect", "aspect", 0.001),
        ("hillshade", "hillshade -s 1", 1.0),
        ("hillshade -az 100 -alt 20 -z 3", "hillshade -az 100 -alt 20 -z 3 -s 1", 1.0),
    ];
    for (ours, theirs, tolerance) in cases {
        folder.run(&format!("{ours} dem.tif -o ours.tif --overwrite")).succeeds();
        Run::of(&mut folder.program("gdaldem", &format!("{theirs} -q dem.tif theirs.tif")))
            .succeeds();
        let (own, other) = (
            read_band(folder.path("ours.tif"), 1)?.values,
            read_band(folder.path("theirs.tif"), 1)?.values,
        );
        assert!(other.iter().filter(|it| !it.is_nan()).count() > other.len() / 2);
        let turn = if ours == "aspect" { 360.0 } else { f64::INFINITY };
        assert_cells(&own, &other, |a, e| {
            e.is_nan() || (a - e).abs().min(turn - (a - e).abs()) <= tolerance
        });
    }
    Ok(())
}

fn rough_hills_agree_with_gdaldem() -> Outcome {
    let (folder, fixture) =
        (Folder::new(), Fixture { nodata: Some(i16::MIN.into()), ..Fixture::new(SIZE) });
    fixture.write(folder.path("dem.tif"), &hills(SIZE))?;
    agrees_with_gdaldem(&folder)?;
    let fine = |&height: &i16| {
        if height == i16::MIN { height.into() } else { 3000.0 + f32::from(height) / 97.0 }
    };
    let lidar = Fixture {
        transform: Some([1e6, 0.5, 0.0, 2e5, 0.0, -0.5]),
        crs: Some("EPSG:2263"),
        ..fixture
    };
    lidar.write(folder.path("dem.tif"), &Vec::from_iter(hills(SIZE).iter().map(fine)))?;
    agrees_with_gdaldem(&folder)
}

fn real_terrain_agrees_with_gdaldem() -> Outcome {
    let folder = Folder::new();
    let mut warp =
        folder.program("gdalwarp", "-q -t_srs EPSG:32618 -tr 150 150 -r cubic -ot Float32");
    Run::of(warp.arg(public_raster("N44W072.hgt")).arg("dem.tif")).succeeds();
    agrees_with_gdaldem(&folder)
}

fn elevations_are_in_the_unit_that_the_file_implies() -> Outcome {
    let (folder, metres) = (Folder::new(), Fixture::new(Size::new(2, 1)));
    let percent = |options: &str| -> Outcome<(Run, f64)> {
        let run = folder.run(&format!("slope dem.tif --percent -o out.tif --overwrite {options}"));
        Ok((run, (read_band(folder.path("out.tif"), 1)?.values[0] * 100.0).round() / 100.0))
    };
    Fixture { crs: Some("EPSG:2263"), ..metres }.write(folder.path("dem.tif"), &[0, 30])?;
    let (run, rise) = percent("")?;
    run.warns(&["0.3048006 m", "--z-scale 1"]);
    assert_eq!(
        (rise, percent("--z-scale 1")?.1, percent("--cell-size 60")?.1),
        (100.0, 328.08, 50.0)
    );
    Fixture { crs: Some("EPSG:32618+6360"), ..metres }.write(folder.path("dem.tif"), &[0, 30])?;
    assert_eq!(percent("")?.1, 30.48);
    Fixture { crs: None, transform: None, ..metres }.write(folder.path("dem.tif"), &[0, 30])?;
    percent("")?.0.mentions(&["--cell-size"]);
    Fixture { crs: None, ..metres }.write(folder.path("dem.tif"), &[0, 30])?;
    percent("")?.0.succeeds_without_warning();
    let transform = Some([-72.0, 0.001, 0.0, 45.0, 0.0, -0.001]);
    Fixture { crs: None, transform, ..metres }.write(folder.path("dem.tif"), &[0, 30])?;
    percent("")?.0.warns(&["look like degrees", "--input-crs"]);
    for options in ["--input-crs EPSG:4326", "--cell-size 80"] {
        percent(options)?.0.succeeds_without_warning();
    }
    for command in [
        "cost 1 --from-cell 0,0 --elevation dem.tif",
        "calc slope(a) a=dem.tif",
        "distance dem.tif --slant",
    ] {
        folder.run(&format!("{command} -o out.tif --overwrite")).warns(&["look like degrees"]);
    }
    Ok(())
}

fn what_cannot_be_measured_is_refused() -> Outcome {
    let (folder, row) = (Folder::new(), Fixture::new(Size::new(2, 2)));
    row.write(folder.path("dem.tif"), &[0; 4])?;
    folder.refuses("hillshade dem.tif -o out.tif --altitude 91", 2, &["from 0 to 90"]);
    folder.refuses("hillshade dem.tif -o out.tif --z-factor 0", 2, &["z factor"]);
    let unknown = folder.run("slope dem.tif -o out.tif -s 111120");
    assert!(unknown.status == Some(2) && !unknown.stderr.contains("-- -s"), "{unknown:#?}");
    folder.refuses("--device cpu slope dem.tif -o out.tif", 2, &["'slope --device' exists"]);
    folder.refuses("slope dem.tif -o out.tif --z-scale -1", 2, &["above 0"]);
    let degrees = |transform| Fixture { transform: Some(transform), crs: Some("EPSG:4326"), ..row };
    degrees([0.0, 1.0, 0.2, 50.0, 0.2, -1.0]).write(folder.path("dem.tif"), &[0; 4])?;
    folder.refuses("slope dem.tif -o out.tif", 1, &["dem.tif", "gdalwarp"]);
    degrees([0.0, 1.0, 0.0, 95.0, 0.0, -1.0]).write(folder.path("dem.tif"), &[0; 4])?;
    folder.refuses("aspect dem.tif -o out.tif", 1, &["past a pole"]);
    Ok(())
}
