"""Scores an export on a log.

python -m tfseqrec.evaluate --export_dir=saved_models --events=next_week.csv
"""

import dataclasses
import json
from typing import Any

from tfseqrec import cli
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import SettingsError
from tfseqrec.evaluation.settings import ScoreSettings
from tfseqrec.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class EvaluateFiles(Settings):
    export_dir: str = setting("saved_models", "An export, or its parent for the newest version.")
    events: str | None = setting(None, "The log to score on. Use events newer than the export.")
    test_events: str | None = setting(
        None, "Events to score instead, which continue the histories in --events."
    )
    json: bool = setting(False, "Print JSON in place of the table.")


def main(given: dict[str, Any]) -> None:
    files, reading = EvaluateFiles.picked_from(given), ReadSettings.picked_from(given)
    settings = ScoreSettings.picked_from(given)
    if not files.events:
        raise SettingsError("--events is missing; name the log to score on.")

    from tfseqrec.data.reading import read_log
    from tfseqrec.data.summary import what_was_read
    from tfseqrec.evaluation.report import scores_as_text
    from tfseqrec.workflow.models import Export
    from tfseqrec.workflow.scoring import score

    model = Export(files.export_dir)
    log = read_log(files.events, None, reading, like=model)
    if not files.json:
        print(what_was_read(log), flush=True)
    test = read_log(files.test_events, None, reading, like=model) if files.test_events else None
    scores = {"export": str(model.path), **score(model, log, test, **vars(settings))}
    print(json.dumps(scores, indent=2) if files.json else scores_as_text(scores))


if __name__ == "__main__":
    cli.run(main, EvaluateFiles, ScoreSettings, ReadSettings)
