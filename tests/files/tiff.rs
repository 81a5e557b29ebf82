//! GeoTIFFs and COGs from our own writer, against what GDAL makes of the same cells.

use std::fs;
use std::path::Path;

use gdal::raster::{ColorTable, PaletteInterpretation, RasterCreationOptions};
use gdal::{Dataset, DriverManager, Metadata};
use rasterkern::Size;

use crate::support::{
    AWKWARD_SIZES, Fixture, Folder, Need, Outcome, Run, Suite, assert_cells, python_of,
};

pub fn register(suite: &mut Suite) {
    suite.once(every_layout_reads_back_in_gdal);
    suite.once(every_type_survives_every_predictor);
    suite.once(thin_and_ragged_rasters_are_whole);
    suite.once(overviews_are_gdals);
    suite.once(overviews_of_a_palette_keep_its_numbers);
    suite.once(the_bytes_depend_on_neither_threads_nor_memory);
    suite.once(a_large_file_from_many_threads_is_the_same);
    suite.once(the_default_is_never_larger_than_gdals);
    suite.once(large_tiles_are_encoded_one_at_a_time_or_refused);
    suite.needing(&[Need::Data], |suite| suite.once(a_small_file_is_tried_whole));
    suite.once(named_options_keep_their_meaning);
    suite.once(other_options_go_through_gdal);
    suite.needing(&[Need::Program("tifffile"), Need::Program("imagecodecs")], |suite| {
        suite.once(tifffile_reads_the_same_cells)
    });
    suite.needing(&[Need::Program("gdal_calc.py")], |suite| suite.once(cogs_pass_gdals_validator));
}

const SIZE: Size = Size::new(333, 275);
const NODATA: f64 = -9999.0;

const GEOTIFFS: [&str; 7] = [
    "",
    "--co BIGTIFF=YES --co INTERLEAVE=BAND --co BLOCKXSIZE=48 --co BLOCKYSIZE=16",
    "--co COMPRESS=DEFLATE",
    "--co COMPRESS=deflate --co INTERLEAVE=PIXEL --co PREDICTOR=2 --co ZLEVEL=9",
    "--co COMPRESS=ZSTD --co BIGTIFF=YES --co NUM_THREADS=1",
    "--co COMPRESS=LZW --co INTERLEAVE=BAND --co TILED=TRUE",
    "--co COMPRESS=LZW --co PREDICTOR=2",
];
const COGS: [&str; 5] = [
    "-of COG",
    "-of COG --co BLOCKSIZE=128 --co COMPRESS=NONE",
    "-of COG --co BLOCKSIZE=128 --co COMPRESS=DEFLATE",
    "-of COG --co BLOCKSIZE=128 --co COMPRESS=ZSTD --co PREDICTOR=YES --co BIGTIFF=YES",
    "-of COG --co BLOCKSIZE=128 --co OVERVIEWS=NONE",
];

/// Rough hills, which differ from band to band, with a lake of missing cells and some scattered ones.
fn hills(size: Size, bands: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(12);
    let height = |index: usize| {
        let (x, y) = ((index % size.width) as f64, (index / size.width % size.height) as f64);
        let is_lake = (x - 130.0).hypot(y - 120.0) < 37.0 || (x > 250.0 && random.u8(..9) == 0);
        let wave = (x / 23.0 + (index / size.cells()) as f64).sin() * (y / 31.0).cos();
        if is_lake { NODATA } else { (900.0 + 800.0 * wave).round() + f64::from(random.u8(..4)) }
    };
    (0..size.cells() * bands).map(height).collect()
}

/// `in.tif`, as Int16.
fn scene(size: Size, bands: usize) -> Outcome<Folder> {
    let (folder, cells) =
        (Folder::new(), Vec::from_iter(hills(size, bands).iter().map(|&it| it as i16)));
    Fixture { nodata: Some(NODATA), ..Fixture::new(size) }.write(folder.path("in.tif"), &cells)?;
    Ok(folder)
}

/// Copies `in.tif` to `out.tif`, as Int16 unless the options name a type.
fn copy(folder: &Folder, options: &str) -> Outcome<Dataset> {
    let options = if options.contains("--ot") { options } else { &format!("--ot Int16 {options}") };
    folder
        .run(&format!("add in.tif 0 -o out.tif --overwrite {options}"))
        .succeeds_without_warning();
    Ok(Dataset::open(folder.path("out.tif"))?)
}

/// What GDAL itself writes.
fn gdals_copy(from: &Path, to: &Path, format: &str, options: &str) -> Outcome<Dataset> {
    let options = RasterCreationOptions::from_iter(options.split_whitespace());
    Dataset::open(from)?
        .create_copy(&DriverManager::get_driver_by_name(format)?, to, &options)?
        .close()?;
    Ok(Dataset::open(to)?)
}

/// The stored cells of all bands, in the image or in one of its overviews.
fn cells(dataset: &Dataset, level: usize) -> Outcome<Vec<f64>> {
    let mut cells = Vec::new();
    for band in dataset.rasterbands() {
        let band = if level == 0 { band? } else { band?.overview(level - 1)? };
        cells.extend(band.read_band_as::<f64>()?.data());
    }
    Ok(cells)
}

fn levels(dataset: &Dataset) -> Outcome<usize> {
    Ok(1 + dataset.rasterband(1)?.overview_count()? as usize)
}

fn structure(dataset: &Dataset, key: &str) -> String {
    dataset.metadata_item(key, "IMAGE_STRUCTURE").unwrap_or_default()
}

fn every_layout_reads_back_in_gdal() -> Outcome {
    for bands in [1, 3, 21] {
        let (folder, expected) = (scene(SIZE, bands)?, hills(SIZE, bands));
        for options in GEOTIFFS.into_iter().chain(COGS) {
            let written = copy(&folder, options)?;
            assert!(cells(&written, 0)? == expected, "{bands} bands, {options}");
            assert_eq!(Some(written.geo_transform()?), Fixture::new(SIZE).transform);
            assert_eq!(written.spatial_ref()?.auth_code()?, 32618);
            assert_eq!(written.rasterband(bands)?.no_data_value(), Some(NODATA));
            let is_big = fs::read(folder.path("out.tif"))?.starts_with(b"II+");
            assert_eq!(is_big, options.contains("BIGTIFF"), "{options}");
            assert_eq!(folder.names(), ["in.tif", "out.tif"]);
        }
    }
    Ok(())
}

fn every_type_survives_every_predictor() -> Outcome {
    let (folder, size, mut random) =
        (Folder::new(), Size::new(70, 33), fastrand::Rng::with_seed(5));
    let noise = Vec::from_iter((0..3 * size.cells()).map(|_| random.u8(..128)));
    Fixture::new(size).write(folder.path("in.tif"), &noise)?;
    let expected = cells(&Dataset::open(folder.path("in.tif"))?, 0)?;
    let wide = crate::support::has_release(6).then_some("Int64");
    for cell_type in
        ["Byte", "Int8", "UInt16", "Int32", "Float32", "Float64"].into_iter().chain(wide)
    {
        for predictor in 1..=2 + u8::from(cell_type.starts_with('F')) {
            for (method, interleave) in [("DEFLATE", "PIXEL"), ("ZSTD", "BAND"), ("LZW", "PIXEL")] {
                let options = format!(
                    "--ot {cell_type} --co COMPRESS={method} --co PREDICTOR={predictor} --co INTERLEAVE={interleave}"
                );
                assert!(cells(&copy(&folder, &options)?, 0)? == expected, "{options}");
            }
        }
    }
    Ok(())
}

fn thin_and_ragged_rasters_are_whole() -> Outcome {
    for size in AWKWARD_SIZES.into_iter().chain([Size::new(1, 1027), Size::new(1025, 3)]) {
        let folder = scene(size, 1)?;
        for options in [GEOTIFFS[0], GEOTIFFS[2], COGS[2]] {
            let written = copy(&folder, options)?;
            assert!(cells(&written, 0)? == hills(size, 1), "{size}, {options}");
            let smallest = cells(&written, levels(&written)? - 1)?;
            assert!(smallest.iter().all(|&it| it == NODATA || (0.0..2000.0).contains(&it)));
            assert!(smallest.len() <= 128 * 128 || !options.contains("COG"));
        }
    }
    Ok(())
}

/// With missing cells, odd sizes and several bands, and across the seams of tiles.
fn overviews_are_gdals() -> Outcome {
    let folder = scene(Size::new(603, 410), 2)?;
    for (cell_type, tolerance) in [("Float32", 1e-3), ("Int16", 2.0)] {
        folder.run(&format!("add in.tif 0 -o typed.tif --overwrite --ot {cell_type}")).succeeds();
        for resampling in
            ["", "RESAMPLING=NEAREST", "OVERVIEW_RESAMPLING=AVERAGE", "RESAMPLING=BILINEAR"]
        {
            let options = format!("BLOCKSIZE=128 {resampling}");
            let flags =
                options.split_whitespace().map(|it| format!(" --co {it}")).collect::<String>();
            let ours = copy(&folder, &format!("-of COG --ot {cell_type} {flags}"))?;
            let gdals =
                gdals_copy(&folder.path("typed.tif"), &folder.path("gdal.tif"), "COG", &options)?;
            assert_eq!((levels(&ours)?, levels(&gdals)?), (4, 4));
            for level in 1..4 {
                assert_eq!(ours.rasterband(2)?.overview(level - 1)?.no_data_value(), Some(NODATA));
                assert_cells(&cells(&ours, level)?, &cells(&gdals, level)?, |a, e| {
                    (a - e).abs() <= tolerance
                });
            }
        }
    }
    Ok(())
}

fn overviews_of_a_palette_keep_its_numbers() -> Outcome {
    let folder = Folder::new();
    let classes = Vec::from_iter((0..SIZE.cells()).map(|index| [3_u8, 200][index / 7 % 2]));
    let mut palette = ColorTable::new(PaletteInterpretation::Rgba);
    palette.set_color_entry(200, &gdal::raster::ColorEntry::rgba(9, 8, 7, 255));
    Fixture { options: &["PHOTOMETRIC=PALETTE"], ..Fixture::new(SIZE) }
        .write(folder.path("in.tif"), &classes)?
        .rasterband(1)?
        .set_color_table(&palette);
    folder.run("fill in.tif -o out.tif -of COG --co BLOCKSIZE=128").succeeds();
    let written = Dataset::open(folder.path("out.tif"))?;
    assert!(cells(&written, 2)?.iter().all(|class| [3.0, 200.0].contains(class)));
    assert!(written.rasterband(1)?.overview(1)?.color_table().is_some());
    Ok(())
}

/// `proximity` brings strips narrower than a tile, `fill` holds windows back, and both bring one band
/// after another. With little memory, what waits goes to the disk.
fn the_bytes_depend_on_neither_threads_nor_memory() -> Outcome {
    let folder = scene(Size::new(1300, 1100), 2)?;
    // With less memory, a sum would have lower tiles, and `fill` other batches.
    for (command, least) in [
        ("add in.tif 1", "--memory 12M"),
        ("proximity in.tif --target-values 900", "--memory 3M"),
        ("fill in.tif --method laplace", "--threads 3"),
    ] {
        for options in [GEOTIFFS[0], GEOTIFFS[3].trim_end_matches("--co ZLEVEL=9"), COGS[2]] {
            let mut files = Vec::new();
            for limits in ["--threads 1", "", least] {
                let line =
                    format!("{command} --band all -o out.tif --overwrite {options} {limits}");
                folder.run(&line).succeeds_without_warning();
                files.push(fs::read(folder.path("out.tif"))?);
                assert!(files.last() == files.first(), "{line}");
            }
        }
    }
    Ok(())
}

fn a_large_file_from_many_threads_is_the_same() -> Outcome {
    let (folder, size) = (Folder::new(), Size::new(3011, 2903));
    let heights = Vec::from_iter((0..size.cells()).map(|index| (index % 30_011) as i16));
    Fixture::new(size).write(folder.path("in.tif"), &heights)?;
    // From 64 MiB and eight threads, the file may be mapped. A COG's tiles lie across pages.
    for format in ["", "-of COG --co COMPRESS=NONE"] {
        let mut files = Vec::new();
        for threads in [1, 12] {
            let written = copy(&folder, &format!("--ot Float64 --threads {threads} {format}"))?;
            assert!(cells(&written, 0)?.into_iter().eq(heights.iter().map(|&it| f64::from(it))));
            files.push(fs::read(folder.path("out.tif"))?);
        }
        assert!(files[0] == files[1], "{format}");
    }
    Ok(())
}

fn the_default_is_never_larger_than_gdals() -> Outcome {
    let (folder, size) = (Folder::new(), Size::new(700, 600));
    let terrain = Vec::from_iter(hills(size, 1).iter().map(|&it| it as i32));
    let classes = Vec::from_iter(terrain.iter().map(|height| height / 300 * 1111));
    for (cells, predictor) in [(terrain, "2"), (classes, "")] {
        Fixture::new(size).write(folder.path("in.tif"), &cells)?;
        for method in ["DEFLATE", "ZSTD"] {
            for (format, options) in [("GTiff", "TILED=YES"), ("COG", "BLOCKSIZE=256")] {
                let line = format!("--ot Int32 -of {format} --co {options} --co COMPRESS={method}");
                let written = copy(&folder, &line)?;
                assert!(written.rasterband(1)?.read_band_as::<i32>()?.data() == cells);
                assert_eq!(structure(&written, "PREDICTOR").trim_matches('1'), predictor, "{line}");
                let options = format!("{options} COMPRESS={method}");
                gdals_copy(&folder.path("in.tif"), &folder.path("gdal.tif"), format, &options)?;
                let [ours, gdals] =
                    ["out.tif", "gdal.tif"].map(|name| fs::metadata(folder.path(name)));
                let (ours, gdals) = (ours?.len(), gdals?.len());
                // The same codec leaves the header, the padding and the overviews' rounding to differ.
                let slack = if predictor.is_empty() { gdals / 50 } else { 0 };
                assert!(ours <= gdals + slack, "{line}: {ours} bytes against {gdals}");
                assert_eq!(folder.names(), ["gdal.tif", "in.tif", "out.tif"]);
            }
        }
    }
    Ok(())
}

/// Its first rows alone favour the predictor.
fn a_small_file_is_tried_whole() -> Outcome {
    let folder = Folder::new();
    folder.link_public("cog_scale.tif");
    folder.run("add cog_scale.tif 0 -o out.tif --co COMPRESS=ZSTD").succeeds();
    let [ours, gdals] = ["out.tif", "gdal.tif"].map(|name| folder.path(name));
    gdals_copy(&ours, &gdals, "GTiff", "TILED=YES COMPRESS=ZSTD")?;
    assert!(ours.metadata()?.len() <= gdals.metadata()?.len() * 101 / 100);
    Ok(())
}

fn large_tiles_are_encoded_one_at_a_time_or_refused() -> Outcome {
    const TILE: u64 = 512 * 512 * 4 * 24;
    let folder = scene(Size::new(1024, 600), 24)?;
    let peak = |options: &str| {
        let line =
            format!("add in.tif 1 --ot Int32 -o out.tif --overwrite --memory 16M --json {options}");
        // Each thread's heap would keep whatever it had held.
        Run::of(folder.command(&line).env("RAYON_NUM_THREADS", "16")).report()["peak_memory"]
            .as_u64()
            .ok_or("no peak")
    };
    let (plain, cog) = (peak("")?, peak("-of COG --co COMPRESS=ZSTD --co LEVEL=1")?);
    assert!(cog < plain + 4 * TILE, "{cog} bytes against {plain}");
    folder.refuses("add in.tif 1 -o huge.tif -of COG --co BLOCKSIZE=1048576", 1, &["error: "]);
    Ok(())
}

fn named_options_keep_their_meaning() -> Outcome {
    let folder = scene(SIZE, 1)?;
    let bytes = |options: &str| -> Outcome<u64> {
        assert_eq!(structure(&copy(&folder, options)?, "PREDICTOR").trim_matches('1'), "");
        Ok(fs::metadata(folder.path("out.tif"))?.len())
    };
    for options in [
        "COMPRESS=DEFLATE --co ZLEVEL",
        "COMPRESS=ZSTD --co ZSTD_LEVEL",
        "COMPRESS=ZSTD -of COG --co LEVEL",
    ] {
        assert!(bytes(&format!("--co {options}=9"))? < bytes(&format!("--co {options}=1"))?);
    }
    let cog = copy(&folder, "-of COG")?;
    assert_eq!([structure(&cog, "LAYOUT"), structure(&cog, "COMPRESSION")], ["COG", "LZW"]);
    assert_eq!((cog.rasterband(1)?.block_size(), levels(&cog)?), ((512, 512), 1));
    assert_eq!(levels(&copy(&folder, COGS[4])?)?, 1);
    assert_eq!(copy(&folder, GEOTIFFS[1])?.rasterband(1)?.block_size(), (48, 16));
    copy(&folder, "--co TFW=YES")?;
    assert_eq!(folder.names(), ["in.tif", "out.tfw", "out.tif"]);
    Ok(())
}

fn other_options_go_through_gdal() -> Outcome {
    let folder = scene(SIZE, 2)?;
    for (options, method) in [
        ("--co COMPRESS=PACKBITS", "PACKBITS"),
        ("--co COMPRESS=DEFLATE --co TILED=NO", "DEFLATE"),
        ("--co COMPRESS=DEFLATE --co ENDIANNESS=BIG", "DEFLATE"),
        ("-of COG --co BLOCKSIZE=128 --co RESAMPLING=MODE", "LZW"),
    ] {
        let written = copy(&folder, options)?;
        assert!(
            cells(&written, 0)? == hills(SIZE, 2) && structure(&written, "COMPRESSION") == method
        );
        assert_eq!(written.rasterband(1)?.block_size().0 == SIZE.width, options.contains("TILED"));
        assert_eq!(fs::read(folder.path("out.tif"))?.starts_with(b"MM"), options.contains("BIG"));
    }
    folder.refuses(
        "add in.tif 0 -o bad.tif --co COMPRESS=DEFLATE --co PREDICTOR=3",
        1,
        &["bad.tif"],
    );
    folder.refuses("add in.tif 0 -o bad.tif --co BLOCKXSIZE=100", 1, &["bad.tif"]);
    Ok(())
}

fn tifffile_reads_the_same_cells() -> Outcome {
    const SCRIPT: &str = "
import sys, numpy, tifffile
for name in sys.argv[1:]:
    with tifffile.TiffFile(name) as tiff, open(name + '.raw', 'wb') as raw:
        for page in tiff.pages:
            cells = page.asarray().reshape(page.shaped).astype('f8')
            numpy.moveaxis(cells, -1, 0).tofile(raw)";
    for (bands, cell_type) in [(1, "Float32"), (5, "Int32")] {
        let (folder, mut names) = (scene(SIZE, bands)?, Vec::new());
        for options in GEOTIFFS.into_iter().chain(COGS) {
            let name = format!("{}.tif", names.len());
            // tifffile takes the differences of floats as floats, where libtiff takes those of their bits.
            let predictor = if bands == 1 { "PREDICTOR=3" } else { "PREDICTOR=2" };
            let options = options.replace("PREDICTOR=2", predictor);
            folder.run(&format!("add in.tif 0 -o {name} --ot {cell_type} {options}")).succeeds();
            names.push(name);
        }
        let run = Run::of(folder.program(python_of("tifffile"), "-c").arg(SCRIPT).args(&names));
        assert_eq!((run.status, &*run.stderr), (Some(0), ""));
        for name in names {
            let written = Dataset::open(folder.path(&name))?;
            let expected = (0..levels(&written)?).map(|level| cells(&written, level));
            let expected = expected.collect::<Outcome<Vec<_>>>()?.concat();
            assert!(
                fs::read(folder.path(&format!("{name}.raw")))?
                    == bytemuck::cast_slice::<_, u8>(&expected),
                "{name}"
            );
        }
    }
    Ok(())
}

fn cogs_pass_gdals_validator() -> Outcome {
    const SCRIPT: &str = "
import sys
from osgeo_utils.samples.validate_cloud_optimized_geotiff import validate
for name in sys.argv[1:]:
    warnings, errors, _ = validate(name, full_check=True)
    assert not errors, (name, errors)";
    for (size, bands) in [(Size::new(1100, 530), 1), (SIZE, 6), (Size::new(1, 1), 1)] {
        let (folder, mut names) = (scene(size, bands)?, Vec::new());
        for options in COGS {
            names.push(format!("{}.tif", names.len()));
            folder.run(&format!("add in.tif 0 -o {}.tif {options}", names.len() - 1)).succeeds();
        }
        Run::of(folder.program(python_of("gdal_calc.py"), "-c").arg(SCRIPT).args(names)).succeeds();
    }
    Ok(())
}
