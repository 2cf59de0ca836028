"""Tuning files with planted rules, and programs that use their exports."""

import json
from pathlib import Path
from typing import Any

from harness import Tool

PROGRAMS = Path(__file__).parent / "programs"

Rule = dict[str, Any]


def band(first: int, last: int, variant: str, **more: Any) -> Rule:
    return {"from": first, "to": last, "variant": variant, "name": variant} | more


def write_tuning(tool: Tool, backend: str, *rules: Rule, **fields: Any) -> None:
    usual = {"benchmark": "all_reduce", "backend": backend, "world_size": 4, "axis": "bytes"}
    document = {"format": "ranksweep-tuning", "version": 1, "rules": [usual | r for r in rules]}
    tool.result_file.write_text(json.dumps(document | fields))


def printed_by_cpp(tool: Tool, header: str, statements: str) -> list[str]:
    main = f'#include "{header}"\n#include <iostream>\nint main() {{ {statements} }}\n'
    (tool.directory / "main.cpp").write_text(main)
    tool.using(executable=Path("c++"))("-std=c++17 -Wall -Wextra -Werror main.cpp -o main")
    return tool.using(executable=tool.directory / "main")().stdout.splitlines()
