"""What the benchmarks share: where cudapack is, and how to run it and other programs."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
CUDAPACK = Path(os.environ.get("CUDAPACK", REPOSITORY / "target/release/cargo-cudapack")).resolve()
WORK = REPOSITORY / "target/bench"
# The image that `cargo test container` makes.
IMAGE = "cudapack-test-centos7"

Command = Sequence[str | Path]
Event = dict[str, Any]


def run(command: Command, cwd: Path = REPOSITORY, env: Mapping[str, str] | None = None) -> str:
    """Runs a command that must succeed, and returns what it printed."""
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, check=False)
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace")
        raise SystemExit(f"{' '.join(map(str, command))} failed in {cwd}:\n{said[-4000:]}")
    return done.stdout.decode(errors="replace")


def cudapack(args: Command, cwd: Path, env: Mapping[str, str]) -> list[Event]:
    """Runs cudapack and returns its events. The last one is the result or the error."""
    command = [CUDAPACK, *args, "--message-format=json"]
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **env}, capture_output=True, check=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


def find_dotnet() -> Path:
    """`$DOTNET`, or the .NET 8 SDK that cudapack installed, or else the one on `PATH`."""
    if named := os.environ.get("DOTNET"):
        return Path(named)
    data = Path(os.environ.get("XDG_DATA_HOME", Path.home() / ".local/share"))
    home = Path(os.environ.get("CUDAPACK_HOME", data / "cudapack"))
    return min(home.glob("toolchains/dotnet-8-*/lib/dotnet/dotnet"), default=Path("dotnet"))


def isolate_dotnet(folder: Path) -> dict[str, str]:
    """Takes all feeds from the projects under `folder`, and returns the variables that keep dotnet's state there."""
    (folder / "nuget.config").write_text("<configuration><packageSources><clear/></packageSources></configuration>")
    quiet = ("CLI_TELEMETRY_OPTOUT", "CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "NOLOGO", "SYSTEM_GLOBALIZATION_INVARIANT")
    state = {"DOTNET_CLI_HOME": str(folder), "NUGET_PACKAGES": str(folder / "packages")}
    return {f"DOTNET_{name}": "1" for name in quiet} | state


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
