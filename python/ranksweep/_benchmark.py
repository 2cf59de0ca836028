"""What a file declares."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ranksweep import _engine
from ranksweep._axis import Axis, Label
from ranksweep._case import Case, PlannedCase
from ranksweep._errors import MisuseError
from ranksweep._workload import Workload

SetUp = Callable[[Case], Workload | Iterator[Workload]]
SkipRule = Callable[[PlannedCase], str | None]
S = TypeVar("S", bound=SetUp)

benchmarks: dict[str, "Benchmark"] = {}


@dataclass(frozen=True)
class Variant:
    set_up: SetUp
    skip_if: SkipRule | None
    alone: bool
    tunables: Mapping[str, Axis]


class Benchmark:
    """Rival ways to do one thing, and the cases to try them on.

    `world_sizes` run unless --num-gpu is given. With `process_group=False`, the file makes torch's
    default process group itself.
    """

    def __init__(
        self,
        name: str,
        *,
        description: str = "",
        world_sizes: Iterable[int] = (2, 4, 8),
        process_group: bool = True,
    ) -> None:
        if any(other._process_group != process_group for other in benchmarks.values()):
            raise ValueError("the benchmarks of a file share a launch, and so one `process_group`")
        self.name = name
        self._definition = _engine.Definition.add(name, description, list(world_sizes))
        self._process_group: bool = process_group
        self._axes: dict[str, Axis] = {}
        self._variants: dict[str, Variant] = {}
        self._skip_rules: list[SkipRule] = []
        self._launch_hooks: list[Callable[[list[int]], object]] = []
        benchmarks[name] = self

    def axis(self, name: str, full: Iterable[Any], ci: Iterable[Any] | None = None) -> "Benchmark":
        """Sweeps `case[name]` over the values `full`, or with --ci over `ci`."""
        axis = Axis(name, full, ci)
        axis.add_to(self._definition)
        self._axes[name] = axis
        return self

    def scenario(self, **values: Any) -> "Benchmark":
        """Narrows the full range to the combinations that agree with one of the scenarios."""
        for name in values.keys() - self._axes.keys():
            raise ValueError(f"{self.name} has no axis {name}; valid: {', '.join(self._axes)}")
        self._definition.add_scenario({n: self._axes[n].label(v) for n, v in values.items()})
        return self

    def variant(
        self,
        name: str,
        *,
        skip_if: SkipRule | None = None,
        alone: bool = False,
        part: bool = False,
        tunables: Mapping[str, Iterable[Any]] | None = None,
    ) -> Callable[[S], S]:
        """Decorates a function that sets up a case, on all ranks at once, and may communicate.

        It returns a `Workload`; or yields one, and then tears down. The first variant is the
        reference for speed-ups. One that is `alone` is never alive together with another, and so is
        not sampled in turn with them. A `part` is a piece of what the others do, and no rival.

        `tunables` are this variant's own parameters, for `tune` to choose; the first value of each
        is its default. The function and `skip_if` read them as they read an axis.
        """
        if not isinstance(name, str):
            raise TypeError('a variant needs a name, as in @bench.variant("torch")')
        self._definition.add_variant(name, alone, part)
        own = {key: Axis(key, values, None) for key, values in (tunables or {}).items()}
        for key, axis in own.items():
            self._definition.add_tunable(key, axis.full)

        def register(set_up: S) -> S:
            self._variants[name] = Variant(set_up, skip_if, alone, own)
            return set_up

        return register

    def skip_if(self, rule: SkipRule) -> SkipRule:
        """Decorates a function that returns why a case cannot run, or None. The launcher asks."""
        self._skip_rules.append(rule)
        return rule

    def before_launch(self, hook: Callable[[list[int]], object]) -> Callable[[list[int]], object]:
        """Decorates a function that the launcher calls once, with the world sizes that will run."""
        self._launch_hooks.append(hook)
        return hook

    def _params(self, variant: str, labels: Mapping[str, Label]) -> dict[str, Any]:
        axes = {**self._axes, **self._variants[variant].tunables}
        return {
            name: axes[name].value(own) if name in axes else own for name, own in labels.items()
        }

    def _defaults(self, variant: str) -> dict[str, Any]:
        tunables = self._variants[variant].tunables
        return {name: axis.value(axis.full[0]) for name, axis in tunables.items()}

    def _skip_reason(self, variant: str, case: PlannedCase) -> str:
        for rule in filter(None, [*self._skip_rules, self._variants[variant].skip_if]):
            if reason := rule(case):
                if not isinstance(reason, str):
                    raise MisuseError(rule, f"returned {reason!r}; return the reason, or None")
                return reason
        return ""
