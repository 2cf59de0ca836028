"""A sweep from end to end, and what it plans."""

import os
import pty
import shlex
import statistics

import pytest

from harness import QUICK, Tool, finish, warning_codes

VARIANTS = ["one_shot", "two_shot", "push"]


def test_the_ci_sweep_passes_and_a_second_run_compiles_nothing(either: Tool) -> None:
    first = either.run("--num-gpu 2,4,8 --ci")
    variants = [*either.libraries, *VARIANTS]
    assert [row["variant"] for row in first.rows] == variants * 9
    assert [row["world_size"] for row in first.rows] == sorted([2, 4, 8] * 3 * len(variants))
    assert {(row["status"], row["check"], row["backend"]) for row in first.supported_rows} == {
        ("ok", "passed", either.backend)
    }
    assert first.document["complete"]
    assert max(map(len, first.stdout.splitlines())) <= 100
    assert "\x1b" not in first.stdout + first.stderr

    second = either.run("--num-gpu 2 --set bytes=4K", QUICK).document["kernel_cache"]
    assert second["compiled"] == 0 and second["reused"] > 0


def test_figures_follow_from_the_samples_of_all_launches(either: Tool) -> None:
    outcome = either.run(
        "--num-gpu 2 --set bytes=8K --launches 3 --samples 7 --quantiles 0.9,0.995 --ci",
        f"--variant {either.library},one_shot",
    )
    row = outcome.row(variant="one_shot")
    assert len({launch["batch"] for launch in row["launches"]}) == 1
    samples = [sample for launch in row["launches"] for sample in launch["samples_us"]]
    assert len(samples) == 21
    cuts = statistics.quantiles(samples, n=200, method="inclusive")
    assert row["latency_us"] == pytest.approx(
        {"median": cuts[99], "min": min(samples), "max": max(samples)}
        | {"mean": statistics.mean(samples), "p20": cuts[39], "p80": cuts[159]}
        | {"p90": cuts[179], "p99.5": cuts[198]}
    )
    assert row["metrics"]["algbw_gb_per_s"] == pytest.approx(8192 / cuts[99] / 1000)
    assert max(rank["max_us"] for rank in row["ranks"]) == max(samples)
    assert row["speedup"]["over"] == either.library
    assert row["speedup"]["low"] <= row["speedup"]["ratio"] <= row["speedup"]["high"]
    assert "speedup" not in outcome.row(variant=either.library)


def test_more_ranks_than_cores_carry_a_warning(ranksweep: Tool) -> None:
    one_core = ranksweep.using(prefix=f"taskset -c {min(os.sched_getaffinity(0))}")
    outcome = one_core.run("spin --num-gpu 1,2 --set duration_us=1", QUICK)
    assert "oversubscribed" not in warning_codes(outcome.row(world_size=1))
    assert "oversubscribed" in warning_codes(outcome.row(world_size=2))


def test_a_dry_run_shows_cases_kernels_and_commands_and_compiles_nothing(ranksweep: Tool) -> None:
    cache = ranksweep.directory / "odd name's cache"
    outcome = ranksweep.run("--num-gpus=4,2 --ci --dry-run --cache-dir", cache)
    assert {row["status"] for row in outcome.rows} == {"planned"}
    assert not any("latency_us" in row for row in outcome.rows)
    assert not outcome.document["complete"] and not cache.exists()
    assert "one_shot:one_shot WORLD=4 DTYPE=bf16" in outcome.stdout
    assert "WORLD=8" not in outcome.stdout
    commands = [shlex.split(line) for line in outcome.stdout.splitlines() if "mpirun" in line]
    assert [words[words.index("-np") + 1] for words in commands] == ["2", "4"]
    assert commands[0][-2:] == [str(ranksweep.executable), "_worker"]


def test_the_full_range_is_the_default_outside_ci(ranksweep: Tool) -> None:
    def sizes(tool: Tool, flag: str = "") -> list[int]:
        rows = tool.run("--num-gpu 2 --variant mpi --dry-run", flag).rows
        return [row["params"]["bytes"] // 1024 for row in rows]

    full = sorted([4 << n for n in range(15)] + [192, 384, 640, 768, 896, 1536, 3072])
    assert sizes(ranksweep) == sizes(ranksweep.with_env(CI="false")) == full
    assert sizes(ranksweep.with_env(CI="true"), "--full") == full
    assert sizes(ranksweep.with_env(CI="true")) == sizes(ranksweep.with_env(CI=1)) == [4, 32, 256]


def test_values_are_read_as_people_type_them(ranksweep: Tool) -> None:
    clean = ranksweep.run("all_reduce --dry-run --num-gpu 2,3,4 --set bytes=4096,1048576").rows
    typed = ranksweep.run(
        "All-Reduce --dry-run --num-gpu '4, 2,' --num-gpus 2-3 --set 'bytes = 4 kB, 1MiB'",
        "--set bytes=4K --set dtype=BFloat16 --set OP=Sum --mode Graph",
    ).rows
    assert typed == clean


def test_sizes_past_4_gib_are_planned_whole(ranksweep: Tool) -> None:
    rows = ranksweep.run("all_gather --dry-run --num-gpu 3 --set bytes=10G").rows
    assert rows[0]["params"]["bytes"] == (10 << 30) // 48 * 48


def test_default_world_sizes_above_the_gpu_count_are_skipped(simulated: Tool) -> None:
    outcome = simulated.with_env(RANKSWEEP_SIM_GPUS=4).run("--ci --dry-run")
    assert {row["world_size"] for row in outcome.rows} == {2, 4}
    assert "skipping world size 8: there are only 4 GPUs" in outcome.stderr

    one = simulated.with_env(RANKSWEEP_SIM_GPUS=1)
    assert "try --num-gpu 1" in one.run("--ci", status=2).stderr
    assert "--num-gpu 2: there is only 1 GPU" in one.run("--ci --num-gpu 1,2", status=2).stderr


def test_a_machine_without_a_driver_gets_one_short_line(ranksweep: Tool) -> None:
    if "libcuda.so.1: cannot open" not in ranksweep("doctor").stdout:
        pytest.skip("needs a build with CUDA, and no NVIDIA driver")
    note = ranksweep("run --dry-run").stderr
    assert note == f"using CPU ranks, since {os.uname().nodename} has no NVIDIA driver\n"


def test_auto_says_what_it_chose_and_why(simulated: Tool) -> None:
    assert "using GPUs, since" in simulated("run --dry-run").stderr
    no_gpu = simulated.with_env(RANKSWEEP_SIM_GPUS=0)
    note = no_gpu("run --dry-run").stderr
    assert "using CPU ranks" in note and "CUDA_ERROR_NO_DEVICE" in note
    assert "CUDA_ERROR_NO_DEVICE" in no_gpu("run --backend cuda", status=2).stderr


def test_a_sweep_of_only_skips_is_no_pass(ranksweep: Tool) -> None:
    outcome = ranksweep.run("--num-gpu 2 --set bytes=1", status=2)
    assert {row["status"] for row in outcome.rows} == {"skipped"}
    assert "nothing could be measured" in outcome.stderr


def test_a_terminal_gets_a_progress_line(ranksweep: Tool) -> None:
    ours, theirs = pty.openpty()
    process = ranksweep.with_env(TERM="xterm").start(
        ranksweep.run_words("spin --num-gpu 1,2 --ci", QUICK), stderr=theirs
    )
    assert "\x1b" not in finish(process).stdout
    shown = os.read(ours, 1 << 16).decode()
    assert "2 of 4 rows, about" in shown and " left" in shown


def test_list_shows_variants_and_ranges(ranksweep: Tool) -> None:
    listing = ranksweep("list").stdout
    libraries = "nccl (mpi on host), nccl_symmetric (on cuda), nccl_registered (on request)"
    assert f"{libraries}, one_shot, two_shot, push" in listing
    assert "CI: 4 KiB, 32 KiB, 256 KiB" in listing


def test_doctor_says_what_it_found_and_how_to_get_the_rest(simulated: Tool) -> None:
    found = simulated("doctor").stdout
    for subject in (
        "mpirun",
        "compiler",
        "driver",
        "GPU 7",
        "peer access",
        "NVRTC",
        "NCCL",
        "cache",
    ):
        assert f"ok      {subject}" in found
    lacking = simulated.with_env(PATH="/nowhere", RANKSWEEP_SIM_NO_PEER_ACCESS=1)
    missing = lacking("doctor", status=2).stdout
    assert "install Open MPI" in missing and "install g++" in missing
    assert "missing peer access" in missing


def test_library_names_either_back_end_s_and_a_range_doubles(either: Tool) -> None:
    rows = either.run("--variant library --num-gpu 2 --set bytes=4K..20K,1M --dry-run").rows
    assert [(row["variant"], row["params"]["bytes"] // 1024) for row in rows] == [
        (either.library, size) for size in (4, 8, 16, 1024)
    ]


def test_the_last_of_two_values_counts_and_says_so(ranksweep: Tool) -> None:
    outcome = ranksweep.run("--num-gpu 2 --ci --seed 1 --seed 2 --dry-run")
    assert "--seed is given twice, as '1' and as '2'; the last counts" in outcome.stderr
    assert outcome.document["settings"]["seed"] == "2"
