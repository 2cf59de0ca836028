"""--wrap, and the command that repeats a bad row."""

import json
import re
import shutil
import subprocess

import pytest

from faults import FAULTY, hasty, saved, statuses, write_script
from harness import ROOT, Outcome, Tool

ONE_ROW = f"{FAULTY} --variant before"


def documented_wrapper(part: str) -> str:
    wrappers = re.findall(r"--wrap '([^']*)'", (ROOT / "docs/failures.md").read_text())
    (wrapper,) = [text for text in wrappers if part in text]
    return wrapper


def printed_commands(outcome: Outcome) -> list[str]:
    _, commands = outcome.stderr.split(" alone:\n")
    return [line for line in commands.splitlines() if line.startswith("  ")]


def test_each_rank_runs_under_the_wrapper(faulty_either: Tool) -> None:
    write_script(faulty_either.directory / "tool", 'f=$1; shift; "$@"; printf "wrote $f"; touch $f')
    outcome = faulty_either.run(ONE_ROW, "--num-gpu 3 --wrap './tool rank%r.report'")
    assert statuses(outcome.rows) == ["ok"]
    for rank in range(3):
        assert (faulty_either.directory / f"rank{rank}.report").exists()
        assert f"[rank {rank}] wrote rank{rank}.report" in outcome.stderr


def test_one_rank_alone_can_be_wrapped(faulty: Tool) -> None:
    write_script(
        faulty.directory / "bin/nsys", 'echo $OMPI_COMM_WORLD_RANK >> ran; shift; exec "$@"'
    )
    tool = faulty.with_env(PATH=f"{faulty.directory}/bin:{faulty.env['PATH']}")
    tool.run(ONE_ROW, ["--wrap", documented_wrapper("set --")])
    assert (faulty.directory / "ran").read_text() == "0\n"


@pytest.mark.parametrize(
    ("wrapper", "causes"),
    [
        ("no-such-tool", ["ended with status 127 before the rank had started", "no-such-tool"]),
        ("true", ["ended with status 0 before the rank had started"]),
        ("[ %r = 1 ] && exit 3; exec", ["of rank 1 ended with status 3"]),
    ],
)
def test_a_wrapper_that_starts_no_rank_is_reported_once(
    faulty: Tool, wrapper: str, causes: list[str]
) -> None:
    outcome = hasty(faulty).run(ONE_ROW, "--num-gpu 2,3", ["--wrap", wrapper], status=2)
    assert statuses(outcome.rows) == ["planned"] * 2
    assert outcome.stderr.count("could not start") == 1
    assert [cause for cause in causes if cause not in outcome.stderr] == []


def test_a_wrapper_that_fails_afterwards_keeps_the_rows_and_fails_the_run(faulty: Tool) -> None:
    write_script(faulty.directory / "tool", '"$@"; exit 9')
    outcome = faulty.run(ONE_ROW, "--wrap ./tool", status=2)
    assert statuses(outcome.rows) == ["ok"]
    assert "of rank 1 ended with status 9 after the rank had finished" in outcome.stderr


def test_a_slow_wrapper_may_write_its_report(faulty: Tool) -> None:
    # Longer than a job without a wrapper is given to end.
    write_script(faulty.directory / "tool", 'r=$1; shift; "$@"; sleep $((r * 6)); touch report$r')
    faulty.run(ONE_ROW, "--wrap './tool %r'")
    assert (faulty.directory / "report1").exists()


def test_a_wrapper_that_never_ends_is_stopped(faulty: Tool) -> None:
    write_script(faulty.directory / "tool", '"$@"; sleep 600')
    outcome = hasty(faulty).run(ONE_ROW, "--wrap ./tool --hang-timeout 2", status=2)
    assert statuses(outcome.rows) == ["ok"]
    assert "the --wrap command was stopped 2 s after the ranks had finished" in outcome.stderr


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdb_shows_where_a_rank_crashed(faulty: Tool) -> None:
    wrapper = ["--wrap", documented_wrapper("gdb -batch")]
    assert statuses(faulty.run(ONE_ROW, wrapper).rows) == ["ok"]
    outcome = hasty(faulty).run(FAULTY, "--set fault=segv --variant bad", wrapper, status=1)
    assert statuses(outcome.rows) == ["failed"]
    # Its own words, or its wrapper's where the ranks went too close together to tell.
    assert re.search("^rank 1 on|command of rank 1 ended", outcome.rows[0]["message"])
    assert re.search(r"\[rank 1\] #\d+ .*faults::bad", outcome.stderr)


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_a_debugger_that_asks_for_input_does_not_hang(faulty: Tool) -> None:
    outcome = hasty(faulty).run(ONE_ROW, "--wrap 'gdb -q --args'", status=2)
    assert "before the rank had started" in outcome.stderr


def test_the_printed_command_repeats_a_bad_row_alone(faulty_either: Tool) -> None:
    tool = hasty(faulty_either)
    sweep = "--set fault=none,throw --set culprit=2 --num-gpu 2,3 --seed 5 --mode eager"
    outcome = tool.run(FAULTY, sweep, ["--env", "NOTE=it's a b"], status=1)
    (command,) = printed_commands(outcome)
    (bad,) = [row for row in outcome.rows if row["status"] != "ok"]
    assert "--json" not in command

    again = subprocess.run(
        f"{command} --json result.json", shell=True, cwd=tool.directory, env=tool.env
    )
    (row,) = saved(tool)["results"]
    assert again.returncode == 1
    for field in ("benchmark", "variant", "backend", "world_size", "params", "status", "message"):
        assert row[field] == bad[field]
    assert saved(tool)["settings"] == outcome.document["settings"]


def test_the_printed_command_has_the_edited_kernel_and_the_size_as_typed(ranksweep: Tool) -> None:
    (ranksweep.directory / "one_shot.cpp").write_text("#error edited")
    sweep = "--num-gpu 3 --set bytes=1001 --variant mpi,one_shot --kernel-dir . --samples 2"
    outcome = ranksweep.run(sweep, status=1)
    (command,) = printed_commands(outcome)
    again = ranksweep.using(executable=shutil.which("sh"))(["-c", f"{command} -J -"], status=1)
    (row,) = json.loads(again.stdout)["results"]
    assert row["params"] == outcome.rows[1]["params"] and "#error edited" in row["message"]
