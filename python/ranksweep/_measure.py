"""Times functions in the caller's process."""

import dataclasses
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ranksweep._case import Case
from ranksweep._devices import gpu_for
from ranksweep._in_process import run_in_process, words_in_process
from ranksweep._keywords import in_keywords
from ranksweep._registry import Declaration, Variant
from ranksweep._results import Results, Row, record_setting
from ranksweep._trees import leaves
from ranksweep._workload import Workload

if TYPE_CHECKING:
    from ranksweep._peers import Peers

Measurable = Callable[..., Any] | Workload

_OPTIONS = [f.name for f in dataclasses.fields(Workload) if f.name not in ("call", "inputs")]


def _workload(
    name: str, given: Measurable, inputs: Sequence[Any], options: Mapping[str, Any]
) -> Workload:
    if not isinstance(given, Workload) and not callable(given):
        kind = type(given).__name__
        raise TypeError(f"give a function and then its inputs, as in measure(f, x), not a {kind}")
    workload = given if isinstance(given, Workload) else Workload(given)
    changes = {**options, "inputs": workload.inputs or inputs}
    if isinstance(reference := options.get("reference"), str) and reference == name:
        # It is right by definition, but what was timed must still agree with a plain call.
        changes |= {"reference": workload.call, "decode": None}
    return dataclasses.replace(workload, **changes)


def _variant(workload: Workload) -> Variant:
    def set_up(case: Case) -> Workload:
        return workload

    # Messages then name the user's function and its line.
    vars(set_up)["__wrapped__"] = workload.call
    return Variant(set_up, None, False, {})


def _peers_in(group: Any, local: bool) -> "Peers | None":
    if local and group is not None:
        raise ValueError("`local` excludes `group`")
    dist = sys.modules.get("torch.distributed")
    if local or not (dist and dist.is_available() and dist.is_initialized()):
        if group is not None:
            raise ValueError("`group` needs torch.distributed to be initialised")
        return None
    group = dist.group.WORLD if group is None else group
    if not isinstance(group, dist.ProcessGroup):
        raise ValueError("`group` takes a process group that this rank is in")
    from ranksweep._peers import Peers

    return Peers(group) if group.size() > 1 else None


def _declare(
    variants: Mapping[str, Measurable], inputs: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Declaration, list[str], int | None, str]:
    """Returns the benchmark, its flags, its GPU and the shapes of its inputs."""
    if not (isinstance(variants, Mapping) and variants and all(type(n) is str for n in variants)):
        raise TypeError('give the variants by name, as in {"torch": f, "mine": g}')
    if inputs and all(isinstance(each, Workload) and each.inputs for each in variants.values()):
        raise TypeError("a Workload with inputs takes no further ones")
    options = {name: value for name, value in keywords.items() if name in _OPTIONS}
    flags = {name: value for name, value in keywords.items() if name not in _OPTIONS}
    words = words_in_process(flags, [*_OPTIONS, "group", "local"])
    workloads = {name: _workload(name, each, inputs, options) for name, each in variants.items()}
    # A reference may well be on another device.
    timed = [vars(w).get(name) for w in workloads.values() for name in ("call", "inputs", "kwargs")]
    gpu = gpu_for(timed, flags.get("backend") or "auto")
    declared = Declaration("measure", variants={n: _variant(w) for n, w in workloads.items()})
    return declared, words, gpu, _shapes_of(workloads.values())


def _shapes_of(workloads: Iterable[Workload]) -> str:
    """A measurement has no axes, so only these tell `compare` that two had different problems."""
    inputs = leaves([(workload.inputs, workload.kwargs) for workload in workloads])
    shapes = (list(leaf.shape) for _, leaf in inputs if hasattr(type(leaf), "shape"))
    return " ".join(dict.fromkeys(map(str, shapes)))


def measure_variants(
    variants: Mapping[str, Measurable],
    /,
    *inputs: Any,
    group: Any = None,
    local: bool = False,
    **keywords: Any,
) -> Results:
    """Times functions of the same inputs in turn, and gives each a speed-up over the first.

    Keywords are the options of `Workload`, and the flags of `run` with underscores. `reference` may
    name one of the variants. Where torch.distributed is initialised, the call is collective over
    `group` or the default group, unless it is `local`.
    """
    peers = _peers_in(group, local)
    try:
        declared, words, gpu, shapes = _declare(variants, inputs, keywords)
    except Exception as error:
        if peers is not None:
            peers.fail(error)
        raise
    results = run_in_process(declared, words, gpu, peers)
    for row in results:
        if row["status"] not in ("ok", "wrong"):
            raise RuntimeError(f"cannot measure {row['variant']}: {in_keywords(row['message'])}")
    if shapes:
        record_setting(results, "input shapes", shapes)
    if keywords.get("json") is not None and (peers is None or peers.rank == 0):
        results.save(keywords["json"])
    return results


def measure(call: Measurable, /, *inputs: Any, **keywords: Any) -> Row:
    """Times `call(*inputs)` in this process, and checks it if there is a `reference`.

    It takes the keywords of `measure_variants`.
    """
    if "variant" in keywords or isinstance(keywords.get("reference"), str):
        raise TypeError("one function has no variants to name; use measure_variants")
    # One name for all, so that `compare` pairs any two such rows.
    return measure_variants({"default": call}, *inputs, **keywords)[0]
