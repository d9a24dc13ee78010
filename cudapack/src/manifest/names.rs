//! What a library, a NuGet package and a version may be called.

use crate::toolchain::nvidia;
use crate::{Error, Result};

/// Libraries that a process may already hold, or load later, under these names.
const TAKEN: &str = "anl atomic c clrjit coreclr crypt crypto cudnn dl expat gcc gcc_s GL gomp \
                     hostfxr hostpolicy m mvec nccl nsl nvToolsExt nvvm pthread resolv rt ssl util z";

/// The longest NuGet id.
const LONGEST: usize = 100;

/// Checks a library's name. As in cargo, `-` becomes `_`, since symbols are made from the name.
pub fn library(written: &str) -> Result<String> {
    let name = written.replace('-', "_");
    let remedy = "set `name` in the manifest, or pass `--name`";
    let legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !legal || !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.len() > LONGEST {
        return Err(Error::new(format!("`{written}` cannot be a library's name"))
            .because(format!(
                "a name is an ASCII letter, then letters, digits, `_` and `-`, {LONGEST} at most"
            ))
            .hint(remedy));
    }
    if TAKEN.split(' ').any(|taken| taken == name) || nvidia::library(&name).is_some() {
        return Err(Error::new(format!(
            "the name `{name}` would shadow the system's lib{name}.so"
        ))
        .hint(format!("{remedy}, as in `--name my_{name}`")));
    }
    Ok(name)
}

/// The name that a file or folder gives its library: `My Kernels (2)` gives `My_Kernels_2`.
pub fn derived(label: &str) -> Result<String> {
    let words = label.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    match joined.trim_start_matches('_') {
        "" => library(label),
        name if name.starts_with(|c: char| c.is_ascii_digit()) => library(&format!("cuda_{name}")),
        name => library(name),
    }
}

/// `cufft` for `libcufft.so.11`: the name that `libs` and `[link]` use.
pub fn link_name(file: &str) -> &str {
    let stem = file.split_once(".so").map_or(file, |(stem, _)| stem);
    stem.strip_prefix("lib").unwrap_or(stem)
}

/// `MAX` for the definitions `MAX`, `MAX=1` and `MAX(a,b)=a`.
pub fn macro_name(define: &str) -> &str {
    define.split(['=', '(']).next().unwrap_or(define)
}

/// `geo_kernels` gives `GeoKernels`.
pub fn pascal_case(name: &str) -> String {
    let words = name.split('_').filter_map(|word| word.split_at_checked(1));
    words.map(|(first, rest)| first.to_ascii_uppercase() + rest).collect()
}

pub fn nuget_id(id: &str) -> Result<String> {
    let word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric());
    if id.len() <= LONGEST && id.split(['.', '-']).all(word) {
        return Ok(id.to_owned());
    }
    Err(Error::new(format!("`{id}` is not a NuGet package id")).hint(format!(
        "join ASCII letters and digits with single dots or dashes, as in `Acme.Geo`, \
         up to {LONGEST} characters"
    )))
}

/// Checks a version as NuGet does: one to four numbers, then SemVer's labels.
pub fn version(text: &str) -> Result<String> {
    let (numbers, labels) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let numbers: Vec<_> = numbers.split('.').collect();
    if numbers.len() <= 4
        && numbers.iter().all(|number| number.parse::<i32>().is_ok())
        && semver::Version::parse(&format!("0.0.0{labels}")).is_ok()
    {
        return Ok(text.to_owned());
    }
    Err(Error::new(format!("`{text}` is not a version"))
        .hint("write one such as \"1.2.0\" or \"1.2.0-beta.1\""))
}
