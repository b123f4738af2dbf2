"""How to read a log and an items file."""

import dataclasses
from typing import Literal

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
