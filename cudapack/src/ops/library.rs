//! From a project's objects to its linked library.

use std::path::{Path, PathBuf};

use super::build::Session;
use super::dependencies::Dependencies;
use super::{archive, bind, ptx};
use crate::api::model::Api;
use crate::api::{self, ObjectSummary};
use crate::arch::Targets;
use crate::bundle;
use crate::cache::Digest;
use crate::compile::Objects;
use crate::exec::{self, Blob, Files, Inputs, Run, Step};
use crate::manifest::Linkage;
use crate::plan::Profile;
use crate::plan::link::Link;
use crate::{Context, Result};

/// A linked library.
pub(super) struct Library {
    pub bytes: Vec<u8>,
    /// The library itself, then what it bundles.
    pub closure: Vec<bundle::Library>,
    /// What goes with it in the output, by path there: its bindings, and other forms if asked for.
    pub companions: Vec<(PathBuf, Vec<u8>)>,
}

/// What one run of the linker gave.
struct Linked {
    bytes: Vec<u8>,
    library: bundle::Library,
    /// The static libraries that it read.
    archives: Vec<PathBuf>,
}

pub(super) fn link(session: &Session, compiled: &Objects, targets: &Targets) -> Result<Library> {
    let Session { project, runner, flags, tools, compiler, env, symbols } = *session;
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
    let mut link = Link {
        project,
        flags,
        tools,
        objects: &objects,
        inferred_libs: &compiled.libs,
        version_script,
        shared_libstdcxx: false,
        symbols: symbols || flags.profile == Profile::Debug,
    };
    let watch = |path: &Path| _ = runner.files.watch(path);
    let (toolchain, cache) = (Some(flags.toolchain), runner.cache);
    let dependencies = Dependencies { project, toolchain, env, cache, watch: &watch };

    // Only a linked library shows which dependencies it really has, and so which libstdc++ it has
    // to use. Starting from the last answer saves a second link.
    let last_answer = Digest::of_value(&("shared libstdc++", &project.root, &project.name))?;
    let chosen = project.link.get("stdc++").map(|linkage| *linkage != Linkage::Static);
    link.shared_libstdcxx = chosen.or_else(|| cache.get(last_answer)).unwrap_or(false);
    let (companions, linked) = exec::join(|| binding_files(session, &api), || run(session, &link));
    let (mut companions, mut linked) = (companions?, linked?);
    if chosen.is_none()
        && dependencies.use_shared_libstdcxx(linked.library.clone()) != link.shared_libstdcxx
    {
        link.shared_libstdcxx = !link.shared_libstdcxx;
        cache.put(last_answer, &link.shared_libstdcxx)?;
        linked = run(session, &link)?;
    }
    if project.fatbin {
        companions
            .push((format!("{}.fatbin", project.name).into(), compiler.fatbin(compiled, targets)?));
    }
    if project.ptx {
        companions.extend(ptx::files(session, compiled)?);
    }
    if project.archive {
        companions.push(archive::make(session, &link, &linked.archives, &exports)?);
    }
    Ok(Library { bytes: linked.bytes, closure: dependencies.closure(linked.library)?, companions })
}

/// Rendering thousands of exports takes longer than all else in a build from the cache.
fn binding_files(session: &Session, api: &Api) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let Session { project, runner, compiler, .. } = *session;
    let key = compiler.own_key("bindings")?.with("the API", api)?;
    let key = key.with("a name", &(&project.name, &project.nuget.id))?;
    let files: Vec<(PathBuf, Blob)> = runner.remember(&key, &project.name, |_| {
        let store = |(path, text): (PathBuf, Vec<u8>)| Ok((path, runner.store(&text)?));
        let files = bind::files(project, api)?.into_iter().map(store);
        Ok((files.collect::<Result<_>>()?, Inputs::default()))
    })?;
    files.into_iter().map(|(path, blob)| Ok((path, runner.load(blob)?))).collect()
}

fn run(session: &Session, link: &Link) -> Result<Linked> {
    let discover =
        |files: &Files, scratch: &Path, run: &mut Run| link.discover(files, scratch, run);
    let outcome = session.runner.run(&Step { discover: Some(&discover), ..link.step() })?;
    if !outcome.log.trim().is_empty() {
        session.compiler.diagnostics.show(std::slice::from_ref(&outcome.log));
    }
    let [library, archives] = outcome.outputs[..] else { return Err(link.failure(&outcome.log)) };
    let archives = serde_json::from_slice(&session.runner.load(archives)?)?;
    let mut bytes = session.runner.load(library)?;
    bundle::fill_build_id(&mut bytes)?;
    // It has no folder yet, so `$ORIGIN` leads nowhere.
    let library = bundle::Library::parse(&link.soname(), Path::new(""), &bytes)?;
    Ok(Linked { bytes, library, archives })
}

fn summary(session: &Session, object: Blob) -> Result<ObjectSummary> {
    let key = session.compiler.own_key("summary")?.with("the object", &object)?;
    session.runner.cache.memo(&key, &[], || api::summarize(&session.runner.load(object)?))
}
