//! The hidden `own-package`, by which a release gets its NuGet package.

use std::path::PathBuf;
use std::process::ExitCode;

use super::console::Console;
use crate::Result;
use crate::env::Env;
use crate::ops::own_package;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write it in
    feed: PathBuf,
}

pub fn run(args: &Args, env: &Env, console: &Console) -> Result<ExitCode> {
    let package = own_package::write(&env.cwd.join(&args.feed), env, console)?;
    console.result("own-package", &package, format_args!("{}\n", package.path.display()));
    Ok(ExitCode::SUCCESS)
}
