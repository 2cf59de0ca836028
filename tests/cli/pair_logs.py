"""Logs of nccl-tests with chosen hosts and figures."""

import gzip
from pathlib import Path

from faults import saved
from harness import Outcome, Tool

MIB, GIB = 1 << 20, 1 << 30
FAILURE = "node03: Test NCCL failure all_reduce.cu:1 'peer went away'"


def table(
    hosts: str = "node01 node02", busbw: float = 20, name: str = "all_reduce", bus: str = "10"
) -> str:
    """Two sizes, laid out to the column as nccl-tests does."""
    ranks = [
        f"#  Rank {rank:2} Group  0 Pid   1000 on {host:>10} device  0 "
        f"[0000:{bus}:00] Example GPU 80GB HBM3"
        for rank, host in enumerate(hosts.split())
    ]
    factor = 0.5 if name == "alltoall" else 1
    lines = []
    for size in (1 << 26, 1 << 28):
        count, op = (size // 8, "none") if name == "alltoall" else (size // 4, "sum")
        cell = f"  {size * factor / busbw / 1e3:7.1f}  {busbw / factor:6.2f}  {busbw:6.2f}       0"
        lines.append(f"{size:12}  {count:12}     float  {op:>6}      -1{cell * 2}")
    cells = "     time   algbw   busbw  #wrong"
    return "\n".join(
        [
            f"# Collective test starting: {name}_perf",
            "# nThread 1 nGpus 1 minBytes 67108864 maxBytes 268435456 step: 4(factor) "
            "warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 1",
            "# Using devices",
            *ranks,
            f"#{'out-of-place':>74}{'in-place':>31}          ",
            f"#       size         count      type   redop    root{cells * 2} ",
            "#        (B)    (elements)" + " " * 26 + "     (us)  (GB/s)  (GB/s)        " * 2,
            *lines,
            "# Out of bounds values : 0 OK",
            f"# Avg bus bandwidth    : {busbw} \n",
        ]
    )


def sweep_log(
    hosts: list[str],
    rate: float = 180,
    *,
    gpus: int = 2,
    sizes: list[int] | None = None,
    last_rate: float | None = None,
    wrong: int = 0,
    info: str = "#",
) -> str:
    """all_reduce at one bus bandwidth, by default from 1 MiB to 4 GiB."""
    sizes = sizes or [MIB << 2 * step for step in range(7)]
    ranks = len(hosts) * gpus
    lines = [
        "# Collective test starting: all_reduce_perf",
        f"# nThread 1 nGpus 1 minBytes {sizes[0]} maxBytes {sizes[-1]} step: 4(factor)",
        *(
            f"#  Rank {rank} Group 0 Pid 1 on {hosts[rank // gpus]} device {rank % gpus} "
            f"[0000:{rank % gpus + 1}a:00] NVIDIA H100 80GB HBM3"
            for rank in range(ranks)
        ),
        info,
        "#  size  count  type  redop  root" + "  time  algbw  busbw  #wrong" * 2,
    ]
    for size in sizes:
        busbw = last_rate if last_rate and size == sizes[-1] else rate
        algbw = busbw * ranks / (2 * ranks - 2)
        cell = f"  {size / algbw / 1e3:.1f}  {algbw:.2f}  {busbw:.2f}  {wrong}"
        lines.append(f"{size:12}  {size // 4}  float  sum  -1{cell * 2}")
    footer = "1 FAILED" if wrong else "0 OK"
    return "\n".join([*lines, f"# Out of bounds values : {footer}", "# Avg bus bandwidth : 1\n"])


def crashed(text: str, last_words: str = FAILURE) -> str:
    return text[: text.index("    67108864  ")] + last_words + "\n"


def saved_as(tool: Tool, name: str, text: str) -> Path:
    path = tool.directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return path


def diagnosed(tool: Tool, *args: str, status: int) -> Outcome:
    outcome = tool("diagnose", *args, "--json result.json", status=status)
    outcome.document = saved(tool)
    return outcome


def causes(outcome: Outcome) -> list[str]:
    return [
        f"{f['state']} {f['kind']} {','.join(f['hosts'])}".strip()
        for f in outcome.document["findings"]
    ]
