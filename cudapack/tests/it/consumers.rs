//! Real consumers of the packages: .NET, NuGet's own reader, Mono, pkg-config and CMake.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::hosts::{dotnet, sdk};
use crate::support::{KERNEL, Sandbox, programs, stdout};

const DESCRIPTION: &str = "Sums <b>fast</b> & \"well\", for $5 # ]]> {{ é }}";
const PROGRAM: &str =
    "class P { static void Main() { System.Console.Write(Acme.Demo.Native.sum()); } }";

/// Reads a package as nuget.org and restore do, and applies the rules that `dotnet pack` applies.
const READER: &str = r#"
open NuGet.Packaging
let reader = new PackageArchiveReader(fsi.CommandLineArgs[1])
let about = Manifest.ReadFrom(reader.GetNuspec(), true).Metadata
for rule in Rules.RuleSet.PackageCreationRuleSet do
    for issue in rule.Validate reader do printfn "%O: %s" issue.Code issue.Message
printfn "%s|%s|%s" about.Description (String.concat "+" about.Authors) about.LicenseMetadata.License
printfn "%s|%s|%s|%s" about.Readme about.Icon about.Repository.Url about.Repository.Commit
printfn "%d" (Acme.Demo.Native.sum())
"#;

/// A project whose library needs a second one, so that every consumer has to find both.
fn project(bindings: &str) -> Sandbox {
    let settings = format!(
        "version = \"1.2.0\"\ndescription = '{DESCRIPTION}'\nlicense = \"MIT\"\nicon = \"logo.png\"\n\
         authors = [\"R&D <rd@example.org>\", \"QA\"]\nrepository = \"https://example.org/r?a=1&b=2\"\n\
         libs = [\"base++\"]\nlib-dirs = [\"v\"]\n[nuget]\nid = \"Acme.Demo\"\nbindings = \"{bindings}\""
    );
    let source =
        format!("{KERNEL}extern \"C\" int base(); extern \"C\" int sum() {{ return base() + 2; }}");
    let files =
        [("k.cu", &*source), ("README.md", "# Demo"), ("logo.png", "PNG"), ("v/COPYING", "Terms")];
    let project = Sandbox::quick(&settings, &files);
    project.c_library("v/libbase++.so", "int base() { return 40; }", "");
    project
}

/// A folder of .NET projects whose only feed is a project's `dist`.
struct Solution(Sandbox);

impl Solution {
    fn new(project: &Sandbox) -> Self {
        let feed = project.root.join("target/cudapack/dist");
        let config = format!(
            "<configuration><packageSources><clear/><add key='dist' value='{}'/></packageSources></configuration>",
            feed.display()
        );
        // It is their home folder too, where NuGet would otherwise write a file that names nuget.org.
        Self(Sandbox::new(&[("nuget.config", &config), (".nuget/NuGet/NuGet.Config", &config)]))
    }

    /// `properties` and `items` are XML. A project with a `program` is an executable.
    fn add(&self, name: &str, program: Option<&str>, properties: &str, items: &str) {
        let kind = program.map_or("Library", |_| "Exe");
        let project = format!(
            "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup><OutputType>{kind}</OutputType>\
             <TargetFramework>net{}.0</TargetFramework><TreatWarningsAsErrors>true</TreatWarningsAsErrors>\
             <NuGetAudit>false</NuGetAudit>{properties}</PropertyGroup><ItemGroup>{items}</ItemGroup></Project>",
            sdk().version.major
        );
        self.0.write(&format!("{name}/{name}.csproj"), project);
        self.0.write(&format!("{name}/Program.cs"), program.unwrap_or_default());
    }

    fn command(&self, program: Command) -> Command {
        let mut command = program;
        command.current_dir(&self.0.root).env("NUGET_PACKAGES", self.0.dir.path().join("packages"));
        command.env_remove("LD_LIBRARY_PATH").env("DOTNET_ROOT", sdk().root);
        command.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1").env("DOTNET_TieredPGO", "0");
        command
    }

    #[track_caller]
    fn dotnet(&self, args: &str) -> String {
        let mut command = self.command(dotnet(&self.0.root));
        stdout(command.args(args.split(' ')).arg("--disable-build-servers"))
    }

    #[track_caller]
    fn run(&self, program: &str) -> String {
        stdout(&mut self.command(Command::new(self.0.root.join(program))))
    }
}

fn reference(version: &str) -> String {
    format!("<PackageReference Include='Acme.Demo' Version='{version}'/>")
}

#[test]
fn dotnet_runs_publishes_and_upgrades_through_a_transitive_reference() {
    let mut project = project("assembly");
    project.env.insert("SOURCE_DATE_EPOCH".into(), "1000000000".into());
    project.pack(&[]);
    let solution = Solution::new(&project);
    solution.add("Middle", None, "", &reference("1.2.0"));
    solution.add("App", Some(PROGRAM), "", "<ProjectReference Include='../Middle/Middle.csproj'/>");
    let bindings = "target/cudapack/release/bindings/Acme.Demo.cs";
    solution
        .0
        .write(&format!("App/{bindings}"), std::fs::read(project.root.join(bindings)).unwrap());
    let publish = "publish App -r linux-x64 --self-contained false -o";
    assert_eq!(solution.dotnet("run --project App"), "42");
    solution.dotnet(&format!("{publish} out"));
    assert_eq!(solution.run("out/App"), "42");

    // The new library has the old one's size and date, and must still replace it.
    project.edit("k.cu", "+ 2", "+ 3");
    project.edit("cudapack.toml", "1.2.0", "1.2.1");
    project.pack(&[]);
    solution.add("Middle", None, "", &reference("1.2.1"));
    assert_eq!(solution.dotnet("run --project App"), "43");
    solution.dotnet(&format!("{publish} out"));
    assert_eq!(solution.run("out/App"), "43");

    // The analyser for single files is a download.
    let single = "-p:PublishSingleFile=true -p:IncludeNativeLibrariesForSelfExtract=true -p:EnableSingleFileAnalyzer=false";
    solution.dotnet(&format!("{publish} single {single}"));
    std::fs::rename(solution.0.root.join("single/App"), solution.0.root.join("alone")).unwrap();
    let mut alone = solution.command(Command::new(solution.0.root.join("alone")));
    assert_eq!(stdout(alone.env("DOTNET_BUNDLE_EXTRACT_BASE_DIR", solution.0.dir.path())), "43");
}

#[test]
fn fsharp_calls_the_package_and_nuget_reads_it_without_warnings() {
    let project = project("assembly");
    let git = |args: &str| {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"];
        stdout(Command::new("git").args(identity).args(args.split(' ')).current_dir(&project.root))
    };
    let commit = ["init -q", "add .", "commit -qm first", "rev-parse HEAD"].map(git).concat();
    let packed = project.pack(&[]);
    let solution = Solution::new(&project);
    let assemblies = ["Packaging", "Common", "Frameworks", "Versioning"];
    let mut script = assemblies
        .map(|name| format!("#r \"{}/NuGet.{name}.dll\"\n", sdk().sdk.display()))
        .concat();
    let feed = packed.archives[0].parent().unwrap().display();
    script += &format!("#i \"nuget: {feed}\"\n#r \"nuget: Acme.Demo, 1.2.0\"\n{READER}");
    solution.0.write("read.fsx", script);
    let home = solution.0.root.clone();
    let mut fsi = solution.command(dotnet(&home));
    fsi.env("HOME", &home).env("MSBUILDDISABLENODEREUSE", "1").env("UseSharedCompilation", "false");
    let expected = format!(
        "{DESCRIPTION}|R&D+QA|licenses/NOTICE.txt\nREADME.md|icon.png|https://example.org/r?a=1&b=2|{commit}42\n"
    );
    let printed = stdout(fsi.args(["fsi", "read.fsx"]).arg(&packed.archives[0]));
    // Without ICU, the SDK complains of F#'s own translations.
    let ours = printed.split_inclusive('\n').filter(|line| !line.contains("Package FSharp.Core"));
    assert_eq!(ours.collect::<String>().trim_start(), expected);
}

fn cmake() -> PathBuf {
    programs("test-cmake", &["cmake", "ninja"]).join("cmake")
}

#[test]
fn mono_pkg_config_and_cmake_use_the_packages() {
    let project = project("source");
    let packed = project.pack(&[]);
    let prefix = project.untar(&packed.archives[1]);

    // A .NET Framework project, which gets its libraries from the package's targets.
    let solution = Solution::new(&project);
    let framework = "<TargetFramework>net472</TargetFramework>\
        <FrameworkPathOverride>/usr/lib/mono/4.7.2-api</FrameworkPathOverride>\
        <AutomaticallyUseReferenceAssemblyPackages>false</AutomaticallyUseReferenceAssemblyPackages>";
    solution.add("Old", Some(PROGRAM), framework, &reference("1.2.0"));
    solution.dotnet("build Old -o old");
    std::fs::remove_dir_all(&project.root).unwrap();
    let here = &solution.0;
    let run = |program: &Path, args: &[&str]| {
        let mut command = solution.command(Command::new(program));
        stdout(command.args(args).env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")))
    };
    assert_eq!(run("mono".as_ref(), &["old/Old.exe"]), "42");

    let [bindings, program] =
        ["bindings/Acme.Demo.cs", "lib/program.exe"].map(|f| prefix.join(f).display().to_string());
    run("mcs".as_ref(), &["Old/Program.cs", &bindings, &format!("-out:{program}")]);
    assert_eq!(run("mono".as_ref(), &[&program]), "42");

    here.write(
        "main.c",
        "#include <demo.h>\n#include <stdio.h>\nint main(void) { printf(\"%d\", sum()); }",
    );
    run("sh".as_ref(), &["-c", "cc main.c -o from-pc $(pkg-config --cflags --libs 'demo >= 1.1')"]);
    assert_eq!(solution.run("from-pc"), "42");
    assert!(run("pkg-config".as_ref(), &["--list-all"]).contains(DESCRIPTION));

    here.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.19)\nproject(consumer C)\n\
         foreach(wrong 1.3 2.0 0.9 1.0...<1.2)\n  find_package(demo ${wrong} QUIET)\n  \
         if(demo_FOUND)\n    message(FATAL_ERROR \"took ${wrong}\")\n  endif()\nendforeach()\n\
         find_package(demo 1.1 REQUIRED)\nadd_executable(main main.c)\ntarget_link_libraries(main demo::demo)\n",
    );
    let cmake = cmake();
    let ninja = format!("-DCMAKE_MAKE_PROGRAM={}", cmake.with_file_name("ninja").display());
    run(
        &cmake,
        &["-Bbuild", "-GNinja", &ninja, &format!("-DCMAKE_PREFIX_PATH={}", prefix.display())],
    );
    run(&cmake, &["--build", "build"]);
    assert_eq!(solution.run("build/main"), "42");
}

#[test]
fn a_library_that_nvcc_built_gets_direct_bindings_from_its_debug_information() {
    let header = "struct point { float x, y; };\nunion either { int i; float f; };\n";
    let cuda = r#"#include "api.h"
        __global__ void unseen(float* to) { *to = 1; }
        extern "C" point twice(point p, bool* done) { *done = true; return {2 * p.x, 2 * p.y}; }
        extern "C" int awkward(either e) { return e.i; }"#;
    let c = "int total(const int* values, int count) { return count ? *values + total(values + 1, count - 1) : 0; }\n\
             const char* label(void) { return \"theirs\"; }";
    let project = Sandbox::new(&[("api.h", header), ("k.cu", cuda), ("plain.c", c)]);
    let tools = crate::support::toolchain("12.9");
    let mut nvcc = Command::new(&tools.nvcc);
    nvcc.arg("-ccbin").arg(&tools.host.cxx).args("-g -O2 -arch=sm_75 -shared -Xcompiler=-fPIC -Xlinker=--build-id k.cu plain.c -o libtheirs.so".split(' '));
    stdout(nvcc.current_dir(&project.root));

    let packed = project.pack(&["--prebuilt", "libtheirs.so"]);
    assert!(
        packed.said.contains("`awkward`: it passes by value") && packed.archives.len() == 3,
        "{}",
        packed.said
    );
    let prefix = project.untar(&packed.archives[1]);
    let program = r#"using Theirs; class P { static void Main() {
        bool done = false;
        point p = Native.twice(new point { x = 1, y = 2 }, ref done);
        System.Console.Write(p.x + " " + p.y + " " + done + " " + Native.total(new[] { 1, 2, 3 }, 3) + " " + Native.label());
    } }"#;
    let solution = Solution::new(&project);
    solution.add("App", Some(program), "", "<PackageReference Include='Theirs' Version='*-*'/>");
    assert_eq!(solution.dotnet("run --project App"), "2 4 True 6 theirs");

    solution.0.write(
        "main.c",
        "#include <theirs.h>\nint main(void) { int v[] = {4, 5}; return total(v, 2) != 9; }",
    );
    solution.0.write("main.rs", "include!(env!(\"API\"));\nfn main() { assert_eq!(unsafe { twice(point { x: 1.0, y: 2.0 }, &mut false) }.y, 4.0); }");
    let script = r#"mcs -warnaserror App/Program.cs "$0/bindings/Theirs.cs" -out:"$0/lib/p.exe" && mono "$0/lib/p.exe" &&
        cc -std=c89 -pedantic -Werror main.c -I"$0/include" -L"$0/lib" -ltheirs -Wl,-rpath,"$0/lib" && ./a.out &&
        API="$0/bindings/theirs.rs" rustc -Dwarnings --edition=2024 main.rs -L"$0/lib" -Clink-arg=-Wl,-rpath,"$0/lib" && ./main"#;
    assert_eq!(
        stdout(solution.command(Command::new("sh")).args(["-c", script]).arg(prefix)),
        "2 4 True 6 theirs"
    );
}
