"""Which columns of a log or an items file describe items, and how each is to be read."""

from collections.abc import Collection, Mapping

import pandas as pd

from tfseqrec.data import names
from tfseqrec.data.attribute_values import attribute_of
from tfseqrec.data.attributes import DISPLAY_NAME
from tfseqrec.data.column import Column
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.tables import Table
from tfseqrec.errors import DataError

# From a column's index to its kind, as `attribute_of` takes it.
Kinds = dict[int, str | None]

_FLAGS = {
    "item_attributes": None,
    "numeric_attributes": "numeric",
    "categorical_attributes": "categorical",
}


def choose_in_items(table: Table, id_index: int, settings: ReadSettings) -> Kinds:
    """Every column but ids, names, descriptions and links, unless flags choose."""
    name_index = table.find("items_name_column", settings.items_name_column, names.ITEM_NAME)
    usual = [
        index
        for index, name in enumerate(map(names.plain, table.headers))
        if not (table.has_header and names.NOT_AN_ATTRIBUTE.fullmatch(name))
        and name not in names.ITEM_NAME
    ]
    kinds = _chosen(table, usual, name_index, settings, elsewhere=())
    return {index: kind for index, kind in kinds.items() if index != id_index}


def choose_in_log(
    table: Table, taken: Collection[int], in_items: Collection[str] | None, settings: ReadSettings
) -> Kinds:
    """The usual item columns of a log that has no items file, unless flags choose.

    `taken` columns have another role. `in_items` are the flags' names that the items file has.
    """
    for flag in _FLAGS:
        for name in getattr(settings, flag):
            if name not in (in_items or ()) and table.find(flag, name, ()) in taken:
                raise DataError(f"--{flag} names {name!r}, which has another role; leave it out.")
    if in_items is not None:
        return _chosen(table, [], None, settings, elsewhere=in_items)
    free = {names.plain(name): n for n, name in enumerate(table.headers) if n not in taken}
    usual = [index for name, index in free.items() if names.ATTRIBUTE_IN_LOG.fullmatch(name)]
    name_index = next((free[name] for name in names.ITEM_NAME_IN_LOG if name in free), None)
    return _chosen(table, usual, name_index, settings, elsewhere=())


def flagged_in(table: Table, settings: ReadSettings) -> set[str]:
    """The names in attribute flags that this table has."""
    flagged = (name for flag in _FLAGS for name in getattr(settings, flag))
    return {name for name in flagged if table.index_of(name) is not None}


def attribute_frame(
    columns: Mapping[int, Column], kinds: Kinds, settings: ReadSettings
) -> pd.DataFrame:
    """`[rows]` float or categorical attributes, by column name."""
    used = pd.Index([columns[index].name for index, kind in kinds.items() if kind != "name"], "str")
    # Filters ignore letter case, and would ask the one column for the other.
    if len(twins := used[used.str.lower().duplicated()]):
        raise DataError(
            f"Two attribute columns are called {twins[0]!r}, letter case aside; rename one, or "
            "leave it out of --item_attributes."
        )
    return pd.DataFrame(
        {
            DISPLAY_NAME if kind == "name" else columns[index].name: attribute_of(
                columns[index], kind, settings
            )
            for index, kind in kinds.items()
        }
    )


def _chosen(
    table: Table,
    usual: list[int],
    name_index: int | None,
    settings: ReadSettings,
    elsewhere: Collection[str],
) -> Kinds:
    kinds: Kinds = {} if settings.item_attributes else dict.fromkeys(usual)
    if name_index is not None:
        kinds[name_index] = "name"
    for flag, kind in _FLAGS.items():
        for name in getattr(settings, flag):
            index = table.index_of(name)
            if index is not None and name not in elsewhere:
                kinds[index] = kind
    return kinds
