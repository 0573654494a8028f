import pytest

from tests.differential.buying import Case, is_enough, with_one_fewer
from tests.support.lab import Lab


@pytest.fixture(scope="module")
def lab():
    with Lab() as started:
        yield started


@pytest.mark.parametrize("seed", [3, 4])
def test_the_nodes_named_are_enough_and_one_fewer_is_not(lab, seed):
    """In these cases chance has no say in whether one fewer fails."""
    case = Case(seed)
    assert is_enough(lab, case)
    assert list(with_one_fewer(lab, case, tries=1)) == [(1, True)]
