//! Evaluates the expression of an `#if`.

use super::limits::{DEEPEST_NESTING, LONGEST_LIST, at_most};
use super::pass::Pass;
use super::token::{Symbol, Tok};
use super::{Result, Unsure};
use crate::Kind;

const MALFORMED: Unsure = Unsure("a condition that is malformed or overflows");

/// A 64-bit integer, and whether it is unsigned.
#[derive(Debug, Clone, Copy)]
struct Value(i128, bool);

impl Value {
    fn truth(holds: bool) -> Self {
        Self(holds.into(), false)
    }

    /// Unsigned numbers wrap around. A signed one that would is left to the real preprocessor.
    fn new(number: i128, unsigned: bool) -> Option<Self> {
        let fits =
            if unsigned { i128::from(number as u64) } else { i64::try_from(number).ok()?.into() };
        Some(Self(fits, unsigned))
    }
}

enum Term {
    Value(Value),
    Operator(Symbol),
}

impl Pass<'_> {
    pub(super) fn condition(&mut self) -> Result<bool> {
        let mut terms = Vec::new();
        while let Some(token) = self.next_solid(true)? {
            terms.push(self.term(token)?);
            at_most(LONGEST_LIST, terms.len())?;
        }
        let mut parser = Parser { terms: &terms, pass: self, depth: 0 };
        let value = parser.expression(0, true).filter(|_| parser.terms.is_empty());
        Ok(value.ok_or(MALFORMED)?.0 != 0)
    }

    fn term(&mut self, token: Tok) -> Result<Term> {
        if token.is(Symbol::DEFINED) {
            let mut name = self.next_solid(false)?.ok_or(MALFORMED)?;
            if name.is(Symbol::OPEN) {
                name = self.next_solid(false)?.ok_or(MALFORMED)?;
                self.next_solid(false)?.filter(|token| token.is(Symbol::CLOSE)).ok_or(MALFORMED)?;
            }
            let defined = self.names.is_defined(name.symbol);
            return name
                .is_kind(Kind::Identifier)
                .then_some(Term::Value(Value::truth(defined)))
                .ok_or(MALFORMED);
        }
        let value = match self.symbols.text(token.symbol) {
            b"and" | b"or" | b"not" | b"bitand" | b"bitor" | b"xor" | b"compl" | b"not_eq" => None,
            _ if token.is_kind(Kind::Punctuator) => None,
            text if token.is_kind(Kind::Identifier) => Some(Value::truth(text == b"true")),
            text => Some(constant(text).ok_or(MALFORMED)?),
        };
        Ok(value.map_or(Term::Operator(token.symbol), Term::Value))
    }
}

fn constant(text: &[u8]) -> Option<Value> {
    match text {
        [b'\'', byte @ b' '..=b'~', b'\''] | [b'L', b'\'', byte @ b' '..=b'~', b'\''] => {
            return Value::new((*byte).into(), false);
        }
        b"'\\0'" | b"L'\\0'" => return Value::new(0, false),
        _ => {}
    }
    let text = str::from_utf8(text).ok()?.to_ascii_lowercase().replace('\'', "");
    let digits = text.trim_end_matches(['u', 'l']);
    let (radix, number) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let number = u64::from_str_radix(number, radix).ok()?;
    Value::new(number.into(), text[digits.len()..].contains('u') || i64::try_from(number).is_err())
}

struct Parser<'a> {
    terms: &'a [Term],
    pass: &'a Pass<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a [u8] {
        match self.terms.first() {
            Some(Term::Operator(symbol)) => self.pass.symbols.text(*symbol),
            _ => b"",
        }
    }

    fn eat(&mut self, operator: &[u8]) -> Option<()> {
        (self.peek() == operator).then(|| self.terms = &self.terms[1..])
    }

    /// An expression whose operators bind at least as tightly as `floor`. One that is not `live`
    /// is only read, so it may divide by zero.
    fn expression(&mut self, floor: u8, live: bool) -> Option<Value> {
        self.depth += 1;
        let mut left = (self.depth <= DEEPEST_NESTING).then(|| self.operand(live))??;
        while let operator = self.peek()
            && let Some(binding) = precedence(operator).filter(|binding| *binding >= floor)
        {
            self.eat(operator)?;
            let holds = left.0 != 0;
            left = match operator {
                b"?" => {
                    let yes = self.expression(0, live && holds)?;
                    self.eat(b":")?;
                    let no = self.expression(binding, live && !holds)?;
                    Value::new(if holds { yes.0 } else { no.0 }, yes.1 || no.1)?
                }
                b"&&" | b"and" => {
                    Value::truth(self.expression(binding + 1, live && holds)?.0 != 0 && holds)
                }
                b"||" | b"or" => {
                    Value::truth(self.expression(binding + 1, live && !holds)?.0 != 0 || holds)
                }
                _ => {
                    let right = self.expression(binding + 1, live)?;
                    apply(operator, left, right).or((!live).then_some(left))?
                }
            };
        }
        self.depth -= 1;
        Some(left)
    }

    fn operand(&mut self, live: bool) -> Option<Value> {
        let (first, operator) = (self.terms.first()?, self.peek());
        self.terms = &self.terms[1..];
        if let Term::Value(value) = first {
            return Some(*value);
        } else if operator == b"(" {
            let value = self.expression(0, live)?;
            return self.eat(b")").map(|()| value);
        }
        let Value(number, unsigned) = self.expression(u8::MAX, live)?;
        match operator {
            b"!" | b"not" => Some(Value::truth(number == 0)),
            b"~" | b"compl" => Value::new(!number, unsigned),
            b"-" => Value::new(-number, unsigned),
            b"+" => Value::new(number, unsigned),
            _ => None,
        }
    }
}

fn precedence(operator: &[u8]) -> Option<u8> {
    Some(match operator {
        b"?" => 1,
        b"||" | b"or" => 2,
        b"&&" | b"and" => 3,
        b"|" | b"bitor" => 4,
        b"^" | b"xor" => 5,
        b"&" | b"bitand" => 6,
        b"==" | b"!=" | b"not_eq" => 7,
        b"<" | b">" | b"<=" | b">=" => 8,
        b"<<" | b">>" => 9,
        b"+" | b"-" => 10,
        b"*" | b"/" | b"%" => 11,
        _ => return None,
    })
}

fn apply(operator: &[u8], left: Value, right: Value) -> Option<Value> {
    let unsigned = left.1 || right.1;
    let (a, b) = (Value::new(left.0, unsigned)?.0, Value::new(right.0, unsigned)?.0);
    let shift = || u32::try_from(right.0).ok().filter(|bits| *bits < 64);
    let number = match operator {
        b"<<" => return Value::new(left.0 << shift()?, left.1),
        b">>" => return Value::new(left.0 >> shift()?, left.1),
        b"==" => return Some(Value::truth(a == b)),
        b"!=" | b"not_eq" => return Some(Value::truth(a != b)),
        b"<" => return Some(Value::truth(a < b)),
        b">" => return Some(Value::truth(a > b)),
        b"<=" => return Some(Value::truth(a <= b)),
        b">=" => return Some(Value::truth(a >= b)),
        b"|" | b"bitor" => a | b,
        b"^" | b"xor" => a ^ b,
        b"&" | b"bitand" => a & b,
        b"+" => a + b,
        b"-" => a - b,
        b"*" => a.wrapping_mul(b),
        b"/" => a.checked_div(b)?,
        _ => a.checked_rem(b)?,
    };
    Value::new(number, unsigned)
}
