//! `rasterkern heat`, from file to file.

use fastrand::Rng;
use rasterkern::{Device, HeatOptions, Raster, Size};

use super::reference::Case;
use crate::support::{
    Fixture, Folder, Need, Outcome, Suite, assert_close, assert_identical, read_band, read_cells,
};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(files_give_the_definition);
    suite.on_each_device(a_time_uses_the_cells_of_the_file);
    suite.once(no_steps_apply_the_sources_of_a_file);
    suite.once(frames_divide_a_run_without_changing_it);
    suite.once(bad_runs_are_refused);
    suite.needing(&[Need::Data], |suite| suite.once(a_real_tile_keeps_its_voids_and_its_range));
}

/// A folder with `in.tif` and `held.tif`, in which -9999 is nodata.
pub fn folder_with(case: &Case, fixture: Fixture) -> Result<Folder, gdal::errors::GdalError> {
    let folder = Folder::new();
    for (name, cells) in [("in.tif", &case.start), ("held.tif", &case.sources)] {
        let stored: Vec<f32> =
            cells.iter().map(|&c| if c.is_nan() { -9999.0 } else { c }).collect();
        Fixture { nodata: Some(-9999.0), ..fixture }.write(folder.path(name), &stored)?;
    }
    Ok(folder)
}

fn random_case() -> Case {
    Case::random(Size::new(67, 45), 60, &mut Rng::with_seed(10))
}

fn files_give_the_definition(device: &Device) -> Outcome {
    let case = random_case();
    let folder = folder_with(&case, Fixture::new(case.size))?;
    let report = folder.run_on(device, "heat in.tif --sources held.tif -o out.tif --json").report();
    assert_eq!((&report["steps"], &report["cells"]), (&90.into(), &(67 * 45).into()));
    assert_close(&read_cells(folder.path("out.tif"))?, &case.naive(90, 0.25), |_| 1e-4);
    let [before, after] = ["in.tif", "out.tif"].map(|name| Raster::open(folder.path(name)));
    assert_eq!(before?.geometry(), after?.geometry());

    let line = "heat in.tif --sources held.tif --steps 7 --rate 0.1 --nodata -1000 -o seven.tif";
    folder.run_on(device, line).succeeds();
    let values = read_band(folder.path("seven.tif"), 1)?.values;
    let values: Vec<f32> = values.into_iter().map(|value| value as f32).collect();
    assert_identical(&values, &case.single_steps(7, 0.1));
    Ok(())
}

fn a_time_uses_the_cells_of_the_file(device: &Device) -> Outcome {
    let case = random_case();
    let transform = Some([10.0, 0.01, 0.0, 60.0, 0.0, -0.01]);
    let degrees = Fixture { transform, crs: Some("EPSG:4326"), ..Fixture::new(case.size) };
    let folder = folder_with(&case, degrees)?;
    let on_the_ground = Raster::open(folder.path("in.tif"))?.geometry();
    for (extra, geometry) in
        [("", on_the_ground), ("--cell-size 900", rasterkern::Geometry::planar(900.0, 900.0))]
    {
        let line = format!(
            "heat in.tif --sources held.tif --diffusivity 2 --time 1e6 -o out.tif --overwrite {extra}"
        );
        folder.run_on(device, &line).succeeds();
        let expected = case.run(&Device::cpu(), HeatOptions::physical(2.0, 1e6, geometry))?;
        assert_identical(&read_cells(folder.path("out.tif"))?, &expected);
    }
    Ok(())
}

fn no_steps_apply_the_sources_of_a_file() -> Outcome {
    let case = Case {
        size: Size::new(3, 1),
        start: vec![1.0, 2.0, 3.0],
        sources: vec![0.0, 7.0, f32::NAN],
    };
    let folder = folder_with(&case, Fixture::new(case.size))?;
    for (extra, expected) in [("", [1.0, 7.0, 3.0]), ("--zero-is-source", [0.0, 7.0, 3.0])] {
        folder
            .run(&format!(
                "heat in.tif --sources held.tif --steps 0 -o out.tif --overwrite {extra}"
            ))
            .succeeds();
        assert_identical(&read_cells(folder.path("out.tif"))?, &expected);
    }
    Ok(())
}

fn frames_divide_a_run_without_changing_it() -> Outcome {
    let case = random_case();
    let folder = folder_with(&case, Fixture::new(case.size))?;
    for (options, steps, frames) in [
        ("--frames 2", 180, 2),
        ("--frames 3 --steps-per-frame 7", 21, 3),
        ("--frames 4 --steps 10", 10, 4),
        ("--steps 25 --steps-per-frame 10", 25, 3),
        ("--steps 0 --animate out.gif", 0, 1),
        ("--steps-per-frame 2 --animate out.gif", 200, 100),
    ] {
        let line =
            format!("heat in.tif --sources held.tif -o out.tif --overwrite --json {options}");
        let run = folder.run(&line);
        let report = run.report();
        assert_eq!(
            (&report["steps"], &report["frames"]),
            (&steps.into(), &frames.into()),
            "{line}"
        );
        for rate in ["current", "mean"] {
            assert!(report["frames_per_second"][rate].as_f64() > Some(0.0), "{report}");
        }
        run.mentions(&["frames a second (mean "]);
        assert_identical(&read_cells(folder.path("out.tif"))?, &case.single_steps(steps, 0.25));
    }
    Ok(())
}

fn bad_runs_are_refused() -> Outcome {
    let case = random_case();
    let fixture = Fixture::new(case.size);
    let folder = folder_with(&case, fixture)?;
    let elsewhere = Some([505_000.0, 30.0, 0.0, 4_900_000.0, 0.0, -30.0]);
    Fixture { transform: elsewhere, ..fixture }.write(folder.path("far.tif"), &case.sources)?;
    fixture.write(folder.path("inf.tif"), &vec![f32::INFINITY; case.size.cells()])?;
    let degrees = Some([10.0, 0.01, 0.0, 60.0, 0.0, -0.01]);
    Fixture { transform: degrees, crs: Some("EPSG:4326"), ..fixture }
        .write(folder.path("tile.tif"), &case.start)?;
    let vast = r#"<VRTDataset rasterXSize="2000000000" rasterYSize="2000000000"><VRTRasterBand dataType="Float32" band="1"/></VRTDataset>"#;
    std::fs::write(folder.path("vast.vrt"), vast)?;
    std::fs::write(folder.path("large.vrt"), vast.replace("2000000000", "4000"))?;

    for (options, status, words) in [
        ("inf.tif", 1, &["inf.tif", "infinite"][..]),
        ("in.tif --sources inf.tif --animate out.gif", 1, &["inf.tif", "infinite"]),
        ("in.tif --sources far.tif", 1, &["far.tif is not on the grid of in.tif"]),
        ("vast.vrt", 1, &["needs", "disk"]),
        ("--memory 1M", 1, &["needs", "memory"]),
        ("--rate 0.26", 2, &["rate", "unstable"]),
        ("--rate 0", 2, &["rate"]),
        ("--rate -0.1", 2, &["rate"]),
        ("in.tif --diffusivity 1 --time 1e20", 2, &["time", "steps"]),
        ("--diffusivity 1", 2, &["--time"]),
        ("--diffusivity 1 --time 1 --steps 4", 2, &["--steps"]),
        ("in.tif --cell-size 30", 2, &["--time"]),
        ("in.tif --cell-size 30 --steps 1", 2, &["--cell-size"]),
        ("--sources held.tif", 2, &["IN"]),
        ("--steady --steps 4", 2, &["--steps"]),
        ("--steady --diffusivity 1 --time 4", 2, &["--time"]),
        ("--steady --diffusivity -1", 2, &["diffusivity", "above 0"]),
        ("--steady --animate out.gif", 2, &["no frames"]),
        ("--diffusivity held.tif --time 1", 2, &["built-in scene"]),
        ("in.tif --diffusivity 1,5 --time 1", 1, &["1,5"]),
        ("in.tif --diffusivity far.tif --time 1", 1, &["far.tif is not on the grid of in.tif"]),
        ("tile.tif --wrap", 1, &["spans 0.6700° of longitude", "--wrap"]),
        ("--clock", 2, &["--animate"]),
        ("--frames 65536 --frames-to all.tif", 2, &["65535"]),
        ("--frames 6 --steps 3 --frames-to all.tif", 2, &["only 3 steps"]),
        ("--frames-to out.tif", 2, &["another output"]),
        ("--frames 0", 2, &["--frames"]),
        ("--frames 18446744073709551615", 2, &["too many"]),
        ("--steps 1000000000000", 2, &["steps", "1e10"]),
        ("--steps 18446744073709551615 --view", 2, &["too many"]),
        ("--frames 4000000000", 2, &["frames", "1e8"]),
        ("--frames 100000001 --steps 5", 2, &["frames", "1e8"]),
        ("--frames 1000 --steps-per-frame 10000001", 2, &["steps", "1e10"]),
        ("large.vrt --steps 10000000000", 2, &["6250000000", "1e17"]),
        ("--precision f16", 2, &["f64"]),
        ("inf.tif --precision f64", 1, &["inf.tif", "column 0, row 0", "infinite"]),
        ("--frames 2 --steps 9 --steps-per-frame 4", 2, &["9 steps"]),
        ("--animate out.mp4", 2, &[".gif or .png"]),
        ("--animate same.png --preview same.png", 2, &["another output"]),
        ("--range 5,1", 2, &["greater number"]),
        ("--colormap jet", 2, &["viridis"]),
    ] {
        folder.refuses(&format!("heat -o out.tif {options}"), status, words);
    }
    folder.refuses("heat in.tif", 2, &["--output", "--animate"]);
    Ok(())
}

fn a_real_tile_keeps_its_voids_and_its_range() -> Outcome {
    let folder = Folder::new();
    folder.link_public("N42E001.hgt.zip");
    let line = "heat N42E001.hgt.zip --diffusivity 1e-9 --time 2e13 -o out.tif";
    let report = folder.run(&format!("{line} --animate worn.gif --frame-size 16 --json")).report();
    assert_eq!(report["frames"], report["steps"], "a short time has a frame for each step");
    let values = read_band(folder.path("out.tif"), 1)?.values;
    assert_eq!(values.iter().filter(|value| value.is_nan()).count(), 7652);
    assert!(values.iter().all(|value| value.is_nan() || (349.0..3100.0).contains(value)));
    Ok(())
}
