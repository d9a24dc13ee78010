//! Leaves out of a comparison the code that a finished compile has shown to be unused.
//!
//! Headers often give a function another body for each architecture, and names alone cannot say
//! which overload or member is called. But cicc writes out the code that it compiled, with line
//! markers, and that tells exactly which functions it took.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::head::{Entity, Head};
use super::reach::{Taint, mentions};
use super::split::Item;
use super::text::{Class, Text};
use crate::Marker;

/// The source lines that a compile made code from.
pub struct UsedLines(FxHashMap<Vec<u8>, BTreeSet<u32>>);

impl UsedLines {
    /// Reads the text that cicc writes under `--gen_device_file_name`.
    pub fn read(lowered: &[u8]) -> Self {
        let mut files = FxHashMap::<Vec<u8>, BTreeSet<u32>>::default();
        let (mut lines, mut line) = (files.entry(Vec::new()).or_default(), 0u32);
        let mut in_code = false;
        for text in lowered.split(|byte| *byte == b'\n') {
            if let Some(marker) = text.strip_prefix(b"#").and_then(Marker::parse) {
                (lines, line) = (files.entry(marker.file.to_vec()).or_default(), marker.line);
            } else {
                // The types come first, those that are local to unused functions too.
                in_code |= memchr::memmem::find(text, b"__device__")
                    .or(memchr::memmem::find(text, b"__global__"))
                    .is_some();
                lines.extend((in_code && !text.is_empty()).then_some(line));
                line = line.saturating_add(1);
            }
        }
        Self(files)
    }

    fn may_include(&self, text: &Text, tokens: &Range<usize>) -> bool {
        let (first, last) = (text.place(tokens.start), text.place(tokens.end - 1));
        let is_in_one_piece =
            first.line <= last.line && text.files(tokens).all(|file| file == first.file);
        let has_line = |lines: &BTreeSet<u32>| lines.range(first.line..=last.line).next().is_some();
        !is_in_one_piece || self.0.get(first.file).is_some_and(has_line)
    }
}

/// The tokens of `item` that cannot have affected the GPU code, in order.
pub(super) fn unused(
    text: &Text,
    item: &Item,
    used: &UsedLines,
    taint: &Taint,
) -> Vec<Range<usize>> {
    let mut functions = Vec::new();
    item.head
        .iter()
        .for_each(|head| collect_functions(text, item.tokens.start, head, 0, &mut functions));
    // The user's host code can launch kernels in more ways than names show.
    functions.retain(|function| function.is_device || item.is_toolchain);
    let mut unused = Vec::new();
    for Function { tokens, body, .. } in
        functions.into_iter().filter(|function| !used.may_include(text, &function.tokens))
    {
        let mut may_instantiate = false;
        mentions(text, tokens.clone(), &mut |cue| may_instantiate |= taint.has(cue));
        if may_instantiate {
            // It never runs, so what it would assign is of no account.
            unused.extend(
                body.filter(|index| is_assigned_number(text, *index)).map(|index| index..index + 1),
            );
        } else {
            unused.push(body);
        }
    }
    unused
}

struct Function {
    tokens: Range<usize>,
    body: Range<usize>,
    is_device: bool,
}

/// The functions whose bodies cannot be seen into from outside.
fn collect_functions(
    text: &Text,
    start: usize,
    head: &Head,
    depth: usize,
    found: &mut Vec<Function>,
) {
    let is = head.is;
    if let Some(body) =
        head.body.clone().filter(|_| !(is.kernel || is.constexpr || is.deduced || is.rooted))
    {
        found.push(Function { tokens: start..head.end, body, is_device: is.device });
    }
    let Some(members) = head.members.as_ref().filter(|_| depth < 16) else { return };
    let mut start = members.start;
    while start < members.end {
        if matches!(text.at(start), b"public" | b"protected" | b"private" | b":" | b";" | b"friend")
        {
            start += 1;
            continue;
        }
        let member = Head::read(text, start);
        collect_functions(text, start, &member, depth + 1, found);
        start = member.end;
    }
}

/// Whether the token is the number in a statement such as `version = 860;`.
fn is_assigned_number(text: &Text, index: usize) -> bool {
    text.class(index) == Class::Constant
        && text.at(index).iter().all(u8::is_ascii_digit)
        && (text.before(index, 1), text.at(index + 1)) == (b"=", b";")
        && matches!(text.before(index, 3), b"{" | b";")
}

/// CUB picks its tuning with `(860 < Version)` in a class template, where each `Version` is a
/// literal. Only how many of those lie above the number matters, so that count is given for the
/// token of each such number.
pub(super) fn thresholds(text: &Text, items: &[&Item]) -> BTreeMap<usize, usize> {
    let number = |index: usize| {
        str::from_utf8(text.at(index))
            .ok()
            .filter(|digits| !digits.starts_with('0'))?
            .parse::<u32>()
            .ok()
    };
    let mut ranks = BTreeMap::new();
    for (item, head) in items.iter().filter_map(|item| Some((item, item.head.as_ref()?))) {
        let (Entity::Class, Some(template), [name]) =
            (head.entity, &head.template, &head.names[..])
        else {
            continue;
        };
        if text.at(template.start) != b"int"
            || head.arguments.is_some()
            || !matches!(text.at(template.start + 2), b"," | b">")
        {
            continue;
        }
        let parameter = text.at(template.start + 1);
        let compares = |index: &usize| {
            [text.before(*index, 1), text.at(index + 1), text.at(index + 2), text.at(index + 3)]
                == [b"(", b"<", parameter, b")"]
        };
        for index in item
            .tokens
            .clone()
            .filter(|index| text.class(*index) == Class::Constant)
            .filter(compares)
        {
            let uses =
                items.iter().flat_map(|user| user.tokens.clone().map(move |index| (user, index)));
            let uses = uses.filter(|(_, index)| {
                text.name(*index) == text.name(*name) && text.at(index + 1) == b"<"
            });
            // Its own specializations pass the parameter on.
            let is_own = |user: &Item| {
                user.head
                    .iter()
                    .flat_map(|head| &head.names)
                    .any(|own| text.name(*own) == text.name(*name))
            };
            let given = uses.filter(|(user, index)| {
                !(is_own(user) && text.at(index + 2) == parameter && text.at(index + 3) == b",")
            });
            let values: Option<Vec<u32>> = given
                .map(|(_, index)| {
                    number(index + 2).filter(|_| matches!(text.at(index + 3), b"," | b">"))
                })
                .collect();
            ranks.extend(
                values.zip(number(index)).map(|(values, own)| {
                    (index, values.iter().filter(|value| own < **value).count())
                }),
            );
        }
    }
    ranks
}
