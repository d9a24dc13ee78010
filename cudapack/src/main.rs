//! The `cargo-cudapack` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    return_large_blocks();
    cudapack::cli::main(std::env::args_os())
}

/// Left alone, glibc keeps freed blocks of up to 32 MB for the thread that had them. A build's many
/// threads each handle a few such texts, so that would double its memory.
#[cfg(target_env = "gnu")]
fn return_large_blocks() {
    const M_MMAP_THRESHOLD: i32 = -3;
    // SAFETY: this is glibc's declaration, and the function takes any values.
    unsafe extern "C" {
        safe fn mallopt(parameter: i32, value: i32) -> i32;
    }
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
}
