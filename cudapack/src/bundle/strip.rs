//! Splits a library into what runs and what only a debugger reads. The build id joins the two.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use object::elf::{self, SHT_NOBITS, SHT_NOTE};
use object::pod::{bytes_of, bytes_of_slice};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

use super::elf::{Header, LE, Names, Section};
use crate::Result;

/// The length of a build id.
pub const BUILD_ID_BYTES: usize = 20;

/// Replaces a build id of zeros with the hash of what is loaded. The linker's own ids cover the
/// debug information too, so that moving a line would give another library.
pub fn fill_build_id(bytes: &mut [u8]) -> Result<()> {
    let table = Header::parse(&*bytes)?.sections(LE, &*bytes)?;
    let Some((_, note)) = table.section_by_name(LE, b".note.gnu.build-id") else { return Ok(()) };
    if !note.data(LE, &*bytes)?.ends_with(&[0; BUILD_ID_BYTES]) {
        return Ok(());
    }
    let mut hasher = blake3::Hasher::new();
    for section in table.iter().filter(|section| is_loaded(section)) {
        hasher.update(section.data(LE, &*bytes)?);
    }
    let end = (note.sh_offset(LE) + note.sh_size(LE)) as usize;
    hasher.finalize_xof().fill(&mut bytes[end - BUILD_ID_BYTES..end]);
    Ok(())
}

fn is_loaded(section: &Section) -> bool {
    section.sh_flags(LE).0 & elf::SHF_ALLOC.0 != 0
}

/// Writes `bytes` without its symbols to `library`, and the symbols to `symbols`. Returns false,
/// having written nothing, for a file that is not laid out as linkers do it.
pub fn strip(bytes: &[u8], library: &Path, symbols: Option<&Path>) -> Result<bool> {
    let header = *Header::parse(bytes)?;
    let table = header.sections(LE, bytes)?;
    let segments = header.program_headers(LE, bytes)?;
    let all = table.iter().as_slice();
    let loaded = 1 + all.iter().skip(1).take_while(|section| is_loaded(section)).count();
    let names = usize::from(header.e_shstrndx.get(LE).0);
    let is_splittable = (loaded..all.len()).contains(&names)
        && all.len() < usize::from(elf::SHN_LORESERVE)
        && all[..loaded].iter().all(|section| section.link(LE).0 < loaded)
        && !all[loaded..].iter().any(is_for_loader);
    let headers =
        [0..size_of::<Header>() as u64, span(header.e_phoff(LE), size_of_val(segments) as u64)];
    let contents = |sections: &[Section]| -> Vec<_> {
        let ranges = sections.iter().filter_map(|section| section.file_range(LE));
        ranges.map(|(start, size)| span(start, size)).chain(headers.clone()).collect()
    };
    if !is_splittable || overlap(contents(all)) {
        return Ok(false);
    }

    // Loaded sections keep their numbers, which the dynamic symbols refer to.
    let mapped = segments.iter().map(|segment| span(segment.p_offset(LE), segment.p_filesz(LE)));
    let ends = mapped.chain(contents(&all[..loaded])).map(|range| range.end);
    let end = ends.max().unwrap_or(0).min(bytes.len() as u64);
    let mut out = Output::create(library)?;
    out.write(&bytes[..end as usize])?;
    out.sections.extend(&all[..loaded]);
    for (index, section) in all.iter().enumerate().skip(loaded) {
        let name = table.section_name(LE, section)?;
        let unwanted: [&[u8]; 5] = [b".debug", b".zdebug", b".symtab", b".strtab", b".comment"];
        if index != names && !unwanted.iter().any(|start| name.starts_with(start)) {
            out.add(*section, section.data(LE, bytes)?)?;
        }
    }
    // The old names would tell which debug sections there were.
    let (mut strings, mut strings_section) = (Vec::new(), all[names]);
    let texts = Names::of(bytes);
    for section in out.sections.iter_mut().chain([&mut strings_section]) {
        let name = texts.text(table.section_name(LE, section)?)?;
        section.sh_name.set(LE, strings.len() as u32);
        strings.extend(name.bytes().chain([0]));
    }
    strings_section.sh_size.set(LE, strings.len() as u64);
    out.add(strings_section, &strings)?;
    let stripped_names = out.sections.len() - 1;
    out.finish(header, stripped_names)?;

    let Some(symbols) = symbols else { return Ok(true) };
    let mut out = Output::create(symbols)?;
    let mut header = header;
    header.e_phoff.set(LE, size_of::<Header>() as u64);
    out.write(bytes_of(&header))?;
    for mut segment in segments.iter().copied() {
        segment.p_filesz.set(LE, 0);
        out.write(bytes_of(&segment))?;
    }
    out.sections.push(all[0]);
    for mut section in all[1..].iter().copied() {
        if is_loaded(&section) && section.sh_type(LE) != SHT_NOTE {
            section.sh_type.set(LE, SHT_NOBITS);
        }
        out.add(section, section.data(LE, bytes)?)?;
    }
    out.finish(header, names)?;
    Ok(true)
}

fn is_for_loader(section: &Section) -> bool {
    let kinds = [
        elf::SHT_DYNAMIC,
        elf::SHT_DYNSYM,
        elf::SHT_GNU_VERDEF,
        elf::SHT_GNU_VERNEED,
        elf::SHT_GNU_VERSYM,
    ];
    is_loaded(section) || kinds.contains(&section.sh_type(LE))
}

fn span(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

fn overlap(mut ranges: Vec<Range<u64>>) -> bool {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.windows(2).any(|pair| pair[0].end > pair[1].start)
}

/// An ELF file that is being written: contents first, then the section headers.
struct Output {
    file: BufWriter<File>,
    length: u64,
    sections: Vec<Section>,
}

impl Output {
    fn create(path: &Path) -> io::Result<Self> {
        fs_err::create_dir_all(path.parent().unwrap_or(path))?;
        let file = BufWriter::new(fs_err::File::create(path)?.into_file());
        Ok(Self { file, length: 0, sections: Vec::new() })
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len() as u64;
        self.file.write_all(bytes)
    }

    fn align(&mut self) -> io::Result<u64> {
        self.write(&[0; 8][..(self.length.next_multiple_of(8) - self.length) as usize])?;
        Ok(self.length)
    }

    fn add(&mut self, mut section: Section, contents: &[u8]) -> io::Result<()> {
        section.sh_offset.set(LE, self.align()?);
        self.sections.push(section);
        self.write(contents)
    }

    fn finish(mut self, mut header: Header, names: usize) -> io::Result<()> {
        header.e_shoff.set(LE, self.align()?);
        header.e_shnum.set(LE, self.sections.len() as u16);
        header.e_shstrndx.set(LE, elf::SymbolSection(names as u16));
        self.file.write_all(bytes_of_slice(&self.sections))?;
        let file = self.file.into_inner()?;
        std::os::unix::fs::FileExt::write_all_at(&file, bytes_of(&header), 0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::bundle::Elf;
    use crate::bundle::elf::tests::{sample, section_mut};

    static SAMPLE: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| sample("-O0"));

    fn stripped(bytes: &[u8]) -> Option<Elf> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let is_written = strip(bytes, file.path(), None).ok()?;
        is_written.then(|| Elf::parse(&std::fs::read(&file).unwrap()).unwrap())
    }

    #[test]
    fn a_library_that_no_linker_laid_out_is_left_whole() {
        assert!(!stripped(&SAMPLE).unwrap().has_debug_info);
        type Edit = fn(&mut Section);
        let edits: [(&str, Edit); 3] = [
            (".debug_line", |section| section.sh_offset.set(LE, 0)),
            (".debug_line", |section| section.sh_type.set(LE, elf::SHT_DYNAMIC)),
            (".dynsym", |section| section.sh_link.set(LE, 1000)),
        ];
        for (name, edit) in edits {
            let mut bytes = SAMPLE.clone();
            edit(section_mut(&mut bytes, name));
            assert_eq!(stripped(&bytes), None, "{name}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_loader_sees_no_change_whatever_the_headers_say(
            edits in prop::collection::vec((-2000..600_isize, any::<u8>()), 1..4),
        ) {
            let (mut bytes, length) = (SAMPLE.clone(), SAMPLE.len() as isize);
            edits.into_iter().for_each(|(at, byte)| bytes[at.rem_euclid(length) as usize] = byte);
            if let Ok(whole) = Elf::parse(&bytes) && let Some(stripped) = stripped(&bytes) {
                prop_assert_eq!(Elf { has_debug_info: whole.has_debug_info, ..stripped }, whole);
            }
        }
    }
}
