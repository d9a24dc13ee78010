//! The C header's page.

use serde::Serialize;

use super::c_types::{RecordView, Speller, comment, cuda_macro, escape, is_c_enum};
use super::{Library, Named, Prototype, abi, float_literal};
use crate::api::model::{Constant, Enum, Function, Label, Signature, Value};

#[derive(Serialize)]
pub struct Page {
    handles: Vec<String>,
    enums: Vec<EnumView>,
    callbacks: Vec<Prototype>,
    records: Vec<RecordView>,
    functions: Vec<FunctionView>,
    helpers: Vec<Prototype>,
    kernels: Vec<KernelView>,
    variables: Vec<VariableView>,
    constants: Vec<Named>,
    unbound: Vec<String>,
}

#[derive(Serialize)]
struct EnumView {
    name: String,
    doc: Vec<String>,
    unless: Option<&'static str>,
    /// Set when it has to be a typedef and macros.
    underlying: Option<String>,
    members: Vec<Named>,
}

#[derive(Serialize)]
struct FunctionView {
    #[serde(flatten)]
    prototype: Prototype,
    symbol: String,
    /// Whether C can call it without its guard.
    direct: bool,
    guard: Prototype,
}

#[derive(Serialize)]
struct KernelView {
    #[serde(flatten)]
    prototype: Prototype,
    symbol: String,
    id: u64,
    arguments: Vec<String>,
}

#[derive(Serialize)]
struct VariableView {
    name: String,
    symbol: String,
}

pub fn page(library: Library<'_>) -> Page {
    let api = library.api;
    let speller = Speller::new(api);
    let prototype = |name: &str, doc: &[String], signature: &Signature| Prototype {
        name: escape(name),
        doc: comment(doc),
        result: speller.ty(&signature.result),
        parameters: signature
            .parameters
            .iter()
            .map(|p| format!("{} {}", speller.ty(&p.ty), speller.local(&p.name)))
            .collect(),
    };
    let function = |function @ Function { symbol, label, signature, .. }: &Function| FunctionView {
        prototype: prototype(&label.ident, &label.doc, signature),
        symbol: symbol.clone(),
        direct: !signature
            .types()
            .filter_map(|ty| ty.record())
            .any(|name| api.records[name].indirect),
        guard: prototype(
            &abi::guard_name(library, function),
            &[],
            &abi::guard_signature(api, signature),
        ),
    };
    let kernel = |kernel @ Function { symbol, label, signature, .. }: &Function| KernelView {
        prototype: prototype(&label.ident, &label.doc, signature),
        symbol: symbol.clone(),
        id: abi::kernel_id(api, kernel),
        arguments: signature
            .parameters
            .iter()
            .map(|parameter| speller.local(&parameter.name))
            .collect(),
    };
    let enumeration = |enumeration: &Enum| EnumView {
        name: escape(&enumeration.label.ident),
        doc: comment(&enumeration.label.doc),
        unless: cuda_macro(&enumeration.label),
        underlying: (!is_c_enum(enumeration)).then(|| speller.ty(&enumeration.underlying)),
        members: enumeration
            .members
            .iter()
            .map(|member| named(&member.label, integer(member.value, None)))
            .collect(),
    };
    let unbound: Vec<_> = api
        .unbound
        .iter()
        .map(|item| format!("Not bound: {}, since {}.", item.name, item.reason))
        .collect();
    Page {
        handles: api.handles.values().map(|label| escape(&label.ident)).collect(),
        enums: api.enums.values().map(enumeration).collect(),
        callbacks: api
            .callbacks
            .values()
            .map(|c| prototype(&c.label.ident, &c.label.doc, &c.signature))
            .collect(),
        records: api.records.keys().map(|name| speller.record(name)).collect(),
        functions: api.functions.iter().map(function).collect(),
        helpers: abi::helpers()
            .iter()
            .map(|(name, signature)| prototype(name, &[], signature))
            .collect(),
        kernels: api.kernels.iter().map(kernel).collect(),
        variables: api
            .variables
            .iter()
            .map(|v| VariableView { name: v.label.ident.clone(), symbol: v.symbol.clone() })
            .collect(),
        constants: api.constants.iter().map(constant).collect(),
        unbound: comment(&unbound),
    }
}

fn named(label: &Label, value: String) -> Named {
    Named { name: escape(&label.ident), doc: comment(&label.doc), ty: String::new(), value }
}

fn constant(Constant { label, value }: &Constant) -> Named {
    let value = match *value {
        Value::Bool(value) => u8::from(value).to_string(),
        Value::Int { value, bytes, signed } => integer(value, Some((bytes, signed))),
        Value::Float { value, bytes } => {
            format!("({}{})", float_literal(value, bytes), if bytes == 4 { "f" } else { "" })
        }
        Value::Text(ref text) => format!("\"{}\"", text.replace("??", "?\\?")),
    };
    named(label, value)
}

/// A literal of the given size and signedness, or else of the narrowest type that holds it.
fn integer(value: i128, ty: Option<(u8, bool)>) -> String {
    let narrowest =
        (if i32::try_from(value).is_ok() { 4 } else { 8 }, i64::try_from(value).is_ok());
    let suffix = match ty.unwrap_or(narrowest) {
        (8, true) => "L",
        (8, false) => "UL",
        (4, false) => "U",
        _ => "",
    };
    match value {
        0.. => format!("{value}{suffix}"),
        // The most negative numbers have no literal.
        _ if value == i32::MIN.into() || value == i64::MIN.into() => {
            format!("({}{suffix} - 1)", value + 1)
        }
        _ => format!("({value}{suffix})"),
    }
}
