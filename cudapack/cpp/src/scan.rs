//! Facts that can be read straight off a file's tokens.

use super::{Kind, Lexer, Marker, Token};

/// A name in a directive that may be a header's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mention {
    pub name: String,
    /// In quotes, so it is sought beside the file too.
    pub quoted: bool,
    /// The operand of an `#include`, and not of a condition or a macro.
    pub included: bool,
    /// Where the name stands in the file.
    pub span: std::ops::Range<usize>,
}

/// Every name that the file could make the preprocessor look for, in any configuration. Conditions
/// and macros count, since `__has_include` is often wrapped in one and tested in the other.
pub fn mentions(source: &[u8]) -> Vec<Mention> {
    let mut found = Vec::new();
    let mut directive: Option<&[u8]> = None;
    let mut open_angle = None;
    let mut tokens = Lexer::new(source).peekable();
    while let Some(token) = tokens.next() {
        if token.starts_line {
            let name = tokens.next_if(|next| token.is("#") && !next.starts_line);
            (directive, open_angle) = (name.map(|name| name.text), None);
        }
        let included = match directive {
            Some(b"include" | b"include_next" | b"import") => true,
            Some(b"if" | b"elif" | b"define") => false,
            _ => continue,
        };
        let (start, quoted) = match (token.kind, token.text[0], open_angle) {
            (Kind::Header, ..) => (token.offset, false),
            (Kind::Literal, b'"', _) => (token.offset, true),
            (Kind::Punctuator, b'>', Some(open)) => {
                open_angle = None;
                (open, false)
            }
            (Kind::Punctuator, b'<', _) => {
                open_angle = Some(token.offset);
                continue;
            }
            _ => continue,
        };
        let span = start + 1..token.end() - 1;
        let name = &source[span.clone()];
        let plausible = |byte: &u8| byte.is_ascii_alphanumeric() || b"_./+-".contains(byte);
        if !name.is_empty() && (included || name.iter().all(plausible)) {
            found.push(Mention {
                name: String::from_utf8_lossy(name).into_owned(),
                quoted,
                included,
                span,
            });
        }
    }
    found
}

/// A hash of the source that comments do not change, as long as no token moves. `None` for a
/// source in which a compiler might see comments differently.
pub fn code_hash(source: &[u8]) -> Option<blake3::Hash> {
    let has = |text: &[u8]| memchr::memmem::find(source, text).is_some();
    if has(b"??/") || has(b"*\\\n") || has(b"*\\\r") || has(b"\0") {
        return None;
    }
    let mut code = Vec::with_capacity(source.len());
    let (mut end, mut line, mut line_start) = (0, 0, 0);
    for token in Lexer::new(source) {
        let gap = &source[end..token.offset];
        if token.kind == Kind::Other
            || (token.spliced && gap.starts_with(b"\\") && code.ends_with(b"/"))
        {
            return None;
        }
        if token.starts_line || gap.len() > 1 {
            code.extend([0, u8::from(token.starts_line), u8::from(token.spaced)]);
            code.extend(token.line.to_le_bytes());
            // Once for each line, since a generated table may be one line of megabytes.
            if token.line != line {
                (line, line_start) = (token.line, token.line_start(source));
            }
            code.extend((token.offset - line_start).to_le_bytes());
            // GCC takes a comment such as "falls through" as leave not to warn.
            code.push(gap.windows(4).any(|word| word.eq_ignore_ascii_case(b"fall")).into());
        } else {
            code.extend_from_slice(gap);
        }
        code.extend_from_slice(token.text);
        end = token.end();
    }
    Some(blake3::hash(&code))
}

/// The first variable in device memory that preprocessed `text` declares `extern`, outside the
/// files that `is_toolchain` accepts. nvcc only warns about one, and gives it a private copy.
pub fn extern_device_variable(text: &[u8], is_toolchain: impl Fn(&[u8]) -> bool) -> Option<String> {
    let mut own = Vec::new();
    let mut skipping = false;
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        match line.strip_prefix(b"#") {
            Some(rest) => skipping = Marker::parse(rest).map_or(skipping, |m| is_toolchain(m.file)),
            None if skipping => {}
            None => own.extend_from_slice(line),
        }
    }
    let mut statement: Vec<Token> = Vec::new();
    for token in Lexer::new(&own) {
        if !matches!(token.text, b";" | b"{" | b"}") {
            statement.push(token);
        } else if let Some(name) = declared_extern_on_device(&std::mem::take(&mut statement))
            && token.is(";")
        {
            return Some(String::from_utf8_lossy(name).into_owned());
        }
    }
    None
}

fn declared_extern_on_device<'a>(statement: &[Token<'a>]) -> Option<&'a [u8]> {
    let (mut is_extern, mut on_device, mut name) = (false, false, None);
    let mut tokens = statement.iter().peekable();
    while let Some(token) = tokens.next() {
        match token.text {
            b"extern" => is_extern = true,
            b"__attribute__" | b"alignas" | b"decltype" | b"[" => {
                let mut depth = usize::from(token.is("["));
                for inner in tokens.by_ref() {
                    on_device |= matches!(inner.text, b"device" | b"constant" | b"managed");
                    match inner.text {
                        b"shared" if token.is("__attribute__") => return None,
                        b"(" | b"[" => depth += 1,
                        b")" | b"]" if depth <= 1 => break,
                        b")" | b"]" => depth -= 1,
                        _ => {}
                    }
                }
            }
            // A pointer to a function, whose parameters follow.
            b"(" if tokens.next_if(|next| next.is("*")).is_some() => {
                name = tokens.next().map(|name| name.text);
                break;
            }
            // A function, a definition, or an instance of a template.
            b"(" | b"=" | b"template" | b"operator" => return None,
            _ if token.kind == Kind::Identifier => name = Some(token.text),
            _ => {}
        }
    }
    name.filter(|_| is_extern && on_device)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_mentioned_in_includes_conditions_and_macros() {
        let source = "#include \"a b.h\"\n#if HAS(<x/y.h>) && A < 3 && B > 2\n#define H \"z.h\"\nf(\"no.h\");";
        let found: Vec<_> = mentions(source.as_bytes())
            .into_iter()
            .map(|m| (m.name, m.quoted, m.included))
            .collect();
        let expected = [("a b.h", true, true), ("x/y.h", false, false), ("z.h", true, false)];
        assert_eq!(
            found,
            expected.map(|(name, quoted, included)| (name.to_owned(), quoted, included))
        );
    }

    #[test]
    fn an_angle_opens_one_name() {
        assert_eq!(mentions(b"#import <a> > > >").len(), 1);
    }

    #[test]
    fn only_comments_that_move_nothing_leave_the_hash_alone() {
        let hash = |source: &str| code_hash(source.as_bytes()).unwrap();
        let base = hash("int a; // one\nint b = __LINE__; char* s = \"// x\";\n");
        assert_eq!(
            base,
            hash("int a; /* two */\r\nint b = __LINE__; char* s = \"// x\";\n// more\n")
        );
        assert_ne!(base, hash("int a;\n// one\nint b = __LINE__; char* s = \"// x\";\n"));
        assert_ne!(base, hash("int a; // one\\\nint b = __LINE__; char* s = \"// x\";\n"));
        assert_ne!(base, hash("int a; // one\nint b = __LINE__; char* s = \"// y\";\n"));
        assert_ne!(hash("a  b  c"), hash("a  b   c"));
        assert_ne!(hash("#define F(x) x"), hash("#define F/**/(x) x"));
    }

    #[test]
    fn extern_device_variables_are_told_from_other_declarations() {
        let find = |code: &str| {
            let code = code
                .replace("DEV", "__attribute__((device))")
                .replace("SHARED", "__attribute__((shared))");
            extern_device_variable(code.as_bytes(), |file| file.starts_with(b"/toolchain"))
        };
        assert_eq!(find("extern __attribute__((constant)) float gain[N * (2)];").unwrap(), "gain");
        assert_eq!(find("void f() { DEV extern Pair<int, 2> pair; }").unwrap(), "pair");
        assert_eq!(find("extern DEV int (*hook)(int);").unwrap(), "hook");
        for other in [
            "extern DEV float f(int);",
            "extern \"C\" DEV int x = 1;",
            "extern \"C\" { DEV int x; }",
            "extern DEV SHARED float tile[];",
            "extern int device; DEV int y;",
            "# 1 \"/toolchain/a.h\"\nextern DEV int threadIdx;\n",
        ] {
            assert_eq!(find(other), None, "{other}");
        }
    }
}
