//! What each name means at one point of a pass, and which of them a stretch of work has asked about.

use super::macros::Meaning;
use super::token::Symbol;

/// Names, each with the meaning that it was found to have.
pub(super) type Reads = Box<[(Symbol, Meaning)]>;

#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    pub meaning: Meaning,
    /// Its macro is being expanded.
    pub disabled: bool,
    /// The last stretch that asked about it.
    read_in: Stretch,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Stretch(u32);

#[derive(Default)]
pub(super) struct Names {
    slots: Vec<Slot>,
    stretch: Stretch,
    reads: Vec<(Symbol, Meaning)>,
}

impl Names {
    #[inline(always)]
    pub fn slot(&mut self, symbol: Symbol) -> &mut Slot {
        let index = symbol.0 as usize;
        if index >= self.slots.len() {
            self.slots.resize(index + 1024, Slot::default());
        }
        &mut self.slots[index]
    }

    #[inline(always)]
    pub fn meaning(&mut self, symbol: Symbol) -> Meaning {
        let stretch = self.stretch;
        let slot = self.slot(symbol);
        let meaning = slot.meaning;
        if std::mem::replace(&mut slot.read_in, stretch) != stretch {
            self.reads.push((symbol, meaning));
        }
        meaning
    }

    #[inline(always)]
    pub fn is_defined(&mut self, symbol: Symbol) -> bool {
        self.meaning(symbol) != Meaning::Undefined
    }

    /// Starts a new stretch. The one before it can then no longer be ended.
    pub fn begin(&mut self) -> Stretch {
        self.reads.clear();
        self.stretch.0 += 1;
        self.stretch
    }

    /// Says that the work at hand depends on more than meanings, or does more than give a result.
    pub fn interrupt(&mut self) {
        self.begin();
    }

    /// All that `stretch` asked about, unless it was interrupted.
    pub fn end(&self, stretch: Stretch) -> Option<Reads> {
        (stretch == self.stretch).then(|| self.reads[..].into())
    }

    /// Whether each name still has the meaning that it had.
    pub fn agree_with(&self, reads: &Reads) -> bool {
        let now = |symbol: Symbol| self.slots.get(symbol.0 as usize).map(|slot| slot.meaning);
        reads.iter().all(|(symbol, meaning)| now(*symbol).unwrap_or_default() == *meaning)
    }
}
