"""A prefix that was installed and then moved, and the tutorial followed against it."""

import re
import shutil
from pathlib import Path

import pytest
from projects import EXAMPLE, assert_example_passes, command, follow_tutorial

from harness import BUILD, QUICK, ROOT, Tool
from manual import code_blocks


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    base = tmp_path_factory.mktemp("install")
    command(base, "cmake --install", BUILD, "--prefix", base / "original")
    return (base / "original").rename(base / "moved here")


@pytest.fixture(scope="module")
def example(prefix: Path) -> Path:
    follow_tutorial("Build", prefix.parent, prefix=prefix)
    return prefix.parent / "example"


@pytest.fixture(scope="module")
def old_project(prefix: Path) -> Path:
    """The executable of a user's project that was written against the first release."""
    build = prefix.parent / "old_project"
    source = ROOT / "tests/release/0.1.0/project"
    command(source, "cmake -G Ninja -B", build, [f"-DCMAKE_PREFIX_PATH={prefix}"])
    command(build, "cmake --build .")
    return build / "user_bench"


def test_a_project_of_the_first_release_still_passes(old_project: Path, either: Tool) -> None:
    outcome = either.using(executable=old_project).run("--ci", QUICK)
    passed = ("ok", "passed")
    assert [
        (row["variant"], row["status"], row["check"])
        for row in outcome.rows
        if row["benchmark"] == "sum"
    ] == [
        (either.library, *passed),
        ("two_steps", *passed),
        ("peers", *passed),
        ("never", "skipped", "unchecked"),
        ("shy", "skipped", "unchecked"),
    ]
    others = [row for row in outcome.rows if row["benchmark"] != "sum"]
    assert [(row["status"], row["check"]) for row in others] == [passed] * 5
    assert outcome.row(benchmark="stateful")["metrics"].items() >= {"last": 8, "hooked": 1}.items()
    assert "up to 2 ranks" in outcome.stderr


@pytest.mark.parametrize(
    ("installed", "wanted", "status"),
    [("0.10.0", "0.1", 0), ("1.0.0", "0.1", 0), ("2.3.0", "0.2", 0), ("0.2.0", "0.3", 1)],
)
def test_a_later_version_serves_for_an_earlier_one(
    prefix: Path, tmp_path: Path, installed: str, wanted: str, status: int
) -> None:
    (rule,) = prefix.rglob("ranksweep-config-version.cmake")
    version = command(prefix, "bin/ranksweep --version").stdout.split()[1]
    assert version in rule.read_text()
    (tmp_path / rule.name).write_text(rule.read_text().replace(version, installed))
    (tmp_path / "ranksweep-config.cmake").touch()
    (tmp_path / "find.cmake").write_text(
        f"find_package(ranksweep {wanted} REQUIRED PATHS . NO_DEFAULT_PATH)"
    )
    command(tmp_path, "cmake -P find.cmake", status=status)


def test_what_scripts_run_builds_can_be_installed(prefix: Path) -> None:
    built = command(BUILD, "ninja -t commands runnable").stdout
    archives = [path.name for path in prefix.rglob("*.a")]
    assert "libranksweep_main.a" in archives
    assert [name for name in archives if name not in built] == []


def test_the_moved_executable_runs(prefix: Path, ranksweep: Tool) -> None:
    link = ranksweep.using(executable=prefix / "libexec/ranksweep/nccl-tests/reduce_perf_mpi")
    assert "starting: reduce_perf_mpi" in link("--backend host --dry-run").stdout
    installed = ranksweep.using(executable=prefix / "bin/ranksweep")
    outcome = installed.run("--num-gpu 2 --ci --set bytes=4K --variant one_shot", QUICK)
    assert outcome.row(variant="one_shot")["check"] == "passed"


def test_the_package_names_no_path_of_the_build(prefix: Path) -> None:
    files = list(prefix.rglob("*.cmake"))
    assert "ranksweep-targets.cmake" in [file.name for file in files]
    for file in files:
        for path in (ROOT, BUILD, prefix.with_name("original")):
            assert f"{path}/" not in file.read_text(), file


def test_users_need_mpi_and_fmt_alone(example: Path) -> None:
    cache = (example / "build/CMakeCache.txt").read_text()
    assert re.findall(r"^([^\W_]+)_DIR:PATH", cache, re.MULTILINE) == ["fmt", "ranksweep"]
    dynamic = command(example, "readelf --dynamic build/example_bench").stdout
    needed = re.findall(r"\(NEEDED\).*\[lib(\w+)", dynamic)
    assert "mpi" in needed
    assert not [name for name in needed if name.startswith(("cu", "nv", "nccl", "openblas"))]


def test_each_public_header_compiles_alone_on_the_standard_library(prefix: Path) -> None:
    include = prefix / "include"
    headers = sorted(path.relative_to(include) for path in include.rglob("*.h*"))
    public = {path.relative_to(top) for top in ROOT.glob("*/include") for path in top.rglob("*.h*")}
    assert set(headers) == public and Path("ranksweep/device/peers.h") in public
    for header in headers:
        options = "-std=c++20 -Wall -Wextra -Werror -fsyntax-only -x c++ /dev/null -include"
        tree = command(include, "c++ -I. -MD -MF /dev/stdout", options, header).stdout
        names = {part.lower() for path in tree.split() for part in Path(path).parts}
        foreign = r"(open)?mpi\b|cuda|nccl|nvrtc|cupti|cli\b|fmt\b|nlohmann|boost\b|xxhash"
        assert header.name in names
        assert not [name for name in names if re.match(foreign, name)], header


def test_the_example_passes_its_check(example: Path, either: Tool) -> None:
    assert_example_passes(either.using(executable=example / "build/example_bench"))


def test_the_tutorial_runs_as_written(example: Path, ranksweep: Tool) -> None:
    without_gpus = ranksweep.with_env(CUDA_VISIBLE_DEVICES="").env
    first = follow_tutorial("Run", example, without_gpus)
    assert "peers" in first.stdout
    edited = follow_tutorial("Edit the kernel", example, without_gpus, status=1)
    assert "wrong elements" in edited.stdout


def test_the_tutorial_shows_the_code_of_the_example() -> None:
    files = [*EXAMPLE.glob("*.*"), *EXAMPLE.glob("kernels/*"), *EXAMPLE.glob("native/*")]
    sources = [path.read_text() for path in files]
    shown = code_blocks("tutorial.md", "cpp") + code_blocks("tutorial.md", "cmake")
    for block in shown:
        assert any(block in source for source in sources), block
    lines = (EXAMPLE / "example.cpp").read_text().splitlines()
    assert len(lines) <= 50
    assert set(filter(None, lines)) <= set("".join(shown).splitlines())


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")
def test_a_kernel_built_by_nvcc_links(prefix: Path, ranksweep: Tool) -> None:
    """The real CUDA runtime cannot run on the simulated GPU, so this only starts on host."""
    project = shutil.copytree(prefix / "share/ranksweep/example", ranksweep.directory / "example")
    follow_tutorial("Kernels built by nvcc", project, prefix=prefix)
    native = ranksweep.using(executable=project / "build-native/native_bench")
    assert ".nv_fatbin" in command(project, "readelf --sections --wide", native.executable).stdout
    row = native.run("--ci", status=2).row(benchmark="square")
    assert (row["status"], row["message"]) == ("skipped", "this kernel needs a GPU")


def test_a_program_may_have_its_own_main_and_use_mpi(prefix: Path, ranksweep: Tool) -> None:
    project = ranksweep.directory
    uses_mpi = "#include <mpi.h>\nint reach(MPI_Comm all) { return MPI_Barrier(all); }\n"
    (project / "main.cpp").write_text(uses_mpi + code_blocks("api.md", "cpp", "Your own main")[0])
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\n"
        "project(own LANGUAGES CXX)\n"
        "find_package(ranksweep REQUIRED)\n"
        "ranksweep_add_benchmark(own SOURCES main.cpp)\n"
    )
    command(project, "cmake -B build -G Ninja", [f"-DCMAKE_PREFIX_PATH={prefix}"])
    command(project, "cmake --build build")
    # Only that main asks for a benchmark of this name.
    refused = ranksweep.using(executable=project / "build/own").run(status=2)
    assert "unknown benchmark 'average'" in refused.stderr
