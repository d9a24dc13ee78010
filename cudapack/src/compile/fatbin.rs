//! Gathers a whole project's GPU code in one fat binary, which the driver loads as one module.

use object::{Object as _, ObjectSection};

use super::unit::Unit;
use super::{Compiler, Objects};
use crate::arch::Targets;
use crate::exec::{self, Blob};
use crate::plan::Language;
use crate::{Error, Result};

impl Compiler<'_> {
    /// A module holds one image for each GPU, so the code of several files has to be linked.
    pub fn fatbin(&self, compiled: &Objects, targets: &Targets) -> Result<Vec<u8>> {
        let is_cuda =
            |(source, _): &&(std::path::PathBuf, Blob)| Language::of(source) == Language::Cuda;
        let object = match (
            &compiled.objects.iter().filter(is_cuda).collect::<Vec<_>>()[..],
            compiled.device_link,
        ) {
            ([], _) => {
                return Err(Error::new("there is no .cu file to make a .fatbin from")
                    .hint("remove `fatbin`"));
            }
            ([(_, only)], None) => *only,
            (several, _) => {
                let plan = self.plan(targets, true)?;
                let relocatable =
                    exec::map_limited(several, self.runner.jobs() + 2, |(source, _)| {
                        match self.unit(source, &plan)? {
                            Unit::Object(object) => Ok((source.clone(), object.blob)),
                            Unit::Failed(failure) => Err(unlinkable(&failure.messages.concat())),
                            Unit::NeedsDeviceLink(reason) => Err(unlinkable(&reason)),
                        }
                    });
                let linked = self
                    .device_link(&relocatable.into_iter().collect::<Result<Vec<_>>>()?, targets)?;
                *linked.outputs.first().ok_or_else(|| unlinkable(&linked.log))?
            }
        };
        let bytes = self.runner.load(object)?;
        let file = object::File::parse(bytes.as_slice())?;
        let section = file
            .section_by_name(".nv_fatbin")
            .ok_or_else(|| unlinkable("nvcc made no GPU code"))?;
        Ok(section.data()?.to_vec())
    }
}

fn unlinkable(log: &str) -> Error {
    Error::new("could not link the project's GPU code into one .fatbin")
        .because(log.trim_end())
        .hint(
            "define each device function and variable in one file, or make it `static` or `inline`",
        )
}
