"""The one rule for outputs: whatever file a command is told to write, no content is lost."""

import itertools
import json
import random
import shutil
from pathlib import Path

import pytest

from documents import LOGS, measured, save
from faults import FAULTY
from harness import RANKSWEEP, ROOT, Tool
from pair_logs import saved_as, table

ONE_ROW = f"{FAULTY} --variant before --backend host"
RELEASE = ROOT / "tests/release/0.2.0"
INPUTS = {
    "import": ["logs/0.log", "logs/deep/1.log", "one.log"],
    "report": ["logs/0.log", "logs/deep/1.log", "a.json"],
    "diagnose": ["logs/0.log", "logs/deep/1.log", "one.log"],
    "compare": ["a.json", "b.json"],
    "export": ["tuning.json"],
    "run": ["hosts"],
    "tune": ["hosts"],
    "ab": ["hosts"],
}
COMMANDS = {
    "import": "import logs one.log --json {}",
    "report": "report logs a.json --html {}",
    "diagnose": "diagnose logs one.log --json {} --html {}",
    "compare": "compare a.json b.json --json {} --html {}",
    "export": "report tuning.json --export python={} --html {}",
    "run": f"run {ONE_ROW} --hostfile hosts --json {{}}",
    "tune": f"tune {ONE_ROW} --launches 1 --hostfile hosts --json {{}} --export cpp={{}}",
    "ab": f"ab --launches 1 --json {{}} --html {{}} --new '--seed 1' -- {ONE_ROW} --hostfile hosts",
}
FOREIGN = ["notes.txt", "page.html", "theirs.json", "sweep.json", "live.json", "other_tuning.json"]


def lay_out(tool: Tool) -> None:
    for name, hosts in [
        ("logs/0.log", "n1 n2"),
        ("logs/deep/1.log", "n2 n3"),
        ("one.log", "n1 n3"),
    ]:
        saved_as(tool, name, table(hosts))
    for name, time in [("a.json", 1), ("b.json", 1.01), ("sweep.json", 3)]:
        save(tool, name, [measured([time])])
    saved_as(tool, "hosts", "localhost slots=2\n")
    saved_as(tool, "notes.txt", "my notes\n")
    saved_as(tool, "page.html", "<!DOCTYPE html><title>mine</title>\n")
    tuning = (RELEASE / "tunings/planted.json").read_text()
    saved_as(tool, "tuning.json", tuning)
    saved_as(tool, "other_tuning.json", tuning + "\n")
    shutil.copy(LOGS / "nccl_v3.json", tool.directory / "theirs.json")
    shutil.copy(RELEASE / "diagnoses/live.json", tool.directory)


def contents(tool: Tool) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in tool.directory.rglob("*") if path.is_file()}


def spelt(tool: Tool, name: str, draw: random.Random) -> str:
    """One of the names that a file goes by."""
    path = tool.directory / name
    link = tool.directory / f"link{draw.getrandbits(32)}"
    way = draw.choice(["plain", "dot", "absolute", "detour", "symbolic", "hard"])
    if way == "symbolic":
        link.symlink_to(name)
    elif way == "hard" and path.exists():
        link.hardlink_to(path)
    else:
        return {"dot": f"./{name}", "absolute": str(path), "detour": f"logs/../{name}"}.get(
            way, name
        )
    return link.name


@pytest.mark.parametrize("kind", COMMANDS)
def test_no_command_loses_a_file(faulty: Tool, kind: str) -> None:
    draw = random.Random(kind)
    command = COMMANDS[kind]
    places = command.count("{}")
    starts_ranks = "--hostfile" in command
    foreign = draw.sample(FOREIGN, 2) if starts_ranks else FOREIGN
    trials = itertools.product(INPUTS[kind] + foreign, range(places))
    for number, (name, place) in enumerate(trials):
        tool = faulty.using(directory=faulty.directory / str(number))
        tool.directory.mkdir()
        lay_out(tool)
        outputs = [f"new{i}" for i in range(places)]
        outputs[place] = spelt(tool, name, draw)
        before = contents(tool)
        outcome = tool(command.format(*outputs), status=None)
        after = contents(tool)
        if name in INPUTS[kind]:
            assert outcome.status == 2 and "also reads" in outcome.stderr, (outputs, outcome)
            assert after == before
            continue
        backup = f"{outputs[place]}.1"
        assert outcome.status != 2 and f"is kept as {backup}" in outcome.stderr, (outputs, outcome)
        assert after[tool.directory.joinpath(backup).resolve()] == before[tool.directory / name]
        assert set(before.values()) <= set(after.values())


@pytest.mark.parametrize("kind", [kind for kind in COMMANDS if COMMANDS[kind].count("{}") == 2])
def test_two_outputs_cannot_be_one_file(faulty: Tool, kind: str) -> None:
    draw = random.Random(kind)
    lay_out(faulty)
    pairs = [(name, spelt(faulty, name, draw)) for name in ("new", "notes.txt") * 6]
    before = contents(faulty)
    for outputs in [*pairs, ("new", "new.1"), ("new.journal", "new")]:
        assert "another output" in faulty(COMMANDS[kind].format(*outputs), status=2).stderr
    assert contents(faulty) == before


def test_what_can_be_made_again_is_replaced_also_within_an_input_folder(ranksweep: Tool) -> None:
    lay_out(ranksweep)
    commands = [
        "diagnose logs one.log --json logs/found.json --html logs/found.html",
        "compare a.json b.json --json changes.json --html changes.html",
        "report tuning.json --export python=rules.py",
        "import one.log --json one.json",
    ]
    for command in commands:
        ranksweep(command)
    first = contents(ranksweep)
    for command in commands:
        assert "left out" not in ranksweep(command).stderr
    assert contents(ranksweep) == first


def test_what_ab_measured_is_backed_up(faulty: Tool) -> None:
    lay_out(faulty)
    faulty(f"ab --launches 1 --json changes.json --new '--seed 1' -- {ONE_ROW}", status=None)
    assert "is kept as changes.json.1" in faulty("compare a.json b.json --json changes.json").stderr


def test_the_program_and_the_files_of_a_sweep_are_never_outputs(ranksweep: Tool) -> None:
    program = Path(shutil.copy(RANKSWEEP, ranksweep.directory))
    refused = ranksweep.using(executable=program)("run copy --json ranksweep", status=2)
    assert "the program that is running" in refused.stderr

    saved_as(ranksweep, "matrix", "0 8\n8 0\n")
    saved_as(ranksweep, "edited/one_shot.cu", (ROOT / "benchmarks/kernels/one_shot.cu").read_text())
    before = contents(ranksweep)
    for command in (
        "run alltoallv --set matrix=matrix --json matrix",
        "run all_reduce --kernel-dir edited --json edited/one_shot.cu",
        "tune all_reduce --kernel-dir mine=edited --export cpp=edited/one_shot.cu",
    ):
        assert "also reads" in ranksweep(command, "--backend host --num-gpu 2", status=2).stderr
    assert contents(ranksweep) == before


def test_each_of_our_files_says_what_it_is(ranksweep: Tool) -> None:
    lay_out(ranksweep)
    ranksweep("compare a.json b.json --json changes.json")
    changes = json.loads((ranksweep.directory / "changes.json").read_text())
    assert (changes["format"], changes["version"]) == ("ranksweep-comparison", 1)
    assert "is a comparison" in ranksweep("report changes.json", status=2).stderr
    for name, kind in [("live.json", "diagnosis"), ("tuning.json", "tuning")]:
        assert f"is a {kind}" in ranksweep("compare a.json", name, status=2).stderr
