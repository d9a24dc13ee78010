//! One model of the exported functions, kernels and types. Knows no target language.
//!
//! Names and layouts come from the objects that the compiler really built, so they cannot drift
//! from the library. [`summarize`] reads one object, `exports` decides what the library exports,
//! and `describe` gives the model, with the comments and constants that only the source has.

mod describe;
mod dwarf;
mod exports;
mod flags;
mod layout;
mod linked;
pub mod model;
mod names;
mod read;
mod resolve;
mod source;
mod symbols;

use std::collections::BTreeMap;

use object::Object;
use serde::{Deserialize, Serialize};

pub use describe::describe;
pub use exports::{Exports, exports, helper_prefix};
pub use flags::{LINK_FLAGS, host_flags, nvcc_flags};
pub use linked::describe_linked;
pub use symbols::{Definition, Kind};

use crate::{Context, Result};

/// What one host object adds to the API. It depends on the object's bytes alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ObjectSummary {
    pub definitions: Vec<Definition>,
    /// By symbol.
    prototypes: BTreeMap<String, read::Prototype>,
    /// What may be device variables. Only the source can confirm one.
    variables: Vec<model::Variable>,
    /// By qualified name.
    types: BTreeMap<String, read::Declared>,
}

impl ObjectSummary {
    /// The records that are fields of other records.
    fn contained_records(&self) -> impl Iterator<Item = &str> {
        let fields = self.types.values().flat_map(|declared| match declared {
            read::Declared::Record(record) => record.fields.as_slice(),
            _ => &[],
        });
        fields.filter_map(|field| field.ty.record())
    }
}

/// Reads a host object that was compiled with [`nvcc_flags`] and [`host_flags`].
pub fn summarize(object: &[u8]) -> Result<ObjectSummary> {
    let attempt = || -> Result<ObjectSummary> {
        let file = symbols::Elf::parse(object)?;
        let mut definitions = symbols::definitions(&file)?;
        let has_variables = file.symbol_by_name("__cudaRegisterVar").is_some();
        if definitions.is_empty() && !has_variables {
            return Ok(ObjectSummary::default());
        }
        let sections = dwarf::Sections::load(&file)?;
        // With `-g1`, every function would seem to take nothing. nvcc's own code always has types.
        let is_cuda = file.symbol_by_name("__cudaRegisterFatBinary").is_some();
        let has_types = |tree: &dwarf::Tree<'_>| {
            !is_cuda || tree.with_tag(gimli::DW_TAG_base_type).next().is_some()
        };
        let Some(tree) = dwarf::Tree::parse(&sections)?.filter(has_types) else {
            return Ok(ObjectSummary { definitions, ..ObjectSummary::default() });
        };
        let device_only = tree.device_only_functions();
        definitions.retain(|definition| !device_only.contains(definition.symbol.as_str()));

        let mut reader = read::Reader::new(&tree);
        let prototypes = reader.prototypes(&definitions);
        let variables =
            reader.variables(|name| has_variables && symbols::may_register(&file, name));
        tree.vouch_for(ObjectSummary { definitions, prototypes, variables, types: reader.finish() })
    };
    attempt().context(|| "could not read the functions of a compiled object")
}
