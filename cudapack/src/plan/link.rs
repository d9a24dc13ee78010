//! The steps that link objects into the shared library, or merge them for the static one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::Flags;
use super::flags::argument;
use crate::bundle::BUILD_ID_BYTES;
use crate::exec::{Blob, Files, Input, Reads, Run, SCRATCH, Step};
use crate::manifest::{Linkage, Project};
use crate::toolchain::{HostTools, nvidia};
use crate::{Error, Result, api, bindings};

const VERSION_SCRIPT: &str = "exports.map";
const SPECS: &str = "builtin.specs";
const MERGE_SCRIPT: &str = "merge.ld";
const COMPAT: &str = "libstdcxx-compat.c";

/// What NVIDIA's static libraries need of each other.
const STATIC_NEEDS: [(&str, &[&str]); 6] = [
    ("cublas", &["cublasLt"]),
    ("cufftw", &["cufft"]),
    ("cusolver", &["cublas", "cusparse", "cusolver_lapack", "cusolver_metis", "metis"]),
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
        let soname = self.soname();
        let mut args: Vec<String> = ["-shared", "-shared-libgcc"].map(String::from).into();
        args.extend(for_linker(&[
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
        ]));
        args.extend((!self.symbols).then(|| "-s".to_owned()));
        args.extend((!self.shared_libstdcxx).then(|| "-static-libstdc++".to_owned()));
        args.extend(api::LINK_FLAGS.iter().map(ToString::to_string));

        let mut step = self.over_objects("link", &soname, args);
        step.args.extend(self.lib_dirs().map(|dir| format!("-L{}", argument(dir))));
        step.args.extend(self.project.link_flags.iter().cloned());
        step.args.extend(group(self.libs()));
        step.inputs.push((VERSION_SCRIPT.to_owned(), Input::bytes(self.version_script.clone())));
        step
    }

    /// The step that merges the objects, and what they use of `archives`, into one object.
    pub fn merge_step(&self, output: &str, archives: &[PathBuf]) -> Step<'static> {
        let mut args: Vec<String> = ["-r", "-nostdlib"].map(String::from).into();
        args.extend(for_linker(&[
            // A later link must not trade an inline function here for its own copy.
            "--force-group-allocation",
            // The shared library's link has passed judgement on these already.
            "--allow-multiple-definition",
            "--build-id=none",
            "-znoexecstack",
        ]));
        args.extend(for_linker(if self.symbols { &[] } else { &["--strip-debug"] }));

        let flags = self.project.link_flags.iter().map(Path::new);
        let objects = flags.filter(|flag| flag.extension().is_some_and(|ending| ending == "o"));
        let files: Vec<_> = objects.chain(archives.iter().map(Path::new)).collect();
        let mut step = self.over_objects("merge", output, args);
        step.args.push(format!("{SCRATCH}/{MERGE_SCRIPT}"));
        step.inputs
            .push((MERGE_SCRIPT.into(), Input::bytes(include_str!("../../templates/merge.ld"))));
        step.args.extend(group(files.iter().map(|file| argument(file))));
        step.tools.extend(files.iter().map(|file| self.project.root.join(file)));
        step
    }

    /// A run of the linker, with `args` and then the objects.
    fn over_objects(
        &self,
        stage: &'static str,
        output: &str,
        mut args: Vec<String>,
    ) -> Step<'static> {
        let (mut inputs, mut tools) = (Vec::new(), self.tools.linker.clone());
        args.extend(["-o".to_owned(), format!("{SCRATCH}/{output}")]);
        args.extend(bindings::RUNTIME_LINK_FLAGS.iter().map(ToString::to_string));
        if let Some(specs) = &self.tools.builtin_specs {
            args.push(format!("-specs={SCRATCH}/{SPECS}"));
            inputs.push((SPECS.to_owned(), Input::bytes(specs.clone())));
        }
        if self.shared_libstdcxx {
            let path = format!("{SCRATCH}/{COMPAT}");
            args.extend(["-O2", "-fPIC", "-w", "-x", "c", &path, "-x", "none"].map(String::from));
            let source = include_str!("../../templates/libstdcxx-compat.c");
            inputs.push((COMPAT.to_owned(), Input::bytes(source)));
            tools.extend(self.tools.c.iter().chain(&self.tools.assembler).cloned());
        }
        for (index, (source, object)) in self.objects.iter().enumerate() {
            let name = format!("{index}-{}.o", source.file_name().unwrap_or_default().display());
            args.push(format!("{SCRATCH}/{name}"));
            inputs.push((name, Input::from(*object)));
        }
        Step {
            stage,
            subject: output.to_owned(),
            program: self.flags.toolchain.host.cxx.clone(),
            args,
            env: self.flags.env.clone(),
            tools,
            inputs,
            outputs: vec![output.to_owned()],
            in_root: true,
            ..Step::default()
        }
    }

    /// The libraries that the linker read, and the places where one could take another's place.
    /// A run that succeeded gains a second output, which lists the static ones in JSON.
    pub fn discover(&self, files: &Files, scratch: &Path, run: &mut Run) -> Result<Vec<Reads>> {
        let trace = String::from_utf8_lossy(&std::mem::take(&mut run.stdout)).into_owned();
        run.stderr = run.stderr.replace(&format!("{}/", scratch.display()), "");
        // Linkers name a file as `path`, `path(member)`, `(path)member` or `-lname (path)`.
        let traced = trace.lines().flat_map(|line| line.split(['(', ')']).chain([line]));
        // A flag can name a script or a list that the trace leaves out.
        let named = self.project.link_flags.iter().flat_map(|flag| flag.split([',', '=']));
        let paths: IndexSet<PathBuf> = traced.chain(named).map(PathBuf::from).collect();
        let is_input =
            |path: &PathBuf| !path.starts_with(scratch) && files.root().join(path).is_file();
        let read: IndexSet<PathBuf> = paths.into_iter().filter(is_input).collect();
        if run.ok {
            let is_archive = |path: &&PathBuf| path.extension().is_some_and(|ending| ending == "a");
            run.outputs.push(serde_json::to_vec(&Vec::from_iter(read.iter().filter(is_archive)))?);
        }
        let from_env =
            self.flags.env.get("LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
        let from_flags =
            self.project.link_flags.iter().filter_map(|flag| Some(flag.strip_prefix("-L")?.into()));
        let stems = read.iter().filter_map(|path| path.file_stem()?.to_str());
        Ok(vec![Reads {
            dirs: self.lib_dirs().cloned().chain(from_env).chain(from_flags).collect(),
            names: stems.flat_map(|stem| [format!("{stem}.so"), format!("{stem}.a")]).collect(),
            files: read.into_iter().collect(),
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

    fn has(&self, file: &str) -> bool {
        self.lib_dirs().any(|dir| self.project.root.join(dir).join(file).is_file())
    }

    /// The `-l` options, as `[link]` has them.
    fn libs(&self) -> Vec<String> {
        let linkage = |lib: &str| self.project.link.get(lib).copied();
        // Many headers include cuda.h for its types, and not every toolkit has the driver's stub.
        let inferred =
            self.inferred_libs.iter().filter(|lib| *lib != "cuda" || self.has("libcuda.so"));
        let named = self.project.libs.iter().chain(inferred).map(String::as_str);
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
        let exists = |file: &String| self.has(file);
        // cuFFT's other static form has callbacks, for which the whole library is device-linked.
        let archive = |lib: &str| {
            let plain = Some(format!("lib{lib}_static_nocallback.a")).filter(exists);
            plain.unwrap_or_else(|| format!("lib{lib}_static.a"))
        };
        let companions = static_needs(lib).into_iter().map(archive).chain(["libculibos.a".into()]);
        let files = [archive(lib)].into_iter().chain(companions.filter(exists));
        files.map(|file| format!("-l:{file}")).collect()
    }
}

/// The static libraries that one of NVIDIA's needs, directly or through the others.
fn static_needs(lib: &str) -> Vec<&'static str> {
    let listed = STATIC_NEEDS.iter().filter(|(name, _)| *name == lib).flat_map(|row| row.1);
    let all = listed.flat_map(|need| std::iter::once(*need).chain(static_needs(need)));
    all.chain(lib.starts_with("npp").then_some("nppc")).collect()
}

fn for_linker(flags: &[&str]) -> Vec<String> {
    flags.iter().flat_map(|flag| ["-Xlinker", flag]).map(String::from).collect()
}

/// In a group, the order of static libraries does not matter.
fn group(libraries: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    let start = ["-Wl,--start-group".to_owned()].into_iter();
    start.chain(libraries).chain(["-Wl,--end-group".to_owned()])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_static_library_brings_the_needs_of_its_needs() {
        assert_eq!(
            super::static_needs("cusolver").join(" "),
            "cublas cublasLt cusparse nvJitLink nvptxcompiler cusolver_lapack cusolver_metis metis"
        );
    }
}
