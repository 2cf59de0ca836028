import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

import pytest
from python_scripts import Script

from faults import watched
from harness import BUILD, SIMULATOR, Tool

HERE = Path(__file__).parent
RUNTIME = SIMULATOR / "libruntime.so.13"


def scripts_of(tool: Tool) -> Iterator[Script]:
    """Makes a tool of a Python file, or of the text of one. None may leave a process behind."""
    paths = f"{BUILD / 'python'}:{HERE / 'benchmarks'}"
    with watched(tool.with_env(PYTHONPATH=paths, OMPI_MCA_odls_base_sigkill_timeout=0)) as marked:

        def script(source: Path | str) -> Tool:
            path = source if isinstance(source, Path) else tool.directory / "bench.py"
            if isinstance(source, str):
                head = "import numpy as np\nimport ranksweep as rs\n"
                path.write_text(f"{head}{textwrap.dedent(source)}\nrs.main()\n")
            return marked.using(prefix=sys.executable, executable=path)

        yield script


def with_simulated_torch(simulated: Tool) -> Tool:
    """Adds what makes torch use the simulated GPU. The ranks inherit it from the launcher."""
    cache = Path(simulated.env["XDG_CACHE_HOME"])
    return simulated.with_env(
        LD_PRELOAD=RUNTIME,
        # Kernels that are compiled at run time then load, and compute nothing, like torch's own.
        RANKSWEEP_SIM_OPAQUE_CUBINS=1,
        TRITON_DISABLE_LINE_INFO=1,
        TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER=0,
        # cuDNN has a CUDA runtime of its own built in, which needs a real driver.
        TORCH_CUDNN_SDPA_DEPRIORITIZED=1,
        TRITON_CACHE_DIR=cache / "triton",
        TORCHINDUCTOR_CACHE_DIR=cache / "inductor",
    )


@pytest.fixture
def script(ranksweep: Tool) -> Iterator[Script]:
    yield from scripts_of(ranksweep)


@pytest.fixture
def simulated_script(simulated: Tool) -> Iterator[Script]:
    yield from scripts_of(simulated)


@pytest.fixture
def simulated_torch_script(
    simulated: Tool, pytestconfig: pytest.Config, needs_torch: None
) -> Iterator[Script]:
    if not RUNTIME.exists():
        stop = pytest.fail if pytestconfig.getoption("--require-cuda") else pytest.skip
        stop("the simulated CUDA runtime needs the headers of CUDA 13 and cuBLAS")
    yield from scripts_of(with_simulated_torch(simulated))


@pytest.fixture(params=["host", pytest.param("cuda", marks=pytest.mark.gpu)])
def torch_script(
    request: pytest.FixtureRequest, ranksweep: Tool, needs_torch: None
) -> Iterator[Script]:
    if request.param == "cuda" and not request.config.getoption("--real-gpus"):
        pytest.skip("torch's kernels compute nothing on the simulated GPU")
    tool = ranksweep if request.param == "host" else request.getfixturevalue("on_gpu")
    yield from scripts_of(tool)
