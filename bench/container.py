#!/usr/bin/env python3
"""Times builds of the example in and out of a container, and prints a Markdown table."""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import CUDAPACK, REPOSITORY


def build(command: list[str], project: Path, cold: bool) -> float:
    """The seconds that one build takes. A cold one starts with no cache and no output."""
    cache = project.parent / "cache"
    if cold:
        for folder in (cache, project / "target"):
            shutil.rmtree(folder, ignore_errors=True)
    env = os.environ | {"CUDAPACK_CACHE_DIR": str(cache), "CARGO_TARGET_DIR": "target"}
    start = time.perf_counter()
    subprocess.run(command, cwd=project, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", default="cudapack-test-centos7", help="`cargo test container` makes the default")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    program = str(CUDAPACK)
    host = [program, "build", "--quiet", "--locked"]
    commands = (host, [*host, f"--container={args.image}"])
    times: dict[str, list[list[float]]] = {"Cold": [[], []], "No-op": [[], []]}
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "geo")
        generated = shutil.ignore_patterns("target", "bin", "obj")
        shutil.copytree(REPOSITORY / "example-project", project, ignore=generated)
        lock = [program, "toolchain", "lock", "--quiet"]
        subprocess.run(lock, cwd=project, check=True, stdout=subprocess.DEVNULL)
        # In turns, so that a slow minute counts against both.
        for _ in range(args.runs):
            for side, command in enumerate(commands):
                times["Cold"][side].append(build(command, project, cold=True))
                times["No-op"][side].append(build(command, project, cold=False))

    print(f"| Build, median of {args.runs} | Host | Container | Added |\n|---|---|---|---|")
    for name, sides in times.items():
        outside, inside = map(statistics.median, sides)
        share = f" ({inside / outside - 1:.0%})" if name == "Cold" else ""
        print(f"| {name} | {outside:.2f} s | {inside:.2f} s | {inside - outside:.2f} s{share} |")


if __name__ == "__main__":
    main()
