"""The library with real torch, on CPUs and on the simulated GPU. Each process does much."""

import sys
from pathlib import Path

import pytest
from library import OPENING, RECIPES, rs
from python_scripts import Script

from harness import Tool, finish

PROGRAMS = Path(__file__).parent / "benchmarks"
TORCHRUN = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"


@pytest.fixture(params=["cpu", "cuda:1"])
def device(request: pytest.FixtureRequest, needs_torch: None) -> str:
    return request.param


@pytest.fixture
def python(request: pytest.FixtureRequest, device: str) -> Tool:
    script = request.getfixturevalue("script" if device == "cpu" else "simulated_torch_script")
    tool = script("").using(prefix="", executable=Path(sys.executable))
    tool = tool.with_env(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS=1)
    return tool.with_env(CUDA_VISIBLE_DEVICES="") if device == "cpu" else tool


def test_each_recipe_is_short() -> None:
    assert len(RECIPES) == 5 and all(len(text.splitlines()[4:]) < 10 for text in RECIPES)


def test_the_recipes_run_and_the_process_stays_as_it_was(python: Tool, device: str) -> None:
    texts = [OPENING, *RECIPES[:4]]
    if device != "cpu":
        # On the simulated GPU, torch's kernels cannot pass a check, and its CUPTI cannot start.
        texts = [text.replace(", busy=True", "") for text in RECIPES[:4]]
    then = f"import runpy\nrunpy.run_path('{PROGRAMS}/measuring_alone.py')"
    (python.directory / "recipes.py").write_text("\n".join([*texts, then]))
    # The short range starts the ranks of the fourth recipe once, and not three times.
    printed = python.with_env(CI="true")("recipes.py", device).stdout
    assert "attention, 1 rank" in printed and "all hold" in printed
    assert (" passed\n" in printed) == (device == "cpu")
    (row,) = rs.load(python.directory / "forward.json")
    assert row["metrics.tokens_per_s"] == pytest.approx(128e6 / row.median_us, rel=1e-3)
    assert ("metrics.peak_memory_bytes" in row) == (device != "cpu")


def test_measure_is_collective_under_torchrun(python: Tool) -> None:
    (python.directory / "recipe.py").write_text(RECIPES[4])
    errors = python.directory / "errors"
    with errors.open("w") as stream:
        job = python.start(TORCHRUN, PROGRAMS / "measuring_together.py", "recipe.py", stderr=stream)
        outcome = finish(job, None)
    assert (outcome.status, outcome.stdout.count("all hold")) == (0, 2), errors.read_text()
    if python.backend == "host":
        assert "on rank 0: rank 1 on " in errors.read_text()


COPYING = """
    import ctypes, os, torch
    torch.cuda.init()
    # As a build for that version would say, but with the libraries that are here.
    torch.version.cuda = os.environ.get("TORCH_CUDA", torch.version.cuda)

    @rs.Benchmark("b").variant("v")
    def v(case):
        return rs.Workload(torch.clone, [torch.ones(8, device=case.device)])
"""


def test_a_file_needs_the_driver_of_its_torch(simulated_torch_script: Script) -> None:
    tool = simulated_torch_script(COPYING).with_env(RANKSWEEP_SIM_DRIVER_VERSION=12080)
    refusal = tool("--num-gpu 1", status=2).stderr
    assert "torch sees a GPU" in refusal and "this torch needs CUDA 13" in refusal
    assert "warning: torch has started CUDA" in refusal
    chosen = tool.with_env(TORCH_CUDA="12.8")("--num-gpu 1 --dry-run", status=None).stderr
    assert "using GPUs" in chosen
