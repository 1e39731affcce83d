"""The package keeps its floors, and stays light to import."""

import ast
import graphlib
import importlib.util
import subprocess
import sys
from pathlib import Path

import tinygrad_slp as tg

PACKAGE = Path(tg.__file__).parent
FLOORS = {
    1: ["ops"],
    2: ["core.graph", "core.writes", "core.trail"],
    3: ["core", "autograd", "allocator", "cuda", "backends"],
    4: ["nn", "optim", "utils", "checkpoint"],
    5: ["viz", "testing", "compiler"],
}
FILES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
    if path.name != "__init__.py"
}


def floor(module):
    return next(n for n, names in FLOORS.items() if {module, module.split(".")[0]} & set(names))


def imports(module):
    package = f"tinygrad_slp.{module}".rpartition(".")[0]
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for name in (source, *(f"{source}.{alias.name}" for alias in node.names)):
                yield from {name.removeprefix("tinygrad_slp.")} & FILES.keys()


def test_imports_only_go_down_and_never_round():
    graph = {module: set(imports(module)) for module in FILES}
    assert "ops.op" in graph["core.graph"]
    assert [(a, b) for a in graph for b in graph[a] if floor(b) > floor(a)] == []
    graphlib.TopologicalSorter(graph).prepare()


def test_import_loads_nothing_heavy():
    script = "import sys, tinygrad_slp; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    heavy = {"matplotlib", "numba", "hypothesis", "safetensors", "numpy.random"}
    assert "tinygrad_slp.nn.functional" in loaded
    assert not loaded & (heavy | {f"tinygrad_slp.{name}" for name in FLOORS[5]})
