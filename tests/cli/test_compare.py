"""Verdicts, and the exit status that CI gates on."""

import json
import random
import re
from typing import Any

import pytest

from documents import LOGS, around, compared, flowing, measured, save, unmeasured
from harness import Outcome, Row, Tool, finish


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
    outcome = compare(ranksweep, [measured([100, 100])], [measured(around(140))], "", 0)
    assert outcome.rows[0]["verdict"] == "inconclusive"
    assert "+40.0%" in outcome.stdout
    assert "fewer than 3 launches" in flowing(outcome.stdout)


@pytest.mark.parametrize(
    ("time", "options", "verdict"),
    [
        (10_000, "", "worse"),
        (151, "", "worse"),
        (150, "", "inconclusive"),
        (100, "", "inconclusive"),
        (10, "", "inconclusive"),
        (190, "--threshold 100", "inconclusive"),
        (210, "--threshold 100", "worse"),
    ],
)
def test_one_launch_fails_a_gross_slowdown_and_passes_nothing(
    ranksweep: Tool, time: float, options: str, verdict: str
) -> None:
    sides = [[measured([t], metrics={"peak_memory_bytes": 9})] for t in (100, time)]
    outcome = compare(ranksweep, sides[0], sides[1], options, int(verdict == "worse"))
    assert outcome.row(metric="latency_us")["verdict"] == verdict
    assert "Passed" not in outcome.stdout
    if verdict == "inconclusive":
        assert re.search("Inconclusive: .* To settle it, .* --launches 10", flowing(outcome.stdout))


@pytest.mark.parametrize(
    ("second", "word"),
    [
        (around(100), "passed"),
        (around(101, 0.3), "passed"),
        (around(110, 0.3), "inconclusive"),
        ([100], "inconclusive"),
        (around(110), "failed"),
    ],
)
def test_the_headline(ranksweep: Tool, second: list[float], word: str) -> None:
    before = [measured(around(100)), measured(around(100), 8192)]
    after = [measured(around(100)), measured(second, 8192)]
    outcome = compare(ranksweep, before, after, "--format markdown", int(word == "failed"))
    assert outcome.document["outcome"] == word
    assert outcome.stdout.lower().startswith(f"**{word}: ")


def test_a_doubled_time_among_many_rows_is_found_at_three_launches(ranksweep: Tool) -> None:
    chance = random.Random(1)
    before, after = (
        [
            measured([chance.lognormvariate(4, 0.03) for _ in range(3)], size)
            for size in range(1, 264)
        ]
        for _ in range(2)
    )
    # On its own noise alone, this row would be in doubt.
    before.append(measured([100, 101, 102]))
    after.append(measured([190, 202, 214]))
    assert compare(ranksweep, before, after, "", 1).row(verdict="worse")["params"]["bytes"] == 4096


@pytest.mark.parametrize(("center", "is_real"), [(97.1, True), (99.99, False)])
def test_a_proven_change_below_the_threshold_is_called_real(
    ranksweep: Tool, center: float, is_real: bool
) -> None:
    sides = [[measured(around(value, 0.001))] for value in (100, center)]
    outcome = compare(ranksweep, sides[0], sides[1], "", 0)
    assert outcome.rows[0]["verdict"] == "same"
    assert ("real, but below the threshold" in outcome.rows[0]["message"]) == is_real
    assert ("same (real but small)" in outcome.stdout) == is_real


@pytest.mark.parametrize("form", ["--format table", "--format markdown", "--html -"])
def test_what_gets_no_verdict_is_shown_and_fails_nothing(ranksweep: Tool, form: str) -> None:
    def warned(*codes: str) -> list[dict[str, str]]:
        return [{"code": code, "message": f"about {code}"} for code in codes]

    before = [
        measured(
            around(100), metrics={"loss": 2.5, "max_error": 0.002}, warnings=warned("gpu_shared")
        ),
        measured(around(100), 8192, check="unchecked"),
    ]
    after = [
        measured(
            around(100),
            metrics={"loss": 7.5, "max_error": 0.03, "hits": 4},
            warnings=warned("throttled", "noisy"),
        ),
        measured(around(100), 8192, check="unchecked", message="zeros would pass"),
    ]
    outcome = compare(ranksweep, before, after, f"{form} --strict", 0)
    for text in (
        "Beware: unchecked in 1 row, error grew in 1 row, gpu_shared in 1 row, throttled in 1 row",
        "same, gpu_shared, throttled",
        "same, unchecked",
        "zeros would pass",
        "gpu_shared (before)",
        "about throttled",
        "max_error went from 0.0020 to 0.0300",
        ": loss",
        "+200.0%",
        ": hits",
    ):
        assert text in flowing(outcome.stdout)
    assert "noisy" not in outcome.stdout
    shown = [(m["metric"], m.get("before"), m["after"]) for m in outcome.document["metrics"]]
    assert shown == [("hits", None, 4), ("loss", 2.5, 7.5), ("max_error", 0.002, 0.03)]
    first, second = outcome.rows
    assert (first["before_warnings"], first["after_warnings"]) == (
        warned("gpu_shared"),
        warned("throttled", "noisy"),
    )
    assert (second["before_check"], second["after_check"]) == ("unchecked", "unchecked")


@pytest.mark.parametrize(
    ("row", "run", "doubt"),
    [
        ({"mode": "eager"}, {}, "the sides differ in mode"),
        ({"cache": "warm"}, {}, "the sides differ in cache"),
        ({}, {"environment": {"devices": ["B200"]}}, "the sides differ in devices"),
        ({}, {"settings": {"over_ranks": "mean"}}, "the sides differ in --average"),
        ({}, {"complete": False}, "the after side is incomplete"),
        ({"check": "unchecked"}, {}, "the after side has lost a check"),
        ({}, {"environment": {"devices": ["H100", "H100"], "hosts": ["another"]}}, None),
        ({"mode": "", "cache": ""}, {"settings": {"source": "nccl-tests"}}, None),
    ],
)
def test_sides_that_are_not_alike_never_pass(
    ranksweep: Tool, row: Row, run: dict[str, Any], doubt: str | None
) -> None:
    before = save(ranksweep, "a.json", [measured(around(100))], environment={"devices": ["H100"]})
    after = save(ranksweep, "b.json", [measured(around(100), **row)], **run)
    outcome = compared(ranksweep, "compare", before, after, status=0)
    assert outcome.rows[0]["verdict"] == "same"
    assert outcome.document["outcome"] == ("inconclusive" if doubt else "passed")
    assert outcome.document.get("doubts") == ([doubt] if doubt else None)
    assert not doubt or f"It cannot pass, since {doubt}" in flowing(outcome.stdout)
    compared(ranksweep, "compare", before, after, "--strict", status=1 if doubt else 0)


@pytest.mark.parametrize(
    ("noises", "outcome"),
    [([0.1], "passed"), ([0.1, 0.1], "inconclusive"), ([1.5], "inconclusive")],
    ids=["half_are_open", "most_are_open", "one_may_be_far_slower"],
)
def test_one_settled_row_does_not_pass_the_others(
    ranksweep: Tool, noises: list[float], outcome: str
) -> None:
    rows = [measured(around(100, noise), 8 << i) for i, noise in enumerate([0.001, *noises])]
    assert compare(ranksweep, rows, rows, "", 0).document["outcome"] == outcome


def test_a_broken_baseline_is_named_in_the_headline(ranksweep: Tool) -> None:
    after = [measured(around(100)), measured(around(300), 8192)]
    outcome = compare(ranksweep, [after[0], unmeasured("wrong", "", 8192)], after, "", 0)
    assert "Beware: no baseline in 1 row" in flowing(outcome.stdout)


@pytest.mark.parametrize("launches", [1, 2, 3, 4, 5])
def test_more_launches_never_excuse_a_gross_slowdown(ranksweep: Tool, launches: int) -> None:
    before, after = [10, 30, 9, 11, 40][:launches], [50, 45, 200, 41, 44][:launches]
    outcome = compare(ranksweep, [measured(before)], [measured(after)], "", 1)
    assert outcome.rows[0]["verdict"] == "worse"


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
@pytest.mark.parametrize(
    ("command", "start", "end"),
    [
        ("compare a.json a.json --json", '{"format"', "}"),
        ("compare a.json a.json --html", "<!DOCTYPE", "</html>"),
        ("report a.json --html", "<!DOCTYPE", "</html>"),
        (f"import {LOGS / 'current.log'} --json", '{"format"', "}"),
    ],
    ids=["compare_json", "compare_html", "report", "import"],
)
def test_a_file_may_have_the_standard_output_to_itself(
    ranksweep: Tool, command: str, start: str, end: str, name: str
) -> None:
    save(ranksweep, "a.json", [OK])
    log = ranksweep.directory / "job.log"
    log.write_text("earlier\n")
    with log.open("a") as stdout:
        finish(ranksweep.start(command, name, stdout=stdout))
    assert log.read_text().startswith("earlier\n" + start)
    assert log.read_text().endswith(end + "\n")
    assert not (ranksweep.directory / "-").exists()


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
    save(ranksweep, "b.json", [OK | {"mode": "eager"}], environment=new, settings={"any": "thing"})
    outcome = compared(ranksweep, "compare", "a.json b.json --format", form, status=0)
    assert [tuple(entry.values()) for entry in outcome.document["differences"]] == [
        ("devices", "4 x Old GPU", "4 x New GPU"),
        ("mode", "graph", "eager"),
        ("nccl version", "2.20", "2.21"),
        ("any", "", "thing"),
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
    outcome = compared(ranksweep, "compare", LOGS / "timing_inference.json", after, status=1)
    assert [(row["metric"], row["before"], row["after"]) for row in outcome.rows] == [
        ("latency_us", 12500, 25000),
        ("peak_memory_bytes", 1.5 * 2**30, 1.5 * 2**30),
    ]
    assert "Not compared in tokens_per_s" in outcome.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.json a.json --threshold -1", "'-1' for --threshold"),
        ("a.json a.json --threshold nan", "'nan' for --threshold"),
        ("a.json a.json --format csv", "valid: table, markdown"),
        ("a.json a.json --num-gpu 2,4", "'2,4' for --num-gpu"),
        ("a.json a.json --threshold 5 --threshold 50", "--threshold is given twice"),
        ("a.json a.json --json a.json", "also reads"),
        ("a.json a.json --html no/such/page.html", "cannot write no/such/page.html"),
        ("a.json absent.json", "cannot read absent.json"),
        ("a.json .", "is a directory"),
        ("a.json a.json --json - --html /dev/stdout", "only one output"),
        ("skips.json skips.json", "nothing to compare"),
        ("plan.json a.json --strict", "the before side has no measured row"),
        ("plan.json a.json", "the before side has no measured row"),
    ],
)
def test_bad_usage(ranksweep: Tool, arguments: str, cause: str) -> None:
    save(ranksweep, "a.json", [OK])
    save(ranksweep, "skips.json", [SKIPPED])
    save(ranksweep, "plan.json", [unmeasured("planned")])
    assert cause in ranksweep("compare", arguments, status=2).stderr


def test_noise_and_repeats_are_left_out_of_the_text(ranksweep: Tool) -> None:
    sizes = (8, 16)
    failed = [
        unmeasured("failed", f"cannot compile k N={size}\nk.cu:1: error", size, world_size=2)
        for size in sizes
    ]
    save(ranksweep, "a.json", [measured([1, 10, 100]), *failed])
    text = ranksweep("compare a.json a.json", status=1).stdout
    assert re.search(r"0\.0% +wide +inconclusive", text)
    assert "2 ranks, dtype=bf16 op=sum placement=out_of_place: broken\n" in text
    assert text.count("k.cu:1: error") == 1
