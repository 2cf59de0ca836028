"""Logs as operators have them: damaged, from many hosts, and in folders."""

import json
import re
import textwrap
from collections.abc import Callable

import pytest

from documents import LOGS, compared, imported
from harness import QUICK, Tool, warning_codes
from pair_logs import FAILURE, crashed, saved_as, table


def folded(line: str, width: int = 80) -> list[str]:
    return [line[start : start + width] for start in range(0, len(line), width)]


DAMAGE: dict[str, Callable[[str], list[str]]] = {
    **{
        f"folded at {width}": lambda line, width=width: folded(line, width)
        for width in (72, 80, 100)
    },
    "folded and trimmed": lambda line: [part.rstrip() for part in folded(line)],
    "wrapped at spaces": lambda line: textwrap.wrap(line, 80),
    "coloured": lambda line: [f"\x1b[1;32m{line}\x1b[0m\x1b[K"],
    "from BuildKit": lambda line: [f"#12 1.234 {line}"],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_log_as_it_was_saved_gives_the_same_rows(ranksweep: Tool, damage: str) -> None:
    clean = imported(ranksweep, saved_as(ranksweep, "clean.gz", table()))
    text = "".join(f"{part}\n" for line in table().splitlines() for part in DAMAGE[damage](line))
    damaged = imported(ranksweep, saved_as(ranksweep, "log", text))
    # Whether a full line was broken at a space cannot be told, which shows in a GPU's name alone.
    assert str(damaged.rows).replace(" ", "") == str(clean.rows).replace(" ", "")
    assert len(clean.rows) == 4 and damaged.document["complete"]


def test_a_cut_archive_is_refused(ranksweep: Tool) -> None:
    path = saved_as(ranksweep, "log.gz", table())
    path.write_bytes(path.read_bytes()[:-20])
    assert "log.gz: unexpected end of file" in ranksweep("report", path, status=2).stderr


def test_hosts_and_devices_are_never_blended(ranksweep: Tool) -> None:
    text = table() + table("node04 node03", 2) + table("node03 node04", 4, bus="11")
    rows = imported(ranksweep, saved_as(ranksweep, "log", text)).rows[::4]
    assert [(row["params"]["hosts"], row["metrics"]["busbw_gb_per_s"]) for row in rows] == [
        ("node[01-02]", 20),
        ("node[03-04]", 2),
        ("node[03-04]", 4),
    ]
    assert rows[2]["params"]["devices"] == "0000:11:00/0000:11:00"
    assert rows[2]["hosts"][1] == {
        "name": "node04",
        "model": "Example GPU 80GB HBM3",
        "devices": ["0000:11:00"],
    }


def test_a_merged_rate_follows_from_the_time(ranksweep: Tool) -> None:
    row = imported(ranksweep, saved_as(ranksweep, "log", table() + table(busbw=2))).rows[0]
    rate = row["params"]["bytes"] / row["latency_us"]["mean"] / 1e3
    assert row["metrics"]["busbw_gb_per_s"] == pytest.approx(rate, rel=1e-4)
    assert warning_codes(row) == {"repeats_differ"} and "hosts" not in row["params"]


def test_a_folder_with_a_crash_and_a_stranger(ranksweep: Tool) -> None:
    saved_as(ranksweep, "pairs/a.log.gz", table())
    saved_as(ranksweep, "pairs/b.log", crashed(table("node01 node03")))
    saved_as(ranksweep, "pairs/c.log", crashed(table("node02 node03"), ""))
    saved_as(ranksweep, "pairs/notes.txt", "Speed: 3 GB/s")
    outcome = imported(ranksweep, ranksweep.directory / "pairs")
    assert [row["status"] for row in outcome.rows] == ["ok"] * 4 + ["failed"] * 2
    assert outcome.row(hosts="node[01,03]")["message"].endswith(f"b.log: {FAILURE}")
    assert re.search("notes.txt .* formats are not read", outcome.stderr)
    report = ranksweep("report pairs").stdout
    assert report.count("## ") == 3 and "peer went away" in report


def test_links_in_a_folder_are_followed_and_each_log_counts_once(ranksweep: Tool) -> None:
    folder = saved_as(ranksweep, "all/a.log", table()).parent
    saved_as(ranksweep, "elsewhere/b.log", table("node01 node03"))
    saved_as(ranksweep, "beside.log", table("node08 node09"))
    links = {
        "more": "../elsewhere",
        "0": "a.log",
        "here": ".",
        "up": "..",
        "loop": "loop",
        "x": "y",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    outcome = imported(ranksweep, folder)
    assert [row["params"]["hosts"] for row in outcome.rows[::4]] == ["node[01-02]", "node[01,03]"]
    assert not any("launches" in row for row in outcome.rows)
    for errors in (outcome.stderr, ranksweep("report all").stderr):
        assert re.findall(r"left out: cannot read \S*/(\w+):", errors) == ["loop", "x"]
    # Both pairs have node01, so no host can be judged.
    assert "judge 3 hosts" in ranksweep("diagnose all", status=2).stdout


def test_collective_is_for_the_logs_that_need_it(ranksweep: Tool) -> None:
    def unnamed(busbw: float) -> str:
        return table(name="alltoall", busbw=busbw).partition("\n")[2]

    def rates(options: str) -> dict[str, float]:
        rows = imported(ranksweep, ranksweep.directory / "old", options).rows
        return {row["benchmark"]: row["metrics"]["busbw_gb_per_s"] for row in rows}

    # Only alltoall goes unchecked in place.
    saved_as(ranksweep, "old/a.log", unnamed(36))
    saved_as(ranksweep, "old/b.log", unnamed(13).replace("       0\n", "     N/A\n"))
    assert rates("") == rates("--collective alltoall") == {"all_gather": 36, "alltoall": 13}
    saved_as(ranksweep, "old/b.log", unnamed(13).replace("       0", "     N/A"))
    assert rates("--collective alltoall") == {"all_gather": 36, "alltoall": 13}
    assert "all_gather, 2 ranks" in ranksweep("report old --collective alltoall").stdout
    for command in ("import --json a.json", "report", "diagnose"):
        refused = ranksweep(command, "old/a.log --collective alltoall", status=2)
        assert "but the log fits only all_gather" in refused.stderr


def test_logs_with_short_rank_lists_or_other_gpus_are_never_blended(ranksweep: Tool) -> None:
    def short(hosts: str, busbw: float) -> str:
        return re.sub(r"#  Rank  1 ", "#  Rank  3 ", table(hosts, busbw, "sendrecv"))

    log = saved_as(ranksweep, "short", short("a1 a2", 190) + short("m1 m2", 355))
    rows = imported(ranksweep, log, "--num-gpu 4").rows[::4]
    assert [(row["params"]["hosts"], row["metrics"]["busbw_gb_per_s"]) for row in rows] == [
        ("a[1-2]", 190),
        ("m[1-2]", 355),
    ]
    log = saved_as(ranksweep, "models", table() + table(busbw=2).replace("Example", "Other"))
    rows = imported(ranksweep, log).rows[::4]
    assert [row["params"]["model"] for row in rows] == ["ExampleGPU80GBHBM3", "OtherGPU80GBHBM3"]


def test_a_rank_list_that_is_cut_at_its_end_is_noticed(ranksweep: Tool) -> None:
    of_eight = table().replace("20.00       0", "35.00       0")
    log = saved_as(ranksweep, "log", of_eight + table(name="sendrecv"))
    assert "need more than the 2 that it lists" in ranksweep("report", log, status=2).stderr
    assert [row["world_size"] for row in imported(ranksweep, log, "--num-gpu 8").rows] == [8] * 8
    assert "--num-gpu is 4, but" in ranksweep("report", log, "--num-gpu 4", status=2).stderr


def test_runs_under_other_settings_are_never_blended(ranksweep: Tool) -> None:
    def values(name: str, *texts: str) -> list[str]:
        for number, text in enumerate(texts):
            saved_as(ranksweep, f"{name}/{number}", text)
        rows = imported(ranksweep, ranksweep.directory / name).rows
        return sorted({row["params"][name] for row in rows})

    theirs = json.loads((LOGS / "nccl_v3.json").read_text())
    settings = [["NCCL_ALGO=Ring"], ["NCCL_ALGO=Tree"], [], ["NCCL_DEBUG_FILE=a"]]
    texts = [json.dumps(theirs | {"env": env}) for env in settings]
    assert values("NCCL_ALGO", *texts) == ["Ring", "Tree", "unknown"]
    versions = ["2.22.3", "2.28.7"]
    assert values("nccl", *(f"NCCL version {v}+cuda12\n{table()}" for v in versions)) == versions
    cell = {"name": "SendRecv", "ranks": 8, "size": 1000, "type": "int8", "inPlace": 0}
    cell |= {"time": 1, "algBw": 1, "busBw": 1}
    assert values("nodes", *(json.dumps(cell | {"nodes": n}) for n in (1, 2))) == ["1", "2"]


def test_nccl_s_version_is_found_in_its_own_message(ranksweep: Tool) -> None:
    def version(*versions: str) -> str:
        line = "node01:500:500 [0] NCCL INFO NCCL version {}+cuda12.2\n# Using"
        text = "".join(table().replace("# Using", line.format(each)) for each in versions)
        document = imported(ranksweep, saved_as(ranksweep, "log", text)).document
        return document["environment"]["versions"]["nccl"]

    assert version("2.22.3") == "2.22.3"
    assert version("2.22.3", "2.28.7", "2.22.3") == "2.22.3 and 2.28.7"


@pytest.mark.parametrize("form", ["lines", "list", "indented"])
def test_the_json_of_rccl_tests(ranksweep: Tool, form: str) -> None:
    cell = {"size": 1 << 20, "type": "float", "redop": "sum", "time": 50.0, "algBw": 20.97}
    alone = cell | {"name": "AllReduce", "gpus": 2, "busBw": 20.97}
    with_mpi = cell | {"name": "ReduceScatter", "ranks": 2, "gpusPerRank": 4, "busBw": 18.35}
    cells = [
        alone | {"inPlace": 0, "#wrong": "0"},
        alone | {"inPlace": 1, "#wrong": "3"},
        with_mpi | {"inPlace": 0, "wrong": "N/A"},
        with_mpi | {"inPlace": 1, "wrong": "0", "size": 1 << 17},
    ]
    lines = "\r\n".join(map(json.dumps, cells))
    text = lines if form == "lines" else json.dumps(cells, indent=1 if form == "indented" else None)
    outcome = imported(ranksweep, saved_as(ranksweep, "rccl.json", text))
    assert [(r["benchmark"], r["world_size"], r["status"], r["check"]) for r in outcome.rows] == [
        ("all_reduce", 2, "ok", "passed"),
        ("all_reduce", 2, "wrong", "failed"),
        ("reduce_scatter", 8, "ok", "unchecked"),
        ("reduce_scatter", 8, "ok", "passed"),
    ]
    assert {row["params"]["bytes"] for row in outcome.rows} == {1 << 20}
    assert outcome.rows[0]["latency_us"] == {"mean": 50} and "warning" not in outcome.stderr
    assert "entry" in ranksweep("report", saved_as(ranksweep, "cut", text[:-9]), status=2).stderr


def test_logs_of_other_hosts_compare(ranksweep: Tool) -> None:
    good = saved_as(ranksweep, "good", table())
    slow = saved_as(ranksweep, "slow", table("node01 node03", 2))
    rows = compared(ranksweep, "compare", good, slow, status=1).rows
    assert {row["verdict"] for row in rows} == {"worse"}
    # A crash in the baseline is nothing that the other side lacks.
    mixed = saved_as(ranksweep, "mixed", crashed(table(name="alltoall")) + table())
    compared(ranksweep, "compare", mixed, good, status=0)
    compared(ranksweep, "compare", good, mixed, status=1)


def test_in_place_alltoall_is_not_missing_from_our_run(simulated: Tool) -> None:
    ours = simulated.run("alltoall -b 4K -e 4K -g 2 -d float", QUICK)
    text = table(name="alltoall", busbw=0.001).replace("67108864       8388608", "4096 512")
    log = saved_as(simulated, "log", re.sub(r" +268435456 +33554432 .*\n", "", text))
    assert len(ours.rows) == 1
    assert "only nccl-tests runs them" in simulated("compare", log, simulated.result_file).stdout


def test_what_a_heading_or_a_footer_changes(ranksweep: Tool) -> None:
    def rows(text: str, options: str = "") -> list[dict]:
        return imported(ranksweep, saved_as(ranksweep, "log", text), options).rows

    launches = table().replace("   time", "cputime").replace("3355.4", "   4.5")
    assert rows(launches)[0]["latency_us"]["mean"] == pytest.approx(3355.4, rel=1e-4)
    assert warning_codes(rows(table().replace(": 20 \n", ": 20 FAILED\n"))[0]) == {"below_floor"}
    assert rows(table().replace("   float", "fp8_e4m3"))[0]["params"]["dtype"] == "fp8e4m3"
    in_place = "\n".join(line[:85] if "Rank" not in line else line for line in table().splitlines())
    assert {row["params"]["placement"] for row in rows(in_place.replace("out-of", "in"))} == {
        "in_place"
    }
    eight = table().replace("20.00       0", "35.00       0")
    assert rows(eight, "--num-gpu 8")[0]["world_size"] == 8
    cut = saved_as(ranksweep, "cut", re.sub(r"(node02.*\n)", r"\1...\n", eight))
    assert "--num-gpu" in ranksweep("report", cut, status=2).stderr


def test_newer_json_with_a_process_for_several_gpus(ranksweep: Tool) -> None:
    document = json.loads((LOGS / "nccl_v3.json").read_text()) | {"version": 4}
    config = document["config"]
    config |= {"ngpus": 2, "devices": config["devices"][::2]}
    rows = imported(ranksweep, saved_as(ranksweep, "new.json", json.dumps(document))).rows
    assert {row["world_size"] for row in rows} == {4}


@pytest.mark.parametrize(
    ("title", "column", "test", "time"),
    [
        ("Latency", "Latency (us)", "latency", 500),
        ("Latency", "Avg Latency(us)", "latency", 500),
        ("Bandwidth", "Bandwidth (MB/s)", "bw", 2),
        ("Bi-Directional Bandwidth", "Bandwidth (MB/s)", "bibw", 4),
    ],
)
def test_osu_between_two_ranks(
    ranksweep: Tool, title: str, column: str, test: str, time: float
) -> None:
    text = f"# OSU MPI {title} Test v7.4\n# Datatype: MPI_CHAR.\n# Size  {column}\n1000  500.00\n"
    theirs = imported(ranksweep, saved_as(ranksweep, "log", text)).row()
    ranksweep.result_file.unlink()
    ours = ranksweep.run(f"p2p --set bytes=1000 --set test={test} --dry-run").row()
    for key in ("benchmark", "variant", "backend", "world_size", "params"):
        assert theirs[key] == ours[key]
    assert theirs["latency_us"] == {"mean": time}
