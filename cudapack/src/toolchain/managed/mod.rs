//! The toolchains that cudapack installs for itself, under `CUDAPACK_HOME`.
//!
//! Each part lies in `toolchains/LABEL-HASH`, named by its exact packages and never changed. The
//! link `toolchains/LABEL` leads to the one that projects without a lock use.

#[cfg_attr(not(feature = "install"), path = "no_channel.rs")]
mod channel;
mod part;
#[cfg(feature = "install")]
mod progress;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::Serialize;

use super::lock::{Lock, Package};
use super::{GlibcVersion, Needs, probe};
use crate::cache::Digest;
use crate::env::Env;
use crate::event::Reporter;
use crate::{Context, Error, Result, fs};
use channel::Channel;
pub use part::{DOTNET, PLATFORM, Part};

/// Lists a folder's packages. It is written last, so a folder without it is an interrupted install.
const RECEIPT: &str = "cudapack-packages.json";

/// The folder of `CUDAPACK_HOME` that holds the index and the unpacked packages.
pub(crate) const DOWNLOADS: &str = "downloads";

const OFFLINE: &str = ", and `--offline` forbids downloads";

/// What is not installed, if only `--offline` kept it from being so.
pub(crate) fn would_download(error: &Error) -> Option<&str> {
    error.message.strip_suffix(OFFLINE)
}

/// One installed part.
#[derive(Debug, Serialize)]
pub struct Installed {
    pub label: String,
    pub prefix: PathBuf,
    /// Whether projects without a lock use it.
    pub default: bool,
    pub packages: Vec<Package>,
}

/// Everything that is installed, by label.
pub fn list(env: &Env) -> Result<Vec<Installed>> {
    let folder = env.home()?.join("toolchains");
    let describe = |prefix: PathBuf| {
        let packages = receipt(&prefix).ok().filter(|_| !prefix.is_symlink())?;
        let label = prefix.file_name()?.to_str()?.rsplit_once('-')?.0.to_owned();
        let default = default_of(&folder, &label).is_some_and(|default| default == prefix);
        Some(Installed { label, prefix, default, packages })
    };
    let mut all: Vec<_> = probe::children(&folder, "").into_iter().filter_map(describe).collect();
    all.sort_by(|a, b| a.prefix.cmp(&b.prefix));
    Ok(all)
}

/// The folder that holds `part`, which is installed first if need be.
pub fn provide(part: &Part, needs: &Needs, env: &Env, reporter: &dyn Reporter) -> Result<PathBuf> {
    Store::open(needs, env, reporter)?.provide(part)
}

/// Adds the remedy for a fault of the part in `prefix`.
pub(super) fn damaged(prefix: &Path) -> impl FnOnce(Error) -> Error {
    move |error| error.hint(format!("remove {}, and it will be installed anew", prefix.display()))
}

fn is_downloaded(downloads: &Path, package: &Package) -> bool {
    downloads.join("packages").join(package.stem()).is_dir()
}

fn receipt(prefix: &Path) -> Result<Vec<Package>> {
    Ok(serde_json::from_slice(&fs_err::read(prefix.join(RECEIPT))?)?)
}

fn default_of(folder: &Path, label: &str) -> Option<PathBuf> {
    let prefix = folder.join(std::fs::read_link(folder.join(label)).ok()?);
    prefix.join(RECEIPT).exists().then_some(prefix)
}

/// Hands out the parts that one set of needs calls for.
pub(crate) struct Store<'a> {
    pub needs: &'a Needs,
    pub env: &'a Env,
    pub reporter: &'a dyn Reporter,
    folder: PathBuf,
    /// The parts handed out so far, by label.
    provided: RefCell<BTreeMap<String, PathBuf>>,
}

impl<'a> Store<'a> {
    pub fn open(needs: &'a Needs, env: &'a Env, reporter: &'a dyn Reporter) -> Result<Self> {
        let home = env.home()?;
        // nvcc reports its real path, and that is the one to keep out of the output.
        let folder = home.canonicalize().unwrap_or(home).join("toolchains");
        Ok(Self { needs, env, reporter, folder, provided: RefCell::default() })
    }

    fn locked_labels(&self) -> impl Iterator<Item = &str> {
        self.needs.lock.iter().flat_map(|lock| lock.parts.keys()).map(String::as_str)
    }

    /// The toolkit: the lock's, or an installed one, or the default, or the channel's newest.
    pub fn cuda(&self) -> Result<PathBuf> {
        let wanted = self.needs.cuda.as_ref();
        let fits = |release: &Version| wanted.is_none_or(|wanted| wanted.matches(release));
        let provide = |release: &Version| self.provide(&Part::cuda(release));
        if let Some(release) = self.locked_labels().filter_map(Part::cuda_release).find(fits) {
            return provide(&release);
        }
        // What another project has installed must not change which GPUs the default covers.
        let Some(wanted) = wanted else { return provide(&part::DEFAULT_CUDA) };
        self.check_unlocked(&format!("CUDA {wanted}"))?;

        let links = probe::children(&self.folder, "cuda-");
        let installed =
            links.iter().filter_map(|link| Part::cuda_release(link.file_name()?.to_str()?));
        let installed = installed.filter(|release| fits(release) && !self.needs.refresh);
        let default = Some(part::DEFAULT_CUDA).filter(fits);
        let best =
            installed.max_by_key(|release| (*release == part::DEFAULT_CUDA, release.clone()));
        if let Some(release) = best.or(default) {
            return provide(&release);
        }
        let channel = self.channel(&format!("CUDA {wanted}"))?;
        let releases = channel.cuda_releases(&fits)?;
        // A release's packages reach the channel one by one, so the newest may be incomplete.
        let whole = |release: &&Version| channel.solve(&Part::cuda(release)).is_ok();
        releases
            .iter()
            .rev()
            .filter(|release| fits(release))
            .find(whole)
            .map(provide)
            .unwrap_or_else(|| {
                let all: Vec<_> =
                    releases.iter().map(|v| format!("{}.{}", v.major, v.minor)).collect();
                Err(Error::new(format!(
                    "there is no CUDA {wanted} on this machine, nor one to install"
                ))
                .hint(format!("set `cuda` to one of {}", all.join(", "))))
            })
    }

    /// A GCC no newer than `newest`, on the newest sysroot that is old enough.
    pub fn gcc(&self, newest: Option<u64>) -> Result<PathBuf> {
        let floor = self.needs.glibc.unwrap_or(GlibcVersion::OLDEST);
        let sysroot = part::SYSROOTS.into_iter().rfind(|sysroot| *sysroot <= floor);
        let sysroot = sysroot.unwrap_or(GlibcVersion::OLDEST);
        let locked = self.locked_labels().find_map(|label| Part::gcc_major(label, sysroot));
        let major = locked.unwrap_or(part::DEFAULT_GCC).min(newest.unwrap_or(u64::MAX));
        self.provide(&Part::gcc(major, sysroot))
    }

    /// The folder that holds `part`, which is installed first if need be.
    pub fn provide(&self, part: &Part) -> Result<PathBuf> {
        let locked = self.needs.lock.as_ref().and_then(|lock| lock.parts.get(&part.label));
        let prefix = match locked {
            Some(packages) => self.install(part, packages)?,
            None => self.default(part)?,
        };
        self.provided.borrow_mut().insert(part.label.clone(), prefix.clone());
        Ok(prefix)
    }

    fn default(&self, part: &Part) -> Result<PathBuf> {
        self.check_unlocked(&part.title)?;
        if self.needs.lock.is_some() && !self.needs.relock {
            let message = format!("cudapack.lock lacks {}, so that is not pinned", part.title);
            self.reporter.warn(message, Some("run `cargo cudapack toolchain lock`".to_owned()));
        }
        if let Some(prefix) = default_of(&self.folder, &part.label).filter(|_| !self.needs.refresh)
        {
            return Ok(prefix);
        }
        let prefix = self.install(part, &self.channel(&part.title)?.solve(part)?)?;
        let staged =
            tempfile::Builder::new().prefix(fs::PARTIAL).make_in(&self.folder, |link| {
                std::os::unix::fs::symlink(prefix.file_name().unwrap_or_default(), link)
            })?;
        staged.persist(self.folder.join(&part.label))?;
        Ok(prefix)
    }

    fn check_unlocked(&self, title: &str) -> Result<()> {
        if self.needs.locked {
            return Err(Error::new(
                "cudapack.lock no longer fits the project, and `--locked` was given",
            )
            .because(format!("it lacks {title}"))
            .hint("run `cargo cudapack toolchain lock`, and commit the result"));
        }
        Ok(())
    }

    fn channel(&self, title: &str) -> Result<Channel<'_>> {
        if self.needs.offline {
            return Err(Error::new(format!("{title} is not installed{OFFLINE}"))
                .hint("run `cargo cudapack toolchain install` in this project while online"));
        }
        self.connect(title)
    }

    fn connect(&self, title: &str) -> Result<Channel<'_>> {
        Channel::open(self.env, self.needs, self.reporter)
            .context(|| format!("cannot install {title}"))
    }

    fn install(&self, part: &Part, packages: &[Package]) -> Result<PathBuf> {
        let mut hashes: Vec<_> = packages.iter().map(|package| &package.sha256).collect();
        hashes.sort();
        let name = format!("{}-{}", part.label, &Digest::of_value(&hashes)?.to_string()[..16]);
        if self.folder.join(&name).join(RECEIPT).exists() {
            return Ok(self.folder.join(name));
        }
        let downloads = self.env.home()?.join(DOWNLOADS);
        let channel = if packages.iter().all(|package| is_downloaded(&downloads, package)) {
            self.connect(&part.title)?
        } else {
            self.channel(&part.title)?
        };
        let waiting = || self.reporter.status("Waiting", "for another toolchain install".into());
        let _lock = fs::lock(&self.folder.join(".lock"), waiting)?;
        // Packages have their folder's path written into them, so there is no staging elsewhere.
        let prefix = fs_err::canonicalize(&self.folder)?.join(name);
        if !prefix.join(RECEIPT).exists() {
            if prefix.exists() {
                fs_err::remove_dir_all(&prefix)?;
            }
            channel.install(part, packages, &prefix)?;
            fs::write(&prefix.join(RECEIPT), serde_json::to_vec_pretty(packages)?)?;
        }
        Ok(prefix)
    }

    /// A lock on every part handed out so far, and on `others` without installing them.
    pub fn lock(&self, others: &[Part]) -> Result<Lock> {
        let mut parts = BTreeMap::new();
        for (label, prefix) in self.provided.borrow().iter() {
            parts.insert(label.clone(), receipt(prefix)?);
        }
        for part in others {
            let locked = self.needs.lock.as_ref().and_then(|lock| lock.parts.get(&part.label));
            let installed = default_of(&self.folder, &part.label).filter(|_| !self.needs.refresh);
            let packages = match (locked, installed) {
                (Some(packages), _) => packages.clone(),
                (None, Some(prefix)) => receipt(&prefix)?,
                (None, None) => self.channel(&part.title)?.solve(part)?,
            };
            parts.insert(part.label.clone(), packages);
        }
        Ok(Lock { parts })
    }
}
