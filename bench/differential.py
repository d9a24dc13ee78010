#!/usr/bin/env python3
"""Compares the GPU code that cudapack builds with what plain nvcc builds from the same files.

For each file and architecture it compares the cubin's code and data, and for each file the PTX and
the names that the host code registers. Private names differ by a hash, which is left out.
"""

from __future__ import annotations

import argparse
import os
import re
import struct
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from common import Event, run, table
from workloads import ALL_CANDLE, ALL_DARKNET, ALL_GGML, ARCHS, EXAMPLE, GGML, THRUST, Workload, build_complete

HOSTILE = Workload("hostile", "bench/hostile", ["*.cu"], nvcc_flags=["--extended-lambda"])


def hostile(name: str, *flags: str, std: str = "c++17") -> Workload:
    return replace(HOSTILE, name=f"hostile {name}", nvcc_flags=[*HOSTILE.nvcc_flags, *flags], std=std)


# Each of these takes nvcc minutes. Two instances of their templates stand in for them.
HEAVY_GGML = ["binbcast", "cpy", "fattn", "ggml-cuda", "lightning-indexer", "mmvf", "mmvq", "ssm-scan", "top-k"]
GGML_INSTANCES = ["fattn-vec-instance-f16-f16", "mmf-instance-ncols_1"]
SUITES = {
    "quick": [hostile("C++20", "--use_fast_math", std="c++20")],
    "hostile": [
        # Cooperative groups need C++17 from CUDA 13 on.
        replace(hostile("C++14", std="c++14"), exclude=["features"]),
        hostile("C++17 -lineinfo", "-lineinfo"),
        hostile("C++20", "--use_fast_math", std="c++20"),
        replace(hostile("-G", "-G"), patterns=["unused.cu", "numbers.cu"]),
    ],
    "real": [
        EXAMPLE,
        THRUST,
        ALL_DARKNET,
        ALL_CANDLE,
        replace(
            ALL_GGML,
            patterns=[*ALL_GGML.patterns, *(f"{GGML}/template-instances/{name}.cu" for name in GGML_INSTANCES)],
            exclude=HEAVY_GGML,
        ),
        Workload(
            "dfdx",
            "dfdx",
            ["src/**/*.cu"],
            # These lack an include.
            exclude=["gather", "select"],
            include=["src/tensor_ops/utilities"],
            link_flags=ALL_CANDLE.link_flags,
        ),
        Workload(
            "whisper",
            "whisper-rs-sys",
            ["whisper.cpp/ggml/src/ggml-cuda/*.cu"],
            exclude=[*HEAVY_GGML, "dmmv", "fattn-tile-f16", "fattn-tile-f32", "sum"],
            include=["whisper.cpp/ggml/include", "whisper.cpp/ggml/src"],
        ),
    ],
}

# With --pairs, each workload is built for two architectures that may share PTX, at a third of the cost.
PAIRS = {"candle": (80, 90), "darknet": (75, 89), "dfdx": (86, 90), "ggml": (100, 120), "whisper": (75, 86)}


def public(text: bytes) -> bytes:
    """Text without the part of each private name that stands for its file."""
    pieces, end = [], 0
    for match in re.finditer(rb"(\d\d)(?=_GLOBAL__N_|_INTERNAL_)|__nv_static_(\d+)_", text):
        if match.start() >= end:
            pieces.append(text[end : match.start()])
            end = match.end() + int(match[1] or match[2])
    return b"(private)".join([*pieces, text[end:]])


def sections(elf: bytes) -> dict[bytes, bytes]:
    """The contents of each section. One that takes no room in the file gives its size."""
    (start,), (count, names) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HH", elf, 0x3C)
    headers = [struct.unpack_from("<IIQQQQ", elf, start + 64 * index) for index in range(count)]
    found = {}
    for name, kind, _, _, offset, size in headers:
        label = elf[headers[names][4] + name : elf.index(b"\0", headers[names][4] + name)]
        found[public(label)] = str(size).encode() if kind == 8 else elf[offset : offset + size]
    return found


def gpu_code(library: Path, cuobjdump: Path) -> dict[str, list[bytes]]:
    """What must be equal, by the number of the file and the kind of image."""
    found: dict[str, list[bytes]] = {}
    names: set[tuple[bytes, bytes]] = set()
    with tempfile.TemporaryDirectory() as folder:
        listed = ""
        for kind in ("elf", "ptx"):
            run([cuobjdump, f"-x{kind}", "all", library], Path(folder))
            listed += run([cuobjdump, f"-l{kind}", library])
        seen: Counter[str] = Counter()
        for name, kind in re.findall(r"(?m): (.*\.(sm_\w+\.\w+))$", listed):
            content, label = Path(folder, name).read_bytes(), f"{kind} of file {seen[kind]}"
            seen[kind] += 1
            if kind.endswith("ptx"):
                # Debug information names the folders, and spells the private names byte by byte.
                found[label] = public(re.split(rb"\n\s*\.(?:file|section)\s", content)[0]).splitlines()
                names.update(re.findall(rb"\.entry (\w+)|\.(?:global|const) .* (\w+)(?:\[| =|;)", content))
            else:
                kept = (b".text.", b".nv.constant", b".nv.shared", b".nv.global")
                found[label] = sorted(name + data for name, data in sections(content).items() if name.startswith(kept))
    strings = sections(library.read_bytes())[b".rodata"]
    found["registered names"] = sorted(public(name) for name in map(b"".join, names) if name + b"\0" in strings)
    return found


def reference(workload: Workload, root: Path, built: Event, archs: tuple[int, ...]) -> Path:
    """Builds the workload with plain nvcc."""
    toolchain = built["toolchain"]
    nvcc = [toolchain["nvcc"], "-ccbin", toolchain["host"]["cxx"], *workload.flags(archs)]
    nvcc += [f"-I{folder}" for folder in toolchain["include_dirs"]]
    # Like `__DATE__`, the toolkit's place can reach GPU code, through `assert`.
    nvcc += [f"-Xcompiler=-ffile-prefix-map={p}/=/toolchain/{n}/" for n, p in enumerate(toolchain["prefixes"])]
    commands = [[*nvcc, "-c", source, "-o", f"{n}.o"] for n, source in enumerate(workload.sources(root))]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda command: run(command, root, {"SOURCE_DATE_EPOCH": "315532800"}), commands))
    objects = [command[-1] for command in commands]
    run([toolchain["host"]["cxx"], "-shared", "-Wl,--allow-multiple-definition", *objects, "-o", "nvcc.so"], root)
    return root / "nvcc.so"


def first_change(theirs: list[bytes] | None, ours: list[bytes] | None) -> str:
    old, new = next(pair for pair in zip_longest(theirs or [], ours or [], fillvalue=b"") if pair[0] != pair[1])
    return f"nvcc has {old[:200]!r}, cudapack {new[:200]!r}"


def compare(workload: Workload, cuda: str, archs: tuple[int, ...]) -> list[int]:
    """Counts files, images, cicc runs, the two kinds of fallback, and differences."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")
        workload.lay_out(root, cuda, archs)
        events = build_complete(root, [], {"CUDAPACK_CACHE_DIR": f"{folder}/cache"})
        cuobjdump = Path(events[-1]["toolchain"]["nvcc"]).with_name("cuobjdump")
        ours = gpu_code(Path(events[-1]["library"]), cuobjdump)
        theirs = gpu_code(reference(workload, root, events[-1], archs), cuobjdump)
        sources = workload.sources(root)
    different = [label for label in sorted({*ours, *theirs}) if ours.get(label) != theirs.get(label)]
    fallbacks = [event["message"] for event in events if event.get("verb") == "Fallback"]
    for label in different:
        where = re.sub(r"file (\d+)", lambda number: sources[int(number[1])], label)
        print(f"{workload.name}: {where} differs: {first_change(theirs.get(label), ours.get(label))}", file=sys.stderr)
    for message in fallbacks:
        print(f"{workload.name}: {message}", file=sys.stderr)
    cicc = sum(event.get("stage") == "cicc" for event in events)
    unpruned = sum("pruning failed" in message for message in fallbacks)
    return [len(sources), len(theirs) - 1, cicc, unpruned, len(fallbacks) - unpruned, len(different)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--cuda", default="12.9", help="the toolkit release")
    parser.add_argument("--arch", default=",".join(map(str, ARCHS)))
    parser.add_argument("--only", default="", help="the start of the names of the workloads to compare")
    parser.add_argument("--pairs", action="store_true", help="two architectures for each downloaded workload")
    args = parser.parse_args()
    archs = tuple(map(int, args.arch.split(",")))
    workloads = [load for suite in args.suites for load in SUITES[suite] if load.name.startswith(args.only)]
    counts = [compare(load, args.cuda, PAIRS.get(load.name, archs) if args.pairs else archs) for load in workloads]
    totals = [sum(column) for column in zip(*counts, strict=True)]
    header = [f"CUDA {args.cuda}", "Files", "Images", "cicc runs", "Unpruned", "Not imitated", "Differences"]
    print(table(header, [*([w.name, *row] for w, row in zip(workloads, counts, strict=True)), ["all", *totals]]))
    return 1 if totals[-1] or not totals[1] else 0


if __name__ == "__main__":
    sys.exit(main())
