//! The functions' names, and how many arguments they take.

use kernels_gpu::calc::Operator;

/// A function, or an operator's sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::ops::calc) enum Function {
    /// One operator. Over more than its two operands, it goes from left to right.
    Plain(Operator),
    Negate,
    Not,
    Null,
    Clamp,
    Ceil,
    Tan,
    Asin,
    Acos,
    Atan,
    Degrees,
    Radians,
    IsIn,
    Shift,
    X,
    Y,
}

const MANY: usize = usize::MAX;

/// With the least and the most arguments.
pub(super) const ALL: &[(&str, Function, [usize; 2])] = {
    use Function::*;
    use Operator::*;
    &[
        ("if", Plain(If), [3, 3]),
        ("where", Plain(If), [3, 3]),
        ("isnull", Plain(IsNull), [1, 1]),
        ("null", Null, [0, 0]),
        ("coalesce", Plain(Coalesce), [2, MANY]),
        ("isin", IsIn, [2, MANY]),
        ("abs", Plain(Abs), [1, 1]),
        ("min", Plain(Min), [2, MANY]),
        ("max", Plain(Max), [2, MANY]),
        ("clamp", Clamp, [3, 3]),
        ("round", Plain(Round), [1, 1]),
        ("floor", Plain(Floor), [1, 1]),
        ("ceil", Ceil, [1, 1]),
        ("sqrt", Plain(Sqrt), [1, 1]),
        ("exp", Plain(Exp), [1, 1]),
        ("log", Plain(Log), [1, 1]),
        ("log2", Plain(Log2), [1, 1]),
        ("log10", Plain(Log10), [1, 1]),
        ("pow", Plain(Power), [2, 2]),
        ("hypot", Plain(Hypot), [2, MANY]),
        ("sin", Plain(Sin), [1, 1]),
        ("cos", Plain(Cos), [1, 1]),
        ("tan", Tan, [1, 1]),
        ("asin", Asin, [1, 1]),
        ("acos", Acos, [1, 1]),
        ("atan", Atan, [1, 1]),
        ("atan2", Plain(Atan2), [2, 2]),
        ("degrees", Degrees, [1, 1]),
        ("radians", Radians, [1, 1]),
        ("bitand", Plain(BitAnd), [2, MANY]),
        ("bitor", Plain(BitOr), [2, MANY]),
        ("bitxor", Plain(BitXor), [2, MANY]),
        ("shift", Shift, [2, 2]),
        ("slope", Plain(Slope), [1, 1]),
        ("aspect", Plain(Aspect), [1, 1]),
        ("x", X, [0, 0]),
        ("y", Y, [0, 0]),
        ("row", Plain(Row), [0, 0]),
        ("col", Plain(Column), [0, 0]),
        ("area", Plain(Area), [0, 0]),
    ]
};

/// What NumPy, GRASS and QGIS call ours, where that is not near.
const FOREIGN: [(&str, &str); 19] = [
    ("logical_and", "and"),
    ("logical_or", "or"),
    ("logical_not", "not"),
    ("minimum", "min"),
    ("maximum", "max"),
    ("absolute", "abs"),
    ("clip", "clamp"),
    ("isnan", "isnull"),
    ("nan", "null()"),
    ("nodata", "null()"),
    ("nan_to_num", "coalesce"),
    ("power", "pow"),
    ("ln", "log"),
    ("arctan", "atan"),
    ("deg2rad", "radians"),
    ("rad2deg", "degrees"),
    ("int", "floor"),
    ("con", "if"),
    ("column", "col"),
];

/// Such as `takes 2 or more arguments, not 1`, unless `count` will do.
pub(super) fn check_count([least, most]: [usize; 2], count: usize) -> Result<(), String> {
    let more = if most == MANY { " or more" } else { "" };
    match (least..=most).contains(&count) {
        true => Ok(()),
        false => Err(format!(
            "takes {least}{more} argument{}, not {count}",
            if most == 1 { "" } else { "s" }
        )),
    }
}

/// The end of a message about `wrong`: the nearest of `names` and the functions, if one is near.
pub(in crate::ops::calc) fn suggestion<'a>(
    wrong: &str,
    names: impl Iterator<Item = &'a str>,
) -> Option<String> {
    /// Comparing takes the product of the lengths.
    const LONGEST: usize = 64;
    let wrong = wrong.to_lowercase();
    let functions = ALL.iter().map(|&(name, _, [_, most])| {
        (name, format!("{name}{}", if most == 0 { "()" } else { "" }))
    });
    let foreign = FOREIGN.iter().map(|&(theirs, ours)| (theirs, ours.into()));
    let choices = names.map(|name| (name, name.into())).chain(functions).chain(foreign);
    let near = choices.filter(|(name, _)| name.len().max(wrong.len()) <= LONGEST).filter_map(
        |(name, ours)| {
            let edits = strsim::osa_distance(&wrong, &name.to_lowercase());
            (3 * edits <= wrong.len()).then_some((edits, ours))
        },
    );
    near.min_by_key(|(edits, _)| *edits).map(|(_, ours)| format!("; the nearest is '{ours}'"))
}
