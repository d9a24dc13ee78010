# shellcheck shell=bash
# What the cases' scripts share. `prepare` runs in a copy of its folder and fills $OUT; `check` runs there.

unset BASH_ENV CARGO_TARGET_DIR
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
SKIPPED=77

skip() {
    echo "$1"
    exit "$SKIPPED"
}

fail() {
    echo "$1"
    exit 1
}

# Runs a program that must find its libraries by itself. Only a folder with the driver stays on the path.
unaided() {
    local folder kept=''
    if ! PATH=$PATH:/sbin ldconfig -p | grep libcuda.so.1 >/dev/null; then
        for folder in ${LD_LIBRARY_PATH:+${LD_LIBRARY_PATH//:/ }}; do
            if [[ -e $folder/libcuda.so.1 ]]; then kept=$folder && break; fi
        done
    fi
    env -u LD_LIBRARY_PATH ${kept:+"LD_LIBRARY_PATH=$kept"} "$@"
}

find_dotnet() {
    local home=${CUDAPACK_HOME:-${XDG_DATA_HOME:-${HOME:-}/.local/share}/cudapack} candidate
    for candidate in "${DOTNET:-}" "${DOTNET_ROOT:-}/dotnet" dotnet "$home"/toolchains/dotnet-*/lib/dotnet/dotnet; do
        if command -v "$candidate"; then return; fi
    done
    echo "dotnet was not found; set DOTNET" >&2
    return 1
}

# on_dotnet DLL: runs a .NET program.
on_dotnet() {
    local dotnet
    dotnet=$(find_dotnet)
    unaided "$dotnet" "$@"
}

# need_dotnet: skips the case on a machine without .NET.
need_dotnet() {
    find_dotnet >/dev/null || skip "this case needs the .NET runtime"
}

# build PROJECT [OPTION...]: builds it, and copies its library to $OUT and its bindings to ./bindings.
build() {
    "$CUDAPACK" build "$@"
    mkdir -p bindings
    cp "$1"/target/cudapack/release/runtimes/*/native/* "$OUT"
    cp "$1"/target/cudapack/release/bindings/* bindings
}

# c_program SOURCE NAME [OPTION...]: compiles a program that finds its libraries beside itself.
c_program() {
    # shellcheck disable=SC2016 # The loader expands it.
    cc -std=c99 -O1 -Wall -Wextra -Werror -Ibindings "$1" -o "$OUT/$2" -L"$OUT" '-Wl,-rpath,$ORIGIN' "${@:3}"
}

# dotnet_program FOLDER NAME: builds the C# project in FOLDER into $OUT/NAME.
dotnet_program() {
    "$(find_dotnet)" build "$1" -c Release --disable-build-servers -o "$OUT/$2"
}

# package_program SOURCE NAME PROJECT...: packs the projects, and builds a program that uses the packages.
package_program() {
    local project
    mkdir -p "app-$2/feed"
    for project in "${@:3}"; do
        "$CUDAPACK" pack "$project"
        cp "$project"/target/cudapack/dist/*.nupkg "app-$2/feed"
    done
    cp "$1" "$CASES/App.csproj" "app-$2"
    dotnet_program "app-$2" "$2"
}

# mono_program NAME SOURCE...: compiles $OUT/NAME.exe with mcs, and puts a Mono that can run it in the kit.
mono_program() {
    mcs -warnaserror -optimize -out:"$OUT/$1.exe" "${@:2}"
    echo 'class Host { static int Main(string[] args) => System.AppDomain.CurrentDomain.ExecuteAssembly(args[0]); }' >host.cs
    echo '<configuration><dllmap dll="System.Native" target="libmono-native.so.0"/></configuration>' >host.config
    mcs host.cs
    # Mono's own library comes after those that it needs, other than glibc's.
    local libraries
    mapfile -t libraries < <(ldd /usr/lib/libmono-native.so | awk '/=>/ && !/lib(c|m|resolv)\./ { print $3 "\n--library" }' | tac)
    mkbundle --simple --nodeps --no-machine-config --config host.config --i18n none -L /usr/lib/mono/4.5 "${libraries[@]}" \
        --library /usr/lib/libmono-native.so -o "$OUT/../mono" host.exe /usr/lib/mono/4.5/{mscorlib,System.Core}.dll
}

# on_mono EXE: runs a program that mono_program made.
on_mono() {
    unaided MONO_CFG_DIR=. ../mono "$1"
}
