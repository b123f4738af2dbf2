"""Flags that the manual shows but does not run: in marked blocks, in prose and in docstrings."""

import ast
import contextlib
import re
import shlex
from unittest import mock

import pytest

from tests.manual.pages import PAGES, ROOT, blocks_of, examples_of
from tests.manual.reader import run_here
from tfseqrec import cli

_FLAG = re.compile(r"(?<![\w-])--([a-z][\w-]*)")
_OF_ABSL_AND_OTHER_TOOLS = {"help", "undefok", "logdir", "build", "build-arg"}


def accepts(command):
    """Whether `python -m tfseqrec...` takes these flags, values and flagfiles. It does no work."""
    run = cli.run

    def parse_only(_, *classes):
        def check(given):
            for settings in classes:
                settings.picked_from(given)

        run(check, *classes)

    with mock.patch.object(cli, "run", parse_only), contextlib.chdir(ROOT):
        return run_here(shlex.split(command, comments=True)[1:]) == 0


def commands_in(text):
    return re.findall(r"python -m tfseqrec\..*", text.replace("\\\n", " "))


def flags_in(*paths):
    return {name for path in paths for name in _FLAG.findall(path.read_text("utf-8"))}


@pytest.mark.parametrize("page", PAGES)
def test_blocks_that_are_not_run_have_valid_commands(page):
    text = "\n".join(block.text for block in blocks_of(page) if block not in examples_of(page))
    assert [command for command in commands_in(text) if not accepts(command)] == []

    for script, rest in re.findall(r"python (benchmarks/\S+)(.*)", text.replace("\\\n", " ")):
        assert set(_FLAG.findall(rest)) <= flags_in(ROOT / script, PAGES["flags"]), script
    for target in re.findall(r"^make (\w+)", text, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()


@pytest.mark.parametrize("page", PAGES)
def test_every_flag_and_file_that_a_page_names_exists(page):
    known = flags_in(PAGES["flags"], *ROOT.glob("benchmarks/*.py")) | _OF_ABSL_AND_OTHER_TOOLS
    assert {flag for flag in flags_in(PAGES[page]) if flag.removeprefix("no") not in known} == set()

    text = PAGES[page].read_text("utf-8")
    paths = re.findall(r"(?<![\w/])(?:benchmarks|pipelines|serving|tests)/[\w/.]*\w", text)
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_commands_in_docstrings_are_valid():
    sources = (ast.parse(path.read_text("utf-8")) for path in ROOT.glob("tfseqrec/**/*.py"))
    lines = [line for tree in sources for line in (ast.get_docstring(tree) or "").splitlines()]
    commands = [line for line in lines if line.startswith("python -m")]
    assert commands and [command for command in commands if not accepts(command)] == []


@pytest.mark.parametrize("flag", ["--evnets=log.csv", "--encoder=absent", "--flagfile=absent"])
def test_a_mistake_is_not_accepted(flag):
    assert not accepts(f"python -m tfseqrec.train {flag}")
