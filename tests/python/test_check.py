"""The check of a Python variant: what it passes, what it fails, and what it leaves open."""

from pathlib import Path

from python_scripts import Script

from harness import QUICK, Outcome

CORPUS = Path(__file__).parent / "benchmarks/corpus.py"

# Each workload's name begins with the `check` that its row must have.
DECLARE = """
    bench = rs.Benchmark("b")
    for name, make in workloads.items():
        bench.variant(name)(lambda case, make=make: make())
"""
DATA = """
    W, In, Out = rs.Workload, rs.Input, rs.Output
    normal = lambda *shape: np.random.standard_normal(shape).astype(np.float32)
"""


def messages_of(outcome: Outcome) -> dict[str, str]:
    for row in outcome.rows:
        assert row["variant"].startswith(row["check"]) and row["status"] != "failed", row
    return {row["variant"]: row.get("message", "") for row in outcome.rows}


def verdicts(script: Script, source: str, options: str = "--num-gpu 1") -> dict[str, str]:
    return messages_of(script(DATA + source + DECLARE).run(options, QUICK, status=None))


def test_no_wrong_kernel_passes_and_no_right_one_fails(script: Script, needs_torch: None) -> None:
    rows = script(CORPUS).run("--samples 1 --batch 2", status=1).rows
    checks: dict[str, list[str]] = {"right": [], "discrete": [], "wrong": []}
    for row in rows:
        label = row["params"]["kernel"].partition("_")[0]
        checks[label].append(row["check"])
        assert row["check"] == ("failed" if label == "wrong" else "passed"), row
    assert min(len(checks["right"]), len(checks["wrong"])) >= 40


def test_all_that_a_call_produces_is_compared(script: Script) -> None:
    messages = verdicts(
        script,
        """
    import dataclasses
    Pair = dataclasses.make_dataclass("Pair", ["a", "b"])
    keyed = lambda x: {"b": x * 2, "a": x + 1}
    def add_into(x, residual):
        residual += x
        return residual * 2
    def with_sums(x, sums):
        sums[:] = x.sum(1)
        return -x
    def clear_first(x, out):
        out[:] = 0
        out += 2 * x
    def consume(x):
        x *= 2
        return x + 1
    residual = lambda: [normal(99), In(normal(99), overwritten=True)]
    sums = lambda: [normal(8, 99), Out(normal(8))]
    huge = np.arange(99) * 1024 + 2**62
    workloads = {
        "passed_keys": lambda: W(lambda x: Pair(x + 1, x * 2), [normal(99)], reference=keyed),
        "failed_swapped": lambda: W(
            lambda x: {"a": x * 2, "b": x + 1}, [normal(99)], reference=keyed),
        "failed_other_keys": lambda: W(
            lambda x: {"b": x * 2, "c": x + 1}, [normal(99)], reference=keyed),
        "passed_residual": lambda: W(add_into, residual(), reference=add_into),
        "failed_residual": lambda: W(lambda x, r: (x + r) * 2, residual(), reference=add_into),
        "failed_unwritten": lambda: W(lambda x, _: -x, sums(), reference=with_sums),
        "failed_unwritten_by_both": lambda: W(lambda x, _: -x, sums(), reference=lambda x, _: -x),
        "passed_returned": lambda: W(with_sums, sums(), reference=lambda x, _: (-x, x.sum(1))),
        "unchecked_output": lambda: W(with_sums, sums(), reference=lambda x, _: -x),
        "passed_consumed": lambda: W(
            consume, [In(normal(99), overwritten=True)], reference=lambda x: 2 * x + 1),
        "passed_apart": lambda: W(
            clear_first, [normal(99), Out(normal(99))], reference=lambda x, _: 2 * x),
        "failed_aliased": lambda: W(
            clear_first, [x := normal(99), Out(x)], reference=lambda x, _: 2 * x),
        "failed_int64": lambda: W(lambda x: x + 100, [huge], reference=np.copy),
        "unchecked_empty": lambda: W(lambda x: x[:0], [normal(9)], reference=lambda x: x[:0]),
        "unchecked_nan": lambda: W(np.log, [-1 - normal(9) ** 2], reference=np.log),
        "failed_changes_keyword": lambda: W(
            lambda by: by["x"].sort(), kwargs={"by": {"x": normal(9)}}),
    }""",
    )
    assert "result ['a']" in messages["failed_swapped"]
    assert "changed input by['x']" in messages["failed_changes_keyword"]
    assert "was never written" in messages["failed_unwritten_by_both"]


def test_later_rounds_keep_to_the_data_and_find_stale_results(script: Script) -> None:
    messages = verdicts(
        script,
        """
    def within_range(x):
        assert 5 <= x.min() and x.max() <= 6
        return np.log(x - 4)
    def keeping(function, part=slice(None)):
        kept = []
        def call(x):
            kept.append(np.array(function(x), ndmin=1))
            result = kept[-1].copy()
            result[part] = kept[0][part]
            return result
        return call
    def by_bands(a):
        return np.triu(np.tril(a, 2), -2).sum(1)
    def of_sorted(x):
        assert (np.diff(x) >= 0).all()
        return np.diff(x)
    noisy = lambda x: x + np.random.rand(99)
    rows = lambda x: x.sum(1)
    total = lambda x: np.array([x.sum()])
    banded = lambda: np.triu(np.tril(normal(32, 40), 2), -2)
    workloads = {
        "passed_range": lambda: W(within_range, [5 + np.random.rand(99)], reference=within_range),
        "passed_sorted": lambda: W(of_sorted, [np.sort(normal(99))], reference=np.diff),
        "passed_random": lambda: W(noisy, [normal(99)], reference=noisy),
        "failed_row": lambda: W(keeping(np.sin, 3), [normal(8, 32)], reference=np.sin),
        "failed_sum": lambda: W(keeping(total), [normal(99)], reference=total),
        "failed_counting": lambda: W(keeping(np.sin), [np.arange(99.0)], reference=np.sin),
        "failed_integers": lambda: W(keeping(np.negative), [np.arange(9)], reference=np.negative),
        "failed_on_ones": lambda: W(np.flip, [np.ones(99)], reference=np.copy),
        "unchecked_bands": lambda: W(by_bands, [banded()], reference=rows),
        "passed_bands": lambda: W(by_bands, [In(banded(), constant=True)], reference=rows),
    }""",
    )
    assert "keeps its earlier result" in messages["failed_row"]
    assert "constant=True" in messages["unchecked_bands"]


def test_options_for_results_that_need_them(script: Script) -> None:
    messages = verdicts(
        script,
        """
    def quantised(x):
        return np.round(x * 20).astype(np.int8), np.float32(0.05)
    def off(by, every):
        return lambda x: np.round(x * 20).astype(int) + by * (np.arange(x.size) % every == 0)
    def one_off(x):
        return np.where(np.arange(x.size) == 5, 9, x)
    same_set = lambda got, right: None if set(got) == set(right) else "other values"
    x, T = lambda: [normal(1000)], rs.Tolerance
    workloads = {
        "passed_base": lambda: W(quantised, x(), reference=quantised, decode=np.multiply),
        "passed_on_base": lambda: W(quantised, x(), reference="passed_base", decode=np.multiply),
        "passed_sorted": lambda: W(np.flip, x(), reference=np.copy, decode=np.sort),
        "failed_not_scaled": lambda: W(
            np.negative, x(), reference=np.negative, decode=lambda y: 2 * y),
        "failed_by_one": lambda: W(off(1, 3), x(), reference=off(0, 1)),
        "passed_by_one": lambda: W(off(1, 3), x(), reference=off(0, 1), tolerance=T(1)),
        "failed_few": lambda: W(one_off, x(), reference=np.copy),
        "passed_few": lambda: W(one_off, x(), reference=np.copy, tolerance=T(mismatches=0.002)),
        "failed_too_many": lambda: W(
            off(9, 100), x(), reference=off(0, 1), tolerance=T(mismatches=0.002)),
        "unchecked_most": lambda: W(np.copy, x(), reference=np.copy, tolerance=T(mismatches=0.6)),
        "unchecked_tenth": lambda: W(np.copy, x(), reference=np.copy, tolerance=T(relative=0.2)),
        "unchecked_small": lambda: W(np.copy, x(), reference=np.copy, tolerance=T(2)),
        "passed_own": lambda: W(np.flip, x(), reference=np.copy, check=same_set),
        "failed_own": lambda: W(one_off, x(), reference=np.copy, check=same_set),
        "passed_alone": lambda: W(np.exp, x(), check=lambda y, _: None if y.min() > 0 else "no"),
        "unchecked_own": lambda: W(np.flip, x(), reference=np.copy, check=lambda *_: None),
        "unchecked_on_wrong": lambda: W(one_off, x(), reference="failed_few"),
        "unchecked_on_lax": lambda: W(np.copy, x(), reference="unchecked_tenth"),
        "failed_a": lambda: W(np.copy, x(), reference="failed_b"),
        "failed_b": lambda: W(np.negative, x(), reference="failed_a"),
    }""",
    )
    assert "Tolerance(1)" in messages["failed_by_one"]
    assert "Tolerance(mismatches=0.002)" in messages["failed_few"]
    assert "10% off" in messages["unchecked_tenth"]
    assert "partly zeroed" in messages["unchecked_small"]
    assert "other values" in messages["failed_own"]
    assert "its reference failed_few is wrong" in messages["unchecked_on_wrong"]


def test_what_rounding_cannot_settle_is_never_passed(script: Script, needs_torch: None) -> None:
    source = """
    import torch
    import torch.nn.functional as F
    bf16 = lambda *shape: torch.randn(shape).bfloat16()
    fp8 = lambda *shape: torch.randn(shape).to(torch.float8_e4m3fn)

    def step(p, g):
        p.sub_(g, alpha=1e-4)
    state = lambda dtype: [In(0.02 * torch.randn(4096).to(dtype), overwritten=True), bf16(4096)]
    loss = lambda x, y: F.cross_entropy(x.float(), y)
    logits = lambda: [bf16(64, 2048), torch.randint(1024, (64,))]
    product = lambda a, b: (a.float() @ b.float()).bfloat16()
    def rotated(x):
        rates = 1e4 ** -torch.linspace(0, 1, 32, dtype=x.dtype)
        return x * (torch.arange(len(x))[:, None] * rates).cos()
    def vanishing(x):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(x.softmax(-1).sum(), x)

    def accumulating():
        layer = torch.nn.Linear(8, 8)
        def gradient(x):
            layer(x).square().sum().backward()
            return layer.weight.grad
        yield W(
            gradient, [torch.randn(4, 8)], max_batch=1,
            reset=lambda: layer.zero_grad(set_to_none=False),
            reference=lambda x: torch.autograd.grad(layer(x).square().sum(), layer.weight))
        assert layer.weight.grad.isfinite().all()
    def backward(x):
        x.square().sum().backward()
        return x.grad
    def adding_up():
        total = torch.zeros(99)
        return W(
            lambda x, out: out.add_(x), [torch.randn(99), Out(total, bound=True)], max_batch=1,
            reset=total.zero_, reference=lambda x, _: x)

    workloads = {
        "passed_step": lambda: W(step, state(torch.float32), reference=step),
        "failed_no_step": lambda: W(lambda p, g: None, state(torch.float32), reference=step),
        "passed_bf16_step": lambda: W(step, state(torch.bfloat16), reference=step),
        "unchecked_no_bf16_step": lambda: W(
            lambda p, g: None, state(torch.bfloat16), reference=step),
        "unchecked_loss": lambda: W(lambda x, y: loss(x[:, :-192], y), logits(), reference=loss),
        "failed_fp8_tail": lambda: W(
            lambda a, b: product(a[:, 16:], b[16:]), [fp8(32, 2048), fp8(2048, 32)],
            reference=product),
        "unchecked_angles": lambda: W(
            rotated, [torch.randn(1024, 32)], reference=lambda x: rotated(x.double())),
        "unchecked_zero_gradient": lambda: W(
            vanishing, [torch.randn(8, 64)], reference=lambda x: vanishing(x.double())),
        "passed_accumulating": accumulating,
        "passed_adding_up": adding_up,
        "passed_backward": lambda: W(
            backward, [torch.randn(99, requires_grad=True)], reference=backward),
    }"""
    assert "hardly closer" in verdicts(script, source)["unchecked_no_bf16_step"]


def test_an_input_may_be_the_same_on_all_ranks(script: Script, needs_torch: None) -> None:
    source = """
    import torch
    import torch.distributed as dist
    def split_sum(x):
        total = x.chunk(2, 1)[dist.get_rank()].sum(1)
        dist.all_reduce(total)
        return total
    def layer(**options):
        x = torch.randn(32, 16)
        before = x.clone()
        yield W(split_sum, [In(x, **options)], reference=lambda x: x.sum(1))
        assert x.equal(before)
    workloads = {
        "failed": layer,
        "passed": lambda: layer(replicated=True),
        "passed_filled": lambda: layer(replicated=True, fill=torch.Tensor.normal_),
    }"""
    assert "replicated=True" in verdicts(script, source, "--num-gpu 2")["failed"]


def test_a_check_needs_few_copies_of_a_large_array(script: Script) -> None:
    tool = script("""
        import tracemalloc

        @rs.Benchmark("b").variant("v")
        def v(case):
            x = np.random.default_rng(0).standard_normal((2048, 4096), np.float32)
            def start_counting(us):
                tracemalloc.start()
                return {}
            yield rs.Workload(np.negative, [x], reference=np.negative, metrics=start_counting)
            assert tracemalloc.get_traced_memory()[1] < 3 * 2 * x.nbytes
    """)
    (row,) = tool.run("--num-gpu 1 --samples 1 --batch 1").rows
    assert row["check"] == "passed"
