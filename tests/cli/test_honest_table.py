"""What a report claims: checks, precision, winners and warnings, and the columns that show them."""

import json
import re

import pytest

from documents import LOGS, around, flowing, imported, measured, save
from harness import Row, Tool

THROTTLED = [{"code": "throttled", "message": "let it cool"}]


def contest(**last: object) -> list[Row]:
    return [
        measured(around(10)),
        measured(around(5), variant="push"),
        measured(around(1), variant="cheat", **last),
    ]


@pytest.mark.parametrize("form", ["table", "markdown"])
def test_an_unchecked_row_says_so_and_never_wins(ranksweep: Tool, form: str) -> None:
    save(ranksweep, "a.json", contest(check="unchecked", message="zeros would pass"))
    text = ranksweep("report a.json --format", form).stdout
    assert re.search(r"cheat[ |]+1\.00[ |]+±0\.8%[ |]+unchecked", text)
    assert re.search(r"Fastest.*\spush(\s+|<br>)left out where unchecked: cheat", text, re.DOTALL)
    assert "zeros would pass" in text
    assert "3 rows: 3 ok; 1 unchecked" in text


def test_winners_and_intervals_are_worked_out_from_the_samples(ranksweep: Tool) -> None:
    rows = imported(ranksweep, save(ranksweep, "a.json", contest(check="unchecked"))).rows
    assert [row.get("standing") for row in rows] == ["slower", "fastest", None]
    assert rows[0]["median_interval_us"] == pytest.approx({"low": 9.925, "high": 10.075}, abs=1e-3)


def test_a_run_has_winners_unless_it_has_no_checks(ranksweep: Tool) -> None:
    command = "all_reduce --num-gpu 2 --ci --set bytes=4K --variant one_shot,push"
    checked = ranksweep.run(command, "--columns busbw,loss")
    assert all("standing" in row and "median_interval_us" in row for row in checked.rows)
    assert "median" not in checked.stdout.split("Fastest")[0]
    assert "no row has 'loss'; valid: " in checked.stderr

    unchecked = ranksweep.run(command, "--no-check")
    assert not any("standing" in row for row in unchecked.rows)
    assert "no winner, as that takes two checked variants" in unchecked.stdout
    assert "the run had --no-check" in unchecked.stdout


def test_a_log_says_why_it_has_no_winner(ranksweep: Tool) -> None:
    log = ranksweep.directory / "ours.log"
    save(ranksweep, "a.json", contest(metrics={"algbw_gb_per_s": 4, "busbw_gb_per_s": 6}))
    log.write_text(ranksweep("report a.json --format nccl-tests").stdout)
    assert "no winner, as there are no samples to pair" in ranksweep("report", log).stdout
    assert "the imported file shows no check" in ranksweep("report", LOGS / "checks_off.log").stdout


def test_an_imported_row_has_its_count_of_wrong_elements(ranksweep: Tool) -> None:
    rows = imported(ranksweep, LOGS / "one_wrong_cell.log").rows
    (wrong,) = (row for row in rows if "wrong_elements" in row)
    assert wrong["message"].startswith(f"{wrong['wrong_elements']} wrong element")


@pytest.mark.parametrize("form", ["nccl-tests", "google-benchmark"])
def test_warnings_go_to_stderr_where_there_is_no_room(ranksweep: Tool, form: str) -> None:
    rows = contest(warnings=THROTTLED, check="unchecked")
    rows[0]["warnings"] = [{"code": "noisy", "message": "sample longer"}]
    outcome = ranksweep("report", save(ranksweep, "a.json", rows), "--format", form)
    assert "let it cool" in outcome.stderr
    assert "the benchmark declares no check" in outcome.stderr
    assert "noisy" not in outcome.stderr
    assert "let it cool" not in outcome.stdout
    if form == "google-benchmark":
        points = json.loads(outcome.stdout)["benchmarks"]
        assert [point.get("label") for point in points] == [None, None, "unchecked"]


def test_a_run_warns_on_stderr_too(ranksweep: Tool) -> None:
    outcome = ranksweep.run(
        "all_reduce --num-gpu 2 --ci --set bytes=4K --variant push --no-check --format nccl-tests"
    )
    assert "the run had --no-check" in outcome.stderr


@pytest.mark.parametrize(("error", "is_shown"), [(0, False), (0.031, True)])
def test_an_error_stands_next_to_the_time(ranksweep: Tool, error: float, is_shown: bool) -> None:
    save(ranksweep, "a.json", contest(metrics={"max_error": error, "rms_error": error, "loss": 7}))
    text = ranksweep("report a.json --format markdown").stdout
    assert ("| median (us) | 95% CI | max_err | min" in text) == is_shown
    assert "| loss |" in text
    assert "rms_err" not in text
    ranksweep("report a.json --html a.html")
    page = (ranksweep.directory / "a.html").read_text()
    assert "<th>rms_err</th>" in page
    assert "<th>loss</th>" in page


@pytest.mark.parametrize(
    ("form", "heads"),
    [
        ("table", "loss rms_err p80 busbw"),
        ("markdown", "| variant | loss | rms_err | p80 (us) | busbw (GB/s) |"),
        ("csv", "check,metrics.loss,metrics.rms_error,latency_us.p80,metrics.busbw_gb_per_s,warn"),
    ],
)
def test_columns_picks_the_figures(ranksweep: Tool, form: str, heads: str) -> None:
    save(ranksweep, "a.json", contest(metrics={"rms_error": 0.5, "loss": 7, "busbw_gb_per_s": 2}))
    text = ranksweep("report a.json --columns loss,rms_error,p80,busbw --format", form).stdout
    assert heads in flowing(text)
    assert "median" not in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--columns median,los", "no row has 'los'; valid: max, mean, median, min, p20, p80, loss"),
        ("--columns median,,min", "takes names with commas between them"),
        ("--columns median --format nccl-tests", "does not go with --format nccl-tests"),
    ],
)
def test_bad_columns_are_refused(ranksweep: Tool, options: str, message: str) -> None:
    save(ranksweep, "a.json", contest(metrics={"loss": 7}))
    assert message in ranksweep("report a.json", options, status=2).stderr
