//! The state that heat settles in, solved for directly.
//!
//! A *region* is free cells that exchange heat. One that touches no source settles at its mean, and one whose
//! sources agree at their temperature. The others go to the solver as a network, each scaled to its sources' range.

use kernels_gpu::heat::Layout;
use kernels_gpu::heat::double::layout::Float;
use kernels_gpu::heat::double::{Links, Rates};
use kernels_gpu::heat::materials::rule::{Row, between};
use rayon::prelude::*;

use super::{HeatOptions, too_hot_error};
use crate::device::cpu;
use crate::ops::fill::network::{self, Graph};
use crate::{Error, Grid, Result, Size};

/// The most memory that a cell takes, with the inputs.
pub(crate) const CELL_BYTES: usize = 240;
/// The error that the solver aims for, and that will do if rounding stops it, in halves of a region's range.
const TOLERANCES: [f64; 2] = [2e-7, 2e-6];

/// In place of a region's or a node's number.
const NONE: u32 = u32::MAX;

/// The temperatures of a steady state, and the iterations that they took.
pub(super) fn settle<F: Float>(
    start: &Grid<F>,
    sources: Option<&Grid<F>>,
    options: &HeatOptions,
    rows: Vec<Row>,
    progress: &(dyn Fn(f64) -> Result<()> + Sync),
) -> Result<(Vec<f64>, usize)> {
    let ground = Ground::new(start, sources, options, rows)?;
    let (of_cell, regions) = ground.regions();
    let region = |cell: usize| regions.get(of_cell[cell] as usize);
    let unknown =
        (0..of_cell.len()).filter(|&cell| region(cell).is_some_and(|it| it.reach() > 0.0));
    let cells = Vec::from_iter(unknown.map(|cell| cell as u32));
    let mut nodes = vec![NONE; of_cell.len()];
    cells.iter().zip(0..).for_each(|(&cell, node)| nodes[cell as usize] = node);

    let graph = Graph::new(cells.len(), |node, neighbours| {
        let mut to_sources = 0.0;
        for (other, conductance) in ground.neighbours(cells[node] as usize) {
            match nodes[other] {
                NONE => to_sources += conductance,
                other => neighbours.push((other, conductance)),
            }
        }
        to_sources
    });
    let inflow = |&cell: &u32| {
        let own = &regions[of_cell[cell as usize] as usize];
        let held = ground.neighbours(cell as usize).filter(|&(other, _)| !ground.is_free[other]);
        held.map(|(other, conductance)| {
            conductance * (ground.temperatures[other] - own.middle()) / own.reach()
        })
        .sum()
    };
    let (inflow, Ground { mut temperatures, .. }) =
        (cells.par_iter().map(inflow).collect(), ground);
    let (values, iterations) = match cells.is_empty() {
        true => Default::default(),
        false => network::solve(start.device(), graph, inflow, TOLERANCES, progress)?,
    };
    temperatures.par_iter_mut().enumerate().for_each(|(cell, temperature)| {
        if let Some(own) = region(cell) {
            let share = values.get(nodes[cell] as usize).unwrap_or(&0.0);
            *temperature = share.mul_add(own.reach(), own.middle()).clamp(own.low, own.high);
        }
    });
    Ok((temperatures, iterations))
}

/// The least and the greatest temperature that a region can settle at.
struct Region {
    low: f64,
    high: f64,
}

impl Region {
    fn middle(&self) -> f64 {
        self.low.midpoint(self.high)
    }

    fn reach(&self) -> f64 {
        (self.high - self.low) / 2.0
    }
}

/// A run's cells, on the host.
struct Ground {
    size: Size,
    wraps: bool,
    rows: Vec<Row>,
    /// With the sources applied.
    temperatures: Vec<f64>,
    is_free: Vec<bool>,
    /// Empty if it is 1 everywhere.
    diffusivity: Vec<f32>,
}

impl Ground {
    fn new<F: Float>(
        start: &Grid<F>,
        sources: Option<&Grid<F>>,
        options: &HeatOptions,
        rows: Vec<Row>,
    ) -> Result<Self> {
        let size = start.size();
        sources.map_or(Ok(()), |sources| start.check_matches(sources))?;
        options.materials.map_or(Ok(()), |materials| start.check_matches(materials))?;
        if size.cells() > Graph::MOST_NODES {
            return Err(Error::data(
                "find the steady state",
                format!("it has {size} cells, and the solver holds fewer than 2³⁰"),
            ));
        }
        cpu::check_room(
            &format!("The steady state of {size} cells"),
            (size.cells() * CELL_BYTES) as u64,
        )?;
        let (values, sources) = (start.to_vec()?, sources.map(Grid::to_vec).transpose()?);
        let assign = |cell: usize| {
            let source = sources.as_ref().map_or(f64::NAN, |sources| sources[cell].to_f64());
            Links::assign(values[cell].to_f64(), source, options.zero_is_source, Links::ALL)
        };
        let (links, temperatures): (Vec<_>, _) =
            (0..size.cells()).into_par_iter().map(assign).unzip();
        if let first @ Some(_) = links.iter().position(|&links| links == Links::TOO_HOT) {
            return Err(too_hot_error(Layout { size, pitch: size.width }, first, options));
        }
        let is_free = links.into_iter().map(|links| links == Links::ALL).collect();
        let diffusivity = options.materials.map_or(Ok(Vec::new()), Grid::to_vec)?;
        Ok(Self { size, wraps: options.wrap, rows, temperatures, is_free, diffusivity })
    }

    fn row(&self, row: usize) -> Row {
        self.rows[Rates::index(row, self.rows.len())]
    }

    /// The cells that one exchanges heat with, and the conductances as the solver stores them.
    fn neighbours(&self, cell: usize) -> impl Iterator<Item = (usize, f64)> {
        let Size { width, height } = self.size;
        let (column, row) = (cell % width, cell / width);
        let round = |other: usize| self.wraps.then_some(other);
        let left = if column > 0 { Some(cell - 1) } else { round(cell + width - 1) };
        let right = if column + 1 < width { Some(cell + 1) } else { round(cell - column) };
        let faces = [
            (row > 0).then(|| (cell - width, self.row(row - 1).down)),
            left.map(|other| (other, self.row(row).across)),
            right.map(|other| (other, self.row(row).across)),
            (row + 1 < height).then(|| (cell + width, self.row(row).down)),
        ];
        faces.into_iter().flatten().filter_map(move |(other, factor)| {
            let diffusivity = self
                .diffusivity
                .get(cell)
                .map_or(1.0, |&own| between(own, self.diffusivity[other]));
            let conductance = (factor * diffusivity) as f32;
            (conductance > 0.0 && !self.temperatures[other].is_nan())
                .then_some((other, conductance.into()))
        })
    }

    /// The number of each free cell's region, and the regions.
    fn regions(&self) -> (Vec<u32>, Vec<Region>) {
        let (mut of_cell, mut regions) = (vec![NONE; self.size.cells()], Vec::new());
        let mut waiting = Vec::new();
        for first in (0..of_cell.len()).filter(|&cell| self.is_free[cell]) {
            if of_cell[first] != NONE {
                continue;
            }
            // Heat is counted from the first cell's temperature, so that a level region keeps its own.
            let (level, mut heat, mut area) = (self.temperatures[first], 0.0, 0.0);
            let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
            of_cell[first] = regions.len() as u32;
            waiting.push(first as u32);
            while let Some(cell) = waiting.pop().map(|cell| cell as usize) {
                let own_area = self.row(cell / self.size.width).warming.recip();
                (heat, area) =
                    (heat + own_area * (self.temperatures[cell] - level), area + own_area);
                for (other, _) in self.neighbours(cell) {
                    if !self.is_free[other] {
                        (low, high) =
                            (low.min(self.temperatures[other]), high.max(self.temperatures[other]));
                    } else if of_cell[other] == NONE {
                        of_cell[other] = of_cell[first];
                        waiting.push(other as u32);
                    }
                }
            }
            let mean = level + heat / area;
            regions.push(if low <= high {
                Region { low, high }
            } else {
                Region { low: mean, high: mean }
            });
        }
        (of_cell, regions)
    }
}
