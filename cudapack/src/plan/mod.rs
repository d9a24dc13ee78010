//! Turns a project and a toolchain into commands. Knows nothing of how they are run.

mod dryrun;
mod flags;
pub mod link;
mod recipe;

pub use dryrun::NotUnderstood;
pub use flags::{Flags, Language, Profile, VARIABLES};
pub use recipe::{Command, Device, Recipe, names};
