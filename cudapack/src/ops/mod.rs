//! What each command does, as functions that print nothing.

mod added_libs;
pub mod archive;
pub mod bind;
pub mod build;
#[cfg(feature = "cli")]
pub mod clean;
mod contained;
mod dependencies;
pub mod doctor;
mod editor;
mod folder;
pub(crate) mod fresh;
#[cfg(feature = "cli")]
pub mod inspect;
pub mod layout;
mod library;
pub mod managed;
#[cfg(feature = "cli")]
pub mod new;
mod own_files;
#[cfg(feature = "cli")]
pub mod own_package;
#[cfg(feature = "cli")]
pub mod pack;
#[cfg(feature = "cli")]
mod prebuilt;
mod ptx;
pub mod toolchain;
#[cfg(feature = "cli")]
pub mod verify;
pub mod worker;
