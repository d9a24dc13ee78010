//! Tests of the `cargo-cudapack` program, with real toolchains that it installs for itself.

mod bad_input;
mod build;
mod container;
mod device_link;
mod rebuild;
mod release;
mod support;
mod toolchain;
