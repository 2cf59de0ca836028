"""The kernel of `moe` beats the library's exchange in each case of the full range."""

from collections.abc import Iterator

from targets.bench import Bench, Figure


def measure(bench: Bench) -> Iterator[Figure]:
    for row in bench.sweep("moe --num-gpu 2 --launches 3"):
        if row["check"] != "passed":
            raise RuntimeError(f"moe/{row['variant']} at {row['params']}: {row['message']}")
        if row["variant"] == "pull":
            name = "{phase} of {tokens} tokens, imbalance {imbalance:g}".format(**row["params"])
            yield Figure(f"{name}: speed-up of pull", row["speedup"]["ratio"], at_least=1.5)
