//! Turns CUDA C++ into a library that C#, Rust, C and LabVIEW programs can load.
//!
//! In a crate's build script:
//!
//! ```no_run
//! cudapack::Build::new().file("cuda/saxpy.cu").define("TILE", "16").compile();
//! ```
//!
//! The crate then takes in the bindings with `include!(concat!(env!("OUT_DIR"), "/NAME.rs"))`.

#![cfg_attr(not(feature = "cli"), allow(dead_code, reason = "the full build judges what is used"))]

// The hidden modules are for this repository's program, tests and fuzz targets, and may change in
// any release.
#[doc(hidden)]
pub mod api;
#[doc(hidden)]
pub mod arch;
#[doc(hidden)]
pub mod bindings;
#[doc(hidden)]
pub mod bundle;
#[doc(hidden)]
pub mod cache;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compile;
#[cfg(feature = "cli")]
mod container;
#[doc(hidden)]
pub mod env;
mod error;
#[doc(hidden)]
pub mod event;
mod exec;
#[doc(hidden)]
pub mod fs;
mod hold;
#[doc(hidden)]
pub mod manifest;
#[doc(hidden)]
pub mod ops;
#[doc(hidden)]
pub mod package;
#[doc(hidden)]
pub mod plan;
mod script;
#[doc(hidden)]
pub mod toolchain;

#[doc(hidden)]
pub use compile::prerequisites;
use cudapack_cpp as cpp;
use error::Context;
pub use error::{Error, Result};
pub use script::{Build, Output};

/// Makes a property test try the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
