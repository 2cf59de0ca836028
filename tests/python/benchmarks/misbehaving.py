"""`bad` misbehaves on the last rank, between two variants that do not."""

import ctypes
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import ranksweep as rs

bench = rs.Benchmark("misbehaving", world_sizes=[2]).axis("fault", ["none"])


def doubling(call: object = lambda x: 2 * x) -> rs.Workload:
    return rs.Workload(call, [np.zeros((8, 32), np.float32)], reference=lambda x: x + x)


def strike(fault: str) -> None:
    if fault == "raise":
        raise KeyError("planted")
    if fault == "crash":
        ctypes.string_at(8)
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "exit":
        raise SystemExit(0)
    if fault == "hang":
        Path("hanging").touch()
        time.sleep(1000)


bench.variant("before")(lambda case: doubling())


@bench.variant("bad")
def bad(case: rs.Case) -> Iterator[rs.Workload]:
    fault, _, when = case["fault"].partition("@")
    is_culprit = case.rank == case.world_size - 1 or when.startswith("all_")
    when = when.removeprefix("all_")
    results = []

    def at(moment: str) -> None:
        if is_culprit and moment == when:
            if fault == "skip":
                case.skip("not today")
            strike(fault)

    def call(x: np.ndarray) -> object:
        at("first_call" if not results else "timing" if len(results) > 5 else "warm_up")
        results.append(2 * x)
        if not is_culprit:
            return results[-1].copy()
        if fault == "wrong":
            results[-1][3, 5] += 1
        if fault == "clobber":
            x[0, 0] += 1
        wrong_things = {
            "stale": results[0],
            "lagging": results[-2:][0],
            "zeros": 0 * x,
            "drifting": results[-1] * np.float32(1 + 1e-3),
            "shape": results[-1].ravel(),
            "text": "done",
        }
        own = wrong_things.get(fault, results[-1])
        return own.copy() if isinstance(own, np.ndarray) else own

    at("set_up")
    yield doubling(call)
    at("teardown")


bench.variant("after")(lambda case: doubling())

if __name__ == "__main__":
    rs.main()
