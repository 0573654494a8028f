from contextlib import closing

import pytest

from console.clusters.choice import ClusterChoice
from embedded_agent.model.errors import NomadtuiError

# Opening a cluster sends nothing, and none of these is loaded.
ONE, OTHER, STAGING = (f"unix:///nowhere/{name}.sock" for name in ("one", "other", "staging"))


def identity(**flags):
    with closing(ClusterChoice(**flags).open()) as cluster:
        return cluster.identity


@pytest.fixture(autouse=True)
def settings(home):
    home.mkdir()
    (home / "settings.toml").write_text(f'[contexts.staging]\naddress = "{STAGING}"\n')


@pytest.mark.parametrize(
    ("environment", "flags", "expected"),
    [
        ({}, {}, "embedded"),
        ({"NOMAD_ADDR": "", "NOMADTUI_CONTEXT": ""}, {}, "embedded"),
        ({"NOMAD_ADDR": ONE}, {}, ONE),
        ({"NOMAD_ADDR": ONE}, {"address": OTHER}, OTHER),
        ({"NOMAD_ADDR": ONE}, {"embedded": True}, "embedded"),
        ({"NOMAD_ADDR": ONE}, {"demo_nodes": 3}, "demo"),
        ({"NOMAD_ADDR": ONE}, {"snapshot": "prod.snap"}, "snapshot"),
        ({"NOMAD_ADDR": ONE}, {"context": "staging"}, STAGING),
        ({"NOMAD_ADDR": ONE, "NOMADTUI_CONTEXT": "staging"}, {}, STAGING),
        ({"NOMADTUI_CONTEXT": "staging"}, {"address": OTHER}, OTHER),
        ({"NOMADTUI_CONTEXT": "staging"}, {"demo": True}, "demo"),
    ],
)
def test_a_flag_beats_the_environment(monkeypatch, environment, flags, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    found = identity(**flags)
    assert (found.address or found.kind) == expected


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"demo": True, "address": ONE}, "--demo and --address each choose a cluster"),
        ({"context": "staging", "address": ONE}, "each choose a cluster"),
        ({"address": ""}, "--address is empty"),
        ({"token": "t"}, "--token is for a Nomad cluster"),
        ({"demo": True, "config": ("client.hcl",)}, "describe this host"),
        ({"address": ONE, "sysroot": "capture"}, "describe this host, and not --address"),
        ({"context": "stagin"}, 'did you mean "staging"'),
    ],
)
def test_flags_that_cannot_be_meant_are_refused(flags, words):
    with pytest.raises(NomadtuiError, match=words):
        identity(**flags)


@pytest.mark.parametrize("flags", [{}, {"demo": True}, {"address": ONE}, {"context": "staging"}])
def test_namespace_and_read_only_reach_every_cluster(flags):
    found = identity(namespace="billing", read_only=True, **flags)
    assert (found.namespace, found.read_only) == ("billing", True)
