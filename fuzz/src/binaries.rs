//! Fat binaries and shared libraries.

use std::sync::LazyLock;

use cudapack::bundle::{self, Elf, GpuCode, Library, Repair, fatbin};
use tempfile::TempDir;

/// Images lie within the file, and a module that is joined to itself has each of them twice.
pub fn fatbin(data: &[u8]) {
    GpuCode::default().scan(data);
    let Ok(code) = GpuCode::read(data) else { return };
    assert!(code.registered.values().map(|tally| tally.bytes).sum::<u64>() <= data.len() as u64);
    for image in fatbin::modules(data).flat_map(Result::unwrap) {
        let names = image.kernels().unwrap_or_default();
        assert!(names.len() <= image.unpacked_size);
    }
    if let Ok(joined) = fatbin::join(&[data.to_vec(), data.to_vec()]) {
        let sizes = |bytes| -> Vec<_> {
            let first = fatbin::modules(bytes).next().unwrap().unwrap();
            first.iter().map(|image| (image.arch, image.size)).collect()
        };
        assert_eq!(sizes(&joined), sizes(data).repeat(2));
    }
}

/// The loader sees no change from stripping, and from a repair the changes that were asked for.
pub fn elf(data: &[u8]) {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    let [copy, symbols] = ["copy", "symbols"].map(|name| FOLDER.path().join(name));
    let reread = || Elf::parse(&std::fs::read(&copy).unwrap()).unwrap();
    let Ok(library) = Library::parse("libseed.so", &copy, data) else { return };
    let original = &library.elf;
    bundle::audit(std::slice::from_ref(&library), &|_| false, "2.17".parse().ok());
    _ = bundle::fill_build_id(&mut data.to_vec());

    if bundle::strip(data, &copy, Some(&symbols)) == Ok(true) {
        assert_eq!(Elf { has_debug_info: original.has_debug_info, ..reread() }, *original);
        assert!(symbols.metadata().unwrap().len() <= 2 * data.len() as u64);
    }

    // Without new names, a repair may fit in place.
    let new_name = data.len().is_multiple_of(2).then(|| "libother.so".to_owned());
    let renames = original.needed.first().cloned().zip(new_name.clone()).into_iter().collect();
    std::fs::write(&copy, data).unwrap();
    if bundle::repair(&library, &Repair { soname: new_name.clone(), renames }).is_ok() {
        let repaired = reread();
        assert!(repaired.search_path == ["$ORIGIN"] && !repaired.has_runpath);
        assert_eq!(repaired.soname, new_name.clone().or(original.soname.clone()));
        let first_need = original.needed.first().map(|old| new_name.as_ref().unwrap_or(old));
        assert_eq!(repaired.needed.first(), first_need);
        assert_eq!((&repaired.exports, &repaired.imports), (&original.exports, &original.imports));
    }
}
