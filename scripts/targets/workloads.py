"""On one core and in fp32, `attention` keeps up with PyTorch, and `gemm` with OpenBLAS itself."""

import ctypes
import importlib
import importlib.util
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from .bench import Bench, Figure

# Batch, seq and causal, each at 8 heads of 64.
SCENARIOS = [(1, 128, False), (64, 128, False), (256, 128, False), (1, 128, True), (32, 256, True)]
GEMM_SIZES = [256, 1024]
TURNS = 3
SAMPLES = 10
# The rivals reuse their buffers, so ranksweep must too.
ONE_CORE = f"--num-gpu 1 --set dtype=fp32 --cache warm --samples {SAMPLES}"

Call = Callable[[], object]


@contextmanager
def one_core() -> Iterator[None]:
    """The ranks inherit it, so that both sides run on the same core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def best_us(call: Call) -> float:
    best = math.inf
    for _ in range(SAMPLES):
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    return best * 1e6


def time_ratio(bench: Bench, args: str, rival: Call) -> float:
    """Our best time over the rival's. They take turns, so that a slow spell hits both."""
    ours, theirs = [], []
    with one_core():
        for _ in range(TURNS):
            (row,) = bench.sweep(f"{args} {ONE_CORE}")
            if row["status"] != "ok":
                raise RuntimeError(f"{args}: {row['message']}")
            ours.append(float(row["latency_us"]["min"]))
            theirs.append(best_us(rival))
    return min(ours) / min(theirs)


def pytorch_attention(batch: int, seq: int, causal: bool) -> Call:
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    q, k, v = torch.randn(3, batch, 8, seq, 64)
    return partial(torch.nn.functional.scaled_dot_product_attention, q, k, v, is_causal=causal)


def bare_sgemm(size: int) -> Call:
    # By its soname, which is how ranksweep finds it.
    openblas = ctypes.CDLL("libopenblas.so.0")
    openblas.openblas_set_num_threads(1)
    a, b, c = ((ctypes.c_float * size**2)(*[0.5] * size**2) for _ in range(3))
    row_major, no_transpose = 101, 111
    shape = (row_major, no_transpose, no_transpose, size, size, size)
    one, zero = ctypes.c_float(1), ctypes.c_float(0)
    return partial(openblas.cblas_sgemm, *shape, one, a, size, b, size, zero, c, size)


def measure(bench: Bench) -> Iterator[Figure]:
    for size in GEMM_SIZES:
        args = f"gemm --set m={size} --set n={size} --set k={size}"
        speed = 1 / time_ratio(bench, args, bare_sgemm(size))
        yield Figure(f"gemm of {size}: speed over a bare OpenBLAS call's", speed, at_least=0.95)

    if importlib.util.find_spec("torch") is None:
        print(f"  attention is left out: {sys.executable} has no PyTorch")
        return
    ratios = []
    for batch, seq, causal in SCENARIOS:
        args = f"attention --set batch={batch} --set seq={seq} --set causal={causal}"
        ratios.append(time_ratio(bench, args, pytorch_attention(batch, seq, causal)))
        name = f"{'causal ' * causal}attention, batch {batch}, seq {seq}"
        yield Figure(f"{name}: time over PyTorch's", ratios[-1])
    mean = statistics.geometric_mean(ratios)
    yield Figure("attention: the geometric mean of those", mean, at_most=1.25)
