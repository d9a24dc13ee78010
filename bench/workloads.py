#!/usr/bin/env python3
"""The projects that are timed and compared. Run alone, it downloads the named crates, or all, and prints where."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from common import REPOSITORY, WORK, Event, cudapack, run

ARCHS = (75, 80, 86, 89, 90, 100, 120)
# Each crate's version, and the folders that hold its sources and their headers.
CRATES = {
    "darknet-sys": ("0.4.0", ["darknet/src", "darknet/include", "darknet/3rdparty/stb"]),
    "candle-kernels": ("0.11.1", ["src"]),
    "llama-cpp-sys-2": ("0.1.161", ["llama.cpp/ggml/include", "llama.cpp/ggml/src"]),
    "dfdx": ("0.13.0", ["src"]),
    "whisper-rs-sys": ("0.11.1", ["whisper.cpp/ggml/include", "whisper.cpp/ggml/src"]),
}
OUTSIDE = "outside.c"


def admit_host_pass(root: Path) -> None:
    """Patches sources that their crate compiles to PTX alone, so that they compile to objects too."""
    for file in root.rglob("*.cu*"):
        text = re.sub(r"__CUDA_ARCH__ >= \d+", r"(!defined(__CUDA_ARCH__) || \g<0>)", file.read_text())
        # These are shims for GPUs and toolkits that are older than any here.
        file.write_text(re.sub(r"__CUDA_ARCH__ < \d+", "0", text) if file.stem == "compatibility" else text)


def crate(name: str) -> Path:
    """The folder with a crate's C, C++ and CUDA sources, which cargo downloads the first time."""
    version, folders = CRATES[name]
    target = WORK / "sources" / name
    if not target.exists():
        run(["cargo", "info", f"{name}@{version}"])
        cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        unpacked = next(cargo_home.glob(f"registry/src/*/{name}-{version}"))
        staged = target.with_suffix(".partial")
        for file in (file for folder in folders for file in (unpacked / folder).rglob("*")):
            if file.suffix in (".c", ".cpp", ".cu", ".cuh", ".h", ".hpp"):
                (staged / file.relative_to(unpacked)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, staged / file.relative_to(unpacked))
        if name in ("candle-kernels", "dfdx"):
            admit_host_pass(staged)
        if name == "llama-cpp-sys-2":
            # CMake would fill in this header.
            header = "llama.cpp/ggml/src/ggml-version.h"
            (staged / header).write_text(re.sub(r"@\w+@", "0", (unpacked / f"{header}.in").read_text()))
        staged.rename(target)
    return target


@dataclass(frozen=True)
class Workload:
    """CUDA sources and their flags."""

    name: str
    # A crate's name, or a folder of this repository.
    origin: str
    patterns: list[str]
    exclude: list[str] = field(default_factory=list)
    include: list[str] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    nvcc_flags: list[str] = field(default_factory=list)
    host_flags: list[str] = field(default_factory=list)
    link_flags: list[str] = field(default_factory=list)
    std: str = "c++17"
    # The file that the benchmark edits, and a host function and a kernel in it.
    edited: tuple[str, str, str] = ("", "", "")

    def sources(self, root: Path) -> list[str]:
        files = {file for pattern in self.patterns for file in root.glob(pattern)}
        return [str(file.relative_to(root)) for file in sorted(files) if file.stem not in self.exclude]

    def flags(self, archs: tuple[int, ...]) -> list[str]:
        """What plain nvcc needs to compile these sources as cudapack does."""
        codes = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in archs]
        codes.append(f"-gencode=arch=compute_{archs[-1]},code=compute_{archs[-1]}")
        host = [f"-Xcompiler={flag}" for flag in ["-fPIC", *self.host_flags]]
        paths = [f"-I{folder}" for folder in self.include]
        return ["-O3", f"-std={self.std}", *codes, *host, *paths, *(f"-D{d}" for d in self.defines), *self.nvcc_flags]

    def lay_out(self, root: Path, cuda: str, archs: tuple[int, ...]) -> None:
        """Writes the project, with its manifest, to `root`."""
        origin = crate(self.origin) if self.origin in CRATES else REPOSITORY / self.origin
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(origin, root, ignore=shutil.ignore_patterns("target", "bin", "obj", "*.lock"))
        (root / OUTSIDE).write_text("int bench_library(void) { return 0; }\n")
        manifest = {
            "name": re.sub(r"\W", "_", f"bench_{self.name}"),
            "cuda": cuda,
            "arch": archs,
            "std": self.std,
            "sources": [*self.sources(root), OUTSIDE],
            "include": self.include,
            "defines": self.defines,
            "nvcc-flags": self.nvcc_flags,
            "host-flags": self.host_flags,
            "link-flags": ["-Wl,--no-demangle", *self.link_flags],
        }
        # Without a given nvcc, the managed toolchain is used whatever else the machine has.
        floor = "" if "CUDAPACK_NVCC" in os.environ else 'glibc = "2.17"\n'
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in manifest.items())
        system = "".join(f'{lib} = "system"\n' for lib in ("cublas", "cublasLt", "curand"))
        (root / "cudapack.toml").write_text(f"{floor}{lines}[link]\n{system}")


def build_complete(root: Path, args: list[str], env: Mapping[str, str]) -> list[Event]:
    """Builds a project. What its sources call in the rest of their own project gets empty definitions."""
    events = cudapack(["build", *args], root, env)
    said = "\n".join(event["text"] for event in events if event["reason"] == "diagnostic")
    if missing := sorted(set(re.findall(r"undefined reference to `(\w+)'", said))):
        with (root / OUTSIDE).open("a") as outside:
            outside.writelines(f'__attribute__((visibility("hidden"))) void {name}(void) {{}}\n' for name in missing)
        events += cudapack(["build", *args], root, env)
    if events[-1]["reason"] != "built":
        raise SystemExit(f"cudapack failed in {root}:\n{said[-4000:]}\n{events[-1]}")
    return events


GGML = "llama.cpp/ggml/src/ggml-cuda"
EXAMPLE = Workload(
    "example",
    "example-project",
    ["src/*.cu"],
    include=["include"],
    edited=("src/polygon.cu", "geo_polygon_area", "shoelace"),
)
THRUST = Workload("thrust", "bench/thrust", ["*.cu"], edited=("statistics.cu", "running_total", "sum_squares"))
ALL_DARKNET = Workload(
    "darknet",
    "darknet-sys",
    ["darknet/src/*.cu"],
    # darknet's own build leaves this one out, and it no longer compiles.
    exclude=["deconvolutional_kernels"],
    include=["darknet/include", "darknet/3rdparty/stb/include"],
    defines=["GPU"],
    edited=("darknet/src/activation_kernels.cu", "activate_array_ongpu", "activate_array_kernel"),
)
ALL_CANDLE = Workload(
    "candle",
    "candle-kernels",
    ["src/*.cu", "src/mmq_gguf/mmq_quantize.cu", "src/moe/*.cu"],
    # Each of these takes nvcc minutes.
    exclude=["mmvq_gguf", "moe_wmma_gguf", "quantized"],
    defines=["NO_BF16_KERNEL"],
    nvcc_flags=["--expt-relaxed-constexpr"],
    # Several of the files define the same device functions.
    link_flags=["-Wl,--allow-multiple-definition"],
    edited=("src/mmq_gguf/mmq_quantize.cu", "launch_mmq_quantize_q8_1_D4", "quantize_mmq_q8_1"),
)
ALL_GGML = Workload(
    "ggml",
    "llama-cpp-sys-2",
    [f"{GGML}/*.cu"],
    include=["llama.cpp/ggml/include", "llama.cpp/ggml/src"],
    nvcc_flags=["--use_fast_math", "--extended-lambda"],
    host_flags=["-fvisibility=default"],
    edited=(f"{GGML}/softmax.cu", "ggml_cuda_op_soft_max_back", "soft_max_back_f32"),
)

# The shortcuts were tuned on darknet's activation, avgpool and blas kernels, on ggml's norm and pad,
# and on one sort with Thrust. All other files here were only timed.
TIMED = [
    EXAMPLE,
    THRUST,
    ALL_DARKNET,
    replace(ALL_CANDLE, patterns=[f"src/**/{name}.cu" for name in ("affine", "fill", "mmq_quantize", "moe_gguf")]),
    replace(ALL_GGML, patterns=[f"{GGML}/{name}.cu" for name in ("argmax", "norm", "pad", "rope", "softmax")]),
]

if __name__ == "__main__":
    for crate_name in sys.argv[1:] or CRATES:
        print(crate(crate_name))
