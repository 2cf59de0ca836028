"""Exact answers on the simulated GPU's virtual clock.

There an operation takes 1 us, plus 0.01 us for each 128-byte line that is not in the 256 KiB L2,
plus the time that it spins.
"""

import pytest

from harness import QUICK, TEST_BENCHMARKS, Row, Tool, warning_codes


@pytest.fixture
def exact(simulated: Tool) -> Tool:
    return simulated.using(executable=TEST_BENCHMARKS).with_env(RANKSWEEP_SIM_CLOCK="virtual")


def samples(row: Row) -> list[float]:
    return [round(us, 3) for launch in row["launches"] for us in launch["samples_us"]]


def copy_us(size: int, cold: bool) -> float:
    return round(1 + (2 * size / 128 * 0.01 if cold else 0), 3)


def test_a_sample_is_the_replay_over_the_batch_and_sampling_stops_when_precise(exact: Tool) -> None:
    short, long = exact.run("spin --num-gpu 1 --set duration_us=9,1999 --full").rows
    assert (short["launches"][0]["batch"], samples(short)) == (100, [10] * 18)
    assert (long["launches"][0]["batch"], samples(long)) == (1, [2000] * 18)
    assert warning_codes(short) == set()


def test_the_ci_range_caps_batches(exact: Tool) -> None:
    (row,) = exact.run("spin --num-gpu 1 --set duration_us=1 --ci").rows
    assert (row["launches"][0]["batch"], samples(row)) == (16, [2] * 6)


def test_the_slowest_rank_decides_and_is_named(exact: Tool) -> None:
    (row,) = exact.run("spin --num-gpu 4 --set duration_us=999 --set straggler_us=4000 --ci").rows
    assert set(samples(row)) == {5000}
    assert [round(rank["median_us"]) for rank in row["ranks"]] == [1000, 1000, 1000, 5000]
    assert row["slowest_rank"] == 3
    (straggler,) = [warning for warning in row["warnings"] if warning["code"] == "straggler"]
    assert straggler["message"].startswith(f"rank 3 on {row['ranks'][3]['host']}: ")


def test_five_samples_accuse_no_rank(exact: Tool) -> None:
    args = "spin --num-gpu 2 --set duration_us=999 --set straggler_us=4000 --samples 5"
    (row,) = exact.run(args).rows
    assert (row["slowest_rank"], warning_codes(row) - {"oversubscribed"}) == (1, set())


def test_a_slow_first_call_changes_no_sample_and_rates_are_for_one_operation(exact: Tool) -> None:
    outcome = exact.run("counted --num-gpu 1,2 --set layers=1,4 --ci --warmup 3 --batch 2")
    for row in outcome.rows:
        assert set(samples(row)) == {11}
        assert row["metrics"]["tflop_per_s"] == pytest.approx(2)
        assert row["metrics"]["tokens_per_s"] == pytest.approx(1e6 * row["world_size"])
        assert row["metrics"]["elements_per_s"] == pytest.approx(1e7)
        assert row["metrics"]["scaling_efficiency"] == pytest.approx(1)
        assert row["metrics"]["twice_us"] == pytest.approx(22)
        # The first call, the warm-up, and replays: a discarded one, the samples, one for metrics.
        assert row["metrics"]["calls"] == row["params"]["layers"] * (1 + 3 + 2 * (1 + 6 + 1))


@pytest.mark.parametrize("mode", ["graph", "eager"])
@pytest.mark.parametrize("batch", [1, 7, 100])
def test_cold_calls_miss_every_line_and_the_flush_is_not_timed(
    exact: Tool, mode: str, batch: int
) -> None:
    args = f"copy --num-gpu 1 --set bytes=4K,96K,256K --samples 3 --batch {batch} --mode {mode}"
    for row in exact.run(args, "--no-check").rows:
        assert set(samples(row)) == {copy_us(row["params"]["bytes"], cold=True)}
        assert "cache_not_cold" not in warning_codes(row)


def test_warm_calls_miss_nothing(exact: Tool) -> None:
    (row,) = exact.run("copy --num-gpu 1 --set bytes=96K --cache warm --ci").rows
    assert set(samples(row)) == {copy_us(96 << 10, cold=False)}
    assert row["metrics"]["memory_gb_per_s"] == pytest.approx(2 * (96 << 10) / 1000)


def test_too_little_memory_for_rotation_is_a_warning(exact: Tool) -> None:
    tight = exact.with_env(RANKSWEEP_SIM_MEMORY=700 << 10)
    (row,) = tight.run("copy --num-gpu 1 --set bytes=32K --samples 6 --batch 8").rows
    assert "cache_not_cold" in warning_codes(row)
    assert max(samples(row)) < copy_us(32 << 10, cold=True)


def test_memory_is_accounted_for(exact: Tool) -> None:
    metrics = exact.run("copy --num-gpu 2 --set bytes=1M", QUICK).rows[0]["metrics"]
    assert metrics["peak_memory_bytes"] == 2 << 20
    guards = 17 << 10
    assert metrics["harness_memory_bytes"] == pytest.approx((512 << 10) + guards, abs=1024)
    assert metrics["memory_increase_bytes"] == pytest.approx((2 << 20) + guards, abs=1024)


def test_launch_gaps_show_in_eager_mode_only(exact: Tool) -> None:
    gappy = exact.with_env(RANKSWEEP_SIM_LAUNCH_GAP_NS=6000)
    args = "spin --num-gpu 2 --set duration_us=4 --ci --busy --mode"
    (graph,) = gappy.run(args, "graph").rows
    (eager,) = gappy.run(args, "eager").rows
    assert (set(samples(graph)), set(samples(eager))) == ({5}, {11})
    for row in (graph, eager):
        assert (row["metrics"]["device_busy_us"], row["metrics"]["kernels_per_call"]) == (5, 1)
    assert "host_bound" not in warning_codes(graph)
    assert any(
        "--mode graph" in w["message"] for w in eager["warnings"] if w["code"] == "host_bound"
    )


def test_sync_mode_waits_for_each_call(either: Tool) -> None:
    (row,) = either.run("spin --num-gpu 2 --set duration_us=2000 --mode sync", QUICK).rows
    assert row["mode"] == "sync" and row["latency_us"]["min"] >= 2000


def test_a_control_row_has_a_ratio_of_one(exact: Tool) -> None:
    outcome = exact.run("all_reduce --num-gpu 2 --set bytes=4K --variant nccl,nccl --ci")
    speedup = outcome.row(variant="nccl#2")["speedup"]
    assert speedup == {"over": "nccl", "ratio": 1, "low": 1, "high": 1}
    assert "~1.00x" in outcome.stdout


def test_the_statistic_picks_the_rates(ranksweep: Tool) -> None:
    (row,) = ranksweep.run("copy --num-gpu 1 --set bytes=4K --statistic min --ci").rows
    assert row["metrics"]["memory_gb_per_s"] == pytest.approx(8.192 / row["latency_us"]["min"])


def test_too_few_samples_are_noisy(exact: Tool) -> None:
    (row,) = exact.run("spin --num-gpu 1 --set duration_us=1 --samples 1").rows
    assert warning_codes(row) == {"noisy"}


def test_a_sleeping_host_call_is_host_bound(ranksweep: Tool) -> None:
    (row,) = (
        ranksweep.using(executable=TEST_BENCHMARKS).run("asleep --num-gpu 1 --busy", QUICK).rows
    )
    assert "host_bound" in warning_codes(row)


def test_a_disturbed_gpu_is_named(exact: Tool) -> None:
    disturbed = exact.with_env(RANKSWEEP_SIM_THROTTLED=1, RANKSWEEP_SIM_FOREIGN_PROCESS=0)
    (row,) = disturbed.run("spin --num-gpu 2 --set duration_us=1 --ci").rows
    messages = {warning["code"]: warning["message"] for warning in row["warnings"]}
    assert messages["throttled"].startswith("rank 1 on")
    assert messages["gpu_shared"].startswith("rank 0 on")
    assert {"sm_clock_mhz", "temperature_c"} <= row["metrics"].keys()


def test_a_profiler_that_holds_cupti_or_blocks_launches_costs_no_row(simulated: Tool) -> None:
    profiled = simulated.with_env(RANKSWEEP_SIM_CUPTI_BUSY=1, RANKSWEEP_SIM_LAUNCH_BLOCKING=1)
    (row,) = profiled.run("spin --num-gpu 2 --set duration_us=1 --busy", QUICK).rows
    assert {"busy_unavailable", "launch_delay"} <= warning_codes(row)
    assert row["status"] == "ok" and "device_busy_us" not in row["metrics"]


@pytest.mark.parametrize("either", [pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
def test_cupti_sees_each_kernel_and_copy_of_a_graph(misbehaving: Tool) -> None:
    outcome = misbehaving.run(
        "counted copy --num-gpu 1 --set layers=3 --set bytes=4K --busy", QUICK
    )
    kernels, copy = (row["metrics"] for row in outcome.rows)
    assert kernels["kernels_per_call"] == 3 and kernels["device_busy_us"] >= 10
    assert copy["device_busy_us"] > 0
