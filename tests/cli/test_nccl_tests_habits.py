"""The flags and the output that users of nccl-tests rely on, and --env."""

from harness import QUICK, Tool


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
