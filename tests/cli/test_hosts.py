"""A login host that starts ranks on two others, through a stand-in for ssh."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from documents import compared, flowing
from faults import (
    FAULTY,
    hasty,
    statuses,
)
from harness import BUILD, QUICK, ROOT, SIMULATOR, Tool, warning_codes, warning_text
from namespaces import Network

FIRST_GPU = "0000:18:00.0"
PLUGIN = "--env RANKSWEEP_SIM_NET_PLUGIN=1"


def test_a_sweep_spans_two_hosts(network: Network, faulty: Tool) -> None:
    (faulty.directory / "nodes").write_text("# two nodes\nalpha slots=2\nbeta slots=2\n")
    outcome = network.reach(faulty).run(
        "all_reduce --hostfile nodes --num-gpu 2,4 --set bytes=4K --variant mpi,one_shot", QUICK
    )
    assert statuses(outcome.rows) == ["ok", "ok", "ok", "skipped"]
    assert outcome.rows[3]["message"] == "peer memory needs all ranks on one host"
    assert [rank["host"] for rank in outcome.rows[2]["ranks"]] == ["alpha"] * 2 + ["beta"] * 2
    assert outcome.document["environment"]["hosts"] == ["alpha", "beta"]


@pytest.mark.parametrize(
    ("compiler", "cause"),
    [("no-such-compiler", "cannot find the C++ compiler"), ("./broken", "every host fails")],
)
def test_diagnose_blames_no_host_for_what_all_lack(
    network: Network, faulty: Tool, compiler: str, cause: str
) -> None:
    broken = faulty.directory / "broken"
    broken.write_text('#!/bin/sh\ncase "$*" in *-shared*) exit 1 ;; *) exec c++ "$@" ;; esac\n')
    broken.chmod(0o755)
    tool = network.reach(faulty.with_env(CXX=compiler))
    outcome = tool("diagnose --host alpha,beta --backend host --ci", status=2)
    assert cause in outcome.stderr and "--exclude" not in outcome.stdout


def test_kernels_travel_to_each_host_once(network: Network, faulty_either: Tool) -> None:
    tool = network.reach(faulty_either)
    cache = Path(tool.env["XDG_CACHE_HOME"], "ranksweep/kernels")
    sweep = f"{FAULTY} --host alpha:1,beta:1"
    assert statuses(tool.run(sweep).rows) == ["ok"] * 3
    damaged, *others = sorted(network.beta.own(cache).iterdir())
    assert others and len([*network.alpha.own(cache).iterdir()]) == 1 + len(others)
    stored = [entry.stat().st_ino for entry in others]

    damaged.write_bytes(damaged.read_bytes()[:100])
    network.alpha.run(f"mount -t tmpfs -o ro tmpfs {cache}")
    assert statuses(tool.run(sweep).rows) == ["ok"] * 3
    assert damaged.read_bytes() == (cache / damaged.name).read_bytes()
    assert [entry.stat().st_ino for entry in others] == stored
    assert network.alpha.leftovers() + network.beta.leftovers() == []


def test_a_torch_file_spans_two_hosts(network: Network, faulty: Tool, needs_torch: None) -> None:
    tool = network.reach(faulty.with_env(PYTHONPATH=BUILD / "python"))
    script = tool.using(
        prefix=f"{tool.prefix} {sys.executable}", executable=ROOT / "python/examples/average.py"
    )
    (row,) = script.run("--host alpha:1,beta:1 --num-gpu 2 --ci", QUICK).rows
    assert (row["check"], [rank["host"] for rank in row["ranks"]]) == ("passed", ["alpha", "beta"])


def test_peer_kernels_run_in_a_group_on_each_host(network: Network, faulty_either: Tool) -> None:
    tool = network.reach(faulty_either)
    args = "--host alpha:2,beta:2 --num-gpu 4"
    split = tool.run("all_reduce --set bytes=4K --split 'DIV 2'", args, QUICK)
    assert len(split.rows) == len(tool.libraries) + 3
    assert {row["check"] for row in split.supported_rows} == {"passed"}

    outcome = tool.run("grouped", args, QUICK)
    for variant, groups in {"peer_by_host": [[0, 1], [2, 3]], "by_rail": [[0, 2], [1, 3]]}.items():
        row = outcome.row(variant=variant, check="passed")
        assert [group["ranks"] for group in row["groups"]] == groups
    across = outcome.row(status="skipped", variant="peer_odd_and_even")
    assert across["message"] == "peer memory needs all ranks of a group on one host"


TWO_GPUS = f"all_reduce --host alpha:1,beta:1 --num-gpu 2 --set bytes=4K {QUICK}"


@pytest.fixture
def gpu_hosts(network: Network, faulty_simulated: Tool) -> Tool:
    """Two hosts with GPUs, and a second NCCL in other.so."""
    shutil.copy(SIMULATOR / "libnccl.so.2", faulty_simulated.directory / "other.so")
    return network.reach(faulty_simulated)


def test_windows_across_hosts_are_a_default_only_in_an_nvlink_domain(gpu_hosts: Tool) -> None:
    window = {"variant": "nccl_symmetric"}
    outcome = gpu_hosts.run(TWO_GPUS)
    assert outcome.row(status="ok", nccl_nodes=2)["variant"] == "nccl"
    assert "hosts that NVLink does not join" in outcome.row(**window)["message"]
    (named,) = gpu_hosts.run(TWO_GPUS, "--variant nccl_symmetric").rows
    assert warning_text(named, "not_symmetric").endswith("hosts that NVLink does not join")

    rack = gpu_hosts.with_env(RANKSWEEP_SIM_NVLINK_DOMAIN=1)
    row = rack.run(TWO_GPUS).row(**window)
    assert (row["algorithm"], row["nccl_nodes"]) == ("symmetric AllReduce_LL", 1)
    unknown = rack.run(TWO_GPUS, "--env NCCL_DEBUG=WARN").row(status="skipped", **window)
    assert "NVLink is not known to join" in unknown["message"]


def test_a_fall_back_to_sockets_is_a_warning_and_a_finding(gpu_hosts: Tool) -> None:
    args = f"{TWO_GPUS} --variant nccl"
    broken = gpu_hosts.with_env(RANKSWEEP_SIM_NO_RDMA=1, RANKSWEEP_SIM_CLOCK="virtual")
    assert "TCP sockets" in warning_text(broken.run(args).row(), "nccl_sockets")
    for quiet in (gpu_hosts, broken.with_env(NCCL_NET="Socket")):
        assert "nccl_sockets" not in str(quiet.run(args).row()["warnings"])
    live = "diagnose --host alpha,beta --ranks-per-node 1 --backend cuda --ci --json live.json"
    for command in (live, "diagnose live.json"):
        assert "NCCL fell back to TCP sockets" in flowing(broken(command, status=1).stdout)


def test_groups_that_differ_in_their_nodes_have_no_count(gpu_hosts: Tool) -> None:
    args = "all_gather --variant nccl --set bytes=4K --host alpha:3,beta:1 --num-gpu 4"
    (row,) = gpu_hosts.run(args, "--split 'DIV 2'", QUICK).rows
    assert row["check"] == "passed" and "nccl_nodes" not in row


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", ""),
        (PLUGIN, "uses the network Socket, but the first in the process uses Libfabric"),
        (f"{PLUGIN} --mode eager", "uses the network Socket"),
        (f"{PLUGIN} --env RANKSWEEP_SIM_NVLINK_DOMAIN=1", ""),
        (f"{PLUGIN} --host alpha:2", ""),
        ("--env NCCL_DEBUG=WARN", "unset NCCL_DEBUG"),
        ("--env NCCL_DEBUG=WARN --nccl-lib other.so", ""),
    ],
)
def test_a_second_nccl_runs_only_on_the_network_of_the_first(
    gpu_hosts: Tool, options: str, cause: str
) -> None:
    args = TWO_GPUS.replace("--host alpha:1,beta:1", "") if "--host" in options else TWO_GPUS
    first, second = gpu_hosts.run(args, "--variant nccl --nccl-lib new=other.so", options).rows
    assert statuses([first, second]) == ["ok", "skipped" if cause else "ok"]
    assert cause in second["message"] and ("speedup" in second) == (not cause)


def test_tune_passes_over_an_nccl_on_another_network(gpu_hosts: Tool) -> None:
    rivals = "--backend cuda --variant nccl --nccl-lib new=other.so --json tuning.json"
    outcome = gpu_hosts("tune", TWO_GPUS.removesuffix(QUICK), rivals, PLUGIN)
    rules = json.loads((gpu_hosts.directory / "tuning.json").read_text())["rules"]
    assert [rule["variant"] for rule in rules] == ["nccl"]
    assert "uses the network Socket" in flowing(outcome.stdout)


@pytest.mark.parametrize("shared", ["", f"--nccl-lib {SIMULATOR}/libnccl.so.2"])
def test_across_hosts_ab_gives_each_nccl_its_own_launches(gpu_hosts: Tool, shared: str) -> None:
    tool = gpu_hosts.with_env(RANKSWEEP_SIM_CLOCK="virtual")
    run = f"{TWO_GPUS} --backend cuda --variant nccl {PLUGIN} {shared}"
    outcome = compared(
        tool, "ab", "--new '--nccl-lib mine=other.so' --launches 2 --", run, status=0
    )
    assert outcome.document["paired"] is False and outcome.document["labels"]["after"] == "mine"
    assert outcome.row(metric="latency_us", variant="nccl")["after_check"] == "passed"
    (difference,) = outcome.document["differences"]
    assert "other.so" in difference["after"]


def test_gpus_are_found_and_compiled_for_on_the_compute_hosts(
    network: Network, faulty_simulated: Tool
) -> None:
    # Only the forwarded LD_LIBRARY_PATH can lead the ranks to their GPUs.
    tool = network.reach(
        faulty_simulated,
        alpha="RANKSWEEP_SIM_GPUS=2 RANKSWEEP_SIM_ARCH=80",
        beta="RANKSWEEP_SIM_GPUS=2 RANKSWEEP_SIM_ARCH=90",
    )
    planned = tool.run(FAULTY, "--host alpha,beta --num-gpu 4 --dry-run")
    assert "kernels, for sm_80, sm_90" in planned.stdout
    assert "--host alpha:2,beta:2" in planned.stdout

    # The first GPU of beta is near one CPU alone.
    near = max(os.sched_getaffinity(0))
    network.beta.pretend("/sys/bus/pci/devices", f"{FIRST_GPU}/local_cpulist", str(near))
    network.alpha.pretend("/sys/module", "nvidia/version", "580.65")
    outcome = tool.run(FAULTY, "--host alpha,beta --num-gpu 4")
    assert statuses(outcome.rows) == ["ok"] * 3
    environment = outcome.document["environment"]
    assert {"cuda_driver", "compiler", "nccl", "mpi"} <= environment["versions"].keys()
    assert environment["versions"]["driver"] == "580.65"
    assert len({(rank["host"], rank["pci_address"]) for rank in environment["ranks"]}) == 4
    third = environment["ranks"][2]
    assert (third["host"], third["pci_address"], third["cpus"]) == ("beta", FIRST_GPU, str(near))


@pytest.mark.parametrize("cpus", [2, 3])
def test_cuda_ranks_on_several_hosts_want_three_cpus_each(
    network: Network, faulty_simulated: Tool, cpus: int
) -> None:
    granted = sorted(os.sched_getaffinity(0))[:cpus]
    if len(granted) < cpus:
        pytest.skip(f"needs {cpus} CPUs")
    listed = ",".join(map(str, granted))
    sweep = f"spin --set duration_us=1 --host alpha:1,beta:1 --num-gpu 1,2 {QUICK}"
    for node in (network.alpha, network.beta):
        node.pretend("/sys/bus/pci/devices", f"{FIRST_GPU}/local_cpulist", listed)
    rows = network.reach(faulty_simulated).run(sweep, ["--wrap", f"taskset -c {listed}"]).rows
    assert ["few_cpus" in warning_codes(row) for row in rows] == [False, cpus < 3]


def test_a_wrapper_runs_on_its_rank_s_host(network: Network, faulty: Tool) -> None:
    wrapper = ["--wrap", 'echo "%r is on $(hostname)"; exec']
    outcome = network.reach(faulty).run(FAULTY, "--host alpha:1,beta:1", wrapper)
    assert "[rank 0] 0 is on alpha" in outcome.stderr and "[rank 1] 1 is on beta" in outcome.stderr


def test_every_host_s_versions_are_kept(network: Network, faulty_simulated: Tool) -> None:
    tool = network.reach(faulty_simulated, beta="RANKSWEEP_SIM_NCCL_VERSION=22105")
    outcome = tool.run(FAULTY, "--host alpha,beta --dry-run")
    assert outcome.document["environment"]["versions"]["nccl"] == "2.21.5 and 2.28.9"
    assert "the nccl version is 2.21.5 on beta, but 2.28.9 on alpha" in outcome.stderr
    mended = network.reach(faulty_simulated).run(FAULTY, "--host alpha,beta --resume", status=2)
    assert "its nccl version is 2.21.5 and 2.28.9" in mended.stderr


def test_two_ranks_share_a_gpu_only_when_asked(faulty_simulated: Tool) -> None:
    tool = hasty(faulty_simulated).with_env(RANKSWEEP_SIM_GPUS=1)
    assert "there is only 1 GPU" in tool.run(FAULTY, "--num-gpu 2", status=2).stderr
    assert statuses(tool.run(FAULTY, "--num-gpu 2 --share-gpus").rows) == ["ok"] * 3


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("\ufefflocalhost  slots = 3 max_slots=8 # ours\r\n\r\n", 3),
        ("localhost:2\nlocalhost\n", 3),
        ("localhost\nlocalhost", 2),
        ("# ours\rlocalhost:2\rlocalhost\r", 3),
    ],
)
def test_hostfile_forms(faulty: Tool, text: str, slots: int) -> None:
    (faulty.directory / "nodes").write_text(text)
    refused = faulty.run(FAULTY, "--hostfile nodes --num-gpu 9", status=2)
    assert f"there are only {slots} slots" in refused.stderr


@pytest.mark.parametrize("line", ["b slots=x", "b slots=0", "-oOption", "b c", "b:2 slots=2"])
def test_a_bad_hostfile_line_is_named(faulty: Tool, line: str) -> None:
    (faulty.directory / "nodes").write_text(f"localhost\n{line}\n")
    assert f"nodes, line 2: '{line}'" in faulty.run(FAULTY, "--hostfile nodes", status=2).stderr


def test_mpirun_arguments_win_over_ours(faulty: Tool) -> None:
    outcome = faulty.run(FAULTY, "--mpirun-arg '--mca btl self,tcp' --dry-run")
    assert "--mca btl self,tcp" in outcome.stdout and "vader" not in outcome.stdout


@pytest.mark.parametrize("argument", ["-bind-to core", "--map-by slot:PE=1", "--bind-to=core"])
def test_a_binding_of_the_users_stands_alone(faulty: Tool, argument: str) -> None:
    assert (
        "none"
        not in faulty.run(FAULTY, f"--mpirun-arg '{argument}' --dry-run").stdout.split("--stdin 0")[
            1
        ]
    )


@pytest.mark.parametrize(
    ("line", "ours_stay"), [("pml = ucx", False), ("btl = ^vader", False), ("pml = ^ucx", True)]
)
def test_a_sites_settings_win_over_ours(faulty: Tool, line: str, ours_stay: bool) -> None:
    (faulty.directory / "openmpi-mca-params.conf").write_text(f"# ours\n{line}\n")
    outcome = faulty.with_env(OPAL_SYSCONFDIR=faulty.directory).run(FAULTY, "--dry-run")
    assert ("--mca pml ob1" in outcome.stdout) == ours_stay


def test_a_limit_is_named(network: Network, ranksweep: Tool) -> None:
    def on_host(folder: str, file: str, text: str) -> Tool:
        network.login.pretend(folder, file, text)
        return ranksweep.using(prefix=network.login.enter)

    copy = f"copy --num-gpu 1 {QUICK} --set bytes="
    version = 1 if ":memory:" in Path("/proc/self/cgroup").read_text() else 2
    memory = "memory/memory.limit_in_bytes" if version == 1 else "memory.max"
    outcome = on_host("/sys/fs/cgroup", memory, str(64 << 20)).run(f"{copy}1G", status=2)
    assert "under a cgroup's limit of 64" in outcome.row()["message"]

    tool = on_host("/sys/fs/cgroup", "cpu/cpu.max" if version == 1 else "cpu.max", "50000 100000")
    assert "cpu_quota" in warning_codes(tool.run(f"{copy}4K").row())

    tool.result_file.unlink()
    tool = ranksweep.using(prefix=f"prlimit --as={1 << 30}")
    assert "ulimit -v" in tool.run(f"{copy}512M", status=2).row()["message"]
