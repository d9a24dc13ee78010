//! Builds the model from the objects' summaries and the project's sources.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::model::{Api, Function, Label, Record, Type, Unbound, Variable};
use super::names::{self, spelling};
use super::resolve::{Resolver, types_mut};
use super::source::{Item, Read, Sources, Texts};
use super::{Definition, Exports, Kind, ObjectSummary};
use crate::manifest::Project;

/// The model of `exports`. Headers under `foreign` belong to the toolchain and are not read.
pub fn describe(
    project: &Project,
    foreign: &[PathBuf],
    read: Read<'_>,
    objects: &[ObjectSummary],
    exports: &Exports,
) -> Api {
    let prototypes: BTreeMap<_, _> = objects.iter().flat_map(|object| &object.prototypes).collect();
    let exported =
        || exports.definitions.iter().filter_map(|d| Some((d, *prototypes.get(&d.symbol)?)));
    let candidates = || {
        objects.iter().flat_map(|o| &o.variables).filter(|v| exports.variables.contains(&v.name))
    };
    let places = exported()
        .map(|(_, prototype)| &prototype.place)
        .chain(candidates().map(|v| &v.label.place));
    let texts = Texts::load(project, foreign, read, places.flatten());
    let sources = Sources::parse(&texts);

    // What a signature takes by value, or a kernel reads, the caller has to be able to fill in.
    let mut open = BTreeSet::new();
    for (definition, prototype) in exported() {
        open.extend(prototype.signature.iter().flat_map(|s| s.types()).filter_map(|ty| match ty {
            Type::Pointer { to, .. } if definition.kind == Kind::Kernel => to.record(),
            _ => ty.record(),
        }));
    }
    let contained = objects.iter().flat_map(ObjectSummary::contained_records);
    open.extend(contained.chain(candidates().filter_map(|variable| variable.ty.record())));
    let resolver = Resolver::new(objects, |name, Record { label, .. }| {
        !open.contains(name)
            && label
                .place
                .as_ref()
                .is_some_and(|place| sources.keeps_private(spelling(name), place))
    });

    let mut unbound = Vec::new();
    let mut refuse = |name: &str, reason| unbound.push(Unbound { name: name.to_owned(), reason });
    let (mut functions, mut kernels) = (Vec::new(), Vec::new());
    for definition @ Definition { symbol, name, kind } in &exports.definitions {
        let function = prototypes
            .get(symbol)
            .ok_or("the host compiler did not describe it; remove any `-g0` or `-g1`".to_owned())
            .and_then(|found| {
                let function = Function {
                    symbol: symbol.clone(),
                    name: name.clone(),
                    shared_ident: String::new(),
                    label: Label::at(found.place.clone()),
                    signature: found.signature.clone()?,
                };
                check(&resolver, definition, sources.complete(function))
            });
        match function {
            Ok(function) if *kind == Kind::Kernel => kernels.push(function),
            Ok(function) => functions.push(function),
            Err(reason) => refuse(name, reason),
        }
    }
    let on_device = candidates().filter(|v| sources.is_device_variable(v)).cloned().collect();
    let mut variables = bindable(on_device, &resolver, refuse);

    for list in [&mut functions, &mut kernels] {
        list.sort_by(|a, b| a.name.cmp(&b.name));
    }
    let signatures = functions
        .iter_mut()
        .chain(&mut kernels)
        .flat_map(|function| types_mut(&mut function.signature));
    let types =
        resolver.gather(signatures.chain(variables.iter_mut().map(|variable| &mut variable.ty)));
    let mut api = Api { functions, kernels, variables, unbound, ..types };
    document(&mut api, &sources);
    sources.add_constants(&mut api);
    names::assign(&mut api);
    api
}

/// The device variables that can be bound, by name. The others go to `refuse`, with the reason.
fn bindable(
    mut variables: Vec<Variable>,
    resolver: &Resolver,
    mut refuse: impl FnMut(&str, String),
) -> Vec<Variable> {
    variables.sort_by(|a, b| a.name.cmp(&b.name));
    let check = |copies: &[Variable]| {
        let fault =
            (copies.len() > 1).then(|| "several files each have their own copy of it".to_owned());
        match fault.or_else(|| resolver.value_fault(&copies[0].ty)) {
            Some(reason) => refuse(&copies[0].name, reason),
            None => return Some(copies[0].clone()),
        }
        None
    };
    variables.chunk_by(|a, b| a.symbol == b.symbol).filter_map(check).collect()
}

fn check(
    resolver: &Resolver,
    definition: &Definition,
    function: Function,
) -> Result<Function, String> {
    let operator = spelling(&function.name).strip_prefix("operator");
    if operator.is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        && function.symbol != function.name
    {
        return Err("it is an operator".into());
    }
    resolver
        .signature_fault(&function.signature, definition.kind == Kind::Kernel)
        .map_or(Ok(function), Err)
}

/// Copies the comments of types, their members and variables.
fn document(api: &mut Api, sources: &Sources<'_>) {
    let document = |label: &mut Label, name: &str, item| {
        label.doc = label
            .place
            .as_ref()
            .map(|place| sources.doc(place, spelling(name), item))
            .unwrap_or_default();
    };
    for (name, record) in &mut api.records {
        document(&mut record.label, name, Item::Statement);
        for field in &mut record.fields {
            let name = field.label.ident.clone();
            document(&mut field.label, &name, Item::Statement);
        }
    }
    for (name, enumeration) in &mut api.enums {
        document(&mut enumeration.label, name, Item::Statement);
        for member in &mut enumeration.members {
            member.label.place.clone_from(&enumeration.label.place);
            document(&mut member.label, &member.name, Item::Enumerator);
        }
    }
    for (name, callback) in &mut api.callbacks {
        document(&mut callback.label, name, Item::Statement);
        sources.name_parameters(spelling(name), callback);
    }
    api.variables
        .iter_mut()
        .for_each(|variable| document(&mut variable.label, &variable.name, Item::Statement));
}
