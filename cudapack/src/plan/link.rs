//! The step that links objects into the shared library.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::flags::argument;
use super::{Flags, HostTools};
use crate::bundle::BUILD_ID_BYTES;
use crate::exec::{Blob, Files, Input, Reads, Run, SCRATCH, Step};
use crate::manifest::{Linkage, Project};
use crate::toolchain::nvidia;
use crate::{Error, Result, api, bindings};

const VERSION_SCRIPT: &str = "exports.map";
const SPECS: &str = "builtin.specs";
const COMPAT: &str = "libstdcxx-compat.c";

/// What NVIDIA's static libraries need of each other.
const STATIC_NEEDS: [(&str, &[&str]); 6] = [
    ("cublas", &["cublasLt"]),
    ("cufftw", &["cufft"]),
    ("cusolver", &["cublas", "cublasLt", "cusparse", "nvJitLink", "cusolver_lapack", "metis"]),
    ("cusparse", &["nvJitLink"]),
    ("nvJitLink", &["nvptxcompiler"]),
    ("nvrtc", &["nvrtc-builtins", "nvptxcompiler"]),
];

/// What goes into the library.
pub struct Link<'a> {
    pub project: &'a Project,
    pub flags: &'a Flags<'a>,
    pub tools: &'a HostTools,
    /// Each object with the source that it came from, in a fixed order.
    pub objects: &'a [(PathBuf, Blob)],
    /// NVIDIA libraries whose headers the sources include.
    pub inferred_libs: &'a BTreeSet<String>,
    pub version_script: String,
    /// Use the machine's libstdc++. Two copies in one call chain corrupt exception state.
    pub shared_libstdcxx: bool,
    /// Keep the symbol table and the debug information, which changes nothing that is loaded.
    pub symbols: bool,
}

impl Link<'_> {
    /// The library's file name, which is also its SONAME.
    pub fn soname(&self) -> String {
        format!("lib{}.so", self.project.name)
    }

    /// The step, which still needs [`Self::discover`].
    pub fn step(&self) -> Step<'static> {
        let (soname, toolchain) = (self.soname(), self.flags.toolchain);
        let object_name = |(index, (source, _)): (usize, &(PathBuf, Blob))| {
            format!("{index}-{}.o", source.file_name().unwrap_or_default().display())
        };
        let objects: Vec<String> = self.objects.iter().enumerate().map(object_name).collect();

        let mut args: Vec<String> = ["-shared", "-shared-libgcc", "-o"].map(String::from).into();
        args.push(format!("{SCRATCH}/{soname}"));
        args.extend(self.tools.builtin_specs.iter().map(|_| format!("-specs={SCRATCH}/{SPECS}")));
        let linker = [
            &format!("-soname={soname}"),
            &format!("--version-script={SCRATCH}/{VERSION_SCRIPT}"),
            // Unlike RUNPATH, RPATH also serves the dependencies of dependencies.
            "--disable-new-dtags",
            "-rpath=$ORIGIN",
            "--no-undefined",
            &format!("--build-id=0x{}", "00".repeat(BUILD_ID_BYTES)),
            "-znoexecstack",
            "-zrelro",
            "--exclude-libs=ALL",
            "--gc-sections",
            "--as-needed",
            "--trace",
        ];
        args.extend(linker.into_iter().flat_map(|flag| ["-Xlinker", flag]).map(String::from));
        args.extend((!self.symbols).then(|| "-s".to_owned()));
        if self.shared_libstdcxx {
            let source = format!("{SCRATCH}/{COMPAT}");
            args.extend(["-O2", "-fPIC", "-w", "-x", "c", &source, "-x", "none"].map(String::from));
        } else {
            args.push("-static-libstdc++".into());
        }
        args.extend(
            api::LINK_FLAGS.iter().chain(bindings::RUNTIME_LINK_FLAGS).map(ToString::to_string),
        );
        args.extend(objects.iter().map(|name| format!("{SCRATCH}/{name}")));
        args.extend(self.lib_dirs().map(|dir| format!("-L{}", argument(dir))));
        args.extend(self.project.link_flags.iter().cloned());
        // In a group, the order of static libraries does not matter.
        args.push("-Wl,--start-group".into());
        args.extend(self.libs());
        args.push("-Wl,--end-group".into());

        let mut inputs =
            vec![(VERSION_SCRIPT.to_owned(), Input::bytes(self.version_script.clone()))];
        inputs.extend(
            self.tools.builtin_specs.clone().map(|specs| (SPECS.to_owned(), Input::bytes(specs))),
        );
        inputs.extend(
            objects.into_iter().zip(self.objects.iter().map(|(_, object)| Input::from(*object))),
        );
        let mut tools = self.tools.linker.clone();
        if self.shared_libstdcxx {
            let source = include_str!("../../templates/libstdcxx-compat.c");
            inputs.push((COMPAT.to_owned(), Input::bytes(source)));
            tools.extend(self.tools.c.iter().chain(&self.tools.assembler).cloned());
        }
        Step {
            stage: "link",
            subject: soname.clone(),
            program: toolchain.host.cxx.clone(),
            args,
            env: self.flags.env.clone(),
            tools,
            inputs,
            outputs: vec![soname],
            in_root: true,
            ..Step::default()
        }
    }

    /// The libraries that the linker read, and the places where one could take another's place.
    pub fn discover(&self, files: &Files, scratch: &Path, run: &mut Run) -> Result<Vec<Reads>> {
        let trace = String::from_utf8_lossy(&std::mem::take(&mut run.stdout)).into_owned();
        run.stderr = run.stderr.replace(&format!("{}/", scratch.display()), "");
        // Linkers name a file as `path`, `path(member)`, `(path)member` or `-lname (path)`.
        let traced = trace.lines().flat_map(|line| line.split(['(', ')']).chain([line]));
        // A flag can name a script or a list that the trace leaves out.
        let named = self.project.link_flags.iter().flat_map(|flag| flag.split([',', '=']));
        let paths: BTreeSet<PathBuf> = traced.chain(named).map(PathBuf::from).collect();
        let is_input =
            |path: &PathBuf| !path.starts_with(scratch) && files.root().join(path).is_file();
        let read: BTreeSet<PathBuf> = paths.into_iter().filter(is_input).collect();
        let from_env =
            self.flags.env.get("LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
        let from_flags =
            self.project.link_flags.iter().filter_map(|flag| Some(flag.strip_prefix("-L")?.into()));
        let stems = read.iter().filter_map(|path| path.file_stem()?.to_str());
        Ok(vec![Reads {
            dirs: self.lib_dirs().cloned().chain(from_env).chain(from_flags).collect(),
            names: stems.flat_map(|stem| [format!("{stem}.so"), format!("{stem}.a")]).collect(),
            files: read,
            ..Reads::default()
        }])
    }

    /// The error for a failed link that printed `log`.
    pub fn failure(&self, log: &str) -> Error {
        let hint = if log.contains("undefined reference") || log.contains("undefined symbol") {
            "add the source that defines it to `sources`, or its library to `libs`; a function \
             that C and C++ files share needs `extern \"C\"` in its declaration"
        } else if log.contains("cannot find -l:") {
            "add the folder of its static form to `lib-dirs`, or take it out of `[link]`"
        } else if log.contains("cannot find -l") || log.contains("unable to find library") {
            "check the name in `libs`, and add its folder to `lib-dirs`"
        } else if log.contains("multiple definition") || log.contains("duplicate symbol") {
            "define it in one file, make it `static` or `inline`, or `exclude` one of the files"
        } else if log.contains("-fPIC") {
            "rebuild that static library with -fPIC, or link its shared form"
        } else {
            "the linker's message above has the cause"
        };
        Error::new(format!("could not link {}", self.soname())).hint(hint)
    }

    fn lib_dirs(&self) -> impl Iterator<Item = &PathBuf> {
        self.project.lib_dirs.iter().chain(&self.flags.toolchain.lib_dirs)
    }

    /// The `-l` options, as `[link]` has them.
    fn libs(&self) -> Vec<String> {
        let linkage = |lib: &str| self.project.link.get(lib).copied();
        let named = self.project.libs.iter().chain(self.inferred_libs).map(String::as_str);
        let mut options = Vec::new();
        for lib in named.filter(|lib| !["cudart", "stdc++"].contains(lib)) {
            match linkage(lib) {
                Some(Linkage::Static) if nvidia::library(lib).is_some() => {
                    options.extend(self.nvidia_static(lib));
                }
                Some(Linkage::Static) => options.push(format!("-l:lib{lib}.a")),
                _ => options.push(format!("-l{lib}")),
            }
        }
        let shared_cudart = linkage("cudart").is_some_and(|linkage| linkage != Linkage::Static);
        let cudart = if shared_cudart { "cudart" } else { "cudart_static" };
        options.extend(["cudadevrt", cudart, "rt", "pthread", "dl"].map(|lib| format!("-l{lib}")));
        options
    }

    /// One of NVIDIA's static libraries, and those of its companions that this toolkit has.
    fn nvidia_static(&self, lib: &str) -> Vec<String> {
        let exists = |file: &String| {
            self.lib_dirs().any(|dir| self.project.root.join(dir).join(file).is_file())
        };
        // cuFFT's other static form has callbacks, for which the whole library is device-linked.
        let archive = |lib: &str| {
            let plain = Some(format!("lib{lib}_static_nocallback.a")).filter(exists);
            plain.unwrap_or_else(|| format!("lib{lib}_static.a"))
        };
        let listed = STATIC_NEEDS.iter().filter(|(name, _)| *name == lib).flat_map(|row| row.1);
        let companions = listed.chain(lib.starts_with("npp").then_some(&"nppc"));
        let companions = companions.map(|lib| archive(lib)).chain(["libculibos.a".into()]);
        let files = [archive(lib)].into_iter().chain(companions.filter(exists));
        files.map(|file| format!("-l:{file}")).collect()
    }
}
