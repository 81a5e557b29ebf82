//! `--like` and `--resample`, against gdalwarp.

use rasterkern::{Device, Size};

use super::assert_agree;
use crate::support::{Fixture, Folder, Need, Outcome, Run, Suite, read_band};

pub fn register(suite: &mut Suite) {
    suite.needing(&[Need::Program("gdalwarp")], |suite| {
        suite.once(every_method_gives_what_gdalwarp_does);
        suite.once(every_command_takes_another_grid);
    });
    suite.on_each_device(no_kind_of_missing_cell_bleeds_into_an_average);
    suite.once(an_extent_counts_the_ground_of_a_resampled_raster);
    suite.once(a_format_without_random_access_is_resampled_under_a_halo);
    suite.once(what_cannot_be_resampled_is_refused);
}

/// 600 × 400 cells of `Fixture::new`.
const GRID: &str =
    "-t_srs EPSG:32618 -te 500000 4888000 518000 4900000 -ts 600 400 -et 0 -overwrite -q";

fn hills(size: Size) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    let height = |index: usize| {
        let (x, y) = ((index % size.width) as f32, (index / size.width) as f32);
        let wave = (x / 19.0).sin() * (y / 24.0).cos();
        if wave > 0.97 { -9999.0 } else { 900.0 + 600.0 * wave + 9.0 * random.f32() }
    };
    (0..size.cells()).map(height).collect()
}

fn folder_with_grid() -> Outcome<Folder> {
    let (folder, size) = (Folder::new(), Size::new(600, 400));
    Fixture::new(size).write(folder.path("grid.tif"), &vec![1_u8; size.cells()])?;
    Ok(folder)
}

fn every_method_gives_what_gdalwarp_does() -> Outcome {
    let folder = folder_with_grid()?;
    let place = |size, transform, crs| Fixture {
        nodata: Some(-9999.0),
        transform: Some(transform),
        crs: Some(crs),
        ..Fixture::new(size)
    };
    let coarse = place(Size::new(70, 60), [-75.02, 0.0043, 0.0, 44.27, 0.0, -0.0031], "EPSG:4326");
    let fine =
        place(Size::new(1700, 1200), [499_907.0, 11.0, 0.0, 4_900_103.0, 0.0, -11.0], "EPSG:32618");
    let partial =
        place(Size::new(200, 150), [-74.9, 0.0011, 0.0, 44.22, 0.0, -0.0008], "EPSG:4326");
    let whole = |size| Vec::from_iter(hills(size).into_iter().map(|it| it as i16));
    coarse.write(folder.path("coarse.tif"), &hills(coarse.size))?;
    fine.write(folder.path("fine.tif"), &hills(fine.size))?;
    partial.write(folder.path("partial.tif"), &whole(partial.size))?;
    Fixture { nodata: None, ..coarse }.write(folder.path("plain.tif"), &hills(coarse.size))?;
    Fixture { nodata: None, ..fine }.write(
        folder.path("classes.tif"),
        &Vec::from_iter(whole(fine.size).into_iter().map(|it| (it / 50) as u8)),
    )?;
    for input in ["coarse.tif", "fine.tif", "partial.tif", "plain.tif", "classes.tif"] {
        for method in ["near", "bilinear", "cubic", "average", "mode"] {
            println!("{input}, {method}");
            Run::of(
                &mut folder.program("gdalwarp", &format!("{GRID} -r {method} {input} theirs.tif")),
            )
            .succeeds();
            let line = format!("calc a a={input} --like grid.tif --resample {method} --overwrite");
            folder.run(&format!("{line} -o ours.tif")).succeeds_without_warning();
            assert_agree(&folder, ["ours.tif", "theirs.tif"], 0.0)?;
            if method == "cubic" {
                folder.run(&format!("{line} -o small.tif --memory 1M --co TILED=NO")).succeeds();
                assert_agree(&folder, ["small.tif", "ours.tif"], 0.0)?;
            }
        }
    }
    Ok(())
}

fn every_command_takes_another_grid() -> Outcome {
    let (folder, size) = (folder_with_grid()?, Size::new(70, 60));
    let transform = Some([-75.02, 0.0043, 0.0, 44.27, 0.0, -0.0031]);
    Fixture { nodata: Some(-9999.0), transform, crs: Some("EPSG:4326"), ..Fixture::new(size) }
        .write(folder.path("in.tif"), &hills(size))?;
    Run::of(&mut folder.program("gdalwarp", &format!("{GRID} -r bilinear in.tif warped.tif")))
        .succeeds();
    for command in [
        "add grid.tif IN",
        "distance IN --slant",
        "proximity IN --targets a>1400",
        "fill IN",
        "heat IN --steps 3",
        "slope IN",
    ] {
        let like = if command.starts_with("add") { "" } else { "--like grid.tif" };
        folder
            .run(&format!(
                "{} {like} --resample bilinear -o ours.tif --overwrite",
                command.replace("IN", "in.tif")
            ))
            .succeeds();
        folder
            .run(&format!("{} -o theirs.tif --overwrite", command.replace("IN", "warped.tif")))
            .succeeds();
        assert_agree(&folder, ["ours.tif", "theirs.tif"], 0.0)?;
    }
    Ok(())
}

fn a_format_without_random_access_is_resampled_under_a_halo() -> Outcome {
    let (folder, coarse, fine) = (Folder::new(), Size::new(300, 300), Size::new(1500, 1500));
    let transform = Some([500_000.0, 150.0, 0.0, 4_900_000.0, 0.0, -150.0]);
    Fixture { nodata: Some(-9999.0), transform, ..Fixture::new(coarse) }
        .write(folder.path("in.tif"), &hills(coarse))?;
    Fixture::new(fine).write(folder.path("grid.tif"), &vec![1_u8; fine.cells()])?;
    folder.run("add in.tif 0 -o in.img").succeeds();
    for (input, output) in [("in.img", "ours.tif"), ("in.tif", "theirs.tif")] {
        folder
            .run(&format!("slope {input} --like grid.tif --resample cubic -o {output}"))
            .succeeds();
    }
    assert_agree(&folder, ["ours.tif", "theirs.tif"], 0.0)
}

fn no_kind_of_missing_cell_bleeds_into_an_average(device: &Device) -> Outcome {
    let (folder, fine) = (Folder::new(), Fixture::new(Size::new(4, 2)));
    Fixture {
        transform: Some([500_000.0, 60.0, 0.0, 4_900_000.0, 0.0, -60.0]),
        ..Fixture::new(Size::new(3, 1))
    }
    .write(folder.path("grid.tif"), &[0_u8; 3])?;
    // In the second band the other cell is empty.
    let floats = [
        10.0,
        20.0,
        -1.0,
        f32::NAN,
        -1.0,
        f32::NAN,
        -2.0,
        -1.0,
        -1.0,
        -1.0,
        7.0,
        -2.0,
        -1.0,
        -1.0,
        7.0,
        7.0,
    ];
    Fixture { nodata: Some(-1.0), ..fine }.write(folder.path("marked.tif"), &floats)?;
    let masked = fine.write(folder.path("masked.tif"), &[10_u8, 20, 99, 99, 99, 99, 99, 99])?;
    let mut band = masked.rasterband(1)?;
    band.create_mask_band(true)?;
    band.open_mask_band()?.write(
        (0, 0),
        (4, 2),
        &mut gdal::raster::Buffer::new((4, 2), vec![255_u8, 255, 0, 0, 0, 0, 0, 0]),
    )?;
    drop(masked);
    let values = |band| {
        Ok::<_, gdal::errors::GdalError>(format!(
            "{:?}",
            read_band(folder.path("out.tif"), band)?.values
        ))
    };
    for input in ["masked.tif", "marked.tif --input-nodata -2"] {
        folder
            .run_on(
                device,
                &format!(
                    "calc a a={input} --like grid.tif --resample average -o out.tif --overwrite"
                ),
            )
            .succeeds();
        assert_eq!(values(1)?, "[15.0, NaN, NaN]", "{input}");
    }
    assert_eq!(values(2)?, "[NaN, 7.0, NaN]");
    Ok(())
}

fn an_extent_counts_the_ground_of_a_resampled_raster() -> Outcome {
    let (folder, fine) = (Folder::new(), Fixture::new(Size::new(3, 1)));
    fine.write(folder.path("fine.tif"), &[1_u8, 2, 3])?;
    Fixture {
        transform: Some([500_060.0, 60.0, 0.0, 4_900_000.0, 0.0, -30.0]),
        ..Fixture::new(Size::new(1, 1))
    }
    .write(folder.path("coarse.tif"), &[10_u8])?;
    for (extent, sums) in [
        ("same", &[1.0, 2.0, 13.0][..]),
        ("intersect", &[13.0]),
        ("union", &[1.0, 2.0, 13.0, 10.0]),
    ] {
        folder.run(&format!("add fine.tif coarse.tif --resample nearest --extent {extent} --skip-nodata -o out.tif --overwrite")).succeeds();
        assert_eq!(read_band(folder.path("out.tif"), 1)?.values, sums);
    }
    Ok(())
}

fn what_cannot_be_resampled_is_refused() -> Outcome {
    let (folder, small) = (folder_with_grid()?, Fixture::new(Size::new(2, 2)));
    Fixture { crs: Some("EPSG:32633"), ..small }.write(folder.path("far.tif"), &[1_u8; 4])?;
    Fixture { crs: None, ..small }.write(folder.path("bare.tif"), &[1_u8; 4])?;
    Fixture { crs: None, transform: None, ..small }.write(folder.path("image.tif"), &[1_u8; 4])?;
    folder.refuses("add grid.tif far.tif -o out.tif", 1, &["its CRS is", "--resample"]);
    folder.refuses(
        "slope far.tif --like grid.tif -o out.tif",
        1,
        &["not on the grid of grid.tif", "--resample"],
    );
    folder.refuses(
        "add grid.tif far.tif --resample nearest -o out.tif",
        1,
        &["far.tif", "no part of it"],
    );
    folder.refuses("add grid.tif bare.tif --resample nearest -o out.tif", 1, &["--input-crs"]);
    folder.refuses("add grid.tif image.tif --resample nearest -o out.tif", 1, &["no geotransform"]);
    folder.refuses("add grid.tif 1 --like grid.tif --extent union -o out.tif", 2, &["--like"]);
    folder
        .run("add grid.tif bare.tif --resample nearest --input-crs EPSG:32618 -o out.tif")
        .succeeds();
    Ok(())
}
