"""`tune` on the simulated GPU's virtual clock, where the best choice is known, and its exports."""

import json
import runpy
import signal
from typing import Any

import pytest

from documents import flowing
from faults import assert_nothing_left, hasty, saved, wait_until
from harness import QUICK, Tool, finish
from tunings import printed_by_cpp

PLANTED = "tune planted --ci --num-gpu 1 --backend cuda --batch 1 --json result.json"


@pytest.fixture
def exact(faulty_simulated: Tool) -> Tool:
    return faulty_simulated.with_env(RANKSWEEP_SIM_CLOCK="virtual")


def planted_us(size: int, blocks: int) -> float:
    return 40 + 12 * blocks + size / 1024 / blocks


def rule_for(rules: list[dict[str, Any]], size: int) -> dict[str, Any]:
    (rule,) = [rule for rule in rules if rule["from"] <= size <= rule["to"]]
    return rule


def test_the_rules_are_the_best_and_each_export_says_them(exact: Tool) -> None:
    outcome = exact(PLANTED, "--export python=rules.py --export cpp=rules.hpp")
    document = saved(exact)
    rules = document["rules"]
    assert (document["format"], document["version"], document["complete"]) == (
        "ranksweep-tuning",
        1,
        True,
    )
    assert [rule["from"] for rule in rules] == [1024] + [rule["to"] + 1 for rule in rules[:-1]]
    assert rules[-1]["to"] == 4 << 20 and len(rules) <= 5
    assert {(rule["variant"], rule["config"]["warps"], rule["check"]) for rule in rules} == {
        ("grid", 8, "passed")
    }
    sizes = [1024, 30_000, 300_000, 500_000, 3_000_000, 4 << 20]
    chosen = [rule_for(rules, size)["config"]["blocks"] for size in sizes]
    for size, blocks in zip(sizes, chosen, strict=True):
        assert planted_us(size, blocks) <= 1.06 * min(planted_us(size, 1 << i) for i in range(8))
    assert rules[-1]["speedup"] > 8 and rules[-1]["name"] in outcome.stdout

    choose = runpy.run_path(str(exact.directory / "rules.py"))["choose_planted"]
    assert [choose(1, size) for size in sizes] == [
        ("grid", {"blocks": b, "warps": 8}) for b in chosen
    ]
    assert choose(2, 4096) is choose(1, 1023) is choose(1, (4 << 20) + 1) is None
    calls = [f'std::cout << choose_planted(1, {size}).blocks << "\\n";' for size in sizes]
    calls.append("static_assert(choose_planted(2, 4096).variant.empty());")
    assert printed_by_cpp(exact, "rules.hpp", "".join(calls)) == [str(b) for b in chosen]

    (exact.directory / "sorted.json").write_text(json.dumps(document, sort_keys=True))
    assert exact("report sorted.json").stdout == outcome.stdout
    exact("report result.json --html page.html")
    assert (exact.directory / "page.html").read_text().count('class="band s') == 2 * len(rules)
    row = exact.run("planted --num-gpu 1 --set bytes=4K --variant", rules[-1]["name"], QUICK).row()
    assert row["config"] == rules[-1]["config"]
    assert json.loads((exact.directory / "result.json.1").read_text()) == document


def test_sizes_that_skip_if_refuses_go_to_the_reference(exact: Tool) -> None:
    outcome = exact(PLANTED.replace("planted", "picky"), "--export python=rules.py")
    assert "give --set the sizes that you use" in flowing(outcome.stdout)
    choose = runpy.run_path(str(exact.directory / "rules.py"))["choose_picky"]
    rules = saved(exact)["rules"]
    for n in range(1024, 4097):
        expected = "powers_of_two" if n.bit_count() == 1 else "any"
        assert rule_for(rules, n)["variant"] == choose(1, n)[0] == expected


def test_markdown_and_the_page_have_the_rules(exact: Tool) -> None:
    outcome = exact(PLANTED, "--set bytes=1K --format markdown --html page.html")
    (rule,) = saved(exact)["rules"]
    assert outcome.stdout == exact("report result.json --format markdown").stdout
    page = (exact.directory / "page.html").read_text()
    assert rule["name"] in page and "<svg" in page


def test_a_candidate_that_breaks_costs_only_itself(exact: Tool) -> None:
    outcome = hasty(exact)(
        "tune moods --backend cuda --batch 1 --hang-timeout 3 --json result.json"
    )
    document = saved(exact)
    assert [(r["from"], r["to"], r["config"]) for r in document["rules"]] == [
        (1, 3, {"mood": "good"})
    ]
    lost = {entry["name"].partition("=")[2]: entry["status"] for entry in document["lost"]}
    assert lost == {
        "crashing": "failed",
        "hanging": "timeout",
        "wrong": "wrong",
        "unfinished": "failed",
    }
    assert outcome.stderr.count("no progress for") == 1
    assert "this_is_not_declared" in outcome.stdout


def test_it_resumes_after_an_interruption(exact: Tool) -> None:
    few = f"{PLANTED} --variant grid:warps=8 --set bytes=1K,1M"
    process = exact.start(few)
    wait_until(exact.result_file.exists, "the first step")
    process.send_signal(signal.SIGINT)
    assert "--resume" in finish(process, 130).stderr
    assert_nothing_left(exact)
    assert not saved(exact)["complete"]
    resumed = exact(few, "--resume")
    assert ": timing" not in resumed.stderr and saved(exact)["complete"]
    again = exact(few, "--resume")
    assert again.stdout == resumed.stdout and "running" not in again.stderr
    assert "its seed is 0" in exact(few, "--resume --seed 1", status=2).stderr


def test_resuming_drops_no_rule(exact: Tool) -> None:
    def tables_of(benchmark: str) -> list[dict[str, Any]]:
        document = saved(exact)
        return [
            own for own in document["rules"] + document["curves"] if own["benchmark"] == benchmark
        ]

    few = f"{PLANTED} --variant grid:warps=8 --set bytes=1K,1M"
    exact(few)
    earlier = tables_of("planted")
    exact(PLANTED.replace("planted", "moods"), "--variant moody:mood=good --resume")
    assert saved(exact)["complete"] and tables_of("moods") and tables_of("planted") == earlier

    for narrower, missing in (
        (few.replace("1K,1M", "1K"), "bytes=1 MiB"),
        (few.replace("warps=8", "warps=8:blocks=1"), "grid:blocks="),
    ):
        assert f"were tuned with {missing}" in exact(narrower, "--resume", status=2).stderr

    # The budget ends before the second table, which keeps its rules until it has new ones.
    wider = few.replace("planted", "moods planted").replace("1K,1M", "1K,4K,1M")
    more = "--variant moody:mood=good --set rows=1,2,3,4 --time-budget 0.001"
    exact(wider, more, "--resume", status=2)
    assert not saved(exact)["complete"] and tables_of("planted") == earlier


def test_a_budget_leaves_later_tables_for_resume(exact: Tool) -> None:
    two = f"{PLANTED} --variant grid:warps=8 --set bytes=1M --num-gpu 2"
    outcome = exact(two, "--time-budget 0.001", status=2)
    assert "2 ranks: not tuned, as --time-budget ran out" in flowing(outcome.stdout)
    assert [rule["world_size"] for rule in saved(exact)["rules"]] == [1]


@pytest.mark.gpu
def test_our_kernels_pass_at_each_value_of_their_tunables(either: Tool) -> None:
    on_gpu = "blocks=8:threads=128:unroll=4", "blocks=128:threads=256:unroll=16"
    configs = on_gpu if either.backend == "cuda" else ("prefetch=512", "prefetch=8192")
    names = [f"{kernel}:{config}" for kernel in ("one_shot", "two_shot") for config in configs]
    names += ["push:blocks=4:threads=64"] * (either.backend == "cuda")
    rows = either.run(
        "all_reduce --num-gpu 2 --set bytes=40004 --variant", ",".join(names), QUICK
    ).rows
    assert [(row["variant"], row["check"]) for row in rows] == [(name, "passed") for name in names]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--export open-mpi=f --variant mpi,push", "push is none of basic_linear"),
        ("--export open-mpi=f -d fp32,bf16", "give the other axes one value"),
        ("--export nccl-plugin=f", "it is for the cuda back end"),
        ("--export rust=f", "valid: python, cpp"),
        ("--export python=no/f", "cannot write"),
        ("--format csv", "valid: table, markdown\n"),
        ("--dry-run --html page.html", "writes nothing for"),
        ("--axis dtype", "valid: bytes"),
        ("--no-check", "--no-check"),
        ("--env A=1 --env A=2", "one value for each --env"),
        ("--variant push --set bytes=1M", "up to 256 KiB"),
    ],
)
def test_bad_usage_measures_nothing(ranksweep: Tool, arguments: str, cause: str) -> None:
    message = ranksweep("tune --backend host --num-gpu 2", arguments, status=2).stderr
    assert cause in message and "running" not in message
