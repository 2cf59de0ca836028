"""scripts/gpu-check, in short forms."""

import json
import re
import tarfile

import pytest

from faults import assert_nothing_left, with_program, write_script
from harness import ROOT, Outcome, Tool

SECRET = "correct-horse-battery"


@pytest.fixture
def check(faulty_simulated: Tool) -> Tool:
    tool = faulty_simulated.using(executable=ROOT / "scripts/gpu-check")
    return tool.with_env(RANKSWEEP_SIM_GPUS=2)


def verdicts(outcome: Outcome) -> dict[str, str]:
    return dict(re.findall(r"^(\S+) +(\S.*?) +\d+ s$", outcome.stdout, re.MULTILINE))


def archived(tool: Tool) -> dict[str, str]:
    (path,) = tool.directory.glob("out/*.tar.gz")
    with tarfile.open(path) as archive:
        files = {entry.name: archive.extractfile(entry) for entry in archive}
        return {
            name.partition("/")[2]: file.read().decode() for name, file in files.items() if file
        }


def nccl_tests(tool: Tool, body: str) -> str:
    write_script(tool.directory / "theirs/all_reduce_perf", body)
    return "--nccl-tests theirs"


def test_a_failed_stage_stops_no_other_and_no_secret_is_packed(check: Tool) -> None:
    tool = check.with_env(ANY_NAME=SECRET, SLURM_JWT=SECRET, NCCL_IB_PKEY=7)
    tool = tool.with_env(NCCL_TOPO_URL=f"http://me:{SECRET}@example.org")
    theirs = nccl_tests(tool, "env; exit 3")
    outcome = tool("out --no-build --ci --stages nccl-tests,all_reduce", theirs, status=1)
    assert verdicts(outcome) == {
        "machine": "passed",
        "nccl-tests": "FAILED",
        "all_reduce": "passed",
        "pages": "passed",
    }
    files = archived(tool)
    assert outcome.stdout.startswith(files["summary.txt"])
    assert "status 3; see nccl-tests/theirs_graph.log" in files["summary.txt"]
    assert "Simulated GPU" in files["summary.txt"] and "one_shot: " in files["summary.txt"]
    assert "<svg" in files["all_reduce/all_reduce_2.html"]
    assert "NCCL_IB_PKEY=7" in files["nccl-tests/theirs_graph.log"]
    assert not [name for name, text in files.items() if SECRET in text]


def test_nccl_tests_is_compared_on_equal_terms(check: Tool) -> None:
    log = (ROOT / "tests/cli/logs/current.log").read_text()
    (check.directory / "canned").write_text(re.sub(r".*node-b.*\n", "", log))
    theirs = nccl_tests(check, f"cat {check.directory}/canned")
    outcome = check("out --no-build --ci --stages nccl-tests", theirs)
    files = archived(check)
    for mode, flag in (("graph", "-G 10"), ("eager", "-G 0")):
        command = files[f"nccl-tests/theirs_{mode}.log"].splitlines()[0]
        assert "NCCL_GRAPH_REGISTER=0" in command
        assert command.endswith(f"-t 2 -g 1 -b 4K -e 64K -f 4 -d float -n 20 -w 5 {flag} -a 3")
        ours = json.loads(files[f"nccl-tests/ours_{mode}.json"])["results"]
        assert {(row["mode"], row["launches"][0]["batch"]) for row in ours} == {(mode, 20)}
        assert re.search(rf"{mode}: our time against theirs is .* of 2 rows", outcome.stdout)
    for mode, flags in (("drop_in", "-t 2 -g 1 -a 3"), ("plain_g", "-g 2")):
        assert f"all_reduce_perf {flags} -b" in files[f"nccl-tests/theirs_{mode}.log"]
        assert re.search(f"{mode}: our time against theirs is .* of 2 rows", outcome.stdout)


def test_a_stage_that_hangs_is_ended_with_all_that_it_started(check: Tool) -> None:
    theirs = nccl_tests(check, "trap '' TERM; sleep 1000 & wait")
    outcome = check("out --no-build --minutes 0.2 --stages nccl-tests", theirs, status=1)
    assert verdicts(outcome)["nccl-tests"] == "out of time"
    assert_nothing_left(check)


def test_one_gpu_is_shared_and_described(check: Tool) -> None:
    tool = with_program(check, "nvidia-smi", 'echo "asked for $*"').with_env(RANKSWEEP_SIM_GPUS=1)
    assert "gpu_shared" in tool("out --no-build --stages groups").stdout
    files = archived(tool)
    assert "asked for topo -m" in files["machine/topology.log"]
    assert json.loads(files["groups/pairs.json"])["results"][0]["check"] == "passed"


def test_without_a_gpu_the_archive_says_why(check: Tool) -> None:
    outcome = check.with_env(RANKSWEEP_SIM_GPUS=0)("out --no-build", status=2)
    assert verdicts(outcome) == {"machine": "FAILED"}
    assert "missing driver" in archived(check)["summary.txt"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--stages gemm", "unknown stage 'gemm'"),
        ("--minutes nan", "--minutes must be"),
        ("--nccl-tests .", "no all_reduce_perf in ."),
        ("--nccl-tests . --stages groups", "needs the stage nccl-tests"),
    ],
)
def test_bad_options_are_refused(check: Tool, options: str, reason: str) -> None:
    assert reason in check("out --no-build", options, status=2).stderr
