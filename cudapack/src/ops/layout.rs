//! Writes and audits a build's output folder, whole or not at all.

use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::folder::Folder;
use crate::arch::{Arch, CARDS};
use crate::bundle::{self, Audit, Coverage, Library, Repair, file_name, policy};
use crate::cache::{Cache, Digest, Stamp};
use crate::event::Reporter;
use crate::manifest::{Linkage, Project};
use crate::package::{Entries, sha256};
use crate::plan::Profile;
use crate::toolchain::Toolchain;
use crate::{Error, Result};

/// The file that says what a folder or a package holds, and where it runs.
pub const RECORD: &str = "cudapack.json";

/// What an output folder holds. Paths start at that folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    pub rid: String,
    /// The project's own library, then what it bundles.
    pub libraries: Vec<Shipped>,
    /// The bindings and the like.
    pub companions: Vec<String>,
    /// The file of debug symbols, and the build id that ties it to the library.
    pub symbols: Option<(PathBuf, String)>,
    /// Where it will run, in a line.
    pub runs_on: String,
    /// The hash of [`RECORD`].
    pub record: Digest,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shipped {
    pub name: String,
    pub path: PathBuf,
    /// The file that it is a copy of.
    pub source: PathBuf,
    pub sha256: String,
    /// The others that it needs.
    pub needs: Vec<String>,
}

/// What goes into an output folder.
pub(super) struct Contents<'a> {
    pub project: &'a Project,
    pub profile: Profile,
    /// `None` for a library that something else built.
    pub toolchain: Option<&'a Toolchain>,
    /// The library's bytes, unless they are to be copied from its file as they are.
    pub bytes: Option<&'a [u8]>,
    /// Whether to keep the debug symbols in `bytes`.
    pub symbols: bool,
    /// The library, then what it bundles.
    pub libraries: &'a [Library],
    /// The bindings and the like, by their paths in the folder.
    pub companions: &'a [(PathBuf, Vec<u8>)],
}

/// Where the debug symbols of a library go.
pub fn symbols_path(library: &str) -> PathBuf {
    format!("symbols/{library}.debug").into()
}

pub(super) fn write(contents: &Contents, cache: &Cache, reporter: &dyn Reporter) -> Result<Layout> {
    let dir = Folder::of(contents.project).output(contents.profile);
    let rid = contents.libraries[0].elf.machine.rid();
    let native = PathBuf::from(format!("runtimes/{rid}/native"));
    super::own_files::replace(&dir, |staged| {
        fs_err::create_dir_all(staged.join(&native))?;
        Writer { contents, cache, reporter, previous: &dir, staged, native }.write()
    })
}

struct Writer<'a> {
    contents: &'a Contents<'a>,
    cache: &'a Cache,
    reporter: &'a dyn Reporter,
    /// The folder that is being replaced.
    previous: &'a Path,
    staged: &'a Path,
    native: PathBuf,
}

impl Writer<'_> {
    fn write(&self) -> Result<Layout> {
        let Contents { project, libraries, .. } = *self.contents;
        let (mut finished, mut shipped, mut symbols) = (Vec::new(), Vec::new(), None);
        for (index, library) in libraries.iter().enumerate() {
            let path = self.native.join(&library.name);
            let (copy, sha256) = match self.contents.bytes.filter(|_| index == 0) {
                Some(bytes) => {
                    symbols = self.write_own(library, bytes, &path)?;
                    self.finish(library, &path)?
                }
                None => self.copy(library, &path)?,
            };
            let is_here = |need: &&String| libraries.iter().any(|other| other.name == **need);
            let needs = copy.needs().filter(is_here).cloned().collect();
            let (name, source) = (library.name.clone(), library.path.clone());
            shipped.push(Shipped { name, path, source, sha256, needs });
            finished.push(copy);
        }
        let audit = self.audit(&finished)?;

        let listed = |file: &Shipped| (file.path.display().to_string(), file.sha256.clone());
        let mut files: BTreeMap<_, _> = shipped.iter().map(listed).collect();
        let mut entries = Entries::default();
        for (path, bytes) in self.contents.companions {
            entries.add(path.to_string_lossy(), bytes.clone())?;
        }
        entries.write_folder(self.staged)?;
        let companions: Vec<_> = entries.paths().map(str::to_owned).collect();
        for path in &companions {
            files.insert(path.clone(), sha256(&self.staged.join(path))?);
        }
        let record = format!("{:#}\n", self.record(&finished[0], &audit, &files));
        fs_err::write(self.staged.join(RECORD), &record)?;
        self.check_link_table(project, &finished);

        let rid = finished[0].elf.machine.rid().to_owned();
        let (runs_on, record) = (runs_on(&finished, &audit), Digest::of(record));
        Ok(Layout { rid, libraries: shipped, companions, symbols, runs_on, record })
    }

    /// Writes the project's own library, with a release's debug symbols in a file of their own.
    fn write_own(
        &self,
        library: &Library,
        bytes: &[u8],
        path: &Path,
    ) -> Result<Option<(PathBuf, String)>> {
        let (path, symbols) = (self.staged.join(path), symbols_path(&library.name));
        let id = library.elf.build_id.clone().filter(|_| self.contents.symbols);
        let file = id.as_ref().map(|_| self.staged.join(&symbols));
        if self.contents.profile == Profile::Release
            && bundle::strip(bytes, &path, file.as_deref())?
        {
            return Ok(id.map(|id| (symbols, id)));
        }
        fs_err::write(path, bytes)?;
        Ok(None)
    }

    /// Copies a library, or takes over the last build's copy if neither file has changed since.
    fn copy(&self, library: &Library, path: &Path) -> Result<(Library, String)> {
        let (staged, start) = (self.staged.join(path), SystemTime::now());
        let source = Stamp::of(&library.path);
        // Taking over a copy changes its stamp, so it is known by its modification time.
        let key = |copy: &Path| -> Result<Digest> {
            let meta = fs_err::metadata(copy)?;
            let copy = (meta.ino(), meta.len(), meta.modified()?);
            let how = (Stamp::of_this_program(), self.repair(library));
            Digest::of_value(&("bundled copy", &library.path, source, copy, how))
        };
        let previous = self.previous.join(path);
        if let Some(sha256) = key(&previous).ok().and_then(|key| self.cache.get(key))
            && std::fs::hard_link(&previous, &staged).is_ok()
        {
            return Ok((library.reread(&staged)?, sha256));
        }
        self.reporter.status("Bundling", library.name.clone());
        self.reporter.detail("Copying", library.path.display().to_string());
        fs_err::copy(&library.path, &staged)?;
        let (copy, sha256) = self.finish(library, path)?;
        if source.is_some_and(|stamp| stamp.settled_by(start)) && source == Stamp::of(&library.path)
        {
            self.cache.put(key(&staged)?, &sha256)?;
        }
        Ok((copy, sha256))
    }

    /// Repairs a staged file if it needs it, and returns it as it now is, with its hash.
    fn finish(&self, library: &Library, path: &Path) -> Result<(Library, String)> {
        let path = self.staged.join(path);
        fs_err::set_permissions(&path, std::fs::Permissions::from_mode(0o755))?;
        let mut copy = library.reread(&path)?;
        if let Some(repair) = self.repair(library) {
            copy = bundle::repair(&copy, &repair)?;
        }
        Ok((copy, sha256(&path)?))
    }

    /// What a library needs changed to find the others beside it. NVIDIA's may not be changed.
    fn repair(&self, library: &Library) -> Option<Repair> {
        let (all, elf) = (self.contents.libraries, &library.elf);
        let is_root = library.name == all[0].name;
        let shipped_as = |need: &str| all.iter().find(|other| other.answers_to(file_name(need)));
        let rename = |need: &String| {
            let name = shipped_as(need).map_or(file_name(need), |other| &other.name);
            (name != need).then(|| (need.clone(), name.to_owned()))
        };
        let repair = Repair {
            soname: Some(library.name.clone())
                .filter(|n| is_root && elf.soname.as_ref() != Some(n)),
            renames: elf.needed.iter().filter_map(rename).collect(),
        };
        let path_is_right = match &elf.search_path[..] {
            [] => !library.needs().any(|need| shipped_as(need).is_some()),
            // Only an RPATH passes from the root to those of NVIDIA's libraries that have none.
            [only] => only == "$ORIGIN" && !(is_root && elf.has_runpath),
            _ => false,
        };
        let is_right = path_is_right && repair.soname.is_none() && repair.renames.is_empty();
        (!is_right && !library.is_nvidia()).then_some(repair)
    }

    fn audit(&self, finished: &[Library]) -> Result<Audit> {
        let project = self.contents.project;
        let is_system =
            |need: &str| project.link.get(policy::link_name(need)) == Some(&Linkage::System);
        let mut audit = bundle::audit(finished, &is_system, project.glibc);
        let (fatal, doubtful): (Vec<_>, Vec<_>) = audit.faults.drain(..).partition(|f| f.fatal);
        doubtful.into_iter().for_each(|fault| self.reporter.warn(fault.message, Some(fault.hint)));
        let Some(first) = fatal.first() else { return Ok(audit) };
        let error = Error::new(format!("{} would not load where it has to", finished[0].name));
        Err(fatal.iter().fold(error, |error, f| error.because(&f.message)).hint(&first.hint))
    }

    /// Warns of a key of `[link]` that decided nothing, since it is likely to be misspelt.
    fn check_link_table(&self, project: &Project, finished: &[Library]) {
        let needs = || finished.iter().flat_map(Library::needs).map(|need| policy::link_name(need));
        for key in project.link.keys() {
            let known = key == "stdc++" || policy::is_nvidia(key) || project.libs.contains(key);
            if !known && !needs().any(|name| name == key) {
                let hint = "a key is a link name, such as `cufft` for libcufft.so".to_owned();
                self.reporter
                    .warn(format!("`[link]` names `{key}`, which nothing uses"), Some(hint));
            }
        }
    }

    fn record(&self, library: &Library, audit: &Audit, files: &BTreeMap<String, String>) -> Value {
        let names = |archs: &[Arch]| archs.iter().map(Arch::to_string).collect::<Vec<_>>();
        let targets = library.elf.gpu.targets();
        let toolchain = self.contents.toolchain.map(|Toolchain { version, host, .. }| {
            let family = format!("{:?}", host.family).to_lowercase();
            json!({ "cuda": version, "host": format!("{family} {}", host.version) })
        });
        json!({
            "cudapack": env!("CARGO_PKG_VERSION"),
            "library": library.name,
            "rid": library.elf.machine.rid(),
            "profile": self.contents.profile.name(),
            "build_id": library.elf.build_id,
            "toolchain": toolchain,
            "architectures": { "cubins": names(&targets.cubins), "ptx": names(&targets.ptx) },
            "requires": audit,
            "files": files,
        })
    }
}

/// `linux-x64 with glibc 2.17+ and driver 525+, on P100 and newer GPUs`.
fn runs_on(libraries: &[Library], audit: &Audit) -> String {
    let glibc = audit.platform().map(|glibc| format!("glibc {glibc}+"));
    let driver = audit.driver.sass.map(bundle::CudaVersion::driver);
    let mut needs: Vec<_> = glibc.into_iter().chain(driver).chain(audit.system.clone()).collect();
    let last = needs.pop().unwrap_or_else(|| "any glibc".into());
    let needs = if needs.is_empty() { last } else { format!("{} and {last}", needs.join(", ")) };
    let line = format!("{} with {needs}", libraries[0].elf.machine.rid());

    let coverage =
        |gpu| libraries.iter().filter_map(|l| l.elf.gpu.coverage(gpu, l.is_nvidia())).min();
    let cards = CARDS.iter().filter(|(_, cards)| !cards.starts_with("Jetson"));
    let cards: Vec<_> =
        cards.filter_map(|(gpu, cards)| Some((gpu, cards, coverage(*gpu)?))).collect();
    let working: Vec<_> = cards.iter().filter(|card| card.2 >= Coverage::Jit).collect();
    let Some((oldest, names, _)) = working.first() else { return line };
    let gpus = if cards.iter().all(|(gpu, _, how)| gpu < oldest || *how >= Coverage::Jit) {
        format!("GPUs from sm_{oldest} ({names}) on")
    } else {
        let each = working.iter().map(|(gpu, names, _)| format!("sm_{gpu} ({names})"));
        format!("only {}", each.collect::<Vec<_>>().join(", "))
    };
    let jit = working
        .iter()
        .find(|card| card.2 == Coverage::Jit)
        .zip(audit.driver.ptx.filter(|ptx| Some(*ptx) > audit.driver.sass));
    let jit = jit.map(|(_, floor)| format!("; those that compile its PTX need {}", floor.driver()));
    format!("{line}, for {gpus}{}", jit.unwrap_or_default())
}
