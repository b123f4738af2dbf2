"""What a fit would make of a log, found out without training."""

from typing import Any

from tfseqrec.data.cases import Cases
from tfseqrec.data.log import EventLog
from tfseqrec.data.packing import Steps
from tfseqrec.data.settings import SplitSettings
from tfseqrec.data.splits import Part, split_log
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.settings import flag_text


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


def plan_lines(plan: dict[str, Any]) -> dict[str, str]:
    """The result of `plan_for` as labels and texts."""
    parts = plan["split"].items()
    sizes = (f"{name} {own['events']:,} events, {own['cases']:,} cases" for name, own in parts)
    flags = (f"--{name}={flag_text(value)}" for name, value in (plan["settings"] or {}).items())
    empty = " or ".join(name for name, own in parts if not own["cases"])
    return {
        "Split": "; ".join(sizes),
        "Settings": f"none; too short to train, with no {empty} case" if empty else " ".join(flags),
    }
