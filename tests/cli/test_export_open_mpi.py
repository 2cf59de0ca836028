"""Exported Open MPI rules never break a valid program."""

from pathlib import Path

import pytest

from harness import Tool
from tunings import PROGRAMS, band, write_tuning

ALGORITHMS = {
    "all_reduce": "basic_linear nonoverlapping recursive_doubling ring segmented_ring rabenseifner",
    "broadcast": "basic_linear chain pipeline split_binary_tree binary_tree binomial knomial "
    "scatter_allgather scatter_allgather_ring",
    "reduce": "linear chain pipeline binary binomial in_order_binary rabenseifner",
    "reduce_scatter": "basic_linear recursive_doubling recursive_halving butterfly",
    "all_gather": "linear bruck recursive_doubling ring neighbor",
    "alltoall": "linear pairwise modified_bruck linear_sync",
    "gather": "basic_linear binomial linear_sync",
    "scatter": "basic_linear binomial linear_nb",
}


def numbers_in(rules: str) -> list[int]:
    return [int(word) for line in rules.splitlines() for word in line.partition("#")[0].split()]


def test_other_sizes_and_world_sizes_are_left_to_open_mpi(ranksweep: Tool) -> None:
    write_tuning(ranksweep, "host", band(1024, 4095, "mpi"), band(4096, 8192, "mpi@rabenseifner"))
    numbers = numbers_in(ranksweep("report result.json --export open-mpi=-").stdout)
    built_in = [1, 0, 0, 0, 0]
    tuned = [4, 0, 0, 0, 0, 1024, 0, 0, 0, 4096, 6, 0, 0, 8193, 0, 0, 0]
    assert numbers == [1, 2, 3, 1, *built_in, 4, *tuned, 5, *built_in]


@pytest.mark.parametrize("place", range(9))
def test_awkward_calls_pass_whichever_algorithm_won(ranksweep: Tool, place: int) -> None:
    winners = {name: all_.split()[place % len(all_.split())] for name, all_ in ALGORITHMS.items()}
    rules = [band(64, 1 << 20, f"mpi@{own}", benchmark=name) for name, own in winners.items()]
    write_tuning(ranksweep, "host", *rules)
    notes = ranksweep("report result.json --export open-mpi=rules").stderr
    exported = (ranksweep.directory / "rules").read_text()
    left_out = [name for name in winners if f"left out of the export: {name}," in notes]
    assert numbers_in(exported)[0] == len(winners) - len(left_out) > 0

    ranksweep.using(executable=Path("mpicc"))(PROGRAMS / "awkward_collectives.c", "-o program")
    printed = ranksweep.using(executable=Path("mpirun"))(
        "--allow-run-as-root --oversubscribe -n 4 --mca coll_tuned_use_dynamic_rules 1",
        "--mca coll_tuned_dynamic_rules_filename rules ./program",
    ).stdout
    assert printed.count(" is right on rank ") == 4 * len(ALGORITHMS)


def test_a_tuning_with_no_safe_rule_is_refused(ranksweep: Tool) -> None:
    write_tuning(ranksweep, "host", band(64, 4096, "mpi@linear_nb", benchmark="scatter"))
    message = ranksweep("report result.json --export open-mpi=rules", status=2).stderr
    assert "leave scatter out" in message and not (ranksweep.directory / "rules").exists()


def test_tune_tries_only_what_it_can_export(ranksweep: Tool) -> None:
    outcome = ranksweep(
        "tune all_reduce --backend host --num-gpu 2 -d fp32 --set bytes=4K --samples 2",
        "--launches 1 --export open-mpi=rules --json result.json",
    )
    tuning = ranksweep.result_file.read_text()
    assert "mpi@rabenseifner" in tuning and "mpi@ring" not in tuning
    assert "left out" not in outcome.stderr and (ranksweep.directory / "rules").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("all_reduce scatter", "leave scatter out"),
        ("gather", "leave gather out"),
        ("all_gather", "leave all_gather out"),
        ("alltoall", "leave alltoall out"),
        ("all_reduce --algorithm ring", "not commutative"),
        ("reduce --variant mpi,mpi@binomial", "not commutative"),
        ("broadcast --algorithm scatter-allgather", "different types"),
    ],
)
def test_an_unsafe_export_is_refused_before_anything_runs(
    ranksweep: Tool, arguments: str, cause: str
) -> None:
    command = "--backend host --num-gpu 2 -d fp32 --export open-mpi=rules"
    message = ranksweep("tune", arguments, command, status=2).stderr
    assert cause in message and "running" not in message
