//! One run over a source: the stack of open files, and the directives in them.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::expand::Context;
use super::limits::{DEEPEST_INCLUDE, INCLUDE_WORK, MOST_WORK, at_most};
use super::macros::{BUILT_INS, Macro, Meaning};
use super::output::Output;
use super::source::Source;
use super::token::{BUILT_IN, Class, SPACED, STARTS_LINE, SYSTEM, Symbol, Symbols, Tok};
use super::{File, Preprocessed, Result, Settings, Surroundings, Unsure};
use crate::{Kind, LARGEST_TEXT};

/// What a name means to the preprocessor.
#[derive(Clone, Default)]
pub(super) struct Slot {
    meaning: Meaning,
    pub disabled: bool,
}

/// A file that is being read.
struct Frame {
    source: Rc<Source>,
    next: usize,
    next_directive: usize,
    /// The flags of the tokens that are spelled in it.
    origin: u8,
    /// Where `#include_next` goes on searching.
    resume: Option<usize>,
}

/// A file that has been found, and how.
#[derive(Clone)]
pub(super) struct Found {
    pub file: Arc<File>,
    pub origin: u8,
    pub resume: Option<usize>,
}

/// What the passes over one source have in common.
#[derive(Default)]
pub(super) struct Shared {
    pub sources: FxHashMap<String, Rc<Source>>,
    /// By header name and the first folder to search.
    pub searches: FxHashMap<(String, usize), Option<Found>>,
}

pub(super) struct Pass<'a> {
    pub settings: &'a Settings,
    surroundings: &'a dyn Surroundings,
    pub symbols: &'a mut Symbols,
    shared: &'a mut Shared,
    slots: Vec<Slot>,
    frames: Vec<Frame>,
    pub contexts: Vec<Context>,
    pub output: Output,
    /// How many macros are collecting or expanding their arguments.
    pub collecting: usize,
    pub in_directive: bool,
    /// The line that `__LINE__` gives inside an object-like macro.
    pub outermost_line: Option<u32>,
    pub counter: u32,
    /// How many expansions are being started, each inside the one before.
    pub nesting: usize,
    work: usize,
    once: Vec<Arc<File>>,
    pushed: FxHashMap<Symbol, Vec<Meaning>>,
    result: Preprocessed,
    pub unanswered: BTreeSet<String>,
}

impl<'a> Pass<'a> {
    pub fn new(
        settings: &'a Settings,
        surroundings: &'a dyn Surroundings,
        symbols: &'a mut Symbols,
        shared: &'a mut Shared,
    ) -> Self {
        let (slots, frames, contexts, output, once, pushed, result, unanswered) =
            Default::default();
        Self {
            settings,
            surroundings,
            symbols,
            shared,
            slots,
            frames,
            contexts,
            output,
            once,
            pushed,
            result,
            unanswered,
            collecting: 0,
            in_directive: false,
            outermost_line: None,
            counter: 0,
            nesting: 0,
            work: 0,
        }
    }

    /// Counts tokens or bytes towards the most that a pass may handle.
    #[inline(always)]
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        at_most(MOST_WORK, self.work).and(at_most(LARGEST_TEXT, self.output.text.len()))
    }

    /// Preprocesses `main` after the directives that stand for the command line.
    pub fn run(&mut self, command_line: Arc<File>, main: &str) -> Result<Preprocessed> {
        for (name, built_in) in BUILT_INS {
            if self.ask(format!("defined {name}")) == "1" {
                let symbol = self.symbols.intern(name.as_bytes());
                self.slot(symbol).meaning = Meaning::BuiltIn(built_in);
            }
        }
        let file = self.surroundings.open(main, false).ok_or(Unsure("a missing source"))?;
        self.output.switch(&file.label, 0, false);
        self.result.files.insert(file.path.clone());
        for (file, origin) in
            [(Arc::clone(&self.settings.predefined), BUILT_IN), (command_line, 0), (file, 0)]
        {
            self.enter(Found { file, origin, resume: None })?;
            while !self.frames.is_empty() {
                while let Some(token) = self.next()? {
                    self.spend(0)?;
                    self.check(token)?;
                    self.output.token(token, self.symbols);
                    self.copy_plain_text()?;
                }
                self.leave();
            }
        }
        self.output.end_line();
        Ok(Preprocessed {
            text: std::mem::take(&mut self.output.text),
            ..std::mem::take(&mut self.result)
        })
    }

    /// Copies the file's tokens up to the next macro or directive. Most tokens take this short way.
    fn copy_plain_text(&mut self) -> Result<()> {
        let Some(frame) = self.frames.last().filter(|_| self.contexts.is_empty()) else {
            return Ok(());
        };
        let (source, origin, mut next) = (Rc::clone(&frame.source), frame.origin, frame.next);
        while let Some(token) = source
            .tokens
            .get(next)
            .filter(|token| !token.is(Symbol::HASH) && !self.may_expand(**token))
        {
            let token = Tok { flags: token.flags | origin, ..*token };
            self.check(token)?;
            if token.has(STARTS_LINE) {
                self.output.start_line(token);
            }
            self.output.token(token, self.symbols);
            next += 1;
        }
        self.frame().next = next;
        Ok(())
    }

    /// Rejects the tokens that GCC would spell or split in another way.
    #[inline(always)]
    fn check(&mut self, token: Tok) -> Result<()> {
        let unusual = match token.class {
            Class::Real(Kind::Literal) => {
                let text = self.symbols.text(token.symbol);
                let suffix =
                    text.rsplit(|byte| b"\"'".contains(byte)).next().unwrap_or_default().to_vec();
                let has_return = text.contains(&b'\r');
                has_return
                    || !suffix.is_empty() && {
                        let symbol = self.symbols.intern(&suffix);
                        self.is_defined(symbol)
                    }
            }
            class => class == Class::Real(Kind::Other) || token.is(Symbol::HASH),
        };
        if unusual { Err(Unsure("an unusual token")) } else { Ok(()) }
    }

    pub fn slot(&mut self, symbol: Symbol) -> &mut Slot {
        let index = symbol.0 as usize;
        if index >= self.slots.len() {
            self.slots.resize_with(index + 1024, Slot::default);
        }
        &mut self.slots[index]
    }

    pub fn meaning(&self, symbol: Symbol) -> &Meaning {
        self.slots.get(symbol.0 as usize).map_or(&Meaning::Undefined, |slot| &slot.meaning)
    }

    pub fn is_defined(&self, symbol: Symbol) -> bool {
        !matches!(self.meaning(symbol), Meaning::Undefined)
    }

    /// The compiler's answer to a question. Until it is known, the pass goes on with a guess.
    pub fn ask(&mut self, question: String) -> String {
        self.surroundings.answer(&question).unwrap_or_else(|| {
            self.unanswered.insert(question);
            "1".to_owned()
        })
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a file is open while tokens are read")
    }

    pub fn origin(&self) -> u8 {
        self.frames.last().map_or(0, |frame| frame.origin)
    }

    pub fn file_name(&self) -> &str {
        self.frames.last().map_or("", |frame| &frame.source.file.path)
    }

    /// The current file's next token outside directives, which are carried out on the way.
    pub fn next_in_file(&mut self) -> Result<Option<Tok>> {
        loop {
            let frame = self.frame();
            let Some(mut token) = frame.source.tokens.get(frame.next).copied() else {
                return Ok(None);
            };
            token.flags |= frame.origin;
            if !token.has(STARTS_LINE) {
                frame.next += 1;
                return Ok(Some(token));
            } else if !token.is(Symbol::HASH) {
                frame.next += 1;
                if self.collecting > 0 {
                    token.flags |= SPACED;
                } else {
                    self.output.start_line(token);
                }
                return Ok(Some(token));
            }
            let (source, index) = (Rc::clone(&frame.source), frame.next_directive);
            // A guess may lead anywhere. The pass is repeated anyway, and meanwhile finds more questions.
            self.directive(&source, index)
                .or_else(|unsure| if self.unanswered.is_empty() { Err(unsure) } else { Ok(()) })?;
        }
    }

    /// Takes the file's very next token, if it is `symbol`.
    pub fn take_from_file(&mut self, symbol: Symbol) -> bool {
        let frame = self.frame();
        let is_next = frame.source.tokens.get(frame.next).is_some_and(|token| token.is(symbol));
        frame.next += usize::from(is_next);
        is_next
    }

    fn continue_after(&mut self, directive: usize) {
        let frame = self.frame();
        (frame.next, frame.next_directive) =
            (frame.source.directives[directive].tokens.end, directive + 1);
    }

    fn directive(&mut self, source: &Source, index: usize) -> Result<()> {
        self.continue_after(index);
        let line = source.tokens[source.directives[index].tokens.start].line;
        let operands = source.operands(index);
        self.spend(operands.len() + 1)?;
        let name =
            operands.first().filter(|name| name.is_kind(Kind::Identifier)).map(|name| name.symbol);
        match source.name(index, self.symbols) {
            b"if" | b"ifdef" | b"ifndef" => return self.choose_branch(source, index),
            b"elif" | b"else" => {
                let mut ends = std::iter::successors(Some(index), |branch| {
                    Some(source.directives[*branch].branch_end)
                });
                let endif = ends.find(|branch| source.name(*branch, self.symbols) == b"endif");
                self.continue_after(endif.expect("branches were paired"));
            }
            b"endif" | b"" => {}
            b"define" => {
                self.define(source, index, name.ok_or(Unsure("a #define without a name"))?, line)?
            }
            b"undef" => {
                self.slot(name.ok_or(Unsure("an #undef without a name"))?).meaning =
                    Meaning::Undefined
            }
            b"warning" => self.remark(line),
            _ if self.collecting > 0 => {
                return Err(Unsure("a directive among a macro's arguments"));
            }
            b"pragma" => self.pragma(line, operands)?,
            kind @ (b"include" | b"include_next") => {
                let next = kind == b"include_next";
                let (header, quoted) = self.with_operands(operands, Self::header_name)?;
                let found = self.find(&header, quoted, next).ok_or(Unsure("a missing header"))?;
                self.spend(INCLUDE_WORK)?;
                self.result.files.insert(found.file.path.clone());
                if !self.was_read_once(&found.file) {
                    self.enter(found)?;
                }
            }
            _ => return Err(Unsure("#error, #line or a rare directive")),
        }
        Ok(())
    }

    fn with_operands<T>(
        &mut self,
        operands: &[Tok],
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outermost_line = self.outermost_line.take();
        self.in_directive = true;
        self.collecting += 1;
        let value = self.within(operands, read);
        self.collecting -= 1;
        (self.in_directive, self.outermost_line) = (false, outermost_line);
        value
    }

    fn choose_branch(&mut self, source: &Source, mut index: usize) -> Result<()> {
        loop {
            let taken = match (source.name(index, self.symbols), source.operands(index)) {
                (b"if" | b"elif", operands) => self.with_operands(operands, Self::condition)?,
                (b"ifdef", [name, ..]) => self.is_defined(name.symbol),
                (b"ifndef", [name, ..]) => !self.is_defined(name.symbol),
                (b"else" | b"endif", _) => true,
                _ => return Err(Unsure("a rare conditional")),
            };
            if taken {
                self.continue_after(index);
                return Ok(());
            }
            index = source.directives[index].branch_end;
        }
    }

    fn define(&mut self, source: &Source, index: usize, name: Symbol, line: u32) -> Result<()> {
        let origin = self.origin();
        let mut known = source.directives[index].definition.borrow_mut();
        let definition = match known.as_ref().filter(|definition| definition.origin == origin) {
            Some(definition) => Rc::clone(definition),
            None => Rc::clone(
                known.insert(Rc::new(Macro::parse(&source.operands(index)[1..], origin)?)),
            ),
        };
        let old =
            std::mem::replace(&mut self.slot(name).meaning, Meaning::Macro(Rc::clone(&definition)));
        if origin != SYSTEM && matches!(old, Meaning::Macro(old) if !old.same_as(&definition)) {
            self.remark(line);
        }
        Ok(())
    }

    /// Notes a place where GCC warns.
    fn remark(&mut self, line: u32) {
        self.result.remarks.insert((self.file_name().to_owned(), line));
    }

    pub fn pragma(&mut self, line: u32, tokens: &[Tok]) -> Result<()> {
        let words: Vec<&[u8]> =
            tokens.iter().map(|token| self.symbols.text(token.symbol)).collect();
        let is_macro =
            |token: &Tok| token.is_kind(Kind::Identifier) && self.is_defined(token.symbol);
        match words[..] {
            [b"once", ..] => {
                let file = Arc::clone(&self.frame().source.file);
                self.once.push(file);
            }
            [b"GCC", b"system_header", ..] if self.frames.len() > 1 => {
                self.frame().origin = SYSTEM;
                self.output.marker(line + 1, true);
            }
            [b"GCC", b"warning" | b"system_header", ..] => self.remark(line),
            [verb @ (b"push_macro" | b"pop_macro"), b"(", [b'"', name @ .., b'"'], b")"] => {
                let (is_push, name) = (verb == b"push_macro", name.to_vec());
                let name = self.symbols.intern(&name);
                let meaning = self.meaning(name).clone();
                let stack = self.pushed.entry(name).or_default();
                if is_push {
                    stack.push(meaning);
                } else if let Some(meaning) = stack.pop() {
                    self.slot(name).meaning = meaning;
                }
            }
            [b"GCC", b"error" | b"poison" | b"dependency", ..] => {
                return Err(Unsure("a rare pragma"));
            }
            // GCC expands macros in these.
            [b"omp" | b"acc" | b"redefine_extname", ..] if tokens.iter().any(is_macro) => {
                return Err(Unsure("a macro in a pragma"));
            }
            [b"message", ..] => {
                let tokens = self.with_operands(tokens, Self::all_expanded)?;
                self.write_pragma(line, &tokens)?;
            }
            _ => self.write_pragma(line, tokens)?,
        }
        Ok(())
    }

    fn write_pragma(&mut self, line: u32, tokens: &[Tok]) -> Result<()> {
        let text = self.spell(tokens, false)?;
        self.output.pragma(line, self.origin() == SYSTEM, &text);
        Ok(())
    }

    /// Whether `file` has `#pragma once` and has been read. GCC goes by contents and time, not by name.
    fn was_read_once(&self, file: &File) -> bool {
        self.once.iter().any(|read| read.modified == file.modified && read.text == file.text)
    }

    pub fn find(&mut self, header: &str, quoted: bool, next: bool) -> Option<Found> {
        let frame = self.frames.last()?;
        let resume = frame.resume.filter(|_| next);
        let beside = if header.starts_with('/') {
            return Some(Found {
                file: self.surroundings.open(header, false)?,
                origin: frame.origin & SYSTEM,
                resume: None,
            });
        } else {
            let path = &frame.source.file.path;
            let path =
                || format!("{}{header}", &path[..path.rfind('/').map_or(0, |slash| slash + 1)]);
            (quoted && resume.is_none())
                .then(|| self.surroundings.open(&path(), frame.origin == SYSTEM))
                .flatten()
        };
        let first = resume.unwrap_or(if quoted { 0 } else { self.settings.first_angled });
        let search = || {
            self.settings.dirs.iter().enumerate().skip(first).find_map(|(index, dir)| {
                let system = index >= self.settings.first_system;
                let file = self
                    .surroundings
                    .open(&format!("{}/{header}", dir.trim_end_matches('/')), system)?;
                Some(Found {
                    file,
                    origin: if system { SYSTEM } else { 0 },
                    resume: Some(index + 1),
                })
            })
        };
        let found = match beside {
            Some(file) => Found { file, origin: 0, resume: Some(0) },
            None => self
                .shared
                .searches
                .entry((header.to_owned(), first))
                .or_insert_with(search)
                .clone()?,
        };
        Some(Found { origin: found.origin | frame.origin & SYSTEM, ..found })
    }

    fn enter(&mut self, Found { file, origin, resume }: Found) -> Result<()> {
        if self.frames.len() > DEEPEST_INCLUDE {
            return Err(Unsure("includes nested too deeply"));
        }
        let known = self
            .shared
            .sources
            .get(&file.path)
            .filter(|source| Arc::ptr_eq(&source.file, &file) || source.file.text == file.text);
        let source = match known {
            Some(source) => Rc::clone(source),
            None => Rc::new(Source::read(Arc::clone(&file), self.symbols)?),
        };
        self.shared.sources.insert(file.path.clone(), Rc::clone(&source));
        self.output.switch(&file.label, 1, origin == SYSTEM);
        self.frames.push(Frame { source, next: 0, next_directive: 0, origin, resume });
        Ok(())
    }

    fn leave(&mut self) {
        self.frames.pop();
        // A line of the command line would make the text depend on how many options there are.
        let in_file = self.frames.last().filter(|frame| !frame.source.file.path.starts_with('<'));
        if let Some(Frame { source, next, origin, .. }) = in_file {
            self.output.switch(
                &source.file.label,
                source.tokens[next - 1].line + 1,
                *origin == SYSTEM,
            );
        }
    }
}
