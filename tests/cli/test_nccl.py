"""NCCL's versions, its kinds of memory, and the traps that lie between it and a timer."""

import pytest

from harness import QUICK, TEST_BENCHMARKS, Row, Tool, warning_codes, warning_text

SMALL = "--set bytes=4K --num-gpu 2"


def outcome_of(row: Row) -> str:
    return row["message"] if row["status"] != "ok" else row.get("algorithm", "unknown")


@pytest.mark.parametrize(
    ("version", "plain", "registered", "symmetric"),
    [
        (21805, "unknown", "ncclMemAlloc needs NCCL 2.19; this is 2.18.5", "need NCCL 2.27"),
        (22304, "RING/LL", "RING/LL", "symmetric windows need NCCL 2.27; this is 2.23.4"),
        (22707, "RING/LL", "RING/LL", "symmetric AllReduce_LL"),
        (22902, "RING/LL", "RING/LL", "symmetric AllReduce_LL"),
    ],
)
def test_each_version_runs_what_it_has_and_says_what_it_lacks(
    simulated: Tool, version: int, plain: str, registered: str, symmetric: str
) -> None:
    outcome = simulated.with_env(RANKSWEEP_SIM_NCCL_VERSION=version).run(
        "all_reduce alltoall gather scatter sendrecv --variant nccl,nccl_registered,nccl_symmetric",
        "--set bytes=4K --set placement=all --num-gpu 3 --samples 1 --batch 9",
    )
    for variant, wanted in zip(
        ("nccl", "nccl_registered", "nccl_symmetric"), (plain, registered, symmetric), strict=True
    ):
        row = outcome.row(benchmark="all_reduce", variant=variant, bytes=4096, placement="in_place")
        assert wanted in outcome_of(row)
    for row in outcome.rows:
        assert row["check"] == "passed" or row["status"] == "skipped"
    assert outcome.document["environment"]["variables"]["NCCL_GRAPH_REGISTER"] == "0"


def test_the_symmetric_variant_is_a_default_on_cuda_alone(either: Tool) -> None:
    outcome = either.run("all_reduce all_gather reduce_scatter broadcast", SMALL, QUICK)
    symmetric = [row for row in outcome.rows if row["variant"] == "nccl_symmetric"]
    kernel = outcome.row(variant="one_shot")
    if either.backend == "host":
        assert not symmetric and "speedup_over_library" not in kernel
        either.result_file.unlink()
        (row,) = either.run("all_gather --variant nccl_symmetric", SMALL, status=2).rows
        assert row["message"] == "NCCL's kinds of memory need the cuda back end"
        return
    if outcome.supported_rows != outcome.rows:
        pytest.skip("symmetric windows need NCCL 2.27")
    assert [row["check"] for row in symmetric] == ["passed"] * 3
    assert kernel["speedup_over_library"]["over"] in ("nccl", "nccl_symmetric")
    assert "one_shot over the library's best: " in outcome.stdout


def test_the_report_says_what_ran_at_each_size(simulated: Tool) -> None:
    outcome = simulated.run("all_gather --set bytes=4K,8K,64K --num-gpu 2", QUICK)
    assert "nccl, RING/LL: 4 KiB to 8 KiB" in outcome.stdout
    assert "nccl, RING/SIMPLE: 64 KiB" in outcome.stdout
    assert "nccl_symmetric, symmetric AllGather_LL: 4 KiB to 64 KiB" in outcome.stdout


@pytest.mark.parametrize("options", ["--env NCCL_DEBUG=WARN", "--mode eager"])
def test_a_users_log_and_timed_calls_are_left_alone(simulated: Tool, options: str) -> None:
    rows = simulated.run("all_gather", SMALL, options, QUICK).rows
    assert [outcome_of(row) for row in rows] == ["unknown"] * 2


@pytest.mark.parametrize("version", [22707, 23007])
@pytest.mark.parametrize(
    ("variable", "cause"),
    [
        ("NCCL_WIN_ENABLE=0", "NCCL_WIN_ENABLE is 0"),
        ("RANKSWEEP_SIM_NO_PEER_ACCESS=1", "no peer access"),
        ("RANKSWEEP_SIM_GPUS=1", "when they share a GPU"),
    ],
)
def test_a_window_that_would_do_nothing_runs_only_on_request(
    simulated: Tool, version: int, variable: str, cause: str
) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_NCCL_VERSION=version, **dict([variable.split("=")]))
    args = f"all_gather --share-gpus {SMALL} {QUICK}"
    plain, window = tool.run(args).rows
    assert (plain["status"], window["status"]) == ("ok", "skipped") and cause in window["message"]

    plain, window = tool.run(args, "--variant nccl,nccl_symmetric").rows
    assert window["algorithm"] == "RING/LL" and "not_symmetric" not in warning_codes(plain)
    assert cause in warning_text(window, "not_symmetric")


@pytest.mark.parametrize(("version", "ran"), [(22809, "unknown"), (22907, "copy engine")])
def test_the_copy_engines_make_use_of_a_window(simulated: Tool, version: int, ran: str) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_NCCL_VERSION=version, NCCL_CTA_POLICY=2)
    window = tool.run("all_gather", SMALL, QUICK).row(variant="nccl_symmetric")
    assert outcome_of(window) == ran and "not_symmetric" not in warning_codes(window)


def test_a_window_that_fails_on_one_rank_is_not_tried_again(simulated: Tool) -> None:
    failing = simulated.with_env(RANKSWEEP_SIM_NCCL_ERROR="1:0")
    # The second size makes the pool grow.
    rows = failing.run("all_gather --set bytes=4K,2M --num-gpu 2 -c 0 --samples 1 --batch 1").rows
    assert [row["status"] for row in rows] == ["ok", "skipped"] * 2
    assert rows[3]["message"].startswith("ncclCommWindowRegister failed")


def test_a_window_is_registered_anew_when_the_pool_grows(simulated: Tool) -> None:
    args = "all_gather --variant nccl_symmetric --set bytes=4K,2M --num-gpu 2 --no-check"
    rows = simulated.run(args, "--samples 1 --batch 1").rows
    assert [row["algorithm"] for row in rows] == ["symmetric AllGather_LL"] * 2


def test_registration_can_be_turned_off(simulated: Tool) -> None:
    args = "all_gather --variant nccl_registered --env NCCL_LOCAL_REGISTER=0"
    assert simulated.run(args, SMALL, QUICK).rows[0]["check"] == "passed"


def test_the_second_copy_of_the_buffers_is_the_first_to_go(simulated: Tool) -> None:
    tight = simulated.with_env(RANKSWEEP_SIM_MEMORY=9 << 20)
    rows = tight.run("all_reduce --set bytes=1536K --num-gpu 2 -c 0 -n 1 --samples 1").rows
    ran = [row["variant"] for row in rows if row["status"] == "ok"]
    assert ran == ["nccl", "one_shot", "two_shot"]


def test_capture_registers_nothing_unless_the_user_asks(simulated: Tool) -> None:
    leaky = simulated.with_env(RANKSWEEP_SIM_NCCL_VERSION=22707)
    args = f"broadcast {SMALL} --samples 1 --batch 32"
    assert leaky.run(args).rows[0]["status"] == "ok"
    asked = leaky.with_env(NCCL_GRAPH_REGISTER=1).run(args, status=1)
    assert "leaked a multicast object" in asked.rows[0]["message"]
    assert asked.document["environment"]["variables"]["NCCL_GRAPH_REGISTER"] == "1"


@pytest.mark.parametrize("peer_access", [True, False])
def test_alignment_ignores_a_forced_algorithm(simulated: Tool, peer_access: bool) -> None:
    tool = simulated.with_env(
        RANKSWEEP_SIM_NO_PEER_ACCESS=int(not peer_access), RANKSWEEP_SIM_CLOCK="virtual"
    )
    args = "all_gather --variant nccl --env NCCL_ALGO=PAT --set bytes=4K --num-gpu 4 --split /2"
    (row,) = tool.run(args, QUICK).rows
    assert row["algorithm"] == "PAT/LL"
    assert ("skew" in warning_codes(row)) == (not peer_access)


def test_old_graphs_are_not_freed_behind_the_gate(simulated: Tool) -> None:
    # Without the real clock, a gate that NCCL waits for would never give up.
    old = simulated.with_env(
        RANKSWEEP_SIM_NCCL_VERSION=21805,
        RANKSWEEP_SIM_NO_PEER_ACCESS=1,
        RANKSWEEP_SIM_CLOCK="virtual",
    )
    rows = old.run("broadcast copy -T 20", SMALL, QUICK).rows
    assert [row["status"] for row in rows] == ["ok", "ok"]


@pytest.mark.parametrize(("blocked", "warned"), [("2", [False, False]), ("2,3", [True, False])])
def test_the_gate_recovers(simulated: Tool, blocked: str, warned: list[bool]) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_BLOCKING_GRAPH_LAUNCHES=blocked)
    rows = tool.run("spin --num-gpu 1 --set duration_us=1,2", QUICK).rows
    assert ["launch_delay" in warning_codes(row) for row in rows] == warned
    for row in rows:
        assert len(row["launches"][0]["samples_us"]) == 2


def test_host_nodes_in_a_graph_are_a_warning(simulated: Tool) -> None:
    # Ranks that share a GPU seem to NCCL to be on different hosts.
    networked = simulated.with_env(RANKSWEEP_SIM_GPUS=1)
    args = "all_reduce --variant nccl,one_shot --share-gpus"
    rows = networked.run(args, SMALL, QUICK).rows
    assert ["host_nodes" in warning_codes(row) for row in rows] == [True, False]


def test_mpi_moves_while_a_rank_waits_for_its_gpu(simulated: Tool) -> None:
    tool = simulated.using(executable=TEST_BENCHMARKS)
    (row,) = tool.run("long_kernel --num-gpu 1 --samples 1 --batch 1").rows
    assert row["metrics"]["probes"] > 0


@pytest.mark.parametrize(
    ("options", "nodes"),
    [
        ("--launches 2", 4),
        ("--mode eager", 4),
        ("--split 'DIV 2'", 2),
        ("--env RANKSWEEP_SIM_NVLINK_DOMAIN=1", 1),
        ("--env NCCL_DEBUG=WARN", None),
    ],
)
def test_a_row_has_the_nodes_that_nccl_counts(
    simulated: Tool, options: str, nodes: int | None
) -> None:
    # Ranks that share a GPU seem to NCCL to be on different hosts.
    args = "all_gather --variant nccl --set bytes=4K --num-gpu 4 --share-gpus"
    (row,) = simulated.with_env(RANKSWEEP_SIM_GPUS=1).run(args, options, QUICK).rows
    assert (row["check"], row.get("nccl_nodes")) == ("passed", nodes)
