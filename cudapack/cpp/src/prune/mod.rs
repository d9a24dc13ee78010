//! Finds what a preprocessed translation unit really needs of its headers.
//!
//! That serves twice. The compilers get the text without the toolchain's unneeded declarations,
//! and two architectures whose needed tokens are equal can share one compile. Whatever cannot be
//! classified counts as needed, and the user's own code is never removed.

mod hash;
mod head;
mod need;
mod reach;
mod split;
#[cfg(test)]
mod tests;
mod text;
mod used;

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

pub use used::UsedLines;

use hash::Hashes;
use head::Head;
use reach::{Index, Reached};
use split::{Item, Reach, reach};
use text::{Class, Text};

/// Built-in functions whose value is a place in the source. glibc's `assert` uses the first two.
const POSITIONAL: [(&[u8], Places); 4] = [
    (b"__builtin_FILE", Places::Lines),
    (b"__builtin_LINE", Places::Lines),
    (b"__builtin_COLUMN", Places::Columns),
    (b"__builtin_source_location", Places::Columns),
];

/// The attributes that limit a kernel's threads or registers.
const BOUNDS: [&[u8]; 4] = [b"launch_bounds", b"maxnreg", b"local_maxnreg", b"block_size"];

/// How much of its place in the source the generated code can depend on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Places {
    #[default]
    None,
    /// Files and lines.
    Lines,
    Columns,
}

/// A translation unit without its unneeded declarations, and what identifies the rest.
#[derive(Debug, Clone)]
pub struct Pruned {
    pub text: Arc<[u8]>,
    /// A hash of the tokens that can affect the generated code.
    pub code: blake3::Hash,
    /// A hash of all tokens but those inside the user's plain host functions.
    pub outline: blake3::Hash,
    /// The sum of the hashes of the declarations in `code`. The difference between two
    /// architectures' sums stands for the declarations that only one of them has.
    pub sum: u128,
    /// Whether the needed code mentions a name that is specific to the target.
    pub is_target_specific: bool,
    /// Whether a needed kernel limits its threads or registers.
    pub has_launch_bounds: bool,
    pub places: Places,
}

/// What [`prune`] needs to know.
pub struct Options<'a> {
    /// Whether a file, as markers name it, is the toolchain's.
    pub is_toolchain: &'a dyn Fn(&[u8]) -> bool,
    /// Whether the generated code records lines and columns.
    pub has_line_info: bool,
    /// Source that will be compiled after this text. All that it mentions is kept.
    pub sequel: &'a [u8],
    /// Whether the compiler treats a name differently from one target to another.
    pub is_target_specific: fn(&[u8]) -> bool,
}

/// `None` if the text is too large or too malformed to split.
pub fn prune(preprocessed: &[u8], options: &Options) -> Option<Pruned> {
    let text = Text::read(preprocessed)?;
    let (items, namespaces) = split::split(&text, options.is_toolchain);
    let index = Index::new(&text, &items, &namespaces);

    // The front end calls some of the runtime's helpers by itself, and finds them by name.
    let prelude = items.iter().take_while(|item| item.is_toolchain).count();
    let is_helper = |head: &Head| {
        head.names
            .iter()
            .map(|name| text.at(*name))
            .any(|name| name.starts_with(b"__cuda") || name.starts_with(b"__nv_"))
    };
    let is_root = |(index, item): &(usize, &Item)| {
        item.head
            .as_ref()
            .is_some_and(|head| !item.is_toolchain || *index < prelude && is_helper(head))
    };
    let roots = items.iter().enumerate().filter(is_root).map(|(index, _)| index);
    let needed = index.needed(|_| Vec::new());
    let kept = index.widen(&needed, roots.collect(), options.sequel);

    let mentioned = || needed.mentioned(&text);
    let uses =
        |word| POSITIONAL.iter().find(|(known, _)| *known == word).map(|(_, places)| *places);
    let recorded = options.has_line_info.then_some(Places::Columns);
    let places = mentioned().filter_map(uses).chain(recorded).max().unwrap_or_default();
    let is_positional = places != Places::None;
    let hashes = Hashes { text: &text, items: &items, is_positional, ranks: Default::default() };
    let is_bound = |index: usize| text.is_attribute(index) && BOUNDS.contains(&text.at(index));
    let (code, sum) = hashes.code(&needed.items);
    Some(Pruned {
        text: write(&text, &items, &kept).into(),
        code,
        outline: hashes.outline(),
        sum,
        is_target_specific: mentioned().any(options.is_target_specific),
        has_launch_bounds: needed
            .items
            .iter()
            .flatten()
            .flatten()
            .flat_map(Range::clone)
            .any(is_bound),
        places,
    })
}

/// Like [`Pruned::code`], but without the code that a compile has shown to be unused. If another
/// architecture's text has the same hash as the text of that compile, it uses none of it either.
/// `None` if the used code is specific to the target.
pub fn used_code(preprocessed: &[u8], used: &UsedLines, options: &Options) -> Option<blake3::Hash> {
    let text = Text::read(preprocessed)?;
    let (items, namespaces) = split::split(&text, options.is_toolchain);
    let index = Index::new(&text, &items, &namespaces);
    let needed = index.needed(|item| used::unused(&text, item, used, &index.taint));
    let present: Vec<&Item> = items
        .iter()
        .zip(&needed.items)
        .filter_map(|(item, parts)| parts.as_ref().and(Some(item)))
        .collect();
    let ranks = used::thresholds(&text, &present);
    let hashes = Hashes { text: &text, items: &items, is_positional: options.has_line_info, ranks };
    (!needed.mentioned(&text).any(options.is_target_specific)).then(|| hashes.code(&needed.items).0)
}

/// The kept items, each at its own line and column.
fn write(text: &Text, items: &[Item], kept: &Reached) -> Vec<u8> {
    let mut pieces: Vec<Range<usize>> = Vec::new();
    let mut add = |tokens: Range<usize>| match pieces.last_mut() {
        Some(last) if last.end == tokens.start => last.end = tokens.end,
        _ => pieces.push(tokens),
    };
    for (item, parts) in items.iter().zip(&kept.items) {
        if parts.is_some() || item.head.is_none() {
            add(item.tokens.clone());
        } else {
            // One of these may undo another that is kept.
            let lasts = |index: &usize| {
                text.class(*index) == Class::Pragma && reach(text.at(*index)) != Reach::Next
            };
            item.tokens.clone().filter(lasts).for_each(|index| add(index..index + 1));
        }
    }
    // The first marker names the main file.
    let mut out =
        text.bytes.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default().to_vec();
    for piece in pieces {
        let place = text.place(piece.start);
        _ = write!(out, "# {} \"", place.line);
        out.extend_from_slice(place.file);
        out.extend_from_slice(if place.flags.contains(&b'3') { b"\" 3\n" } else { b"\"\n" });
        out.resize(out.len() + text.column(piece.start), b' ');
        out.extend_from_slice(&text.bytes[text.span(&piece)]);
        out.push(b'\n');
    }
    out
}
