//! Manifests that say the same thing give the same library, byte for byte.

use crate::support::Sandbox;

const SOURCE: &str = r#"#include "factor.h"
__global__ void scale(float* values) { values[threadIdx.x] *= FACTOR; }
"#;
const CLEAN: &str = r#"name = "demo"
cuda = "12.9"
glibc = "2.17"
std = "c++17"
sources = ["Src/*.cu"]
include = ["Inc/Detail"]
arch = ["75", "86"]
"#;
const WINDOWS: &str = "\u{feff}name = 'demo'\r\ncuda = 12.9\r\nglibc = 2.17\r\nstd = 17\r\n\
                       sources = '.\\src\\*.CU'\r\ninclude = 'inc\\detail\\'\r\narch = [8.6, 75]\r\n";

#[test]
fn every_spelling_of_the_manifest_gives_the_same_library() {
    let project =
        Sandbox::new(&[("Src/k.cu", SOURCE), ("Inc/Detail/factor.h", "#define FACTOR 3")]);
    let library = |file: &str, manifest: &str| {
        project.write(file, manifest);
        let bytes = project.build(&[]).bytes();
        std::fs::remove_file(project.root.join(file)).unwrap();
        std::fs::remove_dir_all(project.root.join("target")).unwrap();
        bytes
    };
    let with_arch = |arch| library("cudapack.toml", &CLEAN.replace(r#"["75", "86"]"#, arch));

    let expected = library("cudapack.toml", CLEAN);
    assert!(library("cudapack.toml", WINDOWS) == expected);
    let package = format!("[package]\nname = 'demo'\n[package.metadata.cudapack]\n{CLEAN}");
    assert!(library("Cargo.toml", &package) == expected);
    for arch in [
        "[75, 86]",
        "['7.5', '8.6']",
        "['sm_86', 'sm_75']",
        "['75-real', '86-real']",
        "'75;86'",
        "'7.5 8.6+PTX'",
        "'sm_75, sm_86, compute_86'",
    ] {
        assert!(with_arch(arch) == expected, "{arch}");
    }
    assert!(with_arch("75") != expected);
}
