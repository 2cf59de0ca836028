"""Verdicts, and the exit status that CI gates on."""

import json
from typing import Any

import pytest

from documents import LOGS, around, compared, flowing, measured, save, unmeasured
from harness import Outcome, Row, Tool


def compare(tool: Tool, before: list[Row], after: list[Row], options: str, status: int) -> Outcome:
    files = save(tool, "before.json", before), save(tool, "after.json", after)
    return compared(tool, "compare", *files, options, status=status)


@pytest.mark.parametrize(
    ("center", "noise", "options", "verdict", "status"),
    [
        (110, 0.01, "", "worse", 1),
        (90, 0.01, "", "better", 0),
        (102, 0.01, "", "same", 0),
        (104.9, 0.01, "", "inconclusive", 0),
        (110, 0.3, "", "inconclusive", 0),
        (100, 0.3, "", "inconclusive", 0),
        (110, 0.3, "--strict", "inconclusive", 1),
        (110, 0.3, "--no-stats", "worse", 1),
        (110, 0.01, "--threshold 15%", "same", 0),
        (102, 0.01, "--threshold 0.5", "worse", 1),
        (105, 0, "", "same", 0),
        (106, 0, "", "worse", 1),
    ],
)
def test_verdicts(
    ranksweep: Tool, center: float, noise: float, options: str, verdict: str, status: int
) -> None:
    before, after = measured(around(100, noise)), measured(around(center, noise))
    outcome = compare(ranksweep, [before], [after], options, status)
    row = outcome.row(metric="latency_us", bytes=4096, variant="nccl", world_size=4)
    figures = [row[key] for key in ("before", "after", "delta", "pct_change")]
    assert figures == pytest.approx([100, center, center - 100, center - 100], abs=1e-9)
    assert row["verdict"] == verdict
    assert f"1 {verdict}" in outcome.stdout


@pytest.mark.parametrize("center", [101, 110])
def test_the_advised_launches_settle_it(ranksweep: Tool, center: float) -> None:
    def with_launches(count: int, status: int) -> Row:
        sides = [[measured(around(value, 0.15, count))] for value in (100, center)]
        return compare(ranksweep, sides[0], sides[1], "", status).rows[0]

    needed = with_launches(10, 0)["launches_needed"]
    assert with_launches(needed // 4 * 2, 0)["verdict"] == "inconclusive"
    settled = with_launches(needed + needed % 2, int(center > 105))
    assert settled["verdict"] == ("worse" if center > 105 else "same")


def test_too_few_launches_show_the_change_and_say_why(ranksweep: Tool) -> None:
    outcome = compare(ranksweep, [measured([100, 100])], [measured(around(200))], "", 0)
    assert outcome.rows[0]["verdict"] == "inconclusive"
    assert "+100.0%" in outcome.stdout
    assert "fewer than 3 launches" in flowing(outcome.stdout)


def test_tokens_are_tested_and_memory_is_not(ranksweep: Tool) -> None:
    def step(time: float, memory: int) -> Row:
        metrics = {"tokens_per_s": 1e6 / time, "peak_memory_bytes": memory}
        row = measured(around(time), metrics=metrics)
        row["latency_us"]["median"] = time
        return row

    outcome = compare(ranksweep, [step(100, 1000)], [step(80, 1060)], "", 1)
    assert [(row["metric"], row["verdict"], "pct_low" in row) for row in outcome.rows] == [
        ("latency_us", "better", True),
        ("tokens_per_s", "better", True),
        ("peak_memory_bytes", "worse", False),
    ]
    assert [row["after"] for row in outcome.rows] == pytest.approx([80, 12500, 1060])
    assert "FAILED: latency 1 better; tokens/s 1 better; peak memory 1 worse" in outcome.stdout


OK = measured(around(100))
SKIPPED = unmeasured("skipped", "needs peer access")
WRONG = unmeasured("wrong", "3 wrong elements")


@pytest.mark.parametrize(
    ("before", "after", "verdict", "status"),
    [
        ([OK], [], "missing", 1),
        ([OK], [SKIPPED], "missing", 1),
        ([OK], [unmeasured("planned")], "missing", 1),
        ([WRONG], [], "missing", 1),
        ([OK], [WRONG], "broken", 1),
        ([OK], [unmeasured("timeout")], "broken", 1),
        ([OK], [OK | {"check": "failed"}], "broken", 1),
        ([], [unmeasured("failed")], "broken", 1),
        ([], [OK], "added", 0),
        ([WRONG], [OK], "added", 0),
        ([SKIPPED], [SKIPPED], None, 0),
    ],
)
def test_rows_without_figures_are_listed_and_never_read_as_zero(
    ranksweep: Tool, before: list[Row], after: list[Row], verdict: str | None, status: int
) -> None:
    steady = [measured(around(50), 8192)], [measured(around(51), 8192)]
    outcome = compare(ranksweep, before + steady[0], after + steady[1], "", status)
    rows = [row for row in outcome.rows if row["params"]["bytes"] == 4096]
    assert [row["verdict"] for row in rows] == ([verdict] if verdict else [])
    assert all("pct_change" not in row and 0 not in row.values() for row in rows)
    assert outcome.document["geomean_pct_change"] == {"latency_us": pytest.approx(2)}


def test_rows_match_whatever_their_order(ranksweep: Tool) -> None:
    before = [measured(around(10), 4096), measured(around(40), 8192)]
    after = [measured(around(20), 8192), measured(around(20), 4096)]
    after[0]["params"] = dict(reversed(after[0]["params"].items()))
    outcome = compare(ranksweep, before, after, "", 1)
    assert [row["pct_change"] for row in outcome.rows] == pytest.approx([100, -50])
    assert outcome.document["geomean_pct_change"]["latency_us"] == pytest.approx(0, abs=1e-9)


def test_a_figure_of_zero_has_no_percentage(ranksweep: Tool) -> None:
    sides = [[measured([t] * 3, metrics={"peak_memory_bytes": t})] for t in (0, 5)]
    rows = compare(ranksweep, sides[0], sides[1], "", 1).rows
    assert [(row["verdict"], row["delta"]) for row in rows] == [("inconclusive", 5), ("worse", 5)]
    assert not any("pct_change" in row for row in rows)


@pytest.mark.parametrize("form", ["table", "markdown"])
def test_differences_stand_above_the_table(ranksweep: Tool, form: str) -> None:
    def environment(gpu: str, nccl: str, **variables: str) -> dict[str, Any]:
        return {"devices": [gpu] * 4, "versions": {"nccl": nccl}, "variables": variables}

    save(ranksweep, "a.json", [OK], environment=environment("Old GPU", "2.20"))
    new = environment("New GPU", "2.21", NCCL_ALGO="Tree")
    save(ranksweep, "b.json", [OK | {"mode": "eager"}], environment=new)
    outcome = compared(ranksweep, "compare", "a.json b.json --format", form, status=0)
    assert [tuple(entry.values()) for entry in outcome.document["differences"]] == [
        ("devices", "4 x Old GPU", "4 x New GPU"),
        ("mode", "graph", "eager"),
        ("nccl version", "2.20", "2.21"),
        ("NCCL_ALGO", "", "Tree"),
    ]
    assert outcome.stdout.index("Tree") < outcome.stdout.index("verdict")


def test_a_log_is_compared_with_our_mean(ranksweep: Tool) -> None:
    ours = measured([16], 65536, variant="mpi", backend="host", metrics={"peak_memory_bytes": 9})
    ours["params"]["dtype"] = "fp32"
    after = save(ranksweep, "ours.json", [ours])
    outcome = compared(ranksweep, "compare", LOGS / "osu.log", after, "--num-gpu 4", status=1)
    row = outcome.row(bytes=65536)
    assert (row["before"], row["after"]) == (20, 20)
    assert [row["verdict"] for row in outcome.rows] == ["inconclusive", "missing", "missing"]


def test_timing_scripts(ranksweep: Tool) -> None:
    after = ranksweep.directory / "after.json"
    after.write_text(json.dumps({"tokens_per_sec": 46800.45, "peak_memory_mb": 1024}))
    before = LOGS / "timing_training.json"
    outcome = compared(ranksweep, "compare", before, after, "--no-stats", status=1)
    speed, memory = outcome.row(metric="tokens_per_s"), outcome.row(metric="peak_memory_bytes")
    assert (speed["pct_change"], speed["verdict"]) == (pytest.approx(-10), "worse")
    assert (memory["before"], memory["after"], memory["verdict"]) == (2**31, 2**30, "better")
    assert "batch_size: 8" in outcome.stdout

    figures = {"avg_time_ms": 25, "throughput_tokens_per_sec": 900, "memory_allocated_gb": 1.5}
    after.write_text(json.dumps(figures))
    outcome = compared(ranksweep, "compare", LOGS / "timing_inference.json", after, status=0)
    assert [(row["metric"], row["before"], row["after"]) for row in outcome.rows] == [
        ("latency_us", 12500, 25000),
        ("peak_memory_bytes", 1.5 * 2**30, 1.5 * 2**30),
    ]
    assert "Not compared in tokens_per_s" in outcome.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.json a.json --threshold -1", "not '-1'"),
        ("a.json a.json --threshold nan", "not 'nan'"),
        ("a.json a.json --format csv", "valid: table, markdown"),
        ("a.json a.json --num-gpu 2,4", "not '2,4'"),
        ("a.json a.json --json a.json", "also reads or writes"),
        ("a.json a.json --html no/such/page.html", "cannot write no/such/page.html"),
        ("a.json absent.json", "cannot read absent.json"),
        ("a.json .", "is a directory"),
        ("skips.json skips.json", "nothing to compare"),
    ],
)
def test_bad_usage(ranksweep: Tool, arguments: str, cause: str) -> None:
    save(ranksweep, "a.json", [OK])
    save(ranksweep, "skips.json", [SKIPPED])
    assert cause in ranksweep("compare", arguments, status=2).stderr
