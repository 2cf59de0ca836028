"""The stage that runs the Python examples."""

from __future__ import annotations

import importlib.util
import sys

from .machine import Setting
from .session import ROOT, Session, Skipped
from .sweeps import on_ranks, rows_of, sweep


def compare_with_do_bench(session: Session) -> None:
    program = [sys.executable, ROOT / "scripts/python_programs/against_do_bench.py"]
    sweep(session, "do_bench", "--num-gpu 1 --cache warm --full --max-time 0.1", program)
    for row in rows_of(session.folder / "do_bench.json"):
        if row["status"] == "ok":
            ratio = row["metrics"]["over_do_bench"]
            name = " ".join(map(str, [row["benchmark"], row["variant"], *row["params"].values()]))
            session.notes.append(f"  {name}: {ratio:.3f} of do_bench_cudagraph's time")
            session.has_failed |= abs(ratio - 1) > 0.05


def run(session: Session, setting: Setting) -> None:
    for name in ("ranksweep", "torch", "triton"):
        if importlib.util.find_spec(name) is None:
            raise Skipped(f"{sys.executable} has no {name}; run pip install . torch")
    compare_with_do_bench(session)
    for example in sorted((ROOT / "python/examples").glob("*.py")):
        options = f"{on_ranks(setting, setting.gpus)} --max-time 0.1"
        sweep(session, example.stem, options, [sys.executable, example])
