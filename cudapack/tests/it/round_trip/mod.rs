//! Random structs and signatures, whose values must survive the trip to the library and back in
//! every language. `CUDAPACK_TEST_SEED` chooses another set.

mod generate;
mod programs;

use programs::Language;

use crate::hosts::{Form, Hosts};
use crate::support::{Sandbox, stdout};

#[test]
fn every_value_survives_in_every_language() {
    let seed = std::env::var("CUDAPACK_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let api = generate::api(seed, 50, 90);
    let mut project = Sandbox::quick("", &[("api.cu", &programs::library(&api))]);
    let built = project.build(&[]);
    assert_eq!(built.of_kind("warning").count(), 0, "{}", built.said());

    let hosts = Hosts::new(&project.root, &built);
    let csharp = programs::caller(&api, Language::CSharp);
    let mut check = |host: &str, mut command: std::process::Command| {
        // Each side prints the values that it did not expect, and the library counts its calls.
        let printed = stdout(&mut command);
        project.dir.disable_cleanup(printed != "90 calls\n");
        assert_eq!(
            printed,
            "90 calls\n",
            "from {host}, with seed {seed}, in {}",
            project.root.display()
        );
    };
    check("C", hosts.c(&programs::caller(&api, Language::C), "c99"));
    check("Rust", hosts.rust(&programs::caller(&api, Language::Rust)));
    check("Mono", hosts.mono(&csharp, Form::Source));
    check(".NET with the source", hosts.dotnet(&csharp, Form::Source));
    check(".NET with the assembly", hosts.dotnet(&csharp, Form::Assembly));
}
