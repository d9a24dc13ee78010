//! Gives everything in the API an identifier of its own, as near its name in the source as can be.

use rustc_hash::{FxHashMap, FxHashSet};

use super::model::{Api, Function, Label, Signature};

/// Identifiers in use.
#[derive(Default)]
struct Scope(FxHashSet<String>);

impl Scope {
    fn claim(&mut self, wanted: &str) -> String {
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        let free =
            [wanted.to_owned()].into_iter().chain(numbered).find(|ident| !self.0.contains(ident));
        let ident = free.unwrap_or_default();
        self.0.insert(ident.clone());
        ident
    }
}

/// C has one scope for functions, types and enumerators, so the whole API gets one.
pub(super) fn assign(api: &mut Api) {
    let mut scope = Scope::default();
    let mut functions: Vec<_> = api.functions.iter_mut().chain(&mut api.kernels).collect();
    // An unmangled function is linked by its name, so it chooses first.
    functions.sort_by_key(|function| function.symbol != function.name);
    let shared = shortest(functions.iter().map(|function| function.name.as_str()));
    let overloads = count(shared.iter().cloned());
    for (Function { symbol, name, shared_ident, label, signature }, ident) in
        functions.into_iter().zip(shared)
    {
        label.ident = if overloads[&ident] > 1 && symbol != name {
            let types: String =
                signature.parameters.iter().map(|p| format!(" {}", p.ty.words())).collect();
            scope.claim(&identifier(&format!("{ident}{types}")))
        } else {
            scope.claim(&ident)
        };
        scope.0.insert(ident.clone());
        *shared_ident = ident;
        name_parameters(signature);
    }

    let labels = (api.records.iter_mut().map(|(name, record)| (name, &mut record.label)))
        .chain(api.enums.iter_mut().map(|(name, enumeration)| (name, &mut enumeration.label)))
        .chain(api.callbacks.iter_mut().map(|(name, callback)| (name, &mut callback.label)))
        .chain(&mut api.handles)
        .chain(api.variables.iter_mut().map(|variable| (&variable.name, &mut variable.label)));
    let (names, labels): (Vec<_>, Vec<&mut Label>) =
        labels.map(|(name, label)| (name.as_str(), label)).unzip();
    for (label, ident) in labels.into_iter().zip(shortest(names.into_iter())) {
        label.ident = scope.claim(&ident);
    }

    for enumeration in api.enums.values_mut() {
        let prefixed = enumeration.scoped
            || enumeration.members.iter().any(|member| scope.0.contains(&member.name));
        for member in &mut enumeration.members {
            let prefix =
                if prefixed { format!("{}_", enumeration.label.ident) } else { String::new() };
            member.label.ident = scope.claim(&identifier(&(prefix + &member.name)));
        }
    }
    api.constants.retain(|constant| scope.0.insert(constant.label.ident.clone()));
    api.callbacks.values_mut().for_each(|callback| name_parameters(&mut callback.signature));
    for record in api.records.values_mut() {
        // A derived class's field hides its base's, so the later one keeps the name.
        let mut scope = Scope::default();
        record
            .fields
            .iter_mut()
            .rev()
            .for_each(|field| field.label.ident = scope.claim(&identifier(&field.label.ident)));
    }
}

fn name_parameters(signature: &mut Signature) {
    let mut scope = Scope::default();
    for (index, parameter) in signature.parameters.iter_mut().enumerate() {
        let wanted = if parameter.name.is_empty() {
            format!("arg{index}")
        } else {
            identifier(&parameter.name)
        };
        parameter.name = scope.claim(&wanted);
    }
}

/// Each name as an identifier, with its namespaces only where another name would give the same.
fn shortest<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let names: Vec<_> = names.map(|name| (name, identifier(unqualified(name)))).collect();
    let distinct: FxHashSet<_> = names.iter().collect();
    let uses = count(distinct.into_iter().map(|(_, short)| short.clone()));
    names
        .into_iter()
        .map(|(name, short)| if uses[&short] > 1 { identifier(name) } else { short })
        .collect()
}

fn count(idents: impl Iterator<Item = String>) -> FxHashMap<String, usize> {
    let mut counts = FxHashMap::default();
    idents.for_each(|ident| *counts.entry(ident).or_default() += 1);
    counts
}

/// `geo::fill<geo::Point>` gives `fill<geo::Point>`.
pub(super) fn unqualified(name: &str) -> &str {
    let (mut depth, mut start) = (0, 0);
    for (index, byte) in name.bytes().enumerate() {
        match byte {
            b'<' | b'(' | b'[' => depth += 1,
            b'>' | b')' | b']' => depth -= 1,
            b':' if depth == 0 => start = index + 1,
            _ => {}
        }
    }
    &name[start..]
}

/// `geo::fill<geo::Point>` gives `fill`, which is how the source spells it.
pub(super) fn spelling(name: &str) -> &str {
    unqualified(name).split(['<', '[']).next().unwrap_or(name)
}

/// `fill<float*, -2>` gives `fill_float_ptr_minus_2`.
fn identifier(name: &str) -> String {
    let spelled = name.replace('*', " ptr ").replace('-', " minus ");
    let words =
        spelled.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namespaces_appear_only_to_tell_names_apart() {
        let names = ["a::run", "b::run", "a::fill<b::P*, -2>", "a::twice", "a::twice"];
        assert_eq!(
            shortest(names.into_iter()),
            ["a_run", "b_run", "fill_b_P_ptr_minus_2", "twice", "twice"]
        );
    }
}
