//! The API for build scripts, through real cargo builds, and the rest of what serves cargo's users.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{KERNEL, Sandbox, has_gpu, programs, stdout, toolchain};

/// A crate from the Rust template, with its toolchain installed. Each needs a name of its own,
/// since all share one target folder so that cudapack is compiled once.
fn new_crate(name: &str) -> Sandbox {
    let mut sandbox = Sandbox::new(&[]);
    assert!(sandbox.run(&["new", name, "--template", "rust"]).ok);
    sandbox.root.push(name);
    assert!(sandbox.run(&["toolchain", "install"]).ok);
    let this = Path::new(env!("CARGO_MANIFEST_DIR"));
    let patch = format!("patch.crates-io.cudapack.path = {}", Value::from(this.to_str()));
    sandbox.write(".cargo/config.toml", patch);
    sandbox.write("Cargo.lock", std::fs::read(this.join("../Cargo.lock")).unwrap());
    sandbox.env.insert("CUDAARCHS".into(), "75".into());
    sandbox
}

fn target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("script")
}

/// What one run of cargo did.
struct Run {
    ok: bool,
    /// The program's output, and with `-vv` the build script's.
    said: String,
}

impl Run {
    fn of(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&sandbox.root).envs(&sandbox.env).env("CARGO_TARGET_DIR", target_dir());
        let output = cargo.args(["--offline", "-vv"]).args(args).output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let is_noise = |line: &&str| line.trim_start().starts_with("Running `");
        let said = said.lines().filter(|line| !is_noise(line)).collect::<Vec<_>>().join("\n");
        Self { ok: output.status.success(), said }
    }

    #[track_caller]
    fn says(&self, ok: bool, text: &str) -> &Self {
        assert!(self.ok == ok && self.said.contains(text), "no `{text}` in:\n{}", self.said);
        self
    }

    fn ran_the_script(&self) -> bool {
        self.said.contains("cargo::rerun-if-env-changed=CUDAARCHS")
    }
}

#[test]
fn the_template_passes_its_test_without_the_heavy_dependencies() {
    let mut project = new_crate("template");
    let run = Run::of(&project, &["test", "--", "--nocapture"]);
    run.says(true, "1 passed");
    assert_eq!(run.said.contains("The GPU check did not run"), !has_gpu(), "{}", run.said);

    let lock = std::fs::read_to_string(project.root.join("Cargo.lock")).unwrap();
    for heavy in ["clap", "rattler", "reqwest", "tokio", "zip"] {
        assert!(!lock.contains(&format!("name = \"{heavy}\"")), "it depends on {heavy}");
    }

    let empty = project.dir.path().join("empty").display().to_string();
    project.env.insert("CUDAPACK_HOME".into(), empty);
    project.edit("Cargo.toml", "glibc =", "cuda = '12.1'\nglibc =");
    let remedy = format!("hint: run `cargo cudapack toolchain install {}`", project.root.display());
    Run::of(&project, &["build"]).says(false, &remedy);
}

#[test]
fn the_script_runs_again_for_what_it_read_and_for_nothing_else() {
    let mut project = new_crate("reruns");
    project.edit("Cargo.toml", "[build-dep", "[features]\nfast-math = []\n[build-dep");
    project.write("headers/value.h", "#define VALUE 1\n");
    project.write(
        "cuda/saxpy.cu",
        "#include \"../headers/value.h\"\n\
         #ifndef CARGO_FEATURE_FAST_MATH\n#define CARGO_FEATURE_FAST_MATH 0\n#endif\n\
         extern \"C\" int value() { int unused; return VALUE + 100 * CARGO_FEATURE_FAST_MATH; }",
    );
    project.write("src/lib.rs", "include!(concat!(env!(\"OUT_DIR\"), \"/reruns.rs\"));");
    project.write("src/main.rs", "fn main() { println!(\"<{}>\", unsafe { reruns::value() }) }");
    let run = |project: &Sandbox| Run::of(project, &["run"]);
    run(&project).says(true, "<1>").says(true, "warning: reruns@0.1.0: cuda/saxpy.cu(5): warning");

    project.edit("src/main.rs", "<{}>", "<<{}>>");
    project.write("notes.txt", "");
    assert!(!run(&project).says(true, "<<1>>").ran_the_script());

    project.write("headers/value.h", "#define VALUE 2\n");
    run(&project).says(true, "<2>");
    project.write("cuda/deeper/new.cpp", "int broken = ;");
    run(&project).says(false, "error: reruns@0.1.0: could not compile cuda/deeper/new.cpp");
    project.write("cuda/deeper/new.cpp", "");
    Run::of(&project, &["run", "--features", "fast-math"]).says(true, "<102>");
    project.env.insert("CUDAARCHS".into(), "hopper".into());
    Run::of(&project, &["run", "--features", "fast-math"]).says(false, "cannot use CUDAARCHS");
}

const SEVERAL_BUILDS: &str = r#"
use cudapack::{Build, Output};
fn main() {
    for (name, output) in [("one", Output::Static), ("two", Output::Static), ("three", Output::Shared)] {
        let mut build = Build::new();
        build.name(name).file("cuda/saxpy.cu").define("NAME", name).define("TEXT", &*format!("{name:?}"));
        build.std("c++20").debug(name == "two").output(output).compile();
    }
    let mut module = Build::new();
    module.name("module").files(["module/*.cu"]).include("include");
    module.output(Output::Fatbin).compile();
    assert_eq!(module.output(Output::Ptx).compile().len(), 2);
}"#;

/// All three libraries define `text`, and throw it.
const SAME_INSIDE: &str = r#"
#include <stdexcept>
#include <string>
std::string text() { return TEXT; }
extern "C" void NAME() { throw std::runtime_error(text()); }
"#;

const USES_THEM: &str = r#"
mod one { include!(concat!(env!("OUT_DIR"), "/one.rs")); }
mod two { include!(concat!(env!("OUT_DIR"), "/two.rs")); }
mod three { include!(concat!(env!("OUT_DIR"), "/three.rs")); }
fn main() {
    let [one, two, three] = unsafe { [
        one::checked::one().unwrap_err().message,
        two::checked::two().unwrap_err().message,
        three::checked::three().unwrap_err().message,
    ] };
    println!("<{one} {two} {three}>");
    println!("{}", include_str!(concat!(env!("OUT_DIR"), "/scale.ptx")));
    println!("fatbin={}", concat!(env!("OUT_DIR"), "/module.fatbin"));
}"#;

#[test]
fn one_script_makes_static_and_shared_libraries_a_fat_binary_and_ptx() {
    let project = new_crate("outputs");
    project.edit("Cargo.toml", "sources = [\"cuda\"]\n", "");
    project.write("build.rs", SEVERAL_BUILDS);
    project.write("cuda/saxpy.cu", SAME_INSIDE);
    project.write("include/factor.h", "#define FACTOR 3");
    project.write("module/fill.cu", "extern \"C\" __global__ void fill(int* to) { *to = 1; }");
    project.write(
        "module/scale.cu",
        "#include <factor.h>\nextern \"C\" __global__ void scale(int* to) { *to *= FACTOR; }",
    );
    project.write("src/lib.rs", "");
    project.write("src/main.rs", USES_THEM);
    let run = Run::of(&project, &["run"]);
    run.says(true, "<one two three>").says(true, ".target sm_75").says(true, ".entry scale(");
    assert!(!run.said.contains(".entry fill("));

    let fatbin = run.said.lines().find_map(|line| line.strip_prefix("fatbin=")).unwrap();
    let report = stdout(project.command().args(["inspect", fatbin]));
    assert!(report.contains("fill") && report.contains("scale"), "{report}");
    let dynamic = stdout(Command::new("readelf").arg("-d").arg(target_dir().join("debug/outputs")));
    let needs = |name: &str| dynamic.contains(&format!("[lib{name}.so"));
    assert_eq!(["one", "two", "three", "stdc++"].map(needs), [false, false, true, false]);
}

#[test]
fn a_static_build_brings_its_shared_dependencies_and_links_device_code() {
    let project = new_crate("needs");
    project.edit(
        "build.rs",
        ".compile()",
        ".library_dir(\"vendor\").library(\"vendor\").compile()",
    );
    project.write(
        "vendor/vendor.cpp",
        "#include <stdexcept>\nvoid fail() { throw std::range_error(\"far\"); }",
    );
    let mut cxx = Command::new(toolchain("12.9").host.cxx);
    cxx.args(["-shared", "-fPIC", "vendor.cpp", "-o", "libvendor.so"]);
    stdout(cxx.current_dir(project.root.join("vendor")));
    project.write("cuda/twice.cu", "__device__ int twice(int x) { return 2 * x; }");
    project.write(
        "cuda/saxpy.cu",
        "__device__ int twice(int);\n__global__ void apply(int* x) { *x = twice(*x); }\n\
         void fail();\nextern \"C\" void call() { fail(); }",
    );
    project.write("src/lib.rs", "include!(concat!(env!(\"OUT_DIR\"), \"/needs.rs\"));");
    project.write(
        "src/main.rs",
        "fn main() { println!(\"<{}>\", unsafe { needs::checked::call() }.unwrap_err()) }",
    );
    Run::of(&project, &["run"]).says(true, "<far>");

    project.edit("build.rs", ".compile()", ".library(\"cuda\").compile()");
    project.edit("cuda/saxpy.cu", "{ fail(); }", "{ cuInit(0); }");
    project.edit("cuda/saxpy.cu", "void fail();", "#include <cuda.h>");
    Run::of(&project, &["build"]).says(true, "Finished");
    let dynamic = stdout(Command::new("readelf").arg("-d").arg(target_dir().join("debug/needs")));
    assert!(dynamic.contains("[libcuda.so.1]") && !dynamic.contains("stubs"), "{dynamic}");

    project.edit("build.rs", ".compile()", ".output(cudapack::Output::Ptx).compile()");
    Run::of(&project, &["build"]).says(false, "need device linking, which PTX cannot have");
}

#[test]
fn workspace_members_keep_their_own_output_and_take_features() {
    let member = |name: &str| {
        format!(
            "[package]\nname = '{name}'\n[features]\ndefault = ['wide']\nwide = []\n\
             [package.metadata.cudapack]\ncuda = '12.9'\nglibc = '2.17'\narch = 75"
        )
    };
    let source = "#ifdef CARGO_FEATURE_WIDE\nextern \"C\" int width() { return 64; }\n\
                  #else\nextern \"C\" int width() { return 32; }\n#endif";
    let project = Sandbox::new(&[
        ("Cargo.toml", "[workspace]\nmembers = ['left', 'right']"),
        ("left/Cargo.toml", &member("left")),
        ("left/a.cpp", source),
        ("right/Cargo.toml", &member("right")),
        ("right/a.cpp", source),
    ]);
    let left = project.build(&["-p", "left"]);
    let right = project.build(&["-p", "right", "--no-default-features"]);
    assert_eq!((left.call("width"), right.call("width")), (64, 32));
    assert_eq!(project.build(&["-p", "left"]).of_kind("step").count(), 0);
    assert!(project.fails(&["build", "-p", "left", "-F", "wid"]).contains("did you mean `wide`?"));

    assert!(project.run(&["clean", "-p", "right"]).ok);
    assert!(left.library().exists() && !project.root.join("target/right/cudapack").exists());
}

#[test]
fn clangd_accepts_the_compile_commands() {
    let cuda = format!(
        "#include <cuda_fp16.h>\n#include <vector>\n#include \"size.h\"\n{KERNEL}\n\
         void launch(std::vector<float*>& all) {{ scale<<<1, SIZE * TILE>>>(all[0]); }}"
    );
    let project = Sandbox::quick(
        "include = ['my headers']\ndefines = ['TILE=(2 * 8)']\nhost-flags = ['-D', 'HOST']",
        &[
            ("a.cu", &cuda),
            ("b.cpp", "#include <cuda_runtime.h>\n#include <string>\nstd::string b(HOST, 'b');"),
            ("c.c", "#include <stdio.h>\nint class = TILE;"),
            ("my headers/size.h", "#define SIZE 4"),
            (".clangd", "CompileFlags:\n  CompilationDatabase: target/cudapack\n"),
        ],
    );
    let built = project.build(&[]);
    assert!(
        !built.of_kind("built").next().unwrap()["layout"].to_string().contains("compile_commands")
    );
    std::fs::remove_file(project.root.join("target/cudapack/compile_commands.json")).unwrap();
    project.build(&[]);

    let clangd = programs("test-clangd", &["clang-tools=20", "clang=20"]).join("clangd");
    for source in ["a.cu", "b.cpp", "c.c"] {
        let mut check = Command::new(&clangd);
        // Beyond the diagnostics, a check tries every refactoring at every token.
        check.args([&format!("--check={source}"), "--check-locations=false"]);
        stdout(check.current_dir(&project.root));
    }
}
