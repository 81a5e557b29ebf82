//! Follows `docs/kernels.md` in a scratch copy, and checks what the page promises.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use xshell::cmd;

use super::need;
use super::scratch::Scratch;
use crate::kernel;
use crate::project::execute;

/// The names that the page uses.
const KERNEL: &str = "slope";
const DEM: &str = "dem.tif";
const PACKAGE: &str = "change";
const SIDE: usize = 301;
/// How far the slope may be from gdaldem's, in degrees.
const TOLERANCE: f32 = 0.001;

/// The heading and the text of each fenced block.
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

    // Every command is run. A listing that names a file is the reader's edit; the others quote the workshop.
    let (page, mut folders) = (sh.read_file("docs/kernels.md")?, Vec::new());
    for (heading, text) in listings(&page) {
        if let Some(file) = heading.strip_prefix("rust file=") {
            sh.write_file(file, text)?;
        }
        for line in text.lines().filter(|_| heading == "sh") {
            match line.split('#').next().unwrap_or_default().trim().split_once(' ') {
                Some(("cd", folder)) => folders.push(sh.push_dir(folder)),
                Some(("cargo", arguments)) => type_in(scratch, arguments)?,
                _ => bail!("the page may only run cargo, and not `{line}`"),
            }
        }
    }
    folders.into_iter().rev().for_each(drop);

    let cells = |raster: &str| -> Result<Vec<f32>> {
        execute(cmd!(sh, "{translate} -q -of EHdr -ot Float32 {raster} cells.bil"))?;
        let bytes = sh.read_binary_file("cells.bil")?;
        Ok(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    };
    execute(cmd!(sh, "{gdaldem} slope -q {DEM} theirs.tif"))?;
    compare(&cells(&format!("../target/workshop/{KERNEL}.tif"))?, &cells("theirs.tif")?)?;
    let changes = cells(&format!("../{PACKAGE}/change.tif"))?;
    ensure!(changes.len() == SIDE * SIDE, "the package's result has the wrong size");
    let (before, after) = (cells(DEM)?, cells("../target/workshop/blur.tif")?);
    let is_right = |((change, before), after): ((&f32, &f32), &f32)| {
        *change == if (after - before).abs() < 2.0 { 0.0 } else { after - before }
    };
    ensure!(changes.iter().zip(&before).zip(&after).all(is_right), "the package's result is wrong");
    mistakes_are_explained(scratch)?;
    the_ptx_follows_features_and_included_files(scratch)?;
    a_host_edit_leaves_the_ptx(scratch)
}

fn type_in(scratch: &Scratch, arguments: &str) -> Result<()> {
    let start = Instant::now();
    scratch.cargo(arguments).ignore_stdout().run()?;
    println!("`cargo {arguments}` took {:.1} s", start.elapsed().as_secs_f32());
    Ok(())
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
    const IN_THE_WORKSHOP: &str = "xtask kernel run slope dem.tif";
    const IN_THE_PACKAGE: &str =
        "run --quiet --release --manifest-path ../change/Cargo.toml -- dem.tif -o wrong.tif";
    let cases = [
        (IN_THE_PACKAGE, "z.middle()", "error[E0599]"),
        (IN_THE_PACKAGE, "z.centre() % 3.0", "`%` on floats"),
        (IN_THE_WORKSHOP, "(z.centre() as i128 >> 70) as f32", "`i128`"),
        // Only the GPU's build lacks this method.
        (IN_THE_WORKSHOP, "z.centre().tan()", "error[E0599]"),
        (IN_THE_WORKSHOP, "z.at(2, 0)", "the kernel `slope` in dem.tif: it panicked"),
    ];
    for (command, body, expected) in cases {
        let (file, heading, place) = match command {
            IN_THE_PACKAGE => {
                (scratch.path(PACKAGE).join("src/lib.rs"), "#![no_std]", "src/lib.rs:4")
            }
            _ => (kernel::source(KERNEL), "", "src/slope.rs:4"),
        };
        let function = "/// Wrong.\npub fn slope(z: kernels_gpu::Around<f32, 3>) -> f32";
        scratch.project.sh.write_file(file, format!("{heading} #![doc = \"Wrong.\"]\nkernels_gpu::cell_kernel! {{ {function} {{\n{body} }} }}\n"))?;
        let output = scratch.cargo(command).ignore_status().output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let is_plain = said.contains(expected) && said.contains(place);
        ensure!(!output.status.success() && is_plain, "`{body}` is explained as:\n{said}");
    }
    Ok(())
}

fn the_ptx_follows_features_and_included_files(scratch: &Scratch) -> Result<()> {
    const KERNEL: &str = r#"#![no_std]
        kernels_gpu::cell_kernel! {
            pub fn k(z: u32) -> u32 { z ^ if cfg!(feature = "usual") { 1 } else { include!("../number") } }
        }"#;
    let sh = &scratch.project.sh;
    let _package = sh.push_dir(scratch.path(PACKAGE));
    sh.write_file(
        "Cargo.toml",
        sh.read_file("Cargo.toml")? + "[features]\ndefault = ['usual']\nusual = []\n",
    )?;
    sh.write_file("src/lib.rs", KERNEL)?;
    sh.write_file(
        "src/main.rs",
        r#"fn main() { print!("{}", include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"))) }"#,
    )?;
    for number in ["123456789", "987654321"] {
        sh.write_file("number", number)?;
        let ptx = scratch.cargo("run --quiet --release --no-default-features").read()?;
        ensure!(ptx.contains(number), "the PTX is not of the same source as the CPU's code");
    }
    Ok(())
}

fn a_host_edit_leaves_the_ptx(scratch: &Scratch) -> Result<()> {
    let sh = &scratch.project.sh;
    let built_at = || -> Result<_> {
        execute(scratch.cargo("build --quiet --release --package workshop"))?;
        let files = sh
            .read_dir("target/ptx")?
            .into_iter()
            .filter(|it| it.extension() == Some("ptx".as_ref()));
        files.map(|file| Ok(file.metadata()?.modified()?)).collect::<Result<Vec<_>>>()
    };
    let before = built_at()?;
    sh.write_file("host/src/lib.rs", sh.read_file("host/src/lib.rs")? + "\n")?;
    ensure!(!before.is_empty() && built_at()? == before, "an edit to the host rebuilt the PTX");
    Ok(())
}

#[test]
fn the_listings_are_the_workshops_code() -> Result<()> {
    let sh = xshell::Shell::new()?;
    sh.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let files = [
        sh.read_dir("workshop/kernels/src")?,
        sh.read_dir("workshop/kernels/src/raw")?,
        sh.read_dir("workshop/tests/examples")?,
    ]
    .concat();
    let code = words(&String::from_iter(files.iter().flat_map(|file| sh.read_file(file))));
    let page = sh.read_file("docs/kernels.md")?;
    let rust = Vec::from_iter(listings(&page).filter(|(language, _)| *language == "rust"));
    assert!(!rust.is_empty());
    for (_, listing) in rust {
        assert!(code.contains(&words(listing)), "no kernel has\n{listing}");
    }
    Ok(())
}
