import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedded_agent.model import cpuset
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.secrets import redact
from embedded_agent.model.text import clean, size
from tests.support.build import cluster, job, node


@given(st.sets(st.integers(0, 600)))
def test_a_set_of_cores_reads_back_as_it_is_shown(core_ids):
    assert cpuset.ids(cpuset.parse(cpuset.show(cpuset.of(core_ids)))) == sorted(core_ids)


@pytest.mark.parametrize(("text", "why"), [("3-1", "backwards"), ("x", "'x'"), ("70000", "limit")])
def test_a_bad_range_is_named(text, why):
    with pytest.raises(ValueError, match=why):
        cpuset.parse(text)


def test_text_cannot_steer_the_terminal():
    assert clean("a\x1b[2J\u202eb") == "a\ufffd[2J\ufffdb"


def test_sizes_are_exact_where_they_are_short():
    assert [size(mb) for mb in (1536, 7892, 1 << 20)] == ["1.5 GiB", "7892 MiB", "1 TiB"]


def test_the_order_of_ports_is_no_difference():
    def with_ports(*labels):
        return job("web", group={"Networks": [{"DynamicPorts": [{"Label": n} for n in labels]}]})

    assert diff_jobs(with_ports("a", "b"), with_ports("b", "a")) == []
    assert diff_jobs(with_ports("a", "b"), with_ports("a", "c"))


def test_secrets_become_digests_and_a_volumes_name_is_no_secret():
    spec = {"Env": {"A": "digest:hunter2"}, "Volumes": {"Config": {"Source": "data"}}}
    redacted = redact(spec, "salt")
    assert "hunter2" not in str(redacted) and redacted["Volumes"] == spec["Volumes"]
    assert redact(redacted, "salt") == redacted != redact(spec, "pepper")


def test_deriving_a_state_leaves_the_first_as_it_was():
    state = cluster([node("n")], job("web", MemoryMB=192))
    emptied = state.derive(without_allocations=state.allocations())
    assert (state.usage("n").free_memory_mb, emptied.usage("n").free_memory_mb) == (8000, 8192)


def test_an_unknown_node_gets_the_nearest_name():
    with pytest.raises(NomadtuiError, match='did you mean "alpha"'):
        cluster([node("alpha")]).find_node("alpah")
