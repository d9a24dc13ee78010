//! One fuzzer for each of cudapack's parsers. `FUZZ_TARGET` chooses among them.

#![cfg_attr(not(test), no_main)]

mod api;
mod binaries;
mod cpp;
mod tools;

use std::sync::LazyLock;

use cudapack::env::Env;

static ENV: LazyLock<Env> = LazyLock::new(|| Env::capture().unwrap());

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match ENV.text("FUZZ_TARGET") {
    Some("plan") => tools::plan,
    Some("headers") => tools::headers,
    Some("prune") => cpp::prune,
    Some("preprocess") => cpp::preprocess,
    Some("fatbin") => binaries::fatbin,
    Some("elf") => binaries::elf,
    Some("source") => api::source,
    Some("dwarf") => api::dwarf,
    other => panic!("{other:?} is no target; see fuzz/run"),
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| TARGET(data));

/// One of the files in an input that holds several, with a null byte between them.
fn part(data: &[u8], index: usize) -> &[u8] {
    data.split(|byte| *byte == 0).nth(index).unwrap_or_default()
}
