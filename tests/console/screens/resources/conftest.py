import time

import pytest

from console.screens.listing import cells
from tests.support.scene import NOW


@pytest.fixture
def fixed_clock(monkeypatch):
    monkeypatch.setattr(cells, "now", lambda: NOW)
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
