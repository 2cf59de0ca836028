"""With real torch. Starting it takes seconds, so each test does much in one launch."""

import pytest
from python_scripts import Script

from faults import HOST, statuses
from harness import QUICK, ROOT

EXAMPLES = ROOT / "python/examples"


@pytest.mark.parametrize(
    ("name", "options", "rows"),
    [
        ("triton_rmsnorm", "--num-gpu 2", 2),
        ("attention", "", 8),
        ("custom_all_reduce", "--num-gpu 3", 3),
        ("tensor_parallel", "--num-gpu 2", 2),
        ("compiled", "--set compiler=aot_eager", 4),
    ],
)
def test_the_examples_pass(torch_script: Script, name: str, options: str, rows: int) -> None:
    tool = torch_script(EXAMPLES / f"{name}.py")
    interpreted = "--env TRITON_INTERPRET=1" if tool.backend == "host" else ""
    outcome = tool.run("--ci", options, interpreted, QUICK)
    assert [row["check"] for row in outcome.rows if row["status"] == "ok"] == ["passed"] * rows


def test_the_training_step_has_its_figures(torch_script: Script) -> None:
    tool = torch_script(EXAMPLES / "ddp_step.py")
    (row,) = tool.run("--ci --num-gpu 2 --stats", QUICK).rows
    assert row["metrics"]["tokens_per_s"] == pytest.approx(64e6 / row["latency_us"]["median"])
    assert ("peak_memory_bytes" in row["metrics"]) == (tool.backend == "cuda")
    assert 0 < row["outputs"][0]["mean"] < 6


def test_a_rank_that_raises_or_dies_is_the_one_to_blame(torch_script: Script) -> None:
    tool = torch_script("""
        import os, torch
        import torch.distributed as dist
        bench = rs.Benchmark("b")

        @bench.variant("raises")
        def raises(case):
            assert case.rank == 0, "planted"
            dist.all_reduce(torch.ones(1))

        @bench.variant("dies")
        def dies(case):
            calls = iter(range(3))
            def call():
                if case.rank == 1 and next(calls, None) is None:
                    os.kill(os.getpid(), 9)
                dist.all_reduce(torch.ones(1))
            return rs.Workload(call)

        @bench.variant("kinds")
        def kinds(case):
            seeds = [None] * 2
            dist.all_gather_object(seeds, torch.initial_seed())
            assert seeds[0] != seeds[1]
            x = torch.randn(16, 32, device=case.device)
            inputs = [x.T[::2], x.to(torch.float8_e4m3fn), x.clone().requires_grad_(), x > 0]
            with torch.inference_mode():
                inputs.append(rs.Input(x.clone(), bound=True))
            def call(strided, narrow, leaf, mask, frozen):
                assert strided.stride() == (2, 32) and leaf.requires_grad
                return strided * 2, narrow.clone(), leaf * 2, ~mask, frozen * 1j
            def expected(strided, narrow, leaf, mask, frozen):
                return strided * 2, narrow.float(), leaf * 2, ~mask, frozen * 1j
            return rs.Workload(call, inputs, reference=expected)
    """)
    # Were it to wait for the hang timeout, the row's status would say so.
    raised, died, kinds = tool.run("--num-gpu 2 --hang-timeout 25", QUICK, status=1).rows
    assert raised["status"] == "failed"
    assert raised["message"].startswith(
        f"rank 1 on {HOST} failed during set-up: AssertionError: planted"
    )
    assert "vanished" in died["message"].split("\n")[0]
    assert kinds["status"] == "ok", kinds


def test_a_file_may_make_the_group_and_all_meet_on_loopback(torch_script: Script) -> None:
    tool = torch_script("""
        import os, pathlib
        import torch.distributed as dist

        @rs.per_launch
        def group(case):
            dist.init_process_group("gloo")

        @rs.Benchmark("b", process_group=False).variant("v")
        def v(case):
            group(case)
            assert dist.get_world_size() == case.world_size
            port = f":{int(os.environ['MASTER_PORT']):04X}"
            tables = [pathlib.Path(f"/proc/net/{name}") for name in ("tcp", "tcp6")]
            lines = [line for t in tables if t.exists() for line in t.read_text().splitlines()]
            listening = [own[1] for own in map(str.split, lines) if own[3] == "0A"]
            assert [own for own in listening if own.endswith(port)] == ["0100007F" + port]
            return rs.Workload(dist.barrier)
    """)
    in_job = tool.using(prefix=f"mpirun --allow-run-as-root --oversubscribe -np 2 {tool.prefix}")
    assert statuses(in_job.run("--num-gpu 1,2 --mode sync", QUICK).rows) == ["ok", "ok"]
