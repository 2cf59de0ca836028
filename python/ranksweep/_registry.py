"""The benchmarks that a file has declared. `Benchmark` writes them, and the rest reads them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ranksweep._axis import Axis, Label
from ranksweep._case import Case, PlannedCase
from ranksweep._errors import MisuseError
from ranksweep._workload import Workload

SetUp = Callable[[Case], Workload | Iterator[Workload]]
SkipRule = Callable[[PlannedCase], str | None]


@dataclass(frozen=True)
class Variant:
    set_up: SetUp
    skip_if: SkipRule | None
    alone: bool
    tunables: Mapping[str, Axis]
    mode: str | None = None
    """Takes the place of --mode for this variant."""
    part: bool = False
    library: bool = False

    def default_tunables(self) -> dict[str, Any]:
        return {name: axis.value(axis.full[0]) for name, axis in self.tunables.items()}


@dataclass
class Declaration:
    """All that is known of a benchmark. The engine makes its definition from this."""

    name: str
    description: str = ""
    world_sizes: Sequence[int] = (1,)
    process_group: bool = False
    axes: dict[str, Axis] = field(default_factory=dict)
    scenarios: list[dict[str, Label]] = field(default_factory=list)
    variants: dict[str, Variant] = field(default_factory=dict)
    skip_rules: list[SkipRule] = field(default_factory=list)
    launch_hooks: list[Callable[[list[int]], object]] = field(default_factory=list)

    def params(self, variant: str, labels: Mapping[str, Label]) -> dict[str, Any]:
        """Turns the engine's labels into the user's values."""
        axes = {**self.axes, **self.variants[variant].tunables}
        return {name: axes[name].value(x) if name in axes else x for name, x in labels.items()}

    def skip_reason(self, variant: str, case: PlannedCase) -> str:
        for rule in filter(None, [*self.skip_rules, self.variants[variant].skip_if]):
            if reason := rule(case):
                if not isinstance(reason, str):
                    raise MisuseError(rule, f"returned {reason!r}; return the reason, or None")
                return reason
        return ""


benchmarks: dict[str, Declaration] = {}
declared_twice: set[str] = set()
"""A notebook's cell or a test may declare a name again, but `main` could not run both."""
