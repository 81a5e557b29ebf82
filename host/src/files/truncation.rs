//! Formats that read as zeros beyond the end of a truncated file, and how long such a file must be.

use std::fs::File;
use std::io::{self, BufReader, Read};

use gdal::{Dataset, Metadata};

use super::{band, vsi};
use crate::CellType;

pub(super) fn check(dataset: &Dataset) -> Result<(), String> {
    let driver = dataset.driver().short_name();
    if !matches!(&*driver, "ENVI" | "netCDF") {
        return Ok(());
    }
    let Some(Ok(file)) = vsi::file_list(dataset).first().map(File::open) else { return Ok(()) };
    let len = file.metadata().map_or(u64::MAX, |file| file.len());
    let needed = if driver == "ENVI" { envi_len(dataset) } else { netcdf_len(file).ok() };
    match needed {
        Some(needed) if len < needed => {
            Err(format!("it is truncated: it should have {needed} bytes, and has {len}"))
        }
        _ => Ok(()),
    }
}

fn envi_len(dataset: &Dataset) -> Option<u64> {
    let field = |name| {
        dataset.metadata_item(name, "ENVI").and_then(|text| text.parse().ok()).unwrap_or(0_u64)
    };
    let (width, height) = dataset.raster_size();
    let cell = band::cell_type(&dataset.rasterband(1).ok()?).map_or(0, CellType::bytes);
    let cells = (width * height).saturating_mul(dataset.raster_count() * cell) as u64;
    (field("file_compression") == 0).then(|| cells.saturating_add(field("header_offset")))
}

/// Where the last variable of a classic netCDF file ends. Fails for netCDF-4, which checks itself.
fn netcdf_len(file: File) -> io::Result<u64> {
    let mut header = Header(BufReader::new(file));
    let offset_bytes = match &header.number(4)?.to_be_bytes()[4..] {
        b"CDF\x01" => 4,
        b"CDF\x02" => 8,
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    // All ones stands for a count that was never filled in.
    let records = header.number(4)? % u64::from(u32::MAX);
    let dimensions = header.list(|header| header.number(4))?;
    header.skip_attributes()?;
    let variables = header.list(|header| {
        let mut lengths = Vec::new();
        for _ in 0..header.number(4)? {
            lengths.push(dimensions.get(header.number(4)? as usize).copied().unwrap_or(1));
        }
        header.skip_attributes()?;
        // The record dimension has a length of 0.
        let bytes = lengths
            .iter()
            .fold(header.type_bytes()?, |bytes, &len| bytes.saturating_mul(len.max(1)));
        header.number(4)?;
        Ok(Variable {
            start: header.number(offset_bytes)?,
            bytes,
            in_records: lengths.first() == Some(&0),
        })
    })?;

    // Padding is left out, so this may be a few bytes short for each record.
    let in_records = variables.iter().filter(|variable| variable.in_records);
    let record = in_records.fold(0, |sum: u64, variable| sum.saturating_add(variable.bytes));
    let end = |variable: &Variable| match (variable.in_records, records) {
        (true, 0) => 0,
        (true, _) => record
            .saturating_mul(records - 1)
            .saturating_add(variable.start)
            .saturating_add(variable.bytes),
        (false, _) => variable.start.saturating_add(variable.bytes),
    };
    Ok(variables.iter().map(end).max().unwrap_or(0))
}

struct Variable {
    start: u64,
    /// Of one record, if it is in the records.
    bytes: u64,
    in_records: bool,
}

/// A classic netCDF header: big-endian numbers, and everything padded to four bytes.
struct Header(BufReader<File>);

impl Header {
    fn number(&mut self, bytes: usize) -> io::Result<u64> {
        let mut word = [0; 8];
        self.0.read_exact(&mut word[8 - bytes..]).map(|()| u64::from_be_bytes(word))
    }

    fn type_bytes(&mut self) -> io::Result<u64> {
        Ok(match self.number(4)? {
            3 => 2,
            4 | 5 => 4,
            6 => 8,
            _ => 1,
        })
    }

    /// Skips a count, and that many elements.
    fn skip_array(&mut self, element_bytes: u64) -> io::Result<()> {
        let bytes = self.number(4)? * element_bytes;
        self.0.seek_relative(bytes.next_multiple_of(4) as i64)
    }

    /// A tag and a count, then each item after its name.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> io::Result<T>) -> io::Result<Vec<T>> {
        self.number(4)?;
        (0..self.number(4)?).map(|_| self.skip_array(1).and_then(|()| item(self))).collect()
    }

    fn skip_attributes(&mut self) -> io::Result<()> {
        self.list(|header| header.type_bytes().and_then(|bytes| header.skip_array(bytes))).map(drop)
    }
}
