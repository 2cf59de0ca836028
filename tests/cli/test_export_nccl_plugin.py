"""The exported tuner plugin, compiled and called as NCCL calls it."""

import json
import random
import subprocess
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from harness import QUICK, Tool
from tunings import PROGRAMS, Rule, band, write_tuning

# In NCCL's order. The last stands for the collectives that have no choice of algorithm.
COLLECTIVES = ["broadcast", "reduce", "all_gather", "reduce_scatter", "all_reduce", "sendrecv"]
ALGORITHMS = ["tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"]
PAIRS = [
    f"{algorithm}/{protocol}" for algorithm in ALGORITHMS for protocol in ("ll", "ll128", "simple")
]
USUAL_COSTS = dict.fromkeys(PAIRS, 20)


class Call(NamedTuple):
    ranks: int
    nodes: int
    collective: str = "all_reduce"
    size: int = 4096
    costs: dict[str, int] = USUAL_COSTS


def forced_pairs(tool: Tool, calls: list[Call], version: int = 6) -> list[str | None]:
    """Compiles tuner.c. For each call, the pair that it made the cheapest; it changed no other."""
    cc = tool.using(executable=Path("cc"))
    cc("-shared -fPIC -Wall -Wextra -Wpedantic -Werror tuner.c -o tuner.so")
    cc(PROGRAMS / "tuner_driver.c", "-o driver -ldl")
    lines = [
        [
            call.ranks,
            call.nodes,
            COLLECTIVES.index(call.collective),
            call.size,
            *call.costs.values(),
        ]
        for call in calls
    ]
    answers = subprocess.check_output(
        ["./driver", "./tuner.so", str(version)],
        input="\n".join(" ".join(map(str, line)) for line in lines),
        cwd=tool.directory,
        text=True,
    )
    forced: list[str | None] = []
    for call, answer in zip(calls, answers.splitlines(), strict=True):
        channels, *costs = map(float, answer.split())
        changed = {p: cost for p, cost in zip(PAIRS, costs, strict=True) if cost != call.costs[p]}
        assert channels == 0 and list(changed.values()) in ([], [0])
        forced.append(next(iter(changed), None))
    return forced


def export(tool: Tool, *rules: Rule, status: int = 0, **fields: Any) -> str:
    write_tuning(tool, "cuda", *rules, **fields)
    return tool("report result.json --export nccl-plugin=tuner.c", status=status).stderr


@pytest.mark.parametrize("version", [4, 5, 6])
def test_it_changes_exactly_the_calls_that_have_a_rule(ranksweep: Tool, version: int) -> None:
    rings = ["ring/ll", "ring/ll128", "ring/simple"]
    reducing = ["tree/ll", "tree/ll128", "nvls_tree/simple", "collnet_chain/simple"]
    tables = {
        ("all_reduce", 8, 1): ["nvls/simple", None, *reducing],
        ("all_reduce", 16, 2): rings,
        ("all_gather", 8, 1): ["pat/simple", "collnet_direct/simple"],
        ("reduce_scatter", 8, 2): [None, "ring/ll"],
        ("broadcast", 16, 1): rings,
        ("reduce", 2, 1): rings[::-1],
    }
    ends = [1 << power for power in (10, 12, 20, 31, 32, 33, 34)]
    rules = [
        band(ends[i], ends[i + 1] - 1, f"nccl@{pair}" if pair else "nccl")
        | {"benchmark": collective, "world_size": ranks, "nccl_nodes": nodes}
        for (collective, ranks, nodes), pairs in tables.items()
        for i, pair in enumerate(pairs)
    ]
    export(ranksweep, *rules, environment={"devices": ["*/ ??/\n#error \x1b\\"]})

    draw = random.Random(version)
    sizes = [0, 2**64 - 1, *ends, *(end - 1 for end in ends)]
    calls, expected = [], []
    for ranks, nodes, collective, size in product([1, 2, 8, 16], [1, 2, 3], COLLECTIVES, sizes * 4):
        # NCCL marks an unusable pair with -1, which it may then multiply by 1024.
        costs = {pair: draw.choice([-1, -1024, *range(10, 20)]) for pair in PAIRS}
        calls.append(Call(ranks, nodes, collective, size, costs))
        bands = zip(ends, ends[1:], tables.get((collective, ranks, nodes), []), strict=False)
        pair = next((pair for first, end, pair in bands if first <= size < end), None)
        expected.append(pair if pair and costs[pair] > 0 else None)
    assert forced_pairs(ranksweep, calls, version) == expected
    assert set(expected) == {pair for pairs in tables.values() for pair in pairs}


def test_it_forces_no_ring_that_nccl_avoids_for_fp8(ranksweep: Tool) -> None:
    export(ranksweep, band(1, 8192, "nccl@ring/simple", world_size=16, nccl_nodes=2))
    fp8 = {pair: cost * (1024 if "ring" in pair else 1) for pair, cost in USUAL_COSTS.items()}
    assert forced_pairs(ranksweep, [Call(16, 2), Call(16, 2, costs=fp8)]) == ["ring/simple", None]


def test_a_rule_that_lost_to_nccl_is_left_out(ranksweep: Tool) -> None:
    timed = {"over": "nccl", "nccl_nodes": 1}
    rules = band(1, 99, "nccl@ring/ll", speedup=0.8), band(100, 999, "nccl@tree/ll", speedup=1.2)
    assert "ring/ll was slower" in export(ranksweep, *(rule | timed for rule in rules))
    assert forced_pairs(ranksweep, [Call(4, 1, size=n) for n in (50, 500)]) == [None, "tree/ll"]


def placed(hosts_by_job: dict[int, str], **more: Any) -> dict[str, Any]:
    ranks = [{"world_size": n, "host": host} for n, hosts in hosts_by_job.items() for host in hosts]
    return {"ranks": ranks} | more


def test_without_nccls_count_only_a_job_on_one_host_has_rules(ranksweep: Tool) -> None:
    rules = [band(1, 8192, "nccl@tree/ll", world_size=ranks) for ranks in (2, 4)]
    notes = export(ranksweep, *rules, environment=placed({2: "aa", 4: "aabb"}))
    assert "4 ranks: the tuning does not say how many nodes" in notes and "2 ranks" not in notes
    calls = [Call(2, 1), Call(2, 2), Call(4, 1), Call(4, 2)]
    assert forced_pairs(ranksweep, calls) == ["tree/ll", None, None, None]


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"environment": placed({2: "aa", 4: "aabb"}), "settings": {"split": "MOD 2"}},
        {"environment": placed({2: "aa"}, variables={"NCCL_SHM_DISABLE": "1"})},
        {"environment": placed({2: "aa"}), "settings": {"share_gpus": "on"}},
    ],
)
def test_an_unknown_count_is_never_guessed(ranksweep: Tool, fields: dict[str, Any]) -> None:
    message = export(ranksweep, band(1, 8192, "nccl@tree/ll", world_size=2), status=2, **fields)
    assert "how many nodes" in message and not (ranksweep.directory / "tuner.c").exists()


@pytest.mark.parametrize("command", ["tune --num-gpu 2", "report result.json"])
def test_the_kind_for_nccls_example_plugin_names_its_successor(
    ranksweep: Tool, command: str
) -> None:
    write_tuning(ranksweep, "cuda", band(1, 2, "nccl"))
    message = ranksweep(command, "--export nccl-tuner=nccl_tuner.conf", status=2).stderr
    assert "--export nccl-plugin=tuner.c" in message and "cc -shared -fPIC" in message


TUNE = f"tune broadcast --set bytes=4K {QUICK} --launches 1 --json result.json"


@pytest.fixture
def four_hosts(simulated: Tool) -> Tool:
    """With --share-gpus, each rank on this one GPU seems to NCCL to have a host of its own."""
    return simulated.with_env(RANKSWEEP_SIM_GPUS=1)


@pytest.mark.parametrize(
    ("options", "ranks", "nodes"),
    [("", 4, 4), ("--env RANKSWEEP_SIM_NVLINK_DOMAIN=1", 4, 1), ("--split 'DIV 2'", 2, 2)],
)
def test_a_rule_is_for_the_nodes_that_nccl_counted(
    four_hosts: Tool, options: str, ranks: int, nodes: int
) -> None:
    # NCCL's own choice is no candidate, so that the rule has a pair.
    command = f"{TUNE} --num-gpu 4 --share-gpus --variant nccl@ring/simple {options}"
    four_hosts(command)
    four_hosts(command, "--resume")
    four_hosts("report result.json --export nccl-plugin=tuner.c")
    shapes = list(product([2, 4], [1, 2, 4]))
    forced = forced_pairs(four_hosts, [Call(*shape, "broadcast") for shape in shapes])
    assert forced == ["ring/simple" if shape == (ranks, nodes) else None for shape in shapes]


def test_tune_stops_after_one_launch_if_nccl_does_not_tell_its_nodes(four_hosts: Tool) -> None:
    options = "--num-gpu 2 --share-gpus --env NCCL_DEBUG=WARN --export nccl-plugin=tuner.c"
    message = four_hosts(TUNE, options, status=2).stderr
    assert "unset NCCL_DEBUG" in message and "confirming" not in message


@pytest.mark.parametrize("is_disabled", [False, True])
def test_a_pair_that_nccl_has_disabled_is_no_candidate(simulated: Tool, is_disabled: bool) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_NO_LL128=int(is_disabled))
    tool(TUNE, "--num-gpu 2 --export nccl-plugin=tuner.c")
    tuning = json.loads(tool.result_file.read_text())
    names = {own["name"] for own in tuning["rules"] + tuning["curves"]}
    assert ("nccl@ring/ll128" in names) != is_disabled and not tuning["lost"]
    (rule,) = tuning["rules"]
    assert forced_pairs(tool, [Call(2, 1, "broadcast")]) == [rule["name"].partition("@")[2] or None]
