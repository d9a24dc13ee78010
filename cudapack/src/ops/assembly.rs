//! The managed half of a NuGet package: a build's C# source, or the assemblies compiled from it.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::bind;
use crate::cache::{Cache, Digest};
use crate::env::Env;
use crate::event::Reporter;
use crate::manifest::{Bindings, Project};
use crate::toolchain::Needs;
use crate::toolchain::dotnet::{self, Dotnet};
use crate::{Context, Error, Result, bindings, exec};

/// A file, by its path in the package.
pub type File = (String, Vec<u8>);

/// The files for the build whose output is in `output`. Only an assembly needs .NET.
pub fn files(
    project: &Project,
    output: &Path,
    needs: &Needs,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Vec<File>> {
    let id = &project.nuget.id;
    let source = || fs_err::read(output.join(bind::csharp_path(project)));
    match project.nuget.bindings {
        Bindings::None => Ok(Vec::new()),
        Bindings::Source => Ok(vec![
            (format!("contentFiles/cs/any/{id}.cs"), source()?),
            (format!("build/{id}.props"), bindings::SOURCE_PROPS.into()),
        ]),
        Bindings::Assembly => {
            let (sdk, cache, source) =
                (dotnet::resolve(needs, env, reporter)?, Cache::open(env)?, source()?);
            let compiler =
                Compiler { project, sdk: &sdk, source: &source, cache: &cache, env, reporter };
            let frameworks = [Framework::standard(&sdk), Framework::modern(&sdk)?];
            let compiled =
                exec::map_parallel(&frameworks, |framework| compiler.assembly(framework));
            Ok(compiled.into_iter().collect::<Result<Vec<_>>>()?.concat())
        }
    }
}

/// What an assembly is compiled against.
#[derive(serde::Serialize)]
struct Framework {
    /// As NuGet's folders name it.
    folder: String,
    /// As `TargetFrameworkAttribute` names it.
    name: String,
    options: &'static [&'static str],
    references: Vec<PathBuf>,
}

impl Framework {
    fn standard(sdk: &Dotnet) -> Self {
        Self {
            folder: "netstandard2.0".into(),
            name: ".NETStandard,Version=v2.0".into(),
            options: &["-langversion:6"],
            references: vec![sdk.sdk.join("ref/netstandard.dll")],
        }
    }

    /// An SDK has the reference assemblies of its own .NET alone.
    fn modern(sdk: &Dotnet) -> Result<Self> {
        let major = sdk.version.major;
        let packs = std::fs::read_dir(sdk.root.join("packs/Microsoft.NETCore.App.Ref"))
            .into_iter()
            .flatten()
            .flatten();
        let folder = packs
            .map(|pack| pack.path().join(format!("ref/net{major}.0")))
            .filter(|path| path.is_dir())
            .min();
        let folder = folder.ok_or_else(|| {
            Error::new(format!("the .NET SDK in {} has no reference assemblies", sdk.root.display()))
                .hint(format!("install dotnet-targeting-pack-{major}.0, or set `bindings = \"source\"` under `[nuget]`"))
        })?;
        let names = ["Memory", "Runtime", "Runtime.InteropServices", "Runtime.Loader", "Threading"];
        Ok(Self {
            folder: format!("net{major}.0"),
            name: format!(".NETCoreApp,Version=v{major}.0"),
            options: &["-langversion:12", "-unsafe", "-define:CUDAPACK_UNSAFE;NET8_0_OR_GREATER"],
            references: names.map(|name| folder.join(format!("System.{name}.dll"))).into(),
        })
    }
}

struct Compiler<'a> {
    project: &'a Project,
    sdk: &'a Dotnet,
    source: &'a [u8],
    cache: &'a Cache,
    env: &'a Env,
    reporter: &'a dyn Reporter,
}

impl Compiler<'_> {
    /// The assembly and its XML documentation, from the cache if they are there.
    fn assembly(&self, framework: &Framework) -> Result<Vec<File>> {
        let id = &self.project.nuget.id;
        let attributes = bindings::assembly_attributes(
            &assembly_version(self.project.metadata.version.as_deref()),
            &framework.name,
        )?;
        let names = [format!("{id}.dll"), format!("{id}.xml")];
        let mut args = [
            "-nologo",
            "-noconfig",
            "-nostdlib",
            "-target:library",
            "-optimize",
            "-deterministic",
            "-codepage:65001",
        ]
        .map(String::from)
        .to_vec();
        args.extend(framework.options.iter().map(ToString::to_string));
        args.extend(
            framework.references.iter().map(|path| format!("-reference:\"{}\"", path.display())),
        );
        args.extend([
            format!("-out:{}", names[0]),
            format!("-doc:{}", names[1]),
            "bindings.cs".into(),
            "assembly.cs".into(),
        ]);

        let key =
            Digest::of_value(&("csc", self.sdk, &args, &attributes, Digest::of(self.source)))?;
        let cached = |digests: Vec<Digest>| {
            digests.into_iter().map(|digest| self.cache.blob(digest)).collect()
        };
        let contents = match self.cache.get(key).and_then(cached) {
            Some(contents) => contents,
            None => {
                self.reporter.status("Compiling", format!("{} for {}", names[0], framework.folder));
                let contents = self
                    .compile(&args, &attributes, &names)
                    .context(|| format!("could not compile {}", names[0]))?;
                let digests = contents
                    .iter()
                    .map(|bytes| self.cache.put_blob(bytes))
                    .collect::<Result<Vec<_>>>()?;
                self.cache.put(key, &digests)?;
                contents
            }
        };
        Ok(names
            .iter()
            .map(|name| format!("lib/{}/{name}", framework.folder))
            .zip(contents)
            .collect())
    }

    fn compile(
        &self,
        args: &[String],
        attributes: &str,
        outputs: &[String],
    ) -> Result<Vec<Vec<u8>>> {
        let dir = tempfile::tempdir()?;
        fs_err::write(dir.path().join("bindings.cs"), self.source)?;
        fs_err::write(dir.path().join("assembly.cs"), attributes)?;
        // The compiler needs no ICU, and ends too soon to gain from a profile or a server's collector.
        let settings = [
            ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
            ("DOTNET_TieredPGO", "0"),
            ("DOTNET_gcServer", "0"),
        ];
        let mut csc = Command::new(&self.sdk.program);
        csc.arg(self.sdk.csc())
            .args(args)
            .current_dir(&dir)
            .env_clear()
            .envs(&self.env.vars)
            .envs(settings);
        let output = exec::process::output(&mut csc).context(|| "could not run the C# compiler")?;
        if !output.status.success() {
            return Err(Error::new(
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end(),
            )
            .hint("to pack without .NET, set `bindings = \"source\"` under `[nuget]`"));
        }
        outputs.iter().map(|name| Ok(fs_err::read(dir.path().join(name))?)).collect()
    }
}

/// A package version's numbers, each within what an assembly's version can hold.
fn assembly_version(version: Option<&str>) -> String {
    let numbers =
        version.and_then(|version| version.split(['-', '+']).next()).unwrap_or("0").split('.');
    let numbers = numbers.map(|number| number.parse::<u32>().unwrap_or(0).min(65534)).chain([0; 3]);
    numbers.take(4).map(|number| number.to_string()).collect::<Vec<_>>().join(".")
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_assembly_version_has_four_small_numbers() {
        assert_eq!(super::assembly_version(Some("1.20270102-beta.1")), "1.65534.0.0");
        assert_eq!(super::assembly_version(None), "0.0.0.0");
    }
}
