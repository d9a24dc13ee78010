//! Finds Docker or Podman, and asks it about images and users.

use std::path::PathBuf;
use std::process::Command;

use rustix::process::{getgid, getgroups, getuid};
use serde::Serialize;

use crate::env::Env;
use crate::exec::process;
use crate::toolchain::probe;
use crate::{Context, Error, Result};

/// A container engine's command-line client.
#[derive(Debug, Clone, Serialize)]
pub struct Engine {
    pub program: PathBuf,
    is_podman: bool,
}

/// An image that the engine holds.
#[derive(Debug, Clone, Serialize)]
pub struct Image {
    pub name: String,
    /// The hash of its configuration and layers.
    pub id: String,
    /// What registries know it by. An image that was built or imported here has none.
    pub digests: Vec<String>,
}

impl Engine {
    /// The engine that `CUDAPACK_CONTAINER_ENGINE` names, or Docker, or Podman.
    pub fn find(env: &Env) -> Result<Self> {
        let program = match env.get("CUDAPACK_CONTAINER_ENGINE") {
            Some(name) => probe::named(name, env).context(|| "cannot use CUDAPACK_CONTAINER_ENGINE")?,
            None => ["docker", "podman"].iter().find_map(|name| probe::on_path(name, env).next()).ok_or_else(|| {
                Error::new("`--container` needs Docker or Podman, and neither is on PATH").hint(
                    "install one, or drop `--container`: a locked toolchain gives the same bytes without",
                )
            })?,
        };
        // Red Hat's `docker` is a script that starts Podman.
        let is_podman = program.ends_with("podman")
            || fs_err::metadata(&program)?.len() < 4096
                && std::fs::read_to_string(&program).is_ok_and(|script| script.contains("podman"));
        Ok(Self { program, is_podman })
    }

    /// The client, with the user's settings for it.
    pub fn command(&self, env: &Env) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().envs(&env.vars);
        command
    }

    fn ask(&self, args: &[&str], env: &Env) -> Result<String> {
        let output = process::output(self.command(env).args(args))?;
        if !output.status.success() {
            return Err(Error::new(format!("{} does not answer", self.program.display()))
                .because(String::from_utf8_lossy(&output.stderr).trim())
                .hint("start the engine, and check that your user may use it"));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// The version of the part that runs containers, which shows that it can be reached.
    pub fn version(&self, env: &Env) -> Result<String> {
        let field = if self.is_podman { "{{.Client.Version}}" } else { "{{.Server.Version}}" };
        self.ask(&["version", "--format", field], env)
    }

    /// Looks an image up. It is never pulled, so that a build cannot change its base unasked.
    pub fn image(&self, name: &str, env: &Env) -> Result<Image> {
        let format = "{{.Id}}{{range .RepoDigests}} {{.}}{{end}}";
        let Ok(answer) = self.ask(&["image", "inspect", "--format", format, "--", name], env)
        else {
            self.version(env)?;
            let engine = if self.is_podman { "podman" } else { "docker" };
            return Err(Error::new(format!("there is no image `{name}` on this machine")).hint(
                format!("run `{engine} pull {name}`, or name another with `--container=IMAGE`"),
            ));
        };
        let mut words = answer.split(' ').map(str::to_owned);
        Ok(Image {
            name: name.to_owned(),
            id: words.next().unwrap_or_default(),
            digests: words.collect(),
        })
    }

    /// The options that make the container's files belong to the calling user.
    pub fn user_options(&self, env: &Env) -> Result<Vec<String>> {
        let is_root = getuid().is_root();
        if self.is_podman && !is_root {
            return Ok(vec!["--userns=keep-id".to_owned()]);
        }
        // Rootless Docker maps its root to the calling user, and any other id to a stranger.
        if !is_root
            && self.ask(&["info", "--format", "{{.SecurityOptions}}"], env)?.contains("rootless")
        {
            return Ok(vec!["--user=0:0".to_owned()]);
        }
        let user = format!("--user={}:{}", getuid().as_raw(), getgid().as_raw());
        let groups =
            getgroups()?.into_iter().map(|group| format!("--group-add={}", group.as_raw()));
        Ok([user, "--userns=host".to_owned()].into_iter().chain(groups).collect())
    }
}
