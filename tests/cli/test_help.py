"""--help, its examples, and completion in real shells."""

import os
import pty
import re
import shlex
import shutil
import subprocess
from contextlib import suppress

import pytest

from documents import LOGS, around, measured, save
from harness import QUICK, RANKSWEEP, TEST_BENCHMARKS, Tool

SMALL = f"--backend host --set bytes=4K {QUICK}"
# What makes an example quick. A flag that the example has too would hide a fault in it.
SHORTER = {
    "run": "--dry-run",
    "tune": f"{SMALL} --variant mpi --launches 1",
    "ab": f"{SMALL} --variant one_shot",
    "precompile": "--variant library",
    "all_reduce_perf": "--backend host --dry-run",
}


def commands(tool: Tool) -> list[str]:
    return re.findall(r"^  (\w+)  ", tool("--help").stdout.split("Subcommands:")[1], re.MULTILINE)


def examples(tool: Tool, command: str) -> list[str]:
    _, lines = re.split("\nExamples?:\n", tool(command, "--help").stdout)
    return [line.strip() for line in lines.strip().splitlines()]


def test_each_help_ends_with_an_example_that_runs(simulated: Tool) -> None:
    folder = simulated.directory
    for name in ("before.json", "after.json"):
        save(simulated, name, [measured(around(10))])
    shutil.copy(LOGS / "current.log", folder / "all_reduce.log")
    for name in ("logs", "edited"):
        (folder / name).mkdir()
    shutil.copy(LOGS / "current.log", folder / "logs")
    (folder / "edited/one_shot.cpp").write_text('#include "one_shot.cu"\n// edited\n')
    shell = simulated.using(executable=shutil.which("bash")).with_env(
        PATH=f"{RANKSWEEP.parent}:{os.environ['PATH']}"
    )
    for command in ("", *commands(simulated), "all_reduce_perf"):
        for line in examples(simulated, command):
            extra = SHORTER.get(line.split()[1], "")
            once = line.replace(" -- ", " --launches 1 -- ")
            outcome = shell(["-c", f"{once} {extra}"], status=None)
            if "hosts.txt" in line:
                assert "cannot read hosts.txt" in outcome.stderr
            elif command in ("ab", "diagnose"):
                # Their status is a verdict.
                assert outcome.stdout and "ranksweep:" not in outcome.stderr, line
            else:
                assert outcome.status == 0, (line, outcome.stderr)


def test_help_fits_a_narrow_terminal(ranksweep: Tool) -> None:
    narrow = ranksweep.with_env(COLUMNS=80)
    for command in ("", *commands(narrow), "all_reduce_perf"):
        assert max(narrow(command, "--help").stdout.splitlines(), key=len)[80:] == "", command


def test_a_flag_of_another_command_is_refused_as_such(ranksweep: Tool) -> None:
    assert "--algorithm" not in ranksweep("precompile --help").stdout
    refusal = ranksweep("precompile --algorithm ring", status=2).stderr
    assert "--algorithm; precompile does not take it, unlike run, tune" in refusal
    assert "valid: bash, zsh" in ranksweep("--completion fish", status=2).stderr
    assert "--completion" in ranksweep("--completion bash list", status=2).stderr


SHELLS = {
    "bash": ("bash --norc --noprofile", "source ./script"),
    "zsh": ("zsh -f", "autoload compinit; compinit -uD; source ./script"),
    "zsh from fpath": ("zsh -f", "fpath+=($PWD/functions); autoload compinit; compinit -uD"),
}


def completed(tool: Tool, shell: str, typed: list[str]) -> list[str]:
    """Types each line into an interactive shell, and returns the words that the program gets."""
    start, load = SHELLS[shell]
    if not shutil.which(start.split()[0]):
        pytest.skip(f"needs {shell}; run scripts/setup --test")
    folder, name = tool.directory, tool.executable.name
    script = tool("--completion", start.split()[0]).stdout
    (folder / "functions").mkdir()
    for path in ("script", f"functions/_{name}"):
        (folder / path).write_text(script)
    lines = [load, f'{name}() {{ echo "$*" >>got; }}', *(f"{name} {t}" for t in typed), "exit\n"]
    keyboard, terminal = pty.openpty()
    env = tool.env | {"TERM": "dumb", "HOME": str(folder), "INPUTRC": os.devnull}
    command = ["timeout", "60", "setsid", "--ctty", "--wait", *shlex.split(start)]
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(command, cwd=folder, env=env, **streams):
        os.close(terminal)
        os.write(keyboard, "\n".join(lines).encode())
        # Reading fails once the shell has ended.
        with suppress(OSError):
            while os.read(keyboard, 4096):
                pass
    os.close(keyboard)
    return [line.rstrip("/") for line in (folder / "got").read_text().splitlines()]


COMPLETIONS = {
    "prec\t": "precompile",
    "--comp\tz\t": "--completion zsh",
    "run all_g\t--mo\tea\t": "run all_gather --mode eager",
    "run --cache=w\t": "run --cache=warm",
    "run --ci hyper\t": "run --ci hypercube",
    "run --variant mpi,two\t": "run --variant mpi,two_shot",
    "run --set dty\tbf16": "run --set dtype=bf16",
    "run --seed my\t": "run --seed my",
    "run --json my\\ r\t": "run --json my results.json",
    "run --kernel-dir new=my\t": "run --kernel-dir new=my_kernels",
    "tune --export nc\tmy\\ r\t": "tune --export nccl-plugin=my results.json",
    "tune --no-c\t": "tune --no-c",
    "cache cl\t": "cache clear",
    "compare my\\ r\t--format m\t": "compare my results.json --format markdown",
    "compare --format c\t": "compare --format c",
    "report --format c\t": "report --format csv",
    "diagnose --all\t--format m\t": "diagnose --all-pairs --format markdown",
    "ab --lab\ta,b -- all_g\t--see\t": "ab --labels a,b -- all_gather --seed",
    "all_g\t--minb\t": "all_gather_perf --minbytes",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(ranksweep: Tool, shell: str) -> None:
    (ranksweep.directory / "my results.json").touch()
    (ranksweep.directory / "my_kernels").mkdir()
    assert completed(ranksweep, shell, list(COMPLETIONS)) == list(COMPLETIONS.values())


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_users_executable_has_its_own_name_and_benchmarks(ranksweep: Tool, shell: str) -> None:
    tool = ranksweep.using(executable=TEST_BENCHMARKS)
    assert completed(tool, shell, ["ru\thook\t"]) == ["run hooked"]
    assert examples(tool, "run")[0].startswith("test_benchmarks run --")
