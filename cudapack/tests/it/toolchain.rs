//! Choosing, installing and locking toolchains.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Mutex;

use cudapack::env::Env;
use cudapack::event::Event;
use cudapack::toolchain::lock::Lock;
use cudapack::toolchain::managed;
use cudapack::toolchain::{GlibcVersion, Needs};
use serde_json::Value;

use crate::support::{KERNEL, Sandbox, part, toolchain};

fn set(sandbox: &mut Sandbox, name: &str, value: impl AsRef<Path>) {
    sandbox.env.insert(name.into(), value.as_ref().display().to_string());
}

#[track_caller]
fn chosen(sandbox: &Sandbox) -> Value {
    let outcome = sandbox.run(&["toolchain", "install", "--offline"]);
    assert!(outcome.ok, "{}", outcome.said());
    outcome.of_kind("toolchain").next().unwrap()["toolchain"].clone()
}

#[test]
fn the_machines_own_tools_are_used_where_they_fit() {
    let (old, new) = (toolchain("12.9"), toolchain("13.0"));
    let mut sandbox = Sandbox::new(&[("a.cu", KERNEL), ("cudapack.toml", "")]);
    let bin = sandbox.dir.path().join("bin");
    std::fs::create_dir(&bin).unwrap();
    symlink(&new.nvcc, bin.join("nvcc")).unwrap();
    set(&mut sandbox, "PATH", format!("{}:/usr/bin:/bin", bin.display()));
    set(&mut sandbox, "CXX", format!("{} -O1", new.host.cxx.display()));
    set(&mut sandbox, "CUDA_HOME", old.nvcc.ancestors().nth(2).unwrap());
    let home = sandbox.dir.path().join("empty-home");
    set(&mut sandbox, "CUDAPACK_HOME", &home);
    assert_eq!(chosen(&sandbox)["nvcc"], old.nvcc.to_str().unwrap());

    sandbox.write("cudapack.toml", "cuda = '13'\nglibc = '2.28'");
    let found = chosen(&sandbox);
    assert_eq!(found["nvcc"], new.nvcc.to_str().unwrap());
    assert_eq!(found["host"]["cxx"], new.host.cxx.to_str().unwrap());
    assert_eq!(
        (&found["archs"][0]["number"], &found["host"]["glibc"]),
        (&75.into(), &"2.17".into())
    );

    sandbox.write("cudapack.toml", "cuda = '12.8'");
    assert!(sandbox.fails(&["build", "--offline"]).contains("CUDA 12.8 is not installed"));
    set(&mut sandbox, "CUDAPACK_NVCC", &old.nvcc);
    assert!(sandbox.fails(&["build"]).contains("the manifest asks for 12.8"));
    set(&mut sandbox, "CUDAPACK_NVCC", "true");
    assert!(sandbox.fails(&["build"]).contains("does not answer as nvcc does"));
    assert!(!home.exists());
}

#[test]
fn a_host_compiler_that_is_too_new_is_never_forced() {
    let (toolkit, too_new) = (toolchain("12.4"), toolchain("12.9").host.cxx);
    assert_eq!(toolkit.host.version.major, 13);
    let mut sandbox =
        Sandbox::new(&[("a.cu", KERNEL), ("cudapack.toml", "cuda = '12.4'\nglibc = '2.17'")]);
    set(&mut sandbox, "CXX", &too_new);
    assert_eq!(chosen(&sandbox)["host"]["version"], toolkit.host.version.to_string());
    set(&mut sandbox, "CUDAPACK_HOST_CXX", &too_new);
    assert!(sandbox.fails(&["build"]).contains("later than 13 are not supported"));
}

#[test]
fn doctor_names_the_gpu_and_what_keeps_it_from_running_the_project() {
    toolchain("12.9");
    let mut sandbox = Sandbox::quick("", &[("a.cu", KERNEL)]);
    set(&mut sandbox, "CUDAPACK_GPUS", "60@12.2");
    let output = sandbox.command().arg("doctor").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    for expected in ["uses CUDA 12.9", "P100, architecture 60", "add 60 to `arch`"] {
        assert!(output.status.success() && text.contains(expected), "{text}");
    }
    sandbox.edit("cudapack.toml", "\"75\"", "\"35\"");
    assert!(!sandbox.run(&["doctor"]).ok);
}

#[test]
fn a_locked_install_needs_a_project() {
    let said = Sandbox::new(&[]).fails(&["toolchain", "install", "--locked", "--offline"]);
    assert!(said.contains("there is no project here"), "{said}");
}

#[test]
fn an_install_survives_rivals_interruption_and_wrong_hashes() {
    let folder = tempfile::tempdir().unwrap();
    let at = |home: &str| {
        let mut env = Env::capture().unwrap();
        env.vars.insert("CUDAPACK_HOME".into(), folder.path().join(home).into());
        env
    };
    let (env, small) = (at("a home"), part("zlib", &["libzlib"], GlibcVersion::OLDEST));
    let installs = Mutex::new(0);
    let count = |event| {
        *installs.lock().unwrap() +=
            usize::from(matches!(event, Event::Status { verb: "Installing", .. }));
    };
    let provide = |needs: &Needs, env: &Env| managed::provide(&small, needs, env, &count);
    let prefixes = std::thread::scope(|scope| {
        let rivals = [(); 2].map(|()| scope.spawn(|| provide(&Needs::default(), &env).unwrap()));
        rivals.map(|rival| rival.join().unwrap())
    });
    assert_eq!((&prefixes[0], *installs.lock().unwrap()), (&prefixes[1], 1));

    // An interrupted install is a folder with files missing, its receipt among them.
    let mut packages = managed::list(&env).unwrap().remove(0).packages;
    let library = prefixes[0].join("lib/libz.so.1");
    std::fs::remove_file(&library).unwrap();
    std::fs::remove_file(prefixes[0].join("cudapack-packages.json")).unwrap();
    let locked = |packages: &[_], offline| {
        let lock = Some(Lock { parts: [("zlib".to_owned(), packages.to_vec())].into() });
        Needs { lock, locked: true, offline, ..Needs::default() }
    };
    provide(&locked(&packages, true), &env).unwrap();
    assert!(library.exists());

    let mut elsewhere = at("other");
    assert!(
        provide(&locked(&packages, true), &elsewhere).unwrap_err().message.contains("--offline")
    );
    packages.retain(|package| package.name == "libzlib");
    packages[0].sha256 = "0".repeat(64);
    let error = provide(&locked(&packages, false), &elsewhere).unwrap_err().to_string();
    assert!(error.contains("hash"), "{error}");
    assert!(managed::list(&elsewhere).unwrap().is_empty());

    elsewhere.vars.insert("CUDAPACK_MIRROR".into(), folder.path().join("mirror").into());
    let error = provide(&locked(&packages, false), &elsewhere).unwrap_err().to_string();
    assert!(error.contains("libzlib") && error.contains("No such file"), "{error}");
}

#[test]
fn a_lock_pins_every_part_and_locked_holds_the_project_to_it() {
    let source = format!("#include <cufft.h>\n{KERNEL}");
    let mut sandbox = Sandbox::quick("", &[("a.cu", &source)]);
    assert!(sandbox.fails(&["build", "--locked"]).contains("toolchain lock"));
    assert!(sandbox.run(&["toolchain", "lock"]).ok);
    let text = std::fs::read_to_string(sandbox.root.join("cudapack.lock")).unwrap();
    let labels: Vec<_> = Lock::parse(&text).unwrap().parts.into_keys().collect();
    assert_eq!(labels, ["cuda-12.9", "dotnet-8", "gcc-14-glibc-2.17", "libcufft-dev-12.9"]);
    assert!(!text.contains("://"));

    set(&mut sandbox, "CUDAPACK_NVCC", toolchain("13.0").nvcc);
    let outcome = sandbox.build(&["--locked", "--offline"]);
    assert_eq!(
        outcome.of_kind("built").next().unwrap()["toolchain"]["version"],
        toolchain("12.9").version.to_string()
    );
    assert!(outcome.said().contains("CUDAPACK_NVCC is ignored"));

    sandbox.write("a.cu", KERNEL);
    assert!(sandbox.run(&["toolchain", "lock"]).ok);
    let text = std::fs::read_to_string(sandbox.root.join("cudapack.lock")).unwrap();
    assert!(!text.contains("cufft"));
    sandbox.build(&["--locked"]);

    sandbox.edit("cudapack.toml", "12.9", "13.0");
    assert!(sandbox.fails(&["build", "--locked"]).contains("it lacks CUDA 13.0"));
    assert!(sandbox.build(&[]).said().contains("cudapack.lock lacks CUDA 13.0"));
    assert_eq!(std::fs::read_to_string(sandbox.root.join("cudapack.lock")).unwrap(), text);
}
