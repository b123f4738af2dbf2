"""Trains on a simulated shop, serves the model, and prints recommendations fetched over gRPC."""

import contextlib
import dataclasses
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfseqrec import cli, train
from tfseqrec.errors import ServerError
from tfseqrec.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class DemoSettings(Settings):
    out_dir: str = setting("runs", "Gets a new folder with the simulated shop and its model.")


def main(given: dict[str, Any]) -> None:
    from tfseqrec.data.reading import read_log
    from tfseqrec.simulation.shop import simulate_shop

    parent = Path(DemoSettings(**given).out_dir)
    parent.mkdir(parents=True, exist_ok=True)
    folder = parent / Path(tempfile.mkdtemp(prefix="demo-", dir=parent)).name
    events, items = simulate_shop(folder / "simulated", events=30_000, items=800)
    print(f"Simulated a shop in {events.parent}.")
    files = {"events": events, "items": items, "run_dir": folder / "run"}
    train.main(files | {"export_dir": folder / "model"})

    from tfseqrec.client import Client

    log = read_log(events, items)
    assert log.items is not None and log.items.names is not None
    names = dict(zip(log.items.item_ids, log.items.names, strict=True))
    with serving(folder / "model") as address, Client(address) as client:
        print(f"\nServing gRPC on {address}. Some simulated shoppers:")
        for shopper in range(3):
            views = log.item[(log.sequence == shopper) & ~log.is_order]
            history = list(dict.fromkeys(log.item_ids[views]))[-3:]
            print("\nAfter " + "; ".join(names[item] for item in history))
            answer = client.recommend(history, k=5, seen="exclude")
            for rank, item in enumerate(answer.item_ids, 1):
                print(f"  {rank}. {names[item]} ({item})")
    print("\nStopped the server. To start it again:")
    flags = [f"--model_base_path={folder / 'model'}", "--rest_api_port=8501"]
    print(" ", shlex.join([sys.executable, "-m", "tfseqrec.serve", *flags]))


@contextlib.contextmanager
def serving(export_dir: Path) -> Iterator[str]:
    """Runs `tfseqrec.serve` on a free port, and gives its address."""
    flags = [f"--model_base_path={export_dir}", "--port=0"]
    command = [sys.executable, "-m", "tfseqrec.serve", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=sys.stderr, text=True) as server:
        try:
            assert server.stdout is not None
            if not (ready := server.stdout.readline()):
                raise ServerError("The server did not start; its own message is above.")
            yield ready.split()[-1]
        finally:
            server.terminate()


if __name__ == "__main__":
    cli.run(main, DemoSettings)
