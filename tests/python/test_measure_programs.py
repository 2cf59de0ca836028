"""The library in whole programs that need no torch: files with flags, python -c and a notebook."""

import signal
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from python_scripts import Script

from faults import assert_nothing_left, wait_until
from harness import QUICK, Tool, finish
from manual import code_blocks

(OWN_FLAGS,) = code_blocks("measure.md", "python", "Flags of your own")


def written(script: Script, text: str) -> Tool:
    """Unlike the fixture's, the file has only this text."""
    tool = script("")
    tool.executable.write_text(text)
    return tool


@pytest.mark.parametrize(
    "text",
    [
        OWN_FLAGS,
        OWN_FLAGS.replace("args, rest", "args, __import__('sys').argv[1:]").replace("(rest)", "()"),
    ],
    ids=["argument", "sys.argv"],
)
def test_ranks_see_the_flags_of_their_file(script: Script, text: str) -> None:
    tool = written(script, text)
    outcome = tool.run("--hidden 4096", QUICK)
    assert outcome.rows[0]["work"]["elements"] == 4096
    assert outcome.document["settings"]["own flags"] == "--hidden 4096"
    assert "printed something" not in outcome.stderr
    assert "own flags" in tool.run("--hidden 8 --resume", QUICK, status=2).stderr


def test_a_strict_parser_never_sees_the_words_for_a_rank(script: Script) -> None:
    text = OWN_FLAGS.replace("args, rest = parser.parse_known_args()", "args = parser.parse_args()")
    words = f"--backend host --wrap env --format csv --columns elements_per_s {QUICK}".split()
    outcome = written(script, text.replace("(rest)", f"({words})"))("--hidden 32")
    assert ",ok," in outcome.stdout


def test_unseen_output_is_mentioned_once_and_breakpoint_names_its_remedy(script: Script) -> None:
    tool = written(
        script,
        OWN_FLAGS.replace(
            "rs.main(rest)",
            "bench.variant('loud')(lambda case: print('hello') or breakpoint())\nrs.main(rest)",
        ),
    )
    outcome = tool.run("--hidden 8 --num-gpu 1,2", QUICK, status=1)
    assert outcome.stderr.count("--verbose") == 1 and "hello" not in outcome.stderr
    assert "run(local=True)" in outcome.rows[1]["message"]
    assert outcome.stderr.rstrip().endswith("--hidden 8")


def test_a_collective_of_one_rank_is_not_called_missing(script: Script) -> None:
    tool = script("""
        import time

        @rs.Benchmark("b").variant("v")
        def v(case):
            return rs.Workload(lambda: time.sleep(1000 if case.rank == 0 else 0))
    """)
    (row,) = tool.run("--num-gpu 2 --hang-timeout 0.3", status=1).rows
    assert "rank 0" in row["message"] and "a collective that they did not enter" in row["message"]


def test_nccl_reads_no_variable_before_the_file_needs_it(
    simulated_script: Script, simulated: Tool
) -> None:
    tool = simulated_script("""
        import driver

        @rs.Benchmark("b").variant("v")
        def v(case):
            x, y = driver.Floats(8), driver.Floats(8)
            return rs.Workload(lambda: driver.copy(y, x, case.stream))
    """)

    def has_made_communicator(program: Tool, *args: str) -> bool:
        return (
            "nNodes"
            in program.with_env(NCCL_DEBUG="INFO").run(*args, "--num-gpu 2 --verbose", QUICK).stderr
        )

    assert not has_made_communicator(tool)
    assert has_made_communicator(simulated, "all_reduce --set bytes=4K --variant nccl")


def test_ab_compares_two_revisions(script: Script) -> None:
    tool = script("""
        from mine import call
        bench = rs.Benchmark("b")
        bench.variant("v")(lambda case: rs.Workload(call, [np.ones(64)], reference=np.negative))
    """)
    (commands,) = code_blocks("measure.md", "sh", "Two git revisions")
    history = """
        mkdir checkout && mv bench.py checkout && cd checkout && git init --quiet
        for function in negative positive; do
          echo "from numpy import $function as call" >mine.py && git add .
          git -c user.name=a -c user.email=a@example.invalid -c commit.gpgsign=false commit -qm a
        done
    """
    shell = tool.using(prefix="", executable=Path("bash"))
    shell = shell.with_env(PATH=f"{Path(sys.executable).parent}:{tool.env['PATH']}")
    short = commands.replace("--launches 5 --", f"--launches 1 -- --backend host {QUICK}")
    assert "1 broken" in shell(["-euc", history + short], status=1).stdout


def test_a_file_cannot_declare_a_name_twice(script: Script) -> None:
    tool = script("for _ in 'ab': rs.Benchmark('b').variant('v')(print)")
    assert "'b' names a benchmark twice" in tool(status=2).stderr


def test_ctrl_c_ends_the_ranks_of_run(script: Script) -> None:
    code = (
        "import pathlib, time, ranksweep as rs; bench = rs.Benchmark('b');"
        "bench.variant('v')(lambda case: pathlib.Path('hanging').touch() or time.sleep(1000));"
        "bench.run(num_gpu=2, backend='host')"
    )
    tool = script("").using(prefix="", executable=Path(sys.executable))
    process = tool.start(["-c", code])
    wait_until((tool.directory / "hanging").exists, "the hang")
    process.send_signal(signal.SIGINT)
    assert finish(process, -signal.SIGINT).stderr.endswith("KeyboardInterrupt\n")
    assert_nothing_left(tool)


DECLARATION = """
bench = rs.Benchmark("doubling", world_sizes=[2]).axis("count", [256, 4096, 65536])
for name, call in {"add": lambda x: x + x, "scale": lambda x: 2 * x}.items():
    bench.variant(name)(
        lambda case, call=call: rs.Workload(call, [np.ones(case["count"])], reference=call)
    )
"""
CELLS = [
    "import numpy as np, pandas as pd, ranksweep as rs",
    "row = rs.measure(np.square, np.ones(4096), samples=10)\nrow",
    DECLARATION,
    DECLARATION + "results = bench.run(backend='host', samples=10)\nresults",
    "pd.DataFrame(results)[['variant', 'params.count', 'check']]",
    "rs.compare(results, results, no_stats=True)",
]


def test_a_notebook_shows_tables_and_charts(script: Script) -> None:
    tool = script("")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text) for text in CELLS])
    # The kernel's sockets are files in the test's folder, and no port is opened.
    config = {"transport": "ipc", "ip": str(tool.directory / "kernel")}
    client = nbclient.NotebookClient(notebook, timeout=120)
    client.km = client.create_kernel_manager()
    for name, value in config.items():
        setattr(client.km, name, value)
    client.execute(cwd=tool.directory, env=tool.env)
    nbformat.write(notebook, tool.directory / "executed.ipynb")

    _, row, _, results, frame, comparison = [cell.outputs for cell in notebook.cells]
    assert "<table" in row[-1].data["text/html"] and "<figure" not in row[-1].data["text/html"]
    assert "running 3 cases on 2 ranks" in "".join(output.get("text", "") for output in results)
    assert "<figure" in results[-1].data["text/html"]
    assert "6 rows: 6 ok" in results[-1].data["text/plain"]
    assert frame[-1].data["text/plain"].count("passed") == 6
    assert "doubling" in comparison[-1].data["text/html"]
