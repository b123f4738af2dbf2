"""Publishes a finished run again, with today's catalogue and no training.

python -m tfseqrec.export --run_dir=runs/last --items=today.csv
"""

import dataclasses
from pathlib import Path
from typing import Any

from tfseqrec import cli
from tfseqrec.data.settings import TodaySettings
from tfseqrec.errors import SettingsError
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class ExportFiles(Settings):
    run_dir: str | None = setting(None, "The folder of a finished run.")
    items: str | None = setting(
        None, "Today's whole catalogue. Items that it lacks are withdrawn. Default: the run's."
    )
    export_dir: str = setting("saved_models", "Folder that gets the next version.")


SETTINGS = (ExportFiles, IndexSettings, TodaySettings)


def main(given: dict[str, Any]) -> None:
    files = ExportFiles.picked_from(given)
    if not files.run_dir:
        raise SettingsError("--run_dir is missing; name the run to export.")
    if files.items == "":
        raise SettingsError("--items is empty; name today's catalogue, or leave it out.")

    from tfseqrec.workflow import runs
    from tfseqrec.workflow.api import check_writable

    gate = runs.finished_metrics(Path(files.run_dir)).get("gate", {})
    check_writable(Path(files.export_dir))

    from tfseqrec.evaluation.report import index_line
    from tfseqrec.workflow.refresh import refresh

    others = {name: value for name, value in given.items() if name not in vars(files)}
    model = refresh(files.run_dir, files.items, **others)
    if gate.get("verdict") == "held_back":
        print(f"The gate held this run back ({gate['reason']}); publishing it as asked.")
    if changes := model.metrics.get("catalogue"):
        print(
            "Catalogue: {available:,} items available; {joined:,} joined, {back_in_stock:,} back "
            "in stock, {withdrawn:,} withdrawn, {could_not_join:,} could not join".format(**changes)
            + (f" ({changes['why_not']})." if changes["could_not_join"] else ".")
        )
    print(index_line(model.metrics["index"]), flush=True)
    print(f"Published: {model.export(files.export_dir)}")


if __name__ == "__main__":
    cli.run(main, *SETTINGS)
