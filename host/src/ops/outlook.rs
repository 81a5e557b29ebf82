//! Choosing the type and the nodata of a result, so that it is true and no valid cell looks missing.

use crate::grid::encoding::{Encoding, check_nodata, default_nodata, integer_range};
use crate::{CellType, Number, Result};

/// What is known of a result before any cell is read.
#[derive(Clone, Debug)]
pub(crate) struct Outlook {
    /// The least and the greatest that its type must hold; `None` for floats.
    pub range: Option<[i128; 2]>,
    /// Likewise of its valid cells, which can be narrower.
    pub valid_range: Option<[i128; 2]>,
    /// A value among those that no valid cell has.
    pub gap: Option<i128>,
    /// Whether `f32` would blur what an operand tells apart.
    pub needs_float64: bool,
    pub can_be_missing: bool,
    /// The operands' nodata. The first that the type can hold is inherited.
    pub nodata: Vec<Number>,
}

impl Outlook {
    /// That of two bands of one raster.
    pub fn join(mut self, other: Self) -> Self {
        let hull =
            |a: Option<[i128; 2]>, b: Option<[i128; 2]>| Some([a?[0].min(b?[0]), a?[1].max(b?[1])]);
        self.nodata.retain(|nodata| other.nodata.contains(nodata));
        Self {
            range: hull(self.range, other.range),
            valid_range: hull(self.valid_range, other.valid_range),
            gap: self.gap.filter(|_| self.gap == other.gap),
            needs_float64: self.needs_float64 || other.needs_float64,
            can_be_missing: self.can_be_missing || other.can_be_missing,
            nodata: self.nodata,
        }
    }

    /// The result's encoding. What the user has asked for is kept; the rest is chosen, from `types`.
    pub fn encoding(
        &self,
        cell_type: Option<CellType>,
        nodata: Option<Number>,
        types: &[CellType],
    ) -> Result<Encoding> {
        let chosen = cell_type.unwrap_or_else(|| self.cell_type(nodata, types));
        let inherited = self.inherited_nodata(chosen);
        let nodata = match nodata {
            Some(nodata) => Some(check_nodata(nodata, chosen)?),
            None if !self.can_be_missing => None,
            // With the type given, a result that lands on the kept nodata is the user's to hear about.
            None if cell_type.is_some() && inherited.is_some() => inherited,
            None => self.free_nodata(chosen).or(inherited).or(Some(default_nodata(chosen))),
        };
        Ok(Encoding::plain(chosen, nodata))
    }

    /// Whether every valid cell is sure to be a valid integer of `result`.
    pub fn always_fits(&self, result: Encoding) -> bool {
        let (Some([least, most]), Some([low, high])) =
            (self.valid_range, integer_range(result.cell_type))
        else {
            return false;
        };
        low <= least && most <= high && result.nodata.is_none_or(|nodata| self.is_free(nodata))
    }

    fn inherited_nodata(&self, cell_type: CellType) -> Option<Number> {
        self.nodata.iter().find_map(|nodata| nodata.as_stored_in(cell_type))
    }

    fn cell_type(&self, nodata: Option<Number>, types: &[CellType]) -> CellType {
        let holds_nodata = |cell_type: &CellType| match nodata {
            Some(nodata) => nodata.as_stored_in(*cell_type).is_some(),
            None => !self.can_be_missing || self.free_nodata(*cell_type).is_some(),
        };
        let Some([least, most]) = self.range.filter(|_| !matches!(nodata, Some(Number::Float(_))))
        else {
            let single = !self.needs_float64 && holds_nodata(&CellType::Float32);
            return if single { CellType::Float32 } else { CellType::Float64 };
        };
        let integers =
            || types.iter().filter_map(|&cell_type| Some((cell_type, integer_range(cell_type)?)));
        let narrowest = integers().find(|(cell_type, [low, high])| {
            *low <= least && most <= *high && holds_nodata(cell_type)
        });
        // No type holds every possible result of 64-bit cells, and some formats have only narrow types.
        // Then the one that holds the most is taken, and the results that do occur are checked.
        let signed = least < 0;
        let roomiest =
            || integers().max_by_key(|(_, [low, high])| ((*low < 0) == signed, high - low));
        narrowest.or_else(roomiest).map_or(CellType::Float64, |(cell_type, _)| cell_type)
    }

    /// A nodata that no valid integer can equal: the inherited one if possible.
    fn free_nodata(&self, cell_type: CellType) -> Option<Number> {
        let ends = integer_range(cell_type).into_iter().flatten().map(Number::Integer);
        let mut choices = self
            .inherited_nodata(cell_type)
            .into_iter()
            .chain([default_nodata(cell_type)])
            .chain(ends);
        choices.find(|&nodata| self.is_free(nodata))
    }

    /// Whether no valid integer can be this.
    pub fn is_free(&self, nodata: Number) -> bool {
        match (nodata, self.valid_range) {
            (Number::Integer(nodata), Some([least, most])) => {
                !(least..=most).contains(&nodata) || self.gap == Some(nodata)
            }
            _ => true,
        }
    }
}

/// Whether `f32` would blur the steps of such cells, once a number of this size is added to them.
pub(super) fn is_finer_than_f32(encoding: &Encoding, added: f64) -> bool {
    const STEPS: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
    match integer_range(encoding.cell_type) {
        None => encoding.cell_type == CellType::Float64,
        Some([_, most]) => {
            let step = encoding.scale.abs();
            most as f64 * step + encoding.offset.abs() + added > STEPS * step
        }
    }
}

/// The stored values that valid cells of an integer type can have: all, less a nodata at either end.
pub(super) fn valid_integers(encoding: &Encoding) -> Option<[i128; 2]> {
    let [least, most] = integer_range(encoding.cell_type)?;
    let is_nodata = |end| i128::from(encoding.nodata == Some(Number::Integer(end)));
    Some([least + is_nodata(least), most - is_nodata(most)])
}
