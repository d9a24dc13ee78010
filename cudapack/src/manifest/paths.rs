//! Paths as manifests write them, backslashes and wrong letter case included.

use std::path::{Component, Path, PathBuf};

use super::document::suggest;
use crate::{Error, Result};

/// The existing file or folder that `written` names from `base`, spelt as it is on disk.
pub fn locate(base: &Path, written: &str) -> Result<PathBuf> {
    let mut path = base.to_owned();
    let is_literal = !written.contains('\\') || base.join(written).exists();
    let text = if is_literal { written.to_owned() } else { written.replace('\\', "/") };
    for component in Path::new(&text).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                path = fs_err::canonicalize(path.join(".."))?;
            }
            Component::Normal(name) if !path.join(name).exists() => {
                let name = other_case(&path, &name.to_string_lossy()).map_err(|hint| {
                    Error::new(format!("`{written}` does not exist in {}", base.display()))
                        .hint(hint)
                })?;
                path.push(name);
            }
            _ => path.push(component),
        }
    }
    Ok(path)
}

/// The one entry of `folder` that differs from `name` in case alone, or else a hint.
fn other_case(folder: &Path, name: &str) -> Result<String, String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|e| e.file_name().into_string().ok()).collect();
    names.sort();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let alike = alike(name, names.iter().copied());
    match alike[..] {
        [only] if only != name => Ok(only.to_owned()),
        [_, _, ..] => Err(format!("it could be `{}`; write the exact case", alike.join("` or `"))),
        _ => Err(Some(suggest(name, &names))
            .filter(|hint| hint.ends_with('?'))
            .unwrap_or_else(|| "correct the path, or remove it".to_owned())),
    }
}

/// The `entries` of a folder that Windows would take for `name`.
pub fn alike<'a>(name: &str, entries: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let lower = name.to_lowercase();
    entries.filter(|entry| entry.to_lowercase() == lower).collect()
}

/// The way from `root` to `path`, both of them absolute.
pub fn relative(root: &Path, path: &Path) -> PathBuf {
    let shared = root.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = root.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(path.components().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}

/// A search folder, relative to `root` unless it was given as an absolute path outside it.
pub fn search_folder(root: &Path, base: &Path, written: &str) -> Result<PathBuf> {
    let path = locate(base, written)?;
    if !path.is_dir() {
        return Err(Error::new(format!("`{written}` is not a folder"))
            .hint("name the folder that holds the file"));
    }
    let outside = Path::new(written).is_absolute() && !path.starts_with(root);
    Ok(if outside { path } else { relative(root, &path) })
}
