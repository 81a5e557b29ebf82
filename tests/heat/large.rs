//! Grids that are larger than the memory, and thin ones.

use fastrand::Rng;
use rasterkern::{Device, Size};

use super::command::folder_with;
use super::materials::rocks;
use super::pictures::decode;
use super::reference::Case;
use crate::support::{
    Fixture, Folder, Need, Outcome, Run, Suite, assert_cells, is_emulated, read_cells,
};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(windows_give_the_bits_of_the_whole);
    suite.once(windows_give_the_same_frames_and_warnings);
    suite.once(windows_keep_to_the_cap);
    suite.needing(&[Need::Emulator], |suite| suite.once(a_grid_may_be_larger_than_the_gpu));
    suite.once(a_fault_in_a_window_is_named_by_its_place_in_the_raster);
    suite.once(a_thin_grid_takes_no_more_memory_than_a_square_one);
}

fn assert_same_cells(folder: &Folder, [one, other]: [&str; 2]) -> Outcome {
    let [one, other] = [one, other].map(|name| read_cells::<f64>(folder.path(name)));
    assert_cells(&one?, &other?, |a, b| a.to_bits() == b.to_bits());
    Ok(())
}

/// A belt round the globe, with `in.tif`, `held.tif` and `rocks.tif`.
fn belt(size: Size) -> Outcome<Folder> {
    let (step, mut random) = (360.0 / size.width as f64, Rng::with_seed(60));
    let transform = Some([-180.0, step, 0.0, 50.0, 0.0, -100.0 / size.height as f64]);
    let fixture = Fixture { transform, crs: Some("EPSG:4326"), ..Fixture::new(size) };
    let folder = folder_with(&Case::random(size, 200, &mut random), fixture)?;
    fixture.write(folder.path("rocks.tif"), &rocks(size, 100.0, &mut random))?;
    Ok(folder)
}

fn windows_give_the_bits_of_the_whole(device: &Device) -> Outcome {
    let runs = [
        ("--steps 71", "300K"),
        ("--steps 0", "300K"),
        ("--steps 40 --wrap --precision f64", "600K"),
        ("--diffusivity 1 --time 2e10", "600K"),
        ("--diffusivity 1 --time 5e10 --wrap --precision f32", "300K"),
        ("--diffusivity rocks.tif --time 7e8 --wrap", "1M"),
        ("--diffusivity rocks.tif --time 7e8 --precision f32", "500K"),
    ];
    let sizes = [Size::new(210, 170), Size::new(1100, 37), Size::new(41, 900)];
    for size in &sizes[..if is_emulated(device) { 1 } else { 3 }] {
        let folder = belt(*size)?;
        for (options, memory) in runs {
            let line =
                format!("heat in.tif --sources held.tif {options} --ot Float64 --overwrite --json");
            // Narrow cells make such a time long.
            let line = if *size == sizes[0] {
                line
            } else {
                line.replace("e10", "e9").replace("e8", "e7")
            };
            let whole = folder.run(&format!("{line} -o whole.tif")).report();
            let windows =
                folder.run_on(device, &format!("{line} -o windows.tif --memory {memory}")).report();
            assert_eq!(
                (&whole["steps"], &whole["precision"]),
                (&windows["steps"], &windows["precision"]),
                "{line}"
            );
            assert_same_cells(&folder, ["whole.tif", "windows.tif"])?;
        }
    }
    Ok(())
}

fn windows_give_the_same_frames_and_warnings() -> Outcome {
    let size = Size::new(400, 300);
    let rough = folder_with(&Case::random(size, 50, &mut Rng::with_seed(61)), Fixture::new(size))?;
    let gentle = Case::of(size, |x, _| 288.0 + 0.5 * (x as f32 / 127.3).cos());
    let gentle = folder_with(&gentle, Fixture::new(size))?;
    for (folder, options, precision, warnings) in [
        (&rough, "--sources held.tif --diffusivity 1 --time 900", "f32", 0),
        (&gentle, "--diffusivity 1 --time 9000", "f64", 1),
        (&gentle, "--steps 4000", "f32", 1),
    ] {
        let [whole, windows] = [("a", "1G"), ("b", "900K")].map(|(name, memory)| {
            let outputs = format!(
                "-o {name}.tif --animate {name}.gif --preview {name}.png --frames-to {name}s.tif"
            );
            let line = format!(
                "heat in.tif {options} {outputs} --frames 2 --frame-size 60 --overwrite --json"
            );
            folder.run(&format!("{line} --memory {memory}")).report()
        });
        assert_eq!(
            (&whole["precision"], &windows["precision"]),
            (&precision.into(), &precision.into())
        );
        assert_eq!(whole["warnings"], windows["warnings"]);
        assert_eq!(
            whole["warnings"].as_array().map(Vec::len),
            Some(warnings),
            "{options}: {whole}"
        );
        assert_same_cells(folder, ["a.tif", "b.tif"])?;
        assert_same_cells(folder, ["as.tif", "bs.tif"])?;
        for format in ["gif", "png"] {
            assert!(
                decode(&folder.path(&format!("a.{format}")))?
                    == decode(&folder.path(&format!("b.{format}")))?
            );
        }
    }
    Ok(())
}

fn a_grid_may_be_larger_than_the_gpu() -> Outcome {
    let folder = belt(Size::new(600, 400))?;
    let line = "heat in.tif --sources held.tif --steps 5 --json";
    folder.run(&format!("{line} --device cpu -o whole.tif")).succeeds();
    let mut command = folder.emulated(&format!("{line} --device gpu -o windows.tif"));
    assert_eq!(Run::of(command.env("EMULATED_MEMORY", "2500000")).report()["device"], "gpu");
    assert_same_cells(&folder, ["whole.tif", "windows.tif"])
}

fn peak_memory(run: Run) -> u64 {
    run.report()["peak_memory"].as_u64().expect("a peak")
}

/// The peak of a run on zeros of this size.
fn peak_on_zeros(Size { width, height }: Size, options: &str) -> Outcome<u64> {
    let folder = Folder::new();
    let text = format!(
        r#"<VRTDataset rasterXSize="{width}" rasterYSize="{height}"><GeoTransform>0, 2, 0, 0, 0, -3</GeoTransform>
           <VRTRasterBand dataType="Float32" band="1"/></VRTDataset>"#
    );
    std::fs::write(folder.path("in.vrt"), text)?;
    Ok(peak_memory(folder.run(&format!("heat in.vrt --device cpu --threads 2 --json {options}"))))
}

fn windows_keep_to_the_cap() -> Outcome {
    let size = Size::new(3000, 3000);
    let options = "--steps 3 --precision f64 -o out.tif --frames 1 --frames-to all.tif --memory";
    let own = peak_on_zeros(Size::new(300, 300), &format!("{options} 1G"))?;
    assert!(peak_on_zeros(size, &format!("{options} 1G"))? > own + (150 << 20));
    assert!(peak_on_zeros(size, &format!("{options} 32M"))? < own + (32 << 20));
    Ok(())
}

fn a_fault_in_a_window_is_named_by_its_place_in_the_raster() -> Outcome {
    let size = Size::new(300, 200);
    let case = Case::of(size, |x, y| if (x, y) == (290, 150) { f32::INFINITY } else { 1.0 });
    let folder = folder_with(&case, Fixture::new(size))?;
    for options in
        ["", "--wrap", "--memory 300K", "--memory 300K --wrap", "--memory 300K --steps 0"]
    {
        folder.refuses(
            &format!("heat in.tif -o out.tif {options}"),
            1,
            &["in.tif", "column 290, row 150"],
        );
    }
    Ok(())
}

fn a_thin_grid_takes_no_more_memory_than_a_square_one() -> Outcome {
    for options in ["--steps 0", "--diffusivity 1 --time 0 --precision f64"] {
        let peak = |width, height| {
            peak_on_zeros(Size::new(width, height), &format!("{options} --preview out.png"))
        };
        let square = peak(2000, 2000)?;
        for (width, height) in [(1, 4_000_000), (3, 1_333_333), (17, 235_294), (4_000_000, 1)] {
            assert!(peak(width, height)? < square + square / 10, "{width} × {height}");
        }
    }
    Ok(())
}
