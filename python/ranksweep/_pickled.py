"""The launcher and the ranks of `Benchmark.run`: python -m ranksweep._pickled FILE RUN_ARGS."""

import importlib
import pickle
import sys

from ranksweep._errors import describe
from ranksweep._main import run_script
from ranksweep._script import Script

if __name__ == "__main__":
    _, path, *argv = sys.argv
    # The caller shows what is printed here, and has no use for the table.
    sys.stdout = sys.stderr
    try:
        with open(path, "rb") as file:
            for name in pickle.load(file):
                importlib.import_module(name)
            declared = pickle.load(file)
    except Exception as error:
        print(f"ranksweep: a new process cannot load it: {describe(error)}", file=sys.stderr)
        sys.exit(2)
    script = Script({declared.name: declared}, sys.argv[1:])
    script.words = [*script.words, path]
    script.files = [*script.files, path]
    # The file is gone once the results are in.
    script.can_be_repeated = False
    run_script(script, argv)
