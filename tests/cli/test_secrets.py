"""Results are shared, so no secret is written or printed."""

import json
import random
import shlex
import string

import pytest

from documents import LOGS
from faults import FAULTY, hasty
from harness import RANKSWEEP, Outcome, Tool
from pair_logs import crashed, saved_as, table

SECRET = "made-up-value"
ONE_ROW = f"{FAULTY} --variant before"


def leaks(tool: Tool, outcomes: list[Outcome], *inputs: str) -> list[str]:
    """The lines with a secret, in what was printed and in every file but the inputs."""
    texts = [outcome.stdout + outcome.stderr for outcome in outcomes]
    for path in tool.directory.rglob("*"):
        if path.is_file() and path.name not in inputs:
            texts.append(path.read_text(errors="replace"))
    return [line for text in texts for line in text.splitlines() if SECRET in line]


def test_no_output_holds_a_secret(faulty: Tool) -> None:
    tool = hasty(faulty).with_env(
        NCCL_AUTH_TOKEN=f"{SECRET}-1", UCX_PASSWORD=f"{SECRET}-2", NCCL_IB_PKEY="0x7fff"
    )
    sweep = (
        f"{FAULTY} --set fault=none,abort --cache-dir cache --env API_KEY={SECRET}-3 "
        f"--mpirun-arg '-x DB_PASSWORD={SECRET}-4' --mpirun-arg '-x NCCL_AUTH_TOKEN' "
        """--wrap 'echo "got $API_KEY"; echo "$API_KEY" > seen; exec'"""
    )
    outcomes = [
        tool.run(sweep, "--dry-run"),
        tool.run(sweep, status=1),
        tool.run(sweep, "--resume", status=1),
        tool("report result.json --html page.html --format markdown"),
        tool("compare result.json result.json --format markdown --html changes.html", status=1),
        tool.run(sweep, f"--env TOKEN={SECRET}-5 --frobnicate=KEY={SECRET}-6", status=2),
    ]
    assert (tool.directory / "seen").read_text() == f"{SECRET}-3\n"
    assert leaks(tool, outcomes, "seen") == []
    assert "[rank 1] got (hidden)" in outcomes[1].stderr
    variables = outcomes[1].document["environment"]["variables"]
    assert variables["API_KEY"] == variables["NCCL_AUTH_TOKEN"] == "(hidden)"
    assert variables["NCCL_IB_PKEY"] == "0x7fff"


@pytest.mark.parametrize("seed", range(2))
def test_secrets_under_random_names_reach_no_output(faulty: Tool, seed: int) -> None:
    draw = random.Random(seed)

    def name() -> str:
        letters = draw.choice([string.ascii_uppercase, string.ascii_letters])
        return "_".join("".join(draw.choices(letters, k=draw.randint(3, 7))) for _ in range(2))

    def value() -> str:
        return SECRET + "".join(draw.choices(string.ascii_letters + "/+=.:%", k=12))

    planted = {name(): value() for _ in range(12)}
    handed_on, *_ = planted
    planted[f"NCCL_{name()}"] = f"https://me:{value()}@example.org/topology"
    planted[token := f"UCX_{name()}_TOKEN"] = value()
    tool = hasty(faulty).with_env(**planted, XDG_CACHE_HOME=faulty.directory / "cache")
    builtin = tool.using(executable=RANKSWEEP)
    flags = [
        *("--backend", "host", "--mpirun-arg", f"-x {handed_on}"),
        *("--env", f"{name()}=http://me:{value()}@example.org"),
        *("--env", f"{name()}={planted[token]}"),
    ]
    outcomes = [
        tool("run", FAULTY, "--set fault=none,abort", flags, "--dry-run --json plan.json"),
        tool("run", FAULTY, "--set fault=none,abort", flags, status=1),
        tool("run", ONE_ROW, flags, "--json result.json"),
        tool("tune", ONE_ROW, "--launches 1", flags, "--json tuning.json --export python=rules.py"),
        builtin("all_reduce_perf --backend host -g 2 -b 4K -e 4K -n 2 -J theirs.json"),
        tool("import theirs.json --json imported.json"),
        tool("report result.json theirs.json --html page.html --format markdown"),
        tool("report tuning.json --html tuning.html"),
        tool(
            "ab --launches 1 --json ab.json",
            ["--new", shlex.join(flags)],
            "--",
            ONE_ROW,
            "--backend host",
            status=None,
        ),
    ]
    assert (tool.directory / "ab.json").exists()
    assert leaks(tool, outcomes) == []
    recorded = json.loads((tool.directory / "theirs.json").read_text())["env"]
    assert f"{token}=(hidden)" in recorded and not [v for v in recorded if v.startswith("PATH=")]


def test_a_rank_that_lists_its_environment_leaves_no_secret_in_the_file(faulty: Tool) -> None:
    tool = hasty(faulty).with_env(ANY_NAME=SECRET)
    wrap = "--wrap 'env | grep ANY_NAME; exec'"
    (bad,) = tool.run(FAULTY, "--variant bad --set fault=abort", wrap, status=1).rows
    assert "ANY_NAME=(hidden)" in bad["message"] and SECRET not in tool.result_file.read_text()


@pytest.mark.parametrize(
    "words",
    [
        f"MY_TOKEN={SECRET} / unhandled",
        f"cannot fetch https://me:{SECRET}@example.org/x",
        f"in `login --password {SECRET}`",
        f"{SECRET}-echoed was refused",
        "x" * 440 + f" https://me:{SECRET}{'x' * 40}@example.org",
    ],
    ids=["variable", "url", "flag", "echoed", "cut"],
)
def test_no_secret_is_copied_from_a_log(ranksweep: Tool, words: str) -> None:
    failure = f"node01: Test NCCL failure common.cu:1 {words}"
    saved_as(ranksweep, "a.log", f"+ export HF_TOKEN={SECRET}-echoed\n{crashed(table(), failure)}")
    outcomes = [
        ranksweep("import a.log --json a.json"),
        ranksweep("report a.log --html a.html --format table"),
        ranksweep("diagnose a.log --json d.json --html d.html", status=1),
    ]
    assert "Test NCCL failure" in outcomes[1].stdout
    assert leaks(ranksweep, outcomes, "a.log") == []


def test_no_secret_is_copied_from_nccl_tests_json(ranksweep: Tool) -> None:
    document = json.loads((LOGS / "nccl_v3.json").read_text())
    document["args"] += ["--token", f"{SECRET}-1"]
    document["env"] += [f"NCCL_TOPO_URL=https://me:{SECRET}-2@example.org", f"A_JWT={SECRET}-3"]
    document["errors"] = [f"neither {SECRET}-1 nor {SECRET}-3 is valid"]
    saved_as(ranksweep, "theirs.json", json.dumps(document))
    outcomes = [ranksweep("import theirs.json --json a.json"), ranksweep("report theirs.json")]
    assert "neither (hidden) nor (hidden)" in outcomes[0].stderr
    assert leaks(ranksweep, outcomes, "theirs.json") == []


def test_an_axis_value_with_a_login_is_refused(faulty: Tool) -> None:
    refused = faulty.run(FAULTY, f"--set fault=ftp://me:{SECRET}@example.org/m", status=2)
    assert "has a login in it" in refused.stderr and leaks(faulty, [refused]) == []


def test_rows_of_a_secret_axis_stay_apart(faulty: Tool) -> None:
    outcome = faulty.run(ONE_ROW, f"--env API_KEY={SECRET}-1 --env API_KEY={SECRET}-2")
    assert [row["params"]["API_KEY"] for row in outcome.rows] == ["(hidden 1)", "(hidden 2)"]
    assert SECRET not in outcome.stdout + outcome.stderr + faulty.result_file.read_text()


def test_a_dry_run_quotes_names_and_values(faulty: Tool) -> None:
    odd = "A;touch oops=b c"
    command = faulty.run(ONE_ROW, "--dry-run", ["--env", odd]).stdout.splitlines()[-1]
    assert shlex.split(command)[:2] == ["env", odd]
