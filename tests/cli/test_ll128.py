"""LL128 is forced only where NCCL itself allows it, or with a warning."""

import json

import pytest

from documents import flowing
from harness import QUICK, Tool, warning_text

SMALL = "--variant nccl --num-gpu 2 --set bytes=4K"
DISABLED = "NCCL disables Ring/LL128 for broadcast on this hardware"
UNKNOWN = "whether NCCL allows it here can be read only"


@pytest.fixture
def pcie(simulated: Tool) -> Tool:
    return simulated.with_env(RANKSWEEP_SIM_NO_LL128=1)


@pytest.mark.parametrize("version", [22403, 23007])
def test_all_has_ll128_where_nccl_allows_it(simulated: Tool, version: int) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_NCCL_VERSION=version)
    outcome = tool.run("all_reduce --algorithm all", SMALL, QUICK)
    for name in ("ring/ll128", "tree/ll128"):
        row = outcome.row(variant=f"nccl@{name}", algorithm=name.upper())
        assert not warning_text(row, "unsafe_ll128")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", DISABLED),
        ("--env NCCL_PROTO=LL128", DISABLED),
        ("--num-gpu 4 --split 'DIV 2'", DISABLED),
        ("--mode eager --env RANKSWEEP_SIM_NO_LL128=0", UNKNOWN),
        ("--env NCCL_DEBUG=WARN --env RANKSWEEP_SIM_NO_LL128=0", UNKNOWN),
    ],
)
def test_all_skips_ll128_unless_nccl_is_known_to_allow_it(
    pcie: Tool, options: str, cause: str
) -> None:
    args = SMALL.replace("--num-gpu 2", "") if "--num-gpu" in options else SMALL
    row = pcie.run("broadcast --algorithm all", args, options, QUICK).row(status="skipped")
    assert row["variant"] == "nccl@ring/ll128" and cause in row["message"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--algorithm ring/ll128", DISABLED),
        ("--algorithm ring/ll128 --mode eager", UNKNOWN),
        ("--env NCCL_PROTO=LL128", DISABLED),
        ("--env NCCL_PROTO=^LL", DISABLED),
        ("--env NCCL_PROTO=^LL128 --mode eager", ""),
        ("--algorithm ring", ""),
    ],
)
def test_ll128_that_the_user_turns_on_has_a_warning(pcie: Tool, options: str, cause: str) -> None:
    row = pcie.run("broadcast", SMALL, options, QUICK).rows[-1]
    warning = warning_text(row, "unsafe_ll128")
    assert row["check"] == "passed" and cause in warning and bool(warning) == bool(cause)


@pytest.mark.parametrize("algorithms", ["all", "ring/ll128"])
def test_tune_never_measures_a_disabled_ll128(pcie: Tool, algorithms: str) -> None:
    outcome = pcie("tune broadcast --backend cuda --json t.json --algorithm", algorithms, SMALL)
    rules = json.loads((pcie.directory / "t.json").read_text())["rules"]
    assert rules and not any("ll128" in rule["variant"] for rule in rules)
    assert DISABLED in flowing(outcome.stdout)
