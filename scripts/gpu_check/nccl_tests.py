"""All-reduce by nccl-tests and by ranksweep, on equal terms."""

from __future__ import annotations

import json
import os
import shlex
import statistics
import tempfile
from pathlib import Path

from .machine import Setting
from .session import RANKSWEEP, Command, Session, Skipped
from .sweeps import size_of, sweep

# Under capture NCCL would register their buffers and not ours, and they alone ask for the second.
VARIABLES = {"NCCL_GRAPH_REGISTER": "0", "NCCL_NVLINK_UTIL_CENTRIC_SCHED_ENABLE": "1"}
MODES = {"graph": "-G 10", "eager": "-G 0"}
# Their default is the mean over ranks.
SLOWEST_RANK = ("-a", "3")


def find_program(folder: Path) -> Path | None:
    names = ("all_reduce_perf_mpi", "all_reduce_perf")
    paths = [place / name for place in (folder, folder / "build") for name in names]
    return next((path.resolve() for path in paths if path.is_file()), None)


def start_words(session: Session, program: Path, gpus: int) -> list[object]:
    if b"MPI_Init" in program.read_bytes():
        mpirun = f"mpirun --allow-run-as-root --oversubscribe --bind-to none -np {gpus}"
        return [*mpirun.split(), program, "-g", 1]
    session.notes.append("nccl-tests was built without MPI, so its ranks are threads")
    return [program, "-t", gpus, "-g", 1]


def note_comparison(session: Session, mode: str, file: Path) -> None:
    rows = [row for row in json.loads(file.read_text())["rows"] if "pct_change" in row]
    if not rows:
        session.fail(f"{mode}: the two have no row in common")
        return
    middle = statistics.median(row["pct_change"] for row in rows)
    farthest = max(rows, key=lambda row: abs(float(row["pct_change"])))
    session.notes.append(
        f"{mode}: our time against theirs is {middle:+.1f}% in the median of {len(rows)} rows, "
        f"and farthest at {size_of(farthest)}, with {farthest['pct_change']:+.1f}%"
    )


def compare_mode(
    session: Session, setting: Setting, start: list[object], mode: str, variables: dict[str, str]
) -> None:
    flags = f"-b 4K -e {'64K' if setting.is_short else '256M'} -f 4 -d float -n 20 -w 5 "
    flags += MODES[mode]
    theirs = f"theirs_{mode}"
    if not session.run(Command(theirs, [*start, *flags.split(), *SLOWEST_RANK], variables)):
        return
    ours = f"all_reduce --variant nccl --set placement=all --full -g {setting.gpus} {flags}"
    library = f"--nccl-lib {shlex.quote(str(setting.nccl))}"
    if not sweep(session, f"ours_{mode}", f"{ours} {library}", variables=VARIABLES):
        return
    compare_files(session, setting, mode, session.folder / f"ours_{mode}.json")


def compare_drop_in(
    session: Session, setting: Setting, mode: str, start: list[object], variables: dict[str, str]
) -> None:
    """Their program, as `start` runs it, against ours of the same name with -g N."""
    flags = ("-b 64K -e 64K" if setting.is_short else "-b 4K -e 1G -f 4").split()
    ours = [RANKSWEEP, "all_reduce_perf", "-g", setting.gpus, "--nccl-lib", setting.nccl]
    for side, words in (("theirs", start), ("ours", ours)):
        if not session.run(Command(f"{side}_{mode}", [*words, *flags], variables)):
            return
    compare_files(session, setting, mode, session.log(f"ours_{mode}"))


def compare_files(session: Session, setting: Setting, mode: str, ours: Path) -> None:
    file = session.folder / f"{mode}.comparison.json"
    words = [RANKSWEEP, "compare", session.log(f"theirs_{mode}"), ours]
    words += ["--no-stats", "--collective", "all_reduce", "--num-gpu", str(setting.gpus)]
    words += ["--json", file, "--html", file.with_suffix(".html")]
    # A difference is a finding, and no fault.
    if session.run(Command(f"compare_{mode}", words, good_statuses=(0, 1))):
        note_comparison(session, mode, file)


def compare(session: Session, setting: Setting) -> None:
    if setting.nccl_tests is None:
        raise Skipped("--nccl-tests FOLDER was not given")
    start = start_words(session, setting.nccl_tests, setting.gpus)
    with tempfile.TemporaryDirectory() as folder:
        # So that they load our NCCL, and nothing else that lies beside it.
        Path(folder, "libnccl.so.2").symlink_to(setting.nccl)
        search = ":".join(filter(None, [folder, os.environ.get("LD_LIBRARY_PATH")]))
        for mode in MODES:
            compare_mode(session, setting, start, mode, {**VARIABLES, "LD_LIBRARY_PATH": search})
        drop_ins: dict[str, list[object]] = {
            "drop_in": [*start, *SLOWEST_RANK],
            "plain_g": [setting.nccl_tests, "-g", setting.gpus],
        }
        for mode, words in drop_ins.items():
            compare_drop_in(session, setting, mode, words, {"LD_LIBRARY_PATH": search})
