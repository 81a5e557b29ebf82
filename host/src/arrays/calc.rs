//! Expressions.

use kernels_gpu::stored::Storage;

use super::add::choose_result;
use super::{Band, Call, Meaning, Part, Place, Target};
use crate::grid::encoding::Encoding;
use crate::ops::calc::{Binding, Cells, Evaluation, Plane, Program, Scope};
use crate::{CellType, Expression, GeoTransform, Geometry, Number, Overflow, Result, Size};

/// A name in an expression, with the band that it picks.
pub type Mention = (String, Option<usize>);

/// What an expression asks of its inputs.
pub struct Survey {
    /// Each once.
    pub mentions: Vec<Mention>,
    /// Whether it needs the cells' places, or their neighbours.
    pub is_placed: bool,
    pub doubts: Vec<String>,
}

impl Survey {
    /// Fails unless it can be evaluated with inputs of these names. Those in `meant` ought to be used.
    pub fn new(expression: &Expression, names: &[&str], meant: &[&str]) -> Result<Self> {
        expression.check_names(names)?;
        let (mut mentions, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for mention @ (name, band) in expression.mentions() {
            mentions.extend(
                (names.contains(&name) && seen.insert(mention)).then(|| (name.into(), band)),
            );
        }
        Ok(Self {
            mentions,
            is_placed: expression.is_placed(),
            doubts: expression.doubts(meant).collect(),
        })
    }
}

/// What the names stand for.
pub struct Named {
    /// In the order in which their arrays will come.
    pub arrays: Vec<(Mention, Meaning)>,
    pub numbers: Vec<(String, Number)>,
}

/// An expression, compiled for the arrays of a raster.
pub struct Calc {
    program: Program,
    geometry: Geometry,
}

impl Calc {
    /// `transform` gives the coordinates, and `place` the slopes and areas.
    pub fn new(
        expression: &Expression,
        named: &Named,
        raster: Size,
        transform: GeoTransform,
        place: Place,
    ) -> Result<Self> {
        let resolve = |name: &str, band| {
            let array =
                named.arrays.iter().position(|((it, picked), _)| (&**it, *picked) == (name, band));
            let number = || {
                named
                    .numbers
                    .iter()
                    .find(|(it, _)| it == name)
                    .map(|&(_, number)| Binding::Number(number))
            };
            Ok(array
                .map(|index| Binding::Band(index, named.arrays[index].1.encoding()))
                .or_else(number))
        };
        let (program, geometry) = (
            Program::new(expression, &Scope { resolve: &resolve, raster, transform })?,
            place.measured(),
        );
        program.check_geometry(geometry).map(|()| Self { program, geometry })
    }

    /// As [`Add::result`](super::Add::result).
    pub fn result(
        &self,
        cell_type: Option<CellType>,
        nodata: Option<Number>,
        has_64_bits: bool,
    ) -> Result<(CellType, Option<Number>)> {
        let outlook = self.program.outlook();
        // Unlike in a sum, a caller's nodata may not be free, and the result may then need a wider type.
        let nodata = nodata.filter(|nodata| outlook.is_free(*nodata) || cell_type.is_some());
        choose_result(&outlook, cell_type, nodata, has_64_bits)
    }

    /// The cells that a part needs round it.
    pub fn halo(&self) -> usize {
        self.program.halo()
    }

    pub fn measures(&self) -> bool {
        self.program.measures()
    }

    /// The arrays whose slopes it takes.
    pub fn sloping(&self) -> Vec<usize> {
        self.program.sloping_bands().collect()
    }

    /// The arrays, each with the metres in its unit, start at the first of `parts`, and `out` at the second.
    ///
    /// For arrays on a GPU it waits only where an integer might not fit, and otherwise counts nothing.
    pub fn run(
        &self,
        call: Call,
        [from, to]: [Part; 2],
        arrays: &[(Band, f64)],
        out: &mut Target,
        (nodata, overflow): (Option<Number>, Overflow),
    ) -> Result<()> {
        let (home, window, result) = (
            out.bytes.device().clone(),
            to.window(out.size()),
            Encoding::plain(out.cell_type, nodata),
        );
        let (is_strict, cell_type) = (overflow == Overflow::Error, out.cell_type);
        let may_fail =
            !cell_type.is_float() && is_strict && !self.program.outlook().always_fits(result);
        let storage = Storage {
            overflows_to_infinity: is_strict && home.is_gpu(),
            ..result.storage(overflow)
        };
        let evaluation = Evaluation {
            program: &self.program,
            window,
            geometry: self.geometry,
            storage,
            counts: !home.is_gpu() || may_fail,
        };
        let cell_bytes =
            arrays.iter().map(|(band, _)| band.meaning.cell_type.bytes()).sum::<usize>()
                + cell_type.bytes();
        let cost = self.program.cost(
            cell_type,
            window.size.cells(),
            (window.size.cells() * cell_bytes) as u64,
        );

        let tally = call.on_device(&home, cost, |device| {
            let placed =
                arrays.iter().map(|(band, _)| Ok((band.bytes.on(device)?, band.valid_on(device)?)));
            let placed = placed.collect::<Result<Vec<_>>>()?;
            let cells = |index: usize| {
                let ((band, z_scale), (bytes, valid)) = (&arrays[index], &placed[index]);
                let (stored, mask) = (Plane::of_grid(bytes), valid.as_deref().map(Plane::of_grid));
                Cells {
                    window: from.window(band.size()),
                    stored,
                    mask,
                    encoding: band.meaning.encoding(),
                    z_scale: *z_scale,
                }
            };
            out.bytes.grid_mut().write_on(device, |bytes| evaluation.run_into_grid(cells, bytes))
        })?;
        tally.check(cell_type, overflow, "pass a wider `dtype`, or `overflow`")?;
        tally.warning().into_iter().for_each(call.warn);
        Ok(())
    }
}
