"""Searching for settings on validation data, and refitting with the best."""

import contextlib
import dataclasses
import json
import shutil
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import optuna

from tfseqrec.data.log import EventLog
from tfseqrec.errors import SettingsError, TrainingError
from tfseqrec.evaluation.board import Board
from tfseqrec.files import write_whole
from tfseqrec.settings import flag_text, refuse_unknown
from tfseqrec.tuning.sampling import next_trial
from tfseqrec.tuning.settings import TuneSettings
from tfseqrec.tuning.space import Space
from tfseqrec.tuning.trials import Trial, read_trials, winner, write_trials
from tfseqrec.workflow import runs
from tfseqrec.workflow.api import check_writable, fit, planned
from tfseqrec.workflow.settings import FIT_SETTINGS, FitSettings
from tfseqrec.workflow.trials import Bench, OutOfTime


@dataclasses.dataclass(frozen=True)
class Tuned:
    """The outcome of a search.

    Attributes:
        trials: All of them, those of earlier runs included.
        winner: Which of them was best.
        settings: The given and the winning settings, as `fit` takes them.
        flagfile: The same, for `tfseqrec.train`.
        refit_dir: The run folder of the refit, if there is one.
        metrics: As in the refit's metrics.json, or None without a refit.
    """

    trials: list[Trial]
    winner: int
    settings: dict[str, Any]
    flagfile: Path
    refit_dir: Path
    metrics: dict[str, Any] | None


def tune(
    log: EventLog,
    test: EventLog | None = None,
    *,
    run_dir: str | Path,
    export_dir: str | Path | None = None,
    data_flags: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Tuned:
    """Searches, or resumes the search that `run_dir` holds. Only the refit sees test events.

    Args:
        log: From `load`.
        test: As for `fit`.
        run_dir: Gets the trials, TensorBoard's files, the flagfile and the refit's run.
        export_dir: Where to publish the refitted model, if anywhere.
        data_flags: The flags that read `log`, to put into the flagfile.
        quiet: Show no progress.
        **settings: The flags of `tfseqrec.tune`. Those of `tfseqrec.train` hold in every trial.
    """
    refuse_unknown(settings, TuneSettings, *FIT_SETTINGS)
    own, folder = TuneSettings.picked_from(settings), Path(run_dir).expanduser()
    fixed = {name: value for name, value in settings.items() if name not in vars(own)}
    given, split = planned(log, test, fixed)
    if export_dir is not None and not own.refit:
        raise SettingsError("--export_dir contradicts --norefit; drop one.")
    space = Space(own.search, own.stage, fixed)
    search = _Search(Bench(split, given, own.objective), space, own, fixed)
    plan = {
        "settings": given.flat(),
        "data": split.fingerprint(),
        "search": [own.stage, own.sampler, own.objective, own.search, *space.distributions],
    }
    with runs.claimed(folder, plan):
        # The search shows its earlier trials again.
        shutil.rmtree(folder / runs.BOARD, ignore_errors=True)
        if export_dir is not None:
            check_writable(Path(export_dir).expanduser())
        trials = search.run(folder, quiet)
        if (best := winner(trials)) is None:
            cause = trials[-1].reason or "raise --minutes and run again."
            raise TrainingError(f"No trial finished; {cause}")
        chosen = fixed | space.settings(trials[best].drawn)
        note = f"# Trial {best}: validation {own.objective} {trials[best].scores[-1]:.4f}.\n"
        flags = {**(data_flags or {}), **chosen}
        # It would turn off the gate for every later run of the flagfile.
        flags.pop("force_publish", None)
        lines = "".join(f"--{name}={flag_text(value)}\n" for name, value in flags.items())
        write_whole(folder / "best.flags", note + lines)

        refit, metrics = folder / f"refit-{best}", None
        if own.refit:
            if not (refit / runs.METRICS).exists():
                fit(log, test, run_dir=refit, export_dir=export_dir, quiet=quiet, **chosen)
            metrics = json.loads((refit / runs.METRICS).read_text())
    return Tuned(trials, best, chosen, folder / "best.flags", refit, metrics)


@dataclasses.dataclass(frozen=True)
class _Search:
    bench: Bench
    space: Space
    settings: TuneSettings
    fixed: dict[str, Any]

    def run(self, folder: Path, quiet: bool) -> list[Trial]:
        trials, budget = read_trials(folder), 60 * self.settings.minutes
        # A trial that the budget cut short starts again if the budget has grown.
        if trials and trials[-1].state == "out of time" and _spent(trials) < budget:
            trials.pop()
        for number, trial in enumerate(trials):
            self._show(folder, number, trial)
        while len(trials) < self.settings.trials and _spent(trials) < budget:
            trial = self._tried(trials, budget - _spent(trials))
            trials.append(trial)
            write_trials(folder, trials)
            self._show(folder, len(trials) - 1, trial)
            if not quiet:
                print(f"Trial {len(trials) - 1}: {described(trial)}", file=sys.stderr)
        return trials

    def _tried(self, earlier: list[Trial], seconds: float) -> Trial:
        start, seed = time.monotonic(), FitSettings.of(self.fixed).tower.seed
        asked = next_trial(self.space, earlier, self.settings.sampler, seed)
        for same in earlier:
            if same.drawn == asked.params:
                return dataclasses.replace(same, seconds=0.0)
        trial = Trial(asked.params)

        def report(score: float) -> None:
            trial.scores.append(score)
            asked.report(score, len(trial.scores))
            if asked.should_prune():
                raise optuna.TrialPruned

        try:
            settings = FitSettings.of(self.fixed | self.space.settings(trial.drawn))
            settings = self.bench.filled_in(settings)
            trial.shown = {name: settings.flat()[name] for name in self.space.distributions}
            train = self.bench.tower if self.settings.stage == "tower" else self.bench.ranker
            train(settings, report, start + seconds)
        except optuna.TrialPruned:
            trial.state = "pruned"
        except OutOfTime:
            trial.state = "out of time"
        except (SettingsError, TrainingError) as error:
            trial.state, trial.reason = "failed", str(error)
        trial.seconds = time.monotonic() - start
        return trial

    def _show(self, folder: Path, number: int, trial: Trial) -> None:
        with contextlib.closing(Board(folder / runs.BOARD / f"trial-{number}")) as board:
            board.hyperparameters(trial.shown | {"state": trial.state}, f"trial-{number}")
            for epoch, score in enumerate(trial.scores, 1):
                board.scalars("validation", epoch, {self.settings.objective: score})


def described(trial: Trial) -> str:
    score = f" at {trial.scores[-1]:.4f}" if trial.scores else ""
    values = " ".join(f"--{name}={flag_text(value)}" for name, value in trial.shown.items())
    return f"{trial.state}{score} in {trial.seconds:.0f} s: {values} {trial.reason}".strip()


def _spent(trials: list[Trial]) -> float:
    return sum(trial.seconds for trial in trials)
