//! The hidden `worker` command, by which cudapack starts itself in a container or for `verify`.

use std::process::ExitCode;

use super::console::Console;
use crate::cache::Cache;
use crate::env::Env;
use crate::ops::worker::{DONE, Job};
use crate::{Result, ops};

pub fn run(env: &Env, console: &Console) -> Result<ExitCode> {
    let (Job { project, options, pack, .. }, env) = Job::receive(env)?;
    if pack {
        console.result(DONE, &ops::pack::pack(&project, None, &options, &env, console)?, "");
    } else {
        let built = ops::build::make(&project, &options, &env, &Cache::open(&env)?, console)?;
        console.result(DONE, &built, "");
    }
    Ok(ExitCode::SUCCESS)
}
