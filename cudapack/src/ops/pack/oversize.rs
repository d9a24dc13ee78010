//! What makes a package too large for nuget.org, and which setting would bring it under.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use indicatif::DecimalBytes;

use crate::arch::Arch;
use crate::bundle::{Library, policy, toml_key};
use crate::package::dist::Archive;
use crate::package::release::Component;
use crate::{Error, Result};

const LIMIT: u64 = 250_000_000;

/// The warning for a package that is past the limit. `sizes` has each file's share of it.
pub fn report(
    package: &Archive,
    libraries: &[Component],
    sizes: &BTreeMap<PathBuf, u64>,
) -> Result<Option<Error>> {
    if package.size <= LIMIT {
        return Ok(None);
    }
    let own = Library::read(&libraries[0].name, &libraries[0].path)?;
    let mut archs = BTreeMap::new();
    for ((arch, _), tally) in own.elf.gpu.registered {
        *archs.entry(arch).or_default() += tally.bytes;
    }
    Ok(Some(explain(package.size, libraries, sizes, &archs)))
}

fn explain(
    total: u64,
    libraries: &[Component],
    sizes: &BTreeMap<PathBuf, u64>,
    archs: &BTreeMap<Arch, u64>,
) -> Error {
    let size = |library: &Component| sizes.get(&library.path).copied().unwrap_or(0);
    let mut largest: Vec<_> = libraries.iter().collect();
    largest.sort_by_key(|library| Reverse(size(library)));
    let shares = largest
        .iter()
        .map(|l| format!("\n  {:>10}  {}", DecimalBytes(size(l)).to_string(), l.name));
    let warning = Error::new(format!(
        "the package is {}, and nuget.org takes {} at most; a private feed may take it{}",
        DecimalBytes(total),
        DecimalBytes(LIMIT),
        shares.collect::<String>()
    ));

    // A library that is left out takes along whatever only it needs.
    let without = |left_out: &[&str]| {
        let (mut kept, mut queue) = (BTreeSet::new(), vec![&libraries[0]]);
        while let Some(library) = queue.pop() {
            if !left_out.contains(&&*library.name) && kept.insert(&library.name) {
                queue.extend(libraries.iter().filter(|other| library.needs.contains(&other.name)));
            }
        }
        total - libraries.iter().filter(|l| !kept.contains(&l.name)).map(size).sum::<u64>()
    };
    let mut candidates: Vec<&str> = libraries[0].needs.iter().map(String::as_str).collect();
    candidates.sort_by_key(|name| without(&[name]));
    let enough = (1..=candidates.len()).map(|n| &candidates[..n]).find(|set| without(set) <= LIMIT);
    if let Some(left_out) = enough {
        let line = |name: &&str| format!("`{} = \"system\"`", toml_key(policy::link_name(name)));
        let lines: Vec<_> = left_out.iter().map(line).collect();
        return warning.hint(format!(
            "{} under `[link]` would make it {}, and leave users to install that themselves",
            lines.join(" and "),
            DecimalBytes(without(left_out))
        ));
    }

    // Each architecture is taken to compress as well as the others.
    let (own, code) = (size(&libraries[0]) as f64, archs.values().sum::<u64>().max(1) as f64);
    let (mut rest, mut kept) = (total, archs.clone());
    while rest > LIMIT && kept.len() > 1 {
        let bytes = kept.pop_first().map_or(0, |(_, bytes)| bytes);
        rest = rest.saturating_sub((bytes as f64 / code * own) as u64);
    }
    let kept: Vec<_> = kept.keys().map(|arch| format!("\"{arch}\"")).collect();
    warning.hint(if rest <= LIMIT {
        let (kept, rest) = (kept.join(", "), DecimalBytes(rest));
        format!("`arch = [{kept}]` would make it about {rest}, and give up the older GPUs")
    } else {
        "no `[link]` or `arch` setting would bring it under: split the library".to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(libraries: &[(&str, u64, &[&str])], archs: &[u16]) -> Error {
        let component = |(name, _, needs): &(&str, u64, &[&str])| Component {
            name: (*name).into(),
            path: name.into(),
            needs: needs.iter().map(ToString::to_string).collect(),
            ..Component::default()
        };
        let sizes: BTreeMap<_, _> =
            libraries.iter().map(|l| (l.0.into(), l.1 * 1_000_000)).collect();
        let archs = archs.iter().map(|number| (Arch::plain(*number), 1)).collect();
        let components: Vec<_> = libraries.iter().map(component).collect();
        explain(sizes.values().sum(), &components, &sizes, &archs)
    }

    #[test]
    fn the_advice_names_the_fewest_settings_that_are_enough() {
        let warning = advice(
            &[
                ("libgeo.so", 1, &["libcurand.so.10", "libcublas.so.12"]),
                ("libcurand.so.10", 70, &[]),
                ("libcublas.so.12", 60, &["libcublasLt.so.12"]),
                ("libcublasLt.so.12", 500, &[]),
            ],
            &[80],
        );
        assert!(
            warning.message.contains("take it\n   500.00 MB  libcublasLt.so.12\n"),
            "{warning}"
        );
        assert!(
            warning
                .hint
                .unwrap()
                .starts_with("`cublas = \"system\"` under `[link]` would make it 71.00 MB")
        );

        let hint = |archs| advice(&[("libgeo.so", 300, &[])], archs).hint.unwrap();
        assert!(
            hint(&[60, 80, 90])
                .starts_with("`arch = [\"80\", \"90\"]` would make it about 200.00 MB")
        );
        assert!(hint(&[90]).starts_with("no `[link]` or `arch`"));
    }
}
