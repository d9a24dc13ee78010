//! A build's bindings: the API model, the objects that serve it, and the files for each language.

use std::path::{Path, PathBuf};

use super::build::Session;
use crate::api::model::Api;
use crate::api::{self, Exports, ObjectSummary};
use crate::arch::Targets;
use crate::bindings::{self, Library};
use crate::event::Reporter;
use crate::exec::{self, Blob, Input, Step};
use crate::manifest::Project;
use crate::{Error, Result};

/// The folder of a build's output that holds its bindings.
pub const FOLDER: &str = "bindings";

/// How many unbound exports a warning names.
const NAMED: usize = 8;

/// Where a build's C# source is, within its output.
pub fn csharp_path(project: &Project) -> PathBuf {
    Path::new(FOLDER).join(format!("{}.cs", project.nuget.id))
}

/// The API's model, and the objects that the library needs for its bindings to work.
pub(super) fn prepare(
    session: &Session,
    summaries: &[ObjectSummary],
    exports: &Exports,
    targets: &Targets,
) -> Result<(Api, Vec<(PathBuf, Blob)>)> {
    let Session { project, runner, flags, .. } = *session;
    let prefix = format!("-DPREFIX={}", api::helper_prefix(&project.name));
    let (runtime, guarded) = exec::join(
        // Each of its functions costs microseconds in the driver, so optimising would only take time.
        || compile(session, "runtime", bindings::RUNTIME, &["-O0", &prefix]),
        || -> Result<_> {
            let read = |path: &Path| runner.files.read(path).ok();
            let api = api::describe(project, &flags.toolchain.prefixes, &read, summaries, exports);
            let sources = Library { name: &project.name, api: &api }.guards(&targets.cubins)?;
            let guards = exec::map_limited(
                &Vec::from_iter(sources.iter().enumerate()),
                runner.jobs(),
                |(index, source)| compile(session, &format!("guards-{index}"), source, &["-O1"]),
            );
            Ok((api, guards))
        },
    );
    let (api, guards) = guarded?;
    warn_of_unbound(project, &api, runner.reporter);
    Ok((api, guards.into_iter().chain([runtime]).collect::<Result<_>>()?))
}

/// The bindings' files, by their paths within the output.
pub(super) fn files(project: &Project, api: &Api) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let library = Library { name: &project.name, api };
    let path = |extension| Path::new(FOLDER).join(format!("{}.{extension}", project.name));
    Ok(vec![
        (csharp_path(project), library.csharp(&project.nuget.id)?.into()),
        (path("h"), library.c_header()?.into()),
        (path("rs"), library.rust()?.into()),
    ])
}

/// Compiles generated C++. The project's flags stay out of it, as it shares nothing with the
/// project but the platform's calling convention.
fn compile(session: &Session, name: &str, source: &str, own: &[&str]) -> Result<(PathBuf, Blob)> {
    let Session { runner, flags, tools, .. } = *session;
    let (input, output) = (format!("cudapack-{name}.cpp"), format!("cudapack-{name}.o"));
    let common = [
        "-std=c++11",
        "-fPIC",
        "-fvisibility=hidden",
        "-nostdinc",
        "-pipe",
        "-w",
        "-c",
        &input,
        "-o",
        &output,
    ];
    let outcome = runner.run(&Step {
        stage: "bind",
        subject: format!("the bindings' {name}"),
        program: flags.toolchain.host.cxx.clone(),
        args: own.iter().chain(&common).map(ToString::to_string).collect(),
        env: flags.env.clone(),
        tools: tools.cxx.iter().chain(&tools.assembler).cloned().collect(),
        inputs: vec![(input.clone(), Input::bytes(source))],
        outputs: vec![output.clone()],
        ..Step::default()
    })?;
    let failure = || {
        Error::new(format!("could not compile the bindings' {name}"))
            .because(outcome.log.trim_end())
            .hint("this is a fault in cudapack; until it is mended, leave the function out with `exports`")
    };
    Ok((input.into(), *outcome.outputs.first().ok_or_else(failure)?))
}

pub(super) fn warn_of_unbound(project: &Project, api: &Api, reporter: &dyn Reporter) {
    if api.unbound.is_empty() {
        return;
    }
    let lines: String = api
        .unbound
        .iter()
        .take(NAMED)
        .map(|item| format!("\n  `{}`: {}", item.name, item.reason))
        .collect();
    let rest = match api.unbound.len().saturating_sub(NAMED) {
        0 => String::new(),
        more => format!(
            "\n  and {more} more, which the top of {} lists",
            csharp_path(project).display()
        ),
    };
    reporter.warn(
        format!("the bindings leave out part of the API{lines}{rest}"),
        Some("pass such a type by pointer, wrap the function in a plain one, or leave it out with `exports`".into()),
    );
}
