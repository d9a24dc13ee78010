//! `new`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::console::Console;
use crate::Result;
use crate::env::Env;
use crate::event::Reporter;
use crate::ops::new::{Template, create};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to create
    #[arg(value_name = "NAME")]
    path: PathBuf,
    /// The kind of project
    #[arg(short, long, default_value = "csharp")]
    template: Template,
    /// The library's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
}

pub fn run(args: &Args, env: &Env, console: &Console) -> Result<ExitCode> {
    let path = env.cwd.join(&args.path);
    let created = create(&path, args.name.as_deref(), args.template, env, console)?;
    let commands: Vec<_> = created.setup.into_iter().chain([created.check]).collect();
    let commands = commands.join("` and then `");
    console.status("Created", format!("{}; run `{commands}` there", args.path.display()));
    console.result("created", &created, "");
    Ok(ExitCode::SUCCESS)
}
