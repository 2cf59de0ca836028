"""`diagnose` on the untidy logs of a fleet, and from one night to the next."""

import itertools
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pytest

from documents import flowing
from harness import ROOT, Outcome, Tool
from pair_logs import GIB, MIB, causes, diagnosed, saved_as, sweep_log, table

FOUR = ["n1", "n2", "n3", "n4"]
SIX = [*FOUR, "n5", "n6"]
SMALL_SIZES = [MIB, 4 * MIB]
DIES = "n4: Test CUDA failure common.cu:941 'invalid device ordinal'\n"


def pairs(hosts: list[str], log_of: Callable[[list[str]], str]) -> list[str]:
    return [log_of(list(pair)) for pair in itertools.combinations(hosts, 2)]


def stopped(log: str, before: str = f"{64 * MIB:12}  ", last_words: str = "") -> str:
    return log[: log.index(before)] + last_words


def write(tool: Tool, logs: Iterable[str], folder: str = "logs") -> None:
    for number, log in enumerate(logs):
        saved_as(tool, f"{folder}/{number}.log", log)


def states(outcome: Outcome) -> str:
    """A letter for each host."""
    return "".join(host["state"][0] for host in outcome.document["host_status"])


def hanging_n3(hosts: list[str]) -> str:
    return stopped(sweep_log(hosts)) if "n3" in hosts else sweep_log(hosts)


def slow_n3(hosts: list[str]) -> str:
    return sweep_log(hosts, 60 if "n3" in hosts else 180)


def slow_at_the_end(hosts: list[str]) -> str:
    return sweep_log(hosts, last_rate=68 if "n3" in hosts else None)


def crashed_once() -> list[str]:
    logs = [log for n in (1, 2) for log in pairs(FOUR, lambda p, n=n: sweep_log(p, 45 * n, gpus=n))]
    error = "n1: Test NCCL failure common.cu:401 'remote process exited'\n"
    return [stopped(logs[0], f"{MIB:12}  ", error), *logs[1:]]


def wrong_without_a_variable() -> list[str]:
    def log_of(hosts: str, wrong: int) -> str:
        return sweep_log([f"n{digit}" for digit in hosts], 90, gpus=1, wrong=wrong)

    fixed = ["+ export NCCL_CROSS_NIC=1\n" + log_of(h, 0) for h in ("2356", "278", "124", "128")]
    aftermath = "srun: error: n8: task 3: Exited with exit code 1\n"
    return fixed + [
        log_of(hosts, 64) + aftermath for hosts in ("1278", "278", "456", "148", "1268")
    ]


# The logs, the findings, the hosts' states, and words of the report.
CASES = {
    "a slow majority": (
        pairs(SIX, lambda hosts: sweep_log(hosts, 400 if hosts == ["n1", "n2"] else 100)),
        [f"slow host {host}" for host in SIX[2:]],
        "hhbbbb",
        "nodename=n[3-6]",
    ),
    "a host hangs, and one log is short": (
        [*pairs(SIX, hanging_n3), sweep_log(["n1", "n2"], sizes=SMALL_SIZES)],
        ["dead host n3"],
        "hhbhhh",
        "its log stops after 16 MiB (logs/1.log)",
    ),
    "every run hangs": (
        pairs(SIX, lambda hosts: stopped(sweep_log(hosts))),
        ["dead cluster"],
        "ssssss",
        "Every run fails",
    ),
    "a host dies before the list of ranks": (
        [sweep_log([h]) for h in ("n1", "n2", "n3")]
        + [stopped(sweep_log(["n4"]), "#  Rank", DIES)],
        ["dead host n4"],
        "hhhb",
        "invalid device ordinal",
    ),
    "a host dies before it prints anything": (
        [sweep_log(["n1"]), sweep_log(["n2"]), "srun: error: n3: task 0: Segmentation fault\n"],
        ["dead unexplained n3"],
        "hhs",
        "Segmentation fault (logs/2.log)",
    ),
    "a missing GPU": (
        [sweep_log([host], gpus=3 if host == "n2" else 4) for host in FOUR],
        ["dead missing_gpu n2"],
        "hbhh",
        "It has none at 0000:4a:00.",
    ),
    "a slow host ran other sizes": (
        [sweep_log([host]) for host in ("n1", "n2", "n4")]
        + [sweep_log(["n3"], 18, sizes=[2 * MIB << 2 * step for step in range(7)])],
        ["slow host n3"],
        "hhbh",
        "90% below",
    ),
    "a host ran only small sizes": (
        [sweep_log(["n1"]), sweep_log(["n2"]), sweep_log(["n3"], sizes=SMALL_SIZES)],
        [],
        "hhn",
        "1 of 3 hosts could not be judged",
    ),
    "a host went bad": (
        [sweep_log([h], n + (110 if h == "n3" and n else 370)) for h in FOUR for n in range(3)],
        ["unstable host n3"],
        "hhsh",
        "it ran slowly in 2 of 3 runs",
    ),
    "slow at the largest size": (
        pairs(SIX, slow_at_the_end),
        ["slow host n3"],
        "hhbhhh",
        "The loss is at large sizes.",
    ),
    "pairs are fine, and three hosts are not": (
        [*pairs(FOUR[:3], sweep_log), sweep_log(FOUR[:3], 20)],
        ["slow scale n1,n2,n3"],
        "sss",
        "Measured, but not compared all_reduce on 3 x 2 GPUs",
    ),
    "every job of three hosts fails": (
        [*pairs(FOUR, sweep_log), *(stopped(sweep_log(FOUR[i : i + 3])) for i in (0, 1))],
        ["dead scale n1,n2,n3,n4"],
        "ssss",
        "With 3 hosts or more",
    ),
    "all on sockets": (
        pairs(
            FOUR[:3], lambda h: sweep_log(h, 3, info="n1:5:5 [0] NCCL INFO Using network Socket")
        ),
        ["slow cluster"],
        "sss",
        "fell back to TCP sockets",
    ),
    "far below the published figure": (
        [sweep_log([host], 120, gpus=8) for host in FOUR],
        ["slow cluster"],
        "ssss",
        "the 370 that is published",
    ),
    "a setting, and not a host": (
        wrong_without_a_variable(),
        ["wrong setting"],
        "hhnhnnhh",
        "With NCCL_CROSS_NIC unset, 5 of 5 such runs gave wrong results, and 0 of the 4 others.",
    ),
    "a pair crashed once": (crashed_once(), ["unstable link n1,n2"], "sshh", "1 of 2 runs"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_cause_and_each_hosts_state(ranksweep: Tool, case: str) -> None:
    logs, expected, letters, words = CASES[case]
    write(ranksweep, logs)
    outcome = diagnosed(ranksweep, "logs", status=1 if expected else 2)
    assert (causes(outcome), states(outcome)) == (expected, letters)
    hosts = outcome.document["hosts"]
    bad = [host for host, letter in zip(hosts, letters, strict=True) if letter == "b"]
    assert outcome.document["exclude"] == bad
    assert words in flowing(outcome.stdout)
    for finding in outcome.document["findings"]:
        assert finding["evidence"] and all(e.endswith(".log)") for e in finding["evidence"])


def test_noise_among_the_others_does_not_hide_a_gross_fault(ranksweep: Tool) -> None:
    rates = {"ab": [0.58], "ba": [0.36], "ad": [0.18], "da": [0.47], "bd": [0.48], "db": [0.25]}
    rates |= {"ac": [0.77, 0.22], "bc": [0.27, 0.37], "dc": [0.42, 1.31]}
    rates |= {f"c{other}": [0.0048, 0.0048] for other in "abd"}
    run = {"test": "p2p on 2 x 1 rank", "health": "ok", "is_directed": True}
    runs = {
        way: [run | {"ends": [{"host": h} for h in way], "rates": [[16384, r]]} for r in tries]
        for way, tries in rates.items()
    }
    live = {"format": "ranksweep-diagnosis", "version": 1, "runs": runs}
    saved_as(ranksweep, "live.json", json.dumps(live))
    outcome = diagnosed(ranksweep, "live.json", status=1)
    assert causes(outcome) == ["slow host c"] and outcome.document["exclude"] == ["c"]


@pytest.mark.parametrize("reuses_names", [False, True])
def test_pods_are_mapped_to_their_nodes(ranksweep: Tool, reuses_names: bool) -> None:
    lines = []
    for job, nodes in enumerate(itertools.combinations(FOUR, 2)):
        pods = [f"job{0 if reuses_names else job}-worker-{i}" for i in (0, 1)]
        saved_as(ranksweep, f"logs/{job}.log", sweep_log(pods, 60 if "n3" in nodes else 180))
        log = f"{job}.log " * reuses_names
        lines += [f"{log}{pod} {node}" for pod, node in zip(pods, nodes, strict=True)]
    assert diagnosed(ranksweep, "logs", status=1).document["exclude"] == []
    saved_as(ranksweep, "logs/pods", "\n".join(lines))
    outcome = diagnosed(ranksweep, "logs --host-map logs/pods", status=1)
    assert causes(outcome) == ["slow host n3"] and "warning" not in outcome.stderr
    for text in (outcome.stdout, ranksweep("report result.json").stdout):
        assert "kubectl cordon -- n3" in text and "scontrol" not in text
    saved_as(ranksweep, "other", "pod n1")
    assert "has none of the hosts" in ranksweep("diagnose logs --host-map other", status=2).stderr


def test_logs_name_the_nodes_of_their_pods(ranksweep: Tool) -> None:
    pods = ["worker-0", "worker-1"]
    for job, nodes in enumerate(itertools.combinations(FOUR, 2)):
        lines = sweep_log(pods, 60 if "n3" in nodes else 180).splitlines()
        end = 1 + max(i for i, line in enumerate(lines) if " Rank " in line)
        lines[end:end] = [f"# Pod {p} is on node {n}" for p, n in zip(pods, nodes, strict=True)]
        saved_as(ranksweep, f"logs/{job}.log", "\n".join(lines) + "\n")
    outcome = diagnosed(ranksweep, "logs --expect worker-[0-1],n1", status=1)
    assert causes(outcome) == ["slow host n3"] and outcome.document["hosts"] == list(FOUR)
    assert "kubectl cordon -- n3" in outcome.stdout and "--host-map" not in outcome.stdout
    saved_as(ranksweep, "pods", "0.log worker-0 spare")
    hosts = diagnosed(ranksweep, "logs --host-map pods", status=1).document["hosts"]
    assert hosts == [*FOUR, "spare"]


def test_an_expected_host_without_a_log_is_not_judged(ranksweep: Tool) -> None:
    write(ranksweep, pairs(FOUR, sweep_log))
    assert states(diagnosed(ranksweep, "logs --expect n[1-4]", status=0)) == "hhhh"
    outcome = diagnosed(ranksweep, "logs --expect n[1-5] --expect n6", status=2)
    assert states(outcome) == "hhhhnn" and "Not judged: n[5-6]." in outcome.stdout
    refused = ranksweep.with_env(NCCL_TESTS_MIN_BW=500)("diagnose logs", status=2)
    assert "unset NCCL_TESTS_MIN_BW" in refused.stderr


def test_one_night_after_another(ranksweep: Tool) -> None:
    def night(number: int, slow: set[str], rate: float, status: int) -> Outcome:
        write(ranksweep, [sweep_log([h], rate / (3 if h in slow else 1)) for h in SIX], str(number))
        baseline = f"--baseline {number - 1}.json" * (number > 0)
        outcome = diagnosed(ranksweep, str(number), baseline, status=status)
        ranksweep.result_file.rename(ranksweep.directory / f"{number}.json")
        return outcome

    night(0, {"n1", "n2"}, 300, status=1)
    second = night(1, {"n2", "n3"}, 300, status=1)
    changes = second.document["changes"]
    assert [changes[k] for k in ("recovered", "still_bad", "newly_bad")] == [["n1"], ["n2"], ["n3"]]
    assert [finding["is_new"] for finding in second.document["findings"]] == [False, True]
    # The slow rate does not become the healthy one by lasting.
    for number in (2, 3):
        slower = night(number, set(), 200, status=1)
        assert causes(slower) == ["slow cluster"]
        assert "33% below the baseline's 300.0" in flowing(slower.stdout)
    assert night(4, set(), 300, status=0).document["changes"]["recovered"] == SIX
    assert "also reads" in ranksweep("diagnose 4 --baseline 3.json --json 3.json", status=2).stderr
    assert "is no diagnosis" in ranksweep("diagnose 4 --baseline 4/0.log", status=2).stderr


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/release/*/diagnoses/*.json")), ids=str)
def test_the_file_of_an_earlier_release_is_a_baseline(ranksweep: Tool, path: Path) -> None:
    write(ranksweep, [sweep_log([h], 0.1, sizes=[65536]) for h in ("node-a", "node-b")])
    outcome = diagnosed(ranksweep, f"logs --baseline {path}", status=1)
    assert "below the baseline's 0.235" in flowing(outcome.stdout)


def test_each_hosts_numbers_in_json_and_for_prometheus(ranksweep: Tool) -> None:
    write(ranksweep, pairs([*FOUR, 'a"\\'], slow_n3))
    outcome = diagnosed(ranksweep, "logs --format prometheus", status=1)
    (measured,) = outcome.document["host_status"][3]["measurements"]
    assert (measured["runs"], measured["bytes"], measured["rate"]) == (4, 4 * GIB, 60)
    assert measured["ratio"] == pytest.approx(1 / 3)
    samples = [line.rsplit(" ", 1) for line in outcome.stdout.splitlines() if line[0] != "#"]
    values = {name: float(value) for name, value in samples}
    assert len(values) == len(samples)
    assert values['ranksweep_host_state{host="n3",state="bad"}'] == 1
    assert values[r'ranksweep_host_state{host="a\"\\",state="healthy"}'] == 1
    labels = '{host="n3",test="all_reduce on 2 x 2 GPUs"}'
    assert values["ranksweep_host_bandwidth_bytes_per_second" + labels] == 60e9
    ranksweep("diagnose logs --format prometheus --json -", status=2)


def test_a_thousand_hosts_fit_a_screen_and_a_page(ranksweep: Tool) -> None:
    def log_of(a: int, b: int) -> str:
        rate = 60 if a % 20 == 0 or b % 20 == 0 else 180
        return sweep_log([f"n{a:03}", f"n{b:03}"], rate, gpus=1, sizes=[GIB])

    logs = [log_of(a, (a + step) % 1000) for a in range(1000) for step in (1, 503)]
    write(ranksweep, ["".join(logs), "not a log"])
    outcome = diagnosed(ranksweep, "logs --html page.html", status=1)
    assert len(outcome.document["findings"]) == 50
    lines = outcome.stdout.splitlines()
    assert lines[0] == "Found in 1000 hosts: 50 slow hosts." and len(lines) < 50
    assert max(len(line) for line in lines if "--exclude" not in line) < 160
    page = (ranksweep.directory / "page.html").read_text()
    assert all(finding["message"] in page for finding in outcome.document["findings"])
    assert min(map(float, re.findall(r'd="M[\d.]+ [\d.]+h([\d.]+)v', page))) > 4


def test_expected_short_names_match_the_full_names_in_logs(ranksweep: Tool) -> None:
    for a, b in itertools.combinations(range(1, 4), 2):
        saved_as(ranksweep, f"logs/{a}-{b}.log", table(f"n{a}.example n{b}.example"))
    assert "No fault was found in 3 hosts" in ranksweep("diagnose logs --expect n[1-3]").stdout
