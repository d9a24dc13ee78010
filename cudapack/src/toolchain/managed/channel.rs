//! Talks to conda-forge or a mirror of it: solves a part into packages, and installs them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rattler::install::{Installer, LinkOptions};
use rattler::package_cache::PackageCache;
use rattler_conda_types::{
    self as conda, GenericVirtualPackage, MatchSpec, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::fetch::CacheAction;
use rattler_repodata_gateway::{ChannelConfig, Gateway, RepoData, SourceConfig};
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use semver::Version;
use serde_json::json;

use super::part::{PLATFORM, Part, SYSROOTS};
use super::progress::Progress;
use crate::env::Env;
use crate::event::{Event, Reporter, Unit};
use crate::toolchain::lock::{CHANNEL, Package};
use crate::toolchain::{GlibcVersion, Needs};
use crate::{Context, Error, Result};

const NETWORK_HINT: &str = "check the connection and HTTPS_PROXY, or point CUDAPACK_MIRROR at a \
                            copy of conda-forge";

pub struct Channel<'a> {
    channel: conda::Channel,
    client: reqwest::Client,
    runtime: tokio::runtime::Runtime,
    downloads: PathBuf,
    /// Whether to pass over the copy of the channel's index that is kept on disk.
    refresh: bool,
    reporter: &'a dyn Reporter,
}

impl<'a> Channel<'a> {
    pub fn open(env: &Env, needs: &Needs, reporter: &'a dyn Reporter) -> Result<Self> {
        // This fails only when there is a provider already.
        #[allow(deprecated, reason = "downloads are public and hashed, so classical TLS will do")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let config = conda::ChannelConfig::default_with_root_dir(env.cwd.clone());
        let channel =
            conda::Channel::from_str(env.text("CUDAPACK_MIRROR").unwrap_or(CHANNEL), &config);
        let client = reqwest::Client::builder()
            .user_agent(concat!("cudapack/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(std::time::Duration::from_secs(30))
            .read_timeout(std::time::Duration::from_secs(300));
        // A cached package can turn out to be damaged, and must not be fetched again then.
        let client = if needs.offline { client.no_proxy().dns_resolver(Offline) } else { client };
        Ok(Self {
            channel: channel.context(|| "CUDAPACK_MIRROR is not a channel's URL or folder")?,
            client: client.build()?,
            runtime: tokio::runtime::Builder::new_multi_thread().enable_all().build()?,
            downloads: env.home()?.join(super::DOWNLOADS),
            refresh: needs.refresh,
            reporter,
        })
    }

    /// Answers from the index on disk if that can, and from the channel's own if not.
    fn consult<T>(
        &self,
        specs: &[MatchSpec],
        answer: impl Fn(&[RepoData]) -> Result<T>,
    ) -> Result<T> {
        let query = |cache_action| -> Result<Vec<RepoData>> {
            let default = SourceConfig { cache_action, ..SourceConfig::default() };
            let gateway = Gateway::builder()
                .with_client(self.client.clone())
                .with_cache_dir(self.downloads.join("index"))
                .with_package_cache(self.packages())
                .with_channel_config(ChannelConfig { default, ..ChannelConfig::default() })
                .finish();
            let platforms = [PLATFORM.parse()?, Subdir::NoArch];
            let query = gateway.query([self.channel.clone()], platforms, specs.to_vec());
            Ok(self.runtime.block_on(query.recursive(true).execute())?.repodata)
        };
        if !self.refresh
            && let Ok(found) = query(CacheAction::ForceCacheOnly).and_then(|index| answer(&index))
        {
            return Ok(found);
        }
        self.reporter.status("Updating", format!("the {CHANNEL} index"));
        let index = query(CacheAction::CacheOrFetch).context(|| format!("cannot read {CHANNEL}"));
        answer(&index.map_err(|error| error.hint(NETWORK_HINT))?)
    }

    fn packages(&self) -> PackageCache {
        PackageCache::new(self.downloads.join("packages"))
    }

    /// The CUDA releases that have a compiler, oldest first. The index is fetched unless one fits.
    pub fn cuda_releases(&self, fits: &dyn Fn(&Version) -> bool) -> Result<Vec<Version>> {
        let name = "cuda-nvcc-impl";
        let seen = std::cell::RefCell::new(None);
        let outcome = self.consult(&[spec(name)?], |index| {
            let records = index.iter().flat_map(RepoData::iter).map(|r| &r.package_record);
            let compilers = records.filter(|record| record.name.as_normalized() == name);
            let releases = compilers.filter_map(|record| record.version.as_major_minor());
            let releases: BTreeSet<_> = releases.map(|(a, b)| Version::new(a, b, 0)).collect();
            let fitting = releases.iter().any(fits);
            seen.replace(Some(releases.into_iter().collect()));
            if fitting { Ok(()) } else { Err(Error::new("no release fits")) }
        });
        seen.into_inner().map_or_else(|| outcome.map(|()| Vec::new()), Ok)
    }

    /// The newest packages that make up `part`, by name.
    pub fn solve(&self, part: &Part) -> Result<Vec<Package>> {
        let all = part.specs.iter().chain(&part.extras).map(|text| spec(text));
        let all = all.collect::<Result<Vec<_>>>()?;
        let records = self.consult(&all, |index| {
            // The solution is for the oldest glibc that has one, whatever this machine has.
            let mut failure = Error::new("the channel has no such packages");
            for glibc in SYSROOTS.into_iter().filter(|glibc| *glibc >= part.glibc) {
                for specs in [&all[..], &all[..part.specs.len()]] {
                    let task = SolverTask {
                        specs: specs.to_vec(),
                        virtual_packages: machine(glibc)?,
                        ..index.iter().collect()
                    };
                    match resolvo::Solver.solve(task) {
                        Ok(solution) => return Ok(solution.records),
                        Err(error) => failure = error.into(),
                    }
                }
            }
            Err(Error::new(format!("{CHANNEL} does not have {}", part.title))
                .because(failure.message)
                .hint("choose another release with the manifest's `cuda` key"))
        })?;
        let mut packages = records.iter().map(package).collect::<Result<Vec<_>>>()?;
        packages.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(packages)
    }

    /// Downloads what is not here yet, checks it against its hash, and links it all into `prefix`.
    pub fn install(&self, part: &Part, packages: &[Package], prefix: &Path) -> Result<()> {
        let is_here = |p: &Package| super::is_downloaded(&self.downloads, p);
        let total: u64 = packages.iter().filter(|p| !is_here(p)).map(|p| p.size).sum();
        let is_nvidia = packages.iter().any(|package| package.name == "cuda-version");
        let terms =
            if is_nvidia { ", under NVIDIA's CUDA Toolkit End User License Agreement" } else { "" };
        let size = total.div_ceil(1_000_000);
        self.reporter
            .status("Installing", format!("{} ({size} MB to download{terms})", part.title));

        let records = packages.iter().map(|p| self.record(p)).collect::<Result<Vec<_>>>()?;
        let (progress, updates) = Progress::new();
        // A new hard link changes a file's stamp, which would disturb builds in the lending home.
        let allow_hard_links = Some(!self.downloads.is_symlink());
        let installer = Installer::new()
            .with_link_options(LinkOptions { allow_hard_links, ..LinkOptions::default() })
            .with_download_client(self.client.clone())
            .with_package_cache(self.packages())
            .with_max_concurrent_requests(8)
            .with_execute_link_scripts(false)
            .with_reporter(progress.clone());
        let report = |done| {
            let (unit, message) = (Unit::Bytes, part.title.clone());
            self.reporter.report(Event::Progress {
                verb: "Downloading",
                done,
                total,
                unit,
                message,
            });
        };
        let reporter = self.reporter;
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| updates.into_iter().map_while(|done| done).for_each(report));
            let outcome = self.runtime.block_on(installer.install(prefix, records));
            progress.finish();
            outcome
        });
        let message = String::new();
        reporter.report(Event::Progress {
            verb: "Downloading",
            done: total,
            total,
            unit: Unit::Bytes,
            message,
        });
        let outcome = outcome.map(drop).context(|| format!("cannot install {}", part.title));
        outcome.map_err(|error| error.hint(NETWORK_HINT))?;
        packages.iter().try_for_each(|package| self.keep_licenses(package, prefix))
    }

    /// Releases carry the notices of what they bundle, and must not change when downloads go.
    fn keep_licenses(&self, package: &Package, prefix: &Path) -> Result<()> {
        let from = self.downloads.join("packages").join(package.stem()).join("info/licenses");
        for entry in std::fs::read_dir(from).into_iter().flatten() {
            let entry = entry?;
            if entry.path().is_file() {
                let to = prefix.join("licenses").join(&package.name).join(entry.file_name());
                crate::fs::write(&to, fs_err::read(entry.path())?)?;
            }
        }
        Ok(())
    }

    fn record(&self, package: &Package) -> Result<RepoDataRecord> {
        let file = format!("{}.{}", package.stem(), package.format);
        let url = self.channel.platform_url(package.subdir.parse()?).join(&file)?;
        let Package { name, version, build, subdir, sha256, size, .. } = package;
        Ok(serde_json::from_value(json!({
            "name": name, "version": version, "build": build, "build_number": 0, "subdir": subdir,
            "sha256": sha256, "size": size, "fn": file, "url": url.as_str(), "channel": CHANNEL,
        }))?)
    }
}

/// Finds no host.
struct Offline;

impl reqwest::dns::Resolve for Offline {
    fn resolve(&self, _: reqwest::dns::Name) -> reqwest::dns::Resolving {
        Box::pin(std::future::ready(Err("`--offline` forbids downloads".into())))
    }
}

fn spec(text: &str) -> Result<MatchSpec> {
    Ok(MatchSpec::from_str(text, ParseStrictness::Lenient)?)
}

fn machine(glibc: GlibcVersion) -> Result<Vec<GenericVirtualPackage>> {
    let facts =
        [("__glibc", glibc.to_string()), ("__linux", "4.18".into()), ("__unix", "0".into())];
    let package = |(name, version): (&str, String)| -> Result<_> {
        Ok(GenericVirtualPackage {
            name: name.parse()?,
            version: version.parse()?,
            build_string: "0".parse()?,
        })
    };
    facts.into_iter().map(package).collect()
}

fn package(record: &RepoDataRecord) -> Result<Package> {
    let (file, facts) = (record.identifier.to_string(), &record.package_record);
    let sha256 = facts.sha256.ok_or_else(|| Error::new(format!("{file} has no SHA-256")))?;
    Ok(Package {
        channel: CHANNEL.to_owned(),
        subdir: facts.subdir.clone(),
        name: facts.name.as_normalized().to_owned(),
        version: facts.version.to_string(),
        build: facts.build.to_string(),
        format: if file.ends_with(".conda") { "conda" } else { "tar.bz2" }.to_owned(),
        size: facts.size.unwrap_or_default(),
        sha256: sha256.iter().map(|byte| format!("{byte:02x}")).collect(),
    })
}
