//! An expression as operators on bands, each part once, with what is known of its values.

use std::collections::HashMap;

use kernels_gpu::calc::Operator::{self, *};
use kernels_gpu::calc::{Exact, Value};

use super::bounds::{Bounds, F64_INTEGERS};

/// An index into a [`Graph`].
pub(super) type Id = usize;

/// The cells of a band, so many columns to the right and rows down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub band: usize,
    pub shift: [isize; 2],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    /// One that is missing is the result of something undefined.
    Constant(Exact),
    /// Missing on purpose.
    Null,
    /// What depends on a cell's place, or on the cells of a band.
    Leaf(Operator, Option<Access>),
    Apply(Operator, Vec<Id>),
}

/// What computing in `f32` would give, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum InF32 {
    Wrong,
    /// The value in `f64`, rounded. One operation on two `f32` is that (Figueroa, 1995).
    Rounded,
    Same,
}

/// The values that a band can store. A number that is compared with them is first rounded to one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lattice {
    Float32,
    Scaled { scale: f64, offset: f64 },
}

impl Lattice {
    /// Whether every value that these facts allow is on it.
    fn holds(self, facts: &Facts) -> bool {
        let (Bounds { least, most, .. }, number) = (facts.bounds, facts.bounds.least.to_f64());
        let has_number = match self {
            Self::Float32 => facts.in_f32 == InF32::Same,
            Self::Scaled { scale, offset } => {
                ((number - offset) / scale).round() * scale + offset == number
            }
        };
        facts.lattice == Some(self) || (least == most && (least.is_missing() || has_number))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Facts {
    pub bounds: Bounds,
    /// An integer within them that it never is.
    pub gap: Option<i128>,
    pub can_be_missing: bool,
    /// Whether it can be missing though no input is.
    pub can_be_undefined: bool,
    /// Whether it takes its size from something that `f32` would blur.
    pub is_fine: bool,
    pub in_f32: InF32,
    /// Whether computing it in `f64` could lose an integer's digits, other than by rounding the result.
    pub needs_exact: bool,
    pub lattice: Option<Lattice>,
}

impl Facts {
    /// Of a value that is never missing.
    pub fn within(bounds: Bounds) -> Self {
        let is_short = bounds.are_integers && bounds.size() <= (1 << f32::MANTISSA_DIGITS).into();
        Self {
            bounds,
            gap: None,
            can_be_missing: false,
            can_be_undefined: false,
            is_fine: false,
            in_f32: if is_short { InF32::Same } else { InF32::Wrong },
            needs_exact: false,
            lattice: None,
        }
    }

    pub fn can_be(&self, integer: i128) -> bool {
        self.gap != Some(integer)
            && Exact::integer(integer).is_some_and(|it| self.bounds.contain(it))
    }
}

/// Each node comes after its operands.
#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<(Form, Facts)>,
    ids: HashMap<Form, Id>,
}

impl Graph {
    pub fn facts(&self, id: Id) -> &Facts {
        &self.nodes[id].1
    }

    pub fn operands(&self, id: Id) -> &[Id] {
        if let Form::Apply(_, operands) = &self.nodes[id].0 { operands } else { &[] }
    }

    pub fn as_constant(&self, id: Id) -> Option<Exact> {
        match self.nodes[id].0 {
            Form::Constant(value) => Some(value),
            Form::Null => Some(Exact::MISSING),
            _ => None,
        }
    }

    /// The node of this form, which gets `facts` if it is new.
    pub fn node(&mut self, form: Form, facts: impl FnOnce(&Self) -> Facts) -> Id {
        if let Some(&id) = self.ids.get(&form) {
            return id;
        }
        self.nodes.push((form.clone(), facts(self)));
        *self.ids.entry(form).or_insert(self.nodes.len() - 1)
    }

    pub fn constant(&mut self, value: Exact) -> Id {
        let (float, is_missing) = (value.to_f64(), value.is_missing());
        let is_fine = float.abs() > f32::MAX.into();
        let in_f32 = match Exact::apply(NotEqual, [value, Exact::of(float as f32), value]).to_f64()
        {
            1.0 if is_fine => InF32::Wrong,
            1.0 => InF32::Rounded,
            _ => InF32::Same,
        };
        let facts = Facts::within(Bounds::of(value));
        self.node(Form::Constant(value), |_| Facts {
            can_be_missing: is_missing,
            can_be_undefined: is_missing,
            is_fine,
            in_f32,
            ..facts
        })
    }

    pub fn null(&mut self) -> Id {
        self.node(Form::Null, |_| Facts { can_be_missing: true, ..Facts::within(Bounds::EMPTY) })
    }

    /// A light or a heavy operator. What depends on no cell is worked out now.
    pub fn apply(&mut self, operator: Operator, operands: &[Id]) -> Id {
        let constant = |index: usize| match self.nodes[operands[index.min(operands.len() - 1)]].0 {
            Form::Constant(value) => Some(value),
            _ => None,
        };
        match (operator, [0, 1, 2].map(constant)) {
            (_, [Some(a), Some(b), Some(c)]) => self.constant(Exact::apply(operator, [a, b, c])),
            (If, [Some(test), ..]) if !test.is_missing() => {
                operands[if test.to_f64() != 0.0 { 1 } else { 2 }]
            }
            (Coalesce, _) if !self.facts(operands[0]).can_be_missing => operands[0],
            (Floor | Round, _) if self.facts(operands[0]).bounds.are_integers => operands[0],
            _ => self.node(Form::Apply(operator, operands.into()), |graph| {
                graph.infer(operator, operands)
            }),
        }
    }

    fn infer(&self, operator: Operator, ids: &[Id]) -> Facts {
        let all @ [a, b, c] =
            [0, 1, 2].map(|index: usize| self.facts(ids[index.min(ids.len() - 1)]));
        let (bounds, is_partial) = Bounds::after(operator, all.map(|it| it.bounds));
        let is_square = operator == Multiply && ids[0] == ids[1];
        let bounds = if is_square { bounds.at_least_zero() } else { bounds };
        let is_test = matches!(
            operator,
            Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual | And | Or | IsNull
        );
        // The operands whose size it takes, and of those the ones that it can simply be.
        let sized = if is_test { &all[..0] } else { &all[usize::from(operator == If)..] };
        let picked = if matches!(operator, If | Coalesce | Min | Max) { sized } else { &[] };

        let worst = a.in_f32.min(b.in_f32).min(c.in_f32);
        let in_f32 = match operator {
            If if a.in_f32 != InF32::Same => InF32::Wrong,
            If | Coalesce | Min | Max | Abs => worst,
            _ if worst != InF32::Same || operator.is_heavy() => InF32::Wrong,
            Floor | Round => InF32::Same,
            _ => Facts::within(bounds).in_f32.max(InF32::Rounded),
        };
        // Rounding a long integer keeps its order among short ones.
        let is_large = |it: &&Facts| it.bounds.size() >= F64_INTEGERS;
        let uses_digits = match operator {
            And | Or | IsNull => false,
            _ if is_test => {
                all.iter().all(is_large) && (a.bounds.are_long() || b.bounds.are_long())
            }
            _ => bounds.are_integers && sized.iter().any(|it| it.bounds.are_long()),
        };
        let lattice = picked.iter().find_map(|it| it.lattice);
        let lattice = lattice.filter(|lattice| picked.iter().all(|it| lattice.holds(it)));
        Facts {
            bounds,
            gap: picked
                .iter()
                .filter_map(|it| it.gap)
                .find(|&gap| !picked.iter().any(|it| it.can_be(gap))),
            can_be_missing: match operator {
                IsNull => false,
                Coalesce => a.can_be_missing && b.can_be_missing,
                _ => is_partial || all.iter().any(|it| it.can_be_missing),
            },
            can_be_undefined: operator != IsNull
                && (is_partial || all.iter().any(|it| it.can_be_undefined)),
            is_fine: sized.iter().any(|it| it.is_fine),
            in_f32,
            needs_exact: uses_digits || all.iter().any(|it| it.needs_exact),
            lattice: lattice.or(a.lattice.filter(|&it| operator == Abs && it == Lattice::Float32)),
        }
    }
}
