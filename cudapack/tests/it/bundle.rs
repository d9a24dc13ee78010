//! Dependencies: what is bundled, how it is repaired, and what the audit refuses.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use cudapack::bundle::{self, Library, Repair};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{KERNEL, Sandbox, stdout};
use crate::vendor::{names, readelf};

const SOURCE_ONLY: &str = "[nuget]\nbindings = \"source\"\n";
const FAILURE: &str = r#"#include <exception>
struct __attribute__((visibility("default"))) Failure : std::exception { int code; };
"#;

#[test]
fn a_chain_with_absolute_paths_loads_without_its_originals_and_exceptions_cross_it() {
    let own = format!(
        r#"{FAILURE}#include <iostream>
        int first(int);
        static int quiet(int x) noexcept {{ return x ? first(x) : 0; }}
        extern "C" int caught() {{
            std::cout << std::flush;
            try {{
                first(0);
            }} catch (const Failure& failure) {{
                return std::uncaught_exception() ? -1 : failure.code + quiet(1);
            }}
            return -2;
        }}"#
    );
    let settings = format!(
        "sources = [\"own.cpp\"]\nlibs = [\"first\"]\nlib-dirs = [\"v/a/lib\"]\n{SOURCE_ONLY}"
    );
    let project = Sandbox::quick(&settings, &[("own.cpp", &own), ("v/c/LICENSE", "Third's terms")]);
    let third = |code: i32| {
        // The linker stores the name `lib` inside the path, which ends with it.
        let source = format!(
            r#"{FAILURE}extern "C" int lib() {{ return 100; }}
            int third(int x) {{ if (x) return lib(); Failure f; f.code = {code}; throw f; }}"#
        );
        project.cxx_library(
            "v/c/lib/libthird.so.3",
            &source,
            "-Wl,-soname,libthird.so.3,-rpath,/nowhere/lib -fno-sized-deallocation",
        )
    };
    third(5);
    let runpath = "-Wl,--enable-new-dtags,-rpath";
    project.cxx_library(
        "v/b/lib/libsecond.so",
        "int third(int); int second(int x) { return third(x); }",
        &format!("@/v/c/lib/libthird.so.3 {runpath},@/v/c/lib"),
    );
    // Its SONAME is the name of no file, as in many a vendor's folder.
    project.cxx_library(
        "v/a/lib/libfirst.so",
        "int second(int); int first(int x) { return second(x); }",
        &format!("-Wl,-soname,libfirst.so.1 -L@/v/b/lib -lsecond {runpath},@/v/b/lib"),
    );

    let built = project.build(&[]);
    assert_eq!(project.load(built.library(), "caught"), "105");
    let deepest = built.library().with_file_name("libthird.so.3");
    let inode = deepest.metadata().unwrap().ino();
    project.edit("own.cpp", "-2", "-3");
    let edited = project.build(&[]);
    assert_eq!((edited.ran("link"), deepest.metadata().unwrap().ino()), (1, inode));
    assert!(!edited.said().contains("libthird"), "{}", edited.said());
    std::fs::write(&deepest, "damaged").unwrap();
    assert_eq!(project.load(project.build(&[]).library(), "caught"), "105");

    // With a libstdc++ of its own, the count of exceptions in flight goes wrong.
    let private = "[link]\n\"stdc++\" = \"static\"\n[nuget]";
    project.edit("cudapack.toml", "[nuget]", private);
    assert_eq!(project.load(project.build(&[]).library(), "caught"), "-1");
    project.edit("cudapack.toml", private, "[nuget]");

    let original = std::fs::read(third(7)).unwrap();
    let packed = project.pack(&[]);
    assert!(
        packed.said.contains("no licence notice was found for libsecond.so"),
        "{}",
        packed.said
    );
    assert_eq!(std::fs::read(project.root.join("v/c/lib/libthird.so.3")).unwrap(), original);
    let unpacked = project.untar(&packed.archives[1]);
    assert!(project.run(&["inspect".as_ref(), packed.archives[0].as_os_str()]).ok);
    std::fs::remove_dir_all(&project.root).unwrap();

    assert_eq!(project.load(&unpacked.join("lib/libdemo.so"), "caught"), "107");
    let libraries = ["libdemo.so", "libfirst.so.1", "libsecond.so", "libthird.so.3"];
    assert_eq!(names(&unpacked.join("lib")), [&["cmake"], &libraries[..], &["pkgconfig"]].concat());
    for library in libraries.map(|name| unpacked.join("lib").join(name)) {
        let text = readelf("-a", &library);
        assert!(text.contains("rpath: [$ORIGIN]") && !text.contains("RUNPATH"), "{text}");
        let bytes = String::from_utf8_lossy(&std::fs::read(library).unwrap()).into_owned();
        assert!(!bytes.contains(project.root.to_str().unwrap()));
    }
    let notice = std::fs::read_to_string(unpacked.join("licenses/libthird.so.3/LICENSE"));
    assert_eq!(notice.unwrap(), "Third's terms");
}

#[test]
fn a_prebuilt_library_gets_paths_that_it_never_had_and_a_cycle_is_no_trouble() {
    let project = Sandbox::new(&[]);
    let (even, odd) = (
        "int odd(int); int even(int n) { return n ? odd(n - 1) : 1; }",
        "int even(int); int odd(int n) { return n ? even(n - 1) : 0; }",
    );
    project.write("versions.map", "PARITY_1 { global: *; };");
    project.c_library("deps/libodd.so", odd, "");
    // Without a SONAME, it is needed by its whole path.
    project.c_library(
        "deps/libeven.so",
        even,
        "-L@/deps -lodd -Wl,--version-script=@/versions.map",
    );
    project.c_library("deps/libodd.so", odd, "-L@/deps -leven");
    let own = "int even(int); static char zeros[1 << 20]; int answer() { return even(10) + zeros[9] + 41; }";
    let flags = "@/deps/libeven.so -Wl,-soname,libmy-parity.so.2,--spare-dynamic-tags=1";
    project.c_library("build/libmy-parity.so.2.0", own, flags);

    let packed = project.pack(&["--prebuilt", "build/libmy-parity.so.2.0"]);
    assert!(
        packed.said.contains("no bindings: the library has no debug information"),
        "{}",
        packed.said
    );
    let library = project.untar(&packed.archives[1]).join("lib/libmy_parity.so");
    std::fs::remove_dir_all(&project.root).unwrap();
    assert_eq!(project.load(&library, "answer"), "42");
    assert_eq!(
        project.load(&library.with_file_name("libodd.so"), "nothing").split(": ").nth(1),
        Some("undefined symbol")
    );
    let text = readelf("-a", &library);
    for expected in ["soname: [libmy_parity.so]", "library: [libeven.so]", "File: libeven.so"] {
        assert!(text.contains(expected), "{expected} in {text}");
    }
}

#[test]
fn link_chooses_for_each_library() {
    let own =
        format!("{KERNEL}extern \"C\" int base(); extern \"C\" int sum() {{ return base() + 1; }}");
    let project = Sandbox::quick(
        "libs = [\"base\"]\nlib-dirs = [\"v\"]\n[link]\nbase = \"static\"\n",
        &[("own.cu", &own)],
    );
    project.c_library("v/libbase.so", "int base() { return 10; }", "");
    assert!(project.fails(&["build"]).contains("add the folder of its static form"));
    project.c_library("v/base.o", "int base() { return 20; }", "-c");
    stdout(
        Command::new("ar").args(["rc", "libbase.a", "base.o"]).current_dir(project.root.join("v")),
    );

    let mut last = "base = \"static\"";
    for (setting, files, expected) in [
        ("base = \"static\"", &["libdemo.so"][..], "21"),
        ("base = \"system\"", &["libdemo.so"], "libbase.so: cannot open shared object file"),
        (
            "cudart = \"bundle\"\nbsae = \"system\"",
            &["libbase.so", "libcudart.so.12", "libdemo.so"],
            "11",
        ),
    ] {
        project.edit("cudapack.toml", std::mem::replace(&mut last, setting), setting);
        let built = project.build(&[]);
        assert_eq!(names(built.library().parent().unwrap()), files);
        assert!(project.load(built.library(), "sum").starts_with(expected), "{setting}");
        assert_eq!(
            built.said().contains("and libbase.so, for GPUs"),
            setting == "base = \"system\""
        );
        assert_eq!(built.said().contains("`bsae`, which nothing uses"), setting.contains("bsae"));
    }
}

#[test]
fn the_driver_is_linked_only_for_code_that_calls_it_and_libatomic_travels() {
    let source = "#include <cuda.h>\nstruct Wide { long a, b, c; } wide, copy;\n\
        extern \"C\" int version() { __atomic_load(&wide, &copy, 5); return CUDA_VERSION; }";
    let project = Sandbox::quick("libs = [\"atomic\"]", &[("own.cpp", source)]);
    let built = project.build(&[]);
    assert_eq!(names(built.library().parent().unwrap()), ["libatomic.so.1", "libdemo.so"]);
    assert!(!readelf("-d", built.library()).contains("libcuda.so"));
    assert_eq!(project.load(built.library(), "version"), "12090");

    project.edit("own.cpp", "return CUDA_VERSION", "return cuInit(0)");
    let built = project.build(&[]);
    assert!(readelf("-d", built.library()).contains("[libcuda.so.1]"));
    assert_eq!(names(built.library().parent().unwrap()).len(), 2);
}

#[test]
fn what_would_not_load_is_refused_by_name_and_nothing_is_written() {
    let project = Sandbox::new(&[("cudapack.toml", "glibc = \"2.17\"")]);
    let refusal = || {
        let said = project.fails(&["pack", "--prebuilt", "libtop.so"]);
        assert_eq!(names(&project.root.join("target/cudapack")), [".state"], "{said}");
        said
    };
    let expect = |parts: &[&str]| {
        let said = refusal();
        assert!(parts.iter().all(|part| said.contains(part)), "{parts:?} in {said}");
    };
    let plain = "int dep() { return 1; }";
    let dep = project.c_library("a/libdep.so", plain, "");
    let good = std::fs::read(&dep).unwrap();
    let top = "int dep(); int top() { return dep(); }";
    project.c_library("libtop.so", top, "-L@/a -ldep -Wl,-rpath,@/a");

    let recent = "long getrandom(); int dep() { return getrandom(0, 0, 0); }";
    project.c_library("a/libdep.so", recent, "");
    expect(&["libdep.so would not load on a system with glibc 2.17", "getrandom@GLIBC_2.25"]);
    project.write("z.map", "ZLIB_1.2.9 { global: *; };");
    project.c_library(
        "z/libz.so.1",
        "int newer;",
        "-Wl,-soname,libz.so.1,--version-script=@/z.map",
    );
    let zipper = "extern int newer; int dep() { return newer; }";
    project.c_library("a/libdep.so", zipper, "@/z/libz.so.1");
    expect(&["libdep.so would not load on a system with glibc 2.17", "newer@ZLIB_1.2.9"]);
    project.c_library("a/libdep.so", "int other;", "");
    expect(&["libtop.so uses dep, which none of its libraries defines"]);
    project.write("a/libdep.so", &good[..good.len() / 2]);
    expect(&["cannot bundle libdep.so, which libtop.so needs", "truncated or damaged"]);
    project.write("a/libdep.so", "MZ and so on");
    expect(&["a Windows DLL"]);
    project.write("a/libdep.so", [&good[..18], &[243, 0], &good[20..]].concat());
    expect(&["libdep.so is built for another processor"]);
    std::fs::remove_file(&dep).unwrap();
    expect(&["libtop.so needs libdep.so, which was not found", "`dep = \"system\"`"]);

    project.write("a/libdep.so", &good);
    project.c_library("b/libdep.so", "int dep() { return 2; }", "");
    project.c_library("a/libmid.so", top, "-L@/b -ldep -Wl,--enable-new-dtags,-rpath,@/b");
    project.c_library("libtop.so", top, "-L@/a -ldep -lmid -Wl,-rpath,@/a");
    expect(&[
        "two different libraries are both called libdep.so",
        "b/libdep.so, which libmid.so uses",
    ]);

    // A stub is never taken for the library, and the driver is left to the machine.
    project.c_library("stubs/libdep.so", plain, "");
    project.c_library("a/libcuda.so.1", "int cuInit;", "-Wl,-soname,libcuda.so.1");
    project.c_library("libtop.so", top, "-L@/stubs -ldep @/a/libcuda.so.1 -Wl,-rpath,@/stubs");
    expect(&["needs libdep.so, which was not found"]);
    project.pack(&["--prebuilt", "libtop.so", "-L", "a"]);
    let native = project.root.join("target/cudapack/release/runtimes");
    assert_eq!(names(&native.join(&names(&native)[0]).join("native")), ["libdep.so", "libtop.so"]);
}

#[test]
fn no_damage_to_a_library_causes_a_panic() {
    let project = Sandbox::new(&[]);
    let source = "int puts(const char*); int f() { return puts(\"\"); }";
    let flags = "-g -Wl,-z,noseparate-code,-z,norelro,-rpath,/opt/vendor/lib";
    let good = std::fs::read(project.c_library("libgood.so", source, flags)).unwrap();
    let [copy, stripped, symbols] = ["copy", "stripped", "symbols"].map(|f| project.root.join(f));
    let edits = prop::collection::vec((0..good.len(), prop_oneof![Just(0xff), any::<u8>()]), 1..12);
    let config = Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let repaired = std::cell::Cell::new(0);
    let test = |edits: Vec<(usize, u8)>| {
        let mut bytes = good.clone();
        edits.iter().for_each(|(at, byte)| bytes[*at] = *byte);
        std::fs::write(&copy, &bytes).unwrap();
        if let Ok(library) = Library::read("libgood.so", &copy) {
            bundle::audit(std::slice::from_ref(&library), &|_| false, "2.17".parse().ok());
            _ = bundle::strip(&bytes, &stripped, Some(&symbols));
            let soname = edits.len().is_multiple_of(2).then(|| "libother.so".to_owned());
            let result = bundle::repair(&library, &Repair { soname, ..Repair::default() });
            repaired.set(repaired.get() + usize::from(result.is_ok()));
        }
        Ok(())
    };
    TestRunner::new(config).run(&edits, test).unwrap();
    assert!((100..1500).contains(&repaired.get()), "{}", repaired.get());
}

#[test]
fn what_nvrtc_opens_while_it_runs_travels_with_it() {
    let source = r#"#include <nvrtc.h>
        extern "C" int compile() {
            nvrtcProgram program;
            nvrtcCreateProgram(&program, "__global__ void k(float* x) { *x = sinf(*x); }", "k.cu", 0, 0, 0);
            return nvrtcCompileProgram(program, 0, 0);
        }"#;
    let project = Sandbox::quick("libs = [\"nvrtc\"]", &[("own.cpp", source)]);
    let built = project.build(&[]);
    let builtins = built.library().with_file_name("libnvrtc-builtins.so.12.9");
    assert_eq!(project.load(built.library(), "compile"), "0");
    std::fs::remove_file(builtins).unwrap();
    assert_ne!(project.load(built.library(), "compile"), "0");
    assert!(!project.run(&["inspect".as_ref(), built.library().as_os_str()]).ok);
}

#[test]
fn every_cublaslt_takes_along_the_nvrtc_that_it_names() {
    let project = Sandbox::new(&[]);
    let opener = "const char* opens() { return \"libnvrtc.so.13\"; }";
    project.c_library("v/libcublasLt.so.13", opener, "-Wl,-soname,libcublasLt.so.13");
    project.c_library("v/libnvrtc.so.13", "int compiler;", "");
    project.c_library("libtop.so", "int top;", "@/v/libcublasLt.so.13 -Wl,-rpath,@/v");
    let packed = project.pack(&["--prebuilt", "libtop.so"]);
    assert!(project.untar(&packed.archives[1]).join("lib/libnvrtc.so.13").is_file());
}
