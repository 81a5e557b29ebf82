//! Which bands of which rasters go into each band of a sum.

use std::ops::Range;

use crate::files::{Georeference, Offset, Source, warn};
use crate::grid::encoding::Encoding;
use crate::grid::length::metres_in;
use crate::jobs::engine::Input;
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
                    "they have {} and {} bands; pick one with `band`",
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

    /// Every term, in order.
    pub fn to_read(&self) -> Vec<Input<'a>> {
        let input = |terms: &[Term<'a>]| {
            let bands = terms.iter().map(|term| (term.number, term.encoding)).collect();
            Input { offset: terms[0].offset, ..Input::of_bands(terms[0].source, bands) }
        };
        self.by_raster().map(input).collect()
    }

    /// The bands of each raster.
    fn by_raster(&self) -> impl Iterator<Item = &[Term<'a>]> {
        self.bands.chunk_by(|a, b| std::ptr::eq(a.source, b.source))
    }

    /// The raster whose labels the sum gets, and its bands: the first that has as many as the sum.
    pub fn model(&self) -> (&'a Source, Vec<usize>) {
        let terms = self.by_raster().find(|terms| terms.len() == self.sums.len());
        let terms = terms.expect("the sum has as many bands as the raster with the most");
        (terms[0].source, terms.iter().map(|term| term.number).collect())
    }

    /// Says so if two terms of a sum name different units.
    pub fn warn_of_units(&self) -> Result<()> {
        for terms in &self.sums {
            let mut named = Vec::new();
            for Term { source, number, .. } in terms.iter().map(|&term| &self.bands[term]) {
                named.extend(
                    Some((source.unit(*number)?, source.path().display()))
                        .filter(|it| !it.0.is_empty()),
                );
            }
            let differ =
                |a: &str, b: &str| a != b && metres_in(a).is_none_or(|a| Some(a) != metres_in(b));
            if let Some([(a, first), (b, second)]) =
                named.array_windows().find(|[a, b]| differ(a.0, b.0))
            {
                warn(format!(
                    "{first} is in {a} and {second} is in {b}. Their values are added as they are."
                ));
                break;
            }
        }
        Ok(())
    }

    /// Says so if two rasters overlap by just one row or column, as neighbouring tiles do.
    pub fn warn_of_shared_edges(&self) {
        let rasters: Vec<_> = self.by_raster().map(|terms| &terms[0]).collect();
        let ranges = |Term { source, offset, .. }: &Term| {
            [(offset.columns, source.size().width), (offset.rows, source.size().height)]
                .map(|(start, len)| start..start + len as isize)
        };
        let shares_edge = |a: &Term, b: &Term| {
            let both = || ranges(a).into_iter().zip(ranges(b));
            let overlap =
                |(a, b): &(Range<isize>, Range<isize>)| a.end.min(b.end) - a.start.max(b.start);
            both().all(|pair| overlap(&pair) > 0)
                && both().any(|pair| overlap(&pair) == 1 && pair.0.len().min(pair.1.len()) > 1)
        };
        let mut pairs = (0..rasters.len()).flat_map(|a| (0..a).map(move |b| [b, a]));
        if let Some(pair) = pairs.find(|&[a, b]| shares_edge(rasters[a], rasters[b])) {
            let [first, second] = pair.map(|index| rasters[index].source.path().display());
            warn(format!(
                "{first} and {second} share an edge one cell wide, where their values are added. To join \
                 tiles, use gdalbuildvrt."
            ));
        }
    }
}
