"""What a variant is given."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Concatenate, NoReturn, ParamSpec, TypeVar, overload

from ranksweep._errors import Skip

if TYPE_CHECKING:
    from ranksweep._launch import Launch

T = TypeVar("T")
P = ParamSpec("P")


class PlannedCase:
    """One point of a sweep, as the launcher sees it. `case[name]` is the value of an axis."""

    def __init__(self, backend: str, world_size: int, params: Mapping[str, Any]) -> None:
        self.backend = backend
        """"cuda" or "host"."""
        self.world_size = world_size
        self.params = params

    def __getitem__(self, name: str) -> Any:
        if name not in self.params:
            raise LookupError(f"no axis {name!r}; valid: {', '.join(self.params) or 'none'}")
        return self.params[name]

    def skip(self, reason: str) -> NoReturn:
        """Skips the row, on all ranks."""
        raise Skip(reason)


class Case(PlannedCase):
    """One point of a sweep, on one rank."""

    def __init__(self, launch: "Launch", params: Mapping[str, Any]) -> None:
        rank = launch.rank
        super().__init__("host" if rank.gpu is None else "cuda", len(rank.hosts), params)
        self._launch = launch
        self.rank = rank.rank
        self.seed = rank.seed
        """The value of --seed."""
        self.device: Any = launch.framework.device
        """A torch.device; without torch, its name."""
        self.stream = rank.stream
        """The CUstream that is timed, which is torch's current one; 0 on host."""

    @cached_property
    def graph_pool(self) -> Any:
        """The memory pool that torch will capture this variant with; None on host."""
        return self._launch.framework.new_graph_pool()


def enter(function: Callable[[Case], Any], case: Case, teardown: ExitStack) -> Any:
    """What `function` returns or yields. What follows a yield runs with the `teardown`."""
    made = function(case)
    return (
        teardown.enter_context(contextmanager(lambda: made)())
        if inspect.isgenerator(made)
        else made
    )


@overload
def per_launch(
    make: Callable[Concatenate[Case, P], Iterator[T]],
) -> Callable[Concatenate[Case, P], T]: ...
@overload
def per_launch(make: Callable[Concatenate[Case, P], T]) -> Callable[Concatenate[Case, P], T]: ...
def per_launch(make: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a function whose result serves all cases of a launch, such as a communicator.

    It runs when a variant first calls it with these further arguments, and gets a case that has no
    axes. If it yields its result, the rest of it runs when the launch ends, in the reverse order of
    making.
    """
    signature = inspect.signature(make)

    @wraps(make)
    def get(case: Case, *arguments: Any, **keywords: Any) -> Any:
        given = signature.bind(case, *arguments, **keywords)
        given.apply_defaults()
        key = (make, given.args[1:], tuple(sorted(given.kwargs.items())))
        try:
            hash(key)
        except TypeError as error:
            raise TypeError(f"the arguments of {make.__name__} must be hashable: {error}") from None

        def run(teardown: ExitStack) -> Any:
            bare = Case(case._launch, {})
            return enter(lambda own: make(own, *arguments, **keywords), bare, teardown)

        return case._launch.shared(key, run)

    return get
