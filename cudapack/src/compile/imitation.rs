//! Runs cudapack's own preprocessor in place of GCC's, with what it must know of the compiler.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};

use super::Compiler;
use crate::Result;
use crate::cache::Digest;
use crate::cpp::preprocess::{File, Preprocessed, Preprocessor, Settings, Surroundings, Unsure};
use crate::exec::{self, Input, Memo, SCRATCH, Step};
use crate::hold::Hold;
use crate::plan::{Command, Recipe};
use crate::toolchain::{Family, SearchPath};

/// Options that change preprocessing, or its warnings, in ways that are not imitated.
const UNSUPPORTED: [&str; 17] = [
    "-Wp,",
    "-Xpreprocessor",
    "-imacros",
    "-I-",
    "-C",
    "-P",
    "-A",
    "@",
    "-traditional",
    "-trigraphs",
    "-fdirectives-only",
    "-finput-charset",
    "-fmacro-prefix-map",
    "-Wundef",
    "-Wunused-macros",
    "-Wpedantic",
    "-pedantic",
];

/// What all sources of a build share.
#[derive(Default)]
pub(super) struct Imitations {
    compilers: Memo<Vec<String>, Result<Option<Arc<Imitated>>>>,
    /// Indexed by whether the file is a system header.
    files: [Memo<String, Option<Arc<File>>>; 2],
}

/// The host compiler, with one set of flags.
struct Imitated {
    flags: Command,
    search: SearchPath,
    settings: Arc<Settings>,
    /// Each has read the headers of the sources before, and need not do most of that again.
    idle: Mutex<Vec<Preprocessor>>,
    key: Digest,
    answers: Mutex<BTreeMap<String, String>>,
    asking: Mutex<()>,
}

impl Imitated {
    fn preprocessor(&self) -> Preprocessor {
        self.idle.hold().pop().unwrap_or_else(|| Preprocessor::new(Arc::clone(&self.settings)))
    }
}

/// Each lane has a text and its tokens in memory, and only one at a time can preprocess.
const MOST_LANES: usize = 3;

/// What was made of the host's text and of each device's, and the search path that gave them.
pub(super) type Imitation<T> = Result<(Vec<T>, SearchPath), Unsure>;

impl Compiler<'_> {
    /// Hands each text to `digest` as soon as it is made, with its index, so that few exist at once.
    /// It ends early once it has been `given_up`, from within or without.
    pub(super) fn imitate<T: Send>(
        &self,
        recipe: &Recipe,
        (subject, why): (&str, &str),
        given_up: &OnceLock<Unsure>,
        digest: impl Fn(usize, Preprocessed, &SearchPath) -> T + Sync,
    ) -> Result<Imitation<T>> {
        let host = &self.flags.toolchain.host;
        let commands = std::iter::once(&recipe.preprocess)
            .chain(recipe.devices.iter().map(|device| &device.preprocess));
        let lines: Option<Vec<CommandLine>> = commands.map(CommandLine::parse).collect();
        let is_usable =
            |lines: &Vec<CommandLine>| lines.iter().all(|line| line.flags == lines[0].flags);
        let Some(lines) = lines.filter(|lines| {
            is_usable(lines) && host.family == Family::Gcc && host.version.major >= 10
        }) else {
            return Ok(Err(Unsure("this host compiler or one of its flags")));
        };
        let flags = &lines[0].flags;
        let probe = || self.runner.job("probe", subject, why, (6, 0), || self.probe(flags));
        let Some(imitated) = self.imitations.compilers.get(&flags.args, probe)? else {
            return Ok(Err(Unsure("a host compiler that does not list its macros")));
        };

        let surroundings = View { compiler: self, imitated: &imitated, given_up };
        let preprocessor = Mutex::new(None);
        let preprocess = |line: &CommandLine| {
            let mut own = preprocessor.hold();
            given_up.get().copied().map_or(Ok(()), Err)?;
            let own = own.get_or_insert_with(|| imitated.preprocessor());
            let text = own.run(&surroundings, &line.directives, &line.source);
            text.inspect_err(|unsure| _ = given_up.set(*unsure))
        };
        let pass = |(index, line): &(usize, &CommandLine)| {
            Ok(digest(*index, preprocess(line)?, &imitated.search))
        };
        let cores = self.runner.jobs() / self.in_flight.load(Ordering::Relaxed).max(1);
        let passes = Vec::from_iter(lines.iter().enumerate());
        let made = exec::map_in_lanes(&passes, cores.clamp(1, MOST_LANES), |queue| {
            self.runner.job("prune", subject, why, (5, 0), || queue.map(pass).collect())
        });
        imitated.idle.hold().extend(preprocessor.hold().take());
        let made: Result<Vec<T>, Unsure> = made.into_iter().collect();
        Ok(made.map(|made| (made, imitated.search.clone())))
    }

    /// Asks the compiler for its macros and its search path.
    fn probe(&self, flags: &Command) -> Result<Option<Arc<Imitated>>> {
        let files = &self.runner.files;
        let named =
            |option: &'static str| flags.values(option).map(|dir| dir.trim_end_matches('/'));
        let step = self.question(flags.clone().with(["-dM", "-Wp,-v"]), "");
        let existing: Vec<_> = named("-I")
            .chain(named("-isystem"))
            .filter(|dir| files.watch(Path::new(dir)).is_some())
            .collect();
        let key = self.runner.key(&step)?.with("the folders", &existing)?.digest();
        let answer: Option<(String, String)> = self.runner.cache.memo(&key, &[], || {
            let run = self.runner.execute_here(&step)?;
            Ok(run.ok.then(|| (String::from_utf8_lossy(&run.stdout).into_owned(), run.stderr)))
        })?;
        let Some((macros, mut log)) = answer else { return Ok(None) };
        let search = SearchPath::take(&mut log);

        let from_env = self.flags.env.get("CPATH").into_iter().flat_map(|list| list.split(':'));
        let user: BTreeSet<&str> = named("-I").chain(from_env).collect();
        let is_system = |dir: &String| {
            let dir = dir.trim_end_matches('/');
            !user.contains(dir) || named("-isystem").any(|system| system == dir)
        };
        let users =
            search.dirs[search.first_angled..].iter().take_while(|dir| !is_system(dir)).count();
        let maps = flags.values("-ffile-prefix-map=").filter_map(|map| map.split_once('='));
        let mut file_maps: Vec<_> =
            maps.map(|(from, to)| (from.to_owned(), to.to_owned())).collect();
        file_maps.reverse();
        let settings = Settings {
            predefined: File::of_text("<built-in>", macros),
            dirs: search.dirs.clone(),
            first_angled: search.first_angled,
            first_system: search.first_angled + users,
            file_maps,
        };
        let answers = Mutex::new(self.runner.cache.get(key).unwrap_or_default());
        Ok(Some(Arc::new(Imitated {
            flags: flags.clone(),
            search,
            settings: Arc::new(settings),
            idle: Mutex::default(),
            key,
            answers,
            asking: Mutex::new(()),
        })))
    }

    fn question(&self, command: Command, text: &str) -> Step<'static> {
        Step {
            inputs: vec![("question".into(), Input::bytes(text))],
            tools: self.tools.cxx.clone(),
            in_root: true,
            ..self.step("probe", "the host compiler", command.with([format!("{SCRATCH}/question")]))
        }
    }
}

/// A preprocess command, taken apart.
struct CommandLine {
    flags: Command,
    /// Its macros and forced includes.
    directives: String,
    source: String,
}

impl CommandLine {
    fn parse(command: &Command) -> Option<Self> {
        let (source, args) = command.args.split_last()?;
        let (mut flags, mut macros, mut includes) = (Vec::new(), String::new(), String::new());
        let mut args = args.iter().filter(|arg| !arg.starts_with("-frandom-seed"));
        while let Some(arg) = args.next() {
            if UNSUPPORTED.iter().any(|option| arg.starts_with(option)) || arg.contains('\n') {
                return None;
            }
            let Some(option) =
                ["-D", "-U", "-include"].into_iter().find(|option| arg.starts_with(option))
            else {
                flags.push(arg.clone());
                continue;
            };
            let value = Some(&arg[option.len()..])
                .filter(|value| !value.is_empty())
                .or_else(|| Some(args.next()?))?;
            let (name, definition) = value.split_once('=').unwrap_or((value, "1"));
            match option {
                "-D" => macros += &format!("#define {name} {definition}\n"),
                "-U" => macros += &format!("#undef {value}\n"),
                _ => includes += &format!("#include \"{value}\"\n"),
            }
        }
        let flags = Command { program: command.program.clone(), args: flags };
        Some(Self { flags, directives: macros + &includes, source: source.clone() })
    }
}

struct View<'a> {
    compiler: &'a Compiler<'a>,
    imitated: &'a Imitated,
    given_up: &'a OnceLock<Unsure>,
}

impl Surroundings for View<'_> {
    fn open(&self, path: &str, system: bool) -> Option<Arc<File>> {
        let Compiler { runner, imitations, flags, .. } = self.compiler;
        imitations.files[usize::from(system)].get(path, || {
            let full = runner.files.root().join(path);
            let modified = full.metadata().ok()?.mtime();
            let real =
                (system && path.starts_with('/')).then(|| full.canonicalize().ok()).flatten();
            let path = real
                .as_deref()
                .and_then(Path::to_str)
                .filter(|real| real.len() < path.len())
                .unwrap_or(path);
            let text = runner.files.read(Path::new(path)).ok()?;
            let neutral = flags
                .renames
                .iter()
                .find_map(|(from, to)| Some(format!("{to}{}", path.strip_prefix(from)?)));
            let label = neutral
                .as_deref()
                .unwrap_or(path)
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .into_bytes();
            Some(Arc::new(File { path: path.to_owned(), label, modified, text }))
        })
    }

    fn answer(&self, question: &str) -> Option<String> {
        self.imitated.answers.hold().get(question).cloned()
    }

    fn learn(&self, questions: &BTreeSet<String>) -> bool {
        if self.given_up.get().is_some() {
            return false;
        }
        let Imitated { flags, key, answers, asking, .. } = self.imitated;
        // Other sources have mostly the same questions, and find them answered after the wait.
        let _turn = asking.hold();
        let open: Vec<&String> =
            questions.iter().filter(|question| self.answer(question).is_none()).collect();
        if open.is_empty() {
            return true;
        }
        let phrase = |question: &&String| match question.strip_prefix("defined ") {
            Some(name) => format!("#ifdef {name}\n1;\n#else\n0;\n#endif\n"),
            // Asked on a guess, it may be about a feature that this compiler lacks.
            None => format!(
                "#ifdef {}\n{question}\n#else\n0\n#endif\n;\n",
                question.split('(').next().unwrap_or_default()
            ),
        };
        let step = self
            .compiler
            .question(flags.clone().with(["-P"]), &open.iter().map(phrase).collect::<String>());
        let Ok(run) = self.compiler.runner.execute_here(&step) else { return false };
        let text = String::from_utf8_lossy(&run.stdout);
        let given: Vec<String> =
            text.trim_end().split_terminator(';').map(|answer| answer.trim().to_owned()).collect();
        if !run.ok || given.len() != open.len() {
            return false;
        }
        let mut answers = answers.hold();
        answers.extend(open.into_iter().cloned().zip(given));
        self.compiler.runner.cache.put(*key, &*answers).is_ok()
    }
}
