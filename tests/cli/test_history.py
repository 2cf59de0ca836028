"""A run without --json is kept in the cache folder."""

import fcntl
import json
import os
import re
import signal
from pathlib import Path

import pytest

from faults import FAULTY, GATED, open_gate, statuses, wait_until
from harness import RANKSWEEP, Outcome, Tool, finish

ONE_ROW = f"run {FAULTY} --variant before --backend host"


@pytest.fixture
def tool(faulty: Tool, cache_home: Path) -> Tool:
    """With a history of its own, and the kernels of the other tests."""
    kernels = cache_home / "ranksweep/kernels"
    kernels.mkdir(parents=True, exist_ok=True)
    history(faulty).mkdir(parents=True)
    history(faulty).with_name("kernels").symlink_to(kernels)
    return faulty.with_env(XDG_CACHE_HOME=faulty.directory / "cache")


def history(tool: Tool) -> Path:
    return tool.directory / "cache/ranksweep/history"


def kept_by(outcome: Outcome) -> Path:
    (path,) = re.findall(r"the results are in (.*)", outcome.stderr)
    return Path(path)


def test_a_sweep_can_be_reported_and_compared(tool: Tool) -> None:
    first, second = kept_by(tool(ONE_ROW)), kept_by(tool(ONE_ROW))
    assert sorted(history(tool).iterdir()) == sorted([first, second])
    assert "1 row: 1 ok" in tool("report", first).stdout
    assert "Passed" in tool("compare", first, second, "--no-stats --threshold 1e9").stdout

    for options in ("--dry-run", "--json mine.json", "--json /dev/null"):
        assert "history" not in tool(ONE_ROW, options).stderr
    assert len(list(history(tool).iterdir())) == 2


def test_a_killed_sweep_is_resumed_by_the_same_command(tool: Tool) -> None:
    command = f"run {GATED} --backend host"
    process = tool.start(command)

    def measured() -> bool:
        return any('"status":"ok"' in path.read_text() for path in history(tool).glob("*.json"))

    wait_until(measured, "the first case")
    process.kill()
    (path,) = history(tool).glob("*.json")
    assert f"saving the results in {path}" in finish(process, -signal.SIGKILL).stderr
    earlier = json.loads(path.read_text())["results"]

    assert "nothing to resume" in tool(ONE_ROW, "--resume").stderr
    open_gate(tool)
    assert kept_by(tool(command, "--resume")) == path
    rows = json.loads(path.read_text())["results"]
    assert statuses(rows) == ["ok"] * 9 and rows[:3] == earlier[:3]


@pytest.mark.parametrize(
    "command", [ONE_ROW.replace("run", "tune"), "diagnose --ci --backend host"]
)
def test_a_tuning_and_a_live_diagnosis_are_kept_too(tool: Tool, command: str) -> None:
    if command.startswith("diagnose"):
        tool = tool.using(executable=RANKSWEEP)
    first = tool(command, status=None)
    (path,) = history(tool).iterdir()
    assert kept_by(first) == path and tool("report", path).stdout
    again = tool(command, "--resume", status=first.status)
    assert again.stdout == first.stdout and not re.search("running|round", again.stderr)


@pytest.mark.parametrize("command", [ONE_ROW, ONE_ROW.replace("run", "tune") + " --launches 1"])
def test_resume_takes_the_run_that_had_the_same_variables(tool: Tool, command: str) -> None:
    ring, tree = (tool.with_env(NCCL_ALGO=name) for name in ("Ring", "Tree"))
    first = kept_by(ring(command))
    assert kept_by(tree(command, "--resume")) != first
    assert kept_by(ring.with_env(NCCL_DEBUG_FILE="job2.log")(command, "--resume")) == first
    assert "its NCCL_ALGO is Ring" in tree(command, "--resume --json", first, status=2).stderr


def test_the_oldest_runs_make_room(tool: Tool) -> None:
    def earlier(number: int, size: int = 1) -> Path:
        path = history(tool) / f"20200101-000000-00000000-{number:04x}.json"
        with path.open("wb") as sparse:
            sparse.truncate(size)
        os.utime(path, (number, number))
        return path

    running, *others = [earlier(number) for number in range(1, 104)]
    (mine := history(tool) / "mine.json").write_text("not a run")
    os.utime(mine, (0, 0))
    with (journal := Path(f"{running}.journal")).open("w") as locked:
        fcntl.flock(locked, fcntl.LOCK_EX)
        os.utime(journal, (1, 1))
        new = kept_by(tool(ONE_ROW))
    assert set(history(tool).iterdir()) == {new, mine, running, journal, *others[-99:]}

    earlier(200, 1 << 30)
    newer = kept_by(tool(ONE_ROW))
    assert set(history(tool).iterdir()) == {newer, new, mine}
