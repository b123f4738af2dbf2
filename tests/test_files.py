import pytest

from tests.building import files_of_at_most
from tfseqrec.files import write_whole


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path):
    write_whole(tmp_path / "page", "old")
    with pytest.raises(OSError, match="too large"), files_of_at_most(100):
        write_whole(tmp_path / "page", "new" * 100)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"page": "old"}
