#!/usr/bin/env python3
"""Times builds in and out of a container, and prints a Markdown table."""

import argparse
import shutil
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from common import CUDAPACK, IMAGE, run, table
from measure import measure
from workloads import ARCHS, TIMED, Workload, build_complete


def compare(workload: Workload, image: str, runs: int) -> list[list[str]]:
    host = [str(CUDAPACK), "build", "--locked"]
    times: dict[tuple[str, int], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        root, env = Path(folder, "project"), {"CUDAPACK_CACHE_DIR": f"{folder}/cache"}
        workload.lay_out(root, "12.9", ARCHS)
        build_complete(root, ["--arch=75"], env)
        run([CUDAPACK, "toolchain", "lock"], root, env)
        # In turns, so that a slow minute counts against both.
        for side, command in [*enumerate((host, [*host, f"--container={image}"]))] * runs:
            for stale in (Path(folder, "cache"), root / "target"):
                shutil.rmtree(stale)
            for case in ("cold", "no-op"):
                times[case, side].append(measure(command, root, env).wall)
    rows = []
    for case in ("cold", "no-op"):
        outside, inside = (statistics.median(times[case, side]) for side in (0, 1))
        added = f"{inside / outside - 1:+.0%}" if case == "cold" else ""
        rows.append([f"{workload.name}, {case}", f"{outside:.2f} s", f"{inside:.2f} s", added])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["example", "candle"])
    parser.add_argument("--image", default=IMAGE, help="`cargo test container` makes the default")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    rows = [row for load in TIMED if load.name in args.workloads for row in compare(load, args.image, args.runs)]
    print(table([f"Median of {args.runs}", "Host", "Container", "Added"], rows))


if __name__ == "__main__":
    main()
