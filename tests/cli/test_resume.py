"""However a sweep ends, its finished rows are kept, nothing is left over, and --resume goes on."""

import os
import resource
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from faults import (
    FAULTY,
    GATED,
    assert_nothing_left,
    hasty,
    open_gate,
    saved,
    shared_files_of,
    start_to_gate,
    statuses,
    wait_until,
    with_program,
)
from harness import Tool, finish
from namespaces import host, require_root_and


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_loses_nothing_and_leaves_nothing(faulty: Tool, ending: signal.Signals) -> None:
    # Tests run under nohup would pass on an ignored SIGHUP, which the launcher respects.
    at_a_terminal = replace(faulty, prefix="env --default-signal=HUP")
    process = start_to_gate(at_a_terminal, start_new_session=True)
    files = shared_files_of(faulty)
    assert any(file.is_relative_to("/dev/shm") for file in files)
    # To the whole group and twice, as an impatient hand at a terminal does.
    os.killpg(process.pid, ending)
    os.killpg(process.pid, ending)
    assert_nothing_left(faulty, files)
    outcome = finish(process, -ending if ending == signal.SIGKILL else 128 + ending)
    if ending != signal.SIGKILL:
        assert "9 rows: 3 ok, 6 not run; the run is incomplete" in outcome.stdout
    before = saved(faulty)
    assert not before["complete"]
    assert statuses(before["results"]) == ["ok"] * 3 + ["planned"] * 6

    open_gate(faulty)
    resumed = faulty.run(GATED, "--resume")
    assert "running 2 cases" in resumed.stderr
    assert resumed.rows[:3] == before["results"][:3]
    assert resumed.document["complete"] and statuses(resumed.rows) == ["ok"] * 9
    assert [path.name for path in faulty.directory.glob("result*")] == ["result.json"]


def test_a_closed_pipe_stops_the_sweep_in_good_order(faulty: Tool) -> None:
    process = start_to_gate(faulty, "--num-gpu 2,3")
    assert process.stdout
    process.stdout.close()
    open_gate(faulty)
    process.wait(60)
    assert statuses(saved(faulty)["results"])[:6] == ["ok"] * 6
    assert not saved(faulty)["complete"]


def test_resume_runs_nothing_twice_and_refuses_another_sweep(faulty: Tool) -> None:
    sweep = f"{FAULTY} --set fault=none,segv"
    first = hasty(faulty).run(sweep, "--resume", status=1)
    assert "nothing to resume" in first.stderr
    again = faulty.run(sweep, "--resume", status=1)
    assert again.rows == first.rows and "running" not in again.stderr
    assert faulty.run(sweep, "--resume --dry-run").document == again.document

    warned = faulty.with_env(CUDA_VISIBLE_DEVICES="3").run(sweep, "--resume --dry-run")
    assert "though its CUDA_VISIBLE_DEVICES is" in warned.stderr

    rebuilt = Path(shutil.copy(faulty.executable, faulty.directory))
    with rebuilt.open("ab") as file:
        file.write(b"\0")
    for tool, options, difference in [
        (faulty, f"{sweep} --seed 7", "its seed is 0, and now it is 7"),
        (faulty, f"{sweep} --num-gpu 2,3", "its plan lacks faulty/before, 3 ranks"),
        (faulty, f"{sweep} --variant before,bad", "its plan also has faulty/after"),
        (faulty.with_env(NCCL_ALGO="Tree"), sweep, "its NCCL_ALGO is unset, and now it is Tree"),
        (faulty.using(executable=rebuilt), sweep, "its build is"),
    ]:
        refused = tool.run(options, "--resume", status=2)
        assert difference in refused.stderr
        assert refused.document == again.document


def test_resume_refuses_another_library_version(faulty_simulated: Tool) -> None:
    faulty_simulated.run(FAULTY, "--dry-run")
    older = faulty_simulated.with_env(RANKSWEEP_SIM_NCCL_VERSION=22105)
    assert "its nccl version is 2.28.9" in older.run(FAULTY, "--resume", status=2).stderr


def test_a_file_size_limit_leaves_the_last_good_file(faulty: Tool) -> None:
    process = start_to_gate(hasty(faulty))
    good = faulty.result_file.read_bytes()
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (len(good), len(good)))
    open_gate(faulty)
    outcome = finish(process, 2)
    assert f"cannot write {faulty.result_file}" in outcome.stderr
    assert "9 rows: " in outcome.stdout
    assert faulty.result_file.read_bytes() == good
    assert not list(faulty.directory.glob("*.tmp"))
    assert statuses(faulty.run(GATED, "--resume").rows) == ["ok"] * 9


def test_a_full_disk_leaves_the_last_good_file(faulty: Tool) -> None:
    require_root_and()
    disk = faulty.directory / "disk"
    disk.mkdir()
    with host("login", faulty.directory) as login:
        login.run(f"mount -t tmpfs -o size=1m tmpfs {disk}")
        from_outside = Path(f"/proc/{login.pid}/root{disk}")
        tool = hasty(faulty).using(directory=from_outside, prefix=login.enter)
        process = start_to_gate(tool)
        good = tool.result_file.read_bytes()
        login.run(f"fallocate -l $(df -B1 --output=avail {disk} | tail -1) {disk}/ballast")
        open_gate(tool)
        assert "No space left on device" in finish(process, 2).stderr
        assert tool.result_file.read_bytes() == good


def test_a_signal_during_the_probe_of_hosts(faulty: Tool) -> None:
    tool = with_program(faulty, "mpirun", "touch waiting; exec sleep 600")
    process = tool.start(tool.run_words(FAULTY, "--host a,b"))
    wait_until((tool.directory / "waiting").exists, "the probe")
    process.terminate()
    finish(process, -signal.SIGTERM)
    assert_nothing_left(tool)


def test_a_later_signal_ends_a_launcher_that_is_stuck(faulty: Tool) -> None:
    # Nobody reads this much output, so the launcher blocks in a write.
    process = faulty.start(faulty.run_words(FAULTY, "--set fault=chatter --verbose"))
    wait_until(lambda: faulty.result_file.exists(), "the result file")
    assert process.stderr
    wait_until(lambda: "[rank 1]" in process.stderr.readline(), "output")

    def has_given_way() -> bool:
        process.send_signal(signal.SIGINT)
        return process.poll() is not None

    wait_until(has_given_way, "the end", seconds=30)
    finish(process, -signal.SIGINT)
