import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from console import variable_values
from console.cli.main import GC_THRESHOLD

gc.set_threshold(GC_THRESHOLD)  # as the program does

# A failed snapshot test reports the whole environment, and the developer's NOMAD_TOKEN,
# NOMAD_ADDR or NO_COLOR must reach no test.
KEPT = {"PATH", "HOME", "LANG", "TMPDIR", "CI", "NOMAD_BIN", "NOMAD_VERSIONS", "PROMETHEUS_BIN"}
for name in list(os.environ):
    if name not in KEPT and not name.startswith(("PYTEST_", "TEXTUAL_SNAPSHOT_", "NOMADTUI_TEST_")):
        del os.environ[name]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a ledger, settings and cache of its own."""
    monkeypatch.setenv("NOMADTUI_HOME", str(tmp_path / "home"))
    variable_values.forget()  # as a new process would
    return tmp_path / "home"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr}"
    return report
