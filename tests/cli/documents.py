"""Result files with chosen figures, for the commands that read them."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import Outcome, Row, Tool

LOGS = Path(__file__).parent / "logs"
HOSTILE = "=<script>alert(1)</script>|[a](b)*\"'&\x1b[2J\u009b"


def measured(launches: Sequence[float], size: int = 4096, **fields: Any) -> Row:
    """A row of all_reduce whose launches have these medians."""
    median = statistics.median(launches)
    spread = {"min": 0.5, "p20": 0.9, "median": 1, "mean": 1.25, "p80": 1.1, "max": 3}
    return {
        "benchmark": "all_reduce",
        "variant": "nccl",
        "backend": "cuda",
        "world_size": 4,
        "params": {"bytes": size, "dtype": "bf16", "op": "sum", "placement": "out_of_place"},
        "mode": "graph",
        "cache": "cold",
        "status": "ok",
        "check": "passed",
        "latency_us": {name: median * factor for name, factor in spread.items()},
        "launches": [{"batch": 10, "samples_us": [t * 0.5, t, t, t * 2.5]} for t in launches],
    } | fields


def unmeasured(status: str, message: str = "", size: int = 4096, **fields: Any) -> Row:
    row = measured([1], size, status=status, message=message, check="unchecked", **fields)
    del row["latency_us"], row["launches"]
    return row


def around(center: float, noise: float = 0.01, launches: int = 10) -> list[float]:
    """Launches whose geometric mean is `center`, if there is an even number of them."""
    return [center * (1 + noise) ** (-1) ** i for i in range(launches)]


def document(rows: list[Row], **fields: Any) -> dict[str, Any]:
    return {"format": "ranksweep", "version": 1, "complete": True, "results": rows} | fields


def save(tool: Tool, name: str, rows: list[Row], **fields: Any) -> Path:
    path = tool.directory / name
    path.write_text(json.dumps(document(rows, **fields)))
    return path


def imported(tool: Tool, log: Path, options: str = "") -> Outcome:
    outcome = tool("import", log, options, "--json", tool.result_file)
    outcome.document = json.loads(tool.result_file.read_text())
    return outcome


def compared(tool: Tool, *args: str | Path | list[str], status: int) -> Outcome:
    """Runs `compare` or `ab`, with the changes as the rows of the outcome."""
    command, *rest = args
    outcome = tool(command, "--json", tool.result_file, *rest, status=status)
    outcome.document = json.loads(tool.result_file.read_text())
    outcome.document["results"] = outcome.document["rows"]
    return outcome


def flowing(text: str) -> str:
    """Without the line breaks that fit it to the page."""
    return " ".join(text.split())
