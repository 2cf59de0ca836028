"""No run loses what an earlier one measured, and whatever bears on a figure is recorded."""

import json
import signal
import stat
from pathlib import Path

import pytest

from faults import (
    FAULTY,
    GATED,
    hasty,
    open_gate,
    processes_of,
    saved,
    send,
    shared_files_of,
    start_to_gate,
    statuses,
    wait_until,
    with_program,
    write_script,
)
from harness import SIMULATOR, Tool, finish

ONE_ROW = f"{FAULTY} --variant before"
# Its variant `bad` hangs unless the gate is open.
HANGS = f"{FAULTY} --set fault=none,gate --hang-timeout 2"


def result_files(tool: Tool) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in tool.directory.glob("result.json*")}


def test_each_earlier_run_is_kept_aside_under_a_printed_name(faulty: Tool) -> None:
    first = faulty.run(ONE_ROW)
    second = faulty.run(ONE_ROW, "--seed 1")
    assert "is kept" not in first.stderr
    assert f"is kept as {faulty.result_file}.1" in second.stderr
    assert f"is kept as {faulty.result_file}.2" in faulty.run(ONE_ROW, "--seed 2").stderr
    seeds = {
        name: json.loads(text)["settings"]["seed"] for name, text in result_files(faulty).items()
    }
    assert seeds == {"result.json.1": "0", "result.json.2": "1", "result.json": "2"}
    assert json.loads(result_files(faulty)["result.json.1"]) == first.document


def test_a_foreign_file_is_kept_aside_and_a_plan_is_not(faulty: Tool) -> None:
    faulty.run(ONE_ROW, "--dry-run")
    faulty.run(ONE_ROW)
    assert list(result_files(faulty)) == ["result.json"]
    faulty.result_file.write_text("my notes")
    assert statuses(faulty.run(ONE_ROW).rows) == ["ok"]
    assert result_files(faulty)["result.json.1"] == b"my notes"


def test_a_run_that_measures_nothing_leaves_the_file_as_it_was(faulty: Tool) -> None:
    faulty.run(ONE_ROW)
    before = result_files(faulty)
    assert "is left as it was" in faulty.run(ONE_ROW, "--dry-run").stderr
    assert result_files(faulty) == before

    slow = 'case "$*" in *-shared*) touch waiting; while [ ! -e go ]; do sleep 0.05; done;; esac'
    tool = faulty.with_env(CXX=write_script(faulty.directory / "cxx", f'{slow}\nexec c++ "$@"'))
    process = tool.start(tool.run_words(ONE_ROW, "--cache-dir cache"))
    wait_until((tool.directory / "waiting").exists, "the compiler")
    process.send_signal(signal.SIGINT)
    open_gate(tool)
    finish(process, 130)
    assert result_files(faulty) == before

    never_started = with_program(faulty, "mpirun", "exit 1").run(ONE_ROW, status=2)
    assert "--resume" not in never_started.stderr
    assert result_files(faulty) == before


def test_an_empty_file_or_a_link_to_none_is_a_fresh_start(faulty: Tool) -> None:
    faulty.result_file.touch()
    assert "starting afresh" in faulty.run(ONE_ROW, "--resume").stderr
    faulty.result_file.unlink()
    faulty.result_file.symlink_to("today.json")
    assert statuses(faulty.run(ONE_ROW).rows) == ["ok"]
    assert faulty.result_file.is_symlink() and (faulty.directory / "today.json").is_file()


def test_a_private_file_stays_private(faulty: Tool) -> None:
    faulty.run(ONE_ROW)
    faulty.result_file.chmod(0o600)
    process = start_to_gate(faulty, "--seed 1")
    names = ["result.json", "result.json.1", "result.json.journal"]
    modes = [stat.S_IMODE((faulty.directory / name).stat().st_mode) for name in names]
    open_gate(faulty)
    finish(process)
    assert modes == [0o600] * 3


def test_two_sweeps_cannot_share_a_file(faulty: Tool) -> None:
    process = start_to_gate(faulty)
    (faulty.directory / "link.json").symlink_to(faulty.result_file)
    for options in ("--json result.json", "--json link.json", "--json result.json --resume"):
        refused = faulty("run --backend host", GATED, options, status=2)
        assert "another sweep is writing" in refused.stderr
    open_gate(faulty)
    finish(process)
    assert statuses(saved(faulty)["results"]) == ["ok"] * 9


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_the_standard_output_gets_the_json_alone(faulty: Tool, name: str) -> None:
    sweep = f"run --backend host {ONE_ROW} --json {name}"
    piped = faulty(sweep)
    assert statuses(json.loads(piped.stdout)["results"]) == ["ok"]
    assert "1 row: 1 ok" in piped.stderr

    log = faulty.directory / "job.log"
    log.write_text("an earlier line\n")
    with log.open("a") as stdout:
        finish(faulty.start(sweep, stdout=stdout))
    earlier, added = log.read_text().split("\n", 1)
    assert earlier == "an earlier line" and json.loads(added)["complete"]
    assert list(faulty.directory.iterdir()) == [log]
    assert "needs the --json FILE" in faulty(sweep, "--resume", status=2).stderr


@pytest.mark.parametrize(
    ("options", "setting", "value"),
    [
        ("--mpirun-arg '--mca btl self,tcp'", "mpirun_arg", "--mca btl self,tcp"),
        ("--mpirun-arg '-x TUNING'", "mpirun_arg", "TUNING=fast"),
        ("--ranks-per-node 2", "ranks_per_node", "2"),
        ("--share-gpus", "share_gpus", "on"),
        (f"--nccl-lib {SIMULATOR}/libnccl.so.2", "nccl_lib", "libnccl.so.2"),
        ("--wrap nice", "wrap", "nice"),
    ],
)
def test_resume_and_compare_see_a_setting(
    faulty_simulated: Tool, options: str, setting: str, value: str
) -> None:
    tool = faulty_simulated.with_env(TUNING="fast")
    tool.run(ONE_ROW)
    refused = tool.run(ONE_ROW, options, "--resume", status=2)
    assert f"its {setting} is unset, and now it is" in refused.stderr and value in refused.stderr
    tool.run(ONE_ROW, options)
    compared = tool("compare result.json.1 result.json --json -", status=None)
    (difference,) = [d for d in json.loads(compared.stdout)["differences"] if setting in d["name"]]
    assert value in difference["after"]


def test_a_rebuilt_nccl_library_is_another_one(faulty_simulated: Tool) -> None:
    library = faulty_simulated.directory / "libnccl.so"
    library.write_bytes((SIMULATOR / "libnccl.so.2").read_bytes())
    sweep = f"{ONE_ROW} --nccl-lib libnccl.so --dry-run --resume"
    faulty_simulated.run(sweep)
    faulty_simulated.run(sweep)
    library.write_bytes(library.read_bytes() + b"\0")
    assert "its nccl_lib is" in faulty_simulated.run(sweep, status=2).stderr


def test_timeout_leaves_a_healthy_row_planned(faulty: Tool) -> None:
    sweep = "spin --num-gpu 1 --set duration_us=1000 --batch 1 --samples 1000000 --timeout 3"
    outcome = hasty(faulty).run(sweep, status=2)
    assert statuses(outcome.rows) == ["planned"] and not outcome.document["complete"]
    assert "ran past --timeout 3 s" in outcome.stderr and "--resume" in outcome.stderr


def test_retry_runs_the_cases_of_bad_rows_again(faulty: Tool) -> None:
    first = hasty(faulty).run(HANGS, status=1)
    assert statuses(first.rows) == ["ok"] * 4 + ["timeout", "ok"]

    broken_off = with_program(faulty, "mpirun", "exit 1").run(HANGS, "--retry", status=1)
    assert broken_off.rows == first.rows
    (faulty.directory / "bin/mpirun").unlink()

    open_gate(faulty)
    retried = faulty.run(HANGS, "--retry")
    assert "running 1 case " in retried.stderr
    assert statuses(retried.rows) == ["ok"] * 6 and retried.rows[:3] == first.rows[:3]
    assert "speedup" in retried.rows[4]
    assert json.loads(result_files(faulty)["result.json.1"])["results"] == first.rows


def test_only_abandoned_shared_memory_folders_are_removed(faulty: Tool) -> None:
    def own_folders() -> set[Path]:
        return {file for file in shared_files_of(faulty) if file.parent == Path("/dev/shm")}

    process = start_to_gate(faulty)
    (folder,) = [path for path in own_folders() if path.name.startswith("ranksweep.")]
    faulty("run --backend host --dry-run", ONE_ROW)
    assert folder.exists()

    # Stopped first, so that none of them can clean up after another.
    everyone = list(processes_of(faulty))
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in everyone:
            send(pid, number)
    finish(process, -signal.SIGKILL)
    wait_until(lambda: not processes_of(faulty), "their end")
    faulty("run --backend host --dry-run", ONE_ROW)
    assert not folder.exists()
