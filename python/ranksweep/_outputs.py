"""All that a call has produced, and what of the reference's each piece is compared with."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ranksweep import _engine
from ranksweep._arrays import Array, UnreadableError
from ranksweep._errors import MisuseError
from ranksweep._recognise import array_of
from ranksweep._trees import DESCEND, Path, is_container, subscripts, walk


class MismatchError(Exception):
    """The call and the reference give results of different forms."""


@dataclass
class Outputs:
    tree: Any = None
    """The results as they were returned; or, if there are none, the written arguments."""
    results: dict[Path, Array] = field(default_factory=dict)
    """The arrays in `tree`."""
    are_arguments: bool = False
    written: dict[str, Array] = field(default_factory=dict)
    """The arguments that are declared to be written, by name."""
    returned_arguments: set[str] = field(default_factory=set)
    """Those of them that are also among the results."""
    changed: set[str] = field(default_factory=set)
    """Those of them that a reference has changed."""

    def form(self) -> list[tuple[tuple[int, ...], str]]:
        return [(array.shape, array.dtype) for array in self.results.values()]

    def equals(self, other: "Outputs") -> bool:
        pairs = zip(self.results.values(), other.results.values(), strict=True)
        return self.form() == other.form() and all(a.has_same_bits(b) for a, b in pairs)


class Reader:
    """Reads what functions return. Gathering a distributed tensor is collective."""

    def __init__(self, rank: _engine.Rank, takes_any_object: bool) -> None:
        self._rank = rank
        self._takes_any_object = takes_any_object

    def _arrays_in(
        self, returned: Any, function: Callable[..., object], keep: bool
    ) -> tuple[Any, dict[Path, Array], list[Array]]:
        """Returns the tree to keep, its arrays, and the arrays in the memory that was returned."""
        found: dict[Path, Array] = {}
        originals = []
        torch = sys.modules.get("torch")

        def visit(path: Path, node: Any) -> Any:
            if torch:
                from ranksweep._torch_arrays import whole

                node = whole(node)
                if isinstance(node, torch.distributed.Work | torch.Future):
                    return None
            if node is None or hasattr(type(node), "__tensor_flatten__"):
                return DESCEND
            is_number = isinstance(node, int | float | complex | np.number | np.bool_)
            try:
                array = array_of(np.array(node) if is_number else node, self._rank)
            except UnreadableError as error:
                raise MisuseError(function, f"returned {error}") from None
            if array is None:
                if not (self._takes_any_object or is_container(node)):
                    kind = type(node).__name__
                    raise MisuseError(
                        function, f"returned a {kind}; return arrays or numbers, or give a `check`"
                    )
                return DESCEND
            originals.append(array)
            found[path] = array.snapshot() if keep else array
            return node if is_number else found[path].raw

        return walk(returned, visit), found, originals

    def read(
        self, returned: Any, written: dict[str, Array], function: Callable[..., object], keep: bool
    ) -> Outputs:
        """With `keep`, all is copied, so that it outlasts what runs next."""
        tree, results, originals = self._arrays_in(returned, function, keep)
        outputs = Outputs(tree, results)
        for name, array in written.items():
            if any(map(array.overlaps, originals)):
                outputs.returned_arguments.add(name)
            is_a_result = any(own.extent() == array.extent() for own in originals)
            if not is_a_result:
                outputs.written[name] = array.snapshot() if keep else array
        if not results and (written or not self._takes_any_object):
            raw = tuple(array.raw for array in outputs.written.values())
            outputs.tree = raw[0] if len(raw) == 1 else raw
            outputs.results = {(n,): array for n, array in enumerate(outputs.written.values())}
            outputs.are_arguments = True
        return outputs

    def decoded(self, outputs: Outputs, decode: Callable[..., Any]) -> Outputs:
        returned = decode(*(array.raw for array in outputs.results.values()))
        tree, results, _ = self._arrays_in(returned, decode, keep=False)
        further = {} if outputs.are_arguments else outputs.written
        return Outputs(tree, results, False, further, outputs.returned_arguments, outputs.changed)


def _keys(outputs: Outputs) -> set[Path]:
    return {path for path in outputs.results if not all(isinstance(key, int) for key in path)}


def _listed(paths: set[Path]) -> str:
    return ", ".join(sorted(map(subscripts, paths)))


def pair_up(got: Outputs, expected: Outputs) -> tuple[list[tuple[str, Array, Array]], list[str]]:
    """Returns each result's name with the two arrays, and the written arguments that have no pair.

    Results are matched by their keys where both sides have keys, and otherwise in order.
    """
    keys = _keys(got)
    names = [
        f"result {subscripts(path) if path in keys else number}"
        for number, path in enumerate(got.results)
    ]
    ours, theirs = list(got.results.values()), list(expected.results.values())
    if got.are_arguments:
        names = list(got.written)
        if names and expected.changed >= set(names) and len(theirs) != len(ours):
            theirs = [expected.written[name] for name in names if name in expected.written]
    if got.results.keys() == expected.results.keys():
        theirs = [expected.results[path] for path in got.results]
    elif keys and _keys(expected):
        raise MismatchError(
            f"the call gives {_listed(set(got.results))}, "
            f"and the reference {_listed(set(expected.results))}"
        )

    unpaired = (
        [] if got.are_arguments else [n for n in got.written if n not in got.returned_arguments]
    )
    if len(theirs) == len(ours) + len(unpaired):
        # The reference returns what the call writes.
        names, ours, unpaired = names + unpaired, ours + [got.written[n] for n in unpaired], []
    for name in [name for name in unpaired if name in expected.changed]:
        if name in expected.written and (name not in expected.returned_arguments):
            unpaired.remove(name)
            names.append(name)
            ours.append(got.written[name])
            theirs.append(expected.written[name])

    if [array.shape for array in ours] != [array.shape for array in theirs]:
        given, wanted = (", ".join(map(str, side)) or "nothing" for side in (ours, theirs))
        raise MismatchError(f"the call gives {given}, and the reference {wanted}")
    if [array.is_complex for array in ours] != [array.is_complex for array in theirs]:
        raise MismatchError("only one of the call and the reference is complex")
    return list(zip(names, ours, theirs, strict=True)), unpaired
