//! Numbers, lengths and times, as users write them.

use crate::Point;
use crate::grid::time::TIMES;
use crate::jobs::Length;

pub fn finite(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a number")
}

pub fn pair(text: &str) -> Result<Point, &'static str> {
    let numbers = text.split_once(',').map(|(x, y)| (finite(x), finite(y)));
    match numbers {
        Some((Ok(x), Ok(y))) => Ok(Point::new(x, y)),
        _ => Err("expected two numbers with a comma between them, such as -71.5,44.25"),
    }
}

pub fn metres(text: &str) -> Result<f64, &'static str> {
    text.parse().map(Length::value)
}

pub fn positive_metres(text: &str) -> Result<f64, &'static str> {
    Some(metres(text)?).filter(|&metres| metres > 0.0).ok_or("expected a number above 0")
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    let with_unit =
        |&(unit, seconds)| Some(finite(text.trim_end().strip_suffix(unit)?).ok()? * seconds);
    (text.parse().ok().or_else(|| TIMES.iter().find_map(with_unit)))
        .ok_or("expected seconds, or a number with s, min, h, d or yr after it")
}
