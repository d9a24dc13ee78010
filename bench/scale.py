#!/usr/bin/env python3
"""Times each command through each interface at two sizes, ten times apart, and prints a Markdown table.

Memory is the peak of cudapack's own process, which under cargo is the build script. The command line
and the container start with empty caches. build.rs and MSBuild start with the one that the command
line filled, and their times include rustc's or csc's over the bindings. `verify` includes installing
the toolchain anew. Everything is built for one architecture, and measured once.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import resource
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from common import CUDAPACK, IMAGE, WORK, Command, find_dotnet, isolate_dotnet, run, table
from measure import measure, megabytes
from script import CARGO_BUILD, DEPENDENCY, Crate

HOME = WORK / "scale"
SETTINGS = {"name": "wide", "version": "1.0.0", "sources": ["cuda"], "cuda": "12.9", "glibc": "2.17", "arch": "86"}
# What cudapack's process is called: by itself, as a build script, and in a container.
PROCESSES = (CUDAPACK.name[:15], "cargo-cudapack", "build-script-", "ld-linux", "ld.so")


def write_module(folder: Path, number: int, suffix: str, exports: int) -> None:
    """A source with its own header, which has a struct and a constant for every ten exports."""
    header, source = ["#pragma once"], [f'#include "part{number}.h"']
    for index in range(exports):
        name, group = f"{number}_{index}", f"{number}_{index // 10}"
        if index % 10 == 0:
            header.append(f"#define LIMIT_{group} {index}\ntypedef struct {{ int count; float scale; }} plan_{group};")
        if suffix == "cu":
            prototype = f"__global__ void kernel_{name}(plan_{group} plan, float* values)"
            body = f"values[threadIdx.x] *= plan.scale + {index};"
        else:
            prototype = 'extern "C" ' * (suffix == "cpp") + f"int function_{name}(plan_{group} plan, const int* values)"
            body = f"return values[plan.count] + {index};"
        header.append(f"/// Does step {index} of part {number}.\n{prototype};")
        source.append(f"{prototype} {{ {body} }}")
    (folder / f"part{number}.h").write_text("\n".join([*header, ""]))
    (folder / f"part{number}.{suffix}").write_text("\n".join([*source, ""]))


def suffix(number: int) -> str:
    """One source in ten is CUDA, starting with the first, and the rest are C and C++."""
    return "cu" if number % 10 == 0 else ("c", "cpp")[number % 2]


def many_sources(folder: Path, count: int) -> list[str]:
    for number in range(count):
        write_module(folder, number, suffix(number), 1)
    return []


def many_exports(folder: Path, count: int) -> list[str]:
    for number in range(10):
        write_module(folder, number, suffix(number), count // 10)
    return []


def large_bundle(folder: Path, size: int) -> list[str]:
    """One dependency, padded to `size` MB with bytes that compress about as well as cuFFT's."""
    write_module(folder, 0, "cu", 1)
    (folder / "use.c").write_text("int heavy(void);\nint use(void) { return heavy(); }\n")
    with tempfile.NamedTemporaryFile("w", suffix=".c") as source:
        print("int heavy(void) { return 1; }", file=source, flush=True)
        run(["cc", "-shared", "-nostdlib", "-Wl,-soname=libheavy.so", source.name, "-o", "vendor/libheavy.so"], folder)
    generator = random.Random(0)
    megabyte = b"".join(generator.randbytes(700) + bytes(300) for _ in range(1000))
    with (folder / "vendor/libheavy.so").open("ab") as library:
        library.writelines([megabyte] * size)
    return ["heavy"]


class Part(NamedTuple):
    # Fills a folder for a size, and returns the libraries to link.
    write: Callable[[Path, int], list[str]]
    small: int
    unit: str


PARTS = {
    "sources": Part(many_sources, 100, "sources"),
    "exports": Part(many_exports, 500, "exports"),
    "bundle": Part(large_bundle, 200, "MB bundled"),
}

# A row's name, and a command with the folder to run it in.
Steps = Iterator[tuple[str, Command, Path]]


def builds(first: str, command: Command, root: Path, factor: int) -> Steps:
    """Each interface edits in a `factor` of its own, so that none finds another's result in the cache."""
    yield first, command, root
    yield "build, no-op", command, root
    source = root / "cuda/part0.cu"
    original = source.read_text()
    source.write_text(original.replace("plan.scale +", f"plan.scale * {factor} +", 1))
    yield "build, one kernel edited", command, root
    source.write_text(original)


def command_line(root: Path, args: argparse.Namespace) -> Steps:
    yield from builds("build, cold", [CUDAPACK, "build"], root, 3)
    # `pack` is not to pay for undoing the edit.
    run([CUDAPACK, "build"], root)
    yield "pack", [CUDAPACK, "pack"], root
    package = next(root.glob("target/cudapack/dist/*.nupkg"))
    yield "inspect the package", [CUDAPACK, "inspect", "--all", package], root
    if args.verify:
        yield "verify the package", [CUDAPACK, "verify", "--against", package], root
    yield "clean", [CUDAPACK, "clean"], root


def build_script(root: Path, _: argparse.Namespace) -> Steps:
    crate = Crate("scale", {}, HOME / "run")
    shutil.rmtree(crate.root, ignore_errors=True)
    crate.lay_out()
    crate.set_up(DEPENDENCY, "cudapack::Build::new().compile();")
    manifest, table_name = crate.root / "Cargo.toml", "[package.metadata.cudapack]\n"
    settings = table_name + (root / "cudapack.toml").read_text()
    manifest.write_text(re.sub(rf"{re.escape(table_name)}(.+\n)+", settings, manifest.read_text()))
    (root / "cuda").rename(crate.root / "cuda")
    # Compiling cudapack itself takes a minute, so that is kept for later runs.
    build = [*CARGO_BUILD, f"--target-dir={HOME / 'cargo'}"]
    run(build, crate.root, {"BENCH_IDLE": "1"})
    (crate.root / "src/lib.rs").write_text('include!(concat!(env!("OUT_DIR"), "/wide.rs"));\n')
    yield from builds("build, first", build, crate.root, 5)
    (crate.root / "cuda").rename(root / "cuda")
    run(["cargo", "clean", "--offline", "--package=with_scale", build[-1]], crate.root)


def msbuild(root: Path, _: argparse.Namespace) -> Steps:
    dotnet, app = find_dotnet(), ["App", "--disable-build-servers"]
    run([dotnet, "restore", *app], root)
    yield from builds("build, first", [dotnet, "build", "--no-restore", *app], root, 7)
    yield "clean", [dotnet, "clean", *app], root


def container(root: Path, args: argparse.Namespace) -> Steps:
    inside = f"--container={args.image}"
    yield from builds("build, cold", [CUDAPACK, "build", inside], root, 9)
    run([CUDAPACK, "build", inside], root)
    yield "pack", [CUDAPACK, "pack", inside], root


INTERFACES = {"cli": command_line, "build.rs": build_script, "msbuild": msbuild, "container": container}


def lay_out(root: Path, part: Part, size: int) -> None:
    """The C# template, around generated sources."""
    run([CUDAPACK, "new", root])
    shutil.rmtree(root / "cuda")
    (root / "cuda/vendor").mkdir(parents=True)
    settings = {**SETTINGS, "lib-dirs": ["cuda/vendor"], "libs": part.write(root / "cuda", size)}
    (root / "cudapack.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    (root / "App/Program.cs").write_text("Console.WriteLine(Wide.Gpu.Count);\n")
    run([CUDAPACK, "toolchain", "install", "--dotnet"], root)


class Sample(NamedTuple):
    seconds: float
    memory: float


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def sample(command: Command, cwd: Path, by_cpu: bool) -> Sample:
    """Runs a command, and watches for cudapack among the processes that start meanwhile."""
    older, done, peaks = set(os.listdir("/proc")), threading.Event(), [0.0]

    def watch() -> None:
        start = time.perf_counter()
        # Often at first, since some commands take milliseconds.
        while not done.wait(min(0.05, (time.perf_counter() - start) / 100)):
            for pid in set(os.listdir("/proc")) - older:
                with suppress(OSError):
                    is_cudapack = Path(f"/proc/{pid}/comm").read_text().startswith(PROCESSES)
                    if is_cudapack and Path(f"/proc/{pid}/cwd").readlink().is_relative_to(HOME):
                        peaks.append(megabytes(f"/proc/{pid}/status", "VmHWM"))

    threading.Thread(target=watch, daemon=True).start()
    before = cpu_seconds()
    wall = measure(command, cwd, {}).wall
    done.set()
    return Sample(cpu_seconds() - before if by_cpu else wall, max(peaks))


def time_project(part: Part, size: int, args: argparse.Namespace) -> dict[tuple[str, str], Sample]:
    work, samples = HOME / "run", {}
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    os.environ.update(isolate_dotnet(work), CUDAPACK_CACHE_DIR=str(work / "cache"))
    lay_out(work / "wide", part, size)
    for interface in (name for name in INTERFACES if name == "cli" or name in args.through):
        for name, command, cwd in INTERFACES[interface](work / "wide", args):
            samples[interface, name] = seconds, memory = sample(command, cwd, args.cpu)
            print(f"{size} {part.unit}, {interface}, {name}: {seconds:.2f} s, {memory:.0f} MB", file=sys.stderr)
    shutil.rmtree(work)
    return samples


def compare(small: float, large: float, digits: int) -> list[str]:
    """A figure of 0 is one that was not seen: cargo, for one, does not run cudapack for a no-op."""
    cells = [f"{value:.{digits}f}" if value else "" for value in (small, large)]
    return [*cells, f"{large / small:.1f}x" if small and large else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", nargs="+", choices=PARTS, default=PARTS)
    others = list(INTERFACES)[1:]
    parser.add_argument("--through", nargs="*", choices=others, default=others, help="besides the command line")
    parser.add_argument("--verify", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--image", default=IMAGE, help="`cargo test container` makes the default")
    parser.add_argument("--cpu", action="store_true", help="give CPU time, for a busy machine; a container's is missed")
    args = parser.parse_args()
    for name in ("CARGO_TARGET_DIR", "CUDAARCHS"):
        os.environ.pop(name, None)

    for part in (PARTS[name] for name in args.part):
        sizes = (part.small, 10 * part.small)
        small, large = (time_project(part, size, args) for size in sizes)
        rows = [
            [*row, *compare(first.seconds, large[row].seconds, 3), *compare(first.memory, large[row].memory, 0)]
            for row, first in small.items()
        ]
        times, memory = ([f"{unit}, {size:,}" for size in sizes] for unit in ("CPU s" if args.cpu else "s", "MB"))
        print(f"{sizes[0]:,} and {sizes[1]:,} {part.unit}\n")
        print(table(["Interface", "Command", *times, "Growth", *memory, "Growth"], rows), flush=True)


if __name__ == "__main__":
    main()
