"""Imports go one way."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Each may import only those before it.
LAYERS = """udfs errors wording db format storage macros work pixels metadata annotations ground objects opening ingest draw index
    search rewrite meaning finding duplicates analyze exchange many connection library web cli __main__""".split()  # noqa: SIM905


def modules():
    files = [*(ROOT / "udfs").rglob("*.py"), *(ROOT / "regionsql").rglob("*.py")]
    names = {file: file.relative_to(ROOT).with_suffix("").parts for file in files}
    return {parts[parts[0] == "regionsql" :]: file for file, parts in names.items()}


def imports():
    """Pairs of modules, also from inside functions. The package's own __init__ only hands on the public names."""
    known = modules()
    for name, file in known.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level and name != ("__init__",):
                base = name[: len(name) - node.level] + tuple(filter(None, (node.module or "").split(".")))
                for alias in node.names:
                    target = next(filter(known.__contains__, [(*base, alias.name), base, (*base, "__init__")]))
                    yield name, ("library",) if target == ("__init__",) else target


def test_no_package_imports_one_above_it():
    pairs = list(imports())
    assert len(pairs) > 500
    assert [(a, b) for a, b in pairs if LAYERS.index(b[0]) > LAYERS.index(a[0])] == []


def test_no_import_runs_in_a_circle():
    needs, inner_needs = defaultdict(set), defaultdict(set)
    for a, b in imports():
        needs[a].add(b)
        if a[0] == b[0] == "udfs" and a[1] != b[1]:
            inner_needs[a[1]].add(b[1])
    for graph in (needs, inner_needs):
        assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)
