"""`diagnose` is right about planted faults, takes few rounds, and reads many logs quickly."""

import json
import random
import shutil
from collections.abc import Iterator
from itertools import combinations

from targets.bench import RANKSWEEP, ROOT, Bench, Figure, cost_of, timed

HEADING = "#  size  count  type  redop  root" + "  time  algbw  busbw  #wrong" * 2


def pair_log(pair: tuple[int, int], share: float, rng: random.Random) -> str:
    """Two tests of 16 ranks at 10 sizes."""
    ranks = [
        f"#  Rank {rank:2} Group  0 Pid 1000 on node{pair[rank // 8]:03} device  {rank % 8} "
        f"[0000:{rank % 8}b:00] NVIDIA H100 80GB HBM3"
        for rank in range(16)
    ]
    lines = []
    for name, blocks, factor in (("alltoall", 16, 15 / 16), ("sendrecv", 1, 1)):
        lines += [f"# Collective test starting: {name}_perf", "# Using devices", *ranks]
        lines += ["#  out-of-place  in-place", HEADING]
        for size in (32 << 20 << step for step in range(10)):
            rate = rng.gauss(25, 0.5) * share
            cell = f"  {size / rate / 1e3:7.1f}  {rate:6.2f}  {rate * factor:6.2f}       0"
            lines.append(f"{size:12}  {size // 4 // blocks:12}     float    none      -1{cell * 2}")
        lines += ["# Out of bounds values : 0 OK", "# Avg bus bandwidth    : 25", ""]
    return "\n".join(lines)


def cost_of_all_pairs(bench: Bench, hosts: int) -> tuple[float, int]:
    """With a slow host, and two islands."""
    rng = random.Random(1)
    folder = bench.scratch / "pairs"
    folder.mkdir()
    for a, b in combinations(range(hosts), 2):
        share = 0.6 if 7 in (a, b) or a % 2 != b % 2 else 1
        (folder / f"{a}_{b}.log").write_text(pair_log((a, b), share, rng))
    result = bench.scratch / "diagnosis.json"
    cost = min(cost_of(RANKSWEEP, "diagnose", folder, "--json", result, status=1) for _ in range(3))
    shutil.rmtree(folder)
    kinds = [finding["kind"] for finding in json.loads(result.read_text())["findings"]]
    if kinds != ["host", "islands"]:
        raise RuntimeError(f"diagnose found {kinds}")
    return cost


def measure(bench: Bench) -> Iterator[Figure]:
    report = bench.scratch / "planted.json"
    tests = "--gtest_filter=PlantedClusters.*:PlantedFleets.*:Rounds.FindOneBadHostAmong1024"
    timed(ROOT / "build/tests/report_tests", tests, f"--gtest_output=json:{report}")
    suites = {s["name"]: s["testsuite"][0] for s in json.loads(report.read_text())["testsuites"]}
    clusters, fleets, rounds = suites["PlantedClusters"], suites["PlantedFleets"], suites["Rounds"]
    yield Figure("planted faults named exactly, %", float(clusters["percent_exact"]), at_least=95)
    yield Figure("false alarms, %", float(clusters["percent_false_alarms"]), at_most=0.99)
    yield Figure("untidy clusters: named exactly, %", float(fleets["percent_exact"]), at_least=90)
    yield Figure("with a good host drained, %", float(fleets["percent_drains"]), at_most=0.99)
    yield Figure("healthy, with a finding, %", float(fleets["percent_false_alarms"]), at_most=1.99)
    yield Figure("healthy, but too noisy to judge, %", float(fleets["percent_not_judged"]))
    yield Figure("rounds to name one bad host of 1,024", float(rounds["rounds"]), at_most=4)
    yield Figure("with its second try, and all together", float(rounds["rounds_in_all"]))

    tenth, _ = cost_of_all_pairs(bench, 81)
    seconds, memory = cost_of_all_pairs(bench, 256)
    yield Figure("the 32,640 pair logs of 256 hosts: seconds", seconds, at_most=30)
    yield Figure("its peak memory, MiB", memory / 2**20, at_most=1024)
    yield Figure("its time over that of a tenth as many logs", seconds / tenth, at_most=12)
