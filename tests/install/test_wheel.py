"""The Python package, as pip builds and installs it."""

import json
import sys
import sysconfig
from pathlib import Path

from projects import command, publish_working_tree

from faults import statuses
from harness import QUICK, ROOT, Tool
from manual import code_blocks

# A build type without flags, in few batches, compiles fastest.
FAST = "-C cmake.build-type=None -C cmake.define.CMAKE_UNITY_BUILD_BATCH_SIZE=0"


def test_the_tutorial_runs_from_a_wheel(tmp_path: Path, ranksweep: Tool, needs_torch: None) -> None:
    url = publish_working_tree(tmp_path / "published")
    command(tmp_path, Path(sys.executable), "-m venv env")
    command(tmp_path, "env/bin/pip install --quiet --upgrade pip")
    command(tmp_path, "env/bin/pip wheel --no-deps", FAST, [f"git+{url}"])
    command(tmp_path, "env/bin/pip install --no-deps", *tmp_path.glob("ranksweep-*.whl"))
    (packages,) = tmp_path.glob("env/lib/python*/site-packages")
    # In place of a second copy of torch.
    (packages / "torch.pth").write_text(sysconfig.get_path("purelib"))
    assert (packages / "ranksweep/py.typed").exists()
    needed = command(packages, "readelf --dynamic ranksweep/ranksweep").stdout
    assert "libmpi" in needed and "libfmt" not in needed

    bench = code_blocks("python.md", "python", "Sweep over sizes and GPUs")[0]
    (tmp_path / "bench.py").write_text(bench)
    script = ranksweep.using(prefix="env/bin/python", executable=Path("bench.py"))
    rows = script.run("--num-gpu 2,4 --ci --variant torch", QUICK).rows
    assert [(row["world_size"], row["check"]) for row in rows] == [(2, "passed"), (4, "passed")]

    opening, first_recipe = code_blocks("measure.md", "python")[:2]
    (tmp_path / "recipe.py").write_text(opening + first_recipe)
    script.using(executable=Path("recipe.py")).with_env(CXX="no-such-compiler")()
    assert statuses(json.loads((tmp_path / "forward.json").read_text())["results"]) == ["ok"]
    # Without these, a new environment could not call Benchmark.run.
    assert "Requires: cloudpickle, numpy" in command(tmp_path, "env/bin/pip show ranksweep").stdout

    installed = ranksweep.using(executable=tmp_path / "env/bin/ranksweep")
    assert set(statuses(installed.run("--num-gpu 2 --set bytes=4K", QUICK).rows)) == {"ok"}


def test_a_missing_dependency_is_named_with_its_remedy(tmp_path: Path) -> None:
    without = "-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"
    message = command(tmp_path, "cmake -B build -S", ROOT, without, status=1).stderr
    assert "apt install libopenmpi-dev openmpi-bin libcli11-dev" in message
    assert "conda install -c conda-forge openmpi cli11" in message
