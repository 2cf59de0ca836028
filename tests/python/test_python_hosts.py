"""Python benchmarks on hosts that share no folder, started by ranksweep or by torchrun."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from python_scripts import Script

from faults import assert_nothing_left, saved, statuses
from harness import BUILD, QUICK, ROOT, Outcome, Tool, finish
from namespaces import Network

MISBEHAVING = Path(__file__).parent / "benchmarks/misbehaving.py"


def on_login(network: Network, tool: Tool) -> Tool:
    reached = network.reach(tool.with_env(PYTHONPATH=BUILD / "python"))
    return reached.using(prefix=f"{reached.prefix} {sys.executable}")


def test_a_file_runs_where_every_host_has_the_same(network: Network, faulty_either: Tool) -> None:
    file = faulty_either.directory / "private/bench.py"
    file.parent.mkdir()
    file.write_text(
        "import ranksweep as rs\n"
        "rs.Benchmark('idle').variant('a')(lambda case: rs.Workload(lambda: None))\n"
        "rs.main()\n"
    )
    tool = on_login(network, faulty_either).using(executable=file)
    sweep = f"--host alpha:1,beta:1 --num-gpu 2 --mode sync {QUICK}"
    assert [rank["host"] for rank in tool.run(sweep).row(status="ok")["ranks"]] == ["alpha", "beta"]

    network.beta.pretend(str(file.parent), file.name, "")
    network.beta.own(file).write_text(file.read_text() + "# edited\n")
    assert f"{file} on beta is not the launcher's" in tool.run(sweep, status=2).stderr


def test_a_benchmark_in_no_file_travels_with_its_job(network: Network, faulty: Tool) -> None:
    program = (
        "import ranksweep as rs\n"
        "bench = rs.Benchmark('idle')\n"
        "bench.variant('a')(lambda case: rs.Workload(lambda: None))\n"
        "(row,) = bench.run(host='alpha:1,beta:1', num_gpu=2, samples=2, backend='host')\n"
        "print(row['status'])\n"
    )
    tool = on_login(network, faulty).using(executable=Path("-c"))
    assert tool([program]).stdout == "ok\n"


def under_torchrun(network: Network, tool: Tool, *args: str | Path) -> list[Outcome]:
    """One rank on each host, with no ssh and no mpirun."""
    (tool.directory / "bin").mkdir(exist_ok=True)
    for name in ("mpirun", "ssh"):
        shutil.copy("/bin/false", tool.directory / "bin" / name)
    tool = tool.with_env(PATH=f"{tool.directory}/bin:{tool.env['PATH']}")
    agents = [
        tool.using(prefix=node.enter, executable=Path(sys.executable)).start(
            f"-m torch.distributed.run --nnodes 2 --node-rank {number} --master-addr alpha", *args
        )
        for number, node in enumerate((network.alpha, network.beta))
    ]
    return [finish(agent, None) for agent in agents]


def test_torchrun_runs_a_torch_file(network: Network, script: Script, needs_torch: None) -> None:
    example = ROOT / "python/examples/average.py"
    tool = script(example)
    first, second = under_torchrun(network, tool, example, "--ci --json result.json", QUICK)
    assert (first.status, second.status, second.stdout) == (0, 0, ""), first.stderr + second.stderr
    (row,) = [row for row in saved(tool)["results"] if row["status"] != "skipped"]
    assert (row["check"], [rank["host"] for rank in row["ranks"]]) == ("passed", ["alpha", "beta"])


@pytest.mark.parametrize(("fault", "message"), [("kill", "vanished"), ("hang", "did not return")])
def test_under_torchrun_a_remote_fault_is_named_and_ends_all_hosts(
    network: Network, script: Script, needs_torch: None, fault: str, message: str
) -> None:
    tool = script(MISBEHAVING)
    sweep = f"--set fault=none,{fault}@timing --json result.json --hang-timeout 4 --samples 9"
    outcomes = under_torchrun(network, tool, MISBEHAVING, sweep)
    assert all(outcome.status != 0 for outcome in outcomes)
    rows = saved(tool)["results"]
    assert statuses(rows)[:3] == ["ok"] * 3
    assert "rank 1 on beta" in rows[4]["message"] and message in rows[4]["message"]
    assert_nothing_left(tool)


def test_under_torchrun_what_needs_mpi_is_skipped(script: Script, needs_torch: None) -> None:
    torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 -m ranksweep"
    tool = script(MISBEHAVING).using(prefix="", executable=Path(sys.executable))
    sweep = "run all_reduce copy --num-gpu 1 --set bytes=4K --backend host --json -"
    document = json.loads(tool(torchrun, sweep, QUICK).stdout)
    assert "mpi" not in document["environment"]["versions"]
    for row in document["results"]:
        assert (row["status"] == "ok") == (row["benchmark"] == "copy")
    assert any("needs MPI" in row["message"] for row in document["results"])
