"""The examples, with their time over do_bench_cudagraph's as a metric. For one GPU."""

import runpy
from pathlib import Path
from typing import Any
from unittest.mock import patch

from triton.testing import do_bench_cudagraph

import ranksweep as rs

EXAMPLES = Path(__file__).resolve().parents[2] / "python/examples"


class Compared(rs.Workload):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options, metrics=self.over_do_bench)

    def over_do_bench(self, us: float) -> dict[str, float]:
        arrays = [own.array if isinstance(own, rs.Input) else own for own in self.inputs]
        theirs_ms = do_bench_cudagraph(lambda: self.call(*arrays), return_mode="median")
        return {"over_do_bench": us / 1e3 / theirs_ms}


if __name__ == "__main__":
    for name in ("average", "attention", "triton_rmsnorm"):
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
    with patch.object(rs, "Workload", Compared):
        rs.main()
