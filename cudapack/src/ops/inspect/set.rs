//! Describes libraries that are loaded together, or one fat binary.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::InspectOptions;
use crate::arch::{Arch, CARDS};
use crate::bundle::fatbin::{self, Kind};
use crate::bundle::{self, Audit, Coverage, Elf, GpuCode, Library, Machine, Tally, policy};
use crate::{Error, Result};

/// Naming kernels means unpacking their code, which is done unasked only up to this much.
const KERNEL_BUDGET: usize = 64 << 20;

/// Libraries that are loaded together.
#[derive(Debug, Serialize)]
pub struct Set {
    /// The folder within an archive.
    pub folder: Option<String>,
    pub machine: Option<Machine>,
    pub requires: Audit,
    /// Empty when there is no GPU code.
    pub gpus: Vec<GpuRow>,
    /// The one that a program loads comes first.
    pub libraries: Vec<Described>,
    /// Each library's, and whether it chooses among its modules.
    #[serde(skip)]
    code: Vec<(GpuCode, bool)>,
}

#[derive(Debug, Serialize)]
pub struct GpuRow {
    pub arch: String,
    pub cards: &'static str,
    pub coverage: Coverage,
}

/// One library or fat binary.
#[derive(Debug, Default, Serialize)]
pub struct Described {
    pub name: String,
    pub size: u64,
    pub soname: Option<String>,
    pub build_id: Option<String>,
    pub search_path: Vec<String>,
    pub needs: Vec<Need>,
    pub exports: Vec<String>,
    /// Demangled. `None` when there was too much code to unpack.
    pub kernels: Option<Vec<String>>,
    pub images: Vec<ImageRow>,
}

#[derive(Debug, Serialize)]
pub struct Need {
    pub name: String,
    pub from: Source,
    /// Whether it is opened while the library runs, rather than when it is loaded.
    pub at_run_time: bool,
}

/// Who provides a library.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Bundled,
    Platform,
    Driver,
    System,
    Missing,
}

/// All of a file's images of one kind for one architecture.
#[derive(Debug, Serialize)]
pub struct ImageRow {
    pub arch: String,
    pub kind: Kind,
    /// False for code that the library keeps as data, which `cuobjdump` does not list.
    pub registered: bool,
    #[serde(flatten)]
    pub tally: Tally,
}

impl Set {
    pub(super) fn of_libraries(
        mut libraries: Vec<Library>,
        is_system: &dyn Fn(&str) -> bool,
        options: &InspectOptions,
    ) -> Result<Self> {
        let mut kernels = Vec::new();
        for library in &mut libraries {
            let bytes = bundle::map(&library.path)?;
            let data = Elf::data_sections(&bytes)?;
            data.iter().for_each(|section| library.elf.gpu.scan(section));
            kernels.push(kernel_names(Elf::registered_code(&bytes)?, &data, options)?);
        }
        let requires = bundle::audit(&libraries, is_system, None);
        let source = |need: &str| match bundle::file_name(need) {
            file if libraries.iter().any(|library| library.name == file) => Source::Bundled,
            file if policy::is_platform(file) => Source::Platform,
            file if policy::is_driver(file) => Source::Driver,
            file if requires.system.contains(file) => Source::System,
            _ => Source::Missing,
        };
        let describe = |(library, kernels)| Described::of(library, kernels, source);
        let described = libraries.iter().zip(kernels).map(describe).collect();
        let code = libraries.iter().map(|l| (l.elf.gpu.clone(), l.is_nvidia())).collect();
        Ok(Self::new(libraries.first().map(|l| l.elf.machine), requires, described, code))
    }

    pub(super) fn of_fatbin(name: &str, bytes: &[u8], options: &InspectOptions) -> Result<Self> {
        let code = GpuCode::read(bytes)?;
        if code.registered.is_empty() {
            return Err(Error::new("the fat binary is empty or truncated").hint("build it again"));
        }
        let described = Described {
            name: name.to_owned(),
            size: bytes.len() as u64,
            kernels: kernel_names(bytes, &[], options)?,
            images: image_rows(&code),
            ..Described::default()
        };
        let requires = Audit { driver: code.driver, ..Audit::default() };
        Ok(Self::new(None, requires, vec![described], vec![(code, false)]))
    }

    fn new(
        machine: Option<Machine>,
        requires: Audit,
        libraries: Vec<Described>,
        code: Vec<(GpuCode, bool)>,
    ) -> Self {
        let mut set = Self { folder: None, machine, requires, gpus: Vec::new(), libraries, code };
        let row = |&(arch, cards): &(Arch, &'static str)| {
            Some(GpuRow { arch: arch.to_string(), cards, coverage: set.coverage(arch)? })
        };
        set.gpus = CARDS.iter().filter_map(row).collect();
        set
    }

    pub(super) fn in_folder(self, folder: &str) -> Self {
        Self { folder: Some(folder.to_owned()), ..self }
    }

    /// How a GPU runs the library that it runs worst.
    pub(super) fn coverage(&self, gpu: Arch) -> Option<Coverage> {
        self.code.iter().filter_map(|(code, nvidia)| code.coverage(gpu, *nvidia)).min()
    }
}

impl Described {
    fn of(
        library: &Library,
        kernels: Option<Vec<String>>,
        source: impl Fn(&str) -> Source,
    ) -> Self {
        let elf = &library.elf;
        let need = |name: &String, at_run_time| Need {
            name: name.clone(),
            from: source(name),
            at_run_time,
        };
        let linked = elf.needed.iter().map(|name| need(name, false));
        Self {
            name: library.name.clone(),
            size: library.size,
            soname: elf.soname.clone(),
            build_id: elf.build_id.clone(),
            search_path: elf.search_path.clone(),
            needs: linked.chain(library.opens.iter().map(|name| need(name, true))).collect(),
            exports: elf.exports.clone(),
            kernels,
            images: image_rows(&elf.gpu),
        }
    }
}

fn image_rows(code: &GpuCode) -> Vec<ImageRow> {
    let rows = |(tallies, registered): (&BTreeMap<(Arch, Kind), Tally>, bool)| {
        let row = |(&(arch, kind), &tally): (&(Arch, Kind), &Tally)| ImageRow {
            arch: arch.to_string(),
            kind,
            registered,
            tally,
        };
        tallies.iter().map(row).collect::<Vec<_>>()
    };
    [(&code.registered, true), (&code.embedded, false)].into_iter().flat_map(rows).collect()
}

/// The kernels of one image of each module, since the other images hold the same ones.
fn kernel_names(
    registered: &[u8],
    data: &[&[u8]],
    options: &InspectOptions,
) -> Result<Option<Vec<String>>> {
    let (mut samples, mut cost) = (Vec::new(), 0usize);
    for (index, section) in [registered].iter().chain(data).enumerate() {
        for image in fatbin::modules(section).flatten().filter_map(|m| fatbin::smallest(&m)) {
            cost = cost.saturating_add(image.unpacked_size);
            if cost > KERNEL_BUDGET && !options.all {
                return Ok(None);
            }
            samples.push((image, index == 0));
        }
    }
    let mut symbols = BTreeSet::new();
    for (image, is_registered) in samples {
        match image.kernels() {
            Ok(kernels) => symbols.extend(kernels),
            Err(error) if is_registered => return Err(error),
            Err(_) => {}
        }
    }
    let demangle = |symbol: String| {
        let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(&symbol).ok());
        parsed.flatten().and_then(|parsed| parsed.demangle().ok()).unwrap_or(symbol)
    };
    Ok(Some(symbols.into_iter().map(demangle).collect::<BTreeSet<_>>().into_iter().collect()))
}
