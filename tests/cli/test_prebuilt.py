"""Kernels that come as a cubin or as PTX."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import QUICK, ROOT, TEST_BENCHMARKS, Outcome, Tool

SOURCE = """
extern "C" __global__ void twice(float* out, const float* in, size_t count) {
  if (threadIdx.x < count) out[threadIdx.x] = 2 * in[threadIdx.x];
}
__global__ void mangled() {}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    folder = tmp_path_factory.mktemp("prebuilt")
    (folder / "twice.cu").write_text(SOURCE)
    # The simulator runs the PTX that -lineinfo leaves in a cubin.
    for command in (
        "nvcc -ptx -arch=compute_80 twice.cu",
        "nvcc -cubin -lineinfo -arch=sm_90 twice.ptx -o twice.cubin",
        "nvcc -cubin -lineinfo -arch=sm_80 twice.ptx -o older.cubin",
    ):
        subprocess.run(command.split(), cwd=folder, check=True)
    return folder


@pytest.fixture
def tool(simulated: Tool, built: Path) -> Tool:
    shutil.copytree(built, simulated.directory / "built")
    return simulated.using(executable=TEST_BENCHMARKS)


def run(tool: Tool, *files: object, options: str = "", status: int = 0) -> Outcome:
    axis = ["--set", f"file={','.join(map(str, files))}"]
    return tool.run("prebuilt --kernel-dir built", axis, options, QUICK, status=status)


def verdicts(outcome: Outcome) -> list[tuple[str, str]]:
    return [(row["status"], row["check"]) for row in outcome.rows]


def cached_starts(tool: Tool) -> set[bytes]:
    return {path.read_bytes()[:4] for path in (tool.directory / "cache/kernels").iterdir()}


def test_they_pass_their_check_and_an_edit_is_noticed(tool: Tool, built: Path) -> None:
    ptx = tool.directory / "built/twice.ptx"
    text = ptx.read_text()
    ptx.with_stem("hopper").write_text(text.replace("sm_80", "sm_90a"))
    ptx.with_stem("saved").write_text(text + "\0", encoding="utf-8-sig", newline="\r\n")
    files = ("twice.ptx", "twice.cubin", "hopper.ptx", "saved.ptx", built / "twice.cubin")
    assert verdicts(run(tool, *files, options="--cache-dir cache")) == [("ok", "passed")] * 5
    assert cached_starts(tool) == {b"\x7fELF"}

    assert "add.f32" in text
    ptx.write_text(text.replace("add.f32", "sub.f32"))
    edited = run(tool, *files[:2], options="--cache-dir cache", status=1)
    assert [row["status"] for row in edited.rows] == ["wrong", "ok"]
    assert edited.document["kernel_cache"]["compiled"] == 1


def test_without_ptxas_the_driver_gets_the_ptx(tool: Tool, built: Path) -> None:
    path = [folder for folder in tool.env["PATH"].split(":") if not Path(folder, "ptxas").exists()]
    if shutil.which("mpirun", path=":".join(path)) is None:
        pytest.skip("ptxas lies beside mpirun")
    tool = tool.with_env(CUDA_HOME=tool.directory, PATH=":".join(path))
    outcome = tool.run(f"prebuilt --set file={built}/twice.ptx --cache-dir cache", QUICK)
    assert verdicts(outcome) == [("ok", "passed")]
    assert (built / "twice.ptx").read_bytes()[:4] in cached_starts(tool)


def test_a_bad_file_costs_one_row_and_says_why(tool: Tool) -> None:
    folder = tool.directory / "built"
    cubin, ptx = (folder / "twice.cubin").read_bytes(), (folder / "twice.ptx").read_bytes()
    faults = {
        "older.cubin": (None, "the cubin is for sm_80; build it with -arch=sm_90"),
        "absent.ptx": (None, "there is no kernel source absent.ptx"),
        "short.cubin": (cubin[:-1], "cut short"),
        "stub.cubin": (cubin[:20], "cut short"),
        "empty.cubin": (b"", "not a cubin"),
        "text.cubin": (ptx, "not a cubin"),
        "binary.ptx": (cubin, "not PTX"),
        "newer.ptx": (ptx.replace(b"sm_80", b"sm_100"), ".target is higher"),
        "typo.ptx": (ptx.replace(b"add.f32", b"sum.f32"), "typo.ptx, line "),
    }
    for name, (content, _) in faults.items():
        if content is not None:
            (folder / name).write_bytes(content)
    outcome = run(tool, "twice.cubin", *faults, status=1)
    assert [row["status"] for row in outcome.rows] == ["ok"] + ["failed"] * len(faults)
    for name, (_, reason) in faults.items():
        assert reason in outcome.row(file=name)["message"]


def test_a_missing_entry_and_defines_are_refused(tool: Tool) -> None:
    options = "--set entry=twice,mangled --set define=false,true"
    outcome = run(tool, "twice.ptx", "twice.cubin", options=options, status=1)
    for file in ("twice.ptx", "twice.cubin"):
        assert outcome.row(file=file, entry="twice", define=False)["status"] == "ok"
        missing = outcome.row(file=file, entry="mangled", define=False)["message"]
        assert "no kernel 'mangled'" in missing and "_Z7mangledv" in missing
        assert "defines cannot" in outcome.row(file=file, entry="twice", define=True)["message"]


def test_on_host_the_row_is_skipped(ranksweep: Tool, built: Path) -> None:
    tool = ranksweep.using(executable=TEST_BENCHMARKS)
    (row,) = tool.run(f"prebuilt --set file={built}/twice.ptx", status=2).rows
    assert row["status"] == "skipped"
    assert row["message"] == f"there is no {built}/twice.ptx.cpp for the host back end"


def test_embedding_keeps_every_byte(tmp_path: Path) -> None:
    content = bytes(range(256)) + b'\0a;\r\n)"??/\\'
    (tmp_path / "any.cubin").write_bytes(content)
    (tmp_path / "empty.h").touch()
    (tmp_path / "main.cpp").write_text(
        '#include "embedded.cpp"\n#include <cstdio>\nint main() {}\n'
        "bool ranksweep::detail::embed_kernel_source(std::string_view, std::string_view text) {\n"
        "  return std::fwrite(text.data(), 1, text.size(), stdout);\n}\n"
    )
    files = f"-DFILES={tmp_path}/any.cubin;{tmp_path}/empty.h"
    includes = [f"-I{folder}" for folder in ROOT.glob("*/include")]
    for command in (
        ["cmake", "-DOUTPUT=embedded.cpp", files, "-P", ROOT / "cmake/embed_kernels.cmake"],
        ["c++", "-std=c++20", *includes, "main.cpp"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out") == content
