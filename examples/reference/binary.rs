//! Running the `rasterkern` binary, and reading what it writes without its help.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use gdal::Dataset;
use gdal::raster::GdalDataType;
use rasterkern::Device;
use serde_json::Value;

use crate::Outcome;

pub struct Binary {
    program: PathBuf,
    device: &'static str,
    pub folder: PathBuf,
}

/// A command that has succeeded.
pub struct Finished {
    pub time: Duration,
    pub report: Value,
    pub output: Band,
}

/// A raster's first band, straight from GDAL.
pub struct Band {
    pub width: usize,
    pub cells: Vec<f64>,
    pub cell_type: GdalDataType,
    pub nodata: Option<f64>,
}

impl Band {
    pub fn read(path: &Path) -> Outcome<Self> {
        let dataset = Dataset::open(path)?;
        let band = dataset.rasterband(1)?;
        let ((width, _), cells) = band.read_band_as()?.into_shape_and_vec();
        Ok(Self { width, cells, cell_type: band.band_type(), nodata: band.no_data_value() })
    }
}

impl Binary {
    /// The binary that `RASTERKERN_BIN` names, or else the one in the target folder of this example.
    pub fn new(device: &Device, folder: &Path) -> Outcome<Self> {
        let built = std::env::current_exe()?.with_file_name("../rasterkern");
        let program = std::env::var_os("RASTERKERN_BIN").map_or(built, PathBuf::from);
        let device = if device.is_gpu() { "gpu" } else { "cpu" };
        Ok(Self { program, device, folder: folder.into() })
    }

    /// Runs a command that writes `NAME.tif` and `NAME.png`. `options` are words between spaces.
    pub fn run(&self, name: &str, input: Option<&Path>, options: &str) -> Outcome<Finished> {
        let [raster, preview] = ["tif", "png"].map(|extension| format!("{name}.{extension}"));
        let mut command = Command::new(std::path::absolute(&self.program)?);
        command.current_dir(&self.folder).arg(name).args(input.map(OsStr::new));
        command.args(options.split(' ')).args(["-o", &raster, "--preview", &preview]);
        command.args(["--device", self.device, "--overwrite", "--quiet", "--json"]);

        let start = Instant::now();
        let output = command.output();
        let time = start.elapsed();
        let output = output.map_err(|error| format!("{}: {error}", self.program.display()))?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).trim().into());
        }
        let report: Value = serde_json::from_slice(&output.stdout)?;
        if report["device"] != self.device {
            return Err(format!("it ran on the {}", report["device"]).into());
        }
        Ok(Finished { time, report, output: Band::read(&self.folder.join(raster))? })
    }
}
