//! Runs the pages' shell blocks as they are written.

use std::process::Command;

use super::page::{Page, Section, repository};
use crate::hosts::{dotnet, sdk};
use crate::support::{Sandbox, has_gpu, stdout};

/// Makes `cargo cudapack` and `cargo run --` start the program under test.
const CARGO: &str = r#"cargo() {
    if [ "$1 $2" = "run --" ]; then shift; elif [ "$1" != cudapack ]; then return 127; fi
    "$CUDAPACK" "${@:2}"
}"#;

const NO_FEEDS: &str = "<configuration><packageSources><clear/></packageSources></configuration>";

/// What the pages take from `dotnet new console`.
fn console_project() -> String {
    format!(
        "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup><OutputType>Exe</OutputType>\
         <TargetFramework>net{}.0</TargetFramework><ImplicitUsings>enable</ImplicitUsings>\
         <Nullable>enable</Nullable></PropertyGroup></Project>",
        sdk().version.major
    )
}

/// Writes the section's files into the sandbox, and runs its blocks there.
fn follow(section: &Section, sandbox: &Sandbox) {
    sandbox.write("../nuget.config", NO_FEEDS);
    for (name, text) in section.files() {
        sandbox.write(name, text);
        if name == "app/Program.cs" {
            sandbox.write("app/app.csproj", console_project());
        }
    }
    for script in section.scripts() {
        let mut bash = Command::new("bash");
        for (name, value) in dotnet(sandbox.dir.path()).get_envs() {
            match value {
                Some(value) => bash.env(name, value),
                None => bash.env_remove(name),
            };
        }
        bash.env("CUDAPACK", env!("CARGO_BIN_EXE_cargo-cudapack")).env("CUDAARCHS", "75");
        bash.envs(&sandbox.env).env_remove("CARGO_TARGET_DIR").current_dir(&sandbox.root);
        let printed =
            stdout(bash.arg("-ec").arg(format!("PATH=$DOTNET_ROOT:$PATH\n{CARGO}\n{script}")));
        for (_, promised) in script.lines().filter_map(|line| line.split_once("# prints ")) {
            let expected = if has_gpu() { promised } else { "NVIDIA driver" };
            assert!(printed.contains(expected), "{}: {printed}", section.title);
        }
    }
}

fn runnable(page: &Page) -> impl Iterator<Item = &Section> {
    page.sections.iter().filter(|section| section.scripts().next().is_some())
}

#[test]
fn each_recipe_works_in_three_commands() {
    let mut sandbox = Sandbox::new(&[]);
    for recipe in runnable(&Page::read("docs/recipes.md".into())) {
        let commands = recipe.scripts().next().unwrap().replace("\\\n", "");
        assert!(commands.lines().count() <= 3 && commands.contains("# prints "), "{commands}");
        sandbox.root.set_file_name(recipe.anchor());
        follow(recipe, &sandbox);
    }
}

#[test]
fn the_readme_and_the_guides_work_on_the_example_project() {
    let mut sandbox = Sandbox::new(&[]);
    let mut copy = Command::new("tar");
    copy.args(["-c", "--exclude=target", "--exclude=bin", "--exclude=obj", "-f", "example.tar"]);
    stdout(copy.arg("-C").arg(repository()).arg("example-project").current_dir(&sandbox.root));
    stdout(Command::new("tar").args(["-xf", "example.tar"]).current_dir(&sandbox.root));

    let pages = Page::all();
    runnable(&pages[0]).for_each(|section| follow(section, &sandbox));
    // The guides speak of the library that the README has just packed.
    sandbox.root.push("example-project");
    let is_guide = |page: &&Page| {
        !["recipes.md", "performance.md", "architecture.md"]
            .iter()
            .any(|it| page.path.ends_with(it))
    };
    pages[1..].iter().filter(is_guide).flat_map(runnable).for_each(|it| follow(it, &sandbox));
}
