"""A column of text that waits on disk, so that it is never in memory as a whole."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa

from tfseqrec.data import arrays
from tfseqrec.data.column import Column

SCHEMA = pa.schema({"text": pa.dictionary(pa.int32(), pa.large_string())})
_SAMPLED_OF_A_PIECE = 2000


@dataclasses.dataclass(frozen=True, eq=False)
class Spool:
    """An Arrow stream of `SCHEMA` at `path`, of which the rows that `keep` marks are in use."""

    name: str
    path: Path
    keep: np.ndarray

    def __len__(self) -> int:
        return int(np.count_nonzero(self.keep))

    def where(self, keep: np.ndarray) -> "Spool":
        """`keep` has an entry for each row of the file."""
        return dataclasses.replace(self, keep=keep)

    def pieces(self, mapped: bool = False) -> Iterator[Column]:
        """The column in order. `mapped` pieces can all be held at once without filling memory."""
        end = 0
        with (pa.memory_map if mapped else pa.OSFile)(str(self.path)) as file:
            for (texts,) in (batch.columns for batch in pa.ipc.open_stream(file)):
                keep, end = self.keep[end : end + len(texts)], end + len(texts)
                piece = Column(self.name, texts.indices.to_numpy(), texts.dictionary.to_pandas())
                if keep.any():
                    yield piece if keep.all() else piece.where(keep)

    def coded(self) -> Column:
        """The whole column, which takes 4 bytes a row and its distinct values."""
        pieces = list(self.pieces(mapped=True))
        texts = pa.chunked_array([pa.array(piece.values) for piece in pieces], pa.large_string())
        shared = texts.dictionary_encode().chunks
        parts = (p.spread(own.indices.to_numpy()) for p, own in zip(pieces, shared, strict=True))
        values = shared[0].dictionary.to_pandas() if shared else pd.Series([], dtype="str")
        return Column(self.name, arrays.joined(parts, len(self), np.int32), values)

    def each(self, of_values: Callable[[pd.Series], npt.ArrayLike], dtype: type) -> np.ndarray:
        """`[rows]` results of a function that is given some distinct values at a time."""
        parts = (piece.spread(np.asarray(of_values(piece.values))) for piece in self.pieces())
        return arrays.joined(parts, len(self), dtype)

    def sample(self) -> pd.Series:
        """Values from all over the column."""
        values = (piece.values for piece in self.pieces())
        return pd.concat(own[:: len(own) // _SAMPLED_OF_A_PIECE + 1].copy() for own in values)

    def example(self, marked: np.ndarray) -> str:
        """Names the first of the rows that `marked` `[rows]` marks, for an error message."""
        row = marked.argmax()
        for piece in self.pieces():
            if row < len(piece.codes):
                break
            row -= len(piece.codes)
        return piece.example(np.arange(len(piece.values)) == piece.codes[row])
