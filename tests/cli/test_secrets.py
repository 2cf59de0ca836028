"""Results are shared, so the values of secret-looking variables are never written or printed."""

import shlex

from faults import FAULTY, hasty
from harness import Tool

SECRET = "made-up-value"
ONE_ROW = f"{FAULTY} --variant before"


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
    seen = tool.directory / "seen"
    assert seen.read_text() == f"{SECRET}-3\n"
    texts = [outcome.stdout + outcome.stderr for outcome in outcomes]
    for path in tool.directory.rglob("*"):
        if path.is_file() and path != seen:
            texts.append(path.read_text(errors="replace"))
    assert [text for text in texts if SECRET in text] == []
    assert "[rank 1] got (hidden)" in outcomes[1].stderr
    variables = outcomes[1].document["environment"]["variables"]
    assert variables["API_KEY"] == variables["NCCL_AUTH_TOKEN"] == "(hidden)"
    assert variables["NCCL_IB_PKEY"] == "0x7fff"


def test_rows_of_a_secret_axis_stay_apart(faulty: Tool) -> None:
    outcome = faulty.run(ONE_ROW, f"--env API_KEY={SECRET}-1 --env API_KEY={SECRET}-2")
    assert [row["params"]["API_KEY"] for row in outcome.rows] == ["(hidden 1)", "(hidden 2)"]
    assert SECRET not in outcome.stdout + outcome.stderr + faulty.result_file.read_text()


def test_a_dry_run_quotes_names_and_values(faulty: Tool) -> None:
    odd = "A;touch oops=b c"
    command = faulty.run(ONE_ROW, "--dry-run", ["--env", odd]).stdout.splitlines()[-1]
    assert shlex.split(command)[:2] == ["env", odd]
