"""rs.measure returns soon, agrees with torch's own timer, and is fair to twins."""

import json
import os
import statistics
from collections.abc import Iterator

from targets.bench import PYTHON, ROOT, Bench, Figure, build_python_package, timed

IMPORT = "import time; t = time.perf_counter(); import ranksweep; print(time.perf_counter() - t)"


def within_a_percent(name: str, ratios: list[float]) -> Figure:
    close = sum(abs(ratio - 1) <= 0.01 for ratio in ratios)
    return Figure(f"{name}: calls of {len(ratios)} within 1% of 1", close)


def figures() -> Iterator[Figure]:
    env = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    imports = [float(timed(PYTHON, "-c", IMPORT, env=env)[1]) for _ in range(5)]
    yield Figure("import ranksweep: seconds", statistics.median(imports), at_most=0.2)

    found = json.loads(timed(PYTHON, ROOT / "scripts/python_programs/measuring.py", env=env)[1])
    yield Figure("a warm matmul: us", statistics.median(found["us"]))
    seconds = found["seconds"]
    yield Figure("rs.measure with its check: seconds", statistics.median(seconds), at_most=0.3)
    yield Figure("the first such call: seconds", seconds[0], at_most=0.3)
    ratio = statistics.median(found["over_torch"])
    yield Figure("its warm time over torch.utils.benchmark's", ratio, 0.97, 1.03)
    paired = within_a_percent("measure_variants of twins", found["paired"])
    paired.at_least = len(found["paired"]) - 1
    yield paired
    yield within_a_percent("torch.utils.benchmark twice", found["in_sequence"])


def measure(bench: Bench) -> Iterator[Figure]:
    if not build_python_package():
        return
    yield from figures()
