"""The package of the build, for tests that call it in pytest's own process."""

import importlib
import sys

from harness import BUILD
from manual import code_blocks

sys.path.insert(0, str(BUILD / "python"))
rs = importlib.import_module("ranksweep")

(OPENING,) = code_blocks("measure.md", "python", "Measuring from your own code")
RECIPES = [
    "".join(OPENING.splitlines(True)[:4]) + block
    for block in code_blocks("measure.md", "python", "Recipes")
]
