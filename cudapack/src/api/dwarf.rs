//! An object's DWARF as a tree whose attributes are decoded only when asked for.

use std::borrow::Cow;
use std::cell::Cell;
use std::path::Path;

use gimli::{AttributeValue, DwAt, DwTag, EndianSlice, LittleEndian, UnitOffset, constants as dw};
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};
use rustc_hash::FxHashSet;

use super::model::Place;
use super::symbols::Elf;
use crate::{Error, Result};

/// How many references may lead from a declaration or a field to its type, and on through typedefs,
/// pointers, callbacks and base classes. Damage can make them a circle, and each takes stack.
const LONGEST_CHAIN: u16 = 256;
/// How many references may be followed for each entry of a unit. Callbacks that each take the one
/// before twice would otherwise double the time with every line.
const STEPS_PER_ENTRY: usize = 256;
/// A small unit gets the steps of one with this many entries.
const FEWEST_ENTRIES: usize = 1024;
/// Larger sizes, offsets and array lengths count as unknown, so that no sum of them overflows.
const LARGEST_NUMBER: u64 = 1 << 36;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// The debug sections, with the references between them resolved as a linker would.
pub(super) struct Sections<'data>(gimli::DwarfSections<Cow<'data, [u8]>>);

impl<'data> Sections<'data> {
    pub fn load(file: &Elf<'data>) -> Result<Self> {
        use gimli::SectionId::*;
        let load = |id: gimli::SectionId| -> Result<Cow<'data, [u8]>> {
            let needed = matches!(
                id,
                DebugAbbrev
                    | DebugAddr
                    | DebugInfo
                    | DebugLine
                    | DebugLineStr
                    | DebugStr
                    | DebugStrOffsets
            );
            let Some(section) = file.section_by_name(id.name()).filter(|_| needed) else {
                return Ok(Cow::default());
            };
            if section.compressed_file_range()?.format != object::CompressionFormat::None {
                return Err(Error::new("its debug information is compressed")
                    .hint("compile and link it with `-gz=none`"));
            }
            let mut data = Cow::Borrowed(section.data()?);
            for (offset, relocation) in section.relocations() {
                // Offsets into other sections have 32 bits. Addresses have 64, and are never read.
                if let (RelocationKind::Absolute, 32, RelocationTarget::Symbol(index)) =
                    (relocation.kind(), relocation.size(), relocation.target())
                    && let Some(place) =
                        data.to_mut().get_mut(offset as usize..).and_then(<[u8]>::first_chunk_mut)
                {
                    let value = file
                        .symbol_by_index(index)?
                        .address()
                        .wrapping_add_signed(relocation.addend());
                    *place = (value as u32).to_le_bytes();
                }
            }
            Ok(data)
        };
        Ok(Self(gimli::DwarfSections::load(load)?))
    }
}

struct Node {
    offset: UnitOffset,
    tag: DwTag,
    parent: usize,
    /// The index after its last descendant.
    end: usize,
}

/// The entries of an object's one compilation unit, in the order of the file.
pub(super) struct Tree<'a> {
    dwarf: gimli::Dwarf<Reader<'a>>,
    unit: gimli::Unit<Reader<'a>>,
    nodes: Vec<Node>,
    /// How many more references may be followed. `None` once one has been refused.
    steps: Cell<Option<usize>>,
}

impl<'a> Tree<'a> {
    /// `None` for an object without debug information.
    pub fn parse(sections: &'a Sections<'_>) -> Result<Option<Self>> {
        Self::each(sections).next().transpose()
    }

    /// The units of a linked library, one for each of its objects.
    pub fn each(sections: &'a Sections<'_>) -> impl Iterator<Item = Result<Self>> {
        let dwarf = || sections.0.borrow(|data| EndianSlice::new(data, LittleEndian));
        let mut headers = dwarf().units();
        std::iter::from_fn(move || headers.next().transpose())
            .map(move |header| Self::of(dwarf(), header?))
    }

    /// Whether it describes types, as `-g1` does not, and keeps none of them in another unit.
    pub fn has_own_types(&self) -> bool {
        let mut types = self.dies().filter_map(|die| die.own(dw::DW_AT_type)).peekable();
        types.peek().is_some()
            && types.all(|ty| matches!(ty, AttributeValue::UnitRef(_)))
            && !self.dies().any(|die| die.has(dw::DW_AT_signature))
    }

    fn of(dwarf: gimli::Dwarf<Reader<'a>>, header: gimli::UnitHeader<Reader<'a>>) -> Result<Self> {
        let unit = dwarf.unit(header)?;
        let mut nodes: Vec<Node> = Vec::new();
        let mut parent = 0;
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else {
                let end = nodes.len();
                if let Some(node) = nodes.get_mut(parent) {
                    (node.end, parent) = (end, node.parent);
                }
                continue;
            };
            entries.skip_attributes(abbreviation.attributes())?;
            nodes.push(Node { offset, tag: abbreviation.tag(), parent, end: nodes.len() + 1 });
            if abbreviation.has_children() {
                parent = nodes.len() - 1;
            }
        }
        let steps = Cell::new(Some(STEPS_PER_ENTRY * nodes.len().max(FEWEST_ENTRIES)));
        Ok(Self { dwarf, unit, nodes, steps })
    }

    /// Gives back what was `read` from this tree, unless a limit cut the reading short.
    pub fn vouch_for<T>(&self, read: T) -> Result<T> {
        self.steps.get().map(|_| read).ok_or_else(|| {
            Error::new("its types are nested too deeply, or its debug information is damaged")
                .hint("take such a type as `void*`, or build the file again")
        })
    }

    fn dies(&self) -> impl Iterator<Item = Die<'_, 'a>> {
        (0..self.nodes.len()).map(|index| Die { index, ..self.root() })
    }

    pub fn with_tag(&self, tag: DwTag) -> impl Iterator<Item = Die<'_, 'a>> {
        self.dies().filter(move |die| die.tag() == tag)
    }

    /// The compilation unit.
    pub fn root(&self) -> Die<'_, 'a> {
        Die { tree: self, index: 0, chain: 0 }
    }

    /// The symbols of `__device__` functions. nvcc gives each a host body that only calls `exit`,
    /// which is known by its one variable, `___`.
    pub fn device_only_functions(&self) -> FxHashSet<&'a str> {
        let markers =
            self.with_tag(dw::DW_TAG_variable).filter(|variable| variable.name() == Some("___"));
        let function = |marker: Die<'_, 'a>| {
            marker.ancestors().find(|die| die.tag() == dw::DW_TAG_subprogram)?.symbol()
        };
        markers.filter_map(function).collect()
    }
}

/// One debugging information entry.
#[derive(Clone, Copy)]
pub(super) struct Die<'t, 'a> {
    tree: &'t Tree<'a>,
    pub index: usize,
    /// How many references led here.
    chain: u16,
}

impl<'t, 'a> Die<'t, 'a> {
    pub fn tag(self) -> DwTag {
        self.tree.nodes[self.index].tag
    }

    /// From the parent outwards, without the compilation unit.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        let parent = |die: &Self| {
            Some(Self { index: die.tree.nodes[die.index].parent, ..*die }).filter(|d| d.index > 0)
        };
        std::iter::successors(parent(&self), parent)
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let nodes = &self.tree.nodes;
        std::iter::successors(Some(self.index + 1), |&index| Some(nodes.get(index)?.end))
            .take_while(move |&index| index < nodes[self.index].end)
            .map(move |index| match nodes[index].tag {
                // Records are read one after the other, so a field starts a chain of its own.
                dw::DW_TAG_member => Self { index, chain: 0, ..self },
                _ => Self { index, ..self },
            })
    }

    /// Whether this very entry has the attribute, whatever its origin has.
    pub fn has(self, name: DwAt) -> bool {
        self.own(name).is_some()
    }

    fn own(self, name: DwAt) -> Option<AttributeValue<Reader<'a>>> {
        self.tree.unit.entry(self.tree.nodes[self.index].offset).ok()?.attr_value(name)
    }

    fn follow(self, value: AttributeValue<Reader<'a>>) -> Option<Self> {
        let AttributeValue::UnitRef(offset) = value else { return None };
        let index = self.tree.nodes.binary_search_by_key(&offset, |node| node.offset).ok()?;
        let steps = self.tree.steps.get().filter(|_| self.chain < LONGEST_CHAIN);
        self.tree.steps.set(steps.and_then(|steps| steps.checked_sub(1)));
        self.tree.steps.get().map(|_| Self { index, chain: self.chain + 1, ..self })
    }

    /// The entry that this one completes: a definition's declaration, or an instance's original.
    pub fn origin(self) -> Option<Self> {
        self.follow(
            self.own(dw::DW_AT_specification).or_else(|| self.own(dw::DW_AT_abstract_origin))?,
        )
    }

    pub fn attribute(self, name: DwAt) -> Option<AttributeValue<Reader<'a>>> {
        self.own(name).or_else(|| self.origin()?.attribute(name))
    }

    pub fn string(self, name: DwAt) -> Option<&'a str> {
        self.tree.dwarf.attr_string(&self.tree.unit, self.attribute(name)?).ok()?.to_string().ok()
    }

    pub fn name(self) -> Option<&'a str> {
        self.string(dw::DW_AT_name)
    }

    pub fn symbol(self) -> Option<&'a str> {
        self.string(dw::DW_AT_linkage_name).or_else(|| self.name())
    }

    pub fn number(self, name: DwAt) -> Option<u64> {
        self.attribute(name)?.udata_value().filter(|number| *number <= LARGEST_NUMBER)
    }

    /// The lengths of an array's dimensions, if all are known.
    pub fn lengths(self) -> Option<Vec<u64>> {
        let length = |range: Self| {
            let last = || Some(range.number(dw::DW_AT_upper_bound)? + 1);
            range.number(dw::DW_AT_count).or_else(last).filter(|length| *length > 0)
        };
        // Its elements may be arrays too.
        let arrays = std::iter::successors(Some(self), |die| die.bare_type())
            .take_while(|die| die.tag() == dw::DW_TAG_array_type);
        let count = arrays.flat_map(Self::children).filter_map(length).fold(1, u64::saturating_mul);
        (count <= LARGEST_NUMBER).then(|| self.children().map(length).collect())?
    }

    /// The entry's type. `None` is `void`.
    pub fn ty(self) -> Option<Self> {
        self.follow(self.attribute(dw::DW_AT_type)?)
    }

    /// The entry's type, without typedefs and qualifiers.
    pub fn bare_type(self) -> Option<Self> {
        std::iter::successors(self.ty(), |die| die.ty()).find(|die| !die.is_alias())
    }

    pub fn is_alias(self) -> bool {
        matches!(
            self.tag(),
            dw::DW_TAG_typedef
                | dw::DW_TAG_const_type
                | dw::DW_TAG_volatile_type
                | dw::DW_TAG_restrict_type
        )
    }

    /// The name with its namespaces and classes, such as `geo::Mesh::Face`.
    pub fn qualified_name(self) -> Option<String> {
        let declaration = std::iter::successors(Some(self), |die| die.origin()).last()?;
        let mut parts: Vec<_> = declaration.ancestors().filter_map(Self::name).collect();
        parts.reverse();
        parts.push(self.name()?);
        Some(parts.join("::"))
    }

    pub fn place(self) -> Option<Place> {
        let (Tree { dwarf, unit, .. }, AttributeValue::FileIndex(index)) =
            (self.tree, self.attribute(dw::DW_AT_decl_file)?)
        else {
            return None;
        };
        let header = unit.line_program.as_ref()?.header();
        let text = |value| Some(dwarf.attr_string(unit, value).ok()?.to_string_lossy());
        let file = header.file(index)?;
        // Folder 0 is where the compiler ran, which is the project's root.
        let folder = file.directory(header).filter(|_| file.directory_index() != 0).and_then(text);
        Some(Place {
            file: Path::new(&*folder.unwrap_or_default()).join(&*text(file.path_name())?),
            line: self.number(dw::DW_AT_decl_line)? as u32,
        })
    }
}

#[cfg(test)]
mod tests;
