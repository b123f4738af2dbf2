"""A run's steps as they go: their seconds, their progress, and checkpoints to resume from."""

import contextlib
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfseqrec.errors import RunError
from tfseqrec.evaluation.board import Board
from tfseqrec.progress import Progress
from tfseqrec.workflow import runs
from tfseqrec.workflow.archives import read_archive, write_archive

# The next checkpoint waits this many times as long as the last took, and at least these seconds.
_WORK_PER_WRITING, _LEAST_INTERVAL = 60, 5.0

Record = dict[str, Any]


class Journal:
    """With no `run_dir` it keeps nothing.

    Attributes:
        seconds: By step. A resumed step counts the time up to its checkpoint too.
        run_id: Random, and the same after a resumption.
    """

    def __init__(self, run_dir: Path | None = None, quiet: bool = True) -> None:
        self.run_dir, self._quiet = run_dir, quiet
        self._board: Board | None = None
        self.seconds: dict[str, float] = {}
        self._due = 0.0
        self._started = time.perf_counter()
        self.run_id: str = self.once("run", lambda: {"id": uuid.uuid4().hex})["id"]
        self.seconds.clear()

    @contextlib.contextmanager
    def timed(self, name: str) -> Iterator[None]:
        self._started = time.perf_counter()
        yield
        seconds = self.seconds.get(name, 0) + time.perf_counter() - self._started
        self.seconds[name] = round(seconds, 2)

    def once(self, name: str, work: Callable[[], Record]) -> Record:
        """What `work` gives, or gave before the run was interrupted."""
        with self.timed(name):
            if (record := self.kept(name)) is None:
                self.keep(name, record := work())
        return record

    def kept(self, name: str) -> Record | None:
        """The step's last checkpoint. A damaged one is as none: the step is done again."""
        if self.run_dir is None:
            return None
        try:
            checkpoint = read_archive(self._path(name))
        except RunError:
            return None
        self._started -= checkpoint["seconds"]
        return checkpoint["record"]

    def keep(self, name: str, record: Record) -> None:
        if self.run_dir is not None:
            seconds = time.perf_counter() - self._started
            write_archive(self._path(name), {"seconds": seconds, "record": record})

    def keep_if_due(self, name: str, record: Callable[[], Record]) -> None:
        if self.run_dir is not None and (start := time.perf_counter()) >= self._due:
            self.keep(name, record())
            now = time.perf_counter()
            self._due = now + max(_LEAST_INTERVAL, _WORK_PER_WRITING * (now - start))

    def progress(self, name: str) -> Progress:
        label = name.replace("retrieval", "tower").replace("_", " ")

        def record(epoch: int, figures: dict[str, float]) -> None:
            self.show(lambda board: board.scalars(name, epoch, figures))

        return Progress(label, self._quiet, record)

    def show(self, draw: Callable[[Board], None]) -> None:
        """Lets `draw` write to the run's TensorBoard, if there is one."""
        if self.run_dir is None:
            return
        folder = self.run_dir / runs.BOARD
        try:
            with runs.writing_to(folder):
                self._board = self._board or Board(folder)
                draw(self._board)
        except tf.errors.OpError:
            raise runs.cannot_write(folder, "the disk may be full") from None

    def close(self) -> None:
        if self._board:
            # After a full disk, closing fails for the reason that is already being reported.
            with contextlib.suppress(tf.errors.OpError):
                self._board.close()

    def _path(self, name: str) -> Path:
        assert self.run_dir is not None
        return self.run_dir / runs.CHECKPOINTS / f"{name}.npz"
