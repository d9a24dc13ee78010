//! Splits C++ into tokens and comments, without preprocessing it.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Word,
    Number,
    /// A string or character literal.
    Quoted,
    Punctuation,
    /// The `#` that starts a directive.
    Directive,
    /// The line break that ends one. Its text is empty.
    DirectiveEnd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub line: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment<'a> {
    pub text: &'a str,
    pub lines: Range<u32>,
    /// Whether code comes before it on its line.
    pub trailing: bool,
}

pub fn lex(text: &str) -> (Vec<Token<'_>>, Vec<Comment<'_>>) {
    let (mut tokens, mut comments): (Vec<Token<'_>>, _) = (Vec::new(), Vec::new());
    let mut rest = text.trim_start_matches('\u{feff}');
    let (mut line, mut in_directive) = (1, false);
    while let Some(&first) = rest.as_bytes().first() {
        let bytes = rest.as_bytes();
        let until = |end: &str, from: usize| {
            rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
        };
        let after_code = tokens.last().is_some_and(|token| token.line == line);
        let (length, class) = match bytes {
            [b'\n', ..] if std::mem::take(&mut in_directive) => (0, Some(Class::DirectiveEnd)),
            [b'\\', b'\n', ..] => (2, None),
            [b'\\', b'\r', b'\n', ..] => (3, None),
            _ if first.is_ascii_whitespace() => (1, None),
            [b'/', b'/', ..] => (rest.find('\n').unwrap_or(rest.len()), None),
            [b'/', b'*', ..] => (until("*/", 2), None),
            [b'#', ..] if !in_directive && !after_code => {
                in_directive = true;
                (1, Some(Class::Directive))
            }
            [b'R', b'"', ..] => {
                let delimiter = rest[2..].split('(').next().unwrap_or_default();
                (until(&format!("){delimiter}\""), 2), Some(Class::Quoted))
            }
            [b'"' | b'\'', ..] => (quoted(bytes), Some(Class::Quoted)),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (number(bytes), Some(Class::Number)),
            _ if is_word(first) => {
                (bytes.iter().take_while(|&&byte| is_word(byte)).count(), Some(Class::Word))
            }
            [b':', b':', ..] | [b'<', b'<', ..] | [b'>', b'>', ..] => (2, Some(Class::Punctuation)),
            _ => (1, Some(Class::Punctuation)),
        };
        let (text, after) = rest.split_at(length);
        let end = line + text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        match class {
            Some(class) => tokens.push(Token { class, text, line }),
            None if first == b'/' => {
                comments.push(Comment { text, lines: line..end + 1, trailing: after_code })
            }
            None => {}
        }
        (rest, line) = (after, end);
    }
    if in_directive {
        tokens.push(Token { class: Class::DirectiveEnd, text: "", line });
    }
    (tokens, comments)
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// An unclosed quote, as in `#error don't`, ends with its line.
fn quoted(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != b'\n') {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == bytes[0] {
            break;
        }
    }
    at.min(bytes.len())
}

fn number(bytes: &[u8]) -> usize {
    let continues = |pair: &&[u8]| match pair {
        [before, b'+' | b'-'] => b"eEpP".contains(before),
        _ => pair[1].is_ascii_alphanumeric() || b"._'".contains(&pair[1]),
    };
    1 + bytes.windows(2).take_while(continues).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_hide_comments_and_directives_span_joined_lines() {
        let (tokens, comments) =
            lex("#define A \\\r\n 1e-3f // one\nf(\"/*\", R\"x()\")x\", 1'0);");
        let texts: Vec<_> = tokens.iter().map(|token| token.text).collect();
        assert_eq!(
            texts,
            [
                "#",
                "define",
                "A",
                "1e-3f",
                "",
                "f",
                "(",
                "\"/*\"",
                ",",
                "R\"x()\")x\"",
                ",",
                "1'0",
                ")",
                ";"
            ]
        );
        assert_eq!(comments, [Comment { text: "// one", lines: 2..3, trailing: true }]);
        assert_eq!(tokens[5].line, 3);
    }
}
