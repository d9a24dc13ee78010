//! What the dynamic loader sees of a shared library.

use std::cell::Cell;
use std::fmt::{self, Display};

use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian, SymbolIndex};
use serde::Serialize;

use super::GpuCode;
use crate::{Error, Result};

pub(super) const LE: LittleEndian = LittleEndian;
pub(super) type Header = FileHeader64<LittleEndian>;
pub(super) type Section = SectionHeader64<LittleEndian>;

/// How many times a file's size its names may add up to. Its tables can point at one long name any
/// number of times, and a linker's never do.
const NAMES_RATIO: usize = 8;

/// A processor that CUDA runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Machine {
    #[serde(rename = "x86_64")]
    X86_64,
    #[serde(rename = "aarch64")]
    Aarch64,
}

impl Machine {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    /// .NET's runtime identifier.
    pub fn rid(self) -> &'static str {
        match self {
            Self::X86_64 => "linux-x64",
            Self::Aarch64 => "linux-arm64",
        }
    }

    /// The processor of an ELF file, if it is one that CUDA runs on.
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        let header = Header::parse(bytes).ok().filter(|header| header.is_little_endian())?;
        match header.e_machine(LE) {
            elf::EM_X86_64 => Some(Self::X86_64),
            elf::EM_AARCH64 => Some(Self::Aarch64),
            _ => None,
        }
    }
}

impl Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::X86_64 { "x86_64" } else { "aarch64" })
    }
}

/// A symbol that another library has to define.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Import {
    pub name: String,
    /// Such as `GLIBC_2.14`.
    pub version: Option<String>,
    pub weak: bool,
}

/// The facts of one shared library.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Elf {
    pub machine: Machine,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// RUNPATH or, without one, RPATH, with `${ORIGIN}` spelled `$ORIGIN`.
    pub search_path: Vec<String>,
    /// A RUNPATH serves only this library's own needs, and shuts out any inherited RPATH.
    pub has_runpath: bool,
    pub exports: Vec<String>,
    pub imports: Vec<Import>,
    /// Each library, with a version that it has to define.
    pub version_needs: Vec<(String, String)>,
    pub versions: Vec<String>,
    pub executable_stack: bool,
    pub build_id: Option<String>,
    pub has_debug_info: bool,
    pub gpu: GpuCode,
}

pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG)
}

impl Elf {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if !is_elf(bytes) {
            let kind = if bytes.starts_with(b"MZ") { "a Windows DLL" } else { "not an ELF file" };
            return Err(Error::new(format!("it is {kind}")).hint("use a Linux shared library"));
        }
        let damaged = |cause: Error| {
            Error::new("the file is truncated or damaged")
                .because(cause.message)
                .hint("build or copy it again")
        };
        if bytes.len() < size_of::<Header>() {
            return Err(damaged(Error::new("it ends inside its header")));
        }
        let Some(machine) = Machine::of(bytes) else {
            return Err(Error::new("it is built for a processor that CUDA does not run on")
                .hint("use a 64-bit build for x86_64 or aarch64"));
        };
        let header = Header::parse(bytes)?;
        if header.e_type(LE) != elf::ET_DYN {
            return Err(Error::new("it is not a shared library").hint("link it with `-shared`"));
        }
        if header.e_shoff(LE) == 0 {
            return Err(Error::new("its section headers have been removed")
                .hint("use a copy that has not been through `sstrip`"));
        }
        Self::read(bytes, header, machine).map_err(damaged)
    }

    fn read(bytes: &[u8], header: &Header, machine: Machine) -> Result<Self> {
        let segments = header.program_headers(LE, bytes)?;
        let sections = header.sections(LE, bytes)?;
        for segment in segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD) {
            let (offset, address) = (segment.p_offset(LE), segment.p_vaddr(LE));
            if segment.data(LE, bytes).is_err() {
                return Err(Error::new("a segment lies past the end of the file"));
            }
            if address.wrapping_sub(offset) % segment.p_align(LE).max(1) != 0 {
                return Err(Error::new("a segment is not aligned"));
            }
        }
        let stack = segments.iter().find(|segment| segment.p_type(LE) == elf::PT_GNU_STACK);

        let dynamic = sections.dynamic_table(LE, bytes)?;
        if dynamic.is_empty() {
            return Err(Error::new("it has no dynamic section"));
        }
        let names = Names::of(bytes);
        let strings = |tag| -> Result<Vec<String>> {
            let entries = dynamic.iter().filter(|entry| entry.tag == tag);
            entries.map(|entry| names.text(dynamic.string(entry)?)).collect()
        };
        let runpath = strings(elf::DT_RUNPATH)?.pop();
        let has_runpath = runpath.is_some();
        let path = runpath.or(strings(elf::DT_RPATH)?.pop()).unwrap_or_default();
        let path = path.replace("${ORIGIN}", "$ORIGIN");

        let mut this = Self {
            machine,
            soname: strings(elf::DT_SONAME)?.pop(),
            needed: strings(elf::DT_NEEDED)?,
            search_path: path.split_terminator(':').map(str::to_owned).collect(),
            has_runpath,
            exports: Vec::new(),
            imports: Vec::new(),
            version_needs: Vec::new(),
            versions: Vec::new(),
            // On x86_64, a library that does not say gets an executable stack.
            executable_stack: stack.map_or(machine == Machine::X86_64, |segment| {
                segment.p_flags(LE).0 & elf::PF_X.0 != 0
            }),
            build_id: build_id(&sections, bytes)?,
            has_debug_info: sections.section_by_name(LE, b".debug_info").is_some(),
            gpu: GpuCode::read(Self::registered_code(bytes)?)?,
        };
        this.read_versions(&sections, bytes, &names)?;
        this.read_symbols(&sections, bytes, &names)?;
        Ok(this)
    }

    fn read_versions(
        &mut self,
        sections: &SectionTable<'_, Header>,
        bytes: &[u8],
        names: &Names,
    ) -> Result<()> {
        if let Some((mut needs, link)) = sections.gnu_verneed(LE, bytes)? {
            let strings = sections.strings(LE, bytes, link)?;
            while let Some((need, mut versions)) = needs.next()? {
                while let Some(version) = versions.next()? {
                    let (file, name) = (need.file(LE, strings)?, version.name(LE, strings)?);
                    self.version_needs.push((names.text(file)?, names.text(name)?));
                }
            }
        }
        if let Some((mut definitions, link)) = sections.gnu_verdef(LE, bytes)? {
            let strings = sections.strings(LE, bytes, link)?;
            while let Some((_, entries)) = definitions.next()? {
                // The version's own name comes before those of its parents.
                let all = entries.map(|entry| names.text(entry?.name(LE, strings)?));
                self.versions.extend(all.collect::<Result<Vec<_>>>()?.into_iter().next());
            }
        }
        Ok(())
    }

    fn read_symbols(
        &mut self,
        sections: &SectionTable<'_, Header>,
        bytes: &[u8],
        names: &Names,
    ) -> Result<()> {
        let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM)?;
        let versions = sections.versions(LE, bytes)?.unwrap_or_default();
        for (index, symbol) in symbols.iter().enumerate().filter(|(_, symbol)| !symbol.is_local()) {
            let name = names.text(symbols.symbol_name(LE, symbol)?)?;
            if symbol.is_undefined(LE) {
                let index = versions.version_index(LE, SymbolIndex(index)).index();
                let version = versions
                    .version(index)?
                    .map(|version| names.text(version.name()))
                    .transpose()?;
                self.imports.push(Import { name, version, weak: symbol.is_weak() });
            } else if !(symbol.is_absolute(LE) && self.versions.contains(&name)) {
                self.exports.push(name);
            }
        }
        self.exports.sort_unstable();
        self.exports.dedup();
        Ok(())
    }

    /// Whether the loader looks beside this library for what it needs.
    pub fn searches_origin(&self) -> bool {
        self.search_path.iter().any(|dir| dir.trim_end_matches(['/', '.']) == "$ORIGIN")
    }

    pub fn defines(&self, symbol: &str) -> bool {
        self.exports.binary_search_by(|export| export.as_str().cmp(symbol)).is_ok()
    }

    /// The fat binaries that the library registers with the CUDA runtime.
    pub fn registered_code(bytes: &[u8]) -> Result<&[u8]> {
        Self::section(bytes, ".nv_fatbin")
    }

    /// The sections of plain data, where a library keeps fat binaries that it loads by itself.
    pub fn data_sections(bytes: &[u8]) -> Result<Vec<&[u8]>> {
        let names = [".rodata", ".data", ".lrodata", ".ldata"];
        names.iter().map(|name| Self::section(bytes, name)).collect()
    }

    /// A section's contents. One that is not there has none.
    pub(super) fn section<'a>(bytes: &'a [u8], name: &str) -> Result<&'a [u8]> {
        let sections = Header::parse(bytes)?.sections(LE, bytes)?;
        let section = sections.section_by_name(LE, name.as_bytes());
        section.map_or(Ok(&[]), |(_, section)| Ok(section.data(LE, bytes)?))
    }
}

fn build_id(sections: &SectionTable<'_, Header>, bytes: &[u8]) -> Result<Option<String>> {
    let Some((_, section)) = sections.section_by_name(LE, b".note.gnu.build-id") else {
        return Ok(None);
    };
    let note = section.notes(LE, bytes)?.map(|mut notes| notes.next()).transpose()?.flatten();
    let id = note.map(|note| note.desc()).filter(|id| id.len() > 1);
    Ok(id.map(|id| id.iter().map(|byte| format!("{byte:02x}")).collect()))
}

/// Copies names out of a file, and holds how many more bytes they may take.
pub(super) struct Names(Cell<usize>);

impl Names {
    pub fn of(file: &[u8]) -> Self {
        Self(Cell::new(NAMES_RATIO * file.len()))
    }

    pub fn text(&self, name: &[u8]) -> Result<String> {
        let room = self.0.get().checked_sub(name.len() + size_of::<String>());
        self.0.set(room.ok_or_else(|| {
            Error::new("its tables hold far more names than fit in it")
                .hint("build or copy it again")
        })?);
        Ok(String::from_utf8_lossy(name).into_owned())
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// A small library with debug information, which needs a version of glibc.
    pub fn sample(flag: &str) -> Vec<u8> {
        let dir = tempfile::tempdir().unwrap();
        let source = "extern \"C\" int puts(const char*); int f() { return puts(\"\"); }";
        std::fs::write(dir.path().join("f.cpp"), source).unwrap();
        let mut compiler = std::process::Command::new("g++");
        compiler.args(["-shared", "-fPIC", "-g", flag, "f.cpp"]).current_dir(&dir);
        assert!(compiler.status().unwrap().success());
        std::fs::read(dir.path().join("a.out")).unwrap()
    }

    /// The header of the section called `name`, for changing it.
    pub fn section_mut<'a>(bytes: &'a mut [u8], name: &str) -> &'a mut Section {
        let header = *Header::parse(&*bytes).unwrap();
        let sections = header.sections(LE, &*bytes).unwrap();
        let (index, _) = sections.section_by_name(LE, name.as_bytes()).unwrap();
        let at = header.e_shoff(LE) as usize + index.0 * size_of::<Section>();
        object::pod::from_bytes_mut(&mut bytes[at..]).unwrap().0
    }

    #[test]
    fn a_count_cannot_multiply_the_names() {
        let mut bytes = sample("-O0");
        assert!(!Elf::parse(&bytes).unwrap().version_needs.is_empty());
        // The last version of a need leads on to itself, as often as the count says.
        let count = section_mut(&mut bytes, ".gnu.version_r").sh_offset(LE) as usize + 2;
        bytes[count..count + 2].fill(0xff);
        let error = Elf::parse(&bytes).unwrap_err();
        assert_eq!(error.causes, ["its tables hold far more names than fit in it"]);
    }
}
