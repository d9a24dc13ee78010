//! `--container`, under the real Docker engine, on images made of the distributions' own glibc.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use cudapack::env::Env;
use cudapack::toolchain::managed::{self, Part};
use cudapack::toolchain::{GlibcVersion, Needs};

use crate::support::{KERNEL, Sandbox, part, stdout, toolchain};

fn docker(args: &[&str]) -> String {
    stdout(Command::new("docker").args(args))
}

/// Builds one of `docker/`'s definitions on a base of conda-forge's sysroot, bash and coreutils,
/// which takes no registry.
fn image(definition: &str, glibc: GlibcVersion) -> String {
    let env = Env::capture().unwrap();
    let provide = |part: Part| managed::provide(&part, &Needs::default(), &env, &|_| ()).unwrap();
    let shell = provide(part("test-shell", &["bash", "coreutils"], GlibcVersion::OLDEST));
    let sysroot = format!("sysroot_linux-64 {glibc}.*");
    let sysroot = provide(part(&format!("test-sysroot-{glibc}"), &[&sysroot], glibc));
    let name = format!("cudapack-test-{definition}");
    let base = format!("{name}-base");
    if docker(&["images", "--quiet", &base]).is_empty() {
        let script = r#"tar -c -C "$1" --transform='s,^\./bin/bash,bin/sh,' bin ./bin/bash lib \
            -C "$2/x86_64-conda-linux-gnu/sysroot" lib64 | docker import - "$3""#;
        stdout(Command::new("sh").args(["-c", script, "sh"]).args([shell, sysroot]).arg(&base));
    }
    let file =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../docker/{definition}.Dockerfile"));
    let mut build = Command::new("docker");
    build.args([
        "build",
        "--force-rm",
        "--network=none",
        "--tag",
        &name,
        "--build-arg",
        &format!("BASE={base}"),
        "-",
    ]);
    stdout(build.stdin(std::fs::File::open(file).unwrap()));
    name
}

fn centos7() -> &'static str {
    static IMAGE: OnceLock<String> = OnceLock::new();
    IMAGE.get_or_init(|| image("centos7", GlibcVersion::OLDEST))
}

#[test]
fn a_container_gives_the_hosts_bytes_and_centos_7_loads_them() {
    let source = "#include <stdexcept>\n#include <shared.h>\n\
                  __global__ void fill(int* out) { *out = SHARED; }\n\
                  extern \"C\" int answer() {\n\
                      try { throw std::runtime_error(\"*\"); }\n\
                      catch (const std::exception& e) { return e.what()[0]; }\n\
                  }\n";
    let files = [("a.cu", source), ("../outside, \"it\"/shared.h", "#define SHARED 7\n")];
    let sandbox = Sandbox::quick("include = ['../outside, \"it\"']", &files);
    assert!(sandbox.run(&["toolchain", "lock"]).ok);
    let pack = |args: &[&str]| {
        let dist = sandbox.root.join("target/cudapack/dist");
        std::fs::remove_dir_all(&dist).ok();
        let outcome = sandbox.run(&[&["pack"], args].concat());
        assert!(outcome.ok, "{}", outcome.said());
        (outcome, std::fs::read_to_string(dist.join("SHA256SUMS")).unwrap())
    };
    let (_, on_host) = pack(&["--locked"]);
    for image in [image("stream9", GlibcVersion::new(2, 34)).as_str(), centos7()] {
        let args = ["--locked", &format!("--container={image}")];
        let (inside, sums) = pack(&args);
        assert!(inside.ran("cicc") > 0 && inside.ran("link") > 0, "{image} compiled nothing");
        assert_eq!(sums, on_host, "{image}");
        assert_eq!(pack(&args).0.ran_in_all(), 0);
        let record = std::fs::read_to_string(sandbox.root.join("target/cudapack/container.json"));
        assert!(record.unwrap().contains(docker(&["inspect", "--format={{.Id}}", image]).trim()));
    }

    let program = "#include <dlfcn.h>\n#include <gnu/libc-version.h>\n#include <stdio.h>\n\
                   int main(int argc, char** argv) {\n\
                       void* library = dlopen(argv[1], RTLD_NOW);\n\
                       if (!library) return puts(dlerror());\n\
                       int (*answer)(void) = (int (*)(void))dlsym(library, \"answer\");\n\
                       printf(\"%d on %s\", answer(), gnu_get_libc_version());\n\
                   }\n";
    sandbox.write("../load.c", program);
    let mut cc = Command::new(toolchain("12.9").host.cxx);
    stdout(cc.current_dir(sandbox.dir.path()).args([
        "-x",
        "c",
        "load.c",
        "-Wl,--as-needed",
        "-ldl",
        "-o",
        "load",
    ]));
    let mount = format!("--volume={}:/test:ro", sandbox.dir.path().display());
    let library = "/test/project/target/cudapack/release/runtimes/linux-x64/native/libdemo.so";
    // The image keeps libgcc_s with the shell's libraries.
    let run = ["run", "--rm", "--network=none", "--env=LD_LIBRARY_PATH=/lib", &mount, centos7()];
    assert_eq!(docker(&[&run[..], &["/test/load", library]].concat()), "42 on 2.17");
}

#[test]
fn a_container_is_shut_off_and_ends_with_its_caller() {
    // The compiler waits on this pipe for ever, which leaves time to look at the container.
    let sandbox = Sandbox::quick("", &[("a.cu", "#define NAME(x) #x\n#include NAME(pipe)\n")]);
    stdout(Command::new("mkfifo").arg(sandbox.root.join("pipe")));
    let mut command = sandbox.command();
    command.args(["build", "--message-format=json", &format!("--container={}", centos7())]);
    let mut caller = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(caller.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("Compiling")));

    let id = docker(&["ps", "--quiet", &format!("--filter=volume={}", sandbox.root.display())]);
    let facts = "--format={{.HostConfig.NetworkMode}}{{range .Mounts}} {{.Source}}={{.RW}}{{end}}";
    let facts = docker(&["inspect", facts, id.trim()]);
    let mut waiter = Command::new("timeout");
    let waiter = waiter
        .args(["60", "docker", "wait", id.trim()])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    caller.kill().unwrap();
    caller.wait().unwrap();
    assert_ne!(waiter.status().unwrap().code(), Some(124), "the container is still running");
    assert!(facts.starts_with("none ") && facts.contains("/project=false"), "{facts}");
    assert_eq!(facts.matches("=true").count(), 2, "{facts}");
}

#[test]
fn a_missing_engine_or_image_is_explained() {
    let mut sandbox = Sandbox::quick("", &[("a.cu", KERNEL)]);
    let said = sandbox.fails(&["build", "--container=cudapack-test-absent"]);
    assert!(said.contains("docker pull cudapack-test-absent"), "{said}");
    sandbox.env.insert("PATH".into(), sandbox.root.display().to_string());
    assert!(sandbox.fails(&["build", "--container"]).contains("needs Docker or Podman"));
}
