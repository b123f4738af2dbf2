"""Choosing the next trial, and giving it up early, with Optuna."""

from collections.abc import Sequence

import numpy as np
import optuna
from optuna.trial import TrialState

from tfseqrec.tuning.space import Space
from tfseqrec.tuning.trials import Trial

# TPE draws at random for this many trials, and none is pruned before this many have finished.
_RANDOM_TRIALS, _TRIALS_BEFORE_PRUNING = 6, 3
# The first epochs favour high learning rates, whatever the outcome.
_EPOCHS_BEFORE_PRUNING = 3
_STATES = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED}


def next_trial(space: Space, earlier: Sequence[Trial], sampler: str, seed: int) -> optuna.Trial:
    """It follows from the arguments alone, so a resumed search goes on as if it never stopped."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    seed = int(np.random.SeedSequence([seed, len(earlier)]).generate_state(1)[0])
    if sampler == "random":
        helpers = optuna.samplers.RandomSampler(seed), optuna.pruners.NopPruner()
    else:
        helpers = (  # type: ignore[assignment]
            optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
            optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, _EPOCHS_BEFORE_PRUNING),
        )
    study = optuna.create_study(sampler=helpers[0], pruner=helpers[1], direction="maximize")
    study.add_trials(
        optuna.trial.create_trial(
            state=_STATES[trial.state],
            value=trial.scores[-1],
            params=trial.drawn,
            distributions={name: space.distributions[name] for name in trial.drawn},
            intermediate_values=dict(enumerate(trial.scores, 1)),
        )
        for trial in earlier
        if trial.state in _STATES
    )
    return study.ask(space.distributions if earlier else {})
