import pytest

from tests.server import toys
from tests.server.calling import serving


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """A server with version 7 of the toy model, whose default signature adds 10."""
    with serving(toys.publish(tmp_path_factory.mktemp("model"), 7, offset=10)) as calls:
        yield calls
