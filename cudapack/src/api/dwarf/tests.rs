//! Debug information that is damaged, or beyond what is read.

use dw::*;
use proptest::prelude::*;

use super::*;
use crate::api::model::{Signature, Type};
use crate::api::{Definition, Kind, read};

/// The tags of entries that belong to the last entry before them that has another.
const PARTS: [DwTag; 4] =
    [DW_TAG_formal_parameter, DW_TAG_member, DW_TAG_inheritance, DW_TAG_subrange_type];

/// A unit of entries called `f`, each given by its tag and the index of the entry that it refers to.
fn unit(entries: &[(DwTag, usize)], reference: DwAt, count: u64) -> Sections<'static> {
    let attributes = [
        (DW_AT_name, DW_FORM_string),
        (DW_AT_external, DW_FORM_flag_present),
        (DW_AT_count, DW_FORM_data8),
        (reference, DW_FORM_ref4),
    ];
    let mut abbreviations = vec![1, DW_TAG_compile_unit.0 as u8, 1, 0, 0];
    let mut info = vec![0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, 1];
    let mut places = Vec::new();
    for (index, (tag, _)) in entries.iter().enumerate() {
        let (code, is_whole) = ([index as u8 | 0x80, 1 + (index >> 7) as u8], !PARTS.contains(tag));
        abbreviations.extend(code.into_iter().chain([tag.0 as u8, is_whole.into()]));
        abbreviations.extend(attributes.iter().flat_map(|(at, form)| [at.0 as u8, form.0 as u8]));
        abbreviations.extend([0, 0]);
        info.extend((is_whole && index > 0).then_some(0));
        let start = info.len() as u32;
        info.extend([&code[..], b"f\0", &count.to_le_bytes(), &[0; 4]].concat());
        places.push((start, info.len() - 4));
    }
    info.extend([0, 0]);
    let length = (info.len() as u32 - 4, 0);
    let references = entries
        .iter()
        .zip(&places)
        .map(|((_, to), (_, at))| (places.get(*to).map_or(0, |(start, _)| *start), *at));
    for (value, at) in references.chain([length]) {
        info[at..at + 4].copy_from_slice(&value.to_le_bytes());
    }
    let section = |id| -> Result<Cow<'static, [u8]>> {
        Ok(match id {
            gimli::SectionId::DebugAbbrev => abbreviations.clone().into(),
            gimli::SectionId::DebugInfo => info.clone().into(),
            _ => Cow::default(),
        })
    };
    Sections(gimli::DwarfSections::load(section).unwrap())
}

/// The result type of a function that refers to the first of `types`, which are counted from 1.
fn result(types: &[(DwTag, usize)], reference: DwAt, count: u64) -> Result<Type> {
    let sections = unit(&[&[(DW_TAG_subprogram, 1)], types].concat(), reference, count);
    let tree = Tree::parse(&sections)?.unwrap();
    let mut reader = read::Reader::new(&tree);
    let function = Definition { symbol: "f".into(), name: "f".into(), kind: Kind::Function };
    let Signature { result, .. } = reader.prototypes(&[function])["f"].signature.clone().unwrap();
    reader.finish();
    tree.vouch_for(result)
}

#[test]
fn a_chain_is_followed_up_to_the_limit() {
    let pointers = |count: u16| {
        let chain: Vec<_> = (0..usize::from(count)).map(|n| (DW_TAG_pointer_type, n + 2)).collect();
        result(&chain, DW_AT_type, 1)
    };
    assert_eq!(pointers(LONGEST_CHAIN).unwrap().words().matches("ptr").count(), 256);
    assert!(pointers(LONGEST_CHAIN + 1).unwrap_err().message.contains("nested too deeply"));
}

#[test]
fn only_a_field_may_lead_back_to_its_own_type() {
    let list = [(DW_TAG_structure_type, 9), (DW_TAG_member, 3), (DW_TAG_pointer_type, 1)];
    assert_eq!(result(&list, DW_AT_type, 1), Ok(Type::Record("f".into())));
    for circle in [
        &[(DW_TAG_typedef, 1)][..],
        &[(DW_TAG_array_type, 1), (DW_TAG_subrange_type, 9)],
        &[(DW_TAG_structure_type, 9), (DW_TAG_inheritance, 1), (DW_TAG_inheritance, 1)],
        &[(DW_TAG_subroutine_type, 1), (DW_TAG_formal_parameter, 1)],
    ] {
        assert!(result(circle, DW_AT_type, 1).is_err(), "{circle:?}");
    }
    assert!(result(&[(DW_TAG_typedef, 0)], DW_AT_specification, 1).is_err());
}

#[test]
fn callbacks_that_double_at_each_step_are_refused() {
    let step =
        |n: usize| [(DW_TAG_subroutine_type, 2 * n + 3), (DW_TAG_formal_parameter, 2 * n + 3)];
    assert!(result(&(0..60).flat_map(step).collect::<Vec<_>>(), DW_AT_type, 1).is_err());
}

#[test]
fn an_array_too_large_to_count_has_no_length() {
    let rows = [(DW_TAG_array_type, 3), (DW_TAG_subrange_type, 9)];
    let arrays = [rows, [(DW_TAG_array_type, 9), (DW_TAG_subrange_type, 9)]].concat();
    assert_eq!(result(&arrays, DW_AT_type, 1 << 18).unwrap().elements().1, LARGEST_NUMBER);
    assert!(matches!(result(&arrays, DW_AT_type, 1 << 32), Ok(Type::Unsupported(_))));
}

#[test]
fn compressed_sections_are_named_as_the_cause() {
    let library = crate::bundle::sample_library("-gz=zlib");
    let error = Sections::load(&Elf::parse(&*library).unwrap()).err().unwrap();
    assert_eq!(error.message, "its debug information is compressed");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn types_that_refer_only_onwards_are_never_refused(
        entries in prop::collection::vec((prop::sample::select([&PARTS[..], &[
            DW_TAG_typedef, DW_TAG_const_type, DW_TAG_pointer_type, DW_TAG_array_type,
            DW_TAG_structure_type, DW_TAG_enumeration_type, DW_TAG_subroutine_type,
        ]].concat()), 1..24_usize), 1..10),
        count: u64,
    ) {
        let refers_onwards = entries.iter().enumerate().all(|(index, (_, to))| *to > index + 1);
        match result(&entries, DW_AT_type, count >> (count % 64)) {
            Ok(ty) => prop_assert!(ty.elements().1 <= LARGEST_NUMBER),
            Err(_) => prop_assert!(!refers_onwards),
        }
    }
}
