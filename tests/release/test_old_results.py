"""Result files as earlier releases wrote them. Their projects are built by tests/install."""

import csv
import json
import re
from pathlib import Path

import pytest

from documents import compared
from harness import Row, Tool

FILES = sorted(Path(__file__).parent.glob("*/results/*.json"))
each_file = pytest.mark.parametrize("path", FILES, ids=[f"{p.parts[-3]}-{p.stem}" for p in FILES])
# Release 0.1.0 recorded the value of --env API_KEY=...
SECRET = "hunter2"


def rows_in(path: Path, status: str | None = None) -> list[Row]:
    rows = json.loads(path.read_text())["results"]
    return [row for row in rows if status in (None, row["status"])]


def with_todays_standings(path: Path, rows: list[Row]) -> list[Row]:
    """Standings are worked out from the samples, and one launch must now show a lead of 1.5."""
    if path.match("0.2.0/results/cuda.json"):
        assert rows[2]["standing"] == "slower"
        rows[2]["standing"] = "behind"
    return rows


def is_within(old: object, new: object) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def test_the_files_cover_every_kind_of_row() -> None:
    rows = [row for path in FILES for row in rows_in(path)]
    assert {row["status"] for row in rows} >= {"ok", "wrong", "failed", "skipped", "planned"}
    assert {row["backend"] for row in rows} == {"host", "cuda"}
    assert any(SECRET in path.read_text() for path in FILES)


@each_file
def test_every_field_is_read(ranksweep: Tool, path: Path) -> None:
    old = json.loads(path.read_text().replace(SECRET, "(hidden)"))
    old["results"] = with_todays_standings(path, old["results"])
    assert is_within(old, json.loads(ranksweep("import", path, "--json -").stdout))


@each_file
def test_csv_keeps_its_columns(ranksweep: Tool, path: Path) -> None:
    old = list(csv.DictReader(path.with_suffix(".csv").read_text().splitlines()))
    new = list(csv.DictReader(ranksweep("report", path, "--format csv").stdout.splitlines()))
    assert len(old) == len(rows_in(path))
    assert is_within(with_todays_standings(path, old), new)


@each_file
@pytest.mark.parametrize(
    "form",
    [
        "--format table",
        "--format markdown",
        "--format nccl-tests",
        "--format google-benchmark",
        "--html -",
    ],
)
def test_every_format_has_the_measured_rows(ranksweep: Tool, path: Path, form: str) -> None:
    outcome = ranksweep("report", path, form)
    assert SECRET not in outcome.stdout + outcome.stderr
    figures = [
        float(number) for number in re.findall(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?", outcome.stdout)
    ]
    for row in rows_in(path, "ok"):
        if "nccl-tests" in form and row["benchmark"] != "all_reduce":
            continue  # That format holds collectives alone.
        latency = row["latency_us"].get("median") or row["latency_us"]["mean"]
        assert pytest.approx(latency, rel=0.002, abs=0.006) in figures, row


@each_file
def test_it_serves_as_a_baseline(ranksweep: Tool, path: Path) -> None:
    if not rows_in(path, "ok"):
        assert "no measured row" in ranksweep("compare", path, path, status=2).stderr
        return
    broken = rows_in(path, "wrong") + rows_in(path, "failed")
    outcome = compared(ranksweep, "compare", path, path, "--no-stats", status=int(bool(broken)))
    verdicts = [row["verdict"] for row in outcome.rows if row["metric"] == "latency_us"]
    assert sorted(verdicts) == ["broken"] * len(broken) + ["same"] * len(rows_in(path, "ok"))


@pytest.mark.parametrize("form", ["--format table", "--format markdown", "--html -", "--json -"])
def test_compare_prints_no_secret(ranksweep: Tool, form: str) -> None:
    results = Path(__file__).parent / "0.1.0/results"
    outcome = ranksweep("compare", results / "host.json", results / "cuda.json", form, status=1)
    assert "API_KEY" in outcome.stdout
    assert SECRET not in outcome.stdout + outcome.stderr
