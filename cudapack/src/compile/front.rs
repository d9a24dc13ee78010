//! Prepares the text that cudafe++ and each run of cicc read: whole, or with the shortcuts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::headers::{self, Listing, ToolchainDirs};
use super::imitation::Imitation;
use super::{Compiler, diagnostics, sharing};
use crate::Result;
use crate::cache::Digest;
use crate::cpp;
use crate::cpp::preprocess::{Likeness, Preprocessed, Unsure};
use crate::cpp::prune::{self, Places, Pruned};
use crate::exec::{self, Input, Memo, Step};
use crate::plan::{Command, Recipe};
use crate::toolchain::SearchPath;

const STUB_HEADERS: [&str; 2] = ["crt/host_runtime.h", "crt/math_functions.hpp"];

/// A source, preprocessed for the host and for each architecture.
pub(super) struct Front {
    pub host: Input,
    pub groups: Vec<Group>,
    /// With the shortcuts, what stays the same when only the inside of a host function is edited.
    pub outline: Option<Digest>,
    pub toolchain: ToolchainDirs,
}

/// Architectures that one run of cicc serves.
#[derive(Default)]
pub(super) struct Group {
    /// Indices of the recipe's devices. The first is the one that is compiled.
    pub members: Vec<usize>,
    /// `None` if preprocessing failed.
    pub text: Option<Input>,
    /// Whether lines and columns reach the GPU code.
    pub is_positional: bool,
    pub has_launch_bounds: bool,
}

/// One run of the host compiler's preprocessor.
struct Pass {
    /// With neutral names for the toolchain's folders. `None` if it failed.
    text: Option<Vec<u8>>,
    messages: Vec<String>,
    listing: Listing,
}

pub(super) type Drafts = Imitation<Draft>;

/// What is kept of one of the imitation's passes.
pub(super) struct Draft {
    /// The host's.
    likeness: Option<Likeness>,
    /// A device's.
    pruned: Option<Pruned>,
    files: BTreeSet<String>,
    remarks: BTreeSet<(String, u32)>,
}

/// Makes the fronts of one source, and notes what that read and said.
pub(super) struct Preparer<'a> {
    pub compiler: &'a Compiler<'a>,
    pub source: &'a Path,
    pub recipe: &'a Recipe,
    pub why: &'a str,
    pub listing: Listing,
    pub messages: Vec<String>,
    pub pruned: Memo<Digest, Option<Pruned>>,
}

impl Preparer<'_> {
    /// The host's text from GCC. Meanwhile, if that is `wanted`, the imitation preprocesses for the
    /// host and all devices.
    pub fn host(&mut self, wanted: bool) -> Result<(Option<Vec<u8>>, Option<Drafts>)> {
        let Self { compiler, recipe, why, .. } = *self;
        let subject = self.source.to_string_lossy();
        let draft =
            |index: usize, Preprocessed { text, files, remarks }, search: &SearchPath| Draft {
                likeness: (index == 0).then(|| Likeness::of(&text)),
                pruned: (index > 0).then(|| self.prune_device(&text, search)).flatten(),
                files,
                remarks,
            };
        let given_up = OnceLock::new();
        let gcc = || {
            let pass = self.run_gcc(&subject, &recipe.preprocess);
            if !matches!(pass, Ok(Pass { text: Some(_), .. })) {
                _ = given_up.set(Unsure("an error"));
            }
            pass
        };
        let imitate = || compiler.imitate(recipe, (&subject, why), &given_up, draft);
        let (imitation, pass) = exec::join(|| wanted.then(imitate), gcc);
        Ok((self.note(pass?), imitation.transpose()?))
    }

    /// The text that nvcc itself would use.
    pub fn whole(&mut self, host: Vec<u8>) -> Result<Front> {
        let texts = self.devices_from_gcc()?.into_iter().enumerate();
        let groups = texts.map(|(index, text)| Group {
            members: vec![index],
            text: text.map(Input::bytes),
            ..Group::default()
        });
        Ok(Front {
            host: Input::bytes(host),
            groups: groups.collect(),
            outline: None,
            toolchain: self.toolchain_dirs(),
        })
    }

    /// Pruned text, with one group for the architectures that can share. `None` if the source
    /// does not preprocess or split.
    pub fn short(&mut self, host: &[u8], imitation: Option<Drafts>) -> Result<Option<Front>> {
        let (likeness, host) = exec::join(
            || imitation.is_some().then(|| self.job("compare", || Likeness::of(host))),
            || self.job("prune", || self.prune(host, &self.listing.search, &self.stub_headers())),
        );
        let vouched =
            imitation.zip(likeness).map(|(imitation, gcc)| self.vouch_for(imitation, gcc));
        if let Some(Err(reason)) = vouched {
            self.fall_back(&format!("GCC preprocesses for each architecture, because of {reason}"));
        }
        let devices = match vouched {
            Some(Ok(devices)) => Some(devices),
            _ => {
                let texts = self.devices_from_gcc()?;
                let prune = |text: &Option<Vec<u8>>| {
                    self.job("prune", || self.prune_device(text.as_ref()?, &self.listing.search))
                };
                exec::map_parallel(&texts, prune).into_iter().collect()
            }
        };
        // The texts are held from here on by the groups that use them, and no longer.
        self.pruned = Memo::default();
        host.zip(devices).map(|(host, devices)| self.group(host, devices)).transpose()
    }

    /// Known once the host has been preprocessed.
    pub fn toolchain_dirs(&self) -> ToolchainDirs {
        ToolchainDirs::new(self.compiler.flags, &self.recipe.preprocess, &self.listing.search)
    }

    /// Says under `-v` that a shortcut was given up.
    pub fn fall_back(&self, message: &str) {
        self.compiler
            .runner
            .reporter
            .detail("Fallback", format!("{}: {message}", self.source.display()));
    }

    /// The imitation's texts for the devices, if it agrees with `gcc` about the host.
    fn vouch_for(&mut self, imitation: Drafts, gcc: Likeness) -> Result<Vec<Pruned>, &'static str> {
        let (mut devices, search) = imitation.map_err(|unsure| unsure.0)?;
        let own = devices.remove(0);
        let likeness =
            own.likeness.filter(|own| own.tokens == gcc.tokens && search == self.listing.search);
        let likeness = likeness.ok_or("a difference between its text and the imitation's")?;
        if devices.iter().any(|device| !device.remarks.is_subset(&own.remarks)) {
            return Err("a warning that only some architectures have");
        }
        let files = devices.iter().flat_map(|device| device.files.difference(&own.files));
        self.listing.files.extend(files.map(PathBuf::from));
        let pruned: Option<Vec<_>> = devices.into_iter().map(|device| device.pruned).collect();
        let pruned = pruned.ok_or("text that cannot be split into declarations")?;
        let proven = if likeness.places == gcc.places { Places::Lines } else { Places::None };
        let is_proven = pruned.iter().all(|device| device.places <= proven);
        is_proven.then_some(pruned).ok_or("GPU code that records its place in the source")
    }

    /// The launch stubs include these once more, after the host code.
    fn stub_headers(&self) -> Vec<u8> {
        let Compiler { flags, runner, .. } = self.compiler;
        let dirs = flags.toolchain.include_dirs.iter();
        let headers = dirs.flat_map(|dir| STUB_HEADERS.map(|name| dir.join(name)));
        headers.flat_map(|path| runner.files.read(&path).unwrap_or_default()).collect()
    }

    /// Architectures often have the very same text.
    fn prune_device(&self, text: &[u8], search: &SearchPath) -> Option<Pruned> {
        self.pruned.get(&Digest::of(text), || self.prune(text, search, b""))
    }

    fn prune(&self, text: &[u8], search: &SearchPath, sequel: &[u8]) -> Option<Pruned> {
        let toolchain = ToolchainDirs::new(self.compiler.flags, &self.recipe.preprocess, search);
        let options = prune::Options {
            is_toolchain: &|file| toolchain.hold(file),
            has_line_info: self.recipe.has_line_info(),
            sequel,
            is_target_specific: sharing::is_target_specific,
        };
        prune::prune(text, &options)
    }

    fn job<T>(&self, stage: &'static str, work: impl FnOnce() -> T) -> T {
        self.compiler.runner.job(stage, &self.source.to_string_lossy(), self.why, (5, 0), work)
    }

    fn group(&self, host: Pruned, devices: Vec<Pruned>) -> Result<Front> {
        let toolkit = &self.compiler.flags.toolchain.version;
        let arch = |index: usize| self.recipe.devices[index].arch;
        let mut members: Vec<Vec<usize>> = Vec::new();
        for (index, own) in devices.iter().enumerate() {
            let serves = |leader: usize| {
                !own.is_target_specific
                    && devices[leader].code == own.code
                    && sharing::alike(toolkit, arch(leader), arch(index), own.has_launch_bounds)
            };
            match members.iter_mut().find(|group| serves(group[0])) {
                Some(group) => group.push(index),
                None => members.push(vec![index]),
            }
        }
        let base = devices[self.recipe.stub_device].sum;
        let outlines: Vec<_> = devices
            .iter()
            .map(|own| (Digest::from(own.outline), own.sum.wrapping_sub(base)))
            .collect();
        let outline = Some(Digest::of_value(&(outlines, &members))?);
        let group = |members: Vec<usize>| {
            let Pruned { ref text, places, has_launch_bounds, .. } = devices[members[0]];
            let is_positional = places != Places::None;
            Group {
                text: Some(Input::Bytes(Arc::clone(text), Digest::of(text))),
                is_positional,
                has_launch_bounds,
                members,
            }
        };
        Ok(Front {
            host: Input::bytes(&host.text[..]),
            groups: members.into_iter().map(group).collect(),
            outline,
            toolchain: self.toolchain_dirs(),
        })
    }

    fn devices_from_gcc(&mut self) -> Result<Vec<Option<Vec<u8>>>> {
        let passes = exec::map_parallel(&self.recipe.devices, |device| {
            self.run_gcc(&device.subject(self.source), &device.preprocess)
        });
        passes.into_iter().map(|pass| Ok(self.note(pass?))).collect()
    }

    fn run_gcc(&self, subject: &str, command: &Command) -> Result<Pass> {
        let step = self.compiler.step(
            "preprocess",
            subject,
            command.clone().with(headers::reporting_flags()),
        );
        let (run, listing) =
            self.compiler.run_preprocessor(Step { rank: 5, in_root: true, ..step }, self.why)?;
        let text = run.ok.then(|| cpp::rename_files(&run.stdout, &self.compiler.flags.renames));
        Ok(Pass { text, messages: diagnostics::split(&run.stderr, self.source), listing })
    }

    fn note(&mut self, pass: Pass) -> Option<Vec<u8>> {
        self.listing.files.extend(pass.listing.files);
        self.listing.search = pass.listing.search;
        self.messages.extend(pass.messages);
        pass.text
    }
}
