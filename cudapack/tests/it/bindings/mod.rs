//! The generated bindings, used from .NET, Mono, F#, C, C++ and Rust.

use std::path::Path;
use std::process::Command;

use crate::hosts::{Form, Hosts, dotnet, sdk};
use crate::support::{KERNEL, Outcome, Sandbox, stdout, toolchain};

const FILES: &[(&str, &str)] = &[
    ("api.h", include_str!("api.h")),
    ("api.cu", include_str!("api.cu")),
    ("plain.c", include_str!("plain.c")),
];

const FSHARP: &str = "open Demo
let mutable named = Named(mode = Mode.On)
Native.rename_it(&named)
let values = [| 1; 2; 3 |]
printfn \"%d%s\" (Native.sum(values, 3)) (named.name.ToString())
";

fn exported(built: &Outcome) -> String {
    let symbols = stdout(
        Command::new("nm")
            .args(["-DC", "--defined-only", "--format=just-symbols"])
            .arg(built.library()),
    );
    let mut names: Vec<_> =
        symbols.lines().filter(|name| !name.starts_with("demo_cudapack_")).collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn every_kind_of_declaration_works_in_every_language() {
    let project = Sandbox::quick("", FILES);
    let built = project.build(&[]);
    assert_eq!(
        exported(&built),
        "add_vectors area byte_length clear(float*) clear(int*) copy_half counter_free counter_new counter_next extended \
         fail fill from_c greeting maths::twice(double) maths::twice(int) measure(Shape, float*, bool, int) narrow \
         narrow_brain plain_kernel print rename_it sum swap_halves take_owner visit void repeat<double, 3>(double*, double) widen"
    );
    assert_eq!(
        built.of_kind("warning").map(|warning| warning["message"].as_str().unwrap()).collect::<String>(),
        "the bindings leave out part of the API
  `extended`: it takes parameter `value` by value, and `long double` has no counterpart in other languages
  `print`: it takes a variable number of arguments
  `take_owner`: it takes parameter `owner` by value, and `Owner` is not trivially copyable: it has a destructor"
    );

    let hosts = Hosts::new(&project.root, &built);
    let csharp = include_str!("Program.cs");
    for form in [Form::Source, Form::Assembly] {
        assert_eq!(stdout(&mut hosts.mono(csharp, form)), "done\n", "Mono, {form:?}");
        assert_eq!(stdout(&mut hosts.dotnet(csharp, form)), "done\n", ".NET, {form:?}");
    }
    for standard in ["c89", "c++17"] {
        assert_eq!(
            stdout(&mut hosts.c(include_str!("program.c"), standard)),
            "done\n",
            "{standard}"
        );
    }
    assert_eq!(stdout(&mut hosts.rust(include_str!("program.rs"))), "done\n");

    let docs = std::fs::read_to_string(hosts.dir.path().join("Demo.xml")).unwrap();
    for text in [
        "a &lt; b &amp;&amp; */",
        "Ends in a zero.",
        "Makes a counter.",
        "The factors.",
        "Measures shapes.",
    ] {
        assert!(docs.contains(text), "{text} is not in {docs}");
    }
    let source = std::fs::read_to_string(hosts.bindings("cs")).unwrap();
    assert!(source.contains("string name, int value, IntPtr user);"), "{source}");
    assert!(!source.contains("TILE") && !source.contains("private_"), "{source}");

    let fsharp = sdk().sdk.join("FSharp");
    std::fs::copy(fsharp.join("FSharp.Core.dll"), hosts.dir.path().join("FSharp.Core.dll"))
        .unwrap();
    let mut fsc = dotnet(hosts.dir.path());
    fsc.current_dir(&hosts.dir).arg(fsharp.join("fsc.dll")).args(hosts.references());
    fsc.args([
        "--nologo",
        "--warnaserror",
        "--targetprofile:netcore",
        "--noframework",
        "-r:FSharp.Core.dll",
        "-r:Demo.dll",
    ]);
    stdout(fsc.arg("-o:program.dll").arg(hosts.write("program.fs", FSHARP)));
    assert_eq!(stdout(&mut hosts.run_dotnet()), "6 on\n");

    let managed = "class P { static void Main() => Demo.Kernels.clear(1, 1, ints: new int[1]); }";
    let refusal = hosts.csc(managed, Form::Assembly).output().unwrap().stdout;
    assert!(
        String::from_utf8_lossy(&refusal)
            .contains("cannot convert from 'int[]' to 'Demo.DevicePtr<int>'")
    );

    // CUDA 13 hides and launches kernels differently, and a debug build optimises nothing away.
    project.edit("cudapack.toml", "12.9", "13.0");
    let other = project.build(&["--debug"]);
    assert_eq!(exported(&other), exported(&built));
    assert_eq!(
        std::fs::read_to_string(Hosts::new(&project.root, &other).bindings("cs")).unwrap(),
        source
    );
}

#[test]
fn only_a_change_to_the_api_compiles_the_guards_again() {
    let project =
        Sandbox::quick("", &[("k.cu", &format!("/// Old.\nextern \"C\" void f() {{}}{KERNEL}"))]);
    assert_eq!(project.build(&[]).ran("bind"), 2);
    project.edit("k.cu", "return 42;", "\nreturn 43;");
    assert_eq!(project.build(&[]).ran("bind"), 0);

    project.edit("k.cu", "Old", "New");
    let built = project.build(&[]);
    assert_eq!(built.ran_in_all(), 0);
    assert!(
        std::fs::read_to_string(Hosts::new(&project.root, &built).bindings("h"))
            .unwrap()
            .contains("/* New. */")
    );

    project.edit("k.cu", "void f()", "void f(int)");
    assert_eq!(project.build(&[]).ran("bind"), 1);
}

#[test]
fn a_projects_flags_cannot_make_the_bindings_wrong() {
    let source = "struct S { int low : 3, high : 5; }; extern \"C\" int f(S s) { return s.high; }";
    let header = |settings: &str, appended: &str| {
        let mut project = Sandbox::quick(settings, &[("k.cu", source)]);
        project.env.insert("NVCC_APPEND_FLAGS".into(), appended.into());
        let built = project.build(&[]);
        std::fs::read_to_string(Hosts::new(&project.root, &built).bindings("h")).unwrap()
    };
    let plain = header("", "");
    assert!(plain.contains("int high : 5;") && plain.contains("int f(struct S s);"), "{plain}");
    assert_eq!(
        header("host-flags = \"-gdwarf-4 -g1 -gz -flto -fvisibility=hidden -gsplit-dwarf\"", ""),
        plain
    );
    assert_eq!(header("nvcc-flags = \"-Xcompiler -g1\"", ""), plain);
    assert!(header("", "-Xcompiler -g1").contains("Not bound: f, since the host compiler"));
}

#[test]
fn a_failure_to_load_names_its_cause() {
    let project = Sandbox::quick("", &[("k.cu", KERNEL)]);
    let hosts = Hosts::new(&project.root, &project.build(&[]));
    let program = r#"class P { static void Main() {
        try { System.Console.Write(Demo.Native.answer() + " " + Demo.Gpu.Problem + "|"); }
        catch (System.DllNotFoundException e) { System.Console.Write(e.Message); } } }"#;
    let mut commands = [hosts.dotnet(program, Form::Source), hosts.mono(program, Form::Source)];
    let library = hosts.dir.path().join("libdemo.so");
    let original = std::fs::read(&library).unwrap();
    let expect = |commands: &mut [Command], words: &[&str]| {
        for said in commands.iter_mut().map(stdout) {
            assert!(
                words.iter().all(|word| said.contains(word)),
                "{words:?} are not all in: {said}"
            );
        }
    };

    let mut too_new = original.clone();
    let at = memchr::memmem::find(&too_new, b"GLIBC_2.2.5\0").unwrap();
    too_new[at..at + 11].copy_from_slice(b"GLIBC_9.9.9");
    std::fs::write(&library, too_new).unwrap();
    expect(&mut commands, &["GLIBC_9.9.9", "is too old for it", "`glibc = \"2."]);

    project.edit("k.cu", "answer()", "answer(int)");
    std::fs::copy(project.build(&[]).library(), &library).unwrap();
    expect(&mut commands, &["from another build than these bindings"]);

    std::fs::remove_file(&library).unwrap();
    expect(&mut commands, &["libdemo.so was not found"]);

    // Mono can be given another C library: one without glibc's functions as musl is, or none.
    for (target, words) in [("ld-linux-x86-64.so.2", "Alpine is not"), ("absent", "Linux or WSL")] {
        let map = format!(
            r#"<configuration><dllmap dll="libc.so.6" target="{target}"/></configuration>"#
        );
        let config = hosts.write("program.exe.config", map);
        expect(&mut commands[1..], &[words]);
        std::fs::remove_file(config).unwrap();
    }

    // No real driver that old, or that empty, can be had for a test.
    std::fs::write(&library, original).unwrap();
    for (version, words) in [
        (11040, ["42", "supports CUDA 11.4", "Update the driver.|"]),
        (12070, ["42", "supports CUDA 12.7", "Or rebuild with `cuda = \"<=12.7\"`.|"]),
        (0, ["42", "No NVIDIA driver", "--gpus"]),
    ] {
        let driver = format!(
            "extern \"C\" int cuDriverGetVersion(int* version) {{ *version = {version}; return 0; }}"
        );
        let mut cxx = hosts.command(toolchain("12.9").host.cxx);
        stdout(
            cxx.args(["-shared", "-fPIC", "-o", "libcuda.so.1"])
                .arg(hosts.write("driver.cpp", driver)),
        );
        for command in &mut commands {
            command.env("LD_LIBRARY_PATH", hosts.dir.path());
        }
        expect(&mut commands, &words);
    }
}

#[test]
fn the_fatbin_and_a_device_link_keep_kernels_that_no_host_code_launches() {
    let a = "__constant__ float gain; __device__ float half(float x) { return x / 2; }\n\
             extern \"C\" __global__ void first(float* x) { *x = half(*x) * gain; }\n\
             __global__ void launched() {} void launch() { launched<<<1, 1>>>(); }";
    let project = Sandbox::quick("", &[("a.cu", a)]);
    let cuobjdump = toolchain("12.9").nvcc.with_file_name("cuobjdump");
    let dump = |option: &str, path: &Path| stdout(Command::new(&cuobjdump).arg(option).arg(path));
    let fatbin = project.root.join("target/cudapack/release/demo.fatbin");
    project.build(&[]);
    assert!(!fatbin.exists());
    assert_eq!(project.build(&["--fatbin"]).ran("cicc"), 0);
    assert!(dump("-lptx", &fatbin).contains("sm_75"));

    for body in ["*x = 1", "*x = half(*x)"] {
        project.write(
            "b.cu",
            format!(
                "__device__ float half(float);\n__global__ void second(float* x) {{ {body}; }}"
            ),
        );
        let built = project.build(&["--fatbin"]);
        assert_eq!(dump("-lelf", &fatbin).lines().count(), 1);
        for symbols in [dump("-symbols", &fatbin), dump("-symbols", built.library())] {
            assert!(
                ["first", "_Z6secondPf", "gain"].iter().all(|name| symbols.contains(name)),
                "{symbols}"
            );
        }
    }
}
