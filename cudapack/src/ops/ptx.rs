//! Each source's PTX as a text file, for programs that have the driver compile it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::build::Session;
use crate::arch::Targets;
use crate::bundle::fatbin::{self, Kind};
use crate::compile::Objects;
use crate::plan::Language;
use crate::{Error, Result};

/// PTX serves later GPUs and no earlier ones, so it is made for the oldest of `targets`. The cubin
/// that goes with it has ptxas find the faults that the driver would find only at run time.
pub(super) fn narrow(targets: &Targets) -> Targets {
    let oldest = Vec::from_iter(targets.cubins.iter().chain(&targets.ptx).min().copied());
    Targets { cubins: oldest.clone(), ptx: oldest }
}

/// The files, by their paths within the output.
pub(super) fn files(session: &Session, compiled: &Objects) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    if compiled.device_link.is_some() {
        return Err(Error::new("the sources need device linking, which PTX cannot have")
            .hint("ask for a fat binary, or move the shared device code into a header"));
    }
    let (mut files, mut owners) = (Vec::new(), BTreeMap::new());
    for (source, object) in &compiled.objects {
        if Language::of(source) != Language::Cuda {
            continue;
        }
        let name = Path::new(source.file_name().unwrap_or_default()).with_extension("ptx");
        if let Some(other) = owners.insert(name.clone(), source) {
            let (other, source, name) = (other.display(), source.display(), name.display());
            return Err(Error::new(format!("{other} and {source} would both give {name}"))
                .hint("rename one of them"));
        }
        let object = session.runner.load(*object)?;
        let images = fatbin::modules(&object).collect::<Result<Vec<_>>>()?.concat();
        let image = images.iter().find(|image| image.kind == Kind::Ptx).ok_or_else(|| {
            Error::new(format!("nvcc made no PTX of {}", source.display()))
                .hint("check nvcc's flags")
        })?;
        // In a fat binary the text is padded with zeros.
        let text = image.unpack()?.iter().copied().take_while(|byte| *byte != 0).collect();
        files.push((Path::new("ptx").join(name), text));
    }
    if files.is_empty() {
        return Err(Error::new("there is no .cu file to make PTX from").hint("check `sources`"));
    }
    Ok(files)
}
