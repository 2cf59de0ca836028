"""`diagnose` on eight hosts, whose network is shaped so that the load does not set its rates."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from faults import saved
from harness import Tool
from namespaces import ADDRESSES, Host, connect, host, require_root_and, through_ssh

# What each host does alone is timed on shared cores, hence the wide threshold.
DIAGNOSE = "diagnose --host n[1-8] --backend host --ci --threshold 40 --json result.json"
FAULTS = {
    "slow host": "n2 is slow, with",
    "slow direction": "The link from n4 to n6 is slow, in that direction alone.",
    "cut link": "The link between n1 and n7 is dead.",
    "dead host": "n8 fails when tested alone.",
    "corrupting host": "n5 gives wrong results, with",
}
CORRUPTER = """#include <mpi.h>
int MPI_Isend(const void* data, int n, MPI_Datatype t, int to, int id, MPI_Comm c, MPI_Request* r) {
  static const char zeros[1 << 16];
  return PMPI_Isend(n > 1000 ? zeros : data, n, t, to, id, c, r);
}"""
USUAL, SLOW = "htb rate 120mbit quantum 60000", "htb rate 40mbit quantum 60000"


@pytest.fixture
def hosts(tmp_path: Path) -> Iterator[dict[str, Host]]:
    require_root_and("tc")
    with ExitStack() as stack:
        names = ["login", *(f"n{number}" for number in range(1, 9))]
        login, *nodes = [stack.enter_context(host(name, tmp_path)) for name in names]
        connect(login, *nodes)
        for node in nodes:
            node.run(
                "tc qdisc add dev eth0 root handle 1: htb default 1;"
                f"tc class add dev eth0 parent 1: classid 1:1 {USUAL}"
            )
        yield {each.name: each for each in (login, *nodes)}


def plant(fault: str, hosts: dict[str, Host], tool: Tool) -> dict[str, str]:
    """Returns the variables that hosts must have for it."""
    if fault == "slow host":
        hosts["n2"].run(f"tc class change dev eth0 parent 1: classid 1:1 {SLOW}")
    elif fault == "slow direction":
        hosts["n4"].run(
            f"tc class add dev eth0 parent 1: classid 1:2 {SLOW};"
            f"tc filter add dev eth0 parent 1: u32 match ip dst {ADDRESSES['n6']} flowid 1:2"
        )
    elif fault == "cut link":
        hosts["n1"].run(f"ip route add blackhole {ADDRESSES['n7']}")
    elif fault == "dead host":
        del hosts["n8"]
    else:
        (tool.directory / "corrupt.c").write_text(CORRUPTER)
        tool.using(executable=Path("mpicc"))("-shared -fPIC corrupt.c -o corrupt.so")
        return {"n5": f"LD_PRELOAD={tool.directory}/corrupt.so"}
    return {}


@pytest.mark.parametrize("faults", [list(FAULTS), [], *([each] for each in FAULTS)], ids=str)
def test_the_planted_faults_are_found(
    hosts: dict[str, Host], faulty: Tool, faults: list[str], pytestconfig: pytest.Config
) -> None:
    if len(faults) == 1 and not pytestconfig.getoption("--each-fault"):
        pytest.skip("takes minutes; pass --each-fault")
    variables: dict[str, str] = {}
    for fault in faults:
        variables |= plant(fault, hosts, faulty)
    login, *nodes = hosts.values()
    has_link = not {"slow direction", "cut link"}.isdisjoint(faults)
    through_ssh(faulty, login, nodes, **variables)(
        DIAGNOSE, "--all-pairs" * has_link, "--hang-timeout 10", status=int(bool(faults))
    )
    messages = [finding["message"] for finding in saved(faulty)["findings"]]
    assert len(messages) == len(faults), messages
    for fault in faults:
        assert any(message.startswith(FAULTS[fault]) for message in messages), messages
    assert sum("together" in run for run in saved(faulty)["runs"]) == 1
