//! Preprocessed text as tokens, with brackets paired, names numbered and places kept.

use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Kind, LARGEST_TEXT, Lexer, Marker};

/// Stands for an identifier.
pub(super) type Name = u32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Identifier(Name),
    /// An opening bracket, and the index of its partner.
    Open(u32),
    /// A number or a literal.
    Constant,
    /// A whole line that starts with `#` and is no marker.
    Pragma,
    Other,
}

#[derive(Debug, Clone, Copy)]
struct Token {
    start: u32,
    end: u32,
    line: u32,
    class: Class,
}

/// A marker, with the first token after it and its own line in the text.
struct Place<'a> {
    token: usize,
    line: u32,
    marker: Marker<'a>,
}

pub(super) struct Text<'a> {
    pub bytes: &'a [u8],
    tokens: Vec<Token>,
    places: Vec<Place<'a>>,
    pub names: FxHashMap<&'a [u8], Name>,
}

impl<'a> Text<'a> {
    /// `None` if it is too large, has a stray token, or has brackets that do not pair up.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        (bytes.len() <= LARGEST_TEXT).then_some(())?;
        let mut text = Self {
            bytes,
            tokens: Vec::with_capacity(bytes.len() / 8),
            places: Vec::new(),
            names: FxHashMap::with_capacity_and_hasher(bytes.len() / 256, FxBuildHasher),
        };
        let (mut lexer, mut open) = (Lexer::new(bytes), Vec::new());
        while let Some(token) = lexer.next() {
            let (index, mut end) = (text.tokens.len(), token.end());
            let class = match (token.kind, token.text) {
                (Kind::Identifier, name) => {
                    let next = text.names.len() as Name;
                    Class::Identifier(*text.names.entry(name).or_insert(next))
                }
                (Kind::Number | Kind::Literal, _) => Class::Constant,
                (_, b"#") if token.starts_line => {
                    let rest = lexer.rest_of_line();
                    if let Some(marker) = Marker::parse(rest) {
                        text.places.push(Place { token: index, line: token.line, marker });
                        continue;
                    }
                    end += rest.len();
                    Class::Pragma
                }
                (_, [bracket @ (b'(' | b'[' | b'{')]) => {
                    open.push((index, *bracket));
                    Class::Open(0)
                }
                (_, [close @ (b')' | b']' | b'}')]) => {
                    let (partner, _) = open.pop().filter(|(_, bracket)| {
                        matches!(&[*bracket, *close], b"()" | b"[]" | b"{}")
                    })?;
                    text.tokens[partner].class = Class::Open(index as u32);
                    Class::Other
                }
                (Kind::Other, _) | (_, b"#" | b"<%" | b"%>" | b"<:" | b":>") => return None,
                _ => Class::Other,
            };
            text.tokens.push(Token {
                start: token.offset as u32,
                end: end as u32,
                line: token.line,
                class,
            });
        }
        let starts_with_marker = text.places.first().is_some_and(|place| place.token == 0);
        (open.is_empty() && starts_with_marker).then_some(text)
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// A token's text. Past either end, it is empty.
    pub fn at(&self, index: usize) -> &'a [u8] {
        self.tokens
            .get(index)
            .map_or(b"", |token| &self.bytes[token.start as usize..token.end as usize])
    }

    pub fn before(&self, index: usize, distance: usize) -> &'a [u8] {
        self.at(index.wrapping_sub(distance))
    }

    pub fn class(&self, index: usize) -> Class {
        self.tokens.get(index).map_or(Class::Other, |token| token.class)
    }

    pub fn name(&self, index: usize) -> Option<Name> {
        match self.class(index) {
            Class::Identifier(name) => Some(name),
            _ => None,
        }
    }

    /// Whether the token is the name in `__attribute__((name))`.
    pub fn is_attribute(&self, index: usize) -> bool {
        self.before(index, 1) == b"(" && self.before(index, 3) == b"__attribute__"
    }

    pub fn names_in(&self, tokens: Range<usize>) -> impl Iterator<Item = Name> {
        tokens.filter_map(|index| self.name(index))
    }

    /// The index after this token, or after the brackets that it opens.
    pub fn after(&self, index: usize) -> usize {
        match self.class(index) {
            Class::Open(partner) => partner as usize + 1,
            _ => index + 1,
        }
    }

    /// Where these tokens are in the text.
    pub fn span(&self, tokens: &Range<usize>) -> Range<usize> {
        self.tokens[tokens.start].start as usize..self.tokens[tokens.end - 1].end as usize
    }

    /// The marker that would put a line at this token's place.
    pub fn place(&self, index: usize) -> Marker<'a> {
        let place = &self.places[self.places.partition_point(|place| place.token <= index) - 1];
        let line = place.marker.line.saturating_add(self.tokens[index].line - place.line - 1);
        Marker { line, ..place.marker }
    }

    pub fn column(&self, index: usize) -> usize {
        let start = self.tokens[index].start as usize;
        start - memchr::memrchr(b'\n', &self.bytes[..start]).map_or(0, |end| end + 1)
    }

    /// The files that these tokens come from.
    pub fn files(&self, tokens: &Range<usize>) -> impl Iterator<Item = &'a [u8]> {
        let first = self.places.partition_point(|place| place.token <= tokens.start) - 1;
        let end = tokens.end;
        self.places[first..]
            .iter()
            .take_while(move |place| place.token < end)
            .map(|place| place.marker.file)
    }

    /// The index after the template arguments whose `<` is at `open`. `None` if they do not close
    /// where a declaration could, as when a `<` inside is a comparison.
    pub fn after_angles(&self, open: usize) -> Option<usize> {
        let (mut depth, mut index) = (0i32, open);
        loop {
            match self.at(index) {
                b"<" if index == open || self.name(index - 1).is_some() => depth += 1,
                b">" => depth -= 1,
                b">>" => depth -= 2,
                b";" | b")" | b"]" | b"}" | b"" => return None,
                b"{" if self.class(self.after(index)) != Class::Other
                    && self.at(self.after(index)) != b"(" =>
                {
                    return None;
                }
                _ => {}
            }
            index = self.after(index);
            if depth <= 0 {
                return Some(index);
            }
        }
    }

    /// Splits `tokens` at the commas that are in no brackets or template arguments.
    pub fn list(&self, tokens: Range<usize>) -> Vec<Range<usize>> {
        let (mut items, mut start, mut index) = (Vec::new(), tokens.start, tokens.start);
        while index < tokens.end {
            if self.at(index) == b"," {
                items.push(std::mem::replace(&mut start, index + 1)..index);
            }
            index = match self.at(index) {
                b"<" => self.after_angles(index).unwrap_or(tokens.end),
                _ => self.after(index),
            };
        }
        items.push(start..tokens.end);
        items
    }
}
