//! One model of the exported functions, kernels and types. Knows no target language.
//!
//! Everything comes from the objects that the compiler really built, so nothing can drift from the
//! library: [`summarize`] reads one object, and [`exports`] merges the summaries.

mod dwarf;
mod exports;
mod flags;
mod symbols;

use serde::{Deserialize, Serialize};

pub use exports::{Exports, exports, helper_prefix};
pub use flags::{LINK_FLAGS, host_flags, nvcc_flags};
pub use symbols::{Definition, Kind};

use crate::{Context, Result};

/// What one host object adds to the API. It depends on the object's bytes alone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectSummary {
    pub definitions: Vec<Definition>,
}

/// Reads a host object that was compiled with [`nvcc_flags`] and [`host_flags`].
pub fn summarize(object: &[u8]) -> Result<ObjectSummary> {
    let read = || -> Result<ObjectSummary> {
        let file = symbols::Elf::parse(object)?;
        let sections = dwarf::Sections::load(&file)?;
        let tree = dwarf::Tree::parse(&sections)?;
        let mut definitions = symbols::definitions(&file)?;
        if let Some(tree) = &tree {
            let device_only = tree.device_only_functions();
            definitions.retain(|definition| !device_only.contains(definition.symbol.as_str()));
        }
        Ok(ObjectSummary { definitions })
    };
    read().context(|| "could not read the functions of a compiled object")
}
