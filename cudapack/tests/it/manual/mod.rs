//! The README and the pages in `docs/`: their commands run, and their links lead somewhere.
//!
//! | In a page | The tests |
//! |---|---|
//! | A `sh` block | Run it |
//! | `# prints TEXT` in one | Expect that text, or without a GPU the library's account of why not |
//! | A `sh no_run` block, or a code span | Only parse its `cargo cudapack` commands |
//! | A block that starts with `// FILE` | Write that file before its section's commands run |
//!
//! `no_run` is for what publishes, pulls an image, installs or takes long.

mod commands;
mod examples;
mod layers;
mod links;
mod page;
mod shell;
