"""The public way to declare a benchmark."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from ranksweep import _engine
from ranksweep._axis import Axis
from ranksweep._registry import Declaration, SetUp, SkipRule, Variant, benchmarks

S = TypeVar("S", bound=SetUp)


class Benchmark:
    """Variants that do the same thing, and the cases to compare them on.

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
        if any(other.process_group != process_group for other in benchmarks.values()):
            raise ValueError("the benchmarks of a file share a launch, and so one `process_group`")
        self.name = name
        self._definition = _engine.Definition.add(name, description, list(world_sizes))
        self._declared = benchmarks[name] = Declaration(process_group)

    def axis(self, name: str, full: Iterable[Any], ci: Iterable[Any] | None = None) -> "Benchmark":
        """Sweeps `case[name]` over the values `full`, or with --ci over `ci`."""
        axis = Axis(name, full, ci)
        axis.add_to(self._definition)
        self._declared.axes[name] = axis
        return self

    def scenario(self, **values: Any) -> "Benchmark":
        """Narrows the full range to the combinations that agree with one of the scenarios."""
        axes = self._declared.axes
        for name in values.keys() - axes.keys():
            raise ValueError(f"{self.name} has no axis {name}; valid: {', '.join(axes)}")
        self._definition.add_scenario({n: axes[n].label(v) for n, v in values.items()})
        return self

    def variant(
        self,
        name: str,
        *,
        skip_if: SkipRule | None = None,
        alone: bool = False,
        part: bool = False,
        library: bool = False,
        tunables: Mapping[str, Iterable[Any]] | None = None,
    ) -> Callable[[S], S]:
        """Decorates a function that sets up a case, on all ranks at once, and may communicate.

        It returns a `Workload`; or yields one, and then tears down. The first variant is the
        reference for speed-ups. One that is `alone` is never alive together with another, and so is
        not sampled in turn with them. A `part` is a piece of what the others do, and is not ranked.
        If several are calls of the `library`, the others also get a speed-up over the best of them.

        `tunables` are this variant's own parameters, for `tune` to choose; the first value of each
        is its default. The function and `skip_if` read them as they read an axis.
        """
        if not isinstance(name, str):
            raise TypeError('a variant needs a name, as in @bench.variant("torch")')
        self._definition.add_variant(name, alone, part, library)
        axes = {key: Axis(key, values, None) for key, values in (tunables or {}).items()}
        for key, axis in axes.items():
            self._definition.add_tunable(key, axis.full)

        def register(set_up: S) -> S:
            self._declared.variants[name] = Variant(set_up, skip_if, alone, axes)
            return set_up

        return register

    def skip_if(self, rule: SkipRule) -> SkipRule:
        """Decorates a function that returns why a case cannot run, or None. The launcher asks."""
        self._declared.skip_rules.append(rule)
        return rule

    def before_launch(self, hook: Callable[[list[int]], object]) -> Callable[[list[int]], object]:
        """Decorates a function that the launcher calls once, with the world sizes that will run."""
        self._declared.launch_hooks.append(hook)
        return hook
