"""The ways of building a workload, each at its best settings."""

from __future__ import annotations

import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from common import CUDAPACK, Command, Event, run
from workloads import ARCHS, OUTSIDE, Workload

CORES = len(os.sched_getaffinity(0))


class Builder(ABC):
    """Builds its own copies of the project in `home/original`."""

    has_cache = False

    def __init__(self, name: str, workload: Workload, home: Path, built: Event) -> None:
        self.name, self.workload, self.original = name, workload, home / "original"
        self.home = home / name.replace(" ", "")
        self.root, self.cache, self.copies = self.home, self.home / "cache", 0
        self.env: dict[str, str] = {}
        toolchain = built["toolchain"]
        self.nvcc, self.cxx = toolchain["nvcc"], toolchain["host"]["cxx"]
        self.toolchain_flags = [f"-I{folder}" for folder in toolchain["include_dirs"]]
        # The fat binary is compressed as cudapack compresses it.
        self.toolchain_flags += [
            "-Xfatbin=-compress-all",
            *(["--compress-mode=size"] if toolchain["version"] >= "13" else []),
        ]

    def check_out(self, keep_cache: bool) -> None:
        """Moves on to a new copy of the project, in a folder of its own."""
        if not keep_cache:
            self.stop()
            shutil.rmtree(self.cache, ignore_errors=True)
        self.copies += 1
        self.root = shutil.copytree(self.original, self.home / f"copy{self.copies}")

    @abstractmethod
    def command(self) -> Command:
        """What is timed."""

    def stop(self) -> None:  # noqa: B027
        """Ends any server."""


class Cudapack(Builder):
    COMMAND: Command = (CUDAPACK, "build")
    has_cache = True

    def __init__(self, workload: Workload, home: Path, built: Event) -> None:
        super().__init__("cudapack", workload, home, built)
        self.env = {"CUDAPACK_CACHE_DIR": str(self.cache)}

    def command(self) -> Command:
        return self.COMMAND


class NvccLine(Builder):
    def __init__(self, workload: Workload, home: Path, built: Event) -> None:
        super().__init__("nvcc -t", workload, home, built)

    def command(self) -> Command:
        flags = [*self.workload.flags(ARCHS), *self.toolchain_flags, "-shared", "-Xcompiler=-static-libstdc++"]
        flags += [f"-Xlinker={flag.removeprefix('-Wl,')}" for flag in self.workload.link_flags]
        sources = [*self.workload.sources(self.root), OUTSIDE]
        return [self.nvcc, "-ccbin", self.cxx, f"-t{CORES}", *flags, *sources, "-o", "libbench.so"]


class CMake(Builder):
    """Configuring is never timed."""

    def __init__(self, workload: Workload, home: Path, built: Event, launcher: str) -> None:
        super().__init__(launcher or "CMake", workload, home, built)
        self.launcher = launcher
        self.has_cache = bool(launcher)

    def check_out(self, keep_cache: bool) -> None:
        super().check_out(keep_cache)
        self.env = {
            "CCACHE_DIR": str(self.cache),
            "CCACHE_BASEDIR": str(self.root),
            "CCACHE_NOHASHDIR": "1",
            # Without these two, no source that mentions `__TIME__` is ever found in the cache.
            "CCACHE_SLOPPINESS": "time_macros",
            "SOURCE_DATE_EPOCH": "315532800",
            "SCCACHE_DIR": str(self.cache),
            "SCCACHE_SERVER_UDS": str(self.home / "socket"),
            "SCCACHE_IDLE_TIMEOUT": "0",
        }
        flags = [f"-I{self.root / flag[2:]}" if flag[:2] == "-I" else flag for flag in self.workload.flags(ARCHS)]
        options = ";".join([f"--threads={CORES}", *flags, *self.toolchain_flags])
        (self.root / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.24)
            set(CMAKE_CUDA_ARCHITECTURES OFF)
            project(bench C CUDA)
            add_library(bench SHARED {" ".join(self.workload.sources(self.root))} {OUTSIDE})
            target_compile_options(bench PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:{options}>")
            target_link_options(bench PRIVATE -static-libstdc++ {" ".join(self.workload.link_flags)})
        """)
        settings = {"COMPILER": self.nvcc, "HOST_COMPILER": self.cxx, "COMPILER_LAUNCHER": self.launcher}
        run(["cmake", "-GNinja", "-Bbuild", *(f"-DCMAKE_CUDA_{k}={v}" for k, v in settings.items())], self.root)
        if self.launcher == "sccache" and not keep_cache:
            run(["sccache", "--start-server"], env=self.env)

    def command(self) -> Command:
        return ["ninja", "-Cbuild", f"-j{CORES}"]

    def stop(self) -> None:
        if self.launcher == "sccache" and self.env:
            subprocess.run(
                ["sccache", "--stop-server"], env={**os.environ, **self.env}, capture_output=True, check=False
            )
