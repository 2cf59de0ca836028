"""The arguments of a call, and their copies."""

from collections.abc import Callable, Hashable, MutableMapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ranksweep import _engine
from ranksweep._arrays import HOST_PART, Array, MovableArray, UnreadableError
from ranksweep._errors import MisuseError
from ranksweep._recognise import array_of
from ranksweep._trees import DESCEND, Path, attributes_of, is_container, subscripts, walk
from ranksweep._workload import Input, Output, Workload


@dataclass
class Copies:
    """All variants use the same copies, since the address can change a time by some percent."""

    by_slot: list[Array] = field(default_factory=list)
    holder: object = None
    """The token of the buffer whose data they hold."""


SharedCopies = MutableMapping[Hashable, Copies]


class Argument:
    """One array among a workload's inputs."""

    def __init__(self, path: Path, declared: Input | Output, given: Array) -> None:
        self.path = path
        self.name = _name(path)
        self.declared = declared
        self.given = given
        self.is_output = isinstance(declared, Output)
        self.is_written = isinstance(declared, Output) or declared.overwritten
        self.is_replicated = isinstance(declared, Input) and declared.replicated
        self.is_constant = isinstance(declared, Input) and declared.constant
        self.fill = declared.fill if isinstance(declared, Input) else None
        self.shares_written_memory = False
        self.original = given.compact()
        """The data that is timed."""
        self.views: list[Array] = []
        """Its array in each slot. An argument that does not rotate has one."""

    def in_slot(self, slot: int) -> Array:
        return self.views[min(slot, len(self.views) - 1)]


_GRADIENT = object()
"""The last key in the path of a tensor's `grad`."""


def _name(path: Path) -> str:
    if path[-1] is _GRADIENT:
        return f"the gradient of {_name(path[:-1])}"
    return f"input {path[0]}{subscripts(path[1:])}"


class Buffer:
    """The memory of arguments that overlap, and its copies, in which they overlap alike."""

    def __init__(self, arguments: list[Argument], original: Array, copies: Copies) -> None:
        self.arguments = arguments
        self.original = original
        self.copies = copies
        self.is_overwritten = any(a.shares_written_memory and not a.is_output for a in arguments)
        self._token = object()

    def extend(self, slots: int) -> None:
        """Makes the copies that are missing, if it rotates."""

    def refresh(self, slots: int) -> None:
        if self.is_overwritten or self.copies.holder is not self._token:
            for copy in self.copies.by_slot[:slots]:
                copy.copy_from(self.original)
            self.copies.holder = self._token

    def restore(self, slot: int) -> None:
        self.copies.by_slot[min(slot, len(self.copies.by_slot) - 1)].copy_from(self.original)


class RotatingBuffer(Buffer):
    original: MovableArray

    def __init__(self, number: int, arguments: list[Argument], shared: SharedCopies) -> None:
        first = min(arguments, key=lambda argument: argument.given.extent()[0]).given
        assert isinstance(first, MovableArray)
        self._start = first.extent()[0]
        memory = first.memory(max(sum(a.given.extent()) for a in arguments) - self._start)
        if any(argument.is_replicated for argument in arguments):
            # Rank 0's data will replace it, and the user's own array must stay as it is.
            given, memory = memory, memory.new_memory()
            memory.copy_from(given)
            for argument in arguments:
                argument.original = self._view(argument, memory).compact()
        copies = shared.setdefault((number, memory.size, memory.placement()), Copies())
        super().__init__(arguments, memory, copies)

    def _view(self, argument: Argument, memory: Array) -> Array:
        assert isinstance(argument.given, MovableArray) and isinstance(memory, MovableArray)
        return argument.given.view_in(memory, argument.given.address - self._start)

    def extend(self, slots: int) -> None:
        self.copies.holder = None
        memories = self.copies.by_slot
        memories += [self.original.new_memory() for _ in range(len(memories), slots)]
        for argument in self.arguments:
            new = memories[len(argument.views) : slots]
            argument.views += [self._view(argument, memory) for memory in new]


class AllocatedBuffer(Buffer):
    """Its copies come from the user's `allocate`."""

    def __init__(self, argument: Argument, rank: _engine.Rank) -> None:
        if argument.is_replicated or not isinstance(argument.given, MovableArray):
            argument.original = argument.given.snapshot()
        super().__init__([argument], argument.original, Copies(argument.views))
        self._rank = rank

    def extend(self, slots: int) -> None:
        self.copies.holder = None
        (argument,) = self.arguments
        allocate = argument.declared.allocate
        assert allocate is not None
        while len(argument.views) < slots:
            copy = array_of(allocate(), self._rank)
            if copy is None or str(copy) != str(argument.given):
                raise MisuseError(allocate, f"must return an array of {argument.given}")
            argument.views.append(copy)


class BoundBuffer(Buffer):
    """Calls get the user's own array. A check changes it, so its data is kept aside."""

    def __init__(self, argument: Argument) -> None:
        argument.views.append(argument.given)
        argument.original = argument.original.snapshot()
        super().__init__([argument], argument.original, Copies([argument.given.compact()]))
        self.copies.holder = self._token


def _overlapping(arguments: list[Argument]) -> list[list[Argument]]:
    groups: list[list[Argument]] = []
    end = 0
    for argument in sorted(arguments, key=lambda argument: argument.given.extent()):
        start, size = argument.given.extent()
        if start >= end or type(argument.given) is not type(groups[-1][0].given):
            groups.append([])
        groups[-1].append(argument)
        end = max(end, start + size)
    return sorted(groups, key=lambda group: min(map(arguments.index, group)))


class Arguments:
    """A workload's inputs and keyword arguments, with the arrays that are in them."""

    def __init__(
        self,
        workload: Workload,
        set_up: Callable[..., object],
        rank: _engine.Rank,
        shared: SharedCopies,
    ) -> None:
        self._set_up, self._rank = set_up, rank
        self._count = len(workload.inputs)
        self.all: list[Argument] = []
        self.others: list[Any] = []
        """What is passed as it is."""
        given = dict(enumerate(workload.inputs)) | dict(workload.kwargs)
        self._tree = {key: self._undeclare(item, (key,), None) for key, item in given.items()}

        self.buffers: list[Buffer] = []
        for argument in self.all:
            argument.shares_written_memory = argument.is_written
            if argument.declared.allocate:
                self.buffers.append(AllocatedBuffer(argument, rank))
        for group in _overlapping([arg for arg in self.all if not arg.declared.allocate]):
            self._add_buffers(group, shared)
        self.bound = [buffer for buffer in self.buffers if isinstance(buffer, BoundBuffer)]

    def _undeclare(self, tree: Any, root: Path, declared: Input | Output | None) -> Any:
        """Notes the arrays, and returns the tree without the `Input`s and `Output`s around them."""

        def visit(path: Path, node: Any) -> Any:
            if isinstance(node, Input | Output):
                before = len(self.all)
                inner = self._undeclare(node.array, path, node)
                if len(self.all) == before and not (isinstance(node, Input) and node.constant):
                    kind = type(node.array).__name__
                    self._refuse(
                        f"a {kind} as {_name(path)}, which holds no array; pass it as it is"
                    )
                return inner
            if hasattr(type(node), "trigger_wait"):
                return self._undeclare(node.trigger_wait(), path, declared)
            return (
                DESCEND
                if hasattr(type(node), "__tensor_flatten__")
                else self._note(path, node, declared)
            )

        return walk(tree, visit, root)

    def _note(self, path: Path, node: Any, declared: Input | Output | None) -> Any:
        try:
            array = array_of(node, self._rank)
        except UnreadableError as error:
            if not (isinstance(declared, Input) and declared.constant):
                self._refuse(f"as {_name(path)} {error}, or give it as Input(..., constant=True)")
            array = None
        # All copies share what is attached to an input, such as a weight's scales.
        attached = attributes_of(node)
        if array is None:
            fields = getattr(type(node), "__dataclass_fields__", attached)
            extra = [value for name, value in attached.items() if name not in fields]
            self.others += extra if is_container(node) else [node]
            return DESCEND
        self.others += attached.values()
        argument = Argument(path, declared or Input(node), array)
        self.all.append(argument)
        is_copied = not (argument.is_constant or argument.declared.bound)
        if is_copied and getattr(node, "is_leaf", False) and node.grad is not None:
            self._note((*path, _GRADIENT), node.grad, Input(node.grad, overwritten=True))
        return node

    def _refuse(self, what: str) -> None:
        raise MisuseError(self._set_up, f"gave {what}")

    def _add_buffers(self, group: list[Argument], shared: SharedCopies) -> None:
        is_written = any(argument.is_written for argument in group)
        is_constant = any(argument.is_constant for argument in group)
        is_bound = any(argument.declared.bound for argument in group)
        for argument in group:
            argument.shares_written_memory = is_written
            is_read_only = isinstance(argument.given.raw, np.ndarray) and not (
                argument.given.raw.flags.writeable
            )
            is_empty = argument.given.size == 0
            argument.is_constant = is_constant or is_empty or (is_bound and is_read_only)
            if is_constant and (argument.is_written or argument.is_replicated):
                self._refuse(f"{argument.name} in the memory of a constant input; clone it")
            if argument.is_constant:
                argument.views.append(argument.given)
            elif is_bound:
                self.buffers.append(BoundBuffer(argument))
            elif not isinstance(argument.given, MovableArray):
                self._refuse(f"{argument.name} without `allocate` or `bound`, which it needs")
        if not (is_bound or group[0].is_constant):
            self.buffers.append(RotatingBuffer(len(self.buffers), group, shared))

    def rotating(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer not in self.bound]

    def unrotated(self) -> list[Array]:
        constant = [argument.given for argument in self.all if argument.is_constant]
        return constant + [buffer.arguments[0].given for buffer in self.bound]

    def made_of(self, arrays: list[Array]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional and keyword arguments, with one of `arrays` for each of `all`."""
        raw: dict[Path, Any] = {}
        # Code may ask whether two arguments are one, as self-attention does.
        stand_ins: dict[int, Any] = {}
        for argument, array in zip(self.all, arrays, strict=True):
            identity = id(argument if argument.declared.allocate else argument.given.raw)
            raw[argument.path] = stand_ins.setdefault(identity, array.raw)
            if argument.path[-1] is _GRADIENT:
                raw[argument.path[:-1]].grad = raw.pop(argument.path)
        parents = {path[:depth] for path in raw for depth in range(len(path))}
        items = dict(
            walk(self._tree, lambda path, node: DESCEND if path in parents else raw.get(path, node))
        )
        return tuple(items.pop(position) for position in range(self._count)), items

    def in_slot(self, slot: int) -> list[Array]:
        return [argument.in_slot(slot) for argument in self.all]

    def with_gathered_gradients(self, slot: int) -> list[Any]:
        """The copies that have a `grad`, though the user's tensors have none."""
        own = {argument.path[:-1] for argument in self.all if argument.path[-1] is _GRADIENT}
        pairs = [(a.in_slot(slot).raw, a.given.raw) for a in self.all if a.path not in own]
        copies = [copy for copy, given in pairs if copy is not given]
        return [copy for copy in copies if getattr(copy, "grad", None) is not None]

    def refuse_cut_histories(self) -> None:
        """A copy has no history, so a backward pass ends at it, and its time would be too short."""
        from ranksweep._torch_arrays import TorchArray, has_history

        for argument in self.all:
            given, copy = argument.given, argument.in_slot(0).raw
            is_copy = isinstance(given, TorchArray) and copy is not given.raw
            if is_copy and has_history(given.raw) and copy.grad is not None:
                self._refuse(
                    f"as {argument.name} the result of earlier operations, and a gradient reached "
                    "it; to go on through them, give it as Input(..., constant=True), and to stop "
                    "there, detach it"
                )

    def replicate(self) -> None:
        """Collective."""
        for argument in self.all:
            if argument.is_replicated:
                broadcast(argument.original, self._rank)
        for buffer in self.rotating():
            buffer.copies.holder = None


def broadcast(array: Array, rank: _engine.Rank) -> None:
    """Gives all ranks rank 0's values."""
    bits = array.bits()
    for part in bits.parts(HOST_PART):
        own = bits[part].read_on_host()
        first = _engine.broadcast_bytes(rank, own.tobytes())
        bits[part].write(np.frombuffer(first, own.dtype).reshape(own.shape))
