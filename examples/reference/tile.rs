//! Programs 1 and 2: commands on an SRTM tile.

use std::fmt;
use std::path::{Path, PathBuf};

use gdal::raster::GdalDataType;

use crate::binary::{Band, Binary, Finished};
use crate::{Outcome, Passed, check};

const VOID: f64 = -32768.0;
/// A tile of 3 arc-second cells is this many a side.
const SIDE: usize = 1201;
const CELL_METRES: f64 = 30.0;

pub struct Tile {
    path: PathBuf,
    is_synthetic: bool,
    width: usize,
    heights: Vec<f64>,
}

impl Tile {
    /// A `.hgt` file is decoded here, so that GDAL's reading is checked too.
    pub fn open(path: &Path) -> Outcome<Self> {
        let path = std::path::absolute(path)?;
        let cannot_read =
            |cause: &dyn fmt::Display| format!("Cannot read {}: {cause}.", path.display());
        // This says what is wrong with a file better than GDAL does.
        rasterkern::Raster::open(&path)?;
        let Band { width, mut cells, cell_type, nodata } =
            Band::read(&path).map_err(|error| cannot_read(&error))?;
        if cell_type != GdalDataType::Int16 || nodata != Some(VOID) {
            return Err(cannot_read(&"an SRTM tile is Int16, with -32768 in its voids").into());
        }
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("hgt")) {
            let bytes = std::fs::read(&path)?;
            cells =
                bytes.as_chunks().0.iter().map(|&pair| i16::from_be_bytes(pair).into()).collect();
        }
        Ok(Self { path, is_synthetic: false, width, heights: cells })
    }

    /// Writes hills with a round void into `folder`, in SRTM's format.
    pub fn synthetic(folder: &Path) -> Outcome<Self> {
        let height = |index: usize| {
            let (x, y) = ((index % SIDE) as f64, (index / SIDE) as f64);
            let hills = (0..7).map(f64::from).map(|octave| {
                let (size, (sine, cosine)) = (1.9_f64.powf(-octave), (2.4 * octave).sin_cos());
                let (along, across) = (x * cosine + y * sine, y * cosine - x * sine);
                500.0 * size * (along / (140.0 * size)).sin() * (across / (110.0 * size)).cos()
            });
            if (x - 800.0).hypot(y - 300.0) < 25.0 { VOID } else { 1100.0 + hills.sum::<f64>() }
        };
        let bytes = (0..SIDE * SIDE).flat_map(|index| (height(index) as i16).to_be_bytes());
        // GDAL takes a tile's place from its name.
        let path = folder.join("N00E000.hgt");
        std::fs::write(&path, Vec::from_iter(bytes))?;
        Ok(Self { is_synthetic: true, ..Self::open(&path)? })
    }

    pub fn add_1000(&self, binary: &Binary) -> Outcome<Passed> {
        let Finished { time, output, .. } = binary.run("add", Some(&self.path), "1000")?;
        let missing = output.nodata.ok_or("the sum declares no nodata")?;
        let sum = |&height: &f64| if height == VOID { missing } else { height + 1000.0 };
        check(&output.cells, self.heights.iter().map(sum), |_| 0.0)?;

        let count = |cells: &[f64], value| cells.iter().filter(|&&cell| cell == value).count();
        let voids = count(&self.heights, VOID);
        if count(&output.cells, missing) != voids {
            return Err("a valid cell has become missing".into());
        }
        Ok(Passed {
            time,
            result: format!("{} cells exact, {voids} voids kept", output.cells.len()),
        })
    }

    pub fn distance_from_centre(&self, binary: &Binary) -> Outcome<Passed> {
        let options = format!("--cell-size {CELL_METRES}");
        let Finished { time, output, .. } = binary.run("distance", Some(&self.path), &options)?;
        if output.cell_type != GdalDataType::Float32 {
            return Err(format!("the distances are {}", output.cell_type).into());
        }
        let (width, height) = (self.width, self.heights.len() / self.width);
        let metres = |index: usize| {
            let [x, y] =
                [(index % width).abs_diff(width / 2), (index / width).abs_diff(height / 2)];
            CELL_METRES * (x as f64).hypot(y as f64)
        };
        let two_ulps = |metres| metres * 2.0 * f64::from(f32::EPSILON);
        let error = check(&output.cells, (0..self.heights.len()).map(metres), two_ulps)?;
        let result =
            format!("{:.1} m to the first cell, greatest error {error:.4} m", output.cells[0]);
        Ok(Passed { time, result })
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_synthetic { "Synthetic tile" } else { "Tile" };
        let (width, height) = (self.width, self.heights.len() / self.width);
        write!(f, "{kind}: {}, {width} × {height}", self.path.display())
    }
}
