import pytest

from tests.differential.families import FAMILIES
from tests.differential.trial import trial
from tests.support.lab import find_nomad


@pytest.mark.parametrize(("version", "seed"), [("", 1), ("1.7.7", 3)])
def test_previews_come_true_on_a_real_server(version, seed):
    result = trial(find_nomad(version), seed, len(FAMILIES))
    assert result.faults == []
    assert result.tally["fits"] and result.tally["does-not-fit"] and result.tally["certain actions"]
