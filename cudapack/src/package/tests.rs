//! The entry list, versions, and archives read back by their formats' own readers.

use std::io::Read;

use super::release::{Release, normalize};
use super::{Content, Entries, dist, nupkg};

/// A list with the entry by which cudapack knows its own packages.
fn marked() -> Entries {
    let mut entries = Entries::default();
    entries.add(nupkg::PROPERTIES, Vec::new()).unwrap();
    entries
}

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
fn a_licence_is_an_expression_only_where_nuget_org_takes_one() {
    let notice = ("licenses/NOTICE.txt", "https://aka.ms/deprecateLicenseUrl");
    for (written, (text, url)) in [
        ("MIT/Apache-2.0", ("MIT OR Apache-2.0", "org/MIT%20OR%20Apache-2.0")),
        (
            "(MIT or ISC) and MPL-1.1+",
            ("(MIT OR ISC) AND MPL-1.1+", "/(MIT%20OR%20ISC)%20AND%20MPL-1.1+"),
        ),
        ("Apache-2.0 WITH LLVM-exception", ("LLVM-exception", "%20WITH%20LLVM-exception")),
        ("Proprietary", notice),
        ("LicenseRef-Acme", notice),
        ("MIT OR BUSL-1.1", notice),
        ("GPL-3.0", notice),
    ] {
        let mut release = Release { id: "Demo".into(), ..Release::default() };
        release.metadata.license = Some(written.into());
        let entries = nupkg::entries(&release, &release.identity(None).unwrap()).unwrap();
        let Some((_, Content::Bytes(nuspec))) = entries.iter().find(|e| e.0 == "Demo.nuspec")
        else {
            panic!("there is no nuspec");
        };
        let nuspec = String::from_utf8_lossy(nuspec).replace("&#x2f;", "/");
        let parts = [format!("{text}</license>"), format!("{url}</licenseUrl>")];
        assert!(parts.iter().all(|part| nuspec.contains(part)), "{written}: {nuspec}");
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
    let mut entries = marked();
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
    let mut members = tar
        .entries()
        .unwrap()
        .map(Result::unwrap)
        .filter(|member| !member.path_bytes().ends_with(b".psmdcp"));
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
        let mut entries = marked();
        entries.add("file", content).unwrap();
        dist::write(&folder, &[("a.nupkg".into(), entries)], 0, 2, &|_| ())
    };
    let good = write(Content::Bytes(vec![1])).unwrap().archives.remove(0);
    assert!(write(Content::Binary(dir.path().join("gone"))).is_err());
    let sums = std::fs::read_to_string(folder.join(dist::SUMS)).unwrap();
    assert_eq!(sums, format!("{}  a.nupkg\n", super::sha256(&good.path).unwrap()));
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn only_cudapacks_own_archives_are_replaced_or_removed() {
    let dir = tempfile::tempdir().unwrap();
    let folder = dir.path().join("dist");
    let write =
        |name: &str, entries| dist::write(&folder, &[(name.into(), entries)], 0, 1, &|_| ());
    let mut signed = marked();
    signed.add(".signature.p7s", Vec::new()).unwrap();
    write("signed.nupkg", signed).unwrap();
    write("other.nupkg", Entries::default()).unwrap();
    std::fs::write(folder.join("unlisted.tar.gz"), "theirs").unwrap();
    for name in ["signed.nupkg", "other.nupkg", "unlisted.tar.gz"] {
        let before = std::fs::read(folder.join(name)).unwrap();
        assert!(write(name, marked()).unwrap_err().message.contains("is in the way"), "{name}");
        assert_eq!(std::fs::read(folder.join(name)).unwrap(), before);
    }

    let sums = || std::fs::read_to_string(folder.join(dist::SUMS)).unwrap();
    let theirs = format!("{} *unlisted.tar.gz\n", "0".repeat(64));
    std::fs::write(folder.join(dist::SUMS), sums() + &theirs).unwrap();
    for name in ["own.nupkg", "own.tar.gz"] {
        write(name, marked()).unwrap();
        std::fs::write(folder.join(name), "damaged").unwrap();
        write(name, marked()).unwrap();
    }
    assert!(sums().ends_with(&theirs) && sums().lines().count() == 5, "{}", sums());
    assert_eq!(dist::own_files(&folder), ["own.nupkg", "own.tar.gz"].map(|name| folder.join(name)));
}
