"""A rank that dies costs one row, and the message says which rank, how and when."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from faults import (
    FAULTY,
    HOST,
    broken_messages,
    hasty,
    open_gate,
    processes_of,
    roles_of,
    send,
    start_to_gate,
    statuses,
    wait_until,
    with_program,
)
from harness import Tool, finish

ENDINGS = {
    "segv": "crashed with SIGSEGV (Segmentation fault) during the first call",
    "abort": "crashed with SIGABRT (Aborted) during the first call",
    "overflow": "crashed with SIGSEGV (Segmentation fault) during the first call",
    "exit": "exited with status 0 during the first call",
    "throw": "failed during the first call: thrown on purpose",
    "out_of_memory": "failed during the first call: std::bad_alloc",
}
SIZES = pytest.mark.parametrize(("ranks", "culprit"), [(2, 0), (4, 3)])


@SIZES
def test_each_way_to_die_costs_one_row(faulty_either: Tool, ranks: int, culprit: int) -> None:
    faults = f"--set fault={','.join(ENDINGS)},none --set culprit={culprit}"
    outcome = hasty(faulty_either).run(FAULTY, faults, f"--num-gpu {ranks}", status=1)
    assert broken_messages(outcome, "failed") == {
        fault: f"rank {culprit} on {HOST} {ending}\n"
        f"the last output of rank {culprit}:\nabout to {fault}"
        for fault, ending in ENDINGS.items()
    }
    assert outcome.row(fault="segv", variant="after")["speedup"]["over"] == "before"


def test_a_killed_rank_is_named_at_each_world_size(faulty_either: Tool) -> None:
    outcome = faulty_either.run(FAULTY, "--set fault=kill --num-gpu 2,4", status=1)
    assert statuses(outcome.rows) == ["ok", "failed", "ok"] * 2
    for ranks in (2, 4):
        message = outcome.row(variant="bad", world_size=ranks)["message"]
        assert message.startswith(f"rank 1 on {HOST} vanished during the first call: SIGKILL")
        assert message.endswith("about to kill")


@SIZES
def test_a_stray_write_while_timing(faulty_either: Tool, ranks: int, culprit: int) -> None:
    options = f"--set fault=stray,none --set call=4 --set culprit={culprit} --num-gpu {ranks}"
    outcome = hasty(faulty_either).run(FAULTY, options, status=1)
    message = broken_messages(outcome, "failed")["stray"]
    assert message.startswith(f"rank {culprit} on {HOST} ")
    assert "during timing" in message
    assert ("SIGSEGV" if faulty_either.backend == "host" else "ILLEGAL_ADDRESS") in message


def test_an_asynchronous_nccl_error(faulty_simulated: Tool) -> None:
    tool = hasty(faulty_simulated).with_env(RANKSWEEP_SIM_NCCL_ERROR="1:100")
    outcome = tool.run(FAULTY, "--set fault=nccl --num-gpu 2,4", status=1)
    assert statuses(outcome.rows) == ["ok", "failed", "ok"] * 2
    for row in outcome.rows[1::3]:
        assert row["message"].startswith(f"rank 1 on {HOST} failed during the first call: an NCCL")


def test_a_case_that_cannot_fit_is_skipped_without_a_relaunch(faulty_either: Tool) -> None:
    outcome = faulty_either.run(FAULTY, "--set fault=huge --num-gpu 2,4")
    message = broken_messages(outcome, "skipped")["huge"]
    assert message.startswith("needs 64") and message.endswith("iB is free")
    assert outcome.stderr.count("running ") == 2


def test_fail_fast_stops_at_the_first_fault(faulty: Tool) -> None:
    outcome = hasty(faulty).run(FAULTY, "--set fault=none,abort,slow --fail-fast", status=1)
    assert statuses(outcome.rows) == ["ok"] * 3 + ["planned", "failed"] + ["planned"] * 4
    assert not outcome.document["complete"]


def test_a_job_that_cannot_start_is_reported_once(faulty: Tool) -> None:
    tool = with_program(faulty, "mpirun", "echo called >>calls; echo no daemon here >&2; exit 3")
    outcome = tool.run(FAULTY, "--set copy=1,2 --num-gpu 2,4 --launches 2", status=2)
    assert (tool.directory / "calls").read_text() == "called\n"
    assert "could not start: mpirun ended early, with status 3\nno daemon here" in outcome.stderr
    assert set(statuses(outcome.rows)) == {"planned"}


def test_another_world_size_than_asked_for_fails(faulty: Tool) -> None:
    tool = with_program(
        hasty(faulty), "mpirun", f'shift 2; exec {shutil.which("mpirun")} -np 3 "$@"'
    )
    outcome = tool.run(FAULTY, status=2)
    assert outcome.stderr.count("MPI started a job of 3 ranks where 2 were asked for") == 1
    assert "ok" not in statuses(outcome.rows)


@pytest.mark.parametrize("role", ["mpirun", "guardian"])
def test_the_sweep_outlives_its_helpers(faulty: Tool, role: str) -> None:
    process = start_to_gate(hasty(faulty))
    (pid,), (mpirun,) = roles_of(faulty)[role], roles_of(faulty)["mpirun"]
    send(pid, signal.SIGKILL)
    wait_until(lambda: mpirun not in processes_of(faulty), "the end of mpirun")
    open_gate(faulty)
    # The row is blamed only if its heartbeat had arrived. Otherwise it runs again.
    outcome = finish(process, None)
    assert re.search("9 rows: (9 ok|8 ok, 1 failed)", outcome.stdout)
    assert "mpirun was ended by SIGKILL" in outcome.stderr


def test_the_sweep_outlives_a_rebuild(faulty: Tool) -> None:
    copy = Path(shutil.copy(faulty.executable, faulty.directory))
    process = start_to_gate(faulty.using(executable=copy), "--launches 2")
    copy.unlink()
    open_gate(faulty)
    assert "9 rows: 9 ok" in finish(process).stdout


def test_what_ranks_print_or_fork_leaves_results_intact(faulty: Tool) -> None:
    quiet = faulty.run(FAULTY, "--set fault=chatter,fork")
    assert "about to" not in quiet.stdout + quiet.stderr
    verbose = faulty.run(FAULTY, "--set fault=chatter,fork --verbose --format csv")
    assert statuses(quiet.rows) == statuses(verbose.rows) == ["ok"] * 6
    assert verbose.stderr.count('[rank 1] {"rows": [], "done": true}\n') == 2000
    assert len(verbose.stdout.splitlines()) == 1 + 6
