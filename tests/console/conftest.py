import pytest


@pytest.fixture
def quick_plans(monkeypatch):
    """Few simulated runs and no advice, for tests that are about neither."""
    monkeypatch.setattr("embedded_agent.scheduler.verdict.sampling.MOST_RUNS", 4)
    monkeypatch.setattr("console.session.advisor.PAUSE_S", 1e9)
