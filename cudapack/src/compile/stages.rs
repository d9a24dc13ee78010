//! Runs nvcc's stages for one `.cu` file, each as soon as its inputs are ready.
//!
//! ```text
//! front ─┬─ cudafe++ ────────────────┬─ host compile ─┬─ assemble
//!        └─ cicc, for each group ─┬──┘ (launch stubs) │
//!                                 └─ ptxas, for each architecture ── fatbinary
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Mutex;

use super::device_code::DeviceCode;
use super::device_link::Symbols;
use super::front::Front;
use super::headers::{self, Listing};
use super::{Compiler, diagnostics, stubs};
use crate::arch::Arch;
use crate::bundle::fatbin;
use crate::exec::{self, Blob, Files, Input, Inputs, Outcome, Run, Step};
use crate::hold::Hold;
use crate::plan::{Command, Flags, Recipe, names};
use crate::{Error, Result};

/// Has malloc take its memory in huge pages, where glibc can. That saves ptxas about 8%. cicc has an
/// allocator of its own, and the other tools gain little.
const HUGE_PAGES: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216";

/// What came of the stages.
pub(super) struct Staged {
    /// The object, or the architectures that failed: none, if the fault is not in device code.
    pub made: Result<(Blob, Symbols), BTreeSet<Arch>>,
    pub messages: Vec<String>,
    pub inputs: Inputs,
}

pub(super) fn run(
    compiler: &Compiler,
    source: &Path,
    recipe: &Recipe,
    front: &Front,
) -> Result<Staged> {
    let mut stages = Stages {
        compiler,
        source,
        recipe,
        front,
        device_code: DeviceCode::default(),
        journal: Mutex::default(),
    };
    stages.device_code = stages.start_device_code()?;
    let mut failed = BTreeSet::new();
    let made = match stages.object(&mut failed) {
        Ok(made) => Ok(made),
        Err(Halt::Rejected(Stage::Cicc | Stage::Ptxas)) => Err(failed),
        Err(Halt::Rejected(_)) => Err(BTreeSet::new()),
        Err(Halt::Error(error)) => return Err(error),
    };
    stages.keep_device_code()?;
    let (journal, mut inputs) = (stages.journal.hold(), Inputs::default());
    journal.values().for_each(|outcome| inputs.extend(&outcome.inputs));
    let relevant = journal.values().filter(|outcome| made.is_ok() || !outcome.ok);
    let messages = relevant.flat_map(|outcome| diagnostics::split(&outcome.log, source)).collect();
    Ok(Staged { made, messages, inputs })
}

/// The stages, in the order in which their messages are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Cudafe,
    Cicc,
    Ptxas,
    Fatbinary,
    Host,
    Assemble,
}

impl Stage {
    /// Its name and rank. The quick stages that finish a file go first, to make room for the next;
    /// ptxas, which nothing long waits for, fills the gaps.
    fn schedule(self) -> (&'static str, u8) {
        match self {
            Self::Fatbinary => ("fatbinary", 6),
            Self::Assemble => ("assemble", 6),
            Self::Cicc => ("cicc", 3),
            Self::Cudafe => ("cudafe++", 3),
            Self::Host => ("host", 2),
            Self::Ptxas => ("ptxas", 1),
        }
    }
}

/// Why a chain of stages ended early.
#[derive(Debug, Clone)]
pub(super) enum Halt {
    /// A tool rejected the code, and the journal has its messages.
    Rejected(Stage),
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(super) struct Stages<'a> {
    pub compiler: &'a Compiler<'a>,
    pub source: &'a Path,
    pub recipe: &'a Recipe,
    pub front: &'a Front,
    pub device_code: DeviceCode,
    journal: Mutex<BTreeMap<(Stage, String), Outcome>>,
}

impl Stages<'_> {
    /// Makes the object, and notes the architectures that `failed`.
    fn object(&self, failed: &mut BTreeSet<Arch>) -> Result<(Blob, Symbols), Halt> {
        let devices: Vec<usize> = (0..self.recipe.devices.len()).collect();
        // Whole text is mostly tried because of an error, and one run is enough to find most of those.
        let early = self.front.outline.is_none().then(|| self.cudafe()).transpose()?;
        let (assembly, fatbin) = exec::join(
            || self.host(early.map_or_else(|| self.cudafe(), Ok)?),
            || {
                let images = exec::map_parallel(&devices, |device| {
                    self.compress(*device, self.images(*device)?)
                });
                let results = images.iter().zip(&self.recipe.devices);
                failed.extend(
                    results.filter(|(images, _)| images.is_err()).map(|(_, device)| device.arch),
                );
                self.fatbinary(images.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
            },
        );
        let inputs =
            vec![(names::ASSEMBLY.into(), assembly?.into()), (names::FATBIN.into(), fatbin?)];
        let command = self.recipe.host.clone().with(["-c", names::ASSEMBLY, "-o", names::OBJECT]);
        let step = Step {
            inputs,
            tools: self.compiler.tools.assembler.clone(),
            ..self.step(command, &[names::OBJECT])
        };
        let object = self.tool(Stage::Assemble, step)?.outputs[0];

        let mut symbols = Symbols::default();
        for group in &self.front.groups {
            symbols.read(&self.compiler.runner.load(self.code_for(group.members[0])?.ptx)?);
        }
        Ok((object, symbols))
    }

    fn cudafe(&self) -> Result<Blob, Halt> {
        let step =
            self.front_end(self.recipe.cudafe.clone(), &self.front.host, &[names::HOST_CODE]);
        Ok(self.tool(Stage::Cudafe, step)?.outputs[0])
    }

    /// Compiles the host code to assembly, which takes in the fat binary only when it is assembled.
    /// So this need not wait for ptxas, nor run again after an edit that only changes GPU code.
    fn host(&self, code: Blob) -> Result<Blob, Halt> {
        let Compiler { runner, headers, tools, .. } = self.compiler;
        let wrapper = self.step(self.recipe.wrapper.clone(), &[names::FATBIN_WRAPPER]);
        let wrapper = self.tool(
            Stage::Fatbinary,
            Step { subject: "the wrapper of all fat binaries".into(), ..wrapper },
        )?;
        let stubs = runner.load(self.code_for(self.recipe.stub_device)?.stub)?;
        let inputs = vec![
            (names::HOST_CODE.into(), code.into()),
            (names::STUB.into(), Input::bytes(stubs::out_of_line(&stubs))),
            (
                names::FATBIN_WRAPPER.into(),
                Input::bytes(stubs::including_fatbin(&runner.load(wrapper.outputs[0])?)?),
            ),
        ];
        let discover = |files: &Files, scratch: &Path, run: &mut Run| {
            let mut listing = Listing::collect(scratch, run)?;
            listing.files.retain(|path| path.is_absolute());
            Ok(headers.reads(files, &listing).into_iter().take(1).collect())
        };
        let command = self.recipe.host.clone().with(headers::reporting_flags());
        // Clang would read the `.incbin` of a fat binary that is not made yet.
        let is_clang = self.compiler.flags.toolchain.host.family == crate::toolchain::Family::Clang;
        let command = command.with(is_clang.then_some("-fno-integrated-as"));
        let command = command.with(["-S", "-x", "c++", names::HOST_CODE, "-o", names::ASSEMBLY]);
        let step = Step {
            inputs,
            tools: tools.cxx.clone(),
            discover: Some(&discover),
            ..self.step(command, &[names::ASSEMBLY])
        };
        Ok(self.tool(Stage::Host, step)?.outputs[0])
    }

    /// The PTX and the cubins of one architecture, under the names that fatbinary expects.
    fn images(&self, index: usize) -> Result<Vec<(String, Blob)>, Halt> {
        let device = &self.recipe.devices[index];
        let ptx = (device.ptx.clone(), self.ptx(index)?);
        let mut images = vec![ptx.clone()];
        for assembler in &device.assemblers {
            let mut step = self.step(assembler.ptxas.clone(), &[&assembler.cubin]);
            step.env.insert("GLIBC_TUNABLES".into(), HUGE_PAGES.into());
            let step = Step {
                subject: device.subject(self.source),
                inputs: vec![(ptx.0.clone(), ptx.1.into())],
                wrappable: true,
                ..step
            };
            images.push((assembler.cubin.clone(), self.tool(Stage::Ptxas, step)?.outputs[0]));
        }
        Ok(images)
    }

    /// Whether each image is compressed by itself, as soon as it is made. The tightest compression
    /// takes seconds, and fatbinary would do all of a file's images on one core.
    fn compresses_apart(&self) -> bool {
        let has = |option: &str| self.recipe.fatbinary.args.iter().any(|arg| arg.contains(option));
        self.front.outline.is_some()
            && !self.recipe.is_relocatable()
            && has("compress-mode=size")
            && !has("concat")
    }

    /// Puts each of a device's images in a fat binary of its own, if they are compressed apart.
    fn compress(
        &self,
        device: usize,
        images: Vec<(String, Blob)>,
    ) -> Result<Vec<(String, Blob)>, Halt> {
        if !self.compresses_apart() {
            return Ok(images);
        }
        let wanted =
            images.into_iter().filter(|(name, _)| self.recipe.images().any(|own| own == name));
        let alone = exec::map_parallel(&Vec::from_iter(wanted), |(name, image)| {
            let mut step = self.step(self.recipe.fatbinary_of(name), &[names::FATBIN]);
            step.subject = format!("{}, {name}", self.recipe.devices[device].subject(self.source));
            let step = Step { inputs: vec![(name.clone(), Input::from(*image))], ..step };
            Ok((name.clone(), self.tool(Stage::Fatbinary, step)?.outputs[0]))
        });
        alone.into_iter().collect()
    }

    fn fatbinary(&self, images: Vec<(String, Blob)>) -> Result<Input, Halt> {
        let named = |name| images.iter().find(|(own, _)| own == name).cloned();
        let inputs: Vec<_> = self.recipe.images().filter_map(named).collect();
        if self.compresses_apart() {
            let parts = inputs.iter().map(|(_, part)| self.compiler.runner.load(*part));
            return Ok(Input::bytes(fatbin::join(&parts.collect::<Result<Vec<_>>>()?)?));
        }
        let inputs = inputs.into_iter().map(|(name, image)| (name, image.into())).collect();
        let step = self.step(self.recipe.fatbinary.clone(), &[names::FATBIN]);
        Ok(self.tool(Stage::Fatbinary, Step { inputs, ..step })?.outputs[0].into())
    }

    pub fn front_end(&self, command: Command, text: &Input, outputs: &[&str]) -> Step<'static> {
        let module_id = Input::bytes(Flags::module_id(self.source));
        let inputs =
            vec![(names::PREPROCESSED.into(), text.clone()), (names::MODULE_ID.into(), module_id)];
        Step { inputs, ..self.step(command, outputs) }
    }

    fn step(&self, command: Command, outputs: &[&str]) -> Step<'static> {
        let outputs = outputs.iter().map(ToString::to_string).collect();
        Step { outputs, ..self.compiler.step("", &self.source.to_string_lossy(), command) }
    }

    pub fn tool(&self, stage: Stage, mut step: Step) -> Result<Outcome, Halt> {
        (step.stage, step.rank) = stage.schedule();
        let outcome = self.compiler.runner.run(&step)?;
        self.journal.hold().insert((stage, step.subject), outcome.clone());
        if outcome.ok { Ok(outcome) } else { Err(Halt::Rejected(stage)) }
    }
}
