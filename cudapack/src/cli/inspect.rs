//! `inspect`.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::DecimalBytes;

use super::console::{BAD, BOLD, Console, GOOD, NOTE, WARN, plain};
use crate::Result;
use crate::bundle::Coverage;
use crate::bundle::fatbin::Kind;
use crate::env::Env;
use crate::ops::inspect::{self, Described, InspectOptions, Report, Set, Source};

/// How many exports and kernels are shown without `--all`.
const SHOWN: usize = 24;

#[derive(clap::Args)]
pub struct Args {
    /// A .so, .fatbin, .nupkg or .tar.gz file
    file: PathBuf,
    /// Ask whether it runs on this GPU: a card such as "RTX 5090", or a compute capability
    #[arg(long, value_name = "GPU")]
    gpu: Vec<String>,
    /// List every export and kernel of every library, however long that takes
    #[arg(long)]
    all: bool,
}

pub fn run(args: &Args, env: &Env, console: &Console) -> Result<ExitCode> {
    let options = InspectOptions { gpus: args.gpu.clone(), all: args.all };
    let report = inspect::inspect(&args.file, &options, env)?;
    console.result("inspect", &report, Page { report: &report, all: args.all });
    Ok(if report.is_good() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Page<'a> {
    report: &'a Report,
    all: bool,
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for set in &self.report.sets {
            let folder = set.folder.as_ref().map(|folder| format!(": {}/", plain(folder)));
            let file = self.report.file.display();
            writeln!(f, "{BOLD}{file}{}{BOLD:#}", folder.unwrap_or_default())?;
            requirements(f, set)?;
            gpus(f, set)?;
            sizes(f, set)?;
            for library in set.libraries.iter().take(if self.all { usize::MAX } else { 1 }) {
                self.list(f, "Exports", library, Some(&library.exports))?;
                self.list(f, "Kernels", library, library.kernels.as_deref())?;
            }
            let mut seen = BTreeSet::new();
            for library in set.libraries.iter().filter(|library| !library.needs.is_empty()) {
                if seen.insert(library.name.as_str()) {
                    writeln!(f, "\n{BOLD}Dependencies of {}{BOLD:#}", plain(&library.name))?;
                    tree(f, set, library, "  ", &mut seen)?;
                }
            }
            writeln!(f)?;
        }
        for verdict in &self.report.verdicts {
            let (style, answer) = if verdict.runs { (GOOD, "yes") } else { (WARN, "no") };
            writeln!(f, "{}: {style}{answer}{style:#} ({})", verdict.subject, verdict.why)?;
        }
        for fault in &self.report.faults {
            writeln!(
                f,
                "{BAD}fault{BAD:#}: {}\n  {NOTE}hint{NOTE:#}: {}",
                plain(&fault.message),
                plain(&fault.hint)
            )?;
        }
        if self.report.faults.is_empty() { writeln!(f, "No faults.") } else { Ok(()) }
    }
}

impl Page<'_> {
    fn list(
        &self,
        f: &mut Formatter<'_>,
        title: &str,
        library: &Described,
        names: Option<&[String]>,
    ) -> fmt::Result {
        let title = format!("\n{BOLD}{title} of {}{BOLD:#}", plain(&library.name));
        let names = match names {
            Some([]) => return Ok(()),
            Some(names) => names,
            None => return writeln!(f, "{title}\n  many; `--all` unpacks the code to list them"),
        };
        writeln!(f, "{title} ({})", names.len())?;
        let shown = if self.all { names.len() } else { names.len().min(SHOWN) };
        names[..shown].iter().try_for_each(|name| writeln!(f, "  {}", plain(name)))?;
        match names.len() - shown {
            0 => Ok(()),
            more => writeln!(f, "  and {more} more, which `--all` lists"),
        }
    }
}

fn requirements(f: &mut Formatter<'_>, set: &Set) -> fmt::Result {
    let needs = &set.requires;
    let joined = |names: Vec<String>| (!names.is_empty()).then(|| names.join(", "));
    let driver = |floor: crate::bundle::CudaVersion| format!("{} (CUDA {floor})", floor.driver());
    let rows = [
        ("Processor", set.machine.map(|machine| machine.to_string())),
        ("glibc", needs.glibc.map(|glibc| format!("{glibc}+"))),
        ("libstdc++", joined(needs.libstdcxx.clone())),
        ("Native code", needs.driver.sass.map(driver)),
        ("PTX", needs.driver.ptx.map(driver)),
        ("To install", joined(needs.system.iter().cloned().collect())),
    ];
    let mut present = rows.into_iter().filter_map(|(label, value)| Some((label, value?)));
    present.try_for_each(|(label, value)| writeln!(f, "  {label:<13}{}", plain(&value)))
}

fn gpus(f: &mut Formatter<'_>, set: &Set) -> fmt::Result {
    if set.gpus.is_empty() {
        return writeln!(f, "\nThere is no GPU code.");
    }
    writeln!(f, "\n{BOLD}GPUs{BOLD:#}")?;
    for row in &set.gpus {
        let (style, text) = match row.coverage {
            Coverage::Native => (GOOD, "native code"),
            Coverage::Jit => (NOTE, "compiled at first load"),
            Coverage::Partial => (WARN, "some kernels only"),
            Coverage::Unsupported => (anstyle::Style::new(), "not supported"),
        };
        writeln!(f, "  {:>4}  {:<32}{style}{text}{style:#}", row.arch, row.cards)?;
    }
    Ok(())
}

fn sizes(f: &mut Formatter<'_>, set: &Set) -> fmt::Result {
    writeln!(f, "\n{BOLD}Sizes{BOLD:#}")?;
    for library in &set.libraries {
        writeln!(
            f,
            "  {:<38}{:>10}",
            plain(&library.name),
            DecimalBytes(library.size).to_string()
        )?;
        for row in &library.images {
            let label = match row.kind {
                Kind::Cubin => format!("sm_{}", row.arch),
                Kind::Ptx => format!("PTX {}", row.arch),
                Kind::Other => format!("link-time IR {}", row.arch),
            };
            let (size, count) = (DecimalBytes(row.tally.bytes).to_string(), row.tally.count);
            let plural = if count == 1 { "" } else { "s" };
            let kept = if row.registered { "" } else { ", kept as data" };
            writeln!(f, "    {label:<36}{size:>10}  {count} image{plural}{kept}")?;
        }
    }
    Ok(())
}

/// The needs of `library`, with each bundled one's own needs at its first appearance.
fn tree<'a>(
    f: &mut Formatter<'_>,
    set: &'a Set,
    library: &'a Described,
    indent: &str,
    seen: &mut BTreeSet<&'a str>,
) -> fmt::Result {
    let (platform, others): (Vec<_>, Vec<_>) =
        library.needs.iter().partition(|need| need.from == Source::Platform);
    for (index, need) in others.iter().enumerate() {
        let last = index + 1 == others.len() && platform.is_empty();
        let (branch, below) = if last { ("└──", "    ") } else { ("├──", "│   ") };
        let source = match need.from {
            Source::Bundled | Source::Platform => "",
            Source::Driver => " (the driver's)",
            Source::System => " (to install)",
            Source::Missing => " (not found)",
        };
        let when = if need.at_run_time { " (opened at run time)" } else { "" };
        writeln!(f, "{indent}{branch} {}{source}{when}", plain(&need.name))?;
        let bundled = set.libraries.iter().find(|other| other.name == need.name);
        if let Some(other) = bundled.filter(|other| seen.insert(&other.name)) {
            tree(f, set, other, &format!("{indent}{below}"), seen)?;
        }
    }
    if platform.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = platform.iter().map(|need| need.name.as_str()).collect();
    writeln!(f, "{indent}└── the platform's {}", plain(&names.join(", ")))
}
