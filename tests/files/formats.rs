//! Ordinary files just work.

use std::fs;

use gdal::raster::{ColorTable, PaletteInterpretation};
use gdal::{Dataset, Metadata};
use rasterkern::{Device, Raster, Size, Sum, WriteOptions, write_raster};

use crate::support::{
    Fixture, Folder, Need, Outcome, Run, Suite, assert_cells, public_raster, read_band,
};

pub fn register(suite: &mut Suite) {
    suite.once(every_format_reads_back_the_same);
    suite.once(formats_that_cannot_work_are_refused);
    suite.once(options_that_change_cells_are_told_of);
    suite.once(options_that_change_cells_keep_the_layout);
    suite.once(grid_crs_and_registration_are_kept);
    suite.once(statistics_and_palettes_are_dropped);
    suite.once(names_may_hold_anything);
    suite.once(mosaics_are_read_whole_or_not_at_all);
    suite.once(previews_leave_missing_cells_transparent);
    suite.on_each_device(the_library_reads_and_writes);
    suite.needing(&[Need::Data], |suite| {
        suite.on_each_device(every_public_raster_gains_1000);
        suite.once(subdatasets_are_listed);
        suite.once(an_undeclared_nodata_can_be_given);
        suite.once(an_srtm_tile_can_be_written);
    });
}

const HEIGHTS: [i16; 6] = [10, 20, -32768, 40, 50, 60];

fn heights() -> Fixture {
    Fixture { nodata: Some(-32768.0), ..Fixture::new(Size::new(3, 2)) }
}

#[track_caller]
fn assert_raised(actual: &[f64], original: &[f64], by: f64) {
    assert_cells(actual, original, |a, e| {
        (a.is_nan() && e.is_nan()) || (a - e - by).abs() <= (e.abs() + by) * 1e-7
    });
}

fn every_format_reads_back_the_same() -> Outcome {
    let folder = Folder::new();
    heights().write(folder.path("in.tif"), &HEIGHTS)?;
    let original = read_band(folder.path("in.tif"), 1)?.values;
    for (name, options, driver) in [
        ("out.TIFF", "--co compress=lzw", "GTiff"),
        ("cog.tif", "--format COG", "COG"),
        ("out.png", "", "PNG"),
        ("out.asc", "", "AAIGrid"),
        ("out.nc", "", "netCDF"),
        ("out.img", "", "HFA"),
        ("out.jp2", "", "JP2OpenJPEG"),
        ("envi.dat", "--format envi", "ENVI"),
    ] {
        folder.run(&format!("add in.tif 1 -o {name} {options}")).succeeds();
        let written = Dataset::open(folder.path(name))?;
        // Newer releases of GDAL call any small tiled file a COG.
        let layout = written.metadata_item("LAYOUT", "IMAGE_STRUCTURE").filter(|_| driver == "COG");
        assert_eq!(layout.unwrap_or(written.driver().short_name()), driver);
        // Adding the two also shows that the grid and the CRS have survived.
        folder.run(&format!("add {name} in.tif -o both.tif --overwrite")).succeeds();
        let doubled: Vec<_> = original.iter().map(|height| height * 2.0).collect();
        assert_raised(&read_band(folder.path("both.tif"), 1)?.values, &doubled, 1.0);
    }
    assert!(folder.names().iter().all(|name| !name.starts_with('.')), "{:?}", folder.names());
    folder
        .run("add in.tif 1 -o out.xyz")
        .fails(0, &["warning", "XYZ does not keep the raster's CRS"]);

    Fixture::new(Size::new(3, 1)).write(folder.path("two.tif"), &[0_u8, 255, 9, 200, 3, 100])?;
    folder.refuses("add two.tif 0 -o two.png", 1, &["1 of 2 bands"]);
    folder.run("add two.tif 0 --band 1 -o lossy.jpg").fails(0, &["warning", "exact values"]);
    Ok(())
}

fn formats_that_cannot_work_are_refused() -> Outcome {
    let folder = Folder::new();
    heights().write(folder.path("in.tif"), &HEIGHTS)?;
    for (rest, words) in [
        ("1 -o out.what", &["out.what", "--format"][..]),
        ("1 -o out", &["--format"]),
        ("1 -o out.tif --format Tiff", &["no format named Tiff"]),
        ("1 -o out.vrt", &["stores no cells"]),
        ("1 -o out.tif --co COMPRES=LZW", &["COMPRES"]),
        ("0.5 -o out.png", &["PNG cannot store Float32", "--ot"]),
        ("0.5 -o out.tif --co COMPRESS=JPEG", &["GTiff with JPEG cannot store Float32"]),
        ("-15 -o out.png", &["UInt16", "1 cell"]),
        ("1 -o out.hgt", &["out.hgt", "N44W072.hgt"]),
        ("1 -o N44W072.hgt", &["1201"]),
        ("1 -o N44W072.hgt --nodata 0", &["always -32768"]),
        ("-1 -o out.bil", &["nodata -2147483648", "--nodata"]),
        ("1 -o out.gpkg --co APPEND_SUBDATASET=YES", &["new file"]),
        ("1 -o nowhere/out.tif", &["folder does not exist"]),
        ("1 -o . --overwrite", &["folder"]),
        ("1 -o /vsimem/out.tif", &["ordinary file"]),
    ] {
        folder.refuses(&format!("add in.tif {rest}"), 1, words);
    }
    Ok(())
}

fn options_that_change_cells_are_told_of() -> Outcome {
    let (folder, size) = (Folder::new(), Size::new(64, 200));
    let mut cells = vec![1_i16; size.cells()];
    // In none of the rows that are sampled.
    cells[40 * size.width..][..3].fill(-32768);
    Fixture { nodata: Some(-32768.0), ..Fixture::new(size) }
        .write(folder.path("in.tif"), &cells)?;
    let calc = |rest: &str| folder.run(&format!("calc {rest} a=in.tif -o out.tif --overwrite"));
    for options in ["--co NBITS=1", "--ot Float32 --nodata -9999 --co NBITS=16"] {
        calc(&format!("a>0 {options}"))
            .warns(&["turns 3 missing cell(s) into values, and 0 valid"]);
    }
    for format in ["GTiff", "COG"] {
        calc(&format!("a*200 --ot Byte --nodata 0 --co COMPRESS=JPEG --format {format}"))
            .warns(&["missing cell(s) into values"]);
    }
    let clipped = calc("a*999 --ot UInt16 --co NBITS=9");
    clipped.warns(&["GDAL", "out.tif"]);
    assert!(!clipped.stderr.contains(".rasterkern-"), "{clipped:?}");
    calc("a>0 --co NBITS=2 --nodata 3").succeeds_without_warning();
    assert_eq!(
        read_band(folder.path("out.tif"), 1)?.values.iter().filter(|it| it.is_nan()).count(),
        3
    );
    Ok(())
}

fn options_that_change_cells_keep_the_layout() -> Outcome {
    let folder = Folder::new();
    for (bands, interleave) in [(3, "PIXEL"), (4, "PIXEL"), (5, "BAND")] {
        Fixture::new(Size::new(2, 1)).write(folder.path("in.tif"), &vec![1_u8; 2 * bands])?;
        let layouts = ["COMPRESS=PACKBITS", "NBITS=7"].map(|option| -> Outcome<_> {
            folder.run(&format!("add in.tif 0 -o out.tif --overwrite --co {option}")).succeeds();
            let out = Dataset::open(folder.path("out.tif"))?;
            let colours =
                Vec::from_iter(out.rasterbands().flatten().map(|it| it.color_interpretation()));
            Ok((out.metadata_item("INTERLEAVE", "IMAGE_STRUCTURE"), colours))
        });
        let [direct, copied] = layouts;
        let (direct, copied) = (direct?, copied?);
        assert_eq!(direct.0.as_deref(), Some(interleave));
        assert_eq!(copied, direct);
    }
    Ok(())
}

fn grid_crs_and_registration_are_kept() -> Outcome {
    let folder = Folder::new();
    let transform = [100.0, 17.25, 5.0, 200.0, 10.0, -8.5];
    let fixture = Fixture { transform: Some(transform), crs: Some("EPSG:2263"), ..heights() };
    fixture.write(folder.path("in.tif"), &HEIGHTS)?.set_metadata_item(
        "AREA_OR_POINT",
        "Point",
        "",
    )?;
    folder.run("add in.tif 1 -o out.tif").succeeds();
    let out = Dataset::open(folder.path("out.tif"))?;
    assert_eq!(out.geo_transform()?, transform);
    assert_eq!(out.spatial_ref()?.authority()?, "EPSG:2263");
    assert_eq!(out.metadata_item("AREA_OR_POINT", "").as_deref(), Some("Point"));

    Fixture { transform: None, crs: None, ..heights() }
        .write(folder.path("plain.tif"), &HEIGHTS)?;
    folder.run("add plain.tif 1 -o image.tif").succeeds();
    assert!(Dataset::open(folder.path("image.tif"))?.geo_transform().is_err());

    Fixture { transform: None, crs: Some("EPSG:4326"), ..heights() }
        .write(folder.path("unplaced.tif"), &HEIGHTS)?;
    let surface = Raster::open(folder.path("unplaced.tif"))?.geometry().surface;
    assert_eq!(surface, rasterkern::Surface::METRES, "a cell without a size is no degree");
    Ok(())
}

fn statistics_and_palettes_are_dropped() -> Outcome {
    let folder = Folder::new();
    let input = Fixture::new(Size::new(2, 1)).write(folder.path("in.tif"), &[0_u8, 1])?;
    input.rasterband(1)?.set_color_table(&ColorTable::new(PaletteInterpretation::Rgba));
    input.rasterband(1)?.get_statistics(true, false)?;
    input.close()?;
    for constant in [1, 2] {
        folder.run(&format!("add in.tif {constant} --ot Byte -o out.tif --overwrite")).succeeds();
        let out = Dataset::open(folder.path("out.tif"))?;
        let band = out.rasterband(1)?;
        assert!(
            band.color_table().is_none() && band.metadata_item("STATISTICS_MAXIMUM", "").is_none()
        );
        // This leaves a sidecar, which the next output must not inherit.
        band.get_statistics(true, false)?;
    }
    Ok(())
}

fn names_may_hold_anything() -> Outcome {
    let folder = Folder::new();
    let (input, output) = ("Pyrénées $(x) 'hautes'.tif", "côte à côte; *.asc");
    heights().write(folder.path(input), &HEIGHTS)?;
    Run::of(folder.command("add").args([input, "1", "-o", output])).succeeds();
    assert_eq!(read_band(folder.path(output), 1)?.values[0], 11.0);
    Ok(())
}

fn mosaics_are_read_whole_or_not_at_all() -> Outcome {
    let folder = Folder::new();
    let tile = |name, left| {
        format!(
            "<SimpleSource><SourceFilename relativeToVRT='1'>{name}</SourceFilename><SourceBand>1</SourceBand>\
             <SrcRect xOff='0' yOff='0' xSize='3' ySize='1'/><DstRect xOff='{left}' yOff='0' xSize='3' ySize='1'/></SimpleSource>"
        )
    };
    let tiles = tile("west.tif", 0) + &tile("east.tif", 4);
    let band = format!(
        "<VRTRasterBand dataType='Int16' band='1'><NoDataValue>-32768</NoDataValue>{tiles}</VRTRasterBand>"
    );
    fs::write(
        folder.path("all.vrt"),
        format!("<VRTDataset rasterXSize='7' rasterYSize='1'>{band}</VRTDataset>"),
    )?;
    heights().write(folder.path("west.tif"), &HEIGHTS)?;
    folder.refuses("add all.vrt 1 -o out.tif", 1, &["east.tif"]);
    heights().write(folder.path("east.tif"), &HEIGHTS)?;
    folder.run("add all.vrt 1 -o out.tif").succeeds();
    let nan = f64::NAN;
    assert_raised(
        &read_band(folder.path("out.tif"), 1)?.values,
        &[10.0, 20.0, nan, nan, 10.0, 20.0, nan],
        1.0,
    );
    Ok(())
}

fn previews_leave_missing_cells_transparent() -> Outcome {
    let folder = Folder::new();
    heights().write(folder.path("in.tif"), &HEIGHTS)?;
    folder.refuses("add in.tif 1 -o same.png --preview same.png", 2, &["another output"]);
    folder.run("add in.tif 1 -o out.asc --preview out.png").succeeds();
    let pixels = read_band(folder.path("out.png"), 1)?.values;
    assert_cells(&pixels, &HEIGHTS, |pixel, height| pixel.is_nan() == (height == -32768));
    assert_ne!(pixels[0], pixels[5]);
    Ok(())
}

fn the_library_reads_and_writes(device: &Device) -> Outcome {
    let folder = Folder::new();
    heights().write(folder.path("in.tif"), &HEIGHTS)?;
    let raster = Raster::open(folder.path("in.tif"))?;
    assert_eq!((raster.bands(), raster.nodata(1)?), (vec![1], Some(i16::MIN)));
    assert_eq!(raster.read_stored::<i16>(device, 1)?.to_vec()?, HEIGHTS);
    assert!(raster.read_stored::<u16>(device, 1).is_err() && raster.read(device, 0).is_err());

    let raised = Sum::new().grid(&raster.read(device, 1)?).constant(0.5).compute::<f32>()?;
    let options = WriteOptions::like(&raster).nodata(-9999).creation_option("COMPRESS", "DEFLATE");
    write_raster(folder.path("out.tif"), &raised, &options)?;
    let again = write_raster(folder.path("out.tif"), &raised, &options);
    assert!(again.is_err_and(|error| error.to_string().contains("`overwrite`")));
    write_raster(folder.path("out.tif"), &raised, &options.overwrite())?;
    assert_raised(
        &read_band(folder.path("out.tif"), 1)?.values,
        &read_band(folder.path("in.tif"), 1)?.values,
        0.5,
    );
    assert_eq!(Raster::open(folder.path("out.tif"))?.geometry(), raster.geometry());
    Ok(())
}

fn every_public_raster_gains_1000(device: &Device) -> Outcome {
    let folder = Folder::new();
    let is_raster = |name: &String| !name.ends_with(".md") && !name.ends_with(".nc");
    let files =
        fs::read_dir(public_raster(""))?.flatten().map(|entry| entry.path().display().to_string());
    let mut names: Vec<_> = files.filter(is_raster).collect();
    names.push(format!("NETCDF:\"{}\":sst", public_raster("reduced.nc").display()));
    names.push(format!("/vsizip/{}/N42E001.hgt", public_raster("N42E001.hgt.zip").display()));
    for name in names {
        Run::of(folder.command_on(device, "add 1000 -o out.tif --overwrite").arg(&name)).succeeds();
        for band in 1..=Dataset::open(folder.path("out.tif"))?.raster_count() {
            assert_raised(
                &read_band(folder.path("out.tif"), band)?.values,
                &read_band(&name, band)?.values,
                1000.0,
            );
        }
    }
    Ok(())
}

fn subdatasets_are_listed() -> Outcome {
    let folder = Folder::new();
    folder.link_public("reduced.nc");
    folder.refuses(
        "add reduced.nc 1 -o out.tif",
        1,
        &["4 subdatasets", "'NETCDF:\"reduced.nc\":sst'", ":ice"],
    );
    folder.run("distance NETCDF:reduced.nc:sst -o out.tif").fails(0, &["note", "WGS 84", "metres"]);
    Ok(())
}

fn an_undeclared_nodata_can_be_given() -> Outcome {
    let folder = Folder::new();
    folder.link_public("hugo_site_filled.asc");
    folder.run("add hugo_site_filled.asc 1 --input-nodata -9999 -o out.tif").succeeds();
    assert_eq!(
        read_band(folder.path("out.tif"), 1)?.values.iter().filter(|value| value.is_nan()).count(),
        2028
    );
    Ok(())
}

fn an_srtm_tile_can_be_written() -> Outcome {
    let folder = Folder::new();
    folder.link_public("N42E001.hgt.zip");
    folder.run("add N42E001.hgt.zip 1000 -o N42E001.hgt").succeeds();
    assert_raised(
        &read_band(folder.path("N42E001.hgt"), 1)?.values,
        &read_band(folder.path("N42E001.hgt.zip"), 1)?.values,
        1000.0,
    );
    Ok(())
}
