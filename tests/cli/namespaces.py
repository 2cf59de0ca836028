"""Hosts made of Linux namespaces. They have no route out, and end with the test."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from faults import MARKER, hasty, with_program
from harness import BUILD, ROOT, Tool, words

ADDRESSES = {"login": "192.0.2.1", "alpha": "192.0.2.2", "beta": "192.0.2.3"}
ADDRESSES |= {f"n{number}": f"192.0.2.{10 + number}" for number in range(1, 9)}


@dataclass
class Host:
    name: str
    pid: int
    # The words that run a command on it, in the caller's directory.
    enter: str

    def run(self, script: str) -> None:
        subprocess.run(words((self.enter, ["sh", "-ec", script])), check=True)

    def pretend(self, folder: str, file: str, text: str) -> None:
        """Covers the folder, on this host alone, with one that holds just that file."""
        path = Path(folder, file)
        self.run(f"mount -t tmpfs tmpfs {folder}; mkdir -p {path.parent}; echo {text} >{path}")

    def own(self, path: str | Path) -> Path:
        """What this host has at that path, as seen from outside."""
        return Path(f"/proc/{self.pid}/root{path}")

    def files_in_shared_memory(self) -> list[Path]:
        return [path for path in self.own("/dev/shm").iterdir() if path.is_file()]

    def leftovers(self) -> list[Path]:
        """What ranksweep or MPI has left in its temporary folders."""
        entries = [*self.own("/dev/shm").iterdir(), *self.own("/tmp").iterdir()]
        entries += [*self.own("/dev/shm").glob("ompi.*/*")]
        names = ("ranksweep", "vader", "sm_segment", "osc_", "jf.", "pid.")
        return [path for path in entries if path.name.startswith(names) and path.name != ROOT.name]


def require_root_and(*programs: str) -> None:
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")
    for program in ("ip", *programs):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed; run scripts/setup --test")
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("this container does not allow namespaces")


def own_tmp(kept: list[Path]) -> str:
    """A script that empties /tmp, but for these folders. The tests' kernel cache is there too."""
    binds = [
        f"mkdir -p {path}; mount --bind /mnt/{path.relative_to('/tmp')} {path};"
        for path in kept
        if path.is_relative_to("/tmp")
    ]
    return f"mount --rbind /tmp /mnt; mount -t tmpfs tmpfs /tmp; {''.join(binds)} umount -l /mnt;"


@contextmanager
def host(
    name: str, directory: Path, own_processes: bool = False, processes_of: Host | None = None
) -> Iterator[Host]:
    """Each host has its own /dev/shm. All but "login" also have their own /tmp and kernel cache.

    They still see the programs, and the `directory`, through which tests signal to ranks. With
    `own_processes`, all that was started on the host ends with it. Simulated GPUs reach each other
    through /proc, so their hosts share the processes of one.
    """
    names = directory / "hosts"
    lines = [f"{address} {known}\n" for known, address in ADDRESSES.items()]
    names.write_text("127.0.0.1 localhost\n" + "".join(lines))
    script = (
        f"hostname {name}; mount --bind {names} /etc/hosts; mount -t tmpfs tmpfs /dev/shm;"
        "ip link set lo up; echo ready; cat"
    )
    if name != "login":
        script = own_tmp([directory, ROOT, BUILD, Path(sys.prefix)]) + script
    more = "--pid --fork --mount-proc" if own_processes else ""
    if processes_of:
        more = f"nsenter --pid=/proc/{processes_of.pid}/ns/pid_for_children"
        script = f"mount -t proc proc /proc; {script}"
    command = words((f"unshare --net --uts --mount {more} sh -ec", [f"{script}; true"]))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout and holder.stdout.readline() == b"ready\n"
        pids = f"--pid=/proc/{holder.pid}/ns/pid_for_children" if more else ""
        yield Host(name, holder.pid, f"nsenter -t {holder.pid} --net --uts --mount {pids} --wd=.")


def connect(hub: Host, *others: Host) -> None:
    hub.run(
        f"ip link add hub type bridge; ip address add {ADDRESSES[hub.name]}/24 dev hub;"
        "ip link set hub up"
    )
    for other in others:
        hub.run(
            f"ip link add {other.name} type veth peer name eth0 netns {other.pid};"
            f"ip link set {other.name} master hub up"
        )
        other.run(f"ip address add {ADDRESSES[other.name]}/24 dev eth0; ip link set eth0 up")


def through_ssh(tool: Tool, login: Host, nodes: list[Host], **variables: str) -> Tool:
    """As with ssh, a remote command gets no variables but those of its host."""
    kept = f"PATH=$PATH HOME=$PWD TMPDIR=/dev/shm {MARKER}=${MARKER}"
    branches = [
        f'{node.name}) shift; exec {node.enter} env -i {kept} {variables.get(node.name, "")} '
        'sh -c "$*";;'
        for node in nodes
    ]
    ssh = f"""while [ "${{1#-}}" != "$1" ]; do shift; done
        case $1 in {" ".join(branches)} esac
        echo "ssh: no such host: $1" >&2; exit 255"""
    tool = with_program(hasty(tool), "ssh", ssh).with_env(TMPDIR="/dev/shm")
    return tool.using(prefix=login.enter)


@dataclass
class Network:
    """A login host, and two hosts that it reaches."""

    login: Host
    alpha: Host
    beta: Host

    def reach(self, tool: Tool, **variables: str) -> Tool:
        """The variables are those of each host. Only alpha and beta have simulated GPUs."""
        if tool.backend == "cuda" and "RANKSWEEP_SIM_GPUS" in tool.env:
            gpus = "RANKSWEEP_SIM_GPUS=" + tool.env["RANKSWEEP_SIM_GPUS"]
            variables = {name: f"{gpus} {variables.get(name, '')}" for name in ("alpha", "beta")}
            tool = tool.using(env={k: v for k, v in tool.env.items() if k != "RANKSWEEP_SIM_GPUS"})
        return through_ssh(tool, self.login, [self.alpha, self.beta], **variables)

    def set_link(self, node: Host, state: str) -> None:
        """With "down", packets are lost without a word, as when a cable is pulled."""
        self.login.run(f"ip link set {node.name} {state}")
