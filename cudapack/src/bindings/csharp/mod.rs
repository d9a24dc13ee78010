//! The C# page: how names and types are spelled, and the parts that need nothing more.

mod calls;
mod kernels;
mod records;

use indexmap::IndexSet;
use serde::Serialize;

use super::{EnumView, Library, Named, Prototype, Words, abi, float_literal};
use crate::api::model::{Api, Callback, Constant, Enum, Function, Parameter, Type, Unbound, Value};

/// With the contextual keywords that may not name a type.
static KEYWORDS: Words = Words::new(
    "abstract as async await base bool break byte case catch char checked class const continue decimal \
    default delegate do double else enum event explicit extension extern false field file finally fixed float for foreach goto \
    if implicit in int interface internal is lock long namespace new null object operator out override params partial \
    private protected public readonly record ref required return sbyte scoped sealed short sizeof stackalloc static \
    string struct switch this throw true try typeof uint ulong unchecked unmanaged unsafe ushort using var virtual void \
    volatile while __arglist __makeref __reftype __refvalue",
);

/// What every object has, and the class that properties call. No field may hide these.
static INHERITED: Words = Words::new(
    "Equals Finalize GetHashCode GetType MemberwiseClone ReferenceEquals ToString Interop",
);

/// What the templates declare, or use without qualification.
static TAKEN: Words = Words::new(
    "AppContext ArgumentException ArgumentOutOfRangeException BitConverter \
    CallingConvention CudaEvent CudaException CudaGraph CudaObject CudaStream Delegate DevicePtr \
    Dim3 DllImport DllNotFoundException EntryPointNotFoundException Exception FieldOffset GC \
    GCHandle GCHandleType Gpu GpuMemory IDisposable IndexOutOfRangeException IntPtr KernelNames \
    Kernels LayoutKind Library Marshal MarshalAs MemoryMarshal MethodImpl MethodImplOptions Native \
    NativeException NativeLibrary NotSupportedException ObjectDisposedException PlatformID \
    StringComparison StructLayout ThreadStatic UnmanagedFunctionPointer UnmanagedType Unsafe \
    Variables VoidPtr _failed _frame _result",
);

#[derive(Serialize)]
pub struct Page<'a> {
    namespace: String,
    import: String,
    fingerprint: u64,
    unbound: &'a [Unbound],
    constants: Vec<Named>,
    enums: Vec<EnumView>,
    handles: Vec<String>,
    callbacks: Vec<Prototype>,
    arrays: Vec<records::ArrayView>,
    records: Vec<records::RecordView>,
    functions: Vec<calls::FunctionView>,
    kernels: Vec<kernels::KernelView>,
    frames: IndexSet<kernels::Frame>,
    variables: Vec<VariableView>,
    helpers: Vec<Prototype>,
}

#[derive(Serialize)]
struct VariableView {
    name: String,
    doc: Vec<String>,
    symbol: String,
    element: String,
    length: u64,
}

pub fn page<'a>(library: Library<'a>, package: &str) -> Page<'a> {
    let api = library.api;
    let (records, arrays) = records::views(api);
    let (kernels, frames) = kernels::views(api);
    let variables = api.variables.iter().map(|variable| VariableView {
        name: escape(&variable.label.ident),
        doc: doc(&variable.label.doc),
        symbol: variable.symbol.clone(),
        element: element(api, variable.ty.elements().0),
        length: variable.ty.elements().1,
    });
    let part = |part: &str| match part.replace('-', "_") {
        part if part.starts_with(|c: char| c.is_ascii_digit()) => format!("_{part}"),
        part if KEYWORDS.has(&part) => format!("@{part}"),
        part => part,
    };
    Page {
        namespace: package.split('.').map(part).collect::<Vec<_>>().join("."),
        // Unity wants the bare name, and Mono adds no `lib` to a name that starts with one.
        import: if library.name.starts_with("lib") {
            format!("lib{}.so", library.name)
        } else {
            library.name.to_owned()
        },
        fingerprint: abi::fingerprint(api),
        unbound: &api.unbound,
        constants: api.constants.iter().map(|each| constant(api, each)).collect(),
        enums: api.enums.values().map(|each| enumeration(api, each)).collect(),
        handles: api.handles.values().map(|label| escape(&label.ident)).collect(),
        callbacks: api.callbacks.values().map(|each| callback(api, each)).collect(),
        arrays,
        records,
        functions: calls::views(library),
        kernels,
        frames,
        variables: variables.collect(),
        helpers: abi::helpers()
            .iter()
            .map(|(name, signature)| helper(api, name, &signature.parameters))
            .collect(),
    }
}

fn constant(api: &Api, Constant { label, value }: &Constant) -> Named {
    let (ty, value) = match *value {
        Value::Bool(value) => ("bool".into(), value.to_string()),
        Value::Int { value, bytes, signed } => {
            (spell(api, &Type::Int { bytes, signed }), value.to_string())
        }
        Value::Float { value, bytes: 4 } => ("float".into(), float_literal(value, 4) + "f"),
        Value::Float { value, bytes } => ("double".into(), float_literal(value, bytes)),
        Value::Text(ref text) => ("string".into(), format!("\"{text}\"")),
    };
    Named { name: escape(&label.ident), doc: doc(&label.doc), ty, value }
}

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

fn callback(api: &Api, Callback { label, signature }: &Callback) -> Prototype {
    let parameter = |Parameter { name, ty }: &Parameter| match ty {
        Type::Bool => format!("[MarshalAs(UnmanagedType.U1)] bool {}", escape(name)),
        // 48 is UTF-8, which every runtime knows and .NET Standard 2.0 has no name for.
        _ if is_text(ty) => format!("[MarshalAs((UnmanagedType)48)] string {}", escape(name)),
        _ => format!("{} {}", spell(api, ty), escape(name)),
    };
    Prototype {
        name: escape(&label.ident),
        doc: doc(&label.doc),
        result: spell(api, &signature.result),
        parameters: signature.parameters.iter().map(parameter).collect(),
    }
}

fn helper(api: &Api, name: &str, parameters: &[Parameter]) -> Prototype {
    let ty = |ty: &Type| match ty {
        Type::Size { .. } => "long".into(),
        Type::Pointer { to, .. } if matches!(**to, Type::Char { .. }) => "[In, Out] byte[]".into(),
        Type::Pointer { to, .. } if **to != Type::Void => format!("out {}", spell(api, to)),
        _ => spell(api, ty),
    };
    let parameters =
        parameters.iter().map(|p| format!("{} {}", ty(&p.ty), escape(&p.name))).collect();
    Prototype { name: name.to_owned(), doc: Vec::new(), result: "int".into(), parameters }
}

/// The type of a value. Libraries are 64-bit, so `size_t` is `ulong`, which Mono converts to.
fn spell(api: &Api, ty: &Type) -> String {
    match ty {
        Type::Void | Type::Unsupported(_) | Type::Bool | Type::Float { .. } => ty.words(),
        Type::Char { signed } => spell(api, &Type::Int { bytes: 1, signed: *signed }),
        Type::Size { signed } => spell(api, &Type::Int { bytes: 8, signed: *signed }),
        Type::Int { bytes, signed } => {
            let names = if *signed {
                ["sbyte", "short", "int", "long"]
            } else {
                ["byte", "ushort", "uint", "ulong"]
            };
            names[bytes.ilog2() as usize].into()
        }
        Type::Pointer { .. } | Type::Reference { .. } | Type::Callback(_) => "IntPtr".into(),
        Type::Handle { name, .. } => escape(&api.handles[name].ident),
        Type::Array { .. } => records::array_name(api, ty.elements().0, ty.elements().1),
        Type::Record(name) => escape(&api.records[name].label.ident),
        Type::Enum(name) => escape(&api.enums[name].label.ident),
    }
}

/// The type of one of many values, where `char` is text and so `byte`.
fn element(api: &Api, ty: &Type) -> String {
    if matches!(ty, Type::Char { .. }) { "byte".into() } else { spell(api, ty) }
}

fn is_text(ty: &Type) -> bool {
    matches!(ty, Type::Pointer { to, constant: true } if matches!(**to, Type::Char { .. }))
}

/// For each function, the name of its overloads, unless two of them would have the same parameters
/// in C#, which `outlines` gives.
fn method_names(
    functions: &[Function],
    outlines: impl Iterator<Item = Vec<String>>,
) -> Vec<String> {
    let (mut seen, mut clashing) = (IndexSet::new(), IndexSet::new());
    for (function, outlines) in functions.iter().zip(outlines) {
        if !outlines.into_iter().all(|outline| seen.insert((&function.shared_ident, outline))) {
            clashing.insert(&function.shared_ident);
        }
    }
    let name = |f: &Function| {
        escape(if clashing.contains(&f.shared_ident) { &f.label.ident } else { &f.shared_ident })
    };
    functions.iter().map(name).collect()
}

fn escape(ident: &str) -> String {
    // `_0` and its like are the templates' own variables and fields.
    let numbered = ident.strip_prefix('_').is_some_and(|rest| rest.parse::<u32>().is_ok());
    if numbered || TAKEN.has(ident) || INHERITED.has(ident) {
        format!("{ident}_")
    } else {
        keyword(ident)
    }
}

fn keyword(ident: &str) -> String {
    if KEYWORDS.has(ident) { format!("@{ident}") } else { ident.to_owned() }
}

fn doc(lines: &[String]) -> Vec<String> {
    lines
        .iter()
        .map(|line| line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
        .collect()
}
