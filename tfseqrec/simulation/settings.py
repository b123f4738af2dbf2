"""The size and the habits of a simulated shop."""

import dataclasses

from tfseqrec.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class SimulationSettings(Settings):
    """The same settings always give the same files."""

    out_dir: str | None = setting(None, "Folder for events.csv, items.csv and SIMULATED.txt.")
    events: int = setting(100_000, "Rows of events.csv.", low=1)
    items: int = setting(2_000, "Rows of items.csv.", low=2, high=10_000_000)
    users: int | None = setting(
        None, "Registered users. By default one for 50 events, up to 2 million.", 1, 50_000_000
    )
    days: int = setting(90, "Days that the log covers.", low=1, high=36_500)
    order_taste: float = setting(
        0.3, "How strongly users go for the brands and sizes of their past orders.", low=0, high=1
    )
    anonymous_share: float = setting(0.1, "Share of sessions without a user.", low=0, high=1)
    seed: int = setting(0, "Seed of the random numbers.", low=0)
