//! Reads as much of one declaration as it takes to know where it ends and what it declares.

use std::ops::Range;

use super::text::{Class, Text};

/// What kind of thing a declaration declares.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Entity {
    /// Not understood, or needed whatever it is: a using-directive, say.
    #[default]
    Unknown,
    /// A class or an enumeration.
    Class,
    /// A typedef, an alias or a concept.
    Alias,
    /// A using-declaration.
    Import,
    Function,
    Operator,
    Variable,
    Assertion,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Head {
    pub end: usize,
    pub entity: Entity,
    /// The tokens that are the declared names, and those that qualify them.
    pub names: Vec<usize>,
    pub qualifiers: Vec<usize>,
    /// What lies between the angles of `template <...>`. Empty for an explicit specialization.
    pub template: Option<Range<usize>>,
    /// The template arguments after the declared name.
    pub arguments: Option<Range<usize>>,
    pub parameters: Option<Range<usize>>,
    pub body: Option<Range<usize>>,
    /// What lies between the braces of a class.
    pub members: Option<Range<usize>>,
    pub is: Specifiers,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Specifiers {
    pub typedef: bool,
    pub external: bool,
    /// `inline` or `static`: it need not be emitted.
    pub discardable: bool,
    pub constexpr: bool,
    pub deduced: bool,
    pub initialized: bool,
    pub instantiation: bool,
    pub kernel: bool,
    /// `__device__`, or in one of the GPU's memories.
    pub device: bool,
    /// It has an effect even if nothing refers to it.
    pub rooted: bool,
}

impl Head {
    /// Whether it is a template, and not a full specialization or an instantiation.
    pub fn is_template(&self) -> bool {
        self.template.as_ref().is_some_and(|parameters| !parameters.is_empty())
    }

    /// Reads the declaration that starts at `start`.
    pub fn read(text: &Text, start: usize) -> Self {
        let mut reader = Reader {
            text,
            at: start,
            head: Self::default(),
            path: Vec::new(),
            in_initializers: false,
        };
        match reader.declaration() {
            Some(()) => Self { end: reader.at, ..reader.head },
            None => Self { end: end_of_unknown(text, start), ..Self::default() },
        }
    }
}

/// Errs on the long side: all that it takes in is kept.
fn end_of_unknown(text: &Text, mut index: usize) -> usize {
    loop {
        let (token, next) = (text.at(index), text.after(index));
        let ends = match (token, text.at(next)) {
            (b";", _) | (_, b"}" | b"") => true,
            (b"{", following) => {
                matches!(following, b"template" | b"namespace" | b"extern" | b"using")
            }
            _ => false,
        };
        if ends {
            return next;
        }
        index = next;
    }
}

struct Reader<'a> {
    text: &'a Text<'a>,
    at: usize,
    head: Head,
    /// The last qualified name that was read.
    path: Vec<usize>,
    in_initializers: bool,
}

impl Reader<'_> {
    fn token(&self) -> &[u8] {
        self.text.at(self.at)
    }

    fn eat(&mut self, token: &[u8]) -> bool {
        let is_next = self.token() == token;
        self.at = if is_next { self.text.after(self.at) } else { self.at };
        is_next
    }

    /// Passes `<...>` if it is next, and returns what is inside.
    fn angles(&mut self) -> Option<Option<Range<usize>>> {
        if self.token() != b"<" {
            return Some(None);
        }
        let inside = self.at + 1;
        self.at = self.text.after_angles(self.at)?;
        // A `>>` closes the last argument as well.
        Some(Some(inside..self.at - usize::from(self.text.before(self.at, 1) == b">")))
    }

    fn finish(&mut self, entity: Entity) -> Option<()> {
        self.head.entity = entity;
        while !self.eat(b";") {
            (!matches!(self.token(), b"}" | b"")).then_some(())?;
            self.at = self.text.after(self.at);
        }
        Some(())
    }

    fn declaration(&mut self) -> Option<()> {
        loop {
            if self.attribute() {
                continue;
            }
            let (token, is_declarator) = (self.text.at(self.at), self.head.parameters.is_none());
            let starts_body = !is_declarator && !self.is_member_initializer();
            let is = &mut self.head.is;
            match token {
                b"typedef" => is.typedef = true,
                b"extern" => is.external = true,
                b"inline" | b"__inline" | b"__inline__" | b"static" => is.discardable = true,
                b"constexpr" | b"consteval" => is.constexpr = true,
                b"auto" => is.deduced = true,
                b":" => self.in_initializers = true,
                b"template" if self.text.at(self.at + 1) != b"<" => {
                    is.instantiation |= self.text.before(self.at, 1) != b"::"
                }
                b"}" | b"" | b"try" | b"namespace" | b"friend" => return None,
                b"static_assert" | b"_Static_assert" => return self.finish(Entity::Assertion),
                b"using" => return self.using(),
                b"concept" => {
                    self.head.names.push(self.at + 1);
                    return self.finish(Entity::Alias);
                }
                b";" | b"=" => return self.end_of_declarators(),
                b"{" if starts_body => return self.body(),
                b"{" if is_declarator => is.initialized = true,
                b"," if !self.in_initializers => {
                    self.declare()?;
                    self.head.is.rooted |=
                        !self.head.is.typedef && (is_declarator || !self.head.is.external);
                    self.head.parameters = None;
                }
                _ => {
                    self.other(token, is_declarator)?;
                    continue;
                }
            }
            self.at = self.text.after(self.at);
        }
    }

    fn other(&mut self, token: &[u8], is_declarator: bool) -> Option<()> {
        match token {
            b"template" => {
                self.at += 1;
                let parameters = self.angles()?;
                self.head.template =
                    self.head.template.take().filter(|outer| !outer.is_empty()).or(parameters);
            }
            b"requires" => self.constraint()?,
            b"class" | b"struct" | b"union" | b"enum" if is_declarator => self.class()?,
            b"operator" if is_declarator => self.operator()?,
            b"(" if is_declarator => self.parenthesis()?,
            _ if self.text.name(self.at).is_some() && !is_type_keyword(token) => {
                let before = self.text.before(
                    self.at,
                    1 + usize::from(matches!(self.text.before(self.at, 1), b"~" | b"template")),
                );
                if is_declarator {
                    self.path.truncate(if before == b"::" { usize::MAX } else { 0 });
                    self.path.push(self.at);
                }
                self.at += 1;
                let arguments = self.angles()?;
                self.head.arguments =
                    if is_declarator { arguments } else { self.head.arguments.take() };
            }
            _ => {
                self.path.truncate(if is_declarator && !matches!(token, b"::" | b"~" | b"[") {
                    0
                } else {
                    usize::MAX
                });
                self.at = self.text.after(self.at);
            }
        }
        Some(())
    }

    /// Passes an attribute, a pragma, or a keyword with an operand.
    fn attribute(&mut self) -> bool {
        let group = match (self.token(), self.text.at(self.at + 1)) {
            (b"[", b"[") => self.at,
            (b"__attribute__" | b"__attribute", b"(") => self.at + 1,
            (
                b"alignas" | b"_Alignas" | b"decltype" | b"__decltype" | b"typeof" | b"__typeof"
                | b"__typeof__" | b"noexcept" | b"throw" | b"explicit" | b"asm" | b"__asm"
                | b"__asm__",
                b"(",
            ) => {
                self.head.is.deduced |= self.text.at(self.at + 2) == b"auto";
                self.at = self.text.after(self.at + 1);
                return true;
            }
            _ if self.text.class(self.at) == Class::Pragma => self.at,
            _ => return false,
        };
        self.at = self.text.after(group);
        for word in (group..self.at).map(|index| self.text.at(index)) {
            let is = &mut self.head.is;
            match word.strip_prefix(b"__").and_then(|word| word.strip_suffix(b"__")).unwrap_or(word)
            {
                b"global" => is.kernel = true,
                b"device" | b"constant" | b"managed" | b"shared" => is.device = true,
                b"constructor" | b"destructor" | b"used" | b"retain" | b"alias" | b"ifunc"
                | b"section" => is.rooted = true,
                _ => {}
            }
        }
        true
    }

    /// Passes a name such as `::a::b<c>::d`, and returns its identifiers.
    fn qualified_name(&mut self) -> Option<Vec<usize>> {
        let mut path = Vec::new();
        self.eat(b"::");
        while self.text.name(self.at).is_some() && self.token() != b"operator" {
            if self.eat(b"template") {
                self.text.name(self.at)?;
            }
            path.push(self.at);
            self.at += 1;
            self.head.arguments = self.angles()?;
            if !self.eat(b"::") {
                break;
            }
        }
        Some(path)
    }

    fn using(&mut self) -> Option<()> {
        self.at += 1;
        if matches!(self.token(), b"namespace" | b"enum") {
            return self.finish(Entity::Unknown);
        }
        self.eat(b"typename");
        let path = self.qualified_name()?;
        while self.attribute() {}
        self.head.names.extend(path.last());
        self.finish(match self.token() {
            b"=" => Entity::Alias,
            b";" => Entity::Import,
            _ => Entity::Unknown,
        })
    }

    fn constraint(&mut self) -> Option<()> {
        let arguments = self.head.arguments.take();
        self.at += 1;
        loop {
            if self.eat(b"requires") {
                self.eat(b"(");
                self.eat(b"{").then_some(())?;
            } else if !self.eat(b"(") {
                let path = self.qualified_name()?;
                let is_trait =
                    self.text.at(*path.last()?).starts_with(b"__") && self.head.arguments.is_none();
                _ = is_trait && self.eat(b"(");
            }
            if ![&b"&&"[..], b"||", b"and", b"or"].iter().any(|joiner| self.eat(joiner)) {
                self.head.arguments = arguments;
                return Some(());
            }
        }
    }

    fn class(&mut self) -> Option<()> {
        let is_enum = self.token() == b"enum";
        self.at += 1;
        let is_scoped = is_enum && (self.eat(b"class") || self.eat(b"struct"));
        while self.attribute() {}
        self.path = self.qualified_name()?;
        _ = self.eat(b"final") || self.eat(b"__final");
        if self.eat(b":") {
            while !matches!(self.token(), b"{" | b";" | b"}" | b"") {
                self.at = self.text.after(self.at);
                self.angles()?;
            }
        }
        if !matches!(self.token(), b"{" | b";") {
            // It only names a type. In a typedef, that may be the type's first declaration.
            self.head.names.extend(self.path.pop().filter(|_| self.head.is.typedef));
            self.path.clear();
            return Some(());
        }
        self.head.entity = Entity::Class;
        _ = self.declare();
        if is_enum && !is_scoped && self.token() == b"{" {
            let follows_comma = |index: &usize| {
                matches!(self.text.before(*index, 1), b"{" | b",")
                    || self.text.class(index - 1) == Class::Pragma
            };
            let inside = self.at + 1..self.text.after(self.at) - 1;
            self.head.names.extend(
                inside.filter(follows_comma).filter(|index| self.text.name(*index).is_some()),
            );
        }
        let inside = self.at + 1;
        self.head.members = (self.eat(b"{") && !is_enum).then(|| inside..self.at - 1);
        Some(())
    }

    fn operator(&mut self) -> Option<()> {
        self.path.truncate(if self.text.before(self.at, 1) == b"::" { usize::MAX } else { 0 });
        self.head.qualifiers.append(&mut self.path);
        (self.text.at(self.at + 1) != b"}").then_some(())?;
        self.head.entity = Entity::Operator;
        self.head.names.push(self.at + 1);
        self.at = self.text.after(self.at + 1);
        while self.token() != b"(" {
            (!matches!(self.token(), b";" | b"{" | b"}" | b"")).then_some(())?;
            self.at = if self.token() == b"<" {
                self.text.after_angles(self.at)?
            } else {
                self.text.after(self.at)
            };
        }
        self.take_parameters();
        Some(())
    }

    fn parenthesis(&mut self) -> Option<()> {
        let (inside, after) = (self.at + 1..self.text.after(self.at) - 1, self.text.after(self.at));
        if matches!(self.text.at(after), b"(" | b"[") && self.text.at(after + 1) != b"[" {
            // The name is in parentheses, as in `void (*callback)(int)` or `char (&f(...))[2]`.
            let name = inside
                .clone()
                .find(|index| !matches!(self.text.at(*index), b"*" | b"&" | b"const"))?;
            let is_function =
                self.text.at(name + 1) == b"(" && self.text.after(name + 1) == inside.end;
            let is_alone = name + 1 == inside.end && (self.head.is.typedef || inside.len() == 1);
            self.text.name(name).filter(|_| is_function || is_alone)?;
            self.path = vec![name];
            if is_function || self.text.at(after) == b"[" {
                (self.head.entity, self.head.parameters, self.at) =
                    (Entity::Function, Some(name..name), after);
                return Some(());
            }
            self.at = after;
        }
        (!self.path.is_empty() && !matches!(self.text.at(self.at + 1), b"*" | b"&" | b"&&"))
            .then_some(())?;
        // `Type name(1)` is a variable.
        self.head.is.rooted |=
            self.text.class(self.at + 1) == Class::Constant && !self.head.is.typedef;
        self.head.entity = Entity::Function;
        self.take_parameters();
        Some(())
    }

    fn take_parameters(&mut self) {
        let after = self.text.after(self.at);
        (self.head.parameters, self.at) = (Some(self.at + 1..after - 1), after);
    }

    fn is_member_initializer(&self) -> bool {
        self.in_initializers
            && (self.text.name(self.at - 1).is_some()
                || matches!(self.text.before(self.at, 1), b">" | b">>"))
    }

    /// Takes the last name that was read as a declared one.
    fn declare(&mut self) -> Option<()> {
        self.head.names.push(self.path.pop()?);
        self.head.qualifiers.append(&mut self.path);
        Some(())
    }

    fn body(&mut self) -> Option<()> {
        _ = self.declare();
        self.head.body = Some(self.at..self.text.after(self.at));
        self.at = self.text.after(self.at);
        (!self.head.names.is_empty()).then_some(())
    }

    fn end_of_declarators(&mut self) -> Option<()> {
        let has_declarator = self.declare().is_some();
        (!self.head.names.is_empty()).then_some(())?;
        let start = self.at;
        self.head.is.initialized |= self.token() == b"=";
        self.finish(match self.head.entity {
            _ if self.head.is.typedef => Entity::Alias,
            _ if has_declarator && self.head.parameters.is_none() => Entity::Variable,
            entity => entity,
        })?;
        // After an initializer, more variables may follow.
        let is_several = self.head.template.is_none() && self.text.list(start..self.at).len() > 1;
        self.head.is.rooted |= is_several;
        Some(())
    }
}

pub(super) fn is_built_in_type(word: &[u8]) -> bool {
    matches!(
        word,
        b"void"
            | b"bool"
            | b"char"
            | b"short"
            | b"int"
            | b"long"
            | b"float"
            | b"double"
            | b"signed"
            | b"unsigned"
    )
}

/// Whether a word in a declaration is certainly not a declared name.
pub(super) fn is_type_keyword(word: &[u8]) -> bool {
    is_built_in_type(word)
        || matches!(
            word,
            b"const"
                | b"volatile"
                | b"typename"
                | b"struct"
                | b"class"
                | b"enum"
                | b"union"
                | b"__restrict"
                | b"__restrict__"
                | b"__extension__"
                | b"noexcept"
                | b"mutable"
        )
}
