//! The options that several subcommands share. They mean what they mean in cargo or nvcc.

use std::path::PathBuf;

use crate::Result;
use crate::env::Env;
use crate::manifest::{self, Features, Overrides, Project};

/// The options that choose a project.
#[derive(clap::Args)]
pub struct SelectArgs {
    /// A project folder or source files [default: the project around the current folder]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The cudapack.toml or Cargo.toml to use
    #[arg(long, value_name = "FILE")]
    manifest_path: Option<PathBuf>,
    /// The member of the workspace to use
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    /// Where output goes [default: target]
    #[arg(long, value_name = "DIR")]
    target_dir: Option<PathBuf>,
}

impl SelectArgs {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            package: self.package.clone(),
            manifest_path: self.manifest_path.clone(),
            target_dir: self.target_dir.clone(),
            ..Overrides::default()
        }
    }
}

/// The options that choose a project and change its settings.
#[derive(clap::Args)]
pub struct ProjectArgs {
    #[command(flatten)]
    pub select: SelectArgs,
    /// GPU architectures, such as `75,86`, `80+`, `native` or `all-major`
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// The library's name: `geo` gives libgeo.so
    #[arg(long)]
    name: Option<String>,
    /// A folder to search for headers
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// A macro to define
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Features of the cargo package to enable; each defines CARGO_FEATURE_<NAME>
    #[arg(short = 'F', long, value_name = "LIST")]
    features: Vec<String>,
    /// Enable all features of the cargo package
    #[arg(long)]
    all_features: bool,
    /// Do not enable the cargo package's `default` feature
    #[arg(long)]
    no_default_features: bool,
    /// A folder to search for libraries
    #[arg(short = 'L', value_name = "DIR")]
    lib_dirs: Vec<PathBuf>,
    /// A library to link
    #[arg(short = 'l', value_name = "NAME")]
    libs: Vec<String>,
    /// Also write all the GPU code as one .fatbin, for the driver API
    #[arg(long)]
    fatbin: bool,
}

impl ProjectArgs {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            arch: (!self.arch.is_empty()).then(|| self.arch.join(",")),
            name: self.name.clone(),
            include: self.include.clone(),
            defines: self.defines.clone(),
            features: Features {
                named: self.features.clone(),
                all: self.all_features,
                no_default: self.no_default_features,
            },
            lib_dirs: self.lib_dirs.clone(),
            libs: self.libs.clone(),
            fatbin: self.fatbin,
            ..self.select.overrides()
        }
    }

    pub fn load(&self, env: &Env) -> Result<Project> {
        manifest::load(&self.select.paths, &self.overrides(), env)
    }
}
