"""The stages that run tests."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

from .machine import Setting
from .session import BUILD, Command, Session, Skipped
from .sweeps import tally

# What no sweep shows goes first, in case time runs out.
FIRST_FILES = ("faults", "hangs", "in_job", "parallel", "groups", "launches", "nccl")


def run_concurrent_ranks(session: Session, calls: int, *tool: object) -> None:
    program = BUILD / "tests/concurrent_ranks"
    if not program.exists():
        raise Skipped(f"{program} has not been built")
    try:
        session.run(Command("concurrent_ranks", [*tool, program, calls]))
    finally:
        if session.log("concurrent_ranks").exists():
            lines = session.output("concurrent_ranks").splitlines()
            session.notes += lines[-1:] if tool else lines[-40:]


def concurrency(session: Session, setting: Setting) -> None:
    run_concurrent_ranks(session, 10 if setting.is_short else 100_000)


def sanitizer(session: Session, setting: Setting) -> None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    tool = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    if tool is None:
        raise Skipped("compute-sanitizer is not installed")
    calls = 10 if setting.is_short else 100
    run_concurrent_ranks(session, calls, tool, "--tool", "memcheck", "--error-exitcode", 1)


def find_pytest() -> list[object]:
    # A carried build's venv names an interpreter of another machine.
    if importlib.util.find_spec("pytest") is not None:
        return [sys.executable, "-m", "pytest"]
    if (BUILD / "venv/bin/python").exists():
        return [BUILD / "venv/bin/python", "-m", "pytest"]
    raise Skipped("pytest is not installed")


def urgency(test: str) -> int:
    name = re.sub(r".*/test_(\w+)\.py::.*", r"\1", test)
    return FIRST_FILES.index(name) if name in FIRST_FILES else len(FIRST_FILES)


def gpus_of_lanes(count: int) -> list[list[str]]:
    """Most tests have two ranks, so each pair of GPUs takes its own share of them."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = listed.split(",")[:count] if listed else [str(index) for index in range(count)]
    return [gpus[first : first + 2] for first in range(0, max(count - 1, 1), 2)]


def note_outcomes(session: Session, logs: list[str], planned: int) -> None:
    text = "".join(session.output(name) for name in logs if session.log(name).exists())
    ends = dict(re.findall(r"^(tests/.*?::.*?) (PASSED|FAILED|ERROR|SKIPPED)", text, re.MULTILINE))
    counts = Counter(outcome.lower() for outcome in ends.values())
    session.notes.append(tally(counts + Counter({"not reached": planned - len(ends)})))
    for test, outcome in ends.items():
        if outcome in ("FAILED", "ERROR"):
            session.fail(f"  {outcome.lower()}: {test}")


def tests(session: Session, setting: Setting) -> None:
    pytest = [*find_pytest(), "-p", "no:cacheprovider", "--require-cuda"]
    # The schema's test needs a module that a bare pytest lacks; those of tests/install need CMake.
    choice = ["-m", "gpu", "tests/cli", "--ignore", "tests/cli/test_schema.py"]
    if not session.run(Command("collect", [*pytest, *choice, "--collect-only"])):
        return
    names = sorted(
        re.findall(r"^tests/.*::.*", session.output("collect"), re.MULTILINE), key=urgency
    )
    lanes = gpus_of_lanes(setting.gpus)
    commands = [
        Command(
            f"pytest_{lane}",
            [*pytest, "-vv", "--tb=short", f"--real-gpus={len(gpus)}", *names[lane :: len(lanes)]],
            {"CUDA_VISIBLE_DEVICES": ",".join(gpus), "PYTHONUNBUFFERED": "1"},
        )
        for lane, gpus in enumerate(lanes)
    ]
    try:
        session.run(*commands)
    finally:
        note_outcomes(session, [command.name for command in commands], len(names))
