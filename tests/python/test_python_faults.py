"""Whatever a Python variant does wrong costs its own row, and says where."""

import json
import signal
from pathlib import Path

import pytest
from python_scripts import Script

from faults import HOST, assert_nothing_left, broken_messages, statuses, wait_until
from harness import finish

MISBEHAVING = Path(__file__).parent / "benchmarks/misbehaving.py"
FEW = "--samples 4 --batch 2"
LAST = f"rank 1 on {HOST}"


def line_of(text: str) -> str:
    (number,) = [n for n, line in enumerate(MISBEHAVING.read_text().split("\n"), 1) if text in line]
    return f"misbehaving.py, line {number}"


@pytest.mark.parametrize("options", ["--cache cold", "--cache warm --mode sync"])
def test_wrong_results_are_found(script: Script, options: str) -> None:
    faults = "none,wrong,stale,lagging,zeros,drifting,shape,clobber"
    outcome = script(MISBEHAVING).run(f"--set fault={faults}", FEW, options, status=1)
    messages = broken_messages(outcome, "wrong")
    assert sorted(messages) == sorted(faults.split(",")[1:])
    assert all(message.startswith(LAST) for message in messages.values())
    assert (
        "result 0 (fp32[8, 32]) has 1 wrong element; the first is at index [3, 5]"
        in messages["wrong"]
    )
    assert "the call gives fp32[256], and the reference fp32[8, 32]" in messages["shape"]
    assert "changed input 0" in messages["clobber"]
    right = outcome.row(variant="bad", fault="none")
    assert (right["check"], right["metrics"]["max_error"]) == ("passed", 0)


def test_exceptions_and_deaths_cost_one_row(script: Script) -> None:
    raised = [f"raise@{when}" for when in ("set_up", "first_call", "timing", "teardown")]
    faults = ",".join([*raised, "crash@timing", "kill@timing", "exit@set_up", "text"])
    outcome = script(MISBEHAVING).run(f"--set fault={faults}", FEW, status=1)
    messages = broken_messages(outcome, "failed")
    assert sorted(messages) == sorted(faults.split(","))
    # Here mpirun kills the others at once, so that they vanish too.
    assert "vanished during timing" in messages.pop("kill@timing")
    assert all(LAST in message for message in messages.values()), messages
    for fault in raised:
        headline, *traceback = messages[fault].split("\n")
        assert f"KeyError: 'planted' ({line_of('planted')})" in headline
        assert '    raise KeyError("planted")' in traceback
        assert "contextlib" not in messages[fault]
    assert "SIGSEGV" in messages["crash@timing"] and "in strike" in messages["crash@timing"]
    assert f"call ({line_of('def call')}) returned a str" in messages["text"]
    assert f"{MISBEHAVING} run misbehaving --variant bad" in outcome.stderr


def test_what_all_ranks_raise_or_skip_needs_no_new_launch(script: Script) -> None:
    faults = "raise@all_set_up,raise@all_first_call,skip@all_set_up,skip@all_first_call"
    outcome = script(MISBEHAVING).run(f"--set fault={faults}", FEW, status=1)
    assert statuses(outcome.rows[1::3]) == ["failed", "failed", "skipped", "skipped"]
    assert statuses(outcome.rows).count("ok") == 8
    assert outcome.stderr.count("running ") == 1


def test_one_rank_may_skip(script: Script) -> None:
    outcome = script(MISBEHAVING).run("--set fault=skip@set_up", FEW)
    assert broken_messages(outcome, "skipped") == {"skip@set_up": f"{LAST} skipped it: not today"}


def test_a_hang_names_its_rank_and_line(script: Script) -> None:
    outcome = script(MISBEHAVING).run("--set fault=hang@timing --hang-timeout 3", FEW, status=1)
    (message,) = broken_messages(outcome, "timeout").values()
    assert LAST in message and "in strike" in message


def test_compiling_is_neither_a_hang_nor_timed(script: Script) -> None:
    tool = script("""
        import functools, time
        compile_once = functools.cache(lambda: time.sleep(5))
        rs.Benchmark("jit").variant("slow")(lambda case: rs.Workload(compile_once))
    """)
    (row,) = tool.run("--num-gpu 2 --hang-timeout 2", FEW).rows
    assert row["latency_us"]["max"] < 2e6


def test_ctrl_c_leaves_no_process(script: Script) -> None:
    tool = script(MISBEHAVING)
    process = tool.start(tool.run_words("--set fault=hang@timing", FEW))
    wait_until((tool.directory / "hanging").exists, "the hang")
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in finish(process, 130).stderr
    assert_nothing_left(tool)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bench.axis('n', 4)", "takes a list of values"),
        ("bench.axis('n', [])", "has no value"),
        ("bench.axis('n', [1]).axis('n', [2])", "twice"),
        ("bench.axis('n', [object()])", "has no name"),
        ("bench.axis('n', [1]).scenario(n=2)", "not in its full range"),
        ("bench.scenario(m=2)", "has no axis m"),
        ("bench.variant('a,b')", "cannot name"),
        ("bench.variant(print)", "needs a name"),
        ("rs.Benchmark('other', world_sizes=[0])", "world size 0"),
        ("import no_such_module", "No module named"),
    ],
)
def test_a_bad_declaration_shows_its_line(script: Script, line: str, cause: str) -> None:
    outcome = script(f"bench = rs.Benchmark('b')\n{line}")(status=1)
    assert 'bench.py", line 4' in outcome.stderr and cause in outcome.stderr.splitlines()[-1]


def test_a_bad_workload_shows_its_line(script: Script) -> None:
    causes = {
        "None": "returned a NoneType, not a Workload",
        "case['cuont']": "no axis 'cuont'; valid: count",
        "rs.Workload(x)": "`call` takes a function",
        "rs.Workload(abs, x)": "inputs=[x]",
        "rs.Workload(abs, [rs.Input([1, 2])])": "gave a list as input 0, which holds no array",
        "rs.Workload(abs, [{'k': x.astype(object)}])": "as input 0['k'] an array of object",
        "rs.Workload(abs, [rs.Input(x, constant=True), rs.Output(x)])": "of a constant input",
        "rs.Workload(abs, [rs.Input(x, bound=True, replicated=True)])": "broadcast it yourself",
        "rs.Workload(lambda: (y for y in x))": "is lazy",
        "rs.Workload(abs, [np.ma.array(x)])": "a masked array",
        "rs.Workload(abs, context=np.errstate())": "takes what makes a context",
        "rs.Workload(abs, kwargs=[x])": "`kwargs` takes a dict",
        "rs.Workload(abs, check=max, tolerance=rs.Tolerance())": "give one of them",
        "rs.Workload(abs, [x], reference=x)": "`reference` takes",
        "rs.Workload(abs, [x], reference='none')": "has the reference 'none'",
        "rs.Workload(abs, [x], reference=abs, tolerance=0.1)": "takes a Tolerance",
        "rs.Workload(abs, [x], bytes=0.5)": "`bytes` takes a whole number",
    }
    lines = [f"bench.variant('v{n}')(lambda case: {text})" for n, text in enumerate(causes)]
    head = "bench, x = rs.Benchmark('b').axis('count', [1]), np.ones(4)"
    rows = script("\n".join([head, *lines])).run("--num-gpu 1", status=1).rows
    for number, (row, cause) in enumerate(zip(rows, causes.values(), strict=True), 4):
        headline = row["message"].split("\n")[0]
        assert cause in headline and f"bench.py, line {number}" in headline


def test_the_benchmark_and_its_modules_are_never_outputs(script: Script) -> None:
    tool = script("import mine\nrs.Benchmark('b').variant('v')(mine.make)")
    (tool.directory / "mine.py").write_text("def make(case): ...\n")
    for command in ("tune --export python=bench.py", "--json mine.py"):
        assert "the program that is running" in tool(command, status=2).stderr


def test_an_axis_value_cannot_command_the_terminal(script: Script) -> None:
    tool = script(
        """
        bench = rs.Benchmark("b").axis("label", ["a\\x1b[2Jb"])
        bench.variant("v")(lambda case: 1 / 0)
        """
    )
    sweep = "--backend host --num-gpu 1"
    outcomes = [tool("list"), tool(sweep, "--dry-run"), tool(sweep, status=1)]
    outcomes += [tool("tune", sweep, "--dry-run"), tool("tune", sweep, status=1)]
    for outcome in outcomes:
        assert "\x1b" not in outcome.stdout + outcome.stderr
    command = outcomes[2].stderr.splitlines()[-1]
    again = tool.using(prefix="", executable=Path("bash"))(["-c", f"{command} --json -"], status=1)
    assert json.loads(again.stdout)["results"][0]["params"] == {"label": "a\x1b[2Jb"}


def test_an_axis_value_that_json_lacks_is_refused(script: Script) -> None:
    tool = script("rs.Benchmark('b').axis('cap', [1.0, float('inf')]).variant('v')(print)")
    assert "the axis cap has the value inf" in tool("--backend host", status=None).stderr
