"""torch.cuda on the simulated runtime. test_torch_simulated.py runs it with the virtual clock and
1 GiB, in a process of its own because the runtime must be preloaded."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from triton.testing import do_bench_cudagraph


def check_copies() -> None:
    values = torch.arange(100.0)
    assert torch.equal(values.cuda().clone().cpu(), values)
    pinned, back = values.pin_memory(), torch.empty(100, pin_memory=True)
    assert pinned.is_pinned() and not values.is_pinned()
    back.copy_(pinned.cuda(non_blocking=True), non_blocking=True)
    torch.cuda.synchronize()
    assert torch.equal(back, values)


def check_external_streams() -> None:
    for priority in (0, -1):
        stream = torch.cuda.ExternalStream(torch.cuda.Stream(priority=priority).cuda_stream)
        with torch.cuda.stream(stream):
            assert torch.arange(3).cuda().tolist() == [0, 1, 2]


def check_memory() -> None:
    free, total = torch.cuda.mem_get_info()
    block = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
    assert torch.cuda.mem_get_info() == (free - block.nbytes, 1 << 30)
    assert torch.cuda.memory_stats()["allocated_bytes.large_pool.current"] == block.nbytes
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(total, dtype=torch.uint8, device="cuda")


def check_generator() -> None:
    torch.cuda.manual_seed(3)
    seeded = torch.cuda.get_rng_state()
    F.dropout(torch.randn(64, device="cuda"))
    assert not torch.equal(torch.cuda.get_rng_state(), seeded)
    torch.cuda.set_rng_state(seeded)
    assert torch.equal(torch.cuda.get_rng_state(), seeded)


def check_capture_modes() -> None:
    for mode in ("global", "thread_local", "relaxed"):
        x, graph = torch.empty(4, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode=mode):
            copy = x.clone()
            F.dropout(x)
        x.copy_(torch.arange(4.0))
        graph.replay()
        assert copy.tolist() == [0, 1, 2, 3]


def check_times() -> None:
    x = torch.randn(8, 8, device="cuda")
    assert do_bench_cudagraph(lambda: (x @ x).relu(), rep=1) == pytest.approx(2e-3)
    # Inductor fuses these into one Triton kernel.
    fused = torch.compile(lambda x: x.sin().cos() + 1, fullgraph=True)
    assert do_bench_cudagraph(lambda: fused(x), rep=1) == pytest.approx(1e-3)


def check_refusals() -> None:
    x = torch.empty(1, device="cuda")
    with pytest.raises(RuntimeError, match="capture"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        x.item()
    with pytest.raises(RuntimeError, match="not supported"):
        torch.cuda.profiler.start()
    assert "libcudart" not in Path("/proc/self/maps").read_text()


if __name__ == "__main__":
    check_copies()
    check_external_streams()
    check_memory()
    check_generator()
    check_capture_modes()
    check_times()
    check_refusals()
