//! Writes the library for a made-up API, and a caller of it in each language.

use std::fmt::Write;

use super::generate::{Api, ENUMS, Field, Kind, Parameter, Passing, Record, Scalar, Type, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    /// The library's own.
    Cpp,
    C,
    CSharp,
    Rust,
}

use Language::{C, CSharp, Cpp, Rust};

/// The fields of a packed struct are wrapped, and these work whether or not one is.
const RUST_HELPERS: &str = "use api::*;
trait Holds<T> { fn wrap(value: T) -> Self; fn peel(self) -> T; }
impl<T> Holds<T> for T { fn wrap(value: T) -> T { value } fn peel(self) -> T { self } }
impl<T: Copy> Holds<T> for cudapack::Unaligned<T> { fn wrap(value: T) -> Self { Self(value) } fn peel(self) -> T { self.0 } }
";

pub fn library(api: &Api) -> String {
    let mut out = Writer { language: Cpp, text: String::new(), variables: 0 };
    out.line(format!("#include <stdio.h>\n#include <string.h>\n{ENUMS}static int count;"));
    out.line(
        "extern \"C\" void report() { printf(\"%d calls\\n\", count); fflush(stdout); }".into(),
    );
    for record in &api.records {
        let pack = record.pack.map_or(String::new(), |pack| pack.to_string());
        out.line(format!("#pragma pack({pack})\n{};\n#pragma pack()", definition(record)));
    }
    for (index, function) in api.functions.iter().enumerate() {
        let declared = function.parameters.iter().enumerate().map(
            |(at, Parameter { passing, before, .. })| {
                let ty = out.type_of(before);
                match passing {
                    Passing::Value => format!("{ty} p{at}"),
                    Passing::ConstPointer => format!("const {ty}* p{at}"),
                    Passing::ConstReference => format!("const {ty}& p{at}"),
                    Passing::Pointer => format!("{ty}* p{at}"),
                    Passing::Reference => format!("{ty}& p{at}"),
                }
            },
        );
        let linkage = if function.mangled {
            "__attribute__((visibility(\"default\")))"
        } else {
            "extern \"C\""
        };
        let declared = declared.collect::<Vec<_>>().join(", ");
        out.line(format!(
            "{linkage} {} call{index}({declared}) {{\ncount++;",
            out.type_of(&function.result)
        ));
        for (at, Parameter { passing, before, after }) in function.parameters.iter().enumerate() {
            let place = if matches!(passing, Passing::Pointer | Passing::ConstPointer) {
                format!("(*p{at})")
            } else {
                format!("p{at}")
            };
            let label = format!("call{index} p{at}");
            if *passing != Passing::Value {
                let ty = out.type_of(before);
                out.line(format!("{{ volatile size_t a = (size_t)&{place}; if (a % alignof({ty})) puts(\"{label} is unaligned\"); }}"));
            }
            out.check(&place, before, &label);
            if let Some(after) = after {
                let value = out.build(after);
                out.line(format!("{place} = {value};"));
            }
        }
        let result = out.build(&function.result);
        out.line(format!("return {result};\n}}"));
    }
    out.text
}

fn definition(record: &Record) -> String {
    let field = |Field { name, ty, dimensions, bits, attributes }: &Field| {
        let ty = match ty {
            Type::Record(inner) if inner.anonymous => return format!("{}; ", definition(inner)),
            Type::Record(inner) => &inner.name,
            Type::Scalar(scalar) => scalar.cpp,
        };
        let dimensions: String = dimensions.iter().map(|length| format!("[{length}]")).collect();
        format!(
            "{ty} {name}{dimensions}{}{attributes}; ",
            bits.map_or(String::new(), |bits| format!(" : {bits}"))
        )
    };
    format!(
        "{}{} {}{} {{ {}}}",
        if record.union { "union" } else { "struct" },
        record.attributes,
        if record.anonymous { "" } else { &record.name },
        record.base.as_ref().map_or(String::new(), |base| format!(" : {}", base.name)),
        record.fields.iter().map(field).collect::<String>()
    )
}

pub fn caller(api: &Api, language: Language) -> String {
    let mut out = Writer { language, text: String::new(), variables: 0 };
    out.line(match language {
        CSharp => "using Demo;\nusing static Demo.Native;\nstatic class Program {".into(),
        Rust => RUST_HELPERS.into(),
        _ => "#include <stdio.h>\n#include <string.h>\n#include \"demo.h\"\n#define bool cudapack_bool".into(),
    });
    for (index, function) in api.functions.iter().enumerate() {
        out.line(match language {
            Rust => format!("#[allow(unused_mut, unused_parens)] fn test{index}() {{ unsafe {{"),
            _ => format!(
                "static void test{index}({}) {{ {{",
                if language == C { "void" } else { "" }
            ),
        });
        let pointers = function
            .parameters
            .iter()
            .filter(|p| matches!(p.passing, Passing::Pointer | Passing::ConstPointer))
            .count();
        let (mut arguments, mut written) = (Vec::new(), Vec::new());
        for (at, Parameter { passing, before, after }) in function.parameters.iter().enumerate() {
            let (ty, value) = (out.type_of(before), out.build(before));
            let by_ref = *passing == Passing::Reference
                || (*passing == Passing::Pointer && pointers <= 3 && at % 2 == 0);
            let in_array = language == CSharp
                && !by_ref
                && matches!(passing, Passing::Pointer | Passing::ConstPointer);
            let name = if in_array {
                out.variable(&format!("{ty}[]"), format!("{{ {value} }}"))
            } else {
                out.variable(&ty, value)
            };
            arguments.push(match (language, passing) {
                (CSharp, _) if by_ref => format!("ref {name}"),
                (CSharp, _) | (_, Passing::Value) => name.clone(),
                (Rust, _) => format!("&mut {name}"),
                _ => format!("&{name}"),
            });
            written.extend(after.iter().map(|after| {
                (if in_array { format!("{name}[0]") } else { name.clone() }, after, at)
            }));
        }
        let result = out.variable(
            &out.type_of(&function.result),
            format!("call{index}({})", arguments.join(", ")),
        );
        out.check(&result, &function.result, &format!("call{index} result"));
        for (place, after, at) in written {
            out.check(&place, after, &format!("call{index} p{at} afterwards"));
        }
        out.line("} }".into());
    }
    let tests: String = (0..api.functions.len()).map(|index| format!("test{index}(); ")).collect();
    out.line(match language {
        CSharp => format!("static void Main() {{ {tests}report(); }} }}"),
        Rust => format!("fn main() {{ {tests}unsafe {{ report() }} }}"),
        _ => format!("int main(void) {{ {tests}report(); return 0; }}"),
    });
    out.text
}

struct Writer {
    language: Language,
    text: String,
    variables: usize,
}

impl Writer {
    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn type_of(&self, value: &Value) -> String {
        match (value, self.language) {
            (Value::Record(record, _), _) => record.name.clone(),
            (Value::Scalar(scalar, _), CSharp) => scalar.csharp.into(),
            (Value::Scalar(scalar, _), Rust) => scalar.rust.into(),
            (Value::Scalar(scalar, _), _) => scalar.cpp.into(),
        }
    }

    fn variable(&mut self, ty: &str, value: String) -> String {
        self.variables += 1;
        let name = format!("v{}", self.variables);
        self.line(match self.language {
            Rust => format!("let mut {name}: {ty} = {value};"),
            _ if value.is_empty() => {
                format!("{ty} {name}; memset((void*)&{name}, 0, sizeof {name});")
            }
            _ => format!("{ty} {name} = {value};"),
        });
        name
    }

    fn literal(&self, scalar: &Scalar, number: i128) -> String {
        let Scalar { cpp, csharp, rust, .. } = scalar;
        let digits = match scalar.kind {
            Kind::Float => format!("{:?}", number as f64 / 8.0),
            _ => number.to_string(),
        };
        match (self.language, scalar.kind) {
            (CSharp | Rust, Kind::Bool) => (number != 0).to_string(),
            (CSharp, _) => format!("({csharp})({digits})"),
            (Rust, Kind::Enum) => format!("({rust} {{ value: {digits} }})"),
            (Rust, _) => format!("{digits}{rust}"),
            (_, Kind::Unsigned | Kind::Enum) => format!("({cpp}){digits}UL"),
            _ => format!("({cpp}){digits}"),
        }
    }

    /// Whether a field's own fields are reached as if they were the outer record's.
    fn merges(&self, field: &Field) -> bool {
        matches!(self.language, Cpp | CSharp)
            && matches!(&field.ty, Type::Record(inner) if inner.anonymous)
    }

    fn subscript(&self, field: &Field, index: usize) -> String {
        match field.dimensions[..] {
            [] => String::new(),
            [_, columns] if self.language != CSharp => {
                format!("[{}][{}]", index / columns, index % columns)
            }
            _ => format!("[{index}]"),
        }
    }

    /// Writes the statements that make `value`, and gives an expression for it.
    fn build(&mut self, value: &Value) -> String {
        let (record, fields) = match value {
            Value::Scalar(scalar, number) => return self.literal(scalar, *number),
            Value::Record(record, fields) => (record, fields),
        };
        let empty = match self.language {
            CSharp => format!("default({})", record.name),
            Rust => "Default::default()".into(),
            _ => String::new(),
        };
        let name = self.variable(&record.name, empty);
        self.fill(&name, fields);
        name
    }

    fn fill(&mut self, name: &str, fields: &[(Field, Vec<Value>)]) {
        for (field, elements) in fields {
            if let (true, [Value::Record(_, inner)]) = (self.merges(field), &elements[..]) {
                self.fill(name, inner);
                continue;
            }
            let mut values: Vec<_> = elements.iter().map(|element| self.build(element)).collect();
            if self.language != Rust {
                for (index, value) in values.iter().enumerate() {
                    self.line(format!(
                        "{name}.{}{} = {value};",
                        field.name,
                        self.subscript(field, index)
                    ));
                }
                continue;
            }
            for length in field.dimensions.iter().rev() {
                values =
                    values.chunks(*length).map(|row| format!("[{}]", row.join(", "))).collect();
            }
            self.line(match field.bits {
                Some(_) => format!("{name}.set_{}({});", field.name, values[0]),
                None => format!("{name}.{} = Holds::wrap({});", field.name, values[0]),
            });
        }
    }

    /// Writes the statements that print `label` for each scalar at `place` that is not as in `value`.
    fn check(&mut self, place: &str, value: &Value, label: &str) {
        let fields = match value {
            Value::Record(_, fields) => fields,
            Value::Scalar(scalar, number) => {
                let differs = format!("{place} != {}", self.literal(scalar, *number));
                return self.line(match self.language {
                    CSharp => format!("if ({differs}) System.Console.WriteLine(\"{label}\");"),
                    Rust => format!("if {differs} {{ println!(\"{label}\") }}"),
                    _ => format!("if (({}){differs}) puts(\"{label}\");", scalar.cpp),
                });
            }
        };
        for (field, elements) in fields {
            let element = self.type_of(&elements[0]);
            let ty =
                field.dimensions.iter().rfold(element, |ty, length| format!("[{ty}; {length}]"));
            let place = match self.language {
                _ if self.merges(field) => place.to_owned(),
                Rust if field.bits.is_some() => format!("{place}.{}()", field.name),
                Rust => self.variable(&ty, format!("Holds::peel({place}.{})", field.name)),
                _ => format!("{place}.{}", field.name),
            };
            for (index, element) in elements.iter().enumerate() {
                let subscript = self.subscript(field, index);
                self.check(
                    &format!("{place}{subscript}"),
                    element,
                    &format!("{label}.{}{subscript}", field.name),
                );
            }
        }
    }
}
