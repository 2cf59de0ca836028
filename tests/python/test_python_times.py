"""The time of a Python call is that of its work, in the cache state that its row names."""

import pytest
from python_scripts import Script

from harness import QUICK, warning_codes


def test_a_reset_never_meets_a_peers_call(script: Script) -> None:
    tool = script("""
        import os, time
        bench = rs.Benchmark("b")

        def workload(case, reference):
            def apart(own, other):
                open(f"{own}.{case.rank}", "w").close()
                time.sleep(0.01 * case.rank)
                assert not os.path.exists(f"{other}.{1 - case.rank}"), f"{own} met {other}"
                time.sleep(0.01 * case.rank)
                os.remove(f"{own}.{case.rank}")
            def call(x):
                apart("call", "reset")
                return -x
            reset = lambda: apart("reset", "call")
            return rs.Workload(call, [np.random.rand(9)], reset=reset, reference=reference)

        bench.variant("first")(lambda case: workload(case, np.negative))
        bench.variant("second")(lambda case: workload(case, "first"))
    """)
    assert [row["check"] for row in tool.run("--num-gpu 2", QUICK).rows] == ["passed"] * 2


def test_arrays_that_calls_share_make_a_replay_one_call(script: Script) -> None:
    tool = script("""
        import dataclasses, functools
        weight, x = np.ones((16, 16)), np.ones(16)
        class Layer:
            def __init__(self):
                self.parts = {"w": [weight]}
            def __call__(self, x):
                return self.parts["w"][0] @ x
        def closing(w):
            return lambda x: w @ x
        batch = dataclasses.make_dataclass("Batch", ["x"])(x)
        batch.w = weight
        workspace = np.zeros(1 << 16, np.uint8)
        calls = {
            "global": rs.Workload(lambda x: weight @ x, [x]),
            "closure": rs.Workload(closing(weight), [x]),
            "object": rs.Workload(Layer(), [x]),
            "argument": rs.Workload(Layer.__call__, [Layer(), x]),
            "partial": rs.Workload(functools.partial(np.matmul, weight), [x]),
            "attached": rs.Workload(lambda b: b.w @ b.x, [batch]),
            "constant": rs.Workload(np.matmul, [rs.Input(weight, constant=True), x]),
            "bound": rs.Workload(np.matmul, [rs.Input(weight, bound=True), x]),
            "input": rs.Workload(np.matmul, [weight, x]),
            "workspace": rs.Workload(lambda x: workspace.size, [x]),
        }
        rs.Benchmark("b").axis("form", list(calls)).variant("v")(lambda case: calls[case["form"]])
    """)
    rows = tool.run("--num-gpu 1 --samples 2 --batch 3").rows
    assert [row["cache"] for row in rows] == ["partly_cold"] * 8 + ["cold"] * 2
    for row in tool.run("--num-gpu 1 --samples 2").rows[:8]:
        assert (row["launches"][0]["batch"], row["cache"]) == (1, "cold"), row


def test_compiled_code_and_collectives_are_timed_whole(script: Script, needs_torch: None) -> None:
    tool = script("""
        import torch
        import torch.distributed as dist
        import torch.distributed._functional_collectives as functional

        graphs = []
        def counting(graph, inputs):
            graphs.append(any(isinstance(x, torch.SymInt) for x in inputs))
            return graph
        def double(x):
            return 2 * x

        @rs.Benchmark("compile").axis("count", range(2, 12)).variant("v")
        def compiled(case):
            figures = lambda us: {"graphs": len(graphs), "dynamic": sum(graphs)}
            call = torch.compile(double, backend=counting)
            return rs.Workload(call, [torch.ones(case["count"])], metrics=figures)

        @rs.Benchmark("limit").variant("v")
        def past_the_limit(case):
            call = torch.compile(double, backend="eager", dynamic=False)
            for count in range(2, 12):
                call(torch.ones(count))
            return rs.Workload(call, [torch.ones(99)])

        @rs.Benchmark("earlier").variant("v")
        def after_a_fallback(case):
            call = torch.compile(double, backend="eager", dynamic=False)
            with torch._dynamo.config.patch(fail_on_recompile_limit_hit=False):
                for count in range(2, 12):
                    call(torch.ones(count))
            return rs.Workload(call, [torch.ones(99)])

        def total(x):
            dist.all_reduce(x)
        bench, results = rs.Benchmark("waits"), []

        @bench.variant("functional")
        def returns_the_result(case):
            def call(x):
                assert all(result.completed for result in results)
                results.append(functional.all_reduce(x, "sum", dist.group.WORLD))
                return {"sum": results[-1]}
            return rs.Workload(call, [torch.randn(99)], reference=lambda x: total(x) or x)

        def in_place(call):
            x = rs.Input(torch.randn(99), overwritten=True)
            return rs.Workload(call, [x], reference=total)
        start = lambda x: dist.all_reduce(x, async_op=True)
        bench.variant("handle")(lambda case: in_place(start))
        bench.variant("waited")(lambda case: in_place(lambda x: start(x).wait() and None))
        bench.variant("dropped")(lambda case: in_place(lambda x: start(x) and None))
        raw = lambda x: torch.ops._c10d_functional.all_reduce(x, "sum", dist.group.WORLD.group_name)
        bench.variant("raw")(lambda case: in_place(raw))
    """)
    *compiled, limit, earlier, functional, handle, waited, dropped, raw = tool.run(
        "--num-gpu 2", QUICK, status=1
    ).rows
    figures = [(row["metrics"]["graphs"], row["metrics"]["dynamic"]) for row in compiled]
    assert figures == [(number, 0) for number in range(1, 11)]
    assert all("limit of recompilations" in row["message"] for row in (limit, earlier))
    assert [row["check"] for row in (functional, handle, waited)] == ["passed"] * 3
    assert "does not wait for its allreduce" in dropped["message"]
    assert "does not wait for its functional collective" in raw["message"]


ON_THE_GPU = """
    import torch
    def floats(case, count=16384):
        return torch.randn(count).to(case.device)
    def each(name, **set_ups):
        bench = rs.Benchmark(name, world_sizes=[1]).axis("form", list(set_ups))
        bench.variant("v")(lambda case: set_ups[case["form"]](case))
"""


def test_on_a_gpu_the_time_is_the_works(simulated_torch_script: Script) -> None:
    tool = simulated_torch_script(
        ON_THE_GPU
        + """
    def closure(case):
        x = floats(case)
        return rs.Workload(lambda: x.clone())
    each(
        "cold",
        input=lambda case: rs.Workload(torch.clone, [floats(case)]),
        closure=closure,
        part=lambda case: rs.Workload(lambda x: x[:16384].clone(), [floats(case, 1 << 18)]))

    def set_stream(case):
        torch.cuda.set_stream(torch.cuda.Stream())
        return rs.Workload(torch.neg, [floats(case, 4)])
    other = lambda: torch.cuda.stream(torch.cuda.Stream())
    each(
        "stream",
        context=lambda case: rs.Workload(torch.neg, [floats(case, 4)], context=other),
        set_stream=set_stream,
        device=lambda case: rs.Workload(lambda: torch.cuda.set_device(1)),
        elsewhere=lambda case: rs.Workload(torch.neg, [torch.empty(4, device="cuda:1")]),
        after=lambda case: rs.Workload(torch.neg, [floats(case, 4)]))

    def registers(case):
        seen = set()
        def call(x):
            if x.data_ptr() not in seen:
                seen.add(x.data_ptr())
                torch.cuda.current_stream().synchronize()
            return x.neg()
        return rs.Workload(call, [floats(case, 256)])
    each("copies", registers=registers)

    def partly_aside(x):
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(50):
                x.neg()
        return x.abs()
    aside = rs.Benchmark("aside", world_sizes=[1])
    for mode in ("graph", "eager"):
        aside.variant(f"aside_{mode}", mode=mode)(
            lambda case: rs.Workload(partly_aside, [floats(case, 4)]))

    modes = rs.Benchmark("modes", world_sizes=[1])
    def waits(x):
        return x.clone().cpu()
    modes.variant("graph")(lambda case: rs.Workload(torch.clone, [floats(case, 64)]))
    modes.variant("own", mode="sync")(
        lambda case: rs.Workload(waits, [floats(case, 64)], reference="graph"))
    """
    ).with_env(RANKSWEEP_SIM_CLOCK="virtual", RANKSWEEP_SIM_LAUNCH_GAP_NS=30000)
    outcome = tool.run("--samples 3", status=1)
    cold = [outcome.row(form=form) for form in ("input", "closure", "part")]
    assert [row["latency_us"]["median"] for row in cold] == pytest.approx([11.24] * 3)
    assert not any("cache_not_cold" in warning_codes(row) for row in cold)

    for form in ("context", "set_stream", "device"):
        assert "changed torch's current stream or device" in outcome.row(form=form)["message"]
    assert "a tensor on cuda:1" in outcome.row(form="elsewhere")["message"]
    for form in ("after", "registers"):
        row = outcome.row(form=form)
        # Eager calls take 31 us here, which would give a batch of 32.
        assert (row["latency_us"]["median"], row["launches"][0]["batch"]) == (pytest.approx(1), 256)
    assert "cannot be captured" in outcome.row(variant="aside_graph")["message"]
    assert outcome.row(variant="aside_eager")["latency_us"]["median"] == pytest.approx(50 * 31)
    own = outcome.row(variant="own")
    assert (own["mode"], own["check"]) == ("sync", "passed")


def test_copies_fit_and_sync_mode_waits_for_all_streams(simulated_torch_script: Script) -> None:
    tool = simulated_torch_script(
        ON_THE_GPU
        + """
    def consumes(case):
        return rs.Workload(torch.Tensor.neg_, [rs.Input(floats(case, 1 << 20), overwritten=True)])
    def aside(case):
        side, large = torch.cuda.Stream(), floats(case, 1 << 20)
        def call():
            assert side.query(), "the last call's work was not waited for"
            with torch.cuda.stream(side):
                large.clone()
        return rs.Workload(call, max_batch=8)
    each("b", consumes=consumes, aside=aside)
    """
    ).with_env(RANKSWEEP_SIM_MEMORY=128 << 20)
    consumes, aside = tool.run("--samples 2 --batch 256 --mode sync").rows
    assert 1 < consumes["launches"][0]["batch"] <= 16
    assert aside["status"] == "ok"
