#!/bin/sh
# Builds one CudaProject for Cudapack.targets, which passes these variables.
: "${program:?}" "${project:?}" "${target_dir:?}" "${options=}"
set -e

# NuGet keeps no file modes: at best, the user who restored the package may run the program.
if [ ! -x "$program" ]; then
    copy=$target_dir/cargo-cudapack
    [ -x "$copy" ] || install -D "$program" "$copy"
    program=$copy
fi

# Options are split at spaces, and a `*` in one stays as it is.
set -f
# shellcheck disable=SC2086
library=$("$program" build "$project" --target-dir "$target_dir" --message-format msbuild $options)
set +f

# The output's place depends on the profile, and on whether the project is in a cargo workspace.
ln -sfn "${library%/runtimes/*}" "$target_dir/output"

# This copy keeps its date while the API stays the same, which spares the C# compiler.
set -- "$target_dir"/output/bindings/*.cs "$target_dir/Bindings.cs"
cmp -s "$@" || cp -p "$@"
