"""Trains RecTools' SASRec for `against_peers.py`, in RecTools' own environment."""

import logging

import numpy as np
import pandas as pd
from peer_run import PeerRun
from pytorch_lightning import Trainer, seed_everything
from pytorch_lightning.callbacks import LambdaCallback
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def as_dataset(pairs):
    """`pairs` are (sequence, item) rows in time order."""
    events = pd.DataFrame(pairs, columns=[Columns.User, Columns.Item])
    times = pd.to_datetime(np.arange(len(events)), unit="s")
    return Dataset.construct(events.assign(**{Columns.Datetime: times, Columns.Weight: 1.0}))


def main():
    logging.disable(logging.WARNING)
    run = PeerRun()
    seed_everything(0)
    # Each case is a user of its own.
    users = np.arange(len(run.histories))
    cases = as_dataset([(user, item) for user in users for item in run.histories[user]])

    def recommend():
        # RecTools refuses to answer until `fit` has returned.
        model.is_fitted = True
        rows = model.recommend(
            users, cases, run.k, filter_viewed=run.excludes_seen, on_unsupported_targets="ignore"
        )
        model.lightning_model.train()
        lists = rows.groupby(Columns.User)[Columns.Item].agg(list).to_dict()
        return [lists.get(user, []) for user in users]

    def after_step(trainer, *_):
        epochs = trainer.global_step / trainer.num_training_batches
        trainer.should_stop = run.is_over_after_step(epochs, recommend)

    def trainer():
        clock = LambdaCallback(
            on_train_start=lambda *_: run.start_clock(), on_train_batch_end=after_step
        )
        return Trainer(
            max_epochs=-1,
            callbacks=[clock],
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )

    model = SASRecModel(get_trainer_func=trainer, **run.settings)
    model.fit(as_dataset(run.events.to_numpy()))


if __name__ == "__main__":
    main()
