//! Structs in C#. Safe code has no fixed buffers or bit-fields, and a `bool` field is not
//! blittable, so arrays become structs of their own and the other two become properties over bytes.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{INHERITED, doc, element, escape, keyword, spell};
use crate::api::model::{Api, Field, Record, Type};

/// The most fields in an array's struct. A longer array is made of shorter ones.
const FAN_OUT: u64 = 16;

#[derive(Serialize)]
pub struct RecordView {
    name: String,
    doc: Vec<String>,
    plain: bool,
    size: u64,
    pack: u64,
    fields: Vec<FieldView>,
    properties: Vec<Property>,
    /// Set for CUDA's 16-bit floating-point types.
    fraction_bits: Option<u8>,
}

#[derive(Serialize)]
struct FieldView {
    name: String,
    doc: Vec<String>,
    #[serde(rename = "type")]
    ty: String,
    offset: u64,
    public: bool,
}

#[derive(Serialize)]
struct Property {
    name: String,
    doc: Vec<String>,
    #[serde(rename = "type")]
    ty: String,
    bits: u64,
    signed: bool,
    pieces: Vec<Piece>,
}

/// The `count` bits from `low` in one byte of the struct, which are those from `shift` in the value.
#[derive(Serialize)]
struct Piece {
    byte: u64,
    low: u64,
    count: u64,
    shift: u64,
}

#[derive(Serialize)]
pub struct ArrayView {
    name: String,
    element: String,
    length: u64,
    text: bool,
    /// The types of its fields, and how many elements each but the last holds.
    parts: Vec<String>,
    stride: u64,
}

pub fn views(api: &Api) -> (Vec<RecordView>, Vec<ArrayView>) {
    let mut arrays = IndexMap::new();
    for field in api.records.values().flat_map(|record| &record.fields) {
        if let (Type::Array { .. }, (of, length)) = (&field.ty, field.ty.elements()) {
            add_array(api, of, length, &mut arrays);
        }
    }
    let anonymous =
        api.records.values().flat_map(|record| &record.fields).filter(|field| field.anonymous);
    let merged: IndexSet<_> = anonymous.filter_map(|field| field.ty.record()).collect();
    let named = api.records.iter().filter(|(name, _)| !merged.contains(name.as_str()));
    (named.map(|(name, record)| view(api, name, record)).collect(), arrays.into_values().collect())
}

fn view(api: &Api, name: &str, record: &Record) -> RecordView {
    let mut view = RecordView {
        name: escape(&record.label.ident),
        doc: doc(&record.label.doc),
        plain: record.plain,
        size: record.size,
        pack: record.align.min(8),
        fields: Vec::new(),
        properties: Vec::new(),
        fraction_bits: [("__half", 10), ("__nv_bfloat16", 7)]
            .into_iter()
            .find(|(half, _)| *half == name)
            .map(|(_, bits)| bits),
    };
    add_fields(api, &record.fields, 0, &mut view);
    view
}

fn add_fields(api: &Api, fields: &[Field], start: u64, view: &mut RecordView) {
    for field in fields {
        let first = start + field.bit_offset;
        if let Some(inner) = field.ty.record().filter(|_| field.anonymous) {
            add_fields(api, &api.records[inner].fields, first, view);
            continue;
        }
        let mut name = keyword(&field.label.ident);
        if name == view.name || name.starts_with("_byte") || INHERITED.has(&name) {
            name.push('_');
        }
        let (doc, ty) = (doc(&field.label.doc), spell(api, &field.ty));
        let Some(bits) = field.bits.or((field.ty == Type::Bool).then_some(8)) else {
            view.fields.push(FieldView { name, doc, ty, offset: first / 8, public: true });
            continue;
        };
        let piece = |byte: u64| {
            let (from, to) = (first.max(8 * byte), (first + bits).min(8 * byte + 8));
            Piece { byte, low: from % 8, count: to - from, shift: from - first }
        };
        let pieces: Vec<_> = (first / 8..(first + bits).div_ceil(8)).map(piece).collect();
        for &Piece { byte: offset, .. } in &pieces {
            if !view.fields.iter().any(|field| !field.public && field.offset == offset) {
                let name = format!("_byte{offset}");
                view.fields.push(FieldView {
                    name,
                    doc: Vec::new(),
                    ty: "byte".into(),
                    offset,
                    public: false,
                });
            }
        }
        view.properties.push(Property {
            name,
            doc,
            ty,
            bits,
            signed: api.underlying(&field.ty).is_signed(),
            pieces,
        });
    }
}

pub fn array_name(api: &Api, of: &Type, length: u64) -> String {
    let of = if matches!(of, Type::Char { .. }) { "char".into() } else { spell(api, of) };
    format!("Array_{}_{length}", of.trim_start_matches('@'))
}

fn add_array(
    api: &Api,
    of: &Type,
    length: u64,
    arrays: &mut IndexMap<String, ArrayView>,
) -> String {
    let name = array_name(api, of, length);
    if !arrays.contains_key(&name) {
        let stride = FAN_OUT.pow((length - 1).checked_ilog(FAN_OUT).unwrap_or(0));
        let part = |start: u64| match stride {
            1 if *of == Type::Bool => "byte".into(),
            1 => element(api, of),
            _ => add_array(api, of, stride.min(length - start), arrays),
        };
        let parts = (0..length).step_by(stride as usize).map(part).collect();
        let text = matches!(of, Type::Char { .. });
        arrays.insert(
            name.clone(),
            ArrayView {
                name: name.clone(),
                element: element(api, of),
                length,
                text,
                parts,
                stride,
            },
        );
    }
    name
}
