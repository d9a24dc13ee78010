//! From a project's objects to its linked library.

use std::path::PathBuf;

use super::bind;
use super::build::Session;
use crate::api::{self, ObjectSummary};
use crate::arch::Targets;
use crate::compile::Objects;
use crate::exec::{self, Blob, Files, Run, Step};
use crate::plan::link::Link;
use crate::{Context, Result};

/// A linked library.
pub(super) struct Library {
    pub soname: String,
    pub blob: Blob,
    /// What goes with it in the output, by path there: its bindings, and its `.fatbin` if asked for.
    pub companions: Vec<(PathBuf, Vec<u8>)>,
}

pub(super) fn link(session: &Session, compiled: &Objects, targets: &Targets) -> Result<Library> {
    let Session { project, runner, flags, tools, compiler } = *session;
    let summaries = exec::map_limited(&compiled.objects, runner.jobs(), |(source, object)| {
        summary(session, *object)
            .context(|| format!("could not find the API of {}", source.display()))
    });
    let summaries = summaries.into_iter().collect::<Result<Vec<_>>>()?;
    let exports = api::exports(&summaries, &project.exports)?;
    let (api, helpers) = bind::prepare(session, &summaries, &exports, targets)?;

    let mut objects = compiled.objects.clone();
    objects.extend(compiled.device_link.map(|object| ("device-link".into(), object)));
    objects.extend(helpers);
    let version_script = exports.version_script(&project.name);
    let link = Link {
        project,
        flags,
        tools,
        objects: &objects,
        inferred_libs: &compiled.libs,
        version_script,
    };
    let discover = |files: &Files, scratch: &std::path::Path, run: &mut Run| {
        link.discover(files, scratch, run)
    };
    let (companions, outcome) = exec::join(
        || bind::files(project, &api),
        || runner.run(&Step { discover: Some(&discover), ..link.step() }),
    );
    let (mut companions, outcome) = (companions?, outcome?);
    if !outcome.log.trim().is_empty() {
        compiler.diagnostics.show(std::slice::from_ref(&outcome.log));
    }
    let blob = *outcome.outputs.first().ok_or_else(|| link.failure(&outcome.log))?;
    if project.fatbin {
        companions
            .push((format!("{}.fatbin", project.name).into(), compiler.fatbin(compiled, targets)?));
    }
    Ok(Library { soname: link.soname(), blob, companions })
}

fn summary(session: &Session, object: Blob) -> Result<ObjectSummary> {
    let key = session.compiler.own_key("summary")?.with("the object", &object)?;
    session.runner.cache.memo(&key, &[], || api::summarize(&session.runner.load(object)?))
}
