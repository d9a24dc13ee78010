//! Follows mentions from a set of roots, to find the declarations that are needed.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::head::{Entity, Head, is_type_keyword};
use super::need::{Cue, Names, cue, suffix_cue};
use super::split::Item;
use super::text::{Class, Name, Text};
use crate::Lexer;

/// Names that the language or the compilers use without their being written.
const IMPLICIT: [&str; 17] = [
    "malloc",
    "free",
    "initializer_list",
    "type_info",
    "align_val_t",
    "nothrow_t",
    "destroying_delete_t",
    "size_t",
    "ptrdiff_t",
    "exit",
    "dim3",
    "cudaError_t",
    "cudaStream_t",
    "cudaLaunchDevice",
    "cudaLaunchDeviceV2",
    "cudaGetParameterBuffer",
    "cudaGetParameterBufferV2",
];

/// Which items wait for each cue.
pub(super) struct Index<'a> {
    text: &'a Text<'a>,
    items: &'a [Item],
    /// An item, and how many cues it waits for, for each list in each item's need.
    clauses: Vec<(u32, u32)>,
    /// Pairs of a cue and a clause, sorted.
    waiting: Vec<(Cue, u32)>,
    /// The items that are needed whatever is mentioned.
    roots: Vec<usize>,
    pub taint: Taint,
}

/// What is needed, given some roots.
#[derive(Clone)]
pub(super) struct Reached {
    /// For each needed item, the parts of it that count.
    pub items: Vec<Option<Vec<Range<usize>>>>,
    cues: Vec<bool>,
    /// The index's clauses, each with how many cues it still waits for.
    clauses: Vec<(u32, u32)>,
}

impl Reached {
    pub fn mentioned<'t>(&self, text: &Text<'t>) -> impl Iterator<Item = &'t [u8]> {
        text.names
            .iter()
            .filter(|(_, name)| self.cues[cue(**name, false) as usize])
            .map(|(word, _)| *word)
    }
}

impl<'a> Index<'a> {
    pub fn new(text: &'a Text, items: &'a [Item], namespaces: &FxHashSet<Name>) -> Self {
        let (taint, roots) = Taint::spread(text, items);
        let mut index =
            Self { text, items, clauses: Vec::new(), waiting: Vec::new(), roots, taint };
        let mut names = Names::new(text, namespaces, items);
        for (item, need) in
            declarations(items).map(|(index, item, head)| (index, names.need(item, head)))
        {
            for mut cues in need {
                cues.sort_unstable();
                cues.dedup();
                index.roots.extend(cues.is_empty().then_some(item));
                index.waiting.extend(cues.iter().map(|cue| (*cue, index.clauses.len() as u32)));
                index.clauses.push((item as u32, cues.len() as u32));
            }
        }
        index.waiting.sort_unstable();
        index
    }

    /// What the generated code needs. The tokens that `unused` gives for an item are not followed.
    pub fn needed(&self, unused: impl Fn(&Item) -> Vec<Range<usize>>) -> Reached {
        let nothing = Reached {
            items: vec![None; self.items.len()],
            cues: vec![false; 2 * self.text.names.len() + 2],
            clauses: self.clauses.clone(),
        };
        self.follow(nothing, self.roots.clone(), &IMPLICIT.map(str::as_bytes), &unused)
    }

    /// What is `needed` already, with what `roots` need, and what any name in `sequel` needs.
    pub fn widen(&self, needed: &Reached, roots: Vec<usize>, sequel: &[u8]) -> Reached {
        let words: Vec<&[u8]> = Lexer::new(sequel).map(|word| word.text).collect();
        self.follow(needed.clone(), roots, &words, &|_| Vec::new())
    }

    fn follow(
        &self,
        mut reached: Reached,
        mut queue: Vec<usize>,
        words: &[&[u8]],
        unused: &dyn Fn(&Item) -> Vec<Range<usize>>,
    ) -> Reached {
        let mut cues: Vec<Cue> = Vec::new();
        spelled(self.text, words, &mut |cue| cues.push(cue));
        loop {
            for cue in cues
                .drain(..)
                .filter(|cue| !std::mem::replace(&mut reached.cues[*cue as usize], true))
            {
                let first = self.waiting.partition_point(|(own, _)| *own < cue);
                for (_, clause) in self.waiting[first..].iter().take_while(|(own, _)| *own == cue) {
                    let (item, missing) = &mut reached.clauses[*clause as usize];
                    *missing -= 1;
                    queue.extend((*missing == 0).then_some(*item as usize));
                }
            }
            let Some(item) = queue.pop() else { return reached };
            reached.items[item].get_or_insert_with(|| {
                let (tokens, gaps) = (&self.items[item].tokens, unused(&self.items[item]));
                let starts = std::iter::once(tokens.start).chain(gaps.iter().map(|gap| gap.end));
                let ends = gaps.iter().map(|gap| gap.start).chain([tokens.end]);
                let parts: Vec<_> = starts.zip(ends).map(|(start, end)| start..end).collect();
                let mut note = |cue: Cue| cues.extend((!reached.cues[cue as usize]).then_some(cue));
                parts.iter().for_each(|part| mentions(self.text, part.clone(), &mut note));
                parts
            });
        }
    }
}

fn declarations(items: &[Item]) -> impl Iterator<Item = (usize, &Item, &Head)> {
    items.iter().enumerate().filter_map(|(index, item)| Some((index, item, item.head.as_ref()?)))
}

/// Gives each cue in `tokens` to `found`.
pub(super) fn mentions(text: &Text, tokens: Range<usize>, found: &mut impl FnMut(Cue)) {
    for index in tokens {
        let (class, token) = match text.class(index) {
            Class::Open(_) => continue,
            class => (class, text.at(index)),
        };
        match class {
            Class::Identifier(_) if is_member(text, index) => {}
            Class::Identifier(name) => {
                found(cue(name, false));
                if text.at(index + 1) == b"<" {
                    found(cue(name, true));
                }
                implied_by(text, index, found);
            }
            Class::Constant
                if token[token.len() - 1].is_ascii_alphanumeric()
                    && text.before(index, 1) != b"operator" =>
            {
                // Some ending of it may be the suffix of a literal operator.
                let starts =
                    (1..token.len()).rev().take_while(|start| crate::is_word(token[*start]));
                for suffix in
                    starts.map(|start| &token[start..]).filter(|suffix| !suffix[0].is_ascii_digit())
                {
                    let is_built_in = suffix.iter().all(|byte| b"uUlLfF".contains(byte))
                        || token.starts_with(b"0x") && suffix[0].is_ascii_hexdigit();
                    if !is_built_in {
                        found(suffix_cue(text, suffix));
                    }
                }
            }
            Class::Pragma => spelled(
                text,
                &Lexer::new(token).skip(3).map(|word| word.text).collect::<Vec<_>>(),
                found,
            ),
            _ if token == b"<=>" => {
                spelled(text, &["strong_ordering", "weak_ordering", "partial_ordering"], found)
            }
            _ => {}
        }
    }
}

/// The names that a keyword or a built-in function makes the compiler look up.
fn implied_by(text: &Text, index: usize, found: &mut impl FnMut(Cue)) {
    let ahead = |distance| text.at(index + distance);
    match text.at(index) {
        b"for" if (index + 2..text.after(index + 1)).any(|inner| text.at(inner) == b":") => {
            spelled(text, &["begin", "end"], found)
        }
        b"auto"
            if (1..4).map(ahead).find(|next| !matches!(*next, b"const" | b"&" | b"&&"))
                == Some(b"[") =>
        {
            spelled(text, &["get", "tuple_size", "tuple_element"], found);
        }
        b"co_await" | b"co_yield" | b"co_return" => {
            spelled(text, &["coroutine_traits", "coroutine_handle"], found)
        }
        b"__builtin_source_location" => spelled(text, &["source_location"], found),
        word => spelled(text, word.strip_prefix(b"__builtin_").as_slice(), found),
    }
}

fn spelled(text: &Text, words: &[impl AsRef<[u8]>], found: &mut impl FnMut(Cue)) {
    for name in words.iter().filter_map(|word| text.names.get(word.as_ref())) {
        found(cue(*name, false));
        found(cue(*name, true));
    }
}

/// Whether an identifier can only be an attribute or the member of some class.
fn is_member(text: &Text, index: usize) -> bool {
    let after_access = match text.before(index, 1) {
        b"." => true,
        b"(" => text.is_attribute(index),
        // After anything but a variable, `->` may bring in a return type.
        b"->" => {
            text.name(index.wrapping_sub(2)).is_some()
                && !is_type_keyword(text.before(index, 2))
                && text.before(index, 3) != b")"
        }
        b"::" => text.before(index, 2) == b">" && text.span(&(index - 2..index)).len() == 3,
        _ => false,
    };
    after_access && !matches!(text.at(index + 1), b"::" | b"<")
}

/// The names through which code might use a kernel or variable template. Such a use puts the
/// instance in the GPU code, even if the code that has it is never used itself.
pub(super) struct Taint(Vec<bool>);

impl Taint {
    pub fn has(&self, cue: Cue) -> bool {
        self.0[cue as usize]
    }

    /// Also gives the declarations that are no templates and have such a use.
    fn spread(text: &Text, items: &[Item]) -> (Self, Vec<usize>) {
        let (mut taint, mut users) = (Self(vec![false; 2 * text.names.len() + 2]), Vec::new());
        let is_source = |head: &Head| {
            head.is_template()
                && (head.is.kernel || head.is.device && head.entity == Entity::Variable)
        };
        // A mere declaration uses nothing.
        let has_code = |head: &Head| {
            head.body.is_some()
                || !matches!(head.entity, Entity::Function | Entity::Operator | Entity::Import)
        };
        // The toolchain's own code cannot reach the user's templates, so it is settled first.
        for is_toolchain in [true, false] {
            let candidates = || {
                declarations(items).filter(|(_, item, _)| {
                    item.is_toolchain == is_toolchain && !item.scope.is_host_library
                })
            };
            let mut spreading =
                taint.0.contains(&true) || candidates().any(|(.., head)| is_source(head));
            let with_cues = |(index, item, _): (usize, &Item, &Head)| {
                let mut cues = Vec::new();
                mentions(text, item.tokens.clone(), &mut |cue| cues.push(cue));
                (index, cues)
            };
            let open =
                candidates().filter(|(.., head)| spreading && (is_source(head) || has_code(head)));
            let mut open: Vec<_> = open.map(with_cues).collect();
            while std::mem::take(&mut spreading) {
                open.retain(|(index, cues)| {
                    let head = items[*index].head.as_ref().expect("it is a declaration");
                    let uses = is_source(head) || cues.iter().any(|cue| taint.has(*cue));
                    if uses {
                        let own = head
                            .qualifiers
                            .last()
                            .into_iter()
                            .chain(head.names.iter().filter(|_| head.entity != Entity::Operator))
                            .filter_map(|name| text.name(*name));
                        // A plain function makes its instances by itself, whoever calls it.
                        let passes_on = head.is_template() || head.body.is_none();
                        own.filter(|_| passes_on)
                            .for_each(|name| taint.0[cue(name, false) as usize] = true);
                        users.extend((!head.is_template()).then_some(*index));
                        spreading = true;
                    }
                    !uses
                });
            }
        }
        (taint, users)
    }
}
