"""Results as Python holds them. The engine reads, writes, shows and compares them."""

import json
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, SupportsIndex, overload

from ranksweep import _engine

Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Origin:
    """What the rows of one run have in common."""

    head: dict[str, Any]
    """The fields of the result file, but for its rows."""
    columns: str | None


class Row(dict[str, Any]):
    """One variant of one case. Keys are named as the columns of --format csv: "variant",
    "params.count", "latency_us.median"."""

    def __init__(self, record: dict[str, Any], origin: Origin) -> None:
        self._record, self._origin = record, origin
        for key, value in record.items():
            if key == "warnings":
                self[key] = " ".join(warning["code"] for warning in value)
            elif isinstance(value, dict):
                self.update({f"{key}.{name}": inner for name, inner in value.items()})
            elif not isinstance(value, list):
                self[key] = value

    def _renamed(self) -> dict[str, Any]:
        """Its record, under the name that the user may have given it since."""
        if self["variant"] == self._record["variant"]:
            return self._record
        kept = {key: value for key, value in self._record.items() if key != "variant_id"}
        return kept | {"variant": self["variant"]}

    @property
    def median_us(self) -> float:
        """Raises unless the row is `ok`, so that the time of a wrong result is never used."""
        if self["status"] != "ok":
            raise RuntimeError(f"{self['variant']} is {self['status']}: {self['message']}")
        return float(self["latency_us.median"])

    def save(self, path: Path) -> None:
        """Writes a result file of this row."""
        Results([self]).save(path)

    def __str__(self) -> str:
        return str(Results([self]))

    def _repr_html_(self) -> str:
        return Results([self])._repr_html_()


class Results(list[Row]):
    """Rows, which print as the table. A variant's name is an index too, where it has one row."""

    @overload
    def __getitem__(self, index: SupportsIndex | str) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Results": ...
    def __getitem__(self, index: SupportsIndex | str | slice) -> "Row | Results":
        if isinstance(index, slice):
            return Results(super().__getitem__(index))
        if not isinstance(index, str):
            return super().__getitem__(index)
        rows = [row for row in self if row["variant"] == index]
        if len(rows) > 1:
            raise KeyError(f"{index} has {len(rows)} rows; pick among them by their params")
        if not rows:
            names = ", ".join(dict.fromkeys(row["variant"] for row in self))
            raise KeyError(f"no variant {index}; valid: {names}")
        return rows[0]

    def save(self, path: Path) -> None:
        """Writes a result file, for `load`, `compare` and the command line."""
        fields = ("benchmark", "variant", "backend", "world_size", "params")
        identities = {json.dumps([row._renamed().get(key) for key in fields]) for row in self}
        if len(identities) < len(self):
            raise ValueError('two rows have one variant and case; give each a row["variant"]')
        _engine.save(_text_of(self), os.fsencode(path))

    def _shown(self, as_html: bool) -> str:
        if not self:
            return "no rows"
        return _engine.show(_text_of(self), self[0]._origin.columns, as_html).rstrip()

    def __repr__(self) -> str:
        return self._shown(as_html=False)

    def _repr_html_(self) -> str:
        return self._shown(as_html=True)


def _text_of(rows: Iterable[Row]) -> str:
    """A result file has one environment, which is that of the first row."""
    rows = list(rows)
    if not rows:
        raise ValueError("there are no rows")
    return json.dumps(rows[0]._origin.head | {"results": [row._renamed() for row in rows]})


def results_in(text: str, columns: str | None = None) -> Results:
    head = json.loads(text)
    records, origin = head.pop("results"), Origin(head, columns)
    return Results(Row(record, origin) for record in records)


def record_setting(results: Results, name: str, value: str) -> None:
    results[0]._origin.head["settings"][name] = value


def read(path: Path) -> str:
    text, remarks = _engine.load(os.fsencode(path))
    for remark in remarks:
        warnings.warn(remark.partition(": ")[2], stacklevel=3)
    return text


def load(path: Path) -> Results:
    """The rows of a result file, or of a log that `import` reads."""
    return results_in(read(path))


class Comparison:
    """It prints as the report of `ranksweep compare`."""

    def __init__(self, outcome: str, text: str, html: str) -> None:
        self.outcome = outcome
        """One of "passed", "inconclusive" and "failed"."""
        self._text, self._html = text, html

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str:
        return self._html


def compare(
    before: Path | Row | Iterable[Row],
    after: Path | Row | Iterable[Row],
    *,
    threshold: float | None = None,
    strict: bool = False,
    no_stats: bool = False,
) -> Comparison:
    """Says whether `after` is worse. Keywords are the flags of `ranksweep compare`."""
    texts = []
    for side in (before, after):
        if isinstance(side, str | os.PathLike):
            texts.append(read(side))
            continue
        is_many = isinstance(side, Iterable) and not isinstance(side, Row)
        rows: list[Any] = list(side) if is_many else [side]
        if not all(isinstance(row, Row) for row in rows):
            raise TypeError(f"compare takes rows or a file's name, not a {type(side).__name__}")
        texts.append(_text_of(rows))
    words = [] if threshold is None else [f"--threshold={threshold}"]
    words += ["--strict"] * strict + ["--no-stats"] * no_stats
    return Comparison(*_engine.compare(texts[0], texts[1], words))
