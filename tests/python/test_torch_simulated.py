"""Real torch on the simulated GPU. Starting it takes seconds, so each launch does much."""

import re
from pathlib import Path

import pytest
from python_scripts import Script

from harness import QUICK, ROOT, Outcome

EXAMPLES = sorted((ROOT / "python/examples").glob("*.py"))

# Each example's rows that are skipped, by variant and number of ranks. An all-reduce in place
# enqueues nothing on one rank.
IDLE = {"custom_all_reduce": {("torch", 1)}}
TOO_LARGE = "larger than the workspace"


def assert_no_misuse(outcome: Outcome) -> None:
    assert "simulated GPU:" not in outcome.stdout + outcome.stderr


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs_as_a_graph(simulated_torch_script: Script, path: Path) -> None:
    idle = IDLE.get(path.stem, set())
    outcome = simulated_torch_script(path).run("--ci --num-gpu 1,2 --mode graph --no-check", QUICK)
    assert {row["world_size"] for row in outcome.rows} == {1, 2}
    for row in outcome.rows:
        if (row["variant"], row["world_size"]) in idle or TOO_LARGE in row["message"]:
            assert row["status"] == "skipped", row
        else:
            assert row["status"] == "ok" and row["latency_us"]["median"] > 0, row
    assert_no_misuse(outcome)


def test_the_training_step_is_captured_past_its_hundredth(simulated_torch_script: Script) -> None:
    tool = simulated_torch_script(ROOT / "python/examples/ddp_step.py")
    (row,) = tool.run("--ci --num-gpu 1 --no-check --samples 1 --batch 100").rows
    assert (row["status"], row["launches"][0]["batch"]) == ("ok", 100)


def test_captured_kernels_take_their_exact_time(simulated_torch_script: Script) -> None:
    tool = simulated_torch_script("""
        import torch
        import torch.nn.functional as F
        bench = rs.Benchmark("b")

        def chain(x):
            return torch.relu(x @ x + 1).sum(0)

        def forked(x):
            own, side = torch.cuda.current_stream(), torch.cuda.Stream()
            side.wait_stream(own)
            with torch.cuda.stream(side):
                longer = x.sin().cos().exp()
            shorter = x.neg()
            own.wait_stream(side)
            return longer + shorter

        def linear(x):
            return F.linear(x, x, x[0])

        for call in (chain, forked, linear):
            bench.variant(call.__name__)(
                lambda case, call=call: rs.Workload(call, [torch.randn(8, 8, device=case.device)]))
    """).with_env(RANKSWEEP_SIM_CLOCK="virtual", RANKSWEEP_SIM_LAUNCH_GAP_NS=30000)
    outcome = tool.run("--num-gpu 1 --no-check --samples 3 --batch 4")
    times = {row["variant"]: row["latency_us"]["median"] for row in outcome.rows}
    assert times == pytest.approx({"chain": 4, "forked": 4, "linear": 1})
    assert_no_misuse(outcome)


def test_copies_and_collectives_compute_real_values(simulated_torch_script: Script) -> None:
    tool = simulated_torch_script("""
        import torch
        import torch.distributed as dist
        import torch.distributed._functional_collectives as functional
        from torch.distributed.tensor import DTensor, Shard, init_device_mesh
        bench = rs.Benchmark("b")

        def summed(x, group=None):
            total = x.clone()
            dist.all_reduce(total, group=group)
            return total

        def workload(case, call, reference=lambda x: summed(x.cpu())):
            return rs.Workload(call, [torch.randn(64).to(case.device)], reference=reference)

        bench.variant("all_reduce")(lambda case: workload(case, summed))
        bench.variant("wrong")(lambda case: workload(case, torch.clone))

        @bench.variant("functional")
        def with_functional(case):
            world = dist.group.WORLD
            return workload(case, lambda x: functional.all_reduce(x, "sum", world).wait())

        @bench.variant("subgroups")
        def with_subgroups(case):
            alone, _ = dist.new_subgroups(1)
            both = dist.new_group([0, 1])
            return workload(case, lambda x: summed(summed(x, alone), both))

        @bench.variant("dtensor")
        def with_dtensor(case):
            mesh = init_device_mesh("cuda", (2,))
            def gathered(x):
                whole = torch.empty(128)
                dist.all_gather_into_tensor(whole, x.cpu())
                return whole
            return workload(
                case, lambda x: DTensor.from_local(x, mesh, [Shard(0)]).full_tensor(), gathered)
    """)
    outcome = tool.run("--num-gpu 2", QUICK, status=1)
    verdicts = {row["variant"]: row["status"] for row in outcome.rows}
    right = ["all_reduce", "functional", "subgroups", "dtensor"]
    assert verdicts == dict.fromkeys(right, "ok") | {"wrong": "wrong"}, outcome.stdout
    assert all(outcome.row(variant=name)["check"] == "passed" for name in right)
    assert_no_misuse(outcome)


def test_torch_cuda_works_without_the_launcher(simulated_torch_script: Script) -> None:
    tool = simulated_torch_script(Path(__file__).parent / "../sim/tests/torch_cuda_checks.py")
    outcome = tool.with_env(RANKSWEEP_SIM_CLOCK="virtual", RANKSWEEP_SIM_MEMORY=1 << 30)()
    assert re.findall("simulated GPU: (.*)", outcome.stderr) == [
        "cuStreamSynchronize is not allowed during a capture",
        "cudaProfilerStart is not simulated",
    ]
