//! The grammar, by Pratt's method ("Top down operator precedence", 1973).

use std::collections::BTreeMap;
use std::ops::Range;

use kernels_gpu::calc::Operator::{self, *};
use kernels_gpu::calc::Value;

use super::tokens::{self, Kind as Is, Token};
use super::{Function, Kind, Mistake, Parsed, Reference, Term, functions};

/// The deepest nesting. A chain such as `a + b + c` is not nested, however long it is.
const MOST_LEVELS: usize = 200;

/// How tightly signs bind, the loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Grip {
    None,
    Choice,
    Or,
    And,
    Not,
    Test,
    Sum,
    Product,
    Sign,
    Power,
}

fn infix(sign: &str) -> Option<(Grip, Operator)> {
    Some(match sign {
        "?" => (Grip::Choice, If),
        "|" => (Grip::Or, Or),
        "&" => (Grip::And, And),
        "<" => (Grip::Test, Less),
        "<=" => (Grip::Test, LessOrEqual),
        ">" => (Grip::Test, Greater),
        ">=" => (Grip::Test, GreaterOrEqual),
        "==" => (Grip::Test, Equal),
        "!=" => (Grip::Test, NotEqual),
        "+" => (Grip::Sum, Add),
        "-" => (Grip::Sum, Subtract),
        "*" => (Grip::Product, Multiply),
        "/" => (Grip::Product, Divide),
        "//" => (Grip::Product, FloorDivide),
        "%" => (Grip::Product, Modulo),
        "^" => (Grip::Power, Power),
        _ => return None,
    })
}

type Outcome<T = usize> = Result<T, Mistake>;

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    next: usize,
    levels: usize,
    terms: Vec<Term>,
    parts: BTreeMap<&'a str, usize>,
    doubts: Vec<String>,
}

pub(super) fn parse(text: &str) -> Outcome<Parsed> {
    let (next, levels, terms, parts, doubts) = Default::default();
    let mut parser =
        Parser { text, tokens: tokens::cut(text)?, next, levels, terms, parts, doubts };
    let result = parser.statements()?;
    let Parser { terms, parts, doubts, .. } = parser;
    Ok(Parsed {
        text: text.into(),
        terms,
        result,
        parts: parts.into_keys().map(Into::into).collect(),
        doubts,
    })
}

impl Parser<'_> {
    fn peek(&self, ahead: usize) -> &Token {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn take(&mut self) -> Token {
        let token = self.peek(0).clone();
        self.next += 1;
        token
    }

    fn skip(&mut self, sign: &'static str) -> bool {
        let is_there = self.peek(0).kind == Is::Sign(sign);
        self.next += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, sign: &'static str) -> Outcome<()> {
        if self.skip(sign) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("an operator or '{sign}'")))
        }
    }

    fn unexpected(&self, wanted: &str) -> Mistake {
        let Token { kind, span } = self.peek(0);
        let problem = match kind {
            Is::End => format!("it ends where {wanted} should come"),
            Is::Sign("=") => "'=' names a part; write '==' to compare".into(),
            _ => format!("{wanted} should come here"),
        };
        Mistake::new(span, problem)
    }

    fn push(&mut self, kind: Kind, span: &Range<usize>) -> usize {
        self.terms.push(Term { kind, span: span.clone() });
        self.terms.len() - 1
    }

    fn apply(&mut self, operator: Operator, arguments: &[usize], span: &Range<usize>) -> usize {
        self.push(Kind::Call(Function::Plain(operator), arguments.into()), span)
    }

    /// Any number of `name = expression;`, and the result, which may have a name too.
    fn statements(&mut self) -> Outcome {
        loop {
            let is_named = (self.peek(0).kind, self.peek(1).kind) == (Is::Name, Is::Sign("="));
            let start = self.peek(0).span.clone();
            self.next += 2 * usize::from(is_named);
            let value = self.expression(Grip::None)?;
            let goes_on = self.skip(";");
            match self.peek(0).kind {
                // `a = 5` is far more often a test than a result with a name.
                Is::End if is_named && matches!(self.terms[value].kind, Kind::Number(_)) => {
                    return Err(Mistake::new(
                        &start,
                        "this only names a number; write '==' to compare",
                    ));
                }
                Is::End => return Ok(value),
                _ if !goes_on => return Err(self.unexpected("an operator")),
                _ if !is_named => {
                    return Err(Mistake::new(
                        &start,
                        "only the last part is the result; give this one a name, as in 't = a + b;'",
                    ));
                }
                _ => self.parts.insert(&self.text[start], value),
            };
        }
    }

    /// As much as binds more tightly than `outer`, one level down.
    fn nested(&mut self, outer: Grip) -> Outcome {
        self.levels += 1;
        if self.levels > MOST_LEVELS {
            let problem =
                format!("it is nested more than {MOST_LEVELS} levels deep; give its parts names");
            return Err(Mistake::new(&self.peek(0).span, problem));
        }
        let term = self.expression(outer)?;
        self.levels -= 1;
        Ok(term)
    }

    fn next_infix(&self) -> Option<(Grip, Operator)> {
        if let Is::Sign(sign) = self.peek(0).kind { infix(sign) } else { None }
    }

    fn expression(&mut self, outer: Grip) -> Outcome {
        let mut left = self.operand(outer)?;
        // What the last test had on its right, since `a < b < c` means `a < b and b < c`.
        let mut compared = None;
        while let Some((grip, operator)) = self.next_infix().filter(|(grip, _)| *grip > outer) {
            let span = self.take().span;
            left = match (grip, compared.take()) {
                (Grip::Choice, _) => {
                    let taken = self.nested(Grip::None)?;
                    self.expect(":")?;
                    let other = self.nested(Grip::None)?;
                    self.apply(If, &[left, taken, other], &span)
                }
                (Grip::Test, middle) => {
                    let right = *compared.insert(self.expression(grip)?);
                    let test = self.apply(operator, &[middle.unwrap_or(left), right], &span);
                    middle.map_or(test, |_| self.apply(And, &[left, test], &span))
                }
                _ => {
                    let right = if grip == Grip::Power {
                        self.nested(Grip::Sign)
                    } else {
                        self.expression(grip)
                    }?;
                    self.doubt_bits([left, right], &span);
                    self.apply(operator, &[left, right], &span)
                }
            };
        }
        Ok(left)
    }

    /// In NumPy and GRASS, `a & 4` picks a bit.
    fn doubt_bits(&mut self, operands: [usize; 2], span: &Range<usize>) {
        let is_mask = |&term: &usize| matches!(self.terms[term].kind, Kind::Number(number) if number.to_f64() > 0.0);
        let function = match &self.text[span.clone()] {
            "&" => "bitand",
            "|" => "bitor",
            _ => return,
        };
        if self.doubts.is_empty() && operands.iter().any(is_mask) {
            let sign = &self.text[span.clone()];
            self.doubts.push(format!("'{sign}' joins tests, and takes any number but 0 as true. For bits, write {function}(a, b)."));
        }
    }

    fn operand(&mut self, outer: Grip) -> Outcome {
        let Token { kind, span } = self.peek(0).clone();
        if !matches!(kind, Is::Number(_) | Is::Name | Is::Sign("(" | "+" | "-" | "!" | "not")) {
            return Err(self.unexpected("a number, a name or '('"));
        }
        self.next += 1;
        let (function, argument) = match kind {
            Is::Number(number) => return Ok(self.push(Kind::Number(number), &span)),
            Is::Sign("(") => {
                return self.nested(Grip::None).and_then(|inner| self.expect(")").map(|()| inner));
            }
            Is::Sign("+") => return self.nested(Grip::Sign),
            Is::Sign("-") => (Function::Negate, self.nested(Grip::Sign)?),
            Is::Sign(sign) => (Function::Not, self.negated(sign, outer, &span)?),
            _ if self.skip("(") => return self.call(&span),
            _ => return self.name(&span),
        };
        Ok(self.push(Kind::Call(function, vec![argument]), &span))
    }

    /// `not` takes a whole test, as in Python. C's `!` takes far less, so where that shows it needs brackets.
    fn negated(&mut self, sign: &str, outer: Grip, span: &Range<usize>) -> Outcome {
        let term = self.nested(if outer > Grip::Not { outer } else { Grip::Not })?;
        let Term { kind, span: last } = &self.terms[term];
        let is_arithmetic = matches!(
            kind,
            Kind::Call(
                Function::Plain(Add | Subtract | Multiply | Divide | FloorDivide | Modulo),
                _
            )
        );
        let depth = |letter| i32::from(letter == '(') - i32::from(letter == ')');
        let is_bare = last.start > span.end
            && self.text[span.end..last.start].chars().map(depth).sum::<i32>() == 0;
        match sign == "!" && is_arithmetic && is_bare {
            true => Err(Mistake::new(span, "say how far '!' reaches: write (!a) * b or !(a * b)")),
            false => Ok(term),
        }
    }

    fn call(&mut self, span: &Range<usize>) -> Outcome {
        let name = &self.text[span.clone()];
        let Some(&(_, function, counts)) = functions::ALL.iter().find(|(it, ..)| *it == name)
        else {
            let hint = functions::suggestion(name, [].into_iter()).unwrap_or_default();
            return Err(Mistake::new(span, format!("there is no function '{name}'{hint}")));
        };
        let mut arguments = Vec::new();
        while !self.skip(")") {
            if !arguments.is_empty() && !self.skip(",") {
                return Err(self.unexpected("an operator, ',' or ')'"));
            }
            arguments.push(self.nested(Grip::None)?);
        }
        functions::check_count(counts, arguments.len())
            .map_err(|problem| Mistake::new(span, format!("'{name}' {problem}")))?;
        Ok(self.push(Kind::Call(function, arguments), span))
    }

    /// A part, or an input with any `[band]` and then any `[rows, columns]`.
    fn name(&mut self, span: &Range<usize>) -> Outcome {
        if let Some(&part) = self.parts.get(&self.text[span.clone()]) {
            return match self.skip("[") {
                true => Err(Mistake::new(
                    span,
                    "only an input has bands and neighbours, and this is a part",
                )),
                false => Ok(part),
            };
        }
        let mut reference = Reference::default();
        while self.skip("[") {
            let (start, first) = (self.peek(0).span.clone(), self.index()?);
            let second = self.skip(",").then(|| self.index()).transpose()?;
            if !self.skip("]") {
                return Err(self.unexpected("']'"));
            }
            if let Some(right) = second {
                reference.shift = [right, first];
                break;
            }
            if first < 1 || reference.band.replace(first as usize).is_some() {
                return Err(Mistake::new(
                    &start,
                    "give one band, counted from 1, or rows and columns as in a[-1, 0]",
                ));
            }
        }
        Ok(self.push(Kind::Input(reference), span))
    }

    fn index(&mut self) -> Outcome<isize> {
        let sign = if !self.skip("+") && self.skip("-") { -1 } else { 1 };
        let number =
            if let Is::Number(number) = self.peek(0).kind { number.as_integer() } else { None };
        let index = number.and_then(|it| i32::try_from(it).ok());
        let index = index
            .ok_or_else(|| self.unexpected("a band's number, or a number of rows or columns,"))?;
        self.next += 1;
        Ok(sign * index as isize)
    }
}
