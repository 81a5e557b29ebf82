//! Lengths, as users write them and files name their units.

use std::str::FromStr;

const FOOT: f64 = 0.3048;

/// Each unit's names, in lower case with spaces between words, and its metres.
const LENGTHS: [(&[&str], f64); 8] = [
    (&["m", "metre", "metres", "meter", "meters"], 1.0),
    (&["km", "kilometre", "kilometres", "kilometer", "kilometers"], 1000.0),
    (&["dm", "decimetre", "decimetres", "decimeter", "decimeters"], 0.1),
    (&["cm", "centimetre", "centimetres", "centimeter", "centimeters"], 0.01),
    (&["mm", "millimetre", "millimetres", "millimeter", "millimeters"], 0.001),
    (&["ft", "foot", "feet", "international foot", "international feet"], FOOT),
    (&["ftus", "us ft", "foot us", "us survey foot", "us survey feet"], 1200.0 / 3937.0),
    (&["mi", "mile", "miles"], 5280.0 * FOOT),
];

/// A length. It parses from a number, or from one with `m`, `km`, `cm`, `mm`, `ft` or `mi` after it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Length {
    /// In whatever the job measures distances in.
    Plain(f64),
    /// In metres, which is an error where distances are not.
    Metres(f64),
}

impl Length {
    /// The number, whichever it counts.
    pub fn value(self) -> f64 {
        let (Self::Plain(value) | Self::Metres(value)) = self;
        value
    }
}

impl FromStr for Length {
    type Err = &'static str;

    /// Case counts, since `Mm` is no millimetre.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.trim_end().trim_end_matches(char::is_alphabetic);
        let length = |value: f64| match text[number.len()..].trim_end() {
            "" => Some(Self::Plain(value)),
            unit => Some(Self::Metres(value * look_up(unit)?)),
        };
        (number.trim().parse().ok().and_then(length).filter(|length| length.value().is_finite()))
            .ok_or("expected a number, or one with m, km, cm, mm, ft or mi after it")
    }
}

/// The metres in a unit of length that a file names.
pub fn metres_in(unit: &str) -> Option<f64> {
    look_up(&unit.trim().to_lowercase().replace(['_', '-'], " "))
}

fn look_up(name: &str) -> Option<f64> {
    LENGTHS.iter().find(|(names, _)| names.contains(&name)).map(|&(_, metres)| metres)
}
