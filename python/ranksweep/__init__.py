"""Benchmarks PyTorch, Triton and NumPy code across world sizes.

Declare a `Benchmark`, give it variants that return a `Workload`, and call `main()`.
"""

from ranksweep._benchmark import Benchmark
from ranksweep._case import Case, PlannedCase, per_launch
from ranksweep._main import main
from ranksweep._results import load
from ranksweep._workload import Input, Output, Tolerance, Workload

__all__ = [
    "Benchmark",
    "Case",
    "Input",
    "Output",
    "PlannedCase",
    "Tolerance",
    "Workload",
    "load",
    "main",
    "per_launch",
]
