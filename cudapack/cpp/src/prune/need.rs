//! When a declaration is needed.
//!
//! The rule is that mentioning a name keeps every declaration of it, which leaves lookup and
//! overload resolution as they were. A declaration may further depend on a class: one that only
//! an object of that class could select is not needed unless the class is mentioned too.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::head::{Entity, Head, is_built_in_type, is_type_keyword};
use super::split::{Item, Reach, reach};
use super::text::{Class, Name, Text};

/// A name being mentioned, or being mentioned with template arguments.
pub(super) type Cue = u32;

pub(super) fn cue(name: Name, with_arguments: bool) -> Cue {
    2 * name + u32::from(with_arguments)
}

/// A literal having this suffix. Those that are no name elsewhere in the text share one cue.
pub(super) fn suffix_cue(text: &Text, suffix: &[u8]) -> Cue {
    cue(text.names.get(suffix).map_or(text.names.len() as Name, |name| *name), true)
}

/// The declaration is needed if all the cues of any one list occur. An empty list always holds.
pub(super) type Need = Vec<Vec<Cue>>;

fn always() -> Need {
    vec![Vec::new()]
}

/// What the whole translation unit says about its names.
pub(super) struct Names<'a> {
    text: &'a Text<'a>,
    namespaces: &'a FxHashSet<Name>,
    /// The names that only classes have. Such a type cannot come up without its name.
    classes: FxHashSet<Name>,
    /// The declarations of each alias.
    aliases: FxHashMap<Name, Vec<Range<usize>>>,
    /// The names seen so far in each scope.
    declared: FxHashSet<(u64, Name)>,
}

impl<'a> Names<'a> {
    pub fn new(text: &'a Text, namespaces: &'a FxHashSet<Name>, items: &[Item]) -> Self {
        let (mut classes, mut aliases) = (FxHashSet::default(), FxHashMap::<_, Vec<_>>::default());
        let mut unsure = FxHashSet::default();
        for (item, head) in items.iter().filter_map(|item| Some((item, item.head.as_ref()?))) {
            for name in head.names.iter().filter_map(|index| text.name(*index)) {
                match head.entity {
                    Entity::Class => drop(classes.insert(name)),
                    Entity::Alias => aliases.entry(name).or_default().push(item.tokens.clone()),
                    Entity::Variable => drop(unsure.insert(name)),
                    _ => {}
                }
            }
        }
        // Neither `typedef struct float2 float2` nor `using set = std::set<...>` is a new name.
        let is_own_name = |name: &Name, tokens: &Range<usize>| {
            tokens.clone().filter(|index| text.name(*index) == Some(*name)).any(|index| match text
                .before(index, 1)
            {
                b"::" => text
                    .name(index.wrapping_sub(2))
                    .is_some_and(|scope| namespaces.contains(&scope)),
                word => matches!(word, b"struct" | b"class" | b"union" | b"enum"),
            })
        };
        aliases.retain(|name, declarations| {
            !declarations.iter().all(|tokens| is_own_name(name, tokens))
        });
        classes.retain(|name| !aliases.contains_key(name) && !unsure.contains(name));
        Self { text, namespaces, classes, aliases, declared: FxHashSet::default() }
    }

    /// Must be asked about the declarations in order.
    pub fn need(&mut self, item: &Item, head: &Head) -> Need {
        let changes_later_code = |index| {
            self.text.class(index) == Class::Pragma && reach(self.text.at(index)) == Reach::Onward
        };
        if is_emitted(item, head) || item.tokens.clone().any(changes_later_code) {
            return always();
        }
        // A member that is defined outside its class goes with the class.
        let owners: Vec<Name> = self
            .names(&head.qualifiers)
            .filter(|name| !self.namespaces.contains(name) || self.classes.contains(name))
            .collect();
        if !owners.is_empty() {
            let own = self.names(&head.names).filter(|_| {
                head.qualifiers.len() > owners.len()
                    || owners.iter().any(|name| self.namespaces.contains(name))
            });
            return owners.iter().copied().chain(own).map(|name| vec![cue(name, false)]).collect();
        } else if head.entity == Entity::Operator {
            return self.operator(head);
        }
        let mut need = Need::new();
        for name in head.names.iter().filter_map(|index| self.text.name(*index)) {
            let mut cues = vec![cue(name, false)];
            if self.declared.insert((item.scope.hash, name)) {
                // Lookup must still find the name here, and not fail or look further out.
            } else if head.entity == Entity::Function && head.names.len() == 1 {
                cues.extend(self.required_by_parameters(head));
                // Explicit template arguments take the place of deduction, and allow conversions.
                need.extend(head.template.as_ref().map(|_| vec![cue(name, true)]));
            } else if head.names.len() == 1 && (head.template.is_some() || head.is.instantiation) {
                let arguments = head
                    .arguments
                    .clone()
                    .map(|arguments| self.text.list(arguments))
                    .unwrap_or_default();
                cues.extend(
                    arguments
                        .into_iter()
                        .filter_map(|argument| Some(cue(self.class_of(argument, head)?.0, false))),
                );
            }
            need.push(cues);
        }
        need
    }

    fn names(&self, tokens: &[usize]) -> impl Iterator<Item = Name> {
        tokens.iter().filter_map(|index| self.text.name(*index))
    }

    fn operator(&self, head: &Head) -> Need {
        let (symbol, text) = (head.names[0], self.text);
        if let Some(suffix) = text.at(symbol).strip_prefix(b"\"\"") {
            let suffix = if suffix.is_empty() { text.at(symbol + 1) } else { suffix };
            return vec![vec![suffix_cue(text, suffix)]];
        } else if text.name(symbol).is_some() {
            return always();
        } else if head.template.is_some() || head.is.instantiation {
            return vec![self.required_by_parameters(head)];
        }
        // Its operands may be converted, so any of its types is reason enough.
        let mut names: Vec<Name> =
            text.names_in(head.parameters.clone().unwrap_or_default()).collect();
        let mut seen = FxHashSet::default();
        let mut need = Need::new();
        while let Some(name) = names.pop() {
            if seen.insert(name)
                && (self.classes.contains(&name) || self.aliases.contains_key(&name))
            {
                need.push(vec![cue(name, false)]);
                names.extend(
                    self.aliases
                        .get(&name)
                        .into_iter()
                        .flatten()
                        .flat_map(|tokens| text.names_in(tokens.clone())),
                );
            }
        }
        if need.is_empty() { always() } else { need }
    }

    /// The classes that a call must have objects of: those pointed to, and those that template
    /// parameters are deduced from.
    fn required_by_parameters(&self, head: &Head) -> Vec<Cue> {
        let required = |parameter: Range<usize>| {
            let (class, end) = self.class_of(parameter.clone(), head)?;
            let is_argument = |index: usize| {
                let alone = matches!(self.text.before(index, 1), b"<" | b",")
                    && matches!(self.text.at(index + 1), b">" | b"," | b"...");
                alone && self.is_template_parameter(index, head)
            };
            let nests =
                (parameter.start..end).filter(|index| self.text.at(*index) == b"<").count() > 1;
            let is_deduced = !nests && (parameter.start..end).any(is_argument);
            // A null pointer needs no object, but then some other parameter tells the overloads apart.
            let is_pointer = self.text.at(end) == b"*"
                && self.text.list(head.parameters.clone()?).iter().skip(1).any(|other| {
                    other.start != parameter.start
                        && self.class_of(other.clone(), head).is_some_and(|(same, _)| same == class)
                });
            let is_fixed = head.is.instantiation || head.template.is_some() && !head.is_template();
            (is_deduced || is_pointer || is_fixed).then(|| cue(class, false))
        };
        self.text
            .list(head.parameters.clone().unwrap_or_default())
            .into_iter()
            .filter_map(required)
            .collect()
    }

    /// If a type is a class, or a pointer or reference to one: the class, and where its name ends.
    fn class_of(&self, tokens: Range<usize>, head: &Head) -> Option<(Name, usize)> {
        let text = self.text;
        let is_lead = |index: usize| {
            let in_namespace = text.at(index + 1) == b"::"
                && text.name(index).is_some_and(|name| {
                    self.namespaces.contains(&name) && !self.is_template_parameter(index, head)
                });
            in_namespace || text.at(index) == b"::" || is_type_keyword(text.at(index))
        };
        let start = tokens.clone().find(|index| !is_lead(*index))?;
        let class = text.name(start).filter(|name| {
            self.classes.contains(name) && !self.is_template_parameter(start, head)
        })?;
        let end =
            if text.at(start + 1) == b"<" { text.after_angles(start + 1)? } else { start + 1 };
        let is_whole = (end..tokens.end).all(|index| {
            matches!(text.at(index), b"*" | b"&" | b"&&") || text.name(index).is_some()
        });
        // After a built-in type, the name is the parameter's own.
        let is_named = !(tokens.start..start).any(|index| is_built_in_type(text.at(index)));
        (is_whole && is_named).then_some((class, end))
    }

    fn is_template_parameter(&self, index: usize, head: &Head) -> bool {
        let declared = |own: usize| {
            self.text.name(own) == self.text.name(index)
                && matches!(self.text.at(own + 1), b"," | b">" | b"=")
        };
        self.text.name(index).is_some() && head.template.clone().unwrap_or_default().any(declared)
    }
}

/// Whether a declaration gives code or data, or has some other effect, even if nothing refers to it.
fn is_emitted(item: &Item, head: &Head) -> bool {
    let is = head.is;
    if is.rooted || is.instantiation && !is.external {
        return true;
    }
    match head.entity {
        Entity::Unknown => true,
        _ if head.is_template() || is.instantiation => false,
        Entity::Function | Entity::Operator => match head.body {
            Some(_) => is.kernel || !(is.discardable || is.constexpr),
            // In the user's code, `Type name(other);` may well be a variable.
            None => is.kernel || !item.is_toolchain,
        },
        // The launch stubs register every device variable, and a header may make one of a
        // constant for the GPU alone.
        Entity::Variable => {
            is.device
                || !(is.constexpr && item.scope.is_host_library || is.external && !is.initialized)
        }
        Entity::Assertion => !item.is_toolchain,
        Entity::Class | Entity::Alias | Entity::Import => false,
    }
}
