//! What a project's sources may include, found without a compiler.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::headers::{Headers, fingerprint};
use crate::exec::Files;
use crate::manifest::Project;

/// The file names that the sources include in some configuration, directly or through headers.
pub fn mentioned_headers(project: &Project) -> BTreeSet<OsString> {
    let files = Files::new(&project.root, fingerprint);
    Headers::default().maybe_included(&files, &project.sources, &project.compile.include)
}
