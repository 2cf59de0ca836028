"""The package of the build, for tests that call it in pytest's own process."""

import importlib
import re
import sys

from harness import BUILD, ROOT

sys.path.insert(0, str(BUILD / "python"))
rs = importlib.import_module("ranksweep")


def doc_blocks(heading: str, language: str = "python") -> list[str]:
    """The code of a section of docs/measure.md."""
    text = (ROOT / "docs/measure.md").read_text().split(f"# {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


(OPENING,) = doc_blocks("Measuring from your own code")
RECIPES = ["".join(OPENING.splitlines(True)[:4]) + block for block in doc_blocks("Recipes")]
