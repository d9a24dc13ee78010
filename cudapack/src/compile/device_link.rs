//! Finds the sources whose device code refers to each other, and links it.
//!
//! Only those sources are compiled as relocatable code, since that costs kernels their inlining
//! and their registers.

use std::collections::BTreeSet;
use std::path::PathBuf;

use object::{Object as _, ObjectSymbol as _};
use serde::{Deserialize, Serialize};

use super::Compiler;
use super::unit::{Object, Unit};
use crate::Result;
use crate::arch::Targets;
use crate::exec::{Blob, Outcome, Step};
use crate::plan::names;

/// What tools say about code that only device linking can complete, and what that means.
const SIGNS: [(&str, &str); 4] = [
    ("Unresolved extern function", "it calls a device function of another file"),
    ("requires separate compilation mode", "it launches kernels from the GPU"),
    ("is only allowed on the compute_35 architecture", "it launches kernels from the GPU"),
    ("#20044-D", "it uses a device variable of another file"),
];

/// Turns the result of a compile without device linking into a request for it, if it shows the need.
pub(super) fn reconsider(unit: Unit) -> Unit {
    let messages = match &unit {
        Unit::Object(Object { warnings, .. }) => warnings,
        Unit::Failed(failure) => &failure.messages,
        Unit::NeedsDeviceLink(_) => return unit,
    };
    need(messages).map_or(unit, |reason| Unit::NeedsDeviceLink(reason.to_owned()))
}

/// Why device linking is needed, if `messages` show that it is.
pub(super) fn need(messages: &[String]) -> Option<&'static str> {
    let is_shown =
        |(sign, _): &&(&str, &str)| messages.iter().any(|message| message.contains(sign));
    SIGNS.iter().find(is_shown).map(|(_, reason)| *reason)
}

/// The names in a source's device code that matter to other sources.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Symbols {
    variables: BTreeSet<String>,
    /// `None` if the PTX was not seen.
    pub needed: Option<BTreeSet<String>>,
}

impl Symbols {
    pub fn unknown() -> Self {
        Self::default()
    }

    /// Adds the declarations at the top level of `ptx`.
    pub fn read(&mut self, ptx: &[u8]) {
        let needed = self.needed.get_or_insert_default();
        for start in memchr::memmem::find_iter(ptx, b"\n.") {
            let line = ptx[start + 1..].split(|byte| *byte == b'\n').next().unwrap_or_default();
            let line = String::from_utf8_lossy(&line[..line.len().min(4096)]);
            let declaration = line.split('=').next().unwrap_or_default();
            let last_word = declaration.trim_end_matches(['(', ';', ' ']).rsplit([' ', ')']).next();
            let name = last_word.and_then(|word| word.split(['[', '(']).next()).unwrap_or_default();
            if line.starts_with(".extern .shared") {
                continue;
            } else if line.starts_with(".extern") {
                needed.insert(name.to_owned());
            } else if line.contains(".global ") || line.contains(".const ") {
                self.variables.insert(name.to_owned());
            }
        }
    }
}

impl Compiler<'_> {
    /// Whether `object` defines any of the `needed` names. Its PTX has lost the device functions
    /// that it does not call itself, but each one leaves a host symbol of the same name.
    pub(super) fn defines_any(&self, object: &Object, needed: &BTreeSet<String>) -> Result<bool> {
        if !object.symbols.variables.is_disjoint(needed) {
            return Ok(true);
        }
        let bytes = self.runner.load(object.blob)?;
        let file = object::File::parse(bytes.as_slice())?;
        let mut defined =
            file.symbols().filter(|symbol| symbol.is_definition() && symbol.is_global());
        Ok(defined.any(|symbol| symbol.name().is_ok_and(|name| needed.contains(name))))
    }

    /// Links the device code of relocatable objects into one more object.
    pub(super) fn device_link(
        &self,
        objects: &[(PathBuf, Blob)],
        targets: &Targets,
    ) -> Result<Outcome> {
        let name = |(index, (source, _)): (usize, &(PathBuf, Blob))| {
            let stem = source.file_stem().unwrap_or_default().to_string_lossy();
            format!("{index}-{}.o", stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
        };
        let files: Vec<String> = objects.iter().enumerate().map(name).collect();
        let toolchain = self.flags.toolchain;
        let beside_nvcc = ["nvlink", "fatbinary"].map(|tool| toolchain.nvcc.with_file_name(tool));
        let runtime = toolchain.lib_dirs.iter().map(|dir| dir.join("libcudadevrt.a"));
        let host = self.tools.cxx.iter().chain(&self.tools.assembler).cloned();
        self.runner.run(&Step {
            tools: beside_nvcc
                .into_iter()
                .chain(runtime)
                .filter(|path| path.is_file())
                .chain(host)
                .collect(),
            inputs: files
                .iter()
                .cloned()
                .zip(objects.iter().map(|(_, blob)| (*blob).into()))
                .collect(),
            outputs: vec![names::OBJECT.into()],
            // From CUDA 13 on, a cubin quotes nvlink's command line, with nvcc's library folders.
            hide_place: true,
            ..self.step("nvlink", "device code", self.flags.device_link(targets).with(&files))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_names_what_it_defines_and_needs() {
        let mut symbols = Symbols::default();
        symbols.read(
            b"//\n.extern .func  (.param .b32 func_retval0) _Z5twicef\n(\n.extern .func _Z4pingv\n()\n;\n\
              .extern .const .align 4 .b8 gain[16];\n.extern .shared .align 4 .b8 tile[];\n\
              .visible .global .align 4 .u32 count = 3;\n.const .align 4 .b8 table[8] = {1, 2};\n",
        );
        assert_eq!(Vec::from_iter(symbols.needed.unwrap()), ["_Z4pingv", "_Z5twicef", "gain"]);
        assert_eq!(Vec::from_iter(symbols.variables), ["count", "table"]);
    }
}
