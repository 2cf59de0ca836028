"""What the worker promises to a benchmark, and what it catches."""

import re

import pytest

from harness import QUICK, Tool


def test_a_kernel_that_is_right_only_at_first_is_wrong(misbehaving: Tool) -> None:
    # With these counts, the first call and the first replay make 2 calls, and the timing 2 more.
    outcome = misbehaving.run(
        "right_for_a_while --num-gpu 2 --batch 1 --samples 2 --set good_calls=2,5,7", status=1
    )
    verdicts = [(row["status"], row["check"]) for row in outcome.rows]
    assert verdicts == [("wrong", "failed"), ("wrong", "failed"), ("ok", "passed")]
    assert "100 wrong elements" in outcome.rows[0]["message"]
    assert "latency_us" not in outcome.rows[0]


def test_one_wrong_element_on_one_rank_fails_the_row(misbehaving: Tool) -> None:
    outcome = misbehaving.run("one_bad_element differs_between_ranks --num-gpu 3", QUICK, status=1)
    assert outcome.row(error=0.125)["check"] == "passed"
    found = re.fullmatch(
        r"rank 2 on \S+: output 0 \(fp32\[100\]\) has 1 wrong element; the first is at index 37: "
        r"expected (\S+), got (\S+) \(tolerance 0.25\); the worst error is 0.5",
        outcome.row(error=0.5)["message"],
    )
    assert found and float(found[2]) - float(found[1]) == pytest.approx(0.5)
    assert outcome.row(benchmark="differs_between_ranks")["message"].startswith("ranks 1-2 on")


def test_without_checks_rows_say_so(misbehaving: Tool) -> None:
    outcome = misbehaving.run("one_bad_element --num-gpu 1 --no-check", QUICK)
    assert {row["check"] for row in outcome.rows} == {"unchecked"}


def test_trouble_in_one_set_up_costs_one_row_and_hangs_nobody(misbehaving: Tool) -> None:
    outcome = misbehaving.run("troubled --num-gpu 3", QUICK, status=1)
    on_host = misbehaving.backend == "host"
    expected = {
        "first": ("ok", ""),
        "skips": ("skipped", r"rank 2 on \S+: not today"),
        "throws": ("failed", r"rank 2 on \S+: no such luck"),
        "throws_and_skips": ("failed", r"rank 2 on \S+: an exception"),
        "other_count": ("failed", r"all_reduce of 64 fp32.*rank 2 on .*all_reduce of 32 fp32"),
        "unregistered_kernel": ("failed", "probes:unheard_of was not precompiled"),
        "too_few_arguments": ("failed", "fill_with takes 3 arguments, and was given 2"),
        "narrow_argument": ("failed", "argument 2 of .* 8 bytes, and was given an integer of 4"),
        "no_operation": ("failed", "nothing to time"),
        "compile_error": ("failed", r"(?s)unfinished\.cu.*this_is_not_declared"),
        "no_source": ("failed", "no kernel source nowhere"),
        "cuda_only": ("skipped", "no cuda_only.cpp") if on_host else ("ok", ""),
        "precondition": ("skipped", "never"),
        "last": ("ok", ""),
    }
    assert [row["variant"] for row in outcome.rows] == list(expected)
    for row in outcome.rows:
        status, message = expected[row["variant"]]
        assert row["status"] == status and re.search(message, row["message"]), row
    assert outcome.stderr.count("running") == 1
    assert outcome.document["complete"]


def test_ranks_of_unequal_speed_make_equally_many_calls(misbehaving: Tool) -> None:
    outcome = misbehaving.run("counted --num-gpu 2,3 --ci --set last_rank_factor=3")
    for row in outcome.rows:
        (launch,) = row["launches"]
        assert row["check"] == "passed"
        assert row["metrics"]["calls"] > launch["batch"] * len(launch["samples_us"])
        assert row["latency_us"]["min"] >= 30
    assert outcome.stderr.count("before_launch") == 1 and "before_launch: 2 3\n" in outcome.stderr


@pytest.mark.parametrize("options", ["--cache cold", "--cache warm --mode eager", "--mode sync"])
def test_in_place_inputs_and_state_are_restored_between_replays(
    misbehaving: Tool, options: str
) -> None:
    (row,) = misbehaving.run("doubling --num-gpu 1 --batch 50 --samples 9 --stats", options).rows
    assert row["check"] == "passed" and row["launches"][0]["batch"] == 3
    (output,) = row["outputs"]
    assert (output["shape"], output["dtype"]) == ([4, 256], "fp32")
    assert output["stddev"] == pytest.approx(2, rel=0.1) and abs(output["mean"]) < 0.3


def test_the_seed_decides_the_data_alike_on_both_back_ends(
    ranksweep: Tool, simulated: Tool
) -> None:
    def mean(tool: Tool, seed: int) -> float:
        args = f"--num-gpu 1 --set bytes=4K --variant one_shot --stats --seed {seed}"
        return tool.run(args, QUICK).rows[0]["outputs"][0]["mean"]

    assert mean(ranksweep, 7) == mean(simulated, 7) != mean(ranksweep, 8)


@pytest.mark.parametrize(("cache", "addresses"), [("cold", 5), ("warm", 1)])
def test_hooks_run_and_see_the_buffers_rotate(
    misbehaving: Tool, cache: str, addresses: int
) -> None:
    (row,) = misbehaving.run(f"hooked --num-gpu 2 --batch 5 --samples 2 --cache {cache}").rows
    assert row["check"] == "passed"
    expected = {"addresses": addresses, "before_capture": 1, "after_capture": 1}
    expected |= {"has_communicator": 1, "has_stream": misbehaving.backend == "cuda"}
    assert expected.items() <= row["metrics"].items()


@pytest.mark.parametrize("either", [pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
def test_what_a_graph_cannot_hold_is_not_timed_as_one(misbehaving: Tool) -> None:
    outcome = misbehaving.run("not_for_graphs --num-gpu 1", QUICK, status=1)
    assert "use --mode eager" in outcome.row(variant="waits", status="failed")["message"]
    assert "graph is empty" in outcome.row(variant="enqueues_nothing", status="failed")["message"]
    misbehaving.run("not_for_graphs --num-gpu 1 --mode eager --variant waits", QUICK)
