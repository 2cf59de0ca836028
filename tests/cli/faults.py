"""Drives the benchmark `faulty`, and finds the processes and files that a run leaves behind."""

import json
import os
import signal
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness import TEST_BENCHMARKS, Outcome, Row, Tool, finish

HOST = socket.gethostname()
MARKER = "RANKSWEEP_TEST_RUN"
FAULTY = "faulty --samples 3 --batch 1 --cache warm"
# The second case waits in its first call until the test lets it go on.
GATED = f"{FAULTY} --set fault=none,gate,slow"


def wait_until(condition: Callable[[], object], what: str, seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"not within {seconds} s: {what}"
        time.sleep(0.02)


def proc_file(pid: int | str, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def processes_of(tool: Tool) -> dict[int, str]:
    """The command lines of the live processes that have inherited the tool's marker."""
    mark = f"{MARKER}={tool.env[MARKER]}\0"
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return {pid: proc_file(pid, "cmdline") for pid in pids if mark in proc_file(pid, "environ")}


def roles_of(tool: Tool) -> dict[str, list[int]]:
    by_argument = {"run": "launcher", "_guardian": "guardian", "-np": "mpirun"}
    by_argument |= {"_watchdog": "watchdog", "_worker": "rank"}
    roles: dict[str, list[int]] = {role: [] for role in by_argument.values()}
    for pid, command in sorted(processes_of(tool).items()):
        for word in command.split("\0"):
            if word in by_argument:
                roles[by_argument[word]].append(pid)
                break
    return roles


def shared_files_of(tool: Tool) -> set[Path]:
    """Open MPI's segments, with the folders that were made for them."""
    lines = [
        line.split() for pid in processes_of(tool) for line in proc_file(pid, "maps").split("\n")
    ]
    files = {Path(line[5]) for line in lines if len(line) == 6 and line[1] == "rw-s"}
    return files | {file.parent for file in files if file.parent.name.startswith("ranksweep.")}


def send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)


def assert_nothing_left(tool: Tool, files: set[Path] | None = None) -> None:
    def left() -> list[object]:
        return [*processes_of(tool).values(), *filter(Path.exists, files or ())]

    with suppress(AssertionError):
        wait_until(lambda: not left(), "", seconds=5)
    assert not left()


@contextmanager
def watched(tool: Tool) -> Iterator[Tool]:
    """The test benchmarks, marked so that no process of theirs can outlast the test unnoticed."""
    tool = tool.using(executable=TEST_BENCHMARKS).with_env(**{MARKER: uuid.uuid4().hex})
    try:
        yield tool
        assert_nothing_left(tool)
    finally:
        for pid in processes_of(tool):
            send(pid, signal.SIGKILL)


def hasty(tool: Tool) -> Tool:
    """Without the second that Open MPI 4 waits before each signal to the ranks."""
    return tool.with_env(OMPI_MCA_odls_base_sigkill_timeout=0)


def saved(tool: Tool) -> dict[str, Any]:
    return json.loads(tool.result_file.read_text())


def statuses(rows: list[Row]) -> list[str]:
    return [row["status"] for row in rows]


def start_to_gate(tool: Tool, *args: str, **options: Any) -> subprocess.Popen[str]:
    """Starts GATED, and returns when its first case is saved and its second is under way."""
    process = tool.start(tool.run_words(GATED, *args), **options)
    gate = tool.directory / "waiting"
    wait_until(lambda: gate.exists() or process.poll() is not None, "the gate")
    assert gate.exists(), finish(process, None)
    wait_until(lambda: statuses(saved(tool)["results"])[:3] == ["ok"] * 3, "the first case")
    return process


def open_gate(tool: Tool) -> None:
    (tool.directory / "go").touch()


def broken_messages(outcome: Outcome, status: str) -> dict[str, str]:
    """By fault, from a complete sweep in which all but `bad` must have passed."""
    assert outcome.document["complete"], outcome.stderr
    broken = [row for row in outcome.rows if row["status"] != "ok"]
    assert {(row["variant"], row["status"]) for row in broken} == {("bad", status)}, outcome.stdout
    return {row["params"]["fault"]: row["message"] for row in broken}


def write_script(path: Path, body: str) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def with_program(tool: Tool, name: str, body: str) -> Tool:
    """With a shell script of that name first on PATH."""
    script = write_script(tool.directory / "bin" / name, body)
    return tool.with_env(PATH=f"{script.parent}:{tool.env['PATH']}")
