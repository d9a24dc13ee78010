//! Splits C++ source into preprocessing tokens.

/// The class of a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Identifier,
    Number,
    /// A string or character literal, with its prefix and suffix.
    Literal,
    /// The `<name>` of an `#include`.
    Header,
    Punctuator,
    /// A stray byte, or an unterminated literal or comment.
    Other,
}

/// A token, and what came between it and the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a [u8],
    pub offset: usize,
    /// Counted from 1.
    pub line: u32,
    pub starts_line: bool,
    /// White space or a comment comes before it on its line.
    pub spaced: bool,
    /// A backslash and a line break come before it.
    pub spliced: bool,
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn end(&self) -> usize {
        self.offset + self.text.len()
    }

    /// Whether this is the `#` that opens a directive or a line marker.
    pub fn opens_directive(&self) -> bool {
        self.starts_line && self.is("#")
    }

    /// Where its line starts in `source`.
    pub fn line_start(&self, source: &[u8]) -> usize {
        memchr::memrchr(b'\n', &source[..self.offset]).map_or(0, |end| end + 1)
    }
}

/// Longest first.
const PUNCTUATORS: [&str; 32] = [
    "<<=", ">>=", "...", "->*", "<=>", "::", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=",
    "&&", "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##", ".*", "<%", "%>", "<:", ":>",
    "%:",
];

const WORD_BYTES: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

/// Whether `byte` can be part of an identifier.
pub fn is_word(byte: u8) -> bool {
    WORD_BYTES[byte as usize]
}

/// The tokens of a text. Any bytes give tokens; none give an error.
#[derive(Clone)]
pub struct Lexer<'a> {
    source: &'a [u8],
    at: usize,
    line: u32,
    at_start: bool,
    /// How much of `#include` this line has had: 1 after the `#`, 2 after the word.
    include: u8,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let at = if source.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        Self { source, at, line: 1, at_start: true, include: 0 }
    }

    /// Passes over the rest of the current physical line, and returns it.
    pub fn rest_of_line(&mut self) -> &'a [u8] {
        let start = self.at;
        self.at = self.line_end(start);
        &self.source[start..self.at]
    }

    fn byte(&self, at: usize) -> u8 {
        self.source.get(at).copied().unwrap_or(0)
    }

    fn line_end(&self, from: usize) -> usize {
        memchr::memchr(b'\n', &self.source[from..]).map_or(self.source.len(), |end| from + end)
    }

    fn word_end(&self, mut at: usize) -> usize {
        while is_word(self.byte(at)) {
            at += 1;
        }
        at
    }

    /// Moves to `end`, over text that may span lines.
    fn advance(&mut self, end: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.source[self.at..end]).count() as u32;
        self.at = end;
    }

    /// Where the backslash and line break at `at` end, if that is what is there.
    fn splice_end(&self, at: usize) -> Option<usize> {
        let blanks =
            self.source[at + 1..].iter().take_while(|byte| b" \t\r".contains(byte)).count();
        (self.byte(at + 1 + blanks) == b'\n').then_some(at + blanks + 2)
    }

    fn line_comment_end(&self) -> usize {
        let mut end = self.line_end(self.at);
        let mut start = self.at;
        while end < self.source.len() && self.source[start..end].trim_ascii_end().ends_with(b"\\") {
            start = end + 1;
            end = self.line_end(start);
        }
        end
    }

    fn number_end(&self, mut at: usize) -> usize {
        loop {
            at += match (self.byte(at), self.byte(at + 1)) {
                (b'e' | b'E' | b'p' | b'P', b'+' | b'-') => 2,
                (b'\'', next) if is_word(next) => 1,
                (byte, _) if is_word(byte) || byte == b'.' => 1,
                _ => return at,
            };
        }
    }

    /// The literal whose opening quote is at `quote`.
    fn quoted(&self, quote: usize) -> (Kind, usize) {
        let mut at = quote + 1;
        while at < self.source.len() {
            match self.source[at] {
                b'\\' => at = self.splice_end(at).unwrap_or(at + 2),
                b'\n' => break,
                byte if byte == self.source[quote] => return self.with_suffix(at + 1),
                _ => at += 1,
            }
        }
        (Kind::Other, at.min(self.source.len()))
    }

    fn raw(&self, quote: usize) -> (Kind, usize) {
        let body = &self.source[quote + 1..];
        let end = body.iter().take(17).position(|byte| *byte == b'(').and_then(|open| {
            let close = [b")", &body[..open], b"\""].concat();
            Some(quote + 1 + open + memchr::memmem::find(&body[open..], &close)? + close.len())
        });
        end.map_or((Kind::Other, self.source.len()), |end| self.with_suffix(end))
    }

    fn with_suffix(&self, end: usize) -> (Kind, usize) {
        (Kind::Literal, if self.byte(end).is_ascii_digit() { end } else { self.word_end(end) })
    }

    fn word(&self) -> (Kind, usize) {
        let end = self.word_end(self.at);
        match (self.byte(end), &self.source[self.at..end]) {
            (b'"' | b'\'', b"L" | b"u" | b"U" | b"u8") => self.quoted(end),
            (b'"', b"R" | b"LR" | b"uR" | b"UR" | b"u8R") => self.raw(end),
            _ => (Kind::Identifier, end),
        }
    }

    fn punctuator(&self) -> (Kind, usize) {
        let rest = &self.source[self.at..];
        if self.include == 2 && rest[0] == b'<' {
            let line = &self.source[self.at..self.line_end(self.at)];
            if let Some(close) = memchr::memchr(b'>', line) {
                return (Kind::Header, self.at + close + 1);
            }
        }
        // In `vector<::T>`, the `<:` is no digraph.
        let alone = rest.starts_with(b"<::") && !matches!(self.byte(self.at + 3), b':' | b'>');
        let may_go_on = !alone && b"<>.:+-=&|#*%".contains(&self.byte(self.at + 1));
        let longer = || PUNCTUATORS.iter().find(|text| rest.starts_with(text.as_bytes()));
        (Kind::Punctuator, self.at + may_go_on.then(longer).flatten().map_or(1, |text| text.len()))
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        let (mut spaced, mut spliced) = (false, false);
        let (kind, end) = loop {
            match *self.source.get(self.at)? {
                b' ' | b'\t' | b'\r' | 0x0b | 0x0c => (self.at, spaced) = (self.at + 1, true),
                b'\n' => {
                    (self.at, self.line) = (self.at + 1, self.line + 1);
                    (self.at_start, self.include, spaced, spliced) = (true, 0, false, false);
                }
                b'0'..=b'9' => break (Kind::Number, self.number_end(self.at)),
                byte if is_word(byte) => break self.word(),
                b'(' | b')' | b',' | b';' | b'{' | b'}' | b'[' | b']' | b'~' | b'?' => {
                    break (Kind::Punctuator, self.at + 1);
                }
                b'/' if self.byte(self.at + 1) == b'/' => {
                    self.advance(self.line_comment_end());
                    spaced = true;
                }
                b'/' if self.byte(self.at + 1) == b'*' => {
                    let Some(end) = memchr::memmem::find(&self.source[self.at + 2..], b"*/") else {
                        break (Kind::Other, self.source.len());
                    };
                    self.advance(self.at + end + 4);
                    spaced = true;
                }
                b'.' if self.byte(self.at + 1).is_ascii_digit() => {
                    break (Kind::Number, self.number_end(self.at));
                }
                b'"' | b'\'' => break self.quoted(self.at),
                b'\\' => {
                    let Some(end) = self.splice_end(self.at) else {
                        break (Kind::Other, self.at + 1);
                    };
                    self.advance(end);
                    spliced = true;
                }
                b'@' | b'`' | 0..=0x1f | 0x7f => break (Kind::Other, self.at + 1),
                _ => break self.punctuator(),
            }
        };
        let (text, starts_line) = (&self.source[self.at..end], std::mem::take(&mut self.at_start));
        let token =
            Token { kind, text, offset: self.at, line: self.line, starts_line, spaced, spliced };
        self.include = match self.include {
            0 => u8::from(token.opens_directive()),
            1 if token.is("include") || token.is("include_next") => 2,
            _ => 0,
        };
        if matches!(kind, Kind::Literal | Kind::Other) {
            self.advance(end);
        }
        self.at = end;
        Some(token)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn texts(source: &str) -> Vec<&str> {
        Lexer::new(source.as_bytes()).map(|token| str::from_utf8(token.text).unwrap()).collect()
    }

    #[test]
    fn literals_hide_what_looks_like_code() {
        let source =
            "u8R\"x(a)\" // }\n)x\"_s 1'000e+3f '\\'' \"/*\" /* \" */ x // a \\\n b\nv<::T>>=";
        let raw = "u8R\"x(a)\" // }\n)x\"_s";
        assert_eq!(
            texts(source),
            [raw, "1'000e+3f", "'\\''", "\"/*\"", "x", "v", "<", "::", "T", ">>="]
        );
        assert_eq!(Lexer::new(source.as_bytes()).last().unwrap().line, 4);
    }

    #[test]
    fn only_an_include_has_a_header_name() {
        assert_eq!(
            texts("# include <a//b.h>\na<b>"),
            ["#", "include", "<a//b.h>", "a", "<", "b", ">"]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn tokens_lie_in_order_on_their_lines(source in "[ \n\\\\/*\"'#<>:.()Ru8e1+x]{0,60}") {
            let mut end = 0;
            for token in Lexer::new(source.as_bytes()) {
                prop_assert!(token.offset >= end && !token.text.is_empty());
                prop_assert_eq!(token.line as usize, 1 + source[..token.offset].matches('\n').count());
                end = token.end();
            }
        }
    }
}
