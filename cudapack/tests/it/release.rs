//! The same sources and lock give the same bytes, and `verify` tells when they do not.

use serde_json::Value;

use crate::support::{KERNEL, Sandbox};

/// Everything that tends to carry a path, a time or a random number into a library.
const TELLTALE: &str = r#"
#include <cassert>
#include <inline.cuh>
extern __constant__ float factor;
__device__ float twice(float);
namespace { __device__ int calls; __global__ void hidden() { calls++; } }
static __global__ void scale(float* values) { assert(values); *values = twice(checked(factor)); }
extern "C" const char* origin() { return __FILE__ " " __DATE__ " " __TIME__ " " __TIMESTAMP__; }
extern "C" void run(float* values) { assert(values); hidden<<<1, 1>>>(); scale<<<1, 1>>>(values); }
"#;
const OTHER: &str =
    "__constant__ float factor;\n__device__ float twice(float x) { return 2 * x; }\n";
const NO_SYMBOL: &str = "static __global__ void unseen(int* p) { *p = 1; }\n\
                         static void (*volatile keep)(int*) = unseen;\n";
const HEADER: &str = "inline __device__ float checked(float x) { assert(x > 0); return x; }\n";
const THRUST: &str = "#include <thrust/execution_policy.h>\n#include <thrust/fill.h>\n\
                      extern \"C\" void clear(float* p, int n) { thrust::fill_n(thrust::device, p, n, 0.f); }\n";

fn verdict(sandbox: &Sandbox, args: &[&str]) -> Value {
    let outcome = sandbox.run(&[&["verify"], args].concat());
    let found = outcome.of_kind("verified").next().cloned();
    let verdict = found.unwrap_or_else(|| panic!("{}", outcome.said()));
    assert_eq!(outcome.ok, verdict["differences"] == Value::Array(Vec::new()));
    verdict
}

fn is_reproducible(cuda: &str, extra: &[(&str, &str)]) {
    let manifest = format!(
        "cuda = '{cuda}'\narch = 75\nnvcc-flags = '-lineinfo'\ninclude = ['.', '../common']"
    );
    let files = [
        ("cudapack.toml", manifest.as_str()),
        ("src/a.cu", TELLTALE),
        ("src/b.cu", OTHER),
        ("src/c.cu", NO_SYMBOL),
        ("../common/inline.cuh", HEADER),
    ];
    let sandbox = Sandbox::new(&[&files, extra].concat());
    assert!(sandbox.run(&["toolchain", "lock"]).ok);
    assert!(sandbox.run(&["toolchain", "install", "--dotnet"]).ok);
    let verdict = verdict(&sandbox, &["--locked", "--offline"]);
    assert!(verdict["differences"][0].is_null(), "{verdict:#}");
    assert_eq!(verdict["identical"].as_array().unwrap().len(), 3, "{verdict:#}");
}

#[test]
fn cuda_12_9_gives_the_same_bytes_anywhere() {
    is_reproducible("12.9", &[("src/d.cu", THRUST)]);
}

#[test]
fn cuda_13_gives_the_same_bytes_anywhere() {
    is_reproducible("13.2", &[("src/d.cu", THRUST)]);
}

#[test]
fn a_toolkit_without_a_random_seed_gives_the_same_bytes_anywhere() {
    is_reproducible("12.4", &[]);
}

#[test]
fn verify_points_to_a_planted_difference() {
    let source =
        format!("{KERNEL}extern \"C\" const char* motto() {{ return \"as released\"; }}\n");
    let sandbox =
        Sandbox::quick("version = '1.0.0'\nnuget.bindings = 'source'\n", &[("a.cu", &source)]);
    assert!(sandbox.run(&["pack"]).ok);
    std::fs::rename(sandbox.root.join("target/cudapack/dist"), sandbox.root.join("released"))
        .unwrap();

    sandbox.edit("a.cu", "as released", "as tampered");
    let found = &verdict(&sandbox, &["--against", "released/SHA256SUMS"])["differences"][0];
    assert_eq!(found["file"], "runtimes/linux-x64/native/libdemo.so");
    assert_eq!(found["sections"][0], ".rodata", "{found:#}");
    assert_eq!(found["sample"], serde_json::json!(["as released", "as tampered"]));

    sandbox.edit("cudapack.toml", "version", "link-flags = ['-Wl,--build-id=uuid']\nversion");
    let found = &verdict(&sandbox, &[])["differences"][0];
    assert_eq!(found["sections"][0], ".note.gnu.build-id", "{found:#}");
    assert!(sandbox.root.join("target/cudapack/rebuilt/Demo.1.0.0.nupkg").exists());
}
