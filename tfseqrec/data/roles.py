"""Which column of a log plays which role."""

from collections.abc import Collection

from tfseqrec.data import names
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.tables import Table
from tfseqrec.data.times import holds_bare_dates, holds_clock_times, holds_exact_times
from tfseqrec.errors import DataError, SettingsError

# Each role has the flag --ROLE_column.
_USUAL = {
    "user": names.USER,
    "session": names.SESSION,
    "item": names.ITEM,
    "time": names.TIME,
    "time_offset": names.TIME_OFFSET,
    "event": names.EVENT,
    "quantity": names.QUANTITY,
}
_SAMPLE_ROWS = 1000


def expected_names(settings: ReadSettings) -> set[str]:
    """Names that mark a row as the log's header."""
    given = [names.plain(name) for name in _given(settings).values() if name]
    usual = (name for role in ("user", "session", "item", "time") for name in _USUAL[role])
    # An event called "order" or "cart" must not turn its row into the header.
    ambiguous = {"order", "cart", "basket", "visit", "transaction", "none", ""}
    return {name for name in (*given, *usual) if not name.isdecimal()} - ambiguous


def choose_roles(table: Table, settings: ReadSettings) -> dict[str, int]:
    """The index of the column for each role that the log has."""
    given = _given(settings)
    roles: dict[str, int] = {}
    for role in sorted(_USUAL, key=lambda role: given[role] is None):
        taken = {index: other for other, index in roles.items()}
        reserved = {names.plain(table.names[index]) for index in taken}
        usual = [name for name in _USUAL[role] if name not in reserved]
        if role == "user" and given["session"] and "session" in roles:
            usual = []
        index = table.find(f"{role}_column", given[role], usual)
        if index in taken:
            raise SettingsError(
                f"--{taken[index]}_column and --{role}_column both name {table.names[index]!r}; "
                "give each its own column."
            )
        if index is not None:
            roles[role] = index

    if "item" not in roles:
        raise DataError(f"{table.listing()}; name the one with item ids with --item_column.")
    if "user" not in roles and "session" not in roles:
        raise DataError(
            f"{table.listing()}; name the one that groups events with --user_column or "
            "--session_column."
        )
    return roles


def settle_times(
    table: Table, roles: dict[str, int], attributes: Collection[int], settings: ReadSettings
) -> dict[str, int]:
    """Completes the time roles from a look at the values, so that no times go unused unasked."""
    roles = dict(roles)
    if "time" not in roles and "time_offset" in roles:
        if settings.time_column is None or settings.time_offset_column:
            _refuse_unnamed_times(table, roles["time_offset"])
        del roles["time_offset"]
    unused = [n for n in range(len(table.names)) if n not in (*roles.values(), *attributes)]
    if not unused or "time_offset" in roles or (settings.time_column and "time" not in roles):
        return roles

    head = table.read(range(len(table.names)), _SAMPLE_ROWS)
    sample = {index: column.values for index, column in head.items()}
    dates = [index for index in unused if holds_bare_dates(sample[index])]
    exact = [index for index in unused if holds_exact_times(sample[index])]
    if "time" not in roles:
        for index in exact + dates:
            _refuse_unnamed_times(table, index)
        return roles

    def usual(indices: list[int]) -> list[int]:
        return [index for index in indices if names.plain(table.names[index]) in names.TIME]

    time = sample[roles["time"]]
    if settings.time_offset_column is not None:
        return roles
    if holds_clock_times(time) and usual(dates):
        return roles | {"time": usual(dates)[0], "time_offset": roles["time"]}
    if holds_bare_dates(time):
        for index in usual(exact):
            if holds_clock_times(sample[index]):
                return roles | {"time_offset": index}
        if settings.time_column is None and usual(exact):
            return roles | {"time": usual(exact)[0]}
        if settings.time_column is None and exact:
            raise DataError(
                f"Column {table.names[roles['time']]!r} has only dates, and "
                f"{table.names[exact[0]]!r} seems to hold times; choose with --time_column, or add "
                "a time of day to the date with --time_offset_column."
            )
    return roles


def _refuse_unnamed_times(table: Table, index: int) -> None:
    name = table.headers[index] or index + 1
    raise DataError(
        f"Column {name!r} of {table.label} seems to hold times; give --time_column={name!r} to "
        "order events by it, or --time_column=none to keep the order of the file."
    )


def _given(settings: ReadSettings) -> dict[str, str | None]:
    return {role: getattr(settings, f"{role}_column") for role in _USUAL}
