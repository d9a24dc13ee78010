//! The API as plain values.
//!
//! Each item has its `name` as in the source, qualified, and an `ident` that is a plain identifier
//! and unique in the whole API. Types refer to each other by name.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Everything that bindings can offer, and what they cannot.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Api {
    /// The library has no guards and no helpers, since something else linked it.
    pub unguarded: bool,
    pub functions: Vec<Function>,
    pub kernels: Vec<Function>,
    pub variables: Vec<Variable>,
    /// Each comes after those that it contains.
    pub records: IndexMap<String, Record>,
    pub enums: IndexMap<String, Enum>,
    /// Each comes after those that it mentions.
    pub callbacks: IndexMap<String, Callback>,
    /// Types that are only ever pointed to.
    pub handles: IndexMap<String, Label>,
    pub constants: Vec<Constant>,
    pub unbound: Vec<Unbound>,
}

impl Api {
    /// The size and alignment of a value, in bytes.
    pub fn size_and_align(&self, ty: &Type) -> (u64, u64) {
        match ty {
            Type::Void | Type::Unsupported(_) | Type::Bool | Type::Char { .. } => (1, 1),
            Type::Int { bytes, .. } | Type::Float { bytes } => ((*bytes).into(), (*bytes).into()),
            Type::Size { .. }
            | Type::Pointer { .. }
            | Type::Reference { .. }
            | Type::Callback(_)
            | Type::Handle { .. } => (8, 8),
            Type::Array { of, length } => {
                let (size, align) = self.size_and_align(of);
                (size * length, align)
            }
            Type::Record(name) => (self.records[name].size, self.records[name].align),
            Type::Enum(name) => self.size_and_align(&self.enums[name].underlying),
        }
    }

    /// An enum's integer type. Any other type is its own.
    pub fn underlying<'a>(&'a self, ty: &'a Type) -> &'a Type {
        if let Type::Enum(name) = ty { &self.enums[name].underlying } else { ty }
    }

    /// Whether every language lays the type out, and passes it, as C does without being told how.
    pub fn is_plain(&self, ty: &Type) -> bool {
        ty.record().is_none_or(|name| self.records[name].plain)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Type {
    Void,
    Bool,
    /// Plain `char`, which is text more often than a number.
    Char {
        signed: bool,
    },
    Int {
        bytes: u8,
        signed: bool,
    },
    /// `size_t`, `ptrdiff_t` and their like.
    Size {
        signed: bool,
    },
    Float {
        bytes: u8,
    },
    Pointer {
        to: Box<Type>,
        constant: bool,
    },
    Reference {
        to: Box<Type>,
        constant: bool,
    },
    Array {
        of: Box<Type>,
        length: u64,
    },
    /// A struct, class or union.
    Record(String),
    Enum(String),
    /// A pointer to a function.
    Callback(String),
    /// A pointer or reference to a type whose contents are not the caller's business.
    Handle {
        name: String,
        constant: bool,
    },
    /// Found in objects, and never in an [`Api`].
    Unsupported(String),
}

impl Type {
    /// The innermost element of an array, and how many there are. Anything else is one of itself.
    pub fn elements(&self) -> (&Self, u64) {
        let Self::Array { of, length } = self else { return (self, 1) };
        let (element, count) = of.elements();
        (element, count * length)
    }

    /// The record that this is, or is an array of.
    pub fn record(&self) -> Option<&str> {
        if let Self::Record(name) = self.elements().0 { Some(name) } else { None }
    }

    pub fn is_signed(&self) -> bool {
        matches!(
            self,
            Self::Char { signed: true }
                | Self::Int { signed: true, .. }
                | Self::Size { signed: true }
        )
    }

    /// A few words that tell the type from others, for the names of overloads and callbacks.
    pub fn words(&self) -> String {
        let constant = |constant: &bool| if *constant { "const " } else { "" };
        match self {
            Self::Void | Self::Unsupported(_) => "void".into(),
            Self::Bool => "bool".into(),
            Self::Char { .. } => "char".into(),
            Self::Int { bytes, signed } => {
                format!("{}int{}", if *signed { "" } else { "u" }, bytes * 8)
            }
            Self::Size { signed } => if *signed { "ptrdiff" } else { "size" }.into(),
            Self::Float { bytes } => if *bytes == 4 { "float" } else { "double" }.into(),
            Self::Pointer { to, constant: c } => format!("{}{} ptr", constant(c), to.words()),
            Self::Reference { to, constant: c } => format!("{}{} ref", constant(c), to.words()),
            Self::Handle { name, constant: c } => format!("{}{name} ptr", constant(c)),
            Self::Array { of, length } => format!("{} {length}", of.words()),
            Self::Record(name) | Self::Enum(name) | Self::Callback(name) => name.clone(),
        }
    }
}

/// A line of a source file. A relative path starts at the project's root.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: PathBuf,
    pub line: u32,
}

/// What every declared thing has.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub ident: String,
    /// The lines of its comment, free of control characters.
    pub doc: Vec<String>,
    pub place: Option<Place>,
}

impl Label {
    pub(super) fn at(place: Option<Place>) -> Self {
        Self { place, ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    pub result: Type,
}

impl Signature {
    /// The parameters' types, then the result's.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.parameters.iter().map(|parameter| &parameter.ty).chain([&self.result])
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
}

/// A host function or a kernel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    pub symbol: String,
    pub name: String,
    /// The identifier that it shares with its overloads, for languages that have them.
    pub shared_ident: String,
    pub label: Label,
    pub signature: Signature,
}

/// A `__constant__` or `__device__` variable.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// Its name in GPU code.
    pub symbol: String,
    pub name: String,
    pub label: Label,
    pub ty: Type,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub label: Label,
    pub union: bool,
    /// It has a base class.
    pub derived: bool,
    pub size: u64,
    pub align: u64,
    /// `align` is more than its fields ask for.
    pub over_aligned: bool,
    /// The limit on its fields' alignment, as `#pragma pack` would set it.
    pub pack: Option<u64>,
    /// With those of its base classes, by offset.
    pub fields: Vec<Field>,
    /// What it takes to reach `size` beyond the last field and the padding that `align` adds.
    pub tail: u64,
    /// See [`Api::is_plain`].
    pub plain: bool,
    /// A host function takes and returns it through a hidden pointer, as it does `__half2`.
    pub indirect: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub label: Label,
    pub ty: Type,
    pub bit_offset: u64,
    /// The width of a bit-field.
    pub bits: Option<u64>,
    /// An anonymous struct or union, whose fields belong to the one around it.
    pub anonymous: bool,
    pub gap: Gap,
}

impl Field {
    pub fn offset(&self) -> u64 {
        self.bit_offset / 8
    }
}

/// What a C compiler must be told to put a field where it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gap {
    None,
    /// The field has this alignment.
    Aligned(u64),
    /// Unused bytes come first.
    Bytes(u64),
    /// Unused bits come first.
    Bits(u64),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enum {
    pub label: Label,
    pub underlying: Type,
    pub scoped: bool,
    pub members: Vec<Enumerator>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enumerator {
    pub name: String,
    pub label: Label,
    pub value: i128,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Callback {
    pub label: Label,
    pub signature: Signature,
}

/// A macro, `constexpr` variable or member of an anonymous enum, from the API's own header.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    pub label: Label,
    pub value: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Bool(bool),
    Int {
        value: i128,
        bytes: u8,
        signed: bool,
    },
    /// Always finite.
    Float {
        value: f64,
        bytes: u8,
    },
    /// Printable ASCII with no backslash or quote.
    Text(String),
}

/// Something that the library exports and no binding can use safely.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unbound {
    pub name: String,
    pub reason: String,
}
