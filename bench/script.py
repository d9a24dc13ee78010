#!/usr/bin/env python3
"""Times `cargo build` of a crate whose build.rs uses cudapack, beside one that uses cc's CUDA mode.

Both are the Rust template around the example project's sources, with the same toolkit, flags,
architectures and cores. cc has its `parallel` feature, and nvcc's `--threads`. It always compiles
several files as relocatable code, and starts from nothing whenever the script runs.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from build import edits
from common import CUDAPACK, REPOSITORY, WORK, Event, cudapack, run, table
from measure import measure
from workloads import ARCHS, EXAMPLE

HOME = WORK / "script"
CORES = len(os.sched_getaffinity(0))
DEPENDENCY = f"cudapack = {{ path = {json.dumps(str(REPOSITORY / 'cudapack'))}, default-features = false }}"
CARGO_BUILD = ("cargo", "build", "--offline")

# It refers to the CUDA code, so that linking the program shows that nothing is missing.
MAIN = """
unsafe extern "C" { fn geo_polygon_area(); }
fn main() { println!("{:p}", geo_polygon_area as *const ()); }
"""
# With this variable set, a build compiles the dependencies and the script, and no CUDA.
SCRIPT = """
fn main() {{
    println!("cargo::rerun-if-env-changed=BENCH_IDLE");
    if std::env::var_os("BENCH_IDLE").is_none() {{ {} }}
}}
"""


@dataclass
class Crate:
    name: str
    env: dict[str, str]
    home: Path = HOME

    @property
    def root(self) -> Path:
        return self.home / self.name

    def lay_out(self) -> None:
        run([CUDAPACK, "new", self.root, "--template=rust", f"--name=with_{self.name}"])
        shutil.rmtree(self.root / "cuda")
        shutil.copy(REPOSITORY / "Cargo.lock", self.root)
        (self.root / "src/lib.rs").write_text("")

    def lay_out_example(self) -> None:
        self.lay_out()
        shutil.copytree(REPOSITORY / EXAMPLE.origin / "src", self.root / "cuda")
        shutil.copytree(REPOSITORY / EXAMPLE.origin / "include", self.root / "include")

    def set_up(self, dependency: str, script: str) -> None:
        manifest = self.root / "Cargo.toml"
        manifest.write_text(re.sub(r"(?m)^cudapack = .*", lambda _: dependency, manifest.read_text()) + "[workspace]\n")
        (self.root / "build.rs").write_text(SCRIPT.format(script))
        run(["cargo", "fetch"], self.root)

    def build(self, **more: str) -> float:
        return measure(CARGO_BUILD, self.root, {**self.env, "CARGO_TARGET_DIR": "target", **more}).wall

    def dependencies(self) -> int:
        lines = run(["cargo", "tree", "--offline", "--prefix=none", "--edges=normal,build"], self.root).splitlines()
        return len({tuple(line.split()[:2]) for line in lines[1:]})


def with_cudapack(archs: tuple[int, ...]) -> Crate:
    crate = Crate("cudapack", {"CUDAPACK_CACHE_DIR": str(HOME / "cache"), "CUDAARCHS": ",".join(map(str, archs))})
    crate.lay_out_example()
    crate.set_up(DEPENDENCY, f'cudapack::Build::new().include("include").std("{EXAMPLE.std}").compile();')
    return crate


def with_cc(archs: tuple[int, ...], toolchain: Event) -> Crate:
    crate = Crate("cc", {"NVCC": toolchain["nvcc"], "CXX": toolchain["host"]["cxx"]})
    crate.lay_out_example()
    flags = [*EXAMPLE.flags(archs), f"--threads={CORES}", "-Xfatbin=-compress-all"]
    flags += [f"-I{folder}" for folder in toolchain["include_dirs"]]
    sources = sorted(f"cuda/{file.name}" for file in (crate.root / "cuda").glob("*.cu"))
    # The machine's libstdc++ may be older than the host compiler's.
    libstdcxx = Path(run([crate.env["CXX"], "-print-file-name=libstdc++.a"]).strip())
    # Without `debug(false)`, cc would add -G in cargo's dev profile.
    crate.set_up(
        'cc = { version = "1", features = ["parallel"] }',
        f"""
        println!("cargo::rerun-if-changed=cuda\\ncargo::rerun-if-changed=include");
        println!("cargo::rustc-link-search=native={{}}", {json.dumps(str(libstdcxx.parent))});
        cc::Build::new().cuda(true).debug(false).opt_level(3).warnings(false)
            .flags({json.dumps(flags)}).files({json.dumps(sources)}).compile("geo");
        """,
    )
    return crate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", type=int, nargs="+", default=ARCHS)
    parser.add_argument("--rounds", type=int, default=3, help="the table has the medians")
    args = parser.parse_args()
    archs = tuple(sorted(args.arch))

    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir(parents=True)
    ours = with_cudapack(archs)
    toolchain = cudapack(["toolchain", "install"], ours.root, {})[-1]["toolchain"]
    crates = [ours, with_cc(archs, toolchain)]

    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for crate in crates:
        times["dependencies, once"][crate.name].append(crate.build(BENCH_IDLE="1"))
        # From here on there is CUDA code, and so a program can be linked.
        (crate.root / "src/lib.rs").unlink()
        (crate.root / "src/main.rs").write_text(MAIN)
    for turn in range(args.rounds):
        shutil.rmtree(HOME / "cache", ignore_errors=True)
        for crate in crates:
            for state in crate.root.glob("target/debug/build/with_*/out"):
                shutil.rmtree(state)
            (crate.root / "include/geo.h").touch()
            times["cold"][crate.name].append(crate.build())
            times["no-op"][crate.name].append(crate.build())
            file = crate.root / "cuda" / Path(EXAMPLE.edited[0]).name
            file.write_text(edits(EXAMPLE)["kernel edit"](file.read_text(), turn))
            times["one kernel edited"][crate.name].append(crate.build())

    rows: list[list[object]] = [["dependencies, crates", *(crate.dependencies() for crate in crates), ""]]
    for case, seconds in times.items():
        mine, theirs = (statistics.median(seconds[crate.name]) for crate in crates)
        rows.append([case, f"{mine:.2f} s", f"{theirs:.2f} s", f"{theirs / mine:.2f}x"])
    print(f"CUDA {toolchain['version']}, architectures {' '.join(map(str, archs))}, {CORES} cores\n")
    print(table(["", "cudapack", "cc", "cc / cudapack"], rows), end="")


if __name__ == "__main__":
    main()
