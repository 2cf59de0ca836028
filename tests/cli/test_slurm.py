"""Under a real Slurm with two nodes, which live in namespaces of their own."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from faults import FAULTY, assert_nothing_left, hasty, statuses, wait_until, write_script
from harness import BUILD, QUICK, ROOT, Tool, warning_codes, words
from namespaces import Host, connect, host, require_root_and
from perf_table import perf

CONFIGURATION = """
ClusterName=test
SlurmctldHost=alpha
SlurmUser=root
AuthInfo=socket=/dev/shm/munge.socket
StateSaveLocation={directory}
SlurmdSpoolDir=/dev/shm/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile=/dev/shm/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
TmpFS=/dev/shm
ReturnToService=2
GresTypes=gpu
NodeName=alpha,beta CPUs=4 Gres=gpu:2
PartitionName=one Nodes=alpha Default=YES
PartitionName=both Nodes=alpha,beta
"""
# Slurm counts any device file as a GPU, and sets CUDA_VISIBLE_DEVICES for it.
GPUS = "Name=gpu File=/dev/shm/gpu[0-1]"
# Without a terminal, srun passes over --pty.
IN_TERMINAL = f"{sys.executable} -c 'import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) != 0)'"


@dataclass
class Slurm:
    node: Host
    configuration: Path

    def under(self, tool: Tool, command: str) -> Tool:
        tool = hasty(tool).with_env(SLURM_CONF=self.configuration, TMPDIR="/dev/shm")
        return tool.using(prefix=f"{self.node.enter} {command}")


@pytest.fixture(scope="module")
def slurm(tmp_path_factory: pytest.TempPathFactory, cache_home: Path) -> Iterator[Slurm]:
    require_root_and("munged", "slurmctld", "slurmd", "srun")
    directory = tmp_path_factory.mktemp("slurm")
    configuration = directory / "slurm.conf"
    configuration.write_text(CONFIGURATION.format(directory=directory))
    (directory / "munge.key").write_bytes(os.urandom(64))
    (directory / "munge.key").chmod(0o600)
    (directory / "gres.conf").write_text(GPUS)
    with (
        host("login", directory) as login,
        host("alpha", directory.parent, own_processes=True) as alpha,
        host("beta", directory.parent, processes_of=alpha) as beta,
    ):
        connect(login, alpha, beta)
        beta.run(f"mkdir -p {cache_home}; mount -t tmpfs tmpfs {cache_home}")
        for node, daemons in ((alpha, "slurmctld slurmd"), (beta, "slurmd")):
            node.run(
                f"""cd /dev/shm; exec >{directory}/{node.name}.log 2>&1
                mknod gpu0 c 1 3; mknod gpu1 c 1 5; export SLURM_CONF={configuration}
                munged --force --socket $PWD/munge.socket --key-file {directory}/munge.key \
                    --pid-file $PWD/munge.pid --log-file $PWD/munge.log --seed-file $PWD/munge.seed
                for daemon in {daemons}; do $daemon -D & done"""
            )
        sinfo = words((alpha.enter, "env", [f"SLURM_CONF={configuration}"], "sinfo -h -o %t"))
        wait_until(lambda: subprocess.run(sinfo, capture_output=True).stdout == b"idle\n", "Slurm")
        yield Slurm(alpha, configuration)


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_salloc(slurm: Slurm, faulty: Tool, launcher: str) -> None:
    options = f"--launcher {launcher} --num-gpu 2,4 --set fault=abort --set culprit=3"
    outcome = slurm.under(faulty, "salloc -n 4").run(FAULTY, options, status=1)
    assert statuses(outcome.rows) == ["ok"] * 4 + ["failed", "ok"]
    assert outcome.rows[4]["message"].startswith("rank 3 on alpha crashed with SIGABRT")


def test_a_wrapper_knows_its_rank_under_srun(slurm: Slurm, faulty: Tool) -> None:
    options = "--launcher srun --wrap 'echo I am %r; exec'"
    assert "[rank 1] I am 1" in slurm.under(faulty, "salloc -n 2").run(FAULTY, options).stderr


def test_a_hang_under_srun_as_the_launcher(slurm: Slurm, faulty: Tool) -> None:
    options = "--launcher srun --set fault=stop --hang-timeout 2"
    outcome = slurm.under(faulty, "salloc -n 2").run(FAULTY, options, status=1)
    assert statuses(outcome.rows) == ["ok", "timeout", "ok"]
    assert "rank 1 on alpha went silent" in outcome.rows[1]["message"]


def test_sbatch(slurm: Slurm, faulty: Tool) -> None:
    script = write_script(faulty.directory / "job.sh", '"$@"')
    outcome = slurm.under(faulty, f"sbatch --wait -n 4 {script}").run(FAULTY, "--num-gpu 2,4")
    assert statuses(outcome.rows) == ["ok"] * 6


def test_srun_in_front(slurm: Slurm, faulty: Tool) -> None:
    outcome = slurm.under(faulty, "srun --mpi=pmix -n 4").run(FAULTY)
    assert [len(row["ranks"]) for row in outcome.rows] == [2] * 3 + [4] * 3


@pytest.mark.parametrize(
    ("fault", "status"), [("segv", "failed"), ("hang", "timeout"), ("kill", "failed")]
)
def test_a_fault_with_srun_in_front_also_ends_idle_ranks(
    slurm: Slurm, faulty: Tool, fault: str, status: str
) -> None:
    tool = slurm.under(faulty, "srun --mpi=pmix -n 3")
    sweep = f"{FAULTY} --set fault={fault} --hang-timeout 2 --num-gpu 2"
    outcome = tool.run(sweep, status=None)
    assert_nothing_left(tool)
    assert outcome.status != 0 and "rank 1 on alpha" in outcome.stderr
    assert statuses(tool.run(sweep, "--resume", status=None).rows) == ["ok", status, "ok"]


@pytest.mark.parametrize("job", ["salloc -n 2", "srun --mpi=pmix -n 2"])
def test_a_python_file(slurm: Slurm, faulty: Tool, job: str) -> None:
    tool = slurm.under(faulty.with_env(PYTHONPATH=BUILD / "python"), f"{job} {sys.executable}")
    outcome = tool.using(executable=ROOT / "tests/python/benchmarks/misbehaving.py").run(QUICK)
    assert [row["check"] for row in outcome.rows] == ["passed"] * 3


def test_srun_without_pmix_measures_nothing(slurm: Slurm, faulty: Tool) -> None:
    outcome = slurm.under(faulty, "srun --mpi=none -n 2").run(FAULTY, status=None)
    assert outcome.status != 0 and "srun --mpi=pmix" in outcome.stderr
    assert not faulty.result_file.exists()


def test_srun_as_the_launcher_needs_an_allocation(slurm: Slurm, faulty: Tool) -> None:
    outcome = slurm.under(faulty, "").run(FAULTY, "--launcher srun", status=2)
    assert "needs an allocation" in outcome.stderr


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
@pytest.mark.parametrize(
    "allocation",
    [
        "sbatch --wait -N 2 --ntasks-per-node=2 --gpus-per-task=1",
        "salloc -n 4 --gpus=4 --gpus-per-task=1 --gpu-bind=single:1",
        "salloc -N 2 --gpus-per-node=2",
        "salloc -N 2 --gpus=4",
        "salloc -N 2 --gres=gpu:2",
        "srun --pty -N 2 --gpus-per-node=2",
    ],
)
def test_every_gpu_of_an_allocation_is_used(
    slurm: Slurm, faulty_simulated: Tool, allocation: str, launcher: str
) -> None:
    # As with a shell under --pty, where only the first task has anything to read.
    script = write_script(faulty_simulated.directory / "job.sh", '[ "$SLURM_PROCID" = 1 ] || "$@"')
    terminal = IN_TERMINAL if "--pty" in allocation else ""
    tool = faulty_simulated.with_env(RANKSWEEP_SIM_GPUS=2)
    tool = slurm.under(tool, f"{terminal} {allocation} -p both {script}")
    document = tool.run(FAULTY, f"--launcher {launcher} --num-gpu 2,4 --variant before").document
    assert statuses(document["results"]) == ["ok"] * 2
    hosts = [[rank["host"] for rank in row["ranks"]] for row in document["results"]]
    assert hosts == [["alpha"] * 2, ["alpha"] * 2 + ["beta"] * 2]
    assert len(document["environment"]["devices"]) == 4


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
@pytest.mark.parametrize("step", ["srun", "salloc -N 2 -p both --gpus-per-node=2 srun --mpi=pmix"])
def test_a_step_of_one_task_starts_its_own_ranks(
    slurm: Slurm, faulty_simulated: Tool, step: str, launcher: str
) -> None:
    tool = slurm.under(faulty_simulated, f"{step} -N 1 -n 1 --gpus-per-node=2")
    outcome = tool.run(FAULTY, f"--launcher {launcher} --num-gpu 2")
    assert statuses(outcome.rows) == ["ok"] * 3
    assert len(outcome.document["environment"]["hosts"]) == 1


@pytest.mark.parametrize(
    ("job", "gpus", "hosts"),
    [
        ("srun --mpi=pmix -N 2 --ntasks-per-node=2", 1, ["alpha", "alpha", "beta", "beta"]),
        ("srun -N 1 -n 1 -w beta", 2, ["beta", "beta"]),
    ],
)
def test_in_place_of_nccl_tests(
    slurm: Slurm, faulty_simulated: Tool, job: str, gpus: int, hosts: list[str]
) -> None:
    tool = slurm.under(faulty_simulated, f"{job} -p both --gpus-per-node=2")
    table, _ = perf(tool, f"all_reduce_perf -b 1K -e 1K -n 2 -g {gpus}")
    assert [rank["host"] for rank in table.ranks] == hosts and table.footer["wrong"] == "0 OK"


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_diagnose_takes_the_allocation(slurm: Slurm, faulty_simulated: Tool, launcher: str) -> None:
    tool = faulty_simulated.with_env(RANKSWEEP_SIM_GPUS=2, RANKSWEEP_SIM_CLOCK="virtual")
    job = slurm.under(tool, "salloc -p both -N 2 --gpus-per-node=2")
    text = job(f"diagnose --ci --launcher {launcher}").stdout
    assert "No fault was found in 2 hosts" in text and "all_reduce on 2 x 2 GPUs" in text


def test_localhost_is_this_host_and_not_the_allocated_one(slurm: Slurm, faulty: Tool) -> None:
    outcome = slurm.under(faulty, "salloc -p both -w beta -n 2").run(FAULTY, "--host localhost")
    assert [rank["host"] for rank in outcome.rows[0]["ranks"]] == ["alpha"] * 2


def test_a_heterogeneous_job_is_refused(faulty: Tool) -> None:
    tool = faulty.with_env(SLURM_HET_SIZE=2, SLURM_JOB_NODELIST="alpha")
    assert "--het-group=0-1" in tool.run(FAULTY, status=2).stderr


@pytest.mark.parametrize(
    ("gpus", "no_peer_access", "is_warned"),
    [("--gpus-per-task=1", 1, True), ("--gpus-per-task=1", 0, False), ("--gpus=2", 1, False)],
)
def test_ranks_that_slurm_confines_to_a_gpu_are_warned(
    slurm: Slurm, faulty_simulated: Tool, gpus: str, no_peer_access: int, is_warned: bool
) -> None:
    tool = faulty_simulated.with_env(RANKSWEEP_SIM_NO_PEER_ACCESS=no_peer_access)
    outcome = slurm.under(tool, f"srun --mpi=pmix -n 2 {gpus}").run(
        "all_reduce --variant nccl --set bytes=4K --num-gpu 2", QUICK
    )
    assert ("gpus_isolated" in warning_codes(outcome.row(status="ok"))) == is_warned
