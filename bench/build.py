#!/usr/bin/env python3
"""Times cudapack's builds beside CMake with Ninja (alone, with ccache, with sccache) and one nvcc line.

All get the same toolkit, flags, architectures and cores, and take turns. It needs cmake, ninja and,
unless only cold builds are timed, ccache or sccache on the path.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import re
import shutil
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import chart
from builders import Builder, CMake, Cudapack, NvccLine
from common import WORK, table
from measure import Cost, measure
from workloads import ARCHS, EXAMPLE, TIMED, Workload, build_complete

# The costs of each builder, by workload and case.
Results = dict[tuple[str, str], dict[str, list[Cost]]]
# Gives a file's new text, from its text and the round.
Edit = Callable[[str, int], str]


def insert(text: str, function: str, statement: str) -> str:
    """Adds a line at the start of a function's body."""
    start = re.search(rf"\b{function}\s*\([^;{{]*\{{", text)
    if start is None:
        raise SystemExit(f"there is no function {function} to edit")
    return f"{text[: start.end()]}\n{statement}{text[start.end() :]}"


def edits(workload: Workload) -> dict[str, Edit]:
    _, host, kernel = workload.edited
    return {
        "host edit": lambda text, n: insert(text, host, f"static volatile int calls{n}; calls{n} = calls{n} + 1;"),
        "kernel edit": lambda text, n: insert(text, kernel, f"if (blockIdx.x == {100000 + n}) return;"),
        "comment reworded": lambda text, n: re.sub(r"(?m)// .*[^\\\n]$", rf"\g<0> ({n})", text, count=1),
        "comment line added": lambda text, n: f"// Note {n}.\n{text}",
    }


def time_workload(workload: Workload, args: argparse.Namespace, results: Results) -> None:
    home = WORK / "timed" / workload.name
    shutil.rmtree(home, ignore_errors=True)
    workload.lay_out(home / "original", args.cuda, ARCHS)
    built = build_complete(home / "original", ["--arch=75"], {"CUDAPACK_CACHE_DIR": str(home / "setup")})[-1]
    shutil.rmtree(home / "original/target")
    launchers = ["", *(tool for tool in ("ccache", "sccache") if shutil.which(tool))]
    builders: list[Builder] = [Cudapack(workload, home, built), NvccLine(workload, home, built)]
    builders += [CMake(workload, home, built, launcher) for launcher in launchers]

    def race(case: str, entrants: list[Builder], prepare: Callable[[Builder, int], None], rounds: int) -> None:
        """All run once. Then cudapack, which comes first, takes turns with the fastest peer."""
        costs = results[workload.name, case]
        for turn in range(rounds):
            for builder in entrants:
                prepare(builder, turn)
                cost = measure(builder.command(), builder.root, builder.env)
                costs.setdefault(builder.name, []).append(cost)
                # A run that is cut short still leaves what it has measured.
                print(f"{workload.name}, {case}, {builder.name}: {cost.wall:.3f} s", file=sys.stderr, flush=True)
            entrants = [entrants[0], min(entrants[1:], key=lambda peer: median(costs[peer.name]))]

    def save(edit: Edit, builder: Builder, turn: int) -> None:
        file = builder.root / workload.edited[0]
        file.write_text(edit(file.read_text(), turn))

    race("cold", builders, lambda builder, _: builder.check_out(keep_cache=False), args.rounds)
    if not args.cold:
        # One nvcc line always starts from nothing.
        incremental = [builder for builder in builders if not isinstance(builder, NvccLine)]
        race("no-op", incremental, lambda *_: None, 9)
        for case, edit in edits(workload).items():
            race(case, incremental, partial(save, edit), args.rounds)
        cached = [builder for builder in builders if builder.has_cache]
        race("fresh clone", cached, lambda builder, _: builder.check_out(keep_cache=True), args.rounds)
    for builder in builders:
        builder.stop()


def time_no_op(args: argparse.Namespace) -> Cost:
    """A build with nothing to do, of the example and a thousand more sources."""
    root, env = WORK / "timed/thousand", {"CUDAPACK_CACHE_DIR": str(WORK / "timed/thousand-cache")}
    EXAMPLE.lay_out(root, args.cuda, ARCHS[:1])
    for n in range(1000):
        (root / f"src/part{n}.c").write_text(f"#include <stdio.h>\nint part{n}(void) {{ return EOF + {n}; }}\n")
    manifest = root / "cudapack.toml"
    manifest.write_text(manifest.read_text().replace("sources = [", 'sources = ["src/*.c", '))
    build_complete(root, [], env)
    return median([measure(Cudapack.COMMAND, root, env) for _ in range(9)])


def median(costs: list[Cost]) -> Cost:
    return Cost(*(statistics.median(values) for values in zip(*costs, strict=True)))


def report(results: Results) -> dict[str, dict[str, float]]:
    """Prints the tables, and returns how many times faster cudapack is, by case and workload."""
    ratios: dict[str, dict[str, float]] = defaultdict(dict)
    for case in dict.fromkeys(case for _, case in results):
        rows, names = [], []
        for (workload, _), costs in (entry for entry in results.items() if entry[0][1] == case):
            medians = {name: median(values) for name, values in costs.items()}
            names, (ours, *peers) = list(medians), medians.values()
            best = min(peers)
            ratios[case][workload] = best.wall / ours.wall
            walls = [f"{cost.wall:.3g}" for cost in medians.values()]
            usage = [f"{ours.cpu:.1f} / {best.cpu:.1f}", f"{ours.memory:.0f} / {best.memory:.0f}", f"{ours.own:.0f}"]
            rows.append([workload, *walls, f"**{best.wall / ours.wall:.2f}x**", *(usage if case == "cold" else [])])
        usage = ["CPU s, cudapack / peer", "Peak MB, cudapack / peer", "Own MB"] if case == "cold" else []
        mean = math.prod(ratios[case].values()) ** (1 / len(rows))
        print(f"### {case.capitalize()}: {mean:.2f}x\n\n{table(['Seconds', *names, 'Ratio', *usage], rows)}")
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(w.name for w in TIMED)} [default: all]")
    parser.add_argument("--cuda", default="12.9", help="the toolkit release")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cold", action="store_true", help="time only cold builds")
    parser.add_argument("--chart", type=Path, help="write a chart to this SVG file")
    args = parser.parse_args()
    results: Results = defaultdict(dict)
    for workload in TIMED:
        if workload.name in args.workloads or not args.workloads:
            time_workload(workload, args, results)
    (WORK / "timed/costs.json").write_text(json.dumps({" ".join(key): costs for key, costs in results.items()}))
    print(f"CUDA {args.cuda}, {len(os.sched_getaffinity(0))} cores, medians of {args.rounds} rounds\n")
    ratios = report(results)
    if args.chart:
        args.chart.write_text(chart.bars({case: row for case, row in ratios.items() if case != "no-op"}))
    if not args.cold and not args.workloads:
        print(f"No-op with 1,000 sources: {time_no_op(args).wall * 1000:.0f} ms")


if __name__ == "__main__":
    main()
