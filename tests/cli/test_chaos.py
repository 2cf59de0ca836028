"""Kills or stops a random process at a random moment. RANKSWEEP_CHAOS_ROUNDS sets how often."""

import os
import random
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from faults import (
    FAULTY,
    assert_nothing_left,
    hasty,
    open_gate,
    roles_of,
    saved,
    shared_files_of,
    wait_until,
)
from harness import Tool, finish

ROUNDS = int(os.environ.get("RANKSWEEP_CHAOS_ROUNDS", "4"))
COPIES = ",".join(map(str, range(6)))
# The second launch waits at the gate, so the sweep cannot end before the blow.
SWEEP = f"{FAULTY} --set fault=slow,gate --set culprit=3 --set copy={COPIES} --num-gpu 2,4"


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_chaos_costs_at_most_one_row(faulty: Tool, seed: int) -> None:
    chance = random.Random(seed)
    role = chance.choice(["rank", "mpirun", "launcher"])
    blow = chance.choice([signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
    tool = hasty(faulty) if chance.random() < 0.5 else faulty
    tool("precompile faulty --backend host")
    printed = tool.directory / "printed"
    with printed.open("w") as stdout:
        process = tool.start(tool.run_words(SWEEP, "--hang-timeout 3"), stdout=stdout)

    time.sleep(chance.uniform(0, 1.5))
    files: set[Path] = set()

    def strike() -> bool:
        assert process.poll() is None, "the sweep ended before the blow"
        files.update(shared_files_of(tool))
        victims = [process.pid] if role == "launcher" else roles_of(tool)[role]
        with suppress(IndexError, ProcessLookupError):
            os.kill(chance.choice(victims), blow)
            return True
        return False

    wait_until(strike, f"a {role}")
    open_gate(tool)
    if (role, blow) == ("launcher", signal.SIGSTOP):
        time.sleep(chance.uniform(0, 1))
        files |= shared_files_of(tool)
        process.kill()
    process.wait(120)
    assert_nothing_left(tool, files)
    finish(process, None)

    before = saved(tool)["results"] if tool.result_file.exists() else []
    resumed = tool.run(SWEEP, "--resume", status=None)
    assert resumed.document["complete"], resumed.stderr
    for earlier, row in zip(before, resumed.rows, strict=False):
        assert earlier["status"] == "planned" or earlier == row
    # Figures that were shown must be the ones that were kept.
    shown = {line for line in printed.read_text().split("\n")[:-1] if is_table_row(line)}
    assert shown <= {*resumed.stdout.split("\n")}
    bad = [row for row in resumed.rows if row["status"] != "ok"]
    assert len(bad) <= (role != "launcher"), bad
    assert resumed.status == len(bad)


def is_table_row(line: str) -> bool:
    return line.strip()[:1].isdigit() and " rows" not in line
