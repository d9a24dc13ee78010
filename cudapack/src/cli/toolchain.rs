//! `toolchain install`, `toolchain list` and `toolchain lock`.

use std::process::ExitCode;

use serde_json::json;

use super::console::Console;
use super::options::ProjectArgs;
use crate::env::Env;
use crate::event::Reporter;
use crate::manifest::{self, Project};
use crate::ops::toolchain::Request;
use crate::toolchain::managed;
use crate::{Result, ops};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Install what the project needs, or a given CUDA release
    Install(InstallArgs),
    /// Show the managed toolchains that are installed
    List,
    /// Pin the project's toolchain in cudapack.lock
    Lock(LockArgs),
}

#[derive(clap::Args)]
pub struct InstallArgs {
    #[command(flatten)]
    project: ProjectArgs,
    /// Install this CUDA release, whatever the project and the machine have
    #[arg(long, value_name = "VERSION", conflicts_with = "locked")]
    cuda: Option<String>,
    /// The oldest glibc that libraries must load on
    #[arg(long, value_name = "VERSION")]
    glibc: Option<String>,
    /// Provide a .NET SDK too, which `pack` needs
    #[arg(long)]
    dotnet: bool,
    /// Fail if cudapack.lock does not fit the project
    #[arg(long)]
    locked: bool,
    /// Fail rather than download
    #[arg(long)]
    offline: bool,
}

#[derive(clap::Args)]
pub struct LockArgs {
    #[command(flatten)]
    project: ProjectArgs,
    /// Move every part to the newest packages that fit the manifest
    #[arg(long, conflicts_with = "offline")]
    update: bool,
    /// Fail rather than download
    #[arg(long)]
    offline: bool,
}

pub fn run(command: &Command, env: &Env, console: &Console) -> Result<ExitCode> {
    match command {
        Command::Install(args) => install(args, env, console)?,
        Command::List => list(env, console)?,
        Command::Lock(args) => lock(&args.project.load(env)?, args, env, console)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn install(args: &InstallArgs, env: &Env, console: &Console) -> Result<()> {
    let (paths, overrides) = (&args.project.select.paths, args.project.overrides());
    let project = if args.cuda.is_some() { None } else { manifest::find(paths, &overrides, env)? };
    let request = Request {
        cuda: args.cuda.as_deref().map(str::parse).transpose()?,
        glibc: args.glibc.as_deref().map(str::parse).transpose()?,
        libs: overrides.libs,
        dotnet: args.dotnet,
        offline: args.offline,
        locked: args.locked,
    };
    let ready = ops::toolchain::install(project.as_ref(), request, env, console)?;
    let programs = [&ready.toolchain.nvcc, &ready.toolchain.host.cxx].into_iter();
    let programs = programs.chain(ready.dotnet.iter().map(|sdk| &sdk.program));
    let text: String = programs.map(|program| format!("{}\n", program.display())).collect();
    console.result("toolchain", &ready, text);
    Ok(())
}

fn list(env: &Env, console: &Console) -> Result<()> {
    let parts = managed::list(env)?;
    if parts.is_empty() {
        console.status("Empty", format!("nothing is installed in {}", env.home()?.display()));
    }
    let width = parts.iter().map(|part| part.label.len()).max().unwrap_or_default();
    let line = |part: &managed::Installed| {
        let role = if part.default { "default" } else { "by lock" };
        format!("{:width$}  {role}  {}\n", part.label, part.prefix.display())
    };
    console.result(
        "toolchains",
        &json!({ "parts": parts }),
        parts.iter().map(line).collect::<String>(),
    );
    Ok(())
}

fn lock(project: &Project, args: &LockArgs, env: &Env, console: &Console) -> Result<()> {
    let lock = ops::toolchain::lock(project, args.update, args.offline, env, console)?;
    let labels: Vec<_> = lock.parts.keys().map(String::as_str).collect();
    console.status("Locked", labels.join(", "));
    console.result("lock", &lock, format!("{}\n", project.lock_path().display()));
    Ok(())
}
