"""Which column of a log plays which role."""

from tfseqrec.data import names
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.tables import Table
from tfseqrec.data.times import looks_like_times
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
    if "time" not in roles and "time_offset" in roles:
        if given["time"] is None or given["time_offset"]:
            _refuse_unnamed_times(table, roles["time_offset"])
        del roles["time_offset"]
    return roles


def check_no_times_are_ignored(table: Table, candidates: set[int]) -> None:
    """Stops if file order is about to stand in for times that are there."""
    if candidates:
        for index, column in table.read(range(len(table.names)), _SAMPLE_ROWS).items():
            if index in candidates and looks_like_times(column):
                _refuse_unnamed_times(table, index)


def _refuse_unnamed_times(table: Table, index: int) -> None:
    name = table.headers[index] or index + 1
    raise DataError(
        f"Column {name!r} of {table.label} seems to hold times; give --time_column={name!r} to "
        "order events by it, or --time_column=none to keep the order of the file."
    )


def _given(settings: ReadSettings) -> dict[str, str | None]:
    return {role: getattr(settings, f"{role}_column") for role in _USUAL}
