//! The line markers of preprocessed text, such as `# 12 "geo.h" 3`.

/// Says which line of which file the text after it comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Marker<'a> {
    pub line: u32,
    /// As written between the quotes.
    pub file: &'a [u8],
    /// ` 1` on entering a file, ` 2` on returning to one, ` 3` in a system header, ` 4` in a C one.
    pub flags: &'a [u8],
}

impl<'a> Marker<'a> {
    /// Reads what follows the `#`.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (open, close) = (memchr::memchr(b'"', text)?, memchr::memrchr(b'"', text)?);
        let line = str::from_utf8(text[..open].trim_ascii()).ok()?.parse().ok()?;
        Some(Self { line, file: text.get(open + 1..close)?, flags: &text[close + 1..] })
    }
}

/// Replaces the leading folder of each marker's file, by the first of `renames` that fits.
pub fn rename_files(text: &[u8], renames: &[(String, String)]) -> Vec<u8> {
    let mut renamed = Vec::with_capacity(text.len());
    let mut copied = 0;
    for hash in memchr::memmem::find_iter(text, b"\n# ").map(|at| at + 1) {
        let end = memchr::memchr(b'\n', &text[hash..]).map_or(text.len(), |end| hash + end);
        let Some(marker) = Marker::parse(&text[hash + 1..end]) else { continue };
        let fits = |(from, _): &&(String, String)| marker.file.starts_with(from.as_bytes());
        if let Some((from, to)) = renames.iter().find(fits) {
            let file = end - marker.flags.len() - 1 - marker.file.len();
            renamed.extend_from_slice(&text[copied..file]);
            renamed.extend_from_slice(to.as_bytes());
            copied = file + from.len();
        }
    }
    renamed.extend_from_slice(&text[copied..]);
    renamed
}
