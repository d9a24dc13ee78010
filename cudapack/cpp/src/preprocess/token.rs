//! The preprocessor's tokens, whose texts are interned.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::{Kind, Token};

/// An interned text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Symbol(pub u32);

macro_rules! known_symbols {
    ($($name:ident = $text:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Known { $($name),* }
        impl Symbol { $(pub const $name: Self = Self(Known::$name as u32);)* }
        const KNOWN: &[&str] = &[$($text),*];
    };
}

known_symbols! {
    OPEN = "(", CLOSE = ")", COMMA = ",", HASH = "#", PASTE = "##", ELLIPSIS = "...",
    GREATER = ">", DEFINED = "defined", VA_ARGS = "__VA_ARGS__", VA_OPT = "__VA_OPT__",
    STRICT = "__STRICT_ANSI__",
}

pub(super) struct Symbols(IndexSet<Box<[u8]>, FxBuildHasher>);

impl Symbols {
    pub fn new() -> Self {
        Self(KNOWN.iter().map(|text| text.as_bytes().into()).collect())
    }

    pub fn intern(&mut self, text: &[u8]) -> Symbol {
        let known = self.0.get_index_of(text);
        Symbol(known.unwrap_or_else(|| self.0.insert_full(text.into()).0) as u32)
    }

    pub fn text(&self, symbol: Symbol) -> &[u8] {
        &self.0[symbol.0 as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Class {
    Real(Kind),
    /// In a macro's body, the parameter whose index is the symbol.
    Parameter,
    /// Stands where a macro's name or parameter was, and carries its white space.
    Padding,
    /// Stands where an expansion or argument ended.
    Seam,
}

/// White space comes before it.
pub(super) const SPACED: u8 = 1;
pub(super) const STARTS_LINE: u8 = 2;
/// It named a macro while that was being expanded, so it never expands.
pub(super) const PAINTED: u8 = 4;
/// It is spelled in a system header.
pub(super) const SYSTEM: u8 = 8;
/// It is spelled nowhere: the compiler supplied it.
pub(super) const BUILT_IN: u8 = 16;
/// `#` comes before it.
pub(super) const STRINGIFIED: u8 = 32;
/// `##` comes after it.
pub(super) const PASTED: u8 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Tok {
    pub symbol: Symbol,
    /// Where it is, or where the outermost macro that gave it is.
    pub line: u32,
    pub column: u16,
    pub class: Class,
    pub flags: u8,
}

impl Tok {
    pub const SEAM: Self =
        Self { symbol: Symbol(u32::MAX), line: 0, column: 0, class: Class::Seam, flags: 0 };

    pub fn of(token: Token, symbols: &mut Symbols) -> Self {
        let flags = (u8::from(token.spaced) * SPACED) | (u8::from(token.starts_line) * STARTS_LINE);
        let is_raw = || {
            token
                .text
                .split(|byte| *byte == b'"')
                .next()
                .is_some_and(|prefix| prefix.ends_with(b"R"))
        };
        let symbol = if token.kind == Kind::Literal && token.text.contains(&b'\n') && !is_raw() {
            let lines = token.text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end);
            symbols.intern(
                &lines
                    .map(|line| line.strip_suffix(b"\\").unwrap_or(line))
                    .collect::<Vec<_>>()
                    .concat(),
            )
        } else {
            symbols.intern(token.text)
        };
        Self { symbol, line: token.line, column: 0, class: Class::Real(token.kind), flags }
    }

    pub fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub fn is(self, symbol: Symbol) -> bool {
        self.symbol == symbol && self.class != Class::Parameter
    }

    pub fn is_kind(self, kind: Kind) -> bool {
        self.class == Class::Real(kind)
    }

    pub fn opens_directive(self) -> bool {
        self.has(STARTS_LINE) && self.is(Symbol::HASH)
    }

    pub fn is_blank(self) -> bool {
        matches!(self.class, Class::Padding | Class::Seam)
    }

    pub fn padding(self) -> Self {
        Self { class: Class::Padding, flags: self.flags & SPACED, ..Self::SEAM }
    }
}

/// Works out whether a space belongs before a token, from the blanks that precede it.
#[derive(Default, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Spacing(Option<bool>);

impl Spacing {
    /// The first padding decides, except that a seam cancels one that has no space.
    pub fn note(&mut self, blank: Tok) {
        match (self.0, blank.class) {
            (None, Class::Padding) => self.0 = Some(blank.has(SPACED)),
            (Some(false), Class::Seam) => self.0 = None,
            _ => {}
        }
    }

    pub fn take(&mut self, token: Tok) -> bool {
        self.0.take().unwrap_or(token.has(SPACED))
    }
}
