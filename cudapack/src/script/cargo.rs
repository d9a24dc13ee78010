//! The two directions of a build script's protocol: cargo's variables, and `cargo::` lines.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::env::Env;
use crate::event::{Event, Reporter};
use crate::manifest::Features;
use crate::toolchain::probe::CPU;
use crate::{Error, Result};

/// What cargo says of the package that it is building.
pub(super) struct Package {
    pub name: String,
    /// This and `out_dir` are free of symbolic links.
    pub root: PathBuf,
    pub out_dir: PathBuf,
    pub target: String,
    pub features: Features,
    pub jobs: Option<NonZeroUsize>,
    pub offline: bool,
}

impl Package {
    pub fn of(env: &Env) -> Result<Self> {
        let required = |name: &str| {
            env.get(name).ok_or_else(|| {
                Error::new(format!("{name} is not set")).hint("use `cudapack::Build` in build.rs")
            })
        };
        // This has the same features as the `CARGO_FEATURE_*` variables, by their real names.
        let named = env.text("CARGO_CFG_FEATURE").into_iter().map(str::to_owned).collect();
        Ok(Self {
            out_dir: fs_err::canonicalize(required("OUT_DIR")?)?,
            root: fs_err::canonicalize(required("CARGO_MANIFEST_DIR")?)?,
            name: required("CARGO_PKG_NAME")?.display().to_string(),
            target: required("TARGET")?.display().to_string(),
            features: Features { named, all: false, no_default: true },
            jobs: env.text("NUM_JOBS").and_then(|jobs| jobs.parse().ok()),
            offline: env.text("CARGO_NET_OFFLINE") == Some("true"),
        })
    }

    /// Fails unless the target can link the host code that this machine's toolchain makes.
    pub fn check_target(&self) -> Result<()> {
        if self.target.starts_with(CPU) && self.target.ends_with("-linux-gnu") {
            return Ok(());
        }
        Err(Error::new(format!("cannot link CUDA code into a program for {}", self.target))
            .because(format!("on this machine, host code is built for {CPU} Linux with glibc"))
            .hint(
                "build for that target, or use `Output::Fatbin` or `Output::Ptx`, which suit any",
            ))
    }
}

/// The cargo that runs this script.
pub(super) struct Cargo;

impl Cargo {
    /// Gives one instruction. Cargo has no quoting, so a line break would start another.
    pub fn instruct(&self, key: &str, value: impl AsRef<OsStr>) -> Result<()> {
        let value = value.as_ref();
        let line = value.to_str().filter(|text| !text.contains('\n')).ok_or_else(|| {
            Error::new(format!("cargo cannot be told of {value:?}"))
                .hint("give it a name in UTF-8, without line breaks")
        })?;
        Ok(writeln!(io::stdout(), "cargo::{key}={line}")?)
    }

    pub fn error(&self, error: &Error) {
        self.say("error", &error.to_string());
    }

    fn say(&self, level: &str, text: &str) {
        // Holding the lock keeps the lines of one message together.
        let _stdout = io::stdout().lock();
        _ = text.lines().try_for_each(|line| self.instruct(level, line));
    }
}

impl Reporter for Cargo {
    fn report(&self, event: Event) {
        match event {
            Event::Warning { message, hint } => {
                self.say("warning", &Error { message, hint, causes: Vec::new() }.to_string());
            }
            Event::Diagnostic { text } => self.say("warning", &text),
            // Cargo shows these with `-vv`.
            Event::Status { verb, message } => _ = writeln!(io::stderr(), "{verb:>12} {message}"),
            Event::Detail { .. } | Event::Progress { .. } | Event::Step { .. } => {}
        }
    }
}
