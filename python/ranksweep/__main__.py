"""The `ranksweep` command, with the built-in benchmarks."""

from ranksweep._main import run_executable

run_executable()
