//! Makes up an API, and the values to pass through it.

use std::rc::Rc;

/// A number, `bool` or enum, as each language spells it.
#[derive(Debug)]
pub struct Scalar {
    pub cpp: &'static str,
    pub csharp: &'static str,
    pub rust: &'static str,
    pub bits: u32,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    Bool,
    /// Unsigned too.
    Enum,
}

const fn scalar(
    cpp: &'static str,
    csharp: &'static str,
    rust: &'static str,
    bits: u32,
    kind: Kind,
) -> Scalar {
    Scalar { cpp, csharp, rust, bits, kind }
}

pub const ENUMS: &str =
    "enum Small : unsigned char { SMALL };\nenum class Wide : unsigned long { One = 1 };\n";

/// Those from [`WHOLE`] on can be bit-fields.
static SCALARS: [Scalar; 13] = [
    scalar("float", "float", "f32", 32, Kind::Float),
    scalar("double", "double", "f64", 64, Kind::Float),
    scalar("int", "int", "i32", 32, Kind::Signed),
    scalar("short", "short", "i16", 16, Kind::Signed),
    scalar("unsigned char", "byte", "u8", 8, Kind::Unsigned),
    scalar("signed char", "sbyte", "i8", 8, Kind::Signed),
    scalar("unsigned short", "ushort", "u16", 16, Kind::Unsigned),
    scalar("unsigned", "uint", "u32", 32, Kind::Unsigned),
    scalar("long", "long", "i64", 64, Kind::Signed),
    scalar("unsigned long", "ulong", "u64", 64, Kind::Unsigned),
    scalar("bool", "bool", "bool", 1, Kind::Bool),
    scalar("Small", "Small", "Small", 8, Kind::Enum),
    scalar("Wide", "Wide", "Wide", 64, Kind::Enum),
];
const WHOLE: usize = 2;

/// CUDA's own: the name, which scalar, and how many.
const VECTORS: [(&str, usize, usize); 6] = [
    ("float2", 0, 2),
    ("float3", 0, 3),
    ("float4", 0, 4),
    ("double2", 1, 2),
    ("short2", 3, 2),
    ("uchar4", 4, 4),
];

#[derive(Debug, Clone)]
pub enum Type {
    Scalar(&'static Scalar),
    Record(Rc<Record>),
}

#[derive(Debug, Default)]
pub struct Record {
    pub name: String,
    pub union: bool,
    pub base: Option<Rc<Record>>,
    pub fields: Vec<Field>,
    pub attributes: String,
    pub pack: Option<u64>,
    pub anonymous: bool,
    /// How many scalars it holds.
    weight: usize,
}

#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub dimensions: Vec<usize>,
    pub bits: Option<u32>,
    pub attributes: String,
}

#[derive(Debug)]
pub enum Value {
    Scalar(&'static Scalar, i128),
    /// The fields that are set, each with its elements in row order.
    Record(Rc<Record>, Vec<(Field, Vec<Value>)>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Passing {
    Value,
    ConstPointer,
    ConstReference,
    Pointer,
    Reference,
}

pub struct Parameter {
    pub passing: Passing,
    pub before: Value,
    /// What the function writes there.
    pub after: Option<Value>,
}

pub struct Function {
    pub parameters: Vec<Parameter>,
    pub result: Value,
    /// Marked for export, without `extern "C"`.
    pub mangled: bool,
}

pub struct Api {
    pub records: Vec<Rc<Record>>,
    pub functions: Vec<Function>,
}

pub fn api(seed: u64, records: usize, functions: usize) -> Api {
    let mut generator = Generator { state: seed, names: 0, records: Vec::new() };
    for (name, scalar, count) in VECTORS {
        let fields = ["x", "y", "z", "w"][..count]
            .iter()
            .map(|name| plain(name.to_string(), Type::Scalar(&SCALARS[scalar])));
        generator.records.push(Rc::new(Record {
            name: name.into(),
            fields: fields.collect(),
            weight: count,
            ..Record::default()
        }));
    }
    for index in 0..records {
        let record = generator.record(format!("R{index}"), false);
        generator.records.push(record);
    }
    let functions = (0..functions).map(|_| generator.function()).collect();
    Api { records: generator.records.split_off(VECTORS.len()), functions }
}

fn plain(name: String, ty: Type) -> Field {
    Field { name, ty, dimensions: Vec::new(), bits: None, attributes: String::new() }
}

struct Generator {
    state: u64,
    names: usize,
    records: Vec<Rc<Record>>,
}

impl Generator {
    /// SplitMix64.
    fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn alignment(&mut self, odds: usize) -> String {
        if self.one_in(odds) {
            format!(" __attribute__((aligned({})))", 8 << self.below(3))
        } else {
            String::new()
        }
    }

    /// Floats are favoured, since small structs of them are what travels in unusual registers.
    fn scalar(&mut self) -> &'static Scalar {
        &SCALARS[if self.one_in(3) { 0 } else { self.below(SCALARS.len()) }]
    }

    fn some_record(&mut self, heaviest: usize) -> Rc<Record> {
        let light: Vec<_> =
            self.records.iter().filter(|record| record.weight <= heaviest).cloned().collect();
        light[self.below(light.len())].clone()
    }

    fn record(&mut self, name: String, anonymous: bool) -> Rc<Record> {
        let mut record = Record {
            name,
            anonymous,
            union: self.one_in(if anonymous { 2 } else { 6 }),
            ..Record::default()
        };
        if !anonymous {
            match self.below(10) {
                0 => record.attributes += " __attribute__((packed))",
                1 => record.pack = Some(1 << self.below(3)),
                _ => {}
            }
            record.attributes += &self.alignment(8);
            let base = self.some_record(4);
            let can_derive = !record.union
                && !base.union
                && base.fields.iter().all(|field| field.name.starts_with('f'));
            record.base = (can_derive && self.one_in(4)).then_some(base);
        }
        let mut has_anonymous = anonymous || record.base.is_some();
        let (most, many_bits) = (if self.one_in(2) { 3 } else { 6 }, self.one_in(5));
        for _ in 0..=self.below(most) {
            self.names += 1;
            let mut field = plain(format!("f{}", self.names), Type::Scalar(self.scalar()));
            match if many_bits && !self.one_in(4) { 0 } else { self.below(12) } {
                0 => {
                    let scalar = &SCALARS[WHOLE + self.below(SCALARS.len() - WHOLE)];
                    (field.ty, field.bits) =
                        (Type::Scalar(scalar), Some(1 + self.below(scalar.bits as usize) as u32));
                }
                1 => {
                    field.dimensions =
                        [vec![2], vec![3], vec![2, 2], vec![19]][self.below(4)].clone()
                }
                2 | 3 if !anonymous => {
                    field.ty = Type::Record(self.some_record(6));
                    field.dimensions.extend(self.one_in(4).then_some(2));
                }
                4 if !std::mem::replace(&mut has_anonymous, true) => {
                    field = plain(
                        "anonymous0".into(),
                        Type::Record(self.record(format!("{}_anonymous0", record.name), true)),
                    );
                }
                _ => field.attributes = self.alignment(20),
            }
            let each = if let Type::Record(inner) = &field.ty { inner.weight } else { 1 };
            record.weight += each * field.dimensions.iter().product::<usize>();
            record.fields.push(field);
        }
        Rc::new(record)
    }

    fn value(&mut self, ty: &Type, bits: Option<u32>) -> Value {
        match ty {
            Type::Scalar(scalar) => {
                // A float is a whole number that 24 bits hold, divided by 8.
                let unused =
                    64 - bits.unwrap_or(if scalar.kind == Kind::Float { 24 } else { scalar.bits });
                let signed = matches!(scalar.kind, Kind::Signed | Kind::Float);
                Value::Scalar(
                    scalar,
                    if signed {
                        (self.next() as i64 >> unused).into()
                    } else {
                        (self.next() >> unused).into()
                    },
                )
            }
            Type::Record(record) => {
                let lineage = std::iter::successors(Some(record), |record| record.base.as_ref());
                let mut fields: Vec<_> = lineage.flat_map(|record| &record.fields).collect();
                if record.union {
                    fields = vec![fields[self.below(fields.len())]];
                }
                let fill = |field: &Field| {
                    let elements = 0..field.dimensions.iter().product();
                    (
                        field.clone(),
                        elements.map(|_: usize| self.value(&field.ty, field.bits)).collect(),
                    )
                };
                Value::Record(record.clone(), fields.into_iter().map(fill).collect())
            }
        }
    }

    fn ty(&mut self) -> Type {
        let heaviest = if self.one_in(2) { 4 } else { usize::MAX };
        if self.one_in(3) {
            Type::Scalar(self.scalar())
        } else {
            Type::Record(self.some_record(heaviest))
        }
    }

    /// Up to nine parameters, so that some spill from the registers.
    fn function(&mut self) -> Function {
        let parameters = (0..=self.below(9)).map(|_| {
            let indirect = [
                Passing::ConstPointer,
                Passing::ConstReference,
                Passing::Pointer,
                Passing::Reference,
            ];
            let (ty, passing) =
                (self.ty(), indirect.get(self.below(12)).copied().unwrap_or(Passing::Value));
            let after = matches!(passing, Passing::Pointer | Passing::Reference)
                .then(|| self.value(&ty, None));
            Parameter { passing, before: self.value(&ty, None), after }
        });
        let (parameters, result) = (parameters.collect(), self.ty());
        Function { parameters, result: self.value(&result, None), mangled: self.one_in(5) }
    }
}
