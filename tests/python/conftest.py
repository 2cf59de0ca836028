import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

import pytest
from python_scripts import Script

from faults import watched
from harness import BUILD, Tool

HERE = Path(__file__).parent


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


@pytest.fixture
def script(ranksweep: Tool) -> Iterator[Script]:
    yield from scripts_of(ranksweep)


@pytest.fixture
def simulated_script(simulated: Tool) -> Iterator[Script]:
    yield from scripts_of(simulated)


@pytest.fixture(params=["host", pytest.param("cuda", marks=pytest.mark.gpu)])
def torch_script(
    request: pytest.FixtureRequest, ranksweep: Tool, needs_torch: None
) -> Iterator[Script]:
    if request.param == "cuda" and not request.config.getoption("--real-gpus"):
        pytest.skip("torch does not run on the simulated GPU")
    tool = ranksweep if request.param == "host" else request.getfixturevalue("on_gpu")
    yield from scripts_of(tool)
