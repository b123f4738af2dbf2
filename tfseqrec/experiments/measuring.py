"""Training the model of one cell, and measuring it."""

import dataclasses
import time

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import Cases
from tfseqrec.data.clusters import Clusters
from tfseqrec.data.splits import Part, Split
from tfseqrec.errors import DataError, SettingsError
from tfseqrec.evaluation.ranks import tower_ranks
from tfseqrec.experiments.cells import Cell, Measured
from tfseqrec.experiments.declarations import TIMES
from tfseqrec.progress import Progress
from tfseqrec.retrieval.training import fit_tower
from tfseqrec.workflow.fitting import Fit
from tfseqrec.workflow.journal import Journal
from tfseqrec.workflow.lessons import lesson_from
from tfseqrec.workflow.testing import ranks_by_stage

_BATCH, _TIMINGS = 256, 8


def accuracy(split: Split, cell: Cell, test_is_given: bool) -> Measured:
    """`[cases]` arrays, from the model that `tfseqrec.train` would test."""
    if cell.target_clusters:
        split = Split(Clusters.of(split.log, cell.target_clusters).as_items(), split.part)
    stage, verdict, cases = Fit(split, cell.settings, test_is_given).until_test(Journal())
    if second := verdict.second_stage(stage):
        index = stage.index(cell.settings.index, for_export=False)
        scorer = stage.scorer(index, second)
        of_tower, final, _ = ranks_by_stage(stage, scorer, cases)
    elif cell.settings.ranker.force_ranker:
        raise DataError(f"There is no ranker to measure: {verdict.report['reason']}; see --events.")
    else:
        of_tower = final = tower_ranks(stage.retriever, stage.log.item_ids)(cases)
    return {"ranks": final, "tower_ranks": of_tower, "sequence": cases.sequence, "at": cases.at}


def speed(split: Split, cell: Cell, test_is_given: bool) -> Measured:
    """Milliseconds of this process's CPU time, over all its threads, once compiled.

    A prediction is the tower's query for one history. The search after it is the same for all.
    """
    if (cell.settings.tower.epochs or 0) < 3:
        raise SettingsError(
            "Timing leaves out the first epoch, and needs two more; raise --epochs."
        )
    log = split.through(Part.VALIDATION)
    tower = lesson_from(log, cell.settings).filled_in()
    lesson = lesson_from(log, dataclasses.replace(cell.settings, tower=tower))
    ends: list[float] = []
    clock = Progress("", True, lambda *_: ends.append(time.process_time()))
    fit_tower(trained := lesson.new_tower(), lesson.steps, clock)
    stage = lesson.stage(trained)

    cases = Cases.among(log, np.ones(len(log), bool), "view").sample(_BATCH, tower.seed)
    views = next(cases.batches(log.item_ids, _BATCH, tower.max_length)).views
    rows = tf.TensorSpec([None, None], tf.int32)
    query = tf.function(lambda views: stage.retriever.taste(views).vector, [rows], autograph=False)

    def each_history(views: tf.Tensor, calls: int) -> np.ndarray:
        marks = []
        for _ in range(_TIMINGS + 1):
            for _ in range(calls):
                query(views)
            marks.append(time.process_time())
        return 1e3 * np.diff(marks) / calls / len(views)

    training = 1e6 * np.diff(ends) / len(lesson.steps)
    times = training, each_history(tf.constant(views[:1]), 50), each_history(tf.constant(views), 3)
    return dict(zip(TIMES, times, strict=True))
