"""alltoallv, hypercube and p2p."""

import os
from pathlib import Path

import pytest

from harness import QUICK, Outcome, Tool

# Rank 1 receives the most, 64 + 16 + 4096 bytes after rounding, and rank 2 nothing.
MATRIX = "0 70 0 9\n1024 16 15 9\n48 4100 0 9\n9 9 9 9\n"


def assert_passed(outcome: Outcome, count: int) -> None:
    found = [(row["status"], row["check"], row["metrics"]["max_error"]) for row in outcome.rows]
    assert found == [("ok", "passed", 0)] * count


def with_matrix(tool: Tool, text: str, name: str = "traffic.txt") -> str:
    (tool.directory / name).write_bytes(text.encode())
    return f"alltoallv --set matrix={name}"


def test_the_ci_ranges_pass_in_groups(either: Tool) -> None:
    outcome = either.run("alltoallv hypercube p2p --ci --num-gpu 4 --split 'MOD 2'", QUICK)
    assert_passed(outcome, 12)
    for row in outcome.rows:
        assert [group["ranks"] for group in row["groups"]] == [[0, 2], [1, 3]]


def test_the_spread_is_that_of_nccl_tests(either: Tool) -> None:
    outcome = either.run("alltoallv --num-gpu 3 --set bytes=8,1000 --set spread=0,0.5,1", QUICK)
    # Before rounding: 3 x 333; 166, 333 and 500; 0, 333 and 666.
    for spread, blocks in {0: [320] * 3, 0.5: [160, 320, 496], 1: [320, 656]}.items():
        row = outcome.row(bytes=1000, spread=spread, check="passed")
        assert row["work"] == {"bytes": sum(blocks), "bus_factor": pytest.approx(2 / 3)}
        assert "rounds down to nothing" in outcome.row(bytes=8, spread=spread)["message"]


def test_a_matrix_gives_the_blocks_and_ends_the_sweep_of_sizes(either: Tool) -> None:
    args = with_matrix(either, MATRIX), "--num-gpu 3 --set matrix_scale=1,2 --set dtype=fp64"
    outcome = either.run(*args, QUICK)
    assert_passed(outcome, 2)
    sizes = [(row["params"]["bytes"], row["work"]["bytes"]) for row in outcome.rows]
    assert sizes == [(64 + 16 + 4096,) * 2, (128 + 32 + 8192,) * 2]


def test_the_digest_follows_the_numbers_and_not_their_spelling(ranksweep: Tool) -> None:
    forms = {
        "clean": MATRIX,
        "windows": "\ufeff" + MATRIX.replace(" ", "\t").replace("\n", " \r\n") + "\r\n\r\n",
        "reals": MATRIX.replace("1024", "1.024000e+03").replace("\n", "\r").rstrip(),
        "changed": MATRIX.replace("48", "32"),
    }
    for name, text in forms.items():
        with_matrix(ranksweep, text, name)
    outcome = ranksweep.run(f"alltoallv --num-gpu 3 --set matrix={','.join(forms)}", QUICK)
    assert_passed(outcome, 4)
    clean, windows, reals, changed = (row["params"]["matrix_digest"] for row in outcome.rows)
    assert clean == windows == reals != changed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("16 16\r\n\r\n16\r\n", "line 3 has 1 number, and the first row has 2"),
        ("16\n", "line 1 has 1 number, and there are 2 ranks"),
        ("16 16 16\n16 16 16\n\n", "line 2 ends it after 2 rows, but the table must be square"),
        ("16 16\n16 16\n16 16\n", "line 3 is row 3, but the table must be square"),
        ("\n", "it holds no number"),
        ("16 16\n16 1\u00a0024\n", "line 2 has text that is not ASCII"),
        *(
            (f"16 16\n16 {word}\n", f"line 2 has '{word}'; valid: whole numbers of bytes")
            for word in ("-16", "many", "1,024", "1.024", "64.000", "4K", "nan", "inf")
        ),
    ],
)
def test_a_bad_matrix_is_refused(ranksweep: Tool, text: str, cause: str) -> None:
    outcome = ranksweep.run(with_matrix(ranksweep, text), "--num-gpu 2", status=2)
    assert f"cannot use 'traffic.txt' as a matrix: {cause}" in " ".join(outcome.stderr.split())


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("--set matrix=missing", "cannot use 'missing' as a matrix: No such file"),
        ("--set matrix=pipe", "cannot use 'pipe' as a matrix: it is no regular file"),
        ("--set matrix=traffic.txt --set spread=0.5", "a matrix excludes a spread"),
        ("--set matrix_scale=2", "matrix_scale needs --set matrix=FILE"),
        ("--set spread=1.5", "bad value '1.5' for spread; valid: numbers from 0 to 1"),
    ],
)
def test_traffic_that_cannot_be_is_refused(
    ranksweep: Tool, tmp_path: Path, args: str, cause: str
) -> None:
    with_matrix(ranksweep, MATRIX)
    os.mkfifo(tmp_path / "pipe")
    assert cause in ranksweep.run("alltoallv --num-gpu 2", args, status=2).stderr


def test_a_matrix_beyond_any_memory_is_skipped(ranksweep: Tool) -> None:
    (row,) = ranksweep.run(with_matrix(ranksweep, "0 1e30\n0 0"), "--num-gpu 2", status=None).rows
    assert row["status"] == "skipped" and "of memory for each rank" in row["message"]


def test_hypercube_gathers_among_a_power_of_two(either: Tool) -> None:
    outcome = either.run("hypercube --num-gpu 3,8 --set bytes=1100 --set placement=all", QUICK)
    for placement in ("out_of_place", "in_place"):
        assert "power of two" in outcome.row(world_size=3, placement=placement)["message"]
        row = outcome.row(world_size=8, placement=placement, check="passed")
        assert row["work"] == {"bytes": 7 * 128, "bus_factor": 1}


def test_p2p_takes_any_pair(either: Tool) -> None:
    pair = "--set sender=2 --set receiver=0,2,3 --set buffers=all"
    outcome = either.run("p2p --num-gpu 3 --set bytes=33", pair, QUICK)
    for test, buffers, size in [
        ("latency", "single", 33),
        ("bw", "multiple", 33),
        ("bibw", "multiple", 66),
    ]:
        row = outcome.row(test=test, buffers=buffers, receiver=0, check="passed")
        assert row["work"]["bytes"] == size
    assert (
        outcome.row(test="bw", buffers="multiple", receiver=0)["metrics"]["peak_memory_bytes"]
        == 64 * 33 + 1
    )
    for receiver, cause in {
        2: "is also the receiver",
        3: "the receiver is not among the ranks",
    }.items():
        assert cause in outcome.row(test="bw", buffers="single", receiver=receiver)["message"]


def test_p2p_gives_the_time_of_one_message(simulated: Tool) -> None:
    # Each exchange costs 1 us: two for a ping-pong, and a window with or without its answer.
    tool = simulated.with_env(RANKSWEEP_SIM_CLOCK="virtual")
    rows = tool.run("p2p --set bytes=8 --cache warm", QUICK).rows
    times = {row["params"]["test"]: row["latency_us"]["median"] for row in rows}
    assert times == pytest.approx({"latency": 1, "bw": 2 / 64, "bibw": 1 / 64})
