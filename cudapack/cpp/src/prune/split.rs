//! Splits a translation unit into its namespace-scope pieces.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::head::Head;
use super::text::{Class, Name, Text};

pub(super) struct Item {
    pub tokens: Range<usize>,
    /// `None` for a pragma, or for the start or end of a namespace or linkage block.
    pub head: Option<Head>,
    pub scope: Scope,
    /// It comes from the toolchain's headers alone.
    pub is_toolchain: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Scope {
    /// Tells this nesting of namespaces and linkage blocks from others.
    pub hash: u64,
    in_namespace: bool,
    /// Inside the host's C++ library, which knows nothing of kernels.
    pub is_host_library: bool,
}

/// How a pragma bears on the code around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// It belongs to the declaration or statement after it.
    Next,
    /// It turns warnings on or off from here on.
    Warnings,
    /// It may change all later code.
    Onward,
}

pub(super) fn reach(pragma: &[u8]) -> Reach {
    let mut words =
        pragma.split(|byte| b" (".contains(byte)).filter(|word| !word.is_empty()).skip(1);
    match (words.next().unwrap_or_default(), words.next().unwrap_or_default()) {
        (
            b"unroll"
            | b"nounroll"
            | b"nv_exec_check_disable"
            | b"hd_warning_disable"
            | b"nv_abi"
            | b"omp",
            _,
        )
        | (b"GCC", b"unroll" | b"ivdep" | b"novector") => Reach::Next,
        (b"GCC", b"diagnostic") => Reach::Warnings,
        (word, _) if word.starts_with(b"nv_diag") || word.starts_with(b"diag") => Reach::Warnings,
        _ => Reach::Onward,
    }
}

/// The pieces, which cover every token, and the names of the namespaces.
pub(super) fn split(
    text: &Text,
    is_toolchain: impl Fn(&[u8]) -> bool,
) -> (Vec<Item>, FxHashSet<Name>) {
    let (mut items, mut namespaces, mut scopes) =
        (Vec::new(), FxHashSet::default(), Vec::<Scope>::new());
    let mut start = 0;
    while start < text.len() {
        let scope = scopes.last().copied().unwrap_or_default();
        let mut head = None;
        let end = if let Some(brace) = block_start(text, start) {
            let header = || {
                std::iter::successors(Some(start), |index| Some(text.after(*index)))
                    .take_while(|index| *index < brace)
            };
            let is_namespace = text.at(start) != b"extern";
            namespaces.extend(header().filter_map(|index| text.name(index)));
            let mut hasher = DefaultHasher::new();
            (scope.hash, (start..brace).map(|index| text.at(index)).collect::<Vec<_>>())
                .hash(&mut hasher);
            // In `namespace cuda::std`, only the first name counts.
            let outermost = header().take_while(|index| text.at(*index) != b"::");
            let names_library = outermost
                .map(|index| text.at(index))
                .any(|name| matches!(name, b"std" | b"__gnu_cxx"));
            let is_host_library =
                if scope.in_namespace { scope.is_host_library } else { names_library };
            scopes.push(Scope {
                hash: hasher.finish(),
                in_namespace: scope.in_namespace || is_namespace,
                is_host_library,
            });
            brace + 1
        } else if text.at(start) == b"}" {
            scopes.pop();
            start + 1
        } else if text.at(start) == b";"
            || text.class(start) == Class::Pragma && reach(text.at(start)) != Reach::Next
        {
            start + 1
        } else {
            head.insert(Head::read(text, start)).end
        };
        let is_toolchain =
            text.files(&(start..end)).all(|file| is_toolchain(file) || file.starts_with(b"<"));
        items.push(Item { tokens: start..end, head, scope, is_toolchain });
        start = end;
    }
    (items, namespaces)
}

/// The `{` of the namespace or linkage block that starts at `start`, if one does.
fn block_start(text: &Text, start: usize) -> Option<usize> {
    match [0, 1, 2].map(|ahead| text.at(start + ahead)) {
        [b"extern", [b'"', ..], b"{"] => Some(start + 2),
        [b"namespace", ..] | [b"inline", b"namespace", _] => {
            let mut header = std::iter::successors(Some(start), |index| Some(text.after(*index)));
            header
                .find(|index| matches!(text.at(*index), b"{" | b";" | b"}" | b""))
                .filter(|index| text.at(*index) == b"{")
        }
        _ => None,
    }
}
