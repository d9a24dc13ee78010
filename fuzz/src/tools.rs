//! What compilers say about their own work.

use std::path::PathBuf;

use cudapack::plan::Recipe;
use cudapack::prerequisites;
use cudapack::toolchain::SearchPath;
use cudapack_cpp::{Lexer, code_hash, mentions, rename_files};

/// Every stage of a recipe has the files that it needs.
pub fn plan(data: &[u8]) {
    let Ok(recipe) = Recipe::parse(&String::from_utf8_lossy(data)) else { return };
    assert!(recipe.stub_device < recipe.devices.len());
    for image in recipe.images() {
        assert!(recipe.devices.iter().any(|device| {
            device.ptx == image || device.assemblers.iter().any(|ptxas| ptxas.cubin == image)
        }));
        assert!(recipe.fatbinary_of(image).args.iter().any(|arg| arg.ends_with(image)));
    }
}

/// All that tells which headers a compile depends on.
pub fn headers(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    dependency_file(&text);

    let mut log = text.to_string();
    let search = SearchPath::take(&mut log);
    assert!(search.first_angled <= search.dirs.len() && log.len() <= text.len());

    for mention in mentions(data) {
        assert_eq!(String::from_utf8_lossy(&data[mention.span]), mention.name);
    }
    assert_eq!(rename_files(data, &[("/".into(), "/".into())]), data);

    // A comment at the end moves no token, and another token does.
    let with = |more: &[u8]| [data, b"\n\n", more].concat();
    let tokens = |text: &[u8]| Lexer::new(text).count();
    if let Some(hash) = code_hash(&with(b"")) {
        assert_eq!(code_hash(&with(b"// a")), Some(hash));
        assert!(tokens(&with(b"a")) > tokens(&with(b"")) && code_hash(&with(b"a")) != Some(hash));
    }
}

/// Names come back from a rule as they went in.
fn dependency_file(text: &str) {
    assert!(prerequisites(text).iter().all(|path| !path.as_os_str().is_empty()));
    // Make has no way to spell these two in every place.
    let names: Vec<_> = text.split(['\n', '\\']).filter(|name| !name.is_empty()).collect();
    let escape = |name: &&str| {
        name.replace('$', "$$").replace(' ', "\\ ").replace('\t', "\\\t").replace('#', "\\#")
    };
    let list = names.iter().map(escape).collect::<Vec<_>>().join(" \\\n ");
    let expected: Vec<_> = names.iter().map(PathBuf::from).collect();
    assert_eq!(prerequisites(&format!("unit.o: {list}\n")), expected);
}
