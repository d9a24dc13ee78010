//! `clean`.

use std::process::ExitCode;

use indicatif::DecimalBytes;

use super::console::Console;
use super::options::SelectArgs;
use crate::env::Env;
use crate::event::Reporter;
use crate::ops::clean;
use crate::{Result, manifest};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Empty the cache that all projects share, and leave the project's output
    #[arg(long)]
    cache: bool,
}

pub fn run(args: &Args, env: &Env, console: &Console) -> Result<ExitCode> {
    let cleaned = if args.cache {
        clean::cache(env)?
    } else {
        let target_dir = manifest::target_dir(&args.select.paths, &args.select.overrides(), env)?;
        clean::output(&target_dir, console)?
    };
    console.status("Removed", format!("{} files, {}", cleaned.files, DecimalBytes(cleaned.bytes)));
    console.result("cleaned", &cleaned, "");
    Ok(ExitCode::SUCCESS)
}
