//! Each mistake gets its place, cause and remedy, and leaves the last good output whole.

use std::os::unix::fs::PermissionsExt;

use crate::support::{KERNEL, QUICK, Sandbox};

#[test]
fn mistakes_are_explained_and_leave_the_output_alone() {
    let mut project = Sandbox::quick("", &[("src/k.cu", KERNEL)]);
    let built = project.build(&[]);
    let good = built.bytes();
    let check = |project: &Sandbox, args: &[&str], expected: &[&str]| {
        let said = project.fails(&[&["build"], args].concat());
        for text in expected.iter().chain(&["hint: "]) {
            assert!(said.contains(text), "no `{text}` in:\n{said}");
        }
        assert!(built.bytes() == good);
    };

    for (setting, expected) in [
        ("defnes = []", ["cudapack.toml:5", "`defines`"]),
        ("sources = [\"src/gone.cu\"]", ["cudapack.toml:5", "src/gone.cu"]),
        ("nvcc-flags = [\"--no-such-flag\"]", ["--no-such-flag", "`nvcc-flags`"]),
        ("libs = [\"nowhere\"]", ["-lnowhere", "`lib-dirs`"]),
    ] {
        project.write("cudapack.toml", format!("{QUICK}{setting}"));
        check(&project, &[], &expected);
    }
    project.write("cudapack.toml", QUICK);
    check(&project, &["--arch", "pascal2"], &["`pascal2` is not a GPU architecture"]);
    check(&project, &["--arch", "35"], &["cannot compile for architecture 35"]);
    check(&project, &["missing.cu"], &["missing.cu"]);

    for (source, expected) in [
        (
            "extern \"C\" int f() { return nothing; }",
            ["src/k.cu(1): error", "could not compile src/k.cu"],
        ),
        (
            "\n#include \"lost.h\"",
            ["src/k.cu:2:10: fatal error: lost.h", "holds lost.h to `include`"],
        ),
        (
            "int g();\nextern \"C\" int f() { return g(); }",
            ["src/k.cu:2", "undefined reference to `g()'"],
        ),
        ("static int f() { return 1; }", ["export nothing", "extern \"C\""]),
    ] {
        project.write("src/k.cu", source);
        check(&project, &[], &expected);
    }
    std::fs::remove_file(project.root.join("src/k.cu")).unwrap();
    check(&project, &[], &["no source files"]);

    project.write("src/k.cu", KERNEL);
    project.write("broken/nvcc", "#!/bin/sh\nexit 3\n");
    let nvcc = project.root.join("broken/nvcc");
    std::fs::set_permissions(&nvcc, std::fs::Permissions::from_mode(0o755)).unwrap();
    project.env.insert("CUDAPACK_NVCC".into(), nvcc.display().to_string());
    check(&project, &[], &["broken/nvcc", "CUDAPACK_NVCC"]);
}

#[test]
fn an_error_appears_once_for_all_architectures() {
    let project = Sandbox::quick(
        "",
        &[("k.cu", "__global__ void k() {\n#ifdef __CUDA_ARCH__\nnothing();\n#endif\n}")],
    );
    let said = project.fails(&["build", "--arch", "75,80,120"]);
    assert_eq!(said.matches("k.cu(3): error").count(), 1, "{said}");
}
