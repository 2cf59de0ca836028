"""What the groups of scripts/bench share. Each has `measure(bench) -> Iterator[Figure]`."""

import json
import math
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
RANKSWEEP = ROOT / "build/bin/ranksweep"
PYTHON = ROOT / "build/venv/bin/python"

Row = dict[str, Any]


@dataclass
class Figure:
    """A measured value and the range it should lie in."""

    name: str
    value: float
    at_least: float = -math.inf
    at_most: float = math.inf

    @property
    def met(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        bounds = [(">=", self.at_least), ("<=", self.at_most)]
        target = ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if math.isfinite(bound))
        verdict = "" if not target else "met" if self.met else "MISSED"
        return f"  {self.name:<66} {self.value:>9.4g}  {target:<14} {verdict}".rstrip()


def timed(*command: str | Path, env: dict[str, str] | None = None) -> tuple[float, str]:
    """The wall time in seconds and the output of a command that must succeed."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    if done.returncode != 0:
        raise RuntimeError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start, done.stdout


def build_python_package() -> bool:
    """Returns False, and says why, if torch is not there to measure it with."""
    if not (ROOT / "build/venv/requirements-torch.txt").exists():
        print("  left out: run scripts/setup --torch first")
        return False
    timed("cmake", "-S", ROOT, "--preset", "test")
    subprocess.run([ROOT / "scripts/build"], check=True)
    return True


def cost_of(*command: str | Path, status: int = 0) -> tuple[float, int]:
    """The wall time in seconds, and the peak memory in bytes."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, ended, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(ended) != status:
        raise RuntimeError(f"{command} ended with wait status {ended}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def medians(rows: list[Row]) -> dict[int, float]:
    """Median microseconds by size."""
    return {row["params"]["bytes"]: row["latency_us"]["median"] for row in rows}


@dataclass
class Bench:
    scratch: Path
    osu: Path | None
    release: Path | None

    def timed_sweep(
        self, args: str, env: dict[str, str] | None = None, program: Sequence[Path] = (RANKSWEEP,)
    ) -> tuple[float, list[Row]]:
        """The wall time and the rows of `ranksweep run ARGS`, on CPU ranks unless ARGS differ."""
        result = self.scratch / "result.json"
        result.unlink(missing_ok=True)  # Or it would be kept aside.
        backend = [] if "--backend" in args else ["--backend", "host"]
        seconds, _ = timed(*program, "run", *backend, *args.split(), "--json", result, env=env)
        return seconds, json.loads(result.read_text())["results"]

    def sweep(self, args: str) -> list[Row]:
        return self.timed_sweep(args)[1]
