//! Splits what compilers print into messages, with paths that lead from the user's folder.

use std::path::{Path, PathBuf};

use crate::event::Event;
use crate::exec::Runner;

/// The separate messages in what a tool printed about `source`.
pub(super) fn split(log: &str, source: &Path) -> Vec<String> {
    let is_summary = |line: &&str| {
        line.contains(" detected in the compilation of ")
            || line.contains(" detected in this compilation")
            || line.starts_with("Remark: The warnings can be suppressed")
            || line.eq_ignore_ascii_case("compilation terminated.")
            || line.contains("assembly aborted due to errors")
    };
    // ptxas points into the PTX, which the user never sees.
    let own_place = |line: &str| match line
        .strip_prefix("ptxas cudapack-unit")
        .and_then(|rest| rest.split_once("; "))
    {
        Some((_, message)) => format!("{}: ptxas {message}", source.display()),
        None => line.to_owned(),
    };
    let message = |block: &str| {
        let mut lines: Vec<String> =
            block.lines().filter(|line| !is_summary(line)).map(own_place).collect();
        lines.dedup();
        lines.join("\n")
    };
    log.split("\n\n").map(message).filter(|message| !message.trim().is_empty()).collect()
}

/// The first line of the first error.
pub fn first_error(messages: &[String]) -> Option<&str> {
    messages.iter().flat_map(|message| message.lines()).find(|line| line.contains("error"))
}

/// The messages of one build.
pub struct Diagnostics<'a> {
    runner: &'a Runner<'a>,
    renames: &'a [(String, String)],
    /// The project's root, as seen from the user's folder.
    root: PathBuf,
}

impl<'a> Diagnostics<'a> {
    pub(super) fn new(runner: &'a Runner, renames: &'a [(String, String)], cwd: &Path) -> Self {
        let root = runner.files.root();
        let root = root.strip_prefix(cwd).unwrap_or(root).to_owned();
        Self { runner, renames, root }
    }

    pub fn show(&self, messages: &[String]) {
        for text in messages.iter().map(|message| self.localize(message)) {
            self.runner.reporter.report(Event::Diagnostic { text });
        }
    }

    /// `message`, with the paths that the user would use.
    pub fn localize(&self, message: &str) -> String {
        let message = message.replace("/proc/self/cwd/", "");
        let message =
            self.renames.iter().fold(message, |text, (real, neutral)| text.replace(neutral, real));
        let line = |line: &str| {
            let rest = line
                .strip_prefix("In file included from ")
                .or_else(|| line.trim_start().strip_prefix("from "));
            let (lead, rest) = line.split_at(line.len() - rest.unwrap_or(line).len());
            let names_file =
                |(end, _): (usize, _)| self.runner.files.root().join(&rest[..end]).is_file();
            if rest.match_indices([':', '(']).any(names_file) {
                return format!("{lead}{}", self.root.join(rest).display());
            }
            line.to_owned()
        };
        message.lines().map(line).collect::<Vec<_>>().join("\n")
    }
}
