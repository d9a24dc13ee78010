//! `example-project/`: packed, restored from a folder feed, and called.

use std::path::Path;

use crate::hosts::{Form, Hosts, dotnet};
use crate::support::{Sandbox, stdout};

/// What the consumer prints first, with or without a GPU.
const ON_THE_CPU: &str = "ok      geo_apply\nok      geo_box_contains\nok      error codes\n";

fn example() -> Sandbox {
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("../example-project");
    let project = Sandbox::new(&[]);
    let is_output = |entry: &walkdir::DirEntry| {
        ["target", "bin", "obj"].iter().any(|name| entry.file_name() == *name)
    };
    for entry in
        walkdir::WalkDir::new(&from).into_iter().filter_entry(|entry| !is_output(entry)).flatten()
    {
        if let Ok(contents) = std::fs::read(entry.path()) {
            project.write(entry.path().strip_prefix(&from).unwrap().to_str().unwrap(), contents);
        }
    }
    project
}

#[track_caller]
fn check(printed: &str) {
    let rest = printed.strip_prefix(ON_THE_CPU).unwrap_or_else(|| panic!("{printed}"));
    assert!(
        rest == "The GPU checks did not run: no usable NVIDIA GPU.\n"
            || rest.ends_with("ok      geo_transform_kernel\n"),
        "{printed}"
    );
}

#[test]
fn the_consumer_restores_the_package_and_calls_it() {
    let project = example();
    let consumer = project.root.join("consumer");
    let run = |options: &[&str]| {
        let packed = project.run(&["pack", "--arch", "75"]);
        assert!(packed.ok, "{}", packed.said());
        let mut build = dotnet(project.dir.path());
        stdout(
            build
                .current_dir(&consumer)
                .args(["build", "--disable-build-servers", "-o", "out"])
                .args(options),
        );
        check(&stdout(dotnet(project.dir.path()).arg(consumer.join("out/Consumer.dll"))));
    };
    run(&[]);
    assert!(consumer.join("out/Acme.Geo.dll").exists());

    for folder in ["consumer/out", "consumer/obj"] {
        std::fs::remove_dir_all(project.root.join(folder)).unwrap();
    }
    project.edit("cudapack.toml", "[nuget]", "[nuget]\nbindings = \"source\"");
    run(&["-p:AllowUnsafeBlocks=true"]);
    let compiled = std::fs::read(consumer.join("out/Consumer.dll")).unwrap();
    assert!(!consumer.join("out/Acme.Geo.dll").exists());
    assert!(memchr::memmem::find(&compiled, b"ReadOnlySpan").is_some());

    let hosts = Hosts::new(&project.root, &project.build(&["--arch", "75"]));
    check(&stdout(
        &mut hosts
            .mono(&std::fs::read_to_string(consumer.join("Program.cs")).unwrap(), Form::Source),
    ));
}
