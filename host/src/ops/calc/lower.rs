//! What each of the language's functions is, in the machine's operators.

use std::f64::consts;

use kernels_gpu::calc::Operator::{self, *};
use kernels_gpu::calc::{Exact, SMALL_ANGLE, Value};

use super::bounds::{Bounds, F64_INTEGERS};
use super::expression::{Function, Kind, Reference, Term};
use super::graph::{Access, Facts, Form, Graph, Id, InF32, Lattice};
use super::{Binding, Expression, PI, Scope};
use crate::grid::encoding::Encoding;
use crate::ops::outlook::{is_finer_than_f32, valid_integers};
use crate::{CellType, Number, Result};

pub(super) struct Lowering<'a> {
    pub graph: Graph,
    /// Of the bands that are mentioned, in that order.
    pub encodings: Vec<(usize, Encoding)>,
    expression: &'a Expression,
    scope: &'a Scope<'a>,
}

impl<'a> Lowering<'a> {
    /// Returns the result's node too.
    pub fn of(expression: &'a Expression, scope: &'a Scope) -> Result<(Self, Id)> {
        let mut lowering =
            Self { graph: Graph::default(), encodings: Vec::new(), expression, scope };
        let mut ids = Vec::new();
        for term in expression.terms() {
            let id = match &term.kind {
                Kind::Number(number) => lowering.graph.constant(*number),
                Kind::Input(reference) => lowering.input(term, *reference, Load)?,
                Kind::Call(Function::Plain(relief @ (Slope | Aspect)), arguments) => {
                    let argument = &expression.terms()[arguments[0]];
                    let Kind::Input(reference) = argument.kind else {
                        let problem = format!(
                            "'{}' takes an input, and no expression",
                            expression.name(term)
                        );
                        return Err(expression.mistake(term, problem));
                    };
                    lowering.input(argument, reference, *relief)?
                }
                Kind::Call(function, arguments) => {
                    lowering.call(*function, &Vec::from_iter(arguments.iter().map(|&it| ids[it])))
                }
            };
            ids.push(id);
        }
        Ok((lowering, ids[expression.result()]))
    }

    fn float(&mut self, value: f64) -> Id {
        self.graph.constant(Exact::float(value))
    }

    fn integer(&mut self, value: i8) -> Id {
        self.graph.constant(Exact::of(value))
    }

    fn bounds(&self, id: Id) -> Bounds {
        self.graph.facts(id).bounds
    }

    /// With a number as the second operand.
    fn by(&mut self, operator: Operator, id: Id, number: Exact) -> Id {
        let number = self.graph.constant(number);
        self.graph.apply(operator, &[id, number])
    }

    /// `leaf` is what to make of the cells.
    fn input(
        &mut self,
        term: &Term,
        Reference { band, shift }: Reference,
        leaf: Operator,
    ) -> Result<Id> {
        let (name, mistake) =
            (self.expression.name(term), |problem| self.expression.mistake(term, problem));
        let binding = (self.scope.resolve)(name, band).map_err(mistake)?;
        let (band, encoding) =
            match binding.or((name == PI).then_some(Binding::Number(Number::Float(consts::PI)))) {
                Some(Binding::Band(band, encoding)) => (band, encoding),
                Some(Binding::Number(number)) if (band, shift, leaf) == (None, [0; 2], Load) => {
                    return Ok(match number {
                        Number::Integer(integer) => {
                            self.graph.constant(Exact::integer(integer).expect("it has few bits"))
                        }
                        Number::Float(float) if float.is_nan() => self.graph.null(),
                        Number::Float(float) => self.float(float),
                    });
                }
                _ => return Err(mistake(format!("'{name}' is no raster"))),
            };
        self.encodings.push((band, encoding));
        let can_be_missing = encoding.can_be_missing() || shift != [0; 2] || leaf == Aspect;
        let mut facts = match (leaf, valid_integers(&encoding)) {
            (Load, Some(range)) => Facts {
                gap: encoding
                    .nodata
                    .and_then(|it| if let Number::Integer(gap) = it { Some(gap) } else { None }),
                ..Facts::within(Bounds::integers(range))
            },
            (Load, None) if encoding.cell_type == CellType::Float32 => Facts {
                in_f32: InF32::Same,
                lattice: Some(Lattice::Float32),
                ..Facts::within(Bounds::ANY)
            },
            (Load, None) => Facts::within(Bounds::ANY),
            _ => Facts {
                in_f32: InF32::Same,
                ..Facts::within(Bounds::floats(0.0, if leaf == Slope { 90.0 } else { 360.0 }))
            },
        };
        (facts.can_be_missing, facts.is_fine) =
            (can_be_missing, leaf == Load && is_finer_than_f32(&encoding, 0.0));
        let cells = self.graph.node(Form::Leaf(leaf, Some(Access { band, shift })), |_| facts);
        if leaf != Load || !encoding.is_scaled() {
            return Ok(cells);
        }
        let Encoding { scale, offset, cell_type, .. } = encoding;
        let scaled = self.by(Multiply, cells, Exact::float(scale));
        let values =
            if offset == 0.0 { scaled } else { self.by(Add, scaled, Exact::float(offset)) };
        self.graph.nodes[values].1.lattice =
            (!cell_type.is_float()).then_some(Lattice::Scaled { scale, offset });
        Ok(values)
    }

    fn call(&mut self, function: Function, arguments: &[Id]) -> Id {
        let (minus_one, zero) = (Exact::of(-1), Exact::of(0));
        match (function, arguments) {
            (Function::Plain(If), _) => self.graph.apply(If, arguments),
            (Function::Plain(leaf), []) => self.place(leaf),
            (Function::Plain(operator), &[a]) => self.unary(operator, a),
            (Function::Plain(operator), [first, others @ ..]) => {
                others.iter().fold(*first, |a, &b| self.binary(operator, a, b))
            }
            (Function::Negate, &[a]) => {
                let negated = self.by(Multiply, a, minus_one);
                let Facts { in_f32, lattice, .. } = *self.graph.facts(a);
                if lattice == Some(Lattice::Float32) {
                    let facts = &mut self.graph.nodes[negated].1;
                    (facts.in_f32, facts.lattice) = (in_f32, lattice);
                }
                negated
            }
            (Function::Not, &[a]) => self.by(Equal, a, zero),
            (Function::Clamp, &[a, least, most]) => {
                let raised = self.graph.apply(Max, &[a, least]);
                self.graph.apply(Min, &[raised, most])
            }
            (Function::Ceil, &[a]) => {
                let negated = self.call(Function::Negate, &[a]);
                let floor = self.graph.apply(Floor, &[negated]);
                let zero = self.graph.constant(zero);
                self.graph.apply(Subtract, &[zero, floor])
            }
            (Function::Tan, &[a]) => {
                let sides = [Sin, Cos].map(|side| self.unary(side, a));
                self.graph.apply(Divide, &sides)
            }
            (Function::Asin | Function::Acos, &[a]) => {
                let one = self.float(1.0);
                let factors = [Subtract, Add].map(|operator| self.graph.apply(operator, &[one, a]));
                let square = self.graph.apply(Multiply, &factors);
                let other = self.graph.apply(Sqrt, &[square]);
                self.graph
                    .apply(Atan2, &if function == Function::Asin { [a, other] } else { [other, a] })
            }
            (Function::Atan, &[a]) => self.by(Atan2, a, Exact::of(1)),
            (Function::Degrees, &[a]) => self.by(Multiply, a, Exact::float(1_f64.to_degrees())),
            (Function::Radians, &[a]) => self.by(Multiply, a, Exact::float(1_f64.to_radians())),
            (Function::IsIn, [a, values @ ..]) => {
                let tests =
                    Vec::from_iter(values.iter().map(|&value| self.binary(Equal, *a, value)));
                tests[1..].iter().fold(tests[0], |any, &test| self.graph.apply(Or, &[any, test]))
            }
            (Function::Shift, &[a, places]) => {
                let [a, places] = [a, places].map(|it| match self.bounds(it).are_integers {
                    true => it,
                    false => self.by(BitOr, it, zero),
                });
                let (two, back) = (self.integer(2), self.call(Function::Negate, &[places]));
                let [up, down] = [places, back].map(|places| {
                    let places = self.by(Max, places, zero);
                    self.graph.apply(Power, &[two, places])
                });
                let raised = self.graph.apply(Multiply, &[a, up]);
                self.graph.apply(FloorDivide, &[raised, down])
            }
            (Function::X | Function::Y, _) => self.coordinate(usize::from(function == Function::Y)),
            _ => self.graph.null(),
        }
    }

    fn unary(&mut self, operator: Operator, mut a: Id) -> Id {
        if matches!(operator, Sin | Cos) && self.bounds(a).size() >= SMALL_ANGLE {
            a = self.graph.apply(ReduceAngle, &[a]);
        }
        self.graph.apply(operator, &[a])
    }

    fn binary(&mut self, operator: Operator, a: Id, b: Id) -> Id {
        let are_integers = self.bounds(a).are_integers && self.bounds(b).are_integers;
        let number = self.graph.as_constant(b).map(Exact::to_f64);
        let operands = match (operator, number) {
            (Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual, _) => {
                [self.as_stored(a, b), self.as_stored(b, a)]
            }
            (Modulo, _)
                if !are_integers
                    && !number
                        .is_some_and(|b| self.bounds(a).size() < b.abs() * 0.5 * F64_INTEGERS) =>
            {
                [self.graph.apply(ReduceModulo, &[a, b]), b]
            }
            (Power, Some(0.5)) => return self.graph.apply(Sqrt, &[a]),
            (Power, Some(times @ (1.0 | 2.0 | 3.0 | 4.0))) => {
                let is_widened = self.bounds(a).are_integers && !are_integers;
                let a = if is_widened { self.by(Multiply, a, Exact::float(1.0)) } else { a };
                let square = if times == 1.0 { a } else { self.graph.apply(Multiply, &[a, a]) };
                return if times <= 2.0 {
                    square
                } else {
                    self.graph.apply(Multiply, &[square, if times == 3.0 { a } else { square }])
                };
            }
            _ => [a, b],
        };
        self.graph.apply(operator, &operands)
    }

    /// `id`, or if that is a number, what it would be once it was stored in the band that `other` is from.
    fn as_stored(&mut self, id: Id, other: Id) -> Id {
        let Some(number) = self.graph.as_constant(id).map(Exact::to_f64) else { return id };
        match self.graph.facts(other).lattice {
            Some(Lattice::Float32) if (number as f32).is_normal() => {
                self.float((number as f32).into())
            }
            Some(Lattice::Scaled { scale, offset }) => {
                let steps = ((number - offset) / scale).round();
                // Scales and offsets are often kept as `f32`.
                let slack = f64::from(f32::EPSILON) * ((steps * scale).abs() + offset.abs());
                let stored = steps * scale + offset;
                if (stored - number).abs() <= slack.min(0.1 * scale.abs()) {
                    self.float(stored)
                } else {
                    id
                }
            }
            _ => id,
        }
    }

    fn place(&mut self, leaf: Operator) -> Id {
        let size = self.scope.raster;
        let bounds = match leaf {
            Column => Bounds::integers([0, size.width as i128 - 1]),
            Row => Bounds::integers([0, size.height as i128 - 1]),
            _ => Bounds::floats(0.0, f64::MAX),
        };
        self.graph.node(Form::Leaf(leaf, None), |_| Facts::within(bounds))
    }

    /// Of the cell's centre: x for 0, and y for 1.
    fn coordinate(&mut self, axis: usize) -> Id {
        let centres = self.scope.transform.shifted(0.5, 0.5).affine();
        let mut total = self.float(centres.translation[axis]);
        for (leaf, step) in [(Column, centres.x_axis[axis]), (Row, centres.y_axis[axis])] {
            if step != 0.0 {
                let count = self.place(leaf);
                let length = self.by(Multiply, count, Exact::float(step));
                total = self.graph.apply(Add, &[total, length]);
            }
        }
        self.graph.nodes[total].1.is_fine = true;
        total
    }
}
