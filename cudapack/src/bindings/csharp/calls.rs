//! Host functions in C#. Each overload is written twice: with pointers, which need no marshalling
//! stub, and in safe code, for Mono and for projects that allow nothing else.

use indexmap::IndexSet;
use serde::Serialize;

use super::{doc, element, escape, is_text, method_names, spell};
use crate::api::model::{Api, Function, Parameter, Type};
use crate::bindings::Library;
use crate::bindings::abi::{self, Slot};

/// Up to this many pointers, every choice of them can be passed by `ref`.
const FREE_REFS: usize = 3;

#[derive(Serialize)]
pub struct FunctionView {
    name: String,
    doc: Vec<String>,
    result: String,
    /// The result, in terms of the import's.
    returned: &'static str,
    guard: String,
    import: String,
    import_result: String,
    pointer_import: Vec<String>,
    safe_imports: IndexSet<Vec<String>>,
    /// Which parameters are callbacks.
    callbacks: Vec<usize>,
    overloads: Vec<Overload>,
}

#[derive(Default, Serialize)]
struct Overload {
    parameters: Vec<String>,
    texts: Vec<Held>,
    fixed: Vec<Held>,
    pinned: Vec<Held>,
    callbacks: Vec<Held>,
    pointer_arguments: Vec<String>,
    safe_arguments: Vec<String>,
    #[serde(skip)]
    pointer_import: Vec<String>,
    #[serde(skip)]
    safe_import: Vec<String>,
    /// The parameters' types as overload resolution sees them.
    #[serde(skip)]
    outline: String,
}

/// Something that must stay where it is during the call.
#[derive(Serialize)]
struct Held {
    index: usize,
    name: String,
}

/// What sets one overload apart from a function's others.
#[derive(Default)]
struct Choice {
    /// The pointers that are passed by `ref`.
    refs: Vec<usize>,
    /// Strings are bytes and callbacks are addresses.
    raw: bool,
}

pub fn views(library: Library<'_>) -> Vec<FunctionView> {
    let functions = &library.api.functions;
    let mut views: Vec<_> = functions.iter().map(|function| view(library, function)).collect();
    let outlines = views
        .iter()
        .map(|view| view.overloads.iter().map(|overload| overload.outline.clone()).collect());
    let names = method_names(functions, outlines);
    views.iter_mut().zip(names).for_each(|(view, name)| view.name = name);
    views
}

fn view(library: Library<'_>, function: &Function) -> FunctionView {
    let (api, signature) = (library.api, &function.signature);
    let import = format!("try_{}", function.label.ident);
    let overloads: Vec<_> = choices(&signature.parameters)
        .iter()
        .map(|choice| overload(api, function, &import, choice))
        .collect();
    let (result, returned) = match &signature.result {
        Type::Bool => ("bool".into(), "_result != 0"),
        ty if is_text(ty) => ("string".into(), "Interop.Text(_result)"),
        ty => (spell(api, ty), "_result"),
    };
    let is_callback = |&index: &usize| matches!(signature.parameters[index].ty, Type::Callback(_));
    FunctionView {
        name: String::new(),
        doc: doc(&function.label.doc),
        result,
        returned,
        guard: abi::guard_name(library, function),
        import,
        import_result: blittable(
            api,
            if api.unguarded { &signature.result } else { abi::guard_result(signature) },
        ),
        pointer_import: overloads[0].pointer_import.clone(),
        safe_imports: overloads.iter().map(|overload| overload.safe_import.clone()).collect(),
        callbacks: (0..signature.parameters.len()).filter(is_callback).collect(),
        overloads,
    }
}

fn choices(parameters: &[Parameter]) -> Vec<Choice> {
    // One value is worth passing if the function can write it, or if it is a struct.
    let single = |index: &usize| match &parameters[*index].ty {
        Type::Pointer { to, constant } => {
            !matches!(**to, Type::Void | Type::Char { .. }) && (!constant || to.record().is_some())
        }
        _ => false,
    };
    let singles: Vec<_> = (0..parameters.len()).filter(single).collect();
    let refs: IndexSet<Vec<usize>> = if singles.len() <= FREE_REFS {
        let subset = |mask: usize| {
            singles
                .iter()
                .enumerate()
                .filter(|(bit, _)| mask >> bit & 1 == 1)
                .map(|(_, &index)| index)
                .collect()
        };
        (0..1 << singles.len()).map(subset).collect()
    } else {
        // By convention, settings come in structs and results come last.
        let is_struct = |index: usize| matches!(&parameters[index].ty, Type::Pointer { to, .. } if to.record().is_some());
        let subset = |last: usize, structs: bool| {
            let chosen = singles
                .iter()
                .enumerate()
                .filter(|&(at, &index)| at + last >= singles.len() || structs && is_struct(index));
            chosen.map(|(_, &index)| index).collect()
        };
        (0..=FREE_REFS)
            .chain([singles.len()])
            .flat_map(|last| [subset(last, false), subset(last, true)])
            .collect()
    };
    let has_raw = parameters
        .iter()
        .any(|Parameter { ty, .. }| is_text(ty) || matches!(ty, Type::Callback(_)));
    let raw = has_raw.then(|| Choice { raw: true, ..Choice::default() });
    refs.into_iter().map(|refs| Choice { refs, raw: false }).chain(raw).collect()
}

fn overload(api: &Api, function: &Function, import: &str, choice: &Choice) -> Overload {
    let signature = &function.signature;
    let mut overload = Overload::default();
    for (position, slot) in abi::slots(api, signature).into_iter().enumerate() {
        let passed = match slot {
            Slot::Value(index) | Slot::Address(index) => {
                let parameter = &signature.parameters[index];
                let (declared, passed) = overload.pass(api, index, parameter, import, choice);
                overload.parameters.push(format!("{declared} {}", escape(&parameter.name)));
                overload.outline += &(declared.replace("ConstPtr<", "Ptr<") + ",");
                passed
            }
            Slot::Bytes(index) => {
                let Parameter { name, ty } = &signature.parameters[index];
                let size = abi::over_aligned(api, ty).map_or(0, |(size, _)| size);
                let many = overload.pinned.iter().any(|held| held.index == index);
                Passed::value(
                    "long",
                    if many {
                        format!("{}.Length * {size}L", escape(name))
                    } else {
                        size.to_string()
                    },
                )
            }
            Slot::Result => Passed::local(&spell(api, &signature.result), "_result"),
            Slot::Failed => Passed::local("int", "_failed"),
        };
        overload.pointer_import.push(format!("{} p{position}", passed.pointer.0));
        overload.pointer_arguments.push(passed.pointer.1);
        overload.safe_import.push(format!("{} p{position}", passed.safe.0));
        overload.safe_arguments.push(passed.safe.1);
    }
    overload
}

/// The import's parameter type and its argument, in each of the two ways.
struct Passed {
    pointer: (String, String),
    safe: (String, String),
}

impl Passed {
    fn value(ty: &str, argument: String) -> Self {
        Self { pointer: (ty.into(), argument.clone()), safe: (ty.into(), argument) }
    }

    /// The address of a variable on the stack.
    fn local(ty: &str, name: &str) -> Self {
        Self::reference(ty, name, format!("&{name}"))
    }

    fn reference(ty: &str, name: &str, pointer: String) -> Self {
        let marshal = if ty == "bool" { "[MarshalAs(UnmanagedType.U1)] " } else { "" };
        Self {
            pointer: ("void*".into(), pointer),
            safe: (format!("{marshal}ref {ty}"), format!("ref {name}")),
        }
    }

    /// An address that needs no pinning, for a parameter that other overloads pin.
    fn address(argument: String) -> Self {
        Self {
            pointer: ("void*".into(), format!("(void*){argument}")),
            safe: ("IntPtr".into(), argument),
        }
    }
}

impl Overload {
    /// Notes what must be held for one parameter, and gives its declared type and how it is passed.
    fn pass(
        &mut self,
        api: &Api,
        index: usize,
        parameter: &Parameter,
        import: &str,
        choice: &Choice,
    ) -> (String, Passed) {
        let name = escape(&parameter.name);
        let held = |suffix: &str| Held { index, name: format!("{name}{suffix}") };
        match &parameter.ty {
            Type::Bool => ("bool".into(), Passed::value("byte", format!("Interop.Byte({name})"))),
            ty if is_text(ty) && !choice.raw => {
                self.texts.push(held(""));
                ("string".into(), Passed::address(format!("_{index}.Address")))
            }
            Type::Callback(callback) if !choice.raw => {
                self.callbacks.push(held(""));
                let address = format!("Interop.Keep(ref Interop.{import}_kept{index}, {name})");
                (escape(&api.callbacks[callback].label.ident), Passed::value("IntPtr", address))
            }
            Type::Reference { to, constant: true } => {
                (spell(api, to), Passed::local(&spell(api, to), &name))
            }
            ty @ Type::Record(_) if !api.unguarded => {
                (spell(api, ty), Passed::local(&spell(api, ty), &name))
            }
            Type::Pointer { to, constant } if !choice.refs.contains(&index) => {
                self.fixed.push(held(".First"));
                self.pinned.push(held(""));
                let declared = match **to {
                    Type::Void => "VoidPtr".into(),
                    _ => {
                        format!("{}Ptr<{}>", if *constant { "Const" } else { "" }, element(api, to))
                    }
                };
                (
                    declared,
                    Passed {
                        pointer: ("void*".into(), format!("_{index}")),
                        safe: ("IntPtr".into(), format!("_{index}.Address")),
                    },
                )
            }
            Type::Pointer { to, .. } | Type::Reference { to, .. } => {
                self.fixed.push(held(""));
                (
                    format!("ref {}", spell(api, to)),
                    Passed::reference(&spell(api, to), &name, format!("_{index}")),
                )
            }
            ty => (spell(api, ty), Passed::value(&spell(api, ty), name)),
        }
    }
}

fn blittable(api: &Api, ty: &Type) -> String {
    if *ty == Type::Bool { "byte".into() } else { spell(api, ty) }
}
