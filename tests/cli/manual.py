"""Reads the manual, and follows its guides as a user would."""

import re
import sys
from pathlib import Path

from harness import RANKSWEEP, ROOT, Tool

DOCS = ROOT / "docs"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

# The commands of the README and the guides that no test runs, by how they begin.
BUILD_THE_PROJECT = (
    "scripts/run ",
    "scripts/test",
    "scripts/lint",
    "scripts/build ",
    "pip install ",
)
NEED_A_CLUSTER = (
    "ranksweep diagnose --host ",
    "ranksweep run all_reduce --host ",
    "mpirun -np 128 ",
    "sbatch ",
)


def section(page: str, heading: str = "") -> str:
    """A page of docs/, or its text from a heading to the next one of the second level."""
    text = (DOCS / page).read_text()
    return text.split(f"# {heading}\n")[1].split("\n## ")[0] if heading else text


def code_blocks(page: str, language: str, heading: str = "") -> list[str]:
    return [code for kind, code in FENCE.findall(section(page, heading)) if kind == language]


def commands(script: str) -> list[str]:
    return [line for line in script.replace("\\\n", "").splitlines() if not line.startswith("#")]


def follow(page: str, tool: Tool) -> str:
    """Runs a page's commands and Python code in order, and returns what they print.

    Code is appended to the file that the sentence before it names, or else it is run at once.
    """
    path = f"{RANKSWEEP.parent}:{Path(sys.executable).parent}:{tool.env['PATH']}"
    # CI selects the short range of each sweep.
    shell = tool.using(prefix="", executable=Path("bash")).with_env(PATH=path, CI="true")
    text = section(page)
    printed = ""
    for block in FENCE.finditer(text):
        language, code = block.groups()
        if language == "sh":
            for command in commands(code):
                if not command.startswith(BUILD_THE_PROJECT + NEED_A_CLUSTER):
                    printed += shell(["-euc", command]).stdout
        elif named := re.search(r"`(\w+\.py)`:\n\n$", text[: block.start()]):
            with (tool.directory / named[1]).open("a") as file:
                file.write(code)
        else:
            assert language == "python", code
            printed += shell(["-c", 'python -c "$0"', code]).stdout
    return printed
