//! The API of a library that something else has linked, for bindings that call it directly.

use std::collections::BTreeMap;
use std::path::Path;

use gimli::constants as dw;

use super::dwarf::{Sections, Tree};
use super::model::{Api, Function, Type, Unbound};
use super::{Definition, Kind, ObjectSummary, describe, exports, read, symbols};
use crate::manifest::Project;
use crate::{Error, Result};

/// Describes the `extern "C"` functions, or those that the manifest's `exports` names. Kernels are
/// left out, since only the runtime that cudapack links in can launch them.
pub fn describe_linked(project: &Project, library: &[u8]) -> Result<Api> {
    let file = symbols::Elf::parse(library)?;
    let definitions = symbols::definitions(&file)?.into_iter();
    let is_wanted = |d: &Definition| d.symbol == d.name || !project.exports.is_empty();
    let wanted = definitions.filter(|d| d.kind == Kind::Function && is_wanted(d));
    let mut definitions: BTreeMap<_, _> = wanted.map(|d| (d.symbol.clone(), d)).collect();

    let sections = Sections::load(&file)?;
    let mut summaries = Vec::new();
    for tree in Tree::each(&sections) {
        let tree = tree?;
        tree.device_only_functions().into_iter().for_each(|symbol| _ = definitions.remove(symbol));
        let bodies = tree.with_tag(dw::DW_TAG_subprogram).filter(|f| !f.has(dw::DW_AT_declaration));
        let own = bodies.filter_map(|function| definitions.get(function.symbol()?));
        let own: Vec<_> = own.cloned().collect();
        if !own.is_empty() && tree.has_own_types() {
            let mut reader = read::Reader::new(&tree);
            let prototypes = reader.prototypes(&own);
            summaries.push(ObjectSummary {
                prototypes,
                types: tree.vouch_for(reader.finish())?,
                ..Default::default()
            });
        }
    }
    if summaries.is_empty() {
        return Err(Error::new("its debug information describes no `extern \"C\"` function")
            .hint("build it with plain `-g`"));
    }
    summaries[0].definitions = definitions.into_values().collect();

    let exports = exports(&summaries, &project.exports)?;
    let read = |path: &Path| std::fs::read(path).ok();
    let mut api = describe(project, &[], &read, &summaries, &exports);
    let functions = std::mem::take(&mut api.functions);
    let (direct, refused) =
        functions.into_iter().partition(|function| needs_no_guard(&api, function));
    api.functions = direct;
    api.unbound.extend(refused.into_iter().map(|Function { name, .. }| Unbound {
        name,
        reason:
            "it passes by value a struct that .NET, Mono and Rust do not all pass as C does".into(),
    }));
    if api.functions.is_empty() {
        return Err(Error::new("none of its functions can be called without a guard")
            .hint("build it with cudapack, which links guards in"));
    }
    Ok(Api { unguarded: true, ..api })
}

fn needs_no_guard(api: &Api, function: &Function) -> bool {
    let passes_alike = |name: &str| {
        let record = &api.records[name];
        record.plain && !record.indirect && record.align <= 8
    };
    function.signature.types().filter_map(Type::record).all(passes_alike)
}
