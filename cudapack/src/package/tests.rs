//! The entry list, versions, and archives read back by their formats' own readers.

use std::io::Read;

use super::release::normalize;
use super::{Content, Entries, dist};

#[test]
fn paths_that_could_clash_or_escape_are_refused() {
    let mut entries = Entries::default();
    entries.add("lib/libGeo.so", Vec::new()).unwrap();
    entries.add("lib/libGeo.so.1", Vec::new()).unwrap();
    for path in ["lib/libgeo.so", "LIB", "lib/libGeo.so/x", "../x", "/x", "a//b", "a\\b", "a\nb"] {
        assert!(entries.add(path, Vec::new()).is_err(), "{path}");
    }
}

#[test]
fn versions_take_nugets_normal_form() {
    for (written, normal) in [
        ("1", "1.0.0"),
        ("01.02.3.0", "1.2.3"),
        ("1.2.3.4", "1.2.3.4"),
        ("1.0-rc.1+a-b", "1.0.0-rc.1"),
    ] {
        assert_eq!(normalize(written), normal);
    }
}

#[test]
fn shared_blocks_read_back_from_both_formats_for_any_number_of_jobs() {
    let dir = tempfile::tempdir().unwrap();
    let mut noise = vec![0; 700_000];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    let text = b"repeats across every boundary ".repeat(36_000);
    let long = format!("{}/text", "folder".repeat(20));
    let files =
        [("empty", &[][..]), (&long, &text), ("noise", &noise), ("whole", &text[..512 << 10])];
    let mut entries = Entries::default();
    for (index, (name, bytes)) in files.iter().enumerate() {
        let path = dir.path().join(index.to_string());
        std::fs::write(&path, bytes).unwrap();
        entries.add(*name, Content::Binary(path)).unwrap();
    }
    let archives = ["a.nupkg", "a.tar.gz"].map(|name| (name.to_owned(), entries.clone()));
    let write =
        |jobs| dist::write(&dir.path().join("dist"), &archives, 0, jobs, &|_| ()).unwrap().archives;
    let [one, many] = [1, 7].map(write);
    assert!(one.iter().zip(&many).all(|(a, b)| a.sha256 == b.sha256));

    let open = |index: usize| std::fs::File::open(&one[index].path).unwrap();
    let read = |source: &mut dyn Read| {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes).unwrap();
        bytes
    };
    let mut zip = zip::ZipArchive::new(open(0)).unwrap();
    let tar = read(&mut flate2::read::GzDecoder::new(open(1)));
    let mut tar = tar::Archive::new(tar.as_slice());
    let mut members = tar.entries().unwrap().map(Result::unwrap);
    for (name, bytes) in files {
        let mut member = members.next().unwrap();
        assert_eq!(member.path().unwrap().to_str(), Some(name));
        assert!(
            read(&mut member) == bytes && read(&mut zip.by_name(name).unwrap()) == bytes,
            "{name}"
        );
    }
}

#[test]
fn a_failure_leaves_the_last_release_whole() {
    let dir = tempfile::tempdir().unwrap();
    let folder = dir.path().join("dist");
    let write = |content: Content| {
        let mut entries = Entries::default();
        entries.add("file", content).unwrap();
        dist::write(&folder, &[("a.nupkg".into(), entries)], 0, 2, &|_| ())
    };
    let good = write(Content::Bytes(vec![1])).unwrap().archives.remove(0);
    assert!(write(Content::Binary(dir.path().join("gone"))).is_err());
    assert_eq!(dist::listed(&folder)["a.nupkg"], super::sha256(&good.path).unwrap());
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
}
