"""Recommends for one history, or for every user of a log, from an export or a running server.

python -m tfseqrec.recommend --history=item-1,item-2
python -m tfseqrec.recommend --events=events.csv --output=recommendations.parquet
"""

import dataclasses
import json
import time
from pathlib import Path
from typing import Any, Literal

from tfseqrec import cli
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import SettingsError
from tfseqrec.servable.calls import MAX_K, Caller, Recommendations
from tfseqrec.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class RecommendSettings(Settings):
    history: tuple[str, ...] | None = setting(None, "Item ids, oldest first.")
    orders: tuple[str, ...] | None = setting(None, "Past orders that go with --history.")
    items: str | None = setting(None, "An items file, to print names beside the ids.")
    json: bool = setting(False, "Print the answer to --history as JSON.")
    events: str | None = setting(None, "A log, to recommend for each of its users.")
    output: str | None = setting(None, "The new .parquet or .csv file for those.")

    export_dir: str | None = setting(None, "An export, or its parent. Default: saved_models.")
    server: str | None = setting(None, "host:port of a gRPC server to ask in its place.")
    model_name: str = setting("default", "The model's name on that server.")

    k: int = setting(20, "How many items.", 1, MAX_K)
    seen: Literal["allow", "exclude"] | None = setting(
        None, "Whether a history's own items may come back. Default: as in training."
    )
    options: tuple[str, ...] = setting(
        (), "Further options, such as deny=ID, brand=NAME, price<=30 and max_per_category=2."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("events", "output", "export_dir", "server"):
            if getattr(self, name) == "":
                raise SettingsError(f"--{name} is empty; give it a value or leave it out.")
        if (self.history is None) == (self.events is None):
            raise SettingsError("Give either --history=ID,ID or --events with --output.")
        if (self.events is None) != (self.output is None):
            raise SettingsError("--events and --output go together; give both or neither.")
        if self.events and (self.orders or self.items or self.json):
            raise SettingsError("--orders, --items and --json go with --history, not --events.")
        if self.server and self.export_dir:
            raise SettingsError("--server contradicts --export_dir; drop one.")


def main(given: dict[str, Any]) -> None:
    own, reading = RecommendSettings.picked_from(given), ReadSettings.picked_from(given)
    options: dict[str, Any] = {"k": own.k, "seen": own.seen, "terms": own.options}
    if own.events and own.output:
        from tfseqrec.data.reading import read_log
        from tfseqrec.data.summary import what_was_read
        from tfseqrec.workflow.batch import check_output, recommend_for_log

        check_output(Path(own.output))
        model = _model(own)
        log, start = read_log(own.events, None, reading, like=model), time.perf_counter()
        print(what_was_read(log), flush=True)
        users = recommend_for_log(model, log, own.output, **options)
        rate = users / (time.perf_counter() - start)
        print(f"Wrote lists for {users:,} users to {own.output} ({rate:,.0f} a second).")
        return
    names = _names_in(own.items, reading) if own.items else {}
    answer = _model(own).recommend(own.history or [], orders=own.orders, **options)
    print(json.dumps(vars(answer)) if own.json else _as_table(answer, names))


def _names_in(items: str, reading: ReadSettings) -> dict[str, str]:
    from tfseqrec.data.items import read_catalogue

    catalogue = read_catalogue(items, reading)
    if catalogue.names is None:
        return {}
    return dict(zip(catalogue.item_ids, catalogue.names, strict=True))


def _model(own: RecommendSettings) -> Caller:
    if own.server:
        from tfseqrec.client import Client

        return Client(own.server, own.model_name)
    from tfseqrec.workflow.models import Export

    return Export(own.export_dir or "saved_models")


def _as_table(answer: Recommendations, names: dict[str, str]) -> str:
    width = max(map(len, answer.item_ids), default=0)
    lines = [
        f"{rank:>3}  {item:<{width}}  {score:7.3f}  {names.get(item, '')}".rstrip()
        for rank, (item, score) in enumerate(zip(answer.item_ids, answer.scores, strict=True), 1)
    ]
    if answer.source == "popular":
        lines.insert(0, "The model knows no item of this history; these are popular lately.")
    return "\n".join(lines) or "No item is eligible."


if __name__ == "__main__":
    cli.run(main, RecommendSettings, ReadSettings)
