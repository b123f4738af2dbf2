"""Follows the manual's blocks as a reader would, with a real bash, curl and server."""

import contextlib
import io
import os
import re
import runpy
import shlex
import socket
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

from absl.testing import flagsaver

from tests.manual.pages import ROOT
from tfseqrec import cli

# The `python` that bash finds. It hands its arguments to the reader, and waits for the status.
_PYTHON = """#!/usr/bin/env bash
printf '%s\\037' "$@" >&$READER
printf '\\036' >&$READER
read -r status <&$READER
exit "$status"
"""
_CURLRC = 'fail-with-body\nsilent\nshow-error\nnoproxy = "*"\nwrite-out = "\\n"\n'


class Reader(contextlib.ExitStack):
    """Works in `folder`. On exit it stops the servers that it started.

    Servers get free ports, which then stand in for the manual's 8500 and 8501.

    Args:
        folder: Holds the files that the examples name.
        after: A reader whose server and Python names this one starts with. Blocks that it has run
            are not run again.
        processes: Run each command in a new process. Otherwise only servers get one, which spares
            the others TensorFlow's start-up.
    """

    def __init__(self, folder, after=None, processes=False):
        super().__init__()
        self.folder, self._processes = folder, processes
        self.names = dict(after.names) if after else {}
        self._addresses = dict(after._addresses) if after else {}
        self._followed, self._known = set(), after._followed if after else set()
        self.output, self.errors = "", ""
        tools = Path(self.enter_context(tempfile.TemporaryDirectory()))
        (tools / ".curlrc").write_text(_CURLRC)
        (tools / "python").write_text(_PYTHON)
        (tools / "python").chmod(0o755)
        self._environment = os.environ | {
            "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
            "CURL_HOME": str(tools),
            "PYTHONPATH": str(ROOT),
        }

    def follow(self, blocks):
        """Raises at the first block that fails. What they print gathers in `output`."""
        for block in blocks:
            if block.text in self._known:
                continue
            with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as said:
                try:
                    self._follow(block)
                except Exception as error:
                    error.add_note(f"In {block.place}:\n{block.text}\n{said.getvalue()}")
                    raise
            self._followed.add(block.text)
            self.output += said.getvalue()

    def _follow(self, block):
        text = re.sub(r"localhost:\d+", lambda found: self._addresses[found[0]], block.text)
        if block.mark == "file":
            Path(block.note).write_text(text)
        elif block.language == "diff":
            _patch(text)
        elif block.language == "python":
            exec(compile(text, block.place, "exec"), self.names)
        else:
            assert block.language == "sh", "Label the block sh, python, diff or text."
            self._shell(text, shlex.split(block.note) if block.mark == "run with" else [])

    def _shell(self, script, more_flags):
        ours, theirs = socket.socketpair()
        with ours, tempfile.TemporaryFile("w+") as said:
            with theirs:
                shell = subprocess.Popen(
                    ["bash", "-e", "-c", script],
                    env=self._environment | {"READER": str(theirs.fileno())},
                    pass_fds=[theirs.fileno()],
                    stdout=said,
                    stderr=said,
                )
            request = b""
            while received := ours.recv(4096):
                if (request := request + received).endswith(b"\036"):
                    *arguments, _ = request.decode().split("\037")
                    ours.sendall(b"%d\n" % self._python([*arguments, *more_flags]))
                    request = b""
            status = shell.wait()
            said.seek(0)
            print(said.read(), end="")
        assert status == 0, f"The block ended with status {status}."

    def _python(self, arguments):
        if arguments[:2] == ["-m", "tfseqrec.serve"]:
            return self._serve(arguments)
        if not self._processes:
            return run_here(arguments)
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        self.errors += done.stderr
        print(done.stdout + (done.stderr if done.returncode else ""), end="")
        return done.returncode

    def _serve(self, arguments):
        command, ports = [sys.executable, *arguments, "--port=0"], [8500]
        if "--rest_api_port=8501" in arguments:
            command, ports = [*command, "--rest_api_port=-1"], [8500, 8501]
        server = subprocess.Popen(command, env=self._environment, stdout=subprocess.PIPE, text=True)
        self.enter_context(server)
        self.callback(server.kill)
        self._addresses = {}
        for port in ports:
            if not (ready := server.stdout.readline()):
                return server.wait() or 1
            print(ready, end="")
            self._addresses[f"localhost:{port}"] = ready.split()[-1]
        return 0


def run_here(arguments):
    """The exit status of `python -m MODULE FLAGS`, run in this process."""
    option, module, *flags = arguments
    assert option == "-m", "Only a module can run in this process."

    def run(main, flags_parser):
        sys.exit(main(flags_parser(sys.argv)))

    with (
        flagsaver.flagsaver(),
        mock.patch.object(sys, "argv", [module, *flags]),
        # These two would take over the logging and the standard error of every later test.
        mock.patch.object(cli.app, "run", run),
        mock.patch.object(cli, "_silence_libraries"),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".* found in sys.modules")
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as stop:
            if isinstance(stop.code, str):
                print(stop.code)
                return 1
            return stop.code or 0
    raise AssertionError(f"{module} is no command.")


def _patch(diff):
    """Applies a diff without line numbers. Each hunk must fit in exactly one place."""
    header, _, hunks = diff.partition("\n")
    path = Path(header.removeprefix("+++ "))
    for hunk in hunks.split("@@\n"):
        lines, source = hunk.splitlines(keepends=True), path.read_text("utf-8")
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert source.count(old) == 1, f"{path} must have these lines once:\n{old}"
        path.write_text(source.replace(old, new), "utf-8")
