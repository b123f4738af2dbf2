"""A column of text, held so that work is done once for each distinct value."""

import dataclasses

import numpy as np
import pandas as pd

from tfseqrec.data import arrays


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """One column of a table.

    Attributes:
        name: Its header, or "column 3" and so on.
        codes: `[rows]` int32 rows of `values`.
        values: `[values]` distinct strings without surrounding blanks; "" stands for missing.
    """

    name: str
    codes: np.ndarray
    values: pd.Series

    def spread(self, per_value: pd.Series | np.ndarray) -> np.ndarray:
        """Turns `[values]` results into `[rows]` results."""
        return arrays.gathered(np.asarray(per_value), self.codes)

    def where(self, keep: np.ndarray) -> "Column":
        """The rows that `keep` marks, with only the values they use, in order of first use."""
        codes, used = arrays.by_first_use(arrays.selected(self.codes, keep), len(self.values))
        return Column(self.name, codes, self.values.take(used).reset_index(drop=True))

    def rewritten(self, values: pd.Series) -> "Column":
        """The column with `values` `[values]` in place of its own; equal ones merge."""
        codes, distinct = pd.factorize(values)
        return Column(self.name, self.spread(codes.astype(np.int32)), pd.Series(distinct))

    def example(self, marked: pd.Series | np.ndarray) -> str:
        """Names the first of the values that `marked` `[values]` marks, for an error message."""
        value = self.values[np.asarray(marked)].iloc[0]
        return f"Column {self.name!r} has {value[:60]!r}"
