//! Third-party libraries as tests need them, and a program that loads what has been packed.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Sandbox, stdout, toolchain};

/// Prints the result of `int NAME()` in LIBRARY, or the loader's complaint.
const CALLER: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char** args) {
    void* library = dlopen(args[1], RTLD_NOW);
    int (*function)(void) = library ? (int (*)(void))dlsym(library, args[2]) : 0;
    if (function) printf("%d", function()); else printf("%s", dlerror());
}"#;

impl Sandbox {
    /// Links `source` as `path` with the machine's C compiler. Flags are split at spaces, and `@`
    /// in them is the project's folder.
    pub fn c_library(&self, path: &str, source: &str, flags: &str) -> PathBuf {
        self.library(Command::new("cc").args(["-x", "c"]), path, source, flags)
    }

    /// The same for C++, with a compiler whose output runs on glibc 2.17.
    pub fn cxx_library(&self, path: &str, source: &str, flags: &str) -> PathBuf {
        self.library(
            Command::new(toolchain("12.9").host.cxx).args(["-x", "c++"]),
            path,
            source,
            flags,
        )
    }

    fn library(&self, compiler: &mut Command, path: &str, source: &str, flags: &str) -> PathBuf {
        let (text, output) = (self.dir.path().join("vendor-source"), self.root.join(path));
        std::fs::write(&text, source).unwrap();
        std::fs::create_dir_all(output.parent().unwrap()).unwrap();
        let flags = flags.split_whitespace().map(|f| f.replace('@', self.root.to_str().unwrap()));
        compiler.arg(text).args(["-x", "none", "-shared", "-fPIC", "-Wl,--no-as-needed", "-o"]);
        stdout(compiler.arg(&output).args(flags));
        output
    }

    /// Runs `pack`, which must succeed.
    #[track_caller]
    pub fn pack(&self, args: &[&str]) -> Packed {
        let outcome = self.run(&[&["pack"], args].concat());
        assert!(outcome.ok, "{}", outcome.said());
        let result = outcome.of_kind("packed").next().unwrap();
        let path = |archive: &Value| archive["path"].as_str().unwrap().into();
        Packed {
            archives: result["archives"].as_array().unwrap().iter().map(path).collect(),
            version: result["version"].as_str().unwrap().into(),
            said: outcome.said(),
        }
    }

    /// Unpacks a tarball with `tar`, outside the project, and returns the folder that was in it.
    pub fn untar(&self, tarball: &Path) -> PathBuf {
        let folder = tempfile::tempdir_in(self.dir.path()).unwrap().keep();
        stdout(Command::new("tar").arg("xzf").arg(tarball).current_dir(&folder));
        std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()
    }

    /// Loads a library in a process of its own, and calls an `int name()` in it.
    pub fn load(&self, library: &Path, name: &str) -> String {
        let [source, program] = ["caller.c", "caller"].map(|file| self.dir.path().join(file));
        std::fs::write(&source, CALLER).unwrap();
        stdout(Command::new("cc").arg(source).arg("-o").arg(&program).arg("-ldl"));
        stdout(Command::new(program).arg(library).arg(name).env_remove("LD_LIBRARY_PATH"))
    }
}

pub struct Packed {
    /// The NuGet package, the tarball, and any symbols.
    pub archives: Vec<PathBuf>,
    pub version: String,
    pub said: String,
}

/// What `readelf` says, which must include no complaint.
#[track_caller]
pub fn readelf(options: &str, file: &Path) -> String {
    let output = Command::new("readelf").args(["-W", options]).arg(file).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{}", file.display());
    String::from_utf8(output.stdout).unwrap()
}

/// The names in a folder, sorted.
pub fn names(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
