"""Shows what was understood of a log, without training."""

import dataclasses
import json
from typing import Any

from tfseqrec import cli
from tfseqrec.data.settings import ReadSettings, SplitSettings
from tfseqrec.errors import SettingsError
from tfseqrec.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class DescribeSettings(Settings):
    """What to describe, and for whom."""

    events: str | None = setting(None, "The log to describe: a file, a folder or a pattern.")
    items: str | None = setting(None, "An items file to check against the log.")
    json: bool = setting(False, "Print JSON in place of text.")


def main(given: dict[str, Any]) -> None:
    settings, splitting = DescribeSettings.picked_from(given), SplitSettings.picked_from(given)
    if not settings.events:
        raise SettingsError("--events is missing; name the log to describe.")

    from tfseqrec.data.reading import read_log
    from tfseqrec.data.summary import as_text, summarise
    from tfseqrec.workflow.preview import plan_for, plan_lines

    log = read_log(settings.events, settings.items or None, ReadSettings.picked_from(given))
    summary, plan = summarise(log), plan_for(log, splitting)
    if settings.json:
        print(json.dumps(summary | plan, indent=2))
    else:
        print(as_text(summary, plan_lines(plan)))


if __name__ == "__main__":
    cli.run(main, DescribeSettings, ReadSettings, SplitSettings)
