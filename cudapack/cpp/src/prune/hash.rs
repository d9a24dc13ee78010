//! Hashes that tell when two translation units give the same GPU code.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::head::{Entity, Head};
use super::split::{Item, Reach, reach};
use super::text::{Class, Name, Text};

pub(super) struct Hashes<'a> {
    pub text: &'a Text<'a>,
    pub items: &'a [Item],
    /// Whether lines and columns count.
    pub is_positional: bool,
    /// Tokens that stand for another number than their own.
    pub ranks: BTreeMap<usize, usize>,
}

impl Hashes<'_> {
    /// The hash of the `needed` parts of each item, and the sum of the items' own hashes.
    pub fn code(&self, needed: &[Option<Vec<Range<usize>>>]) -> (blake3::Hash, u128) {
        let (mut all, mut sum, mut buffer) = (blake3::Hasher::new(), 0u128, Vec::new());
        for (item, parts) in self.items.iter().zip(needed) {
            buffer.clear();
            match parts {
                Some(parts) => parts.iter().for_each(|part| self.spell(part.clone(), &mut buffer)),
                None if self.changes_later_code(item.tokens.start) => {
                    self.spell(item.tokens.clone(), &mut buffer)
                }
                None => continue,
            }
            buffer.extend(item.scope.hash.to_le_bytes());
            let hash = blake3::hash(&buffer);
            all.update(hash.as_bytes());
            sum = sum.wrapping_add(u128::from_le_bytes(
                *hash.as_bytes().first_chunk().expect("it has 32 bytes"),
            ));
        }
        (all.finalize(), sum)
    }

    /// The hash of all tokens but those inside the user's plain host functions.
    pub fn outline(&self) -> blake3::Hash {
        let (device_names, mut hasher, mut buffer) =
            (self.device_names(), blake3::Hasher::new(), Vec::new());
        for item in self.items {
            if item.is_toolchain {
                buffer.extend_from_slice(&self.text.bytes[self.text.span(&item.tokens)]);
            } else {
                let body = item.head.as_ref().and_then(|head| self.host_body(head, &device_names));
                self.spell(
                    item.tokens.start..body.map_or(item.tokens.end, |body| body.start + 1),
                    &mut buffer,
                );
            }
            if buffer.len() > 1 << 16 {
                hasher.update(&buffer);
                buffer.clear();
            }
        }
        hasher.update(&buffer).finalize()
    }

    /// The user's device functions, and the classes that have some. A definition may leave out the
    /// `__device__` that its declaration has.
    fn device_names(&self) -> FxHashSet<Name> {
        let own = self.items.iter().filter(|item| !item.is_toolchain);
        let on_device =
            own.filter(|item| item.tokens.clone().any(|index| self.marks_device(index)));
        on_device
            .flat_map(|item| item.head.iter().flat_map(|head| &head.names))
            .filter_map(|name| self.text.name(*name))
            .collect()
    }

    /// A function's body, if nothing outside can see into it and it holds no device code.
    fn host_body(&self, head: &Head, device_names: &FxHashSet<Name>) -> Option<Range<usize>> {
        let is_opaque = head.entity == Entity::Function
            && head.template.is_none()
            && !head.is.constexpr
            && !head.is.deduced;
        let mut names =
            head.names.iter().chain(&head.qualifiers).filter_map(|name| self.text.name(*name));
        let is_host = is_opaque && !names.any(|name| device_names.contains(&name));
        head.body
            .clone()
            .filter(|body| is_host && !body.clone().any(|index| self.changes_later_code(index)))
    }

    fn marks_device(&self, index: usize) -> bool {
        matches!(self.text.at(index), b"device" | b"global" | b"constant" | b"managed")
            && self.text.is_attribute(index)
    }

    fn changes_later_code(&self, index: usize) -> bool {
        self.text.class(index) == Class::Pragma && reach(self.text.at(index)) == Reach::Onward
    }

    fn spell(&self, tokens: Range<usize>, out: &mut Vec<u8>) {
        if self.is_positional && !tokens.is_empty() {
            let place = self.text.place(tokens.start);
            _ = write!(out, "{}:{}:", place.line, self.text.column(tokens.start));
            out.extend_from_slice(place.file);
            return out.extend_from_slice(&self.text.bytes[self.text.span(&tokens)]);
        }
        for index in tokens {
            match (self.text.class(index) == Class::Constant)
                .then(|| self.ranks.get(&index))
                .flatten()
            {
                Some(rank) => _ = write!(out, "#{rank}"),
                None => out.extend_from_slice(self.text.at(index)),
            }
            out.push(b' ');
        }
    }
}
