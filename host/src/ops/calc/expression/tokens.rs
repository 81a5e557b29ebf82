//! Cutting an expression's text into numbers, names and signs.

use std::ops::Range;

use kernels_gpu::calc::Exact;

use super::Mistake;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Number(Exact),
    Name,
    /// An operator or a bracket, in one spelling for each.
    Sign(&'static str),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    /// Its bytes in the text.
    pub span: Range<usize>,
}

/// The longer ones first.
const SIGNS: [&str; 28] = [
    "**", "//", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "^", "<", ">", "=",
    "&", "|", "!", "?", ":", ",", ";", "(", ")", "[", "]",
];
const SYNONYMS: [(&str, &str); 6] =
    [("**", "^"), ("&&", "&"), ("and", "&"), ("||", "|"), ("or", "|"), ("not", "not")];
/// What other languages have, and what to write here.
const FOREIGN: [(&str, &str); 6] = [
    ("<<", "write shift(a, n) to move bits up"),
    (">>", "write shift(a, -n) to move bits down"),
    ("<>", "write '!=' for unequal"),
    ("~", "write 'not' to turn a test round"),
    ("=>", "write '>='"),
    ("=<", "write '<='"),
];

fn is_of_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Whether an expression can call an input this.
pub(super) fn is_name(word: &str) -> bool {
    matches!(cut(word).as_deref(), Ok([Token { kind: Kind::Name, span }, _]) if span.len() == word.len())
}

/// The last is [`Kind::End`].
pub(super) fn cut(text: &str) -> Result<Vec<Token>, Mistake> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let (len, kind) = first(rest);
        let span = start..start + len;
        tokens.push(Token { kind: kind.map_err(|problem| Mistake::new(&span, problem))?, span });
        rest = rest[len..].trim_start();
    }
    let end = text.trim_end().len();
    tokens.push(Token { kind: Kind::End, span: end..end });
    Ok(tokens)
}

/// The length of the first token, and what it is.
fn first(text: &str) -> (usize, Result<Kind, String>) {
    let synonym = |word| SYNONYMS.iter().find(|(it, _)| *it == word).map(|&(_, sign)| sign);
    if let Some((foreign, remedy)) = FOREIGN.iter().find(|(it, _)| text.starts_with(it)) {
        return (foreign.len(), Err((*remedy).into()));
    }
    if let Some(sign) = SIGNS.into_iter().find(|sign| text.starts_with(sign)) {
        return (sign.len(), Ok(Kind::Sign(synonym(sign).unwrap_or(sign))));
    }
    if text.strip_prefix('.').unwrap_or(text).starts_with(|it: char| it.is_ascii_digit()) {
        let is_exponent_sign =
            |at: usize| text[at..].starts_with(['+', '-']) && text[..at].ends_with(['e', 'E']);
        let goes_on = |&(at, it): &(usize, char)| {
            is_of_name(it) || it == '.' || (is_exponent_sign(at) && !text.starts_with("0x"))
        };
        let len = text.char_indices().find(|it| !goes_on(it)).map_or(text.len(), |(at, _)| at);
        return (len, number(&text[..len]).map(Kind::Number));
    }
    match text.find(|it| !is_of_name(it)).unwrap_or(text.len()) {
        0 => {
            let letter = text.chars().next().unwrap_or_default();
            (letter.len_utf8(), Err(format!("{letter:?} has no meaning here")))
        }
        len => (len, Ok(synonym(&text[..len]).map_or(Kind::Name, Kind::Sign))),
    }
}

/// Digits alone make an integer, as do those after `0x` or `0b`.
fn number(word: &str) -> Result<Exact, String> {
    let (digits, radix) = match word.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ => (word, 10),
    };
    match (i128::from_str_radix(digits, radix).ok().and_then(Exact::integer), word.parse::<f64>()) {
        (Some(integer), _) => Ok(integer),
        (None, Ok(float)) if float.is_finite() => Ok(Exact::float(float)),
        (None, Ok(_)) => Err("this number is too large".into()),
        (None, Err(_)) => Err("this is no number; a product needs its '*'".into()),
    }
}
