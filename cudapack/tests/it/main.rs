//! Tests of the `cargo-cudapack` program, with real toolchains that it installs for itself.

#![allow(clippy::disallowed_methods, reason = "tests may read the environment")]

mod bad_input;
mod bindings;
mod build;
mod bundle;
mod consumers;
mod container;
mod device_link;
mod engine;
mod example;
mod faults;
mod hosts;
mod inspect;
mod install;
mod manual;
mod msbuild;
mod new;
mod pack;
mod rebuild;
mod release;
mod round_trip;
mod script;
mod spelling;
mod support;
mod toolchain;
mod vendor;
mod windows;
