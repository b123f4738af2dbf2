import contextlib

from tfseqrec.evaluation.board import Board, read_curves


def test_curves_continue_across_a_run_that_was_killed_while_writing(tmp_path):
    with contextlib.closing(Board(tmp_path)) as board:
        for epoch in (1, 2, 3):
            board.scalars("retrieval", epoch, {"loss": 9})
    (killed,) = tmp_path.iterdir()
    killed.write_bytes(killed.read_bytes()[:-5])
    killed.rename(tmp_path / "events.out.tfevents.0")
    assert read_curves(tmp_path) == {"retrieval": {"loss": [9, 9]}}
    with contextlib.closing(Board(tmp_path)) as board:
        for epoch in (2, 3):
            board.scalars("retrieval", epoch, {"loss": epoch})
        board.scalars("test_final", 0, {"mrr@20": 0.5})
        assert read_curves(tmp_path) == {"retrieval": {"loss": [9, 2, 3]}}
