"""Reads nccl-tests' table as strictly as the parsers that operators use."""

import re
from dataclasses import dataclass

from harness import BUILD, Tool

PROGRAMS = BUILD / "nccl-tests"
PARAMETERS = re.compile(
    r"# nThread 1 nGpus (?P<g>\d+) minBytes (?P<b>\d+) maxBytes (?P<e>\d+) "
    r"step: (?P<step>\d+\((factor|bytes)\)) warmup iters: (?P<w>\d+) iters: (?P<n>\d+) "
    r"agg iters: (?P<m>\d+) validation: (?P<c>\d+) graph: (?P<G>\d+) unalign: (?P<u>\d+)\n"
)
RANK = re.compile(
    r"#  Rank +(?P<rank>\d+) Group +(?P<group>\d+) Pid +(?P<pid>[1-9]\d*) on +(?P<host>\S+) "
    r"device +(?P<device>\d+) \[(?P<bus>[0-9a-fx:]+)\] (?P<model>.+)"
)
FOOTER = re.compile(
    r"# Out of bounds values : (?P<wrong>\d+ \w+)\n"
    r"# Avg bus bandwidth    : (?P<mean>\S+) ?(?P<floor>\w*)\n"
)


@dataclass
class Table:
    text: str

    @property
    def lines(self) -> list[list[str]]:
        return [line.split() for line in self.text.splitlines() if line and line[0] != "#"]

    @property
    def parameters(self) -> dict[str, str]:
        (match,) = PARAMETERS.finditer(self.text)
        return match.groupdict()

    @property
    def ranks(self) -> list[dict[str, str]]:
        return [match.groupdict() for match in RANK.finditer(self.text)]

    @property
    def footer(self) -> dict[str, str]:
        (match,) = FOOTER.finditer(self.text)
        return match.groupdict()

    def label(self, name: str, default: int) -> int:
        match = re.search(rf"# ranksweep (?:param )?{name}=(\d+)", self.text)
        return int(match[1]) if match else default


def perf(tool: Tool, line: str, ranks: int = 0, status: int | None = 0) -> tuple[Table, str]:
    """Runs the link that `line` starts with, under mpirun if `ranks`. Also gives standard error."""
    program, _, flags = line.partition(" ")
    if ranks:
        tool = tool.using(prefix=f"mpirun --allow-run-as-root --oversubscribe -np {ranks}")
    own = "--backend host" if tool.backend == "host" else tool.run_options
    outcome = tool.using(executable=PROGRAMS / program)(flags, own, status=status)
    return Table(outcome.stdout), outcome.stderr
