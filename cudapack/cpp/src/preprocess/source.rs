//! A file as tokens and directives, worked out once for all architectures.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::macros::MacroId;
use super::output::would_join;
use super::token::{Symbols, Tok};
use super::{File, Unsure};
use crate::{Kind, Lexer};

pub(super) struct Source {
    /// No other that the preprocessor has read has the same.
    pub id: usize,
    pub file: Arc<File>,
    pub tokens: Vec<Tok>,
    pub directives: Vec<Directive>,
}

pub(super) struct Directive {
    /// The `#` and all that follows it.
    pub tokens: Range<usize>,
    /// For a branch of a conditional, the directive that ends the branch.
    pub branch_end: usize,
    /// For a `#define`, the macro, once it has been read.
    pub definition: OnceLock<MacroId>,
}

impl Source {
    pub fn read(id: usize, file: Arc<File>, symbols: &mut Symbols) -> Result<Self, Unsure> {
        let text = &file.text[..];
        let mut tokens: Vec<Tok> = Vec::with_capacity(text.len() / 12);
        let mut directives: Vec<Directive> = Vec::new();
        let (mut in_directive, mut line, mut line_start) = (false, 0, 0);
        for token in Lexer::new(text) {
            if token.line != line {
                (line, line_start) = (token.line, token.line_start(text));
            }
            let column = (token.offset + 1 - line_start).min(4096) as u16;
            let tok = Tok { column, ..Tok::of(token, symbols) };
            if token.starts_line {
                in_directive = token.is("#");
                let directive = |start| Directive {
                    tokens: start..start,
                    branch_end: 0,
                    definition: OnceLock::new(),
                };
                directives.extend(in_directive.then(|| directive(tokens.len())));
            }
            let splits = |last: &Tok| !token.spaced && would_join(*last, tok, symbols);
            let is_foreign = token.kind == Kind::Identifier && !token.text.is_ascii();
            if is_foreign || token.is("%:") || token.spliced && tokens.last().is_some_and(splits) {
                return Err(Unsure(
                    "a digraph, a name that is not ASCII, or a token that spans lines",
                ));
            }
            tokens.push(tok);
            if let Some(directive) = directives.last_mut().filter(|_| in_directive) {
                directive.tokens.end = tokens.len();
            }
        }
        let mut source = Self { id, file, tokens, directives };
        source.pair_branches(symbols).ok_or(Unsure("unbalanced conditionals"))?;
        Ok(source)
    }

    pub fn name<'a>(&self, directive: usize, symbols: &'a Symbols) -> &'a [u8] {
        let tokens = &self.tokens[self.directives[directive].tokens.clone()];
        tokens.get(1).map_or(b"", |name| symbols.text(name.symbol))
    }

    pub fn operands(&self, directive: usize) -> &[Tok] {
        self.tokens[self.directives[directive].tokens.clone()].get(2..).unwrap_or_default()
    }

    fn pair_branches(&mut self, symbols: &Symbols) -> Option<()> {
        let mut open: Vec<usize> = Vec::new();
        for index in 0..self.directives.len() {
            let (closes, opens) = match self.name(index, symbols) {
                b"if" | b"ifdef" | b"ifndef" => (false, true),
                b"elif" | b"elifdef" | b"elifndef" | b"else" => (true, true),
                b"endif" => (true, false),
                _ => continue,
            };
            if closes {
                self.directives[open.pop()?].branch_end = index;
            }
            open.extend(opens.then_some(index));
        }
        open.is_empty().then_some(())
    }
}
