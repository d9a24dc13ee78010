//! A source's tokens as text, with the comments between them and the ends of its directives.

use std::ops::Range;

use crate::cpp::{Kind, Lexer};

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
    /// White space comes before it.
    pub spaced: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment<'a> {
    pub text: &'a str,
    pub lines: Range<u32>,
    /// Whether code comes before it on its line.
    pub trailing: bool,
}

pub fn lex(source: &str) -> (Vec<Token<'_>>, Vec<Comment<'_>>) {
    let (mut tokens, mut comments) = (Vec::new(), Vec::new());
    let (mut end, mut line, mut in_directive) = (0, 1, false);
    let directive_end = |line| Token { class: Class::DirectiveEnd, text: "", line, spaced: false };
    for token in Lexer::new(source.as_bytes()) {
        add_comments(&source[end..token.offset], line, end > 0, &mut comments);
        if token.starts_line && std::mem::replace(&mut in_directive, token.opens_directive()) {
            tokens.push(directive_end(line));
        }
        let class = match token.kind {
            _ if token.opens_directive() => Class::Directive,
            Kind::Identifier => Class::Word,
            Kind::Number => Class::Number,
            Kind::Literal => Class::Quoted,
            Kind::Header | Kind::Punctuator | Kind::Other => Class::Punctuation,
        };
        let text = &source[token.offset..token.end()];
        tokens.push(Token { class, text, line: token.line, spaced: token.spaced });
        (end, line) =
            (token.end(), token.line + if class == Class::Quoted { line_breaks(text) } else { 0 });
    }
    add_comments(&source[end..], line, end > 0, &mut comments);
    tokens.extend(in_directive.then(|| directive_end(line)));
    (tokens, comments)
}

/// Adds the comments in the `gap` between two tokens, which starts on line `first`.
fn add_comments<'a>(
    mut gap: &'a str,
    first: u32,
    after_code: bool,
    comments: &mut Vec<Comment<'a>>,
) {
    let mut line = first;
    while let Some(start) = gap.find('/') {
        let (before, rest) = gap.split_at(start);
        let length = if let Some(block) = rest.strip_prefix("/*") {
            block.find("*/").map(|end| end + 4)
        } else {
            rest.find('\n')
        };
        let (text, after) = rest.split_at(length.unwrap_or(rest.len()));
        let start = line + line_breaks(before);
        (gap, line) = (after, start + line_breaks(text));
        comments.push(Comment {
            text,
            lines: start..line + 1,
            trailing: after_code && start == first,
        });
    }
}

fn line_breaks(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_end_and_comments_keep_their_lines() {
        let (tokens, comments) = lex("#define A \\\r\n 1 // one\n/* two\n */ f(\"/*\");");
        let texts: Vec<_> = tokens.iter().map(|token| token.text).collect();
        assert_eq!(texts, ["#", "define", "A", "1", "", "f", "(", "\"/*\"", ")", ";"]);
        let one = Comment { text: "// one", lines: 2..3, trailing: true };
        assert_eq!(comments, [one, Comment { text: "/* two\n */", lines: 3..5, trailing: false }]);
    }
}
