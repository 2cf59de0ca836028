"""Which device a measurement in this process runs on."""

import dataclasses
import functools
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any


def _devices_in(value: Any, seen: dict[int, object]) -> Iterator[str]:
    if id(value) in seen:
        return
    seen[id(value)] = value
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    parts: Any = ()
    if torch and isinstance(value, torch.Tensor):
        # torch takes a scalar on the CPU beside tensors on any device.
        if value.dim() > 0 or not value.is_cpu:
            yield str(value.device)
    elif numpy and isinstance(value, numpy.ndarray):
        yield "cpu"
    elif torch and isinstance(value, torch.nn.Module):
        parts = [*value.parameters(), *value.buffers()]
    elif isinstance(value, list | tuple | Mapping):
        parts = value.values() if isinstance(value, Mapping) else value
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    elif isinstance(value, functools.partial):
        parts = [value.func, value.args, value.keywords]
    elif isinstance(value, types.MethodType | types.BuiltinMethodType):
        parts = [value.__self__]
    elif hasattr(value, "__cuda_array_interface__"):
        yield f"cuda:{_current_gpu()}"
    for part in parts:
        yield from _devices_in(part, seen)


def _current_gpu() -> int:
    torch = sys.modules.get("torch")
    if not (torch and torch.cuda.is_available()):
        raise ValueError("to measure on a GPU in this process, import a torch that sees one")
    return int(torch.cuda.current_device())


def _devices_reached(values: Any) -> list[str]:
    """Where the tensors of closures and global variables are: the GPUs, if any is on one."""
    from ranksweep._reach import reachable_arrays

    reached = set(_devices_in(reachable_arrays(list(values), on_gpu=False), {}))
    return sorted(name for name in reached if name.startswith("cuda:")) or [*reached & {"cpu"}]


def gpu_for(values: Any, backend: str) -> int | None:
    """The GPU that the arrays among `values` are on, or None for the CPU."""
    devices = sorted(set(_devices_in(values, {})))
    if backend == "auto" and devices in ([], ["cpu"]):
        devices = _devices_reached(values) or devices
    gpus = [int(name.partition(":")[2]) for name in devices if name.startswith("cuda:")]
    if others := [name for name in devices if name != "cpu" and not name.startswith("cuda:")]:
        raise ValueError(f"a tensor is on {others[0]}; move it to the CPU or to a CUDA device")
    if len(gpus) > 1 or (len(devices) > 1 and backend != "cuda"):
        other_way = "" if len(gpus) > 1 else ', or pass backend="cuda" if that is meant'
        raise ValueError(f"the tensors are on {' and '.join(devices)}; move them to one{other_way}")
    if gpus and backend == "host":
        raise ValueError(f'backend="host" would not wait for {devices[0]}; leave it out')
    if gpus:
        return gpus[0]
    # A call may make its own tensors. The CPU's clock would miss a GPU's work.
    torch = sys.modules.get("torch")
    may_use_gpu = backend != "host" and not devices and torch and torch.cuda.is_initialized()
    return _current_gpu() if backend == "cuda" or may_use_gpu else None
