//! A library's static form, which keeps the promises of the shared one.
//!
//! It is one object that holds all that the shared library has inside it, and in which only the API
//! is global. So it needs no linker flags, which cargo would not pass on to a dependent crate, and
//! its CUDA runtime and C++ library cannot clash with others in the same program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use object::build::elf::Builder;
use object::elf::STB_LOCAL;

use super::build::Session;
use crate::api::{self, Exports};
use crate::exec::{Input, Step};
use crate::plan::link::Link;
use crate::toolchain::probe;
use crate::{Context, Error, Result};

/// The folder of a build's output that holds the static library.
pub const FOLDER: &str = "static";

/// The static library, with its path in the output. `archives` are those that `link` read.
pub(super) fn make(
    session: &Session,
    link: &Link,
    archives: &[PathBuf],
    exports: &Exports,
) -> Result<(PathBuf, Vec<u8>)> {
    let Session { project, runner, tools, env, .. } = *session;
    let (member, file) = (format!("{}.o", project.name), format!("lib{}.a", project.name));
    let run = |step: Step| {
        let outcome = runner.run(&step)?;
        runner.load(*outcome.outputs.first().ok_or_else(|| {
            Error::new(format!("could not make {file}"))
                .because(outcome.log.trim_end())
                .hint("it takes binutils 2.29 or later; the shared library does not")
        })?)
    };
    let merged = run(link.merge_step(&member, archives))?;
    let sealed =
        seal(&merged, exports, &project.name).context(|| format!("could not make {file}"))?;

    let mut beside_linker = tools.linker.iter().map(|linker| linker.with_file_name("ar"));
    let ar = beside_linker.find(|ar| ar.is_file());
    let bytes = run(Step {
        stage: "archive",
        subject: file.clone(),
        program: ar.map_or_else(|| probe::named("ar".as_ref(), env), Ok)?,
        args: vec!["crsD".into(), file.clone(), member.clone()],
        inputs: vec![(member, Input::bytes(sealed))],
        outputs: vec![file.clone()],
        ..Step::default()
    })?;
    Ok((Path::new(FOLDER).join(&file), bytes))
}

/// Makes every definition local, but for the API and the helpers of the library called `name`.
fn seal(object: &[u8], exports: &Exports, name: &str) -> Result<Vec<u8>> {
    let api: BTreeSet<_> = exports.definitions.iter().map(|item| item.symbol.as_bytes()).collect();
    let helpers = api::helper_prefix(name);
    let mut builder = Builder::read(object)?;
    for symbol in builder.symbols.iter_mut().filter(|symbol| symbol.section.is_some()) {
        if !api.contains(symbol.name.as_slice()) && !symbol.name.starts_with(helpers.as_bytes()) {
            symbol.set_st_info(STB_LOCAL, symbol.st_type());
        }
    }
    let mut bytes = Vec::new();
    builder.write(&mut bytes)?;
    Ok(bytes)
}
