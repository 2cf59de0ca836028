"""The launcher and the ranks of `Benchmark.run`: python -m ranksweep._pickled FILE RUN_ARGS.

Only the launcher reads the file. Ranks may be on other hosts, and get its content with their job.
"""

import base64
import importlib
import io
import pickle
import sys
from pathlib import Path

from ranksweep._errors import describe
from ranksweep._main import run_script
from ranksweep._script import Script


class Pickled(Script):
    def __init__(self, payload: str = "") -> None:
        benchmarks = {}
        if payload:
            file = io.BytesIO(base64.b64decode(payload))
            for name in pickle.load(file):
                importlib.import_module(name)
            declared = pickle.load(file)
            benchmarks[declared.name] = declared
        super().__init__(benchmarks, sys.argv[1:])
        self.payload = payload
        # The file is gone once the results are in.
        self.can_be_repeated = False

    def load(self, payload: str) -> "Pickled":
        return Pickled(payload)


if __name__ == "__main__":
    # The caller shows what is printed here, and has no use for the table.
    sys.stdout = sys.stderr
    try:
        script = Pickled(*(base64.b64encode(Path(p).read_bytes()).decode() for p in sys.argv[1:2]))
    except Exception as error:
        print(f"ranksweep: a new process cannot load it: {describe(error)}", file=sys.stderr)
        sys.exit(2)
    run_script(script, sys.argv[2:])
