"""Searches for settings on validation data, writes the best as a flagfile, and refits.

python -m tfseqrec.tune --events=events.csv --run_dir=runs/search --minutes=10
"""

from typing import Any

from tfseqrec import cli, train
from tfseqrec.cluster import note_unused_cluster
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import SettingsError
from tfseqrec.tuning.settings import TuneSettings

SETTINGS = (TuneSettings, *train.SETTINGS)


def main(given: dict[str, Any]) -> None:
    files, own = train.TrainFiles.picked_from(given), TuneSettings.picked_from(given)
    about_files = {*vars(files), *vars(ReadSettings.picked_from(given))}
    if files.warm_start:
        raise SettingsError("A search trains every tower afresh; drop --warm_start.")
    note_unused_cluster("tune")
    log, test = train.read_logs(given)

    from tfseqrec.evaluation.report import summary
    from tfseqrec.workflow.tuning import described, tune

    tuned = tune(
        log,
        test,
        run_dir=files.run_folder(),
        export_dir=files.export_dir if own.refit else given.get("export_dir"),
        data_flags={name: given[name] for name in given if name in about_files - {"run_dir"}},
        **{name: given[name] for name in given if name not in about_files},
    )
    print(f"Validation {own.objective}, in {len(tuned.trials)} trials:")
    print(f"As given, trial 0: {described(tuned.trials[0])}")
    print(f"Best, trial {tuned.winner}: {described(tuned.trials[tuned.winner])}")
    print(f"Flagfile: {tuned.flagfile}\nTrials and TensorBoard: {tuned.flagfile.parent}")
    if tuned.metrics:
        print(summary(tuned.metrics))
        print(f"The refit's run and report: {tuned.refit_dir}")
        if "export" in tuned.metrics:
            train.announce(tuned.metrics, tuned.refit_dir, files.export_dir)


if __name__ == "__main__":
    cli.run(main, *SETTINGS)
