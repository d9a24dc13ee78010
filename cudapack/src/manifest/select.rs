//! Decides which project a command means: loose files, a folder, a manifest or a workspace member.

use std::path::{Path, PathBuf};

use super::Overrides;
use super::cargo::Cargo;
use super::document::{Document, Node, suggest};
use super::paths::{locate, relative};
use super::sources::{is_source, not_a_source};
use crate::env::Env;
use crate::{Error, Result};

const MANIFESTS: [&str; 2] = ["cudapack.toml", "Cargo.toml"];

/// Where a project's settings come from.
pub struct Origin {
    pub root: PathBuf,
    /// The files named on the command line, relative to `root`. They have no manifest.
    pub loose: Vec<PathBuf>,
    pub own: Option<Document>,
    pub cargo: Option<Cargo>,
}

impl Origin {
    pub fn select(paths: &[PathBuf], overrides: &Overrides, env: &Env) -> Result<Self> {
        let named = paths.iter().chain(&overrides.manifest_path);
        let named = named.map(|path| existing(path, env)).collect::<Result<Vec<_>>>()?;
        let is_manifest = |path: &Path| MANIFESTS.iter().any(|name| path.ends_with(name));
        let package = overrides.package.as_deref();
        match &named[..] {
            [] => Self::around(&fs_err::canonicalize(&env.cwd)?, package)?.member(package),
            [path] if path.is_dir() => Self::folder(path)?.member(package),
            [path] if is_manifest(path) => Self::folder(parent(path))?.member(package),
            _ if overrides.manifest_path.is_some() || package.is_some() => {
                Err(Error::new("`--manifest-path` and `-p` choose a project by its manifest")
                    .hint("name one cudapack.toml or Cargo.toml, and no source files beside it"))
            }
            files => Self::loose(files),
        }
    }

    fn folder(root: &Path) -> Result<Self> {
        let own = Document::read_if_present(&root.join(MANIFESTS[0]))?;
        let cargo = Cargo::open(root)?;
        if let (Some(_), Some(twin)) = (&own, cargo.as_ref().and_then(Cargo::settings)) {
            return Err(twin.blame(
                Error::new("cudapack.toml and `[package.metadata.cudapack]` both hold settings")
                    .hint("keep one of the two"),
            ));
        }
        Ok(Self { root: root.to_owned(), loose: Vec::new(), own, cargo })
    }

    fn around(cwd: &Path, package: Option<&str>) -> Result<Self> {
        let nearest = Self::folder(cwd.ancestors().find(|up| has_manifest(up)).unwrap_or(cwd))?;
        // A plain folder inside a workspace is a project of its own.
        if nearest.is_project() || package.is_some() { Ok(nearest) } else { Self::folder(cwd) }
    }

    fn loose(files: &[PathBuf]) -> Result<Self> {
        if let Some(folder) = files.iter().find(|path| path.is_dir()) {
            return Err(Error::new(format!("{} is a folder among other paths", folder.display()))
                .hint("name either one project folder or any number of source files"));
        }
        if let Some(other) = files.iter().find(|path| !is_source(path)) {
            return Err(not_a_source(other));
        }
        // Rooted at the files rather than at the current folder, which must not reach the output.
        let holds_all = |folder: &&Path| files.iter().all(|file| file.starts_with(folder));
        let root = parent(&files[0]).ancestors().find(holds_all).unwrap_or(Path::new("/"));
        let loose = files.iter().map(|file| relative(root, file)).collect();
        Ok(Self { root: root.to_owned(), loose, own: None, cargo: None })
    }

    fn is_project(&self) -> bool {
        self.own.is_some() || self.cargo.as_ref().is_some_and(Cargo::is_package)
    }

    /// The member that `-p` names or, in a workspace's root, the only one with settings.
    fn member(self, package: Option<&str>) -> Result<Self> {
        let settled = match package {
            Some(name) => self.label()? == name,
            None => self.settings().is_some() || self.manifest_at("workspace").is_none(),
        };
        if settled {
            return Ok(self);
        }
        let mut members = self.members()?;
        members.retain(|(_, member)| package.is_some() || member.settings().is_some());
        let names: Vec<_> = members.iter().map(|(name, _)| name.as_str()).collect();
        let index = match (package, &names[..]) {
            (None, []) => return Ok(self),
            (None, [_]) => 0,
            (None, _) => {
                return Err(Error::new("this workspace has several CUDA projects")
                    .hint(format!("choose one with `-p {}`", names.join("` or `-p "))));
            }
            (Some(wanted), _) => {
                names.iter().position(|name| *name == wanted).ok_or_else(|| {
                    let hint =
                        if names.is_empty() { "drop `-p`".into() } else { suggest(wanted, &names) };
                    let root = self.root.display();
                    Error::new(format!("there is no package `{wanted}` at {root}")).hint(hint)
                })?
            }
        };
        Ok(members.swap_remove(index).1)
    }

    /// The projects of this one's workspace, by name.
    fn members(&self) -> Result<Vec<(String, Self)>> {
        let mut members = Vec::new();
        for folder in self.cargo.as_ref().map_or(Ok(vec![self.root.clone()]), Cargo::members)? {
            let member = Self::folder(&folder)?;
            if member.is_project() {
                members.push((member.label()?, member));
            }
        }
        Ok(members)
    }

    fn manifest_at(&self, key: &str) -> Option<Node<'_>> {
        self.cargo.as_ref()?.manifest.at(key)
    }

    /// The table of cudapack's own settings.
    pub fn settings(&self) -> Option<Node<'_>> {
        self.own.as_ref().map(Document::root).or_else(|| self.cargo.as_ref()?.settings())
    }

    pub fn get(&self, key: &str) -> Option<Node<'_>> {
        self.settings()?.get(key)
    }

    /// A setting that falls back on the field of `[package]` with the same name.
    pub fn inherit(&self, key: &str) -> Result<Option<Node<'_>>> {
        match (self.get(key), &self.cargo) {
            (None, Some(cargo)) => cargo.field(key),
            (own, _) => Ok(own),
        }
    }

    /// What the user calls this project: its package, its first file or its folder.
    pub fn label(&self) -> Result<String> {
        if let Some(name) = self.manifest_at("package.name").or_else(|| self.get("name")) {
            return Ok(name.text()?.to_owned());
        }
        let file = self.loose.first().and_then(|file| file.file_stem());
        Ok(file.or(self.root.file_name()).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub fn has_lock(&self) -> bool {
        self.root.join(crate::toolchain::lock::FILE).exists()
    }

    pub fn manifest_path(&self) -> Option<PathBuf> {
        let cargo = || self.cargo.as_ref().map(|cargo| &cargo.manifest);
        self.own.as_ref().or_else(cargo).map(|document| document.path.clone())
    }
}

pub fn has_manifest(folder: &Path) -> bool {
    MANIFESTS.iter().any(|name| folder.join(name).is_file())
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Resolves links in the folders of a path, and keeps a linked file's own name.
fn existing(path: &Path, env: &Env) -> Result<PathBuf> {
    let path = locate(&env.cwd, &path.to_string_lossy())?;
    Ok(match path.file_name() {
        Some(name) if !path.is_dir() => fs_err::canonicalize(parent(&path))?.join(name),
        _ => fs_err::canonicalize(path)?,
    })
}
