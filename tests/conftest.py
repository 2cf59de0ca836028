import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from faults import watched
from harness import SIMULATOR, TEST_BENCHMARKS, Tool
from namespaces import Network, connect, host, require_root_and


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--real-gpus", type=int, default=0, help="use this many real GPUs")
    parser.addoption("--require-cuda", action="store_true", help="fail where CUDA tests would skip")
    parser.addoption("--torch", action="store_true", help="run the tests that need torch")
    parser.addoption("--each-fault", action="store_true", help="also plant cluster faults singly")


@pytest.fixture(scope="session")
def needs_torch(pytestconfig: pytest.Config) -> None:
    if not pytestconfig.getoption("--torch"):
        pytest.skip("needs torch, which takes 6 GB; scripts/test --torch installs it")


@pytest.fixture(scope="session")
def cache_home(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One kernel cache for all tests, also when several processes run them."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture
def ranksweep(tmp_path: Path, cache_home: Path) -> Tool:
    """The executable with the built-in benchmarks, on CPU ranks."""
    ambient = ("CI", "KUBERNETES_SERVICE_HOST")
    env = {name: value for name, value in os.environ.items() if name not in ambient}
    # Tests run side by side, so ranks share cores that each launcher takes for its own.
    env |= {"XDG_CACHE_HOME": str(cache_home), "OMPI_MCA_mpi_yield_when_idle": "1"}
    return Tool(tmp_path, env)


def on_cuda(tool: Tool, config: pytest.Config) -> Tool:
    if not (SIMULATOR / "libcuda.so.1").exists():
        (pytest.fail if config.getoption("--require-cuda") else pytest.skip)("a host-only build")
    if config.getoption("--real-gpus"):
        return tool.using(backend="cuda", run_options="--share-gpus")
    paths = [str(SIMULATOR), *filter(None, [tool.env.get("LD_LIBRARY_PATH")])]
    env = {name: value for name, value in tool.env.items() if name != "NCCL_HOME"}
    return tool.using(backend="cuda", env=env).with_env(
        LD_LIBRARY_PATH=":".join(paths), RANKSWEEP_SIM_GPUS=8
    )


@pytest.fixture
def simulated(ranksweep: Tool, pytestconfig: pytest.Config) -> Tool:
    """The same on eight simulated GPUs, for what only the simulator can show."""
    if pytestconfig.getoption("--real-gpus"):
        pytest.skip("needs the simulated GPU")
    return on_cuda(ranksweep, pytestconfig)


@pytest.fixture
def on_gpu(ranksweep: Tool, pytestconfig: pytest.Config) -> Tool:
    """The same on CUDA, simulated or real."""
    return on_cuda(ranksweep, pytestconfig)


@pytest.fixture(params=["host", pytest.param("cuda", marks=pytest.mark.gpu)])
def either(request: pytest.FixtureRequest, ranksweep: Tool) -> Tool:
    """The same on each back end in turn."""
    return ranksweep if request.param == "host" else on_cuda(ranksweep, request.config)


@pytest.fixture
def misbehaving(either: Tool) -> Tool:
    """The executable with the benchmarks of tests/benchmarks, on each back end in turn."""
    return either.using(executable=TEST_BENCHMARKS)


@pytest.fixture
def faulty(ranksweep: Tool) -> Iterator[Tool]:
    """The test benchmarks on CPU ranks. The test fails if it leaves a process behind."""
    with watched(ranksweep) as tool:
        yield tool


@pytest.fixture
def faulty_either(either: Tool) -> Iterator[Tool]:
    """The same on each back end in turn."""
    with watched(either) as tool:
        yield tool


@pytest.fixture
def faulty_simulated(simulated: Tool) -> Iterator[Tool]:
    with watched(simulated) as tool:
        yield tool


@pytest.fixture
def network(tmp_path: Path) -> Iterator[Network]:
    require_root_and()
    with (
        host("login", tmp_path) as login,
        # Or the launcher's guardian could end their processes, which it cannot do through ssh.
        host("alpha", tmp_path, own_processes=True) as alpha,
        host("beta", tmp_path, processes_of=alpha) as beta,
    ):
        connect(login, alpha, beta)
        yield Network(login, alpha, beta)
