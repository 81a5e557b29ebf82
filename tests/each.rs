//! One command for many files.

use std::fs;

use rasterkern::{Device, Size};
use serde_json::json;

use crate::support::{Fixture, Folder, Outcome, Run, Suite, read_band};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(every_file_gets_what_its_own_command_gives);
    suite.once(failures_are_listed_and_a_run_resumes);
    suite.once(clashes_are_refused_before_any_work);
    suite.once(names_stay_text);
    suite.once(two_outputs_never_share_a_header);
    suite.once(warnings_name_their_file);
    suite.once(a_file_too_large_for_its_share_runs_alone);
}

const SIZE: Size = Size::new(40, 30);

/// Rasters whose first cell is missing, and whose others are 0 but for one that is their number from 1.
fn tiles(names: &[&str]) -> Outcome<Folder> {
    let folder = Folder::new();
    for (name, number) in names.iter().zip(1..) {
        let mut cells = vec![0_i16; SIZE.cells()];
        (cells[0], cells[99]) = (-1, number);
        fs::create_dir_all(folder.path(name).parent().ok_or("no folder")?)?;
        Fixture { nodata: Some(-1.0), ..Fixture::new(SIZE) }.write(folder.path(name), &cells)?;
    }
    Ok(folder)
}

fn every_file_gets_what_its_own_command_gives(device: &Device) -> Outcome {
    let names = ["in/a.tif", "in/b.tif", "in/c.d.tif", "in/e.tif", "in/f.tif"];
    let folder = tiles(&names)?;
    for command in [
        "add {} -2.5 -of COG",
        "distance {} --from-cell -1,2",
        "proximity {}",
        "fill {}",
        "heat {}",
    ] {
        let line =
            format!("each {} -- {command} -o out/{{dir}}/{{stem}}.tif --json", names.join(" "));
        let report = folder.run_on(device, &line).report();
        assert_eq!(report["outputs"], json!(names.map(|name| format!("out/{name}"))));
        assert_eq!(report["cells"], 5 * SIZE.cells());
        assert_eq!(report["files"][2]["file"], names[2]);
        assert_eq!(report["files"][2]["device"], if device.is_gpu() { "gpu" } else { "cpu" });
        for name in [names[0], names[4]] {
            folder
                .run(&format!("{} -o one.tif --overwrite", command.replace("{}", name)))
                .succeeds();
            assert!(fs::read(folder.path("one.tif"))? == fs::read(folder.path("out").join(name))?);
        }
        fs::remove_dir_all(folder.path("out"))?;
    }
    Ok(())
}

fn failures_are_listed_and_a_run_resumes() -> Outcome {
    let folder = tiles(&["a.tif", "c.tif"])?;
    fs::write(folder.path("b.tif"), "no raster")?;
    let line = "a.tif b.tif c.tif d.tif --json -- add {} 1 -o out/{name}";
    let run = folder.run(&format!("each {line}"));
    run.fails(
        1,
        &[
            "error: b.tif: Cannot read",
            "error: d.tif: ",
            "2 file(s) done",
            "2 of 4 failed: b.tif, d.tif",
        ],
    );
    let report: serde_json::Value = serde_json::from_str(&run.stdout)?;
    assert_eq!(report["outputs"], json!(["out/a.tif", "out/c.tif"]));
    assert!(report["error"].is_string() && report["files"][1]["error"].is_string());
    assert!(report["files"][2]["error"].is_null());
    assert_eq!(fs::read_dir(folder.path("out"))?.count(), 2);

    for name in ["b.tif", "d.tif"] {
        fs::copy(folder.path("c.tif"), folder.path(name))?;
    }
    let report = folder.run(&format!("each --skip-existing {line}")).report();
    assert_eq!(report["skipped"], json!(["a.tif", "c.tif"]));
    assert_eq!(read_band(folder.path("out/d.tif"), 1)?.values[99], 3.0);
    assert_eq!(folder.run(&format!("each --skip-existing {line}")).report()["files"], json!([]));
    folder.run(&format!("each {line}")).fails(1, &["--overwrite", "4 of 4 failed"]);
    Ok(())
}

fn clashes_are_refused_before_any_work() -> Outcome {
    let folder = tiles(&["a.tif", "x/a.tif", "a_up.tif"])?;
    std::os::unix::fs::symlink(".", folder.path("x/same"))?;
    for (line, cause) in [
        ("a.tif x/a.tif -- add {} 1 -o out/{stem}.tif", "both a.tif and x/a.tif"),
        (
            "a.tif a_up.tif -- add {} 1 -o out/{name} --preview out/../out/p.png",
            "both a.tif and a_up.tif",
        ),
        ("x/a.tif x/same/a.tif -- add {} 1 -o {dir}/b.tif", "would write it"),
        ("a.tif a_up.tif -- add {} 1 -o {stem}_up.tif --overwrite", "also the output for a.tif"),
        ("a.tif -- proximity {} -o out/p.tif --direction out/p.tif", "another output"),
        ("a.tif a_up.tif -- add {} x/a.tif -o x/{name} --overwrite", "also the output for a.tif"),
        (
            "a.tif a_up.tif -- add {} 1 --like x/a.tif -o x/{name} --overwrite",
            "also the output for a.tif",
        ),
        ("--skip-existing a.tif -- add {} 1 -o {} --overwrite", "take for done"),
        ("a.tif -- add {} 1 -o out/{base}.tif", "{base} is no placeholder"),
        ("a.tif a_up.tif -- calc a+ a={} -o out/{name}", "at column 3"),
        ("a.tif -- heat {} --view", "--view"),
        ("a.tif -- add {} 1", "--output"),
        ("a.tif -- each {} -- devices", "each"),
        ("a.tif add {} 1", "COMMAND"),
    ] {
        folder.refuses(&format!("each {line}"), 2, &[cause]);
    }
    folder.run("each a.tif x/a.tif -- add {} 1 -o {} --overwrite").succeeds();
    assert_eq!(read_band(folder.path("x/a.tif"), 1)?.values[99], 3.0);
    Ok(())
}

fn two_outputs_never_share_a_header() -> Outcome {
    let folder = tiles(&["y.1"])?;
    Fixture::new(Size::new(30, 40)).write(folder.path("y.2"), &vec![1_i16; SIZE.cells()])?;
    for round in 0..10 {
        let run = folder.run(&format!("each y.1 y.2 -- add {{}} 0 -of ENVI -o {round}/{{name}}"));
        run.fails(1, &["y.hdr", "1 of 2 failed"]);
    }
    Ok(())
}

fn names_stay_text() -> Outcome {
    let names = ["1000", "{stem} $(true); 'x'.tif", "./-o.tif"];
    let folder = tiles(&names)?;
    let mut command = folder.command("each");
    Run::of(command.args(names).args(["--", "add", "{}", "1", "-o", "{stem}.out.tif"])).succeeds();
    for (name, expected) in ["1000", "{stem} $(true); 'x'", "-o"].into_iter().zip([2.0, 3.0, 4.0]) {
        assert_eq!(read_band(folder.path(&format!("{name}.out.tif")), 1)?.values[99], expected);
    }
    Ok(())
}

fn warnings_name_their_file() -> Outcome {
    let folder = tiles(&["a.tif", "c.tif"])?;
    Fixture::new(SIZE).write(folder.path("b.tif"), &vec![1_u8; 2 * SIZE.cells()])?;
    let run = folder.run("each a.tif b.tif c.tif -q -j 1 --json -- distance {} -o out/{name}");
    let counts = [0, 1, 2].map(|it| run.report()["files"][it]["warnings"].as_array().map(Vec::len));
    assert_eq!(counts, [0, 1, 0].map(Some));
    assert!(run.stderr.starts_with("warning: b.tif: ") && run.stderr.lines().count() == 1);
    let run = folder.run("each a.tif c.tif --json -- add a.tif 1 -o same/{name}");
    run.warns(&["same inputs", "{}"]);
    assert_eq!(run.report()["warnings"].as_array().map(Vec::len), Some(1));
    Ok(())
}

fn a_file_too_large_for_its_share_runs_alone() -> Outcome {
    let (folder, size) = (tiles(&["a.tif"])?, Size::new(500, 500));
    Fixture::new(size).write(folder.path("b.tif"), &vec![1_u8; size.cells()])?;
    let line = "each a.tif b.tif -- heat {} --steady -o out/{name} --overwrite --memory";
    let refusal = folder.run(&format!("{line} 20M"));
    refusal.fails(1, &["error: b.tif", "1 of 2"]);
    let advice = refusal.stderr.split_once("that is --memory ").ok_or("no advice")?.1;
    folder.run(&format!("{line} {}", advice.split(',').next().unwrap_or_default())).succeeds();
    Ok(())
}
