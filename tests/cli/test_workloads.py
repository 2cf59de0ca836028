"""attention, gemm and train_step."""

import math
from collections import Counter
from pathlib import Path

import pytest

from harness import ROOT, Outcome, Row, Tool

ONCE = "--ci --samples 1 --batch 1"
TEXT = ROOT / "docs/comparing.md"


def axes(**values: object) -> list[str]:
    return [f"--set={name}={value}" for name, value in values.items()]


def assert_all_passed(outcome: Outcome, count: int) -> None:
    assert [(row["status"], row["check"]) for row in outcome.rows] == [("ok", "passed")] * count


def per_call(row: Row, rate: str) -> float:
    return float(row["metrics"][rate] * row["latency_us"]["median"] / 1e6)


def shapes(outcome: Outcome) -> set[tuple[int, int, bool]]:
    return {(r["params"]["batch"], r["params"]["seq"], r["params"]["causal"]) for r in outcome.rows}


def with_edit(directory: Path, kernel: str, old: str, new: str) -> list[str]:
    source = (ROOT / "benchmarks/kernels" / kernel).read_text()
    assert old in source
    (directory / kernel).write_text(source.replace(old, new))
    return ["--kernel-dir", str(directory)]


def test_the_ci_ranges_pass_their_checks(either: Tool) -> None:
    outcome = either.run("attention train_step gemm --num-gpu 2", ONCE)
    if either.backend == "host":
        skipped = outcome.row(benchmark="gemm", dtype="bf16")
        assert skipped["status"] == "skipped"
        assert "fp32 and fp64 only" in skipped["message"]
        outcome.rows.remove(skipped)
    assert_all_passed(outcome, 7 if either.backend == "host" else 8)


@pytest.mark.parametrize(("dtype", "head_dim"), [("fp32", 7), ("bf16", 40), ("fp16", 7)])
def test_attention_is_right_at_awkward_sizes(either: Tool, dtype: str, head_dim: int) -> None:
    # 131 queries span several blocks and tiles on each back end, and end inside one.
    sizes = axes(heads=1, seq="1,131", head_dim=head_dim, dtype=dtype)
    assert_all_passed(either.run("attention --num-gpu 1", ONCE, sizes), 4)


def test_attention_counts_the_heads_of_all_ranks(either: Tool) -> None:
    sizes = axes(batch=2, heads="1,3", seq=9, dtype="bf16")
    outcome = either.run("attention --num-gpu 2", ONCE, sizes)
    assert outcome.row(heads=1, causal=False)["message"] == "each rank needs a head"
    for causal, pairs in [(False, 9 * 9), (True, 9 * 10 // 2)]:
        row = outcome.row(heads=3, causal=causal)
        assert row["check"] == "passed"
        assert per_call(row, "elements_per_s") == pytest.approx(2 * 3 * 9 * 16, rel=1e-3)
        assert per_call(row, "tflop_per_s") * 1e12 == pytest.approx(2 * 3 * pairs * 64, rel=1e-3)


def test_a_sampled_check_finds_a_mask_that_is_off_by_one(ranksweep: Tool, tmp_path: Path) -> None:
    edit = with_edit(tmp_path, "attention.cpp", "query + 1 - key", "query + 2 - key")
    sizes = axes(seq=1024, causal="true,false", dtype="bf16")
    outcome = ranksweep.run("attention --num-gpu 1", ONCE, sizes, edit, status=1)
    assert outcome.row(causal=True)["status"] == "wrong"
    assert outcome.row(causal=False)["check"] == "passed"


def test_the_full_range_of_attention_is_its_scenarios(ranksweep: Tool) -> None:
    outcome = ranksweep.run("attention --num-gpu 1 --dry-run")
    assert shapes(outcome) == {
        *[(batch, 128, False) for batch in (1, 64, 256)],
        *[(1, 128, True), (32, 256, True), (1, 4096, True)],
    }
    assert Counter(row["params"]["dtype"] for row in outcome.rows) == {"fp32": 6, "bf16": 6}


def test_set_replaces_an_axis_in_every_scenario(ranksweep: Tool) -> None:
    outcome = ranksweep.run("attention --num-gpu 1 --dry-run", axes(batch=256, seq="100,4096"))
    assert shapes(outcome) == {(256, s, causal) for s in (100, 4096) for causal in (False, True)}


def test_gemm_is_right_at_awkward_sizes(either: Tool) -> None:
    types = "fp32,fp64" if either.backend == "host" else "all"
    outcome = either.run("gemm --num-gpu 2", ONCE, axes(m="1,37", n=29, k="1,101", dtype=types))
    assert_all_passed(outcome, 8 if either.backend == "host" else 16)
    flops = per_call(outcome.row(m=37, k=101, dtype="fp32"), "tflop_per_s") * 1e12
    assert flops == pytest.approx(2 * (2 * 37 * 29 * 101), rel=1e-3)


def test_the_sampled_check_of_gemm_sees_one_term_of_a_sum(ranksweep: Tool, tmp_path: Path) -> None:
    command = ("gemm --num-gpu 1", ONCE, axes(m=300, n=300, k=1000, dtype="fp32"))
    assert_all_passed(ranksweep.run(*command), 1)
    edit = with_edit(tmp_path, "check_gemm.cu", "i = 0; i < k", "i = 1; i < k")
    assert ranksweep.run(*command, edit, status=1).row()["status"] == "wrong"


def test_a_library_that_does_not_load_is_a_skip(ranksweep: Tool, tmp_path: Path) -> None:
    (tmp_path / "libopenblas.so.0").touch()
    broken = ranksweep.with_env(LD_LIBRARY_PATH=tmp_path)
    outcome = broken.run("gemm attention --num-gpu 1", ONCE, axes(dtype="fp32", causal="true"))
    assert outcome.row(benchmark="gemm")["status"] == "skipped"
    assert "install OpenBLAS" in outcome.row(benchmark="gemm")["message"]
    assert outcome.row(benchmark="attention")["status"] == "ok"


def test_train_step_is_right_at_awkward_sizes_and_counts_all_ranks(either: Tool) -> None:
    outcome = either.run("train_step --num-gpu 1,3", ONCE, axes(batch=3, ctx=5, layers=2))
    assert_all_passed(outcome, 4)
    one, three = (outcome.row(phase="train", world_size=size) for size in (1, 3))
    assert per_call(three, "tokens_per_s") == pytest.approx(3 * 3 * 5, rel=1e-3)
    slowdown = three["latency_us"]["median"] / one["latency_us"]["median"]
    assert three["metrics"]["scaling_efficiency"] == pytest.approx(1 / slowdown, rel=1e-3)
    forward = outcome.row(phase="forward", world_size=1)
    assert one["metrics"]["peak_memory_bytes"] > forward["metrics"]["peak_memory_bytes"] > 0


def test_the_check_of_train_step_finds_a_wrong_gradient(ranksweep: Tool, tmp_path: Path) -> None:
    edit = with_edit(tmp_path, "train_step.cu", "*= root * root", "*= root")
    outcome = ranksweep.run("train_step --num-gpu 1", ONCE, edit, status=1)
    assert outcome.row(phase="train")["status"] == "wrong"
    assert outcome.row(phase="forward")["check"] == "passed"


def test_the_gradients_match_finite_differences(misbehaving: Tool) -> None:
    sizes = axes(batch=1, ctx=4, layers=2, phase="train")
    outcome = misbehaving.run("train_against_finite_differences --num-gpu 2", ONCE, sizes)
    assert_all_passed(outcome, 1)


def test_the_loss_falls_on_real_text_and_the_ranks_keep_the_same_weights(misbehaving: Tool) -> None:
    sizes = axes(batch=4, ctx=16, data=TEXT)
    outcome = misbehaving.run("train_without_restart --num-gpu 2 --ci --samples 30", sizes)
    assert_all_passed(outcome, 2)
    guessing = math.log(256)
    assert outcome.row(phase="forward")["metrics"]["loss"] > guessing
    assert outcome.row(phase="train")["metrics"]["loss"] < 0.7 * guessing


@pytest.mark.parametrize(
    ("name", "reason"),
    [("absent", "No such file"), (".", "Is a directory"), ("short", "it has 8 bytes")],
)
def test_unusable_data_is_refused_before_any_launch(
    ranksweep: Tool, name: str, reason: str
) -> None:
    (ranksweep.directory / "short").write_text("12345678")
    outcome = ranksweep.run("train_step --num-gpu 1 --ci", axes(ctx=8, data=name), status=2)
    assert f"cannot use '{name}' as data: {reason}" in outcome.stderr
    assert not ranksweep.result_file.exists()
