"""all_reduce_perf and its siblings, at work."""

import json
import signal
import statistics
import subprocess
from itertools import groupby

import pytest

from documents import imported
from faults import assert_nothing_left, roles_of, send
from harness import QUICK, Tool, finish
from perf_table import PROGRAMS, Table, perf

NAMES = sorted(path.name for path in PROGRAMS.glob("*_perf"))
SMALL = "-b 1K -e 1K -n 2"
LATE_RANK = """
#include <mpi.h>
#include <unistd.h>

int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  const int result = PMPI_Bcast(buffer, count, type, root, comm);
  if (rank == 1) usleep(50000);
  return result;
}
"""


def test_there_are_eleven() -> None:
    assert len(NAMES) == 11 and (PROGRAMS / "build/sendrecv_perf_mpi").is_file()


@pytest.mark.parametrize("name", NAMES)
def test_the_table_has_what_parsers_rely_on(either: Tool, name: str) -> None:
    table, errors = perf(either, f"{name} -b 2 -e 2K -f 32 -n 3", ranks=2)
    assert all(line.startswith("#") for line in errors.splitlines())
    # Health checks search the whole output for these words.
    assert (table.text + errors).count("bandwidth") == 1 and "FAILED" not in table.text + errors
    assert table.parameters["step"] == "32(factor)"
    assert [rank["rank"] for rank in table.ranks] == ["0", "1"]
    assert [(cells[0], cells[2]) for cells in table.lines] == [
        (size, "float") for size in ("0", "64", "2048")
    ]
    unchecked = name.startswith(("alltoall", "sendrecv"))
    for cells in table.lines:
        assert len(cells) == (12 if name == "hypercube_perf" else 13)
        assert all(float(cell) >= 0 for cell in cells[-8:-1])
    assert table.lines[-1][-5] == "0" and table.lines[-1][-1] == ("N/A" if unchecked else "0")
    rates = [float(cells[column]) for cells in table.lines for column in (-6, -2)]
    assert table.footer["wrong"] == "0 OK" and table.footer["floor"] == ""
    assert float(table.footer["mean"]) == pytest.approx(statistics.mean(rates), abs=0.006)

    log = either.directory / "log"
    log.write_text(table.text + errors)
    outcome = imported(either, log)
    assert "warning" not in outcome.stderr
    identities = {(row["benchmark"], row["backend"], row["world_size"]) for row in outcome.rows}
    assert identities == {(name.removesuffix("_perf"), either.backend, 2)}


@pytest.mark.parametrize(
    "flags",
    ["-G 2 -m 2", "-z 1 -m 2", "-z 2 -a 0", "-z 3 -a 2", "-u 3 -d half -c 2", "-w 0 -a 3 -o avg"],
)
def test_every_way_to_make_the_calls_passes(either: Tool, flags: str) -> None:
    table, _ = perf(either, f"all_reduce_perf {SMALL} -g 2 {flags}")
    ((*_, out_of_place, _, _, _, in_place),) = table.lines
    assert out_of_place == in_place == "0"


@pytest.mark.parametrize("flags", ["-R 1", "-R 2 -x 2 -G 1"])
def test_registered_buffers(simulated: Tool, flags: str) -> None:
    table, _ = perf(simulated, f"all_gather_perf -b 1K -e 64K -f 8 -n 2 -g 2 {flags}")
    assert len(table.lines) == 3 and table.footer["wrong"] == "0 OK"


def test_what_the_library_lacks_is_a_comment(simulated: Tool) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_NCCL_VERSION=21805)
    table, _ = perf(tool, f"sendrecv_perf {SMALL} -g 2 -d all")
    assert len(table.lines) + table.text.count("skipped: ") == 12 and table.lines
    table, errors = perf(tool, f"all_reduce_perf {SMALL} -R 2", status=2)
    assert "NCCL 2.27" in table.text and "nothing could be measured" in errors


@pytest.mark.parametrize(("flags", "timed"), [("", 20), ("-n 5 -m 3 -w 4 -c 2", 15)])
def test_a_size_costs_the_calls_of_nccl_tests(simulated: Tool, flags: str, timed: int) -> None:
    log = simulated.directory / "calls"
    tool = simulated.with_env(NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="TUNING", NCCL_DEBUG_FILE=log)
    table, _ = perf(tool, f"all_reduce_perf -b 1K -e 1K -g 2 {flags}")
    warmup, checks = (int(table.parameters[flag]) for flag in "wc")
    assert log.read_text().count("1024 Bytes") == warmup + 2 * (1 + timed + checks)


def logged_calls(tool: Tool) -> list[tuple[str, int]]:
    """Each call of the rank that made the most, with how often it came in a row."""
    log = max((path.read_text() for path in tool.directory.glob("[0-9]*")), key=len)
    return [(name, len(list(repeats))) for name, repeats in groupby(log.splitlines())]


def test_nothing_comes_between_the_untimed_and_the_timed_calls(simulated: Tool) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_CALL_LOG=simulated.directory)
    perf(tool, "all_reduce_perf -b 1K -e 1K -g 2 -n 5 -w 2 -c 0")
    calls = logged_calls(tool)
    assert "nvml" in dict(calls)
    assert [count for name, count in calls if name.startswith("nccl")] == [2 + 1 + 5, 1 + 5]


def test_a_graph_is_uploaded_in_the_timed_launch_and_only_here(simulated: Tool) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_CALL_LOG=simulated.directory)
    perf(tool, f"all_reduce_perf {SMALL} -g 2 -G 3 -c 0")
    assert [call for call in logged_calls(tool) if "Graph" in call[0]] == [("cuGraphLaunch", 3)] * 2
    tool.run("all_reduce -b 1K -e 1K -g 2 --variant nccl", QUICK)
    assert "cuGraphUpload" in dict(logged_calls(tool))


@pytest.mark.parametrize("flags", ["", "-a 0", "-a 2", "-a 2 -z 2", "-a 2 -z 3"])
def test_the_gpus_of_g_are_timed_by_the_slowest(ranksweep: Tool, flags: str) -> None:
    # Rank 1 sleeps for 50 ms after each call, and the root does not wait for it.
    shim = ranksweep.directory / "late.so"
    subprocess.run(
        ["mpicc", "-shared", "-fPIC", "-xc", "-", "-o", shim],
        input=LATE_RANK,
        text=True,
        check=True,
    )
    tool = ranksweep.with_env(LD_PRELOAD=shim)
    table, _ = perf(tool, f"broadcast_perf -b 16 -e 16 -n 2 -g 2 {flags}")
    assert float(table.lines[0][-4]) >= 50_000
    assert "# ranksweep: with -g 2, a time is the slowest GPU's" in table.text


def test_ranks_of_a_job_need_no_remark_on_g(ranksweep: Tool) -> None:
    assert "slowest" not in perf(ranksweep, f"broadcast_perf {SMALL} -a 2", ranks=2)[0].text


def test_groups_run_at_once(either: Tool) -> None:
    tool = either.with_env(NCCL_TESTS_SPLIT="OR 1")
    table, _ = perf(tool, f"all_gather_perf {SMALL}", ranks=4)
    assert [rank["group"] for rank in table.ranks] == ["1", "1", "3", "3"]
    assert table.lines[0][:2] == ["1024", "128"] and table.footer["wrong"] == "0 OK"


def test_the_first_device_can_be_chosen(simulated: Tool) -> None:
    tool = simulated.with_env(NCCL_TESTS_DEVICE=5)
    table, _ = perf(tool, f"all_reduce_perf {SMALL} -g 2")
    assert [rank["device"] for rank in table.ranks] == ["5", "6"]
    ranks = tool.run("spin --ci --num-gpu 2").document["environment"]["ranks"]
    assert [rank["gpu"] for rank in ranks] == [5, 6]


def test_a_traffic_matrix(ranksweep: Tool) -> None:
    (ranksweep.directory / "matrix").write_text("0 1600\n320 0\n")
    tool = ranksweep.with_env(
        NCCL_TESTS_ALLTOALLV_MATRIX_FILE="matrix", NCCL_TESTS_ALLTOALLV_MATRIX_SCALE=2
    )
    assert perf(tool, "alltoallv_perf -g 2")[0].lines[0][:2] == ["3200", "0"]
    assert tool.run("alltoallv --ci --num-gpu 2").row()["params"]["bytes"] == 3200


@pytest.mark.parametrize(
    ("floor", "flags", "status", "verdict"),
    [("1e-9", "", 0, "OK"), ("1e6", "", 1, "FAILED"), ("", "--min-busbw 1e6", 1, "FAILED")],
)
def test_floors(ranksweep: Tool, floor: str, flags: str, status: int, verdict: str) -> None:
    tool = ranksweep.with_env(NCCL_TESTS_MIN_BW=floor)
    table, errors = perf(tool, f"all_reduce_perf {SMALL} -g 2 {flags}", status=status)
    assert table.footer["floor"] == verdict
    assert ("100% below the minimum" in table.text + errors) == (status == 1)


@pytest.mark.parametrize("command", ["all_reduce_perf", f"run all_reduce --variant nccl {QUICK}"])
@pytest.mark.parametrize(
    ("variable", "floors", "status", "words"),
    [
        ("", "1K=1e-9,1G=1e-9", 2, "no collective of 1 GiB or more"),
        ("", "1e-9", 2, "--min-busbw was not checked for all_reduce at 1 GiB on 2 ranks"),
        ("1e-9", "", 2, "NCCL_TESTS_MIN_BW was not checked for all_reduce at 1 GiB on 2 ranks"),
        ("", "", 0, ""),
    ],
)
def test_a_floor_does_not_pass_a_size_that_was_skipped(
    simulated: Tool, command: str, variable: str, floors: str, status: int, words: str
) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_MEMORY=256 << 20, NCCL_TESTS_MIN_BW=variable)
    flags = "-b 1K -e 1G -f 1048576 -g 2 --backend cuda"
    outcome = tool(command, flags, floors and f"--min-busbw {floors}", status=status)
    assert "skipped" in outcome.stdout and words in outcome.stderr


def test_json_never_overwrites_and_reads_back(either: Tool) -> None:
    (either.directory / "out.json").write_text("earlier")
    tool = either.with_env(HF_TOKEN="not-for-the-file")
    table, _ = perf(tool, f"reduce_perf {SMALL} -g 2 -r 1 -J out.json")
    assert (either.directory / "out.json").read_text() == "earlier"
    written = either.directory / "out.json.0"
    assert "# Writing JSON output to out.json.0" in table.text
    assert "not-for-the-file" not in written.read_text()
    assert json.loads(written.read_text())["out_of_bounds"] == {"count": 0, "okay": "true"}
    row = imported(either, written).row(placement="in_place", root=1, backend=either.backend)
    assert row["world_size"] == 2
    assert row["latency_us"]["mean"] == pytest.approx(float(table.lines[0][-4]), abs=0.51)


def test_a_hung_rank_is_named_and_there_is_no_footer(faulty_simulated: Tool) -> None:
    tool = faulty_simulated.with_env(RANKSWEEP_SIM_NCCL_ERROR="1:2048")
    table, errors = perf(tool, "all_reduce_perf -b 1K -e 4K -f 2 -n 2 -g 2 -T 5", status=1)
    assert [line[0] for line in table.lines if line[0].isdigit()] == ["1024"]
    assert "Out of bounds" not in table.text
    assert "Test failure in all_reduce/nccl, 2 ranks, bytes=2 KiB" in errors and "rank 1" in errors
    log = tool.directory / "log"
    log.write_text(table.text + errors)
    assert "rank 1" in imported(tool, log).row(status="failed")["message"]


def test_endless_cycles_print_until_they_are_stopped(faulty: Tool) -> None:
    tool = faulty.using(executable=PROGRAMS / "all_reduce_perf")
    process = tool.start(f"{SMALL} -g 2 -N 0 --backend host")
    assert process.stdout
    text = ""
    while len(Table(text).lines) < 30:
        text += (line := process.stdout.readline())
        assert line
    assert roles_of(tool)["guardian"]
    send(process.pid, signal.SIGINT)
    assert "Out of bounds" not in finish(process, 130).stdout
    assert_nothing_left(tool)
