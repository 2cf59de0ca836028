"""How a sweep spreads its samples over launches and passes, and what it says of its intervals."""

import csv
import fcntl
import os
import pty
import struct
import termios
from contextlib import suppress

import pytest

from documents import compared, flowing
from harness import Tool, finish

CASE = "copy --num-gpu 1 --set bytes=4K --max-time 0.01"


def test_a_default_sweep_takes_three_launches_and_shows_the_first_early(either: Tool) -> None:
    outcome = either.run(CASE)
    for row in outcome.rows:
        assert len(row["launches"]) == 3
        assert row["check"] == "passed" and "within_launch" not in row
    assert outcome.document["settings"]["launches"] == "3 to 6"
    assert "*" not in outcome.stdout and "so far" not in outcome.stdout
    early, _ = outcome.stderr.split("launch 2 of 3")
    assert "so far | copy, 1 rank" in early and ("%*" in early or "wide*" in early)


@pytest.mark.parametrize(
    ("options", "passes"), [("--launches 1", 3), ("--ci", 0), ("--samples 7", 0), ("--wrap env", 0)]
)
def test_one_launch_marks_its_intervals(ranksweep: Tool, options: str, passes: int) -> None:
    outcome = ranksweep.run(CASE, options)
    (row,) = outcome.rows
    (launch,) = row["launches"]
    assert len(launch.get("passes", [])) == passes
    assert row["within_launch"]
    assert "* the interval leaves out the variation" in flowing(outcome.stdout)
    (line,) = csv.DictReader(ranksweep("report result.json --format csv").stdout.splitlines())
    assert line["within_launch"] == "true"


def test_passes_keep_the_batch_and_leave_a_wrong_row_alone(misbehaving: Tool) -> None:
    args = "one_bad_element --num-gpu 2 --set error=0.125,0.5 --launches 1 --max-time 0.01"
    right, wrong = misbehaving.run(args, status=1).rows
    assert (right["check"], len(right["launches"][0]["passes"])) == ("passed", 3)
    assert wrong["status"] == "wrong" and not wrong["message"].startswith("in pass")


def test_a_terminal_shows_the_results_so_far_in_place(ranksweep: Tool) -> None:
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 40, 100, 0, 0))
    tool = ranksweep.with_env(TERM="xterm")
    process = tool.start(tool.run_words(CASE), stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while text := os.read(screen, 4096):
            shown += text
    os.close(screen)
    assert finish(process).stdout.count("copy, 1 rank") == 1
    assert b"copy, 1 rank" in shown and b"so far" not in shown
    assert b"A\x1b[J" in shown[shown.rindex(b"copy, 1 rank") :]


def test_a_paired_ab_that_loses_a_launch_does_not_pass(ranksweep: Tool) -> None:
    wrapper = ranksweep.directory / "fourth_fails"
    wrapper.write_text(
        "#!/bin/sh\n"
        '[ "$OMPI_COMM_WORLD_RANK" = 0 ] && echo >>count && [ $(wc -l <count) = 4 ] && exit 1\n'
        'exec "$@"\n'
    )
    wrapper.chmod(0o755)
    sides = "--old '--algorithm ring' --new '--algorithm ring' --threshold 100000 --launches 5"
    run = (
        f"all_reduce --variant mpi --backend host --num-gpu 2 --set bytes=4K --ci --wrap {wrapper}"
    )
    outcome = compared(ranksweep, "ab", sides, "--", run, status=2)
    assert outcome.document["outcome"] == "inconclusive"
    assert outcome.document["doubts"] == ["both sides are incomplete"]
