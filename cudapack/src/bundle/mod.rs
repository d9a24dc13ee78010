//! Reads ELF files and fat binaries, finds what a library needs, and makes the set self-contained.
//! Knows no archives.

mod audit;
mod closure;
mod elf;
pub mod fatbin;
mod gpu;
mod notices;
pub mod policy;
mod repair;
mod strip;

use std::path::{Path, PathBuf};

pub use audit::{Audit, Fault, FaultKind, audit, toml_key};
pub use closure::{Resolver, opened, system_dirs};
#[cfg(test)]
pub(crate) use elf::tests::sample as sample_library;
pub use elf::{Elf, Machine, is_elf};
pub use gpu::{Coverage, CudaVersion, DriverFloors, GpuCode, Tally};
pub use notices::{Provenance, provenance};
pub use repair::{Repair, repair};
pub use strip::{BUILD_ID_BYTES, fill_build_id, strip};

use crate::{Context, Result};

/// A shared library on disk.
#[derive(Debug, Clone)]
pub struct Library {
    /// The file name under which others need it.
    pub name: String,
    pub path: PathBuf,
    pub size: u64,
    pub elf: Elf,
    /// The bundled libraries that it opens while it runs, which no ELF header lists.
    pub opens: Vec<String>,
}

impl Library {
    pub fn read(name: &str, path: &Path) -> Result<Self> {
        Self::read_member(name, path).context(|| format!("cannot use {}", path.display()))
    }

    /// [`Self::read`] for a temporary copy, whose path would mean nothing in an error.
    pub fn read_member(name: &str, path: &Path) -> Result<Self> {
        Self::parse(name, path, &map(path)?)
    }

    pub fn parse(name: &str, path: &Path, bytes: &[u8]) -> Result<Self> {
        let (elf, size) = (Elf::parse(bytes)?, bytes.len() as u64);
        Ok(Self { name: name.to_owned(), path: path.to_owned(), size, elf, opens: Vec::new() })
    }

    /// This library as the copy at `path` is.
    pub fn reread(&self, path: &Path) -> Result<Self> {
        Ok(Self { opens: self.opens.clone(), ..Self::read_member(&self.name, path)? })
    }

    /// Whether the loader takes this library, once loaded, for a need of this name.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.elf.soname.as_deref() == Some(name)
    }

    pub fn is_nvidia(&self) -> bool {
        policy::is_nvidia(&self.name)
    }

    /// The names of the libraries that it is linked to or opens.
    pub fn needs(&self) -> impl Iterator<Item = &String> {
        self.elf.needed.iter().chain(&self.opens)
    }
}

/// Maps a file, so that reading its headers costs the same whatever its size.
pub fn map(path: &Path) -> Result<memmap2::Mmap> {
    if !fs_err::metadata(path)?.is_file() {
        return Err(crate::Error::new(format!("{} is not a file", path.display())));
    }
    let file = fs_err::File::open(path)?;
    // SAFETY: the map is only read, every read is checked against its length, and cudapack does
    // not write to a file while it has it mapped.
    unsafe { memmap2::Mmap::map(file.file()) }.context(|| format!("cannot read {}", path.display()))
}

/// `libfoo.so.1` for a need such as `/opt/foo/libfoo.so.1`.
pub fn file_name(need: &str) -> &str {
    need.rsplit('/').next().unwrap_or(need)
}
