//! An object's DWARF as a tree whose attributes are decoded only when asked for.

use std::borrow::Cow;

use gimli::{AttributeValue, DwAt, DwTag, EndianSlice, LittleEndian, UnitOffset, constants as dw};
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};
use rustc_hash::FxHashSet;

use super::symbols::Elf;
use crate::Result;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// The debug sections, with the references between them resolved as a linker would.
pub(super) struct Sections<'data>(gimli::DwarfSections<Cow<'data, [u8]>>);

impl<'data> Sections<'data> {
    pub fn load(file: &Elf<'data>) -> Result<Self> {
        use gimli::SectionId::{
            DebugAbbrev, DebugInfo, DebugLine, DebugLineStr, DebugStr, DebugStrOffsets,
        };
        let load = |id: gimli::SectionId| -> Result<Cow<'data, [u8]>> {
            let needed = matches!(
                id,
                DebugAbbrev | DebugInfo | DebugLine | DebugLineStr | DebugStr | DebugStrOffsets
            );
            let Some(section) = file.section_by_name(id.name()).filter(|_| needed) else {
                return Ok(Cow::default());
            };
            let mut data = Cow::Borrowed(section.data()?);
            for (offset, relocation) in section.relocations() {
                // Offsets into other sections have 32 bits. Addresses have 64, and are never read.
                if let (RelocationKind::Absolute, 32, RelocationTarget::Symbol(index)) =
                    (relocation.kind(), relocation.size(), relocation.target())
                    && let Some(place) = data.to_mut().get_mut(offset as usize..offset as usize + 4)
                {
                    let value = file
                        .symbol_by_index(index)?
                        .address()
                        .wrapping_add_signed(relocation.addend());
                    place.copy_from_slice(&(value as u32).to_le_bytes());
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
}

/// The entries of an object's one compilation unit, in the order of the file.
pub(super) struct Tree<'a> {
    dwarf: gimli::Dwarf<Reader<'a>>,
    unit: gimli::Unit<Reader<'a>>,
    nodes: Vec<Node>,
}

impl<'a> Tree<'a> {
    /// `None` for an object without debug information.
    pub fn parse(sections: &'a Sections<'_>) -> Result<Option<Self>> {
        let dwarf = sections.0.borrow(|data| EndianSlice::new(data, LittleEndian));
        let Some(header) = dwarf.units().next()? else { return Ok(None) };
        let unit = dwarf.unit(header)?;
        let mut nodes: Vec<Node> = Vec::new();
        let mut parent = 0;
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else {
                parent = nodes.get(parent).map_or(0, |node| node.parent);
                continue;
            };
            entries.skip_attributes(abbreviation.attributes())?;
            nodes.push(Node { offset, tag: abbreviation.tag(), parent });
            if abbreviation.has_children() {
                parent = nodes.len() - 1;
            }
        }
        Ok(Some(Self { dwarf, unit, nodes }))
    }

    pub fn with_tag(&self, tag: DwTag) -> impl Iterator<Item = Die<'_, 'a>> {
        (0..self.nodes.len())
            .map(|index| Die { tree: self, index })
            .filter(move |die| die.tag() == tag)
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

    fn own(self, name: DwAt) -> Option<AttributeValue<Reader<'a>>> {
        self.tree.unit.entry(self.tree.nodes[self.index].offset).ok()?.attr_value(name)
    }

    fn follow(self, value: AttributeValue<Reader<'a>>) -> Option<Self> {
        let AttributeValue::UnitRef(offset) = value else { return None };
        let index = self.tree.nodes.binary_search_by_key(&offset, |node| node.offset).ok()?;
        Some(Self { index, ..self })
    }

    /// The entry that this one completes: a definition's declaration, or an instance's original.
    pub fn origin(self) -> Option<Self> {
        self.follow(
            self.own(dw::DW_AT_specification).or_else(|| self.own(dw::DW_AT_abstract_origin))?,
        )
    }

    fn attribute(self, name: DwAt) -> Option<AttributeValue<Reader<'a>>> {
        self.own(name).or_else(|| self.origin()?.attribute(name))
    }

    fn string(self, name: DwAt) -> Option<&'a str> {
        self.tree.dwarf.attr_string(&self.tree.unit, self.attribute(name)?).ok()?.to_string().ok()
    }

    pub fn name(self) -> Option<&'a str> {
        self.string(dw::DW_AT_name)
    }

    pub fn symbol(self) -> Option<&'a str> {
        self.string(dw::DW_AT_linkage_name).or_else(|| self.name())
    }
}
