//! Runs nvcc's stages for one `.cu` file, each as soon as its inputs are ready.
//!
//! ```text
//! front ─┬─ cudafe++ ────────────────┬─ host compile ─┬─ assemble
//!        └─ cicc, for each group ─┬──┘ (launch stubs) │
//!                                 └─ ptxas, for each architecture ── fatbinary
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use indexmap::IndexSet;

use super::device_link::Symbols;
use super::front::Front;
use super::headers::{self, Listing};
use super::unit::{Failure, Object, Unit, Uses};
use super::{Compiler, diagnostics};
use crate::exec::{self, Blob, Files, Input, Inputs, Outcome, Run, Step};
use crate::plan::{Command, Flags, NotUnderstood, Recipe, names};
use crate::toolchain::Toolchain;
use crate::{Error, Result, cpp};

/// Compiles `source` by its own `recipe`.
pub(super) fn compile(
    compiler: &Compiler,
    source: &Path,
    recipe: &Recipe,
    why: &str,
) -> Result<(Unit, Inputs)> {
    let pass = compiler.preprocess(source, &source.to_string_lossy(), &recipe.preprocess, why)?;
    let is_toolchain = |file: &[u8]| {
        compiler.flags.renames.iter().any(|(_, name)| file.starts_with(name.as_bytes()))
    };
    if !recipe.is_relocatable()
        && let Some(name) =
            pass.text.as_ref().and_then(|text| cpp::extern_device_variable(text, is_toolchain))
    {
        return Ok((
            Unit::NeedsDeviceLink(format!("`{name}` is a device variable of another file")),
            pass.inputs,
        ));
    }
    match compiler.whole_front(source, recipe, pass, why)? {
        Ok(front) => Stages::new(compiler, source, recipe, &front).run(),
        Err(failure) => Ok((Unit::Failed(failure), Inputs::default())),
    }
}

/// The toolkit's programs and data that a compile depends on.
pub(super) fn toolkit_programs(
    recipe: &Result<Recipe, NotUnderstood>,
    toolchain: &Toolchain,
) -> BTreeSet<PathBuf> {
    let Ok(recipe) = recipe else {
        let tools = ["cudafe++", "ptxas", "fatbinary", "../nvvm/bin/cicc"]
            .map(|tool| toolchain.nvcc.with_file_name(tool));
        return tools.into_iter().filter(|tool| tool.is_file()).collect();
    };
    let devices = recipe.devices.iter();
    let commands =
        devices.flat_map(|device| device.assemblers.iter().map(|a| &a.ptxas).chain([&device.cicc]));
    let programs =
        commands.chain([&recipe.cudafe, &recipe.fatbinary]).map(|command| command.program.clone());
    programs.chain(recipe.libdevice()).collect()
}

/// The stages, in the order in which their messages are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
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
enum Halt {
    /// A tool rejected the code, and the journal has its messages.
    Rejected(Stage),
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

struct Stages<'a> {
    compiler: &'a Compiler<'a>,
    source: &'a Path,
    recipe: &'a Recipe,
    front: &'a Front,
    /// Each group's PTX and launch stubs.
    cicc: Vec<OnceLock<Result<Vec<Blob>, Halt>>>,
    journal: Mutex<BTreeMap<(Stage, String), Outcome>>,
}

impl<'a> Stages<'a> {
    fn new(compiler: &'a Compiler, source: &'a Path, recipe: &'a Recipe, front: &'a Front) -> Self {
        let cicc = front.groups.iter().map(|_| OnceLock::new()).collect();
        Self { compiler, source, recipe, front, cicc, journal: Mutex::default() }
    }

    fn run(self) -> Result<(Unit, Inputs)> {
        let mut archs = BTreeSet::new();
        let made = self.object(&mut archs);
        let journal = self.journal.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut inputs = self.front.inputs.clone();
        journal.values().for_each(|outcome| inputs.extend(&outcome.inputs));
        let relevant = journal.values().filter(|outcome| made.is_ok() || !outcome.ok);
        let logged = relevant.flat_map(|outcome| diagnostics::split(&outcome.log, self.source));
        let messages: IndexSet<String> =
            self.front.warnings.iter().cloned().chain(logged).collect();
        let messages = messages.into_iter().collect();
        let unit = match made {
            Ok((blob, symbols)) => {
                let uses = Uses::of(self.source, &self.front.listing);
                Unit::Object(Object { blob, warnings: messages, uses, symbols })
            }
            Err(Halt::Rejected(Stage::Cicc | Stage::Ptxas)) => {
                Unit::Failed(Failure { archs, messages })
            }
            Err(Halt::Rejected(_)) => Unit::Failed(Failure { archs: BTreeSet::new(), messages }),
            Err(Halt::Error(error)) => return Err(error),
        };
        Ok((unit, inputs))
    }

    /// Makes the object, and notes the architectures that `failed`.
    fn object(&self, failed: &mut BTreeSet<crate::arch::Arch>) -> Result<(Blob, Symbols), Halt> {
        let devices: Vec<usize> = (0..self.recipe.devices.len()).collect();
        // Most errors are the same for every architecture, and one run is enough to find them.
        let code = self.cudafe()?;
        let (assembly, fatbin) = exec::join(
            || self.host(code),
            || {
                let images = exec::map_parallel(&devices, |device| self.images(*device));
                let results = images.iter().zip(&self.recipe.devices);
                failed.extend(
                    results.filter(|(images, _)| images.is_err()).map(|(_, device)| device.arch),
                );
                self.fatbinary(images.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
            },
        );
        let inputs = vec![
            (names::ASSEMBLY.into(), assembly?.into()),
            (names::FATBIN.into(), fatbin?.into()),
        ];
        let command = self.recipe.host.clone().with(["-c", names::ASSEMBLY, "-o", names::OBJECT]);
        let step = Step {
            inputs,
            tools: self.compiler.tools.assembler.clone(),
            ..self.step(command, &[names::OBJECT])
        };
        let object = self.tool(Stage::Assemble, step)?[0];

        let mut symbols = Symbols::default();
        for group in 0..self.cicc.len() {
            symbols.read(&self.compiler.runner.load(self.cicc(group)?[0])?);
        }
        Ok((object, symbols))
    }

    fn cudafe(&self) -> Result<Blob, Halt> {
        let step =
            self.front_end(self.recipe.cudafe.clone(), &self.front.host, &[names::HOST_CODE]);
        Ok(self.tool(Stage::Cudafe, step)?[0])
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
        let inputs = vec![
            (names::HOST_CODE.into(), code.into()),
            (names::STUB.into(), self.cicc(self.group_of(self.recipe.stub_device))?[1].into()),
            (
                names::FATBIN_WRAPPER.into(),
                Input::bytes(including_fatbin(&runner.load(wrapper[0])?)?),
            ),
        ];
        let discover = |files: &Files, scratch: &Path, run: &mut Run| {
            let mut listing = Listing::collect(scratch, run)?;
            listing.files.retain(|path| path.is_absolute());
            Ok(headers.reads(files, &listing).into_iter().take(1).collect())
        };
        let command = self.recipe.host.clone().with(headers::reporting_flags());
        let command = command.with(["-S", "-x", "c++", names::HOST_CODE, "-o", names::ASSEMBLY]);
        let step = Step {
            inputs,
            tools: tools.cxx.clone(),
            discover: Some(&discover),
            ..self.step(command, &[names::ASSEMBLY])
        };
        Ok(self.tool(Stage::Host, step)?[0])
    }

    fn cicc(&self, group: usize) -> Result<Vec<Blob>, Halt> {
        self.cicc[group].get_or_init(|| self.tool(Stage::Cicc, self.cicc_step(group)?)).clone()
    }

    fn cicc_step(&self, group: usize) -> Result<Step<'static>, Halt> {
        let group = &self.front.groups[group];
        let device = &self.recipe.devices[group.members[0]];
        let text = group.text.as_ref().ok_or(Halt::Rejected(Stage::Cicc))?;
        let mut step = self.front_end(device.cicc.clone(), text, &[names::PTX, names::STUB]);
        step.env.extend(self.recipe.cicc_env.clone());
        Ok(Step {
            subject: device.subject(self.source),
            tools: self.recipe.libdevice(),
            wrappable: true,
            ..step
        })
    }

    /// The PTX and the cubins of one architecture, under the names that fatbinary expects.
    fn images(&self, index: usize) -> Result<Vec<(String, Input)>, Halt> {
        let device = &self.recipe.devices[index];
        let ptx = (device.ptx.clone(), Input::from(self.cicc(self.group_of(index))?[0]));
        let mut images = vec![ptx.clone()];
        for assembler in &device.assemblers {
            let step = self.step(assembler.ptxas.clone(), &[&assembler.cubin]);
            let step = Step {
                subject: device.subject(self.source),
                inputs: vec![ptx.clone()],
                wrappable: true,
                ..step
            };
            images.push((assembler.cubin.clone(), self.tool(Stage::Ptxas, step)?[0].into()));
        }
        Ok(images)
    }

    fn fatbinary(&self, mut inputs: Vec<(String, Input)>) -> Result<Blob, Halt> {
        let command = self.recipe.fatbinary.clone();
        inputs.retain(|(name, _)| command.args.iter().any(|arg| arg.ends_with(name)));
        Ok(self.tool(Stage::Fatbinary, Step { inputs, ..self.step(command, &[names::FATBIN]) })?[0])
    }

    fn group_of(&self, device: usize) -> usize {
        let holds = |group: &super::front::Group| group.members.contains(&device);
        self.front.groups.iter().position(holds).expect("every device is in a group")
    }

    fn front_end(&self, command: Command, text: &Input, outputs: &[&str]) -> Step<'static> {
        let module_id = Input::bytes(Flags::module_id(self.source));
        let inputs =
            vec![(names::PREPROCESSED.into(), text.clone()), (names::MODULE_ID.into(), module_id)];
        Step { inputs, ..self.step(command, outputs) }
    }

    fn step(&self, command: Command, outputs: &[&str]) -> Step<'static> {
        let outputs = outputs.iter().map(ToString::to_string).collect();
        Step { outputs, ..self.compiler.step("", &self.source.to_string_lossy(), command) }
    }

    fn tool(&self, stage: Stage, mut step: Step) -> Result<Vec<Blob>, Halt> {
        (step.stage, step.rank) = stage.schedule();
        let outcome = self.compiler.runner.run(&step)?;
        let outputs = outcome.ok.then(|| outcome.outputs.clone());
        self.journal
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert((stage, step.subject), outcome);
        outputs.ok_or(Halt::Rejected(stage))
    }
}

/// Makes the C text that fatbinary writes for an empty fat binary take its bytes from a file.
fn including_fatbin(wrapper: &[u8]) -> Result<String> {
    let wrapper = String::from_utf8_lossy(wrapper);
    let mut data = wrapper.lines().filter(|line| line.starts_with("\".quad "));
    let (Some(data), None) = (data.next(), data.next()) else {
        return Err(Error::new("this toolkit's fatbinary writes an unfamiliar wrapper")
            .hint("choose another toolkit with the `cuda` key"));
    };
    let include = format!(r#"".incbin \"{}\"\n.balign 8\n""#, names::FATBIN);
    Ok(wrapper.replace(data, &include).replace("fatbinData[2]", "fatbinData[]"))
}
