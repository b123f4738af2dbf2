"""Small logs and models for tests."""

import contextlib
import dataclasses
import resource
from unittest import mock

import numpy as np
import pandas as pd

import tfseqrec
from tfseqrec.baselines.simple import item_counts
from tfseqrec.data.packing import Steps
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.servable.signatures import Signatures
from tfseqrec.workflow import runs, saved
from tfseqrec.workflow.lessons import lesson_from
from tfseqrec.workflow.models import Model
from tfseqrec.workflow.ranking import RankerVerdict
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage


def all_scores(retriever, views):
    items = np.arange(retriever.item_count, dtype=np.int32)
    return retriever.catalogue_scores(retriever.taste(views), views, items).numpy()


def frame_of(sequences, prefix="s"):
    rows = [(f"{prefix}{n}", str(item)) for n, items in enumerate(sequences) for item in items]
    return pd.DataFrame(rows, columns=["session_id", "item_id"])


def log_of(sequences, items=None, prefix="s"):
    return tfseqrec.load(frame_of(sequences, prefix), items)


def typed_log(*sequences):
    """Each sequence is a string of one-letter items, in which capitals are orders."""
    rows = [
        (f"u{n}", letter.lower(), "purchase" if letter.isupper() else "view")
        for n, letters in enumerate(sequences)
        for letter in letters
    ]
    return tfseqrec.load(pd.DataFrame(rows, columns=["user_id", "item_id", "event_type"]))


def basket_log(*sequences, gap="1h"):
    """As `typed_log`, with a space between baskets."""
    rows = [
        (f"u{n}", letter.lower(), "purchase" if letter.isupper() else "view", pd.Timedelta(gap) * t)
        for n, baskets in enumerate(sequences)
        for t, letters in enumerate(baskets.split())
        for letter in letters
    ]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "event_type", "time"])
    return tfseqrec.load(frame.assign(time=frame["time"] + pd.Timestamp("2024-01-01")))


def random_tower(log, **settings):
    """Untrained, with every weight moved off zero so that none can hide a fault."""
    tower = Tower(item_counts(log), TowerSettings(**settings).filled_in(Steps.of(log)))
    rng = np.random.default_rng(1)
    for weight in tower.network.weights:
        weight.assign_add(rng.normal(0, 0.05, weight.shape).astype(np.float32))
    return tower


def untrained_model(log, index="exact", **settings):
    stage = Stage(log, random_tower(log, **settings))
    scorer = stage.scorer(stage.index(IndexSettings(index), True))
    return Model(stage, scorer, {"settings": {}})


def padded(histories):
    width = max(map(len, histories))
    rows = [[item.encode() for item in row] + [b""] * (width - len(row)) for row in histories]
    return np.array(rows, object).reshape(len(histories), width)


def texts(rows):
    return [[text.decode() for text in row if text] for row in rows]


@contextlib.contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextlib.contextmanager
def only_signatures(*names):
    """For tests that are not about the export: saving all nine takes most of a small run."""
    every = Signatures.functions

    def some(self):
        return {name: function for name, function in every(self).items() if name in names}

    with mock.patch.object(Signatures, "functions", some):
        yield


def untrained_run(folder, log, **given):
    """Saves a run with no ranker, and gives its stage."""
    settings = FitSettings.of(given)
    tower = dataclasses.replace(lesson_from(log, settings).filled_in(), seed=1)
    lesson = lesson_from(log, dataclasses.replace(settings, tower=tower))
    stage = lesson.stage(lesson.new_tower())
    # With another seed on record, a weight that is not restored differs.
    other = dataclasses.replace(settings, tower=dataclasses.replace(tower, seed=2))
    saved.save(folder, stage, RankerVerdict.left_out(""), other)
    runs.finish(folder, {})
    return stage
