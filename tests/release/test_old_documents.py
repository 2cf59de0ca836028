"""Tunings and diagnoses as earlier releases wrote them."""

import json
import runpy
from pathlib import Path

import pytest

from documents import flowing
from harness import Tool

TUNINGS = sorted(Path(__file__).parent.glob("*/tunings/*.json"))
DIAGNOSES = sorted(Path(__file__).parent.glob("*/diagnoses/*.json"))


def name_of(path: Path) -> str:
    return f"{path.parts[-3]}-{path.stem}"


@pytest.mark.parametrize("path", TUNINGS, ids=name_of)
def test_every_rule_and_curve_of_a_tuning_is_read(ranksweep: Tool, path: Path) -> None:
    old = json.loads(path.read_text())
    text = ranksweep("report", path, "--format table --export python=rules.py --html page.html")
    functions = runpy.run_path(str(ranksweep.directory / "rules.py"))
    assert old["rules"] and old["curves"]
    for rule in old["rules"]:
        assert rule["name"] in text.stdout and f"{rule['speedup']:.2f}x" in text.stdout
        choose = functions[f"choose_{rule['benchmark']}"]
        for size in (rule["from"], rule["to"]):
            assert choose(rule["world_size"], size) == (rule["variant"], rule["config"])
    page = (ranksweep.directory / "page.html").read_text()
    named = {rule[field] for rule in old["rules"] for field in ("name", "over")}
    assert f"{len(old['curves']) - len(named)} more: hover for all" in page


@pytest.mark.parametrize("path", DIAGNOSES, ids=name_of)
def test_all_that_a_diagnosis_says_is_shown(ranksweep: Tool, path: Path) -> None:
    old = json.loads(path.read_text())
    text = flowing(ranksweep("report", path).stdout)
    assert old["findings"] and old["levels"]
    lines = [line for own in old["findings"] for line in (own["message"], *own["evidence"])]
    assert [line for line in lines + old["levels"] + old["notes"] if line not in text] == []


def test_the_measurements_of_a_live_diagnosis_are_judged_again(ranksweep: Tool) -> None:
    path = Path(__file__).parent / "0.2.0/diagnoses/live.json"
    old = json.loads(path.read_text())
    new = json.loads(ranksweep("diagnose", path, "--min-busbw 1000 --json -", status=1).stdout)
    assert (new["exclude"], new["hosts"]) == (old["exclude"], old["hosts"])
    assert sorted(new["levels"]) == sorted(old["levels"])
    for before, now in zip(old["findings"], new["findings"], strict=True):
        assert all(now[field] == before[field] for field in ("kind", "state", "hosts"))
        reworded = before["message"].replace("the floor of", "the minimum bandwidth of")
        assert now["message"] == reworded.replace("on its own", "when tested alone")
