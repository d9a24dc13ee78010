//! GPU architectures, and which GPUs can run code built for one.

mod coverage;
mod request;

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub use coverage::{CARDS, Support};
pub use request::ArchRequest;

/// A compilation target such as `86` or `90a`. A GPU's compute capability is one with no suffix.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Arch {
    /// Ten times the major version plus the minor one.
    pub number: u16,
    pub suffix: Suffix,
}

/// How far code for a target carries to other GPUs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Suffix {
    None,
    /// `f`: later members of the same family.
    Family,
    /// `a`: this GPU alone.
    Specific,
}

impl Arch {
    pub const fn plain(number: u16) -> Self {
        Self { number, suffix: Suffix::None }
    }

    pub const fn major(self) -> u16 {
        self.number / 10
    }
}

impl Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.suffix {
            Suffix::None => "",
            Suffix::Family => "f",
            Suffix::Specific => "a",
        };
        write!(f, "{}{suffix}", self.number)
    }
}

/// The GPU code that a fat binary holds. Both lists are sorted and free of repeats.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Targets {
    pub cubins: Vec<Arch>,
    pub ptx: Vec<Arch>,
}
