//! What runs again after a change: no more than is needed, and never less.

use std::fs::File;
use std::process::Command;

use crate::support::{KERNEL, Outcome, Sandbox, stdout};

fn counts(outcome: &Outcome) -> [usize; 4] {
    ["cicc", "ptxas", "host", "link"].map(|stage| outcome.ran(stage))
}

#[test]
fn each_change_reruns_only_its_own_steps() {
    let shared = "#include \"gain.h\"\n__global__ void amplify(float* p) { *p *= GAIN; }";
    let project =
        Sandbox::quick("", &[("a.cu", KERNEL), ("b.cu", shared), ("gain.h", "#define GAIN 3")]);
    let build = |args: &[&str]| project.build(args);
    assert_eq!(counts(&build(&[])), [2, 2, 2, 1]);
    assert_eq!(build(&[]).ran_in_all(), 0);

    project.edit("a.cu", "42", "43");
    let host_edit = build(&[]);
    assert_eq!((host_edit.compiled(), counts(&host_edit)), (vec!["a.cu"], [1, 0, 1, 1]));
    assert_eq!(host_edit.call("answer"), 43);

    project.edit("gain.h", "3", "5");
    let header_edit = build(&[]);
    assert_eq!((header_edit.compiled(), &counts(&header_edit)[..2]), (vec!["b.cu"], &[1, 1][..]));
    assert!(header_edit.said().contains("b.cu: gain.h changed"), "{}", header_edit.said());

    project.edit("gain.h", "5", "5 // a comment");
    assert_eq!(build(&[]).ran_in_all(), 0);
    project.edit("gain.h", "5", "3");
    assert_eq!(counts(&build(&[]))[..3], [0, 0, 0]);

    let unused_define = build(&["-DUNUSED"]);
    assert_eq!((unused_define.compiled().len(), counts(&unused_define)), (2, [0; 4]));
    project.edit("cudapack.toml", "arch", "nvcc-flags = [\"-Xptxas=-O1\"]\narch");
    assert_eq!(counts(&build(&[])), [0, 2, 0, 1]);
}

#[test]
fn another_folder_builds_from_the_cache_and_output_that_is_touched_comes_back() {
    let first = Sandbox::quick("", &[("k.cu", KERNEL)]);
    let built = first.build(&[]);
    let bytes = built.bytes();
    let mut clone = Sandbox::quick("", &[("k.cu", KERNEL)]);
    clone.env = first.env.clone();
    let cloned = clone.build(&[]);
    assert!(cloned.ran_in_all() == 0 && cloned.bytes() == bytes);

    std::fs::write(built.library(), "damaged").unwrap();
    assert!(first.build(&[]).bytes() == bytes);
}

#[test]
fn no_change_goes_unseen() {
    let source = r#"
#include <value.h>
#if __has_include("extra.h")
#include "extra.h"
#else
#define EXTRA 0
#endif
#ifndef FROM_ENV
#define FROM_ENV 0
#endif
__global__ void k() {}
extern "C" int value() {
#ifndef __CUDA_ARCH__
    return VALUE + EXTRA + FROM_ENV + 1000;
#else
    return 0;
#endif
}"#;
    let mut project = Sandbox::quick(
        "include = [\"first\", \"second\"]",
        &[("k.cu", source), ("first/other.h", "")],
    );
    project.write("second/value.h", "#define VALUE 1");
    let value = |project: &Sandbox| project.build(&[]).call("value");
    assert_eq!(value(&project), 1001);

    project.edit("k.cu", "1000", "2000");
    assert_eq!(value(&project), 2001, "an edit that only the host pass sees");

    let header = project.root.join("second/value.h");
    let modified = header.metadata().unwrap().modified().unwrap();
    project.edit("second/value.h", "1", "2");
    File::options().write(true).open(&header).unwrap().set_modified(modified).unwrap();
    assert_eq!(value(&project), 2002, "an edit that keeps size and mtime");

    project.write("first/value.h", "#define VALUE 3");
    assert_eq!(value(&project), 2003, "a header that shadows another");

    project.write("second/sub/more.h", "#define MORE 0");
    project.write("first/value.h", "#include <sub/more.h>\n#define VALUE (3 + MORE)");
    assert_eq!(value(&project), 2003);
    project.write("first/sub/more.h", "#define MORE 1");
    assert_eq!(value(&project), 2004, "a header that shadows another from a new folder");
    project.write("first/value.h", "#define VALUE 3");

    project.write("extra.h", "#define EXTRA 10");
    assert_eq!(value(&project), 2013, "a header that __has_include finds");

    project.env.insert("NVCC_APPEND_FLAGS".into(), "-DFROM_ENV=100".into());
    assert_eq!(value(&project), 2113, "flags from the environment");

    std::fs::remove_file(project.root.join("extra.h")).unwrap();
    project.write("../elsewhere/extra.h", "#define EXTRA 20");
    assert_eq!(value(&project), 2103, "a header that is gone");
    project.env.insert("CPATH".into(), project.dir.path().join("elsewhere").display().to_string());
    assert_eq!(value(&project), 2123, "a search path from the environment");
}

#[test]
fn a_replaced_or_shadowed_static_library_is_linked_again() {
    let source = "extern \"C\" int vendor();\nextern \"C\" int value() { return vendor(); }";
    let settings = "sources = [\"k.cpp\"]\nlibs = [\"vendor\"]\nlib-dirs = [\"near\", \"far\"]";
    let project =
        Sandbox::quick(settings, &[("k.cpp", source), ("near/empty", ""), ("far/empty", "")]);
    for (dir, value) in [("far", 1), ("far", 2), ("near", 3)] {
        project.write("vendor.c", format!("int vendor(void) {{ return {value}; }}"));
        stdout(Command::new("cc").args(["-c", "-fPIC", "vendor.c"]).current_dir(&project.root));
        stdout(
            Command::new("ar")
                .args(["rc", &format!("{dir}/libvendor.a"), "vendor.o"])
                .current_dir(&project.root),
        );
        assert_eq!(project.build(&[]).call("value"), value);
    }
}

#[test]
fn a_damaged_cache_is_mended() {
    let project = Sandbox::quick("", &[("k.cu", KERNEL)]);
    let bytes = project.build(&[]).bytes();
    for entry in walkdir::WalkDir::new(project.dir.path().join("cache")) {
        let path = entry.unwrap().into_path();
        let Ok(mut contents) = std::fs::read(&path) else { continue };
        // The records stay sound, so that each one leads to a damaged blob.
        if !contents.is_empty() && !contents.starts_with(b"[") && !contents.starts_with(b"{") {
            contents[0] ^= 1;
            std::fs::write(path, contents).unwrap();
        }
    }
    std::fs::remove_dir_all(project.root.join("target")).unwrap();
    assert!(project.build(&[]).bytes() == bytes);
}

#[test]
fn a_library_that_a_header_asks_for_is_remembered_only_while_it_is_needed() {
    let source = "#include <cufft.h>\n#if __has_include(<cstdio>)\n__global__ void k() {}\n#endif\n\
                  #ifdef CUFFT_VERSION\nextern \"C\" int has_cufft() { return 1; }\n\
                  #else\nextern \"C\" int has_cufft() { return 0; }\n#endif\n";
    let first = Sandbox::quick("", &[("k.cu", source)]);
    let bytes = first.build(&[]).bytes();
    let mut clone = Sandbox::quick("", &[("k.cu", source)]);
    clone.env = first.env.clone();
    let built = clone.build(&[]);
    assert_eq!((built.ran_in_all(), built.call("has_cufft")), (0, 1));
    assert!(built.bytes() == bytes);

    // From nothing, this compiles without cuFFT, so it must here too.
    let optional = "#if __has_include(<cufft.h>)\n#include <cufft.h>\n#endif";
    clone.edit("k.cu", "#include <cufft.h>", optional);
    assert_eq!(clone.build(&[]).call("has_cufft"), 0);
}

#[test]
fn a_new_copy_of_the_program_builds_from_the_cache() {
    let project = Sandbox::quick("", &[("k.cu", KERNEL)]);
    project.build(&[]);
    let (original, copy) = (project.command(), project.dir.path().join("cargo-cudapack"));
    stdout(Command::new("cp").arg(original.get_program()).arg(&copy));
    let mut build = Command::new(copy);
    build.args(["build", "--message-format=json"]).current_dir(&project.root).envs(&project.env);
    let said = stdout(build.env_remove("CARGO_TARGET_DIR").env_remove("CUDAARCHS"));
    assert!(said.contains("Finished") && !said.contains("Compiling"), "{said}");
}
