from collections.abc import Callable
from pathlib import Path

from harness import Tool

Script = Callable[[Path | str], Tool]
