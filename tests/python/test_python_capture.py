"""A Python call that enqueues through the driver API, on the simulated GPU."""

from itertools import groupby

import pytest
from python_scripts import Script

COPYING = """
    from contextlib import contextmanager
    import driver

    @rs.Benchmark("copy").axis("fault", ["none"]).variant("v")
    def v(case):
        log = open(f"{case['fault']}.{case.rank}.log", "w", buffering=1)
        floats, other = lambda: driver.Floats(256), driver.Floats(256)

        def call(x, y):
            is_capturing = driver.is_capturing(case.stream)
            print("captured" if is_capturing else "eager", file=log)
            if case["fault"] == "waits":
                driver.wait(case.stream)
            if not (is_capturing and case["fault"] == "empty"):
                is_wrong = is_capturing and case["fault"] == "graph"
                driver.copy(y, other if is_wrong else x, case.stream)

        @contextmanager
        def capture_context():
            print("enter", driver.is_capturing(case.stream), file=log, sep=":")
            yield
            print("exit", driver.is_capturing(case.stream), file=log, sep=":")

        return rs.Workload(
            call, [rs.Input(floats(), allocate=floats), rs.Output(floats(), allocate=floats)],
            reference=lambda x, y: x, capture_context=capture_context,
            reset=lambda: print("reset", file=log))
"""


def test_a_call_is_captured_replayed_and_checked(simulated_script: Script) -> None:
    tool = simulated_script(COPYING)
    faults = "--set fault=none,graph,empty,waits"
    outcome = tool.run("--num-gpu 2 --samples 5 --batch 3", faults, status=1)
    right, wrong, empty, waiting = outcome.rows
    assert (right["check"], wrong["status"]) == ("passed", "wrong")
    assert "the captured graph is empty" in empty["message"]
    assert "during capture: RuntimeError: CUDA error 900" in waiting["message"]
    assert "--mode eager" in waiting["message"]
    assert "driver.wait(case.stream)" in waiting["message"]

    log = (tool.directory / "none.0.log").read_text().split()
    start, end = log.index("enter:False"), log.index("exit:False")
    assert log[:7] == ["reset", *["reset", "eager"] * 3]
    assert log[start + 1 : end] == ["captured"] * 3
    # Only the check's last round calls it again.
    assert [step for step, _ in groupby(log[end + 1 :])] == ["reset", "eager"]


@pytest.mark.parametrize("mode", ["eager", "sync"])
def test_other_modes_capture_nothing(simulated_script: Script, mode: str) -> None:
    tool = simulated_script(COPYING)
    (row,) = tool.run(f"--num-gpu 2 --samples 2 --batch 3 --mode {mode} --busy").rows
    assert row["check"] == "passed"
    assert set((tool.directory / "none.0.log").read_text().split()) == {"reset", "eager"}
