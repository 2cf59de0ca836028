"""A bare container, and the commands of the Kubernetes manifests, on hosts made of namespaces."""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import pytest
import yaml

from faults import saved, with_program, write_script
from harness import BUILD, QUICK, ROOT, Tool, finish
from namespaces import Network, host, require_root_and
from perf_table import Table

MANIFESTS = ROOT / "docs/kubernetes"


def started_with(container: dict[str, Any], **values: str) -> tuple[list[str], dict[str, str]]:
    """Its command and variables. `values` replace the manifest's, or stand for Kubernetes's."""
    variables = {each["name"]: each.get("value") for each in container["env"]}
    assert values.keys() <= variables.keys()
    variables |= values
    words = [
        re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], word)
        for word in container["command"] + container["args"]
    ]
    return words, variables


def test_the_mpijob_runs_as_written(network: Network, faulty_simulated: Tool) -> None:
    _, job = yaml.safe_load_all((MANIFESTS / "mpijob.yaml").read_text())
    pods = job["spec"]["mpiReplicaSpecs"]
    (launcher,), (worker,) = (
        pods[role]["template"]["spec"]["containers"] for role in ("Launcher", "Worker")
    )
    # What sshd would give to its sessions.
    sessions = {
        pod: started_with(worker, K8S_NODE_NAME=node)[0][-1].removeprefix("-oSetEnv=")
        for pod, node in (("alpha", "gpu01"), ("beta", "gpu02"))
    }
    hostfile = faulty_simulated.directory / "hostfile"
    hostfile.write_text("alpha slots=1\nbeta slots=1\n")
    words, _ = started_with(launcher, WORLD_SIZES="2", SIZES="1K", RESULT_FILE="result.json")
    words = [word.replace("/etc/mpi/hostfile", str(hostfile)) for word in words]

    tool = network.reach(faulty_simulated, **sessions).using(executable=BUILD / "bin" / words[0])
    # The operator sets these.
    tool = tool.with_env(OMPI_MCA_orte_default_hostfile=hostfile, OMPI_MCA_orte_set_default_slots=1)
    tool(words[1:], QUICK)
    document = saved(tool)
    assert document["results"][0]["check"] == "passed"
    places = [(rank["host"], rank["node"]) for rank in document["environment"]["ranks"]]
    assert places == [("alpha", "gpu01"), ("beta", "gpu02")]


def test_the_torchrun_job_runs_as_written(
    network: Network, faulty_simulated: Tool, needs_torch: None
) -> None:
    _, job = yaml.safe_load_all((MANIFESTS / "torchrun.yaml").read_text())
    (container,) = job["spec"]["template"]["spec"]["containers"]
    tool = with_program(faulty_simulated, "mpirun", "exit 1").with_env(PYTHONPATH=BUILD / "python")
    small = {"FIRST_POD": "alpha", "GPUS_PER_NODE": "1", "LARGEST_SIZE": "32"}
    pods = []
    for index, pod in enumerate((network.alpha, network.beta)):
        own = {"NODE_RANK": str(index), "K8S_NODE_NAME": f"gpu0{index}"}
        words, variables = started_with(container, **small, **own)
        inside = tool.using(prefix=pod.enter, executable=Path(sys.executable).with_name(words[0]))
        pods.append(inside.with_env(**variables).start(words[1:]))
    first, second = map(finish, pods)
    table = Table(first.stdout)
    assert [rank["host"] for rank in table.ranks] == ["alpha", "beta"] and second.stdout == ""
    assert table.footer["wrong"] == "0 OK" and "# Pod beta is on node gpu01\n" in first.stdout


@pytest.mark.parametrize("home", [None, "/"])
def test_a_bare_container(simulated: Tool, home: str | None) -> None:
    """It has no home folder, no compiler, no ssh, a read-only root, and a user without a name."""
    require_root_and("setpriv")
    with host("alpha", simulated.directory) as container:
        container.run(f"mkdir /tmp/bin /tmp/build; mount --bind {BUILD} /tmp/build")
        write_script(container.own("/tmp/bin/mpirun"), f'exec {shutil.which("mpirun")} "$@"')
        container.run("mount -o remount,ro /tmp; mount -o remount,bind,ro /")
        variables = "PATH=/tmp/bin LD_LIBRARY_PATH=/tmp/build/sim RANKSWEEP_SIM_GPUS=2"
        user = "setpriv --reuid 54321 --regid 54321 --clear-groups env -i -C /"
        tool = simulated.using(
            prefix=f"{container.enter} {user} {variables} {f'HOME={home}' if home else ''}",
            executable=Path("/tmp/build/bin/ranksweep"),
        )
        outcome = tool("run all_reduce --num-gpu 2 --set bytes=4K --variant nccl --json -", QUICK)
        (row,) = json.loads(outcome.stdout)["results"]
        assert (row["backend"], row["check"]) == ("cuda", "passed")
        assert Table(tool("all_reduce_perf -b 1K -e 1K -n 2 -g 2").stdout).footer["wrong"] == "0 OK"

        (cache,) = container.own("/dev/shm").iterdir()
        assert (cache.name, cache.stat().st_mode & 0o777) == ("ranksweep-54321", 0o700)
        os.chown(cache, 0, 0)
        assert "is not private; pass --cache-dir" in tool("run copy", status=2).stderr
