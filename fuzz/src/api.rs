//! The API reader, on the project in `fuzz/seed` with its text or its object replaced.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use cudapack::api::model::{Api, Label};
use cudapack::api::{self, ObjectSummary};
use cudapack::manifest::{self, Overrides, Project};

use crate::{ENV, part};

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seed");
    manifest::load(&[folder], &Overrides::default(), &ENV).unwrap()
});

fn describe(object: &ObjectSummary, source: &[u8], header: &[u8]) -> Option<Api> {
    let objects = std::slice::from_ref(object);
    let read = |path: &Path| match path.file_name()?.to_str()? {
        "seed.cu" => Some(source.to_vec()),
        "seed.h" => Some(header.to_vec()),
        _ => None,
    };
    Some(api::describe(&PROJECT, &[], &read, objects, &api::exports(objects, &[]).ok()?))
}

/// No text changes which functions are bound, or gives what a binding could not print.
pub fn source(data: &[u8]) {
    static OBJECT: LazyLock<ObjectSummary> = LazyLock::new(|| {
        api::summarize(&std::fs::read(ENV.path("FUZZ_OBJECT").unwrap()).unwrap()).unwrap()
    });
    static PLAIN: LazyLock<Api> = LazyLock::new(|| describe(&OBJECT, b"", b"").unwrap());
    let symbols = |api: &Api| -> Vec<_> {
        api.functions.iter().chain(&api.kernels).map(|function| function.symbol.clone()).collect()
    };
    let api = describe(&OBJECT, part(data, 0), part(data, 1)).unwrap();
    assert!(!api.kernels.is_empty() && symbols(&api) == symbols(&PLAIN));
    assert!(labels(&api).flat_map(|label| &label.doc).all(|line| !line.contains(char::is_control)));
    let is_letter = |c: char| c.is_ascii_alphabetic() || !c.is_ascii() || "_$".contains(c);
    assert!(api.constants.iter().all(|constant| constant.label.ident.starts_with(is_letter)));
    assert_consistent(&api);
}

pub fn dwarf(data: &[u8]) {
    if let Some(api) = api::summarize(data).ok().and_then(|object| describe(&object, b"", b"")) {
        assert_consistent(&api);
    }
}

/// Identifiers are unique, each type that is used is defined, and fields lie inside their records.
fn assert_consistent(api: &Api) {
    let mut idents = BTreeSet::new();
    assert!(labels(api).all(|label| idents.insert(&label.ident)));
    let functions = api.functions.iter().chain(&api.kernels);
    for ty in functions.flat_map(|function| function.signature.types()) {
        assert!(api.size_and_align(ty).0 > 0);
    }
    for record in api.records.values() {
        for field in &record.fields {
            let bits = field.bits.unwrap_or(8 * api.size_and_align(&field.ty).0);
            assert!(field.bit_offset + bits <= 8 * record.size);
        }
    }
}

fn labels(api: &Api) -> impl Iterator<Item = &Label> {
    (api.functions.iter().chain(&api.kernels).map(|function| &function.label))
        .chain(api.records.values().map(|record| &record.label))
        .chain(api.enums.values().map(|enumeration| &enumeration.label))
        .chain(api.constants.iter().map(|constant| &constant.label))
}
