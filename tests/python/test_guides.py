"""The README and the guide to timing a kernel, followed as written on CPU ranks."""

import re

import pytest
from python_scripts import Script

from harness import Tool
from manual import follow


@pytest.fixture
def user(script: Script, needs_torch: None) -> Tool:
    return script("").with_env(CUDA_VISIBLE_DEVICES="", OMP_NUM_THREADS=1)


def test_the_readme_runs_as_written(user: Tool) -> None:
    printed = follow("../README.md", user)
    assert "1 row: 1 ok" in printed and "unchecked" not in printed
    assert "two_shot" in (user.directory / "report.html").read_text()


def test_the_guide_to_timing_a_kernel_runs_as_written(user: Tool) -> None:
    user.executable.unlink()  # The guide writes its own bench.py.
    printed = follow("python.md", user)
    assert re.match(r"[\d.]+ passed\n", printed) and "unchecked" not in printed
    assert printed.count("2 rows: 2 ok") == 2
    assert "in_place" in (user.directory / "report.html").read_text()
