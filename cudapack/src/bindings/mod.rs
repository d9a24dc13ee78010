//! One renderer for each language over the API model. Knows no compilers and no ELF.
//!
//! A renderer turns the model into a page of plain strings, and a template in `templates/bindings`
//! lays the page out.

mod abi;
mod c;
mod c_types;
mod csharp;
mod guards;
mod rust;

use std::sync::OnceLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::api::helper_prefix;
use crate::api::model::Api;
use crate::arch::Arch;
use crate::{Context, Result};

/// The source of the helpers that every library exports. `PREFIX` must be defined as
/// [`helper_prefix`], and the link needs [`RUNTIME_LINK_FLAGS`] and the [guards](Library::guards).
pub const RUNTIME: &str = include_str!("../../templates/bindings/runtime.cpp");

pub const RUNTIME_LINK_FLAGS: &[&str] =
    &["-Wl,--wrap=__cudaRegisterVar,--wrap=__cudaRegisterFunction"];

/// What a package that carries its bindings as source adds to a project that uses it.
pub const SOURCE_PROPS: &str = include_str!("../../templates/bindings/csharp/source.props");

/// The C# that gives an assembly its version and names its framework.
pub fn assembly_attributes(version: &str, framework: &str) -> Result<String> {
    let template = include_str!("../../templates/bindings/csharp/assembly.cs.j2");
    Ok(Environment::new().render_str(template, minijinja::context!(version, framework))?)
}

/// A library to be bound.
#[derive(Debug, Clone, Copy)]
pub struct Library<'a> {
    /// `geo` for `libgeo.so`.
    pub name: &'a str,
    pub api: &'a Api,
}

impl Library<'_> {
    /// C++ to be linked into the library: a guard for each function, and the table of kernels.
    /// Comments, line numbers and function bodies have no effect on it.
    /// A large API gives several files, to be compiled side by side.
    pub fn guards(self, architectures: &[Arch]) -> Result<Vec<String>> {
        guards::pages(self, architectures)
            .into_iter()
            .map(|page| self.render("guards.cpp.j2", page))
            .collect()
    }

    /// `package` is the NuGet id, which gives the namespace.
    pub fn csharp(self, package: &str) -> Result<String> {
        self.render("file.cs.j2", csharp::page(self, package))
    }

    pub fn c_header(self) -> Result<String> {
        self.render("header.h.j2", c::page(self))
    }

    pub fn rust(self) -> Result<String> {
        self.render("declarations.rs.j2", rust::page(self))
    }

    fn render(self, template: &str, page: impl Serialize) -> Result<String> {
        let mut environment = Environment::new();
        let mut syntax = SyntaxConfig::builder();
        environment.set_syntax(
            syntax.trim_blocks(true).lstrip_blocks(false).keep_trailing_newline(true).build()?,
        );
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_loader(|name| Ok(source(name).map(str::to_owned)));
        environment.add_global("guarded", !self.api.unguarded);
        environment.add_global("name", self.name);
        environment.add_global("file_name", format!("lib{}.so", self.name));
        environment.add_global("prefix", helper_prefix(self.name));
        let rendered = environment
            .get_template(template)
            .and_then(|found| found.render(Value::from(Serde(page))));
        rendered.context(|| "could not generate the bindings")
    }
}

fn source(name: &str) -> Option<&'static str> {
    macro_rules! templates {
        ($($folder:literal: $($file:literal)*;)*) => {
            match name {
                $($($file => Some(include_str!(concat!("../../templates/bindings/", $folder, $file))),)*)*
                _ => None,
            }
        };
    }
    templates! {
        "": "declarations.rs.j2" "guards.cpp.j2" "header.h.j2" "record.h.j2";
        "csharp/": "calls.cs.j2" "file.cs.j2" "library.cs.j2" "memory.cs" "pointers.cs.j2" "streams.cs"
            "summary.cs.j2" "types.cs.j2";
    }
}

/// A set of words, written with spaces between them.
struct Words(&'static str, OnceLock<FxHashSet<&'static str>>);

impl Words {
    const fn new(list: &'static str) -> Self {
        Self(list, OnceLock::new())
    }

    fn has(&self, word: &str) -> bool {
        self.1.get_or_init(|| self.0.split(' ').collect()).contains(word)
    }
}

/// A floating-point literal that C, C# and Rust all read back exactly, without its suffix.
fn float_literal(value: f64, bytes: u8) -> String {
    if bytes == 4 { format!("{:?}", value as f32) } else { format!("{value:?}") }
}

/// Something with a name, a comment and a value, such as a constant or an enumerator.
#[derive(Serialize)]
struct Named {
    name: String,
    doc: Vec<String>,
    #[serde(rename = "type")]
    ty: String,
    value: String,
}

/// An enum with a stated integer type.
#[derive(Serialize)]
struct EnumView {
    name: String,
    doc: Vec<String>,
    underlying: String,
    members: Vec<Named>,
}

/// A function or a callback, with each parameter declared.
#[derive(Serialize)]
struct Prototype {
    name: String,
    doc: Vec<String>,
    result: String,
    parameters: Vec<String>,
}
