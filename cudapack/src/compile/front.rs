//! Prepares the text that cudafe++ and each run of cicc read.

use std::collections::BTreeSet;
use std::path::Path;

use super::headers::{self, Listing};
use super::unit::Failure;
use super::{Compiler, diagnostics};
use crate::exec::{self, Input, Inputs, Step};
use crate::plan::{Command, Recipe};
use crate::{Result, cpp};

/// A source, preprocessed for the host and for each architecture.
pub(super) struct Front {
    pub host: Input,
    pub groups: Vec<Group>,
    pub warnings: Vec<String>,
    pub listing: Listing,
    pub inputs: Inputs,
}

/// Architectures that one run of cicc serves.
pub(super) struct Group {
    /// Indices of the recipe's devices, in order. The first is the one that is compiled.
    pub members: Vec<usize>,
    /// `None` if preprocessing failed.
    pub text: Option<Input>,
}

/// One run of the host compiler's preprocessor.
pub(super) struct Pass {
    /// With neutral names for the toolchain's folders. `None` if it failed.
    pub text: Option<Vec<u8>>,
    pub messages: Vec<String>,
    pub listing: Listing,
    pub inputs: Inputs,
}

impl Compiler<'_> {
    pub(super) fn preprocess(
        &self,
        source: &Path,
        subject: &str,
        command: &Command,
        why: &str,
    ) -> Result<Pass> {
        let step =
            self.step("preprocess", subject, command.clone().with(headers::reporting_flags()));
        let (run, listing) = self.run_preprocessor(Step { rank: 5, in_root: true, ..step }, why)?;
        let text = run.ok.then(|| cpp::rename_files(&run.stdout, &self.flags.renames));
        Ok(Pass {
            text,
            messages: diagnostics::split(&run.stderr, source),
            listing,
            inputs: run.inputs,
        })
    }

    /// The text that nvcc itself would use, given the host's `pass`.
    pub(super) fn whole_front(
        &self,
        source: &Path,
        recipe: &Recipe,
        pass: Pass,
        why: &str,
    ) -> Result<Result<Front, Failure>> {
        let Pass { text, messages: mut warnings, mut listing, mut inputs } = pass;
        let Some(host) = text else {
            return Ok(Err(Failure { archs: BTreeSet::new(), messages: warnings }));
        };
        let passes = exec::map_parallel(&recipe.devices, |device| {
            self.preprocess(source, &device.subject(source), &device.preprocess, why)
        });
        let mut groups = Vec::new();
        for (index, pass) in passes.into_iter().enumerate() {
            let pass = pass?;
            listing.files.extend(pass.listing.files);
            inputs.extend(&pass.inputs);
            warnings.extend(pass.messages.iter().cloned());
            groups.push(Group { members: vec![index], text: pass.text.map(Input::bytes) });
        }
        Ok(Ok(Front { host: Input::bytes(host), groups, warnings, listing, inputs }))
    }
}
