//! Spells types and records in C, for the header and for the guards.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::Words;
use crate::api::model::{Api, Enum, Gap, Label, Record, Type};

/// What a name from C or C++ may not be in a header that both read.
static KEYWORDS: Words = Words::new(
    "alignas alignof and and_eq asm bitand bitor bool catch char8_t char16_t char32_t class \
    co_await co_return co_yield compl concept const_cast consteval constexpr constinit decltype delete \
    dynamic_cast explicit export false friend inline linux mutable namespace new noexcept not not_eq nullptr \
    operator or or_eq private protected public reinterpret_cast requires restrict static_assert static_cast \
    template this thread_local throw true try typeid typename typeof unix using virtual wchar_t xor xor_eq",
);

/// CUDA's headers, and the macros that show that one has been included.
const CUDA_HEADERS: &[(&str, &str)] = &[
    ("vector_types", "__VECTOR_TYPES_H__"),
    ("driver_types", "__DRIVER_TYPES_H__"),
    ("library_types", "__LIBRARY_TYPES_H__"),
    ("texture_types", "__TEXTURE_TYPES_H__"),
    ("cuda", "__cuda_cuda_h__"),
    ("cublas_api", "CUBLAS_API_H_"),
    ("cufft", "_CUFFT_H_"),
    ("cuda_fp16", "__CUDA_FP16_TYPES_EXIST__"),
    ("cuda_bf16", "__CUDA_BF16_TYPES_EXIST__"),
    ("cuda_fp8", "__CUDA_FP8_TYPES_EXIST__"),
];

pub struct Speller<'a> {
    api: &'a Api,
    bare: bool,
    typedefs: FxHashSet<&'a str>,
}

#[derive(Serialize)]
pub struct RecordView {
    keyword: &'static str,
    name: String,
    doc: Vec<String>,
    unless: Option<&'static str>,
    size: u64,
    pack: Option<u64>,
    align: Option<u64>,
    members: Vec<Member>,
}

#[derive(Serialize)]
struct Member {
    doc: Vec<String>,
    declaration: String,
    align: Option<u64>,
}

impl<'a> Speller<'a> {
    pub fn new(api: &'a Api) -> Self {
        let enums = api.enums.values().map(|each| &each.label);
        let labels = enums.chain(api.callbacks.values().map(|each| &each.label));
        Self { api, bare: false, typedefs: labels.map(|label| &*label.ident).collect() }
    }

    /// Keeps only what decides layout and passing: no field names, comments, enums or pointers' targets.
    pub fn bare(api: &'a Api) -> Self {
        Self { api, bare: true, typedefs: FxHashSet::default() }
    }

    /// Anything but an array.
    pub fn ty(&self, ty: &Type) -> String {
        let api = self.api;
        match ty {
            Type::Pointer { .. }
            | Type::Reference { .. }
            | Type::Handle { .. }
            | Type::Callback(_)
                if self.bare =>
            {
                "void*".into()
            }
            Type::Void | Type::Unsupported(_) => "void".into(),
            Type::Bool => if self.bare { "bool" } else { "cudapack_bool" }.into(),
            Type::Char { .. } => "char".into(),
            Type::Int { bytes: 1, signed: true } => "signed char".into(),
            Type::Int { bytes, signed } => {
                let name = ["char", "short", "int", "long"][bytes.ilog2() as usize];
                format!("{}{name}", if *signed { "" } else { "unsigned " })
            }
            Type::Size { signed } => self.ty(&Type::Int { bytes: 8, signed: *signed }),
            Type::Float { .. } => ty.words(),
            Type::Pointer { to, constant } | Type::Reference { to, constant } => {
                match self.ty(to) {
                    to if !constant => format!("{to}*"),
                    to if to.ends_with('*') => format!("{to} const*"),
                    to => format!("const {to}*"),
                }
            }
            Type::Handle { name, constant } => {
                format!(
                    "{}struct {}*",
                    if *constant { "const " } else { "" },
                    escape(&api.handles[name].ident)
                )
            }
            Type::Array { of, .. } => self.ty(of),
            Type::Record(name) => {
                format!("{} {}", keyword(&api.records[name]), self.record_name(name))
            }
            Type::Enum(name) if self.bare => self.ty(&api.enums[name].underlying),
            Type::Enum(name) => escape(&api.enums[name].label.ident),
            Type::Callback(name) => escape(&api.callbacks[name].label.ident),
        }
    }

    /// A field's or parameter's name, which may not hide a typedef that is used beside it.
    pub fn local(&self, name: &str) -> String {
        if self.typedefs.contains(name) { format!("{name}_") } else { escape(name) }
    }

    fn record_name(&self, name: &str) -> String {
        let ident = &self.api.records[name].label.ident;
        if self.bare { format!("Record_{ident}") } else { escape(ident) }
    }

    pub fn record(&self, name: &str) -> RecordView {
        let record = &self.api.records[name];
        let doc = |label: &Label| if self.bare { Vec::new() } else { comment(&label.doc) };
        let padding = |declaration| Member { doc: Vec::new(), declaration, align: None };
        let mut members = Vec::new();
        for (index, field) in record.fields.iter().enumerate() {
            match field.gap {
                Gap::Bytes(bytes) => {
                    members.push(padding(format!("char padding{index}_[{bytes}]")))
                }
                // In pieces that stay within a byte, since the compiler moves one that would straddle its unit.
                Gap::Bits(bits) => {
                    let unused: Vec<_> = (field.bit_offset - bits..field.bit_offset).collect();
                    let pieces = unused.chunk_by(|a, b| a / 8 == b / 8);
                    members.extend(
                        pieces.map(|piece| padding(format!("unsigned int : {}", piece.len()))),
                    );
                }
                Gap::None | Gap::Aligned(_) => {}
            }
            let name = if self.bare { format!("f{index}") } else { self.local(&field.label.ident) };
            let declaration = match field.bits {
                Some(bits) if self.bare => format!("{} {name} : {bits}", self.ty(&field.ty)),
                // C's own enums are unsigned or not as their members please.
                Some(bits) => format!(
                    "CUDAPACK_EXTENSION {} {name} : {bits}",
                    self.ty(self.api.underlying(&field.ty))
                ),
                None => format!("{} {name}{}", self.ty(&field.ty), dimensions(&field.ty)),
            };
            let align = if let Gap::Aligned(align) = field.gap { Some(align) } else { None };
            members.push(Member { doc: doc(&field.label), declaration, align });
        }
        if record.tail > 0 {
            members.push(padding(format!(
                "char padding_[{}]",
                if record.union { record.size } else { record.tail }
            )));
        }
        RecordView {
            keyword: keyword(record),
            name: self.record_name(name),
            doc: doc(&record.label),
            unless: cuda_macro(&record.label).filter(|_| !self.bare),
            size: record.size,
            pack: record.pack,
            align: record.over_aligned.then_some(record.align),
            members,
        }
    }
}

fn keyword(record: &Record) -> &'static str {
    if record.union { "union" } else { "struct" }
}

fn dimensions(ty: &Type) -> String {
    match ty {
        Type::Array { of, length } => format!("[{length}]{}", dimensions(of)),
        _ => String::new(),
    }
}

/// Whether C89 can declare this as an enum and get the same size.
pub fn is_c_enum(enumeration: &Enum) -> bool {
    matches!(enumeration.underlying, Type::Int { bytes: 4, .. })
        && !enumeration.members.is_empty()
        && enumeration.members.iter().all(|member| i32::try_from(member.value).is_ok())
}

/// The macro that is defined when CUDA's own header has already declared this type.
pub fn cuda_macro(label: &Label) -> Option<&'static str> {
    let stem = label.place.as_ref()?.file.file_stem()?;
    CUDA_HEADERS.iter().find(|(header, _)| stem == *header).map(|(_, name)| *name)
}

pub fn escape(ident: &str) -> String {
    if KEYWORDS.has(ident) { format!("{ident}_") } else { ident.to_owned() }
}

/// The lines of a C comment that holds `lines`.
pub fn comment(lines: &[String]) -> Vec<String> {
    let line = |(index, line): (usize, &String)| {
        let text = line.replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?");
        let (open, close) = (
            if index == 0 { "/*" } else { "  " },
            if index + 1 == lines.len() { " */" } else { "" },
        );
        format!("{open} {text}{close}").trim_end().to_owned()
    };
    lines.iter().enumerate().map(line).collect()
}
