//! The compiler and linker flags that let an object show its API. None changes a kernel's code.

use crate::toolchain::{Family, Toolchain};

/// For the link. Older linkers refuse the address of a protected function without it.
pub const LINK_FLAGS: &[&str] = &["-Wl,-Bsymbolic-functions"];

/// For nvcc itself.
pub fn nvcc_flags(toolchain: &Toolchain) -> Vec<&'static str> {
    // A device link would drop the kernels that no host code launches, which bindings still can.
    let mut flags = vec!["-Xnvlink=--ignore-host-info"];
    if toolchain.version.major >= 13 {
        // CUDA 13 hides the host stubs of kernels, and makes those of templates local to their file.
        flags.extend([
            "--device-entity-has-hidden-visibility=false",
            "--static-global-template-stub=false",
        ]);
    }
    flags
}

/// For the host compile of every source: `.cu`, C++ and C. They come after the project's own.
///
/// Protected visibility is what tells the three kinds of definition apart: an export mark leaves
/// a symbol default, a hidden mark leaves it hidden, and the rest can still be exported by name.
/// The types come from DWARF, less everything that only a debugger needs from optimised code.
pub fn host_flags(toolchain: &Toolchain) -> Vec<&'static str> {
    let mut flags =
        vec!["-fvisibility=protected", "-g", "-gz=none", "-fno-lto", "-fno-debug-types-section"];
    match toolchain.host.family {
        // The checksums of DWARF 5 draw a warning when Clang assembles in a step of its own.
        Family::Clang => flags.extend(["-fstandalone-debug", "-gdwarf-4"]),
        Family::Gcc => {
            flags.extend([
                "-gno-split-dwarf",
                "-fno-var-tracking",
                "-fno-var-tracking-assignments",
                "-gno-record-gcc-switches",
            ]);
            if toolchain.host.version.major >= 8 {
                flags.extend(["-gno-statement-frontiers", "-gno-column-info"]);
            }
        }
    }
    flags
}
