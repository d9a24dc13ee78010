//! `verify`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::build;
use super::console::{BAD, Console, GOOD, plain};
use crate::Result;
use crate::env::Env;
use crate::ops::verify::{Difference, verify};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    build: build::Args,
    /// Compare with this release: a folder of archives, one archive, or SHA256SUMS
    #[arg(long, value_name = "PATH")]
    against: Option<PathBuf>,
}

pub fn run(args: &Args, env: &Env, console: &Console) -> Result<ExitCode> {
    let options = args.build.options();
    let verdict =
        verify(&args.build.project.load(env)?, args.against.as_deref(), &options, env, console)?;
    let same = verdict.identical.iter().map(|name| format!("{GOOD}identical{GOOD:#}  {name}\n"));
    let kept =
        verdict.kept.iter().map(|folder| format!("the rebuild is in {}\n", folder.display()));
    let text: String = same.chain(verdict.differences.iter().map(describe)).chain(kept).collect();
    console.result("verified", &verdict, text);
    Ok(if verdict.differences.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(Difference { file, sections, sample, cause }: &Difference) -> String {
    let mut rows = Vec::new();
    rows.extend((!sections.is_empty()).then(|| ("sections", plain(&sections.join(", ")))));
    let sides = ["release", "rebuild"].into_iter().zip(sample.iter().flatten());
    rows.extend(sides.map(|(side, text)| (side, plain(text))));
    rows.push(("cause", cause.to_string()));
    let rows: String =
        rows.iter().map(|(label, text)| format!("{:11}{label}: {text}\n", "")).collect();
    format!("{BAD}{:>9}{BAD:#}  {}\n{rows}", "differs", plain(file))
}
