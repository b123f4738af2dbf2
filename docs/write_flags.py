"""Writes flags.md from the settings classes: python docs/write_flags.py"""

from pathlib import Path

from tfseqrec import export, train
from tfseqrec.data.settings import ReadSettings
from tfseqrec.describe import DescribeSettings
from tfseqrec.evaluate import EvaluateFiles
from tfseqrec.evaluation.settings import ScoreSettings
from tfseqrec.experiments.settings import ExperimentSettings
from tfseqrec.recommend import RecommendSettings
from tfseqrec.server.settings import ServerSettings
from tfseqrec.simulation.settings import SimulationSettings
from tfseqrec.tuning.settings import TuneSettings

PAGE = Path(__file__).with_name("flags.md")
INTRODUCTION = """# Flags

Every command takes `--flagfile=FILE` and `--help`; later flags override earlier ones. A list is
written `a,b,c`. `--tensorflow_logs` shows what TensorFlow logs. In Python, flags are keyword
arguments of the same names. `python docs/write_flags.py` writes this page.
"""
SECTIONS = {
    "train": [settings for settings in train.SETTINGS if settings is not ReadSettings],
    "Reading logs, in every command that takes --events": [ReadSettings],
    "recommend": [RecommendSettings],
    "evaluate": [EvaluateFiles, ScoreSettings],
    "export": list(export.SETTINGS),
    "tune, besides those of train": [TuneSettings],
    "experiments, besides the settings of train": [ExperimentSettings],
    "serve": [ServerSettings],
    "describe, besides the split flags of train": [DescribeSettings],
    "simulate": [SimulationSettings],
}


def row(field):
    default = ",".join(map(str, field.default or ())) if field.many else field.default
    default = "" if default in (None, "") else f"`{default}`"
    choices = f" Values: {', '.join(field.choices)}." if field.choices else ""
    meaning = (field.help + choices).replace("|", "\\|")
    return f"| `--{field.name}` | {default} | {meaning} |"


def page():
    lines = [INTRODUCTION]
    for title, classes in SECTIONS.items():
        lines += [f"## {title}", "", "| Flag | Default | Meaning |", "|---|---|---|"]
        lines += [*(row(field) for settings in classes for field in settings.declared()), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
