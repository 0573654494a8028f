import pytest

from tests.support.cli import eight_cores


@pytest.fixture
def host(tmp_path):
    """The flags for an embedded cluster of eight cores."""
    return "--embedded", "--sysroot", eight_cores(tmp_path)
