//! Turns CUDA C++ into a library that C#, Rust, C and LabVIEW programs can load.
//!
//! A build script needs only [`Build`]. The rest serves the `cargo cudapack` command.

pub mod api;
pub mod arch;
pub mod bindings;
pub mod bundle;
pub mod cache;
#[cfg(feature = "cli")]
pub mod cli;
mod compile;
mod container;
pub mod env;
mod error;
pub mod event;
pub mod exec;
pub mod fs;
pub mod manifest;
pub mod ops;
pub mod package;
pub mod plan;
pub mod script;
pub mod toolchain;

use cudapack_cpp as cpp;
pub use error::{Context, Error, Result};
pub use script::{Build, Output};

/// Makes a property test try the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
