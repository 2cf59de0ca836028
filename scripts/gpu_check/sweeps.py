"""The stages that run benchmarks."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .machine import Setting
from .session import BUILD, RANKSWEEP, Command, Session, Skipped

CALIBRATION = ("spin", "copy")
ALL_REDUCE = ("all_reduce", "all_reduce_rmsnorm")
COLLECTIVES = (
    *("all_gather", "reduce_scatter", "broadcast", "reduce"),
    *("alltoall", "gather", "scatter", "sendrecv"),
)
WORKLOADS = ("attention", "gemm", "train_step")


def rows_of(file: Path) -> list[dict[str, Any]]:
    return list(json.loads(file.read_text())["results"]) if file.exists() else []


def tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def note_rows(session: Session, file: Path) -> None:
    rows = rows_of(file)
    if not rows:
        return
    warnings = Counter(warning["code"] for row in rows for warning in row["warnings"])
    session.notes.append(
        f"{file.name}: {tally(Counter(row['status'] for row in rows))}"
        + (f"; warnings: {tally(warnings)}" if warnings else "")
    )
    examples = {
        (row["status"], row["benchmark"], row["variant"]): row["message"].partition("\n")[0]
        for row in reversed(rows)
        if row["status"] not in ("ok", "planned")
    }
    for (status, benchmark, variant), message in sorted(examples.items()):
        session.notes.append(f"  {status}, {benchmark} {variant}: {message}")
        session.has_failed |= status != "skipped"


def sweep(
    session: Session,
    name: str,
    arguments: str,
    program: Sequence[object] = (RANKSWEEP,),
    variables: Mapping[str, str] | None = None,
) -> bool:
    file = session.folder / f"{name}.json"
    # So that a hang costs a row, and not all of the stage's time.
    fixed = ["--backend", "cuda", "--hang-timeout", "30", "--json", file]
    try:
        words = [*program, "run", *shlex.split(arguments), *fixed]
        return session.run(Command(name, words, variables or {}))
    finally:
        note_rows(session, file)


def on_ranks(setting: Setting, *world_sizes: int) -> str:
    """Where ranks must share GPUs only the checks count, and the short range has those."""
    is_shared = max(world_sizes) > setting.gpus
    extent = "--ci" if setting.is_short or is_shared else "--full"
    sizes = ",".join(map(str, sorted(set(world_sizes))))
    return f"--num-gpu {sizes} {extent}" + (" --share-gpus" if is_shared else "")


def on_all_gpus(setting: Setting) -> str:
    return on_ranks(setting, max(setting.gpus, 2))


def few_sizes(options: str) -> str:
    return f"{options} --set bytes=4K,1M,64M" if "--full" in options else options


def calibration(session: Session, setting: Setting) -> None:
    sweep(session, "calibration", f"{' '.join(CALIBRATION)} --busy {on_ranks(setting, 1)}")


def all_reduce(session: Session, setting: Setting) -> None:
    # The largest world first, in case time runs out.
    smaller = [size for size in (4, 2) if size < setting.gpus] if setting.gpus > 1 else [2, 4]
    for size in (setting.gpus, *smaller):
        options = f"{' '.join(ALL_REDUCE)} {on_ranks(setting, size)}"
        sweep(session, f"all_reduce_{size}", f"{options} --max-time 0.2")
        if size == setting.gpus > 1:
            note_figures(session, session.folder / f"all_reduce_{size}.json")


def note_figures(session: Session, file: Path) -> None:
    rows = [r for r in rows_of(file) if r["benchmark"] == "all_reduce" and r["status"] == "ok"]
    for variant in dict.fromkeys(row["variant"] for row in rows):
        own = [row for row in rows if row["variant"] == variant]
        peak = max(own, key=lambda row: float(row["metrics"]["busbw_gb_per_s"]))
        session.notes.append(
            f"  {variant}: {own[0]['latency_us']['median']:.2f} us at {size_of(own[0])}; "
            f"busbw up to {peak['metrics']['busbw_gb_per_s']:.1f} GB/s at {size_of(peak)}"
        )


def size_of(row: Mapping[str, Any]) -> str:
    size = row["params"]["bytes"]
    return f"{size / 2**20:g} MiB" if size >= 2**20 else f"{size / 2**10:g} KiB"


def collectives(session: Session, setting: Setting) -> None:
    options = f"{few_sizes(on_all_gpus(setting))} --max-time 0.2"
    sweep(session, "collectives", f"{' '.join(COLLECTIVES)} {options}")


def groups(session: Session, setting: Setting) -> None:
    ranks = on_ranks(setting, max(setting.gpus // 2 * 2, 4))
    sweep(session, "pairs", f"all_reduce --split 'DIV 2' {few_sizes(ranks)}")


def patterns(session: Session, setting: Setting) -> None:
    """Every built-in benchmark that no other stage has."""
    taken = (*CALIBRATION, *ALL_REDUCE, *COLLECTIVES, *WORKLOADS)
    names = [name for name in setting.benchmarks if name not in taken]
    if not names:
        raise Skipped("the other stages have all benchmarks")
    sweep(session, "patterns", f"{' '.join(names)} {on_all_gpus(setting)} --max-time 0.1")


def workloads(session: Session, setting: Setting) -> None:
    options = f"{on_ranks(setting, setting.gpus)} --max-time 0.2"
    sweep(session, "workloads", f"{' '.join(WORKLOADS)} {options}")


def nvcc(session: Session, setting: Setting) -> None:
    program = BUILD / "tests/native_bench"
    if not program.exists():
        raise Skipped("`scripts/build native_bench`, which needs nvcc, has not been done")
    sweep(session, "square", few_sizes(on_ranks(setting, 1)), [program])
