"""Runs one experiment of the papers, and writes its table and its plot.

python -m tfseqrec.experiments --experiment=encoders

The settings of tfseqrec.train hold in every cell. Finished cells are not measured again.
"""

from typing import Any

from tfseqrec import cli
from tfseqrec.cluster import note_unused_cluster
from tfseqrec.experiments.settings import SETTINGS


def main(given: dict[str, Any]) -> None:
    from tfseqrec.experiments.running import run_experiment

    note_unused_cluster("experiments")
    table, plot = run_experiment(**given)
    print(f"{table.read_text()}\nTable: {table}\nPlot: {plot}")


if __name__ == "__main__":
    cli.run(main, *SETTINGS)
