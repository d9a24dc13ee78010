//! Small projects written inline, and what the program does with them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use cudapack::env::Env;
use cudapack::toolchain::managed::{self, Part};
use cudapack::toolchain::{GlibcVersion, Needs, Toolchain, gpu};
use serde_json::Value;
use tempfile::TempDir;

/// A manifest that keeps a test quick: one toolkit, one architecture.
pub const QUICK: &str = "name = \"demo\"\ncuda = \"12.9\"\nglibc = \"2.17\"\narch = [\"75\"]\n";

/// A source with a kernel and a function that works without a GPU.
pub const KERNEL: &str = r#"
__global__ void scale(float* values) { values[threadIdx.x] *= 2.0f; }
extern "C" int answer() { return 42; }
"#;

/// The toolchain that a project with `cuda = version` and `glibc = "2.17"` gets.
pub fn toolchain(version: &str) -> Toolchain {
    let env = Env::capture().unwrap();
    let needs =
        Needs { cuda: version.parse().ok(), glibc: "2.17".parse().ok(), ..Needs::default() };
    let cache = cudapack::cache::Cache::open(&env).unwrap();
    cudapack::toolchain::resolve(&needs, &env, &cache, &|_| ()).unwrap()
}

/// A part that is none of cudapack's own.
pub fn part(label: &str, specs: &[&str], glibc: GlibcVersion) -> Part {
    let specs = specs.iter().map(ToString::to_string).collect();
    Part { label: label.into(), title: label.into(), specs, extras: Vec::new(), glibc }
}

/// The folder with the programs of these conda packages, which are installed if need be.
pub fn programs(label: &str, specs: &[&str]) -> PathBuf {
    let (part, env) = (part(label, specs, GlibcVersion::new(2, 28)), Env::capture().unwrap());
    managed::provide(&part, &Needs::default(), &env, &|_| ()).unwrap().join("bin")
}

pub fn has_gpu() -> bool {
    gpu::probe(&Env::capture().unwrap()).unwrap().is_some_and(|driver| !driver.gpus.is_empty())
}

/// Runs a command that must succeed, and returns its stdout.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{out}{err}");
    out.into_owned()
}

/// A temporary folder with a project and a cache of its own.
pub struct Sandbox {
    pub dir: TempDir,
    pub root: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Sandbox {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let cache = dir.path().join("cache").display().to_string();
        let env = [("CUDAPACK_CACHE_DIR".to_owned(), cache)].into();
        let sandbox = Self { root: dir.path().join("project"), dir, env };
        std::fs::create_dir(&sandbox.root).unwrap();
        files.iter().for_each(|(path, text)| sandbox.write(path, text));
        sandbox
    }

    /// A project with the [`QUICK`] manifest, plus the lines in `settings`.
    pub fn quick(settings: &str, files: &[(&str, &str)]) -> Self {
        let sandbox = Self::new(files);
        sandbox.write("cudapack.toml", format!("{QUICK}{settings}"));
        sandbox
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = std::fs::read_to_string(self.root.join(path)).unwrap();
        assert!(text.contains(from), "{path} does not contain {from}");
        self.write(path, text.replace(from, to));
    }

    /// The program, set to run in the project.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-cudapack"));
        command.current_dir(&self.root).env_remove("CARGO_TARGET_DIR").env_remove("CUDAARCHS");
        command.envs(&self.env);
        command
    }

    /// Runs the program with JSON output.
    pub fn run(&self, args: &[impl AsRef<OsStr>]) -> Outcome {
        let output = self.command().args(args).arg("--message-format=json").output().unwrap();
        let lines = String::from_utf8(output.stdout).unwrap();
        let events = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Outcome {
            ok: output.status.success(),
            events,
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// Runs `build`, which must succeed.
    #[track_caller]
    pub fn build(&self, args: &[&str]) -> Outcome {
        let outcome = self.run(&[&["build"], args].concat());
        assert!(outcome.ok, "{}", outcome.said());
        outcome
    }

    /// Runs a command that must fail, and returns all that it said.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> String {
        let outcome = self.run(args);
        assert!(!outcome.ok, "it succeeded: {}", outcome.said());
        outcome.said()
    }
}

/// What one run of the program reported.
pub struct Outcome {
    pub ok: bool,
    pub events: Vec<Value>,
    pub stderr: String,
}

impl Outcome {
    pub fn of_kind(&self, reason: &str) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(move |event| event["reason"] == reason)
    }

    /// The diagnostics, details, warnings and error, as text.
    pub fn said(&self) -> String {
        let shown = self.events.iter().filter(|event| {
            !["error", "progress", "step"].iter().any(|kind| event["reason"] == *kind)
        });
        let texts =
            shown.flat_map(|event| ["text", "message", "hint"].map(|field| event[field].as_str()));
        texts.flatten().map(|text| format!("{text}\n")).collect::<String>() + &self.stderr
    }

    /// How many times a tool really ran for this stage.
    pub fn ran(&self, stage: &str) -> usize {
        self.of_kind("step").filter(|step| step["stage"] == stage && !step["why"].is_null()).count()
    }

    /// How many tools ran in all.
    pub fn ran_in_all(&self) -> usize {
        self.of_kind("step").filter(|step| !step["why"].is_null()).count()
    }

    /// The sources that were compiled, sorted.
    pub fn compiled(&self) -> Vec<&str> {
        let lines = self.of_kind("status").filter(|status| status["verb"] == "Compiling");
        let mut sources: Vec<_> = lines.filter_map(|status| status["message"].as_str()).collect();
        sources.sort_unstable();
        sources.dedup();
        sources
    }

    pub fn library(&self) -> &Path {
        Path::new(self.of_kind("built").next().unwrap()["library"].as_str().unwrap())
    }

    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.library()).unwrap()
    }

    /// Loads a copy of the library, and calls an `int name()` in it.
    pub fn call(&self, name: &str) -> i32 {
        let copy = tempfile::NamedTempFile::new().unwrap();
        std::fs::copy(self.library(), &copy).unwrap();
        // SAFETY: the test wrote the library, and the function has this type.
        unsafe {
            let library = libloading::Library::new(copy.path()).unwrap();
            library.get::<extern "C" fn() -> i32>(name).unwrap()()
        }
    }

    /// What `cuobjdump` says of the library.
    pub fn cuobjdump(&self, args: &[&str]) -> String {
        let nvcc = self.of_kind("built").next().unwrap()["toolchain"]["nvcc"].as_str().unwrap();
        stdout(
            Command::new(Path::new(nvcc).with_file_name("cuobjdump"))
                .args(args)
                .arg(self.library()),
        )
    }
}
