//! `compile_commands.json`, from which clangd learns how the sources are compiled.
//!
//! clangd cannot read nvcc's options, so the commands are Clang's for the same headers and macros.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::folder::{DATABASE, Folder};
use crate::manifest::Project;
use crate::plan::Language;
use crate::toolchain::{HostCompiler, Toolchain};
use crate::{Result, fs};

/// Headers that Clang includes in all CUDA code, though a toolkit may lack them: one comes with
/// cuRAND, and CUDA 13 has dropped the other. Empty files serve.
const WANTED_BY_CLANG: [&str; 2] = ["curand_mtgp32_kernel.h", "texture_fetch_functions.h"];

/// Writes the database, and returns its path. An unchanged one is left alone, or clangd would read
/// every source again.
pub(super) fn write(project: &Project, toolchain: &Toolchain) -> Result<PathBuf> {
    let path = Folder::of(project).join(DATABASE);
    let common = [macros_and_folders(project, toolchain), host_headers(&toolchain.host)].concat();
    let cuda = cuda(project, toolchain)?;
    let std = format!("-std={}", project.compile.std.as_deref().unwrap_or("c++17"));
    let entry = |source: &PathBuf| {
        let (program, language) = match Language::of(source) {
            Language::Cuda => ("clang++", [&cuda[..], std::slice::from_ref(&std)].concat()),
            Language::Cxx => ("clang++", vec![std.clone()]),
            Language::C => ("clang", Vec::new()),
        };
        let file = project.root.join(source).display().to_string();
        let arguments =
            [&[program.into()], &common[..], &language, &["-c".into(), file.clone()]].concat();
        json!({ "directory": project.root.to_string_lossy(), "file": file, "arguments": arguments })
    };
    update(&path, &format!("{:#}\n", json!(Vec::from_iter(project.sources.iter().map(entry)))))?;
    Ok(path)
}

fn update(path: &Path, text: &str) -> Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    fs::write(path, text)
}

fn macros_and_folders(project: &Project, toolchain: &Toolchain) -> Vec<String> {
    let settings = &project.compile;
    let mut arguments = Vec::new();
    let mut add = |option: &str, value: &str| arguments.extend([option, value].map(String::from));
    settings.include.iter().for_each(|folder| add("-I", &folder.to_string_lossy()));
    settings.defines.iter().for_each(|define| add("-D", define));
    // These mean the same to every compiler. The value may be the next argument.
    let mut flags = settings.nvcc_flags.iter().chain(&settings.host_flags);
    while let Some(flag) = flags.next() {
        for option in ["-I", "-D", "-U", "-isystem", "-include"] {
            match flag.strip_prefix(option) {
                Some("") => add(option, flags.next().map_or("", String::as_str)),
                Some(value) => add(option, value.trim_start_matches('=')),
                None => {}
            }
        }
    }
    toolchain.include_dirs.iter().for_each(|folder| add("-idirafter", &folder.to_string_lossy()));
    arguments
}

/// The host compiler's C and C++ libraries in place of those that Clang would find.
fn host_headers(host: &HostCompiler) -> Vec<String> {
    // Each compiler has intrinsics of its own, which no other can read.
    let is_shared =
        |folder: &&PathBuf| !folder.join("stdarg.h").exists() && !folder.ends_with("include-fixed");
    let shared = host.include_dirs.iter().filter(is_shared);
    let options = shared.flat_map(|folder| ["-idirafter".into(), folder.display().to_string()]);
    std::iter::once("-nostdlibinc".into()).chain(options).collect()
}

fn cuda(project: &Project, toolchain: &Toolchain) -> Result<Vec<String>> {
    let stand_ins = Folder::of(project).state().join("clangd");
    WANTED_BY_CLANG.iter().try_for_each(|header| update(&stand_ins.join(header), ""))?;
    let root = toolchain.include_dirs.first().and_then(|folder| folder.parent());
    let fixed = ["-xcuda", "--cuda-host-only", "-nocudalib", "--no-cuda-version-check"];
    let root = root.map(|root| format!("--cuda-path={}", root.display()));
    let last_resort = ["-idirafter".into(), stand_ins.display().to_string()];
    Ok(fixed.map(String::from).into_iter().chain(root).chain(last_resort).collect())
}
