//! `new`: a project that builds and checks itself as it stands.

use std::path::{Path, PathBuf};

use minijinja::value::Serde;
use serde::Serialize;
use serde_json::json;

use super::own_package;
use crate::env::Env;
use crate::event::Reporter;
use crate::manifest::names;
use crate::package::Entries;
use crate::{Error, Result, fs};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Template {
    /// A C# solution that calls a CUDA function
    Csharp,
    /// A Rust crate that calls a CUDA function
    Rust,
    /// Kernels with no host code, launched from C#
    Kernels,
    /// A cuFFT library for C and LabVIEW
    Cufft,
}

/// What `new` made.
#[derive(Debug, Serialize)]
pub struct Created {
    pub path: PathBuf,
    pub name: String,
    /// What to run once before `check`, if that cannot install a toolchain itself.
    pub setup: Option<&'static str>,
    /// The command that builds and checks the project, from its folder.
    pub check: &'static str,
}

/// Each file's path in the project, with its text from `templates/new`.
macro_rules! files {
    ($($path:literal: $source:literal,)*) => {
        &[$(($path, include_str!(concat!("../../templates/new/", $source)))),*]
    };
}

type Files = &'static [(&'static str, &'static str)];

const COMMON: Files = files! {
    ".github/workflows/release.yml": "release.yml.j2",
    ".gitignore": "gitignore",
    "README.md": "README.md.j2",
};
const DOTNET: Files = files! {
    "{{ id }}.sln": "solution.sln",
    "App/App.csproj": "App.csproj.j2",
    "App/Program.cs": "Program.cs.j2",
    "cudapack.toml": "cudapack.toml.j2",
};
const DOTNET_NEW: Files = files! { ".template.config/template.json": "template.json.j2", };
const SAXPY: Files = files! { "cuda/saxpy.cu": "saxpy.cu", };
const KERNELS: Files = files! { "cuda/kernels.cu": "kernels.cu", };
const SPECTRUM: Files = files! { "cuda/spectrum.cu": "spectrum.cu", };
const RUST: Files = files! {
    "Cargo.toml": "Cargo.toml.j2",
    "build.rs": "build.rs.j2",
    "src/lib.rs": "lib.rs.j2",
};
const CUFFT: Files = files! {
    "Makefile": "Makefile.j2",
    "check.c": "check.c.j2",
    "cudapack.toml": "cudapack.toml.j2",
};

/// Where a .NET project finds cudapack's own package, so that it needs no feed to have it.
const FEED: &str = "target/feed";
/// The name that `dotnet new` replaces. It is its own PascalCase, and so stands for the id too.
const PLACEHOLDER: &str = "CudapackPlaceholder";

impl Template {
    fn parts(self) -> [Files; 3] {
        match self {
            Self::Csharp => [COMMON, DOTNET, SAXPY],
            Self::Kernels => [COMMON, DOTNET, KERNELS],
            Self::Rust => [COMMON, RUST, SAXPY],
            Self::Cufft => [COMMON, CUFFT, SPECTRUM],
        }
    }

    /// A build script downloads nothing.
    fn setup(self) -> Option<&'static str> {
        (self == Self::Rust).then_some("cargo cudapack toolchain install")
    }

    fn check(self) -> &'static str {
        match self {
            Self::Csharp | Self::Kernels => "dotnet run --project App",
            Self::Rust => "cargo test -- --nocapture",
            Self::Cufft => "make check",
        }
    }

    fn is_dotnet(self) -> bool {
        matches!(self, Self::Csharp | Self::Kernels)
    }

    /// Fills in `parts` for a library called `name`.
    fn render(self, parts: &[Files], name: &str, feed: Option<&str>) -> Result<Entries> {
        let facts = json!({
            "name": name, "id": names::pascal_case(name), "template": self, "check": self.check(),
            "dotnet": self.is_dotnet(), "version": env!("CARGO_PKG_VERSION"), "feed": feed,
            "setup": self.setup(),
        });
        let environment = minijinja::Environment::new();
        let fill = |text: &str| environment.render_str(text, Serde(&facts));
        let mut entries = Entries::default();
        for (file, text) in parts.concat() {
            entries.add(fill(file)?, fill(text)? + "\n")?;
        }
        Ok(entries)
    }
}

/// Writes a project into `path`, which must not exist. By default the folder gives it its name.
pub fn create(
    path: &Path,
    name: Option<&str>,
    template: Template,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Created> {
    if path.symlink_metadata().is_ok() {
        return Err(Error::new(format!("{} exists already", path.display()))
            .hint("choose another name; a folder of .cu files needs no `new`, only `build`"));
    }
    let folder = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.map_or_else(|| names::derived(&folder), names::library)?;
    let feed = template.is_dotnet().then_some(FEED);
    let entries = template.render(&template.parts(), &name, feed)?;
    fs::create_dir(path, |staged| {
        if let Some(feed) = feed {
            own_package::write(&staged.join(feed), env, reporter)?;
        }
        entries.write_folder(staged)
    })?;
    Ok(Created { path: path.to_owned(), name, setup: template.setup(), check: template.check() })
}

/// The .NET templates as `dotnet new` reads them, each in a folder.
pub(super) fn dotnet_templates() -> Result<Entries> {
    let mut entries = Entries::default();
    for (folder, template) in [("csharp/", Template::Csharp), ("kernels/", Template::Kernels)] {
        let parts = [&template.parts()[..], &[DOTNET_NEW]].concat();
        entries.merge(folder, &template.render(&parts, PLACEHOLDER, None)?)?;
    }
    Ok(entries)
}
