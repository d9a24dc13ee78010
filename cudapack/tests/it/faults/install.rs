//! Installs that are interrupted, from a mirror that the test writes.

use std::io::{Cursor, Write};
use std::path::Path;
use std::time::Instant;

use cudapack::package::sha256;
use cudapack::toolchain::managed::PLATFORM;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

use super::processes::Running;
use super::{Tree, remove, rounds, tree};
use crate::support::{KERNEL, Sandbox, toolchain};

const INSTALL: [&str; 3] = ["toolchain", "install", "-lcurand"];

fn tar_zst(files: &[(String, String)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    compress_to_vec(&tar.into_inner().unwrap()[..], CompressionLevel::Uncompressed)
}

/// Writes a conda package of `count` headers, and returns its entry in the channel's index.
fn package(folder: &Path, name: &str, count: usize) -> (String, Value) {
    let header = |n| (format!("include/{name}/{n}.h"), format!("// {n}\n").repeat(300));
    let headers: Vec<_> = (0..count).map(header).collect();
    let listed = headers.iter().map(
        |(path, text)| json!({ "_path": path, "path_type": "hardlink", "size_in_bytes": text.len() }),
    );
    let paths = json!({ "paths_version": 1, "paths": listed.collect::<Vec<_>>() });
    let mut record = json!({
        "name": name, "version": "12.9", "build": "0", "build_number": 0, "subdir": PLATFORM,
    });
    let info = [("index", &record), ("paths", &paths)]
        .map(|(file, json)| (format!("info/{file}.json"), json.to_string()));

    let stem = format!("{name}-12.9-0");
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (part, files) in [("info", &info[..]), ("pkg", &headers)] {
        zip.start_file(format!("{part}-{stem}.tar.zst"), stored).unwrap();
        zip.write_all(&tar_zst(files)).unwrap();
    }
    let (file, bytes) = (format!("{stem}.conda"), zip.finish().unwrap().into_inner());
    cudapack::fs::write(&folder.join(&file), &bytes).unwrap();
    record["size"] = bytes.len().into();
    record["sha256"] = sha256(&folder.join(&file)).unwrap().into();
    (file, record)
}

fn write_mirror(mirror: &Path) {
    let packages = [("cuda-version", 1), ("libcurand-dev", 200)]
        .map(|(name, count)| package(&mirror.join(PLATFORM), name, count));
    for (subdir, packages) in [(PLATFORM, &packages[..]), ("noarch", &[])] {
        let packages = serde_json::Map::from_iter(packages.iter().cloned());
        let index = json!({ "packages": {}, "packages.conda": packages });
        cudapack::fs::write(&mirror.join(subdir).join("repodata.json"), index.to_string()).unwrap();
    }
}

#[test]
fn an_interrupted_install_is_finished_by_the_next() {
    let (tools, mut project) = (toolchain("12.9"), Sandbox::quick("", &[("k.cu", KERNEL)]));
    let [home, mirror] = ["home", "mirror"].map(|name| project.dir.path().join(name));
    write_mirror(&mirror);
    for (name, path) in [
        ("CUDAPACK_HOME", &home),
        ("CUDAPACK_MIRROR", &mirror),
        ("CUDAPACK_NVCC", &tools.nvcc),
        ("CUDAPACK_HOST_CXX", &tools.host.cxx),
    ] {
        project.env.insert(name.into(), path.display().to_string());
    }
    let headers = home.join("toolchains/libcurand-dev-12.9/include");
    let install = || -> Tree {
        let outcome = project.run(&INSTALL);
        assert!(outcome.ok, "{}", outcome.said());
        tree(&headers)
    };
    let clean = install();
    assert_eq!(clean.len(), 201);
    remove(&home);
    let start = Instant::now();
    install();
    let mut span = start.elapsed();

    rounds("interrupt in Install", 6, |rng| {
        remove(&home);
        let struck = Running::start(&project, &INSTALL).interrupt(&mut span, rng);
        assert!(!headers.exists() || tree(&headers) == clean);
        assert!(install() == clean);
        struck
    });
}
