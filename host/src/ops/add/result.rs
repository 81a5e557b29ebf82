//! What a sum can come to, by interval arithmetic.

use crate::grid::encoding::{Encoding, integer_range};
use crate::ops::outlook::{Outlook, is_finer_than_f32, valid_integers};
use crate::{Error, Number, Result};

/// `bands` has, for each band of the result, the encodings of its terms.
pub(crate) fn outlook(
    bands: &[Vec<Encoding>],
    constant: Number,
    skip_missing: bool,
) -> Result<Outlook> {
    check_constant(constant)?;
    let (terms, size) = (|| bands.iter().flatten(), constant.to_f64().abs());
    let range = |range_of: fn(&Encoding) -> Option<[i128; 2]>| {
        let Number::Integer(constant) = constant else { return None };
        let mut all = [i128::MAX, i128::MIN];
        for terms in bands {
            let mut sum = [constant; 2];
            for term in terms {
                let [least, most] = range_of(term).filter(|_| !term.is_scaled())?;
                // A term that is skipped adds nothing.
                let least = if skip_missing { least.min(0) } else { least };
                sum = [sum[0] + least, sum[1] + most];
            }
            all = [all[0].min(sum[0]), all[1].max(sum[1])];
        }
        Some(all)
    };
    Ok(Outlook {
        range: range(type_range),
        valid_range: range(valid_integers),
        gap: None,
        needs_float64: size > f32::MAX.into() || terms().any(|term| is_finer_than_f32(term, size)),
        can_be_missing: terms().any(|term| term.masked || term.nodata.is_some()),
        nodata: terms().filter_map(|term| term.nodata).collect(),
    })
}

/// The range of a term's type, if its cells stand for integers.
fn type_range(term: &Encoding) -> Option<[i128; 2]> {
    integer_range(term.cell_type).filter(|_| !term.is_scaled())
}

/// A bound on the size of every partial sum, if all terms are integers.
pub(super) fn integer_bound<'a>(terms: impl Iterator<Item = &'a Encoding>) -> Option<i128> {
    terms.map(|term| type_range(term).map(|[least, most]| most.max(-least))).sum()
}

pub(super) fn check_constant(constant: Number) -> Result<()> {
    match constant.to_f64().is_finite() {
        true => Ok(()),
        false => Err(Error::argument("constant", constant, "add a finite number")),
    }
}
