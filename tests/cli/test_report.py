"""The formats that `report` prints."""

import csv
import gzip
import io
import json
import re
from pathlib import Path

import pytest

from documents import HOSTILE, LOGS, imported, measured, save, unmeasured
from harness import ROOT, Row, Tool

TUNING = ROOT / "tests/release/0.2.0/tunings/planted.json"
DIAGNOSIS = ROOT / "tests/release/0.2.0/diagnoses/live.json"
RATES = {"algbw_gb_per_s": 0.4, "busbw_gb_per_s": 0.6}
SPEEDUP = {"over": "nccl", "ratio": 2, "low": 1.9, "high": 2.1}
SWEEP = [
    measured([10], metrics=RATES),
    measured([5], variant="push", metrics=RATES, speedup=SPEEDUP),
    unmeasured("wrong", "rank 1 has 37 wrong elements\nthe first is at 4", 8192),
    unmeasured("skipped", "too large", 8192, variant="push"),
]


def printed(tool: Tool, rows: list[Row], form: str, **fields: object) -> str:
    return tool("report", save(tool, "a.json", rows, **fields), "--format", form).stdout


def hostile_rows() -> list[Row]:
    names = {"benchmark": HOSTILE, "variant": HOSTILE, "params": {HOSTILE: HOSTILE}}
    warnings = [{"code": HOSTILE, "message": HOSTILE}]
    return [
        measured([1], **names, warnings=warnings, metrics={HOSTILE: 1}),
        unmeasured("failed", f"{HOSTILE}\n# heading\n@team", variant=" +1"),
    ]


@pytest.mark.parametrize("form", ["table", "markdown", "csv", "nccl-tests", "google-benchmark"])
def test_control_characters_never_reach_a_terminal(ranksweep: Tool, form: str) -> None:
    text = printed(ranksweep, hostile_rows(), form, environment={"devices": [HOSTILE]})
    assert "alert(1)" in text
    assert all(line.isprintable() for line in text.split("\n"))


def test_markdown(ranksweep: Tool) -> None:
    text = printed(ranksweep, SWEEP, "markdown")
    heads = "median (us) | 95% CI | min (us) | max (us) | busbw (GB/s) | speedup | 95% CI"
    assert f"| bytes | variant | {heads} |" in text
    assert r"push | 5.00 | wide\* | 2.50 | 15.00 | 0.600 | 2.00x | ±5.0%\* |" in text
    assert "| 8 KiB | nccl | wrong |  |  |  |  |  |  |" in text
    assert text.index("37 wrong elements<br>the first") < text.index("| bytes |")


@pytest.mark.parametrize("command", ["report a.json", "compare a.json a.json"])
def test_names_stay_text_in_markdown(ranksweep: Tool, command: str) -> None:
    save(ranksweep, "a.json", hostile_rows())
    text = ranksweep(command, "--format markdown", status=None).stdout
    assert r"=&lt;script&gt;alert(1)&lt;/script&gt;\|\[a\](b)\*" in text
    assert not re.search(r"<script|\[a\]\(|^# heading|@team", text, re.MULTILINE)


def test_csv(ranksweep: Tool) -> None:
    rows = list(csv.DictReader(io.StringIO(printed(ranksweep, SWEEP, "csv"))))
    assert [row["latency_us.median"] for row in rows] == ["10", "5", "", ""]
    assert [row["params.bytes"] for row in rows] == ["4096", "4096", "8192", "8192"]
    assert [row["speedup.low"] for row in rows] == ["", "1.9", "", ""]
    assert rows[2]["message"] == SWEEP[2]["message"]


def test_csv_columns_stay_where_scripts_count_on_them(ranksweep: Tool) -> None:
    rows = [measured([10], metrics=RATES | {"max_error": 0.5, "peak_memory_bytes": 8})]
    heads = printed(ranksweep, rows, "csv").splitlines()[0]
    assert heads.endswith(
        "metrics.busbw_gb_per_s,metrics.peak_memory_bytes,"
        "speedup.over,speedup.ratio,speedup.low,speedup.high,warnings,message,"
        "median_interval_us.low,median_interval_us.high,standing,part,wrong_elements,"
        "metrics.max_error,within_launch"
    )


def test_no_csv_cell_is_a_formula(ranksweep: Tool) -> None:
    lines = list(csv.reader(io.StringIO(printed(ranksweep, hostile_rows(), "csv"))))
    assert len({len(line) for line in lines}) == 1
    assert lines[1][0].startswith("'=<script>")
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for line in lines for cell in line)


def test_google_benchmark_has_only_rows_with_a_time(ranksweep: Tool) -> None:
    text = printed(ranksweep, SWEEP, "google-benchmark", settings={"statistic": "min"})
    first, second = json.loads(text)["benchmarks"]
    assert first["name"] == (
        "all_reduce/nccl/backend:cuda/world_size:4/"
        "bytes:4096/dtype:bf16/op:sum/placement:out_of_place"
    )
    assert (first["real_time"], first["time_unit"], first["iterations"]) == (5, "us", 40)
    assert (second["real_time"], second["busbw_gb_per_s"]) == (2.5, 0.6)


def test_the_count_of_wrong_elements_is_not_read_from_the_message(ranksweep: Tool) -> None:
    rows = [unmeasured("wrong", "'9 wrong elements' differs", wrong_elements=512)]
    assert "N/A     N/A     512" in printed(ranksweep, rows, "nccl-tests")


def test_nccl_tests_table_and_footer(ranksweep: Tool) -> None:
    lines = [line.split() for line in printed(ranksweep, SWEEP, "nccl-tests").splitlines()]
    rows = [" ".join(words) for words in lines if words and words[0] != "#"]
    assert rows == [
        "4096 2048 bfloat16 sum -1 10.00 0.40 0.60 0 N/A N/A N/A N/A",
        "8192 4096 bfloat16 sum -1 N/A N/A N/A 37 N/A N/A N/A N/A",
        "4096 2048 bfloat16 sum -1 5.00 0.40 0.60 0 N/A N/A N/A N/A",
    ]
    assert [words[-2:] for words in lines if "bounds" in words] == [["1", "FAILED"], ["0", "OK"]]


@pytest.mark.parametrize("status", ["planned", "timeout"])
def test_an_unfinished_nccl_tests_table_has_no_footer(ranksweep: Tool, status: str) -> None:
    text = printed(ranksweep, [SWEEP[0], unmeasured(status, "", 8192)], "nccl-tests")
    assert "10.00" in text
    assert "Out of bounds" not in text


@pytest.mark.parametrize("name", ["current.log", "several.log", "nccl_v3.json"])
def test_nccl_tests_rows_survive_the_round_trip(ranksweep: Tool, name: str) -> None:
    again = ranksweep.directory / "again.log"
    again.write_text(ranksweep("report", LOGS / name, "--format nccl-tests").stdout)
    first, second = imported(ranksweep, LOGS / name).rows, imported(ranksweep, again).rows
    first = [row for row in first if row["status"] == "ok"]
    for row in first:
        row["metrics"] = pytest.approx(row["metrics"], abs=0.005)
    assert second == first


def test_our_nccl_tests_tables_keep_their_identity(ranksweep: Tool) -> None:
    rows = [measured([10], variant="push", backend="host", metrics=RATES) for _ in range(2)]
    for row, algorithm in zip(rows, ["Ring", "Tree"], strict=True):
        row["params"]["NCCL_ALGO"] = algorithm
    log = ranksweep.directory / "ours.log"
    log.write_text(printed(ranksweep, rows, "nccl-tests"))
    for row, back in zip(rows, imported(ranksweep, log).rows, strict=True):
        assert all(back[key] == row[key] for key in ("variant", "backend", "world_size", "params"))


def test_files_of_the_same_name_keep_their_directories(ranksweep: Tool) -> None:
    (ranksweep.directory / "new").mkdir()
    for name in ("a.json", "new/a.json"):
        save(ranksweep, name, SWEEP)
    assert "## new/a.json" in ranksweep("report a.json new/a.json").stdout


def test_several_files(ranksweep: Tool) -> None:
    files = save(ranksweep, "a.json", SWEEP), LOGS / "current.log"
    text = ranksweep("report", *files).stdout
    assert text.index("a.json") < text.index("median") < text.index("## current.log")
    assert "takes one file" in ranksweep("report", *files, "--format csv", status=2).stderr


def hostile_diagnosis() -> dict[str, object]:
    finding = {"kind": "host", "state": "slow", "hosts": [HOSTILE], "message": HOSTILE}
    lists = {name: [HOSTILE] for name in ("exclude", "hosts", "levels", "notes")}
    return lists | {"findings": [finding | {"evidence": [f"{HOSTILE}\n# heading"]}]}


def hostile_tuning() -> dict[str, object]:
    rule = json.loads(TUNING.read_text())["rules"][0] | {"name": HOSTILE, "over": HOSTILE}
    return {"rules": [rule], "lost": [rule | {"message": HOSTILE}], "notes": [HOSTILE]}


@pytest.mark.parametrize("option", ["--format table", "--format markdown", "--html -"])
@pytest.mark.parametrize("kind", ["tuning", "diagnosis"])
def test_a_tuning_or_diagnosis_in_every_format(ranksweep: Tool, kind: str, option: str) -> None:
    fields = hostile_tuning() if kind == "tuning" else hostile_diagnosis()
    head = {"format": f"ranksweep-{kind}", "version": 1}
    (ranksweep.directory / "file.json").write_text(json.dumps(head | fields))
    text = ranksweep("report file.json", option).stdout
    assert ("worst loss" if kind == "tuning" else "state=drain") in text and "alert(1)" in text
    assert all(line.isprintable() for line in text.split("\n"))
    if option == "--format markdown":
        text = re.sub(r"\n\n(    .*\n)+", "\n", text)  # Indented code is never markup.
    if option != "--format table":
        assert not re.search(r"<script|^# heading", text, re.MULTILINE)


@pytest.mark.parametrize("path", [TUNING, DIAGNOSIS], ids=["tuning", "diagnosis"])
def test_a_file_is_known_by_its_format_however_it_was_saved(ranksweep: Tool, path: Path) -> None:
    expected = ranksweep("report", path).stdout
    late = {"padding": ["ranksweep"] * 50_000} | json.loads(path.read_text())
    (ranksweep.directory / "late.gz").write_bytes(gzip.compress(json.dumps(late).encode()))
    assert ranksweep("report late.gz").stdout == expected
    piped = ranksweep.using(prefix=f"""sh -c 'cat "{path}" | "$0" "$@"'""")
    assert piped("report /dev/stdin").stdout == expected


def test_a_format_s_name_in_another_field_means_nothing(ranksweep: Tool) -> None:
    fields = {"tool": "ranksweep", "next": {"format": "ranksweep-tuning"}, "avg_time_ms": 2}
    (ranksweep.directory / "script.json").write_text(json.dumps(fields))
    assert "2000" in ranksweep("report script.json").stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--format csv", "valid: table, markdown"),
        ("--columns median", "are for result files"),
        ("--num-gpu 2", "are for result files"),
        ("--export python=rules.py", "--export takes"),
        (str(TUNING), "if it is the only file"),
    ],
    ids=["format", "columns", "hint", "export", "second file"],
)
def test_what_a_diagnosis_cannot_honour_is_refused(
    ranksweep: Tool, options: str, cause: str
) -> None:
    assert cause in ranksweep("report", DIAGNOSIS, options, "--html page.html", status=2).stderr
    assert list(ranksweep.directory.iterdir()) == []
