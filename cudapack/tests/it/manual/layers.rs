//! The code map in `docs/architecture.md`, beside the modules' real imports.

use std::path::Path;

use super::page::{Page, repository};

/// The top-level names that `text` reaches through `crate::`.
fn imports(text: &str) -> impl Iterator<Item = &str> {
    let is_break = |c: char| !c.is_alphanumeric() && c != '_';
    text.split("crate::").skip(1).flat_map(move |rest| {
        let list = rest.strip_prefix('{').and_then(|list| list.split(';').next());
        let paths: Vec<_> = list.map_or(vec![rest], |list| list.split(',').collect());
        paths.into_iter().filter_map(move |path| path.trim_start().split(is_break).next())
    })
}

#[test]
fn a_module_uses_only_those_above_it_in_the_code_map() {
    let page = Page::read("docs/architecture.md".into());
    let map = page.sections.iter().find(|section| section.title == "Code map").unwrap();
    let rows = map.prose.split("| | `").skip(1).map(|row| row.split(" |").next().unwrap());
    let order: Vec<&str> = rows.flat_map(|names| names.split('`').step_by(2)).collect();
    let rank = |name: &str| order.iter().position(|listed| *listed == name);

    let source = repository().join("cudapack/src");
    let mut faults = Vec::new();
    for entry in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&source).unwrap();
        let top = path.iter().next().and_then(|top| Path::new(top).file_stem()?.to_str());
        let (Some(top), true) = (top, entry.file_type().is_file()) else { continue };
        // A unit test may borrow any module's samples.
        if ["lib", "main"].contains(&top) || path.ends_with("tests.rs") {
            continue;
        }
        let own = rank(top).unwrap_or_else(|| panic!("the code map lacks `{top}`"));
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let code = text.split("mod tests {").next().unwrap();
        let below = imports(code).filter(|name| rank(name) > Some(own));
        faults.extend(below.map(|name| format!("{} uses `{name}`", path.display())));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
