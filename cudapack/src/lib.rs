//! Turns CUDA C++ into a library that C#, Rust, C and LabVIEW programs can load.

pub mod api;
pub mod arch;
pub mod cache;
#[cfg(feature = "cli")]
pub mod cli;
pub mod env;
mod error;
pub mod event;
pub mod fs;
pub mod manifest;
pub mod ops;
pub mod toolchain;

pub use error::{Context, Error, Result};
