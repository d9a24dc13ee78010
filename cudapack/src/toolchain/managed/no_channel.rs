//! Takes the installer's place when the `install` feature is off.

use std::path::Path;

use semver::Version;

use super::Part;
use crate::env::Env;
use crate::event::Reporter;
use crate::toolchain::lock::Package;
use crate::{Error, Result};

/// Cannot be opened.
pub struct Channel<'a>(&'a std::convert::Infallible);

impl Channel<'_> {
    pub fn open(_: &Env, _: &crate::toolchain::Needs, _: &dyn Reporter) -> Result<Self> {
        Err(Error::new("this program was built without cudapack's `install` feature")
            .hint("run `cargo cudapack toolchain install` in this project first"))
    }

    pub fn cuda_releases(&self, _: &dyn Fn(&Version) -> bool) -> Result<Vec<Version>> {
        match *self.0 {}
    }

    pub fn solve(&self, _: &Part) -> Result<Vec<Package>> {
        match *self.0 {}
    }

    pub fn install(&self, _: &Part, _: &[Package], _: &Path) -> Result<()> {
        match *self.0 {}
    }
}
