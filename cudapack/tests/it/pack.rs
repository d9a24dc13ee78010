//! `pack` and `clean`: the same bytes every time, and a `dist` folder that stays true.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{KERNEL, Sandbox, stdout};
use crate::vendor::{names, readelf};

const SOURCE_ONLY: &str = "[nuget]\nbindings = \"source\"\n";

fn contents(files: &[PathBuf]) -> Vec<(String, Vec<u8>)> {
    let read = |file: &PathBuf| {
        (file.file_name().unwrap().display().to_string(), std::fs::read(file).unwrap())
    };
    files.iter().map(read).collect()
}

#[test]
fn a_release_is_the_same_anywhere_and_its_symbols_fit_its_library() {
    let source =
        format!("#include <iostream>\n{KERNEL}extern \"C\" void greet() {{ std::cout << 1; }}");
    let [here, there] = [(); 2].map(|()| Sandbox::quick(SOURCE_ONLY, &[("k.cu", &source)]));
    let built = here.build(&[]).bytes();
    let packed = here.pack(&["-j1"]);
    assert!(contents(&packed.archives) == contents(&there.pack(&["-j5"]).archives));
    let library = here.untar(&packed.archives[1]).join("lib/libdemo.so");
    assert!(std::fs::read(&library).unwrap() == built);

    let notes = readelf("-n", &library);
    let id = &notes.split_once("Build ID: ").unwrap().1[..40];
    let symbols = here.untar(&packed.archives[2]).join(format!("{}/{}.debug", &id[..2], &id[2..]));
    assert!(readelf("-n", &symbols).contains(id) && !readelf("-S", &library).contains("symtab"));
    let exports = readelf("--dyn-syms", &library);
    let address =
        exports.lines().find(|line| line.ends_with(" answer")).unwrap().split_whitespace().nth(1);
    let place =
        stdout(Command::new("addr2line").args(["-s", "-f", "-e"]).arg(symbols).args(address));
    assert_eq!(place, "answer\nk.cu:4\n");

    // A version that comes from the content follows it, and replaces the one before.
    let dist = here.root.join("target/cudapack/dist");
    assert!(packed.version.starts_with("0.0.0-dev-"));
    here.edit("k.cu", "42", "43");
    here.write("target/cudapack/.cudapack-partial-killed/Demo.nupkg", "");
    let changed = here.pack(&[]);
    assert!(!dist.with_file_name(".cudapack-partial-killed").exists());
    assert_ne!(changed.version, packed.version);
    assert_eq!(names(&dist).len(), 4);
    here.edit("cudapack.toml", "[nuget]", "version = \"01.2+cu12\"\n[nuget]");
    assert_eq!(here.pack(&[]).archives[0], dist.join("Demo.1.2.0.nupkg"));
    let checked = stdout(Command::new("sha256sum").args(["-c", "SHA256SUMS"]).current_dir(&dist));
    assert_eq!(checked.matches(": OK").count(), 6);

    here.write("target/cudapack/dist/Theirs.1.0.0.nupkg", "theirs");
    here.write("target/cudapack/release/notes.txt", "theirs");
    assert!(here.run(&["clean"]).ok && there.run(&["clean"]).ok);
    assert_eq!(names(&here.root.join("target/cudapack")), ["dist", "release"]);
    assert_eq!(
        [names(&dist), names(&dist.with_file_name("release"))],
        [["Theirs.1.0.0.nupkg"], ["notes.txt"]]
    );
    assert_eq!(names(&there.root.join("target")), [""; 0]);
    there.write("cudapack/dist/SHA256SUMS", "a folder that only has cudapack's name");
    std::fs::write(there.dir.path().join("cache/theirs"), "").unwrap();
    assert!(there.run(&["clean", "--target-dir", "."]).ok && there.run(&["clean", "--cache"]).ok);
    assert_eq!(
        [names(&there.root.join("cudapack/dist")), names(&there.dir.path().join("cache"))],
        [["SHA256SUMS"], ["theirs"]]
    );
}

#[test]
fn a_release_never_loses_a_gpu_unasked() {
    let source = "__global__ void wide(int* to) {\n#if __CUDA_ARCH__ && __CUDA_ARCH__ < 1200\n#error too old\n#endif\n}";
    let project =
        Sandbox::new(&[("k.cu", source), ("cudapack.toml", "cuda = \"12.9\"\nglibc = \"2.17\"")]);
    let said = project.fails(&["pack"]);
    assert!(
        said.contains("this release would lack sm_60") && said.contains("`arch = [\"120\"]`"),
        "{said}"
    );
    assert!(!project.root.join("target/cudapack/dist").exists());
}

#[test]
fn metadata_that_no_package_can_hold_is_refused_and_the_rest_is_kept() {
    let mut project = Sandbox::new(&[("icon.bmp", "")]);
    project.c_library("libtiny.so", "int tiny;", "");
    let pack = ["pack", "--prebuilt", "libtiny.so"];
    for (settings, expected) in [
        (r#"description = "C:\bin""#.to_owned(), "`description` holds the control character"),
        (format!("keywords = [\"{}\"]", "k".repeat(4001)), "`keywords` is too long"),
        (format!("version = \"1.0.0-{}\"", "a".repeat(60)), "too long for NuGet"),
        ("icon = \"icon.bmp\"".into(), "PNG or JPEG"),
        ("homepage = \"example.org\"".into(), "not a URL"),
    ] {
        project.write("cudapack.toml", settings);
        let said = project.fails(&pack);
        assert!(said.contains(expected), "{said}");
        assert!(!project.root.join("target/cudapack/dist").exists());
    }

    project.write("cudapack.toml", "version = \"2.0.0\"\nlicense = \"MIT/Apache-2.0\"");
    project.env.insert("SOURCE_DATE_EPOCH".into(), "0".into());
    project.env.insert("NUGET_PACKAGES".into(), "cached".into());
    project.write("cached/tiny/2.0.0/tiny.2.0.0.nupkg", "an earlier try");
    let packed = project.pack(&pack[1..]);
    assert!(packed.said.contains("NuGet has cached another package as version 2.0.0"));
    let sbom = std::fs::read(project.untar(&packed.archives[1]).join("sbom.cdx.json")).unwrap();
    let own = &serde_json::from_slice::<Value>(&sbom).unwrap()["metadata"]["component"];
    assert_eq!(own["licenses"][0]["expression"], "MIT OR Apache-2.0");
    let mut zip = zip::ZipArchive::new(std::fs::File::open(&packed.archives[0]).unwrap()).unwrap();
    assert_eq!(zip.by_index(0).unwrap().last_modified().unwrap().year(), 1980);
}
