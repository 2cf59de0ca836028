"""The modules of the package depend on each other in one direction only."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "python" / "ranksweep"
NODES = {path.stem: list(ast.walk(ast.parse(path.read_text()))) for path in PACKAGE.glob("*.py")}


def imported_siblings(nodes: list[ast.AST]) -> set[str]:
    """Imports inside functions and under TYPE_CHECKING count too."""
    names = []
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = getattr(node, "module", None) or ""
            names += [f"{origin}.{alias.name}" for alias in node.names]
    return {part for name in names for part in name.split(".")} & NODES.keys()


def test_the_modules_have_no_import_cycle() -> None:
    graph = {module: imported_siblings(nodes) for module, nodes in NODES.items()}
    assert "_registry" in graph["_benchmark"]
    # It raises CycleError, which names the modules of the cycle.
    assert set(TopologicalSorter(graph).static_order()) == NODES.keys()


@pytest.mark.parametrize("module", sorted(NODES))
def test_a_module_uses_no_private_attribute_of_a_sibling(module: str) -> None:
    def attributes(name: str, of_self: bool) -> set[str]:
        return {
            node.attr
            for node in NODES[name]
            if isinstance(node, ast.Attribute) and (ast.unparse(node.value) == "self") == of_self
        }

    of_siblings = {attr for name in NODES for attr in attributes(name, of_self=True)}
    used = (attributes(module, of_self=False) & of_siblings) - attributes(module, of_self=True)
    assert not {attr for attr in used if attr.startswith("_") and not attr.endswith("__")}
