//! The `Cudapack` NuGet package, used from a local feed by `dotnet` alone.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::LazyLock;

use crate::hosts::{dotnet, sdk};
use crate::new::assert_checked;
use crate::support::{QUICK, Sandbox, stdout, toolchain};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A folder with the package around the program under test.
static FEED: LazyLock<String> = LazyLock::new(|| {
    let feed = format!("{}/feed", env!("CARGO_TARGET_TMPDIR"));
    stdout(Sandbox::new(&[]).command().args(["own-package", &feed]));
    feed
});

/// A home folder whose only feed is [`FEED`], with a folder of projects in it.
struct Machine {
    sandbox: Sandbox,
}

impl Machine {
    fn new(folder: &str) -> Self {
        let mut sandbox = Sandbox::new(&[]);
        let feed = format!("<clear/><add key='local' value='{}'/>", *FEED);
        let config =
            format!("<configuration><packageSources>{feed}</packageSources></configuration>");
        sandbox.write("../.nuget/NuGet/NuGet.Config", config);
        sandbox.root.push(folder);
        std::fs::create_dir(&sandbox.root).unwrap();
        Self { sandbox }
    }

    fn dotnet(&self, args: &str) -> Command {
        let mut command = dotnet(self.sandbox.dir.path());
        // Neither Rust nor cudapack is there.
        command.env("PATH", "/usr/bin:/bin").envs(&self.sandbox.env).env("CUDAARCHS", "75");
        command.current_dir(&self.sandbox.root).args(args.split(' '));
        command
    }

    #[track_caller]
    fn run(&self, args: &str) -> String {
        stdout(&mut self.dotnet(args))
    }

    /// `items` is XML. The project with a `Program.cs` is an executable.
    fn add_project(&self, name: &str, items: &str) {
        let project = format!(
            "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup>\
             <OutputType Condition=\"Exists('Program.cs')\">Exe</OutputType>\
             <TargetFramework>net{}.0</TargetFramework><NuGetAudit>false</NuGetAudit>\
             </PropertyGroup><ItemGroup>{items}</ItemGroup></Project>",
            sdk().version.major
        );
        self.sandbox.write(&format!("{name}/{name}.csproj"), project);
    }

    fn add_cuda(&self, folder: &str, settings: &str, source: &str) {
        self.sandbox.write(&format!("{folder}/cudapack.toml"), format!("{QUICK}{settings}"));
        self.sandbox.write(&format!("{folder}/k.cu"), source);
    }
}

/// A reference to the package, then `items`.
fn with_package(items: &str) -> String {
    format!("<PackageReference Include='Cudapack' Version='{VERSION}' PrivateAssets='all'/>{items}")
}

#[test]
fn dotnet_new_gives_a_program_that_runs_and_shows_an_edit() {
    let machine = Machine::new("my first");
    let project = &machine.sandbox;
    assert!(machine.run("new install Cudapack").contains("cudapack-kernels"));
    machine.run("new cudapack --output .");
    assert!(project.root.join("Myfirst.sln").exists() && project.root.join(".gitignore").exists());
    assert_checked(&machine.run("run --project App"), "gave 12, 22, 32");

    project.write("cuda/more.cu", "extern \"C\" int more() { return 7; }");
    project.edit("App/Program.cs", "if (!Gpu", "Console.Write(Native.more());\nif (!Gpu");
    assert!(machine.run("run --no-restore --project App").starts_with('7'));

    let dates = || {
        ["App.dll", "libMyfirst.so"].map(|file| {
            let path = project.root.join("App/bin/Debug/net8.0").join(file);
            path.metadata().unwrap().modified().unwrap()
        })
    };
    let before = dates();
    machine.run("build --no-restore");
    assert_eq!(dates(), before);

    project.edit("cuda/more.cu", "7", "8");
    assert!(machine.run("run --no-restore --project App").starts_with('8'));
    assert_eq!(dates()[0], before[0], "the C# was compiled again");
}

#[test]
fn libraries_reach_a_program_through_a_reference_from_any_folder() {
    let machine = Machine::new("it's $HOME & `more` (é)");
    let project = &machine.sandbox;
    // Both bundle a third library.
    project.c_library("v/libbase.so", "int base() { return 40; }", "");
    for (folder, name) in [("a \"b\"; 5%", "first"), ("Middle/second", "second")] {
        let source =
            format!("extern \"C\" int base(); extern \"C\" int {name}() {{ return base() + N; }}");
        let vendor = project.root.join("v").display().to_string();
        machine.add_cuda(folder, &format!("libs = ['base']\nlib-dirs = [{vendor:?}]"), &source);
    }
    // A member of a cargo workspace has its output one folder deeper.
    let manifest = project.root.join("Middle/second/cudapack.toml");
    let settings = std::fs::read_to_string(&manifest).unwrap();
    std::fs::remove_file(manifest).unwrap();
    let package = format!("[package]\nname = 'member'\n[package.metadata.cudapack]\n{settings}");
    project.write("Middle/second/Cargo.toml", package);
    project.write("Middle/Cargo.toml", "[workspace]\nmembers = ['second']");
    let items = |n: u32| {
        with_package(&format!(
            "<CudaProject Include='../a \"b\"%3B 5%25' Options='--name first -DN={n} -DUNUSED=$HOME;*'/>\
             <CudaProject Include='second' Options='--name second -DN=2'/>"
        ))
    };
    machine.add_project("Middle", &items(1));
    for target in ["Middle/target", "Middle/target/member"] {
        project.write(&format!("{target}/cudapack/release/bindings/Old.cs"), "not for compiling");
    }
    machine.add_project("App", "<ProjectReference Include='../Middle/Middle.csproj'/>");
    let program = "System.Console.Write(First.Native.first() + Second.Native.second());";
    project.write("App/Program.cs", program);
    assert_eq!(machine.run("run --project App"), "83");

    // The SDK cannot publish into a folder with an apostrophe.
    machine.add_project("Middle", &items(5));
    machine.run("publish App --no-restore --configuration Debug --output ../out");
    assert_eq!(machine.run("../out/App.dll"), "87");

    machine.run("pack Middle --no-build --configuration Debug --output ../out");
    let package = std::fs::File::open(project.root.join("../out/Middle.1.0.0.nupkg")).unwrap();
    let mut package = zip::ZipArchive::new(package).unwrap();
    for name in ["first", "second", "base"] {
        let rid = cudapack::bundle::Machine::HOST.rid();
        assert!(package.by_name(&format!("runtimes/{rid}/native/lib{name}.so")).is_ok(), "{name}");
    }
}

#[test]
fn an_editor_gets_the_bindings_and_a_list_of_errors() {
    // An editor's build installs nothing.
    toolchain("12.9");
    let machine = Machine::new("editor");
    let project = &machine.sandbox;
    let source = "#include <cstdio>\nextern \"C\" void f() {\n int idle; puts(\"error: no\");\n}\n";
    machine.add_cuda("cuda", "", source);
    machine.add_project("Lib", &with_package("<CudaProject Include='..\\cuda'/>"));
    machine.run("restore Lib");
    // As for a user other than the one who restored it.
    let tools = project.dir.path().join(".nuget/packages/cudapack").join(VERSION).join("tools");
    let program = tools.join(cudapack::bundle::Machine::HOST.rid()).join("cargo-cudapack");
    std::fs::set_permissions(program, Permissions::from_mode(0o644)).unwrap();

    let compiler_arguments = || {
        machine.run(
            "msbuild Lib -t:Compile -p:DesignTimeBuild=true -p:SkipCompilerExecution=true \
             -p:ProvideCommandLineArgs=true -p:NonExistentFile=none -getItem:CscCommandLineArgs",
        )
    };
    assert!(compiler_arguments().contains("/Bindings.cs"));

    // What the loggers are given, rather than what cudapack printed.
    let build = |only: &str| {
        let output =
            machine.dotnet(&format!("build Lib --no-restore -clp:{only}")).output().unwrap();
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    };
    let at = |rest: &str| format!("{}{rest}", project.root.join("cuda/k.cu").display());
    let (ok, listed) = build("WarningsOnly");
    assert!(ok && listed.contains(&at("(3): warning CUDA177: ")), "{listed}");

    project.edit("cuda/k.cu", "int idle", "missing()");
    let (ok, listed) = build("ErrorsOnly");
    let error = at("(3): error CUDA: identifier \"missing\" is undefined");
    assert!(!ok && listed.contains(&error), "{listed}");
    assert!(compiler_arguments().contains("/Bindings.cs"));
}

#[test]
fn two_libraries_of_one_name_are_refused() {
    let machine = Machine::new("twins");
    machine.add_cuda("Lib/a", "", "extern \"C\" int f() { return 1; }");
    machine.add_cuda("Lib/b", "", "extern \"C\" int f() { return 1; }");
    machine.add_project("Lib", &with_package("<CudaProject Include='a;b'/>"));
    let printed = String::from_utf8(machine.dotnet("build Lib").output().unwrap().stdout).unwrap();
    assert!(printed.contains("a library of the same name, among: demo, demo"), "{printed}");
}
