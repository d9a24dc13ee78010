//! The Rust declarations' page.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::abi::{self, Slot};
use super::{EnumView, Library, Named, Words, float_literal};
use crate::api::model::{
    Api, Constant, Enum, Field, Function, Label, Record, Signature, Type, Unbound, Value,
};

static KEYWORDS: Words = Words::new(
    "abstract as async await become box break const continue do dyn else enum extern false final fn \
    for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try type \
    typeof unsafe unsized use virtual where while yield",
);

/// Keywords that cannot be raw identifiers.
static PATH_KEYWORDS: Words = Words::new("_ crate self Self super");

/// What the generated code has a use for.
static TAKEN: Words = Words::new(
    "None Some Ok Err cudapack checked kernels kernel_names variables generated \
    bool str f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize",
);

#[derive(Serialize)]
pub struct Page<'a> {
    unbound: &'a [Unbound],
    constants: Vec<Named>,
    handles: Vec<String>,
    enums: Vec<EnumView>,
    callbacks: Vec<Prototype>,
    records: Vec<RecordView>,
    functions: Vec<FunctionView>,
    kernels: Vec<KernelView>,
    variables: Vec<VariableView>,
    helpers: Vec<Prototype>,
}

#[derive(Serialize)]
struct Prototype {
    name: String,
    doc: Vec<String>,
    result: String,
    parameters: Vec<String>,
    names: Vec<String>,
}

#[derive(Serialize)]
struct FunctionView {
    #[serde(flatten)]
    prototype: Prototype,
    symbol: String,
    /// Whether Rust passes its arguments as C++ does. If not, calls go through the guard.
    direct: bool,
    guard: GuardView,
}

#[derive(Serialize)]
struct GuardView {
    #[serde(flatten)]
    prototype: Prototype,
    arguments: Vec<String>,
}

#[derive(Serialize)]
struct KernelView {
    #[serde(flatten)]
    prototype: Prototype,
    symbol: String,
    id: u64,
}

#[derive(Serialize)]
struct VariableView {
    name: String,
    doc: Vec<String>,
    symbol: String,
    #[serde(rename = "type")]
    ty: String,
}

#[derive(Serialize)]
struct RecordView {
    name: String,
    doc: Vec<String>,
    union: bool,
    size: u64,
    align: u64,
    explicit_align: bool,
    debug: bool,
    fields: Vec<FieldView>,
    bit_fields: Vec<BitField>,
}

#[derive(Serialize)]
struct FieldView {
    name: String,
    doc: Vec<String>,
    #[serde(rename = "type")]
    ty: String,
    offset: u64,
}

#[derive(Serialize)]
struct BitField {
    name: String,
    setter: String,
    doc: Vec<String>,
    #[serde(rename = "type")]
    ty: String,
    /// The field of bytes that holds it, and the bit there where it starts.
    storage: String,
    start: u64,
    bits: u64,
    signed: bool,
    /// Its value, in terms of the `u64` called `raw`.
    from_raw: String,
    /// What follows a value to give its number.
    inner: &'static str,
}

pub fn page(library: Library<'_>) -> Page<'_> {
    let api = library.api;
    let constants: FxHashSet<_> = api.constants.iter().map(|each| &*each.label.ident).collect();
    // A parameter with the name of a constant would be a pattern that matches it.
    let local =
        |name: &str| if constants.contains(name) { format!("{name}_") } else { escape(name) };
    let prototype = |name: &str, lines: &[String], signature: &Signature| {
        prototype(api, name, lines, signature, local)
    };
    let labelled = |label: &Label, signature| prototype(&label.ident, &label.doc, signature);
    let function = |function @ Function { symbol, label, signature, .. }: &Function| {
        let argument = |slot| match slot {
            Slot::Value(index) => local(&signature.parameters[index].name),
            Slot::Address(index) => format!("&{}", local(&signature.parameters[index].name)),
            Slot::Bytes(_) => "0".into(),
            Slot::Result => "&mut cudapack_result".into(),
            Slot::Failed => "&mut cudapack_failed".into(),
        };
        FunctionView {
            prototype: prototype(&label.ident, &label.doc, signature),
            symbol: symbol.clone(),
            direct: signature.types().all(|ty| api.is_plain(ty)),
            guard: GuardView {
                prototype: prototype(
                    &abi::guard_name(library, function),
                    &[],
                    &abi::guard_signature(api, signature),
                ),
                arguments: abi::slots(api, signature).into_iter().map(argument).collect(),
            },
        }
    };
    let kernels = api.kernels.iter().map(|kernel| KernelView {
        prototype: labelled(&kernel.label, &kernel.signature),
        symbol: kernel.symbol.clone(),
        id: abi::kernel_id(api, kernel),
    });
    let variables = api.variables.iter().map(|variable| VariableView {
        name: escape(&variable.label.ident),
        doc: doc(&variable.label.doc),
        symbol: variable.symbol.clone(),
        ty: spell(api, &variable.ty),
    });
    Page {
        unbound: &api.unbound,
        constants: api.constants.iter().map(|each| constant(api, each)).collect(),
        handles: api.handles.values().map(|label| escape(&label.ident)).collect(),
        enums: api.enums.values().map(|each| enumeration(api, each)).collect(),
        callbacks: api
            .callbacks
            .values()
            .map(|callback| labelled(&callback.label, &callback.signature))
            .collect(),
        records: api.records.values().map(|each| record(api, each)).collect(),
        functions: api.functions.iter().map(function).collect(),
        kernels: kernels.collect(),
        variables: variables.collect(),
        helpers: abi::helpers()
            .iter()
            .map(|(name, signature)| prototype(name, &[], signature))
            .collect(),
    }
}

fn prototype(
    api: &Api,
    name: &str,
    lines: &[String],
    signature: &Signature,
    local: impl Fn(&str) -> String,
) -> Prototype {
    let names: Vec<_> =
        signature.parameters.iter().map(|parameter| local(&parameter.name)).collect();
    Prototype {
        name: escape(name),
        doc: doc(lines),
        result: if signature.result == Type::Void {
            "()".into()
        } else {
            spell(api, &signature.result)
        },
        parameters: names
            .iter()
            .zip(&signature.parameters)
            .map(|(name, p)| format!("{name}: {}", spell(api, &p.ty)))
            .collect(),
        names,
    }
}

fn constant(api: &Api, Constant { label, value }: &Constant) -> Named {
    let (ty, value) = match *value {
        Value::Bool(value) => ("bool".into(), value.to_string()),
        Value::Int { value, bytes, signed } => {
            (spell(api, &Type::Int { bytes, signed }), value.to_string())
        }
        Value::Float { value, bytes } => {
            (spell(api, &Type::Float { bytes }), float_literal(value, bytes))
        }
        Value::Text(ref text) => ("&str".into(), format!("\"{text}\"")),
    };
    Named { name: escape(&label.ident), doc: doc(&label.doc), ty, value }
}

/// A struct around a number, since C may return a value that no enumerator has.
fn enumeration(api: &Api, Enum { label, underlying, members, .. }: &Enum) -> EnumView {
    let members = members.iter().map(|member| Named {
        name: keyword(&member.name),
        doc: doc(&member.label.doc),
        ty: String::new(),
        value: member.value.to_string(),
    });
    EnumView {
        name: escape(&label.ident),
        doc: doc(&label.doc),
        underlying: spell(api, underlying),
        members: members.collect(),
    }
}

fn record(api: &Api, record: &Record) -> RecordView {
    let (mut fields, mut bit_fields, mut end) = (Vec::new(), Vec::new(), 0_u64);
    let bytes = |name: String, offset, length| FieldView {
        name,
        doc: Vec::new(),
        ty: format!("[u8; {length}]"),
        offset,
    };
    // A run of bit-fields shares one array of bytes.
    for run in record.fields.chunk_by(|a, b| a.bits.is_some() && b.bits.is_some() && !record.union)
    {
        let (field, offset) = (&run[0], run[0].offset());
        let (size, align) = api.size_and_align(&field.ty);
        let unaligned = field.bits.is_some() || record.pack.is_some_and(|pack| pack < align);
        if !record.union && offset != end.next_multiple_of(if unaligned { 1 } else { align }) {
            fields.push(bytes(format!("_padding{end}"), end, offset - end));
        }
        if let Some(last) =
            run.iter().filter_map(|field| Some(field.bit_offset + field.bits?)).max()
        {
            let storage = format!("_bits{}", fields.len());
            bit_fields.extend(run.iter().map(|field| bit_field(api, field, &storage, offset)));
            fields.push(bytes(storage, offset, last.div_ceil(8) - offset));
            end = end.max(last.div_ceil(8));
        } else {
            let ty = spell(api, &field.ty);
            let ty = if unaligned { format!("cudapack::Unaligned<{ty}>") } else { ty };
            fields.push(FieldView {
                name: keyword(&field.label.ident),
                doc: doc(&field.label.doc),
                ty,
                offset,
            });
            end = end.max(offset + size);
        }
    }
    if record.tail > 0 {
        let start = if record.union { 0 } else { end };
        fields.push(bytes(format!("_padding{end}"), start, record.size - start));
    }
    RecordView {
        name: escape(&record.label.ident),
        doc: doc(&record.label.doc),
        union: record.union,
        size: record.size,
        align: record.align,
        explicit_align: !record.plain,
        debug: !holds_union(api, record),
        fields,
        bit_fields,
    }
}

fn holds_union(api: &Api, record: &Record) -> bool {
    record.union
        || record
            .fields
            .iter()
            .filter_map(|field| field.ty.record())
            .any(|name| holds_union(api, &api.records[name]))
}

fn bit_field(api: &Api, field: &Field, storage: &str, storage_offset: u64) -> BitField {
    let (ty, number) = (spell(api, &field.ty), api.underlying(&field.ty));
    let (from_raw, inner) = match field.ty {
        Type::Bool => ("raw != 0".into(), ""),
        Type::Enum(_) => (format!("{ty} {{ value: raw as _ }}"), ".value"),
        _ => ("raw as _".into(), ""),
    };
    BitField {
        name: keyword(&field.label.ident),
        setter: format!("set_{}", field.label.ident),
        doc: doc(&field.label.doc),
        ty,
        storage: storage.to_owned(),
        start: field.bit_offset - 8 * storage_offset,
        bits: field.bits.unwrap_or_default(),
        signed: number.is_signed(),
        from_raw,
        inner,
    }
}

fn spell(api: &Api, ty: &Type) -> String {
    let pointer =
        |constant: &bool, to| format!("*{} {to}", if *constant { "const" } else { "mut" });
    match ty {
        Type::Void | Type::Unsupported(_) => "::std::ffi::c_void".into(),
        Type::Bool => "bool".into(),
        Type::Char { .. } => "::std::ffi::c_char".into(),
        Type::Int { bytes, signed } => format!("{}{}", if *signed { 'i' } else { 'u' }, bytes * 8),
        Type::Size { signed } => if *signed { "isize" } else { "usize" }.into(),
        Type::Float { bytes } => format!("f{}", bytes * 8),
        Type::Pointer { to, constant } | Type::Reference { to, constant } => {
            pointer(constant, spell(api, to))
        }
        Type::Handle { name, constant } => pointer(constant, escape(&api.handles[name].ident)),
        Type::Array { of, length } => format!("[{}; {length}]", spell(api, of)),
        Type::Record(name) => escape(&api.records[name].label.ident),
        Type::Enum(name) => escape(&api.enums[name].label.ident),
        Type::Callback(name) => escape(&api.callbacks[name].label.ident),
    }
}

fn escape(ident: &str) -> String {
    if TAKEN.has(ident) { format!("{ident}_") } else { keyword(ident) }
}

fn keyword(ident: &str) -> String {
    match ident {
        _ if PATH_KEYWORDS.has(ident) => format!("{ident}_"),
        _ if KEYWORDS.has(ident) => format!("r#{ident}"),
        _ => ident.to_owned(),
    }
}

/// rustdoc would run a fenced block as a test.
fn doc(lines: &[String]) -> Vec<String> {
    lines
        .iter()
        .filter(|line| !line.starts_with("```") && !line.starts_with("~~~"))
        .cloned()
        .collect()
}
