//! Reads C++ as tokens, without compiling it. Runs no tools and knows nothing of the cache.

mod lexer;
mod markers;
pub mod preprocess;
pub mod prune;
mod scan;

pub use lexer::{Kind, Lexer};
use lexer::{Token, is_word};
pub use markers::{Marker, rename_files};
pub use scan::{Mention, code_hash, extern_device_variable, mentions};

/// The most bytes of preprocessed text that are made or pruned.
const LARGEST_TEXT: usize = 256 << 20;

/// Makes a property test try the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
