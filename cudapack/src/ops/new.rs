//! `new`: a project that builds and checks itself as it stands.

use std::path::{Path, PathBuf};

use minijinja::value::Serde;
use serde::Serialize;
use serde_json::json;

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
const SAXPY: Files = files! { "cuda/saxpy.cu": "saxpy.cu", };
const KERNELS: Files = files! { "cuda/kernels.cu": "kernels.cu", };
const RUST: Files = files! {
    "Cargo.toml": "Cargo.toml.j2",
    "build.rs": "build.rs.j2",
    "src/lib.rs": "lib.rs.j2",
};
const CUFFT: Files = files! {
    "Makefile": "Makefile.j2",
    "check.c": "check.c.j2",
    "cuda/spectrum.cu": "spectrum.cu",
    "cudapack.toml": "cudapack.toml.j2",
};

/// Writes a project into `path`, which must not exist. By default the folder gives it its name.
pub fn create(path: &Path, name: Option<&str>, template: Template) -> Result<Created> {
    if path.symlink_metadata().is_ok() {
        return Err(Error::new(format!("{} exists already", path.display()))
            .hint("choose another name; a folder of .cu files needs no `new`, only `build`"));
    }
    let folder = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.map_or_else(|| names::derived(&folder), names::library)?;
    let (parts, check): (&[Files], _) = match template {
        Template::Csharp => (&[DOTNET, SAXPY], "dotnet run --project App"),
        Template::Kernels => (&[DOTNET, KERNELS], "dotnet run --project App"),
        Template::Rust => (&[RUST, SAXPY], "cargo test -- --nocapture"),
        Template::Cufft => (&[CUFFT], "make check"),
    };
    let facts = json!({
        "name": name, "id": names::pascal_case(&name), "template": template, "check": check,
        "dotnet": parts.contains(&DOTNET), "version": env!("CARGO_PKG_VERSION"),
    });
    let environment = minijinja::Environment::new();
    let fill = |text: &str| environment.render_str(text, Serde(&facts));
    let mut entries = Entries::default();
    for (file, text) in parts.iter().copied().chain([COMMON]).flatten() {
        entries.add(fill(file)?, fill(text)? + "\n")?;
    }
    fs::write_dir(path, |staged| entries.write_folder(staged))?;
    Ok(Created { path: path.to_owned(), name, check })
}
