//! What a build makes from sound projects.

use std::process::Command;

use crate::support::{KERNEL, Sandbox, stdout};

#[test]
fn one_file_with_no_manifest_gives_a_fat_library_that_exports_its_api_alone() {
    let source = format!(
        "#include <string>\n{KERNEL}int helper() {{ return std::to_string(7).size(); }}\n\
         static __global__ void hidden() {{}}\nint main() {{ hidden<<<1, 1>>>(); return helper(); }}\n"
    );
    let project = Sandbox::new(&[("kernel.cu", &source)]);
    let built = project.build(&["kernel.cu"]);
    let library =
        project.root.join("target/cudapack/release/runtimes/linux-x64/native/libkernel.so");
    assert_eq!(built.library(), library);
    assert_eq!(built.call("answer"), 42);

    let known = &built.of_kind("built").next().unwrap()["toolchain"]["archs"];
    let has = |arch: &u64| known.as_array().unwrap().iter().any(|known| known["number"] == *arch);
    let defaults = [60, 70, 75, 80, 86, 89, 90, 100, 120].into_iter().filter(has);
    let mut expected: Vec<_> = defaults.map(|arch| format!("{arch}.cubin")).collect();
    expected.push(expected.last().unwrap().replace("cubin", "ptx"));
    let listing = built.cuobjdump(&["-lelf"]) + &built.cuobjdump(&["-lptx"]);
    assert_eq!(
        listing.lines().filter_map(|line| Some(line.split_once(".sm_")?.1)).collect::<Vec<_>>(),
        expected
    );

    let symbols = stdout(Command::new("nm").args(["-D", "--defined-only", "-j"]).arg(&library));
    let api: Vec<_> =
        symbols.lines().filter(|name| !name.starts_with("kernel_cudapack_")).collect();
    assert_eq!(api, ["_Z5scalePf", "answer"]);

    let headers = stdout(Command::new("readelf").args(["-dlW"]).arg(&library));
    assert!(
        headers.contains("soname: [libkernel.so]") && headers.contains("rpath: [$ORIGIN]"),
        "{headers}"
    );
    assert!(!headers.contains("libstdc++") && !headers.contains("libcudart"), "{headers}");
    assert!(
        headers.lines().any(|line| line.contains("GNU_STACK") && line.contains(" RW ")),
        "{headers}"
    );
}

#[test]
fn languages_mix_and_names_stay_names() {
    let part = |n: u32| {
        format!(
            "namespace {{ __global__ void k() {{}} }}\nint part{n}() {{ if (!k) k<<<1, 1>>>(); return {n}; }}\n"
        )
    };
    let mut project = Sandbox::quick(
        "include = [\"in c,$x'\"]\ndefines = ['TEXT=\"a, $(b) `c`\"']\n",
        &[
            ("a/same.cu", &part(1)),
            ("b c,$(x)'/same.cu", &part(20)),
            (
                "-dash.cu",
                "#include \"piece.cu\"\n#include <h.h>\nint part3() { return piece() + H + sizeof TEXT; }",
            ),
            ("piece.cu", "static int piece() { return sizeof(dim3) * NEEDS_ITS_INCLUDER; }"),
            ("in c,$x'/h.h", "#define H 300"),
            ("plain.c", "int from_c(void) { int class = 4000; return class; }"),
            (
                "sum.cpp",
                "#include <cuda_runtime.h>\nint part1(), part20(), part3(); extern \"C\" int from_c();\n\
                extern \"C\" int sum() { return part1() + part20() + part3() + from_c(); }",
            ),
        ],
    );
    project.edit("-dash.cu", "#include \"piece", "#define NEEDS_ITS_INCLUDER 0\n#include \"piece");
    let moved = project.dir.path().join("o'dd $(name), é");
    std::fs::rename(std::mem::replace(&mut project.root, moved.clone()), moved).unwrap();
    let built = project.build(&[]);
    assert_eq!(built.call("sum"), 4321 + 12);
    assert!(!built.compiled().contains(&"piece.cu"));
}

#[test]
fn the_same_sources_give_the_same_bytes_in_any_folder() {
    let source = "#include <cassert>\nnamespace { __global__ void k(int* p) { assert(*p); } }\n\
        extern \"C\" const char* run() { k<<<1, 1>>>(0); return __FILE__ __DATE__ __TIME__ __TIMESTAMP__; }";
    let build = |args: &[&str]| {
        Sandbox::quick("nvcc-flags = [\"-lineinfo\"]", &[("src/k.cu", source)]).build(args).bytes()
    };
    assert!(build(&[]) == build(&["-j1"]));
    assert!(build(&["--debug"]) == build(&["--debug"]));
}

#[test]
fn a_warning_appears_once_with_the_users_path_and_again_from_the_cache() {
    let project = Sandbox::quick(
        "",
        &[("src/k.cu", &format!("{KERNEL}__global__ void w() {{ int idle; }}"))],
    );
    let warnings = || {
        project
            .build(&["--arch", "75,90,120"])
            .said()
            .matches("src/k.cu(4): warning #177-D")
            .count()
    };
    assert_eq!((warnings(), warnings()), (1, 1));
    std::fs::remove_dir_all(project.root.join("target")).unwrap();
    assert_eq!(warnings(), 1);

    let outside = project
        .command()
        .current_dir(project.dir.path())
        .args(["build", "project"])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&outside.stderr).contains("\nproject/src/k.cu(4): warning"));
}

#[test]
fn code_for_some_architectures_builds_by_default_and_fails_when_they_are_named() {
    let source = "__global__ void dot(int* p) { *p = __dp4a(p[1], p[2], 0); }";
    let project =
        Sandbox::new(&[("cudapack.toml", "name = \"dot\"\ncuda = \"12.9\""), ("dot.cu", source)]);
    let built = project.build(&[]);
    let said = built.said();
    assert!(
        said.contains("dot.cu cannot be compiled for sm_60") && said.contains("P100"),
        "{said}"
    );
    assert!(
        said.contains(r#"arch = ["70", "75", "80", "86", "89", "90", "100", "120"]"#),
        "{said}"
    );
    assert_eq!(built.cuobjdump(&["-lelf"]).lines().count(), 8);

    let said = project.fails(&["build", "--arch", "60,75"]);
    assert!(
        said.contains("dot.cu(1): error")
            && said.contains("for sm_60")
            && said.contains(r#"arch = ["75"]"#),
        "{said}"
    );
}

#[test]
fn an_unfamiliar_plan_goes_through_plain_nvcc_and_says_so() {
    let settings = "nvcc-flags = [\"-lineinfo\", \"-src-in-ptx\"]\ndefines = ['TEXT=\"a,$b\"']";
    let source = "#include \"n.h\"\n__global__ void k() {}\nextern \"C\" int n() { return N + sizeof TEXT; }";
    let project = Sandbox::quick(settings, &[("k.cu", source), ("n.h", "#define N 10")]);
    let built = project.build(&[]);
    assert!(built.said().contains("k.cu goes through plain nvcc"), "{}", built.said());
    assert_eq!((built.ran("nvcc"), built.ran("cicc"), built.call("n")), (1, 0, 15));
    project.edit("n.h", "10", "20");
    assert_eq!(project.build(&[]).call("n"), 25);
}

#[test]
fn an_nvidia_library_is_inferred_from_its_header() {
    let source = "#include <cufft.h>\nextern \"C\" int version() { int v = 0; cufftGetVersion(&v); return v; }";
    let project = Sandbox::quick("[link]\ncufft = \"system\"", &[("fft.cu", source)]);
    assert!(
        stdout(Command::new("readelf").arg("-d").arg(project.build(&[]).library()))
            .contains("[libcufft.so.")
    );
    assert_eq!(project.build(&[]).ran_in_all(), 0);
}
