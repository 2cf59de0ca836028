"""The public way to declare a benchmark."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from ranksweep import _engine
from ranksweep._axis import Axis
from ranksweep._in_process import run_on_one_rank
from ranksweep._registry import (
    Declaration,
    SetUp,
    SkipRule,
    Variant,
    benchmarks,
    declared_twice,
)
from ranksweep._results import Results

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
        self.name = name
        self._declared = Declaration(name, description, list(world_sizes), process_group)
        _engine.validate(self._declared)
        if name in benchmarks:
            declared_twice.add(name)
        benchmarks[name] = self._declared

    def _validate(self, **changes: Any) -> None:
        """Comes before each change, so that the traceback shows the line at fault."""
        _engine.validate(replace(self._declared, **changes))

    def axis(self, name: str, full: Iterable[Any], ci: Iterable[Any] | None = None) -> "Benchmark":
        """Sweeps `case[name]` over the values `full`, or with --ci over `ci`."""
        axes, axis = self._declared.axes, Axis(name, full, ci)
        if name in axes:
            raise ValueError(f"{name!r} names an axis of {self.name} twice")
        self._validate(axes=axes | {name: axis})
        axes[name] = axis
        return self

    def scenario(self, **values: Any) -> "Benchmark":
        """Narrows the full range to the combinations that agree with one of the scenarios."""
        axes = self._declared.axes
        for name in values.keys() - axes.keys():
            raise ValueError(f"{self.name} has no axis {name}; valid: {', '.join(axes)}")
        labels = {name: axes[name].label(value) for name, value in values.items()}
        self._validate(scenarios=[labels])
        self._declared.scenarios.append(labels)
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
        mode: str | None = None,
    ) -> Callable[[S], S]:
        """Decorates a function that sets up a case, on all ranks at once, and may communicate.

        It returns a `Workload`; or yields one, and then tears down. The first variant is the
        reference for speed-ups. One that is `alone` is never alive together with another, and so is
        not sampled in turn with them. A `part` is a piece of what the others do, and is not ranked.
        If several are calls of the `library`, the others also get a speed-up over the best of them.

        `tunables` are this variant's own parameters, for `tune` to choose; the first value of each
        is its default. The function and `skip_if` read them as they read an axis.

        `mode` takes the place of --mode, as "sync" must for a variant that cannot be captured.
        """
        if not isinstance(name, str):
            raise TypeError('a variant needs a name, as in @bench.variant("torch")')
        if mode is not None and mode not in _engine.modes:
            raise ValueError(f"unknown mode {mode!r}; valid: {', '.join(_engine.modes)}")
        axes = {key: Axis(key, values, None) for key, values in (tunables or {}).items()}
        variant = Variant(lambda case: iter(()), skip_if, alone, axes, mode, part, library)
        self._validate(variants={name: variant})

        def register(set_up: S) -> S:
            if name in self._declared.variants:
                raise ValueError(f"{name!r} names a variant of {self.name} twice")
            self._declared.variants[name] = replace(variant, set_up=set_up)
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

    def run(self, *, local: bool = False, **flags: Any) -> Results:
        """Starts ranks, and returns the results. Keywords are the flags of `run`, with underscores.

        With `local`, it runs on one rank, which is this process, so that a debugger can follow it.
        """
        # Here, so that `import ranksweep` need not load subprocess and tempfile.
        from ranksweep._child import run_in_child

        if not self._declared.variants:
            raise ValueError(f"{self.name} has no variant")
        if isinstance(chosen := flags.get("set"), Mapping):
            flags["set"] = {name: self._labels(name, values) for name, values in chosen.items()}
        return (run_on_one_rank if local else run_in_child)(self._declared, flags)

    def _labels(self, axis: str, values: Any) -> Any:
        if axis not in self._declared.axes:
            return values
        listed = values if isinstance(values, list | range) else [values]
        return [self._declared.axes[axis].label(value) for value in listed]
