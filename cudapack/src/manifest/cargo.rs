//! What a project takes from cargo, read without running it: package, workspace and target folder.

use std::path::{Path, PathBuf};

use super::document::{Document, Node, each};
use super::sources::Pattern;
use crate::env::Env;
use crate::{Error, Result};

/// A `Cargo.toml`, with the one above it that makes it a workspace member.
pub struct Cargo {
    pub manifest: Document,
    parent: Option<Document>,
}

impl Cargo {
    pub fn open(folder: &Path) -> Result<Option<Self>> {
        let Some(manifest) = Document::read_if_present(&folder.join("Cargo.toml"))? else {
            return Ok(None);
        };
        let parent = parent_workspace(&manifest)?;
        Ok(Some(Self { manifest, parent }))
    }

    fn workspace(&self) -> &Document {
        self.parent.as_ref().unwrap_or(&self.manifest)
    }

    pub fn is_package(&self) -> bool {
        self.manifest.at("package").is_some()
    }

    /// The package's name, if it lies in a workspace and is not its root.
    pub fn member_name(&self) -> Result<Option<&str>> {
        let name = self.manifest.at("package.name").filter(|_| self.parent.is_some());
        name.map(|node| node.with(package_name)).transpose()
    }

    pub fn settings(&self) -> Option<Node<'_>> {
        self.manifest.at("package.metadata.cudapack")
    }

    /// A field of `[package]`, from the workspace if it says `workspace = true`.
    pub fn field(&self, key: &str) -> Result<Option<Node<'_>>> {
        match self.manifest.at(&format!("package.{key}")) {
            Some(node) if node.get("workspace").is_some() => {
                let inherited = self.workspace().at(&format!("workspace.package.{key}"));
                inherited.map(Some).ok_or_else(|| {
                    node.blame(
                        Error::new(format!("`{key}` is inherited, but no workspace sets it"))
                            .hint(format!("set `{key}` under `[workspace.package]`")),
                    )
                })
            }
            node => Ok(node),
        }
    }

    /// The folders of the workspace's packages.
    pub fn members(&self) -> Result<Vec<PathBuf>> {
        let workspace = self.workspace();
        let root = workspace.folder();
        let listed = each(workspace.at("workspace.members"), |text| Pattern::new(root, text))?;
        let mut members: Vec<_> = listed.iter().flat_map(Pattern::folders).collect();
        members.retain(|member| !excludes(workspace, member));
        members.push(root.to_owned());
        members.sort();
        members.dedup();
        Ok(members)
    }

    /// `build.target-dir` from the nearest cargo configuration, or the workspace's `target`.
    pub fn target_dir(&self, env: &Env) -> Result<PathBuf> {
        if let Some(folder) = env.path("CARGO_BUILD_TARGET_DIR") {
            return Ok(folder);
        }
        let home = env.path("CARGO_HOME").or_else(|| Some(env.path("HOME")?.join(".cargo")));
        for folder in env.cwd.ancestors().map(|folder| folder.join(".cargo")).chain(home) {
            for name in ["config", "config.toml"] {
                if let Some(config) = Document::read_if_present(&folder.join(name))?
                    && let Some(setting) = config.at("build.target-dir")
                {
                    return Ok(folder.parent().unwrap_or(&folder).join(setting.text()?));
                }
            }
        }
        Ok(self.workspace().folder().join("target"))
    }
}

fn package_name(name: &str) -> Result<&str> {
    if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
        return Ok(name);
    }
    Err(Error::new(format!("`{name}` is not a package's name"))
        .hint("use letters, digits, `-` and `_`"))
}

fn parent_workspace(manifest: &Document) -> Result<Option<Document>> {
    if manifest.at("workspace").is_some() {
        return Ok(None);
    }
    if let Some(node) = manifest.at("package.workspace") {
        let folder = node.with(|text| super::paths::locate(manifest.folder(), text))?;
        return Document::read(&folder.join("Cargo.toml")).map(Some);
    }
    for folder in manifest.folder().ancestors().skip(1) {
        if let Some(above) = Document::read_if_present(&folder.join("Cargo.toml"))?
            && above.at("workspace").is_some()
            && !excludes(&above, manifest.folder())
        {
            return Ok(Some(above));
        }
    }
    Ok(None)
}

/// As in cargo, a member that is listed by name stays one inside an excluded folder.
fn excludes(workspace: &Document, member: &Path) -> bool {
    let lists = |key| {
        let items = workspace.at(key).into_iter().flat_map(Node::items);
        let mut paths = items.filter_map(|item| item.text().ok());
        paths.any(|path| member.starts_with(workspace.folder().join(path)))
    };
    lists("workspace.exclude") && !lists("workspace.members")
}
