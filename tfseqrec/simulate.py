"""Writes the event log and the items file of a simulated shop."""

from typing import Any

from tfseqrec import cli
from tfseqrec.simulation.settings import SimulationSettings


def main(given: dict[str, Any]) -> None:
    settings = SimulationSettings(**given)

    from tfseqrec.simulation.shop import simulate_shop

    events, items = simulate_shop(**given)
    print(
        f"Wrote {settings.events:,} simulated events to {events} "
        f"and {settings.items:,} simulated items to {items}."
    )


if __name__ == "__main__":
    cli.run(main, SimulationSettings)
