//! One run over a source: the stack of open files, and the text in them.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::expand::Context;
use super::limits::{DEEPEST_INCLUDE, MOST_WORK, at_most};
use super::macros::{BUILT_INS, Macros, Meaning};
use super::names::Names;
use super::output::Output;
use super::replay::Replays;
use super::source::Source;
use super::token::{BUILT_IN, Class, SPACED, STARTS_LINE, SYSTEM, Symbol, Symbols, Tok};
use super::{File, Preprocessed, Result, Settings, Surroundings, Unsure};
use crate::{Kind, LARGEST_TEXT};

/// A file that is being read.
pub(super) struct Frame {
    pub source: Arc<Source>,
    pub next: usize,
    pub next_directive: usize,
    /// The flags of the tokens that are spelled in it.
    pub origin: u8,
    /// Where `#include_next` goes on searching.
    resume: Option<usize>,
}

impl Frame {
    fn peek(&self) -> Option<Tok> {
        self.source.tokens.get(self.next).copied()
    }
}

/// A file that has been found, and how.
#[derive(Clone)]
pub(super) struct Found {
    pub file: Arc<File>,
    pub origin: u8,
    pub resume: Option<usize>,
}

/// What all passes have in common.
#[derive(Default)]
pub(super) struct Shared {
    pub sources: FxHashMap<String, Arc<Source>>,
    /// By header name and the first folder to search.
    pub searches: FxHashMap<(String, usize), Option<Found>>,
    pub macros: Macros,
    pub replays: Replays,
    sources_read: usize,
}

pub(super) struct Pass<'a> {
    pub settings: &'a Settings,
    surroundings: &'a dyn Surroundings,
    pub symbols: &'a mut Symbols,
    pub shared: &'a mut Shared,
    pub names: Names,
    pub frames: Vec<Frame>,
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
    pub work: usize,
    pub once: Vec<Arc<File>>,
    pub pushed: FxHashMap<Symbol, Vec<Meaning>>,
    pub result: Preprocessed,
    pub unanswered: BTreeSet<String>,
}

impl<'a> Pass<'a> {
    pub fn new(
        settings: &'a Settings,
        surroundings: &'a dyn Surroundings,
        symbols: &'a mut Symbols,
        shared: &'a mut Shared,
    ) -> Self {
        let (names, frames, contexts, output, once, pushed, result, unanswered) =
            Default::default();
        Self {
            settings,
            surroundings,
            symbols,
            shared,
            names,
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
                self.names.slot(symbol).meaning = Meaning::BuiltIn(built_in);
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
                match self.frame().peek() {
                    Some(token) if token.opens_directive() => self.next_directive()?,
                    Some(_) => self.passage()?,
                    None => self.leave(),
                }
            }
        }
        self.output.end_line();
        Ok(Preprocessed {
            text: std::mem::take(&mut self.output.text),
            ..std::mem::take(&mut self.result)
        })
    }

    /// Writes the file's text up to the next directive, or to the first macro from token `end` on.
    pub fn write_text(&mut self, end: usize) -> Result<()> {
        while let Some(token) = self.next()? {
            self.spend(0)?;
            self.check(token)?;
            self.output.token(token, self.symbols);
            if self.contexts.is_empty() {
                self.copy_plain_text()?;
                let frame = self.frame();
                if frame.next >= end || frame.peek().is_some_and(Tok::opens_directive) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Copies the file's tokens up to the next macro or directive. Most tokens take this short way.
    fn copy_plain_text(&mut self) -> Result<()> {
        let frame = self.frame();
        let (source, origin, mut next) = (Arc::clone(&frame.source), frame.origin, frame.next);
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
                        self.names.is_defined(symbol)
                    }
            }
            class => class == Class::Real(Kind::Other) || token.is(Symbol::HASH),
        };
        if unusual { Err(Unsure("an unusual token")) } else { Ok(()) }
    }

    /// The compiler's answer to a question. Until it is known, the pass goes on with a guess.
    pub fn ask(&mut self, question: String) -> String {
        self.surroundings.answer(&question).unwrap_or_else(|| {
            self.names.interrupt();
            self.unanswered.insert(question);
            "1".to_owned()
        })
    }

    pub fn frame(&mut self) -> &mut Frame {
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
            let Some(mut token) = frame.peek() else {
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
            self.next_directive()?;
        }
    }

    /// Takes the file's very next token, if it is `symbol`.
    pub fn take_from_file(&mut self, symbol: Symbol) -> bool {
        let frame = self.frame();
        let is_next = frame.peek().is_some_and(|token| token.is(symbol));
        frame.next += usize::from(is_next);
        is_next
    }

    pub fn find(&mut self, header: &str, quoted: bool, next: bool) -> Option<Found> {
        self.names.interrupt();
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

    pub fn enter(&mut self, Found { file, origin, resume }: Found) -> Result<()> {
        if self.frames.len() > DEEPEST_INCLUDE {
            return Err(Unsure("includes nested too deeply"));
        }
        let known = self
            .shared
            .sources
            .get(&file.path)
            .filter(|source| Arc::ptr_eq(&source.file, &file) || source.file.text == file.text);
        let source = match known {
            Some(source) => Arc::clone(source),
            None => {
                self.shared.sources_read += 1;
                let source =
                    Source::read(self.shared.sources_read, Arc::clone(&file), self.symbols);
                let source = Arc::new(source?);
                self.shared.sources.insert(file.path.clone(), Arc::clone(&source));
                source
            }
        };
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
