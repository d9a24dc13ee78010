//! `completions`, and the hidden `man`: both are generated from the options' own definitions.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::Cli;
use super::console::Console;
use crate::Result;
use crate::env::Env;

const PROGRAM: &str = "cargo-cudapack";

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell to write them for
    shell: Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Where to write a page for each command
    folder: PathBuf,
}

pub fn completions(args: &CompletionsArgs, console: &Console) -> Result<ExitCode> {
    let mut script = Vec::new();
    // clap_complete would offer the hidden commands too.
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new(PROGRAM)
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments().cloned())
        .subcommands(shown);
    clap_complete::generate(args.shell, &mut command, PROGRAM, &mut script);
    // Its script for bash spells a name with a dash in two ways, and then matches neither.
    let script = String::from_utf8(script)?.replace("cargo__subcmd__cudapack", "cargo__cudapack");
    console.result("completions", &json!({ "script": script }), &script);
    Ok(ExitCode::SUCCESS)
}

pub fn man(args: &ManArgs, env: &Env) -> Result<ExitCode> {
    let folder = env.cwd.join(&args.folder);
    fs_err::create_dir_all(&folder)?;
    clap_mangen::generate_to(Cli::command().name(PROGRAM), folder)?;
    Ok(ExitCode::SUCCESS)
}
