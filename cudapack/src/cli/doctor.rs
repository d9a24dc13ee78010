//! `doctor`.

use std::process::ExitCode;

use super::console::{BAD, BOLD, Console, GOOD, NOTE, WARN};
use super::options::ProjectArgs;
use crate::env::Env;
use crate::ops::doctor::{self, Level};
use crate::{Result, manifest};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArgs,
}

pub fn run(args: &Args, env: &Env, console: &Console) -> Result<ExitCode> {
    let project = manifest::find(&args.project.select.paths, &args.project.overrides(), env);
    let report = doctor::examine(project, env)?;
    let mut text = String::new();
    for section in &report.sections {
        text += &format!("{BOLD}{}{BOLD:#}\n", section.title);
        for finding in &section.findings {
            let (style, label) = match finding.level {
                Level::Ok => (GOOD, "ok"),
                Level::Note => (NOTE, "note"),
                Level::Warning => (WARN, "warning"),
                Level::Error => (BAD, "error"),
            };
            text += &format!("{style}{label:>9}{style:#}  {}\n", finding.text);
            text.extend(
                finding.hint.iter().map(|hint| format!("{:11}{NOTE}hint{NOTE:#}: {hint}\n", "")),
            );
        }
    }
    console.result("doctor", &report, text);
    Ok(if report.is_healthy() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
