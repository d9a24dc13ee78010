//! Compiles and runs programs in each language against a build's bindings.

use std::path::{Path, PathBuf};
use std::process::Command;

use cudapack::env::Env;
use cudapack::manifest::{self, Project};
use cudapack::ops::{assembly, bind};
use cudapack::toolchain::Needs;
use cudapack::toolchain::dotnet::{self, Dotnet};
use tempfile::TempDir;

use crate::support::{Outcome, stdout, toolchain};

const RUNTIME_CONFIG: &str = r#"{"runtimeOptions": {"rollForward": "Major",
    "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
    "configProperties": {"System.Globalization.Invariant": true}}}"#;

pub fn sdk() -> Dotnet {
    dotnet::resolve(&Needs::default(), &Env::capture().unwrap(), &|_| ()).unwrap()
}

/// The `dotnet` program, kept from the network, from build servers and from the user's home.
pub fn dotnet(home: &Path) -> Command {
    let sdk = sdk();
    let mut command = Command::new(sdk.program);
    command.env("DOTNET_ROOT", sdk.root).env("DOTNET_CLI_HOME", home).env_remove("LD_LIBRARY_PATH");
    let on = [
        "CLI_TELEMETRY_OPTOUT",
        "NOLOGO",
        "SYSTEM_GLOBALIZATION_INVARIANT",
        "CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE",
    ];
    command
        .envs(on.map(|name| (format!("DOTNET_{name}"), "1")))
        .env("DOTNET_GENERATE_ASPNET_CERTIFICATE", "0");
    command.env("MSBUILDDISABLENODEREUSE", "1").env("UseSharedCompilation", "false");
    command.env_remove("NUGET_PACKAGES");
    command
}

/// How a C# program gets its bindings.
#[derive(Debug, Clone, Copy)]
pub enum Form {
    Source,
    Assembly,
}

/// A folder with a built library, in which programs are compiled and run.
pub struct Hosts {
    pub dir: TempDir,
    project: Project,
    output: PathBuf,
}

impl Hosts {
    pub fn new(root: &Path, built: &Outcome) -> Self {
        let project =
            manifest::load(&[root.to_owned()], &Default::default(), &Env::capture().unwrap())
                .unwrap();
        let output = built.library().ancestors().nth(4).unwrap().to_owned();
        let dir = tempfile::tempdir().unwrap();
        std::fs::copy(built.library(), dir.path().join(built.library().file_name().unwrap()))
            .unwrap();
        Self { dir, project, output }
    }

    pub fn bindings(&self, extension: &str) -> PathBuf {
        match extension {
            "cs" => self.output.join(bind::csharp_path(&self.project)),
            _ => self.output.join(bind::FOLDER).join(format!("{}.{extension}", self.project.name)),
        }
    }

    /// Puts the package's assembly for `framework` beside the programs, and gives its name.
    pub fn assembly(&self, framework: &str) -> String {
        let env = Env::capture().unwrap();
        let files =
            assembly::files(&self.project, &self.output, &Needs::default(), &env, &|_| ()).unwrap();
        for (path, bytes) in files.iter().filter(|(path, _)| path.contains(framework)) {
            self.write(path.rsplit('/').next().unwrap(), bytes);
        }
        format!("{}.dll", self.project.nuget.id)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.path().join(name);
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.dir).env_remove("LD_LIBRARY_PATH");
        command
    }

    /// The reference assemblies of the SDK's own .NET, as options.
    pub fn references(&self) -> Vec<String> {
        let pack = walkdir::WalkDir::new(sdk().root.join("packs/Microsoft.NETCore.App.Ref"))
            .into_iter()
            .flatten();
        let paths = pack.map(|entry| entry.path().display().to_string());
        paths
            .filter(|path| path.contains("/ref/net") && path.ends_with(".dll"))
            .map(|path| format!("-r:{path}"))
            .collect()
    }

    /// The command that compiles a program for .NET, with warnings as errors.
    pub fn csc(&self, program: &str, form: Form) -> Command {
        let mut csc = dotnet(self.dir.path());
        csc.current_dir(&self.dir)
            .arg(sdk().csc())
            .args(self.references())
            .arg(self.write("program.cs", program));
        csc.args([
            "-nologo",
            "-optimize",
            "-warnaserror",
            "-warn:9",
            "-out:program.dll",
            "-define:NET8_0_OR_GREATER",
        ]);
        match form {
            Form::Source => csc.arg(self.bindings("cs")).arg("-checked"),
            Form::Assembly => csc.args([
                &format!("-r:{}", self.assembly(&format!("net{}.0", sdk().version.major))),
                "-define:SPANS",
            ]),
        };
        csc
    }

    /// Compiles a program for .NET, and gives the command that runs it.
    pub fn dotnet(&self, program: &str, form: Form) -> Command {
        stdout(&mut self.csc(program, form));
        self.run_dotnet()
    }

    /// The command that runs `program.dll`.
    pub fn run_dotnet(&self) -> Command {
        self.write("program.runtimeconfig.json", RUNTIME_CONFIG);
        let mut command = dotnet(self.dir.path());
        command.arg(self.dir.path().join("program.dll"));
        command
    }

    pub fn mono(&self, program: &str, form: Form) -> Command {
        let mut mcs = self.command("mcs");
        mcs.args(["-warnaserror", "-warn:4", "-out:program.exe"])
            .arg(self.write("program.cs", program));
        match form {
            Form::Source => mcs.arg(self.bindings("cs")),
            Form::Assembly => mcs.args([
                &format!("-r:{}", self.assembly("netstandard2.0")),
                "-r:Facades/netstandard.dll",
            ]),
        };
        stdout(&mut mcs);
        let mut command = Command::new("mono");
        command.arg(self.dir.path().join("program.exe")).env_remove("LD_LIBRARY_PATH");
        command
    }

    /// `standard` is such as `c89` or `c++17`.
    pub fn c(&self, program: &str, standard: &str) -> Command {
        let mut cc = self.command(toolchain("12.9").host.cxx);
        cc.args(["-x", standard.trim_end_matches(char::is_numeric), &format!("-std={standard}")]);
        cc.args(["-O1", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Wno-psabi", "-o", "from-c"])
            .arg(self.write("program.c", program));
        cc.arg("-I").arg(self.output.join(bind::FOLDER));
        stdout(cc.args([
            "-L.",
            "-Wl,-rpath,$ORIGIN,--as-needed",
            &format!("-l{}", self.project.name),
            "-ldl",
        ]));
        self.command(self.dir.path().join("from-c"))
    }

    /// The program has the declarations as `mod api`.
    pub fn rust(&self, program: &str) -> Command {
        let text = format!("#[path = {:?}] mod api;\n{program}", self.bindings("rs"));
        // From here, where rustup finds the toolchain that runs the tests.
        let mut rustc = Command::new("rustc");
        rustc
            .args(["--edition=2024", "-Dwarnings", "-Clink-arg=-Wl,-rpath,$ORIGIN", "-L"])
            .arg(self.dir.path());
        stdout(
            rustc
                .arg("-o")
                .arg(self.dir.path().join("from-rust"))
                .arg(self.write("program.rs", text)),
        );
        self.command(self.dir.path().join("from-rust"))
    }
}
