//! The `cargo-cudapack` program.

fn main() -> std::process::ExitCode {
    cudapack::cli::main(std::env::args_os())
}
