//! Reads signatures and types from one object's DWARF.

use std::collections::BTreeMap;

use gimli::{AttributeValue, constants as dw};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Definition;
use super::dwarf::{Die, Tree};
use super::model::{
    Callback, Enum, Enumerator, Field, Gap, Label, Parameter, Place, Record, Signature, Type,
    Variable,
};

/// CUDA's pairs of halves have copy constructors, which only copy the bits.
const BITWISE: &[&str] = &["__half2", "__nv_bfloat162"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Prototype {
    pub place: Option<Place>,
    /// Or why it cannot be called from another language.
    pub signature: Result<Signature, String>,
}

/// A named type, as one object has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Declared {
    /// This object never saw the definition.
    Incomplete,
    /// Why its bytes cannot be handled from outside.
    Opaque(String),
    /// Not yet laid out: `align` is 0 and the gaps are none, unless the compiler stated them.
    Record(Record),
    Enum(Enum),
    Callback(Callback),
}

pub(super) struct Reader<'t, 'a> {
    tree: &'t Tree<'a>,
    is_c: bool,
    types: BTreeMap<String, Declared>,
    /// The names given to records and enums, by entry.
    names: FxHashMap<usize, String>,
    /// Records that are named and not yet read. Reading them later is what ends cycles.
    pending: Vec<(Die<'t, 'a>, String)>,
}

impl<'t, 'a> Reader<'t, 'a> {
    pub fn new(tree: &'t Tree<'a>) -> Self {
        let is_c = matches!(
            tree.root().attribute(dw::DW_AT_language),
            Some(AttributeValue::Language(
                dw::DW_LANG_C | dw::DW_LANG_C89 | dw::DW_LANG_C99 | dw::DW_LANG_C11
            ))
        );
        Self {
            tree,
            is_c,
            types: BTreeMap::new(),
            names: FxHashMap::default(),
            pending: Vec::new(),
        }
    }

    pub fn prototypes(&mut self, definitions: &[Definition]) -> BTreeMap<String, Prototype> {
        let wanted: FxHashSet<_> = definitions.iter().map(|d| d.symbol.as_str()).collect();
        // A declaration lacks names, and an optimised copy may lack whole parameters.
        let rank =
            |die: Die<'_, '_>| (die.has(dw::DW_AT_abstract_origin), die.has(dw::DW_AT_declaration));
        let mut best = BTreeMap::new();
        for die in self.tree.with_tag(dw::DW_TAG_subprogram) {
            if let Some(symbol) = die.symbol().filter(|symbol| wanted.contains(symbol))
                && die.attribute(dw::DW_AT_external).is_some()
                && best.get(symbol).is_none_or(|&other| rank(die) < rank(other))
            {
                best.insert(symbol, die);
            }
        }
        let prototype = |(symbol, die): (&str, Die<'t, 'a>)| {
            (symbol.to_owned(), Prototype { place: die.place(), signature: self.signature(die) })
        };
        best.into_iter().map(prototype).collect()
    }

    /// The variables outside functions and classes whose names in GPU code would be `registered`.
    pub fn variables(&mut self, registered: impl Fn(&str) -> bool) -> Vec<Variable> {
        let outside =
            |die: &Die<'_, '_>| die.ancestors().all(|scope| scope.tag() == dw::DW_TAG_namespace);
        let defined = self
            .tree
            .with_tag(dw::DW_TAG_variable)
            .filter(outside)
            .filter(|die| die.has(dw::DW_AT_location));
        let variable = |die: Die<'t, 'a>| {
            let name = die.qualified_name()?;
            let parts: String =
                name.split("::").map(|part| format!("{}{part}", part.len())).collect();
            let symbol = [format!("_ZN{parts}E"), die.name()?.to_owned()]
                .into_iter()
                .find(|s| registered(s))?;
            Some(Variable {
                symbol,
                label: Label::at(die.place()),
                ty: self.ty(die.ty(), &format!("{name}_type")),
                name,
            })
        };
        defined.filter_map(variable).collect()
    }

    /// Every type that has been mentioned, and every type that those mention.
    pub fn finish(mut self) -> BTreeMap<String, Declared> {
        while let Some((die, name)) = self.pending.pop() {
            if die.has(dw::DW_AT_declaration) {
                self.types.entry(name).or_insert(Declared::Incomplete);
            } else {
                let record = self.record(die, &name);
                self.types.insert(name, record.map_or_else(Declared::Opaque, Declared::Record));
            }
        }
        self.types
    }

    fn signature(&mut self, function: Die<'t, 'a>) -> Result<Signature, String> {
        let expanded = function.children().flat_map(|child| match child.tag() {
            dw::DW_TAG_GNU_formal_parameter_pack => child.children().collect(),
            _ => vec![child],
        });
        let mut parameters = Vec::new();
        for child in expanded {
            match child.tag() {
                dw::DW_TAG_unspecified_parameters => {
                    return Err("it takes a variable number of arguments".into());
                }
                dw::DW_TAG_formal_parameter if child.attribute(dw::DW_AT_artificial).is_some() => {
                    return Err("it is a member function".into());
                }
                dw::DW_TAG_formal_parameter => {
                    // nvcc renames the parameters of a kernel that is not a template.
                    let name = child
                        .name()
                        .filter(|name| !name.starts_with("__cuda_"))
                        .unwrap_or_default();
                    let hint =
                        format!("{}_{}", function.name().unwrap_or("callback"), parameters.len());
                    parameters
                        .push(Parameter { name: name.to_owned(), ty: self.ty(child.ty(), &hint) });
                }
                _ => {}
            }
        }
        if self.is_c && !parameters.is_empty() && function.attribute(dw::DW_AT_prototyped).is_none()
        {
            return Err("it is defined without a prototype".into());
        }
        let hint = format!("{}_result", function.name().unwrap_or("callback"));
        Ok(Signature { parameters, result: self.ty(function.ty(), &hint) })
    }

    /// `hint` names a type that has no name of its own and no typedef.
    fn ty(&mut self, die: Option<Die<'t, 'a>>, hint: &str) -> Type {
        self.aliased(die, None, hint)
    }

    /// `typedef` is the innermost typedef that has been passed on the way to `die`.
    fn aliased(
        &mut self,
        die: Option<Die<'t, 'a>>,
        typedef: Option<Die<'t, 'a>>,
        hint: &str,
    ) -> Type {
        let Some(die) = die else { return Type::Void };
        let name = || {
            die.qualified_name()
                .or_else(|| typedef?.qualified_name())
                .unwrap_or_else(|| hint.to_owned())
        };
        match die.tag() {
            dw::DW_TAG_typedef => match die.name() {
                Some("size_t" | "uintptr_t") if is_word(die) => Type::Size { signed: false },
                Some("ssize_t" | "ptrdiff_t" | "intptr_t") if is_word(die) => {
                    Type::Size { signed: true }
                }
                _ => self.aliased(die.ty(), Some(die), hint),
            },
            _ if die.is_alias() => self.aliased(die.ty(), typedef, hint),
            dw::DW_TAG_base_type => scalar(die),
            dw::DW_TAG_pointer_type
            | dw::DW_TAG_reference_type
            | dw::DW_TAG_rvalue_reference_type => {
                let to = self.aliased(die.ty(), typedef, hint);
                if die.bare_type().is_some_and(|target| target.tag() == dw::DW_TAG_subroutine_type)
                {
                    return to;
                }
                let through =
                    |die: &Die<'_, '_>| die.is_alias() || die.tag() == dw::DW_TAG_array_type;
                let constant = std::iter::successors(die.ty(), |die| die.ty())
                    .take_while(through)
                    .any(|die| die.tag() == dw::DW_TAG_const_type);
                // A pointer to an array is as good as one to its first element.
                let reference =
                    die.tag() != dw::DW_TAG_pointer_type && !matches!(to, Type::Array { .. });
                let to = Box::new(to.elements().0.clone());
                if reference {
                    Type::Reference { to, constant }
                } else {
                    Type::Pointer { to, constant }
                }
            }
            dw::DW_TAG_array_type => self.array(die, hint),
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => {
                let name = self.names.entry(die.index).or_insert_with(|| {
                    self.pending.push((die, name()));
                    name()
                });
                Type::Record(name.clone())
            }
            dw::DW_TAG_enumeration_type => {
                let name = self.names.entry(die.index).or_insert_with(name).clone();
                self.types.entry(name.clone()).or_insert_with(|| enumeration(die));
                Type::Enum(name)
            }
            dw::DW_TAG_subroutine_type => {
                let Ok(signature) = self.signature(die) else {
                    return Type::Pointer { to: Box::new(Type::Void), constant: false };
                };
                let name = typedef.and_then(Die::qualified_name).unwrap_or_else(|| {
                    let words: String =
                        signature.parameters.iter().map(|p| p.ty.words() + " ").collect();
                    format!("callback {words}to {}", signature.result.words()).replace("::", " ")
                });
                let label = Label::at(typedef.and_then(Die::place));
                // The first of a name stays, so that no callback mentions itself.
                self.types
                    .entry(name.clone())
                    .or_insert(Declared::Callback(Callback { label, signature }));
                Type::Callback(name)
            }
            dw::DW_TAG_ptr_to_member_type => Type::Unsupported("a pointer to a member".into()),
            _ => Type::Unsupported(format!("`{}`", die.name().unwrap_or("_Atomic"))),
        }
    }

    fn array(&mut self, die: Die<'t, 'a>, hint: &str) -> Type {
        if die.has(dw::DW_AT_GNU_vector) {
            return Type::Unsupported("a SIMD vector".into());
        }
        let Some(lengths) = die.lengths() else {
            return Type::Unsupported("an array without a length".into());
        };
        lengths
            .into_iter()
            .rfold(self.ty(die.ty(), hint), |of, length| Type::Array { of: Box::new(of), length })
    }

    fn record(&mut self, die: Die<'t, 'a>, name: &str) -> Result<Record, String> {
        let mut record = Record {
            label: Label::at(die.place()),
            union: die.tag() == dw::DW_TAG_union_type,
            size: die.number(dw::DW_AT_byte_size).unwrap_or(0),
            align: die.number(dw::DW_AT_alignment).unwrap_or(0),
            ..Record::default()
        };
        self.add_members(die, 0, name, &mut record)?;
        record.fields.sort_by_key(|field| field.bit_offset);
        Ok(record)
    }

    /// Adds the fields of `class`, which is the record itself or a base at `start`.
    fn add_members(
        &mut self,
        class: Die<'t, 'a>,
        start: u64,
        name: &str,
        record: &mut Record,
    ) -> Result<(), String> {
        if class.name().is_some_and(|name| BITWISE.contains(&name)) {
            record.indirect = true;
        } else if let Some(reason) = uncopyable(class) {
            return Err(format!("is not trivially copyable: it has {reason}"));
        }
        // The alignment of a class is that of its first field too.
        let mut base_align = class.number(dw::DW_AT_alignment);
        for child in class.children() {
            let offset = start + 8 * child.number(dw::DW_AT_data_member_location).unwrap_or(0);
            if child.tag() == dw::DW_TAG_inheritance {
                record.derived = true;
                let base = child.bare_type().filter(|base| !base.has(dw::DW_AT_declaration));
                self.add_members(
                    base.ok_or("is not trivially copyable: it has a polymorphic base")?,
                    offset,
                    name,
                    record,
                )?;
            } else if child.tag() == dw::DW_TAG_member && !child.has(dw::DW_AT_declaration) {
                let bits = child.number(dw::DW_AT_bit_size);
                let anonymous = child.name().is_none();
                if anonymous && bits.is_some() {
                    continue;
                }
                let unnamed =
                    || format!("anonymous{}", record.fields.iter().filter(|f| f.anonymous).count());
                let ident = child.name().map_or_else(unnamed, str::to_owned);
                record.fields.push(Field {
                    ty: self.ty(child.ty(), &format!("{name}_{ident}")),
                    label: Label { ident, ..Label::at(child.place()) },
                    bit_offset: offset.saturating_add_signed(bit_offset(child).unwrap_or(0)),
                    bits,
                    anonymous,
                    gap: child
                        .number(dw::DW_AT_alignment)
                        .max(base_align.take())
                        .map_or(Gap::None, Gap::Aligned),
                });
            }
        }
        Ok(())
    }
}

/// Where a bit-field starts. Before DWARF 5 that is counted from the top of its storage unit.
fn bit_offset(member: Die<'_, '_>) -> Option<i64> {
    let number = |name| Some(member.number(name)? as i64);
    number(dw::DW_AT_data_bit_offset).or_else(|| {
        let from_top = number(dw::DW_AT_bit_offset)
            .or_else(|| member.attribute(dw::DW_AT_bit_offset)?.sdata_value())?;
        (8 * number(dw::DW_AT_byte_size)? - number(dw::DW_AT_bit_size)?).checked_sub(from_top)
    })
}

/// What keeps a copy of a class's bytes from being a copy of the object, members and bases aside.
fn uncopyable(class: Die<'_, '_>) -> Option<&'static str> {
    let own_name = class.name().map(|name| name.split_once('<').map_or(name, |(name, _)| name));
    let takes_own_class = |function: Die<'_, '_>| {
        let first = function.children().filter(|p| p.tag() == dw::DW_TAG_formal_parameter).nth(1);
        let reference =
            first.and_then(Die::bare_type).filter(|ty| ty.tag() != dw::DW_TAG_pointer_type);
        reference.and_then(Die::bare_type).is_some_and(|ty| ty.index == class.index)
    };
    // Clang says how a class is passed, and GCC which of its functions are defaulted.
    let passing = class.attribute(dw::DW_AT_calling_convention);
    if passing == Some(AttributeValue::CallingConvention(dw::DW_CC_pass_by_value)) {
        return None;
    }
    let found = class.children().find_map(|child| {
        if child.has(dw::DW_AT_virtuality) {
            return Some("virtual functions or bases");
        }
        let trivial =
            child.has(dw::DW_AT_artificial) || child.number(dw::DW_AT_defaulted) == Some(1);
        match child.name().filter(|_| child.tag() == dw::DW_TAG_subprogram && !trivial)? {
            name if name.starts_with('~') => Some("a destructor"),
            name if Some(name) == own_name && takes_own_class(child) => {
                Some("its own copy or move constructor")
            }
            _ => None,
        }
    });
    found.or(passing.map(|_| "a member that is not"))
}

fn is_word(typedef: Die<'_, '_>) -> bool {
    typedef.bare_type().is_some_and(|ty| matches!(scalar(ty), Type::Int { bytes: 8, .. }))
}

fn scalar(die: Die<'_, '_>) -> Type {
    let name = die.name().unwrap_or("?");
    let encoding = match die.attribute(dw::DW_AT_encoding) {
        Some(AttributeValue::Encoding(encoding)) => encoding,
        _ => dw::DW_ATE_address,
    };
    let signed = matches!(encoding, dw::DW_ATE_signed | dw::DW_ATE_signed_char);
    let integer = signed
        || matches!(encoding, dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF);
    match (encoding, die.number(dw::DW_AT_byte_size).unwrap_or(0) as u8) {
        (dw::DW_ATE_boolean, 1) => Type::Bool,
        (dw::DW_ATE_float, bytes @ (4 | 8)) => Type::Float { bytes },
        _ if name == "char" => Type::Char { signed },
        (_, bytes @ (1 | 2 | 4 | 8)) if integer => Type::Int { bytes, signed },
        _ => Type::Unsupported(format!("`{name}`")),
    }
}

fn enumeration(die: Die<'_, '_>) -> Declared {
    let Some(bytes @ (1 | 2 | 4 | 8)) = die.number(dw::DW_AT_byte_size).map(|size| size as u8)
    else {
        return Declared::Incomplete;
    };
    let signed = die.bare_type().is_none_or(|ty| scalar(ty).is_signed());
    let member = |child: Die<'_, '_>| {
        // Compilers write negative values as signed numbers, and may write the rest at any width.
        let value = match child.attribute(dw::DW_AT_const_value)? {
            AttributeValue::Sdata(value) => value.into(),
            other => other.udata_value()?.into(),
        };
        let value = super::source::wrap(value, bytes, signed);
        Some(Enumerator { name: child.name()?.to_owned(), label: Label::default(), value })
    };
    Declared::Enum(Enum {
        label: Label::at(die.place()),
        underlying: Type::Int { bytes, signed },
        scoped: die.has(dw::DW_AT_enum_class),
        members: die.children().filter_map(member).collect(),
    })
}
