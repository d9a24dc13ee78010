//! `cargo cudapack build`.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use super::console::Console;
use super::options::ProjectArgs;
use crate::Result;
use crate::env::Env;
use crate::ops::build::{BuildOptions, build};
use crate::plan::Profile;

#[derive(clap::Args)]
#[group(id = "build")]
pub struct Args {
    #[command(flatten)]
    pub project: ProjectArgs,
    /// Build unoptimised, with debug information for GPU code
    #[arg(long, overrides_with = "release")]
    debug: bool,
    /// Build optimised code [default]
    #[arg(long, overrides_with = "debug")]
    release: bool,
    /// How many jobs to run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Fail rather than download a toolchain
    #[arg(long, overrides_with = "offline")]
    offline: bool,
    /// Fail if cudapack.lock does not fit the manifest
    #[arg(long)]
    locked: bool,
    /// Compile and link in a Docker or Podman container
    #[arg(long, value_name = "IMAGE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = crate::container::DEFAULT_IMAGE)]
    container: Option<String>,
    /// Write a timeline of the build to target/cudapack/timings.html
    #[arg(long)]
    timings: bool,
    /// Run each of nvcc's stages on its whole input for every architecture, for diagnosis
    #[arg(long)]
    no_shortcuts: bool,
}

impl Args {
    pub fn options(&self) -> BuildOptions {
        BuildOptions {
            profile: if self.debug { Profile::Debug } else { Profile::Release },
            jobs: self.jobs,
            jobserver: crate::env::jobserver(),
            offline: self.offline,
            locked: self.locked,
            symbols: false,
            timings: self.timings,
            no_shortcuts: self.no_shortcuts,
            container: self.container.clone(),
            pinned: None,
        }
    }
}

pub fn run(args: &Args, env: &Env, console: &Console) -> Result<ExitCode> {
    let options = args.options();
    let built = build(&args.project.load(env)?, &options, env, console)?;
    console.result("built", &built, format_args!("{}\n", built.library.display()));
    Ok(ExitCode::SUCCESS)
}
