//! Recognises a build with nothing to do, from file stamps alone, and repeats its warnings.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::added_libs::AddedLibs;
use super::build::Built;
use super::folder::Folder;
use super::own_files;
use crate::cache::{Digest, Stamp};
use crate::event::{Event, Reporter};
use crate::exec::Runner;
use crate::hold::Hold;
use crate::manifest::Project;
use crate::plan::Profile;
use crate::{Error, Result, fs};

/// A successful build, and the state of everything that it looked at or wrote.
#[derive(Serialize, Deserialize)]
struct Record {
    key: Digest,
    itself: Option<Stamp>,
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    remarks: Vec<Remark>,
    added_libs: Vec<String>,
    built: Built,
}

/// Something said that stays true for as long as the build is fresh.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Remark {
    Warning(String, Option<String>),
    Diagnostic(String),
}

/// The record of the last build. As a [`Reporter`], it collects the remarks for the next record,
/// and lets each through once.
pub(super) struct LastBuild<'a> {
    path: PathBuf,
    record: Option<Record>,
    reporter: &'a dyn Reporter,
    remarks: Mutex<IndexSet<Remark>>,
}

impl<'a> LastBuild<'a> {
    pub fn open(path: &Path, reporter: &'a dyn Reporter) -> Self {
        let record: Option<Record> =
            std::fs::read(path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self { path: path.to_owned(), record, reporter, remarks: Mutex::default() }
    }

    pub fn added_libs(&self) -> Option<&[String]> {
        Some(&self.record.as_ref()?.added_libs)
    }

    /// The last build's result, if it was for `key` and no file has been touched since.
    pub fn replay(&self, key: Digest) -> Option<Built> {
        let record = self
            .record
            .as_ref()
            .filter(|record| record.key == key && record.itself == Stamp::of_this_program())?;
        record.stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp).then_some(())?;
        for remark in record.remarks.iter().cloned() {
            self.report(match remark {
                Remark::Warning(message, hint) => Event::Warning { message, hint },
                Remark::Diagnostic(text) => Event::Diagnostic { text },
            });
        }
        Some(record.built.clone())
    }

    /// Records a build and its compilation `database`, unless a file was saved while it ran.
    pub fn record(
        &self,
        key: Digest,
        built: &Built,
        added: &AddedLibs,
        database: &Path,
        runner: &Runner,
    ) -> Result<()> {
        let Some(mut stamps) = runner.files.stamps().filter(|_| runner.was_steady()) else {
            // The record of an earlier build must not pass for this one's.
            _ = std::fs::remove_file(&self.path);
            return Ok(());
        };
        let outputs = own_files::recorded(&built.dir).into_iter().map(|file| built.dir.join(file));
        stamps
            .extend(outputs.chain([database.into()]).map(|path| (path.clone(), Stamp::of(&path))));
        let remarks = self.remarks.hold().iter().cloned().collect();
        let (itself, added_libs) = (Stamp::of_this_program(), added.names().to_vec());
        let record = Record { key, itself, stamps, remarks, added_libs, built: built.clone() };
        fs::write(&self.path, serde_json::to_vec(&record)?)
    }
}

/// Every path that the project's last build looked at.
pub(crate) fn inputs(project: &Project, profile: Profile) -> Result<Vec<PathBuf>> {
    let path = Folder::of(project).last_build(profile);
    let record = LastBuild::open(&path, &|_| ()).record.ok_or_else(|| {
        Error::new("files changed while the project was being built").hint("try again")
    })?;
    Ok(record.stamps.into_iter().map(|(path, _)| path).collect())
}

impl Reporter for LastBuild<'_> {
    fn report(&self, event: Event) {
        let remark = match event.clone() {
            Event::Warning { message, hint } => Remark::Warning(message, hint),
            Event::Diagnostic { text } => Remark::Diagnostic(text),
            _ => return self.reporter.report(event),
        };
        if self.remarks.hold().insert(remark) {
            self.reporter.report(event);
        }
    }
}
