//! The engine's shortcuts, limits and dealings with other programs.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::{KERNEL, Sandbox, programs, stdout, toolchain};

const FIVE: [&str; 2] = ["--arch=75,80,86,89,90", "-j2"];

fn script(project: &Sandbox, name: &str, body: &str) -> String {
    let path = project.dir.path().join(name);
    std::fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path.display().to_string()
}

#[test]
fn architectures_share_cicc_and_an_edit_in_host_code_runs_it_once() {
    let source = r#"
__device__ inline int unused(int) { return ARCH; }
__device__ inline int unused(float) { return 1; }
template <int N> __global__ void k(int* p) { *p = N * unused(0.f) + (NEW_ENOUGH); }
extern "C" int run() { if (!k<1>) k<1><<<1, 1>>>(0); return 5; }"#;
    let prelude = "#if __CUDA_ARCH__ >= 890\n#define NEW_ENOUGH 1\n#else\n#define NEW_ENOUGH 0\n#endif\n\
                   #ifdef __CUDA_ARCH__\n#define ARCH __CUDA_ARCH__\n#else\n#define ARCH 0\n#endif";
    let project =
        Sandbox::quick("nvcc-flags = [\"-w\"]", &[("k.cu", &format!("{prelude}{source}"))]);
    let runs = || {
        let built = project.build(&FIVE);
        let bytes = built.bytes();
        assert!(!built.said().contains("pruning failed"), "{}", built.said());
        assert!(bytes == project.build(&[&FIVE[..], &["--no-shortcuts"]].concat()).bytes());
        ["preprocess", "cicc", "ptxas"].map(|stage| built.ran(stage))
    };
    assert_eq!(runs(), [1, 2, 5]);
    project.edit("k.cu", "return 5;", "\nreturn 6;");
    assert_eq!(runs(), [1, 1, 0]);
    // Host code can change which kernels there are.
    project.edit("k.cu", "k<1>", "k<2>");
    assert_eq!(runs(), [1, 3, 5]);
}

#[test]
fn line_numbers_and_images_that_are_compressed_apart_come_out_as_without_shortcuts() {
    // Newer glibc's `assert` has this built-in function.
    let source = "#include <vector>\n#define HERE(offset) __builtin_LINE() + offset\n\
                  __device__ int line(int at = __builtin_LINE()) { return at; }\n\
                  __global__ void k(int* p) { *p = HERE(\n1) *\n\n line(); }";
    let project = Sandbox::quick("", &[("k.cu", source)]);
    project.edit("cudapack.toml", "12.9", "13.0");
    for moved in ["", "\n"] {
        project.edit("k.cu", "__global__", &format!("{moved}__global__"));
        let built = project.build(&["--arch=75,90"]);
        let bytes = built.bytes();
        assert_eq!(
            ["preprocess", "cicc"].map(|stage| built.ran(stage)),
            [1, 1],
            "{}",
            built.said()
        );
        assert!(built.ran("fatbinary") >= 3);
        assert!(bytes == project.build(&["--arch=75,90", "--no-shortcuts"]).bytes());
    }
}

#[test]
fn a_file_saved_during_the_build_is_built_the_next_time() {
    let source = "#include \"n.h\"\n__global__ void k() {}\nextern \"C\" int n() { return N; }";
    let mut project = Sandbox::quick("", &[("k.cu", source), ("n.h", "#define N 1")]);
    // The header is saved again just after the preprocessor has read it.
    let cxx = toolchain("12.9").host.cxx;
    let body = format!(
        "'{}' \"$@\" || exit\ncase \"$*\" in *-E*k.cu*) grep -q 'N 1' n.h && echo '#define N 2' > n.h;; esac\nexit 0",
        cxx.display()
    );
    let compiler = script(&project, "g++", &body);
    project.env.insert("CUDAPACK_HOST_CXX".into(), compiler);
    assert_eq!(project.build(&[]).call("n"), 1);
    assert_eq!(project.build(&[]).call("n"), 2);
    project.write("n.h", "#define N 1 ");
    assert_eq!(project.build(&[]).call("n"), 1);
}

#[test]
fn a_toolkit_that_is_upgraded_in_place_is_noticed() {
    let source = "__global__ void k() {}\nextern \"C\" int version() { return CUDART_VERSION; }";
    let mut project = Sandbox::quick("", &[("k.cu", source)]);
    let (nvcc, copy) = (toolchain("12.9").nvcc, project.dir.path().join("cuda"));
    stdout(Command::new("cp").arg("-rs").arg(nvcc.ancestors().nth(2).unwrap()).arg(&copy));
    let replace = |file: &str, with: &Path, change: fn(Vec<u8>) -> Vec<u8>| {
        let bytes = change(std::fs::read(with).unwrap());
        std::fs::remove_file(copy.join(file)).unwrap();
        std::fs::write(copy.join(file), bytes).unwrap();
        std::fs::set_permissions(copy.join(file), std::fs::Permissions::from_mode(0o755)).unwrap();
    };
    replace("bin/nvcc", &nvcc, |same| same);
    project.env.insert("CUDAPACK_NVCC".into(), copy.join("bin/nvcc").display().to_string());
    assert_eq!(project.build(&[]).call("version"), 12090);

    replace("bin/ptxas", &toolchain("13.0").nvcc.with_file_name("ptxas"), |newer| newer);
    let built = project.build(&[]);
    assert_eq!((built.ran("cicc"), built.ran("ptxas")), (0, 1));
    assert!(built.said().contains("a compiler changed"), "{}", built.said());

    let header = "targets/x86_64-linux/include/cuda_runtime_api.h";
    replace(header, &copy.join(header), |old| {
        String::from_utf8(old).unwrap().replace("12090", "12099").into()
    });
    assert_eq!(project.build(&[]).call("version"), 12099);
}

#[test]
fn the_cache_keeps_to_its_limit_and_the_timeline_shows_each_job() {
    let mut project = Sandbox::quick("", &[("a<b>.cu", KERNEL)]);
    project.env.insert("CUDAPACK_CACHE_SIZE".into(), "300K".into());
    assert_eq!(project.build(&["--timings"]).call("answer"), 42);
    let entries = walkdir::WalkDir::new(project.dir.path().join("cache"))
        .into_iter()
        .map(|entry| entry.unwrap().metadata().unwrap());
    let size: u64 = entries.filter(|meta| meta.is_file()).map(|meta| meta.len()).sum();
    assert!((1..310_000).contains(&size), "{size}");

    let page = std::fs::read_to_string(project.root.join("target/cudapack/timings.html")).unwrap();
    assert!(
        page.contains("ptxas for a&lt;b&gt;.cu (sm_75)") && page.contains("not built before"),
        "{page}"
    );
}

#[test]
fn makes_jobserver_limits_the_jobs() {
    let mut project = Sandbox::quick("", &[("k.cu", KERNEL)]);
    let body = r#"touch "$DIR/on.$$"; ls "$DIR"/on.* | wc -l >> "$DIR/counts"; sleep 0.2; rm "$DIR/on.$$"; exec "$@""#;
    let wrapper = script(&project, "wrapper", body);
    project.env.extend([
        ("CUDAPACK_WRAPPER".into(), wrapper),
        ("DIR".into(), project.dir.path().display().to_string()),
    ]);
    project.write(
        "Makefile",
        format!("all:\n\t+'{}' build -j8 {}\n", env!("CARGO_BIN_EXE_cargo-cudapack"), FIVE[0]),
    );
    stdout(
        Command::new("make")
            .arg("-j2")
            .current_dir(&project.root)
            .envs(&project.env)
            .env_remove("CARGO_MAKEFLAGS"),
    );
    let counts = std::fs::read_to_string(project.dir.path().join("counts")).unwrap();
    assert_eq!((counts.lines().count(), counts.lines().max()), (6, Some("2")));
}

/// Ends a server when the test does.
struct Server(std::process::Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn another_machine_takes_the_heavy_stages_from_sccache_on_redis() {
    let bin = programs("test-sccache", &["sccache", "redis-server"]);
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut redis = Command::new(bin.join("redis-server"));
    redis.args([
        "--bind",
        "127.0.0.1",
        "--save",
        "",
        "--logfile",
        "/dev/null",
        "--port",
        &port.to_string(),
    ]);
    let _redis = Server(redis.spawn().unwrap());
    let is_up = || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok();
    assert!((0..300).any(|_| is_up() || {
        std::thread::sleep(std::time::Duration::from_millis(50));
        false
    }));

    let build_elsewhere = || {
        let mut project = Sandbox::quick("", &[("k.cu", KERNEL)]);
        project.env.extend([
            ("CUDAPACK_WRAPPER".into(), bin.join("sccache").display().to_string()),
            ("SCCACHE_REDIS_ENDPOINT".into(), format!("redis://127.0.0.1:{port}")),
            ("SCCACHE_SERVER_UDS".into(), project.dir.path().join("socket").display().to_string()),
            ("SCCACHE_IDLE_TIMEOUT".into(), "60".into()),
        ]);
        let sccache =
            |args: &[&str]| stdout(Command::new(bin.join("sccache")).args(args).envs(&project.env));
        sccache(&["--start-server"]);
        let bytes = project.build(&FIVE).bytes();
        let stats: serde_json::Value =
            serde_json::from_str(&sccache(&["--show-stats", "--stats-format=json"])).unwrap();
        sccache(&["--stop-server"]);
        let count = |kind: &str| {
            stats["stats"][kind]["counts"]
                .as_object()
                .unwrap()
                .values()
                .filter_map(|n| n.as_u64())
                .sum::<u64>()
        };
        (count("cache_hits"), count("cache_misses"), bytes)
    };
    let (first, second) = (build_elsewhere(), build_elsewhere());
    assert_eq!([(first.0, first.1), (second.0, second.1)], [(0, 6), (6, 0)]);
    assert!(first.2 == second.2);
}
