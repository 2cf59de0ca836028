"""Groups that a benchmark declares, and those of --split."""

import pytest

from faults import HOST
from harness import QUICK, TEST_BENCHMARKS, Row, Tool

COLLECTIVES = (
    "all_reduce all_gather reduce_scatter broadcast reduce alltoall gather scatter sendrecv"
)


def groups_of(row: Row) -> list[list[int]]:
    return [group["ranks"] for group in row.get("groups", [])]


@pytest.mark.parametrize(
    ("ranks", "rule", "groups"),
    [(4, "DIV 2", [[0, 1], [2, 3]]), (6, "%3", [[0, 3], [1, 4], [2, 5]])],
)
def test_every_collective_and_kernel_passes_in_groups(
    either: Tool, ranks: int, rule: str, groups: list[list[int]]
) -> None:
    args = f"{COLLECTIVES} all_reduce_rmsnorm --ci --set bytes=4K --set tokens=2 --num-gpu {ranks}"
    outcome = either.run(args, ["--split", rule], QUICK)
    assert len(outcome.rows) == 12 + 3 * len(either.libraries)
    for row in outcome.supported_rows:
        assert (row["status"], row["check"]) == ("ok", "passed"), row
        assert (row["world_size"], row["params"]["groups"]) == (2, len(groups))
        assert groups_of(row) == groups and len(row["ranks"]) == ranks
    gathers = [row for row in outcome.supported_rows if row["benchmark"] == "all_gather"]
    assert {row["work"]["bus_factor"] for row in gathers} == {0.5}


def test_a_split_into_one_group_is_no_split(ranksweep: Tool) -> None:
    rows = ranksweep.run("broadcast --set bytes=4K --num-gpu 2,4 --split 'and 0b10'", QUICK).rows
    assert [(r["world_size"], r["params"].get("groups"), groups_of(r)) for r in rows] == [
        (2, None, []),
        (2, 2, [[0, 1], [2, 3]]),
    ]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("MOD 3", "groups of different sizes out of 4 ranks, [0,3] and [1]"),
        *((rule, f"bad value '{rule}' for --split") for rule in ("MOD 0", "8", "DIV", "OR -1", "")),
    ],
)
def test_a_bad_split_is_refused(ranksweep: Tool, rule: str, cause: str) -> None:
    assert cause in ranksweep.run("broadcast --num-gpu 4", ["--split", rule], status=2).stderr


def test_a_slow_group_shows(simulated: Tool) -> None:
    tool = simulated.using(executable=TEST_BENCHMARKS).with_env(RANKSWEEP_SIM_CLOCK="virtual")
    outcome = tool.run("slow_rail --num-gpu 6", QUICK)
    (row,) = outcome.rows
    times = [(group["ranks"], round(group["median_us"])) for group in row["groups"]]
    assert times == [([0, 3], 10), ([1, 4], 40), ([2, 5], 10)]
    assert "slowest group 1" in outcome.stdout


def test_declared_groups_pass_their_checks(misbehaving: Tool) -> None:
    outcome = misbehaving.run("grouped --num-gpu 6", QUICK)
    assert {(row["status"], row["check"]) for row in outcome.rows} == {("ok", "passed")}
    assert groups_of(outcome.row(variant="peer_odd_and_even")) == [[0, 2, 4], [1, 3, 5]]
    assert groups_of(outcome.row(variant="by_rail")) == [[rank] for rank in range(6)]
    assert groups_of(outcome.row(variant="by_host")) == []
    assert outcome.row(variant="unequal")["work"] == {"bytes": 512, "bus_factor": 1.6}


def test_declared_groups_lie_within_those_of_a_split(faulty: Tool) -> None:
    outcome = faulty.run("grouped --num-gpu 8 --split 'MOD 2'", QUICK)
    assert {row["check"] for row in outcome.rows} == {"passed"}
    assert groups_of(outcome.row(variant="peer_pairs")) == [[0, 2], [1, 3], [4, 6], [5, 7]]


def test_bad_groups_cost_one_row_and_name_the_ranks(misbehaving: Tool) -> None:
    outcome = misbehaving.run("badly_grouped", QUICK, status=1)
    for variant, cause in {
        "left_out": "the groups leave out rank 2",
        "twice": "rank 1 is in group 0 and again in group 1",
        "stranger": "group 1 has rank 4, in a world of 4",
        "falling": "group 0 must list one rank or more, in rising order",
        "views_differ": f"rank 2 on {HOST} is in [2-3], but rank 3 on {HOST} is in [1,3]",
        "other_count": f"among ranks 2-3, but rank 3 on {HOST} waits at [all_reduce of 32 fp32",
        "crossed": f"among ranks 0-1, but rank 1 on {HOST} waits at",
        "one_barrier_twice": "a barrier is passed within two different groups",
    }.items():
        assert cause in outcome.row(variant=variant, status="failed")["message"]
    assert groups_of(outcome.row(variant="sound", check="passed")) == [[0, 3], [1, 2]]


def test_a_fault_or_a_hang_in_one_group_names_its_rank(faulty_either: Tool) -> None:
    outcome = faulty_either.run("troubled_group --num-gpu 4 -T 3", QUICK, status=1)
    hangs, crashes, sound = outcome.rows
    assert f"s: rank 3 on {HOST} never entered the call" in hangs["message"]
    assert crashes["message"].startswith(f"rank 3 on {HOST} crashed with SIGABRT")
    assert sound["check"] == "passed"


def test_the_command_that_repeats_a_row_keeps_the_split(faulty: Tool) -> None:
    outcome = faulty.run("mutant --set fault=zeros --num-gpu 4 --split /2", QUICK, status=1)
    assert "--num-gpu 4" in outcome.stderr and "--split /2" in outcome.stderr
