//! Carries out directives.

use std::sync::Arc;

use super::limits::INCLUDE_WORK;
use super::macros::{Macro, Meaning};
use super::pass::Pass;
use super::source::Source;
use super::token::{SYSTEM, Symbol, Tok};
use super::{File, Result, Unsure};
use crate::Kind;

impl Pass<'_> {
    /// Carries out the directive that the current file has come to.
    pub(super) fn next_directive(&mut self) -> Result<()> {
        self.names.interrupt();
        let frame = self.frame();
        let (source, index) = (Arc::clone(&frame.source), frame.next_directive);
        // A guess may lead anywhere. The pass is repeated anyway, and meanwhile finds more questions.
        self.directive(&source, index)
            .or_else(|unsure| if self.unanswered.is_empty() { Err(unsure) } else { Ok(()) })
    }

    fn continue_after(&mut self, directive: usize) {
        let frame = self.frame();
        (frame.next, frame.next_directive) =
            (frame.source.directives[directive].tokens.end, directive + 1);
    }

    fn directive(&mut self, source: &Source, index: usize) -> Result<()> {
        self.continue_after(index);
        let line = source.tokens[source.directives[index].tokens.start].line;
        let operands = source.operands(index);
        self.spend(operands.len() + 1)?;
        let name =
            operands.first().filter(|name| name.is_kind(Kind::Identifier)).map(|name| name.symbol);
        match source.name(index, self.symbols) {
            b"if" | b"ifdef" | b"ifndef" => return self.choose_branch(source, index),
            b"elif" | b"else" => {
                let mut ends = std::iter::successors(Some(index), |branch| {
                    Some(source.directives[*branch].branch_end)
                });
                let endif = ends.find(|branch| source.name(*branch, self.symbols) == b"endif");
                self.continue_after(endif.expect("branches were paired"));
            }
            b"endif" | b"" => {}
            b"define" => {
                self.define(source, index, name.ok_or(Unsure("a #define without a name"))?, line)?
            }
            b"undef" => {
                self.names.slot(name.ok_or(Unsure("an #undef without a name"))?).meaning =
                    Meaning::Undefined
            }
            b"warning" => self.remark(line),
            _ if self.collecting > 0 => {
                return Err(Unsure("a directive among a macro's arguments"));
            }
            b"pragma" => self.pragma(line, operands)?,
            kind @ (b"include" | b"include_next") => {
                let next = kind == b"include_next";
                let (header, quoted) = self.with_operands(operands, Self::header_name)?;
                let found = self.find(&header, quoted, next).ok_or(Unsure("a missing header"))?;
                self.spend(INCLUDE_WORK)?;
                self.result.files.insert(found.file.path.clone());
                if !self.was_read_once(&found.file) {
                    self.enter(found)?;
                }
            }
            _ => return Err(Unsure("#error, #line or a rare directive")),
        }
        Ok(())
    }

    pub(super) fn with_operands<T>(
        &mut self,
        operands: &[Tok],
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outermost_line = self.outermost_line.take();
        self.in_directive = true;
        self.collecting += 1;
        let value = self.within(operands, read);
        self.collecting -= 1;
        (self.in_directive, self.outermost_line) = (false, outermost_line);
        value
    }

    fn choose_branch(&mut self, source: &Source, mut index: usize) -> Result<()> {
        loop {
            let taken = match (source.name(index, self.symbols), source.operands(index)) {
                (b"if" | b"elif", _) => self.holds(source, index)?,
                (b"ifdef", [name, ..]) => self.names.is_defined(name.symbol),
                (b"ifndef", [name, ..]) => !self.names.is_defined(name.symbol),
                (b"else" | b"endif", _) => true,
                _ => return Err(Unsure("a rare conditional")),
            };
            if taken {
                self.continue_after(index);
                return Ok(());
            }
            index = source.directives[index].branch_end;
        }
    }

    fn define(&mut self, source: &Source, index: usize, name: Symbol, line: u32) -> Result<()> {
        let origin = self.origin();
        let (macros, known) = (&mut self.shared.macros, &source.directives[index].definition);
        let id = match known.get().filter(|id| macros.get(**id).origin == origin) {
            Some(id) => *id,
            None => macros.intern(Macro::parse(&source.operands(index)[1..], origin)?),
        };
        _ = known.set(id);
        let old = std::mem::replace(&mut self.names.slot(name).meaning, Meaning::Macro(id));
        if origin != SYSTEM
            && matches!(old, Meaning::Macro(old) if !macros.get(old).same_as(macros.get(id)))
        {
            self.remark(line);
        }
        Ok(())
    }

    /// Notes a place where GCC warns.
    fn remark(&mut self, line: u32) {
        self.result.remarks.insert((self.file_name().to_owned(), line));
    }

    pub(super) fn pragma(&mut self, line: u32, tokens: &[Tok]) -> Result<()> {
        let words: Vec<&[u8]> =
            tokens.iter().map(|token| self.symbols.text(token.symbol)).collect();
        let mut is_macro =
            |token: &Tok| token.is_kind(Kind::Identifier) && self.names.is_defined(token.symbol);
        match words[..] {
            [b"once", ..] => {
                let file = Arc::clone(&self.frame().source.file);
                self.once.push(file);
            }
            [b"GCC", b"system_header", ..] if self.frames.len() > 1 => {
                self.frame().origin = SYSTEM;
                self.output.marker(line + 1, true);
            }
            [b"GCC", b"warning" | b"system_header", ..] => self.remark(line),
            [verb @ (b"push_macro" | b"pop_macro"), b"(", [b'"', name @ .., b'"'], b")"] => {
                let (is_push, name) = (verb == b"push_macro", name.to_vec());
                let name = self.symbols.intern(&name);
                let meaning = self.names.meaning(name);
                let stack = self.pushed.entry(name).or_default();
                if is_push {
                    stack.push(meaning);
                } else if let Some(meaning) = stack.pop() {
                    self.names.slot(name).meaning = meaning;
                }
            }
            [b"GCC", b"error" | b"poison" | b"dependency", ..] => {
                return Err(Unsure("a rare pragma"));
            }
            // GCC expands macros in these.
            [b"omp" | b"acc" | b"redefine_extname", ..] if tokens.iter().any(&mut is_macro) => {
                return Err(Unsure("a macro in a pragma"));
            }
            [b"message", ..] => {
                let tokens = self.with_operands(tokens, Self::all_expanded)?;
                return self.write_pragma(line, &tokens);
            }
            _ => return self.write_pragma(line, tokens),
        }
        self.names.interrupt();
        Ok(())
    }

    fn write_pragma(&mut self, line: u32, tokens: &[Tok]) -> Result<()> {
        let text = self.spell(tokens, false)?;
        self.output.pragma(line, self.origin() == SYSTEM, &text);
        Ok(())
    }

    /// Whether `file` has `#pragma once` and has been read. GCC goes by contents and time, not by name.
    fn was_read_once(&self, file: &File) -> bool {
        self.once.iter().any(|read| read.modified == file.modified && read.text == file.text)
    }
}
