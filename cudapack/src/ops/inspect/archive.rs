//! Finds the sets of libraries in a NuGet package or a tarball.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::{InspectOptions, Set};
use crate::bundle::{self, Fault, FaultKind, Library, Machine, file_name, policy};
use crate::ops::layout::RECORD;
use crate::package::sha256;
use crate::package::unpack::{Format, Member, unpack};
use crate::{Context, Error, Result};

pub fn sets(archive: &Path, format: Format, options: &InspectOptions) -> Result<Vec<Set>> {
    let scratch = tempfile::tempdir()?;
    let wanted = |path: &str| {
        let name = file_name(path);
        is_library(name) || name.ends_with(".fatbin") || name == RECORD
    };
    let members = unpack(archive, format, scratch.path(), &wanted)?;
    let record = match members.iter().find(|member| file_name(&member.name) == RECORD) {
        Some(member) => serde_json::from_slice(&bundle::map(&member.path)?)
            .context(|| format!("its {RECORD} is damaged"))?,
        None => Value::Null,
    };

    let mut sets = Vec::new();
    let mut folders: BTreeMap<&str, Vec<&Member>> = BTreeMap::new();
    for member in &members {
        let (folder, name) = member.name.rsplit_once('/').unwrap_or(("", &member.name));
        let bytes = bundle::map(&member.path)?;
        if name.ends_with(".fatbin") {
            let set = Set::of_fatbin(name, &bytes, options).context(|| member.name.clone())?;
            sets.push(set.in_folder(folder));
        } else if is_library(name) && !is_for_another_platform(folder) {
            folders.entry(folder).or_default().push(member);
        }
    }
    for (folder, members) in folders {
        let libraries = libraries(&members)?;
        let mut faults = faults(folder, &libraries, &record)?;
        let left_out = record["requires"]["system"].as_array();
        let is_system = |need: &str| left_out.is_some_and(|list| list.contains(&need.into()));
        let mut set = Set::of_libraries(libraries, &is_system, options)?;
        set.requires.faults.append(&mut faults);
        sets.push(set.in_folder(folder));
    }
    if sets.is_empty() {
        return Err(Error::new("it holds no Linux library and no fat binary")
            .hint("a NuGet package keeps them under runtimes/linux-x64/native"));
    }
    Ok(sets)
}

fn is_library(name: &str) -> bool {
    let is_version = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.');
    name.rsplit_once(".so").is_some_and(|(_, rest)| is_version(rest))
}

/// Whether this is a package's folder for a platform that CUDA does not run on.
fn is_for_another_platform(folder: &str) -> bool {
    let rid = folder.strip_prefix("runtimes/").and_then(|rest| rest.split('/').next());
    rid.is_some_and(|rid| {
        !(rid.ends_with("-x64") || rid.ends_with("-arm64"))
            || ["musl", "bionic", "android", "bsd"].iter().any(|other| rid.contains(other))
    })
}

/// Each file once, under the name that the loader asks for. Those that nothing needs come first.
fn libraries(members: &[&Member]) -> Result<Vec<Library>> {
    let mut libraries: Vec<Library> = Vec::new();
    for member in members {
        let name = file_name(&member.name);
        match libraries.iter_mut().find(|library| library.path == member.path) {
            Some(same) if same.elf.soname.as_deref() == Some(name) => same.name = name.to_owned(),
            Some(_) => {}
            None => {
                libraries.push(Library::read_member(name, &member.path).context(|| &member.name)?)
            }
        }
    }
    let mut needed = Vec::new();
    for index in 0..libraries.len() {
        let opened = bundle::opened(&libraries[index], &libraries, None)?;
        let is_here = |name: &str| libraries.iter().any(|library| library.name == name);
        let opened = opened.into_iter().filter(|(name, optional)| !optional || is_here(name));
        libraries[index].opens = opened.map(|(name, _)| name).collect();
        needed.extend(libraries[index].needs().cloned());
    }
    libraries.sort_by_key(|library| (needed.contains(&library.name), library.is_nvidia()));
    Ok(libraries)
}

/// The faults that only a package can have.
fn faults(folder: &str, libraries: &[Library], record: &Value) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    let mut fault = |kind, message: String, hint: &str| {
        faults.push(Fault { kind, message, hint: hint.to_owned(), fatal: true });
    };
    for Library { name, path, elf, .. } in libraries {
        if policy::is_driver(name) {
            let message = format!("{name} is part of NVIDIA's driver, or a stub for it");
            fault(FaultKind::BundledDriver, message, "leave it out: every machine has its own");
        }
        let names = |machine: Machine| folder.split('/').any(|part| part == machine.rid());
        if (names(Machine::X86_64) || names(Machine::Aarch64)) && !names(elf.machine) {
            let message = format!("{name} is built for {}, and lies in {folder}", elf.machine);
            fault(FaultKind::WrongMachine, message, "move it to that processor's folder");
        }
        let recorded = &record["files"][format!("runtimes/{}/native/{name}", elf.machine.rid())];
        if recorded.is_string() && *recorded != sha256(path)? {
            let message = format!("{name} is not the file that {RECORD} describes");
            fault(FaultKind::Altered, message, "download or pack it again");
        }
    }
    Ok(faults)
}
