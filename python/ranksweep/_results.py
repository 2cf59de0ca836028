"""Result files, as rows for a data frame."""

import json
import os
import warnings
from typing import Any

from ranksweep import _engine


def load(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """The rows of a result file, or of a log that `import` reads, for `pandas.DataFrame`.

    Keys are named as the columns of --format csv: "variant", "params.count", "latency_us.median".
    """
    document, remarks = _engine.load(os.fsencode(path))
    for remark in remarks:
        warnings.warn(remark.partition(": ")[2], stacklevel=2)
    return [_flat(row) for row in json.loads(document)["results"]]


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if key == "warnings":
            flat[key] = " ".join(warning["code"] for warning in value)
        elif isinstance(value, dict):
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        elif not isinstance(value, list):
            flat[key] = value
    return flat
