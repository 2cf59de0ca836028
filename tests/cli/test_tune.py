"""`tune` on the simulated GPU's virtual clock, where the best choice is known, and its exports."""

import json
import runpy
import signal
from pathlib import Path
from typing import Any

import pytest

from documents import flowing
from faults import assert_nothing_left, hasty, saved, wait_until
from harness import QUICK, Tool, finish

PLANTED = "tune planted --ci --num-gpu 1 --backend cuda --batch 1 --json result.json"


@pytest.fixture
def exact(faulty_simulated: Tool) -> Tool:
    return faulty_simulated.with_env(RANKSWEEP_SIM_CLOCK="virtual")


def planted_us(size: int, blocks: int) -> float:
    return 40 + 12 * blocks + size / 1024 / blocks


def rule_for(rules: list[dict[str, Any]], size: int) -> dict[str, Any]:
    (rule,) = [rule for rule in rules if rule["from"] <= size <= rule["to"]]
    return rule


def printed_by_cpp(tool: Tool, header: str, statements: str) -> list[str]:
    main = f'#include "{header}"\n#include <iostream>\nint main() {{ {statements} }}\n'
    (tool.directory / "main.cpp").write_text(main)
    tool.using(executable=Path("c++"))("-std=c++17 -Wall -Wextra -Werror main.cpp -o main")
    return tool.using(executable=tool.directory / "main")().stdout.splitlines()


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
    assert ": racing" not in resumed.stderr and saved(exact)["complete"]
    again = exact(few, "--resume")
    assert again.stdout == resumed.stdout and "running" not in again.stderr
    assert "its seed is 0" in exact(few, "--resume --seed 1", status=2).stderr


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


def tuning(tool: Tool, backend: str, *rules: dict[str, Any]) -> None:
    usual = {"benchmark": "all_reduce", "backend": backend, "world_size": 4, "axis": "bytes"}
    document = {"format": "ranksweep-tuning", "version": 1, "rules": [usual | r for r in rules]}
    tool.result_file.write_text(json.dumps(document))


def band(first: int, last: int, variant: str, **more: Any) -> dict[str, Any]:
    return {"from": first, "to": last, "variant": variant, "name": variant} | more


def test_open_mpis_file_leaves_other_sizes_and_worlds_alone(ranksweep: Tool) -> None:
    tuning(ranksweep, "host", band(1024, 4095, "mpi"), band(4096, 8192, "mpi@ring"))
    text = ranksweep("report result.json --export open-mpi=-").stdout
    numbers = [int(word) for line in text.splitlines() for word in line.partition("#")[0].split()]
    built_in = [1, 0, 0, 0, 0]
    tuned = [4, 0, 0, 0, 0, 1024, 0, 0, 0, 4096, 4, 0, 0, 8193, 0, 0, 0]
    assert numbers == [1, 2, 3, 1, *built_in, 4, *tuned, 5, *built_in]


def test_the_file_of_nccls_tuner_leaves_no_call_with_one_channel(simulated: Tool) -> None:
    outcome = simulated("tune broadcast --num-gpu 2 --set bytes=4K,8K --export nccl-tuner=-", QUICK)
    lines = [line.split(",") for line in outcome.stdout.splitlines() if line[0] != "#"]
    assert {line[5] for line in lines} == {"0"} and {len(line) for line in lines} == {8}
    tuned = [line for line in lines if line[6:] == ["1", "2"]]
    assert (tuned[0][:2], tuned[-1][2]) == (["broadcast", "0"], str(2**64 - 1))
    any_call = {
        line[0]
        for line in lines
        if line[1:] == ["0", str(2**64 - 1), "ring", "simple", "0", "-1", "-1"]
    }
    assert any_call == {"allreduce", "allgather", "reducescatter", "broadcast", "reduce"}
    assert "may be slower: all_reduce" in outcome.stderr


def test_users_text_stays_text_in_functions(ranksweep: Tool) -> None:
    odd = 'a"b\\\n*/'
    common = {"benchmark": "my-op", "axis": "in", "config": {"class": True, "tile size": odd}}
    rules = [band(1, 2, odd, params={"2d": kind, "x": odd}, **common) for kind in ("p", odd)]
    tuning(ranksweep, "cuda", *rules)
    ranksweep("report result.json --export python=a.py --export cpp=a.hpp")
    choose = runpy.run_path(str(ranksweep.directory / "a.py"))["choose_my_op"]
    assert choose(4, 1, odd) == (odd, common["config"]) and choose(4, 1, "q") is None
    printed = printed_by_cpp(ranksweep, "a.hpp", 'std::cout << choose_my_op(4, 2, "p").tile_size;')
    assert printed == odd.splitlines()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--export open-mpi=f --variant mpi,push", "push is none of basic_linear"),
        ("--export open-mpi=f -d fp32,bf16", "give the other axes one value"),
        ("--export nccl-tuner=f", "it is for the cuda back end"),
        ("--export rust=f", "valid: python, cpp"),
        ("--export python=no/f", "cannot write"),
        ("--axis dtype", "valid: bytes"),
        ("--no-check", "--no-check"),
        ("--env A=1 --env A=2", "one value for each --env"),
        ("--variant push --set bytes=1M", "up to 256 KiB"),
    ],
)
def test_bad_usage_measures_nothing(ranksweep: Tool, arguments: str, cause: str) -> None:
    message = ranksweep("tune --backend host --num-gpu 2", arguments, status=2).stderr
    assert cause in message and "running" not in message
