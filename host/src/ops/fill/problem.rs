//! Some voids with their rims: planned on the host, and solved on a device.

use kernels_gpu::fill::LANES;
use kernels_gpu::fill::discretize::Bounds;
use kernels_gpu::fill::level::REACH;
use kernels_gpu::fill::sweep::Shape;

use super::energy::Energy;
use super::extent::{Extent, least_bytes};
use super::layout::Layout;
use super::level::Level;
use super::multigrid::Work;
use super::patch::Patch;
use super::reach::{Reach, nearest};
use super::runs::{Run, Runs};
use super::solver::{self, Convergence};
use super::speckle::{self, Goal};
use super::tuning::{MEMBRANE, PLATE, ROUNDING};
use super::voids::Parts;
use super::{FillMethod, FillOptions, FillReport, delta};
use crate::device::{Buffer, cpu};
use crate::{Device, Error, Result, Size};

/// Voids to solve together. Nothing here depends on the raster's other cells, or on its size.
pub(crate) struct Problem {
    pub(super) energy: Energy,
    /// The valid cells within reach of an unknown.
    rim: Runs,
    /// The cells within reach that are beyond the border, or in a void that is not to be filled.
    outside: Runs,
    plan: Plan,
    /// Whether a second model will come with the rim.
    borrows: bool,
}

enum Plan {
    Levels(Vec<Layout>),
    /// The unknowns, which are solved [tile by tile](speckle).
    Speckle(Runs),
}

/// What a solve has given values to.
pub(crate) struct Filled {
    pub cells: Runs,
    pub report: FillReport,
    /// The most cells that were invented in one void.
    pub largest_void: usize,
}

/// Where and how to solve. `progress` hears of each share of the work that is done, and may stop it.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub device: &'a Device,
    pub options: &'a FillOptions,
    pub progress: &'a (dyn Fn(f64) -> Result<()> + Sync),
}

impl Problem {
    /// `unknown` is one or more whole voids out of `missing`, in a raster that has a valid cell.
    pub(super) fn new(
        unknown: &Runs,
        missing: &Runs,
        size: Size,
        energy: Energy,
        borrows: bool,
    ) -> Self {
        let in_raster = |run: Run| {
            let width = if (0..size.height as i32).contains(&run.row) { size.width } else { 0 };
            run.within(Run { start: 0, end: width as i32, ..run })
        };
        Self {
            borrows,
            ..Self::among(unknown, |around| around.map(in_raster).without(missing), energy)
        }
    }

    /// `known` picks the cells that have values among those in and around `unknown`. Each void shares a side with one.
    pub(super) fn among(unknown: &Runs, known: impl FnOnce(&Runs) -> Runs, energy: Energy) -> Self {
        let around = unknown.grown(REACH as i32, REACH as i32);
        let rim = known(&around);
        let outside = around.without(unknown).without(&rim);
        drop(around);
        let plan = match speckle::is_speckle(unknown, &rim) {
            true => Plan::Speckle(unknown.clone()),
            false => {
                Plan::Levels(Layout::hierarchy(unknown, &rim, &outside, energy.aspect(unknown)))
            }
        };
        Self { energy, rim, outside, plan, borrows: false }
    }

    /// The same voids, planned as they would be beside a wide one.
    pub(super) fn in_levels(self) -> Self {
        let Plan::Speckle(unknown) = &self.plan else { return self };
        let layouts =
            Layout::hierarchy(unknown, &self.rim, &self.outside, self.energy.aspect(unknown));
        Self { plan: Plan::Levels(layouts), ..self }
    }

    fn layouts(&self) -> &[Layout] {
        if let Plan::Levels(layouts) = &self.plan { layouts } else { &[] }
    }

    /// The cells that [`solve`](Self::solve) wants of a second model.
    pub fn cells(&self) -> Runs {
        self.unknown().union(&self.rim)
    }

    pub(super) fn unknown(&self) -> &Runs {
        match &self.plan {
            Plan::Levels(layouts) => &layouts[0].unknown,
            Plan::Speckle(unknown) => unknown,
        }
    }

    /// The cells whose values [`solve`](Self::solve) needs.
    pub fn rim(&self) -> &Runs {
        &self.rim
    }

    /// Whether the CPU solves it, whatever the device.
    pub fn is_speckle(&self) -> bool {
        self.layouts().is_empty()
    }

    /// The most memory that solving takes.
    pub fn bytes(&self) -> u64 {
        let vectors = |depth| Work::VECTORS + if depth == 0 { solver::VECTORS } else { 0 };
        let levels = match &self.plan {
            Plan::Levels(layouts) => {
                layouts.iter().enumerate().map(|(depth, layout)| layout.bytes(vectors(depth))).sum()
            }
            Plan::Speckle(unknown) => speckle::bytes(unknown),
        };
        let rim = self.rim.bytes() + self.rim.cells() * size_of::<f64>();
        (levels + rim + self.outside.bytes()) as u64
    }

    /// As [`Self::bytes`], with what only the host holds, and never less than planning takes.
    pub(super) fn peak_bytes(&self) -> u64 {
        let unknown = self.unknown();
        // The filled cells, and each run's void, bounds and clamps.
        let bounds = if self.is_speckle() { 0 } else { 2 * size_of::<Bounds>() };
        let run_bytes = size_of::<Run>() + size_of::<u32>() + bounds;
        let least = least_bytes(unknown.iter().copied()).sum();
        // A second model's values, its differences, and the plan of a problem among them.
        let lent = match self.borrows {
            true => {
                3 * (unknown.cells() + self.rim.cells()) * size_of::<f64>()
                    + 3 * (unknown.bytes() + self.rim.bytes())
            }
            false => 0,
        };
        (self.bytes() + (unknown.len() * run_bytes + lent) as u64).max(least)
    }

    pub(super) fn fits(&self, room: u64) -> bool {
        self.peak_bytes() <= room && is_addressable(self.longest_vector())
    }

    /// The most values that a kernel must find its way in.
    pub(super) fn longest_vector(&self) -> usize {
        let vectors = self.layouts().iter().map(|layout| layout.segments() * LANES);
        vectors.fold(self.rim.cells().max(self.outside.cells()), usize::max)
    }

    /// The values of the filled cells in reading order, given those of the rim, and what an `other` model has of
    /// the [cells](Self::cells). `progress` hears of each share of the work that is done, and may stop it.
    pub fn solve(
        &self,
        device: &Device,
        rim_values: Vec<f64>,
        other: Option<Patch>,
        options: &FillOptions,
        progress: &(dyn Fn(f64) -> Result<()> + Sync),
    ) -> Result<(Buffer<f64>, Filled)> {
        check_values(&self.rim, &rim_values, "next to a void")?;
        let wanted = match options.max_distance {
            Some(distance) => Reach { rim: &self.rim, geometry: options.ruler(), distance }
                .within(device, self.unknown())?,
            None => self.unknown().clone(),
        };
        let (task, voids) = (Task { device, options, progress }, Parts::voids(self.unknown()));
        let ((values, Convergence { iterations, residual, error }), borrowed) = match other {
            Some(other) => {
                check_values(&other.cells, &other.values, "of the second model")?;
                delta::solve(self, &voids, rim_values, other, &wanted, task)?
            }
            None => (self.lay(&voids, rim_values, &wanted, task)?, Runs::default()),
        };

        let (invented, mut void_cells) = (wanted.without(&borrowed), vec![0; voids.count]);
        invented.pairs(self.unknown(), 0, 0, |own, run| {
            void_cells[voids.of_run[run] as usize] += invented[own].cells();
        });
        let largest_void = void_cells.into_iter().max().unwrap_or(0);
        let (voids, cells) = (voids.count, values.len());
        let report = FillReport {
            voids,
            cells,
            borrowed: cells - invented.cells(),
            iterations,
            residual,
            error,
        };
        Ok((values, Filled { cells: wanted, report, largest_void }))
    }

    /// Values for the `wanted` unknowns, by the options' method.
    pub(super) fn lay(
        &self,
        voids: &Parts,
        rim_values: Vec<f64>,
        wanted: &Runs,
        task: Task,
    ) -> Result<(Buffer<f64>, Convergence)> {
        if task.options.method != FillMethod::Nearest {
            return self.surface(self.energy, voids, rim_values, wanted, task);
        }
        let values = nearest(&self.rim, &rim_values, wanted, task)?;
        Ok((Buffer::from_vec(task.device, values)?, Convergence::default()))
    }

    /// Likewise, those of the surface with the least `energy`.
    pub(super) fn surface(
        &self,
        energy: Energy,
        voids: &Parts,
        rim_values: Vec<f64>,
        wanted: &Runs,
        Task { device, options, progress }: Task,
    ) -> Result<(Buffer<f64>, Convergence)> {
        let last_resort = match options.yields_to_rounding() {
            true => ROUNDING * rim_values.iter().fold(0.0, |most, value| value.abs().max(most)),
            false => 0.0,
        };
        let goal = Goal { energy, tolerance: options.tolerance, last_resort, progress };
        if self.is_speckle() {
            let (all, convergence) = cpu::with_threads(|| {
                speckle::solve(self.unknown(), &self.rim, &rim_values, &self.outside, goal)
            })?;
            let values = if wanted.cells() == all.len() {
                all
            } else {
                Patch { cells: self.unknown().clone(), values: all }.within(wanted).values
            };
            return Ok((Buffer::from_vec(device, values)?, convergence));
        }
        let bounds = self.bounds(voids, &rim_values);
        // A membrane never leaves its rim's range, so clamping to it only takes error away.
        let (is_membrane, mut clamps) = (energy.shape() == Shape::Cross, Vec::new());
        if is_membrane {
            wanted.pairs(self.unknown(), 0, 0, |_, run| clamps.push(bounds[run]));
        }
        let levels = Level::hierarchy(
            device,
            self.layouts(),
            &self.outside,
            energy,
            if is_membrane { MEMBRANE } else { PLATE },
        )?;
        let start = levels[0].load(&self.rim, rim_values, bounds)?;
        let (solution, convergence) =
            solver::solve(&levels, start, goal.tolerance, last_resort, progress)?;
        Ok((levels[0].unload(&solution, wanted, clamps)?, convergence))
    }

    /// For each run of unknowns, the range of the cells that share a side with its void.
    fn bounds(&self, voids: &Parts, rim_values: &[f64]) -> Vec<Bounds> {
        let unknown = self.unknown();
        let numbers: Vec<usize> = self.rim.numbers().collect();
        let mut bounds = vec![[f64::INFINITY, f64::NEG_INFINITY]; voids.count];
        for (down, slack) in [(-1, 0), (0, 1), (1, 0)] {
            unknown.pairs(&self.rim, down, slack, |own, theirs| {
                let (run, rim) = (unknown[own], self.rim[theirs]);
                let beside =
                    rim.within(Run { start: run.start - slack, end: run.end + slack, ..run });
                let first = numbers[theirs] + (beside.start - rim.start) as usize;
                let [least, greatest] = &mut bounds[voids.of_run[own] as usize];
                for &value in &rim_values[first..][..beside.cells()] {
                    (*least, *greatest) = (least.min(value), greatest.max(value));
                }
            });
        }
        voids.of_run.iter().map(|&void| bounds[void as usize]).collect()
    }

    /// The error for a problem that needs more of a `resource` than is `available`.
    pub(super) fn too_large(&self, resource: &'static str, available: u64) -> Error {
        let voids = Extent::of_voids(self.unknown());
        if !is_addressable(self.longest_vector()) {
            return unaddressable(voids);
        }
        let (job, needed) = (format!("Filling {voids}"), self.peak_bytes());
        Error::TooLarge { job, resource, needed, available }
    }
}

/// Fails if one of the `values` of some cells must be a nodata that nobody declared. `whose` places them.
fn check_values(cells: &Runs, values: &[f64], whose: &str) -> Result<()> {
    const GREATEST: f64 = 1e30;
    let Some(number) = values.iter().position(|value| value.is_nan() || value.abs() > GREATEST)
    else {
        return Ok(());
    };
    let Run { row, start: column, .. } =
        cells.iter().flat_map(|run| run.singles()).nth(number).expect("each value has a cell");
    let cause = format!(
        "the cell in column {column}, row {row}, {whose}, is {:e}; if that means missing, declare it as nodata",
        values[number]
    );
    Err(Error::data("fill the voids", cause))
}

/// Whether the kernels' 32-bit offsets reach all of a vector.
pub(super) fn is_addressable(len: usize) -> bool {
    u32::try_from(len).is_ok()
}

pub(super) fn unaddressable(voids: Extent) -> Error {
    Error::data(format!("fill {voids}"), "the solver holds at most 2³² cells, counting the rim")
}
