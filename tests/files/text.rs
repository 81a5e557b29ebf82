//! Esri ASCII and XYZ grids as people save them: the right values, or the cause.

use std::fs;

use crate::support::{Folder, Outcome, Suite, assert_cells, read_band};

pub fn register(suite: &mut Suite) {
    suite.once(harmless_differences_change_nothing);
    suite.once(what_gdal_would_misread_is_refused);
    suite.once(values_beyond_gdals_guess_of_type_are_kept);
}

const ESRI: &str = "ncols 3\nnrows 2\nxllcorner 10.5\nyllcorner 20.5\ncellsize 1\nNODATA_value -9999\n1.5 -9999 1234.5\n4 -5.25 6\n";
const XYZ: &str = "X Y Z\n11 22 1.5\n12 22 -9999\n13 22 1234.5\n11 21 4\n12 21 -5.25\n13 21 6\n";

#[track_caller]
fn check(name: &str, text: &str, expected: &[f64]) -> Outcome {
    let folder = Folder::new();
    fs::write(folder.path(name), text)?;
    folder.run(&format!("add {name} 1 --input-nodata -9999 -o out.tif")).succeeds();
    assert_cells(&read_band(folder.path("out.tif"), 1)?.values, expected, |a, e| {
        a == e || (a.is_nan() && e.is_nan())
    });
    Ok(())
}

fn harmless_differences_change_nothing() -> Outcome {
    let expected = [2.5, f64::NAN, 1235.5, 5.0, -4.25, 7.0];
    for (name, clean) in [("in.asc", ESRI), ("in.xyz", XYZ)] {
        for text in [
            clean.to_owned(),
            clean.replace('\n', "\r\n"),
            clean.to_uppercase(),
            clean.replace(' ', "\t"),
            clean.replace('.', ","),
            clean.trim_end().to_owned(),
            format!("{clean}\n\n"),
        ] {
            check(name, &text, &expected)?;
        }
    }
    for text in
        [XYZ.replace(' ', ","), XYZ.replace(' ', ", "), XYZ.replace('.', ",").replace(' ', ";")]
    {
        check("in.xyz", &text, &expected)?;
    }
    Ok(())
}

fn what_gdal_would_misread_is_refused() -> Outcome {
    let folder = Folder::new();
    for (name, text, words) in [
        ("in.asc", ESRI.replace("-5.25", "NA"), &["line 8", "\"NA\""][..]),
        ("in.asc", ESRI.replace("-5.25", "−5.25"), &["line 8", "−5.25"]),
        ("in.asc", ESRI.replace("1234.5", "1,234.5"), &["line 7", "1,234.5"]),
        ("in.asc", ESRI.replace("1234.5", "1,234"), &["line 7", "decimal mark"]),
        ("in.asc", ESRI.replace(" -5.25", ""), &["3 × 2", "5 values"]),
        ("in.asc", ESRI.replace("1234.5", "1 234.5"), &["3 × 2", "7 values"]),
        ("in.asc", ESRI.replace("NODATA_value", "nodata"), &["line 6", "nodata_value"]),
        ("in.asc", ESRI.replace("-9999", "NA"), &["line 6", "\"NA\""]),
        ("in.xyz", XYZ.replace("-5.25", "NA"), &["line 6", "\"NA\""]),
        ("in.xyz", XYZ.replace("1234.5", "1,234.5"), &["line 4", "4 columns"]),
        ("in.xyz", "0 1 0\n1 1 2\n2 1 5\n0 0 3\n2 0 4\n".into(), &["5 points", "gaps"]),
        (
            "in.asc",
            "north: 1\nsouth: 0\neast: 2\nwest: 0\nrows: 1\ncols: 2\n7 *\n".into(),
            &["line 7", "\"*\""],
        ),
        ("in.xyz", format!("My survey\n{XYZ}"), &["title"]),
        ("in.asc", format!("\u{feff}{ESRI}"), &["byte-order mark"]),
    ] {
        fs::write(folder.path(name), text)?;
        folder.refuses(&format!("add {name} 1 -o out.tif"), 1, words);
    }
    Ok(())
}

fn values_beyond_gdals_guess_of_type_are_kept() -> Outcome {
    let grid =
        |values| format!("ncols 2\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n{values}\n");
    check("in.asc", &grid("1 5000000000"), &[2.0, 5_000_000_001.0])?;
    check("in.asc", &grid("1 nan"), &[2.0, f64::NAN])?;
    check("in.asc", &grid("0.5 1234567.891"), &[1.5, 1_234_568.891])?;
    check("in.asc", &grid("0.5 1e40"), &[1.5, 1e40])?;
    check("in.asc", &grid("0.5 inf"), &[1.5, f64::INFINITY])?;
    check("in.asc", &grid("0.5 16777217"), &[1.5, 16_777_218.0])
}
