//! Which bands of which rasters go into each band of a sum.

use crate::encoding::Encoding;
use crate::files::{Georeference, Offset, Source};
use crate::{Error, Result};

/// The bands to read, and which of them make each band of the sum.
pub(super) struct Inputs<'a> {
    pub bands: Vec<Term<'a>>,
    /// For each band of the sum, indices into `bands`.
    pub sums: Vec<Vec<usize>>,
}

pub(super) struct Term<'a> {
    pub source: &'a Source,
    pub number: usize,
    pub offset: Offset,
    pub encoding: Encoding,
}

impl Term<'_> {
    pub fn bytes_per_cell(&self) -> usize {
        self.encoding.cell_type.bytes() + usize::from(self.encoding.masked)
    }
}

impl<'a> Inputs<'a> {
    /// A raster of one band is added to each band of the others, so `band` picks only among several.
    pub fn new(
        sources: &[&'a Source],
        offsets: &[Offset],
        result: &Georeference,
        band: Option<usize>,
    ) -> Result<Self> {
        let all_single = sources.iter().all(|source| source.data_bands().len() == 1);
        let chosen = |source: &&Source| match (band, source.data_bands()) {
            (Some(band), all) if all.len() > 1 || all_single => vec![band],
            (_, all) => all,
        };
        let numbers: Vec<_> = sources.iter().map(chosen).collect();
        let widest = (0..sources.len()).max_by_key(|&index| numbers[index].len()).unwrap_or(0);
        let mut inputs = Self { bands: Vec::new(), sums: vec![Vec::new(); numbers[widest].len()] };

        for ((&source, &offset), numbers) in sources.iter().zip(offsets).zip(&numbers) {
            if numbers.len() != 1 && numbers.len() != inputs.sums.len() {
                let (first, second) = (sources[widest].path().display(), source.path().display());
                let cause = format!(
                    "they have {} and {} bands; pick one with --band",
                    inputs.sums.len(),
                    numbers.len()
                );
                return Err(Error::data(format!("add {first} and {second}"), cause));
            }
            for (index, terms) in inputs.sums.iter_mut().enumerate() {
                terms.push(inputs.bands.len() + index % numbers.len());
            }
            let reaches = |start: isize, len: usize, end: usize| {
                start <= 0 && start + len as isize >= end as isize
            };
            let covers_all = reaches(offset.columns, source.size().width, result.size.width)
                && reaches(offset.rows, source.size().height, result.size.height);
            for &number in numbers {
                let mut encoding = source.encoding(number)?;
                encoding.masked |= !covers_all;
                inputs.bands.push(Term { source, number, offset, encoding });
            }
        }
        Ok(inputs)
    }
}
