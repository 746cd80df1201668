"""The rules of the package's shape that import-linter cannot state."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path
from typing import get_type_hints

import bayesreg
from bayesreg.families.base import Family

ROOT = Path(bayesreg.__file__).parent
WORDS = {"name", "equation", "description", "predictor", "remedies", "ratio", "separated"}
WORDS |= {"deviance_name"}


def name_of(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def imports(node):
    """Yield all that may be imported at run time, within functions too."""
    if isinstance(node, ast.ImportFrom):
        yield from ((f"{node.module}.{alias.name}", node.module) for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def test_no_files_import_each_other_in_a_circle():
    modules = {name_of(path): ast.parse(path.read_text()) for path in ROOT.rglob("*.py")}
    graph = {
        name: {inner if inner in modules else outer for inner, outer in imports(tree)} - {name}
        for name, tree in modules.items()
    }
    assert modules.keys() <= set(TopologicalSorter(graph).static_order())


def test_few_lines_outside_the_families_read_their_traits():
    """Other code calls a method, so that a new family is one file."""
    traits = re.compile(rf"family\.({'|'.join(get_type_hints(Family).keys() - WORDS)})\b")
    sources = (path for path in ROOT.rglob("*.*") if path.suffix in (".py", ".html"))
    lines = [
        f"{path.name}: {line.strip()}"
        for path in sources
        if "families" not in path.parts
        for line in path.read_text().splitlines()
        if traits.search(line)
    ]
    assert len(lines) < 30, "\n".join(lines)
