//! Random expressions, and their values in plain `f64` by the standard library.

use fastrand::Rng;

pub enum Tree {
    Number(f64),
    /// With rows down and columns to the right.
    Input(usize, [isize; 2]),
    Call(&'static str, Vec<Tree>),
}

const SIGNS: [&str; 15] =
    ["+", "-", "*", "/", "//", "%", "^", "<", "<=", ">", ">=", "==", "!=", "and", "or"];
#[rustfmt::skip]
const FUNCTIONS: [(&str, usize); 35] = [
    ("if", 3), ("if", 3), ("if", 3), ("clamp", 3), ("isin", 3), ("coalesce", 2), ("min", 2), ("max", 2), ("hypot", 2),
    ("atan2", 2), ("bitand", 2), ("bitor", 2), ("bitxor", 2), ("-", 1), ("not", 1), ("isnull", 1), ("abs", 1),
    ("round", 1), ("floor", 1), ("ceil", 1), ("sqrt", 1), ("exp", 1), ("log", 1), ("log2", 1), ("log10", 1),
    ("sin", 1), ("cos", 1), ("tan", 1), ("asin", 1), ("acos", 1), ("atan", 1), ("degrees", 1), ("null", 0),
    ("row", 0), ("col", 0),
];

/// Why there is no value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Missing {
    Absent,
    Undefined,
    /// To the reference.
    Unknown,
}

pub struct Place<'a> {
    /// NaN where a cell is missing.
    pub inputs: &'a [Vec<f64>],
    pub size: [usize; 2],
    pub cell: [usize; 2],
    /// What each result in turn is multiplied by, if it may differ in its last bits from ours.
    pub errors: [f64; 2],
}

impl Tree {
    pub fn random(random: &mut Rng, depth: usize, inputs: usize) -> Self {
        let (name, count) = match random.u8(..if depth == 0 { 4 } else { 20 }) {
            0 => {
                return Self::Number(
                    f64::from(random.u8(..12)) / [1.0, 1.0, 4.0][random.usize(..3)],
                );
            }
            1..4 => {
                let shift = if random.u8(..8) == 0 {
                    [random.isize(-2..3), random.isize(-2..3)]
                } else {
                    [0; 2]
                };
                return Self::Input(random.usize(..inputs), shift);
            }
            4..8 => (SIGNS[random.usize(..3)], 2),
            8..13 => (SIGNS[random.usize(..SIGNS.len())], 2),
            _ => FUNCTIONS[random.usize(..FUNCTIONS.len())],
        };
        Self::Call(name, (0..count).map(|_| Self::random(random, depth - 1, inputs)).collect())
    }

    pub fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Input(index, [0, 0]) => format!("v{index}"),
            Self::Input(index, shift) => format!("v{index}{shift:?}"),
            Self::Call(name, arguments) => {
                match &Vec::from_iter(arguments.iter().map(Self::text))[..] {
                    [a, b] if SIGNS.contains(name) => format!("({a} {name} {b})"),
                    texts => format!("({name}({}))", texts.join(", ")),
                }
            }
        }
    }

    pub fn value(&self, place: &mut Place) -> Result<f64, Missing> {
        let (name, arguments) = match self {
            Self::Number(number) => return Ok(*number),
            Self::Input(index, shift) => {
                let [row, column] =
                    [0, 1].map(|axis| place.cell[axis].wrapping_add_signed(shift[axis]));
                let cell = (row < place.size[0] && column < place.size[1])
                    .then(|| place.inputs[*index][row * place.size[1] + column]);
                return cell.filter(|it| !it.is_nan()).ok_or(Missing::Absent);
            }
            Self::Call(name, arguments) => {
                (*name, Vec::from_iter(arguments.iter().map(|it| it.value(place))))
            }
        };
        match (name, &arguments[..]) {
            _ if arguments.contains(&Err(Missing::Unknown)) => return Err(Missing::Unknown),
            ("null", _) => return Err(Missing::Absent),
            ("isnull", [a]) => return Ok(a.is_err().into()),
            ("coalesce", &[a, b]) => {
                return if a == Err(Missing::Undefined) && b.is_err() { a } else { a.or(b) };
            }
            ("if", &[Ok(test), a, b]) => return if test != 0.0 { a } else { b },
            ("if", &[Err(Missing::Undefined), _, Err(Missing::Absent)]) => {
                return Err(Missing::Absent);
            }
            ("if", &[test, ..]) => return test,
            _ if arguments.contains(&Err(Missing::Absent)) => return Err(Missing::Absent),
            _ => {}
        }
        let values = arguments.into_iter().collect::<Result<Vec<_>, _>>()?;
        let [a, b, c] = [0, 1, 2].map(|index| values.get(index).copied().unwrap_or_default());
        let (value, is_exact) = match name {
            "row" | "col" => (place.cell[usize::from(name == "col")] as f64, true),
            "-" if values.len() == 1 => (-a, true),
            _ => exact(name, [a, b, c])
                .map_or_else(|| (rounded(name, a, b), false), |value| (value, true)),
        };
        place.errors.reverse();
        // The low bits of a long integer are not in an `f64`.
        if name.starts_with("bit") && a.abs().max(b.abs()) > 9e15 && place.errors[0] != 1.0 {
            return Err(Missing::Unknown);
        }
        let value = if is_exact && value.abs() < 9e15 { value } else { value * place.errors[0] };
        if value.is_nan() { Err(Missing::Undefined) } else { Ok(value) }
    }
}

fn exact(name: &str, [a, b, c]: [f64; 3]) -> Option<f64> {
    let rest = || {
        if b.is_infinite() {
            f64::NAN
        } else if a % b != 0.0 && (a % b < 0.0) != (b < 0.0) {
            a % b + b
        } else {
            a % b
        }
    };
    let bits = |join: fn(i128, i128) -> i128| {
        if a.fract() == 0.0 && b.fract() == 0.0 {
            join(a as i128, b as i128) as f64
        } else {
            f64::NAN
        }
    };
    Some(match name {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" | "//" if b == 0.0 => f64::NAN,
        "/" => a / b,
        "//" if a.is_infinite() && b.is_finite() => a / b,
        "//" => ((a - rest()) / b).round(),
        "%" => rest(),
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        ">=" => (a >= b).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        "and" => (a != 0.0 && b != 0.0).into(),
        "or" => (a != 0.0 || b != 0.0).into(),
        "not" => (a == 0.0).into(),
        "isin" => (a == b || a == c).into(),
        "clamp" => a.max(b).min(c),
        "min" => a.min(b),
        "max" => a.max(b),
        "abs" => a.abs(),
        "round" => a.round(),
        "floor" => a.floor(),
        "ceil" => a.ceil(),
        "sqrt" => a.sqrt(),
        "degrees" => a.to_degrees(),
        "bitand" => bits(|a, b| a & b),
        "bitor" => bits(|a, b| a | b),
        "bitxor" => bits(|a, b| a ^ b),
        _ => return None,
    })
}

fn rounded(name: &str, a: f64, b: f64) -> f64 {
    match name {
        "^" if a == 0.0 && b < 0.0 => f64::NAN,
        "^" => a.powf(b),
        "log" | "log2" | "log10" if a == 0.0 => f64::NAN,
        "log" => a.ln(),
        "log2" => a.log2(),
        "log10" => a.log10(),
        "exp" => a.exp(),
        "hypot" => a.hypot(b),
        "atan2" => (a + 0.0).atan2(b + 0.0),
        "sin" => a.sin(),
        "cos" => a.cos(),
        "tan" => a.tan(),
        "asin" => a.asin(),
        "acos" => a.acos(),
        "atan" => a.atan(),
        _ => panic!("{name} has no reference"),
    }
}
