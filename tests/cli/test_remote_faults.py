"""Faults on a host that shares no folder with the launcher, whoever has started the ranks."""

import shutil
import signal
from pathlib import Path

import pytest

from faults import (
    FAULTY,
    assert_nothing_left,
    open_gate,
    processes_of,
    roles_of,
    saved,
    send,
    start_to_gate,
    statuses,
    wait_until,
)
from harness import Tool, finish
from namespaces import Network
from perf_table import PROGRAMS, Table

MPIRUN = "mpirun --allow-run-as-root -x LD_LIBRARY_PATH -x XDG_CACHE_HOME"


def behind_mpirun(network: Network, tool: Tool, hosts: str = "alpha,beta", more: str = "") -> Tool:
    # A launcher inside the job needs the second that mpirun leaves between its two signals.
    tool = network.reach(tool).with_env(OMPI_MCA_odls_base_sigkill_timeout=1)
    tool = tool.with_env(LD_LIBRARY_PATH=tool.env.get("LD_LIBRARY_PATH", "/usr/lib"))
    return tool.using(prefix=f"{tool.prefix} {MPIRUN} {more} --host {hosts}")


def test_remote_faults_name_their_host_and_quote_it(network: Network, faulty_either: Tool) -> None:
    options = "--host alpha,beta --ranks-per-node 1 --set fault=abort,kill,stop --hang-timeout 2"
    tool = network.reach(faulty_either, beta="K8S_NODE_NAME=gpu07")
    outcome = tool.run(FAULTY, options, status=1)
    assert statuses(outcome.rows) == ["ok", "failed", "ok"] * 2 + ["ok", "timeout", "ok"]
    for row, what in zip(
        outcome.rows[1::3], ("crashed with SIGABRT", "vanished", "went silent"), strict=True
    ):
        assert f"rank 1 on beta (node gpu07) {what}" in row["message"]
        assert row["message"].endswith(f"about to {row['params']['fault']}")
    assert [rank.get("node") for rank in outcome.document["environment"]["ranks"]] == [
        None,
        "gpu07",
    ]
    assert_nothing_left(tool)
    assert network.alpha.leftovers() + network.beta.leftovers() == []


@pytest.mark.parametrize(
    ("fault", "culprit", "message"),
    [
        ("segv", 2, "rank 2 on beta crashed with SIGSEGV"),
        ("kill", 2, "rank 2 on beta vanished during the first call"),
        ("hang", 2, "rank 2 on beta never entered the call"),
        ("stop", 2, "rank 2 on beta went silent during the first call"),
        ("stop", 0, "rank 0 on alpha went silent during the first call"),
    ],
)
def test_behind_mpirun_a_fault_is_named_and_saved(
    network: Network, faulty: Tool, fault: str, culprit: int, message: str
) -> None:
    tool = behind_mpirun(network, faulty, "alpha:2,beta:1")
    patience = 60 if fault in ("segv", "kill") else 3
    options = f"--num-gpu 3 --set fault=none,{fault} --set culprit={culprit} -T {patience}"
    outcome = tool.run(FAULTY, options, status=None)
    assert statuses(outcome.rows)[:3] == ["ok"] * 3, outcome.stderr
    assert outcome.rows[4]["status"] in ("failed", "timeout") and outcome.status, outcome.stderr
    # After SIGKILL, Open MPI 5 may end the other ranks before the launcher can tell.
    assert message in (outcome.stderr if fault == "kill" else outcome.rows[4]["message"])


def test_behind_mpirun_a_remote_rank_s_output_arrives_whole(network: Network, faulty: Tool) -> None:
    outcome = behind_mpirun(network, faulty).run(FAULTY, "--set fault=chatter --verbose")
    assert outcome.stderr.count('[rank 1] {"rows": [], "done": true}\n') == 2000


def test_in_place_of_nccl_tests(network: Network, faulty_either: Tool) -> None:
    tool = behind_mpirun(network, faulty_either, "alpha:2,beta:2")
    program = tool.using(executable=PROGRAMS / "all_reduce_perf")
    table = Table(program(f"-b 1K -e 2K -f 2 -n 2 --backend {tool.backend}").stdout)
    assert [rank["host"] for rank in table.ranks] == ["alpha", "alpha", "beta", "beta"]
    assert table.footer["wrong"] == "0 OK"


def test_a_ucx_without_threads_is_not_asked_for_them(network: Network, faulty: Tool) -> None:
    (faulty.directory / "ucp.c").write_text("char ucp_lib_query(void* attributes) { return 0; }")
    faulty.using(executable=Path("cc"))("-shared -fPIC ucp.c -o libucp.so.0")
    paths = [str(faulty.directory), *filter(None, [faulty.env.get("LD_LIBRARY_PATH")])]
    tool = faulty.with_env(LD_LIBRARY_PATH=":".join(paths))
    tool = behind_mpirun(network, tool, more="--mca pml ob1 --mca osc sm --mca btl tcp,self")
    outcome = tool.run(FAULTY, "--set fault=none,hang -T 2", status=None)
    assert statuses(outcome.rows) == ["ok"] * 3 + ["planned", "timeout", "planned"]
    assert "Which of them is to blame is not known" in outcome.rows[4]["message"]
    crash = tool.run(FAULTY, "--set fault=segv", status=None)
    assert "rank 1 on beta crashed with SIGSEGV" in crash.stderr and crash.status != 0


@pytest.mark.parametrize("starter", ["ranksweep", "mpirun"])
def test_a_host_that_is_cut_off_costs_one_row(network: Network, faulty: Tool, starter: str) -> None:
    is_ours = starter == "ranksweep"
    tool = network.reach(faulty) if is_ours else behind_mpirun(network, faulty)
    hosts = "--host alpha:1,beta:1 --fail-fast" if is_ours else ""
    process = start_to_gate(tool, hosts, "--hang-timeout 2")
    network.set_link(network.beta, "down")
    wait_until(lambda: "timeout" in statuses(saved(tool)["results"]), "the verdict")
    rows = saved(tool)["results"]
    assert statuses(rows) == ["ok"] * 3 + ["planned", "timeout"] + ["planned"] * 4
    assert "rank 1 on beta went silent during the first call" in rows[4]["message"]

    # The rank ends by itself. Open MPI's daemon stays until it learns that mpirun is gone.
    wait_until(lambda: not roles_of(tool)["rank"] + roles_of(tool)["watchdog"], "the ranks' end")
    network.set_link(network.beta, "up")
    assert finish(process, None).status != 0
    wait_until(lambda: not processes_of(tool), "the daemon's end")
    assert network.alpha.leftovers() + network.beta.leftovers() == []


@pytest.mark.parametrize("role", ["launcher", "mpirun"])
def test_no_remote_rank_is_orphaned(network: Network, faulty: Tool, role: str) -> None:
    process = start_to_gate(network.reach(faulty), "--host alpha:2,beta:1 --num-gpu 3 --fail-fast")
    assert network.alpha.files_in_shared_memory()
    roles = roles_of(faulty)
    send(*roles[role], signal.SIGKILL)
    ranks = {*roles["rank"], *roles["watchdog"]}
    wait_until(lambda: not ranks & processes_of(faulty).keys(), "the ranks' end", seconds=10)
    # A launcher that is still there may start the row again.
    open_gate(faulty)
    finish(process, None)
    assert_nothing_left(faulty)
    assert network.alpha.leftovers() + network.beta.leftovers() == []


def test_ctrl_c_leaves_nothing_on_any_host(network: Network, faulty: Tool) -> None:
    tool = network.reach(faulty).with_env(OMPI_MCA_odls_base_sigkill_timeout=1)
    process = start_to_gate(tool, "--host alpha:1,beta:1")
    process.send_signal(signal.SIGINT)
    finish(process, 130)
    assert_nothing_left(tool)
    assert network.alpha.leftovers() + network.beta.leftovers() == []


def test_a_host_with_another_program_or_none_is_named(network: Network, faulty: Tool) -> None:
    private = faulty.directory / "private"
    private.mkdir()
    copy = Path(shutil.copy(faulty.executable, private))
    network.beta.run(f"mount -t tmpfs tmpfs {private}")
    tool = network.reach(faulty).using(executable=copy)
    both = f"{FAULTY} --host alpha,beta"
    no_program = tool.run(both, status=2)
    assert "beta" in no_program.stderr and str(copy) in no_program.stderr

    network.beta.run(f"cp {faulty.executable} {copy}; echo >>{copy}")
    different = f"{copy} on beta is not the launcher's"
    assert different in tool.run(both, status=2).stderr
    in_job = behind_mpirun(network, faulty).using(executable=copy).run(FAULTY, status=None)
    assert different in in_job.stderr and in_job.status != 0 and "unset" not in in_job.stderr
    assert "no such host: gamma" in tool.run(FAULTY, "--host alpha,gamma", status=2).stderr
    assert not tool.result_file.exists()
