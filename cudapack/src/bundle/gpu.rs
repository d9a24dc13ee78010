//! What a file's GPU code amounts to: the GPUs that it runs on and the driver that it needs.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::Serialize;

use super::fatbin::{self, Image, Kind};
use crate::Result;
use crate::arch::{Arch, Support, Targets};

/// The first Linux driver series for each CUDA release.
#[rustfmt::skip]
const DRIVERS: [(u16, u16, u16); 23] = [
    (10, 2, 440), (11, 0, 450), (11, 1, 455), (11, 2, 460), (11, 3, 465), (11, 4, 470),
    (11, 5, 495), (11, 6, 510), (11, 7, 515), (11, 8, 520), (12, 0, 525), (12, 1, 530),
    (12, 2, 535), (12, 3, 545), (12, 4, 550), (12, 5, 555), (12, 6, 560), (12, 7, 565),
    (12, 8, 570), (12, 9, 575), (13, 0, 580), (13, 1, 590), (13, 2, 595),
];

/// The first driver that unpacks Zstandard.
const ZSTD_DRIVER: CudaVersion = CudaVersion::new(12, 4);
/// A module without kernels is smaller than this, and unpacking this much takes no time.
const SMALL_IMAGE: usize = 32 << 10;

/// A CUDA release. Drivers are rated by the newest one that they support.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CudaVersion {
    pub major: u16,
    pub minor: u16,
}

impl CudaVersion {
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    /// The release that introduced a version of PTX.
    pub(super) fn of_ptx(major: u16, minor: u16) -> Self {
        match (major, minor) {
            (..=6, _) => Self::new(10, 2),
            (8, 6..) => Self::new(12, minor.saturating_add(1)),
            _ => Self::new(major.saturating_add(4), minor),
        }
    }

    /// The first driver series that supports this release, if it is known.
    pub fn series(self) -> Option<u16> {
        let row = DRIVERS.iter().find(|(major, minor, _)| Self::new(*major, *minor) >= self);
        row.map(|(_, _, series)| *series)
    }

    /// `driver 525+`.
    pub fn driver(self) -> String {
        self.series().map_or_else(|| format!("a CUDA {self} driver"), |n| format!("driver {n}+"))
    }
}

impl Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl Serialize for CudaVersion {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({ "cuda": self.to_string(), "series": self.series() })
            .serialize(serializer)
    }
}

/// The oldest drivers that will do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct DriverFloors {
    /// On a GPU that has native code.
    pub sass: Option<CudaVersion>,
    /// On a GPU for which the driver has to compile PTX.
    pub ptx: Option<CudaVersion>,
}

impl DriverFloors {
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let sass = self.sass.max(other.sass);
        Self { sass, ptx: self.ptx.max(other.ptx).map(|ptx| sass.map_or(ptx, |s| s.max(ptx))) }
    }
}

/// How a GPU runs a file's code, from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coverage {
    Unsupported,
    /// Some of the file's modules have no code for it.
    Partial,
    /// The driver compiles PTX at the first load.
    Jit,
    Native,
}

/// A number of images, and what they take in the file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub count: u64,
    pub bytes: u64,
}

/// A summary of a file's fat binaries.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GpuCode {
    /// What the CUDA runtime is told about, which is what `cuobjdump` lists.
    pub registered: BTreeMap<(Arch, Kind), Tally>,
    /// What the library keeps as data and loads by itself. Filled by [`Self::scan`].
    pub embedded: BTreeMap<(Arch, Kind), Tally>,
    pub driver: DriverFloors,
    /// The distinct targets of the registered modules that have kernels.
    modules: Vec<Targets>,
}

impl GpuCode {
    /// Reads a `.fatbin` file or a library's `.nv_fatbin` section.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let modules = fatbin::modules(bytes).collect::<Result<Vec<_>>>()?;
        let mut code = Self { driver: floors(modules.iter().flatten()), ..Self::default() };
        for images in &modules {
            tally(&mut code.registered, images);
            let targets = targets(images.iter().map(|image| (image.arch, image.kind)));
            if !code.modules.contains(&targets) && has_kernels(images) {
                code.modules.push(targets);
            }
        }
        Ok(code)
    }

    /// Adds the fat binaries that lie in `data`. cuFFT keeps all of its kernels that way.
    pub fn scan(&mut self, data: &[u8]) {
        // Other data may begin like a fat binary, so a damaged one is no error here.
        let images: Vec<_> = fatbin::modules(data).flatten().flatten().collect();
        tally(&mut self.embedded, &images);
        self.driver = self.driver.and(floors(images.iter()));
    }

    /// Everything that the runtime is told about.
    pub fn targets(&self) -> Targets {
        targets(self.registered.keys().copied())
    }

    /// How a GPU runs all of the kernels. `None` when there are none. A library that `chooses`,
    /// as NVIDIA's do, holds modules for one GPU each and needs only one that fits.
    pub fn coverage(&self, gpu: Arch, chooses: bool) -> Option<Coverage> {
        let each = || self.modules.iter().map(|targets| coverage(targets, gpu));
        match each().min().filter(|_| !chooses) {
            None => self.best(gpu),
            Some(Coverage::Unsupported) => each().max().min(Some(Coverage::Partial)),
            worst => worst,
        }
    }

    /// How a GPU runs the module that suits it best.
    fn best(&self, gpu: Arch) -> Option<Coverage> {
        let embedded = (!self.embedded.is_empty()).then(|| targets(self.embedded.keys().copied()));
        self.modules.iter().chain(&embedded).map(|targets| coverage(targets, gpu)).max()
    }
}

/// nvcc's device link adds an empty module for its default architecture, which no GPU needs.
fn has_kernels(images: &[Image<'_>]) -> bool {
    fatbin::smallest(images).is_some_and(|image| {
        image.unpacked_size > SMALL_IMAGE || !image.kernels().is_ok_and(|names| names.is_empty())
    })
}

fn coverage(targets: &Targets, gpu: Arch) -> Coverage {
    match targets.support(gpu) {
        Support::Cubin(_) => Coverage::Native,
        Support::Jit(_) => Coverage::Jit,
        Support::None => Coverage::Unsupported,
    }
}

fn tally(tallies: &mut BTreeMap<(Arch, Kind), Tally>, images: &[Image<'_>]) {
    for image in images {
        let tally = tallies.entry((image.arch, image.kind)).or_default();
        tally.count += 1;
        tally.bytes += image.size as u64;
    }
}

fn targets(images: impl Iterator<Item = (Arch, Kind)>) -> Targets {
    let images: std::collections::BTreeSet<_> = images.collect();
    let of = |wanted| images.iter().filter(|(_, kind)| *kind == wanted).map(|i| i.0).collect();
    Targets { cubins: of(Kind::Cubin), ptx: of(Kind::Ptx) }
}

/// Native code runs on any driver of its toolkit's major release; PTX needs the minor one too.
fn floors<'a>(images: impl Iterator<Item = &'a Image<'a>> + Clone) -> DriverFloors {
    let ptx = images.clone().filter(|i| i.kind == Kind::Ptx).filter_map(Image::toolkit).max();
    let sample = fatbin::smallest(images.clone())
        .filter(|image| ptx.is_none() || image.unpacked_size <= SMALL_IMAGE);
    let toolkit = ptx.max(sample.and_then(|image| image.toolkit()));
    let runtime = toolkit.map(|toolkit| match toolkit.major {
        11.. => CudaVersion::new(toolkit.major, 0),
        _ => toolkit,
    });
    let codec = images.into_iter().any(Image::is_zstd).then_some(ZSTD_DRIVER);
    DriverFloors { sass: runtime, ptx }.and(DriverFloors { sass: codec, ptx: None })
}
