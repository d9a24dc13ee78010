//! Prepares the text that cudafe++ and each run of cicc read: whole, or with the shortcuts.

use std::path::{Path, PathBuf};

use super::headers::{self, Listing, ToolchainDirs};
use super::imitation::Imitation;
use super::{Compiler, diagnostics, sharing};
use crate::Result;
use crate::cache::Digest;
use crate::cpp::prune::{self, Pruned};
use crate::cpp::{self, preprocess};
use crate::exec::{self, Input, Step};
use crate::plan::{Command, Recipe};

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

/// Makes the fronts of one source, and notes what that read and said.
pub(super) struct Preparer<'a> {
    pub compiler: &'a Compiler<'a>,
    pub source: &'a Path,
    pub recipe: &'a Recipe,
    pub why: &'a str,
    pub listing: Listing,
    pub messages: Vec<String>,
}

impl Preparer<'_> {
    /// The host's text from GCC, and meanwhile all texts from the imitation, if that is `wanted`.
    pub fn host(&mut self, wanted: bool) -> Result<(Option<Vec<u8>>, Option<Imitation>)> {
        let Self { compiler, recipe, why, .. } = *self;
        let subject = self.source.to_string_lossy();
        let imitate =
            || compiler.runner.job("imitate", &subject, why, (5, 0), || compiler.imitate(recipe));
        let (imitation, pass) =
            exec::join(|| wanted.then(imitate), || self.run_gcc(&subject, &recipe.preprocess));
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
    pub fn short(&mut self, host: &[u8], imitation: Option<Imitation>) -> Result<Option<Front>> {
        let vouched = imitation.map(|imitation| self.vouch_for(imitation, host));
        if let Some(Err(reason)) = vouched {
            self.fall_back(&format!("GCC preprocesses for each architecture, because of {reason}"));
        }
        let mut pruned = vouched.and_then(|texts| self.prune_all(host, &texts.ok()?));
        // The imitation's columns are not vouched for.
        if pruned.as_ref().is_none_or(|all| all.iter().any(|one| one.is_positional)) {
            let texts: Option<Vec<_>> = self.devices_from_gcc()?.into_iter().collect();
            pruned = texts.and_then(|texts| self.prune_all(host, &texts));
        }
        pruned.map(|mut devices| self.group(devices.remove(0), devices)).transpose()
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

    /// The imitation's texts for the devices, if it agrees with GCC about the host.
    fn vouch_for(
        &mut self,
        imitation: Imitation,
        host: &[u8],
    ) -> Result<Vec<Vec<u8>>, &'static str> {
        let (mut devices, search) = imitation.map_err(|unsure| unsure.0)?;
        let own = devices.remove(0);
        let subject = self.source.to_string_lossy();
        let agrees = || search == self.listing.search && preprocess::same_tokens(&own.text, host);
        if !self.compiler.runner.job("compare", &subject, self.why, (5, 0), agrees) {
            return Err("a difference between its text and the imitation's");
        } else if devices.iter().any(|device| !device.remarks.is_subset(&own.remarks)) {
            return Err("a warning that only some architectures have");
        }
        let files = devices.iter().flat_map(|device| device.files.difference(&own.files));
        self.listing.files.extend(files.map(PathBuf::from));
        Ok(devices.into_iter().map(|device| device.text).collect())
    }

    /// The host's result, then the devices'.
    fn prune_all(&self, host: &[u8], devices: &[Vec<u8>]) -> Option<Vec<Pruned>> {
        let texts: Vec<&[u8]> =
            std::iter::once(host).chain(devices.iter().map(Vec::as_slice)).collect();
        let first = |text: &[u8]| texts.iter().position(|other| *other == text).unwrap_or_default();
        let originals: Vec<(usize, usize)> =
            texts.iter().map(|text| first(text)).enumerate().collect();
        let subject = self.source.to_string_lossy();
        // The launch stubs include these headers once more, after the host code.
        let headers = self
            .compiler
            .flags
            .toolchain
            .include_dirs
            .iter()
            .flat_map(|dir| STUB_HEADERS.map(|name| dir.join(name)));
        let sequel: Vec<u8> = headers
            .flat_map(|path| self.compiler.runner.files.read(&path).unwrap_or_default())
            .collect();
        let toolchain = self.toolchain_dirs();
        let prune = |index: usize| {
            let options = prune::Options {
                is_toolchain: &|file| toolchain.hold(file),
                has_line_info: self.recipe.has_line_info(),
                sequel: if index == 0 { &sequel } else { b"" },
                is_target_specific: sharing::is_target_specific,
            };
            self.compiler
                .runner
                .job("prune", &subject, self.why, (5, 0), || prune::prune(texts[index], &options))
        };
        let results = exec::map_parallel(&originals, |(index, original)| {
            (index == original).then(|| prune(*index)).flatten()
        });
        originals.iter().map(|(_, original)| results[*original].clone()).collect()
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
            let Pruned { ref text, is_positional, has_launch_bounds, .. } = devices[members[0]];
            Group { text: Some(Input::bytes(&text[..])), is_positional, has_launch_bounds, members }
        };
        Ok(Front {
            host: Input::bytes(host.text),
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
