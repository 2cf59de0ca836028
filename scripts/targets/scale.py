"""Many ranks and many rows stay cheap."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .bench import RANKSWEEP, Bench, Figure, timed

SYNTHETIC_RANKS = 1024

# Stands in for mpirun and its ranks: answers the order with made-up records, as fast as it can.
# Every rank sends a heartbeat for each five cases.
SYNTHETIC_MPIRUN = """
import base64, collections, json, os
sent = collections.Counter()
def send(rank, kind, data):
    for start in range(0, len(data), 702):
        text = base64.b64encode(data[start : start + 702]).decode()
        print("@ranksweep", rank, sent[rank], kind, text, "+" if start + 702 < len(data) else ".")
        sent[rank] += 1
text = b""
while not text.endswith(b"\\n"):
    text += (more := os.read(0, 1 << 16))
    send(0, "r", b"%d" % len(more))
    print(end="", flush=True)
order = json.loads(text)
size = order["world_size"]
hosts = [{"rank": rank, "host": f"node{rank // 8}"} for rank in range(size)]
ranks = [h | {"median_us": 5 + h["rank"] / 7, "min_us": 14 / 3, "max_us": 2000 / 7} for h in hosts]
report = json.dumps({
    "status": "ok", "check": "passed", "ranks": ranks,
    "batch": 10, "samples_us": [200 + i / 7 for i in range(100)]})
def record(text):
    send(0, "j", text.encode() + b"\\n")
record(json.dumps({"placements": [h | {"world_size": size} for h in hosts]}))
for number, case in enumerate(order["cases"]):
    reports = ",".join(f'{{"row": {v["row"]}, "report": {report}}}' for v in case["variants"])
    record(f'{{"reports": [{reports}]}}')
    for rank in range(size if number % 5 == 0 else 0):
        send(rank, "s", b"\\1".ljust(280, b"\\0"))
record('{"done": true}')
"""


def sweep_of(rows: int, ranks: int) -> list[str]:
    """Each size gives two rows: the library and its control."""
    sizes = f"-b 4K -i 4K -e {rows // 2 * 4}K"
    options = f"--backend host --variant mpi,mpi --num-gpu {ranks} {sizes}"
    return [str(RANKSWEEP), "run", "all_reduce", *options.split()]


def planning_seconds(rows: int) -> float:
    seconds, output = timed(*sweep_of(rows, 8), "--dry-run")
    if not output.startswith(f"{rows} rows"):
        raise RuntimeError(f"not a plan of {rows} rows: {output[:100]}")
    return seconds


def merging_cost(
    scratch: Path, rows: int, *options: str, ranks: int = SYNTHETIC_RANKS
) -> tuple[float, float]:
    """Seconds and peak GiB of a launcher that merges, prints and saves synthetic records."""
    mpirun = scratch / "mpirun"
    mpirun.write_text(f"#!{sys.executable}{SYNTHETIC_MPIRUN}")
    mpirun.chmod(0o755)
    result = scratch / "synthetic.json"
    start = time.perf_counter()
    with subprocess.Popen(
        [*sweep_of(rows, ranks), *options, "--json", str(result)],
        env=os.environ | {"PATH": f"{scratch}:{os.environ['PATH']}"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    with result.open() as lines:
        figures = sum(line.count('"median_us"') for line in lines)
    result.unlink()
    if status != 0 or figures != rows * ranks:
        raise RuntimeError(f"wait status {status}, with the figures of {figures} ranks saved")
    return seconds, usage.ru_maxrss / 2**20


def measure(bench: Bench) -> Iterator[Figure]:
    seconds, rows = bench.timed_sweep("--num-gpu 64 --ci")
    measured = [row for row in rows if row["status"] == "ok" and len(row["ranks"]) == 64]
    yield Figure("CI sweep on 64 real ranks: rows measured", len(measured), at_least=1)
    yield Figure("its seconds", seconds)
    yield Figure("planning 100,000 rows, seconds", planning_seconds(100_000), at_most=2)

    few, _ = merging_cost(bench.scratch, 100, "--samples=100")
    many, memory = merging_cost(bench.scratch, 1000, "--samples=100")
    yield Figure(
        "merging and saving a launch of 1,000 rows of 1,024 ranks, seconds", many, at_most=20
    )
    yield Figure("its peak memory, GiB", memory, at_most=2)
    yield Figure("its time over that of 100 rows", many / few, at_most=12)
    eighth, _ = merging_cost(bench.scratch, 1000, "--samples=100", ranks=SYNTHETIC_RANKS // 8)
    yield Figure("its time over that of 128 ranks", many / eighth, at_most=9.6)
    yield Figure("the default of three launches, seconds", merging_cost(bench.scratch, 1000)[0])
