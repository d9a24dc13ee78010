//! Runs this very program in a Docker or Podman container. Knows nothing of what it does there.

mod engine;
mod mounts;
mod program;

use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::env::Env;
pub use engine::{Engine, Image};
pub use mounts::Mounts;

/// CentOS 7 with nothing added, since the toolchain is mounted and not installed.
pub const DEFAULT_IMAGE: &str = "centos:7";

/// The command that starts this program in `image`, with no network and nothing of the host's but
/// `mounts`, each at the path that it has here. The caller adds the program's arguments.
pub fn command(
    engine: &Engine,
    image: &Image,
    mounts: &Mounts,
    cwd: &Path,
    env: &Env,
) -> Result<Command> {
    let program = program::Program::this(env)?;
    let mut command = engine.command(env);
    command.args(["run", "--rm", "--interactive", "--init", "--pull=never", "--network=none"]);
    command.args(["--read-only", "--log-driver=none"]);
    // Not /tmp, which would take its permissions from the image, or from a project mounted in it.
    command.args(["--tmpfs=/.cudapack/tmp:exec,mode=1777", "--env=TMPDIR=/.cudapack/tmp"]);
    // SELinux's alternative, `:z`, would relabel the user's files for good.
    command.args(["--security-opt=label=disable", "--security-opt=no-new-privileges"]);
    command.args(engine.user_options(env)?);
    command.args(mounts.options()?);
    command.args(
        program
            .files
            .iter()
            .map(|(here, there)| mounts::option(here, there, false))
            .collect::<Result<Vec<_>>>()?,
    );
    command.arg("--workdir").arg(cwd);
    // By id, so that the image that runs is the one that gets recorded.
    command.arg("--entrypoint").arg(&program.argv[0]).arg(&image.id).args(&program.argv[1..]);
    Ok(command)
}
