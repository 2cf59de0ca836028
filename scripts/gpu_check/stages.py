"""Shares the time among the stages, and makes the summary and the archive."""

from __future__ import annotations

import tarfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import examples, machine, nccl_tests, sweeps, tests
from .machine import Setting
from .session import GRACE_SECONDS, RANKSWEEP, Command, OutOfTime, Session, Skipped


@dataclass(frozen=True)
class Stage:
    name: str
    # Its part of the time that is left when it starts, against those of the stages still to come.
    weight: int
    run: Callable[[Session, Setting], None]


def draw_pages(session: Session, _: Setting) -> None:
    files = [file for file in session.folder.parent.glob("*/*.json") if len(file.suffixes) == 1]
    measured = [f for f in files if any(row["status"] == "ok" for row in sweeps.rows_of(f))]
    if not measured:
        raise Skipped("nothing was measured")
    session.run(
        *(
            Command(file.stem, [RANKSWEEP, "report", file, "--html", file.with_suffix(".html")])
            for file in measured
        )
    )


FIRST = Stage("machine", 120, machine.describe)
# Short ones come early, so that the long ones get what they leave.
OPTIONAL = (
    Stage("calibration", 25, sweeps.calibration),
    Stage("nvcc", 15, sweeps.nvcc),
    Stage("groups", 25, sweeps.groups),
    Stage("collectives", 35, sweeps.collectives),
    Stage("workloads", 35, sweeps.workloads),
    Stage("nccl-tests", 60, nccl_tests.compare),
    Stage("all_reduce", 80, sweeps.all_reduce),
    Stage("torch", 120, examples.run),
    Stage("patterns", 50, sweeps.patterns),
    Stage("concurrency", 80, tests.concurrency),
    Stage("sanitizer", 35, tests.sanitizer),
    Stage("tests", 120, tests.tests),
)
LAST = Stage("pages", 5, draw_pages)


def run_stage(stage: Stage, session: Session, setting: Setting) -> str:
    """Returns its verdict."""
    try:
        stage.run(session, setting)
    except Skipped as why:
        session.notes.append(str(why))
        return "skipped"
    except OutOfTime:
        return "FAILED" if session.has_failed else "out of time"
    except KeyboardInterrupt:
        return "interrupted"
    except Exception as error:  # Whatever it is, the other stages and the archive are still wanted.
        session.fail(f"{type(error).__name__}: {error}")
    return "FAILED" if session.has_failed else "passed"


def run_stages(chosen: list[Stage], setting: Setting, folder: Path, seconds: float) -> Counter[str]:
    """Prints the summary as it grows, and returns how many stages had each verdict."""
    stages = [FIRST, *chosen, LAST]
    end = time.monotonic() + seconds
    verdicts: Counter[str] = Counter()
    with (folder / "summary.txt").open("w") as summary:

        def say(line: str) -> None:
            print(line, flush=True)
            print(line, file=summary, flush=True)

        for index, stage in enumerate(stages):
            start = time.monotonic()
            share = stage.weight / sum(later.weight for later in stages[index:])
            # One that overruns must not take the time of the next with its ending.
            session = Session(folder / stage.name, start + share * (end - start - GRACE_SECONDS))
            verdict = run_stage(stage, session, setting)
            verdicts[verdict] += 1
            say(f"{stage.name:<13}{verdict:<13}{time.monotonic() - start:4.0f} s")
            for note in session.notes:
                say(f"    {note}")
            if verdict == "interrupted" or setting.gpus == 0:
                break
        say(f"\nstages: {sweeps.tally(verdicts)}")
        if verdicts["out of time"]:
            say("For more time, pass --minutes; to repeat some stages, --stages.")
    return verdicts


def pack(folder: Path) -> Path:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        return entry

    path = folder.with_suffix(".tar.gz")
    with tarfile.open(path, "w:gz") as archive:
        archive.add(folder, folder.name, filter=without_owner)
    return path
