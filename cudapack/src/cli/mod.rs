//! The command line: arguments and all printing. Each subcommand is a thin file over `ops`.

mod build;
mod clean;
mod console;
mod doctor;
mod inspect;
mod manual;
mod msbuild;
mod new;
mod options;
mod own_package;
mod pack;
mod toolchain;
mod verify;
mod worker;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::console::{Console, OutputArgs};
use crate::Result;
use crate::env::Env;

/// Turns CUDA C++ into a library that C#, Rust, C and LabVIEW programs can load
#[derive(Parser)]
#[command(name = "cudapack", bin_name = "cargo cudapack", version, styles = console::HELP_STYLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Compile and link the library, and write its output folder
    Build(build::Args),
    /// Build, then write the NuGet package, the tarball and their checksums
    Pack(pack::Args),
    /// Show where a library or a package will run, and what is wrong with it
    Inspect(inspect::Args),
    /// Rebuild from nothing, somewhere else, and compare the bytes
    Verify(verify::Args),
    /// Show the toolkits, compilers, GPUs and .NET found, and what is wrong
    Doctor(doctor::Args),
    /// Create a project from a template
    New(new::Args),
    /// Install, list and lock managed toolchains
    #[command(subcommand)]
    Toolchain(toolchain::Command),
    /// Print the script that completes `cargo-cudapack` in a shell
    Completions(manual::CompletionsArgs),
    #[command(hide = true)]
    Man(manual::ManArgs),
    #[command(hide = true)]
    OwnPackage(own_package::Args),
    #[command(hide = true)]
    Worker,
    /// Remove the project's output, or the shared cache
    Clean(clean::Args),
}

impl Command {
    fn run(self, env: &Env, console: &Console) -> Result<ExitCode> {
        match self {
            Self::Build(args) => build::run(&args, env, console),
            Self::Pack(args) => pack::run(&args, env, console),
            Self::Inspect(args) => inspect::run(&args, env, console),
            Self::New(args) => new::run(&args, env, console),
            Self::Clean(args) => clean::run(&args, env, console),
            Self::Doctor(args) => doctor::run(&args, env, console),
            Self::Verify(args) => verify::run(&args, env, console),
            Self::Completions(args) => manual::completions(&args, console),
            Self::Man(args) => manual::man(&args, env),
            Self::OwnPackage(args) => own_package::run(&args, env, console),
            Self::Worker => worker::run(env, console),
            Self::Toolchain(command) => toolchain::run(&command, env, console),
        }
    }
}

/// Runs the program. `args` starts with the program's own name.
pub fn main(args: impl Iterator<Item = OsString>) -> ExitCode {
    // Cargo passes the subcommand's name on as the first argument.
    let args = args.enumerate().filter(|(index, arg)| *index != 1 || arg != "cudapack");
    let cli = Cli::parse_from(args.map(|(_, arg)| arg));
    let console = Console::new(&cli.output);
    Env::capture().and_then(|env| cli.command.run(&env, &console)).unwrap_or_else(|error| {
        console.error(&error);
        ExitCode::FAILURE
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_options_clash() {
        super::Cli::command().debug_assert();
    }
}
