//! Merges the objects' types, decides which can be bound, and gathers those that the API uses.

use std::collections::{BTreeMap, VecDeque};

use super::model::{Api, Callback, Label, Parameter, Record, Signature, Type};
use super::read::Declared;
use super::{ObjectSummary, layout};

/// Mono refuses a larger value type.
const LARGEST_RECORD: u64 = (1 << 20) - 1;

/// The largest record that can travel in registers.
const REGISTER_BYTES: u64 = 16;

pub(super) struct Resolver {
    declared: BTreeMap<String, Declared>,
    /// Every record that can be bound, whether or not the API uses it, for sizes and alignments.
    laid_out: Api,
}

impl Resolver {
    /// `is_private` tells a record that the project's headers keep opaque.
    pub fn new(objects: &[ObjectSummary], is_private: impl Fn(&str, &Record) -> bool) -> Self {
        let mut declared = BTreeMap::new();
        for (name, new) in objects.iter().flat_map(|object| &object.types) {
            match declared.get(name) {
                None | Some(Declared::Incomplete) => declared.insert(name.clone(), new.clone()),
                Some(old) if agree(old, new) => None,
                Some(_) => declared.insert(
                    name.clone(),
                    Declared::Opaque("is defined differently in two files".into()),
                ),
            };
        }
        let mut resolver = Self { declared, laid_out: Api::default() };
        for (name, declared) in &mut resolver.declared {
            match declared {
                Declared::Enum(enumeration) => {
                    drop(resolver.laid_out.enums.insert(name.clone(), enumeration.clone()))
                }
                // `_IO_FILE` is `FILE`.
                Declared::Record(record) if name == "_IO_FILE" || is_private(name, record) => {
                    *declared = Declared::Opaque("is opaque in the API's header".into());
                }
                _ => {}
            }
        }
        for name in resolver.declared.keys().cloned().collect::<Vec<_>>() {
            resolver.lay_out(&name);
        }
        resolver
    }

    /// Moves a record to `laid_out` after those that it contains, or else makes it opaque.
    fn lay_out(&mut self, name: &str) {
        if self.laid_out.records.contains_key(name) {
            return;
        }
        let Some(Declared::Record(record)) = self.declared.get(name) else { return };
        let mut record = record.clone();
        // This stands if no layout is found, and keeps two types of one name from nesting forever.
        self.declared
            .insert(name.to_owned(), Declared::Opaque("has a layout that C cannot express".into()));
        record
            .fields
            .iter()
            .filter_map(|field| field.ty.record())
            .for_each(|inner| self.lay_out(inner));

        let fault = record.fields.iter().find_map(|field| {
            Some(format!(
                "has a field `{}`, and {}",
                field.label.ident,
                self.value_fault(&field.ty)?
            ))
        });
        if let Some(fault) =
            fault.or_else(|| (record.size > LARGEST_RECORD).then(|| "is larger than 1 MiB".into()))
        {
            self.declared.insert(name.to_owned(), Declared::Opaque(fault));
            return;
        }
        record.indirect |= record
            .fields
            .iter()
            .filter_map(|f| f.ty.record())
            .any(|name| self.laid_out.records[name].indirect);
        if let Some(record) =
            layout::explain(&self.laid_out, record).filter(|record| record.size > 0)
        {
            self.laid_out.records.insert(name.to_owned(), record);
        }
    }

    /// Why a value of this type cannot be copied to and from another language.
    pub fn value_fault(&self, ty: &Type) -> Option<String> {
        match ty.elements().0 {
            Type::Unsupported(what) => {
                Some(format!("{what} has no counterpart in other languages"))
            }
            Type::Record(name) if self.laid_out.records.contains_key(name) => None,
            Type::Enum(name) if self.laid_out.enums.contains_key(name) => None,
            Type::Record(name) | Type::Enum(name) => Some(match self.declared.get(name) {
                Some(Declared::Opaque(reason)) => format!("`{name}` {reason}"),
                _ => format!("`{name}` is polymorphic or incomplete"),
            }),
            _ => None,
        }
    }

    /// Why a signature cannot be bound. A kernel's arguments are only copied, never put in registers.
    pub fn signature_fault(&self, signature: &Signature, kernel: bool) -> Option<String> {
        let fault = |ty: &Type| {
            self.value_fault(ty).or_else(|| {
                let name = ty.record().filter(|_| !kernel)?;
                (self.laid_out.records[name].size <= REGISTER_BYTES && self.holds_nothing(name))
                    .then(|| {
                        format!("`{name}` is or has an empty class, which C passes differently")
                    })
            })
        };
        let parameter = |(index, parameter): (usize, &Parameter)| {
            let which = if parameter.name.is_empty() {
                (index + 1).to_string()
            } else {
                format!("`{}`", parameter.name)
            };
            Some(format!("it takes parameter {which} by value, and {}", fault(&parameter.ty)?))
        };
        let result = || Some(format!("it returns a value, and {}", fault(&signature.result)?));
        signature.parameters.iter().enumerate().find_map(parameter).or_else(result)
    }

    fn holds_nothing(&self, name: &str) -> bool {
        let fields = &self.laid_out.records[name].fields;
        fields.is_empty()
            || fields
                .iter()
                .filter_map(|field| field.ty.record())
                .any(|inner| self.holds_nothing(inner))
    }

    /// Gives each of `types`, which must be free of faults, its final form, and returns an API that
    /// has the definitions they need.
    pub fn gather<'t>(&self, types: impl Iterator<Item = &'t mut Type>) -> Api {
        let mut gatherer =
            Gatherer { resolver: self, api: Api::default(), pending: VecDeque::new() };
        types.for_each(|ty| gatherer.settle(ty));
        while let Some(name) = gatherer.pending.pop_front() {
            if !gatherer.api.records.contains_key(&name) {
                let mut record = self.laid_out.records[&name].clone();
                record.fields.iter_mut().for_each(|field| gatherer.settle(&mut field.ty));
                gatherer.api.records.insert(name, record);
            }
        }
        let mut api = gatherer.api;
        api.records.sort_by_cached_key(|name, _| self.laid_out.records.get_index_of(name));
        api.enums.sort_keys();
        api.handles.sort_keys();
        api
    }
}

struct Gatherer<'r> {
    resolver: &'r Resolver,
    api: Api,
    pending: VecDeque<String>,
}

impl Gatherer<'_> {
    /// Turns pointers to what cannot be bound into handles or `void*`, and notes the rest as used.
    fn settle(&mut self, ty: &mut Type) {
        let resolver = self.resolver;
        let untyped = |constant| Type::Pointer { to: Box::new(Type::Void), constant };
        match ty {
            Type::Pointer { to, constant } | Type::Reference { to, constant } => {
                match (&**to, resolver.value_fault(to)) {
                    (_, None) => self.settle(to),
                    (Type::Record(name), _) => {
                        self.api.handles.insert(name.clone(), Label::default());
                        *ty = Type::Handle { name: name.clone(), constant: *constant };
                    }
                    _ => *ty = untyped(*constant),
                }
            }
            Type::Array { of, .. } => self.settle(of),
            Type::Record(name) => self.pending.push_back(name.clone()),
            Type::Enum(name) => drop(
                self.api
                    .enums
                    .entry(name.clone())
                    .or_insert_with(|| resolver.laid_out.enums[&*name].clone()),
            ),
            Type::Callback(name) if self.api.callbacks.contains_key(name) => {}
            Type::Callback(name) => match resolver.declared.get(name) {
                Some(Declared::Callback(callback)) if self.can_call_back(callback) => {
                    let mut callback = callback.clone();
                    types_mut(&mut callback.signature).for_each(|ty| self.settle(ty));
                    self.api.callbacks.insert(name.clone(), callback);
                }
                _ => *ty = untyped(false),
            },
            _ => {}
        }
    }

    /// No guard stands between native code and a callback, so each language must get it right alone.
    fn can_call_back(&self, Callback { signature, .. }: &Callback) -> bool {
        self.resolver.signature_fault(signature, false).is_none()
            && signature.types().all(|ty| self.resolver.laid_out.is_plain(ty))
    }
}

pub(super) fn types_mut(signature: &mut Signature) -> impl Iterator<Item = &mut Type> {
    signature
        .parameters
        .iter_mut()
        .map(|parameter| &mut parameter.ty)
        .chain([&mut signature.result])
}

/// Whether two objects mean the same type. C and C++ name nested types differently, so fields are
/// compared by name, place and kind.
fn agree(old: &Declared, new: &Declared) -> bool {
    match (old, new) {
        (_, Declared::Incomplete) | (Declared::Opaque(_), _) => true,
        (Declared::Record(old), Declared::Record(new)) => {
            let outline = |record: &Record| -> Vec<_> {
                let kind = |ty: &Type| std::mem::discriminant(ty.elements().0);
                record
                    .fields
                    .iter()
                    .map(|f| (f.label.ident.clone(), f.bit_offset, f.bits, kind(&f.ty)))
                    .collect()
            };
            old.size == new.size && outline(old) == outline(new)
        }
        (Declared::Enum(old), Declared::Enum(new)) => {
            old.underlying == new.underlying && old.members == new.members
        }
        (Declared::Callback(old), Declared::Callback(new)) => old.signature == new.signature,
        _ => false,
    }
}
