//! GCC's preprocessor, redone for running many times over the same headers.
//!
//! nvcc preprocesses a source once for the host and once for each architecture, and GCC reads every
//! header anew each time. Here they are read once. This is never the only witness: the caller runs
//! GCC for the host too, and uses the architectures' text only if the two agree on that. Whatever
//! is rare, or would make GCC complain, gives [`Unsure`] and is left to GCC.

mod built_in;
mod condition;
mod directives;
mod expand;
mod limits;
mod macros;
mod names;
mod output;
mod pass;
mod replay;
mod source;
#[cfg(test)]
mod tests;
mod token;

use std::collections::BTreeSet;
use std::sync::Arc;

use pass::{Pass, Shared};
use token::Symbols;

use super::{Lexer, Marker};

/// Why the text is better left to the real preprocessor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unsure(pub &'static str);

type Result<T> = std::result::Result<T, Unsure>;

/// A file's contents and names.
#[derive(Debug)]
pub struct File {
    /// As GCC would name it.
    pub path: String,
    /// As it is to appear in line markers.
    pub label: Vec<u8>,
    /// In seconds.
    pub modified: i64,
    pub text: Vec<u8>,
}

impl File {
    /// Text that is in no file.
    pub fn of_text(name: &str, text: impl Into<Vec<u8>>) -> Arc<Self> {
        Arc::new(Self { path: name.into(), label: name.into(), modified: 0, text: text.into() })
    }
}

/// The files and the compiler, as the preprocessor sees them.
pub trait Surroundings {
    /// The file at `path`. GCC names a `system` header by its real path if that is shorter.
    fn open(&self, path: &str, system: bool) -> Option<Arc<File>>;

    /// What the compiler makes of `defined NAME` or a macro such as `__has_builtin(x)`, if known.
    fn answer(&self, question: &str) -> Option<String>;

    /// Has the compiler answer `questions`. Says whether it did.
    fn learn(&self, questions: &BTreeSet<String>) -> bool;
}

/// What is the same for the host and all architectures.
#[derive(Debug)]
pub struct Settings {
    /// The compiler's own macros, as `#define` lines.
    pub predefined: Arc<File>,
    /// The search path: folders for quoted names alone, then for all names, then system folders.
    pub dirs: Vec<String>,
    pub first_angled: usize,
    pub first_system: usize,
    /// Changes to the start of `__FILE__`. The first that fits applies.
    pub file_maps: Vec<(String, String)>,
}

impl Settings {
    fn file_macro(&self, path: &str) -> String {
        let mapped = self
            .file_maps
            .iter()
            .find_map(|(from, to)| Some(format!("{to}{}", path.strip_prefix(from)?)));
        mapped.as_deref().unwrap_or(path).replace('\\', "\\\\").replace('"', "\\\"")
    }
}

/// The result of one pass.
#[derive(Debug, Default)]
pub struct Preprocessed {
    pub text: Vec<u8>,
    pub files: BTreeSet<String>,
    /// The files and lines at which GCC would warn.
    pub remarks: BTreeSet<(String, u32)>,
}

/// Preprocesses sources, and keeps the headers that it has read and what they came to.
pub struct Preprocessor {
    settings: Arc<Settings>,
    symbols: Symbols,
    shared: Shared,
}

impl Preprocessor {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, symbols: Symbols::new(), shared: Shared::default() }
    }

    /// Preprocesses `main`. `command_line` has the `-D`, `-U` and `-include` options as directives.
    /// The `surroundings` must be the same each time.
    pub fn run(
        &mut self,
        surroundings: &dyn Surroundings,
        command_line: &str,
        main: &str,
    ) -> Result<Preprocessed> {
        for _ in 0..limits::MOST_ROUNDS {
            let mut pass =
                Pass::new(&self.settings, surroundings, &mut self.symbols, &mut self.shared);
            let result = pass.run(File::of_text("<command-line>", command_line), main);
            // Asking the compiler takes a process, so the questions of a whole pass go together.
            if pass.unanswered.is_empty() {
                return result;
            } else if !surroundings.learn(&pass.unanswered) {
                break;
            }
        }
        Err(Unsure("a question that the compiler did not answer"))
    }
}

/// What two preprocessed texts must have in common to mean the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Likeness {
    /// A hash of the tokens and pragmas.
    pub tokens: blake3::Hash,
    /// A hash of the file and line of each token.
    pub places: blake3::Hash,
}

impl Likeness {
    pub fn of(text: &[u8]) -> Self {
        let (mut tokens, mut places) = (Vec::with_capacity(text.len()), Vec::new());
        let (mut file, mut offset, mut last): (&[u8], _, _) = (b"", 0, None);
        let mut lexer = Lexer::new(text);
        while let Some(token) = lexer.next() {
            if token.opens_directive() && text.get(token.end()) == Some(&b' ') {
                if let Some(marker) = Marker::parse(lexer.rest_of_line()) {
                    (file, offset) = (marker.file, marker.line.wrapping_sub(token.line + 1));
                }
                continue;
            }
            if token.starts_line {
                let line = token.line.wrapping_add(offset);
                let before = last.replace((file, line));
                if before != last {
                    places.extend(tokens.len().to_le_bytes());
                    places.extend(line.to_le_bytes());
                    places.extend_from_slice(if before.unzip().0 == Some(file) {
                        b""
                    } else {
                        file
                    });
                }
            }
            tokens.extend_from_slice(token.text);
            tokens.push(0);
        }
        Self { tokens: blake3::hash(&tokens), places: blake3::hash(&places) }
    }
}
