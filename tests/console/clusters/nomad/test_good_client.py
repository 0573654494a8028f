"""Rate limits, proxies and gateways, and the tokens that go with a job."""

import base64
import json
import logging
import time
from email.utils import formatdate
from importlib.metadata import version
from urllib.parse import urlsplit

import pytest

from console.clusters.nomad import backoff
from console.clusters.nomad.api import Api
from console.clusters.nomad.connection import Connection
from console.clusters.nomad.failures import Barred, TurnedAway
from console.clusters.nomad.proxies import Proxies
from console.clusters.specs import whole_state
from embedded_agent.model.errors import NomadtuiError
from tests.support.cli import job_file, nomadtui
from tests.support.lab import Lab, find_nomad, make_node, wait_for
from tests.support.proxy import Proxy, RateLimit

ELSEWHERE = "http://nomad.invalid:4646"  # only ever named to a proxy of the test's own
RBAC = 403, b"RBAC: access denied"


def test_every_thread_waits_for_as_long_as_one_is_told_to(site, proxy):
    refused_at, later = [], []

    def refuse_one(request):
        if request.path == "/v1/agent/members" and not refused_at:
            refused_at.append(time.monotonic())
            return 429, b"slow down", {"Retry-After": 1}
        if request.path != "/v1/status/leader":  # which was under way already
            later.append(time.monotonic())
        return None

    proxy.fault = refuse_one
    site.cluster(proxy)
    assert min(later) >= refused_at[0] + 1


@pytest.mark.parametrize("retry_after", [1, None])
def test_a_start_gets_through_a_rate_limit(site, proxy, retry_after):
    nodes = {site.add_node() for _ in range(8)}
    limit = proxy.fault = RateLimit(10, retry_after)
    assert site.cluster(proxy).state.nodes.keys() == nodes
    assert 0 < limit.refused < len(proxy.forwarded)


def test_a_wait_of_an_hour_is_not_sat_out(site, proxy):
    proxy.fault = lambda request: (429, b"quota spent", {"Retry-After": 3600})
    with pytest.raises(NomadtuiError, match=r"limits requests .* quota spent"):
        site.cluster(proxy)


def test_a_write_that_a_gateway_turns_away_is_left_to_its_sender(site, proxy):
    proxy.fault = lambda request: (429, b"slow down", {"Retry-After": 7})
    with pytest.raises(TurnedAway) as refusal:
        Api(Connection(proxy.address)).write("POST", "/v1/jobs", {})
    assert (refusal.value.retry_after_s, len(proxy.received)) == (7, 1)


def test_retry_after_is_seconds_or_a_date():
    assert backoff.retry_after_s(" 3") == 3
    assert 25 < backoff.retry_after_s(formatdate(time.time() + 30, usegmt=True)) <= 30
    assert {backoff.retry_after_s(each) for each in ("", "soon", "-1", formatdate(0))} == {0}


def test_a_stream_that_is_turned_away_tries_again_and_is_logged(site, proxy, caplog):
    caplog.set_level(logging.DEBUG, "console")
    proxy.fail_once("gateway 429", lambda request: request.is_stream)
    api = Api(Connection(proxy.address, site.lab.token))
    stream = api.stream("/v1/event/stream")
    for _ in stream.lines():
        stream.close()
    assert [each.is_stream for each in proxy.received] == [True, True]
    assert "stream /v1/event/stream: opened" in caplog.text
    assert "stream /v1/event/stream: closed" in caplog.text


def test_a_server_that_allows_few_connections_is_read():
    lab = Lab()
    lab.config = lab.config.replace("limits {", "limits {\n http_max_conns_per_client = 8")
    with lab:
        for number in range(12):
            lab.add_node(make_node(f"n{number}"))
        with Proxy(lab.address, latency_s=0.04) as far:
            assert (
                len(nomadtui("status", "--address", far.address, "--format=json").json["nodes"])
                == 12
            )


@pytest.mark.parametrize(
    ("address", "exempt", "is_proxied"),
    [
        ("http://a.example:4646", "", True),
        ("http://localhost:4646", "", False),
        ("http://127.0.0.2:4646", "", False),
        ("http://[::1]:4646", "", False),
        ("unix:///run/nomad.sock", "", False),
        ("http://a.example:4646", "b, *", False),
        ("http://a.example:4646", "EXAMPLE", False),
        ("http://a.example:4646", "ample", True),
        ("http://a.example:4646", "*.example", False),
        ("http://a.example:4646", ".a.example", True),
        ("http://a.example:4646", "a.example:4646", False),
        ("http://a.example:4646", "a.example:80", True),
        ("http://192.0.2.7:4646", "192.0.2.0/24", False),
        ("http://192.0.2.7:4646", "192.0.2.8, 2001:db8::/32", True),
        ("http://[2001:db8::1]:4646", "2001:db8::1", False),
    ],
)
def test_which_addresses_go_through_the_proxy(address, exempt, is_proxied):
    proxies = Proxies.from_environment({"http_proxy": "proxy.example:3128", "NO_PROXY": exempt})
    assert bool(proxies.towards(urlsplit(address))) == is_proxied


def test_each_scheme_has_its_own_proxy_and_a_bad_one_is_not_quoted():
    secure = urlsplit("https://a.example")
    assert Proxies(http="http://proxy.example").towards(secure) is None
    with pytest.raises(NomadtuiError, match="HTTPS_PROXY must be") as raised:
        Proxies(https="socks5://u:hunter2@proxy.example").towards(secure)
    assert "hunter2" not in str(raised.value)


def test_reads_and_streams_go_through_the_proxy_with_its_login_and_our_name(site, proxy):
    proxies = Proxies(http=proxy.address.replace("//", "//ops:secret@"))
    cluster = site.cluster(address=ELSEWHERE, proxies=proxies)
    cluster.watch(lambda: None)
    wait_for(lambda: any(each.is_stream for each in proxy.forwarded), "stream")
    login = "Basic " + base64.b64encode(b"ops:secret").decode()
    names = ("Host", "Proxy-Authorization", "User-Agent")
    assert {tuple(map(each.headers.get, names)) for each in proxy.received} == {
        ("nomad.invalid:4646", login, f"nomadtui/{version('nomadtui')}")
    }


def test_a_proxy_that_is_down_is_named_without_its_password(site):
    with Proxy(site.lab.address) as gone:
        proxies = Proxies(http=gone.address.replace("//", "//ops:hunter2@"))
    with pytest.raises(NomadtuiError, match=f"through the proxy {gone.address}") as raised:
        site.cluster(address=ELSEWHERE, proxies=proxies)
    assert "hunter2" not in str(raised.value)


def test_a_gateways_403_is_quoted_and_the_token_is_not_blamed(site, proxy):
    proxy.fault = lambda request: RBAC
    with pytest.raises(Barred, match=r'gateway in front .* "RBAC: access denied"') as raised:
        site.cluster(proxy)
    assert "token" not in str(raised.value)


def test_a_gateway_that_bars_some_paths_costs_only_what_is_behind_them(site, proxy):
    site.add_node()
    site.run(site.job())
    barred = ("/v1/operator", "/v1/agent/self", "/v1/volumes", "/v1/job/")
    proxy.fault = lambda request: RBAC if request.path.startswith(barred) else None
    cluster = site.connect(proxy)
    assert "RBAC: access denied" in " ".join(cluster.load_lists().caveats)
    with pytest.raises(Barred):  # and the job is not taken to have gone
        whole_state(cluster)
    assert site.key in cluster.state.jobs


def sent_jobs(proxy):
    jobs = [each for each in proxy.received if each.path.endswith(("/v1/jobs", "/plan"))]
    return {each.path: json.loads(each.body)["Job"] for each in jobs if each.body}


def test_only_an_old_server_is_sent_the_vault_and_consul_tokens(
    site, proxy, vault, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG, "console")
    monkeypatch.setenv("VAULT_TOKEN", "vault-hunter2")
    monkeypatch.setenv("CONSUL_HTTP_TOKEN", "consul-hunter2")
    monkeypatch.setenv("NOMADTUI_HOME", str(tmp_path))
    path, saved = job_file(tmp_path, task='vault { policies = ["p"] }'), tmp_path / "saved"
    with Lab(config=vault, nomad=find_nomad("1.9.7")) as old, Proxy(old.address) as before:
        old.add_node(make_node("n"))
        nomadtui("plan", path, "--out", saved, "--address", before.address)
        before.fault = lambda request: (400, request.body) if request.is_write else None
        result = nomadtui("apply", saved, "--yes", "--force", "--address", before.address)
    registered, planned = sent_jobs(before)["/v1/jobs"], sent_jobs(before)["/v1/job/app/plan"]
    assert registered["VaultToken"] == planned["VaultToken"] == "vault-hunter2"
    assert registered["ConsulToken"] == "consul-hunter2"
    assert not planned.get("ConsulToken")
    files = [each.read_text(errors="replace") for each in tmp_path.rglob("*") if each.is_file()]
    assert "hunter2" not in "".join([result.out, result.error, caplog.text, *files])

    flags = "--yes", "--force", "--detach", "--address", proxy.address, "--token", site.lab.token
    assert nomadtui("apply", job_file(tmp_path), *flags).code == 0
    assert "hunter2" not in json.dumps(sent_jobs(proxy))
