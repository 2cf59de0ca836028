"""`tune` on a Python benchmark, whose axes may hold any objects and any text."""

import runpy

from python_scripts import Script

QUICK_TUNE = "tune --backend host --samples 2 --batch 1 --launches 1"

OBJECTS = """
import enum
import numpy as np

class Layout(enum.Enum):
    ROWS = 1

CASES = [
    dict(shape=(2, 3), dtype=np.float32, option=Layout.ROWS, p=1),
    dict(shape=(4, (5, 6)), dtype=np.dtype("float16"), option=None, p=0.5),
    dict(shape=(2, 3), dtype=np.float32, option="torch.compile", p=1),
    dict(shape=(2, 3), dtype=np.float32, option=np.add, p=0.5),
]
"""


def test_the_exported_function_takes_the_values_of_the_axes(script: Script) -> None:
    tool = script(
        OBJECTS
        + """
bench = rs.Benchmark("objects", world_sizes=[1], process_group=False).axis("n", [1])
for name in CASES[0]:
    bench.axis(name, list({repr(case[name]): case[name] for case in CASES}.values()))
for case in CASES:
    bench.scenario(**case)
bench.variant("v")(lambda case: rs.Workload(np.negative, [np.ones(8)], reference=np.negative))
"""
    )
    tool(QUICK_TUNE, "--export python=rules.py")
    (tool.directory / "objects.py").write_text(OBJECTS)
    cases = runpy.run_path(str(tool.directory / "objects.py"))["CASES"]
    choose = runpy.run_path(str(tool.directory / "rules.py"))["choose_objects"]
    assert [choose(1, 1, **case) for case in cases] == [("v", {})] * len(cases)
    assert choose(1, 1, "2x3", "fp32", "ROWS", 1) == ("v", {})
    for change in ({"shape": (3, 2)}, {"dtype": "float64"}, {"option": None}, {"p": 0.5}):
        assert choose(1, 1, **cases[0] | change) is None


def test_no_escape_character_reaches_the_terminal(script: Script) -> None:
    tool = script(
        """
        RED = "\\x1b[31m"
        bench = rs.Benchmark("odd", world_sizes=[1], process_group=False)
        bench.axis("n", [1]).axis("text", [RED])

        @bench.variant("v", tunables={"tunable": ["a", RED]})
        def works(case):
            return rs.Workload(np.negative, [np.ones(8)], reference=np.negative)

        @bench.variant("raises")
        def raises(case):
            raise RuntimeError(RED)

        @bench.variant("ends")
        def ends(case):
            __import__("os")._exit(3)
        """
    )
    for outcome in (
        tool(QUICK_TUNE, "--json result.json"),
        tool(QUICK_TUNE, "--dry-run"),
        tool("report result.json"),
        tool("report result.json --export open-mpi=rules", status=2),
    ):
        printed = outcome.stdout + outcome.stderr
        assert "\\x1b[31m" in printed and "\x1b" not in printed


def test_no_export_gives_a_variant_a_size_that_it_skips(script: Script) -> None:
    tool = script(
        """
        bench = rs.Benchmark("b", world_sizes=[1], process_group=False).axis("n", [4, 8, 16, 32])

        def workload(case, reference):
            if case["n"] == 16:
                case.skip("unsupported")
            return rs.Workload(np.negative, [np.ones(8)], reference=reference)

        # The other is unchecked, so this one is chosen whatever the times are.
        @bench.variant("pow2", skip_if=lambda case: "no" if case["n"].bit_count() > 1 else None)
        def pow2(case):
            return workload(case, np.negative)

        @bench.variant("unchecked")
        def unchecked(case):
            return workload(case, None)
        """
    )
    tool(QUICK_TUNE, "--variant unchecked,pow2 --json tuning.json")
    tool("report tuning.json --export python=rules.py --html page.html")
    choose = runpy.run_path(str(tool.directory / "rules.py"))["choose_b"]
    chosen = {n: choose(1, n) for n in range(40) if choose(1, n)}
    assert chosen == dict.fromkeys([4, 8, 32], ("pow2", {}))
