#!/bin/sh
# Builds one CudaProject for Cudapack.targets, which passes these variables.
: "${program:?}" "${project:?}" "${target_dir:?}" "${options=}"
# Options are split at spaces, and a `*` in one stays as it is.
set -ef

# NuGet keeps no file modes: at best, the user who restored the package may run the program.
if [ ! -x "$program" ]; then
    copy=$target_dir/cargo-cudapack
    [ -x "$copy" ] || install -D "$program" "$copy"
    program=$copy
fi
# shellcheck disable=SC2086
exec "$program" build "$project" --target-dir "$target_dir" --message-format msbuild $options
