//! Which bands of which rasters go into each band of a sum.

use std::ops::Range;

use crate::Result;
use crate::files::{Offset, Source, warn};
use crate::grid::encoding::Encoding;
use crate::grid::length::metres_in;
use crate::jobs::Bands;
use crate::jobs::engine::Input;
use crate::jobs::inputs::Layers;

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
    pub fn new(layers: &'a Layers, band: Option<Bands>) -> Result<Self> {
        let (numbers, widest) =
            layers.pair_bands(&Vec::from_iter(0..layers.sources.len()), band, "add")?;
        let mut inputs =
            Self { bands: Vec::new(), sums: vec![Vec::new(); numbers[widest.unwrap_or(0)].len()] };
        for (index, (source, numbers)) in layers.sources.iter().zip(&numbers).enumerate() {
            for (turn, terms) in inputs.sums.iter_mut().enumerate() {
                terms.push(inputs.bands.len() + turn % numbers.len());
            }
            for &number in numbers {
                let (offset, mut encoding) = (layers.offsets[index], source.encoding(number)?);
                encoding.masked |= !layers.is_covered_by(index);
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
