"""The flags and the output that users of nccl-tests rely on, and --env."""

from collections.abc import Callable
from operator import itemgetter
from statistics import mean

import pytest

from documents import flowing
from harness import QUICK, Tool, warning_codes
from perf_table import Table


def test_size_type_operator_and_root_flags(ranksweep: Tool) -> None:
    def params(args: str) -> list[tuple[object, ...]]:
        rows = ranksweep.run("--dry-run --variant mpi", args).rows
        return [(row["world_size"], *row["params"].values()) for row in rows]

    assert params("reduce -b 8 -e 600 -f 8 -d half -o max -r 1 -g 4 -t 1") == [
        (4, size, "fp16", "max", 1, "out_of_place") for size in (8, 64, 512)
    ]
    # As there, a collective without an operator or a root ignores them, and sizes are rounded.
    assert params("all_gather --minbytes 1M --maxbytes 2M --datatype double -o max -r 1 -g 10") == [
        (10, size, "fp64", "out_of_place") for size in (1048480, 2097120)
    ]


def test_counts_checks_and_graphs(ranksweep: Tool) -> None:
    args = "sendrecv -b 1K -e 1K -g 2 -n 7 -w 2 -T 100"
    (row,) = ranksweep.run(args, "-c 0 -G 3").rows
    assert (row["mode"], row["check"]) == ("graph", "unchecked")
    assert [(each["batch"], len(each["samples_us"])) for each in row["launches"]] == [(7, 3)]
    (row,) = ranksweep.run(args, "-c 1 -G 0 --ci").rows
    assert (row["mode"], row["check"]) == ("eager", "passed")


def test_its_table_has_both_placements_and_a_footer(either: Tool) -> None:
    outcome = either.run("all_gather -b 4K -e 8K -f 2 -g 2 -d float --format nccl-tests", QUICK)
    lines = [line.split() for line in outcome.stdout.splitlines() if line and line[0] != "#"]
    assert [cells[:3] for cells in lines] == [["4096", "512", "float"], ["8192", "1024", "float"]]
    assert all(len(cells) == 13 and cells[8] == cells[12] == "0" for cells in lines)
    assert "# Out of bounds values : 0 OK" in outcome.stdout


def test_a_variable_given_twice_is_an_axis_that_reaches_the_ranks(simulated: Tool) -> None:
    outcome = simulated.with_env(RANKSWEEP_SIM_CLOCK="virtual").run(
        "spin --num-gpu 2 --set duration_us=1 --mode eager",
        "--env RANKSWEEP_SIM_LAUNCH_GAP_NS=0 --env RANKSWEEP_SIM_LAUNCH_GAP_NS=3000",
        ["--env", "NCCL_NOTE=a b,c=$(d)"],
        QUICK,
    )
    assert [
        (row["params"]["RANKSWEEP_SIM_LAUNCH_GAP_NS"], round(row["latency_us"]["median"], 3))
        for row in outcome.rows
    ] == [("0", 2), ("3000", 5)]
    assert outcome.document["environment"]["variables"]["NCCL_NOTE"] == "a b,c=$(d)"


def test_flags_at_their_defaults_and_those_with_a_twin(ranksweep: Tool) -> None:
    defaults = "-m 1 -a 1 -p 0 -z 0 -R 0 -N 1 -u 0 -y 0 -C 0 -D 0 -V 16"
    outcome = ranksweep.run("broadcast -b 0 -e 2K -i 1K -g 2 -r all", defaults, QUICK)
    assert [(row["params"]["root"], row["params"]["bytes"]) for row in outcome.rows] == [
        (root, size) for root in (0, 1) for size in (1024, 2048)
    ]
    assert outcome.document["settings"]["over_ranks"] == "mean"
    planned = ranksweep.run("all_reduce -g 2 -b 1K -e 1K -R 2 -x 1 -N 3 --dry-run").stdout
    assert "all_reduce/nccl_symmetric" in planned and "NCCL_CTA_POLICY=1" in planned


@pytest.mark.parametrize(("choice", "pick"), [(0, itemgetter(0)), (1, mean), (2, min), (3, max)])
def test_whose_time_counts(ranksweep: Tool, choice: int, pick: Callable[..., float]) -> None:
    row = ranksweep.run(f"gather -b 4K -e 4K -g 3 -a {choice} --samples 1").row()
    own = [rank["median_us"] for rank in row["ranks"]]
    assert row["latency_us"]["median"] == pytest.approx(pick(own))


def test_the_split_variables_hold_in_run(ranksweep: Tool) -> None:
    tool = ranksweep.with_env(NCCL_TESTS_SPLIT="DIV 2")
    args = "sendrecv -b 1K -e 1K -g 8 --dry-run"
    assert tool.run(args).row()["params"]["groups"] == 4
    assert tool.run(args, "--env NCCL_TESTS_SPLIT_MASK=1").row()["params"]["groups"] == 2
    assert "but NCCL_TESTS_SPLIT" in tool.run(args, "--split 'MOD 2'", status=2).stderr


def test_floors_by_size(ranksweep: Tool) -> None:
    args = f"all_gather -b 1K -e 4K -f 2 -g 3 {QUICK} --min-busbw"
    outcome = ranksweep.run(args, "2K=1e6,4K=1e-9", status=1)
    assert ["below_floor" in warning_codes(row) for row in outcome.rows] == [False, True, False]
    assert "100% below the minimum of 1e+06 GB/s" in flowing(outcome.stdout)
    # Floors are no setting of the file, so that they can be changed afterwards.
    assert "below_floor" not in ranksweep.run(args, "1e-9 --resume").stdout
    assert "applied to no row" in ranksweep.run(args, "1G=1 --resume", status=2).stderr
    assert "1M=50,1G=400" in ranksweep.run(args, "1M:50", status=2).stderr


def test_the_floor_of_the_mean_holds_in_run(ranksweep: Tool) -> None:
    args = f"sendrecv -b 1K -e 2K -f 2 -g 2 {QUICK} --format nccl-tests"
    failed = ranksweep.with_env(NCCL_TESTS_MIN_BW=1e6).run(args, status=1)
    assert Table(failed.stdout).footer["floor"] == "FAILED" and "the mean busbw" in failed.stderr
    passed = Table(ranksweep.with_env(NCCL_TESTS_MIN_BW=1e-9).run(args).stdout)
    assert passed.footer["floor"] == "OK" and len(passed.ranks) == 2
    assert {"step": "2(factor)", "n": "2"}.items() <= passed.parameters.items()
