//! From a graph to steps, in an order that needs few slots (Sethi and Ullman, 1970).

use std::cmp::Reverse;
use std::collections::HashMap;

use kernels_gpu::calc::{Exact, FIRST_CONSTANT, NO_SLOT, Operator, PREVIOUS, Step};

use super::graph::{Access, Form, Graph, Id};

#[derive(Clone, Debug, Default)]
pub(super) struct Schedule {
    pub steps: Vec<Step>,
    pub constants: Vec<Exact>,
    pub reads: Vec<Access>,
    pub slots: usize,
}

struct Scheduler<'a> {
    graph: &'a Graph,
    /// For each node, about how many values computing it holds at once.
    needs: Vec<usize>,
    schedule: Schedule,
    free_slots: Vec<u16>,
    constants: HashMap<Exact, u32>,
    reads: HashMap<Access, u32>,
}

impl Schedule {
    /// Computes and stores `result`, and then audits it by `witness`.
    pub fn new(graph: &Graph, result: Id, witness: Id) -> Self {
        let mut needs: Vec<usize> = Vec::new();
        for id in 0..graph.nodes.len() {
            let mut theirs =
                Vec::from_iter(graph.operands(id).iter().map(|&it| needs[it]).filter(|&it| it > 0));
            theirs.sort_by_key(|&need| Reverse(need));
            let own = usize::from(graph.as_constant(id).is_none());
            needs.push(
                theirs.iter().enumerate().map(|(held, need)| held + need).fold(own, usize::max),
            );
        }
        let (schedule, free_slots, constants, reads) = Default::default();
        let mut scheduler = Scheduler { graph, needs, schedule, free_slots, constants, reads };
        let result = scheduler.compute(result, false);
        let kept = scheduler.take_slot();
        scheduler.push(Operator::Store, kept, [result, PREVIOUS, PREVIOUS]);
        // It starts afresh, so that the common path keeps nothing for it.
        let witness = scheduler.compute(witness, true);
        scheduler.push(Operator::Audit, NO_SLOT, [witness, kept.into(), PREVIOUS]);
        scheduler.schedule
    }

    pub fn operators(&self) -> impl Iterator<Item = Operator> {
        self.steps.iter().map(|step| Operator::from_number(step.operator))
    }
}

impl Scheduler<'_> {
    /// The nodes that `root` takes steps for, each after its operands. A chain can be too long for recursion.
    fn order(&self, root: Id) -> Vec<Id> {
        let (mut order, mut is_seen, mut stack) =
            (Vec::new(), vec![false; self.needs.len()], vec![(root, false)]);
        while let Some((id, is_ready)) = stack.pop() {
            if is_ready {
                order.push(id);
            } else if self.needs[id] > 0 && !std::mem::replace(&mut is_seen[id], true) {
                let mut operands = self.graph.operands(id).to_vec();
                // The neediest goes first, and of equals the first operand last, where it needs no moving.
                operands.sort_by_key(|&it| self.needs[it]);
                stack.push((id, true));
                stack.extend(operands.into_iter().map(|it| (it, false)));
            }
        }
        order
    }

    /// A node's operator and operands, with `previous` as the first if it can be.
    fn arranged(&self, id: Id, previous: Option<Id>) -> (Operator, Vec<Id>) {
        let (Form::Leaf(operator, _) | Form::Apply(operator, _)) = self.graph.nodes[id].0 else {
            unreachable!("a constant takes no step")
        };
        match (self.graph.operands(id), operator.mirrored()) {
            (&[a, b], Some(mirrored)) if Some(b) == previous => (mirrored, vec![b, a]),
            (operands, _) => (operator, operands.into()),
        }
    }

    /// Returns the operand that has the value afterwards: a slot or a constant, if it `is_kept`.
    fn compute(&mut self, root: Id, is_kept: bool) -> u32 {
        let order = self.order(root);
        let previous = |turn: usize| turn.checked_sub(1).map(|it| order[it]);
        let nodes =
            Vec::from_iter((0..order.len()).map(|turn| self.arranged(order[turn], previous(turn))));
        let is_at_hand = |turn: usize, place: usize| {
            place == 0 && !nodes[turn].0.is_slow() && Some(nodes[turn].1[0]) == previous(turn)
        };
        // The last turn at which each is taken from its slot.
        let mut last_uses = HashMap::<Id, usize>::from_iter(is_kept.then_some((root, usize::MAX)));
        for (turn, (_, operands)) in nodes.iter().enumerate() {
            last_uses.extend(
                (0..operands.len())
                    .filter(|&place| !is_at_hand(turn, place))
                    .map(|place| (operands[place], turn)),
            );
        }

        let mut slots = HashMap::<Id, u16>::new();
        for (turn, (&id, (operator, from))) in order.iter().zip(&nodes).enumerate() {
            let mut operands = [PREVIOUS; 3];
            for place in (0..from.len()).filter(|&place| !is_at_hand(turn, place)) {
                operands[place] =
                    self.constant(from[place]).unwrap_or_else(|| slots[&from[place]].into());
            }
            if let Form::Leaf(_, Some(access)) = self.graph.nodes[id].0 {
                operands[2] = index_of(access, &mut self.schedule.reads, &mut self.reads);
            }
            let done = from.iter().filter(|&it| last_uses.get(it) == Some(&turn));
            self.free_slots.extend(done.filter_map(|it| slots.remove(it)));
            let slot = if last_uses.contains_key(&id) || operator.is_slow() {
                self.take_slot()
            } else {
                NO_SLOT
            };
            match last_uses.contains_key(&id) {
                true => slots.extend([(id, slot)]),
                false => self.free_slots.extend(operator.is_slow().then_some(slot)),
            }
            self.push(*operator, slot, operands);
        }
        self.constant(root).or(slots.get(&root).map(|&slot| slot.into())).unwrap_or(PREVIOUS)
    }

    fn constant(&mut self, id: Id) -> Option<u32> {
        let value = self.graph.as_constant(id)?;
        Some(FIRST_CONSTANT + index_of(value, &mut self.schedule.constants, &mut self.constants))
    }

    fn take_slot(&mut self) -> u16 {
        self.free_slots.pop().unwrap_or_else(|| {
            self.schedule.slots += 1;
            u16::try_from(self.schedule.slots)
                .expect("an expression has fewer values at once than bytes")
                - 1
        })
    }

    fn push(&mut self, operator: Operator, slot: u16, operands: [u32; 3]) {
        self.schedule.steps.push(Step { operator: operator as u16, slot, operands });
    }
}

/// Its place in `list`, to which it is added if it is new.
fn index_of<T: Copy + Eq + std::hash::Hash>(
    item: T,
    list: &mut Vec<T>,
    indices: &mut HashMap<T, u32>,
) -> u32 {
    *indices.entry(item).or_insert_with(|| {
        list.push(item);
        list.len() as u32 - 1
    })
}
