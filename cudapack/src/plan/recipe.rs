//! nvcc's plan for one `.cu` file, with each command in its role.
//!
//! nvcc is asked once, about a file that does not exist, and the answer serves every source. So no
//! path or macro of the user's ever passes through nvcc's option parser or a shell.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::dryrun::{DryRun, NotUnderstood, unknown};
use crate::arch::Arch;

/// The files that pass between stages. The names are the same for every source and architecture,
/// so that neither reaches a result or a key that way.
pub mod names {
    pub const SOURCE: &str = "cudapack-unit.cu";
    pub const PREPROCESSED: &str = "cudapack-unit.ii";
    pub const MODULE_ID: &str = "cudapack-unit.module_id";
    pub const HOST_CODE: &str = "cudapack-unit.cpp";
    pub const STUB: &str = "cudapack-unit.stub.c";
    pub const LOWERED: &str = "cudapack-unit.gpu";
    pub const PTX: &str = "cudapack-unit.ptx";
    pub const FATBIN: &str = "cudapack-unit.fatbin";
    pub const FATBIN_WRAPPER: &str = "cudapack-unit.fatbin.c";
    pub const ASSEMBLY: &str = "cudapack-unit.s";
    pub const OBJECT: &str = "cudapack-unit.o";
}

/// A program and its arguments.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    pub program: PathBuf,
    pub args: Vec<String>,
}

/// The stages that make a `.cu` file into an object.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recipe {
    /// Writes to stdout, as do the devices' preprocess commands.
    pub preprocess: Command,
    pub cudafe: Command,
    pub devices: Vec<Device>,
    /// The device whose launch stubs the host code includes.
    pub stub_device: usize,
    pub fatbinary: Command,
    /// `fatbinary` with no images, which writes the C text that registers a fat binary.
    pub wrapper: Command,
    /// The host compiler and its flags, without an action, input or output.
    pub host: Command,
    /// What cicc needs in its environment.
    pub cicc_env: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

/// The stages for one virtual architecture.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Device {
    pub arch: Arch,
    pub preprocess: Command,
    pub cicc: Command,
    /// The name under which ptxas and fatbinary expect the PTX.
    pub ptx: String,
    pub assemblers: Vec<Assembler>,
}

/// One run of ptxas.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assembler {
    pub ptxas: Command,
    pub cubin: String,
}

impl Device {
    /// How the user is told about this part of `source`.
    pub fn subject(&self, source: &Path) -> String {
        format!("{} (sm_{})", source.display(), self.arch)
    }
}

impl Command {
    /// The argument after `option`.
    pub fn value(&self, option: &str) -> Option<&str> {
        self.args.iter().skip_while(|arg| *arg != option).nth(1).map(String::as_str)
    }

    /// The values of an `option` that may repeat, whether they are joined to it or follow it.
    pub fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.args.iter().enumerate().filter_map(move |(index, arg)| {
            match arg.strip_prefix(option)? {
                "" => self.args.get(index + 1).map(String::as_str),
                joined => Some(joined),
            }
        })
    }

    /// Removes `option` and the `values` after it.
    pub fn without(mut self, option: &str, values: usize) -> Self {
        if let Some(at) = self.args.iter().position(|arg| arg == option) {
            self.args.drain(at..self.args.len().min(at + 1 + values));
        }
        self
    }

    /// Adds arguments at the end.
    pub fn with<S: ToString>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.to_string()));
        self
    }

    fn has(&self, arg: &str) -> bool {
        self.args.iter().any(|own| own == arg)
    }

    /// Replaces the argument after `option`, and returns the old one.
    fn set(&mut self, option: &str, value: &str) -> Option<String> {
        let old = self.args.iter_mut().skip_while(|arg| *arg != option).nth(1)?;
        Some(std::mem::replace(old, value.to_owned()))
    }

    /// Makes a front end (cudafe++ or cicc) read the fixed file names. Returns its stub's old name.
    fn adopt_front_end(&mut self, input: &str) -> Option<String> {
        *self.args.iter_mut().find(|arg| *arg == input)? = names::PREPROCESSED.to_owned();
        // The module id is given, not generated: nvcc's hashes the absolute path, and waiting
        // for it would hold cicc back until cudafe++ is done.
        self.args.retain(|arg| arg != "--gen_module_id_file");
        self.set("--module_id_file_name", names::MODULE_ID)?;
        self.set("--orig_src_path_name", names::SOURCE)?;
        self.set("--stub_file_name", names::STUB)
    }
}

/// A recipe under construction. Each step of the plan must fit what came before it.
#[derive(Default)]
struct Reader {
    /// Preprocess commands that nothing has read yet, by their output.
    preprocessed: BTreeMap<String, Command>,
    /// The host's preprocess command, cudafe++, and the stub and host code that it names.
    host_side: Option<(Command, Command, String, String)>,
    devices: Vec<Device>,
    stubs: Vec<String>,
    fatbinary: Option<Command>,
    host: Option<Command>,
}

impl Reader {
    fn add(&mut self, mut command: Command) -> Option<()> {
        match command.program.file_name()?.to_str()? {
            "cudafe++" => {
                let (preprocess, stub) = self.front_end(&mut command)?;
                let code = command.set("--gen_c_file_name", names::HOST_CODE)?;
                once(&mut self.host_side, (preprocess, command, stub, code))
            }
            // With the first, cicc has a second output; with the other, it reads the sources.
            "cicc" if command.has("-olto") || command.has("-show-src") => None,
            "cicc" => {
                let (preprocess, stub) = self.front_end(&mut command)?;
                command.set("--gen_c_file_name", "cudapack-unit.c")?;
                command.set("--gen_device_file_name", names::LOWERED)?;
                command.set("--include_file_name", names::FATBIN_WRAPPER)?;
                let (ptx, arch) =
                    (command.set("-o", names::PTX)?, command.value("-arch")?.parse().ok()?);
                self.stubs.push(stub);
                self.devices.push(Device {
                    arch,
                    preprocess,
                    cicc: command,
                    ptx,
                    assemblers: Vec::new(),
                });
                Some(())
            }
            "ptxas" => {
                let device = self.devices.iter_mut().find(|device| command.has(&device.ptx))?;
                let cubin = command.value("-o")?.to_owned();
                device.assemblers.push(Assembler { ptxas: command, cubin });
                Some(())
            }
            "fatbinary" => {
                let made = |file: &str| {
                    let cubins =
                        |device: &Device| device.assemblers.iter().any(|a| a.cubin == file);
                    self.devices.iter().any(|device| device.ptx == file || cubins(device))
                };
                let mut files = command.args.iter().filter_map(|arg| image_file(arg));
                files.all(made).then_some(())?;
                command.args.retain(|arg| {
                    !arg.starts_with("--create=") && !arg.starts_with("--embedded-fatbin=")
                });
                once(&mut self.fatbinary, command.with([format!("--create={}", names::FATBIN)]))
            }
            _ if command.has("-E") && command.has(names::SOURCE) => {
                let output = command.value("-o")?.to_owned();
                self.preprocessed.insert(output, command.without("-o", 1)).is_none().then_some(())
            }
            _ => {
                let (.., code) = self.host_side.as_ref()?;
                (command.has("-c") && command.has(code)).then_some(())?;
                let flags =
                    command.without("-c", 0).without("-x", 1).without(code, 0).without("-o", 1);
                once(&mut self.host, flags)
            }
        }
    }

    fn front_end(&mut self, command: &mut Command) -> Option<(Command, String)> {
        let (input, preprocess) =
            command.args.iter().find_map(|arg| self.preprocessed.remove_entry(arg))?;
        Some((preprocess, command.adopt_front_end(&input)?))
    }

    fn finish(self, plan: DryRun) -> Option<Recipe> {
        let (preprocess, cudafe, stub, _) =
            self.host_side.filter(|_| self.preprocessed.is_empty())?;
        let fatbinary = self.fatbinary?;
        let mut wrapper =
            fatbinary.clone().with([format!("--embedded-fatbin={}", names::FATBIN_WRAPPER)]);
        wrapper.args.retain(|arg| !arg.starts_with("--image") && !arg.starts_with("--ident="));
        let for_cicc = |(name, _): &(String, String)| name == "NVVMIR_LIBRARY_DIR";
        Some(Recipe {
            preprocess,
            cudafe,
            stub_device: self.stubs.iter().position(|own| *own == stub)?,
            devices: self.devices,
            fatbinary,
            wrapper,
            host: self.host?,
            cicc_env: plan.settings.into_iter().filter(for_cicc).collect(),
            warnings: plan.warnings,
        })
    }
}

/// The file that an argument of fatbinary adds, if it adds one.
fn image_file(arg: &str) -> Option<&str> {
    Some(arg.split_once(",file=")?.1)
}

fn once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

impl Recipe {
    /// Reads the output of `nvcc --dryrun --keep -c` for [`names::SOURCE`].
    pub fn parse(dryrun: &str) -> Result<Self, NotUnderstood> {
        let plan = DryRun::parse(dryrun)?;
        let mut reader = Reader::default();
        for words in &plan.commands {
            let program =
                which::which_in(&words[0], plan.settings.get("PATH"), Path::new("/")).ok();
            let command = program.map(|program| Command { program, args: words[1..].to_vec() });
            command
                .and_then(|command| reader.add(command))
                .ok_or_else(|| unknown(&words.join(" ")))?;
        }
        reader
            .finish(plan)
            .ok_or_else(|| NotUnderstood("its plan lacks one of the usual steps".into()))
    }

    /// The files that go in the fat binary, in order.
    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.fatbinary.args.iter().filter_map(|arg| image_file(arg))
    }

    /// `fatbinary` for just one of the [`Self::images`].
    pub fn fatbinary_of(&self, image: &str) -> Command {
        let mut command = self.fatbinary.clone();
        command.args.retain(|arg| image_file(arg).is_none_or(|file| file == image));
        command
    }

    /// Whether the device code is left for a device link to complete.
    pub fn is_relocatable(&self) -> bool {
        self.cudafe.has("--device-c")
    }

    /// Whether the GPU code records source lines.
    pub fn has_line_info(&self) -> bool {
        self.devices.iter().any(|device| device.cicc.has("-generate-line-info"))
    }

    /// Whether the GPU code has full debug information.
    pub fn has_debug_info(&self) -> bool {
        self.devices.iter().any(|device| device.cicc.has("-g"))
    }

    /// The math library that cicc links into device code.
    pub fn libdevice(&self) -> Vec<PathBuf> {
        let file = |dir: &String| Path::new(dir).join("libdevice.10.bc");
        self.cicc_env.values().map(file).filter(|file| file.is_file()).collect()
    }

    /// Every command, for filling in what is particular to one source.
    pub(super) fn commands_mut(&mut self) -> impl Iterator<Item = &mut Command> {
        let devices = self.devices.iter_mut().flat_map(|device| {
            let assemblers = device.assemblers.iter_mut().map(|assembler| &mut assembler.ptxas);
            [&mut device.preprocess, &mut device.cicc].into_iter().chain(assemblers)
        });
        [&mut self.preprocess, &mut self.cudafe, &mut self.fatbinary, &mut self.host]
            .into_iter()
            .chain(devices)
    }
}
