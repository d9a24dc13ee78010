//! What each command does, as functions that print nothing.

mod added_libs;
pub(crate) mod archive;
pub mod assembly;
pub mod bind;
pub(crate) mod build;
#[cfg(feature = "cli")]
pub(crate) mod clean;
#[cfg(feature = "cli")]
mod contained;
mod dependencies;
#[cfg(feature = "cli")]
pub(crate) mod doctor;
mod editor;
mod folder;
pub(crate) mod fresh;
#[cfg(feature = "cli")]
pub(crate) mod inspect;
mod layout;
mod library;
#[cfg(feature = "cli")]
pub(crate) mod new;
mod own_files;
#[cfg(feature = "cli")]
pub(crate) mod own_package;
#[cfg(feature = "cli")]
pub(crate) mod pack;
#[cfg(feature = "cli")]
mod prebuilt;
mod ptx;
#[cfg(feature = "cli")]
pub(crate) mod toolchain;
#[cfg(feature = "cli")]
pub(crate) mod verify;
#[cfg(feature = "cli")]
pub(crate) mod worker;
