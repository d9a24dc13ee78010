//! What Visual Studio's encodings and Microsoft's keywords need in order to mean the same to GCC.

use std::borrow::Cow;

use crate::cpp::{Kind, Lexer};

/// Microsoft's keywords, each with the macros that stand in for it. There is one calling
/// convention on 64-bit Linux. Both export marks export, since the macro that chooses between them
/// is set in a Visual Studio project, which is not read.
pub const KEYWORDS: [(&str, &[&str]); 6] = [
    (
        "__declspec",
        &[
            "__declspec(what)=__cudapack_##what",
            "__cudapack_dllexport=__attribute__((__visibility__(\"default\")))",
            "__cudapack_dllimport=__cudapack_dllexport",
            "__cudapack_align(bytes)=__attribute__((__aligned__(bytes)))",
            "__cudapack_noinline=__attribute__((noinline))",
            "__cudapack_noreturn=__attribute__((__noreturn__))",
        ],
    ),
    ("__cdecl", &["__cdecl="]),
    ("__fastcall", &["__fastcall="]),
    ("__stdcall", &["__stdcall="]),
    ("_cdecl", &["_cdecl="]),
    ("_stdcall", &["_stdcall="]),
];

/// Each mention of one of the [`KEYWORDS`], and whether it is the name in a `#define`.
pub fn keywords(text: &[u8]) -> Vec<(&'static str, bool)> {
    let has = |(word, _): &(&str, _)| memchr::memmem::find(text, word.as_bytes()).is_some();
    let text = if KEYWORDS.iter().any(has) { text } else { b"" };
    let mut previous: &[u8] = b"";
    let words = Lexer::new(text).filter(|token| token.kind == Kind::Identifier);
    let found = words.filter_map(|token| {
        let is_defined = std::mem::replace(&mut previous, token.text) == b"define";
        Some((KEYWORDS.iter().find(|(word, _)| token.is(word))?.0, is_defined))
    });
    found.collect()
}

/// A file's text in an encoding that GCC reads rightly. It is borrowed if it was one already.
pub fn decode(bytes: &[u8]) -> Cow<'_, [u8]> {
    let from_utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        Cow::Owned(String::from_utf16_lossy(&units).into_bytes())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        _ if str::from_utf8(bytes).is_ok() => bytes.into(),
        _ => without_false_splices(bytes),
    }
}

/// In the Japanese and Chinese code pages, the second byte of a character can be that of `\`. At
/// the end of a comment, GCC would take it as leave to swallow the next line.
fn without_false_splices(bytes: &[u8]) -> Cow<'_, [u8]> {
    let (mut text, mut start) = (Cow::from(bytes), 0);
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        if let kept @ [.., 0x81..=0xfe, b'\\'] = line.trim_ascii_end()
            && memchr::memmem::find(kept, b"//").is_some()
        {
            text.to_mut()[start + kept.len() - 1] = b'?';
        }
        start += line.len();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_gcc_would_misread_is_changed() {
        for same in
            ["// é\\\nstill a comment".as_bytes(), b"// caf\xe9\r\n", b"#define A \xe9\\\n1"]
        {
            assert!(matches!(decode(same), Cow::Borrowed(_)), "{same:?}");
        }
        assert_eq!(&*decode(b"// \x95\\\r\nint a;"), b"// \x95?\r\nint a;");
        assert_eq!(&*decode(b"\xff\xfea\0\xe9\0"), "aé".as_bytes());
        assert_eq!(&*decode(b"\xfe\xff\0a\0\xe9"), "aé".as_bytes());
    }

    #[test]
    fn keywords_are_found_in_code_alone() {
        let text = b"#define __stdcall\nint __cdecl f(\"_cdecl\"); // __declspec";
        assert_eq!(keywords(text), [("__stdcall", true), ("__cdecl", false)]);
    }
}
