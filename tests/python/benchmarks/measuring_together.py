"""Calls rs.measure on two ranks under torchrun, after the recipe that is its argument."""

import json
import runpy
import sys
import time
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

import ranksweep as rs

recipe = runpy.run_path(sys.argv[1])
device, rank = recipe["device"], dist.get_rank()
on_cpu = dist.new_group(backend="gloo")
x = torch.ones(64).to(device)
FEW = {"samples": 2, "batch": 2}


def assert_same_on_all(value: object) -> None:
    by_rank = [None, None]
    dist.all_gather_object(by_rank, json.dumps(value), group=on_cpu)
    assert by_rank[0] == by_rank[1]


def summed(x: torch.Tensor, group: object = None) -> torch.Tensor:
    total = x.clone()
    dist.all_reduce(total, group=group)
    return total


def gives_all_ranks_one_result() -> None:
    assert recipe["row"]["world_size"] == 2
    assert_same_on_all(recipe["row"])
    variants = {"sum": summed, "own": torch.clone}
    results = rs.measure_variants(variants, x, reference=lambda x: summed(x.cpu(), on_cpu), **FEW)
    assert [row["status"] for row in results] == ["ok", "wrong"]
    assert_same_on_all([results, str(results)])

    store = dist.distributed_c10d._get_default_store()
    dist.barrier(on_cpu)
    keys = store.num_keys()
    for _ in range(3):
        rs.measure(summed, x, **FEW)
    assert store.num_keys() < keys + 10


def takes_a_group_or_one_rank() -> None:
    assert rs.measure(summed, x.cpu(), on_cpu, group=on_cpu, **FEW)["world_size"] == 2
    alone = dist.new_group([1], backend="gloo")
    if rank == 1:
        assert rs.measure(torch.clone, x, group=alone, **FEW)["world_size"] == 1
    else:
        assert rs.measure(torch.clone, x, local=True, **FEW)["world_size"] == 1
        with pytest.raises(ValueError, match="that this rank is in"):
            rs.measure(torch.clone, x, group=alone)


def names_a_rank_that_raises(at_call: int) -> None:
    calls = []

    def call(x: torch.Tensor) -> torch.Tensor:
        calls.append(None)
        if rank == 1 and len(calls) == at_call:
            raise KeyError("planted")
        return x.clone()

    error = KeyError if rank == 1 else RuntimeError
    with pytest.raises(error, match="planted" if rank == 1 else "rank 1 on .* raised KeyError"):
        rs.measure(call, x, mode="sync", samples=20)


def names_a_rank_that_never_joins_or_differs() -> None:
    if rank == 0:
        with pytest.raises(RuntimeError, match="after 0.2 s rank 1 has not called it"):
            rs.measure(torch.clone, x, hang_timeout=0.2)
    dist.barrier(on_cpu)
    with pytest.raises(RuntimeError, match=f"but rank {1 - rank} has .*`samples`={3 - rank}"):
        rs.measure(torch.clone, x, samples=2 + rank)
    with pytest.raises((ValueError, RuntimeError), match="`flops` takes a number"):
        rs.measure(torch.clone, x, flops=-rank)


def waits_for_sends_and_receives() -> None:
    def start(x: torch.Tensor, y: torch.Tensor) -> list[dist.Work]:
        pairs = (dist.isend, x), (dist.irecv, y)
        return dist.batch_isend_irecv([dist.P2POp(*pair, 1 - rank) for pair in pairs])

    def finish(x: torch.Tensor, y: torch.Tensor) -> list[dist.Work]:
        return [work for work in start(x, y) if work.wait()]

    for call in (start, finish):
        assert rs.measure(call, x, rs.Output(x.clone()), **FEW).median_us > 0


def follows_the_tensors_of_a_closure() -> None:
    backend = "host" if device == "cpu" else "cuda"
    assert rs.measure(lambda _: x.clone(), torch.ones(4), local=True, **FEW)["backend"] == backend
    on_host = torch.ones(4)
    assert rs.measure(lambda: on_host.clone(), local=True, **FEW)["backend"] == "host"


def names_it_to_a_rank_that_is_blocked() -> None:
    """Rank 1 comes to the collective late, once the test has seen rank 0's message."""

    def call(x: torch.Tensor) -> torch.Tensor:
        if rank == 1:
            raise KeyError("before the collective")
        return summed(x, on_cpu)

    with pytest.raises((KeyError, RuntimeError), match="before the collective"):
        rs.measure(call, x.cpu(), warmup=1)
    if rank == 1:
        while "still waiting" not in Path("errors").read_text():
            time.sleep(0.05)
        summed(x.cpu(), on_cpu)


gives_all_ranks_one_result()
takes_a_group_or_one_rank()
waits_for_sends_and_receives()
follows_the_tensors_of_a_closure()
names_a_rank_that_raises(at_call=1)
names_a_rank_that_raises(at_call=15)
names_a_rank_that_never_joins_or_differs()
if device == "cpu":
    names_it_to_a_rank_that_is_blocked()
# After all that, the group still serves.
assert rs.measure(summed, x, **FEW).median_us > 0
dist.destroy_process_group()
print("all hold")
