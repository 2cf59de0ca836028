"""A hang costs one row, and the message names the rank that the others wait for."""

import signal
import time

import pytest

from faults import (
    FAULTY,
    HOST,
    broken_messages,
    hasty,
    open_gate,
    processes_of,
    send,
    start_to_gate,
    statuses,
    with_program,
)
from harness import Tool, finish

NEVER_ENTERED = "never entered the call that the others wait in, during the first call"


@pytest.mark.parametrize(("ranks", "culprit"), [(2, 0), (4, 3)])
def test_the_rank_to_blame_is_named(faulty_either: Tool, ranks: int, culprit: int) -> None:
    # A kernel that spins on a GPU holds its rank back just as host code does.
    busy = "hang" if ranks == 2 else "spin"
    options = f"--set fault={busy},stop --set culprit={culprit} --num-gpu {ranks} --hang-timeout 2"
    messages = broken_messages(hasty(faulty_either).run(FAULTY, options, status=1), "timeout")
    blamed = f"no progress for 2 s: rank {culprit} on {HOST}"
    assert messages[busy].split("\n")[0] == f"{blamed} {NEVER_ENTERED}"
    assert messages["stop"].startswith(f"{blamed} went silent during the first call\n")
    assert messages["stop"].endswith("about to stop")


def test_timeout_ends_a_launch(faulty: Tool) -> None:
    options = "--set fault=hang --num-gpu 2 --set culprit=1 --timeout 4"
    outcome = hasty(faulty).run(FAULTY, options, status=1)
    assert statuses(outcome.rows) == ["planned", "timeout", "planned"]
    assert outcome.rows[1]["message"].startswith("the launch ran past --timeout 4 s")
    assert "--resume" in outcome.stderr


def test_timeout_ends_an_mpirun_that_starts_nothing_and_ignores_signals(faulty: Tool) -> None:
    tool = with_program(faulty, "mpirun", "trap '' TERM; sleep 600 & wait")
    outcome = tool.run(FAULTY, "--timeout 0.2", status=2)
    assert statuses(outcome.rows) == ["planned"] * 3
    assert "the launch ran past --timeout 0.2 s" in outcome.stderr


def test_a_suspended_job_is_no_hang(faulty: Tool) -> None:
    process = start_to_gate(faulty, "--hang-timeout 3")
    everyone = sorted(processes_of(faulty), key=lambda pid: pid != process.pid)
    for pid in everyone:
        send(pid, signal.SIGSTOP)
    open_gate(faulty)
    time.sleep(3.5)
    for pid in everyone:
        send(pid, signal.SIGCONT)
        time.sleep(0.1)
    assert "9 rows: 9 ok" in finish(process).stdout
