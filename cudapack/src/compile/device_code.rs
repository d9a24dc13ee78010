//! Gets each architecture its PTX, with as few runs of cicc as can be shown to give the same.
//!
//! A group of architectures has one text. It takes its PTX from an earlier build if an edit cannot
//! have changed it, or from the group before it if their texts differ only in unused code.
//! Otherwise cicc runs for it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::stages::{Halt, Stage, Stages};
use super::{Compiler, sharing};
use crate::Result;
use crate::cpp::prune::{self, UsedLines};
use crate::exec::{Blob, Input, Inputs, Key, Step, Stored};
use crate::plan::{Device, names};

/// What cicc gives for a group's first architecture.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Code {
    pub ptx: Blob,
    pub stub: Blob,
    log: String,
    /// The group that cicc ran for in this build, and the code that it compiled then.
    #[serde(skip)]
    run: Option<(usize, Blob)>,
}

impl Stored for Vec<Code> {
    fn blobs(&self) -> Option<Vec<Blob>> {
        Some(self.iter().map(|code| code.ptx).collect())
    }
}

/// The lines that a run of cicc used, and the hash of the used code.
type Used = (UsedLines, Option<blake3::Hash>);

/// The device code of one source, worked out on demand.
#[derive(Default)]
pub(super) struct DeviceCode {
    groups: Vec<OnceLock<Result<Code, Halt>>>,
    used: Vec<OnceLock<Result<Used, Halt>>>,
    /// Stays the same when only the inside of a host function is edited.
    outline: Option<Key>,
    earlier: Option<Vec<Code>>,
}

impl Stages<'_> {
    pub(super) fn start_device_code(&self) -> Result<DeviceCode> {
        let Compiler { runner, .. } = self.compiler;
        let groups = 0..self.front.groups.len();
        let key = |outline| {
            let steps = groups.clone().filter_map(|group| self.cicc_step(group).ok());
            let commands: Result<Vec<_>> =
                steps.map(|step| runner.key(&Step { inputs: Vec::new(), ..step })).collect();
            self.compiler
                .own_key("device code")?
                .with("the outline", &outline)?
                .with("the commands", &commands?)
        };
        let outline = self.front.outline.map(key).transpose()?;
        Ok(DeviceCode {
            groups: groups.clone().map(|_| OnceLock::new()).collect(),
            used: groups.map(|_| OnceLock::new()).collect(),
            earlier: outline.as_ref().and_then(|key| runner.recall(key).ok()),
            outline,
        })
    }

    /// Keeps all groups' code for the build after the next edit.
    pub(super) fn keep_device_code(&self) -> Result<()> {
        let codes: Option<Vec<Code>> =
            self.device_code.groups.iter().map(|cell| cell.get()?.clone().ok()).collect();
        let Some((key, codes)) = self.device_code.outline.as_ref().zip(codes) else {
            return Ok(());
        };
        self.compiler.runner.keep(key, &codes, Inputs::default())
    }

    /// The code of the group that `device` is in.
    pub(super) fn code_for(&self, device: usize) -> Result<Code, Halt> {
        self.code(self.group_of(device))
    }

    /// The PTX that cicc would write for `device`.
    pub(super) fn ptx(&self, device: usize) -> Result<Blob, Halt> {
        let (group, ptx) = (self.group_of(device), self.code_for(device)?.ptx);
        if self.front.groups[group].members[0] == device {
            Ok(ptx)
        } else {
            self.retarget(ptx, &self.recipe.devices[device])
        }
    }

    fn code(&self, group: usize) -> Result<Code, Halt> {
        let work_out = || {
            let known = match &self.device_code.earlier {
                Some(_) if group == self.witness() => None,
                Some(earlier) => self
                    .unchanged(group, earlier)?
                    .map_or_else(|| self.borrowed(group), |code| Ok(Some(code)))?,
                None => self.borrowed(group)?,
            };
            known.map_or_else(|| self.compiled(group), Ok)
        };
        self.device_code.groups[group].get_or_init(work_out).clone()
    }

    fn compiled(&self, group: usize) -> Result<Code, Halt> {
        let outcome = self.tool(Stage::Cicc, self.cicc_step(group)?)?;
        let [ptx, stub, lowered] = [0, 1, 2].map(|output| outcome.outputs[output]);
        Ok(Code { ptx, stub, log: outcome.log, run: Some((group, lowered)) })
    }

    /// The group that is compiled after any edit, since the host code needs its launch stubs.
    fn witness(&self) -> usize {
        self.group_of(self.recipe.stub_device)
    }

    /// A group's earlier code, if it still holds. Host code reaches GPU code only by instantiating
    /// kernels, and must do so alike for all architectures. So if the witness's PTX is as before,
    /// so is that of the others.
    fn unchanged(&self, group: usize, earlier: &[Code]) -> Result<Option<Code>, Halt> {
        let (before, own) = (&earlier[self.witness()], &earlier[group]);
        // The witness gives its messages anew, with the right lines. Any others need a real run.
        let now = (own.log == before.log).then(|| self.code(self.witness())).transpose()?;
        Ok(now.filter(|now| now.ptx == before.ptx).map(|now| Code { log: now.log, ..own.clone() }))
    }

    /// The code of the group before this one, if they differ in nothing that its compile used.
    fn borrowed(&self, group: usize) -> Result<Option<Code>, Halt> {
        let Compiler { runner, flags, in_flight, .. } = self.compiler;
        let groups = &self.front.groups;
        let is_alike = |other: &usize| {
            let bounded = groups[group].has_launch_bounds || groups[*other].has_launch_bounds;
            sharing::alike(
                &flags.toolchain.version,
                self.leader(*other).arch,
                self.leader(group).arch,
                bounded,
            )
        };
        // With cores to spare, compiling at once is quicker than waiting to see if there is no need.
        let is_busy =
            self.front.outline.is_some() && runner.jobs() <= 2 * in_flight.load(Ordering::Relaxed);
        let Some(before) = (0..group).rfind(is_alike).filter(|_| is_busy) else { return Ok(None) };
        let Ok(code @ Code { run: Some((compiled, lowered)), .. }) = self.code(before) else {
            return Ok(None);
        };

        let subject = self.leader(group).subject(self.source);
        let hash = |group: usize, used: &UsedLines| {
            let Some(Input::Bytes(text, _)) = &groups[group].text else { return None };
            let options = prune::Options {
                is_toolchain: &|file| self.front.toolchain.hold(file),
                has_line_info: groups[group].is_positional,
                sequel: b"",
                is_target_specific: sharing::is_target_specific,
            };
            prune::used_code(text, used, &options)
        };
        let is_same = runner.job(
            "compare",
            &subject,
            "another architecture's PTX may serve",
            (4, 0),
            || {
                let read = || {
                    let used = UsedLines::read(&runner.load(lowered)?);
                    let hash = hash(compiled, &used);
                    Ok((used, hash))
                };
                let (used, theirs) = self.device_code.used[compiled]
                    .get_or_init(read)
                    .as_ref()
                    .map_err(Halt::clone)?;
                Ok::<_, Halt>(theirs.is_some() && *theirs == hash(group, used))
            },
        )?;
        is_same
            .then(|| Ok(Code { ptx: self.retarget(code.ptx, self.leader(group))?, ..code }))
            .transpose()
    }

    fn retarget(&self, ptx: Blob, device: &Device) -> Result<Blob, Halt> {
        let runner = self.compiler.runner;
        runner.job(
            "retarget",
            &device.subject(self.source),
            "it shares another architecture's PTX",
            (6, 0),
            || {
                let text = sharing::retarget(runner.load(ptx)?, device.arch);
                Ok(runner.store(&text.ok_or(Halt::Rejected(Stage::Cicc))?)?)
            },
        )
    }

    fn cicc_step(&self, group: usize) -> Result<Step<'static>, Halt> {
        let device = self.leader(group);
        let text = self.front.groups[group].text.as_ref().ok_or(Halt::Rejected(Stage::Cicc))?;
        let mut step =
            self.front_end(device.cicc.clone(), text, &[names::PTX, names::STUB, names::LOWERED]);
        step.env.extend(self.recipe.cicc_env.clone());
        Ok(Step {
            subject: device.subject(self.source),
            tools: self.recipe.libdevice(),
            wrappable: true,
            ..step
        })
    }

    fn leader(&self, group: usize) -> &Device {
        &self.recipe.devices[self.front.groups[group].members[0]]
    }

    fn group_of(&self, device: usize) -> usize {
        let position = self.front.groups.iter().position(|group| group.members.contains(&device));
        position.expect("every device is in a group")
    }
}
