//! Works out the packing and padding that give a record the offsets the compiler chose.
//!
//! DWARF has the offsets and not their reasons. The reasons matter, since filler bytes change which
//! registers a struct travels in and alignment does not: filler is therefore the last resort.

use super::model::{Api, Gap, Record};

/// Fills in the record's alignment, packing and gaps. `None` if no C declaration could
/// have this layout. The records that it contains must be in `api` already.
pub(super) fn explain(api: &Api, mut record: Record) -> Option<Record> {
    let shapes: Vec<_> = record.fields.iter().map(|field| api.size_and_align(&field.ty)).collect();
    let capped = |align: u64, pack: Option<u64>| pack.map_or(align, |pack| align.min(pack));
    let natural = |pack| shapes.iter().map(|&(_, align)| capped(align, pack)).max().unwrap_or(1);
    let fits = |&pack: &Option<u64>| {
        let placed =
            record.fields.iter().zip(&shapes).all(|(field, &(size, align))| match field.bits {
                Some(bits) => pack.is_some() || field.bit_offset % (8 * size) + bits <= 8 * size,
                None => field.offset().is_multiple_of(capped(align, pack)),
            });
        placed
            && record.size.is_multiple_of(natural(pack))
            && (record.align == 0 || natural(pack) <= record.align)
    };
    let pack = [None, Some(16), Some(8), Some(4), Some(2), Some(1)].into_iter().find(fits)?;
    if record.align == 0 {
        // GCC states the alignment that a record gets from a field or a base, and Clang only theirs.
        let stated = record.fields.iter().filter_map(|field| match field.gap {
            Gap::Aligned(align) if (field.offset() | record.size).is_multiple_of(align) => {
                Some(align)
            }
            _ => None,
        });
        // A packed class keeps the alignment of its base. Too much does no harm, and too little could.
        let inherited = natural(Some(8)).min(1 << record.size.trailing_zeros().min(3));
        record.align = stated.chain(record.derived.then_some(inherited)).max().unwrap_or(1);
    }
    (record.pack, record.align) = (pack, record.align.max(natural(pack)));

    record.over_aligned = record.align > natural(pack);

    let mut end = 0_u64;
    for (field, &(size, align)) in record.fields.iter_mut().zip(&shapes) {
        let next = if record.union { 0 } else { end };
        let unit = 8 * size;
        let expected = match field.bits {
            Some(bits) if pack.is_some() || next % unit + bits <= unit => next,
            Some(_) => next.next_multiple_of(unit),
            None => next.next_multiple_of(8 * capped(align, pack)),
        };
        if field.bit_offset < expected || (record.union && field.bit_offset > 0) {
            return None;
        }
        let alignments =
            (1..).map(|power| 1 << power).take_while(|&align| align <= capped(record.align, pack));
        field.gap = match alignments
            .into_iter()
            .find(|align| next.next_multiple_of(8 * align) == field.bit_offset)
        {
            _ if field.bit_offset == expected => Gap::None,
            _ if field.bits.is_some() => Gap::Bits(field.bit_offset - next),
            Some(align) => Gap::Aligned(align),
            None => Gap::Bytes(field.offset() - next.div_ceil(8)),
        };
        end = end.max(field.bit_offset + field.bits.unwrap_or(unit));
    }
    let used = end.div_ceil(8);
    if used.next_multiple_of(record.align) != record.size {
        record.tail = record.size.checked_sub(used)?;
    }
    record.plain = !(record.union || record.indirect || record.over_aligned)
        && (pack, record.tail) == (None, 0)
        && record
            .fields
            .iter()
            .all(|f| f.gap == Gap::None && f.bits.is_none() && !f.anonymous && api.is_plain(&f.ty));
    Some(record)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::model::{Field, Label, Type};

    /// A struct of integers, each given by its size and offset.
    fn explained(size: u64, align: u64, fields: &[(u8, u64)]) -> Option<Record> {
        let field = |&(bytes, offset): &(u8, u64)| Field {
            label: Label::default(),
            ty: Type::Int { bytes, signed: true },
            bit_offset: 8 * offset,
            bits: None,
            anonymous: false,
            gap: Gap::None,
        };
        explain(
            &Api::default(),
            Record { size, align, fields: fields.iter().map(field).collect(), ..Record::default() },
        )
    }

    #[test]
    fn packing_is_the_loosest_that_fits() {
        assert!(explained(16, 0, &[(1, 0), (8, 8)]).unwrap().plain);
        assert_eq!(explained(12, 0, &[(1, 0), (8, 4)]).unwrap().pack, Some(4));
        assert_eq!(explained(9, 0, &[(8, 0), (1, 8)]).unwrap().pack, Some(1));
    }

    #[test]
    fn a_gap_is_alignment_where_it_can_be() {
        assert_eq!(explained(16, 8, &[(4, 0), (4, 8)]).unwrap().fields[1].gap, Gap::Aligned(8));
        assert_eq!(explained(12, 0, &[(4, 0), (4, 8)]).unwrap().fields[1].gap, Gap::Bytes(4));
    }

    #[test]
    fn a_packed_class_may_be_as_aligned_as_its_base() {
        let packed = explained(8, 0, &[(4, 0), (1, 4), (2, 5)]).unwrap();
        let derived =
            explain(&Api::default(), Record { derived: true, align: 0, tail: 0, ..packed.clone() })
                .unwrap();
        assert_eq!(((packed.align, packed.tail), (derived.align, derived.tail)), ((1, 1), (4, 0)));
    }

    #[test]
    fn overlapping_fields_are_refused() {
        assert_eq!(explained(8, 0, &[(8, 0), (4, 4)]), None);
    }
}
