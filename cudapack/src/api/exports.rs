//! Merges the objects' definitions into the list that the library exports.

use std::collections::BTreeSet;

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

use super::{Definition, ObjectSummary};
use crate::{Context, Error, Result};

/// The API's functions and kernels, sorted by symbol.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exports {
    pub definitions: Vec<Definition>,
    /// The names of the device variables that are not left out. They have no symbol to export.
    pub variables: BTreeSet<String>,
}

impl Exports {
    /// A linker version script that exports the API and the helpers of the library called `name`.
    pub fn version_script(&self, name: &str) -> String {
        let symbols: String =
            self.definitions.iter().map(|export| format!("    \"{}\";\n", export.symbol)).collect();
        format!("{{\n  global:\n{symbols}    {}*;\n  local: *;\n}};\n", helper_prefix(name))
    }
}

/// What the names of cudapack's own functions in the library called `name` start with.
pub fn helper_prefix(name: &str) -> String {
    format!("{name}_cudapack_")
}

/// The API of a project's objects. A pattern may match a symbol, or a name in the source with or
/// without its template arguments; no patterns means everything.
pub fn exports(objects: &[ObjectSummary], patterns: &[String]) -> Result<Exports> {
    let mut definitions: Vec<_> =
        objects.iter().flat_map(|object| &object.definitions).cloned().collect();
    definitions.sort();
    definitions.dedup_by(|a, b| a.symbol == b.symbol);
    if definitions.is_empty() {
        return Err(Error::new("the library would export nothing")
            .because("no source defines an `extern \"C\"` function, a function marked for export, or a kernel that is not `static`")
            .hint("write `extern \"C\"` before each function that other programs should call"));
    }

    let variables = objects.iter().flat_map(|object| &object.variables);
    let mut variables: BTreeSet<_> = variables.map(|variable| variable.name.clone()).collect();
    if patterns.is_empty() {
        return Ok(Exports { definitions, variables });
    }

    // A set looks plain names up by hash, so a list of every export is no slower than one glob.
    let globs = patterns.iter().map(|pattern| Glob::new(pattern)).collect::<Result<Vec<_>, _>>();
    let globs = globs.and_then(GlobSet::new);
    let globs = globs.context(|| "`exports` has a pattern that cannot be read")?;
    let mut unused: BTreeSet<_> = (0..patterns.len()).collect();
    let mut is_wanted = |names: &[&str]| {
        let matching: Vec<_> = names.iter().flat_map(|name| globs.matches(name)).collect();
        matching.iter().for_each(|index| _ = unused.remove(index));
        !matching.is_empty()
    };
    variables.retain(|name| is_wanted(&[name]));
    let (definitions, others): (Vec<_>, Vec<_>) =
        definitions.into_iter().partition(|Definition { symbol, name, .. }| {
            is_wanted(&[symbol, name, name.split('<').next().unwrap_or(name)])
        });
    if let Some(pattern) = unused.first().map(|&index| &patterns[index]) {
        let names = definitions.iter().chain(&others).map(|definition| &definition.name);
        let nearest = names.min_by_key(|name| strsim::levenshtein(name, pattern));
        return Err(Error::new(format!("`{pattern}` in `exports` matches nothing"))
            .because("it selects among the `extern \"C\"` functions, functions marked for export, and kernels")
            .hint(format!("correct or remove it; the nearest name is `{}`", nearest.map_or("", |name| name))));
    }
    Ok(Exports { definitions, variables })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Kind;

    fn object(names: &[(&str, &str)]) -> ObjectSummary {
        let definition = |&(symbol, name): &(&str, &str)| Definition {
            symbol: symbol.into(),
            name: name.into(),
            kind: Kind::Kernel,
        };
        ObjectSummary {
            definitions: names.iter().map(definition).collect(),
            ..ObjectSummary::default()
        }
    }

    #[test]
    fn patterns_narrow_the_merged_list() {
        let instance = ("_Z4fillIfEvPT_", "fill<float>");
        let objects = [
            object(&[("geo_area", "geo_area"), instance]),
            object(&[("other", "other"), instance]),
        ];
        assert_eq!(exports(&objects, &[]).unwrap().definitions.len(), 3);
        let narrowed = exports(&objects, &["geo_*".into(), "fill".into()]).unwrap();
        assert_eq!(
            narrowed.version_script("my_geo"),
            "{\n  global:\n    \"_Z4fillIfEvPT_\";\n    \"geo_area\";\n    my_geo_cudapack_*;\n  local: *;\n};\n"
        );
    }

    #[test]
    fn nothing_to_export_is_an_error() {
        assert_eq!(
            exports(&[object(&[])], &[]).unwrap_err().message,
            "the library would export nothing"
        );
        let error =
            exports(&[object(&[("geo_area", "geo_area")])], &["geo_aera".into()]).unwrap_err();
        assert!(error.hint.unwrap().contains("`geo_area`"));
    }
}
