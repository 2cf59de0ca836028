"""What the commands write is what the schemas in docs/ describe."""

import json
from pathlib import Path
from typing import Any

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from documents import LOGS, around, document, imported, measured, save, unmeasured
from harness import ROOT, Tool
from pair_logs import crashed, saved_as, table

KINDS = ["result", "tuning", "diagnosis", "comparison"]
SCHEMAS = {kind: json.loads((ROOT / f"docs/{kind}.schema.json").read_text()) for kind in KINDS}
RELEASES = ROOT / "tests/release"


def closed(schema: Any) -> Any:
    """The published schema leaves room for later fields; here each must be described."""
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return extra | {key: closed(value) for key, value in schema.items()}


def validator(kind: str) -> Draft202012Validator:
    shared = Resource.from_contents(closed(SCHEMAS["result"]))
    registry = Registry().with_resource("result.schema.json", shared)
    return Draft202012Validator(closed(SCHEMAS[kind]), registry=registry)


VALIDATOR = validator("result")


def written(tool: Tool, kind: str, command: str, status: int | None) -> Any:
    """Runs the command with --json, and returns that file if it fits the schema."""
    tool(command.replace("JSON", "--json out.json"), status=status)
    fields = json.loads((tool.directory / "out.json").read_text())
    validator(kind).validate(fields)
    return fields


@pytest.mark.parametrize("kind", KINDS)
def test_the_schema_is_one(kind: str) -> None:
    Draft202012Validator.check_schema(SCHEMAS[kind])


@pytest.mark.parametrize(
    "path", sorted(RELEASES.glob("*/*/*.json")), ids=lambda path: f"{path.parts[-3]}-{path.stem}"
)
def test_a_file_of_an_earlier_release(path: Path) -> None:
    kind = {"results": "result", "tunings": "tuning", "diagnoses": "diagnosis"}[path.parent.name]
    fields = json.loads(path.read_text())
    validator(kind).validate(fields)
    assert [other for other in KINDS if validator(other).is_valid(fields)] == [kind]


def test_rare_fields_are_kept_and_described(ranksweep: Tool) -> None:
    rare = {
        "part": True,
        "groups": [{"group": 0, "ranks": [0, 1], "median_us": 2, "min_us": 1, "max_us": 3}],
        "outputs": [{"shape": [2], "dtype": "fp32", "not_finite": 2}],
    }
    outcome = imported(ranksweep, save(ranksweep, "a.json", [measured([1], **rare)]))
    VALIDATOR.validate(outcome.document)
    assert rare.items() <= outcome.rows[0].items()


@pytest.mark.parametrize("options", ["--launches 2 --stats --quantiles 0.99", "--dry-run"])
def test_a_run(ranksweep: Tool, options: str) -> None:
    outcome = ranksweep.run("all_reduce --num-gpu 2 --ci --set bytes=4K", options)
    assert len(outcome.rows) > 1
    VALIDATOR.validate(outcome.document)


@pytest.mark.parametrize(
    "name",
    ["one_wrong_cell.log", "two_jobs.log", "nccl_v3.json", "osu.log", "timing_training.json"],
)
def test_an_import(ranksweep: Tool, name: str) -> None:
    VALIDATOR.validate(imported(ranksweep, LOGS / name, "--num-gpu 4").document)


@pytest.mark.parametrize(
    "fault",
    [{"status": "fine"}, {"world_size": 0}, {"latency_us": {"median": "5"}}, {"params": {"a": []}}],
)
def test_the_schema_refuses_a_bad_row(fault: dict[str, Any]) -> None:
    assert VALIDATOR.is_valid(document([measured([1])]))
    assert not VALIDATOR.is_valid(document([measured([1], **fault)]))


def test_a_tuning(ranksweep: Tool) -> None:
    command = "tune all_reduce --backend host --num-gpu 2 --ci --launches 1 --set bytes=4K,8K JSON"
    tuning = written(ranksweep, "tuning", command, 0)
    assert tuning["rules"] and tuning["curves"] and tuning["steps"]
    assert not validator("tuning").is_valid(tuning | {"rules": [tuning["rules"][0] | {"to": "4K"}]})


def test_a_diagnosis_from_logs(ranksweep: Tool) -> None:
    for pair in ("a b", "a c", "a d", "b c", "b d", "c d"):
        log = table(pair, 5 if "d" in pair else 20)
        saved_as(ranksweep, f"logs/{pair}.log", crashed(log, "") if pair == "a b" else log)
    found = written(ranksweep, "diagnosis", "diagnose logs JSON", 1)
    assert {finding["kind"] for finding in found["findings"]} == {"host", "link"}
    assert not validator("diagnosis").is_valid(found | {"findings": [{"kind": "host"}]})


def test_a_live_diagnosis(simulated: Tool) -> None:
    two_gpus = simulated.with_env(RANKSWEEP_SIM_GPUS=2)
    assert written(two_gpus, "diagnosis", "diagnose --ci JSON", None)["runs"]


def test_a_comparison(ranksweep: Tool) -> None:
    extra = {"metrics": {"loss": 1}, "warnings": [{"code": "throttled", "message": "hot"}]}
    save(ranksweep, "a.json", [measured(around(10), size, **extra) for size in (4, 8, 16)])
    after = [measured(around(20), 4, **extra), unmeasured("wrong", "bad", 8), measured([1], 32)]
    save(ranksweep, "b.json", after, environment={"versions": {"nccl": "2.28.9"}})
    changes = written(ranksweep, "comparison", "compare a.json b.json JSON", 1)
    assert {row["verdict"] for row in changes["rows"]} == {"worse", "broken", "missing", "added"}
    assert changes["differences"] and changes["metrics"]
    assert not validator("comparison").is_valid(changes | {"outcome": "fine"})


def test_a_comparison_by_ab(ranksweep: Tool) -> None:
    run = "all_reduce --backend host --num-gpu 2 --ci --set bytes=4K --variant mpi"
    changes = written(
        ranksweep, "comparison", f"ab --launches 1 --new '--seed 1' JSON -- {run}", None
    )
    assert {"labels", "paired"} <= changes.keys()
