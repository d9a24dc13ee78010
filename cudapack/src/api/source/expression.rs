//! Evaluates the constant expressions of headers by C's rules. Whatever is in doubt has no value.

use super::lexer::{Class, Token};
use crate::api::model::Value;

/// From the loosest binding to the tightest.
const OPERATORS: &[&[&str]] =
    &[&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];

/// The most tokens in an expression, which also bounds the recursion.
pub const LONGEST: usize = 256;

/// `value` as an integer of the given type holds it.
pub fn wrap(value: i128, bytes: u8, signed: bool) -> i128 {
    let unused = 128 - 8 * u32::from(bytes);
    if signed { value << unused >> unused } else { ((value as u128) << unused >> unused) as i128 }
}

pub fn int(value: i128, bytes: u8, signed: bool) -> Value {
    Value::Int { value: wrap(value, bytes, signed), bytes, signed }
}

pub fn float(value: f64, bytes: u8) -> Option<Value> {
    let value = if bytes == 4 { f64::from(value as f32) } else { value };
    value.is_finite().then_some(Value::Float { value, bytes })
}

/// The first of `int`, `unsigned`, `long` and `unsigned long` that is `allowed` and holds `value`.
pub fn narrowest(value: i128, allowed: impl Fn(u8, bool) -> bool) -> Option<Value> {
    let holds = |&(bytes, signed): &(u8, bool)| {
        allowed(bytes, signed) && wrap(value, bytes, signed) == value
    };
    let (bytes, signed) = [(4, true), (4, false), (8, true), (8, false)].into_iter().find(holds)?;
    Some(Value::Int { value, bytes, signed })
}

pub fn evaluate(tokens: &[Token<'_>], lookup: &dyn Fn(&str) -> Option<Value>) -> Option<Value> {
    let mut parser = Parser { rest: tokens, lookup };
    let value = (tokens.len() <= LONGEST).then(|| parser.binary(0))??;
    parser.rest.is_empty().then_some(value)
}

struct Parser<'t, 'a> {
    rest: &'t [Token<'a>],
    lookup: &'t dyn Fn(&str) -> Option<Value>,
}

impl Parser<'_, '_> {
    fn binary(&mut self, loosest: usize) -> Option<Value> {
        let mut left = self.unary()?;
        while let Some(operator) = self.rest.first().map(|token| token.text)
            && let Some(level) =
                (loosest..OPERATORS.len()).find(|&level| OPERATORS[level].contains(&operator))
        {
            self.rest = &self.rest[1..];
            left = apply(operator, promote(left), promote(self.binary(level + 1)?))?;
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Value> {
        let token = self.rest.split_off_first()?;
        match (token.class, token.text) {
            (_, "(") => self
                .binary(0)
                .filter(|_| self.rest.split_off_first().is_some_and(|end| end.text == ")")),
            (_, "+" | "-" | "~") => match (token.text, promote(self.unary()?)) {
                ("+", value @ (Value::Int { .. } | Value::Float { .. })) => Some(value),
                ("-", Value::Int { value, bytes, signed }) => Some(int(-value, bytes, signed)),
                ("~", Value::Int { value, bytes, signed }) => Some(int(!value, bytes, signed)),
                ("-", Value::Float { value, bytes }) => float(-value, bytes),
                _ => None,
            },
            (_, "true" | "false") => Some(Value::Bool(token.text == "true")),
            (Class::Word, name) => (self.lookup)(name),
            (Class::Number, text) => number(&text.replace('\'', "").to_ascii_lowercase()),
            (Class::Quoted, text) => {
                let text = text.strip_prefix('"')?.strip_suffix('"')?;
                text.bytes()
                    .all(|byte| matches!(byte, b' '..=b'~') && byte != b'\\')
                    .then(|| Value::Text(text.to_owned()))
            }
            _ => None,
        }
    }
}

fn promote(value: Value) -> Value {
    match value {
        Value::Bool(value) => int(value.into(), 4, true),
        Value::Int { value, bytes: ..4, .. } => int(value, 4, true),
        other => other,
    }
}

fn apply(operator: &str, left: Value, right: Value) -> Option<Value> {
    if let (
        &Value::Int { value: a, bytes, signed },
        &Value::Int { value: b, bytes: b_bytes, signed: b_signed },
    ) = (&left, &right)
    {
        if matches!(operator, "<<" | ">>") {
            let count = u8::try_from(b).ok().filter(|&count| count < 8 * bytes)?;
            return Some(int(
                if operator == "<<" { a << count } else { a >> count },
                bytes,
                signed,
            ));
        }
        // The wider type wins, and between equals the unsigned one.
        let (bytes, unsigned) = (bytes, !signed).max((b_bytes, !b_signed));
        let (a, b) = (wrap(a, bytes, !unsigned), wrap(b, bytes, !unsigned));
        let value = match operator {
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "+" => a + b,
            "-" => a - b,
            "*" => a.wrapping_mul(b),
            "/" => a.checked_div(b)?,
            _ => a.checked_rem(b)?,
        };
        return Some(int(value, bytes, !unsigned));
    }
    let width = |value: &Value| if let Value::Float { bytes, .. } = value { *bytes } else { 0 };
    let bytes = width(&left).max(width(&right));
    let (a, b) = (real(&left, bytes)?, real(&right, bytes)?);
    match operator {
        "+" => float(a + b, bytes),
        "-" => float(a - b, bytes),
        "*" => float(a * b, bytes),
        "/" => float(a / b, bytes),
        _ => None,
    }
}

/// A number, converted to a floating type of the given size.
pub fn real(value: &Value, bytes: u8) -> Option<f64> {
    match *value {
        Value::Int { value, .. } => {
            Some(if bytes == 4 { f64::from(value as f32) } else { value as f64 })
        }
        Value::Float { value, .. } => Some(value),
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with("0x") && text.contains(['.', 'e']) {
        return match text.strip_suffix('f') {
            Some(digits) => float(digits.parse::<f32>().ok()?.into(), 4),
            None => float(text.parse().ok()?, 8),
        };
    }
    let digits = text.trim_end_matches(['u', 'l']);
    let (unsigned, long) = (text[digits.len()..].contains('u'), text[digits.len()..].contains('l'));
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (if digits.starts_with('0') { 8 } else { 10 }, digits),
    };
    let allowed = |bytes, signed| {
        (bytes == 8 || !long) && if signed { !unsigned } else { unsigned || radix != 10 }
    };
    narrowest(u64::from_str_radix(digits, radix).ok()?.into(), allowed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::source::lexer::lex;

    fn value(text: &str) -> Option<Value> {
        evaluate(&lex(text).0, &|_| None)
    }

    #[test]
    fn arithmetic_follows_c() {
        assert_eq!(value("1 + 2 * 3 - 010 - 1 << 1 | 1"), Some(int(-3, 4, true)));
        assert_eq!(value("-1 / 2u"), Some(int(0x7fff_ffff, 4, false)));
        assert_eq!(value("0xFFFFFFFF"), Some(int(0xffff_ffff, 4, false)));
        assert_eq!(value("4294967295"), Some(int(0xffff_ffff, 8, true)));
        assert_eq!(value("~0ull"), Some(int(u64::MAX.into(), 8, false)));
        assert_eq!(value("1 / 2 + .25f"), Some(Value::Float { value: 0.25, bytes: 4 }));
    }

    #[test]
    fn what_is_in_doubt_has_no_value() {
        for text in [
            "1 / 0",
            "1 << 32",
            "(char)300",
            "1 && 2",
            "sizeof(int)",
            "\"a\\n\"",
            "1e999",
            "1.0L",
            "",
        ] {
            assert_eq!(value(text), None, "{text}");
        }
    }
}
