"""Ids as text: which are acceptable, which stand for nobody, and which sequence a row is in."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfseqrec.data import arrays, limits
from tfseqrec.data.column import Column
from tfseqrec.data.spool import Spool
from tfseqrec.errors import DataError

MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "?")

_PLACEHOLDERS = (
    *MISSING_WORDS,
    *("guest", "anonymous", "anon", "unknown", "undefined", "nil", "(not set)", "(null)"),
    "00000000-0000-0000-0000-000000000000",
)
_FEWEST_ROWS_OF_A_CROWD = 20
_FEWEST_IDS_TO_COMPARE = 10


def without_float_ending(column: Column) -> Column:
    """Undoes what pandas does to whole numbers with gaps: 17850.0 is 17850 again."""
    values = column.values
    if not values.str.endswith(".0").any():
        return column
    # Of several files, only those with a gap have the ending.
    whole = values.str.fullmatch(r"-?(0|[1-9]\d*)(\.0)?")
    if (whole | values.str.lower().isin(_PLACEHOLDERS)).all():
        return column.rewritten(values.str.removesuffix(".0"))
    return column


def as_ids(column: Column) -> Column:
    """Refuses long ids, and those that were rounded, since different ones may have become equal."""
    long = pc.binary_length(pa.array(column.values)).to_numpy() > limits.MOST_ID_BYTES
    if long.any():
        raise DataError(
            f"{column.example(long)}..., but ids have at most {limits.MOST_ID_BYTES} bytes; "
            "shorten it, or choose another column."
        )
    rounded = column.values.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d+|\d{17,}\.0")
    if rounded.any():
        raise DataError(
            f"{column.example(rounded)}, an id that was rounded as a number; "
            "export the column as text."
        )
    return without_float_ending(column)


def as_item_ids(column: Column) -> Column:
    """Also refuses ids that an export could not carry."""
    limits.check_items(len(column.values))
    reserved = column.values.str.contains("[\x1e\x1f]")
    if reserved.any():
        raise DataError(
            f"{column.example(reserved)}; remove the control characters U+001E and U+001F, "
            "which item ids cannot hold."
        )
    return as_ids(column)


def sequences_of(
    user: Spool | None, session: Spool | None, placeholders: tuple[str, ...] | None
) -> Column:
    """Each row's user, else its session's one user, else its session, else "".

    At least one of the columns is given.
    """
    known = [ids for ids in (user, session) if ids is not None]
    users = _without_placeholders(as_ids(known[0].coded()), placeholders)
    anonymous = users.spread(users.values == "")
    if len(known) == 1 or not anonymous.any():
        return users
    sessions = _without_placeholders(as_ids(known[1].where(anonymous).coded()), placeholders)
    prefix = "session:"
    while users.values.str.startswith(prefix).any():
        prefix = "_" + prefix
    owner = _only_user(sessions.values, known[1], users)
    sequence = np.where(owner >= 0, owner, len(users.values) + np.arange(len(owner)))
    sequence[sessions.values == ""] = users.codes[anonymous.argmax()]
    users.codes[anonymous] = sessions.spread(sequence.astype(np.int32))
    values = pd.concat([users.values, prefix + sessions.values], ignore_index=True)
    return Column(users.name, users.codes, values)


def _only_user(wanted: pd.Series, sessions: Spool, users: Column) -> np.ndarray:
    """`[wanted]` the user who logged in during each session, or -1 if none or several did."""
    lowest, highest = np.full(len(wanted), len(users.values)), np.full(len(wanted), -1)
    is_user, names, end = (users.values != "").to_numpy(), pd.Index(wanted, object), 0
    for piece in sessions.pieces():
        user, end = users.codes[end : end + len(piece.codes)], end + len(piece.codes)
        piece = without_float_ending(piece)
        session = piece.spread(names.get_indexer(pd.Index(piece.values, object)))
        both = (session >= 0) & is_user[user]
        np.minimum.at(lowest, session[both], user[both].astype(np.int64))
        np.maximum.at(highest, session[both], user[both].astype(np.int64))
    return np.where(lowest == highest, highest, -1)


def _without_placeholders(ids: Column, placeholders: tuple[str, ...] | None) -> Column:
    if placeholders is not None:
        nobody = ids.values.isin(placeholders)
    else:
        nobody = ids.values.str.lower().isin(_PLACEHOLDERS)
        if ids.values.str.match(r"-\d").sum() == 1:
            nobody |= ids.values == "-1"
        if _zero_is_a_crowd(ids, nobody):
            nobody |= ids.values == "0"
    return ids.rewritten(ids.values.mask(nobody, "")) if nobody.any() else ids


def _zero_is_a_crowd(ids: Column, nobody: pd.Series) -> bool:
    """Many logs count from 0, so 0 stands for many people only if no other id comes close."""
    rows = arrays.counted(ids.codes, len(ids.values))
    zero = (ids.values == "0").to_numpy()
    others = rows[~(nobody | zero)]
    if len(others) < _FEWEST_IDS_TO_COMPARE and (ids.values == "1").any():
        return False
    return len(others) > 0 and rows[zero].sum() >= max(3 * others.max(), _FEWEST_ROWS_OF_A_CROWD)
