"""Runs the real executables as a user would."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RANKSWEEP_BUILD", ROOT / "build")).resolve()
RANKSWEEP = BUILD / "bin/ranksweep"
TEST_BENCHMARKS = BUILD / "tests/test_benchmarks"
SIMULATOR = BUILD / "sim"

# For sweeps whose times do not matter.
QUICK = "--samples 2 --batch 2"

Row = dict[str, Any]


def least_nccl(row: Row) -> tuple[int, int] | None:
    if row["variant"] == "nccl_symmetric":
        return 2, 27
    is_fp8 = row["params"].get("dtype", "").startswith("fp8")
    return (2, 24) if is_fp8 and row["backend"] == "cuda" else None


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    document: dict[str, Any] = field(default_factory=dict)

    @property
    def rows(self) -> list[Row]:
        return self.document["results"]

    @property
    def supported_rows(self) -> list[Row]:
        """Without those that the NCCL in use is too old for, which must be skipped as such.

        On real GPUs, it also leaves out the windows of ranks that cannot have symmetric kernels.
        """
        version = self.document["environment"]["versions"].get("nccl", "")
        supported = []
        is_real = "--share-gpus" in self.document["environment"]["command"]
        for row in self.rows:
            if is_real and row["message"].endswith("only if --variant names it"):
                continue
            needed = least_nccl(row)
            if needed is None or tuple(map(int, version.split("."))) >= needed:
                supported.append(row)
                continue
            # One rank has no call in place, whatever the version.
            is_idle = row["world_size"] == 1 and row["params"].get("placement") == "in_place"
            reason = f"NCCL {needed[0]}.{needed[1]}; this is {version}"
            assert row["status"] == "skipped" and (reason in row["message"] or is_idle), row
        return supported

    def row(self, **wanted: Any) -> Row:
        """The one row whose fields or parameters have the given values."""
        (row,) = [r for r in self.rows if wanted.items() <= {**r, **r["params"]}.items()]
        return row


def words(args: tuple[str | Path | list[str], ...]) -> list[str]:
    """Text is split as a shell would split it; paths and lists are taken as they are."""
    result: list[str] = []
    for arg in args:
        if isinstance(arg, str):
            result += shlex.split(arg)
        else:
            result += arg if isinstance(arg, list) else [str(arg)]
    return result


def warning_codes(row: Row) -> set[str]:
    return {warning["code"] for warning in row["warnings"]}


def warning_text(row: Row, code: str) -> str:
    """Empty if the row has no such warning."""
    return "".join(each["message"] for each in row["warnings"] if each["code"] == code)


@dataclass(frozen=True)
class Tool:
    """An executable, with the directory, variables and back end that it runs with."""

    directory: Path
    env: dict[str, str]
    executable: Path = RANKSWEEP
    backend: str = "host"
    run_options: str = ""
    # What starts it, such as mpirun.
    prefix: str = ""

    @property
    def library(self) -> str:
        return "nccl" if self.backend == "cuda" else "mpi"

    @property
    def libraries(self) -> list[str]:
        """The library's default variants of all_reduce, all_gather and reduce_scatter."""
        return ["nccl", "nccl_symmetric"] if self.backend == "cuda" else ["mpi"]

    def using(self, **changes: Any) -> "Tool":
        return replace(self, **changes)

    def with_env(self, **variables: object) -> "Tool":
        return self.using(env=self.env | {name: str(value) for name, value in variables.items()})

    def start(self, *args: str | Path | list[str], **options: Any) -> subprocess.Popen[str]:
        command = words((self.prefix, self.executable, *args))
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            command, cwd=self.directory, env=self.env, errors="replace", **(streams | options)
        )

    def __call__(self, *args: str | Path | list[str], status: int | None = 0) -> Outcome:
        """Runs a command line to its end and asserts its exit status, unless that is None."""
        return finish(self.start(*args), status)

    @property
    def result_file(self) -> Path:
        return self.directory / "result.json"

    def run_words(self, *args: str | Path | list[str]) -> list[str]:
        fixed = f"--backend {self.backend} {self.run_options} --json"
        return words(("run", *args, fixed, self.result_file))

    def run(self, *args: str | Path | list[str], status: int | None = 0) -> Outcome:
        """`run ARGS`, with its result file read back."""
        outcome = self(self.run_words(*args), status=status)
        if self.result_file.exists():
            outcome.document = json.loads(self.result_file.read_text())
        return outcome


def finish(process: subprocess.Popen[str], status: int | None = 0) -> Outcome:
    try:
        stdout, stderr = process.communicate(timeout=300)
    finally:
        process.kill()
    assert status in (None, process.returncode), f"status {process.returncode}\n{stdout}{stderr}"
    return Outcome(process.returncode, stdout, stderr)
