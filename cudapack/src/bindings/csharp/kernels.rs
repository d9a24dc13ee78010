//! Kernel launchers in C#. Each fills a frame on the stack and hands it to the runtime.

use indexmap::IndexSet;
use serde::Serialize;

use super::{doc, element, escape, method_names, spell};
use crate::api::model::{Api, Function, Parameter, Type};
use crate::bindings::abi;

/// The type and offset of each argument. Kernels with the same ones share a struct.
pub type Frame = Vec<(String, u64)>;

#[derive(Serialize)]
pub struct KernelView {
    name: String,
    ident: String,
    doc: Vec<String>,
    symbol: String,
    id: u64,
    frame: usize,
    parameters: Vec<String>,
    names: Vec<String>,
    /// What goes in each of the frame's fields.
    values: Vec<String>,
}

pub fn views(api: &Api) -> (Vec<KernelView>, IndexSet<Frame>) {
    let outline = |kernel: &Function| {
        vec![kernel.signature.parameters.iter().map(|p| declared(api, &p.ty) + ",").collect()]
    };
    let names = method_names(&api.kernels, api.kernels.iter().map(outline));
    let mut frames = IndexSet::new();
    let view = |(kernel, name): (&Function, String)| {
        let parameters = &kernel.signature.parameters;
        let (stored, values): (Vec<_>, _) =
            parameters.iter().map(|parameter| stored(api, parameter)).unzip();
        KernelView {
            name,
            ident: escape(&kernel.label.ident),
            doc: doc(&kernel.label.doc),
            symbol: kernel.symbol.clone(),
            id: abi::kernel_id(api, kernel),
            frame: frames
                .insert_full(stored.into_iter().zip(abi::frame_offsets(api, kernel)).collect())
                .0,
            parameters: parameters
                .iter()
                .map(|p| format!("{} {}", declared(api, &p.ty), local(p)))
                .collect(),
            names: parameters.iter().map(local).collect(),
            values,
        }
    };
    (api.kernels.iter().zip(names).map(view).collect(), frames)
}

fn local(Parameter { name, .. }: &Parameter) -> String {
    if ["grid", "block", "sharedBytes", "stream"].contains(&name.as_str()) {
        format!("{name}_")
    } else {
        escape(name)
    }
}

fn declared(api: &Api, ty: &Type) -> String {
    match ty {
        Type::Pointer { to, .. } if **to == Type::Void => "DevicePtr".into(),
        Type::Pointer { to, .. } | Type::Reference { to, .. } => {
            format!("DevicePtr<{}>", element(api, to))
        }
        _ => spell(api, ty),
    }
}

/// A parameter's type in the frame, and its value there.
fn stored(api: &Api, parameter: &Parameter) -> (String, String) {
    let name = local(parameter);
    match &parameter.ty {
        Type::Bool => ("byte".into(), format!("Interop.Byte({name})")),
        Type::Pointer { .. } | Type::Reference { .. } => {
            ("IntPtr".into(), format!("{name}.Address"))
        }
        ty => (spell(api, ty), name),
    }
}
