"""Prints as JSON what ranksweep and `assert_close` say of right and of faulty kernels.

The argument `corpus` takes the tests' kernels of one rank. `operators` takes torch's Python
references (`torch._refs`) against its own operators, on its own samples, and plants faults in them.
"""

import importlib
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import ranksweep as rs

Call = Callable[..., Any]
# These give memory as they find it, or draw their random numbers in another way.
UNDETERMINED = (
    "empty",
    "dropout",
    "rand",
    "normal",
    "bernoulli",
    "cauchy",
    "exponential",
    "geomet",
)


def floats_in(tree: Any) -> list[torch.Tensor]:
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor) and x.is_floating_point()]


def largest_sample(operator: Any, dtype: torch.dtype, seed: int) -> Any:
    torch.manual_seed(seed)
    samples = list(operator.sample_inputs("cpu", dtype, set_seed=False))
    return max(samples, key=lambda s: sum(x.numel() for x in floats_in(s.input)), default=None)


def scaled(call: Call) -> Call:
    def faulty(*inputs: Any, **keywords: Any) -> Any:
        result = call(*inputs, **keywords)
        return tree_map_only(torch.Tensor, lambda x: x * 1.05 if floats_in(x) else x, result)

    return faulty


def with_stale_row(call: Call, earlier: Any) -> Call:
    """One row of its first result is that of an earlier call, on other data."""

    def faulty(*inputs: Any, **keywords: Any) -> Any:
        result = tree_map_only(torch.Tensor, torch.clone, call(*inputs, **keywords))
        first, old = tree_leaves(result)[0], tree_leaves(earlier)[0]
        row = (-1,) * max(first.dim() - 1, min(first.dim(), 1))
        first[row] = old[row]
        return result

    return faulty


def is_close(got: Any, expected: Any, **tolerances: float) -> bool:
    try:
        torch.testing.assert_close(got, expected, equal_nan=True, **tolerances)  # type: ignore[arg-type]
    except AssertionError:
        return False
    return True


def verdict(name: str, fault: str, workload: rs.Workload) -> dict[str, Any]:
    row = rs.measure(workload, samples=1, batch=1)
    assert callable(workload.reference)
    results = []
    for call in (workload.call, workload.reference):
        torch.manual_seed(0)
        results.append(call(*workload.inputs, **workload.kwargs))
    # As its users do: the reference's result is rounded to the type of the kernel's.
    got, expected = map(tree_leaves, results)
    expected = [
        theirs.to(ours.dtype) if floats_in(ours) and floats_in(theirs) else theirs
        for ours, theirs in zip(got, expected, strict=True)
    ]
    return {
        "name": name,
        "fault": fault,
        "check": row["check"],
        "message": row.get("message", ""),
        "assert_close": "passed" if is_close(got, expected) else "failed",
    }


def of_corpus() -> Iterator[dict[str, Any]]:
    for name, kernel in importlib.import_module("corpus").KERNELS.items():
        if kernel.ranks == 1 and not name.startswith("discrete"):
            torch.manual_seed(0)
            options = {"reference": kernel.reference, "warmup": 1, **kernel.options}
            workload = rs.Workload(kernel.call, kernel.make_inputs(), **options)
            yield verdict(name, "none" if name.startswith("right") else "any", workload)


def of_operator(operator: Any, dtype: torch.dtype) -> Iterator[dict[str, Any]]:
    sample, other = (largest_sample(operator, dtype, seed) for seed in (0, 1))
    if sample is None or not any(x.numel() for x in floats_in(sample.input)):
        return
    inputs, reference = [sample.input, *sample.args], operator.torch_opinfo.op
    try:
        right, expected = (call(*inputs, **sample.kwargs) for call in (operator.op, reference))
        earlier = operator.op(other.input, *other.args, **other.kwargs)
    except Exception:  # torch does not have it for this sample.
        return
    calls = {"none": operator.op, "scale": scaled(operator.op)}
    calls["stale_row"] = with_stale_row(operator.op, earlier)
    for fault, call in calls.items():
        try:
            got = call(*inputs, **sample.kwargs)
        except (AttributeError, IndexError, RuntimeError, TypeError):  # Its result has no such row.
            continue
        if fault != "none" and is_close(got, right, atol=0, rtol=0):
            continue
        workload = rs.Workload(call, inputs, kwargs=sample.kwargs, reference=reference, warmup=1)
        yield verdict(operator.name, fault, workload) | {"dtype": str(dtype)}


def of_operators() -> Iterator[dict[str, Any]]:
    from torch.testing._internal.common_methods_invocations import python_ref_db

    for operator in python_ref_db:
        for dtype in (torch.float32, torch.bfloat16):
            is_determined = not any(word in operator.name for word in UNDETERMINED)
            if is_determined and operator.supports_dtype(dtype, "cpu"):
                yield from of_operator(operator, dtype)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    json.dump(list({"corpus": of_corpus, "operators": of_operators}[sys.argv[1]]()), sys.stdout)
