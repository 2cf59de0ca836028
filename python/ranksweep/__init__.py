"""Benchmarks PyTorch, Triton and NumPy code across world sizes.

`measure` times a function in this process. For a sweep, declare a `Benchmark`, give it variants
that return a `Workload`, and call its `run()`, or `main()` for a command line.
"""

from ranksweep._benchmark import Benchmark
from ranksweep._case import Case, PlannedCase, per_launch
from ranksweep._main import main
from ranksweep._measure import measure, measure_variants
from ranksweep._results import Comparison, Results, Row, compare, load
from ranksweep._workload import Input, Output, Tolerance, Workload

__all__ = [
    "Benchmark",
    "Case",
    "Comparison",
    "Input",
    "Output",
    "PlannedCase",
    "Results",
    "Row",
    "Tolerance",
    "Workload",
    "compare",
    "load",
    "main",
    "measure",
    "measure_variants",
    "per_launch",
]
