//! Checks that a folder of libraries loads on a machine that has the driver and nothing else.

use std::collections::BTreeSet;

use serde::Serialize;

use super::policy::{self, PLATFORMS};
use super::{CudaVersion, DriverFloors, Library, file_name};
use crate::toolchain::GlibcVersion;

/// Symbols that show a static copy of a runtime, with the link name of its shared form.
const RUNTIME_SYMBOLS: [(&str, &str); 5] = [
    ("__cudaRegisterFatBinary", "cudart"),
    ("cudaLaunchKernel", "cudart"),
    ("__cxa_throw", "stdc++"),
    ("__gxx_personality_v0", "stdc++"),
    ("_Unwind_RaiseException", "gcc_s"),
];

/// What a set of libraries asks of a machine, and what is wrong with it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Audit {
    pub glibc: Option<GlibcVersion>,
    /// The newest `GLIBCXX` and `CXXABI` versions that are asked of a shared libstdc++.
    pub libstdcxx: Vec<String>,
    pub driver: DriverFloors,
    /// The libraries that someone has to install there.
    pub system: BTreeSet<String>,
    #[serde(skip)]
    pub faults: Vec<Fault>,
}

/// A reason why a library may not load, or may disturb the process that loads it.
#[derive(Debug, Clone, Serialize)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub hint: String,
    /// Whether it is certain to fail on a machine that it is meant for.
    pub fatal: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    TooNew,
    Missing,
    Unreachable,
    WrongMachine,
    UndefinedSymbol,
    SearchPath,
    ExecutableStack,
    LeakedSymbols,
    BundledDriver,
    Altered,
}

/// Audits libraries that lie in one folder, of which a program loads the first. `is_system` tells
/// the needs that are left to the machine on purpose, and `glibc` is the oldest that must work.
pub fn audit(
    libraries: &[Library],
    is_system: &dyn Fn(&str) -> bool,
    glibc: Option<GlibcVersion>,
) -> Audit {
    let mut audit = Audit::default();
    for library in libraries {
        audit.floors(library);
        audit.needs(library, libraries, is_system);
        audit.symbols(library, libraries);
        audit.hygiene(library);
        audit.faults.extend(glibc.and_then(|glibc| too_new(library, libraries, glibc)));
    }
    audit
}

impl Audit {
    fn fault(&mut self, kind: FaultKind, fatal: bool, message: String, hint: impl Into<String>) {
        self.faults.push(Fault { kind, message, hint: hint.into(), fatal });
    }

    /// The oldest glibc whose distributions also have a libstdc++ that is new enough.
    pub fn platform(&self) -> Option<GlibcVersion> {
        self.libstdcxx.iter().filter_map(|v| policy::oldest_with(v)).chain(self.glibc).max()
    }

    fn floors(&mut self, library: &Library) {
        self.driver = self.driver.and(library.elf.gpu.driver);
        for need in &library.elf.needed {
            let major = need.strip_prefix("libcudart.so.").and_then(|rest| rest.get(..2));
            let sass = major.and_then(|n| n.parse().ok()).map(|n| CudaVersion::new(n, 0));
            self.driver = self.driver.and(DriverFloors { sass, ptx: None });
        }
        for (file, version) in &library.elf.version_needs {
            if version.starts_with("GLIBC_") {
                self.glibc = self.glibc.max(policy::oldest_with(version));
            } else if file == "libstdc++.so.6" && policy::split_version(version).is_some() {
                self.libstdcxx.push(version.clone());
            }
        }
        let parts = policy::split_version;
        self.libstdcxx.sort_by(|a, b| parts(b).cmp(&parts(a)));
        self.libstdcxx.dedup_by(|a, b| parts(a).map(|p| p.0) == parts(b).map(|p| p.0));
    }

    fn needs(&mut self, library: &Library, all: &[Library], is_system: &dyn Fn(&str) -> bool) {
        let (name, elf, root) = (&library.name, &library.elf, &all[0]);
        let inherits = !elf.has_runpath && !root.elf.has_runpath && root.elf.searches_origin();
        for need in library.needs() {
            if need.contains('/') {
                let message = format!("{name} needs a library by its path, {need}");
                self.fault(FaultKind::SearchPath, true, message, "give that library a SONAME");
            }
            let file = file_name(need);
            let Some(other) = all.iter().find(|other| other.name == file) else {
                if policy::is_platform(file) || policy::is_driver(file) {
                } else if is_system(file) {
                    self.system.insert(file.to_owned());
                } else {
                    let hint = format!(
                        "put its folder in `lib-dirs` or pass `-L`; or leave it to the target \
                         machine, with `{} = \"system\"` under `[link]`",
                        toml_key(policy::link_name(file))
                    );
                    let message = format!("{name} needs {need}, which was not found");
                    self.fault(FaultKind::Missing, true, message, hint);
                }
                continue;
            };
            let loaded = other.name == root.name
                || root.elf.searches_origin() && root.elf.needed.contains(need);
            if !(elf.searches_origin() || inherits || loaded) {
                let message = format!("{name} does not look beside itself for {file}");
                let hint = format!("link {} with `-Wl,-rpath,'$ORIGIN'` and {file}", root.name);
                self.fault(FaultKind::Unreachable, true, message, hint);
            }
            if other.elf.machine != elf.machine {
                let (ours, theirs) = (elf.machine, other.elf.machine);
                let message = format!("{name} is built for {ours}, and {file} for {theirs}");
                self.fault(FaultKind::WrongMachine, true, message, "use builds for one processor");
            }
            let has = &other.elf.versions;
            let lacks = |(from, version): &&(String, String)| {
                from == need && !has.is_empty() && !has.contains(version)
            };
            if let Some((_, version)) = elf.version_needs.iter().find(lacks) {
                let message = format!("{name} needs version {version}, which {file} does not have");
                let hint = format!("use the {file} that {name} was built against");
                self.fault(FaultKind::UndefinedSymbol, true, message, hint);
            }
        }
    }

    /// Finds symbols that nothing defines, when every library that could is at hand or versioned.
    fn symbols(&mut self, library: &Library, all: &[Library]) {
        let needs = || all.iter().flat_map(|library| &library.elf.needed);
        let at_hand = |need: &String| all.iter().any(|other| other.name == file_name(need));
        if !needs().all(|n| at_hand(n) || policy::is_runtime(n) || policy::is_driver(n)) {
            return;
        }
        let driver = needs().any(|need| policy::is_driver(need));
        let from_driver = |name: &str| driver && (name.starts_with("cu") || name.starts_with("nv"));
        let imports = library.elf.imports.iter().filter(|i| !i.weak && i.version.is_none());
        let undefined: Vec<_> = imports
            .map(|import| import.name.as_str())
            .filter(|name| !from_driver(name) && !all.iter().any(|other| other.elf.defines(name)))
            .collect();
        if !undefined.is_empty() {
            let (name, symbols) = (&library.name, some_of(&undefined));
            let message = format!("{name} uses {symbols}, which none of its libraries defines");
            // A dependency that forgot `-lm` still works in every real process.
            let fatal = *name == all[0].name;
            let hint = format!("link {name} with the library that does");
            self.fault(FaultKind::UndefinedSymbol, fatal, message, hint);
        }
    }

    fn hygiene(&mut self, library: &Library) {
        let (name, elf) = (&library.name, &library.elf);
        if let Some(dir) = elf.search_path.iter().find(|dir| !dir.starts_with("$ORIGIN")) {
            let message = format!("{name} searches `{dir}`, which is no part of the package");
            let hint = if library.is_nvidia() {
                "NVIDIA's libraries may not be changed: use a copy that is as NVIDIA released it"
            } else {
                "`cargo cudapack pack --prebuilt` makes a copy that searches only `$ORIGIN`"
            };
            self.fault(FaultKind::SearchPath, false, message, hint);
        }
        if elf.executable_stack {
            let message = format!(
                "{name} asks for an executable stack, so glibc 2.41 and later refuse to load it"
            );
            let hint = "link it with `-Wl,-z,noexecstack`";
            self.fault(FaultKind::ExecutableStack, false, message, hint);
        }
        let leaks = RUNTIME_SYMBOLS.iter().filter(|(_, home)| *home != policy::link_name(name));
        let leaks: Vec<_> = leaks.map(|(symbol, _)| *symbol).filter(|s| elf.defines(s)).collect();
        if !leaks.is_empty() {
            let message = format!(
                "{name} exports its private copy of {}, which can displace the process's own",
                some_of(&leaks)
            );
            let hint = "link it with `-Wl,--exclude-libs,ALL`";
            self.fault(FaultKind::LeakedSymbols, false, message, hint);
        }
    }
}

/// The fault of a library that needs more than distributions with this glibc have.
fn too_new(library: &Library, all: &[Library], limit: GlibcVersion) -> Option<Fault> {
    let elf = &library.elf;
    let is_theirs = |file: &str| policy::is_platform(file) && all.iter().all(|l| l.name != file);
    let theirs = elf.version_needs.iter().filter(|(file, _)| is_theirs(file));
    let floors = theirs.filter_map(|(_, version)| Some((policy::oldest_with(version)?, version)));
    let mut excess: Vec<_> = floors.filter(|(floor, _)| *floor > limit).collect();
    excess.sort_by(|a, b| b.cmp(a));
    excess.dedup();
    let floor = excess.first()?.0;
    let mut symbols = Vec::new();
    for (_, version) in excess {
        let users = elf.imports.iter().filter(|import| import.version.as_ref() == Some(version));
        let before = symbols.len();
        symbols.extend(users.map(|import| format!("{}@{version}", import.name)));
        symbols.extend((symbols.len() == before).then(|| version.clone()));
    }
    let example = PLATFORMS.iter().find(|platform| platform.glibc >= floor);
    let example = example.map(|platform| format!(" ({})", platform.example)).unwrap_or_default();
    let name = &library.name;
    Some(Fault {
        kind: FaultKind::TooNew,
        message: format!(
            "{name} would not load on a system with glibc {limit}: it uses {}",
            some_of(&symbols)
        ),
        hint: format!("set `glibc = \"{floor}\"`{example}, or use an older build of what needs it"),
        fatal: true,
    })
}

/// The first few names of a list, and how many more there are.
fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A link name as a key of `[link]`.
pub fn toml_key(name: &str) -> String {
    let bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if bare { name.to_owned() } else { format!("{name:?}") }
}
