//! From a duration to a number of steps, and the rates of each.

use std::f64::consts::FRAC_PI_2;
use std::ops::Range;

use kernels_gpu::heat::double::Rates;
use kernels_gpu::heat::{materials, rule};

use super::Duration;
use crate::grid::geometry::radian_lengths;
use crate::{Error, Geometry, Result, Size, Surface};

/// Above this rate, errors grow with each step.
const STABLE_RATE: f32 = 0.25;
/// The most of its heat that a cell may pass on in a physical step. At 1, the limit of stability, a
/// chequered pattern would never fade.
const PHYSICAL_TURNOVER: f64 = 0.8;
/// A time that needs more steps, or more steps of single cells, is taken for a mistake of units.
const MOST_STEPS: f64 = 1e8;
const MOST_CELL_STEPS: f64 = 1e15;
/// Rates that differ by less, relatively, are the same to an `f32`.
const SAME: f64 = 1e-7;

pub(super) struct Pace {
    pub steps: u64,
    /// Never empty; see [`Rates::index`].
    pub rates: Vec<Rates>,
    /// As many: the area of a row's cells, over that of the largest.
    pub areas: Vec<f64>,
    /// The diffusivity that those rates are for.
    pub diffusivity: f64,
}

/// Which arithmetic a step in `f32` uses.
#[derive(Clone, Copy)]
pub(super) enum Rule<R> {
    /// One rate in all directions.
    Even(f32),
    /// Rates for each row.
    Uneven(R),
}

impl Pace {
    /// Among materials, the pace is that of the `greatest` diffusivity between two cells.
    pub fn of(duration: Duration, greatest: f64, size: Size) -> Result<Self> {
        match duration {
            Duration::Steps { steps, rate } if rate > 0.0 && rate <= STABLE_RATE => Ok(Self {
                steps,
                rates: vec![Rates::even(rate.into())],
                areas: vec![1.0],
                diffusivity: 1.0,
            }),
            Duration::Steps { rate, .. } => {
                let remedy = "it must be above 0 and at most 0.25, beyond which steps are unstable";
                Err(Error::argument("rate", rate, remedy))
            }
            Duration::Physical { diffusivity, seconds, geometry } => {
                Self::physical(diffusivity, seconds, geometry, size)
            }
            Duration::Materials { seconds, geometry } if greatest > 0.0 => {
                Self::physical(greatest, seconds, geometry, size)
            }
            // Nothing conducts, so no step is needed, but a bad time is still refused.
            Duration::Materials { seconds, geometry } => Self::physical(
                1.0,
                if seconds.is_finite() { seconds.min(0.0) } else { seconds },
                geometry,
                size,
            ),
            Duration::Steady { geometry } => {
                let rows = couplings(geometry, size.height)?;
                let diffusivity = if greatest > 0.0 { greatest } else { 1.0 };
                Ok(Self::spreading(&rows, tightest(&rows).recip(), 0, diffusivity))
            }
        }
    }

    /// What is left of it for some rows.
    pub fn of_rows(self, rows: Range<usize>) -> Self {
        let rows = if self.rates.len() == 1 { 0..1 } else { rows };
        Self { rates: self.rates[rows.clone()].to_vec(), areas: self.areas[rows].to_vec(), ..self }
    }

    /// Its rates, for a diffusivity in each cell.
    pub fn among_materials(&self) -> Vec<materials::rule::Row> {
        let row = |(rates, area): (&Rates, &f64)| materials::rule::Row {
            across: rates.across * area / self.diffusivity,
            down: rates.down * area / self.diffusivity,
            warming: area.recip(),
        };
        self.rates.iter().zip(&self.areas).map(row).collect()
    }

    pub fn rule(&self) -> Rule<Vec<rule::Rates>> {
        let rounded = |row: &Rates| rule::Rates {
            across: row.across as f32,
            up: row.up as f32,
            down: row.down as f32,
            padding: 0.0,
        };
        match self.rates[..] {
            [only] if only == Rates::even(only.across) => Rule::Even(only.across as f32),
            _ => Rule::Uneven(self.rates.iter().map(rounded).collect()),
        }
    }

    fn physical(diffusivity: f64, seconds: f64, geometry: Geometry, size: Size) -> Result<Self> {
        if !(diffusivity.is_finite() && diffusivity > 0.0) {
            let remedy = "give square metres a second, above 0";
            return Err(Error::argument("diffusivity", diffusivity, remedy));
        }
        if !(seconds.is_finite() && seconds >= 0.0) {
            return Err(Error::argument("time", seconds, "give seconds, 0 or more"));
        }
        let rows = couplings(geometry, size.height)?;

        let steps = (diffusivity * seconds * tightest(&rows) / PHYSICAL_TURNOVER).ceil();
        let most = MOST_STEPS.min(MOST_CELL_STEPS / size.cells() as f64);
        if steps > most {
            let remedy = format!(
                "at a diffusivity of {diffusivity:e} these cells need {steps:.1e} steps, and the limit is \
                 {most:.1e}; check the units and the nodata, or use a shorter time or larger cells"
            );
            return Err(Error::argument("time", format!("{seconds:e} s"), remedy));
        }

        Ok(Self::spreading(
            &rows,
            diffusivity * seconds / steps.max(1.0),
            steps as u64,
            diffusivity,
        ))
    }

    /// `spread` is the diffusivity times the seconds in a step.
    fn spreading(rows: &[Coupling], spread: f64, steps: u64, diffusivity: f64) -> Self {
        let rates = |row: &Coupling| Rates {
            across: row.across * spread,
            up: row.up * spread,
            down: row.down * spread,
        };
        let first = rows[0].across;
        let mut all = rows.iter().flat_map(|row| [row.across, row.up, row.down]);
        let largest = rows.iter().map(|row| row.area).fold(0.0, f64::max);
        let (rates, areas) = match all.all(|coupling| (coupling - first).abs() <= SAME * first) {
            true => (vec![Rates::even(first * spread)], vec![1.0]),
            false => rows.iter().map(|row| (rates(row), row.area / largest)).unzip(),
        };
        Self { steps, rates, areas, diffusivity }
    }
}

/// For each side of a row's cells: its length, over the distance to the neighbour and the cell's area.
/// Two neighbours agree on the first two, so what one loses the other gains.
#[derive(Clone, Copy)]
struct Coupling {
    across: f64,
    up: f64,
    down: f64,
    area: f64,
}

impl Coupling {
    fn total(&self) -> f64 {
        2.0 * self.across + self.up + self.down
    }
}

fn tightest(rows: &[Coupling]) -> f64 {
    rows.iter().map(Coupling::total).fold(0.0, f64::max)
}

/// On a plane, one serves all rows.
fn couplings(geometry: Geometry, rows: usize) -> Result<Vec<Coupling>> {
    let refuse = |cause| Err(Error::data("find true cell sizes", cause));
    let Geometry { transform, surface } = geometry;
    let (column_step, row_step) = (transform.column_step.vector(), transform.row_step.vector());
    let (width, height) = (column_step.length(), row_step.length());

    let couplings = match surface {
        Surface::Plane { metres_per_unit } => {
            if transform.shear().is_some() {
                return refuse("the grid is sheared; warp it to rectangular cells");
            }
            let [across, along] = [width, height].map(|side| (side * metres_per_unit).powi(-2));
            vec![Coupling { across, up: along, down: along, area: 1.0 }]
        }
        Surface::Ellipsoid { semi_major, flattening, degrees_per_unit } => {
            if !transform.is_upright() {
                return refuse("the rows do not follow parallels; warp the grid to north-up");
            }
            let radians = |angle: f64| (angle * degrees_per_unit).to_radians();
            let edge = |row: usize| radians(transform.origin.y + row as f64 * row_step.y);
            if edge(0).abs().max(edge(rows).abs()) > FRAC_PI_2 + 0.75 * radians(height) {
                return refuse("the grid reaches beyond a pole; check its coordinate system");
            }
            let globe = Globe { semi_major, flattening, cell_longitude: radians(width) };
            // A row that is centred on a pole ends there.
            let edge = |row| edge(row).clamp(-FRAC_PI_2, FRAC_PI_2);
            (0..rows).map(|row| globe.coupling(edge(row), edge(row + 1), radians(height))).collect()
        }
    };
    if !couplings.iter().all(|row| row.total().is_finite() && row.across > 0.0) {
        return refuse("the cells have no size; give the raster a geotransform");
    }
    Ok(couplings)
}

/// An ellipsoid, cut into columns. Angles are in radians.
struct Globe {
    semi_major: f64,
    flattening: f64,
    cell_longitude: f64,
}

impl Globe {
    /// The width of a column, and the metres in a radian of latitude.
    fn scales(&self, latitude: f64) -> (f64, f64) {
        let radian = radian_lengths(self.flattening, latitude) * self.semi_major;
        (radian.x * self.cell_longitude, radian.y)
    }

    /// The coupling of the row between two latitudes, where rows are `spacing` apart.
    fn coupling(&self, top: f64, bottom: f64, spacing: f64) -> Coupling {
        let (width, meridional) = self.scales(top.midpoint(bottom));
        let area = width * meridional * (top - bottom).abs();
        let through = |latitude| {
            let (side, meridional) = self.scales(latitude);
            side / (meridional * spacing * area)
        };
        Coupling { across: width.powi(-2), up: through(top), down: through(bottom), area }
    }
}
