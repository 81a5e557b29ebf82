//! The memory cap, the size that a refusal advises, and rasters that no machine could fill.

use super::{Terrain, in_disc};
use crate::support::{Folder, Outcome, Run, Suite, assert_close, binary, read_band, read_cells};

pub fn register(suite: &mut Suite) {
    suite.once(voids_that_all_end_together_keep_to_the_cap);
    suite.once(the_advised_memory_works);
    suite.once(a_refusal_names_the_worst_void_and_no_others);
    suite.once(a_refusal_keeps_to_an_address_space_limit);
    suite.once(what_cannot_end_is_refused);
}

const MEBIBYTE: u64 = 1 << 20;

/// Fills `in.tif` on the CPU.
fn fill(folder: &Folder, arguments: &str) -> Run {
    folder.run(&format!("fill in.tif -o out.tif --overwrite --device cpu --json {arguments}"))
}

/// The mebibytes that a refusal advises.
fn advice(run: &Run) -> u64 {
    run.fails(1, &["of memory", "that is --memory"]);
    let size = run.stderr.rsplit_once("--memory ").and_then(|(_, rest)| rest.split_once('M'));
    size.and_then(|(number, _)| number.parse().ok()).expect("a size")
}

/// The bytes that the program and its libraries take.
fn own_memory(folder: &Folder) -> Result<u64, Box<dyn std::error::Error>> {
    Terrain::new(9, 9, |x, y, _| (x, y) == (4, 4)).write_integers(folder, &[])?;
    Ok(peak_memory(&fill(folder, "")))
}

fn peak_memory(run: &Run) -> u64 {
    run.report()["peak_memory"].as_u64().expect("a peak")
}

/// `in.vrt`, with some valid cells in its first corner and nothing else.
fn write_sparse(folder: &Folder, width: usize, height: usize) -> Outcome {
    Terrain::new(9, 9, |_, _, _| false).write_integers(folder, &[])?;
    let text = format!(
        r#"<VRTDataset rasterXSize="{width}" rasterYSize="{height}">
          <VRTRasterBand dataType="Byte" band="1">
            <NoDataValue>0</NoDataValue>
            <SimpleSource>
              <SourceFilename relativeToVRT="1">in.tif</SourceFilename>
              <SrcRect xOff="0" yOff="0" xSize="9" ySize="9"/>
              <DstRect xOff="0" yOff="0" xSize="9" ySize="9"/>
            </SimpleSource>
          </VRTRasterBand>
        </VRTDataset>"#
    );
    Ok(std::fs::write(folder.path("in.vrt"), text)?)
}

/// The mebibytes of code and stacks that a real job touches, and a tiny one does not.
const LATE_PAGES: u64 = 4;

fn voids_that_all_end_together_keep_to_the_cap() -> Outcome {
    let folder = Folder::new();
    let own = own_memory(&folder)?;
    Terrain::new(4000, 300, |x, _, _| x % 8 < 3).write_integers(&folder, &[])?;
    let arguments = "--method laplace --ot Float32";
    assert!(peak_memory(&fill(&folder, arguments)) > own + (12 + LATE_PAGES) * MEBIBYTE);
    let expected = read_cells(folder.path("out.tif"))?;
    for threads in [1, 4] {
        let run = fill(&folder, &format!("{arguments} --memory 12M --threads {threads}"));
        assert!(peak_memory(&run) < own + (12 + LATE_PAGES) * MEBIBYTE, "{own} and {run:#?}");
        assert_eq!(run.report()["voids"], 500);
        assert_close(&expected, &read_band(folder.path("out.tif"), 1)?.values, |_| 0.02);
    }
    Ok(())
}

fn the_advised_memory_works() -> Outcome {
    type Voids = fn(usize, usize, f32) -> bool;
    let cases: [(usize, usize, Voids, &str); 6] = [
        // The first void that does not fit is not the worst.
        (
            500,
            1500,
            |x, y, _| in_disc(x, y, [200, 150, 110]) || in_disc(x, y, [250, 1200, 230]),
            "",
        ),
        // One cluster, whose outline alone does not fit.
        (600, 700, |_, _, chance| chance < 0.3, ""),
        (600, 700, |x, _, chance| x < 20 || chance < 0.3, "--enclosed-only"),
        // Outlines of voids that are small, or left.
        (4000, 300, |x, y, _| x % 8 < 3 && y > 0, ""),
        (4000, 300, |x, y, _| x % 4 == 0 && (y > 0 || x > 8), "--enclosed-only"),
        (1100, 1100, |x, y, _| (x, y) == (5, 5), "--co BLOCKXSIZE=1024 --co BLOCKYSIZE=1024"),
    ];
    let folder = Folder::new();
    let own = own_memory(&folder)?;
    for (width, height, is_void, arguments) in cases {
        Terrain::new(width, height, is_void).write_integers(&folder, &[])?;
        // Each thread's stack is part of the program, which `own` knows only for a few.
        let arguments = format!("--method laplace --threads 4 {arguments}");
        let with = |size| fill(&folder, &format!("{arguments} --memory {size}M"));
        let advised = advice(&with(2));
        let run = with(advised);
        assert!(peak_memory(&run) < own + (advised + LATE_PAGES) * MEBIBYTE, "{own} and {run:#?}");
        // Nor is it wasteful.
        assert!(advice(&with(advised / 3)) > advised / 3);
    }
    Ok(())
}

fn a_refusal_names_the_worst_void_and_no_others() -> Outcome {
    let folder = Folder::new();
    let within = |x, y, side, top| (50..50 + side).contains(&x) && (top..top + side).contains(&y);
    let apart = |x, y, _| within(x, y, 200, 10) || within(x, y, 300, 900);
    Terrain::new(400, 1300, apart).write_integers(&folder, &[])?;
    let words = ["the void of 90000 cells in columns 50 to 349, rows 900 to 1199"];
    folder.refuses("fill in.tif -o out.tif --memory 2M", 1, &words);

    let split = |x, y, _| within(x, y, 300, 10) && x != 200;
    Terrain::new(400, 400, split).write_integers(&folder, &[])?;
    folder.refuses("fill in.tif -o out.tif --memory 2M", 1, &["2 voids, with 89700 cells"]);
    Ok(())
}

fn a_refusal_keeps_to_an_address_space_limit() -> Outcome {
    let folder = Folder::new();
    for limit in ["-v 1200000", "-d 600000"] {
        for (width, height) in [(1, 100_000_000), (100_000_000, 1), (20_000, 20_000)] {
            write_sparse(&folder, width, height)?;
            let mut command = folder.program("sh", "-c");
            command.arg(format!(r#"ulimit {limit} && exec "$0" "$@""#)).arg(binary());
            command.args("fill in.vrt -o out.tif --device cpu --threads 2".split(' '));
            Run::of(&mut command).fails(1, &["missing cells in columns", "MiB of memory"]);
            assert_eq!(folder.names(), ["in.tif", "in.vrt"]);
        }
    }
    Ok(())
}

fn what_cannot_end_is_refused() -> Outcome {
    let folder = Folder::new();
    write_sparse(&folder, 1_000_000, 1_000_000)?;
    for arguments in ["", "--co COMPRESS=DEFLATE", "--co COMPRESS=DEFLATE --enclosed-only"] {
        folder.refuses(&format!("fill in.vrt -o out.tif {arguments}"), 1, &["fewer than 10¹²"]);
    }
    Ok(())
}
