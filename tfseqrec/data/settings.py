"""How to read a log and an items file, how to cut the log, and how to group its items."""

import dataclasses
from typing import Any, Literal

from tfseqrec.errors import SettingsError
from tfseqrec.settings import Settings, setting

_HOW = "A name, a position from 1, or none. Usual names are recognised."


@dataclasses.dataclass(frozen=True)
class ReadSettings(Settings):
    """What the files cannot say for themselves. Most logs need none of it."""

    user_column: str | None = setting(None, f"Column of user ids. {_HOW}")
    session_column: str | None = setting(
        None, f"Column of session ids; given without a user column, it makes the sequences. {_HOW}"
    )
    item_column: str | None = setting(None, "Column of item ids: a name or a position from 1.")
    time_column: str | None = setting(
        None, f"Column of times; without one, file order is time order. {_HOW}"
    )
    time_offset_column: str | None = setting(
        None, f"Column to add to a date: a time of day, or milliseconds into the session. {_HOW}"
    )
    event_column: str | None = setting(None, f"Column of event types. {_HOW}")
    quantity_column: str | None = setting(
        None, f"Column of quantities; rows with a negative one are dropped as returns. {_HOW}"
    )

    separator: str | None = setting(
        None, "Text between columns, if not a comma, semicolon, tab, |, :: or space."
    )
    header: Literal["auto", "yes", "no"] = setting("auto", "Whether the log has a header row.")
    encoding: str = setting("utf-8", "Encoding of text files, such as latin-1 or utf-16.")
    time_format: str | None = setting(
        None, "day_first, month_first, a strptime format, or an epoch unit: s, ms, us or ns."
    )
    decimal_mark: Literal["auto", "point", "comma"] = setting(
        "auto", "The decimal mark of numeric attributes, for values such as 1,234."
    )
    placeholder_ids: tuple[str, ...] | None = setting(
        None, "User and session ids that stand for nobody, in place of NA, null, guest and so on."
    )

    view_events: tuple[str, ...] = setting(
        (), "Event types that are views. By default all but orders, returns and cart removals."
    )
    order_events: tuple[str, ...] = setting(
        (), "Event types that are orders. By default purchase, order, transaction, buy and so on."
    )

    drop_repeats: Literal["none", "duplicates", "consecutive"] = setting(
        "duplicates",
        "Drop events with the same sequence, item, type and time of day as an earlier one; or "
        "also views of the item just viewed.",
    )
    session_gap_minutes: float | None = setting(
        None, "A longer pause starts a new sequence. Default: a user's history stays whole.", 0.1
    )
    bot_hourly_events: int = setting(
        1000, "Drop users and sessions with more events than this in an hour. 0 keeps them.", 0
    )
    bot_daily_events: int = setting(
        5000, "Drop users and sessions with more events than this in 24 hours. 0 keeps them.", 0
    )

    items_id_column: str | None = setting(
        None, "Column of ids in the items file: a name or a position from 1."
    )
    items_encoding: str | None = setting(None, "Encoding of the items file, if not --encoding.")
    items_name_column: str | None = setting(
        None, f"Column of display names in the items file. {_HOW}"
    )
    items_available_column: str | None = setting(
        None, f"Column of the items file that says which items are in stock or sold. {_HOW}"
    )
    item_attributes: tuple[str, ...] = setting(
        (),
        "Columns of the items file or the log that describe items, or none. By default all of "
        "the items file or, without one, the log's category, brand and price.",
    )
    numeric_attributes: tuple[str, ...] = setting((), "Attributes to read as numbers.")
    categorical_attributes: tuple[str, ...] = setting((), "Attributes to read as categories.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for encoding in (self.encoding, self.items_encoding or self.encoding):
            try:
                "a".encode(encoding)
            except LookupError:
                raise SettingsError(
                    f"There is no encoding {encoding!r}; give one such as utf-8, latin-1 or utf-16."
                ) from None
        for first, second in (
            ("view_events", "order_events"),
            ("numeric_attributes", "categorical_attributes"),
        ):
            taken = {name.lower() for name in getattr(self, first)}
            for name in getattr(self, second):
                if name.lower() in taken:
                    raise SettingsError(f"{name!r} is in both --{first} and --{second}; pick one.")


def _as_in_training(name: str) -> Any:
    (field,) = (field for field in ReadSettings.declared() if field.name == name)
    return setting(None, f"{field.help} Default: as in the run.")


@dataclasses.dataclass(frozen=True)
class TodaySettings(Settings):
    """The reading settings that bear on an items file and leave its attributes as they were."""

    separator: str | None = _as_in_training("separator")
    decimal_mark: Literal["auto", "point", "comma"] | None = _as_in_training("decimal_mark")
    items_id_column: str | None = _as_in_training("items_id_column")
    items_encoding: str | None = _as_in_training("items_encoding")
    items_name_column: str | None = _as_in_training("items_name_column")
    items_available_column: str | None = _as_in_training("items_available_column")


@dataclasses.dataclass(frozen=True)
class SplitSettings(Settings):
    split: Literal["time", "last_item"] = setting(
        "time", "Hold out the newest events of the log, or the newest event of each sequence."
    )
    test_share: float = setting(0.1, "Share of events that a time split tests on.", 0.001, 0.5)
    validation_share: float = setting(
        0.15, "Share of the remaining events that a time split validates on.", 0.001, 0.5
    )
    goal: Literal["view", "purchase"] = setting("view", "Predict the next view or the next order.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("test_share", "validation_share"):
            if self.split == "last_item" and getattr(self, name) != getattr(SplitSettings, name):
                raise SettingsError(f"--{name} contradicts --split=last_item; drop one.")


@dataclasses.dataclass(frozen=True)
class ClusterSettings(Settings):
    cluster_by: tuple[str, ...] = setting(
        (),
        "Categorical attributes. Items that agree on all of them share a vector, which suits "
        "one-of-a-kind stock. Answers are still items.",
    )
