#!/usr/bin/env python3
"""Measures `pack`, `inspect` and library sizes beside the usual tools, and prints Markdown tables.

usage: [CUDAPACK=path/to/cargo-cudapack] bench/release.py [pack] [inspect] [size]

The first run downloads cuFFT, cuBLAS and two toolkits through cudapack's own installer.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from common import CUDAPACK, REPOSITORY, Event, cudapack, find_dotnet, isolate_dotnet, table

FFT = '#include <cufft.h>\nextern "C" int version(int* to) { return cufftGetVersion(to); }\n'
MINIMAL = '__global__ void fill(int* to) { *to = 1; }\nextern "C" void run(int* to) { fill<<<1, 1>>>(to); }\n'
CSPROJ = """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net8.0</TargetFramework><IncludeBuildOutput>false</IncludeBuildOutput>
  </PropertyGroup>
  <ItemGroup><None Include="../payload/*" Pack="true" PackagePath="runtimes/linux-x64/native" /></ItemGroup>
</Project>"""


@dataclass(order=True)
class Cost:
    seconds: float
    megabytes: float


def run(*command: object, cwd: Path) -> Cost:
    """Runs a command that must succeed. Memory is the peak of its largest process."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], cwd=cwd, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def best(runs: int, stale: Path, *command: object, cwd: Path) -> Cost:
    """The quickest of several runs, each without the folder `stale`, and the highest memory."""
    costs = []
    for _ in range(runs):
        shutil.rmtree(stale, ignore_errors=True)
        costs.append(run(*command, cwd=cwd))
    return Cost(min(costs).seconds, max(cost.megabytes for cost in costs))


def result(*args: str | Path, cwd: Path) -> Event:
    """What a cudapack command reports as its result."""
    event = cudapack(args, cwd, {})[-1]
    if event["reason"] == "error":
        sys.exit(f"{args} failed: {event}")
    return event


def project(folder: Path, cuda: str, source: str, settings: str = "") -> Path:
    folder.mkdir()
    (folder / "own.cu").write_text(source)
    (folder / "cudapack.toml").write_text(f'name = "own"\ncuda = "{cuda}"\nglibc = "2.17"\n{settings}')
    return folder


def pack(work: Path) -> None:
    root = project(work / "fft", "12.9", FFT, 'version = "1.0.0"\narch = "75"\n')
    result("pack", cwd=root)
    target = root / "target/cudapack"
    shutil.copytree(next(target.glob("release/runtimes/*/native")), work / "payload")
    payload = sum(file.stat().st_size for file in (work / "payload").iterdir())

    def sums() -> bytes:
        return (target / "dist/SHA256SUMS").read_bytes()

    single = best(1, target / "dist", CUDAPACK, "pack", "-j1", cwd=root)
    single_sums = sums()
    ours = best(3, target / "dist", CUDAPACK, "pack", cwd=root)
    if sums() != single_sums:
        sys.exit("-j1 gave other bytes")
    nupkg, tarball = (next(target.glob(f"dist/*.{kind}")).stat().st_size for kind in ("nupkg", "tar.gz"))
    cold = best(2, work / "target", CUDAPACK, "pack", "--prebuilt", "payload/libown.so", cwd=work)

    net = work / "net"
    net.mkdir()
    (net / "Own.csproj").write_text(CSPROJ)
    os.environ.update(isolate_dotnet(work))
    dotnet = find_dotnet()
    run(dotnet, "build", "-c", "Release", "--disable-build-servers", cwd=net)
    theirs = best(2, net / "out", dotnet, "pack", "--no-build", "--disable-build-servers", "-o", "out", cwd=net)
    tar = run("tar", "czf", "theirs.tar.gz", "payload", cwd=work)
    sizes = [next(net.glob("out/*.nupkg")).stat().st_size, (work / "theirs.tar.gz").stat().st_size]

    def row(name: str, cost: Cost, *archives: int | None) -> tuple[str, ...]:
        shown = [f"{size / 1e6:.1f} MB" if size else "" for size in archives]
        return (
            name,
            f"{cost.seconds:.2f} s",
            f"{cost.seconds / ours.seconds:.1f}x",
            f"{cost.megabytes:.0f} MB",
            *shown,
        )

    print(f"Packing {payload / 1e6:.0f} MB on {len(os.sched_getaffinity(0))} cores. cudapack writes both archives.\n")
    rows = [
        row("`cudapack pack`", ours, nupkg, tarball),
        row("`cudapack pack -j1` (the same bytes)", single, nupkg, tarball),
        row("`cudapack pack --prebuilt`, with copying and auditing", cold, None, None),
        row("`dotnet pack --no-build`", theirs, sizes[0], None),
        row("`tar czf`", tar, None, sizes[1]),
    ]
    print(table(("Command", "Time", "Relative", "Memory", ".nupkg", ".tar.gz"), rows))
    print(f"cudapack's sizes: {nupkg / sizes[0] - 1:+.1%} of dotnet's, {tarball / sizes[1] - 1:+.1%} of tar's.\n")


def inspect(work: Path) -> None:
    root = project(work / "blas", "13.0", MINIMAL, 'libs = ["cublas", "cufft"]\n')
    toolchain = result("toolchain", "install", cwd=root)["toolchain"]
    cuobjdump = Path(toolchain["nvcc"]).with_name("cuobjdump")
    rows = []
    for name in ("libcublasLt.so", "libcufft.so"):
        file = next(path for folder in toolchain["lib_dirs"] if (path := Path(folder, name)).exists())
        ours = min(run(CUDAPACK, "inspect", file, cwd=work) for _ in range(3))
        theirs = min(run(cuobjdump, "-lelf", "-lptx", file, cwd=work) for _ in range(2))
        rows.append((name, f"{file.stat().st_size / 1e6:.0f} MB", f"{ours.seconds:.3f} s", f"{theirs.seconds:.3f} s"))
    print(table(("Library", "Size", "`cudapack inspect`", "`cuobjdump -lelf -lptx`"), rows))


def smallest_by_nvcc(root: Path, built: Event, exports: list[str], *objects: str) -> Path:
    """The project's sources through nvcc, with every option that saves bytes at the same driver floor."""
    toolchain, targets = built["toolchain"], built["targets"]
    cubins, ptx = ([arch["number"] for arch in targets[kind]] for kind in ("cubins", "ptx"))
    (root / "exports.map").write_text("{ global: " + "".join(f"{name}; " for name in exports) + "local: *; };")
    flags = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in cubins]
    flags += [f"-gencode=arch=compute_{n},code=compute_{n}" for n in ptx]
    flags += ["-Xfatbin=-compress-all"] + ["--compress-mode=size"] * toolchain["version"].startswith("13")
    flags += ["-Xcompiler=-fPIC,-ffunction-sections,-fdata-sections,-static-libstdc++"]
    flags += ["-Xlinker=-s,--gc-sections,--as-needed,--exclude-libs=ALL,--version-script=exports.map"]
    sources = sorted(path.relative_to(root) for path in root.rglob("*.cu"))
    nvcc = (toolchain["nvcc"], "-ccbin", toolchain["host"]["cxx"], "-O3", "-t0", "-w", "-Iinclude", "-shared")
    run(*nvcc, *flags, *sources, *objects, "-o", "theirs.so", cwd=root)
    return root / "theirs.so"


def launch_runtime(root: Path, built: Event) -> list[str]:
    """What adds cudapack's launch runtime to a link, with an empty table of kernels and no guards."""
    (root / "table.c").write_text("char own_kernels[24], own_kernel_count[4], own_file_name[1], own_architectures[1];")
    cxx = (built["toolchain"]["host"]["cxx"], "-c", "-fPIC", "-fvisibility=hidden", "-w", "-DPREFIX=own_")
    run(*cxx, REPOSITORY / "templates/bindings/runtime.cpp", "-xc", "table.c", cwd=root)
    return ["runtime.o", "table.o", "-Xlinker=--wrap=__cudaRegisterVar,--wrap=__cudaRegisterFunction"]


def size(work: Path) -> None:
    rows = []
    for cuda in ("12.9", "13.0"):
        example = work / f"example-{cuda}"
        shutil.copytree(REPOSITORY / "example-project", example, ignore=shutil.ignore_patterns("target", "*.lock"))
        manifest = example / "cudapack.toml"
        manifest.write_text(f'cuda = "{cuda}"\n{manifest.read_text()}')
        for name, root in (("One kernel", project(work / cuda, cuda, MINIMAL)), ("example-project", example)):
            built = result("build", cwd=root)
            ours = result("inspect", built["library"], cwd=root)["sets"][0]["libraries"][0]
            api = [symbol for symbol in ours["exports"] if "_cudapack_" not in symbol]
            theirs = result("inspect", smallest_by_nvcc(root, built, api), cwd=root)["sets"][0]["libraries"][0]
            with_runtime = smallest_by_nvcc(root, built, [*api, "own_*"], *launch_runtime(root, built)).stat().st_size
            code = [sum(image["bytes"] for image in library["images"]) for library in (ours, theirs)]
            numbers = (ours["size"], theirs["size"], with_runtime, *code)
            rows.append((name, cuda, *(f"{number:,}" for number in numbers)))
    print("Bytes, for the default architectures.\n")
    header = ("Sources", "CUDA", "cudapack", "nvcc", "nvcc with the runtime", "GPU code: cudapack", "GPU code: nvcc")
    print(table(header, rows))


def main() -> None:
    parts: dict[str, Callable[[Path], None]] = {"pack": pack, "inspect": inspect, "size": size}
    if not set(sys.argv[1:]) <= parts.keys():
        sys.exit(__doc__)
    for name in ("CARGO_TARGET_DIR", "CUDAARCHS"):
        os.environ.pop(name, None)
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as work:
            parts[name](Path(work))


if __name__ == "__main__":
    main()
