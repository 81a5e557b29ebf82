//! Choosing the type and the nodata of a sum, so that it is true and no valid cell looks missing.

use crate::Number;
use crate::grid::encoding::{Encoding, check_nodata, default_nodata, integer_range};
use crate::{CellType, Error, Result};

/// What is known of a sum before any cell is read.
pub(crate) struct Prospect<'a> {
    /// For each band of the result, the encodings of its terms.
    pub bands: &'a [Vec<Encoding>],
    pub constant: Number,
    pub skip_missing: bool,
}

impl Prospect<'_> {
    /// The result's encoding. What the user has asked for is kept; the rest is chosen, from `types`.
    pub fn encoding(
        &self,
        cell_type: Option<CellType>,
        nodata: Option<Number>,
        types: &[CellType],
    ) -> Result<Encoding> {
        check_constant(self.constant)?;
        let chosen = cell_type.unwrap_or_else(|| self.cell_type(nodata, types));
        let inherited = inherited_nodata(self.terms(), chosen);
        let nodata = match nodata {
            Some(nodata) => Some(check_nodata(nodata, chosen)?),
            None if !self.can_be_missing() => None,
            // With the type given, a sum that lands on the kept nodata is the user's to hear about.
            None if cell_type.is_some() && inherited.is_some() => inherited,
            None => self.free_nodata(chosen).or(inherited).or(Some(default_nodata(chosen))),
        };
        Ok(Encoding::plain(chosen, nodata))
    }

    /// Whether every valid sum is sure to be a valid integer of `result`.
    pub fn always_fits(&self, result: Encoding) -> bool {
        let (Some([least, most]), Some([low, high])) =
            (self.range(valid_range), type_range(&result))
        else {
            return false;
        };
        let meets_nodata =
            matches!(result.nodata, Some(Number::Integer(it)) if (least..=most).contains(&it));
        low <= least && most <= high && !meets_nodata
    }

    fn terms(&self) -> impl Iterator<Item = &Encoding> {
        self.bands.iter().flatten()
    }

    fn can_be_missing(&self) -> bool {
        self.terms().any(|term| term.masked || term.nodata.is_some())
    }

    fn cell_type(&self, nodata: Option<Number>, types: &[CellType]) -> CellType {
        let holds_nodata = |cell_type: &CellType| match nodata {
            Some(nodata) => nodata.as_stored_in(*cell_type).is_some(),
            None => !self.can_be_missing() || self.free_nodata(*cell_type).is_some(),
        };
        let range = self.range(type_range);
        let Some([least, most]) = range.filter(|_| !matches!(nodata, Some(Number::Float(_))))
        else {
            let single = !self.needs_float64() && holds_nodata(&CellType::Float32);
            return if single { CellType::Float32 } else { CellType::Float64 };
        };
        let integers =
            || types.iter().filter_map(|&cell_type| Some((cell_type, integer_range(cell_type)?)));
        let narrowest = integers().find(|(cell_type, [low, high])| {
            *low <= least && most <= *high && holds_nodata(cell_type)
        });
        // No type holds every possible sum of 64-bit cells, and some formats have only narrow types.
        // Then the one that holds the most is taken, and the sums that do occur are checked.
        let signed = least < 0;
        let roomiest =
            || integers().max_by_key(|(_, [low, high])| ((*low < 0) == signed, high - low));
        narrowest.or_else(roomiest).map_or(CellType::Float64, |(cell_type, _)| cell_type)
    }

    /// Whether `f32` would blur what an operand tells apart.
    fn needs_float64(&self) -> bool {
        const STEPS: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
        let constant = self.constant.to_f64().abs();
        constant > f32::MAX.into()
            || self.terms().any(|term| match integer_range(term.cell_type) {
                None => term.cell_type == CellType::Float64,
                Some([_, most]) => {
                    let step = term.scale.abs();
                    most as f64 * step + term.offset.abs() + constant > STEPS * step
                }
            })
    }

    /// The least and greatest sum, where each term is within its `range_of`; `None` for floats.
    fn range(&self, range_of: impl Fn(&Encoding) -> Option<[i128; 2]>) -> Option<[i128; 2]> {
        let Number::Integer(constant) = self.constant else { return None };
        let mut all = [i128::MAX, i128::MIN];
        for terms in self.bands {
            let mut sum = [constant; 2];
            for term in terms {
                let [least, most] = range_of(term)?;
                // A term that is skipped adds nothing.
                let least = if self.skip_missing { least.min(0) } else { least };
                sum = [sum[0] + least, sum[1] + most];
            }
            all = [all[0].min(sum[0]), all[1].max(sum[1])];
        }
        Some(all)
    }

    /// A nodata that no valid sum can equal: the inherited one if possible.
    fn free_nodata(&self, cell_type: CellType) -> Option<Number> {
        let inherited = inherited_nodata(self.terms(), cell_type);
        let Some([least, most]) = self.range(valid_range) else {
            return inherited.or(Some(default_nodata(cell_type)));
        };
        let ends = integer_range(cell_type).into_iter().flatten().map(Number::Integer);
        inherited.into_iter().chain([default_nodata(cell_type)]).chain(ends).find(|nodata| {
            match nodata {
                Number::Integer(nodata) => !(least..=most).contains(nodata),
                Number::Float(_) => true,
            }
        })
    }
}

/// The range of a term's type, if its cells stand for integers.
fn type_range(term: &Encoding) -> Option<[i128; 2]> {
    integer_range(term.cell_type).filter(|_| !term.is_scaled())
}

/// As [`type_range`], less a nodata at either end.
fn valid_range(term: &Encoding) -> Option<[i128; 2]> {
    let [least, most] = type_range(term)?;
    let is_nodata = |end| i128::from(term.nodata == Some(Number::Integer(end)));
    Some([least + is_nodata(least), most - is_nodata(most)])
}

/// A bound on the size of every partial sum, if all terms are integers.
pub(super) fn integer_bound<'a>(terms: impl Iterator<Item = &'a Encoding>) -> Option<i128> {
    terms.map(|term| type_range(term).map(|[least, most]| most.max(-least))).sum()
}

/// The first nodata among `terms` that `cell_type` can hold.
pub(super) fn inherited_nodata<'a>(
    mut terms: impl Iterator<Item = &'a Encoding>,
    cell_type: CellType,
) -> Option<Number> {
    terms.find_map(|term| term.nodata?.as_stored_in(cell_type))
}

pub(super) fn check_constant(constant: Number) -> Result<()> {
    match constant.to_f64().is_finite() {
        true => Ok(()),
        false => Err(Error::argument("constant", constant, "add a finite number")),
    }
}
