//! Coarsening a network by pairing its nodes twice over, where the pairs pass the test of quality of Napov
//! and Notay (2012). No aggregate then spans a poor conductor between two good ones.

use kernels_gpu::fill::network::{Edge, Node, ORPHAN};
use rayon::prelude::*;

use crate::ops::fill::tuning::{WELL_GROUNDED, WORST_PAIR};

/// The nodes that one task builds.
const TASK_NODES: usize = 1 << 14;
/// Pairs that differ by less are equally good, so that a plain grid is cut into squares.
const TIE: f64 = 0.9;
/// The parent of a node that has yet to get one.
const SINGLE: u32 = ORPHAN - 1;

/// A network on the host, as [`Network`](kernels_gpu::fill::network::Network) describes it.
pub(crate) struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) edges: Vec<Edge>,
}

/// A level's nodes, by their parents.
#[derive(Default)]
pub(super) struct Family {
    /// For each parent, the index of its first child; then their number.
    pub firsts: Vec<u32>,
    pub children: Vec<u32>,
}

impl Family {
    fn of(parents: &[u32], count: usize) -> Self {
        let adopted = || (0..parents.len()).filter(|&child| parents[child] != ORPHAN);
        let mut firsts = vec![0; count + 1];
        adopted().for_each(|child| firsts[parents[child] as usize] += 1);
        (0..count).for_each(|parent| firsts[parent + 1] += firsts[parent]);
        // Each end is counted down to its start.
        let mut children = vec![0; firsts[count] as usize];
        for child in adopted().rev() {
            let place = &mut firsts[parents[child] as usize];
            *place -= 1;
            children[*place as usize] = child as u32;
        }
        Self { firsts, children }
    }

    fn children_of(&self, parent: usize) -> impl Iterator<Item = usize> {
        let places = self.firsts[parent] as usize..self.firsts[parent + 1] as usize;
        self.children[places].iter().map(|&child| child as usize)
    }
}

impl Graph {
    /// The most nodes of four edges each that an index can count.
    pub const MOST_NODES: usize = (1 << 30) - 1;

    /// `describe` lists a node's neighbours with their conductances, and returns its ground. Conductances
    /// to the same neighbour add up, and that neighbour must list as much.
    pub fn new(count: usize, describe: impl Fn(usize, &mut Vec<(u32, f64)>) -> f64 + Sync) -> Self {
        let build = |first: usize| {
            let (mut nodes, mut edges, mut listed) = (Vec::new(), Vec::new(), Vec::new());
            for node in first..count.min(first + TASK_NODES) {
                listed.clear();
                let (ground, first) = (describe(node, &mut listed), edges.len());
                listed.retain(|&(to, _)| to as usize != node);
                listed.sort_unstable_by_key(|&(to, _)| to);
                edges.extend(listed.chunk_by(|a, b| a.0 == b.0).map(|same| Edge {
                    to: same[0].0,
                    conductance: same.iter().map(|it| it.1).sum::<f64>() as f32,
                }));
                // With the inverse of a row's absolute sum, smoothing never diverges.
                let damping = (ground + 2.0 * total(&edges[first..])).recip();
                nodes.push(Node { first: first as u32, parent: ORPHAN, ground, damping });
            }
            (nodes, edges)
        };
        let parts: Vec<_> = (0..count).into_par_iter().step_by(TASK_NODES).map(build).collect();
        let mut edges = Vec::with_capacity(parts.iter().map(|part| part.1.len()).sum());
        let mut nodes = Vec::with_capacity(count + 1);
        for (own_nodes, own_edges) in parts {
            nodes.extend(
                own_nodes
                    .iter()
                    .map(|&node| Node { first: node.first + edges.len() as u32, ..node }),
            );
            edges.extend(own_edges);
        }
        nodes.push(Node { first: edges.len() as u32, ..Node::default() });
        assert!(edges.par_iter().all(|edge| (edge.to as usize) < count));
        Self { nodes, edges }
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len() - 1
    }

    fn edges_of(&self, node: usize) -> &[Edge] {
        &self.edges[self.nodes[node].first as usize..self.nodes[node + 1].first as usize]
    }

    /// The next level, if one is needed. Gives these nodes their parents there.
    pub(super) fn coarsen(&mut self) -> Option<(Self, Family)> {
        let diagonal = |node: usize| self.nodes[node].ground + total(self.edges_of(node));
        let diagonals: Vec<f64> = (0..self.len()).into_par_iter().map(diagonal).collect();
        let (mut parents, diagonals) = self
            .pairs(&diagonals, |node| diagonals[node] <= WELL_GROUNDED * self.nodes[node].ground);
        let (halved, _) = self.merged(&parents, diagonals.len());
        let (grandparents, diagonals) = halved.pairs(&diagonals, |_| false);
        drop(halved);
        if !(1..self.len()).contains(&diagonals.len()) {
            return None;
        }
        for (node, parent) in self.nodes.iter_mut().zip(&mut parents).filter(|it| *it.1 != ORPHAN) {
            *parent = grandparents[*parent as usize];
            node.parent = *parent;
        }
        Some(self.merged(&parents, diagonals.len()))
    }

    /// A parent for each node that is not `left` out, and the sum of the `diagonals` of each one's children.
    /// A node with no good neighbour that is single joins a pair, if it can.
    fn pairs(&self, diagonals: &[f64], left: impl Fn(usize) -> bool) -> (Vec<u32>, Vec<f64>) {
        let mut parents =
            Vec::from_iter((0..self.len()).map(|node| if left(node) { ORPHAN } else { SINGLE }));
        let mut sums: Vec<f64> = Vec::new();
        for node in 0..self.len() {
            if parents[node] != SINGLE {
                continue;
            }
            let own = diagonals[node];
            let best = |diagonal_of: &dyn Fn(usize) -> Option<f64>| {
                let (mut best, mut bar) = (None, WORST_PAIR);
                for &Edge { to, conductance } in self.edges_of(node) {
                    let Some(other) = diagonal_of(to as usize) else { continue };
                    let badness = own * other / ((own + other) * f64::from(conductance));
                    if badness <= bar {
                        (best, bar) = (Some(to as usize), TIE * badness);
                    }
                }
                best
            };
            let single = best(&|other| (parents[other] == SINGLE).then(|| diagonals[other]));
            let paired = || best(&|other| sums.get(parents[other] as usize).copied());
            match single.is_none().then(paired).flatten() {
                Some(other) => {
                    parents[node] = parents[other];
                    sums[parents[node] as usize] += own;
                }
                None => {
                    [node]
                        .into_iter()
                        .chain(single)
                        .for_each(|child| parents[child] = sums.len() as u32);
                    sums.push(own + single.map_or(0.0, |other| diagonals[other]));
                }
            }
        }
        (parents, sums)
    }

    /// The Galerkin product: the network with each parent's children shorted together, and orphans grounded.
    fn merged(&self, parents: &[u32], count: usize) -> (Self, Family) {
        let family = Family::of(parents, count);
        let graph = Self::new(count, |parent, neighbours| {
            let mut ground = 0.0;
            for child in family.children_of(parent) {
                ground += self.nodes[child].ground;
                for &Edge { to, conductance } in self.edges_of(child) {
                    match parents[to as usize] {
                        ORPHAN => ground += f64::from(conductance),
                        other => neighbours.push((other, conductance.into())),
                    }
                }
            }
            ground
        });
        (graph, family)
    }
}

fn total(edges: &[Edge]) -> f64 {
    edges.iter().map(|edge| f64::from(edge.conductance)).sum()
}
