//! Typed access to a TOML file, with errors that name the file and line.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Context, Error, Result};

/// A parsed TOML file.
pub struct Document {
    pub path: PathBuf,
    text: String,
    root: Spanned<DeValue<'static>>,
}

/// A value in a document, under the key that messages call it by.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document,
    pub key: &'a str,
    value: &'a Spanned<DeValue<'static>>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs_err::read_to_string(path)
            .context(|| format!("cannot read {} as UTF-8 text", path.display()))?;
        let table = DeTable::parse(&text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let line = text.lines().nth(line_of(&text, &span) - 1).unwrap_or_default();
            let failure = located(path, &text, &span, Error::new(error.message().trim()));
            if line.contains('\\') {
                failure.hint("write paths with `/`, or in single quotes, as in 'src\\kernel.cu'")
            } else {
                failure.hint(format!("the line is not valid TOML: {}", line.trim()))
            }
        })?;
        let root = owned(&Spanned::new(table.span(), DeValue::Table(table.into_inner())));
        Ok(Self { path: path.to_owned(), text, root })
    }

    /// Reads the file if there is one.
    pub fn read_if_present(path: &Path) -> Result<Option<Self>> {
        path.is_file().then(|| Self::read(path)).transpose()
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn root(&self) -> Node<'_> {
        Node { document: self, key: "", value: &self.root }
    }

    /// The value under a dotted key.
    pub fn at(&self, keys: &str) -> Option<Node<'_>> {
        keys.split('.').try_fold(self.root(), Node::get)
    }
}

/// Detaches a value from its text. Numbers become the text that was written, since every number
/// in a manifest is a version or an architecture, and `2.30` is not `2.3`.
fn owned(value: &Spanned<DeValue<'_>>) -> Spanned<DeValue<'static>> {
    let text = |text: &str| DeValue::String(text.to_owned().into());
    let detached = match value.get_ref() {
        DeValue::String(string) => text(string),
        DeValue::Integer(number) => text(number.as_str()),
        DeValue::Float(number) => text(number.as_str()),
        DeValue::Boolean(flag) => DeValue::Boolean(*flag),
        DeValue::Datetime(time) => DeValue::Datetime(*time),
        DeValue::Array(items) => DeValue::Array(items.iter().map(owned).collect()),
        DeValue::Table(table) => {
            let entries = table.iter().map(|(key, value)| {
                (Spanned::new(key.span(), key.get_ref().to_string().into()), owned(value))
            });
            DeValue::Table(entries.collect())
        }
    };
    Spanned::new(value.span(), detached)
}

fn line_of(text: &str, span: &Range<usize>) -> usize {
    1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count()
}

fn located(path: &Path, text: &str, span: &Range<usize>, mut error: Error) -> Error {
    error.message = format!("{}:{}: {}", path.display(), line_of(text, span), error.message);
    error
}

/// The hint for a word that is not among `known`: the nearest one, or else all of them.
pub fn suggest(word: &str, known: &[&str]) -> String {
    let typed = word.to_lowercase();
    let scored = known.iter().map(|candidate| (strsim::jaro_winkler(&typed, candidate), candidate));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.8 => format!("did you mean `{nearest}`?"),
        _ => format!("use one of `{}`", known.join("`, `")),
    }
}

impl<'a> Node<'a> {
    /// Puts this value's place in front of an error.
    pub fn blame(self, error: Error) -> Error {
        located(&self.document.path, &self.document.text, &self.value.span(), error)
    }

    /// The folder that a path in this value is relative to.
    pub fn folder(self) -> &'a Path {
        self.document.folder()
    }

    fn expected(self, what: &str) -> Error {
        let found = self.value.get_ref().type_str();
        self.blame(Error::new(format!("`{}` must be {what}, but is of type {found}", self.key)))
    }

    pub fn entries(self) -> Result<impl Iterator<Item = Self>> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        Ok(table.iter().map(move |(key, value)| Self { key: key.get_ref(), value, ..self }))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.entries().ok()?.find(|entry| entry.key == key)
    }

    /// Fails unless this is a table whose keys are all among `known`.
    pub fn allow(self, known: &[&str]) -> Result<Self> {
        match self.entries()?.find(|entry| !known.contains(&entry.key)) {
            Some(entry) => Err(entry.blame(
                Error::new(format!("unknown key `{}`", entry.key)).hint(suggest(entry.key, known)),
            )),
            None => Ok(self),
        }
    }

    /// The members of an array. A lone value counts as an array of one.
    pub fn items(self) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            None => vec![self],
        }
    }

    pub fn flag(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("`true` or `false`"))
    }

    pub fn text(self) -> Result<&'a str> {
        self.value.get_ref().as_str().ok_or_else(|| self.expected("a string"))
    }

    /// Converts a string, and blames this value if that fails.
    pub fn with<T>(self, convert: impl FnOnce(&'a str) -> Result<T>) -> Result<T> {
        convert(self.text()?).map_err(|error| self.blame(error))
    }

    pub fn parse<T: FromStr<Err = Error>>(self) -> Result<T> {
        self.with(str::parse)
    }

    /// The value that goes with this string in `options`.
    pub fn choice<T: Copy>(self, options: &[(&str, T)]) -> Result<T> {
        self.with(|word| {
            let found = options.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
            found.map(|(_, value)| *value).ok_or_else(|| {
                let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
                Error::new(format!("`{}` cannot be `{word}`", self.key)).hint(suggest(word, &names))
            })
        })
    }
}

/// Converts each member of an optional list.
pub fn each<T>(list: Option<Node<'_>>, convert: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
    list.into_iter().flat_map(Node::items).map(|item| item.with(&convert)).collect()
}

/// The members of an optional list of strings.
pub fn strings(list: Option<Node<'_>>) -> Result<Vec<String>> {
    each(list, |text| Ok(text.to_owned()))
}
