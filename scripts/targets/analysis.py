"""`ab` raises no false alarms, and large inputs are imported and drawn quickly."""

import json
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .bench import RANKSWEEP, ROOT, Bench, Figure, Row, cost_of, timed

AB_TRIALS = 20
AB_RUN = "all_reduce --backend host --num-gpu 2 --ci"
MB = 1_000_000


def passes_against_itself() -> bool:
    command = [str(RANKSWEEP), "ab", str(RANKSWEEP), str(RANKSWEEP), "--", *AB_RUN.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(f"ab gave {done.returncode}:\n{done.stderr}")
    return done.returncode == 0


def import_cost(scratch: Path, size: int) -> tuple[float, float]:
    """Seconds and peak MB for a soak test's log: one run over and over, with NCCL's messages."""
    run = (ROOT / "tests/cli/logs/info_lines.log").read_bytes()
    log = scratch / "soak.log"
    with log.open("wb") as out:
        for _ in range(size // len(run)):
            out.write(run)
    seconds, memory = cost_of(RANKSWEEP, "import", log, "--json", scratch / "soak.json")
    log.unlink()
    return seconds, memory / MB


def synthetic_row(index: int, rng: random.Random) -> Row:
    """Rows run through 4 variants, 25 sizes, 2, 4 and 8 ranks, and then benchmarks."""
    variant, size, ranks = index % 4, 8 << (index // 4 % 25), 2 << (index // 100 % 3)
    samples = sorted((5 + size / 1e5) * rng.lognormvariate(0, 0.05) for _ in range(50))
    places = {"min": 0, "p20": 10, "median": 25, "p80": 40, "max": 49}
    times = {f"{name}_us": samples[places[name]] for name in ("median", "min", "max")}
    return {
        "benchmark": f"benchmark_{index // 300}",
        "variant": f"variant_{variant}",
        "backend": "host",
        "world_size": ranks,
        "params": {"bytes": size, "dtype": "bf16"},
        "status": "ok",
        "latency_us": {name: samples[place] for name, place in places.items()},
        "ranks": [{"rank": rank, "host": "a"} | times for rank in range(ranks)],
        "metrics": {"busbw_gb_per_s": size / samples[25] / 1e3},
        "speedup": {"over": "variant_0", "ratio": 1, "low": 0.9, "high": 1.1} if variant else None,
        "launches": [{"batch": 10, "samples_us": samples}],
    }


def report_seconds(scratch: Path) -> float:
    rng = random.Random(1)
    rows = [synthetic_row(index, rng) for index in range(10_000)]
    results = scratch / "large.json"
    results.write_text(json.dumps({"format": "ranksweep", "version": 1, "results": rows}))
    return timed(RANKSWEEP, "report", results, "--html", scratch / "large.html")[0]


def measure(bench: Bench) -> Iterator[Figure]:
    small, _ = import_cost(bench.scratch, 50 * MB)
    large, memory = import_cost(bench.scratch, 500 * MB)
    yield Figure("import of a 500 MB log, seconds", large)
    yield Figure(
        "its time for each byte, over that of a 50 MB log", large / small / 10, at_most=1.3
    )
    yield Figure("its peak memory, MB", memory, at_most=200)
    yield Figure("HTML report of 10,000 rows, seconds", report_seconds(bench.scratch), at_most=3)
    passes = sum(passes_against_itself() for _ in range(AB_TRIALS))
    yield Figure(f"ab of a build against itself: passes of {AB_TRIALS}", passes, at_least=19)
