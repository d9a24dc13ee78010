//! Compiles all of a project's sources, and settles what depends on more than one of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::unit::{Failure, Object, Unit};
use super::{Compiler, diagnostics, missing};
use crate::arch::{Arch, Targets};
use crate::event::{Event, Unit as Counted};
use crate::exec::{self, Blob};
use crate::plan::{Language, NotUnderstood};
use crate::toolchain::nvidia;
use crate::{Error, Result};

/// A project's object files.
#[derive(Debug, Default)]
pub struct Objects {
    /// Each with its source, in the order of the sources.
    pub objects: Vec<(PathBuf, Blob)>,
    /// The linked device code, if any source needs that.
    pub device_link: Option<Blob>,
    /// NVIDIA's libraries whose headers were included.
    pub libs: BTreeSet<String>,
    /// Those whose headers a condition asks about, as with `__has_include`.
    pub optional_libs: BTreeSet<String>,
}

/// How a compile ended, unless with an error that no other setting can mend.
#[derive(Debug)]
pub enum Verdict {
    Compiled(Objects),
    /// The code compiles for some architectures only. `messages` have not been shown.
    FailsOn {
        archs: BTreeSet<Arch>,
        sources: Vec<PathBuf>,
        messages: Vec<String>,
    },
    /// The header of one of NVIDIA's libraries is not installed. `messages` have not been shown.
    Lacks {
        library: &'static str,
        messages: Vec<String>,
    },
}

/// The sources compiled so far, and which of them as relocatable code.
#[derive(Default)]
struct State<'p> {
    objects: BTreeMap<&'p Path, Object>,
    failures: BTreeMap<&'p Path, Failure>,
    relocatable: BTreeSet<&'p Path>,
}

impl State<'_> {
    fn included(&self) -> BTreeSet<&Path> {
        self.objects.values().flat_map(|object| &object.uses.files).map(PathBuf::as_path).collect()
    }
}

impl Compiler<'_> {
    /// Compiles `sources`, which are relative to the project's root.
    pub fn compile(&self, sources: &[PathBuf], targets: &Targets) -> Result<Verdict> {
        let includes = self.survey(sources)?;
        let mut state = State::default();
        if self.flags.settings.rdc == Some(true) {
            state.relocatable = cuda_sources(sources.iter().map(PathBuf::as_path)).collect();
        }
        // A source that another includes may not compile alone. The likely ones wait until it is known.
        let named = includes.names(sources);
        let is_named = |source: &&Path| source.file_name().is_some_and(|name| named.contains(name));
        let (mut waiting, first): (Vec<&Path>, Vec<&Path>) =
            sources.iter().map(PathBuf::as_path).partition(is_named);
        self.compile_all(first, targets, &mut state)?;
        while state.failures.is_empty() && !waiting.is_empty() {
            let included = state.included();
            waiting.retain(|source| !included.contains(source));
            let named = includes.names(&waiting);
            let free =
                |source: &mut &Path| !source.file_name().is_some_and(|name| named.contains(name));
            let mut next: Vec<&Path> = waiting.extract_if(.., free).collect();
            next.extend(next.is_empty().then(|| waiting.pop()).flatten());
            self.compile_all(next, targets, &mut state)?;
        }
        let included: BTreeSet<PathBuf> =
            state.included().into_iter().map(Path::to_owned).collect();
        state.objects.retain(|source, _| !included.contains(*source));
        state.failures.retain(|source, _| !included.contains(*source));

        while state.failures.is_empty()
            && let definers = self.definers(&state)?
            && !definers.is_empty()
        {
            state.relocatable.extend(&definers);
            self.compile_all(definers, targets, &mut state)?;
        }
        if state.failures.is_empty() {
            self.finish(&state, targets)
        } else {
            self.judge(state.failures, targets)
        }
    }

    fn compile_all<'p>(
        &self,
        mut sources: Vec<&'p Path>,
        targets: &Targets,
        state: &mut State<'p>,
    ) -> Result<()> {
        // Large sources start first, so that none is left to run alone at the end.
        let size = |source: &Path| {
            self.runner.files.root().join(source).metadata().map_or(0, |meta| meta.len())
        };
        sources.sort_by_cached_key(|source| std::cmp::Reverse(size(source)));
        let (done, total, stop) = (AtomicU64::new(0), sources.len() as u64, AtomicBool::new(false));
        let progress = |done: u64, source: &Path| {
            let message = source.display().to_string();
            self.runner.reporter.report(Event::Progress {
                verb: "Building",
                done,
                total,
                unit: Counted::Steps,
                message,
            });
        };
        // A few more sources than jobs keep the pool full, and memory bounded.
        let results = exec::map_limited(&sources, self.runner.jobs() + 2, |source| {
            if stop.load(Ordering::Relaxed) {
                return None;
            }
            progress(done.load(Ordering::Relaxed), source);
            let result = self.settle(source, targets, state.relocatable.contains(source));
            match &result {
                Ok((_, Ok(object))) => self.diagnostics.show(&object.warnings),
                Ok((_, Err(failure))) if is_partial(&failure.archs, targets) => {}
                _ => stop.store(true, Ordering::Relaxed),
            }
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, source);
            Some(result)
        });
        progress(total, Path::new(""));
        for (source, result) in sources.into_iter().zip(results) {
            let Some((relocatable, result)) = result.transpose()? else { continue };
            state.relocatable.extend(relocatable.then_some(source));
            match result {
                Ok(object) => drop(state.objects.insert(source, object)),
                Err(failure) => drop(state.failures.insert(source, failure)),
            }
        }
        Ok(())
    }

    /// Compiles a source, as relocatable code if it must be. Says whether it was.
    fn settle(
        &self,
        source: &Path,
        targets: &Targets,
        relocatable: bool,
    ) -> Result<(bool, Result<Object, Failure>)> {
        let plan = self.plan(targets, relocatable)?;
        match &plan.recipe {
            _ if Language::of(source) != Language::Cuda => {}
            Ok(recipe) => self.diagnostics.show(&recipe.warnings),
            Err(NotUnderstood(reason)) => self.runner.reporter.warn(
                format!("{} goes through plain nvcc, since {reason}", source.display()),
                Some("the code is the same, but it builds more slowly and may differ from one folder to another".into()),
            ),
        }
        match self.unit(source, &plan)? {
            Unit::Object(object) => Ok((relocatable, Ok(object))),
            Unit::Failed(failure) => Ok((relocatable, Err(failure))),
            Unit::NeedsDeviceLink(reason) if self.flags.settings.rdc == Some(false) => {
                Err(Error::new(format!("{} needs device linking", source.display()))
                    .because(reason)
                    .hint("remove `rdc = false` from the manifest"))
            }
            Unit::NeedsDeviceLink(reason) => {
                self.runner
                    .reporter
                    .detail("Relocatable", format!("{}: {reason}", source.display()));
                self.settle(source, targets, true)
            }
        }
    }

    /// The sources that define what relocatable code needs, and are not relocatable yet.
    fn definers<'p>(&self, state: &State<'p>) -> Result<Vec<&'p Path>> {
        let linked = state.relocatable.iter().filter_map(|source| state.objects.get(source));
        let needs: Option<Vec<_>> = linked.map(|object| object.symbols.needed.clone()).collect();
        let needed: Option<BTreeSet<String>> =
            needs.map(|needs| needs.into_iter().flatten().collect());
        let mut definers = Vec::new();
        for source in cuda_sources(state.objects.keys().copied())
            .filter(|source| !state.relocatable.contains(source))
        {
            let defines = match &needed {
                Some(needed) => {
                    !needed.is_empty() && self.defines_any(&state.objects[source], needed)?
                }
                None => true,
            };
            definers.extend(defines.then_some(source));
        }
        Ok(definers)
    }

    fn finish(&self, state: &State, targets: &Targets) -> Result<Verdict> {
        let objects: Vec<_> = state
            .objects
            .iter()
            .map(|(source, object)| (source.to_path_buf(), object.blob))
            .collect();
        let uses = || state.objects.values().map(|object| &object.uses);
        let libs = uses().flat_map(|uses| &uses.libs).cloned().collect();
        let optional_libs = uses().flat_map(|uses| &uses.optional_libs).cloned().collect();
        let linked: Vec<_> = objects
            .iter()
            .filter(|(source, _)| state.relocatable.contains(source.as_path()))
            .cloned()
            .collect();
        let mut device_link = None;
        if !linked.is_empty() {
            let outcome = self.device_link(&linked, targets)?;
            // nvlink repeats itself for each architecture.
            let lines = outcome
                .log
                .lines()
                .map(|line| line.rsplit_once(" (target: ").map_or(line, |(line, _)| line));
            self.diagnostics
                .show(&diagnostics::split(&lines.collect::<Vec<_>>().join("\n\n"), Path::new("")));
            device_link = Some(*outcome.outputs.first().ok_or_else(|| {
                Error::new("could not link the device code")
                    .hint("define each device function and variable in exactly one of the project's .cu files")
            })?);
        }
        Ok(Verdict::Compiled(Objects { objects, device_link, libs, optional_libs }))
    }

    fn judge(&self, failures: BTreeMap<&Path, Failure>, targets: &Targets) -> Result<Verdict> {
        let sources: Vec<PathBuf> = failures.keys().map(|source| source.to_path_buf()).collect();
        let messages: Vec<String> =
            failures.values().flat_map(|failure| &failure.messages).cloned().collect();
        let missing =
            messages.iter().flat_map(|message| message.lines()).filter_map(missing::header);
        let missing: Vec<&str> = missing.collect();
        if let Some(library) = missing.iter().find_map(|header| nvidia::library_for_header(header))
        {
            return Ok(Verdict::Lacks { library: library.name, messages });
        }
        let archs: BTreeSet<Arch> =
            failures.values().flat_map(|failure| &failure.archs).copied().collect();
        if is_partial(&archs, targets) && failures.values().all(|failure| !failure.archs.is_empty())
        {
            return Ok(Verdict::FailsOn { archs, sources, messages });
        }
        self.diagnostics.show(&messages);
        let names: Vec<_> = sources.iter().map(|source| source.display().to_string()).collect();
        let hint = match missing.first() {
            Some(header) => missing::remedy(header),
            None => "mend the errors above; the last good output is untouched".to_owned(),
        };
        Err(Error::new(format!("could not compile {}", names.join(", "))).hint(hint))
    }
}

fn cuda_sources<'p>(sources: impl Iterator<Item = &'p Path>) -> impl Iterator<Item = &'p Path> {
    sources.filter(|source| Language::of(source) == Language::Cuda)
}

/// Whether some of the targets failed, but not all.
fn is_partial(failed: &BTreeSet<Arch>, targets: &Targets) -> bool {
    !failed.is_empty() && targets.cubins.iter().any(|arch| !failed.contains(arch))
}
