//! Reads the macros, constant variables and enums of headers, which no object records.
//!
//! Nothing here knows which way a `#if` went, so whatever depends on one is left out.

use rustc_hash::FxHashMap;

use super::expression::{LONGEST, evaluate, float, int, narrowest, real, wrap};
use super::file::{File, Item};
use super::lexer::{Class, Token};
use crate::api::model::{Constant, Enum, Enumerator, Label, Type, Value};

/// What one header declares.
#[derive(Default)]
pub struct Found {
    pub constants: Vec<Constant>,
    pub enums: Vec<(String, Enum)>,
}

/// The names that expressions may use. `None` marks one that has no single, certain meaning.
#[derive(Default)]
pub struct Environment<'f, 'a> {
    macros: FxHashMap<&'a str, Option<&'f [Token<'a>]>>,
    values: FxHashMap<&'a str, Option<Value>>,
}

impl<'f, 'a> Environment<'f, 'a> {
    /// Learns a file's macros. Every file's must be known before any is [read](Self::read).
    pub fn learn(&mut self, file: &'f File<'a>) {
        let certain = certain(file);
        for (at, directive) in file.directives() {
            if let [verb, name, body @ ..] = directive
                && matches!(verb.text, "define" | "undef")
            {
                let has_parameters =
                    body.first().is_some_and(|next| next.text == "(" && !next.spaced);
                let body =
                    Some(body).filter(|_| certain[at] && verb.text == "define" && !has_parameters);
                self.macros.entry(name.text).and_modify(|old| *old = None).or_insert(body);
            }
        }
    }

    pub fn read(&mut self, file: &'f File<'a>) -> Found {
        let (certain, mut found) = (certain(file), Found::default());
        for (at, token) in file.tokens.iter().enumerate().filter(|&(at, _)| file.outermost[at]) {
            if !matches!(token.text, "enum" | "const" | "constexpr") {
                continue;
            }
            let length = file.tokens[at..].iter().take_while(|token| token.text != ";").count();
            let statement = &file.tokens[at..at + length];
            if !certain[at] || statement.iter().any(|token| token.class == Class::Directive) {
                continue;
            } else if token.text == "enum" {
                self.enumeration(file, at, statement, &mut found);
            } else if at == file.start(at, Item::Statement)
                || matches!(file.tokens[at - 1].text, "static" | "inline")
            {
                found.constants.extend(self.variable(file, at, statement));
            }
        }
        for (at, directive) in file.directives() {
            if let [verb, name, ..] = directive
                && verb.text == "define"
                && name.class == Class::Word
                && !name.text.starts_with('_')
                && !is_guard(file, at)
                && let Some(value) = self.evaluate(&directive[1..2])
            {
                found
                    .constants
                    .push(Constant { label: label(file, at + 2, Item::Statement), value });
            }
        }
        found
    }

    fn evaluate(&self, tokens: &[Token<'a>]) -> Option<Value> {
        let (mut pending, mut expanded): (Vec<_>, _) =
            (tokens.iter().rev().copied().collect(), Vec::new());
        // The limit also ends a macro that mentions itself.
        for _ in 0..4 * LONGEST {
            let Some(token) = pending.pop() else {
                return evaluate(&expanded, &|name| self.values.get(name)?.clone());
            };
            match self.macros.get(token.text) {
                Some(body) => {
                    pending.extend(body.filter(|body| body.len() <= LONGEST)?.iter().rev())
                }
                None => expanded.push(token),
            }
        }
        None
    }

    fn define(&mut self, name: &'a str, value: Option<Value>) {
        self.values.entry(name).and_modify(|old| *old = None).or_insert(value);
    }

    /// `constexpr int N = 4;`, from its first qualifier.
    fn variable(
        &mut self,
        file: &File<'a>,
        at: usize,
        statement: &[Token<'a>],
    ) -> Option<Constant> {
        let equals = statement
            .iter()
            .take_while(|token| token.text != "(")
            .position(|token| token.text == "=")?;
        let (name, words) =
            statement[..equals].split_last().filter(|(name, _)| name.class == Class::Word)?;
        let value = self.evaluate(&statement[equals + 1..]).and_then(|value| {
            match (arithmetic_type(words), value) {
                (Some(Type::Int { bytes, signed }), Value::Int { value, .. }) => {
                    Some(int(value, bytes, signed))
                }
                (Some(Type::Float { bytes }), value) => float(real(&value, bytes)?, bytes),
                (Some(Type::Bool), value @ Value::Bool(_)) | (_, value @ Value::Text(_)) => {
                    Some(value)
                }
                (_, value) => words.iter().any(|word| word.text == "auto").then_some(value),
            }
        });
        self.define(name.text, value.clone());
        Some(Constant { label: label(file, at + equals - 1, Item::Statement), value: value? })
    }

    /// An enum's definition, from the word `enum`. The members of an anonymous one are constants.
    fn enumeration(
        &mut self,
        file: &File<'a>,
        at: usize,
        statement: &[Token<'a>],
        found: &mut Found,
    ) -> Option<()> {
        let position = |text| statement.iter().position(|token| token.text == text);
        let (open, close) = (position("{")?, position("}")?);
        let scoped = matches!(statement.get(1)?.text, "class" | "struct");
        let mut head =
            statement.get(1 + usize::from(scoped)..open)?.splitn(2, |token| token.text == ":");
        let name = match (head.next()?, &statement[close + 1..]) {
            ([name], [] | [_]) | ([], [name]) if name.class == Class::Word => Some(name.text),
            ([], []) => None,
            _ => return None,
        };
        let fixed = match head.next() {
            Some(words) => Some(arithmetic_type(words)?),
            None => scoped.then_some(Type::Int { bytes: 4, signed: true }),
        };

        let (mut members, mut next, mut index) = (Vec::new(), 0, at + open + 1);
        // Inside the braces the members hide any other use of their names.
        let mut hidden = Vec::new();
        let mut read_members = || {
            for member in statement
                .get(open + 1..close)?
                .split(|token| token.text == ",")
                .filter(|m| !m.is_empty())
            {
                let known = match member {
                    [name, ..] if name.class != Class::Word => return None,
                    [name] if !self.macros.contains_key(name.text) => narrowest(next, |_, _| true)?,
                    [_, equals, expression @ ..] if equals.text == "=" => {
                        self.evaluate(expression)?
                    }
                    _ => return None,
                };
                let Value::Int { value, .. } = known else { return None };
                let typed = if let Some(Type::Int { bytes, signed }) = fixed {
                    int(value, bytes, signed)
                } else {
                    known
                };
                hidden.push((member[0].text, self.values.insert(member[0].text, Some(typed))));
                members.push((member[0].text, label(file, index, Item::Enumerator), value));
                (next, index) = (value + 1, index + member.len() + 1);
            }
            Some(())
        };
        let complete = read_members();
        for (name, outside) in hidden.into_iter().rev() {
            match outside {
                Some(value) => self.values.insert(name, value),
                None => self.values.remove(name),
            };
        }
        complete?;

        let signed = members.iter().any(|&(_, _, value)| value < 0);
        let fits = |bytes, signed| {
            members.iter().all(|&(_, _, value)| wrap(value, bytes, signed) == value)
        };
        let underlying = fixed
            .clone()
            .unwrap_or(Type::Int { bytes: if fits(4, signed) { 4 } else { 8 }, signed });
        let Type::Int { bytes, signed } = underlying else { return None };
        let promoted = if fixed.is_none() && fits(4, true) { (4, true) } else { (bytes, signed) };
        for (member, label, value) in members.iter().filter(|_| !scoped) {
            let value = int(*value, promoted.0, promoted.1);
            self.define(member, Some(value.clone()));
            found
                .constants
                .extend(name.is_none().then(|| Constant { label: label.clone(), value }));
        }
        let members = members.into_iter().map(|(name, label, value)| Enumerator {
            name: name.to_owned(),
            label,
            value,
        });
        let label = label(file, at, Item::Statement);
        found.enums.push((
            name?.to_owned(),
            Enum { label, underlying, scoped, members: members.collect() },
        ));
        Some(())
    }
}

fn label(file: &File<'_>, at: usize, item: Item) -> Label {
    Label { ident: file.tokens[at].text.to_owned(), doc: file.doc(at, item), place: None }
}

/// The type that these words spell, if it is a number or `bool`.
fn arithmetic_type(words: &[Token<'_>]) -> Option<Type> {
    let ignored =
        |word: &&str| matches!(*word, "const" | "constexpr" | "static" | "inline" | "std" | "::");
    let words: Vec<_> =
        words.iter().map(|token| token.text).filter(|word| !ignored(word)).collect();
    let signed = !words.iter().any(|word| word.starts_with('u') || *word == "size_t");
    let core: Vec<_> = words
        .iter()
        .copied()
        .filter(|word| !matches!(*word, "signed" | "unsigned" | "int"))
        .collect();
    let bytes = match core[..] {
        ["bool"] => return Some(Type::Bool),
        ["float"] => return Some(Type::Float { bytes: 4 }),
        ["double"] => return Some(Type::Float { bytes: 8 }),
        ["char" | "int8_t" | "uint8_t"] => 1,
        ["short" | "int16_t" | "uint16_t"] => 2,
        [] | ["int32_t" | "uint32_t"] if !words.is_empty() => 4,
        ["long" | "int64_t" | "uint64_t" | "size_t" | "ptrdiff_t"] | ["long", "long"] => 8,
        _ => return None,
    };
    Some(Type::Int { bytes, signed })
}

/// Whether the `#define` at `at` is that of an include guard: `#ifndef X`, `#define X`, and then
/// something other than the `#endif` that would make it a default value.
fn is_guard(file: &File<'_>, at: usize) -> bool {
    let mut directives = file
        .directives()
        .filter(|(_, words)| words.first().is_some_and(|verb| verb.text != "pragma"));
    let (Some((_, test)), Some((start, [_, name, body @ ..])), Some((end, _))) =
        (directives.next(), directives.next(), directives.next())
    else {
        return false;
    };
    let closes_at_once = end == at + body.len() + 4 && file.tokens[end + 1].text == "endif";
    start == at
        && !closes_at_once
        && matches!(test, [verb, rest @ ..] if (verb.text == "ifndef" || rest.first().is_some_and(|not| not.text == "!"))
            && rest.iter().any(|token| token.text == name.text))
}

/// For each token, whether every compile of the file sees it.
fn certain(file: &File<'_>) -> Vec<bool> {
    let (mut certain, mut open) = (Vec::with_capacity(file.tokens.len()), Vec::new());
    for (at, directive) in file.directives() {
        certain.resize(at + 1, !open.contains(&false));
        match directive.iter().map(|token| token.text).collect::<Vec<_>>()[..] {
            ["ifdef", "__cplusplus" | "__CUDACC__"] => open.push(true),
            ["if" | "ifdef" | "ifndef", ..] => open.push(is_guard(file, at + directive.len() + 2)),
            ["else" | "elif" | "elifdef" | "elifndef", ..] => {
                open.last_mut().into_iter().for_each(|last| *last = false)
            }
            ["endif", ..] => drop(open.pop()),
            _ => {}
        }
    }
    certain.resize(file.tokens.len(), !open.contains(&false));
    certain
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::api::source::file::parameter_names;

    fn read(text: &str) -> Found {
        let (file, mut environment) = (File::parse(text), Environment::default());
        environment.learn(&file);
        environment.read(&file)
    }

    #[test]
    fn only_certain_values_are_read() {
        let found = read(
            "#ifndef H\n#define H 1\n#define SUM 1 + 2\n#define PRODUCT SUM * 3\n#define TWICE(x) x * 2\n\
             #ifndef TILE\n#define TILE 16\n#endif\n#define AREA (TILE * TILE)\n#define LOOP LOOP\n\
             namespace a { static constexpr unsigned char BYTE = 255 + 2; const float HALF = 1; }\n\
             struct S { static const int INNER = 1; };\nvoid f(const int n = 4);\n\
             enum { FIRST = PRODUCT, SECOND };\nenum class Mode : short { Off = -1, On, Both = On + 2 };\n#endif\n",
        );
        let values: Vec<_> =
            found.constants.iter().map(|c| (c.label.ident.as_str(), c.value.clone())).collect();
        let plain = |value| int(value, 4, true);
        let half = Value::Float { value: 1.0, bytes: 4 };
        assert_eq!(
            values,
            [
                ("BYTE", int(1, 1, false)),
                ("HALF", half),
                ("FIRST", plain(7)),
                ("SECOND", plain(8)),
                ("SUM", plain(3)),
                ("PRODUCT", plain(7))
            ]
        );
        let (name, mode) = &found.enums[0];
        assert_eq!(
            (name.as_str(), &mode.underlying),
            ("Mode", &Type::Int { bytes: 2, signed: true })
        );
        assert_eq!(mode.members.iter().map(|member| member.value).collect::<Vec<_>>(), [-1, 0, 2]);
    }

    #[test]
    fn only_words_name_constants_and_a_scoped_member_hides_nothing_afterwards() {
        let found = read(
            "#define 1 2\nconst auto * = 3;\nenum { 4 = 5 };\nenum 6 {};\n\
             const int A = 7;\nenum class E { A, B };\nconst int C = A;\nconst int D = B;",
        );
        let values = found.constants.into_iter().map(|c| (c.label.ident, c.value));
        assert!(values.eq(["A", "C"].map(|name| (name.to_owned(), int(7, 4, true)))));
        assert_eq!(found.enums.len(), 1);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_is_read_and_every_value_fits_its_type(
            pieces in prop::collection::vec(
                "#define A |#if|#ifndef A|#endif|enum |const int |[AB] |0x?[0-9]{0,20}u?|<<|/\\*|//|R\"|é|[-+*/%~(){},;:=\"'\\\\\n]", 0..60)
        ) {
            let text = pieces.concat();
            parameter_names(&File::parse(&text).tokens);
            for constant in read(&text).constants {
                if let Value::Int { value, bytes, signed } = constant.value {
                    prop_assert_eq!(wrap(value, bytes, signed), value);
                }
            }
        }
    }
}
