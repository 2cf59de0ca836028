"""What a variant is given."""

import inspect
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, overload

from ranksweep._errors import Skip

if TYPE_CHECKING:
    from ranksweep._launch import Launch

T = TypeVar("T")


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
def per_launch(make: Callable[[Case], Generator[T, None, None]]) -> Callable[[Case], T]: ...
@overload
def per_launch(make: Callable[[Case], Iterator[T]]) -> Callable[[Case], T]: ...
@overload
def per_launch(make: Callable[[Case], T]) -> Callable[[Case], T]: ...
def per_launch(make: Callable[[Case], Any]) -> Callable[[Case], Any]:
    """Decorates a function whose result serves all cases of a launch, such as a communicator.

    It runs when a variant first calls it, with a case that has no axes. If it yields its result,
    the rest of it runs when the launch ends, in the reverse order of making.
    """

    @wraps(make)
    def get(case: Case) -> Any:
        launch = case._launch
        return launch.shared(make, lambda teardown: enter(make, Case(launch, {}), teardown))

    return get
