"""Checks torch's Python references (`torch._refs`) against its own operators, on its own samples.

Prints as JSON what ranksweep and `assert_close` say of each, as it is and with a planted fault.
"""

import json
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import python_ref_db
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


def verdicts(operator: Any, dtype: torch.dtype) -> Iterator[dict[str, Any]]:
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
        options = {"kwargs": sample.kwargs, "reference": reference, "samples": 1, "batch": 1}
        row = rs.measure(rs.Workload(call, inputs, warmup=1), **options)
        yield {
            "operator": operator.name,
            "dtype": str(dtype),
            "fault": fault,
            "check": row["check"],
            "message": row.get("message", ""),
            "assert_close": "passed" if is_close(got, expected) else "failed",
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = [
        verdict
        for operator in python_ref_db
        if not any(word in operator.name for word in UNDETERMINED)
        for dtype in (torch.float32, torch.bfloat16)
        if operator.supports_dtype(dtype, "cpu")
        for verdict in verdicts(operator, dtype)
    ]
    json.dump(found, sys.stdout)
