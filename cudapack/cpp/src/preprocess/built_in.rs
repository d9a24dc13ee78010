//! The macros whose value the preprocessor computes.

use super::limits::{LONGEST_LIST, at_most};
use super::macros::BuiltIn;
use super::pass::Pass;
use super::token::{BUILT_IN, Class, Symbol, Tok};
use super::{Result, Unsure};
use crate::{Kind, Lexer};

impl Pass<'_> {
    /// Starts the expansion of a built-in macro, unless it has none here.
    pub(super) fn built_in(&mut self, name: Tok, built_in: BuiltIn) -> Result<bool> {
        let spelled = String::from_utf8_lossy(self.symbols.text(name.symbol)).into_owned();
        let value = match built_in {
            BuiltIn::Line => self.outermost_line.unwrap_or(name.line).to_string(),
            BuiltIn::File => format!("\"{}\"", self.settings.file_macro(self.file_name())),
            BuiltIn::Counter => {
                self.names.interrupt();
                self.counter += 1;
                (self.counter - 1).to_string()
            }
            // In an argument, it waits until the argument has found its place.
            BuiltIn::Pragma if self.collecting > 0 => return Ok(false),
            BuiltIn::Pragma => return self.pragma_operator(name).map(|()| true),
            BuiltIn::HasInclude { next } if self.in_directive => {
                self.expect(Symbol::OPEN)?;
                let (header, quoted) = self.header_name()?;
                self.expect(Symbol::CLOSE)?;
                u8::from(self.find(&header, quoted, next).is_some()).to_string()
            }
            BuiltIn::Question => {
                self.expect(Symbol::OPEN)?;
                let operand = self.tokens_until(Symbol::CLOSE, true)?;
                let operand =
                    String::from_utf8_lossy(&self.spell(&operand, false)?).replace(' ', "");
                self.ask(format!("{spelled}({operand})"))
            }
            BuiltIn::Constant => self.ask(spelled),
            BuiltIn::HasInclude { .. } | BuiltIn::Unsupported => {
                return Err(Unsure("a rare built-in macro"));
            }
        };
        let kind = if value.starts_with('"') { Kind::Literal } else { Kind::Number };
        let symbol = self.symbols.intern(value.as_bytes());
        self.supply(Tok { symbol, class: Class::Real(kind), flags: BUILT_IN, ..name })
            .map(|()| true)
    }

    /// Reads the operand of `#include` or `__has_include`, and says whether it is in quotes.
    pub(super) fn header_name(&mut self) -> Result<(String, bool)> {
        let first = self.next_solid(true)?.ok_or(Unsure("a missing header name"))?;
        let (name, quoted) = match self.symbols.text(first.symbol) {
            [b'"', name @ .., b'"'] => (name.to_vec(), true),
            [b'<', name @ .., b'>'] => (name.to_vec(), false),
            b"<" => {
                // Only a name that has come through a macro is open to expansion.
                let tokens = self.tokens_until(Symbol::GREATER, self.contexts.len() > 1)?;
                (self.spell(&tokens, false)?, false)
            }
            _ => return Err(Unsure("a malformed header name")),
        };
        let name = String::from_utf8(name)
            .ok()
            .filter(|name| !name.is_empty() && !name.contains(['\\', ' ']) || quoted);
        Ok((name.ok_or(Unsure("an unusual header name"))?, quoted))
    }

    pub(super) fn expect(&mut self, symbol: Symbol) -> Result<()> {
        let token = self.next_solid(true)?.filter(|token| token.is(symbol));
        token.map(drop).ok_or(Unsure("a missing parenthesis"))
    }

    fn tokens_until(&mut self, end: Symbol, expanded: bool) -> Result<Vec<Tok>> {
        let mut tokens = Vec::new();
        loop {
            match self.next_solid(expanded)?.ok_or(Unsure("an unterminated operand"))? {
                token if token.is(end) => return Ok(tokens),
                token => tokens.push(token),
            }
            at_most(LONGEST_LIST, tokens.len())?;
        }
    }

    fn pragma_operator(&mut self, name: Tok) -> Result<()> {
        self.expect(Symbol::OPEN)?;
        let operand = self.tokens_until(Symbol::CLOSE, true)?;
        let ([_], [b'"', quoted @ .., b'"']) = (&operand[..], &self.spell(&operand, false)?[..])
        else {
            return Err(Unsure("a malformed _Pragma"));
        };
        let mut text = Vec::with_capacity(quoted.len());
        let mut bytes = quoted.iter().copied().peekable();
        while let Some(byte) = bytes.next() {
            text.push(
                bytes.next_if(|next| byte == b'\\' && b"\\\"".contains(next)).unwrap_or(byte),
            );
        }
        let tokens: Vec<Tok> =
            Lexer::new(&text).map(|token| Tok::of(token, self.symbols)).collect();
        self.pragma(name.line, &tokens)?;
        self.output.start_line(Tok { flags: self.origin(), ..name });
        Ok(())
    }
}
