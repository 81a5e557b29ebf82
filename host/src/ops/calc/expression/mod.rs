//! The language: from text to terms, in which only the inputs are still unknown.

mod functions;
mod parser;
mod tokens;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use kernels_gpu::calc::{Exact, Operator};

pub(super) use self::functions::Function;
use self::tokens::is_name;
use crate::{Error, Result};

const MOST_BYTES: usize = 64 << 10;

/// An expression of map algebra, such as `(nir - red) / (nir + red)`. Make one with `parse`; the manual's
/// page on `calc` has the language.
#[derive(Clone)]
pub struct Expression(Arc<Parsed>);

struct Parsed {
    text: String,
    /// Each comes after its arguments.
    terms: Vec<Term>,
    result: usize,
    /// The names that it gives to its parts.
    parts: Vec<String>,
    doubts: Vec<String>,
}

pub(super) struct Term {
    pub kind: Kind,
    /// Its bytes in the text: those of its name or its sign.
    pub span: Range<usize>,
}

pub(super) enum Kind {
    Number(Exact),
    Input(Reference),
    Call(Function, Vec<usize>),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Reference {
    /// Counted from 1. Without it, each band in turn.
    pub band: Option<usize>,
    /// Columns to the right, and rows down.
    pub shift: [isize; 2],
}

struct Mistake {
    span: Range<usize>,
    problem: String,
}

impl Mistake {
    fn new(span: &Range<usize>, problem: impl ToString) -> Self {
        Self { span: span.clone(), problem: problem.to_string() }
    }

    fn within(self, text: &str) -> Error {
        /// The characters that are shown on each side.
        const CONTEXT: usize = 40;
        let (before, after) = text.split_at(self.span.start);
        let (line, own) =
            (before.split('\n').count(), before.rsplit('\n').next().unwrap_or_default());
        let column = own.chars().count();
        let rest = after.lines().next().unwrap_or_default().chars().take(CONTEXT);
        let shown = own.chars().skip(column.saturating_sub(CONTEXT)).chain(rest);
        let shown = String::from_iter(shown.map(|it| if it.is_control() { ' ' } else { it }));
        let marks = "^".repeat(text[self.span].chars().count().clamp(1, CONTEXT));
        let excerpt = format!("  {shown}\n  {}{marks}", " ".repeat(column.min(CONTEXT)));
        Error::Expression { line, column: column + 1, problem: self.problem, excerpt }
    }
}

impl FromStr for Expression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.len() > MOST_BYTES {
            let remedy = format!("give at most {MOST_BYTES}, and name the parts that repeat");
            return Err(Error::argument(
                "expression's length",
                format!("{} bytes", text.len()),
                remedy,
            ));
        }
        parser::parse(text)
            .map(|parsed| Self(Arc::new(parsed)))
            .map_err(|mistake| mistake.within(text))
    }
}

impl Expression {
    pub(super) fn terms(&self) -> &[Term] {
        &self.0.terms
    }

    pub(super) fn result(&self) -> usize {
        self.0.result
    }

    pub(super) fn name(&self, term: &Term) -> &str {
        &self.0.text[term.span.clone()]
    }

    pub(super) fn mistake(&self, term: &Term, problem: impl ToString) -> Error {
        Mistake::new(&term.span, problem).within(&self.0.text)
    }

    /// Each mention of an input, with any band that it picks.
    pub(crate) fn mentions(&self) -> impl Iterator<Item = (&str, Option<usize>)> {
        self.terms().iter().filter_map(|term| match term.kind {
            Kind::Input(Reference { band, .. }) => Some((self.name(term), band)),
            _ => None,
        })
    }

    /// Whether a result depends on where its cell is.
    pub(crate) fn is_placed(&self) -> bool {
        use Operator::{Area, Aspect, Column, Row, Slope};
        self.terms().iter().any(|term| match term.kind {
            Kind::Input(Reference { shift, .. }) => shift != [0; 2],
            Kind::Call(
                Function::X | Function::Y | Function::Plain(Area | Aspect | Column | Row | Slope),
                _,
            ) => true,
            _ => false,
        })
    }

    /// What is allowed with these inputs, but seldom meant.
    pub(crate) fn doubts(&self, names: &[&str]) -> impl Iterator<Item = String> {
        let unused = names.iter().filter(|&&name| self.mentions().all(|(it, _)| it != name));
        self.0
            .doubts
            .iter()
            .cloned()
            .chain(unused.map(|name| format!("The expression does not use '{name}'.")))
    }

    /// Fails unless it mentions only these inputs, which have names of their own.
    pub(crate) fn check_names(&self, names: &[&str]) -> Result<()> {
        for (index, name) in names.iter().enumerate() {
            if !is_name(name) {
                let remedy = "use letters, digits and '_', start with a letter, and avoid 'and', 'or' and 'not'";
                return Err(Error::argument("input's name", format!("{name:?}"), remedy));
            }
            if names[..index].contains(name) {
                return Err(Error::argument("input's name", name, "another input has it"));
            }
        }
        let is_known = |name| names.contains(&name) || name == super::PI;
        let Some(term) = self
            .terms()
            .iter()
            .find(|it| matches!(it.kind, Kind::Input(_)) && !is_known(self.name(it)))
        else {
            return Ok(());
        };
        let (name, parts) = (self.name(term), self.0.parts.iter().map(String::as_str));
        let near = functions::suggestion(
            name,
            names.iter().copied().chain(parts.filter(|&it| it != name)),
        );
        let hint = near.unwrap_or_else(|| match names {
            [] => "; there is none".into(),
            names => format!("; there is only '{}'", names.join("', '")),
        });
        Err(self.mistake(term, format!("no input is called '{name}'{hint}")))
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.0.text).finish()
    }
}
