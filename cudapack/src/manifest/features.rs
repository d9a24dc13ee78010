//! A cargo package's features, resolved as cargo resolves them, and the macros that stand for them.

use std::collections::{BTreeMap, BTreeSet};

use super::document::{Document, Node, strings, suggest};
use crate::{Error, Result};

/// What cargo's feature options ask for.
#[derive(Debug, Clone, Default)]
pub struct Features {
    /// Each member may hold several names, with commas or spaces between them.
    pub named: Vec<String>,
    pub all: bool,
    pub no_default: bool,
}

/// Each feature, with what it turns on.
type Table<'a> = BTreeMap<&'a str, Vec<String>>;

impl Features {
    /// A macro for each enabled feature, named like the variable that cargo gives a build script.
    pub(super) fn defines(&self, manifest: Option<&Document>) -> Result<Vec<String>> {
        let in_macro =
            |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
        let define = |feature: String| {
            format!("CARGO_FEATURE_{}=1", feature.chars().map(in_macro).collect::<String>())
        };
        Ok(self.enabled(manifest)?.into_iter().map(define).collect())
    }

    fn enabled(&self, manifest: Option<&Document>) -> Result<BTreeSet<String>> {
        let dependencies = manifest.map(dependencies).unwrap_or_default();
        let table = table(manifest.and_then(|manifest| manifest.at("features")), &dependencies)?;
        let package = manifest.and_then(|manifest| manifest.at("package.name")?.text().ok());

        let mut pending: Vec<&str> = table.keys().copied().filter(|_| self.all).collect();
        pending.extend((!self.no_default).then_some("default"));
        let words = self.named.iter().flat_map(|list| list.split([',', ' ']));
        for word in words.filter(|word| !word.is_empty()) {
            let own = package.and_then(|name| word.strip_prefix(name)?.strip_prefix('/'));
            let word = own.unwrap_or(word);
            let is_known = match word.split_once('/') {
                Some((name, _)) => dependencies.contains_key(name.trim_end_matches('?')),
                None => table.contains_key(word) || word == "default",
            };
            if !is_known {
                return Err(unknown(word, &table));
            }
            pending.push(word);
        }

        let mut enabled = BTreeSet::new();
        while let Some(entry) = pending.pop() {
            // A feature of an optional dependency turns on the feature with that dependency's name.
            let feature = match entry.split_once('/') {
                Some((name, _)) if dependencies.get(name) == Some(&true) => name,
                _ => entry,
            };
            if let Some(implied) = table.get(feature)
                && enabled.insert(feature.to_owned())
            {
                pending.extend(implied.iter().map(String::as_str));
            }
        }
        Ok(enabled)
    }
}

/// The features that are written down, and those that optional dependencies imply.
fn table<'a>(
    written: Option<Node<'a>>,
    dependencies: &BTreeMap<&'a str, bool>,
) -> Result<Table<'a>> {
    let mut table = Table::new();
    for feature in written.map(Node::entries).transpose()?.into_iter().flatten() {
        table.insert(feature.key, strings(Some(feature))?);
    }
    for (name, _) in dependencies.iter().filter(|(_, optional)| **optional) {
        if !table.values().flatten().any(|entry| entry.strip_prefix("dep:") == Some(name)) {
            table.entry(name).or_default();
        }
    }
    Ok(table)
}

/// The package's dependencies for any platform, and whether each is optional.
fn dependencies(manifest: &Document) -> BTreeMap<&str, bool> {
    fn entries(table: Option<Node<'_>>) -> impl Iterator<Item = Node<'_>> {
        table.and_then(|table| table.entries().ok()).into_iter().flatten()
    }
    let mut found = BTreeMap::new();
    for platform in entries(manifest.at("target")).chain([manifest.root()]) {
        let kinds = ["dependencies", "build-dependencies", "dev-dependencies"];
        for dependency in kinds.into_iter().flat_map(|kind| entries(platform.get(kind))) {
            let optional = dependency.get("optional").is_some_and(|node| node.flag() == Ok(true));
            *found.entry(dependency.key).or_default() |= optional;
        }
    }
    found
}

fn unknown(word: &str, table: &Table) -> Error {
    let known: Vec<_> = table.keys().copied().collect();
    Error::new(format!("the project has no feature `{word}`")).hint(if known.is_empty() {
        "declare it under `[features]` in Cargo.toml, or define a macro with `-D`".to_owned()
    } else {
        suggest(word, &known)
    })
}
