"""The Python and C++ exports give back the rules, whatever the names and values are."""

import inspect
import keyword
import random
import re
import runpy
from pathlib import Path
from typing import Any

import pytest

from harness import Tool
from tunings import Rule, band, printed_by_cpp, write_tuning

NAMES = [
    *keyword.kwlist,
    *"try namespace this template xor int std string_view variant world_size _label str".split(),
    *"a-b a_b a.b a_b_2 class_ 2d n2d é è __debug__ _Pragma encoding choose_a a_choice a".split(),
]
PIECES = [*"\"'\\\n\r\t\0\x1b\x7f\x9b\u202e\u2028é😀{}%#x7 ", "*/", "??/", '"""', "\\u12", "torch."]
NUMBERS = [0, 1, 2, -3, 2**63 - 1, -(2**63), 0.5, -1e-7, 1e300]


def some_text(draw: random.Random) -> str:
    return "".join(draw.choices(PIECES, k=draw.randint(1, 4)))


def some_values(draw: random.Random) -> list[Any]:
    """Two that differ, often of different types."""
    texts = [some_text(draw), "t" + some_text(draw)]
    return draw.choice([texts, draw.sample(NUMBERS, 2), [1, 0.5], [True, False], [texts[0], 9]])


def some_tables(draw: random.Random, benchmark: str, names: list[str]) -> list[Rule]:
    axis, shared, *others = draw.sample(names, 9)
    params = {name: some_values(draw) for name in others[:3]}
    tunables = {name: some_values(draw) for name in others[3:]}
    fixed = {shared: some_text(draw), "coding": "x"}
    return [
        band(first, first + 9, some_text(draw), benchmark=benchmark, axis=axis)
        | {"params": {name: values[table] for name, values in params.items()} | fixed}
        | {"config": {name: values[table] for name, values in tunables.items()}}
        | {"speedup": 2, "over": some_text(draw)}
        for table in (0, 1)
        for first in (0, 10)
    ]


def cpp_literal(value: Any, is_text: bool) -> str:
    if is_text:
        data = str(value).encode()
        escaped = "".join(f"\\x{byte:02x}" for byte in data)
        return f'std::string_view("{escaped}", {len(data)})'
    return f"({value + 1} - 1)" if value == -(2**63) else str(value).lower()


def as_cpp(rule: Rule, table: list[Rule], field: str, count: int) -> list[str]:
    """A name is text in C++ if any of its values is."""
    return [
        cpp_literal(value, any(isinstance(other[field][name], str) for other in table))
        for name, value in list(rule[field].items())[:count]
    ]


@pytest.mark.parametrize("seed", range(3))
def test_any_names_and_values_come_back(ranksweep: Tool, seed: int) -> None:
    draw = random.Random(seed)
    macros = ranksweep.using(executable=Path("c++"))("-dM -E -include string_view -xc++ /dev/null")
    names = [*NAMES, *re.findall(r"#define ([A-Za-z]\w*)", macros.stdout)]
    names = list(dict.fromkeys([*names, *(some_text(draw) for _ in range(30))]))
    benchmarks = dict.fromkeys(["a-b", "a_b", "choose_a", "a_choice", *draw.sample(names, 40)])
    tables = [some_tables(draw, benchmark, names) for benchmark in benchmarks]
    rules = [rule for table in tables for rule in table]
    write_tuning(ranksweep, "cuda", *rules, environment={"devices": [some_text(draw)]})
    ranksweep("report result.json --export python=rules.py --export cpp=rules.hpp")
    for file in ("rules.py", "rules.hpp"):
        text = (ranksweep.directory / file).read_bytes().decode()
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", text)

    module = runpy.run_path(str(ranksweep.directory / "rules.py"))
    functions = {name: own for name, own in module.items() if name.startswith("choose_")}
    assert list(functions)[1] == "choose_a_b"
    checks = []
    for (name, function), table in zip(functions.items(), tables, strict=True):
        assert len(inspect.signature(function).parameters) == 5
        for rule in table:
            arguments = list(rule["params"].values())[:3]
            assert function(4, rule["to"], *arguments) == (rule["variant"], rule["config"])
            assert function(4, 20, *arguments) is None
            call = f"{name}(4, {rule['to']}, {', '.join(as_cpp(rule, table, 'params', 3))})"
            fields = [cpp_literal(rule["variant"], True), *as_cpp(rule, table, "config", 4)]
            same = " && ".join(f"f{i} == {value}" for i, value in enumerate(fields))
            checks.append(f"{{ auto [f0, f1, f2, f3, f4] = {call}; std::cout << ({same}); }}\n")
    assert printed_by_cpp(ranksweep, "rules.hpp", "".join(checks)) == ["1" * len(rules)]


def test_names_are_spelled_as_closely_as_the_languages_allow(ranksweep: Tool) -> None:
    config = {"class": True, "tile size": 3, "a-b": 4, "a_b": 5, "BLOCK_M": 6}
    write_tuning(ranksweep, "cuda", band(1, 2, "v", benchmark="my-op", config=config))
    ranksweep("report result.json --export cpp=rules.hpp")
    fields = "c.class_ << c.tile_size << c.a_b_2 << c.a_b << c.BLOCK_M"
    statements = f"my_op_choice c = choose_my_op(4, 2); std::cout << {fields};"
    assert printed_by_cpp(ranksweep, "rules.hpp", statements) == ["13456"]


@pytest.mark.parametrize(
    ("kind", "backend", "checked", "unchecked"),
    [
        ("python", "host", "right", "doubtful"),
        ("cpp", "host", "right", "doubtful"),
        ("open-mpi", "host", "mpi@basic_linear", "mpi@rabenseifner"),
        ("nccl-plugin", "cuda", "nccl@ring/ll", "nccl@tree/ll"),
    ],
)
def test_each_export_marks_an_unchecked_rule(
    ranksweep: Tool, kind: str, backend: str, checked: str, unchecked: str
) -> None:
    rules = band(1, 99, checked, check="passed"), band(777, 999, unchecked, check="unchecked")
    write_tuning(ranksweep, backend, *(rule | {"nccl_nodes": 1} for rule in rules))
    lines = ranksweep(f"report result.json --export {kind}=-").stdout.splitlines()
    (marked,) = [line for line in lines if "unchecked" in line]
    assert unchecked.rpartition("@")[2].replace("/", ", ") in marked


def test_rules_may_leave_a_gap_but_not_overlap(ranksweep: Tool) -> None:
    write_tuning(ranksweep, "host", band(1, 2, "a"), band(4, 5, "b"))
    ranksweep("report result.json --export cpp=rules.hpp")
    statements = 'for (int n = 1; n < 6; ++n) std::cout << choose_all_reduce(4, n).variant << ",";'
    assert printed_by_cpp(ranksweep, "rules.hpp", statements) == ["a,a,,b,b,"]
    write_tuning(ranksweep, "host", band(1, 4, "a"), band(4, 5, "b"))
    assert "overlap" in ranksweep("report result.json", status=2).stderr
