"""What the commands write is what docs/result.schema.json describes."""

import json
from typing import Any

import pytest
from jsonschema import Draft202012Validator

from documents import LOGS, document, imported, measured, save
from harness import ROOT, Tool

SCHEMA = json.loads((ROOT / "docs/result.schema.json").read_text())


def closed(schema: Any) -> Any:
    """The published schema leaves room for later fields; here each must be described."""
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return extra | {key: closed(value) for key, value in schema.items()}


VALIDATOR = Draft202012Validator(closed(SCHEMA))


def test_the_schema_is_one() -> None:
    Draft202012Validator.check_schema(SCHEMA)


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
