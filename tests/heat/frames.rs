//! Frames as data, and what is drawn beneath them.

use fastrand::Rng;
use gdal::{Dataset, Metadata};
use rasterkern::jobs::{Event, Flow, HeatJob};
use rasterkern::{Device, Size};

use super::command::folder_with;
use super::pictures::decode;
use super::reference::Case;
use crate::support::{Fixture, Folder, Need, Outcome, Suite, assert_close, has_format, read_band};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(each_frame_is_a_band);
    suite.needing(&[Need::Gdal(has_format("netCDF"))], |suite| {
        suite.once(in_netcdf_each_is_a_step_of_time)
    });
    suite.once(frames_that_a_run_does_not_reach_are_missing);
    suite.once(an_animation_is_the_same_on_any_number_of_cores);
    suite.once(a_legend_goes_beneath_the_cells);
}

fn random() -> Outcome<(Case, Folder)> {
    let case = Case::random(Size::new(200, 30), 40, &mut Rng::with_seed(70));
    let folder = folder_with(&case, Fixture::new(case.size))?;
    Ok((case, folder))
}

fn each_frame_is_a_band(device: &Device) -> Outcome {
    let (case, folder) = random()?;
    folder
        .run_on(
            device,
            "heat in.tif --sources held.tif --steps 25 --steps-per-frame 10 --frames-to all.tif",
        )
        .succeeds();
    let all = Dataset::open(folder.path("all.tif"))?;
    assert_eq!(all.raster_count(), 3);
    for (band, steps) in [(1, 10), (2, 20), (3, 25)] {
        assert_eq!(all.rasterband(band)?.description()?, format!("step {steps}"));
        assert_close(
            &case.single_steps(steps, 0.25),
            &read_band(folder.path("all.tif"), band)?.values,
            |_| 0.0,
        );
    }
    Ok(())
}

fn in_netcdf_each_is_a_step_of_time() -> Outcome {
    let (_, folder) = random()?;
    folder
        .run("heat in.tif --diffusivity 1 --time 1h --frames 4 --frames-to all.nc -o last.tif")
        .succeeds_without_warning();
    let all = Dataset::open(folder.path("all.nc"))?;
    assert_eq!(
        all.metadata_item("NETCDF_DIM_time_VALUES", "").as_deref(),
        Some("{900,1800,2700,3600}")
    );
    assert_eq!(all.metadata_item("time#units", "").as_deref(), Some("s"));
    let last = Vec::from_iter(
        read_band(folder.path("last.tif"), 1)?.values.into_iter().map(|it| it as f32),
    );
    assert_close(&last, &read_band(folder.path("all.nc"), 4)?.values, |_| 0.0);
    Ok(())
}

fn frames_that_a_run_does_not_reach_are_missing() -> Outcome {
    let (_, folder) = random()?;
    let mut job = HeatJob::scene();
    (job.input, job.frames_to, job.view) =
        (Some(folder.path("in.tif")), Some(folder.path("all.tif")), true);
    job.run(|event| {
        if matches!(event, Event::Frame(frame) if frame.number == 2) {
            Flow::Finish
        } else {
            Flow::Continue
        }
    })?;
    let is_empty = |band| {
        read_band(folder.path("all.tif"), band).map(|it| it.values.iter().all(|cell| cell.is_nan()))
    };
    assert_eq!([is_empty(2)?, is_empty(3)?, is_empty(100)?], [false, true, true]);
    Ok(())
}

fn an_animation_is_the_same_on_any_number_of_cores() -> Outcome {
    let (_, folder) = random()?;
    for format in ["gif", "png"] {
        let [one, many] = [1, 5].map(|threads| {
            let name = format!("{threads}.{format}");
            folder
                .run(&format!(
                    "heat in.tif --frames 7 --steps 7 --animate {name} --threads {threads}"
                ))
                .succeeds();
            folder.path(&name)
        });
        assert!(std::fs::read(&one)? == std::fs::read(&many)?);
        assert_eq!(decode(&many)?.1.len(), 7);
    }
    Ok(())
}

fn a_legend_goes_beneath_the_cells() -> Outcome {
    let (case, folder) = random()?;
    for format in ["gif", "png"] {
        let frames = |options: &str| {
            let line = format!(
                "heat in.tif --frames 2 --steps 2 --colormap grey --animate out.{format} --overwrite"
            );
            folder.run(&format!("{line} {options}")).succeeds();
            decode(&folder.path(&format!("out.{format}")))
        };
        let ((_, plain), (size, with_bar), (_, with_clock)) =
            (frames("")?, frames("--colorbar")?, frames("--clock")?);
        let cells = case.size.cells();
        assert!(size.width == 200 && size.height > 30);
        assert!(
            plain[1]
                .iter()
                .zip(&with_bar[1])
                .all(|(a, b)| a[0].abs_diff(b[0]) <= 1 && a[3] == b[3])
        );
        // The bar runs from black to white, and stands still. The clock does not.
        let bar = &with_bar[0][cells + 200 * 6..][4..196];
        assert!(bar.is_sorted() && (bar[0], bar[191]) == ([0, 0, 0, 255], [255; 4]));
        assert!(
            with_bar[0][cells..] == with_bar[1][cells..]
                && with_clock[0][cells..] != with_clock[1][cells..]
        );
        // A picture that is too narrow for the labels is widened.
        assert_eq!(frames("--colorbar --clock --frame-size 5")?.0, Size::new(184, 41));
    }
    Ok(())
}
