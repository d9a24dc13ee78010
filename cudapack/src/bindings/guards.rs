//! The page of the C++ that is linked into the library: guards and the table of kernels.

use indexmap::IndexSet;
use serde::Serialize;

use super::Library;
use super::abi::{self, Slot};
use super::c_types::{RecordView, Speller};
use crate::api::model::{Api, Function, Type};
use crate::arch::Arch;

/// About how many guards go in one file. Each takes the compiler a millisecond or two.
const GUARDS_IN_A_FILE: usize = 64;

#[derive(Serialize)]
pub struct Page {
    records: Vec<RecordView>,
    realigns: bool,
    guards: Vec<Guard>,
    /// On the first page alone.
    table: Option<Table>,
}

/// What the runtime knows about its library.
#[derive(Serialize)]
struct Table {
    architectures: Vec<String>,
    fingerprint: u64,
    kernels: Vec<Kernel>,
    layouts: IndexSet<Vec<u64>>,
}

#[derive(Default, Serialize)]
struct Guard {
    name: String,
    result: String,
    parameters: Vec<String>,
    symbol: String,
    target_result: String,
    target_parameters: Vec<String>,
    copies: Vec<Copied>,
    realigned: Vec<Realigned>,
    arguments: Vec<String>,
}

/// A struct that the guard receives by pointer and hands on by value.
#[derive(Serialize)]
struct Copied {
    index: usize,
    #[serde(rename = "type")]
    ty: String,
}

#[derive(Serialize)]
struct Realigned {
    index: usize,
    align: u64,
    writes: bool,
}

#[derive(Serialize)]
struct Kernel {
    id: u64,
    symbol: String,
    layout: usize,
}

/// A function's name chooses its page, so that adding one leaves most pages as they were.
pub fn pages(library: Library<'_>, architectures: &[Arch]) -> Vec<Page> {
    let api = library.api;
    let count = api.functions.len().div_ceil(GUARDS_IN_A_FILE).next_power_of_two();
    let mut shares = vec![Vec::new(); count];
    for function in &api.functions {
        shares[abi::hash(&function.symbol) as usize % count].push(function);
    }
    let mut table = Some(table(api, architectures));
    shares.iter().map(|functions| page(library, functions, table.take())).collect()
}

fn page(library: Library<'_>, functions: &[&Function], table: Option<Table>) -> Page {
    let api = library.api;
    let speller = &Speller::bare(api);
    let mut passed: IndexSet<_> =
        functions.iter().flat_map(|f| f.signature.types()).filter_map(Type::record).collect();
    let mut next = 0;
    while let Some(&name) = passed.get_index(next) {
        passed.extend(api.records[name].fields.iter().filter_map(|field| field.ty.record()));
        next += 1;
    }
    passed.sort_by_cached_key(|name| api.records.get_index_of(*name));
    let guards: Vec<_> =
        functions.iter().map(|function| guard(library, speller, function)).collect();
    Page {
        records: passed.iter().map(|name| speller.record(name)).collect(),
        realigns: guards.iter().any(|guard| !guard.realigned.is_empty()),
        guards,
        table,
    }
}

fn table(api: &Api, architectures: &[Arch]) -> Table {
    let mut layouts = IndexSet::new();
    let kernel = |kernel: &Function| Kernel {
        id: abi::kernel_id(api, kernel),
        symbol: kernel.symbol.clone(),
        layout: layouts.insert_full(abi::frame_offsets(api, kernel)).0,
    };
    let mut kernels: Vec<_> = api.kernels.iter().map(kernel).collect();
    kernels.sort_by_key(|kernel| kernel.id);
    let architectures = architectures.iter().map(Arch::to_string).collect();
    Table { architectures, fingerprint: abi::fingerprint(api), kernels, layouts }
}

fn guard(library: Library<'_>, speller: &Speller<'_>, function: &Function) -> Guard {
    let (api, signature) = (library.api, &function.signature);
    let passed = |ty: &Type| match ty.record() {
        Some(name) if api.records[name].indirect => format!("Indirect<{}>", speller.ty(ty)),
        _ => speller.ty(ty),
    };
    let mut guard = Guard {
        name: abi::guard_name(library, function),
        result: speller.ty(abi::guard_result(signature)),
        symbol: function.symbol.clone(),
        target_result: passed(&signature.result),
        target_parameters: signature
            .parameters
            .iter()
            .map(|parameter| passed(&parameter.ty))
            .collect(),
        ..Guard::default()
    };
    for slot in abi::slots(api, signature) {
        let ty = |index: usize| &signature.parameters[index].ty;
        guard.parameters.push(match slot {
            Slot::Value(index) => {
                guard.arguments.push(format!("p{index}"));
                format!("{} p{index}", speller.ty(ty(index)))
            }
            Slot::Address(index) => {
                guard.copies.push(Copied { index, ty: passed(ty(index)) });
                guard.arguments.push(format!("a{index}"));
                format!("const void* p{index}")
            }
            Slot::Bytes(index) => {
                let writes = matches!(
                    ty(index),
                    Type::Pointer { constant: false, .. } | Type::Reference { constant: false, .. }
                );
                guard.realigned.extend(
                    abi::over_aligned(api, ty(index)).map(|(_, align)| Realigned {
                        index,
                        align,
                        writes,
                    }),
                );
                guard.arguments[index] = format!("a{index}.address");
                format!("unsigned long bytes{index}")
            }
            Slot::Result => "void* result".into(),
            Slot::Failed => "int* failed".into(),
        });
    }
    guard
}
