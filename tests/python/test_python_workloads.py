"""What a Python file can declare, with NumPy alone."""

import json
import subprocess
import sys

import pytest
from python_scripts import Script

from faults import statuses
from harness import QUICK, RANKSWEEP, warning_codes

DOUBLING = """
    bench = rs.Benchmark("doubling", world_sizes=[1, 2]).axis("count", [256, 512], ci=[128])

    @bench.variant("twice")
    def twice(case):
        x = np.ones(case["count"], np.float32)
        return rs.Workload(lambda x: 2 * x, [x], reference=lambda x: x + x)
"""


def test_the_command_line_is_whole_and_run_is_the_default(script: Script) -> None:
    tool = script(DOUBLING).with_env(CXX="no-such-compiler")
    assert "4 rows: 4 ok" in tool(QUICK).stdout
    assert "1 row: 1 ok" in tool("doubling --ci --num-gpu 1 --json a.json --stats", QUICK).stdout
    assert "256, 512; CI: 128" in tool("list").stdout
    assert "did you mean list?" in tool("lsit", status=2).stderr
    assert "twice" in tool("compare a.json a.json").stdout
    assert "LD_PRELOAD" in tool("--nccl-lib", RANKSWEEP, status=2).stderr
    assert "unset RANK" in tool.with_env(RANK=0, WORLD_SIZE=2)(status=2).stderr
    (row,) = json.loads((tool.directory / "a.json").read_text())["results"]
    assert row["outputs"] == [{"shape": [128], "dtype": "fp32", "mean": 2, "stddev": 0}]


def test_ab_takes_python_files(script: Script) -> None:
    outcome = script(DOUBLING)("ab bench.py bench.py --launches 2 -- --ci --num-gpu 1", status=None)
    assert outcome.status < 2 and "twice" in outcome.stdout


def test_it_joins_a_job_and_its_groups_are_worlds(script: Script) -> None:
    tool = script("""
        import os
        @rs.Benchmark("b").variant("v")
        def v(case):
            names = "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR OWN".split()
            seen = [os.environ[name] for name in names]
            assert seen == [*map(str, (case.rank, case.world_size) * 2), "127.0.0.1", "yes"], seen
            return rs.Workload(list)
    """)
    in_job = tool.using(prefix=f"mpirun --allow-run-as-root --oversubscribe -np 4 {tool.prefix}")
    outcome = in_job.run("--num-gpu 2,4 --split 'MOD 2' --env OWN=yes", QUICK)
    assert [(row["world_size"], row["status"]) for row in outcome.rows] == [(1, "ok"), (2, "ok")]


@pytest.mark.parametrize("options", ["", "--launches 1"], ids=["launches", "passes"])
def test_each_later_set_up_is_checked_too(script: Script, options: str) -> None:
    tool = script("""
        import os
        @rs.Benchmark("b").axis("later", ["right", "wrong", "lax"]).variant("v")
        def v(case):
            assert os.system('test -z "$HWLOC_COMPONENTS"') == 0
            later = case["later"] if os.path.exists(case["later"]) else "right"
            open(case["later"], "w").close()
            return rs.Workload(
                lambda x: 2 * x + (later != "right"),
                [np.random.randn(256)],
                reference=lambda x: 2 * x,
                tolerance=rs.Tolerance(1e9, 1e9) if later == "lax" else None,
            )
    """)
    rows = tool.run("--num-gpu 1 --max-time 0.01", options, status=1).rows
    assert [row["check"] for row in rows] == ["passed", "failed", "unchecked"]


def test_resume_refuses_an_edited_file_or_module(script: Script) -> None:
    tool = script(f"    import helper\n{DOUBLING}")
    (tool.directory / "helper.py").write_text("")
    tool.run("--ci --num-gpu 1", QUICK)
    for name in ("bench.py", "helper.py"):
        tool.run("--ci --num-gpu 1 --resume", QUICK)
        before = (tool.directory / name).read_text()
        (tool.directory / name).write_text(f"{before}# edited\n")
        assert "build" in tool.run("--ci --num-gpu 1 --resume", QUICK, status=2).stderr
        (tool.directory / name).write_text(before)


def test_hooks_run_in_order(script: Script) -> None:
    tool = script("""
        from contextlib import contextmanager
        def note(what):
            print(what, file=open("log", "a"))

        @contextmanager
        def noted(name):
            note(f"+{name}")
            yield
            note(f"-{name}")

        @rs.per_launch
        def group(case):
            with noted("group"):
                yield

        @rs.per_launch
        def communicator(case):
            group(case)
            with noted("communicator"):
                yield

        bench = rs.Benchmark("b").axis("n", [1, 2])
        bench.before_launch(note)
        bench.skip_if(lambda case: "too many" if case.world_size > 1 else None)
        for name in "abc":
            @bench.variant(name, alone=name == "b")
            def variant(case, name=name):
                communicator(case)
                with noted(name):
                    yield rs.Workload(list)
    """)
    outcome = tool.run("--num-gpu 1,2", QUICK)
    case = "+b -b +a +c -c -a"
    expected = f"[1] +group +communicator {case} {case} -communicator -group"
    assert (tool.directory / "log").read_text().split() == expected.split()
    assert statuses(outcome.rows) == ["ok"] * 6 + ["skipped"] * 6
    lone, paired = (outcome.row(variant=name, n=1, world_size=1) for name in "bc")
    assert lone["alone"] and lone["speedup"].get("low") is None and paired["speedup"]["low"] > 0


def test_per_launch_makes_one_for_each_of_its_arguments(script: Script) -> None:
    tool = script("""
        made = []

        @rs.per_launch
        def workspace(case, size, fill=0):
            made.append(size)
            return np.full(size, fill)

        @rs.Benchmark("b").axis("size", [4, 8]).axis("again", [1, 2]).variant("v")
        def v(case):
            assert workspace(case, case["size"]) is workspace(case, size=case["size"], fill=0)
            return rs.Workload(list, metrics=lambda us: {"made": len(made)})
    """)
    assert [row["metrics"]["made"] for row in tool.run("--num-gpu 1", QUICK).rows] == [1, 2, 2, 2]


def test_a_context_is_in_force_for_its_own_calls_alone(script: Script) -> None:
    tool = script("""
        import os
        from unittest.mock import patch
        bench = rs.Benchmark("b")
        for name in ("ring", "tree", None):
            def call(x, name=name):
                assert os.environ.get("ALGORITHM") == name
                return -x
            context = lambda name=name: patch.dict(os.environ, {"ALGORITHM": name} if name else {})
            reference = "None" if name else np.negative
            workload = rs.Workload(call, [np.ones(99)], context=context, reference=reference)
            bench.variant(str(name))(lambda case, workload=workload: workload)
    """)
    assert [row["check"] for row in tool.run("--num-gpu 1", QUICK).rows] == ["passed"] * 3


def test_arguments_rotate_and_keep_their_layout_and_data(script: Script) -> None:
    tool = script("""
        @rs.Benchmark("b").variant("v")
        def v(case):
            strided, bound, seen = np.ones((4, 64))[::-1, ::2], np.ones(64), set()
            def call(strided, consumed, also_bound, places, factor):
                assert (strided.strides, also_bound is bound, factor) == ((-512, 16), True, 3)
                assert list(places) == [2, 1] and consumed.max() < 100
                seen.add(strided.ctypes.data)
                consumed += 200
            inputs = [strided, rs.Input(np.ones(64), overwritten=True), rs.Input(bound, bound=True)]
            yield rs.Workload(
                call, [*inputs, np.array([2, 1]), 3], reference=lambda _, x, *rest: x + 200,
                operations=2, metrics=lambda us: {"copies": len(seen)})
            assert (bound == 1).all() and (strided == 1).all()
    """)
    (row,) = tool.run("--num-gpu 1 --samples 2 --batch 5").rows
    assert (row["check"], row["metrics"]["copies"]) == ("passed", 5)
    assert "cache_not_cold" in warning_codes(row)


def test_rivals_have_the_same_addresses_and_their_own_data(script: Script) -> None:
    tool = script("""
        bench = rs.Benchmark("b")
        for number in (1, 2):
            @bench.variant(f"v{number}")
            def variant(case, number=number):
                seen = set()
                def call(x):
                    assert (x == number).all()
                    seen.add(x.ctypes.data)
                memory = np.full(128, number)
                x = memory[-memory.ctypes.data % 64 // 8 :][:64]
                return rs.Workload(call, [x], metrics=lambda us: {"sum": sum(seen)})
    """)
    first, second = tool.run("--num-gpu 1 --samples 4 --batch 3").rows
    assert first["metrics"]["sum"] == second["metrics"]["sum"]


def test_the_kinds_of_result_and_reference(script: Script) -> None:
    tool = script("""
        bench, x = rs.Benchmark("b"), np.random.default_rng(0).standard_normal(500, np.float32)
        quantise = lambda x: (np.round(x * 20).astype(np.int8), 0.05)
        same, out = lambda x, *_: x, rs.Output(np.empty_like(x))
        workloads = {
            "passed_written": rs.Workload(lambda x, y: np.copyto(y, x), [x, out], reference=same),
            "failed_half_written": rs.Workload(
                lambda x, y: np.copyto(y[1:], x[1:]), [x, out], reference=same),
            "passed_nested": rs.Workload(
                lambda x: {"a": x * 1j, "b": (None, x > 0)}, [x],
                reference=lambda x: (x * 1j, x > 0)),
            "passed_scalar": rs.Workload(np.sum, [x], reference=lambda x: x.sum(dtype=float)),
            "passed_filled": rs.Workload(
                np.log, [rs.Input(x, fill=lambda x: np.copyto(x, np.random.rand(500) + 1))],
                reference=np.log),
            "passed_decoded": rs.Workload(
                quantise, [x], reference=same, decode=np.multiply, tolerance=rs.Tolerance(0.026)),
            "failed_coarse": rs.Workload(quantise, [x], reference=same, decode=np.multiply),
            "unchecked_wide": rs.Workload(same, [x], reference=same, tolerance=rs.Tolerance(99)),
            "unchecked_silent": rs.Workload(lambda x: None, [x], reference=lambda x: None),
            "unchecked_plain": rs.Workload(same, [x]),
            "passed_rival": rs.Workload(np.copy, [x], reference="unchecked_plain"),
            "failed_rival": rs.Workload(np.abs, [x], reference="unchecked_plain"),
            "unchecked_rival": rs.Workload(same, [x], reference="unchecked_skips"),
        }
        for name, workload in workloads.items():
            bench.variant(name)(lambda case, workload=workload: workload)
        bench.variant("unchecked_skips")(lambda case: case.skip("no"))
    """)
    outcome = tool.run("--num-gpu 2", QUICK, status=1)
    for row in outcome.rows:
        assert row["variant"].startswith(row["check"]) and row["status"] != "failed", row
    assert 0.02 < outcome.row(variant="passed_decoded")["metrics"]["max_error"] < 0.03


def test_axes_take_any_objects(script: Script) -> None:
    tool = script("""
        bench = rs.Benchmark("b").axis("dtype", [np.float16, np.float32])
        bench.axis("shape", [(2, 3), (4, 5)]).axis("limit", [None, 7])
        bench.scenario(shape=(2, 3), limit=None).scenario(shape=(4, 5), limit=7)

        @bench.variant("v")
        def v(case):
            x = np.ones(case["shape"], case["dtype"])
            return rs.Workload(list, metrics=lambda us: {"size": x.nbytes + (case["limit"] or 0)})
    """)
    rows = tool.run("--num-gpu 1 --set dtype=half", QUICK).rows
    assert [(*row["params"].values(), row["metrics"]["size"]) for row in rows] == [
        ("fp16", "2x3", "None", 12),
        ("fp16", "4x5", "7", 47),
    ]
    assert "valid: 2x3, 4x5" in tool("--set shape=9x9", status=2).stderr


def test_load_gives_flat_rows_and_imports_no_framework(script: Script) -> None:
    tool = script(DOUBLING)
    (saved,) = tool.run("--ci --num-gpu 1", QUICK).rows
    code = (
        "import json, sys, ranksweep as rs; print(json.dumps(rs.load('result.json')));"
        "assert not {'torch', 'numpy'} & set(sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tool.directory, env=tool.env
    )
    (row,) = json.loads(printed)
    assert (row["params.count"], row["latency_us.median"]) == (128, saved["latency_us"]["median"])
    assert not any(isinstance(value, list | dict) for value in row.values())


def test_a_variant_has_tunables(script: Script) -> None:
    tool = script("""
        bench = rs.Benchmark("b", world_sizes=[1]).axis("count", [64])

        @bench.variant("plain", tunables={"tile": [(1, 1)]})
        def plain(case):
            assert case["tile"] == (1, 1)
            return rs.Workload(lambda x: 2 * x, [np.ones(case["count"])])

        def why_not(case):
            return "too wide" if case["tile"][1] > 8 else None

        @bench.variant("tiled", tunables={"tile": [(1, 3), (1, 2), (2, 16)]}, skip_if=why_not)
        def tiled(case):
            factor = case["tile"][1]
            return rs.Workload(lambda x: factor * x, [np.ones(case["count"])], reference="plain")
    """)
    tool("tune --variant tiled --launches 1 --json tuned.json", QUICK)
    tuned = json.loads((tool.directory / "tuned.json").read_text())
    assert [rule["config"] for rule in tuned["rules"]] == [{"tile": "1x2"}]
    assert [(lost["name"], lost["status"]) for lost in tuned["lost"]] == [("tiled", "wrong")]
