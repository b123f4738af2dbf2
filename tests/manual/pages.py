"""The manual's pages and their blocks. docs/extending.md explains the comments above blocks."""

import dataclasses
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# Their commands measure, for minutes each and mostly on outside data.
MEASUREMENTS = {"benchmarks", "speed"}
_NOT_CODE = {"text"}
_BLOCK = re.compile(
    r"^(?:<!-- (?P<mark>file|run with|not run): (?P<note>[^\n]+) -->\n)?"
    r" *```(?P<language>\w*)\n(?P<text>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)


@dataclasses.dataclass(frozen=True)
class Block:
    language: str
    text: str
    mark: str | None = None
    note: str | None = None
    place: str = "example"


def blocks_of(page):
    text, blocks = PAGES[page].read_text("utf-8"), []
    for found in _BLOCK.finditer(text):
        line = text.count("\n", 0, found.start("text"))
        blocks.append(Block(**found.groupdict(), place=f"{PAGES[page].name}:{line}"))
    return [block for block in blocks if block.language not in _NOT_CODE]


def examples_of(page):
    """The blocks that are to be run."""
    return [] if page in MEASUREMENTS else [b for b in blocks_of(page) if b.mark != "not run"]
