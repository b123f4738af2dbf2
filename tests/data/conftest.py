"""Small logs written to files and read back."""

import pytest

from tfseqrec.data.reading import read_log
from tfseqrec.data.settings import ReadSettings


@pytest.fixture
def read_text(tmp_path):
    """Reads a log, and perhaps an items file, from their text."""

    def read(events, items=None, **settings):
        paths = []
        for name, text in (("events.csv", events), ("items.csv", items)):
            paths.append(None if text is None else tmp_path / name)
            if text is not None:
                paths[-1].write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_log(*paths, ReadSettings(**settings))

    return read


@pytest.fixture(scope="session")
def histories():
    """Turns a log into `{sequence id: [item ids]}`, in the order of the log."""

    def of(log):
        ids = log.item_ids[log.item]
        return {name: ids[log.sequence == n].tolist() for n, name in enumerate(log.sequence_ids)}

    return of
