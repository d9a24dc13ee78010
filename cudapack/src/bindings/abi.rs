//! What the library's generated half and every language's bindings must agree on.
//!
//! A guard takes only scalars and pointers. That leaves the passing of structs to the C++ compiler,
//! since .NET, Mono and Rust each put some unions, packed and over-aligned structs in the wrong place.

use super::Library;
use crate::api::helper_prefix;
use crate::api::model::{Api, Function, Parameter, Signature, Type};
use crate::cache::Digest;

/// The alignment that managed memory has.
const MANAGED_ALIGN: u64 = 8;

/// Where a kernel's arguments start in its frame: after its id, grid, block, shared size and stream.
const FRAME_HEAD: u64 = 48;

/// One of a guard's parameters. An index is that of the guarded function's parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// The parameter itself.
    Value(usize),
    /// The address of a struct that the function takes by value.
    Address(usize),
    /// The size of the memory that the parameter points to, if the guard should align it, or 0.
    Bytes(usize),
    /// Where a struct that the function returns goes.
    Result,
    /// Where the guard says whether it caught an exception.
    Failed,
}

pub fn guard_name(library: Library<'_>, function: &Function) -> String {
    if library.api.unguarded {
        return function.symbol.clone();
    }
    format!("{}try_{}", helper_prefix(library.name), function.label.ident)
}

pub fn slots(api: &Api, signature: &Signature) -> Vec<Slot> {
    if api.unguarded {
        return (0..signature.parameters.len()).map(Slot::Value).collect();
    }
    let mut slots = Vec::new();
    for (index, Parameter { ty, .. }) in signature.parameters.iter().enumerate() {
        slots.push(if ty.record().is_some() { Slot::Address(index) } else { Slot::Value(index) });
        slots.extend(over_aligned(api, ty).map(|_| Slot::Bytes(index)));
    }
    slots.extend(signature.result.record().map(|_| Slot::Result));
    slots.push(Slot::Failed);
    slots
}

/// What the guard itself returns.
pub fn guard_result(signature: &Signature) -> &Type {
    if signature.result.record().is_some() { &Type::Void } else { &signature.result }
}

/// The guard's own signature, for a language that declares it as it would any function.
pub fn guard_signature(api: &Api, signature: &Signature) -> Signature {
    let parameter = |slot| {
        let own = |index: usize| &signature.parameters[index];
        let (mut name, ty) = match slot {
            Slot::Value(index) => return own(index).clone(),
            Slot::Address(index) => {
                return Parameter {
                    ty: pointer(own(index).ty.clone(), true),
                    ..own(index).clone()
                };
            }
            Slot::Bytes(index) => (format!("{}_bytes", own(index).name), SIZE),
            Slot::Result => ("result".into(), pointer(signature.result.clone(), false)),
            Slot::Failed => ("failed".into(), pointer(INT, false)),
        };
        while signature.parameters.iter().any(|parameter| parameter.name == name) {
            name.push('_');
        }
        Parameter { name, ty }
    };
    let parameters = slots(api, signature).into_iter().map(parameter).collect();
    Signature { parameters, result: guard_result(signature).clone() }
}

/// The size and alignment of what `ty` points to, if managed memory could be too loosely aligned.
pub fn over_aligned(api: &Api, ty: &Type) -> Option<(u64, u64)> {
    let (Type::Pointer { to, .. } | Type::Reference { to, .. }) = ty else { return None };
    Some(api.size_and_align(to)).filter(|&(_, align)| align > MANAGED_ALIGN)
}

/// Where each of a kernel's arguments lies in its frame. CUDA copies them, so they need no more
/// alignment than this.
pub fn frame_offsets(api: &Api, kernel: &Function) -> Vec<u64> {
    let place = |next: &mut u64, parameter: &Parameter| {
        let size = api.size_and_align(&parameter.ty).0;
        Some(std::mem::replace(next, *next + size.next_multiple_of(MANAGED_ALIGN)))
    };
    kernel.signature.parameters.iter().scan(FRAME_HEAD, place).collect()
}

/// How bindings ask for a kernel. Those from a build where it took other arguments do not find it.
pub fn kernel_id(api: &Api, kernel: &Function) -> u64 {
    hash(&format!(
        "{} {} {:?}",
        kernel.symbol,
        outline(&kernel.signature),
        frame_offsets(api, kernel)
    ))
}

/// Changes whenever bindings from an earlier build would be wrong.
pub fn fingerprint(api: &Api) -> u64 {
    let functions = api
        .functions
        .iter()
        .chain(&api.kernels)
        .map(|f| format!("{} {}", f.label.ident, outline(&f.signature)));
    let callbacks = api
        .callbacks
        .iter()
        .map(|(name, callback)| format!("{name} {}", outline(&callback.signature)));
    let variables =
        api.variables.iter().map(|variable| format!("{} {}", variable.symbol, variable.ty.words()));
    let records = api.records.iter().map(|(name, record)| {
        let fields: Vec<_> = record
            .fields
            .iter()
            .map(|f| (&f.label.ident, f.ty.words(), f.bit_offset, f.bits))
            .collect();
        format!("{name} {} {} {fields:?}", record.size, record.align)
    });
    let enums = api.enums.iter().map(|(name, enumeration)| {
        let members: Vec<_> =
            enumeration.members.iter().map(|member| (&member.name, member.value)).collect();
        format!("{name} {} {members:?}", enumeration.underlying.words())
    });
    hash(
        &functions
            .chain(callbacks)
            .chain(variables)
            .chain(records)
            .chain(enums)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

fn outline(signature: &Signature) -> String {
    signature.types().map(Type::words).collect::<Vec<_>>().join(", ")
}

pub fn hash(text: &str) -> u64 {
    Digest::of(text).bytes()[..8].iter().fold(0, |hash, &byte| hash << 8 | u64::from(byte))
}

const INT: Type = Type::Int { bytes: 4, signed: true };
const SIZE: Type = Type::Size { signed: false };

fn pointer(to: Type, constant: bool) -> Type {
    Type::Pointer { to: Box::new(to), constant }
}

/// The runtime's helpers that return an error code, by name without the library's prefix.
pub fn helpers() -> Vec<(&'static str, Signature)> {
    let ty = |parameter: &str| match parameter {
        "device" | "capacity" => INT,
        "bytes" => SIZE,
        "name" => pointer(Type::Char { signed: true }, true),
        "from" => pointer(Type::Void, true),
        "*name" => pointer(Type::Char { signed: true }, false),
        "*device" | "*count" | "*capability" => pointer(INT, false),
        "*milliseconds" => pointer(Type::Float { bytes: 4 }, false),
        _ if parameter.starts_with('*') => pointer(pointer(Type::Void, false), false),
        _ => pointer(Type::Void, false),
    };
    // A parameter's name decides its type, and a star marks one that is written to.
    let helpers = [
        ("check", ""),
        ("device_count", "*count"),
        ("get_device", "*device"),
        ("set_device", "device"),
        ("describe_device", "device *name capacity *capability"),
        ("synchronize", ""),
        ("alloc", "*address bytes"),
        ("free", "address"),
        ("alloc_pinned", "*address bytes"),
        ("free_pinned", "address"),
        ("clear", "address bytes stream"),
        ("copy", "to from bytes"),
        ("copy_async", "to from bytes stream"),
        ("variable", "name *address"),
        ("stream_create", "*stream"),
        ("stream_destroy", "stream"),
        ("stream_synchronize", "stream"),
        ("stream_wait", "stream event"),
        ("event_create", "*event"),
        ("event_destroy", "event"),
        ("event_record", "event stream"),
        ("event_synchronize", "event"),
        ("event_elapsed", "*milliseconds start end"),
        ("graph_begin", "stream"),
        ("graph_end", "stream *graph"),
        ("graph_launch", "graph stream"),
        ("graph_destroy", "graph"),
    ];
    let parameter =
        |word: &str| Parameter { name: word.trim_start_matches('*').to_owned(), ty: ty(word) };
    let signature = |words: &str| Signature {
        parameters: words.split_whitespace().map(parameter).collect(),
        result: INT,
    };
    helpers.into_iter().map(|(name, words)| (name, signature(words))).collect()
}
