//! What only the source has: comments, constants, and the names of kernels' parameters.
//!
//! No layout or signature is taken from here, so text that is misread costs a comment or a name.

mod constants;
mod expression;
mod file;
mod lexer;

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::model::{Api, Callback, Function, Label, Place, Variable};
use super::names::spelling;
use crate::manifest::Project;
pub(super) use expression::wrap;
pub(super) use file::Item;
use file::{File, parameter_names};
use lexer::{Class, Token};

/// Through how many macros the definition of a kernel is followed.
const DEEPEST_MACRO: u32 = 4;

/// Reads a file, if it can be read.
pub type Read<'r> = &'r dyn Fn(&Path) -> Option<Vec<u8>>;

/// The text of the files that define the API, each after the project's headers that it includes.
pub(super) struct Texts<'r> {
    project: &'r Project,
    foreign: &'r [PathBuf],
    read: Read<'r>,
    /// By real path.
    files: IndexMap<PathBuf, String>,
    seen: FxHashSet<PathBuf>,
}

impl<'r> Texts<'r> {
    pub fn load<'p>(
        project: &'r Project,
        foreign: &'r [PathBuf],
        read: Read<'r>,
        places: impl Iterator<Item = &'p Place>,
    ) -> Self {
        let mut texts =
            Self { project, foreign, read, files: IndexMap::new(), seen: FxHashSet::default() };
        for start in places.map(|place| &place.file).collect::<IndexSet<_>>() {
            texts.real(start).into_iter().for_each(|path| texts.add(path));
        }
        texts
    }

    fn real(&self, path: &Path) -> Option<PathBuf> {
        self.project.root.join(path).canonicalize().ok()
    }

    fn add(&mut self, path: PathBuf) {
        let mut open = Vec::from_iter(self.open(path));
        while let Some((.., headers)) = open.last_mut() {
            match headers.pop() {
                Some(header) => open.extend(self.open(header)),
                None => self.files.extend(open.pop().map(|(path, text, _)| (path, text))),
            }
        }
    }

    /// A file of the project's that is new here, its text, and its headers from last to first.
    fn open(&mut self, path: PathBuf) -> Option<(PathBuf, String, Vec<PathBuf>)> {
        let Project { root, compile, .. } = self.project;
        let is_foreign =
            !path.starts_with(root) && self.foreign.iter().any(|prefix| path.starts_with(prefix));
        // An `#include` that no compiler followed may name a device or a pipe, which never ends.
        if is_foreign || !self.seen.insert(path.clone()) || !path.is_file() {
            return None;
        }
        let text = String::from_utf8_lossy(&(self.read)(&path)?).into_owned();
        let find = |(quoted, name): (bool, &str)| {
            let beside = path.parent().filter(|_| quoted).into_iter();
            let mut folders = beside.chain(compile.include.iter().map(PathBuf::as_path));
            folders.find_map(|folder| self.real(&folder.join(name)))
        };
        let headers = text.lines().rev().filter_map(included).filter_map(find).collect();
        Some((path, text, headers))
    }
}

/// The file that a line includes, and whether it is in quotes.
fn included(line: &str) -> Option<(bool, &str)> {
    let line = line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix('#')?;
    let (opening, rest) =
        line.trim_start().strip_prefix("include")?.trim_start().split_at_checked(1)?;
    Some((opening == "\"", rest.split(['"', '>']).next()?))
}

/// The parsed [`Texts`].
pub(super) struct Sources<'a> {
    texts: &'a Texts<'a>,
    files: Vec<File<'a>>,
    /// The indexes of the files that are included rather than compiled, in order.
    headers: Vec<usize>,
    /// The headers that declare each function.
    declaring: FxHashMap<&'a str, Vec<usize>>,
    /// The structs and classes that headers name.
    named_records: FxHashSet<&'a str>,
    /// Which file each of the compiler's paths leads to.
    known: std::cell::RefCell<FxHashMap<PathBuf, Option<usize>>>,
}

impl<'a> Sources<'a> {
    pub fn parse(texts: &'a Texts<'a>) -> Self {
        let files: Vec<_> = texts.files.values().map(|text| File::parse(text)).collect();
        let compiled: FxHashSet<_> =
            texts.project.sources.iter().filter_map(|source| texts.real(source)).collect();
        let headers = texts.files.keys().enumerate().filter(|(_, path)| !compiled.contains(*path));
        let headers: Vec<_> = headers.map(|(index, _)| index).collect();
        let (mut declaring, mut named_records) = (FxHashMap::default(), FxHashSet::default());
        for &index in &headers {
            for name in files[index].function_names() {
                declaring.entry(name).or_insert_with(Vec::new).push(index);
            }
            named_records.extend(files[index].classes.iter().copied());
        }
        Self { texts, files, headers, declaring, named_records, known: Default::default() }
    }

    fn index(&self, place: &Place) -> Option<usize> {
        let find = || self.texts.files.get_index_of(&self.texts.real(&place.file)?);
        *self.known.borrow_mut().entry(place.file.clone()).or_insert_with(find)
    }

    fn locate(&self, place: &Place, name: &str, item: Item) -> Option<(&File<'a>, usize)> {
        let file = &self.files[self.index(place)?];
        Some((file, file.find(place.line, name, item)?))
    }

    fn headers(&self) -> impl Iterator<Item = &File<'a>> {
        self.headers.iter().map(|&index| &self.files[index])
    }

    pub fn doc(&self, place: &Place, name: &str, item: Item) -> Vec<String> {
        self.locate(place, name, item).map(|(file, at)| file.doc(at, item)).unwrap_or_default()
    }

    /// Whether a compiled file defines the record at `place`, while a header only names it.
    pub fn keeps_private(&self, name: &str, place: &Place) -> bool {
        self.named_records.contains(name)
            && self.index(place).is_some_and(|index| self.headers.binary_search(&index).is_err())
    }

    /// Whether the variable lives on the GPU and has external linkage.
    pub fn is_device_variable(&self, variable: &Variable) -> bool {
        let found = variable
            .label
            .place
            .as_ref()
            .and_then(|place| self.locate(place, spelling(&variable.name), Item::Statement));
        found.is_some_and(|(file, at)| {
            let has = |word| {
                file.tokens[file.start(at, Item::Statement)..at]
                    .iter()
                    .any(|token| token.text == word)
            };
            (has("__constant__") || has("__device__")) && !has("static") && !has("__managed__")
        })
    }

    /// Adds a function's comment, for which its header is preferred, and the names that it lacks.
    pub fn complete(&self, mut function: Function) -> Function {
        let (name, parameters) = (spelling(&function.name), &mut function.signature.parameters);
        let count = parameters.len();
        let names =
            |tokens: &[Token<'a>]| parameter_names(tokens).filter(|names| names.len() == count);
        let headers = self.declaring.get(name).into_iter().flatten();
        let declared: Vec<_> = headers
            .map(|&index| &self.files[index])
            .flat_map(|header| header.functions(name).iter().map(move |&at| (header, at)))
            .filter(|(header, at)| names(&header.tokens[at + 1..]).is_some())
            .collect();
        let defined = function
            .label
            .place
            .as_ref()
            .and_then(|place| self.locate(place, name, Item::Function));
        // Nothing here can tell overloads with as many parameters apart.
        let declared = declared.first().copied().filter(|_| declared.len() == 1);

        let docs =
            declared.into_iter().chain(defined).map(|(file, at)| file.doc(at, Item::Function));
        function.label.doc = docs.into_iter().find(|doc| !doc.is_empty()).unwrap_or_default();
        for (file, at) in defined.into_iter().chain(declared) {
            if parameters.iter().any(|parameter| parameter.name.is_empty()) {
                let found = match &file.tokens[at..] {
                    [word, rest @ ..]
                        if word.text == name
                            && rest.first().is_some_and(|next| next.text == "(") =>
                    {
                        names(rest)
                    }
                    _ => self.in_macro(
                        file.first_on_line(at).text,
                        &names,
                        0,
                        &mut FxHashMap::default(),
                    ),
                };
                let unnamed = parameters
                    .iter_mut()
                    .zip(found.unwrap_or_default())
                    .filter(|(p, _)| p.name.is_empty());
                unnamed.for_each(|(parameter, name)| name.clone_into(&mut parameter.name));
            }
        }
        function
    }

    /// Takes the names in `typedef void (*name)(int count)`, which no compiler records.
    pub fn name_parameters(&self, name: &str, Callback { label, signature }: &mut Callback) {
        let found =
            label.place.as_ref().and_then(|place| self.locate(place, name, Item::Statement));
        let list = found.and_then(|(file, at)| match &file.tokens[at..] {
            [_, close, list @ ..] if close.text == ")" => parameter_names(list),
            _ => None,
        });
        let names =
            list.filter(|names| names.len() == signature.parameters.len()).unwrap_or_default();
        signature
            .parameters
            .iter_mut()
            .zip(names)
            .for_each(|(parameter, name)| name.clone_into(&mut parameter.name));
    }

    /// The parameter names of the kernels that a macro defines, if those that fit all agree.
    /// Each macro is read once for each depth, however often it is called.
    fn in_macro(
        &self,
        name: &'a str,
        names: &dyn Fn(&[Token<'a>]) -> Option<Vec<&'a str>>,
        depth: u32,
        known: &mut FxHashMap<(&'a str, u32), Option<Vec<&'a str>>>,
    ) -> Option<Vec<&'a str>> {
        let body = self
            .files
            .iter()
            .find_map(|file| file.macro_body(name))
            .filter(|_| depth < DEEPEST_MACRO)?;
        let mut found = body.windows(2).enumerate().filter_map(|(at, pair)| {
            match (pair[0].class, pair[0].text, pair[1].text) {
                (_, "__global__", _) => {
                    let opens = |pair: &[Token<'_>]| {
                        pair[1].text == "(" && pair[0].text != "__launch_bounds__"
                    };
                    names(&body[at + 1 + body[at..].windows(2).position(opens)?..])
                }
                (Class::Word, inner, "(") => {
                    if !known.contains_key(&(inner, depth)) {
                        let found = self.in_macro(inner, names, depth + 1, known);
                        known.insert((inner, depth), found);
                    }
                    known[&(inner, depth)].clone()
                }
                _ => None,
            }
        });
        let first = found.next()?;
        found.all(|other| other == first).then_some(first)
    }

    /// Adds the constants, and the enums that no signature uses, of the headers that declare one of
    /// the API's functions or define one of its types.
    pub fn add_constants(&self, api: &mut Api) {
        let labels = api
            .records
            .values()
            .map(|record| &record.label)
            .chain(api.enums.values().map(|e| &e.label));
        let defining: FxHashSet<_> =
            labels.filter_map(|Label { place, .. }| self.index(place.as_ref()?)).collect();
        let functions: FxHashSet<_> = api
            .functions
            .iter()
            .chain(&api.kernels)
            .map(|f| spelling(&f.name).to_owned())
            .collect();
        let types = api.enums.keys().chain(api.records.keys()).chain(api.handles.keys());
        let mut taken: FxHashSet<_> =
            types.chain(api.callbacks.keys()).map(|name| spelling(name).to_owned()).collect();
        let mut environment = constants::Environment::default();
        self.headers().for_each(|header| environment.learn(header));
        let mut constants = IndexMap::new();
        for (index, header) in self.headers.iter().zip(self.headers()) {
            let found = environment.read(header);
            if !defining.contains(index)
                && !header.function_names().any(|name| functions.contains(name))
            {
                continue;
            }
            // Two constants of one name are in different namespaces, and neither has a claim to it.
            for constant in found.constants {
                constants
                    .entry(constant.label.ident.clone())
                    .and_modify(|old| *old = None)
                    .or_insert(Some(constant));
            }
            for (name, enumeration) in found.enums {
                if taken.insert(name.clone()) {
                    api.enums.insert(name, enumeration);
                }
            }
        }
        api.constants = constants.into_values().flatten().collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::Env;
    use crate::manifest::{self, Overrides};

    /// Hands `check` what is loaded from `main.cu`, among `files`.
    fn with_texts(files: impl Iterator<Item = (String, String)>, check: impl Fn(&Texts<'_>)) {
        let dir = tempfile::tempdir().unwrap();
        files.for_each(|(name, text)| std::fs::write(dir.path().join(name), text).unwrap());
        let env = Env { cwd: dir.path().into(), ..Env::default() };
        let project = manifest::load(&["main.cu".into()], &Overrides::default(), &env).unwrap();
        let (read, place) =
            (|path: &Path| std::fs::read(path).ok(), Place { file: "main.cu".into(), line: 1 });
        check(&Texts::load(&project, &[], &read, [&place].into_iter()));
    }

    #[test]
    fn includes_are_followed_to_any_depth_and_only_to_files() {
        let main = "#include \"/dev/null\"\n#include \"0.h\"\n#include \"last.h\"";
        let chain = (0..5000).map(|n| (format!("{n}.h"), format!("#include \"{}.h\"", n + 1)));
        let ends = [("main.cu".into(), main.into()), ("last.h".into(), String::new())];
        with_texts(chain.chain(ends), |texts| {
            let names: Vec<_> = texts.files.keys().map(|path| path.file_name().unwrap()).collect();
            assert_eq!(names[4999..], ["0.h", "last.h", "main.cu"]);
        });
    }

    #[test]
    fn a_macro_is_read_once_however_often_it_is_called() {
        let calls = |name, inner: &str| format!("#define {name}() {}\n", inner.repeat(2000));
        let kernel = "#define D() __global__ void k(int n) {}".to_owned();
        let text = [calls("A", "B() "), calls("B", "C() "), calls("C", "D() "), kernel].concat();
        with_texts([("main.cu".into(), text)].into_iter(), |texts| {
            let found =
                Sources::parse(texts).in_macro("A", &parameter_names, 0, &mut Default::default());
            assert_eq!(found.unwrap(), ["n"]);
        });
    }
}
