"""Runs a stage's commands within its time, and keeps what they print."""

from __future__ import annotations

import json
import os
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RANKSWEEP_BUILD", ROOT / "build")).resolve()
RANKSWEEP = BUILD / "bin/ranksweep"

# What a command has to end by itself, once it is told to.
GRACE_SECONDS = 3

# What programs need in order to start, and to find their libraries and each other.
NEEDED_VARIABLE = re.compile(
    r"(.*PATH|.*_(HOME|ROOT|PREFIX|DIR)|HOME|USER|LOGNAME|TMPDIR|LANG|CC|CXX|VIRTUAL_ENV)$"
    r"|(LC|LD|OMPI|OPAL|PMIX|PRTE|HWLOC|SLURM|NVIDIA|RANKSWEEP|TRITON|GLOO|PYTORCH)_|PYTHON|TORCH"
)


@cache
def shareable_variables() -> dict[str, str]:
    """What no command is given, none can print. ranksweep itself says what is secret."""
    answer = subprocess.run([RANKSWEEP, "_variables"], capture_output=True, text=True)
    if answer.returncode != 0:
        raise RuntimeError(f"{RANKSWEEP} does not start: {answer.stderr.strip()}")
    names = json.loads(answer.stdout)
    return {
        name: value
        for name, value in os.environ.items()
        if (name in names["recorded"] or NEEDED_VARIABLE.match(name))
        and name not in names["secret"]
    }


class Skipped(Exception):
    """Why a stage cannot run here."""


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Command:
    # Of its log.
    name: str
    words: Sequence[object]
    variables: Mapping[str, str] = field(default_factory=dict)
    good_statuses: tuple[int, ...] = (0,)


@dataclass
class Session:
    """One stage's folder, time and findings."""

    folder: Path
    deadline: float
    notes: list[str] = field(default_factory=list)
    has_failed: bool = False

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def output(self, name: str) -> str:
        """Without the command's own line."""
        return self.log(name).read_text(errors="replace").partition("\n")[2]

    def fail(self, why: str) -> None:
        self.has_failed = True
        self.notes.append(why)

    def run(self, *commands: Command) -> bool:
        """Runs them side by side, and returns whether all ended well."""
        if time.monotonic() >= self.deadline:
            raise OutOfTime
        processes: list[subprocess.Popen[bytes]] = []
        try:
            for command in commands:
                processes.append(self._start(command))
            statuses = [process.wait(self.deadline - time.monotonic()) for process in processes]
        except subprocess.TimeoutExpired:
            raise OutOfTime from None
        finally:
            _end([process for process in processes if process.poll() is None])
        all_well = True
        for index, command in enumerate(commands):
            if statuses[index] not in command.good_statuses:
                all_well = False
                log = self.log(command.name).relative_to(self.folder.parent)
                self.fail(f"status {statuses[index]}; see {log}")
        return all_well

    def _start(self, command: Command) -> subprocess.Popen[bytes]:
        words = [str(word) for word in command.words]
        settings = [f"{name}={value}" for name, value in command.variables.items()]
        self.folder.mkdir(exist_ok=True)
        with self.log(command.name).open("w") as log:
            print("# $", shlex.join(settings + words), file=log, flush=True)
            return subprocess.Popen(
                words,
                cwd=ROOT,
                env={**shareable_variables(), **command.variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )


def _end(processes: list[subprocess.Popen[bytes]]) -> None:
    """Each leads a process group of its own. Ranks end with the ranksweep that started them."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        limit = time.monotonic() + GRACE_SECONDS
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(limit - time.monotonic())
