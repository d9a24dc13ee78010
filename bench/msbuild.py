#!/usr/bin/env python3
"""Times `dotnet build` of the C# template, beside the same program with its bindings as a plain file.

$CUDAPACK names the program to put in the package, and $DOTNET the .NET SDK.
"""

import argparse
import re
import shutil
import statistics
import tempfile
from pathlib import Path

from common import CUDAPACK, find_dotnet, isolate_dotnet, run, table
from measure import measure


def without_cudapack(project: Path, copy: Path) -> None:
    """Makes a project that compiles the same C#, and knows nothing of the package."""
    shutil.copytree(project / "App", copy / "App", ignore=shutil.ignore_patterns("bin", "obj"))
    shutil.copy(next(project.glob("App/obj/**/bindings/*.cs")), copy / "App")
    file = copy / "App/App.csproj"
    file.write_text(re.sub(r"<(PackageReference|CudaProject) .*/>", "", file.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15, help="no-op builds of each project")
    parser.add_argument("--edits", type=int, default=3)
    args = parser.parse_args()

    dotnet = find_dotnet()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        ours, plain = work / "demo", work / "plain"
        env = isolate_dotnet(work) | {"CUDAPACK_CACHE_DIR": str(work / "cache")}

        def build(project: Path) -> float:
            return measure([dotnet, "build", "App", "--disable-build-servers"], project, env).wall

        def edit(number: int) -> float:
            source = ours / "cuda/saxpy.cu"
            source.write_text(re.sub(r"y\[i\] \+= .*;", f"y[i] += a * x[i] + {number + 1};", source.read_text()))
            return build(ours)

        run([CUDAPACK, "new", ours])
        build(ours)
        without_cudapack(ours, plain)
        build(plain)
        # In turns, so that a slow moment counts against both.
        pairs = [(build(plain), build(ours)) for _ in range(args.runs)]
        edits = [edit(number) for number in range(args.edits)]

    base = statistics.median(without for without, _ in pairs)
    rows = [
        ("No-op, without cudapack", [without for without, _ in pairs]),
        ("No-op", [with_it for _, with_it in pairs]),
        ("One kernel edited", edits),
    ]
    medians = [(name, len(times), statistics.median(times)) for name, times in rows]
    cells = [(name, runs, f"{time:.3f} s", f"{(time - base) * 1000:.0f} ms") for name, runs, time in medians]
    print(table(["`dotnet build`", "Runs", "Median", "Added"], cells))


if __name__ == "__main__":
    main()
