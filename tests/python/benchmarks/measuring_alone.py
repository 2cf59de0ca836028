"""Calls rs.measure in a process that uses torch, on the device that is its argument."""

import dataclasses
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist

import ranksweep as rs

device = torch.device(sys.argv[1])
FEW = {"samples": 2, "batch": 2}


@dataclasses.dataclass
class Batch:
    items: list[object]


def state() -> list[object]:
    variables = subprocess.run(["/usr/bin/env"], capture_output=True, check=True).stdout
    found = [variables, torch.get_num_threads(), torch.get_rng_state().tolist(), sys.excepthook]
    if device.type == "cuda":
        found += [torch.cuda.current_device(), torch.cuda.memory_allocated(device)]
        for gpu in (0, device):
            found += [torch.cuda.current_stream(gpu), torch.cuda.get_rng_state(gpu).tolist()]
    return [*found, dist.is_initialized()]


def leaves_the_process_as_it_was() -> None:
    values = torch.randn(256)
    x = values.to(device, copy=True)
    torch.set_num_threads(3)
    if device.type == "cuda":
        torch.zeros(1, device="cuda:0")
        torch.cuda.set_stream(torch.cuda.Stream(device))
        torch.cuda.set_device(0)
    threads, streams = set(), set()

    def copy(x: torch.Tensor) -> torch.Tensor:
        threads.add(torch.get_num_threads())
        streams.add(torch.cuda.current_stream() if x.is_cuda else None)
        return x.clone()

    before = state()
    for _ in range(3):
        row = rs.measure(copy, x, reference=lambda x: x, **FEW)
        assert (row["check"], row["backend"]) == ("passed", "cuda" if x.is_cuda else "host")
        assert ("metrics.peak_memory_bytes" in row) == x.is_cuda
    with pytest.raises(ZeroDivisionError):
        rs.measure(lambda x: 1 / 0, x)
    assert state() == before and torch.equal(x.cpu(), values)
    # A stream for each call would leave a cuBLAS workspace behind for each.
    assert threads == {3} and len(streams) == 1


def takes_the_device_from_the_inputs() -> None:
    x, backend = torch.ones(8, 8, device=device), "cuda" if device.type == "cuda" else "host"
    if x.is_cuda:
        torch.cuda.set_device(device)
    assert rs.measure(lambda scalar: x.clone(), torch.tensor(1), **FEW)["backend"] == backend
    assert rs.measure(torch.clone, x.cpu(), **FEW)["backend"] == "host"
    other = "cuda:0" if x.is_cuda else "meta"
    cause = "are on cuda:0 and cuda:1; move them" if x.is_cuda else "a tensor is on meta"
    hidden = Batch([{"y": rs.Input(torch.ones(1, device=other))}])
    for call, *inputs in ((print, x, hidden), (torch.nn.Linear(8, 8, device=other), x)):
        with pytest.raises(ValueError, match=cause):
            rs.measure(call, *inputs)
    if x.is_cuda:
        with pytest.raises(ValueError, match='cpu and cuda:1; move them to one, or pass backend="'):
            rs.measure(torch.add, x, x.cpu())
        with pytest.raises(ValueError, match="would not wait for cuda:1"):
            rs.measure(torch.clone, x, backend="host")


def runs_a_benchmark_with_a_group_of_one() -> None:
    bench = rs.Benchmark("local")

    @bench.variant("v")
    def v(case: rs.Case) -> rs.Workload:
        assert (case.device.type, dist.get_world_size()) == (device.type, 1)
        return rs.Workload(torch.clone, [torch.ones(4, device=case.device)])

    hook = sys.excepthook
    assert bench.run(local=True, **FEW)["v"].median_us > 0
    assert not dist.is_initialized() and sys.excepthook is hook


def names_the_remedy_for_what_cannot_be_captured() -> None:
    x = torch.ones(4, device=device)
    stream = torch.cuda.current_stream(device)
    with pytest.raises(RuntimeError, match='cannot be captured.*mode="sync"'):
        rs.measure(lambda x: x.clone().cpu(), x)
    with pytest.raises(RuntimeError, match='graph is empty.*mode="sync"'):
        rs.measure(lambda x: None, x)
    assert torch.cuda.current_stream(device) == stream
    assert rs.measure(lambda x: x.clone().cpu(), x, mode="sync", **FEW).median_us > 0


leaves_the_process_as_it_was()
takes_the_device_from_the_inputs()
runs_a_benchmark_with_a_group_of_one()
if device.type == "cuda":
    names_the_remedy_for_what_cannot_be_captured()
print("all hold")
