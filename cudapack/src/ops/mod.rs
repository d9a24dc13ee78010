//! What each command does, as functions that print nothing.

pub mod bind;
pub mod build;
mod contained;
pub mod doctor;
mod fresh;
mod layout;
mod library;
pub mod managed;
pub mod toolchain;
pub mod worker;
