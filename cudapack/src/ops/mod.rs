//! What each command does, as functions that print nothing.

pub mod doctor;
pub mod toolchain;
