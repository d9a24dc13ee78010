//! Macro definitions.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::Unsure;
use super::token::{Class, PASTED, SPACED, STRINGIFIED, Symbol, Tok};
use crate::Kind;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Macro {
    /// `None` for an object-like macro.
    pub parameters: Option<Vec<Symbol>>,
    pub variadic: bool,
    pub body: Arc<[Tok]>,
    /// Whether the body can be used as it is.
    pub is_plain: bool,
    /// The flags that say where it was defined.
    pub origin: u8,
}

/// The macros that the preprocessor itself computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BuiltIn {
    Line,
    File,
    Counter,
    Pragma,
    HasInclude {
        next: bool,
    },
    /// `__has_builtin` and its kin, which only the compiler can answer.
    Question,
    /// Constant for a compiler and its environment, such as `__DATE__`.
    Constant,
    Unsupported,
}

pub(super) const BUILT_INS: [(&str, BuiltIn); 19] = [
    ("__LINE__", BuiltIn::Line),
    ("__FILE__", BuiltIn::File),
    ("__COUNTER__", BuiltIn::Counter),
    ("_Pragma", BuiltIn::Pragma),
    ("__has_include", BuiltIn::HasInclude { next: false }),
    ("__has_include_next", BuiltIn::HasInclude { next: true }),
    ("__has_builtin", BuiltIn::Question),
    ("__has_attribute", BuiltIn::Question),
    ("__has_cpp_attribute", BuiltIn::Question),
    ("__has_c_attribute", BuiltIn::Question),
    ("__has_feature", BuiltIn::Question),
    ("__has_extension", BuiltIn::Question),
    ("__DATE__", BuiltIn::Constant),
    ("__TIME__", BuiltIn::Constant),
    ("__TIMESTAMP__", BuiltIn::Unsupported),
    ("__FILE_NAME__", BuiltIn::Unsupported),
    ("__BASE_FILE__", BuiltIn::Unsupported),
    ("__INCLUDE_LEVEL__", BuiltIn::Unsupported),
    ("__has_embed", BuiltIn::Unsupported),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Meaning {
    #[default]
    Undefined,
    Macro(MacroId),
    BuiltIn(BuiltIn),
}

/// Equal definitions have one id, wherever they stand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct MacroId(u32);

/// Every definition that has been read.
#[derive(Default)]
pub(super) struct Macros(IndexSet<Arc<Macro>, FxBuildHasher>);

impl Macros {
    pub fn intern(&mut self, definition: Macro) -> MacroId {
        MacroId(self.0.insert_full(Arc::new(definition)).0 as u32)
    }

    pub fn get(&self, id: MacroId) -> &Arc<Macro> {
        &self.0[id.0 as usize]
    }
}

const MALFORMED: Unsure = Unsure("a malformed #define");

impl Macro {
    /// Reads the tokens after a macro's name.
    pub fn parse(mut tokens: &[Tok], origin: u8) -> Result<Self, Unsure> {
        let (mut parameters, mut variadic) = (None, false);
        if let [open, rest @ ..] = tokens
            && open.is(Symbol::OPEN)
            && !open.has(SPACED)
        {
            let close = rest.iter().position(|token| token.is(Symbol::CLOSE)).ok_or(MALFORMED)?;
            let mut names = Vec::new();
            for parameter in
                rest[..close].split(|token| token.is(Symbol::COMMA)).filter(|_| close > 0)
            {
                let ends_list = parameter.last().is_some_and(|last| last.is(Symbol::ELLIPSIS));
                names.push(match &parameter[..parameter.len() - usize::from(ends_list)] {
                    [name] if !variadic && name.is_kind(Kind::Identifier) => name.symbol,
                    [] if !variadic && ends_list => Symbol::VA_ARGS,
                    _ => return Err(MALFORMED),
                });
                variadic = ends_list;
            }
            (parameters, tokens) = (Some(names), &rest[close + 1..]);
        }
        let body = read_body(tokens, parameters.as_deref(), origin).ok_or(MALFORMED)?;
        let is_plain = body.iter().all(|token| {
            !token.has(PASTED) && token.class != Class::Parameter && !token.is(Symbol::VA_OPT)
        });
        Ok(Self { parameters, variadic, body: body.into(), is_plain, origin })
    }

    /// Whether defining one over the other passes without a warning.
    pub fn same_as(&self, other: &Self) -> bool {
        let spelling = |token: &Tok| {
            (token.symbol, token.class, token.flags & (SPACED | STRINGIFIED | PASTED))
        };
        self.parameters == other.parameters
            && self.body.iter().map(spelling).eq(other.body.iter().map(spelling))
    }
}

/// Marks the parameters, and turns `#` and `##` into flags on their operands.
fn read_body(tokens: &[Tok], parameters: Option<&[Symbol]>, origin: u8) -> Option<Vec<Tok>> {
    let resolve = |token: &Tok| {
        // Each expansion gives them its own place.
        let token = Tok { flags: token.flags | origin, line: 0, column: 0, ..*token };
        match parameters.and_then(|names| names.iter().position(|name| *name == token.symbol)) {
            Some(index) => Tok { class: Class::Parameter, symbol: Symbol(index as u32), ..token },
            None => token,
        }
    };
    let mut body: Vec<Tok> = Vec::with_capacity(tokens.len());
    let mut tokens = tokens.iter().map(resolve);
    while let Some(token) = tokens.next() {
        if token.is(Symbol::PASTE) {
            body.last_mut()?.flags |= PASTED;
        } else if token.is(Symbol::HASH) && parameters.is_some() {
            let operand = tokens
                .next()
                .filter(|next| next.class == Class::Parameter || next.is(Symbol::VA_OPT))?;
            body.push(Tok { flags: token.flags | STRINGIFIED, ..operand });
        } else {
            body.push(token);
        }
    }
    if let Some(first) = body.first_mut() {
        first.flags &= !SPACED;
    }
    body.last().is_none_or(|last| !last.has(PASTED)).then_some(body)
}
