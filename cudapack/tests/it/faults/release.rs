//! The small project that the faults strike, and what a clean `pack` of it gives.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::processes::Running;
use super::{Tree, files, remove, tree};
use crate::support::{KERNEL, Sandbox, stdout};

/// The stage of `pack` that is the first to have work.
#[derive(Debug, Clone, Copy)]
pub enum Stage {
    Compile,
    Link,
    Pack,
}

/// Something that was done once with no fault, and is kept in memory.
struct Clean {
    output: [Tree; 2],
    /// The cache's files, when all is compiled and the release is not linked yet.
    compiled: Vec<(PathBuf, Vec<u8>)>,
}

static CLEAN: LazyLock<Clean> = LazyLock::new(|| {
    let release = Release::new();
    release.build(&[]);
    let cache = release.cache();
    let read = |file: PathBuf| {
        (file.strip_prefix(&cache).unwrap().to_owned(), std::fs::read(&file).unwrap())
    };
    let compiled = files(&cache).map(read).collect();
    release.pack(&[]);
    Clean { output: release.output(), compiled }
});

pub struct Release(pub Sandbox);

impl Deref for Release {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Release {
    pub fn new() -> Self {
        Self(Sandbox::quick("[nuget]\nbindings = \"source\"\n", &[("k.cu", KERNEL)]))
    }

    pub fn cache(&self) -> PathBuf {
        self.env["CUDAPACK_CACHE_DIR"].clone().into()
    }

    /// Removes the results of `stage` and all after it.
    pub fn rewind(&self, stage: Stage) {
        let top = self.root.join("target/cudapack");
        if matches!(stage, Stage::Pack) {
            return remove(&top.join("dist"));
        }
        remove(&top);
        remove(&self.cache().join("v1"));
        for (path, bytes) in CLEAN.compiled.iter().filter(|_| matches!(stage, Stage::Link)) {
            cudapack::fs::write(&self.cache().join(path), bytes).unwrap();
        }
    }

    pub fn start(&self) -> Running {
        Running::start(self, &["pack"])
    }

    /// How long `pack` takes from `stage` on, over which the faults are then spread.
    pub fn time(&self, stage: Stage) -> Duration {
        if matches!(stage, Stage::Pack) {
            self.rewind(Stage::Link);
            self.pack(&[]);
        }
        self.rewind(stage);
        let start = Instant::now();
        self.pack(&[]);
        start.elapsed()
    }

    fn output(&self) -> [Tree; 2] {
        ["release", "dist"].map(|name| tree(&self.root.join("target/cudapack").join(name)))
    }

    /// Checks that the output is a clean build's.
    #[track_caller]
    pub fn check(&self) {
        assert_eq!(self.output(), CLEAN.output);
    }

    /// Checks that a fault left no wrong file, and that the next `pack` is right and tidies up.
    #[track_caller]
    pub fn recover(&self) {
        let ([folder, dist], [clean_folder, clean_dist]) = (self.output(), &CLEAN.output);
        assert!(folder.is_empty() || folder == *clean_folder, "{folder:?}");
        assert!(dist.iter().all(|(name, hash)| clean_dist.get(name) == Some(hash)), "{dist:?}");
        assert!(dist.is_empty() || dist.contains_key(Path::new("SHA256SUMS")), "{dist:?}");

        self.pack(&[]);
        self.check();
        let pattern = format!("{}*", cudapack::fs::PARTIAL);
        assert_eq!(stdout(Command::new("find").arg(&self.root).args(["-name", &pattern])), "");
    }
}
