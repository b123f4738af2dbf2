"""Which experiment to run, and where its files are."""

import dataclasses
from typing import Literal

from tfseqrec.data.settings import ReadSettings
from tfseqrec.settings import Settings, setting
from tfseqrec.workflow.settings import FIT_SETTINGS


@dataclasses.dataclass(frozen=True)
class ExperimentSettings(Settings):
    experiment: (
        Literal["depth", "encoders", "width", "kernels", "relavar", "catalogues", "ranker", "speed"]
        | None
    ) = setting(None, "What to measure.")
    sweep: tuple[int, ...] = setting(
        (), "Lengths, widths or sizes to try in place of the experiment's own.", 1
    )
    events: str | None = setting(None, "A log to use in place of the experiment's own.")
    items: str | None = setting(None, "The table of items that goes with --events.")
    test_events: str | None = setting(None, "The test events that go with --events.")
    data_dir: str = setting("../shared/data", "Folder of the public data sets.")
    pipelines_dir: str = setting("pipelines", "Folder of the papers' flagfiles.")
    out_dir: str = setting("runs/experiments", "Folder for tables, plots and finished cells.")


SETTINGS = (ExperimentSettings, ReadSettings, *FIT_SETTINGS)
