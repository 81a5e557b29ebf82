//! The passes over a level that is a network of conductances, rather than stencils on a grid. An item is a node.
//!
//! A node's equation is a sum of flows, each a conductance times a difference. No large terms cancel in it,
//! however the conductances differ.

#![allow(missing_docs, reason = "most fields need no more than their names")]

use bytemuck::{Pod, Zeroable};

use super::sweep::Output;
use crate::math::Real;
use crate::pass::{Pass, run_thread};
use crate::{Kernel, Span, SpanMut, kernel};

/// The way from a node to a neighbour.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Edge {
    pub to: u32,
    pub conductance: f32,
}

/// What a node has beside its edges.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Node {
    /// The index of its first edge. The next node's ends them.
    pub first: u32,
    /// Its node on the next level, or [`ORPHAN`].
    pub parent: u32,
    /// The conductance to values that are held.
    pub ground: f64,
    /// The factor that turns a residual into a correction.
    pub damping: f64,
}

/// The parent of a node that has none.
pub const ORPHAN: u32 = u32::MAX;

/// A level. Its vectors have a value for each node, and then perhaps zeros.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Network {
    /// One more follows the last, to end its edges.
    pub nodes: Span<Node>,
    /// Each leads to one of the nodes.
    pub edges: Span<Edge>,
}

/// The start of a [`Pass`] over the nodes of a level.
macro_rules! over_nodes {
    ($kernel:ident, $level:ident) => {
        const KERNEL: Kernel<Self> = $kernel;
        const THREADS: usize = 1;
        const TASK_ITEMS: usize = 8192;

        #[inline(always)]
        fn items(&self) -> usize {
            self.$level.nodes.len() - 1
        }
    };
}

/// As [`Sweep`](super::sweep::Sweep).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Flow {
    pub level: Network,
    pub output: Output,
    pub step: f64,
    pub x: Span<f64>,
    pub b: Span<f64>,
    pub out: SpanMut<f64>,
}

impl Pass for Flow {
    over_nodes!(FILL_NETWORK_FLOW, level);

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, _: usize) {
        // SAFETY: the level is as described, the vectors are its own, and this value is ours alone.
        unsafe {
            let (node, x) = (self.level.nodes.get(item), self.x.get(item));
            let mut product = node.ground * x;
            for edge in node.first..self.level.nodes.get(item + 1).first {
                let Edge { to, conductance } = self.level.edges.get(edge as usize);
                product = Real::mul_add(conductance.into(), x - self.x.get(to as usize), product);
            }
            let out = match self.output {
                Output::Product => product,
                Output::Residual => self.b.get(item) - product,
                Output::Smoothed => {
                    Real::mul_add(self.step * node.damping, self.b.get(item) - product, x)
                }
            };
            self.out.set(item, out);
        }
    }
}

/// As [`vector::Descend`](super::vector::Descend).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Descend {
    pub level: Network,
    pub distance: f64,
    pub product: Span<f64>,
    pub residual: SpanMut<f64>,
    pub step: f64,
    pub correction: SpanMut<f64>,
}

impl Pass for Descend {
    over_nodes!(FILL_NETWORK_DESCEND, level);

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, _: usize) {
        // SAFETY: the vectors are the level's, and these values are ours alone.
        unsafe {
            let residual =
                Real::mul_add(-self.distance, self.product.get(item), self.residual.get(item));
            self.residual.set(item, residual);
            self.correction.set(item, self.step * self.level.nodes.get(item).damping * residual);
        }
    }
}

/// Sums the residuals of each coarse node's children, and takes the first smoothing step from zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Restrict {
    pub coarse: Network,
    /// For each coarse node, the index of its first child; then their number.
    pub firsts: Span<u32>,
    /// Fine nodes.
    pub children: Span<u32>,
    /// A fine vector.
    pub residual: Span<f64>,
    /// Coarse vectors.
    pub right_side: SpanMut<f64>,
    pub solution: SpanMut<f64>,
    pub step: f64,
}

impl Pass for Restrict {
    over_nodes!(FILL_NETWORK_RESTRICT, coarse);

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, _: usize) {
        // SAFETY: the fields are as described, and these values are ours alone.
        unsafe {
            let mut sum = 0.0;
            for child in self.firsts.get(item)..self.firsts.get(item + 1) {
                sum += self.residual.get(self.children.get(child as usize) as usize);
            }
            self.right_side.set(item, sum);
            self.solution.set(item, self.step * self.coarse.nodes.get(item).damping * sum);
        }
    }
}

/// Adds a multiple of its parent's correction to each fine node.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Prolong {
    pub fine: Network,
    pub factor: f64,
    /// A coarse vector.
    pub correction: Span<f64>,
    /// A fine vector.
    pub solution: SpanMut<f64>,
}

impl Pass for Prolong {
    over_nodes!(FILL_NETWORK_PROLONG, fine);

    #[inline(always)]
    unsafe fn run<const N: usize>(&self, item: usize, _: usize) {
        // SAFETY: a parent is a coarse node, and this value is ours alone.
        unsafe {
            let parent = self.fine.nodes.get(item).parent;
            if parent != ORPHAN {
                let correction = self.correction.get(parent as usize);
                self.solution
                    .set(item, Real::mul_add(self.factor, correction, self.solution.get(item)));
            }
        }
    }
}

kernel! {
    /// Each thread sums the flows of one node.
    const FILL_NETWORK_FLOW = fill_network_flow(Flow) => run_thread;
    /// Each thread updates one node.
    const FILL_NETWORK_DESCEND = fill_network_descend(Descend) => run_thread;
    /// Each thread restricts to one coarse node.
    const FILL_NETWORK_RESTRICT = fill_network_restrict(Restrict) => run_thread;
    /// Each thread corrects one fine node.
    const FILL_NETWORK_PROLONG = fill_network_prolong(Prolong) => run_thread;
}
