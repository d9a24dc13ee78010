//! Sorts the functions in a host object's symbol table into C functions, marked ones and kernels.

use cpp_demangle::DemangleOptions;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, elf};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::Result;

pub(super) type Elf<'data> = ElfFile64<'data, LittleEndian>;

/// A function that belongs to the API unless `exports` leaves it out.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Definition {
    /// The name in the symbol table, mangled unless it is `extern "C"`.
    pub symbol: String,
    /// The name in the source, such as `geo::scale<float>`.
    pub name: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Function,
    Kernel,
}

/// Namespaces whose code lands in a user's object without being the user's.
const FOREIGN: &[&str] =
    &["std::", "__gnu_cxx::", "thrust::", "cub::", "cuda::", "operator new", "operator delete"];

/// Unmangled names that nvcc, the host compiler or the C runtime give a meaning.
const GENERATED: &[&str] =
    &["__cuda", "__nv", "__sti_", "__device_stub_", "__wrapper_", "__x86.", "__clang_"];

pub(super) fn definitions(file: &Elf<'_>) -> Result<Vec<Definition>> {
    let registered = mangled_strings(file);
    let functions = || {
        file.symbols().filter(|s| s.is_definition() && s.elf_symbol().st_type() == elf::STT_FUNC)
    };

    // An `extern "C"` kernel is registered under its plain name, which any string could equal.
    // Its launch stub gives it away, by holding a mangled name that nothing is registered under.
    let c_kernels: FxHashSet<String> = functions()
        .filter_map(|symbol| stubbed_kernel(symbol.name().ok()?))
        .filter(|kernel| !registered.contains(kernel.as_bytes()))
        .filter_map(|kernel| Some(source_name(kernel).rsplit("::").next()?.to_owned()))
        .collect();

    let mut definitions = Vec::new();
    for function in functions().filter(ObjectSymbol::is_global) {
        let (symbol, visibility) = (function.name()?, function.elf_symbol().st_visibility());
        let marked = visibility == elf::STV_DEFAULT;
        let kind = if !marked && visibility != elf::STV_PROTECTED {
            continue;
        } else if registered.contains(symbol.as_bytes()) || c_kernels.contains(symbol) {
            Kind::Kernel
        } else if !function.is_weak() && (marked || !symbol.starts_with("_Z")) {
            // Weak ones are inline functions and template instances, which every user compiles anew.
            Kind::Function
        } else {
            continue;
        };
        let name = source_name(symbol);
        let foreign = FOREIGN.iter().chain(GENERATED).any(|prefix| name.starts_with(prefix));
        if !foreign && !matches!(symbol, "main" | "_init" | "_fini") {
            definitions.push(Definition { symbol: symbol.to_owned(), name, kind });
        }
    }
    definitions.sort();
    Ok(definitions)
}

/// The sections that hold the object's strings.
fn constant_data<'data>(file: &Elf<'data>) -> impl Iterator<Item = &'data [u8]> {
    let sections =
        file.sections().filter(|s| s.name().is_ok_and(|name| name.starts_with(".rodata")));
    sections.filter_map(|section| section.data().ok())
}

/// The mangled names among the object's strings: those that it registers with the CUDA runtime.
fn mangled_strings<'data>(file: &Elf<'data>) -> FxHashSet<&'data [u8]> {
    let strings = |data: &'data [u8]| {
        let starts = memchr::memmem::find_iter(data, b"_Z").map(move |start| &data[start..]);
        starts.filter_map(|rest| Some(&rest[..memchr::memchr(0, rest)?]))
    };
    constant_data(file).flat_map(strings).collect()
}

/// Whether the object could register a device variable under `name`.
pub(super) fn may_register(file: &Elf<'_>, name: &str) -> bool {
    let string = [name.as_bytes(), &[0]].concat();
    constant_data(file).any(|data| memchr::memmem::find(data, &string).is_some())
}

/// The mangled name of the kernel that `symbol` launches, if it is one of nvcc's launch stubs.
fn stubbed_kernel(symbol: &str) -> Option<&str> {
    const STUB: &str = "__device_stub_";
    let (length, rest) = symbol.strip_prefix("_Z")?.split_once(STUB)?;
    rest.get(..length.parse::<usize>().ok()?.checked_sub(STUB.len())?)
}

/// A symbol's qualified name with template arguments, and without parameters.
fn source_name(symbol: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let demangled = || cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok();
    // A C name such as `f` would otherwise be read as a mangled type.
    symbol.starts_with("_Z").then(demangled).flatten().unwrap_or_else(|| symbol.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stub_names_its_kernel() {
        assert_eq!(stubbed_kernel("_Z22__device_stub__Z2ckPfiPfi"), Some("_Z2ckPfi"));
        assert_eq!(stubbed_kernel("_Z2ckPfi"), None);
    }

    #[test]
    fn names_read_as_in_the_source() {
        assert_eq!(source_name("_ZN1n2tkIfLi2EEEvPT_S1_"), "n::tk<float, 2>");
        assert_eq!(source_name("f"), "f");
    }
}
