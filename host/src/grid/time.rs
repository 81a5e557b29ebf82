//! Units of time.

const DAY: f64 = 86_400.0;
/// The seconds in each unit, from short to long. The year is the Julian one.
pub(crate) const TIMES: [(&str, f64); 6] = [
    ("s", 1.0),
    ("min", 60.0),
    ("h", 3600.0),
    ("d", DAY),
    ("y", 365.25 * DAY),
    ("yr", 365.25 * DAY),
];
