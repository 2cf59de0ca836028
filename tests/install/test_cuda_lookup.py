"""Finding CUDA and NCCL: the headers in made-up folders, and the libraries at run time."""

import os
import shutil
from pathlib import Path

import pytest
from projects import command

from harness import BUILD, QUICK, ROOT, SIMULATOR, Tool

OTHERS = "nvrtc.h cupti.h nvtx3/nvToolsExt.h crt/host_defines.h nv/target"
WHEELS_12 = {
    "cuda_runtime": "cuda.h",
    "cuda_nvrtc": "nvrtc.h",
    "cuda_cupti": "cupti.h",
    "nvtx": "nvtx3/nvToolsExt.h",
    "cuda_nvcc": "crt/host_defines.h",
    "cuda_cccl": "nv/target",
    "nccl": "nccl.h",
}


def lay_out(root: Path, version: int, headers_by_folder: dict[str, str]) -> Path:
    for folder, headers in headers_by_folder.items():
        for header in headers.split():
            path = root / folder / "include" / header
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"#define CUDA_VERSION {version}\n")
            if header == "cuda.h":
                path.with_name("cuda_fp16.h").write_text("#include <nv/target>\n")
    return root


def look_up(base: Path, processor: str = "x86_64", **variables: Path) -> dict[str, str]:
    """What cmake/cuda_headers.cmake finds below `base`, with paths relative to that."""
    names = ("MISSING_HEADERS", "CUDA_MAJOR", "TOOLKIT_ROOT", "CUDA_INCLUDE_DIRS")
    (base / "find.cmake").write_text(
        f"""cmake_minimum_required(VERSION 3.22)
        set(CMAKE_SYSTEM_PROCESSOR {processor})
        set(CMAKE_FIND_ROOT_PATH "{base}")
        set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
        include("{ROOT}/cmake/cuda_headers.cmake")
        """
        + "".join(f'message("${{RANKSWEEP_{name}}}")\n' for name in names)
    )
    settings = [f"{name}={value}" for name, value in variables.items()]
    clean = ["env", "-i", f"PATH={os.environ['PATH']}", *settings]
    lines = command(base, clean, "cmake -P find.cmake").stderr.replace(f"{base}/", "").splitlines()
    return dict(zip(names, lines, strict=True))


@pytest.mark.parametrize("variable", ["CUDA_HOME", "PYTHONPATH"])
def test_cuda_12_has_a_wheel_for_each_part(tmp_path: Path, variable: str) -> None:
    wheels = lay_out(tmp_path / "nvidia", 12010, WHEELS_12)
    (wheels / "__init__.py").touch()
    found = look_up(tmp_path, **{variable: wheels if variable == "CUDA_HOME" else tmp_path})
    assert list(found.values())[:3] == ["", "12", "nvidia"]
    assert set(found["CUDA_INCLUDE_DIRS"].split(";")) == {f"nvidia/{p}/include" for p in WHEELS_12}


@pytest.mark.parametrize("home", ["nvidia", "nvidia/cu13"])
def test_cuda_13_has_nccl_beside_it(tmp_path: Path, home: str) -> None:
    lay_out(tmp_path / "nvidia", 13000, {"cu13": f"cuda.h {OTHERS}", "nccl": "nccl.h"})
    found = look_up(tmp_path, CUDA_HOME=tmp_path / home)
    assert list(found.values()) == ["", "13", "nvidia", "nvidia/nccl/include;nvidia/cu13/include"]


def test_what_one_major_lacks_is_not_taken_from_the_other(tmp_path: Path) -> None:
    wheels = lay_out(tmp_path / "nvidia", 12010, WHEELS_12)
    lay_out(wheels, 13000, {"cu13": "cuda.h nvrtc.h cupti.h nvtx3/nvToolsExt.h"})
    assert look_up(tmp_path, CUDA_HOME=wheels)["MISSING_HEADERS"] == "crt/host_defines.h;nv/target"
    assert look_up(tmp_path, CUDA_HOME=wheels / "cuda_runtime")["CUDA_MAJOR"] == "12"


def test_conda_on_an_arm_server(tmp_path: Path) -> None:
    layout = {"targets/sbsa-linux": f"cuda.h {OTHERS}", ".": "nccl.h"}
    found = look_up(tmp_path, "aarch64", CONDA_PREFIX=lay_out(tmp_path / "env", 13000, layout))
    assert found["MISSING_HEADERS"] == ""
    assert found["CUDA_INCLUDE_DIRS"] == "env/include;env/targets/sbsa-linux/include"


def test_the_header_under_nccl_home_comes_before_the_toolkit_s(tmp_path: Path) -> None:
    lay_out(tmp_path, 13000, {"cuda": f"cuda.h nccl.h {OTHERS}", "own": "nccl.h"})
    found = look_up(tmp_path, CUDA_HOME=tmp_path / "cuda", NCCL_HOME=tmp_path / "own")
    assert found["CUDA_INCLUDE_DIRS"] == "own/include;cuda/include"


def test_cuda_11_is_refused(tmp_path: Path) -> None:
    lay_out(tmp_path, 11080, {"cuda": f"cuda.h nccl.h {OTHERS}"})
    assert "CUDA 12 or later" in look_up(tmp_path, CUDA_HOME=tmp_path / "cuda")["MISSING_HEADERS"]


def test_nccl_home_wins_over_the_loader_or_is_refused(simulated: Tool) -> None:
    home = simulated.directory / "own"
    (home / "lib").mkdir(parents=True)
    tool = simulated.with_env(NCCL_HOME=home)
    assert f"NCCL_HOME is {home}, which has no" in tool.run("--ci", status=2).stderr
    assert "NCCL_HOME is" in simulated.run(f"--env NCCL_HOME={home} --dry-run", status=2).stderr
    shutil.copy(SIMULATOR / "libnccl.so.2", home / "lib")
    assert f"{home}/lib/libnccl.so.2" in tool("doctor").stdout


def test_doctor_finds_an_nccl_that_the_driver_cannot_run(simulated: Tool) -> None:
    report = simulated.with_env(RANKSWEEP_SIM_NCCL_NEEDS_NEWER_DRIVER=1)("doctor").stdout
    assert "cannot make a communicator" in report and "driver version is insufficient" in report
    assert "cuda is not ready" in report


def test_cublas_of_another_major_is_left_alone(simulated: Tool) -> None:
    """All but cuBLAS come from the loader's path, and that from a wheel's folder."""
    (own,) = SIMULATOR.glob("libcublas.so.*")
    loader = shutil.copytree(SIMULATOR, simulated.directory / "loader")
    wheel = simulated.directory / "nvidia/cublas/lib"
    wheel.mkdir(parents=True)
    (loader / own.name).rename(wheel / own.name)
    # The loader gives up here, and so never comes to a real one.
    (loader / own.name).touch()
    for other in {"libcublas.so.12", "libcublas.so.13"} - {own.name}:
        shutil.copy(SIMULATOR / "libnvidia-ml.so.1", loader / other)
    tool = simulated.with_env(LD_LIBRARY_PATH=loader, CUDA_HOME=wheel.parents[1])
    assert {row["check"] for row in tool.run("gemm --ci", QUICK).rows} == {"passed"}


def test_a_kernel_gets_the_toolkit_s_headers_though_nvrtc_lies_apart(simulated: Tool) -> None:
    cache = (BUILD / "CMakeCache.txt").read_text()
    nvrtc = Path(cache.split("RANKSWEEP_NVRTC_LIBRARY:FILEPATH=")[1].splitlines()[0]).resolve()
    apart = simulated.directory / "apart/lib"
    apart.mkdir(parents=True)
    shutil.copy(nvrtc, apart / ".".join(nvrtc.name.split(".")[:3]))
    for builtins in nvrtc.parent.glob("libnvrtc-builtins.so.*"):
        (apart / builtins.name).symlink_to(builtins)
    source = (ROOT / "benchmarks/kernels/spin.cu").read_text()
    (simulated.directory / "spin.cu").write_text(f"#include <cuda_bf16.h>\n{source}")
    tool = simulated.with_env(LD_LIBRARY_PATH=apart, CUDA_HOME="")
    tool("precompile spin --backend cuda --arch sm_90 --kernel-dir .")
    shutil.rmtree(apart)
