//! Points a copy of a library at its own folder, and checks that nothing else has changed.
//!
//! No code or data moves. The string table and the dynamic section are rewritten where they lie
//! or, if they have to grow, in a new segment at the end of the file.

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;

use object::elf::{self, Dyn64, ProgramHeader64};
use object::pod::{bytes_of, bytes_of_slice};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{I64, LittleEndian, U32, U64};

use super::elf::{Header, LE, Section};
use super::{Elf, Library, map};
use crate::{Context, Error, Result};

const ORIGIN: &[u8] = b"$ORIGIN\0";
/// The largest page size of any Linux machine.
const LARGEST_PAGE: u64 = 64 << 10;

/// What to change besides the search path, which becomes an RPATH of `$ORIGIN`.
#[derive(Debug, Default, serde::Serialize)]
pub struct Repair {
    pub soname: Option<String>,
    /// New names for needs.
    pub renames: BTreeMap<String, String>,
}

/// Bytes to write at an offset.
type Patch = (u64, Vec<u8>);

/// Repairs a library's file, which must be a copy, and returns the library as it now is.
pub fn repair(original: &Library, repair: &Repair) -> Result<Library> {
    let copy = &original.path;
    let attempt = || -> Result<Library> {
        let patches = patches(&map(copy)?, repair)?;
        let file = fs_err::OpenOptions::new().write(true).open(copy)?.into_file();
        for (offset, bytes) in patches {
            file.write_all_at(&bytes, offset)?;
        }
        let repaired = original.reread(copy)?;
        // Parsing checks the segments' alignment. The comparison covers symbols, their versions
        // and the fat binaries.
        if repaired.elf != expected(&original.elf, repair) {
            return Err(Error::new("the repaired copy differs from the original in other ways"));
        }
        Ok(repaired)
    };
    let result = attempt().context(|| format!("cannot repair {}", original.name));
    result.map_err(|error| error.hint("link it with `-Wl,-rpath,'$ORIGIN'` as its only path"))
}

fn expected(original: &Elf, repair: &Repair) -> Elf {
    let mut elf = original.clone();
    (elf.search_path, elf.has_runpath) = (vec!["$ORIGIN".into()], false);
    elf.soname = repair.soname.clone().or(elf.soname);
    for need in elf.needed.iter_mut().chain(elf.version_needs.iter_mut().map(|(file, _)| file)) {
        *need = repair.renames.get(need).unwrap_or(need).clone();
    }
    elf
}

fn patches(bytes: &[u8], repair: &Repair) -> Result<Vec<Patch>> {
    let header = Header::parse(bytes)?;
    let sections = header.sections(LE, bytes)?;
    let dynamic = sections.iter().find(|section| section.sh_type(LE) == elf::SHT_DYNAMIC);
    let dynamic = dynamic.ok_or_else(|| Error::new("no dynamic section"))?;
    let strings_section = sections.section(dynamic.link(LE))?;
    let old_strings = strings_section.data(LE, bytes)?;
    let table = sections.dynamic_table(LE, bytes)?;

    let mut strings = old_strings.to_vec();
    let is_path = |tag| tag == elf::DT_RPATH || tag == elf::DT_RUNPATH;
    let mut in_use = names_in_use(&sections, bytes)?;
    in_use.extend(table.iter().filter(|d| d.is_string() && !is_path(d.tag)).map(|d| d.val));
    let old_paths = table.iter().filter(|entry| is_path(entry.tag));
    let room = old_paths.filter_map(|entry| erase(&mut strings, entry.val as usize, &in_use)).min();
    let origin = match room {
        Some(start) => {
            strings[start..start + ORIGIN.len()].copy_from_slice(ORIGIN);
            start as u64
        }
        None => append(&mut strings, "$ORIGIN"),
    };

    let mut patches = Vec::new();
    let renamed: BTreeMap<_, _> = repair
        .renames
        .iter()
        .map(|(old, new)| (old.as_bytes(), append(&mut strings, new)))
        .collect();
    if let Some((mut needs, _)) = sections.gnu_verneed(LE, bytes)? {
        while let Some((need, _)) = needs.next()? {
            if let Some(new) = renamed.get(need.file(LE, *table.strings())?) {
                let field = offset_in(bytes, &need.vn_file);
                patches.push((field, (*new as u32).to_le_bytes().to_vec()));
            }
        }
    }
    let mut entries = Vec::new();
    for old in table.iter().filter(|entry| !is_path(entry.tag)) {
        match old.tag {
            elf::DT_SONAME if repair.soname.is_some() => {}
            elf::DT_NEEDED => {
                entries.push(entry(old.tag, *renamed.get(table.string(old)?).unwrap_or(&old.val)));
            }
            _ => entries.push(entry(old.tag, old.val)),
        }
    }
    entries.extend(repair.soname.as_ref().map(|s| entry(elf::DT_SONAME, append(&mut strings, s))));
    entries.push(entry(elf::DT_RPATH, origin));
    entries.resize(table.len().max(entries.len() + 1), entry(elf::DT_NULL, 0));

    patches.push((strings_section.sh_offset(LE), strings[..old_strings.len()].to_vec()));
    if strings.len() == old_strings.len() && entries.len() == table.len() {
        patches.push((dynamic.sh_offset(LE), bytes_of_slice(&entries).to_vec()));
    } else {
        patches.extend(new_segment(bytes, (dynamic, entries), (strings_section, strings))?);
    }
    Ok(patches)
}

/// Puts the program headers, the dynamic section and the strings in a segment of their own.
fn new_segment(
    bytes: &[u8],
    (dynamic, mut entries): (&Section, Vec<Dyn64<LittleEndian>>),
    (strings_section, strings): (&Section, Vec<u8>),
) -> Result<Vec<Patch>> {
    let mut header = *Header::parse(bytes)?;
    let mut segments = header.program_headers(LE, bytes)?.to_vec();
    let loads = || segments.iter().enumerate().filter(|(_, s)| s.p_type(LE) == elf::PT_LOAD);
    let align = loads().map(|(_, load)| load.p_align(LE)).fold(4096, u64::max);
    let ends = loads().map(|(_, load)| load.p_vaddr(LE).saturating_add(load.p_memsz(LE)));
    let (end, position) = (ends.max().unwrap_or(0), loads().next_back().map_or(0, |(i, _)| i + 1));
    if end > 1 << 47 || align > 1 << 30 {
        return Err(Error::new("its segments have impossible addresses"));
    }
    // The loader takes the program headers from the first mapping that covers them, and zeroes
    // the tail of the data's last page. So they have to start on a page of their own.
    let offset = (bytes.len() as u64).next_multiple_of(align.min(LARGEST_PAGE));
    let address = end.next_multiple_of(align) + offset % align;
    let headers_size = ((segments.len() + 1) * size_of::<ProgramHeader64<LittleEndian>>()) as u64;
    let dynamic_part = (headers_size, size_of_val(&entries[..]) as u64);
    let strings_part = (dynamic_part.0 + dynamic_part.1, strings.len() as u64);

    let segment = |kind, flags: u32, (start, size): (u64, u64), align| ProgramHeader64 {
        p_type: U32::new(LE, kind),
        p_flags: U32::new(LE, elf::ProgramFlags(flags)),
        p_offset: U64::new(LE, offset + start),
        p_vaddr: U64::new(LE, address + start),
        p_paddr: U64::new(LE, address + start),
        p_filesz: U64::new(LE, size),
        p_memsz: U64::new(LE, size),
        p_align: U64::new(LE, align),
    };
    // The loader writes to the dynamic section.
    let (read, write) = (elf::PF_R.0, elf::PF_R.0 | elf::PF_W.0);
    let whole = (0, strings_part.0 + strings_part.1);
    segments.insert(position, segment(elf::PT_LOAD, write, whole, align));
    for old in &mut segments {
        match old.p_type(LE) {
            elf::PT_PHDR => *old = segment(elf::PT_PHDR, read, (0, headers_size), 8),
            elf::PT_DYNAMIC => *old = segment(elf::PT_DYNAMIC, write, dynamic_part, 8),
            _ => {}
        }
    }
    for entry in &mut entries {
        match entry.d_tag(LE) {
            elf::DT_STRTAB => entry.d_val.set(LE, address + strings_part.0),
            elf::DT_STRSZ => entry.d_val.set(LE, strings_part.1),
            _ => {}
        }
    }
    header.e_phoff.set(LE, offset);
    header.e_phnum.set(LE, segments.len() as u16);

    let moved = |section: &Section, (start, size): (u64, u64)| {
        let mut new = *section;
        new.sh_offset.set(LE, offset + start);
        new.sh_addr.set(LE, address + start);
        new.sh_size.set(LE, size);
        (offset_in(bytes, section), bytes_of(&new).to_vec())
    };
    Ok(vec![
        (offset, [bytes_of_slice(&segments), bytes_of_slice(&entries), &strings].concat()),
        moved(dynamic, dynamic_part),
        moved(strings_section, strings_part),
        (0, bytes_of(&header).to_vec()),
    ])
}

/// Where the names of symbols and versions start in the string table.
fn names_in_use(sections: &SectionTable<'_, Header>, bytes: &[u8]) -> Result<Vec<u64>> {
    let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM)?;
    let mut starts: Vec<_> = symbols.iter().map(|symbol| symbol.st_name(LE)).collect();
    if let Some((mut needs, _)) = sections.gnu_verneed(LE, bytes)? {
        while let Some((need, mut versions)) = needs.next()? {
            starts.push(need.vn_file.get(LE));
            while let Some(version) = versions.next()? {
                starts.push(version.vna_name.get(LE));
            }
        }
    }
    if let Some((mut definitions, _)) = sections.gnu_verdef(LE, bytes)? {
        while let Some((_, mut names)) = definitions.next()? {
            while let Some(name) = names.next()? {
                starts.push(name.vda_name.get(LE));
            }
        }
    }
    Ok(starts.into_iter().map(u64::from).collect())
}

/// Blanks the path at `start`, and returns `start` if `$ORIGIN` now fits there. Linkers store a
/// string inside any other that ends with it, so a symbol called `lib` may be the path's tail.
fn erase(strings: &mut [u8], start: usize, in_use: &[u64]) -> Option<usize> {
    let end = start + memchr::memchr(0, strings.get(start..)?)?;
    if *strings.get(start.checked_sub(1)?)? != 0 {
        return None;
    }
    let shared = in_use.iter().map(|at| *at as usize).filter(|at| (start..=end).contains(at)).min();
    let free = start..shared.unwrap_or(end + 1);
    strings[free.clone()].fill(0);
    (free.len() >= ORIGIN.len()).then_some(start)
}

fn append(strings: &mut Vec<u8>, text: &str) -> u64 {
    let start = strings.len();
    strings.extend(text.bytes().chain([0]));
    start as u64
}

fn entry(tag: elf::DynamicTag, value: u64) -> Dyn64<LittleEndian> {
    Dyn64 { d_tag: I64::new(LE, tag), d_val: U64::new(LE, value) }
}

/// The offset of `part`, which is borrowed from `bytes`.
fn offset_in<T>(bytes: &[u8], part: &T) -> u64 {
    (std::ptr::from_ref(part).addr() - bytes.as_ptr().addr()) as u64
}
