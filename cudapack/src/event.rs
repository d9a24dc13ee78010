//! What the library tells its caller while it works. Only the caller prints.

use serde::{Deserialize, Serialize};

/// One thing that happened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Event {
    /// A cargo-style status line, such as `Compiling src/geo.cu`.
    Status {
        verb: &'static str,
        message: String,
    },
    /// A status line that only `-v` shows.
    Detail {
        verb: &'static str,
        message: String,
    },
    Warning {
        message: String,
        hint: Option<String>,
    },
    /// A compiler's own message, as it wrote it.
    Diagnostic {
        text: String,
    },
    /// How far the current activity has come. It ends when `done` reaches `total`.
    Progress {
        verb: &'static str,
        done: u64,
        total: u64,
        unit: Unit,
        message: String,
    },
    /// A step of the build graph has its result. `why` is set when a tool had to run for it.
    Step {
        stage: &'static str,
        subject: String,
        why: Option<String>,
    },
}

/// What a progress report counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    Steps,
    Bytes,
}

/// Receives events, from any thread.
pub trait Reporter: Send + Sync {
    fn report(&self, event: Event);

    fn status(&self, verb: &'static str, message: String) {
        self.report(Event::Status { verb, message });
    }

    fn detail(&self, verb: &'static str, message: String) {
        self.report(Event::Detail { verb, message });
    }

    fn warn(&self, message: String, hint: Option<String>) {
        self.report(Event::Warning { message, hint });
    }
}

impl<F: Fn(Event) + Send + Sync> Reporter for F {
    fn report(&self, event: Event) {
        self(event);
    }
}
