//! The flags and environment that a project's sources are compiled with.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Command, Recipe, names};
use crate::arch::Targets;
use crate::cache::Digest;
use crate::env::Env;
use crate::manifest::CompileSettings;
use crate::toolchain::{Family, Toolchain};
use crate::{Error, Result, api};

/// The variables that nvcc and host compilers take settings from. These are passed on, and keyed.
pub const VARIABLES: [&str; 12] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "CUDAFE_FLAGS",
    "PTXAS_FLAGS",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "SOURCE_DATE_EPOCH",
    "CCC_OVERRIDE_OPTIONS",
];

/// What `__DATE__` and `__TIME__` show unless `SOURCE_DATE_EPOCH` is set: the start of 1980.
const DEFAULT_EPOCH: &str = "315532800";

/// Stand in nvcc's plan for what is filled in later.
const INCLUDES: &str = "-Icudapack-includes";
const DEFINES: &str = "cudapack_defines";
const SEED: &str = "cudapack-seed";

/// How much is optimised.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Profile {
    #[default]
    Release,
    Debug,
}

impl Profile {
    /// The name of its output folder.
    pub fn name(self) -> &'static str {
        match self {
            Self::Release => "release",
            Self::Debug => "debug",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Cuda,
    Cxx,
    C,
}

impl Language {
    pub fn of(source: &Path) -> Self {
        match source.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("cu") => Self::Cuda,
            Some(extension) if extension == "c" => Self::C,
            _ => Self::Cxx,
        }
    }
}

/// Everything that decides a compile's command line, but for the source and the GPUs.
#[derive(Debug, Serialize)]
pub struct Flags<'a> {
    pub settings: &'a CompileSettings,
    pub toolchain: &'a Toolchain,
    pub profile: Profile,
    pub env: BTreeMap<String, String>,
    /// The toolchain's folders, and the fixed names that they have in any output.
    pub renames: Vec<(String, String)>,
}

impl<'a> Flags<'a> {
    pub fn new(
        settings: &'a CompileSettings,
        toolchain: &'a Toolchain,
        profile: Profile,
        env: &Env,
    ) -> Self {
        let keyed = |name: &&str| VARIABLES.contains(name) || name.starts_with("NIX_");
        let given = env.vars.keys().filter_map(|name| name.to_str().filter(keyed));
        // Compilers record $PWD as their folder, provided that it leads there. This one always does.
        let fixed =
            [("SOURCE_DATE_EPOCH", DEFAULT_EPOCH), ("PWD", "/proc/self/cwd"), ("LC_ALL", "C")];
        let pairs = fixed.into_iter().chain(given.filter_map(|name| Some((name, env.text(name)?))));
        let mut env: BTreeMap<String, String> =
            pairs.map(|(name, value)| (name.into(), value.into())).collect();
        // An active conda environment names a host compiler here, and that choice is made already.
        if let Some(flags) = env.remove("NVCC_PREPEND_FLAGS") {
            let rest: Vec<_> =
                flags.split(' ').filter(|flag| !flag.starts_with("-ccbin=")).collect();
            env.insert("NVCC_PREPEND_FLAGS".into(), rest.join(" ").trim().into());
        }
        env.retain(|_, value| !value.is_empty());

        let rename = |(index, prefix): (usize, &std::path::PathBuf)| {
            (format!("{}/", prefix.display()), format!("/toolchain/{index}/"))
        };
        let mut renames: Vec<_> = toolchain.prefixes.iter().enumerate().map(rename).collect();
        renames.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
        Self { settings, toolchain, profile, env, renames }
    }

    /// Asks nvcc for its plan.
    pub fn dryrun(&self, targets: &Targets, relocatable: bool) -> Command {
        let placeholders = [INCLUDES, "-D", DEFINES];
        let nvcc = self.nvcc_compile(targets, relocatable, SEED, &self.host());
        nvcc.with(placeholders).with(["--dryrun", "--keep", names::SOURCE, "-o", names::OBJECT])
    }

    /// Fills in nvcc's plan for `source`, with some `defines` beyond the project's.
    pub fn specialize(&self, recipe: &Recipe, source: &Path, defines: &[&str]) -> Recipe {
        let (mut recipe, path, seed) = (recipe.clone(), argument(source), seed(source));
        // The host code is preprocessed already, and is compiled in another folder.
        recipe.host = recipe.host.without(INCLUDES, 0).with(self.path_neutral());
        for command in recipe.commands_mut() {
            let mut args = Vec::with_capacity(command.args.len());
            for arg in &command.args {
                match arg.as_str() {
                    INCLUDES => args.extend(self.includes().chain(self.path_neutral())),
                    DEFINES => {
                        args.pop();
                        args.extend(self.defines(defines));
                    }
                    // The name of a lone cubin begins with the source's.
                    _ if arg.ends_with(".cubin") => args.push(arg.clone()),
                    _ => args.push(arg.replace(SEED, &seed).replace(names::SOURCE, &path)),
                }
            }
            command.args = args;
        }
        recipe
    }

    /// The text that tells the private names of `source` from those of other files. It has the form
    /// of nvcc's own, and depends on the path within the project alone.
    pub fn module_id(source: &Path) -> String {
        let name = source.file_name().unwrap_or_default().to_string_lossy();
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let hash = Digest::of(argument(source)).to_string();
        format!("_{}_{}_{name}_{}", &hash[..8], name.len(), &hash[8..16])
    }

    /// Has nvcc compile `source` by itself, with intermediate files in `scratch`.
    pub fn plain_nvcc(
        &self,
        source: &Path,
        targets: &Targets,
        relocatable: bool,
        defines: &[&str],
        scratch: &str,
    ) -> Result<Command> {
        let path = argument(source);
        if path.contains(['$', '`', '"', '\\']) {
            return Err(Error::new(format!("nvcc would pass the name {path} to a shell"))
                .hint("rename the file without $, `, \" and \\"));
        }
        let host =
            [self.host(), self.includes().chain(self.path_neutral()).collect(), vec!["-MD".into()]];
        let in_double_quotes = |define: String| escape(&escape(&define, "\\$`"), "\\,\"");
        let nvcc = self.nvcc_compile(targets, relocatable, &seed(source), &host.concat());
        let output = format!("{scratch}/{}", names::OBJECT);
        Ok(nvcc.with(self.defines(defines).into_iter().map(in_double_quotes)).with([
            "--keep",
            "--keep-dir",
            scratch,
            &path,
            "-o",
            &output,
        ]))
    }

    /// Links the device code of relocatable objects, which are to be added.
    pub fn device_link(&self, targets: &Targets) -> Command {
        let host = [self.host(), self.path_neutral().collect()].concat();
        self.nvcc(targets, &host).with(["--device-link", "--keep", "-o", names::OBJECT])
    }

    /// Compiles a C or C++ source. The output is to be added.
    pub fn host_compile(&self, source: &Path, language: Language, defines: &[&str]) -> Command {
        let is_c = language == Language::C;
        let std = self.settings.std.iter().filter(|_| !is_c).map(|std| format!("-std={std}"));
        Command { program: self.toolchain.host.cxx.clone(), args: Vec::new() }
            .with([self.optimization(), &format!("-frandom-seed={}", seed(source))])
            .with(std.chain(self.host()).chain(self.includes()))
            .with(self.defines(defines))
            .with(self.path_neutral())
            .with(["-c", "-x", if is_c { "c" } else { "c++" }, &argument(source)])
    }

    fn nvcc_compile(
        &self,
        targets: &Targets,
        relocatable: bool,
        seed: &str,
        host: &[String],
    ) -> Command {
        let has_seed = self.toolchain.version >= semver::Version::new(12, 9, 0);
        self.nvcc(targets, host)
            .with(has_seed.then(|| format!("--frandom-seed={seed}")))
            .with([if relocatable { "--device-c" } else { "--compile" }])
    }

    fn nvcc(&self, targets: &Targets, host: &[String]) -> Command {
        let cubins = targets
            .cubins
            .iter()
            .map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}"));
        let ptx = targets
            .ptx
            .iter()
            .map(|arch| format!("-gencode=arch=compute_{arch},code=compute_{arch}"));
        // nvcc unescapes the value of -Xcompiler, splits it at commas, and gives it to a shell.
        let pass_on = |flag: &String| {
            let word = shlex::try_quote(flag).unwrap_or_default();
            format!("-Xcompiler={}", escape(&word, "\\,\""))
        };
        Command { program: self.toolchain.nvcc.clone(), args: Vec::new() }
            .with(["-ccbin", &argument(&self.toolchain.host.cxx), self.optimization()])
            .with(["-Wno-deprecated-gpu-targets"])
            .with((self.profile == Profile::Debug).then_some("-G"))
            .with(self.settings.std.iter().map(|std| format!("-std={std}")))
            .with(cubins.chain(ptx))
            .with(self.compression())
            .with(api::nvcc_flags(self.toolchain))
            .with(&self.settings.nvcc_flags)
            .with(host.iter().map(pass_on))
    }

    /// The tightest packing of GPU code that every driver for this toolkit can unpack.
    fn compression(&self) -> impl Iterator<Item = &'static str> {
        let mut flags = self.settings.nvcc_flags.iter().chain(self.env.values());
        let chosen = flags.any(|flag| flag.contains("compress"));
        // It takes about 0.3 s for each megabyte, which only a release is worth.
        let is_worth_it = self.profile == Profile::Release;
        let zstd =
            (is_worth_it && self.toolchain.version.major >= 13).then_some("--compress-mode=size");
        ["-Xfatbin=-compress-all"].into_iter().chain(zstd).filter(move |_| !chosen)
    }

    fn optimization(&self) -> &'static str {
        match self.profile {
            Profile::Release => "-O3",
            Profile::Debug => "-O0",
        }
    }

    fn host(&self) -> Vec<String> {
        let for_debugger =
            |flag: &&str| self.profile == Profile::Release || !flag.contains("no-var-tracking");
        let own = ["-fPIC"]
            .into_iter()
            .chain(api::host_flags(self.toolchain).into_iter().filter(for_debugger));
        // Last, since a flag such as `-g1` or `-fvisibility=hidden` would hide the API.
        self.settings.host_flags.iter().cloned().chain(own.map(String::from)).collect()
    }

    /// Keeps the toolchain's place, the current folder and file times out of the output.
    fn path_neutral(&self) -> impl Iterator<Item = String> {
        let host = &self.toolchain.host;
        let is_gcc = host.family == Family::Gcc;
        let maps_macros = host.version.major >= if is_gcc { 8 } else { 10 };
        let option = if maps_macros { "-ffile-prefix-map" } else { "-fdebug-prefix-map" };
        // Of several maps that fit, the last one wins.
        let maps = self.renames.iter().rev().map(move |(from, to)| format!("{option}={from}={to}"));
        let timestamp = ["-Wno-builtin-macro-redefined", "-D__TIMESTAMP__=__DATE__ \" \" __TIME__"];
        maps.chain(
            is_gcc
                .then_some("-fno-working-directory")
                .into_iter()
                .chain(timestamp)
                .map(String::from),
        )
    }

    fn includes(&self) -> impl Iterator<Item = String> {
        let dirs = self.settings.include.iter().chain(&self.toolchain.include_dirs);
        dirs.map(|dir| format!("-I{}", argument(dir)))
    }

    fn defines(&self, more: &[&str]) -> Vec<String> {
        let own = self.settings.defines.iter().map(String::as_str);
        more.iter().copied().chain(own).map(|define| format!("-D{define}")).collect()
    }
}

/// A path as an argument that no tool takes for an option or a response file.
pub(super) fn argument(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.is_empty() || text.starts_with(['-', '@', '=']) {
        format!("./{text}")
    } else {
        text.into_owned()
    }
}

fn seed(source: &Path) -> String {
    Digest::of(argument(source)).to_string()[..16].to_owned()
}

fn escape(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}
