"""Imports run one way, from the commands through `workflow` down to `data`."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "tfseqrec"
# A part may import from the layers below its own.
LAYERS = [
    "train serve recommend describe evaluate export tune simulate demo experiments",
    "workflow",
    "client report tuning simulation",
    "evaluation",
    "servable",
    "ranking",
    "retrieval baselines",
    "tensors",
    "data server",
    "cli cluster progress",
    "settings",
    "errors files keras2 parallel",
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}
FILES = [path for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def parts_imported(source):
    """Also those that are imported inside functions, or for types alone."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Write imports in full."
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("tfseqrec.")}


def wrong_way(part, source):
    """The server sits beside `data`, so it can import nothing about recommending."""
    # Commands may share flags with each other.
    least = DEPTH[part] and DEPTH[part] + 1
    return {other for other in parts_imported(source) - {part} if DEPTH.get(other, -1) < least}


def test_every_part_has_a_layer():
    assert {part_of(path) for path in FILES} <= DEPTH.keys()


def test_imports_run_one_way():
    found = {str(path): wrong_way(part_of(path), path.read_text("utf-8")) for path in FILES}
    assert {path: parts for path, parts in found.items() if parts} == {}


@pytest.mark.parametrize(
    ("part", "source"),
    [
        ("data", "def late():\n    from tfseqrec.workflow import api"),
        ("server", "import tfseqrec.data.log"),
        ("ranking", "from tfseqrec import servable"),
    ],
)
def test_the_check_can_fail(part, source):
    assert wrong_way(part, source)
