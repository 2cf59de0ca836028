"""`diagnose` on logs, and live on one host of simulated GPUs."""

import itertools
import json
import re
import signal
from collections.abc import Callable

import pytest

from documents import flowing
from faults import assert_nothing_left, saved, wait_until
from harness import ROOT, Tool, finish
from pair_logs import causes, crashed, diagnosed, saved_as, table

REAL_LOGS = ROOT.parent / "shared/logs"
HOSTS = [f"node0{number}" for number in range(1, 7)]


def write_pairs(tool: Tool, log_of: Callable[[str], str]) -> None:
    """The files' names say nothing."""
    for number, pair in enumerate(itertools.combinations(HOSTS, 2)):
        saved_as(tool, f"logs/{number}.gz", log_of(" ".join(pair)))


def test_several_faults_at_once(ranksweep: Tool) -> None:
    def log_of(pair: str) -> str:
        if pair == "node01 node02":
            return crashed(table(pair), "")
        if pair == "node02 node04":
            return "".join(table(pair).partition("   268435456  ")[:1])
        # The second test is ten times slower everywhere, and shows no fault.
        return table(pair, 10 if "node03" in pair else 20) + table(pair, 2, "alltoall")

    write_pairs(ranksweep, log_of)
    saved_as(ranksweep, "logs/notes.txt", "not a log\n")
    outcome = diagnosed(ranksweep, "logs --html page.html", status=1)
    assert causes(outcome) == [
        "dead link node01,node02",
        "dead link node02,node04",
        "slow host node03",
    ]
    # Each link failed in its only run, which is too little to drain a host for.
    assert outcome.document["exclude"] == ["node03"]
    assert outcome.stdout.startswith("Found in 6 hosts: 2 dead links, 1 slow host.")
    assert "--exclude=node03" in outcome.stdout
    assert "scontrol update nodename=node03 state=drain" in outcome.stdout
    assert "10.00 GB/s from 64 MiB to 256 MiB, 50% below the healthy 20.00" in flowing(
        outcome.stdout
    )
    assert "notes.txt" in outcome.stderr and "1 of 16 files could not be used" in outcome.stdout
    page = (ranksweep.directory / "page.html").read_text()
    halved = re.findall(r"(node\d+) with (node\d+): 50%", page)
    assert len(halved) == 5 and all("node03" in pair for pair in halved)


def test_a_slow_host_that_also_crashed_once_is_one_fault(ranksweep: Tool) -> None:
    def log_of(pair: str) -> str:
        text = table(pair, 2 if "node03" in pair else 20)
        return crashed(text) if pair == "node03 node04" else text

    write_pairs(ranksweep, log_of)
    outcome = diagnosed(ranksweep, "logs", status=1)
    assert causes(outcome) == ["slow host node03"] and "also fails with node04" in outcome.stdout


def test_the_threshold_and_the_minimum(ranksweep: Tool) -> None:
    write_pairs(ranksweep, lambda pair: table(pair, 18 if "node05" in pair else 20))
    assert diagnosed(ranksweep, "logs", status=0).stdout.startswith("No fault was found in 6 hosts")
    assert causes(diagnosed(ranksweep, "logs --threshold 5", status=1)) == ["slow host node05"]
    assert causes(diagnosed(ranksweep, "logs --min-busbw 19", status=1)) == ["slow host node05"]
    outcome = diagnosed(ranksweep, "logs --min-busbw 40", status=1)
    assert causes(outcome) == ["slow cluster"] and outcome.document["exclude"] == []
    assert "was not applied" in diagnosed(ranksweep, "logs --min-busbw 8G=40", status=2).stdout


def test_a_lone_log_is_not_judged_but_gets_the_published_figure(ranksweep: Tool) -> None:
    saved_as(ranksweep, "log", table("a " * 8, 400).replace("Example GPU", "NVIDIA H100"))
    text = flowing(diagnosed(ranksweep, "log", status=2).stdout)
    assert text.startswith("There is too little data") and "a minimum of 460 at 16 GiB" in text
    saved_as(ranksweep, "log", table("a " * 8, 400).replace("Example GPU", "NVIDIA H100 PCIe"))
    assert "published" not in diagnosed(ranksweep, "log", status=2).stdout


def test_only_a_field_named_runs_makes_a_diagnosis_worth_a_backup(ranksweep: Tool) -> None:
    write_pairs(ranksweep, table)
    found = diagnosed(ranksweep, "logs", status=0).document
    for fields, is_kept in [({"mine": {"runs": 1}}, False), ({"runs": {}}, True)]:
        ranksweep.result_file.write_text(json.dumps(found | fields, separators=(",", " : ")))
        assert ("is kept as" in diagnosed(ranksweep, "logs", status=0).stderr) == is_kept


def test_a_hosts_name_stays_text(ranksweep: Tool) -> None:
    odd = "$(x)<b>"
    write_pairs(
        ranksweep, lambda pair: table(pair.replace("node03", odd), 5 if "node03" in pair else 20)
    )
    assert f"'nodename={odd}'" in diagnosed(ranksweep, "logs --html page.html", status=1).stdout
    assert "<b>" not in (ranksweep.directory / "page.html").read_text()


@pytest.mark.skipif(not REAL_LOGS.is_dir(), reason="the logs of real clusters are not here")
def test_real_clusters(ranksweep: Tool) -> None:
    assert causes(diagnosed(ranksweep, str(REAL_LOGS / "pairs_healthy"), status=0)) == []
    outcome = diagnosed(ranksweep, str(REAL_LOGS / "pairs_faulty"), status=1)
    dead = ["02,08", "03,08", "05,16", "07,16", "08,09"]
    found = [cause.replace("cnode2-0", "") for cause in causes(outcome)]
    assert found == [f"dead link {pair}" for pair in dead] + ["slow islands"]
    islands = [
        [int(host[-2:]) for host in group] for group in outcome.document["findings"][-1]["groups"]
    ]
    assert islands == [[1, 2, 3, 4, 6, 9, 12, 16, 17], [5, 7, 8, 10, 11, 13, 14, 15]]
    assert outcome.document["exclude"] == ["cnode2-008", "cnode2-016"]


def test_markdown_is_that_of_the_saved_diagnosis(ranksweep: Tool) -> None:
    write_pairs(ranksweep, lambda pair: table(pair, 10 if "node03" in pair else 20))
    outcome = diagnosed(ranksweep, "logs --format markdown", status=1)
    assert outcome.stdout.startswith("**Found in 6 hosts: 1 slow host.**")
    assert outcome.stdout == ranksweep("report result.json --format markdown").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent", "cannot read absent"),
        (". --all-pairs", "is for a live run"),
        ("--num-gpu 2", "are for logs"),
        ("--backend gpu", "valid: cuda, host"),
        ("--resume --json /dev/null", "needs the --json FILE"),
        ("--format csv", "valid: table, markdown, prometheus"),
        (". --expect a:4", "names alone"),
        (". --expect a[1", "for --expect"),
        ("--threshold 0", "a percentage above 0"),
        ("--backend cuda --env CUDA_VISIBLE_DEVICES=-1", "no host could be tested"),
    ],
)
def test_bad_usage(ranksweep: Tool, arguments: str, cause: str) -> None:
    assert cause in ranksweep("diagnose", arguments, status=2).stderr


@pytest.fixture
def four_gpus(faulty_simulated: Tool) -> Tool:
    return faulty_simulated.with_env(RANKSWEEP_SIM_CLOCK="virtual", RANKSWEEP_SIM_GPUS=4)


def test_a_slow_gpu_is_named_and_an_interrupted_run_goes_on(four_gpus: Tool) -> None:
    tool = four_gpus.with_env(RANKSWEEP_SIM_SLOW=2)
    process = tool.start("diagnose --ci --json result.json")
    wait_until(tool.result_file.exists, "the first round")
    process.send_signal(signal.SIGTERM)
    finish(process, 128 + signal.SIGTERM)
    assert_nothing_left(tool)
    assert not saved(tool)["complete"]

    outcome = diagnosed(tool, "--ci --resume", status=1)
    assert "round 1" not in outcome.stderr and outcome.document["complete"]
    (finding,) = outcome.document["findings"]
    gpus = tool.using(directory=tool.directory.parent)("run copy --ci --num-gpu 3 --json -")
    address = json.loads(gpus.stdout)["environment"]["ranks"][2]["pci_address"].lower()
    assert (finding["kind"], finding["state"], finding["device"] + ".0") == (
        "device",
        "slow",
        address,
    )
    assert "its sizes is ci" in tool("diagnose --resume --json result.json", status=2).stderr
    assert tool("diagnose result.json --threshold 60").stdout.startswith("No fault")


def test_our_own_results_are_judged_too(four_gpus: Tool) -> None:
    four_gpus.with_env(RANKSWEEP_SIM_SLOW=1).run("copy --ci --num-gpu 4")
    assert "The GPU at" in four_gpus("diagnose result.json", status=1).stdout
