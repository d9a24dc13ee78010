//! `new`: each template builds and passes its own check as generated.

use std::process::Command;

use crate::hosts::dotnet;
use crate::support::{Sandbox, has_gpu, programs, stdout};

/// Creates a project, and returns what its check prints. A check that did not run has to say so.
fn check(sandbox: &Sandbox, template: &str) -> String {
    let outcome = sandbox.run(&["new", "my first", "--template", template]);
    let line = outcome.of_kind("created").next().unwrap()["check"].as_str().unwrap();
    let (program, args) = line.split_once(' ').unwrap();
    let mut command =
        if program == "dotnet" { dotnet(&sandbox.root) } else { Command::new(program) };
    command.env("CUDAPACK", env!("CARGO_BIN_EXE_cargo-cudapack"));
    command.envs(&sandbox.env).env("CUDAARCHS", "75").env_remove("CARGO_TARGET_DIR");
    stdout(command.args(args.split(' ')).current_dir(sandbox.root.join("my first")))
}

#[track_caller]
pub fn assert_checked(printed: &str, on_a_gpu: &str) {
    assert!(
        printed.contains(if has_gpu() { on_a_gpu } else { "The GPU check did not run" }),
        "{printed}"
    );
}

#[test]
fn the_kernels_template_runs_with_no_feed() {
    let no_feeds = "<configuration><packageSources><clear/></packageSources></configuration>";
    let sandbox = Sandbox::new(&[("nuget.config", no_feeds)]);
    assert_checked(&check(&sandbox, "kernels"), "gave 12, 22, 32");
}

#[test]
fn the_workflow_passes_actionlint_and_bad_names_are_refused() {
    let sandbox = Sandbox::new(&[]);
    let said = sandbox.command().args(["new", "my first", "--template", "rust"]).output().unwrap();
    let readme = std::fs::read_to_string(sandbox.root.join("my first/README.md")).unwrap();
    for text in [String::from_utf8(said.stderr).unwrap(), readme] {
        assert!(text.contains("run `cargo cudapack toolchain install`"), "{text}");
    }
    let linter = programs("test-actionlint", &["actionlint"]).join("actionlint");
    let workflow = sandbox.root.join("my first/.github/workflows/release.yml");
    stdout(Command::new(linter).arg(workflow));

    assert!(sandbox.fails(&["new", "my first"]).contains("exists already"));
    assert!(sandbox.root.join("my first/Cargo.toml").exists());
    assert!(sandbox.fails(&["new", "cuda"]).contains("would shadow"));
}

#[test]
fn the_cufft_template_runs_on_an_unchanged_copy_of_cufft() {
    let sandbox = Sandbox::new(&[]);
    assert_checked(&check(&sandbox, "cufft"), "length 997: status 0");
    let built = sandbox.build(&["my first", "--arch", "75"]);
    assert!(!built.said().contains("libcufft"), "it was copied again: {}", built.said());
    let cufft = &built.of_kind("built").next().unwrap()["layout"]["libraries"][1];
    let copy = built.library().with_file_name(cufft["name"].as_str().unwrap());
    stdout(Command::new("cmp").arg(cufft["source"].as_str().unwrap()).arg(&copy));
    let mut program = Command::new(sandbox.root.join("my first/target/check"));
    let loaded = stdout(program.env("LD_TRACE_LOADED_OBJECTS", "1").env_remove("LD_LIBRARY_PATH"));
    assert!(loaded.contains(&format!("=> {}", copy.display())), "{loaded}");
}
