"""Branches, exchanges, and code that brings its own connections."""

import pytest

from faults import HOST
from harness import QUICK, TEST_BENCHMARKS, Tool, warning_codes


@pytest.fixture
def exact(simulated: Tool) -> Tool:
    return simulated.using(executable=TEST_BENCHMARKS).with_env(RANKSWEEP_SIM_CLOCK="virtual")


@pytest.mark.parametrize("mode", ["graph", "eager"])
def test_branches_take_as_long_as_the_longest(exact: Tool, mode: str) -> None:
    rows = exact.run(f"forked --samples 3 --batch 3 --mode {mode}").rows
    found = {
        row["variant"]: (row["latency_us"]["median"], row["metrics"].get("hidden_fraction"))
        for row in rows
    }
    assert found == {
        "short": (pytest.approx(30), None),
        "long": (pytest.approx(50), None),
        "in_turn": pytest.approx((80, 0), abs=1e-4),
        "together": pytest.approx((50, 1), abs=1e-4),
        "partly": pytest.approx((60, 2 / 3), abs=1e-4),
        "nested": pytest.approx((65, 0.5), abs=1e-4),
    }
    assert [row.get("speedup", {}).get("over") for row in rows] == [None] * 3 + ["in_turn"] * 3


def test_nothing_is_called_hidden_without_all_the_parts(exact: Tool) -> None:
    rows = exact.run("forked --variant short,short,together", QUICK).rows
    assert not any("hidden_fraction" in row["metrics"] for row in rows)


@pytest.mark.parametrize("mode", ["graph", "eager", "sync"])
def test_branches_follow_the_fork_and_precede_the_join(misbehaving: Tool, mode: str) -> None:
    sound, shared = misbehaving.run(f"branching --num-gpu 2 --mode {mode}", QUICK, status=1).rows
    assert sound["check"] == "passed"
    assert ("branches_in_order" in warning_codes(sound)) == (misbehaving.backend == "host")
    assert "two parallel branches use one barrier" in shared["message"]


@pytest.mark.parametrize(
    ("version", "implicit", "warned"),
    [(22809, 0, ["at_once"]), (22809, 1, []), (22501, 1, ["at_once"])],
)
def test_two_communicators_at_once_are_warned_of_unless_nccl_orders_them(
    exact: Tool, version: int, implicit: int, warned: list[str]
) -> None:
    tool = exact.with_env(RANKSWEEP_SIM_NCCL_VERSION=version)
    rows = tool.run(f"two_groups --env NCCL_LAUNCH_ORDER_IMPLICIT={implicit}", QUICK).rows
    code = "concurrent_communicators"
    assert [row["variant"] for row in rows if code in warning_codes(row)] == warned


def test_exchanges_are_voted_on_pair_by_pair(misbehaving: Tool) -> None:
    outcome = misbehaving.run("exchanging --num-gpu 5", QUICK, status=1)
    on = f"on {HOST}"
    for variant, cause in {
        "other_count": f"rank 3 {on} sends 4 fp32 to rank 4, but rank 4 {on} expects 5 fp32",
        "unexpected": f"rank 2 {on} sends 8 fp32 to rank 1, but rank 1 {on} waits at [the end",
        "both_send_first": f"rank 0 {on} sends 8 fp32 to rank 1, but rank 1 {on} sends 8 fp32",
        "stranger": f"rank 4 {on}: an exchange names rank 5, among 5 ranks",
        "to_itself": "sends 8 fp32 to itself, and expects nothing",
    }.items():
        assert cause in outcome.row(variant=variant, status="failed")["message"]
    assert outcome.row(variant="ring", check="passed")["work"]["bytes"] == 16
    assert outcome.row(variant="pipeline")["check"] == "passed"


def test_native_code_reaches_the_peers_that_it_lists(misbehaving: Tool) -> None:
    (listed,) = misbehaving.run("native_peers --num-gpu 4 --variant listed", QUICK).rows
    assert listed["check"] == "passed"
    (row,) = misbehaving.run("native_peers --num-gpu 2 --variant unlisted", QUICK, status=1).rows
    assert "the peers of input 0 (fp32[64]), which no step shares" in row["message"]


def test_trouble_in_connect_costs_one_row_and_no_wait(misbehaving: Tool) -> None:
    outcome = misbehaving.run("connected --num-gpu 4 --verbose", QUICK, status=1)
    found = outcome.row(variant="handles")["metrics"]
    assert (found["handles"], found["longest"], found["rail"]) == (60, 3, 2)
    for variant, cause in {
        "throws": f"in connect, rank 3 on {HOST}: no handle",
        "returns": f"rank 3 on {HOST}: returned while other ranks still called all_gather",
        "other_type": "all_gather was given 4 bytes here, and 8 on another rank",
        "no_symbol": "has no unheard_of",
        "stuck": f"in disconnect, rank 3 on {HOST}: stuck",
    }.items():
        assert cause in outcome.row(variant=variant, status="failed")["message"]
    assert outcome.row(variant="skips", status="skipped")["message"] == "no multicast"
    assert outcome.row(variant="sound")["status"] == "ok"
    assert outcome.stderr.count("closed") == 1
