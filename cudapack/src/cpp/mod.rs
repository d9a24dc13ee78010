//! Reads C++ as tokens, without compiling it. Runs no tools and knows nothing of the cache.

mod lexer;
mod markers;
mod scan;

pub use lexer::{Kind, Lexer, Token};
pub use markers::{Marker, rename_files};
pub use scan::{Mention, code_hash, extern_device_variable, mentions};
