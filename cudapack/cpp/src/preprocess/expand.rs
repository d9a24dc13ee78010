//! Macro expansion.

use std::sync::Arc;

use super::limits::{DEEPEST_NESTING, LONGEST_LIST, MOST_CONTEXTS, at_most};
use super::macros::{Macro, Meaning};
use super::pass::Pass;
use super::token::{
    BUILT_IN, Class, PAINTED, PASTED, SPACED, STRINGIFIED, SYSTEM, Spacing, Symbol, Tok,
};
use super::{Result, Unsure};
use crate::{Kind, Lexer};

/// Tokens that are read before the file's next ones.
pub(super) struct Context {
    tokens: Arc<[Tok]>,
    next: usize,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    /// The expansion of the macro with this name, which is disabled meanwhile.
    Macro(Tok),
    /// An argument or a directive's operands. Reading stops at its end.
    Bounded,
    /// Tokens that were put back.
    Lookahead,
}

impl Pass<'_> {
    /// The next token after expansion, or `None` at the end of the file or of a bounded list.
    #[inline(always)]
    pub(super) fn next(&mut self) -> Result<Option<Tok>> {
        match self.next_unexpanded()? {
            Some(token) if self.may_expand(token) => self.start_expansion(token).map(Some),
            other => Ok(other),
        }
    }

    #[inline(always)]
    pub(super) fn may_expand(&mut self, token: Tok) -> bool {
        token.is_kind(Kind::Identifier)
            && !token.has(PAINTED)
            && self.names.is_defined(token.symbol)
    }

    /// Gives the padding that stands for the macro's name, or the name if it does not expand here.
    #[inline(never)]
    fn start_expansion(&mut self, token: Tok) -> Result<Tok> {
        let meaning = self.names.meaning(token.symbol);
        if self.contexts.is_empty() {
            let takes_arguments = matches!(meaning, Meaning::Macro(id) if self.shared.macros.get(id).parameters.is_some());
            self.outermost_line = (!takes_arguments).then_some(token.line);
        }
        at_most(DEEPEST_NESTING, self.nesting + 1)?;
        self.nesting += 1;
        let expanded = match meaning {
            Meaning::Macro(id) => self.expand(token, &Arc::clone(self.shared.macros.get(id))),
            Meaning::BuiltIn(built_in) => self.built_in(token, built_in),
            Meaning::Undefined => Ok(false),
        };
        self.nesting -= 1;
        Ok(if expanded? { token.padding() } else { token })
    }

    #[inline(always)]
    pub(super) fn next_unexpanded(&mut self) -> Result<Option<Tok>> {
        let Some(context) = self.contexts.last_mut() else {
            return self.next_in_file();
        };
        let Some(mut token) = context.tokens.get(context.next).copied() else {
            match context.source {
                Source::Bounded => return Ok(None),
                Source::Macro(name) => self.names.slot(name.symbol).disabled = false,
                Source::Lookahead => {}
            }
            self.contexts.pop();
            return Ok(Some(Tok::SEAM));
        };
        context.next += 1;
        if let Source::Macro(name) = context.source {
            (token.line, token.column) = (name.line, name.column);
        }
        if token.is_kind(Kind::Identifier) && self.names.slot(token.symbol).disabled {
            token.flags |= PAINTED;
        }
        Ok(Some(token))
    }

    /// The next token that is not blank.
    pub(super) fn next_solid(&mut self, expanded: bool) -> Result<Option<Tok>> {
        loop {
            match if expanded { self.next()? } else { self.next_unexpanded()? } {
                Some(token) if token.is_blank() => {}
                other => return Ok(other),
            }
        }
    }

    /// Has `read` take its tokens from `tokens`, and no further.
    pub(super) fn within<T>(
        &mut self,
        tokens: &[Tok],
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let depth = self.contexts.len();
        self.push(tokens.into(), Source::Bounded)?;
        let value = read(self);
        for context in self.contexts.split_off(depth) {
            if let Source::Macro(name) = context.source {
                self.names.slot(name.symbol).disabled = false;
            }
        }
        value
    }

    /// Makes `token` the next to be read.
    pub(super) fn supply(&mut self, token: Tok) -> Result<()> {
        self.push([token].into(), Source::Lookahead)
    }

    fn push(&mut self, tokens: Arc<[Tok]>, source: Source) -> Result<()> {
        self.spend(tokens.len() + 1)?;
        at_most(MOST_CONTEXTS, self.contexts.len() + 1)?;
        self.contexts.push(Context { tokens, next: 0, source });
        Ok(())
    }

    /// Starts the expansion of a macro, unless it takes arguments and has none.
    fn expand(&mut self, name: Tok, definition: &Macro) -> Result<bool> {
        let mut arguments = Vec::new();
        if let Some(parameters) = &definition.parameters {
            if !self.take_open_parenthesis()? {
                return Ok(false);
            }
            self.collecting += 1;
            let collected = self.arguments(definition, parameters.len());
            self.collecting -= 1;
            arguments = collected?;
        }
        let mut tokens = Arc::clone(&definition.body);
        if !definition.is_plain {
            let given: usize = arguments.iter().map(|argument| argument.raw.len()).sum();
            let mut replaced = Vec::with_capacity(3 * tokens.len() + 2 * given);
            self.substitute(&tokens, definition.variadic, &mut arguments, &mut replaced)?;
            tokens = self.paste_all(replaced)?.into();
        }
        self.names.slot(name.symbol).disabled = true;
        self.push(tokens, Source::Macro(name)).map(|()| true)
    }

    fn take_open_parenthesis(&mut self) -> Result<bool> {
        let mut passed: Option<Tok> = None;
        while !self.contexts.is_empty() {
            match self.next_unexpanded()? {
                Some(token) if token.is(Symbol::OPEN) => return Ok(true),
                Some(blank) if blank.is_blank() => {
                    let keeps = |first: &Tok| {
                        first.class == Class::Padding
                            && (first.has(SPACED) || blank.class != Class::Seam)
                    };
                    passed = passed.filter(keeps).or(Some(blank));
                }
                other => {
                    self.contexts.last_mut().expect("it gave the token").next -=
                        usize::from(other.is_some());
                    break;
                }
            }
        }
        if self.contexts.is_empty() && self.take_from_file(Symbol::OPEN) {
            return Ok(true);
        }
        passed.map_or(Ok(()), |blank| self.supply(blank)).map(|()| false)
    }

    fn arguments(&mut self, definition: &Macro, count: usize) -> Result<Vec<Argument>> {
        let mut lists: Vec<Vec<Tok>> = vec![Vec::new()];
        let mut depth = 0;
        loop {
            let token = self.next_unexpanded()?.ok_or(Unsure("unterminated arguments"))?;
            let takes_commas = depth > 0 || definition.variadic && lists.len() == count;
            match token.symbol {
                Symbol::CLOSE if depth == 0 => break,
                Symbol::COMMA if !takes_commas => {
                    lists.push(Vec::new());
                    continue;
                }
                Symbol::OPEN => depth += 1,
                Symbol::CLOSE => depth -= 1,
                _ => {}
            }
            let list = lists.last_mut().expect("it starts with one");
            list.extend((!list.is_empty() || !token.is_blank()).then_some(token));
        }
        for list in &mut lists {
            list.truncate(
                list.iter().rposition(|token| !token.is_blank()).map_or(0, |last| last + 1),
            );
        }
        let is_empty_call = lists.len() == 1 && lists[0].is_empty();
        let is_strict = self.names.is_defined(Symbol::STRICT);
        if is_empty_call && (count == 0 || count == 1 && definition.variadic && !is_strict) {
            lists.clear();
        }
        let mut arguments: Vec<_> =
            lists.into_iter().map(|raw| Argument { raw, ..Argument::default() }).collect();
        if definition.variadic && arguments.len() + 1 == count {
            arguments.push(Argument { omitted: true, ..Argument::default() });
        }
        if arguments.len() == count {
            Ok(arguments)
        } else {
            Err(Unsure("the wrong number of arguments"))
        }
    }

    fn substitute(
        &mut self,
        body: &[Tok],
        variadic: bool,
        arguments: &mut [Argument],
        out: &mut Vec<Tok>,
    ) -> Result<()> {
        let mut index = 0;
        while let Some(token) = body.get(index).copied() {
            at_most(LONGEST_LIST, out.len())?;
            let (is_first, after_paste) = (index == 0, index > 0 && body[index - 1].has(PASTED));
            index += 1;
            if variadic && token.is(Symbol::VA_OPT) {
                let inner = parenthesized(&body[index..])
                    .filter(|_| !after_paste && !token.has(STRINGIFIED))
                    .filter(|inner| !inner.iter().any(|token| token.is(Symbol::VA_OPT)));
                let inner = inner.ok_or(Unsure("__VA_OPT__ with #, ## or another in it"))?;
                index += inner.len() + 2;
                out.extend((!is_first).then(|| token.padding()));
                let rest = arguments.last_mut().expect("a variadic macro has one");
                if !self.expanded_argument(rest)?.iter().all(|token| token.is_blank()) {
                    self.substitute(inner, variadic, arguments, out)?;
                }
                out.push(Tok::SEAM);
                continue;
            } else if token.class != Class::Parameter {
                out.push(token);
                continue;
            }
            let is_rest = variadic && token.symbol.0 as usize + 1 == arguments.len();
            let argument = &mut arguments[token.symbol.0 as usize];
            out.extend((!is_first && !after_paste).then(|| token.padding()));
            let start = out.len();
            if token.has(STRINGIFIED) {
                out.push(self.stringify(&argument.raw)?);
            } else if after_paste
                && is_rest
                && out.last().is_some_and(|last| last.is(Symbol::COMMA))
                && !token.has(PASTED)
            {
                // GNU's `, ## __VA_ARGS__` pastes nothing, and drops the comma if they were left out.
                out[start - 1].flags &= !PASTED;
                out.truncate(start - usize::from(argument.omitted));
                out.extend_from_slice(&argument.raw);
            } else if after_paste || token.has(PASTED) {
                out.extend_from_slice(&argument.raw);
            } else {
                out.extend_from_slice(self.expanded_argument(argument)?);
            }
            // An empty operand of `##` leaves the other one as it is.
            let is_empty = out.len() <= start;
            if let Some(last) = out.last_mut().filter(|_| is_empty != token.has(PASTED)) {
                last.flags = if is_empty { last.flags & !PASTED } else { last.flags | PASTED };
            }
            out.extend((!token.has(PASTED)).then_some(Tok::SEAM));
        }
        Ok(())
    }

    fn expanded_argument<'t>(&mut self, argument: &'t mut Argument) -> Result<&'t [Tok]> {
        if argument.expanded.is_none() && argument.raw.iter().any(|token| self.may_expand(*token)) {
            self.collecting += 1;
            let all = self.within(&argument.raw, Self::all_expanded);
            self.collecting -= 1;
            argument.expanded = Some(all?);
        }
        Ok(argument.expanded.as_deref().unwrap_or(&argument.raw))
    }

    /// The rest of a bounded list, expanded.
    pub(super) fn all_expanded(&mut self) -> Result<Vec<Tok>> {
        let mut all = Vec::with_capacity(32);
        while let Some(token) = self.next()? {
            all.push(token);
            at_most(LONGEST_LIST, all.len())?;
        }
        Ok(all)
    }

    fn paste_all(&mut self, tokens: Vec<Tok>) -> Result<Vec<Tok>> {
        if !tokens.iter().any(|token| token.has(PASTED)) {
            return Ok(tokens);
        }
        let mut out = Vec::with_capacity(tokens.len() + 4);
        let mut tokens = tokens.into_iter();
        while let Some(mut left) = tokens.next() {
            let pastes = left.has(PASTED);
            out.extend(pastes.then(|| left.padding()));
            while left.has(PASTED) {
                let right = tokens
                    .next()
                    .filter(|right| !right.is_blank())
                    .ok_or(Unsure("a paste with nothing"))?;
                let text =
                    [self.symbols.text(left.symbol), self.symbols.text(right.symbol)].concat();
                at_most(LONGEST_LIST, text.len()).and(self.spend(text.len()))?;
                let joined = Lexer::new(&text).next().filter(|joined| joined.text == text);
                left.class = Class::Real(joined.ok_or(Unsure("a paste that gives no token"))?.kind);
                left.flags = left.flags & (SPACED | SYSTEM | BUILT_IN) | right.flags & PASTED;
                left.symbol = self.symbols.intern(&text);
            }
            out.push(left);
            out.extend(pastes.then_some(Tok::SEAM));
        }
        Ok(out)
    }

    fn stringify(&mut self, tokens: &[Tok]) -> Result<Tok> {
        let text = [b"\"", &self.spell(tokens, true)?[..], b"\""].concat();
        let (symbol, flags) = (self.symbols.intern(&text), self.origin());
        Ok(Tok { symbol, class: Class::Real(Kind::Literal), flags, ..Tok::SEAM })
    }

    /// Tokens as text, with one space wherever there was white space between them.
    pub(super) fn spell(&mut self, tokens: &[Tok], escaped: bool) -> Result<Vec<u8>> {
        let (mut text, mut spacing) = (Vec::new(), Spacing::default());
        for token in tokens {
            if token.is_blank() {
                spacing.note(*token);
                continue;
            }
            text.extend((spacing.take(*token) && !text.is_empty()).then_some(b' '));
            for byte in self.symbols.text(token.symbol) {
                match byte {
                    b'"' | b'\\' if escaped => text.extend([b'\\', *byte]),
                    b'\n' => text.extend(b"\\n"),
                    _ => text.push(*byte),
                }
            }
            at_most(LONGEST_LIST, text.len())?;
        }
        self.spend(text.len()).map(|()| text)
    }
}

#[derive(Default)]
struct Argument {
    raw: Vec<Tok>,
    expanded: Option<Vec<Tok>>,
    /// Not even the comma before it was given.
    omitted: bool,
}

/// What lies between the `(` that starts `tokens` and its `)`, unless `##` follows.
fn parenthesized(tokens: &[Tok]) -> Option<&[Tok]> {
    let mut depth = 0;
    let close = tokens.iter().position(|token| {
        depth += i32::from(token.is(Symbol::OPEN)) - i32::from(token.is(Symbol::CLOSE));
        depth == 0
    })?;
    tokens.get(1..close).filter(|_| !tokens[close].has(PASTED))
}
