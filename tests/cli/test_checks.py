"""No wrong kernel passes, no right one fails, and a check that is too weak says so."""

import re

import pytest

from faults import HOST
from harness import QUICK, Tool, warning_codes

ONCE = "--samples 1 --batch 2"
# The scales of the mutation test at which each type can hold the sums.
IN_RANGE = {
    "fp32": {1e-7, 1e-3, 1, 1e9},
    "bf16": {1e-7, 1e-3, 1, 1e9},
    "fp8e4m3": {1},
    "fp8e5m2": {1e-3, 1},
}


def test_no_planted_fault_passes_at_any_scale(misbehaving: Tool) -> None:
    outcome = misbehaving.run(
        f"mutant --num-gpu 2 --seed 7 --set dtype={','.join(IN_RANGE)}",
        "--set scale=1e-7,1e-3,1,1e9",
        ONCE,
        status=1,
    )
    assert len(outcome.rows) == 18 * 4 * 4
    for row in outcome.rows:
        params = row["params"]
        if params["scale"] in IN_RANGE[params["dtype"]]:
            assert row["check"] == ("passed" if params["fault"] == "none" else "failed"), row
        elif params["fault"] != "none":
            assert row["check"] != "passed", row
    assert "zeros would pass" in outcome.row(fault="zeros", scale=1e-7, dtype="fp8e4m3")["message"]


@pytest.mark.parametrize("options", ["--cache warm --batch 5", "--mode eager --batch 1"])
def test_each_planted_fault_is_described(misbehaving: Tool, options: str) -> None:
    outcome = misbehaving.run("mutant --num-gpu 3 --samples 1", options, status=1)
    output = r"output 0 \(fp32\[4, 256\]\)"
    poison = "poison"
    for fault, message in {
        "skips_last": rf"{output} has 1 wrong element; .* at index \[3, 255\].* poison \(",
        "zeros": rf"{output} has 1024 wrong.* got 0 \(tolerance [\d.e-]+\); the worst error is \d",
        "past_end": f"wrote past the end of {output}, at flat index 1024",
        "before_start": f"wrote before the start of {output}, at flat index -1",
        "past_scratch": "wrote past the end of scratch buffer 0",
        "clobbered_input": r"changed input 0 \(fp32\[4, 256\]\) at index \[2, 0\]",
        "no_entry_barrier": poison,
        "no_middle_barrier": "wrong element",
        "no_exit_barrier": "wrong element",
    }.items():
        assert re.search(message, outcome.row(fault=fault, status="wrong")["message"])
    assert outcome.row(fault="skips_last")["wrong_elements"] == 3
    assert outcome.row(status="ok")["params"]["fault"] == "none"


@pytest.mark.parametrize(
    "options", ["--batch 2", "--cache warm --batch 3", "--batch 1 --set resets=false"]
)
def test_a_scratch_buffer_needs_no_exit_barrier_unless_the_next_call_races(
    misbehaving: Tool, options: str
) -> None:
    rows = misbehaving.run("workspace --num-gpu 2,3 --samples 1", options, status=1).rows
    assert {(row["variant"], row["check"]) for row in rows} == {
        ("waits_on_entry", "passed"),
        ("never_waits", "failed"),
        ("round_trip", "passed"),
    }


def test_a_race_that_there_is_no_memory_to_test_for_is_said(faulty_simulated: Tool) -> None:
    # Three buffers of 1 MiB fit, and five do not.
    tool = faulty_simulated.with_env(RANKSWEEP_SIM_MEMORY=9 << 19)
    args = "workspace --num-gpu 2 --variant waits_on_entry --set count=256K --set resets=false"
    row = tool.run(args, "--cache warm --mode eager --samples 1 --batch 1").row(check="unchecked")
    assert "a race on the scratch buffers would pass" in row["message"]


def test_the_librarys_own_sums_pass_the_default_tolerance(misbehaving: Tool) -> None:
    types = "fp32,fp16,bf16" + (",fp8e4m3,fp8e5m2" if misbehaving.backend == "cuda" else "")
    args = "library_sum --samples 1 --batch 1"
    outcome = misbehaving.run(args, f"--num-gpu 2,5,8 --set bytes=4,28,8K --set dtype={types}")
    rows = outcome.supported_rows
    if misbehaving.backend == "host":
        rows += misbehaving.run(args, "--num-gpu 8 --set bytes=2M").rows
    for row in rows:
        # A few elements with two or three bits each cannot be told from zeros.
        is_coarse = row["params"]["dtype"].startswith("fp8") and row["params"]["bytes"] < 8192
        assert row["status"] == "ok" and (row["check"] == "passed" or is_coarse), row
        assert 0 <= row["metrics"]["rms_error"] <= row["metrics"]["max_error"]


def test_weak_and_mistaken_checks_are_named(misbehaving: Tool) -> None:
    outcome = misbehaving.run("doubtful --num-gpu 2", QUICK, status=1)
    expected = {
        "no_check": ("ok", "unchecked", "^$"),
        "wide": ("ok", "unchecked", "zeros would pass for output 0"),
        "wide_on_device": ("ok", "unchecked", "would pass outputs of zeros"),
        "on_device": ("ok", "passed", "^$"),
        "short_on_device": ("wrong", "failed", r"output 0 .* 10 wrong .* index 990.* poison \("),
        "quantised": ("ok", "passed", "^$"),
        "slightly_off": ("wrong", "failed", "off by more than rounding"),
        "identical_poison": ("wrong", "failed", "1000 wrong elements.* holds poison"),
        "identical_integer_poison": ("wrong", "failed", "holds poison"),
        "poison_expected": ("wrong", "failed", "expected 255, got poison"),
        "sampled": ("ok", "passed", "^$"),
        "sampled_short": ("wrong", "failed", "index 999.* poison"),
        "past_end": ("failed", "unchecked", "element 1000 of input 0 .* past its end"),
        "of_output": ("failed", "unchecked", "output 0 .* is no input"),
        "own_fill": ("failed", "unchecked", "input 0 .* has a fill of its own"),
        "seeded_fill": ("ok", "passed", "^$"),
        "collective_in_fill": ("failed", "unchecked", "disagree.*all_reduce"),
        "collective_in_check": ("failed", "unchecked", "disagree.*all_reduce"),
    }
    assert [row["variant"] for row in outcome.rows] == list(expected)
    for row in outcome.rows:
        status, check, message = expected[row["variant"]]
        assert (row["status"], row["check"]) == (status, check), row
        assert re.search(message, row["message"]), row

    errors = outcome.row(variant="quantised")["metrics"]
    assert errors["rms_error"] == pytest.approx(0.01 / 1.01)
    assert 0.03 < errors["max_error"] < 0.05
    assert outcome.row(variant="on_device")["metrics"]["max_error"] == 0
    assert "max_error" not in outcome.row(variant="no_check")["metrics"]


def test_built_in_rows_have_their_errors(either: Tool) -> None:
    args = (
        "all_reduce copy gemm all_reduce_rmsnorm --ci --num-gpu 3 --set bytes=4K --set op=sum,avg"
    )
    for row in either.run(args, QUICK).rows:
        rounds = row["params"].get("op", "sum") == "avg" or "bytes" not in row["params"]
        if row["status"] == "ok":
            assert row["check"] == "passed" and (row["metrics"]["max_error"] > 0) == rounds, row


def test_what_is_not_a_number_is_said(misbehaving: Tool) -> None:
    (row,) = misbehaving.run("not_a_number --num-gpu 1 --stats", QUICK).rows
    mostly, never = row["outputs"]
    assert mostly["not_finite"] == 3 and mostly["stddev"] == pytest.approx(1, rel=0.1)
    assert never["not_finite"] == 2 and "mean" not in never
    assert "not_finite" in warning_codes(row) and "loss is NaN" in str(row["warnings"])
    assert row["metrics"]["one"] == 1


def test_slow_work_is_no_hang(faulty: Tool) -> None:
    rows = faulty.run("slow_reference --num-gpu 2 -T 2 --samples 1 --batch 1").rows
    assert [row["check"] for row in rows] == ["passed"] * 2
    (row,) = faulty.run("spin --num-gpu 1 --set duration_us=300000 -n 8 -T 2 --samples 1").rows
    assert row["status"] == "ok"


def test_the_rank_that_skips_a_barrier_is_named(faulty_either: Tool) -> None:
    (row,) = faulty_either.run("skipped_barrier --num-gpu 2 -T 2", QUICK, status=1).rows
    assert f"rank 1 on {HOST} left a call that rank 0 on {HOST} still waits in" in row["message"]
