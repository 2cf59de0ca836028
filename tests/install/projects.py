"""Builds projects against ranksweep as a user would, with the commands that the docs give."""

import os
import shutil
import subprocess
from itertools import product
from pathlib import Path

from harness import QUICK, ROOT, Outcome, Tool, finish, words
from manual import code_blocks

EXAMPLE = ROOT / "benchmarks/example"


def command(directory: Path, *args: str | Path | list[str], status: int = 0) -> Outcome:
    """Runs a build tool. A library's whole build may take long on a busy machine."""
    done = subprocess.run(words(args), cwd=directory, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return Outcome(done.returncode, done.stdout, done.stderr)


def publish_working_tree(repository: Path) -> str:
    """A repository whose one commit holds the files as they are now."""
    listing = command(ROOT, "git ls-files -z --cached --others --exclude-standard").stdout
    for name in filter(None, listing.split("\0")):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    command(repository, "git init --initial-branch main")
    command(repository, "git add --all")
    identity = "-c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false"
    command(repository, "git", identity, "commit --message snapshot")
    return repository.as_uri()


def follow_tutorial(
    heading: str, directory: Path, env: dict[str, str] | None = None, status: int = 0, **names: Path
) -> Outcome:
    """Runs the commands of one section in a shell that has the variables `names`."""
    (script,) = code_blocks("tutorial.md", "sh", heading)
    variables = dict(env or os.environ) | {name: str(path) for name, path in names.items()}
    return finish(Tool(directory, variables, Path("bash")).start("-euc", [script]), status)


def assert_example_passes(tool: Tool) -> None:
    outcome = tool.run("--num-gpu 2,4 --ci", QUICK)
    rows = [(r["world_size"], r["params"]["bytes"], r["variant"]) for r in outcome.rows]
    assert rows == list(product((2, 4), (4096, 16384), (tool.library, "peers")))
    for row in outcome.rows:
        assert (row["backend"], row["status"], row["check"]) == (tool.backend, "ok", "passed")
        assert row["metrics"]["busbw_gb_per_s"] > 0
    assert outcome.row(variant="peers", world_size=4, bytes=4096)["speedup"]["over"] == tool.library
