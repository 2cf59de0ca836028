"""The example with ranksweep as a part of its own build, cloned from a git URL."""

import json
import os
import shutil
from pathlib import Path

from projects import EXAMPLE, assert_example_passes, command, publish_working_tree

from harness import Tool
from manual import code_blocks

CMAKE_DEFAULTS = {"CMAKE_BUILD_TYPE:STRING=", "CMAKE_CXX_FLAGS_RELEASE:STRING=-O3 -DNDEBUG"}


def write_project(project: Path) -> None:
    shutil.copytree(EXAMPLE, project, ignore=shutil.ignore_patterns("build*"))
    lists = project / "CMakeLists.txt"
    (fetch,) = code_blocks("installing.md", "cmake", "FetchContent")
    before, after = lists.read_text().split("find_package(ranksweep 0.1 REQUIRED)\n")
    lists.write_text(before + fetch + after)


def assert_only_the_library_is_added(build: Path) -> None:
    entries = json.loads((build / "compile_commands.json").read_text())
    own = [entry for entry in entries if "example_bench.dir" in entry["command"]]
    folders = {
        Path(entry["file"]).relative_to(build / "_deps").parts[1]
        for entry in entries
        if entry not in own
    }
    assert folders == {"core", "kernels", "collectives", "worker", "analysis", "launcher"}
    assert len(own) == 2
    for entry in entries:
        flags = entry["command"].split()
        assert ("-O2" in flags) == ("-Wall" in flags) == (entry not in own), entry["command"]
    assert set((build / "CMakeCache.txt").read_text().splitlines()) >= CMAKE_DEFAULTS
    command(build, "cmake --install . --prefix nothing")
    assert not (build / "nothing").exists()


def test_the_example_builds_through_fetch_content(tmp_path: Path, ranksweep: Tool) -> None:
    url = publish_working_tree(tmp_path / "published")
    project = tmp_path / "example"
    write_project(project)
    options = [
        f"-DRANKSWEEP_URL={url}",
        "-DCMAKE_BUILD_TYPE=",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    ]
    command(project, "cmake -B build -G Ninja -DRANKSWEEP_CUDA=OFF -DRANKSWEEP_WERROR=ON", options)
    assert_only_the_library_is_added(project / "build")

    # A build type without flags, in few batches, compiles fastest.
    command(project, "cmake -B build -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD_BATCH_SIZE=0")
    command(project, f"cmake --build build --parallel {len(os.sched_getaffinity(0))}")
    host_only = ranksweep.using(executable=project / "build/example_bench")
    assert_example_passes(host_only)
    refused = host_only("run --backend cuda", status=2)
    assert "this build has no CUDA back end" in refused.stderr
