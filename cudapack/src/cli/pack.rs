//! `pack`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::build;
use super::console::Console;
use crate::Result;
use crate::env::Env;
use crate::manifest::{self, Overrides};
use crate::ops::pack::pack;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    build: build::Args,
    /// Pack this library, which something else built, and compile nothing
    #[arg(long, value_name = "LIB.so", conflicts_with_all = ["arch", "include", "defines", "libs"])]
    prebuilt: Option<PathBuf>,
}

pub fn run(args: &Args, env: &Env, console: &Console) -> Result<ExitCode> {
    let overrides = Overrides { prebuilt: args.prebuilt.clone(), ..args.build.project.overrides() };
    let project = manifest::load(&args.build.project.select.paths, &overrides, env)?;
    let packed = pack(&project, args.prebuilt.as_deref(), &args.build.options(), env, console)?;
    let lines = packed.archives.iter().map(|archive| format!("{}\n", archive.path.display()));
    console.result("packed", &packed, lines.collect::<String>());
    Ok(ExitCode::SUCCESS)
}
