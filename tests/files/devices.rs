//! Choosing a device, and reporting on the run.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rasterkern::{Device, Size};

use crate::support::{Fixture, Folder, Need, Outcome, Run, Suite, read_band};

pub fn register(suite: &mut Suite) {
    suite.once(asking_for_a_gpu_never_falls_back);
    suite.on_each_device(the_report_names_the_device_and_the_stages);
    suite.needing(&[Need::Emulator], |suite| {
        suite.once(an_old_or_full_gpu_is_explained);
        suite.once(a_gpu_without_memory_pools_works);
        suite.once(a_gpu_that_starts_kernels_early_works);
        suite.once(a_small_job_stays_on_the_cpu);
        suite.once(a_large_job_leaves_a_slow_gpu_alone);
        suite.once(a_large_job_leaves_an_unusable_gpu_with_a_note);
    });
}

fn scene() -> gdal::errors::Result<Folder> {
    let folder = Folder::new();
    Fixture::new(Size::new(3, 2)).write(folder.path("in.tif"), &[1_u8; 6])?;
    Ok(folder)
}

fn asking_for_a_gpu_never_falls_back() -> Outcome {
    scene()?.refuses("add in.tif 1 -o out.tif --device gpu:99", 1, &["No GPU can be used"]);
    Ok(())
}

fn the_report_names_the_device_and_the_stages(device: &Device) -> Outcome {
    let folder = scene()?;
    let run = folder.run_on(device, "add in.tif 1 -o out.tif --json --quiet --threads 1");
    let report = run.report();
    assert_eq!(report["device"], if device.is_gpu() { "gpu" } else { "cpu" });
    assert_eq!((&report["cells"], &report["type"]), (&6.into(), &"UInt16".into()));
    assert!(
        ["read", "compute", "write", "total"]
            .iter()
            .all(|stage| report["seconds"][stage].as_f64() > Some(0.0))
    );
    assert_eq!(run.stderr, "");

    let devices = folder.run("devices --json").report();
    assert_ne!(devices["gpus"][0].is_null(), devices["no_gpu"].is_null());
    Ok(())
}

/// The emulator's settings for a card that cannot take a job, and the cause that should be named.
const UNUSABLE: [(&str, &str, &str); 5] = [
    ("EMULATED_CAPABILITY", "61", "sm_75 or newer"),
    ("EMULATED_MEMORY", "4", "of GPU memory"),
    ("EMULATED_CUDA", "10020", "too old: it is for CUDA 10.2, and 11.2 is needed"),
    ("EMULATED_START", "34", "stub, not a driver"),
    ("EMULATED_START", "803", "does not match the driver"),
];

fn an_old_or_full_gpu_is_explained() -> Outcome {
    let folder = scene()?;
    for (variable, value, cause) in UNUSABLE {
        Run::of(folder.emulated("add in.tif 1 -o out.tif --device gpu").env(variable, value))
            .fails(1, &[cause]);
        assert_eq!(folder.names(), ["in.tif"]);
    }
    assert!(
        Run::of(folder.emulated("devices").env("EMULATED_CAPABILITY", "61"))
            .stdout
            .contains("unusable")
    );
    Ok(())
}

fn a_gpu_without_memory_pools_works() -> Outcome {
    works_with("EMULATED_POOLS", "0")
}

fn a_gpu_that_starts_kernels_early_works() -> Outcome {
    works_with("EMULATED_CAPABILITY", "90")
}

fn works_with(variable: &str, value: &str) -> Outcome {
    let folder = scene()?;
    for (line, expected) in [("add in.tif 1", 2.0), ("heat in.tif", 1.0), ("proximity in.tif", 0.0)]
    {
        let mut command = folder.emulated(&format!("{line} -o out.tif --overwrite --device gpu"));
        Run::of(command.env(variable, value)).succeeds();
        assert_eq!(read_band(folder.path("out.tif"), 1)?.values, [expected; 6]);
    }
    Ok(())
}

fn a_small_job_stays_on_the_cpu() -> Outcome {
    assert_eq!(
        Run::of(&mut scene()?.emulated("add in.tif 1 -o out.tif --json")).report()["device"],
        "cpu"
    );
    Ok(())
}

fn a_large_job_leaves_a_slow_gpu_alone() -> Outcome {
    let folder = Folder::new();
    let mut command =
        folder.emulated("heat --steps 1500 --threads 1 --json -o out.tif --overwrite");
    let run = Run::of(command.env("EMULATED_KILOHERTZ", "1000"));
    assert!(run.report()["device"] == "cpu" && !run.stderr.contains("note"), "{run:#?}");
    // The job is large enough for the card to have been looked at.
    Run::of(command.env("EMULATED_CAPABILITY", "61")).mentions(&["Using the CPU"]);
    Ok(())
}

/// A job that is worth a GPU is too long for a test, so it is stopped once it has spoken.
fn a_large_job_leaves_an_unusable_gpu_with_a_note() -> Outcome {
    for (variable, value, cause) in UNUSABLE {
        let folder = Folder::new();
        let mut command = folder.emulated("heat --steps 50000 --threads 1 -o out.tif");
        let mut child = command.env(variable, value).stderr(Stdio::piped()).spawn()?;
        let mut note = String::new();
        BufReader::new(child.stderr.take().ok_or("no pipe")?).read_line(&mut note)?;
        child.kill()?;
        assert_eq!(child.wait()?.code(), None, "it should have been running: {note}");
        assert!(note.contains(cause) && note.ends_with("Using the CPU.\n"), "{note}");
    }
    Ok(())
}
