//! Follows `docs/kernels.md` in a scratch copy, and checks what the page promises.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use super::need;
use super::scratch::Scratch;
use crate::kernel;
use crate::project::execute;

/// The names that the page uses.
const KERNEL: &str = "slope";
const DEM: &str = "dem.tif";
const SIDE: usize = 301;
/// How far the slope may be from gdaldem's, in degrees.
const TOLERANCE: f32 = 0.001;

/// The language and the text of each fenced block.
pub(super) fn listings(markdown: &str) -> impl Iterator<Item = (&str, &str)> {
    markdown.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

pub(super) fn follow(scratch: &Scratch) -> Result<()> {
    let sh = &scratch.project.sh;
    let (gdaldem, translate) =
        (need(scratch.project, "gdaldem")?, need(scratch.project, "gdal_translate")?);
    let _clone = sh.push_dir(scratch.path("clone"));
    sh.write_file("dem.asc", terrain())?;
    execute(cmd!(sh, "{translate} -q -a_srs EPSG:32631 dem.asc {DEM}"))?;

    // Every command is run. The first listing is the reader's edit; the others quote the workshop.
    let page = sh.read_file("docs/kernels.md")?;
    let mut edited = false;
    for (language, text) in listings(&page) {
        match language {
            "sh" => text.lines().try_for_each(|line| type_in(scratch, line))?,
            "rust" if !std::mem::replace(&mut edited, true) => edit(scratch, text)?,
            _ => {}
        }
    }

    let cells = |raster: &str| -> Result<Vec<f32>> {
        execute(cmd!(sh, "{translate} -q -of EHdr {raster} cells.bil"))?;
        let bytes = sh.read_binary_file("cells.bil")?;
        Ok(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    };
    execute(cmd!(sh, "{gdaldem} slope -q {DEM} theirs.tif"))?;
    compare(&cells(&format!("../target/workshop/{KERNEL}.tif"))?, &cells("theirs.tif")?)?;
    mistakes_are_explained(scratch)?;
    a_host_edit_leaves_the_ptx(scratch)
}

fn type_in(scratch: &Scratch, line: &str) -> Result<()> {
    let command = line.split('#').next().unwrap_or_default().trim();
    let arguments = command.strip_prefix("cargo ").context("the page runs only cargo")?;
    let start = Instant::now();
    scratch.cargo(arguments).ignore_stdout().run()?;
    println!("`{command}` took {:.1} s", start.elapsed().as_secs_f32());
    Ok(())
}

/// Replaces all that follows the line that declares the kernel.
fn edit(scratch: &Scratch, code: &str) -> Result<()> {
    const DECLARATION_END: &str = "=> cell);\n";
    let (sh, file) = (&scratch.project.sh, kernel::source(KERNEL));
    let old = sh.read_file(&file)?;
    let head = old.split_inclusive(DECLARATION_END).next().unwrap_or_default();
    Ok(sh.write_file(file, format!("{head}\n{code}"))?)
}

/// Hills in whole metres, on cells of 30 m × 30 m, as an Esri ASCII grid.
fn terrain() -> String {
    let height = |index: usize| {
        let (x, y) = ((index % SIDE) as f64, (index / SIDE) as f64);
        let metres = 900.0 + 600.0 * (x / 9.0).sin() * (y / 14.0).cos() + 15.0 * (x * y).sin();
        format!("{metres:.0}{}", if index % SIDE == SIDE - 1 { '\n' } else { ' ' })
    };
    let header = format!("ncols {SIDE}\nnrows {SIDE}\nxllcorner 5e5\nyllcorner 4e6\ncellsize 30\n");
    header + &String::from_iter((0..SIDE * SIDE).map(height))
}

fn compare(ours: &[f32], theirs: &[f32]) -> Result<()> {
    ensure!(ours.len() == SIDE * SIDE && theirs.len() == ours.len(), "a slope has the wrong size");
    let mut greatest = 0.0_f32;
    for index in (1..SIDE - 1).flat_map(|row| (1..SIDE - 1).map(move |column| row * SIDE + column))
    {
        let (ours, theirs) = (ours[index], theirs[index]);
        ensure!(
            (ours - theirs).abs() <= TOLERANCE,
            "cell {index} is {ours}°; gdaldem has {theirs}°"
        );
        greatest = greatest.max((ours - theirs).abs());
    }
    println!("The slope is within {greatest:e}° of gdaldem's.");
    Ok(())
}

fn mistakes_are_explained(scratch: &Scratch) -> Result<()> {
    let cases: [(&str, &[&str]); 3] = [
        ("around.middle()", &["error[E0599]", "src/slope.rs:7:"]),
        // Only the GPU's build lacks this method.
        ("around.centre().tan()", &["error[E0599]", "src/slope.rs:7:"]),
        ("around.at(2, 0)", &["the kernel `slope`", "panicked", "src/slope.rs:7:"]),
    ];
    for (body, expected) in cases {
        edit(scratch, &format!("fn cell(around: &Neighbourhood<3>) -> f32 {{ {body} }}\n"))?;
        let run = scratch.cargo("xtask kernel run").args([KERNEL, DEM]);
        let output = run.ignore_status().output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let is_plain =
            expected.iter().all(|part| said.contains(part)) && !said.contains("custom build");
        ensure!(!output.status.success() && is_plain, "`{body}` is explained as:\n{said}");
    }
    Ok(())
}

fn a_host_edit_leaves_the_ptx(scratch: &Scratch) -> Result<()> {
    let sh = &scratch.project.sh;
    let built_at = || -> Result<_> {
        execute(scratch.cargo("build --quiet --release --package workshop"))?;
        Ok(std::fs::metadata(scratch.path("clone/target/ptx/kernels.ptx"))?.modified()?)
    };
    let before = built_at()?;
    sh.write_file("host/src/lib.rs", sh.read_file("host/src/lib.rs")? + "\n")?;
    ensure!(built_at()? == before, "an edit to the host rebuilt the PTX");
    Ok(())
}

#[test]
fn the_listings_are_the_workshops_code() -> Result<()> {
    let sh = xshell::Shell::new()?;
    sh.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    let files = sh.read_dir(kernel::source("lib").with_file_name(""))?;
    let code = files.iter().map(|file| sh.read_file(file)).collect::<Result<String, _>>()?;
    let page = sh.read_file("docs/kernels.md")?;
    let rust = Vec::from_iter(listings(&page).filter(|(language, _)| *language == "rust"));
    assert!(!rust.is_empty());
    for (_, listing) in rust {
        assert!(code.contains(listing), "no kernel has\n{listing}");
    }
    Ok(())
}
