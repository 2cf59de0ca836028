"""What ranksweep_add_benchmark makes of its arguments. No compiler is needed for that."""

from pathlib import Path

import pytest
from projects import command

from harness import ROOT


def configure(project: Path, calls: str, status: int) -> str:
    for name in ("bench.cpp", "a/sum.cu", "b/sum.cu"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(f"// The text of {name}; \\ ${{unexpanded}}\n")
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\n"
        "project(user LANGUAGES NONE)\n"
        f'include("{ROOT}/cmake/add_benchmark.cmake")\n{calls}\n'
    )
    # CMake wraps its messages.
    return " ".join(command(project, "cmake -B build -G Ninja", status=status).stderr.split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "there are no SOURCES"),
        ("SOURCES KERNELS a/sum.cu", "there are no SOURCES"),
        ("bench.cpp", "unexpected argument 'bench.cpp'"),
        ("SOURCES absent.cpp", "the source 'absent.cpp' does not exist"),
        ("SOURCES bench.cpp KERNEL a/sum.cu", "the source 'KERNEL' does not exist"),
        ("SOURCES bench.cpp KERNELS absent.cu", "the kernel 'absent.cu' does not exist"),
        ("SOURCES bench.cpp KERNELS a", "the kernel 'a' is a directory"),
        ("SOURCES bench.cpp KERNELS a/sum.cu b/sum.cu", "two kernels are named 'sum.cu'"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(tmp_path: Path, arguments: str, cause: str) -> None:
    message = configure(tmp_path, f"ranksweep_add_benchmark(mine {arguments})", status=1)
    assert f"ranksweep_add_benchmark(mine): {cause}" in message


def test_kernels_may_be_repeated_or_generated_and_edits_are_noticed(tmp_path: Path) -> None:
    calls = """
        enable_language(CXX)
        add_library(ranksweep::ranksweep INTERFACE IMPORTED)
        set(made ${PROJECT_BINARY_DIR}/made.cu)
        add_custom_command(OUTPUT ${made} COMMAND cp ${PROJECT_SOURCE_DIR}/b/sum.cu ${made})
        ranksweep_add_benchmark(mine SOURCES bench.cpp KERNELS a/sum.cu b/../a/sum.cu ${made})
    """
    configure(tmp_path, calls, status=0)
    embedded = tmp_path / "build/mine_kernels.cpp"
    command(tmp_path, "ninja -C build", embedded.name)
    for name in ("a/sum.cu", "b/sum.cu"):
        escaped = "".join(f"\\x{byte:02x}" for byte in (tmp_path / name).read_bytes())
        assert embedded.read_text().count(escaped) == 1
    inputs = command(tmp_path, "ninja -C build -t query", embedded.name).stdout
    assert str(tmp_path / "a/sum.cu") in inputs
