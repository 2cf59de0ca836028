"""`ab` with stand-ins for the two builds, whose figures are known, and once with the real one."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from documents import compared, document, measured, unmeasured
from faults import wait_until
from harness import RANKSWEEP, Row, Tool, finish


@pytest.fixture
def tool(ranksweep: Tool) -> Tool:
    (ranksweep.directory / "tmp").mkdir()
    return ranksweep.with_env(TMPDIR=ranksweep.directory / "tmp")


def build(tool: Tool, name: str, script: str) -> Path:
    path = tool.directory / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def replaying(tool: Tool, name: str, turns: list[Row]) -> Path:
    """A build that gives `turns[i]` when it is the i-th launch of either side."""
    for turn, row in enumerate(turns, 1):
        (tool.directory / f"{name}.{turn}").write_text(json.dumps(document([row])))
    script = f'echo {name} "$@" >>calls; for out; do :; done; cp {name}.$(wc -l <calls) "$out"'
    return build(tool, name, script)


def leftovers(tool: Tool) -> list[Path]:
    return list((tool.directory / "tmp").iterdir())


def test_a_steady_drift_cancels(tool: Tool) -> None:
    drifting = [measured([100 * 1.01**turn]) for turn in range(20)]
    builds = replaying(tool, "old", drifting), replaying(tool, "new", drifting)
    outcome = compared(
        tool, "ab", *builds, "-- copy --set 'a=$b c' --ci --mpirun-arg -Jname", status=0
    )
    assert outcome.rows[0]["pct_change"] == pytest.approx(0, abs=1e-9)
    calls = (tool.directory / "calls").read_text().splitlines()
    assert [call.split()[0] for call in calls] == ["old", "new", "new", "old"] * 5
    assert calls[0].startswith(
        "old run copy --set a=$b c --ci --mpirun-arg -Jname --launches 1 --json "
    )
    assert leftovers(tool) == []


def test_a_slower_build_fails(tool: Tool) -> None:
    old = replaying(tool, "old", [measured([100 + turn % 3]) for turn in range(8)])
    new = replaying(tool, "new", [measured([120 + turn % 3]) for turn in range(8)])
    assert compared(tool, "ab", old, new, "--launches 4", status=1).rows[0]["verdict"] == "worse"


@pytest.mark.parametrize("bad_turn", [1, 2, 5])
def test_one_bad_launch_breaks_the_row(tool: Tool, bad_turn: int) -> None:
    turns = [measured([100])] * 6
    old = replaying(tool, "old", turns)
    turns[bad_turn] = unmeasured("wrong", "1 wrong element")
    outcome = compared(tool, "ab", old, replaying(tool, "new", turns), "--launches 3", status=1)
    assert outcome.row(verdict="broken")["message"] == "wrong: 1 wrong element"


def test_a_launch_without_results_stops_it_with_that_launch_s_message(tool: Tool) -> None:
    old = replaying(tool, "old", [measured([100])])
    new = build(tool, "new", "echo unknown benchmark >&2; exit 2")
    message = tool("ab", old, new, status=2).stderr
    assert "new ended with status 2" in message
    assert "unknown benchmark" in message
    assert leftovers(tool) == []


def start_waiting(tool: Tool) -> subprocess.Popen[str]:
    """Returns during the first launch, which makes the file "stopped" when it is signalled."""
    started = tool.directory / "started"
    os.mkfifo(started)
    wait = "for i in $(seq 2000); do sleep 0.05; done"
    script = f"trap 'touch stopped; exit' INT TERM; echo >started; {wait}"
    waiting = build(tool, "waiting", script)
    process = tool.start("ab", waiting, waiting)
    started.read_text()
    return process


def test_the_launch_does_not_outlive_a_killed_ab(tool: Tool) -> None:
    process = start_waiting(tool)
    process.kill()
    finish(process, -signal.SIGKILL)
    wait_until((tool.directory / "stopped").exists, "the launch's end")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_launch_and_nothing_is_left(tool: Tool, number: int) -> None:
    process = start_waiting(tool)
    process.send_signal(number)
    assert finish(process, 128 + number).stdout == ""
    assert (tool.directory / "stopped").exists()
    assert leftovers(tool) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("./old ./absent", "cannot run ./absent"),
        ("./old ./old --launches 0", "'0' for --launches"),
        ("./old ./old -- --json=x", "put it before the --"),
        ("--new '--algorithm ring' -- -N 3", "ab takes --launches itself"),
        ("--new '--run_cycles=3'", "ab takes --launches itself"),
        ("./old ./old -- --min-busbw 900", "`run` takes --min-busbw"),
        ("./old ./old -- --env NCCL_TESTS_MIN_BW=9", "`run` takes NCCL_TESTS_MIN_BW"),
        ("./old ./old -- --quantiles 0.9", "--quantiles makes no sense"),
        ("./old ./old -- --statistic mean", "compares medians"),
        ("./old ./old -- --verbose", "--verbose needs sides that can be paired"),
        ("./old ./old -- -J f", "ab takes --json itself"),
        ("./old ./old -- copy -Jf", "ab takes --json itself"),
        ("./old ./old -- --output_file=f", "ab takes --json itself"),
        ("./old ./old -- --format markdown", "ab takes --format itself"),
        ("./old ./old -- --strict", "ab takes --strict itself"),
        ("./old ./old -- --columns median", "--columns makes no sense"),
        ("./old ./old -- copy --launches 3", "put it before the --"),
        ("./old ./old -- --dry-run", "--dry-run makes no sense"),
        ("./old ./old --json no/such/file", "cannot write"),
    ],
)
def test_bad_usage_launches_nothing(tool: Tool, arguments: str, cause: str) -> None:
    replaying(tool, "old", [])
    assert cause in tool("ab", arguments, status=2).stderr
    assert not (tool.directory / "calls").exists()


def test_a_label_hides_a_secret_that_another_variable_copies(tool: Tool) -> None:
    old, new = (replaying(tool, name, [measured([100])] * 2) for name in ("old", "new"))
    options = (
        "--launches 1 --new '--env COPY=hunter2secret' --json - -- --env A_TOKEN=hunter2secret"
    )
    outcome = tool("ab", old, new, options)
    assert "COPY=(hidden)" in outcome.stdout and "hunter2" not in outcome.stdout + outcome.stderr


def test_a_source_of_an_unpaired_side_is_no_output(tool: Tool) -> None:
    (source := tool.directory / "tmp/push.cu").write_text("// mine")
    refused = tool("ab --new '--kernel-dir tmp --seed 1' --html tmp/push.cu", status=2)
    assert "also reads that file" in refused.stderr and source.read_text() == "// mine"


def test_sides_of_this_program_that_differ_in_a_setting_run_apart(tool: Tool) -> None:
    run = "-- all_reduce --backend host --num-gpu 2 --ci --set bytes=4K --variant mpi"
    outcome = compared(tool, "ab --launches 2 --threshold 1e9 --new '--seed 1'", run, status=0)
    assert outcome.document["differences"] == [{"name": "seed", "before": "0", "after": "1"}]
    assert not outcome.document["paired"] and leftovers(tool) == []


def test_real_builds(tool: Tool) -> None:
    run = "all_reduce --backend host --num-gpu 2 --ci --set bytes=4K --variant mpi"
    options = "--launches 3 --threshold 1e9 --"
    outcome = compared(tool, "ab", RANKSWEEP, RANKSWEEP, options, run, status=0)
    row = outcome.row(metric="latency_us", variant="mpi", bytes=4096)
    assert row["pct_low"] <= row["pct_change"] <= row["pct_high"]
    assert leftovers(tool) == []
