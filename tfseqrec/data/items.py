"""Reads an items file into a catalogue."""

import dataclasses

import numpy as np

from tfseqrec.data import names
from tfseqrec.data.attribute_columns import Kinds, attribute_frame, choose_in_items, flagged_in
from tfseqrec.data.attributes import AVAILABLE, catalogue_from
from tfseqrec.data.availability import availability_columns, available_in_all, counts_sales
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.data.column import Column
from tfseqrec.data.ids import as_item_ids
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.tables import Source, Table, open_table
from tfseqrec.errors import DataError


def read_catalogue(items: Source, settings: ReadSettings | None = None) -> Catalogue:
    """Reads a table with a row for each item. Identical repeated rows merge."""
    return read_items(items, settings or ReadSettings())[0]


def read_items(items: Source, settings: ReadSettings) -> tuple[Catalogue, set[str]]:
    """The catalogue, and those names in attribute flags that it has columns for."""
    # The log's flag is a hint for this file only as a name: positions differ between the two.
    log_name = settings.item_column or ""
    hint = [] if not log_name or log_name.isdecimal() else [log_name]
    usual = [*hint, *names.ITEM[:1], "id", *names.ITEM[1:]]
    expected = {names.plain(name) for name in (*usual, settings.items_id_column or "id")}
    expected = {name for name in expected if not name.isdecimal()} | set(names.ITEM_NAME)
    own = dataclasses.replace(
        settings, header="auto", encoding=settings.items_encoding or settings.encoding
    )
    with open_table(items, expected, own) as table:
        id_index = _id_index(table, usual, settings)
        kinds = choose_in_items(table, id_index, settings)
        stock = availability_columns(table, id_index, settings)
        columns = table.read([id_index, *kinds, *stock])

    columns = _without_totals(columns, id_index, kinds)
    stock = [n for n in stock if settings.items_available_column or not counts_sales(columns[n])]
    kinds = {index: kind for index, kind in kinds.items() if index not in stock}
    ids = as_item_ids(columns[id_index])
    attributes = attribute_frame(columns, kinds, settings).reindex(range(len(ids.codes)))
    if stock:
        attributes[AVAILABLE] = available_in_all(columns[index] for index in stock)
    attributes.index = ids.spread(ids.values.to_numpy(dtype=object))
    repeated = attributes.reset_index(names="\x1f").duplicated().to_numpy()
    attributes = attributes[~repeated & (attributes.index != "")]
    if attributes.index.has_duplicates:
        example = attributes.index[np.argmax(attributes.index.duplicated())]
        raise DataError(f"{table.label} has different rows for item {example!r}; keep one.")
    catalogue = catalogue_from(attributes.index.to_numpy(dtype=object), attributes)
    return catalogue, flagged_in(table, settings)


def _without_totals(columns: dict[int, Column], id_index: int, kinds: Kinds) -> dict[int, Column]:
    """Drops a last row such as "Total,,1234.50". With a name of its own, it is an item."""
    last = {index: own.values.iloc[own.codes[-1]] for index, own in columns.items()}
    has_name = any(last[index] for index, kind in kinds.items() if kind == "name")
    if has_name or not names.TOTAL.fullmatch(names.plain(last[id_index])):
        return columns
    rows = len(columns[id_index].codes)
    return {index: own.where(np.arange(rows) < max(rows - 1, 1)) for index, own in columns.items()}


def _id_index(table: Table, usual: list[str], settings: ReadSettings) -> int:
    index = table.find("items_id_column", settings.items_id_column, usual)
    if index is None and table.has_header:
        raise DataError(f"{table.listing()}; name the one with item ids with --items_id_column.")
    return index or 0
