//! Does again by rote what an earlier pass did at the same place with the same macros.
//!
//! The passes for two architectures, or for two sources, differ in a few macros that little of the
//! headers' text asks about. So each passage of text and each condition is kept with the names that
//! it looked up, and serves any later pass in which those have the same meanings.

use rustc_hash::FxHashMap;

use super::Result;
use super::names::{Names, Reads};
use super::output::Cursor;
use super::pass::Pass;
use super::source::Source;

/// A passage ends at the first macro after this many tokens, so that one change spoils little.
const PASSAGE: usize = 256;
/// How many results a place keeps.
const VARIANTS: usize = 8;

/// A source, the index of a token or directive in it, and the flags that its tokens have.
type Place = (usize, usize, u8);

/// The results of work of one kind, by what it started from.
pub(super) struct Results<K, T>(FxHashMap<K, Vec<(Reads, T)>>);

impl<K, T> Default for Results<K, T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: std::hash::Hash + Eq, T> Results<K, T> {
    fn find(&self, start: &K, names: &Names) -> Option<&T> {
        let found = self.0.get(start)?.iter().find(|(reads, _)| names.agree_with(reads));
        found.map(|(_, result)| result)
    }

    fn keep(&mut self, start: K, reads: Reads, result: T) {
        let variants = self.0.entry(start).or_insert_with(|| Vec::with_capacity(1));
        variants.truncate(VARIANTS - 1);
        variants.push((reads, result));
    }
}

#[derive(Default)]
pub(super) struct Replays {
    passages: Results<(Place, Cursor), Passage>,
    /// Whether each holds, and the work that it took.
    conditions: Results<Place, (bool, usize)>,
}

/// What some text between two directives came to.
struct Passage {
    text: Box<[u8]>,
    cursor: Cursor,
    /// The index of the token after it.
    end: usize,
    work: usize,
}

impl Pass<'_> {
    /// Writes the next passage of the current file.
    pub(super) fn passage(&mut self) -> Result<()> {
        let frame = self.frame();
        let place = (frame.source.id, frame.next, frame.origin);
        let start = (place, self.output.cursor);
        if let Some(known) = self.shared.replays.passages.find(&start, &self.names) {
            let Passage { ref text, cursor, end, work } = *known;
            self.output.text.extend_from_slice(text);
            (self.output.cursor, self.frame().next) = (cursor, end);
            return self.spend(work);
        }
        let (stretch, written, spent) = (self.names.begin(), self.output.text.len(), self.work);
        self.write_text(place.1 + PASSAGE)?;
        if let Some(reads) = self.names.end(stretch) {
            let passage = Passage {
                text: self.output.text[written..].into(),
                cursor: self.output.cursor,
                end: self.frame().next,
                work: self.work - spent,
            };
            self.shared.replays.passages.keep(start, reads, passage);
        }
        Ok(())
    }

    /// Whether the condition of an `#if` or `#elif` holds.
    pub(super) fn holds(&mut self, source: &Source, directive: usize) -> Result<bool> {
        let place = (source.id, directive, self.origin());
        if let Some(&(holds, work)) = self.shared.replays.conditions.find(&place, &self.names) {
            return self.spend(work).map(|()| holds);
        }
        let (stretch, spent) = (self.names.begin(), self.work);
        let holds = self.with_operands(source.operands(directive), Self::condition)?;
        if let Some(reads) = self.names.end(stretch) {
            self.shared.replays.conditions.keep(place, reads, (holds, self.work - spent));
        }
        Ok(holds)
    }
}
