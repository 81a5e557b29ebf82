//! Proofreading grids that are text. GDAL reads `NA` or `1,234.5` as some number and says nothing.

use std::io::BufRead;

use crate::Size;

const ESRI_KEYS: [&str; 10] = [
    "ncols",
    "nrows",
    "xllcorner",
    "yllcorner",
    "xllcenter",
    "yllcenter",
    "cellsize",
    "dx",
    "dy",
    "nodata_value",
];

/// What an Esri ASCII grid's values ask of a type. GDAL chooses one by looking for a decimal mark.
pub(super) struct Needs {
    /// Some value is no `i32`.
    pub float: bool,
    /// Some value would lose digits as an `f32`.
    pub double: bool,
}

/// Checks the header's keys, that every value is a number, and that there is one for each cell.
pub(super) fn check_esri(text: impl BufRead, size: Size) -> Result<Needs, String> {
    let (mut numbers, mut count) = (Numbers::default(), 0);
    let mut needs = Needs { float: false, double: false };
    each_line(text, |line| {
        let mut words = line.split_ascii_whitespace().peekable();
        let is_key =
            |word: &&str| count == 0 && word.starts_with(char::is_alphabetic) && *word != "nan";
        while let Some(key) = words.next_if(is_key) {
            if key == "NaN" {
                return Err(
                    "GDAL takes a first value of NaN for part of the header; write it as nan"
                        .into(),
                );
            }
            if !ESRI_KEYS.iter().any(|known| known.eq_ignore_ascii_case(key)) {
                return Err(format!(
                    "{key:?} is neither a number nor one of {}",
                    ESRI_KEYS.join(", ")
                ));
            }
            // A header may use the other decimal mark.
            Numbers::default().parse(words.next().unwrap_or_default())?;
        }
        for word in words {
            let value = numbers.parse(word)?;
            needs.float |= f64::from(value as i32) != value;
            needs.double = needs.double || !is_single(word, value);
            count += 1;
        }
        Ok(())
    })?;
    if count != size.cells() {
        return Err(format!(
            "its header promises {size} cells, which is {}, and it holds {count} values",
            size.cells()
        ));
    }
    Ok(needs)
}

/// Whether `value` is an `f32`, written in full or with just enough digits, or stands for the extreme one.
fn is_single(word: &str, value: f64) -> bool {
    let single = value as f32;
    let is_short = word.len() <= 6 && single.is_normal();
    // GDAL clamps an infinite `f32`.
    !value.is_infinite()
        && (is_short
            || value.is_nan()
            || f64::from(single) == value
            || (3.4e38..3.403e38).contains(&value.abs())
            || single.to_string().parse() == Ok(value))
}

/// Checks that every value is a number: GDAL reads this format's `*` for a missing cell as 0.
pub(super) fn check_grass(text: impl BufRead) -> Result<(), String> {
    let mut numbers = Numbers::default();
    each_line(text, |line| {
        let mut values = line.split_ascii_whitespace().filter(|_| !line.contains(':'));
        values.try_for_each(|word| numbers.parse(word).map(drop))
    })
}

/// Counts the points. Checks that all have the same columns, and that columns of numbers hold only those.
pub(super) fn check_xyz(text: impl BufRead) -> Result<usize, String> {
    let (mut numbers, mut points) = (Numbers::default(), 0);
    let mut is_numeric: Vec<bool> = Vec::new();
    each_line(text, |line| {
        let fields = split_xyz(line);
        let parses = |field: &&str| Numbers::default().parse(field).is_ok();
        if fields.is_empty() || line.starts_with(['#', '/']) {
            return Ok(());
        }
        if is_numeric.is_empty() {
            if !fields.iter().any(parses) {
                // The columns' names.
                return Ok(());
            }
            is_numeric = fields.iter().map(|field| fields.len() == 3 || parses(field)).collect();
        }
        if fields.len() != is_numeric.len() {
            return Err(format!(
                "there are {} columns, and {} in the lines before",
                fields.len(),
                is_numeric.len()
            ));
        }
        points += 1;
        let mut numeric = fields.iter().zip(&is_numeric).filter(|(_, is_numeric)| **is_numeric);
        numeric.try_for_each(|(field, _)| numbers.parse(field).map(drop))
    })?;
    Ok(points)
}

/// A comma is a decimal mark where something else separates the columns and no point is in sight.
fn split_xyz(line: &str) -> Vec<&str> {
    let split =
        |marks: &[char]| line.split(marks).filter(|field| !field.is_empty()).collect::<Vec<_>>();
    let fields = split(&[' ', '\t', ';']);
    let is_decimal = fields.len() >= 3
        && !line.contains('.')
        && !fields.iter().any(|field| field.ends_with(','));
    if is_decimal || !line.contains(',') { fields } else { split(&[' ', '\t', ';', ',']) }
}

/// Parses the numbers of one file, which must agree on their decimal mark.
#[derive(Default)]
struct Numbers {
    point: bool,
    comma: bool,
}

impl Numbers {
    fn parse(&mut self, word: &str) -> Result<f64, String> {
        let has_comma = word.contains(',');
        let parsed =
            if has_comma { word.replacen(',', ".", 1).parse() } else { word.parse::<f64>() };
        // Of the spellings that Rust knows, GDAL knows these.
        let is_known =
            |value: &f64| value.is_finite() || matches!(word, "nan" | "NaN" | "inf" | "-inf");
        let value = parsed.ok().filter(is_known).ok_or_else(|| {
            format!(
                "{word:?} is not a plain number; write one, or the nodata value for a missing cell"
            )
        })?;
        self.point |= word.contains('.');
        self.comma |= has_comma;
        if self.point && self.comma {
            return Err(format!(
                "{word:?} has another decimal mark than the values before it; use points throughout"
            ));
        }
        Ok(value)
    }
}

/// Lines end in LF, CRLF or CR. A byte-order mark and DOS's end-of-file mark are no part of them.
fn each_line(
    text: impl BufRead,
    mut check: impl FnMut(&str) -> Result<(), String>,
) -> Result<(), String> {
    let mut number = 0;
    for bytes in text.split(b'\n') {
        let bytes = bytes.map_err(|error| error.to_string())?;
        for line in String::from_utf8_lossy(&bytes).trim_end_matches('\r').split('\r') {
            number += 1;
            check(line.trim_matches(['\u{feff}', '\u{1a}']))
                .map_err(|cause| format!("in line {number}, {cause}"))?;
        }
    }
    Ok(())
}
