//! The hidden `worker` command, by which cudapack starts itself in a container or for `verify`.

use std::process::ExitCode;

use super::console::Console;
use crate::env::Env;
use crate::ops::worker::{DONE, Job};
use crate::{Result, ops};

/// What a shell reports for a command that Ctrl-C has stopped.
const INTERRUPTED: i32 = 130;

pub fn run(env: &Env, console: &Console) -> Result<ExitCode> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    let Job { project, options, pack, vars, umask } = serde_json::from_str(&line)?;
    // However the caller ends, even by SIGKILL, its end of the pipe closes.
    std::thread::spawn(|| {
        _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(INTERRUPTED)
    });
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(umask));
    let mut env = env.clone();
    env.vars.extend(vars.into_iter().map(|(name, value)| (name.into(), value.into())));
    if pack {
        console.result(DONE, &ops::pack::pack(&project, None, &options, &env, console)?, "");
    } else {
        console.result(DONE, &ops::build::build(&project, &options, &env, console)?, "");
    }
    Ok(ExitCode::SUCCESS)
}
