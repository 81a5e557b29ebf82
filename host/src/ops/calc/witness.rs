//! Why a result is missing or infinite: a second expression, which does no arithmetic.
//!
//! It is the greatest size among the cells that the result draws on. So it is missing where the result is
//! missing for want of one of them, and infinite where one of them is.

use kernels_gpu::calc::Operator::*;
use kernels_gpu::calc::{Exact, Value};

use super::graph::{Form, Graph, Id};

#[derive(Clone, Copy)]
struct Witness {
    id: Id,
    /// A bit for each of its sources, unless one came too late to get a bit.
    sources: Option<u128>,
}

impl Witness {
    fn covers(self, other: Self) -> bool {
        self.id == other.id
            || self.sources.zip(other.sources).is_some_and(|(own, others)| others & !own == 0)
    }

    fn join(self, other: Self, graph: &mut Graph) -> Self {
        match (self.covers(other), other.covers(self)) {
            (true, _) => self,
            (_, true) => other,
            _ => Self {
                id: graph.apply(Max, &[self.id, other.id]),
                sources: self.sources.zip(other.sources).map(|(own, others)| own | others),
            },
        }
    }
}

/// Adds that of `result` to the graph.
pub(super) fn witness(graph: &mut Graph, result: Id) -> Id {
    let zero = graph.constant(Exact::of(0));
    let (none, mut bits) =
        (Witness { id: zero, sources: Some(0) }, (0..u128::BITS).map(|bit| 1 << bit));
    let mut all: Vec<Witness> = Vec::new();
    for id in 0..=result {
        let operands = Vec::from_iter(graph.operands(id).iter().map(|&it| all[it]));
        let mut source = |id| Witness { id, sources: bits.next() };
        all.push(match (graph.nodes[id].0.clone(), &operands[..]) {
            (Form::Null, _) => source(id),
            (Form::Constant(value), _) if value.to_f64().is_infinite() => {
                source(graph.apply(Abs, &[id]))
            }
            (Form::Leaf(..), _) if graph.facts(id).can_be_missing => {
                source(graph.apply(Abs, &[id]))
            }
            (Form::Apply(IsNull, _), _) => none,
            (Form::Apply(Coalesce, _), [a, b]) => source(graph.apply(Coalesce, &[a.id, b.id])),
            (Form::Apply(If, ids), &[test, a, b])
                if !(test.covers(a) && test.covers(b)) && a.id != b.id =>
            {
                let choice = graph.apply(Coalesce, &[ids[0], zero]);
                source(graph.apply(If, &[choice, a.id, b.id])).join(test, graph)
            }
            _ => operands.iter().fold(none, |all, &operand| all.join(operand, graph)),
        });
    }
    all[result].id
}
