//! Shows events, results and errors: to people on stderr and stdout, to programs as JSON lines.

use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, MutexGuard};

use anstyle::{AnsiColor, Style};
use clap::builder::Styles;
use clap::{ArgAction, ColorChoice, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::msbuild;
use crate::Error;
use crate::event::{Event, Reporter, Unit};
use crate::hold::Hold;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const NOTE: Style = AnsiColor::Cyan.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const BOLD: Style = Style::new().bold();

pub const HELP_STYLES: Styles = Styles::styled()
    .header(GOOD)
    .usage(GOOD)
    .literal(NOTE)
    .placeholder(AnsiColor::Cyan.on_default());

/// The options that every subcommand has.
#[derive(clap::Args)]
#[command(next_help_heading = "Output", next_display_order = 900)]
pub struct OutputArgs {
    /// Show each step that runs, and why
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
    /// Show only warnings and errors
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
    /// With `json`, events and the result are JSON lines on stdout; with `msbuild`, errors and
    /// warnings have the form that IDEs list
    #[arg(long, global = true, value_name = "FORMAT", default_value = "human")]
    message_format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Human,
    Json,
    Msbuild,
}

/// The terminal, as a [`Reporter`].
pub struct Console {
    verbose: bool,
    quiet: bool,
    format: Format,
    /// The bar of the activity under way. Its lock also keeps threads' lines apart.
    bar: Mutex<Option<ProgressBar>>,
}

impl Console {
    pub fn new(args: &OutputArgs) -> Self {
        match args.color {
            ColorChoice::Auto => {}
            ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        }
        Self {
            verbose: args.verbose > 0,
            quiet: args.quiet,
            format: args.message_format,
            bar: Mutex::default(),
        }
    }

    /// Writes a command's result to stdout: `text` as it is, or the fields of `value` as one JSON
    /// line with this `reason`. Colour in `text` is dropped where it is not wanted.
    pub fn result(&self, reason: &str, value: &impl Serialize, text: impl Display) {
        #[derive(Serialize)]
        struct Tagged<'a, T> {
            reason: &'a str,
            #[serde(flatten)]
            value: &'a T,
        }
        self.end_bar();
        if self.format == Format::Json {
            json_line(&Tagged { reason, value });
        } else {
            put(anstream::stdout(), &text.to_string());
        }
    }

    /// Shows the failure that ends a command. It reaches stderr in every format.
    pub fn error(&self, error: &Error) {
        self.result("error", error, "");
        if self.format == Format::Msbuild {
            return self.say(&msbuild::error(error));
        }
        let causes: String = error.causes.iter().map(|c| aside(BOLD, "caused by", c)).collect();
        let hint = hint(error.hint.as_deref());
        self.say(&format!("{BAD}error{BAD:#}: {}\n{causes}{hint}", error.message));
    }

    fn bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.bar.hold()
    }

    fn end_bar(&self) {
        if let Some(bar) = self.bar().take() {
            bar.finish_and_clear();
        }
    }

    fn say(&self, text: &str) {
        let write = || put(anstream::stderr(), text);
        match &*self.bar() {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    fn status_line(&self, style: Style, verb: &str, message: &str) {
        self.say(&format!("{style}{verb:>12}{style:#} {message}\n"));
    }

    fn progress(&self, verb: &'static str, done: u64, total: u64, unit: Unit, message: String) {
        if done >= total {
            return self.end_bar();
        }
        let mut slot = self.bar();
        let bar = match &mut *slot {
            Some(bar) if bar.prefix() == verb => bar,
            other => other.insert(new_bar(verb, unit)),
        };
        bar.set_length(total);
        bar.set_position(done);
        bar.set_message(message);
    }
}

impl Reporter for Console {
    fn report(&self, event: Event) {
        let for_msbuild = self.format == Format::Msbuild;
        match event {
            _ if self.format == Format::Json => json_line(&event),
            Event::Warning { message, hint } if for_msbuild => {
                self.say(&msbuild::warning(&message, hint.as_deref()));
            }
            Event::Diagnostic { text } if for_msbuild => self.say(&msbuild::diagnostic(&text)),
            Event::Status { verb, message } if !self.quiet => {
                self.status_line(GOOD, verb, &message);
            }
            Event::Detail { verb, message } if self.verbose => {
                self.status_line(NOTE, verb, &message);
            }
            Event::Step { stage, subject, why: Some(why) } if self.verbose => {
                self.status_line(NOTE, "Ran", &format!("{stage} for {subject}: {why}"));
            }
            Event::Progress { verb, done, total, unit, message } if !self.quiet => {
                self.progress(verb, done, total, unit, message);
            }
            Event::Warning { message, hint: remedy } => {
                self.say(&format!("{WARN}warning{WARN:#}: {message}\n{}", hint(remedy.as_deref())));
            }
            Event::Diagnostic { text } => self.say(&format!("{}\n", text.trim_end())),
            _ => {}
        }
    }
}

/// Text from someone else's file, without the characters that would drive a terminal or start a line.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

fn new_bar(verb: &'static str, unit: Unit) -> ProgressBar {
    let count = match unit {
        Unit::Steps => "{pos}/{len}",
        Unit::Bytes => "{decimal_bytes}/{decimal_total_bytes}",
    };
    let coloured = anstream::stderr().current_choice() != anstream::ColorChoice::Never;
    let colour = if coloured { ".cyan.bold" } else { "" };
    let template = format!("{{prefix:>12{colour}}} [{{bar:26}}] {count} {{wide_msg}}");
    let style = ProgressStyle::with_template(&template).expect("the template is fixed");
    ProgressBar::no_length()
        .with_style(style.progress_chars("=> "))
        .with_prefix(verb)
        .with_finish(indicatif::ProgressFinish::AndClear)
}

/// An indented line under a warning or an error.
fn aside(style: Style, label: &str, text: &str) -> String {
    format!("  {style}{label}{style:#}: {}\n", text.trim_end().replace('\n', "\n    "))
}

fn hint(text: Option<&str>) -> String {
    text.map(|text| aside(NOTE, "hint", text)).unwrap_or_default()
}

fn json_line(value: &impl Serialize) {
    // Only a path that is not UTF-8 has no JSON form.
    let line = serde_json::to_string(value).unwrap_or_else(|error| {
        serde_json::json!({ "reason": "warning", "message": error.to_string() }).to_string()
    });
    put(std::io::stdout().lock(), &(line + "\n"));
}

/// A reader that has gone away, as `head` does, is no reason to abandon the work.
fn put(mut stream: impl Write, text: &str) {
    _ = stream.write_all(text.as_bytes());
}
