"""Users' kernels get the GPU's own instruction set, their options, and each kind of launch."""

import pytest

from harness import QUICK, TEST_BENCHMARKS, Tool


@pytest.fixture
def tool(simulated: Tool) -> Tool:
    return simulated.using(executable=TEST_BENCHMARKS)


@pytest.mark.gpu
@pytest.mark.parametrize("mode", ["graph", "eager"])
def test_each_kind_of_launch_gives_right_results(on_gpu: Tool, mode: str) -> None:
    tool = on_gpu.using(executable=TEST_BENCHMARKS)
    args = f"launches --mode {mode} --num-gpu 1"
    rows = tool.run(args, "--variant clustered --set size=2,8", QUICK, status=None).rows
    rows += tool.run(args, QUICK).rows
    assert len(rows) == 6
    for row in rows:
        # Only a real GPU can be too old.
        too_old = "--share-gpus" in tool.run_options and "sm_90" in row["message"]
        assert row["check"] == "passed" or too_old, row


def test_what_a_gpu_lacks_on_any_rank_is_a_skip(tool: Tool) -> None:
    unlike = tool.with_env(RANKSWEEP_SIM_ARCH="90,80")
    outcome = unlike.run("launches --num-gpu 2 --set size=2", QUICK)
    assert [row["status"] for row in outcome.rows] == ["skipped", "ok", "skipped", "ok"]
    assert "next_in_cluster cannot run: this GPU has no clusters" in outcome.rows[0]["message"]
    assert "no programmatic dependent launch" in outcome.rows[2]["message"]


def test_a_cluster_may_be_as_large_as_the_gpu_allows_and_must_divide_the_grid(tool: Tool) -> None:
    args = "launches --variant clustered --num-gpu 1 --set size=16,32,3,0"
    outcome = tool.run(args, QUICK, status=1)
    assert [row["status"] for row in outcome.rows] == ["ok", "skipped", "failed", "failed"]
    assert "32 blocks is too large for this GPU, which takes 16" in outcome.rows[1]["message"]
    assert "64x2x1 blocks, which clusters of 3x1x1 do not divide" in outcome.rows[2]["message"]


def test_blocks_that_wait_must_fit_the_gpu(tool: Tool) -> None:
    small = tool.with_env(RANKSWEEP_SIM_SMS=3)
    rows = small.run("launches --variant cooperative --num-gpu 1 --set size=8,9", QUICK).rows
    assert rows[0]["check"] == "passed"
    assert "27 blocks must be resident together, and this GPU holds 24" in rows[1]["message"]

    args = (
        "launches --variant on_each_sm --num-gpu 2 --set size=2 --set shared=100000,200000,300000"
    )
    rows = small.run(args, QUICK).rows
    assert [row["status"] for row in rows] == ["ok", "skipped", "skipped"]
    assert "6 blocks must be resident together, and this GPU holds 3" in rows[1]["message"]
    assert "300000 bytes of shared memory" in rows[2]["message"]


def test_a_programmatic_launch_reaches_the_driver(tool: Tool) -> None:
    args = "launches --variant programmatic --num-gpu 1 --cache warm"
    (row,) = tool.with_env(RANKSWEEP_SIM_CLOCK="virtual").run(args, QUICK).rows
    # Two ordinary launches cost 2 us.
    assert row["latency_us"]["median"] == pytest.approx(1, abs=0.05)


def test_a_barrier_takes_a_block_on_each_sm_of_the_smallest_gpu(tool: Tool) -> None:
    unlike = tool.with_env(RANKSWEEP_SIM_ARCH="100,90", RANKSWEEP_SIM_SMS="148,132")
    rows = unlike.run("launches --variant on_each_sm --num-gpu 1,2", QUICK).rows
    assert [row["check"] for row in rows] == ["passed"] * 2
    assert [row["work"]["elements"] for row in rows] == [148, 132]


def test_ranks_that_share_a_gpu_divide_its_sms(tool: Tool) -> None:
    args = "launches --variant on_each_sm --num-gpu 3 --share-gpus"
    assert tool.with_env(RANKSWEEP_SIM_GPUS=1).run(args, QUICK).rows[0]["work"]["elements"] == 5


@pytest.mark.parametrize("architecture, own", [(80, 0), (90, 90), (100, 100)])
def test_a_kernel_has_the_gpus_own_instruction_set(tool: Tool, architecture: int, own: int) -> None:
    (row,) = tool.with_env(RANKSWEEP_SIM_ARCH=architecture).run("compiled", QUICK).rows
    assert row["metrics"]["instruction_set"] == own


def answers(tool: Tool, *options: str) -> list[float | str]:
    rows = tool.run("compiled", ["--set", f"options={','.join(options)}"], QUICK, status=None).rows
    return [row["metrics"]["answer"] if row["status"] == "ok" else row["message"] for row in rows]


def test_options_and_the_headers_that_they_reach_are_in_the_cache_key(misbehaving: Tool) -> None:
    assert answers(misbehaving, "-DANSWER=1", "-DANSWER=2 -std=c++20") == [1, 2]
    headers = misbehaving.directory / "headers"
    headers.mkdir()
    (headers / "own_header.h").write_text('  #include "inner.h"\n')
    for answer in (3, 4):
        (headers / "inner.h").write_text(f"#define ANSWER {answer}\n")
        assert answers(misbehaving, "-Iheaders -DWITH_HEADER") == [answer]


def test_bad_options_fail_the_row_with_the_cause(misbehaving: Tool) -> None:
    causes = {
        "--no-such-option": "no-such-option",
        "-include=x.h": "the kernel cache cannot follow",
        "-D ANSWER": "as one word",
    }
    if misbehaving.backend == "cuda":
        causes |= {"-arch=sm_80": "the GPU decides", "-dlto": "no machine code"}
    for message, cause in zip(answers(misbehaving, *causes), causes.values(), strict=True):
        assert cause in str(message)


def test_a_prebuilt_kernel_takes_no_options(tool: Tool) -> None:
    (tool.directory / "empty.ptx").touch()
    args = f"compiled --set source={tool.directory / 'empty.ptx'}"
    assert "options cannot change" in tool.run(args, QUICK, status=1).rows[0]["message"]
