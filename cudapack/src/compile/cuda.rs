//! Compiles one `.cu` file: with the shortcuts if they serve, and otherwise as nvcc would.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexSet;

use super::front::Preparer;
use super::headers::Listing;
use super::stages::{self, Staged};
use super::unit::{Failure, Object, Unit};
use super::{Compiler, device_link, diagnostics};
use crate::exec::{Inputs, Memo};
use crate::plan::{NotUnderstood, Recipe};
use crate::toolchain::Toolchain;
use crate::{Result, cpp};

/// Compiles `source` by its own `recipe`.
pub(super) fn compile(
    compiler: &Compiler,
    source: &Path,
    recipe: &Recipe,
    why: &str,
) -> Result<(Unit, Inputs)> {
    let started = SystemTime::now();
    let mut preparer = Preparer {
        compiler,
        source,
        recipe,
        why,
        listing: Listing::default(),
        messages: Vec::new(),
        pruned: Memo::default(),
    };
    // GPU debug information describes every declaration, used or not.
    let shortcuts = compiler.shortcuts && !recipe.has_debug_info();
    let (host, imitation) = preparer.host(shortcuts && !recipe.has_line_info())?;
    let Some(host) = host else {
        return Ok((
            Unit::Failed(Failure { archs: BTreeSet::new(), messages: preparer.messages }),
            Inputs::default(),
        ));
    };
    let toolchain = preparer.toolchain_dirs();
    if !recipe.is_relocatable()
        && let Some(name) = cpp::extern_device_variable(&host, |file| toolchain.hold(file))
    {
        let reason = format!("`{name}` is a device variable of another file");
        return Ok((Unit::NeedsDeviceLink(reason), compiler.inputs(&preparer.listing, started)?));
    }

    let front = if shortcuts { preparer.short(&host, imitation)? } else { None };
    let staged =
        match front.map(|front| stages::run(compiler, source, recipe, &front)).transpose()? {
            Some(staged) if is_final(&staged, recipe) => staged,
            // The fault may be the shortcuts'. Only what the whole text gives is reported.
            failed => {
                let staged = stages::run(compiler, source, recipe, &preparer.whole(host)?)?;
                if shortcuts && staged.made.is_ok() {
                    let error = failed
                        .as_ref()
                        .and_then(|failed| diagnostics::first_error(&failed.messages));
                    preparer.fall_back(&format!(
                        "the whole text is compiled, as pruning failed: {}",
                        error.unwrap_or_default()
                    ));
                }
                staged
            }
        };
    conclude(preparer, staged, started)
}

/// Whether compiling the whole text could tell no more than the shortcuts have.
fn is_final(staged: &Staged, recipe: &Recipe) -> bool {
    staged.made.is_ok() || !recipe.is_relocatable() && device_link::need(&staged.messages).is_some()
}

/// Puts together what the preparer and the stages read, said and made since they `started`.
fn conclude(preparer: Preparer, staged: Staged, started: SystemTime) -> Result<(Unit, Inputs)> {
    let Preparer { compiler, source, .. } = preparer;
    let mut inputs = compiler.inputs(&preparer.listing, started)?;
    inputs.extend(&staged.inputs);
    let messages: IndexSet<String> = preparer.messages.into_iter().chain(staged.messages).collect();
    let messages = messages.into_iter().collect();
    let unit = match staged.made {
        Ok((blob, symbols)) => Unit::Object(Object {
            blob,
            warnings: messages,
            uses: compiler.uses(source, &preparer.listing),
            symbols,
        }),
        Err(archs) => Unit::Failed(Failure { archs, messages }),
    };
    Ok((unit, inputs))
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
