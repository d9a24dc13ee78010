//! Writes tokens as text, laid out as GCC lays them out, since compilers quote it in messages.

use std::io::Write;

use super::token::{BUILT_IN, SPACED, SYSTEM, Spacing, Symbols, Tok};
use crate::Kind;

/// Up to this many lines are passed with line breaks rather than a marker.
const NEAR: u32 = 8;

#[derive(Default)]
pub(super) struct Output {
    pub text: Vec<u8>,
    /// As written in a marker.
    file: Vec<u8>,
    pub cursor: Cursor,
}

/// All else that bears on how the next token is written.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Cursor {
    line: u32,
    line_has_text: bool,
    previous: Option<Tok>,
    spacing: Spacing,
    after_blank: bool,
    was_system: bool,
}

impl Output {
    /// Goes on in another file.
    pub fn switch(&mut self, file: &[u8], line: u32, system: bool) {
        file.clone_into(&mut self.file);
        self.marker(line, system);
    }

    pub fn marker(&mut self, line: u32, system: bool) {
        self.end_line();
        _ = write!(self.text, "# {line} \"");
        self.text.extend_from_slice(&self.file);
        _ = writeln!(self.text, "\"{}", if system { " 3" } else { "" });
        self.cursor.line = line;
    }

    /// Moves to the start of `line`, and says whether that took a marker.
    fn go_to(&mut self, line: u32, system: bool) -> bool {
        self.end_line();
        let is_near = (self.cursor.line..self.cursor.line + NEAR).contains(&line);
        if is_near {
            self.text.extend(std::iter::repeat_n(b'\n', (line - self.cursor.line) as usize));
            self.cursor.line = line;
        } else {
            self.marker(line, system);
        }
        !is_near
    }

    /// Starts a line at the place of `token`.
    pub fn start_line(&mut self, token: Tok) -> bool {
        let marked = self.go_to(token.line, token.has(SYSTEM));
        self.text.extend(std::iter::repeat_n(b' ', usize::from(token.column.saturating_sub(2))));
        (self.cursor.previous, self.cursor.spacing, self.cursor.line_has_text) =
            (None, Spacing::default(), true);
        marked
    }

    pub fn pragma(&mut self, line: u32, system: bool, text: &[u8]) {
        self.go_to(line, system);
        self.text.extend_from_slice(&[b"#pragma ", text].concat());
        self.cursor.line_has_text = true;
        self.end_line();
    }

    #[inline(always)]
    pub fn token(&mut self, token: Tok, symbols: &Symbols) {
        if token.is_blank() {
            self.cursor.after_blank = true;
            return self.cursor.spacing.note(token);
        }
        let after_blank = std::mem::take(&mut self.cursor.after_blank);
        let moved = (after_blank || token.has(SPACED)) && token.line != self.cursor.line;
        let marked = moved && self.start_line(token);
        let joins = || {
            after_blank
                && self.cursor.previous.is_some_and(|previous| would_join(previous, token, symbols))
        };
        if moved || joins() | self.cursor.spacing.take(token) {
            self.text.push(b' ');
        }
        self.cursor.previous = Some(token);
        if !marked && self.cursor.was_system != token.has(SYSTEM) && !token.has(BUILT_IN) {
            self.start_line(token);
            (self.cursor.previous, self.cursor.was_system) = (Some(token), token.has(SYSTEM));
        }
        let text = symbols.text(token.symbol);
        self.text.extend_from_slice(text);
        self.cursor.line_has_text = true;
        if token.is_kind(Kind::Literal) {
            self.cursor.line += memchr::memchr_iter(b'\n', text).count() as u32;
        }
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.cursor.line_has_text) {
            self.text.push(b'\n');
            self.cursor.line += 1;
        }
    }
}

/// Whether two tokens might be read as something else if nothing came between them.
pub(super) fn would_join(left: Tok, right: Tok, symbols: &Symbols) -> bool {
    let next = symbols.text(right.symbol)[0];
    let is_word = right.is_kind(Kind::Identifier) || right.is_kind(Kind::Number);
    if left.is_kind(Kind::Identifier) {
        return is_word || right.is_kind(Kind::Literal);
    } else if left.is_kind(Kind::Number) {
        return is_word || b".+-'".contains(&next);
    } else if left.is_kind(Kind::Literal) {
        return right.is_kind(Kind::Identifier);
    }
    let continuations: &[u8] = match symbols.text(left.symbol) {
        b"=" | b"!" | b"*" | b"^" | b"<<" | b">>" => b"=",
        b">" => b"=>",
        b"<" => b"=<%:",
        b"+" => b"=+",
        b"-" => b"=->",
        b"/" => b"=/*",
        b"%" => b"=:>",
        b"&" => b"=&",
        b"|" => b"=|",
        b":" => b":>",
        b"->" => b"*",
        b"<=" => b">",
        b"." => b".%0123456789",
        b"#" => b"#%",
        _ => b"",
    };
    continuations.contains(&next)
}
