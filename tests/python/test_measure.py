"""rs.measure and Benchmark.run, called from pytest, on NumPy arrays."""

import contextlib
import copy
import gc
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jsonschema
import numpy as np
import pytest
from library import rs

from harness import BUILD, ROOT, Tool

FEW = {"samples": 2, "batch": 2}
X = np.ones(256, np.float32)


@pytest.fixture(autouse=True)
def environment(ranksweep: Tool, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(ranksweep.directory)
    monkeypatch.delenv("CI", raising=False)
    for name, value in ranksweep.with_env(CXX="no-such-compiler").env.items():
        monkeypatch.setenv(name, value)


def double(x: np.ndarray) -> np.ndarray:
    return x + x


def test_a_function_is_timed_in_three_passes_and_checked(
    capfd: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("PATH", "")
    row = rs.measure(double, X, reference=lambda x: 2 * x, tokens=8, json="row.json", max_time=0.01)
    assert (row["check"], row["backend"], row["world_size"]) == ("passed", "host", 1)
    assert row["metrics.tokens_per_s"] == pytest.approx(8e6 / row.median_us, rel=1e-3)
    assert capfd.readouterr() == ("", "")

    document = json.loads(Path("row.json").read_text())
    jsonschema.validate(document, json.loads((ROOT / "docs/result.schema.json").read_text()))
    (launch,) = document["results"][0]["launches"]
    assert len(launch["passes"]) == 3
    assert rs.load("row.json") == [row] == [copy.deepcopy(row)]
    assert "the interval leaves out the variation" in str(row)


def test_variants_are_paired_and_a_wrong_one_has_no_time() -> None:
    variants = {"add": double, "scale": rs.Workload(lambda x: 2 * x), "off": lambda x: 3 * x}
    results = rs.measure_variants(
        variants, X, reference="add", cache="warm", columns=["min"], **FEW
    )
    assert [row["check"] for row in results] == ["passed", "passed", "failed"]
    assert results["scale"]["speedup.over"] == "add" and results["add"]["cache"] == "warm"
    with pytest.raises(RuntimeError, match="off is wrong: .*wrong elements"):
        _ = results["off"].median_us
    with pytest.raises(KeyError, match="valid: add, scale, off"):
        results["mine"]
    assert " min " in str(results) and "3 rows: 2 ok, 1 wrong" in str(results)
    assert "2 rows: 2 ok" in str(results[:2])


def test_a_call_that_sleeps_is_host_bound() -> None:
    row = rs.measure(lambda: time.sleep(0.02), busy=True, samples=1, warmup=1)
    assert "host_bound" in row["warnings"] and "do not sleep" in str(row)


def test_compare_takes_rows_results_and_files() -> None:
    rs.measure(double, X, reference=double, **FEW).save("before.json")
    wrong = rs.measure(np.negative, X, reference=double, **FEW)
    assert rs.compare("before.json", wrong).outcome == "failed"
    same = rs.compare(Path("before.json"), rs.load("before.json"), no_stats=True, threshold=1)
    assert same.outcome == "passed" and "measure" in str(same)
    with pytest.raises(TypeError, match="takes rows or a file's name, not a float"):
        rs.compare(1.5, wrong)
    with pytest.raises(ValueError, match="a percentage"):
        rs.compare(wrong, wrong, threshold=-1)


def test_measurements_of_different_shapes_are_not_comparable() -> None:
    large, small = (rs.measure(double, rs.Input(np.ones((n, 8))), **FEW) for n in (4096, 2))
    comparison = rs.compare(large, small, no_stats=True, threshold=1000)
    assert comparison.outcome != "passed"
    assert "input shapes" in str(comparison) and "[4096, 8]" in str(comparison)
    assert "no_stats=True" in " ".join(str(rs.compare(small, small)).split())


def test_save_backs_up_the_file_that_it_replaces() -> None:
    Path("notes.txt").write_text("mine")
    rs.measure(double, X, **FEW).save("notes.txt")
    assert (Path("notes.txt.1").read_text(), len(rs.load("notes.txt"))) == ("mine", 1)


def test_a_row_that_is_not_cold_does_not_say_so() -> None:
    row = rs.measure(double, rs.Input(X, bound=True), reference=double, **FEW)
    assert (row["cache"], "cache_not_cold" in row["warnings"]) == ("partly_cold", True)
    assert "cold cache\n" in str(row) and "cache_not_cold: " in str(row)
    row.save("new.json")
    new = Path("new.json").read_text()
    jsonschema.validate(json.loads(new), json.loads((ROOT / "docs/result.schema.json").read_text()))
    for older, outcome in (("cold", "passed"), ("warm", "inconclusive")):
        Path("old.json").write_text(new.replace("partly_cold", older))
        assert rs.compare("old.json", row, no_stats=True).outcome == outcome


def state_of_process() -> dict[str, object]:
    status = Path("/proc/self/status").read_text().splitlines()
    # Python does not see what C++ sets, but a child process does.
    variables = subprocess.run(["/usr/bin/env"], capture_output=True, check=True).stdout
    return {
        "handlers": [line for line in status if line.startswith(("SigCgt", "SigIgn", "SigBlk"))],
        "variables": variables,
        "cpus": os.sched_getaffinity(0),
        "files": sorted(os.listdir("/proc/self/fd")),
        "threads": threading.active_count(),
        "random": (random.getstate(), repr(np.random.get_state())),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "breakpoint": sys.breakpointhook,
    }


def interrupt() -> None:
    signal.raise_signal(signal.SIGINT)


def fail() -> None:
    raise KeyError("planted")


@pytest.mark.parametrize(
    ("strike", "raised"),
    [
        (lambda: None, None),
        (fail, KeyError),
        (interrupt, KeyboardInterrupt),
        (sys.exit, SystemExit),
    ],
)
@pytest.mark.parametrize("at_call", [1, 12])
def test_the_process_is_left_as_it_was(
    strike: Callable[[], None], raised: type[BaseException] | None, at_call: int
) -> None:
    x, log = np.arange(64.0), []

    @contextlib.contextmanager
    def context() -> Iterator[None]:
        log.append("enter")
        try:
            yield
        finally:
            log.append("exit")

    def call(x: np.ndarray) -> None:
        log.append("call")
        x += random.random() + np.random.rand()
        if log.count("call") == at_call:
            strike()

    before = state_of_process()
    given = rs.Input(x, overwritten=True, bound=True)
    with pytest.raises(raised) if raised else contextlib.nullcontext() as caught:
        rs.measure_variants({"a": call, "b": call}, given, context=context, samples=10)
    assert state_of_process() == before
    assert np.array_equal(x, np.arange(64.0)) and log[-1] == "exit"
    if raised:
        assert log.count("call") == at_call
        assert "call" in [entry.name for entry in caught.traceback]


def test_print_and_breakpoint_reach_the_caller(
    capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(sys, "breakpointhook", lambda: print("stopped"))
    rs.measure(lambda: breakpoint(), **FEW)
    assert set(capsys.readouterr().out.split()) == {"stopped"}


def test_a_thousand_calls_leak_nothing() -> None:
    def use() -> tuple[int, int, int]:
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return len(os.listdir("/proc/self/fd")), len(gc.get_objects()), pages * 4096

    def call_often(count: int) -> None:
        for number in range(count):
            x = np.ones(1 << 12)
            alive = weakref.ref(x)
            with contextlib.suppress(KeyError):
                rs.measure(double if number % 4 else lambda x: fail(), x, samples=1, batch=1)
            del x
        gc.collect()
        assert alive() is None

    call_often(51)
    files, objects, memory = use()
    call_often(1000)
    now = use()
    assert now[0] == files and now[1] < objects + 200 and now[2] < memory + (4 << 20)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        ("rs.measure(double, X, tokns=1)", TypeError, "`tokns`; did you mean `tokens`?"),
        ("rs.measure(double, X, max_tim=1)", TypeError, "did you mean `max_time`?"),
        ("rs.measure(double, X, num_gpu=2)", TypeError, "use Benchmark.run"),
        ("rs.measure(double, X, mode='fast')", ValueError, "valid: graph, eager, sync"),
        ("rs.measure(double, X, max_time=-1)", ValueError, "for `max_time`"),
        ("rs.measure(double, X, busy='yes')", TypeError, "`busy` takes True or False"),
        ("rs.measure(double, X, samples=True)", TypeError, "`samples` takes a value"),
        ("rs.measure(double, X, quantiles=[])", ValueError, "`quantiles` is empty"),
        ("rs.measure(double, X, backend='cuda')", ValueError, "a torch that sees one"),
        ("rs.measure(double, X, group=1)", ValueError, "needs torch.distributed"),
        ("rs.measure(double, X, reference='a')", TypeError, "use measure_variants"),
        ("rs.measure(double(X))", TypeError, "a function and then its inputs"),
        ("rs.measure(rs.Workload(double, [X]), X)", TypeError, "takes no further ones"),
        ("rs.measure(lambda: rs.measure(double, X))", RuntimeError, "one measurement at a time"),
        ("rs.measure_variants([double], X)", TypeError, "by name"),
        ("rs.measure_variants({'a,b': double}, X)", ValueError, "cannot name"),
        ("rs.measure_variants({'a': double}, X, reference='b')", Exception, "reference 'b'"),
        ("rs.Benchmark('b').variant('v', mode='fast')", ValueError, "valid: graph, eager, sync"),
        ("rs.Benchmark('b').run()", ValueError, "has no variant"),
        ("doubling().run(num_gpus=2)", TypeError, "did you mean `num_gpu`?"),
        ("doubling().run(dry_run=True)", TypeError, "for the command line"),
        ("doubling().run(resume=True)", ValueError, "need the `json` file"),
        ("doubling().run(set={'size': 1})", RuntimeError, "unknown axis 'size'"),
        ("doubling(threading.Lock()).run()", TypeError, "make that object inside the variant"),
    ],
)
def test_bad_input_names_its_cause(call: str, error: type[Exception], cause: str) -> None:
    with pytest.raises(error) as caught:
        eval(call)
    assert cause in str(caught.value) and len(str(caught.value)) < 200


def doubling(captured: object = None) -> Any:
    bench = rs.Benchmark("doubling", world_sizes=[1]).axis("shape", [(4, 8), (8, 8), (16, 8)])

    @bench.variant("add")
    def add(case: Any) -> Any:
        print(captured)
        return rs.Workload(lambda x: x + x, [np.ones(case["shape"])], reference=lambda x: 2 * x)

    return bench


def test_run_starts_ranks_and_survives_their_faults(capsys: pytest.CaptureFixture[str]) -> None:
    bench = doubling()

    @bench.variant("crash", mode="sync")
    def crash(case: Any) -> Any:
        if case["shape"] == (4, 8) and case.rank == 1:
            os.abort()
        return rs.Workload(lambda: None)

    results = bench.run(num_gpu=[2], set={"shape": [(4, 8), (8, 8)]}, backend="host", **FEW)
    assert [(row["params.shape"], row["status"], row["mode"]) for row in results] == [
        ("4x8", "ok", "graph"),
        ("4x8", "failed", "sync"),
        ("8x8", "ok", "graph"),
        ("8x8", "ok", "sync"),
    ]
    assert "rank 1" in results[1]["message"] and "SIGABRT" in results[1]["message"]
    assert "timed in sync mode, and not in graph mode" in str(results)
    with pytest.raises(KeyError, match="add has 2 rows"):
        results["add"]
    out, progress = capsys.readouterr()
    assert out == "" and "running 2 cases on 2 ranks" in progress and "pickle" not in progress


def test_run_resumes_its_file_and_never_returns_a_stale_one() -> None:
    bench, flags = doubling(), {"json": Path("kept.json"), "backend": "host", **FEW}
    assert bench.run(**flags) == bench.run(resume=True, **flags) == rs.load("kept.json")
    with pytest.raises(RuntimeError, match="for `precision`"):
        bench.run(precision=0, **flags)


def test_a_variant_can_be_debugged_in_this_process(capsys: pytest.CaptureFixture[str]) -> None:
    bench = doubling(threading.Lock())
    (row,) = bench.run(local=True, set={"shape": (8, 8)}, **FEW)
    assert (row["params.shape"], row["check"]) == ("8x8", "passed")
    assert "lock" in capsys.readouterr().out
    bench.variant("bad")(lambda case: fail())
    with pytest.raises(KeyError, match="planted"):
        bench.run(local=True, variant="bad")


def test_importing_loads_no_large_package() -> None:
    code = "import sys, ranksweep; print({'numpy', 'torch', 'cloudpickle'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], cwd=BUILD / "python", capture_output=True)
    assert done.stdout == b"set()\n", done.stderr
