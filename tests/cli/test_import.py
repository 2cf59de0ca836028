"""Logs of other tools become rows like ours."""

import json
from pathlib import Path

import pytest

from documents import LOGS, imported
from harness import ROOT, Tool

REAL_LOGS = ROOT.parent / "shared/logs"
SIZES = [65536, 1048576, 16777216]
TIMES = {"out_of_place": [20, 80, 640], "in_place": [21, 82, 650]}
SUM = {"op": "sum"}


@pytest.mark.parametrize(
    ("name", "options", "collective", "params"),
    [
        ("current.log", "", "all_reduce", SUM),
        ("unnamed.log", "", "all_reduce", SUM),
        ("unnamed_ambiguous.log", "--collective scatter", "scatter", {"root": 1}),
        ("2018_milliseconds.log", "", "all_reduce", SUM),
        ("2019_algbw_is_busbw.log", "", "all_gather", {}),
        ("2021_redop.log", "", "reduce_scatter", SUM),
        ("2021_root.log", "", "broadcast", {"root": 1}),
        ("2021_redop_and_root.log", "", "reduce", SUM | {"root": 1}),
        ("2021_neither.log", "", "all_gather", {}),
        ("2021_blank_redop.log", "--collective alltoall", "alltoall", {}),
        ("per_iteration.log", "", "all_reduce", SUM),
        ("srun_labels.log", "", "all_reduce", SUM),
        ("mpirun_tags.log", "", "all_reduce", SUM),
        ("info_lines.log", "", "all_reduce", SUM),
        ("checks_off.log", "", "all_reduce", SUM),
        ("size_zero.log", "", "all_reduce", SUM),
        ("table_after_footer.log", "", "all_reduce", SUM),
        ("split_groups.log", "", "all_reduce", SUM | {"groups": 2}),
        ("pasted.log", "", "all_reduce", SUM),
        ("no_rank_list.log", "--num-gpu 4", "all_reduce", SUM),
        ("nccl_v3.json", "", "reduce", SUM | {"root": 1}),
        ("nccl_v1_misspelt.json", "", "reduce", SUM | {"root": 1}),
    ],
)
def test_every_layout_gives_the_same_rows(
    ranksweep: Tool, name: str, options: str, collective: str, params: dict[str, object]
) -> None:
    outcome = imported(ranksweep, LOGS / name, options)
    assert outcome.document["complete"]
    assert len(outcome.rows) == 6
    for placement, times in TIMES.items():
        for size, time in zip(SIZES, times, strict=True):
            row = outcome.row(bytes=size, placement=placement)
            identity = [row[key] for key in ("benchmark", "variant", "backend", "world_size")]
            assert identity == [collective, "nccl", "cuda", 4]
            shared = {"bytes": size, "dtype": "fp32", "placement": placement}
            assert row["params"] == shared | params
            assert row["status"] == "ok"
            assert row["latency_us"] == {"mean": pytest.approx(time)}
            assert row["metrics"]["algbw_gb_per_s"] == pytest.approx(size / time / 1e3, abs=0.01)
            assert "launches" not in row


def test_the_environment_is_kept_without_foreign_variables(ranksweep: Tool) -> None:
    environment = imported(ranksweep, LOGS / "current.log").document["environment"]
    assert environment["hosts"] == ["node-a", "node-b"]
    assert environment["devices"] == ["Example GPU"] * 4
    assert environment["versions"] == {"nccl": "2.27.3", "nccl-tests": "2.17.1"}
    environment = imported(ranksweep, LOGS / "nccl_v3.json").document["environment"]
    assert environment["variables"] == {"NCCL_ALGO": "Ring"}


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("current.log", "passed"),
        ("2021_redop.log", "passed"),
        ("checks_off.log", "unchecked"),
        ("nccl_v1_misspelt.json", "unchecked"),
        ("failed_footer_only.log", "failed"),
    ],
)
def test_only_a_check_that_ran_passes(ranksweep: Tool, name: str, check: str) -> None:
    assert {row["check"] for row in imported(ranksweep, LOGS / name).rows} == {check}


@pytest.mark.parametrize(
    ("name", "message"),
    [("one_wrong_cell.log", "35584300 wrong elements"), ("2021_large_error.log", "off by 0.3")],
)
def test_a_wrong_cell_spoils_its_own_row_only(ranksweep: Tool, name: str, message: str) -> None:
    row = imported(ranksweep, LOGS / name).row(status="wrong")
    assert (row["params"]["bytes"], row["params"]["placement"]) == (1048576, "in_place")
    assert row["check"] == "failed"
    assert message in row["message"]
    assert "latency_us" not in row


def test_rare_forms_of_rows(ranksweep: Tool) -> None:
    assert "dropped 2 rows of size 0" in imported(ranksweep, LOGS / "size_zero.log").stderr
    slow = imported(ranksweep, LOGS / "time_with_exponent.log")
    assert slow.row(bytes=1 << 34, placement="in_place")["latency_us"] == {"mean": 1.6e7}
    single = imported(ranksweep, LOGS / "2018_one_placement.log")
    assert [row["latency_us"]["mean"] for row in single.rows] == TIMES["out_of_place"]


def test_a_crash_keeps_the_finished_rows(ranksweep: Tool) -> None:
    outcome = imported(ranksweep, LOGS / "crash.log")
    assert [row["status"] for row in outcome.rows] == ["ok"] * 4 + ["failed"]
    assert not outcome.document["complete"]
    assert "warning: " in outcome.stderr
    assert "crash.log:2" in outcome.stderr


def test_several_collectives_after_one_that_died(ranksweep: Tool) -> None:
    outcome = imported(ranksweep, LOGS / "several.log")
    names = [row["benchmark"] for row in outcome.rows]
    assert names == ["alltoall"] + ["all_gather"] * 6 + ["sendrecv"] * 6
    assert outcome.rows[0]["status"] == "failed"
    assert not outcome.document["complete"]
    assert "the table of alltoall is incomplete" in outcome.stderr
    row = outcome.row(benchmark="sendrecv", bytes=65536, placement="in_place")
    assert "op" not in row["params"]
    assert row["check"] == "unchecked"


def test_repeated_runs_count_as_launches(ranksweep: Tool) -> None:
    text = (LOGS / "current.log").read_text()
    log = ranksweep.directory / "loop.log"
    log.write_text(text + text.replace("20.00", "20.03") + text)
    row = imported(ranksweep, log).row(bytes=65536, placement="out_of_place")
    assert [launch["samples_us"] for launch in row["launches"]] == [[20], [20.03], [20]]
    assert row["latency_us"] == {"mean": pytest.approx(20.01)}


def test_two_jobs_in_one_log_never_pass_for_one(ranksweep: Tool) -> None:
    refusal = ranksweep("import", LOGS / "two_jobs.log", "--json out.json", status=2).stderr
    assert "listed twice" in refusal
    assert "--num-gpu" in refusal
    outcome = imported(ranksweep, LOGS / "two_jobs.log", "--num-gpu 4")
    assert not outcome.document["complete"]
    assert outcome.row(bytes=65536, placement="out_of_place")["latency_us"] == {"mean": 21}


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("unnamed_ambiguous.log", "", ["gather or scatter", "--collective"]),
        ("unnamed_ambiguous.log", "--collective alltoall", ["cannot be alltoall", "fit gather"]),
        ("no_rank_list.log", "", ["--num-gpu"]),
        ("osu.log", "", ["--num-gpu"]),
        ("current.log", "--num-gpu 8", ["lists 4 ranks"]),
        ("current.log", "--collective reduce", ["the log says all_reduce"]),
        ("unnamed.log", "--collective all_gather", ["is all_gather", "fits only all_reduce"]),
    ],
)
def test_nothing_is_guessed(ranksweep: Tool, name: str, options: str, words: list[str]) -> None:
    message = ranksweep("import", LOGS / name, options, "--json out.json", status=2).stderr
    assert all(word in message for word in [f"{name}:", *words]), message
    assert not (ranksweep.directory / "out.json").exists()


def test_osu_tables(ranksweep: Tool) -> None:
    row = imported(ranksweep, LOGS / "osu.log", "--num-gpu 4").row(bytes=65536)
    assert (row["benchmark"], row["variant"], row["backend"]) == ("all_reduce", "mpi", "host")
    assert row["params"] == {"bytes": 65536, "dtype": "fp32", "placement": "out_of_place"} | SUM
    assert (row["latency_us"], row["check"]) == ({"mean": 20}, "unchecked")
    assert "metrics" not in row

    rows = imported(ranksweep, LOGS / "osu_full_per_peer.log", "--num-gpu 4").rows
    assert [row["params"]["bytes"] for row in rows] == SIZES
    assert [row["status"] for row in rows] == ["ok", "ok", "wrong"]
    # Its minimum and maximum are over ranks, and ours are over samples.
    assert rows[0]["latency_us"] == {"mean": 20}

    outcome = imported(ranksweep, LOGS / "osu_5_two_tests.log", "--num-gpu 4")
    assert [row["benchmark"] for row in outcome.rows] == ["p2p"] + ["broadcast"] * 3
    assert outcome.row(benchmark="broadcast", backend="cuda", dtype="int8", root=0, bytes=65536)


def test_osu_tables_of_several_types_and_a_failed_job(ranksweep: Tool) -> None:
    text = (LOGS / "osu.log").read_text()
    table = text[text.index("# Datatype") :]
    log = ranksweep.directory / "types.log"
    log.write_text(text + table.replace("FLOAT", "INT") + "rank 1 exited on signal 9 (Killed).\n")
    outcome = imported(ranksweep, log, "--num-gpu 4")
    *measured, failed = outcome.rows
    assert [row["params"]["dtype"] for row in measured] == ["fp32"] * 3 + ["int32"] * 3
    assert failed["status"] == "failed" and "signal 9" in failed["message"]
    assert not outcome.document["complete"]


def test_a_log_pasted_with_no_break_spaces(ranksweep: Tool) -> None:
    pasted = ranksweep.directory / "pasted.log"
    pasted.write_text((LOGS / "current.log").read_text().replace(" ", "\u00a0"))
    assert (
        imported(ranksweep, pasted).document == imported(ranksweep, LOGS / "current.log").document
    )


def test_python_s_nan_beside_the_figures(ranksweep: Tool) -> None:
    fields = {"loss": float("nan"), "note": 'a "NaN', "low": float("-inf"), "tokens_per_sec": 7}
    script = ranksweep.directory / "script.json"
    script.write_text(json.dumps(fields))
    outcome = imported(ranksweep, script)
    assert outcome.rows[0]["metrics"] == {"tokens_per_s": 7}
    settings = outcome.document["settings"]
    assert (settings["note"], settings["loss"], settings["low"]) == ('a "NaN', "NaN", "-Infinity")


@pytest.mark.parametrize("first", ['{"loss": NaN}', "{'loss': 1}", "{n1} up", '{"a": "{"}', "[{}]"])
def test_a_log_may_begin_like_json(ranksweep: Tool, first: str) -> None:
    log = ranksweep.directory / "log"
    log.write_text(f"{first}\n{(LOGS / 'current.log').read_text()}")
    assert len(imported(ranksweep, log).rows) == 6


def test_a_log_can_come_through_a_pipe(ranksweep: Tool) -> None:
    piped = ranksweep.using(prefix=f"""sh -c 'cat "{LOGS}/current.log" | "$0" "$@"'""")
    assert len(imported(piped, Path("/dev/stdin")).rows) == 6


def edited_json(name: str, **changes: object) -> str:
    return json.dumps(json.loads((LOGS / name).read_text()) | changes)


OURS = '{"format": "ranksweep", "version": %d, "results": [%s]}'
ROW = '{"benchmark": "b", "variant": "v", "backend": "host", "world_size": 1, "status": "ok"%s}'
BAD_FILES = {
    "empty": ("", "is empty"),
    "blank": ("\ufeff \r\n\n", "is empty"),
    "prose": ("Dear all,\n4 8 float\n", "holds no table of nccl-tests"),
    "foreign JSON": ('{"name": "x"}', "is JSON, but neither"),
    "cut JSON": ((LOGS / "nccl_v3.json").read_text()[:300], "at line 5, column"),
    "cut result": ((OURS % (1, ROW % ""))[:-9], "at line 1, column"),
    "no rows": ("\n".join((LOGS / "current.log").read_text().splitlines()[:3]), "no rows"),
    "no results": (OURS % (1, ""), "has no rows"),
    "newer result": (OURS % (2, ROW % ""), "format version 2"),
    "bad nccl row": (edited_json("nccl_v3.json", results=[{}]), "row 1: key 'type' not found"),
    "row twice": (OURS % (1, ROW % "" + "," + ROW % ""), "row 2 (b/v, 1 rank) repeats"),
    "negative time": (OURS % (1, ROW % ', "latency_us": {"min": -1}'), "has the time -1"),
    "no samples": (OURS % (1, ROW % ', "launches": [{}]'), "launch without samples"),
    "text as figure": ('{"tokens_per_sec": "fast"}', "'tokens_per_sec' must be a number"),
    "NaN as figure": ('{"tokens_per_sec": NaN}', "'tokens_per_sec' must be a number"),
    "only nulls": ('{"tokens_per_sec": null}', "figures are null"),
    "deep": ('{"a":' + "[" * 100_000, "nested too deeply: the limit is 32"),
    "wide": (json.dumps(dict.fromkeys(range(10_001))), "more than 10000 fields"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files_are_refused_with_the_cause(ranksweep: Tool, kind: str) -> None:
    text, cause = BAD_FILES[kind]
    (ranksweep.directory / "bad.txt").write_text(text)
    for command in ("import bad.txt --json out.json", "compare bad.txt bad.txt", "report bad.txt"):
        message = ranksweep(command, status=2).stderr
        assert "bad.txt" in message
        assert cause in message


@pytest.mark.parametrize(
    ("start", "size", "limit"),
    [(b"{", 2 << 30, "64 MiB"), (b"#", 17 << 30, "16 GiB"), (b"#", 1 << 30, "16 MiB")],
)
def test_huge_files_are_refused(ranksweep: Tool, start: bytes, size: int, limit: str) -> None:
    with (ranksweep.directory / "sparse").open("wb") as sparse:
        sparse.write(start)
        sparse.truncate(size)
    assert f"is {limit}" in ranksweep("report sparse", status=2).stderr


@pytest.mark.skipif(not REAL_LOGS.is_dir(), reason="the logs of real clusters are not here")
@pytest.mark.parametrize(
    ("name", "options", "ranks", "rows", "last"),
    [
        ("nccl_2021_allgather_no_redop.log", "--collective all_gather", 8, 58, 32669),
        ("nccl_2021_alltoall_blank_redop.log", "--collective alltoall", 8, 58, 33234),
        ("nccl_2021_reduce_redop_root.log", "", 8, 64, 37539),
        ("nccl_2021_allreduce_mpirun_tags_info.log", "", 16, 60, 184216),
        ("nccl_2178_five_collectives_10r.log", "", 10, 100, 690729),
        ("nccl_2176_alltoall_crash_then_sendrecv.log", "", 8, 20, 1.6e7),
        ("nccl_json_v3_allreduce.json", "", 8, 2, 62675.926806),
        ("osu_allreduce.log", "--num-gpu 2", 2, 19, 196.46),
        ("osu_alltoall_full_checked.log", "--num-gpu 2", 2, 15, 5.84),
    ],
)
def test_real_logs(
    ranksweep: Tool, name: str, options: str, ranks: int, rows: int, last: float
) -> None:
    outcome = imported(ranksweep, REAL_LOGS / name, options)
    expected = [("failed", ranks)] * ("crash" in name) + [("ok", ranks)] * rows
    assert [(row["status"], row["world_size"]) for row in outcome.rows] == expected
    assert outcome.rows[-1]["latency_us"] == {"mean": last}
    assert outcome.document["complete"] == ("crash" not in name)
    assert ("warning" in outcome.stderr) == ("crash" in name)
    collective = outcome.rows[0]["benchmark"].replace("_", "")
    assert f"_{collective}" in name or "five" in name
