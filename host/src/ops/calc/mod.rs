//! Map algebra: an expression is parsed, typed by range analysis, and run in one pass by the machine of
//! [`kernels_gpu::calc`].

mod bounds;
mod builder;
mod cpu;
mod evaluation;
mod expression;
mod gpu;
mod graph;
mod lower;
mod schedule;
mod witness;

use kernels_gpu::calc::{Exact, Operator, Value};

pub use self::builder::Calc;
pub(crate) use self::evaluation::{Cells, Evaluation, Plane, Tally};
pub use self::expression::Expression;
use self::graph::{Facts, InF32};
use self::lower::Lowering;
use self::schedule::Schedule;
use super::custom::ground_rows;
use super::outlook::Outlook;
use crate::device::choice::Cost;
use crate::grid::Window;
use crate::grid::encoding::Encoding;
use crate::{CellType, GeoTransform, Geometry, Number, Result, Size};

/// The one name that means something unless an input has it.
const PI: &str = "pi";

/// What a name stands for.
#[derive(Clone, Copy)]
pub(crate) enum Binding {
    Number(Number),
    /// With the number by which an [`Evaluation`] will ask for its cells.
    Band(usize, Encoding),
}

/// Finds a name, with the band that the expression picks, or says what is wrong with that band.
pub(crate) type Resolve<'a> = dyn Fn(&str, Option<usize>) -> Result<Option<Binding>, String> + 'a;

/// What an expression is compiled for.
pub(crate) struct Scope<'a> {
    pub resolve: &'a Resolve<'a>,
    pub raster: Size,
    pub transform: GeoTransform,
}

/// An expression, compiled for the encodings of its inputs.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    schedule: Schedule,
    facts: Facts,
    raster: Size,
    /// Of the bands that it reads.
    nodata: Vec<Number>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Arithmetic {
    F32,
    F64,
    Exact,
}

impl Program {
    /// The expression's names have been [checked](Expression::check_names).
    pub fn new(expression: &Expression, scope: &Scope) -> Result<Self> {
        Self::compile(expression, scope, false)
    }

    /// Likewise, for 1 where the expression is not zero and 0 where it is.
    pub fn test(expression: &Expression, scope: &Scope) -> Result<Self> {
        Self::compile(expression, scope, true)
    }

    fn compile(expression: &Expression, scope: &Scope, is_test: bool) -> Result<Self> {
        let (Lowering { mut graph, encodings, .. }, mut result) = Lowering::of(expression, scope)?;
        if is_test {
            let zero = graph.constant(Exact::of(0));
            result = graph.apply(Operator::NotEqual, &[result, zero]);
        }
        let witness = witness::witness(&mut graph, result);
        let mut nodata = Vec::from_iter(encodings.iter().filter_map(|(_, it)| it.nodata));
        nodata.dedup();
        let (schedule, facts) = (Schedule::new(&graph, result, witness), *graph.facts(result));
        Ok(Self { schedule, facts, raster: scope.raster, nodata })
    }

    pub fn outlook(&self) -> Outlook {
        /// A result is too likely to land on a nodata that is smaller in size, such as 0 or 255.
        const REMOTE: f64 = 999.0;
        /// Likewise for a positive one, among floats of any size.
        const REMOTE_FLOAT: f64 = 1e9;
        /// Larger than any type, and far from overflowing.
        const HUGE: f64 = 1e30;
        let Facts { bounds, gap, can_be_missing, is_fine, .. } = self.facts;
        let end = |it: Exact| it.as_integer().unwrap_or(it.to_f64().clamp(-HUGE, HUGE) as i128);
        let range = bounds.are_integers.then(|| [end(bounds.least), end(bounds.most)]);
        let is_fit = |nodata: &&Number| match nodata {
            Number::Integer(integer) if !self.facts.can_be(*integer) => true,
            _ if bounds.are_integers => nodata.to_f64().abs() >= REMOTE,
            _ if bounds.size().is_infinite() => {
                !(-REMOTE < nodata.to_f64() && nodata.to_f64() < REMOTE_FLOAT)
            }
            // Rounding to `f32` can take a result a little beyond its bounds.
            _ => {
                let (nodata, rounding) = (nodata.to_f64(), 1e-6 * nodata.to_f64().abs());
                nodata + rounding < bounds.least.to_f64()
                    || nodata - rounding > bounds.most.to_f64()
            }
        };
        Outlook {
            range,
            valid_range: range,
            gap,
            needs_float64: if bounds.are_integers {
                Facts::within(bounds).in_f32 != InF32::Same
            } else {
                is_fine
            },
            can_be_missing,
            nodata: self.nodata.iter().filter(is_fit).copied().collect(),
        }
    }

    /// The bands that it reads, perhaps more than once each.
    pub fn bands(&self) -> impl Iterator<Item = usize> {
        self.schedule.reads.iter().map(|read| read.band)
    }

    /// Those whose slope it takes.
    pub fn sloping_bands(&self) -> impl Iterator<Item = usize> {
        let slopes =
            self.schedule.steps.iter().filter(|step| step.operator == Operator::Slope as u16);
        slopes.map(|step| self.schedule.reads[step.operands[2] as usize].band)
    }

    /// How far beyond a result's cell it reads.
    pub fn halo(&self) -> usize {
        let farthest = |axis: usize, len: usize| {
            let shifts = self.schedule.reads.iter().map(|read| read.shift[axis].unsigned_abs());
            (shifts.filter(|&shift| shift <= len).max().unwrap_or(0)
                + usize::from(self.uses_relief()))
            .min(len)
        };
        farthest(0, self.raster.width).max(farthest(1, self.raster.height))
    }

    fn uses(&self, operator: Operator) -> bool {
        self.schedule.operators().any(|it| it == operator)
    }

    fn uses_relief(&self) -> bool {
        self.uses(Operator::Slope) || self.uses(Operator::Aspect)
    }

    /// Whether it needs the cells' shape on the ground.
    pub fn measures(&self) -> bool {
        self.uses_relief() || self.uses(Operator::Area)
    }

    /// Fails if it could not measure its raster's cells by this.
    pub fn check_geometry(&self, geometry: Geometry) -> Result<()> {
        let first = Window::whole(Size::new(1, 1));
        if self.measures() { ground_rows(geometry, self.raster, first).map(drop) } else { Ok(()) }
    }

    /// The narrowest that gives the true cells of this type.
    fn arithmetic(&self, cell_type: CellType) -> Arithmetic {
        match self.facts.in_f32 {
            _ if self.facts.needs_exact || self.facts.bounds.are_long() => Arithmetic::Exact,
            InF32::Same => Arithmetic::F32,
            InF32::Rounded if cell_type == CellType::Float32 => Arithmetic::F32,
            _ => Arithmetic::F64,
        }
    }

    /// Of so many cells of this type, for which `bytes` are read and written. See docs/performance.md.
    pub fn cost(&self, cell_type: CellType, cells: usize, bytes: u64) -> Cost {
        /// Light steps a second, and bytes.
        const CORE_RATES: [f64; 2] = [8e9, 8e9];
        const GPU_RATES: [f64; 2] = [1200e9, 2900e9];
        let weight = |operator: Operator| match operator {
            Operator::Slope | Operator::Aspect => 30.0,
            Operator::Divide | Operator::Sqrt => 3.0,
            _ if operator.is_heavy() => 12.0,
            _ => 1.0,
        };
        let arithmetic = self.arithmetic(cell_type);
        let main = self.schedule.operators().take_while(|&it| it != Operator::Store);
        let steps = main.map(weight).sum::<f64>()
            * if arithmetic == Arithmetic::Exact { 20.0 } else { 1.0 };
        let seconds =
            |[stepping, moving]: [f64; 2]| steps * cells as f64 / stepping + bytes as f64 / moving;
        Cost {
            cpu_seconds: seconds(CORE_RATES),
            gpu_seconds: seconds(GPU_RATES),
            in_f64: arithmetic != Arithmetic::F32,
            bus_bytes: bytes,
            gpu_bytes: 0,
        }
    }
}
