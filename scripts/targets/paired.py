"""`ab` inside one launch resolves 1%: it finds a planted 2%, and accuses no equal copy."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from targets.bench import RANKSWEEP, ROOT, Bench, Figure, Row

TRIALS = 20
RUN = "all_reduce --backend host --num-gpu 2 --variant two_shot --set bytes=4K,64K,1M,16M"
# Short calls wait together, after every 32nd, so that the clock resolves it and the ranks' waits
# overlap. The fraction is data, so that both sides have the same code.
OVERHEAD = """
namespace {
volatile double fraction = FRACTION - 1;
struct Overhead {
  uint64 start = now_ns();
  ~Overhead() {
    static double owed_ns = 0;
    const uint64 end = now_ns();
    static int calls = 0;
    owed_ns += (fraction + 1) * double(end - start);
    if (++calls % 32 != 0 && end - start < 5000) return;
    uint64 now = end;
    while (double((now = now_ns()) - end) < owed_ns) {
    }
    owed_ns -= double(now - end);
  }
};
}  // namespace
"""


def copy_of_two_shot(bench: Bench, name: str, overhead: float | None) -> Path:
    """With an `overhead`, each call waits for that fraction of its own time."""
    text = (ROOT / "benchmarks/kernels/two_shot.cu").read_text()
    if overhead is not None:
        kernel, first_line = "RANKSWEEP_KERNEL", "  const Range share"
        text = text.replace(kernel, OVERHEAD.replace("FRACTION", str(overhead)) + kernel)
        text = text.replace(first_line, "  const Overhead overhead;\n" + first_line)
    folder = bench.scratch / name
    folder.mkdir()
    # The name makes it a library of its own, at another address.
    (folder / "two_shot.cu").write_text(f"{text}// {name}\n")
    return folder


def compare(old: Path, new: Path) -> tuple[float, list[Row]]:
    sides = [f"--old=--kernel-dir {old}", f"--new=--kernel-dir {new}"]
    command = [str(RANKSWEEP), "ab", *sides, "--threshold=1", "--json=-", "--", *RUN.split()]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(f"ab gave {done.returncode}:\n{done.stderr}")
    rows = [row for row in json.loads(done.stdout)["rows"] if row["metric"] == "latency_us"]
    return time.perf_counter() - start, rows


def measure(bench: Bench) -> Iterator[Figure]:
    a, b = copy_of_two_shot(bench, "a", None), copy_of_two_shot(bench, "b", None)
    equal = [compare(a, b) for _ in range(TRIALS)]
    seconds = statistics.median(seconds for seconds, _ in equal)
    yield Figure("ab of two equal copies: seconds", seconds, at_most=15)
    reaches = [max(-row["pct_low"], row["pct_high"]) for _, rows in equal for row in rows]
    yield Figure(
        "the further end of its interval, median, %", statistics.median(reaches), at_most=1
    )
    clean = sum(all(r["verdict"] not in ("worse", "better") for r in rows) for _, rows in equal)
    yield Figure(f"runs of {TRIALS} that accuse no row", clean, at_least=19)

    usual, slower = copy_of_two_shot(bench, "usual", 0), copy_of_two_shot(bench, "slower", 0.02)
    planted = [compare(usual, slower)[1] for _ in range(TRIALS)]
    found = sum(any(row["verdict"] == "worse" for row in rows) for rows in planted)
    yield Figure(f"with a planted 2%: runs of {TRIALS} that fail as worse", found, at_least=19)
    for rows in zip(*planted, strict=True):
        size = f"at {rows[0]['params']['bytes']} B"
        yield Figure(f"  {size}: worse", sum(row["verdict"] == "worse" for row in rows))
        yield Figure(
            f"  {size}: change, median, %", statistics.median(r["pct_change"] for r in rows)
        )
