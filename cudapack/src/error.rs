//! The one error type: what failed, why, and how to mend it.

use std::fmt::{self, Display};

/// A result whose error is ready to be shown to a user.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, its causes and the remedy.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Error {
    /// What failed.
    pub message: String,
    /// Why, from the outermost cause in.
    pub causes: Vec<String>,
    /// What the user can do about it.
    pub hint: Option<String>,
}

impl Error {
    /// A failure with no cause or remedy yet.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), causes: Vec::new(), hint: None }
    }

    /// Adds a cause below the existing ones.
    #[must_use]
    pub fn because(mut self, cause: impl Display) -> Self {
        self.causes.push(cause.to_string());
        self
    }

    /// Says what the user can do about it.
    #[must_use]
    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for cause in &self.causes {
            write!(f, "\n  caused by: {cause}")?;
        }
        match &self.hint {
            Some(hint) => write!(f, "\n  hint: {hint}"),
            None => Ok(()),
        }
    }
}

// `Error` does not implement `std::error::Error`, which is what lets `?` convert any that does.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let sources = std::iter::successors(error.source(), |cause| cause.source());
        sources.fold(Self::new(&error), Self::because)
    }
}

impl From<Error> for Box<dyn std::error::Error> {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}

/// Puts a failure under a line that says what was being attempted.
pub trait Context<T> {
    fn context<M: Display>(self, attempt: impl FnOnce() -> M) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<M: Display>(self, attempt: impl FnOnce() -> M) -> Result<T> {
        self.map_err(|error| {
            let mut error: Error = error.into();
            let cause = std::mem::replace(&mut error.message, attempt().to_string());
            error.causes.insert(0, cause);
            error
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_script_can_return_it_boxed() {
        let main = || -> Result<(), Box<dyn std::error::Error>> {
            Err(Error::new("no toolkit").hint("install one"))?
        };
        assert_eq!(main().unwrap_err().to_string(), "no toolkit\n  hint: install one");
    }
}
