//! The six reference programs, each checked against a reference that shares no code with rasterkern.
//! `cargo xtask run` builds and starts this.

mod binary;
mod scene;
mod slices;
mod tile;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use binary::Binary;
use clap::Parser;
use rasterkern::Device;
use tile::Tile;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// What a program that passed its check has to say.
struct Passed {
    time: Duration,
    result: String,
}

/// Runs the six reference programs on the GPU, or on the CPU if there is none.
#[derive(Parser)]
struct Arguments {
    /// An SRTM tile. Without one, a synthetic tile is made.
    tile: Option<PathBuf>,
    /// Where the rasters and pictures go. Those of an earlier run are replaced.
    #[arg(long, default_value = "reference")]
    folder: PathBuf,
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { tile, folder }: Arguments) -> Outcome<()> {
    std::fs::create_dir_all(&folder)
        .map_err(|error| format!("Cannot create {}: {error}.", folder.display()))?;
    let tile = tile.map_or_else(|| Tile::synthetic(&folder), |path| Tile::open(&path))?;
    let device = Device::gpu(0).unwrap_or_else(|why| {
        println!("{why} The programs run on the CPU.");
        Device::cpu()
    });
    let binary = Binary::new(&device, &folder)?;
    let programs: [(&str, &dyn Fn() -> Outcome<Passed>); 6] = [
        ("Add 1000 to the tile", &|| tile.add_1000(&binary)),
        ("Distance from its centre", &|| tile.distance_from_centre(&binary)),
        ("Add two vectors", &|| slices::add_vectors(&device)),
        ("Add two matrices", &|| slices::add_matrices(&device)),
        ("y += x in place", &|| slices::add_in_place(&device)),
        ("The heat scene", &|| scene::animate(&binary)),
    ];

    let (device, mut failures) = (device.to_string(), 0);
    let width = device.len().max("Device".len());
    println!("{tile}\n\n   {:24}  {:width$}  {:>10}  Result", "Program", "Device", "Time, ms");
    for (number, (name, program)) in (1..).zip(programs) {
        let (time, result) = match program() {
            Ok(Passed { time, result }) => (milliseconds(time), format!("ok: {result}")),
            Err(error) => {
                failures += 1;
                (String::new(), format!("FAILED: {error}"))
            }
        };
        println!("{number}  {name:24}  {device:width$}  {time:>10}  {result}");
    }
    println!("\n1, 2 and 6 are timed as whole commands; 3 to 5 as kernels, after a first run.");
    println!("The rasters and pictures are in {}", folder.display());
    if failures == 0 { Ok(()) } else { Err(format!("{failures} of the programs failed.").into()) }
}

fn milliseconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e3)
}

/// The greatest difference from the expected cells. One above `tolerance(expected)` is an error.
fn check<T: Copy + Into<f64>>(
    cells: &[T],
    expected: impl ExactSizeIterator<Item = f64>,
    tolerance: impl Fn(f64) -> f64,
) -> Outcome<f64> {
    if cells.len() != expected.len() {
        return Err(format!("there are {} cells, not {}", cells.len(), expected.len()).into());
    }
    let mut greatest = 0.0_f64;
    for (index, (&cell, expected)) in cells.iter().zip(expected).enumerate() {
        let error = (cell.into() - expected).abs();
        if error.is_nan() || error > tolerance(expected) {
            return Err(format!("cell {index} is {}, not {expected}", cell.into()).into());
        }
        greatest = greatest.max(error);
    }
    Ok(greatest)
}
