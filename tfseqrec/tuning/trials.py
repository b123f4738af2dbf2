"""The record of a search. It is all that resuming needs."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from tfseqrec.errors import SettingsError
from tfseqrec.files import write_whole

FORMAT_VERSION = 1
_FILE = "trials.json"


@dataclasses.dataclass
class Trial:
    """One try. The first of a search draws nothing, and so measures the settings as given.

    Attributes:
        drawn: What the sampler chose.
        shown: The value that each searched setting had, as in a flag.
        scores: The objective on validation, after each epoch of a tower or all those of a ranker.
        reason: Why it failed.
    """

    drawn: dict[str, Any]
    shown: dict[str, Any] = dataclasses.field(default_factory=dict)
    scores: list[float] = dataclasses.field(default_factory=list)
    state: Literal["finished", "pruned", "failed", "out of time"] = "finished"
    reason: str = ""
    seconds: float = 0.0


def winner(trials: Sequence[Trial]) -> int | None:
    """The number of the best finished trial; of equals, the first."""
    finished = [number for number, trial in enumerate(trials) if trial.state == "finished"]
    return max(finished, key=lambda number: trials[number].scores[-1], default=None)


def read_trials(folder: Path) -> list[Trial]:
    if not (path := folder / _FILE).exists():
        return []
    try:
        record = json.loads(path.read_text())
        if record["format_version"] == FORMAT_VERSION:
            return [Trial(**trial) for trial in record["trials"]]
    except (ValueError, KeyError, TypeError):
        pass
    raise SettingsError(f"{path} is damaged or from another version; choose a new --run_dir.")


def write_trials(folder: Path, trials: Sequence[Trial]) -> None:
    record = {"format_version": FORMAT_VERSION, "trials": list(map(dataclasses.asdict, trials))}
    write_whole(folder / _FILE, json.dumps(record, indent=2) + "\n")
