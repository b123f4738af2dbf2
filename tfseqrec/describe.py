"""Shows what was understood of a log, without training."""

import dataclasses
import json
from typing import Any

from tfseqrec import cli
from tfseqrec.data.cases import Cases
from tfseqrec.data.log import EventLog
from tfseqrec.data.packing import Steps
from tfseqrec.data.reading import read_log
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.splits import Part, SplitSettings, split_log
from tfseqrec.data.summary import as_text, summarise
from tfseqrec.errors import SettingsError
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.settings import Settings, flag_text, setting


@dataclasses.dataclass(frozen=True)
class DescribeSettings(Settings):
    """What to describe, and for whom."""

    events: str | None = setting(None, "The log to describe: a file, a folder or a pattern.")
    items: str | None = setting(None, "An items file to check against the log.")
    json: bool = setting(False, "Print JSON in place of text.")


def plan_for(log: EventLog, settings: SplitSettings) -> dict[str, Any]:
    """The size of each part, and the tower's settings that follow from the first, if any."""
    split = split_log(log, settings)
    parts = {}
    for part in Part:
        events = split.part == part.value
        cases = Cases.among(log, events, settings.goal)
        parts[part.name.lower()] = {"events": int(events.sum()), "cases": len(cases)}
    steps = Steps.of(split.through(Part.TRAINING), settings.goal)
    if not len(steps):
        return {"split": parts, "settings": None}
    default = TowerSettings()
    filled = vars(default.filled_in(steps))
    decided = {name: value for name, value in filled.items() if value != getattr(default, name)}
    return {"split": parts, "settings": decided}


def _plan_lines(plan: dict[str, Any]) -> dict[str, str]:
    parts = plan["split"].items()
    sizes = (f"{name} {own['events']:,} events, {own['cases']:,} cases" for name, own in parts)
    flags = (f"--{name}={flag_text(value)}" for name, value in (plan["settings"] or {}).items())
    empty = " or ".join(name for name, own in parts if not own["cases"])
    return {
        "Split": "; ".join(sizes),
        "Settings": f"none; too short to train, with no {empty} case" if empty else " ".join(flags),
    }


def main(given: dict[str, Any]) -> None:
    settings, splitting = DescribeSettings.picked_from(given), SplitSettings.picked_from(given)
    if not settings.events:
        raise SettingsError("--events is missing; name the log to describe.")
    log = read_log(settings.events, settings.items or None, ReadSettings.picked_from(given))
    summary, plan = summarise(log), plan_for(log, splitting)
    if settings.json:
        print(json.dumps(summary | plan, indent=2))
    else:
        print(as_text(summary, _plan_lines(plan)))


if __name__ == "__main__":
    cli.run(main, DescribeSettings, ReadSettings, SplitSettings)
