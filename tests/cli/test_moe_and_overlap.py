"""moe and overlap."""

from pathlib import Path

import pytest

from harness import QUICK, ROOT, Tool, warning_codes
from test_workloads import ONCE, assert_all_passed, axes, with_edit


def test_the_ci_ranges_pass_in_groups(either: Tool) -> None:
    outcome = either.run("moe overlap --ci --set dtype=fp32 --num-gpu 4 --split 'DIV 2'", QUICK)
    assert_all_passed(outcome, 8)
    assert all("max_error" in row["metrics"] and len(row["groups"]) == 2 for row in outcome.rows)


@pytest.mark.parametrize(
    "sizes",
    [
        # A row ends inside a thread's loads, and there are fewer loads than threads.
        axes(tokens=5, hidden=96, experts=7, top_k=3, dtype="fp16"),
        # All rows go to one rank, and a CPU streams them.
        axes(tokens=40, hidden=4128, experts=3, top_k=1, imbalance="1e12", dtype="bf16"),
    ],
)
def test_moe_is_right_at_awkward_sizes(either: Tool, sizes: list[str]) -> None:
    assert_all_passed(either.run("moe --num-gpu 3", ONCE, sizes), 4)


def test_imbalance_loads_the_first_rank(ranksweep: Tool) -> None:
    sizes = axes(tokens=4000, hidden=32, top_k=1, imbalance="1,3", phase="dispatch")
    outcome = ranksweep.run("moe --num-gpu 2 --variant mpi", ONCE, sizes)
    for imbalance, share in {1: 1 / 2, 3: 3 / 4}.items():
        work = outcome.row(imbalance=imbalance)["work"]
        assert work["bytes"] == pytest.approx(share * 8000 * 64, rel=0.03)
        assert work["tokens"] == 8000
    other = ranksweep.run("moe --num-gpu 2 --variant mpi --seed 5", ONCE, sizes)
    assert [row["work"] for row in other.rows] != [row["work"] for row in outcome.rows]


def test_a_token_goes_to_different_experts_and_is_pulled_once(ranksweep: Tool) -> None:
    sizes = axes(tokens=10, hidden=32, experts=6, top_k=6, imbalance=50, phase="dispatch")
    library, pull = ranksweep.run("moe --num-gpu 2", ONCE, sizes).rows
    assert library["work"] == {"bytes": 60 * 64, "bus_factor": 0.5, "tokens": 20}
    assert pull["work"]["bus_factor"] == pytest.approx(10 / 60)


@pytest.mark.parametrize("missing", ["entry", "exit"])
def test_the_checks_find_a_missing_barrier(ranksweep: Tool, tmp_path: Path, missing: str) -> None:
    old, new = {
        "entry": ("barrier) {\n  await_peers(barrier);", "barrier) {"),
        "exit": ("  await_peers(barrier);\n}", "}"),
    }[missing]
    assert (ROOT / "benchmarks/kernels/moe.cu").read_text().count(old) == 2
    edit = with_edit(tmp_path, "moe.cu", old, new)
    rows = ranksweep.run("moe --num-gpu 2 --variant pull", ONCE, edit, status=1).rows
    assert [row["status"] for row in rows] == ["wrong"] * 2


def test_the_check_of_combine_sees_one_term(ranksweep: Tool, tmp_path: Path) -> None:
    edit = with_edit(tmp_path, "moe.cu", "k = 1; k < TOP_K", "k = 2; k < TOP_K")
    outcome = ranksweep.run("moe --num-gpu 2 --set phase=combine", ONCE, edit, status=1)
    assert [row["status"] for row in outcome.rows] == ["wrong"] * 2


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        (axes(hidden=40), "multiple of 32"),
        (axes(experts=1), "each rank needs an expert"),
        (axes(experts=4), "at most experts"),
        (axes(tokens="1G"), "must be at most 16M"),
        (axes(tokens="256K", hidden="1M"), "of memory for each rank"),
    ],
)
def test_moe_skips_what_it_cannot_do(ranksweep: Tool, sizes: list[str], cause: str) -> None:
    rows = ranksweep.run("moe --num-gpu 2 --set phase=dispatch", ONCE, sizes, status=None).rows
    assert [(row["status"], cause in row["message"]) for row in rows] == [("skipped", True)] * 2


def test_the_parts_of_overlap_are_no_rivals(either: Tool) -> None:
    outcome = either.run("overlap --ci --num-gpu 2 --set dtype=fp32 --set collective=all", QUICK)
    assert_all_passed(outcome, 16)
    for row in outcome.rows:
        is_part = row["variant"] in ("gemm", "collective")
        assert ("standing" in row, "hidden_fraction" in row["metrics"]) == (not is_part,) * 2
        is_in_order = row["variant"] == "together" and either.backend == "host"
        assert ("branches_in_order" in warning_codes(row)) == is_in_order
    fastest = outcome.stdout.split("\nFastest\n")[1].split("\n\n")[0]
    winners = [line for line in fastest.splitlines() if "=" not in line]
    assert winners and not any("gemm" in line or "collective" in line for line in winners)


def test_together_hides_the_shorter_part(simulated: Tool) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_CLOCK="virtual")
    outcome = tool.run("overlap --ci --num-gpu 2 --set dtype=bf16 --cache warm", QUICK)
    hidden = [row["metrics"].get("hidden_fraction") for row in outcome.rows]
    assert hidden == [None, None, pytest.approx(0, abs=1e-4), pytest.approx(1)]
