"""Measures one command, with whatever servers it uses. The machine must be otherwise idle."""

from __future__ import annotations

import os
import re
import subprocess
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from common import Command


class Cost(NamedTuple):
    wall: float
    # The seconds for which this process's cores were busy.
    cpu: float
    # In MB: the most that the machine's private memory grew, and the command's own peak.
    memory: float
    own: float


def busy_seconds() -> float:
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    cores = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    return sum(int(tick) for row in rows if row[0] in cores for tick in row[1:4]) / os.sysconf("SC_CLK_TCK")


def megabytes(file: str, label: str) -> float:
    try:
        found = re.search(rf"{label}:\s+(\d+)", Path(file).read_text())
    except OSError:
        return 0
    return int(found[1]) / 1024 if found else 0


def measure(command: Command, cwd: Path, env: Mapping[str, str]) -> Cost:
    # Some tools distrust a file that was saved a moment ago.
    time.sleep(0.05)
    base, busy, done = megabytes("/proc/meminfo", "AnonPages"), busy_seconds(), threading.Event()
    samples = [(0.0, 0.0)]

    def sample() -> None:
        while not done.wait(0.05):
            own = megabytes(f"/proc/{process.pid}/status", "VmHWM")
            samples.append((megabytes("/proc/meminfo", "AnonPages") - base, own))

    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=cwd, env={**os.environ, **env}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    threading.Thread(target=sample).start()
    said, _ = process.communicate()
    wall = time.perf_counter() - start
    done.set()
    if process.returncode:
        raise SystemExit(f"{command[0]} failed in {cwd}:\n{said.decode(errors='replace')[-4000:]}")
    return Cost(wall, busy_seconds() - busy, *map(max, zip(*samples, strict=True)))
