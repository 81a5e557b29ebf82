//! The solver, on a network whose conductances differ by orders of magnitude.
//!
//! Splines over a grid cannot follow a jump in conductance, so these coarse levels are
//! [aggregates](aggregate) of nodes that are well connected. They are visited in a W-cycle.

mod aggregate;

use kernels_gpu::fill::LANES;
use kernels_gpu::fill::network::{Descend, Edge, Flow, Network, Node, Prolong, Restrict};
use kernels_gpu::fill::sweep::Output;

pub(crate) use self::aggregate::Graph;
use super::operator::{Operator, Vector};
use super::solver;
use super::tuning::{LEVEL_WORK, NETWORK, OVERCORRECTION, Smoother};
use crate::device::Buffer;
use crate::ops::pass::run;
use crate::{Device, Result};

/// The value of each node, where `inflow` is what the held values would drive into it at zero; and the
/// iterations that it took. Every node must have a way to a ground.
pub(crate) fn solve(
    device: &Device,
    graph: Graph,
    mut inflow: Vec<f64>,
    [tolerance, last_resort]: [f64; 2],
    progress: &(dyn Fn(f64) -> Result<()> + Sync),
) -> Result<(Vec<f64>, usize)> {
    let levels = Level::hierarchy(device, graph, progress)?;
    inflow.resize(levels[0].len(), 0.0);
    let start = [Vector(Buffer::from_vec(device, inflow)?), levels[0].zeros()?];
    let (solution, convergence) = solver::solve(&levels, start, tolerance, last_resort, progress)?;
    Ok((solution.0.into_vec()?, convergence.iterations))
}

struct Level {
    nodes: Buffer<Node>,
    edges: Buffer<Edge>,
    /// The finer level's nodes, by their parents, as [`Restrict`] takes them.
    firsts: Buffer<u32>,
    children: Buffer<u32>,
    visits: usize,
}

impl Level {
    fn hierarchy(
        device: &Device,
        mut graph: Graph,
        progress: &dyn Fn(f64) -> Result<()>,
    ) -> Result<Vec<Self>> {
        let (mut levels, mut family) = (Vec::new(), Default::default());
        // The nodes that one whole cycle may visit on a level, and how often it comes there.
        let (mut allowance, mut cycles) = (graph.len() as f64, 1.0);
        loop {
            progress(0.0)?;
            let visits = if 2.0 * cycles * graph.len() as f64 <= allowance { 2 } else { 1 };
            (allowance, cycles) = (allowance * LEVEL_WORK, cycles * visits as f64);
            let coarse = graph.coarsen();
            let aggregate::Family { firsts, children } = family;
            levels.push(Self {
                nodes: Buffer::from_vec(device, graph.nodes)?,
                edges: Buffer::from_vec(device, graph.edges)?,
                firsts: Buffer::from_vec(device, firsts)?,
                children: Buffer::from_vec(device, children)?,
                visits,
            });
            match coarse {
                Some(next) => (graph, family) = next,
                None => return Ok(levels),
            }
        }
    }

    fn network(&self) -> Network {
        Network { nodes: self.nodes.span(), edges: self.edges.span() }
    }
}

impl Operator for Level {
    fn device(&self) -> &Device {
        self.nodes.device()
    }

    fn len(&self) -> usize {
        (self.nodes.len() - 1).next_multiple_of(LANES)
    }

    fn smoother(&self) -> Smoother {
        NETWORK
    }

    fn visits(&self) -> usize {
        self.visits
    }

    fn sweep(
        &self,
        output: Output,
        step: f64,
        b: &Vector,
        x: &Vector,
        out: &mut Vector,
    ) -> Result<()> {
        let (b, x, out) = (self.read(b), self.read(x), self.write(out));
        // SAFETY: the vectors are this level's, and `out` is borrowed exclusively.
        unsafe { run(self.device(), Flow { level: self.network(), output, step, x, b, out }) }
    }

    fn descend(
        &self,
        (distance, product): (f64, &Vector),
        residual: &mut Vector,
        (step, correction): (f64, &mut Vector),
    ) -> Result<()> {
        let (product, residual, correction) =
            (self.read(product), self.write(residual), self.write(correction));
        let pass = Descend { level: self.network(), distance, product, residual, step, correction };
        // SAFETY: the vectors are this level's, and those that change are borrowed exclusively.
        unsafe { run(self.device(), pass) }
    }

    fn restrict(
        [fine, coarse]: &[Self; 2],
        residual: &Vector,
        b: &mut Vector,
        step: f64,
        x: &mut Vector,
    ) -> Result<()> {
        let pass = Restrict {
            coarse: coarse.network(),
            firsts: coarse.firsts.span(),
            children: coarse.children.span(),
            residual: fine.read(residual),
            right_side: coarse.write(b),
            solution: coarse.write(x),
            step,
        };
        // SAFETY: the coarse level's children are the fine one's nodes, and each vector is of the right one.
        unsafe { run(fine.device(), pass) }
    }

    fn prolong([fine, coarse]: &[Self; 2], correction: &Vector, x: &mut Vector) -> Result<()> {
        // Only two visits are sure not to overshoot already.
        let factor = if coarse.visits == 2 { OVERCORRECTION } else { 1.0 };
        let pass = Prolong {
            fine: fine.network(),
            factor,
            correction: coarse.read(correction),
            solution: fine.write(x),
        };
        // SAFETY: the fine level's parents are the coarse one's nodes, and each vector is of the right one.
        unsafe { run(fine.device(), pass) }
    }
}
