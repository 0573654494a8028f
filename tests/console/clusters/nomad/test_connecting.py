import base64
import logging
import socket
import subprocess
import threading
import time
import uuid

import pytest
from msgspec import structs
from rich.pretty import pretty_repr

from console.clusters.nomad import api, backoff
from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from console.clusters.nomad.proxies import Proxies
from console.clusters.protocol import Unsupported
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from tests.support.cli import nomadtui
from tests.support.lab import QUIET, SERVER, find_nomad, free_ports, wait_for
from tests.support.proxy import FAULTS, Proxy


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(api, "RETRY_PAUSES_S", (0.01,))
    monkeypatch.setattr(backoff, "PATIENCE_S", 0.3)


def load(connection):
    cluster = NomadCluster(connection)
    try:
        return cluster.load()
    finally:
        cluster.close()


def failure(connection):
    with pytest.raises(NomadtuiError) as raised:
        load(connection)
    return str(raised.value)


def test_the_variables_are_the_nomad_clis_and_a_flag_beats_them():
    environment = {
        "NOMAD_ADDR": "https://a:4646",
        "NOMAD_TOKEN": "t",
        "NOMAD_NAMESPACE": "n",
        "NOMAD_REGION": "r",
        "NOMAD_HTTP_AUTH": "u:p",
        "NOMAD_CACERT": "ca",
        "NOMAD_CAPATH": "cas",
        "NOMAD_CLIENT_CERT": "cert",
        "NOMAD_CLIENT_KEY": "key",
        "NOMAD_TLS_SERVER_NAME": "name",
        "NOMAD_SKIP_VERIFY": "True",
    }
    connection = Connection.from_environment(environment).overridden(region="flag", token="")
    assert connection == Connection(
        "https://a:4646", "t", "n", "flag", "u:p", "ca", "cas", "cert", "key", "name", True
    )
    assert not Connection.from_environment({"NOMAD_SKIP_VERIFY": "false"}).tls_skip_verify
    with pytest.raises(NomadtuiError, match="NOMAD_SKIP_VERIFY must be true or false"):
        Connection.from_environment({"NOMAD_SKIP_VERIFY": "no"})


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1:4646", "ftp://x", "http://", "http://u:hunter2@x:port", "unix://", "http://[x"],
)
def test_a_bad_address_is_refused_before_any_connection(address):
    with pytest.raises(
        NomadtuiError, match="is not the address of a Nomad: write http://"
    ) as raised:
        NomadCluster(Connection(address))
    assert "hunter2" not in str(raised.value)


def test_a_refused_connection_names_the_cure():
    with socket.socket() as reserved:  # bound, so that nobody else can be listening there
        reserved.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        assert f"{address} refused the connection: check that Nomad" in failure(Connection(address))


def test_a_unix_socket(site, tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "nomad.sock"
    assert "no such file" in failure(Connection(f"unix://{path}"))
    with Proxy(site.lab.address, path) as proxy:
        cluster = site.cluster(proxy)
        cluster.watch(lambda: None)
        node_id = site.add_node()
        wait_for(lambda: node_id in cluster.state.nodes, "node")
        assert cluster.identity.address == f"unix://{path}"


def test_http_auth_is_sent_from_its_setting_or_from_the_address(site, proxy):
    expected = "Basic " + base64.b64encode(b"ops:p@ss:word").decode()
    proxy.fault = lambda request: (
        None if request.headers.get("Authorization") == expected else "401"
    )
    assert "pass --http-auth or set NOMAD_HTTP_AUTH" in failure(Connection(proxy.address))
    site.cluster(proxy, http_auth="ops:p@ss:word")
    cluster = site.cluster(address=proxy.address.replace("//", "//ops:p%40ss:word@") + "/")
    assert cluster.identity.name == cluster.identity.address == proxy.address


def test_the_region_is_found_and_an_unknown_one_is_named(site):
    assert site.cluster().identity.region == "global"
    with pytest.raises(NomadtuiError, match='knows no region "mars"; it knows global'):
        site.cluster(region="mars")


def test_a_missing_capability_is_named(site):
    for rules, needed in [
        ('agent { policy = "read" }', "lacks read-job in any namespace; add it"),
        ('node { policy = "read" }', "lacks list-jobs in any namespace; add it"),
    ]:
        with pytest.raises(Unsupported, match=needed):
            site.cluster(token=site.token(rules)["SecretID"])


def test_a_token_that_expires_makes_the_state_stale_and_says_why(site):
    rules = 'node { policy = "read" }\nnamespace "*" { policy = "read" }'
    token = site.token(rules, ExpirationTTL="3s")["SecretID"]
    cluster = site.cluster(token=token)
    cluster.watch(lambda: None)
    wait_for(lambda: cluster.freshness.status == "stale", "staleness")
    assert "it has expired" in cluster.freshness.detail
    assert "get a new one" in failure(Connection(site.lab.address, token))


def test_something_that_is_not_nomad_is_said_to_be_so(site, proxy):
    proxy.fault = lambda request: "login page"
    assert "is that Nomad's address?" in failure(Connection(proxy.address))


def test_closing_ends_a_load_that_gets_no_answer(site, proxy):
    proxy.fault = lambda request: "silence"
    cluster, started = site.connect(proxy), time.monotonic()
    threading.Thread(
        target=lambda: (wait_for(lambda: proxy.received, "request"), cluster.close())
    ).start()
    with pytest.raises(NomadtuiError):
        cluster.load()
    assert time.monotonic() - started < api.ANSWER_TIMEOUT_S


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_never_takes_the_token_to_another_host(site, proxy, status):
    with Proxy(site.lab.address) as elsewhere:
        cluster = site.cluster(proxy)
        proxy.fault = lambda r: (status, b"", {"Location": elsewhere.address + r.path})
        cluster.watch(lambda: None)
        wait_for(lambda: "redirect" in cluster.freshness.detail, "refusal")
        assert "redirect" in failure(Connection(proxy.address, site.lab.token))
        assert any(request.is_stream for request in proxy.received)
        assert not elsewhere.received


def test_a_planted_token_is_in_no_log_message_cache_or_crash_report(
    site, proxy, home, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG)
    token, said = site.lab.token, []
    site.add_node()
    connection = Connection(proxy.address, token, http_auth=f"ops:{token}")
    load(connection)
    echo = (500, f"bad request: X-Nomad-Token: {token}".encode())
    for fault in (*set(FAULTS) - {"delay", "silence"}, echo):
        proxy.fault = lambda request, fault=fault: fault
        said.append(failure(connection))
    said.append(failure(Connection(proxy.address, f"{token}\nmore")))

    def crash(*_):
        raise KeyError(token)

    monkeypatch.setattr("console.clusters.nomad.mirror.Mirror.load", crash)
    said.append(nomadtui("status", "--address", proxy.address, "--token", token).err)
    assert "crashed with KeyError" in said[-1]

    kept = [file.read_text() for file in home.rglob("*") if file.is_file()]
    assert kept
    assert caplog.text
    assert token not in "".join(
        [*said, *kept, caplog.text, repr(connection), pretty_repr(connection)]
    )
    assert not any(token in str(request.query) for request in proxy.received)


TLS = """
tls {
  http                = true
  ca_file             = "nomad-agent-ca.pem"
  cert_file           = "global-server-nomad.pem"
  key_file            = "global-server-nomad-key.pem"
  verify_https_client = true
}
"""


@pytest.fixture(scope="module")
def mutual(tmp_path_factory):
    """All that it takes to reach a server that demands a client certificate."""
    nomad, folder, ports = find_nomad(), tmp_path_factory.mktemp("tls"), free_ports()
    (folder / "stranger").mkdir()
    for place in (folder, folder / "stranger"):
        for command in ("ca create", "cert create -server", "cert create -cli"):
            subprocess.run(
                [nomad, "tls", *command.split()], cwd=place, check=True, capture_output=True
            )
    (folder / "agent.hcl").write_text(QUIET.format(home=folder, **ports) + SERVER + TLS)
    connection = Connection(
        f"https://127.0.0.1:{ports['http']}",
        ca_cert=str(folder / "nomad-agent-ca.pem"),
        client_cert=str(folder / "global-cli-nomad.pem"),
        client_key=str(folder / "global-cli-nomad-key.pem"),
    )

    def answers():
        try:
            return load(connection)
        except NomadtuiError:
            return None

    command = [nomad, "agent", "-config=agent.hcl"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, env={}) as agent:
        try:
            wait_for(answers, "server")
            yield connection, folder
        finally:
            agent.kill()


def changed(connection, **fields):
    return structs.replace(connection, **fields)


def test_mutual_tls_with_a_ca_file_a_folder_a_server_name_or_no_check(mutual, tmp_path):
    connection, folder = mutual
    for number, place in enumerate((folder / "stranger", folder)):
        (tmp_path / f"{number}.crt").write_bytes((place / "nomad-agent-ca.pem").read_bytes())
    for fields in (
        {"ca_cert": "", "ca_path": str(tmp_path)},
        {"tls_server_name": "server.global.nomad"},
        {"ca_cert": "", "tls_skip_verify": True},
    ):
        assert load(changed(connection, **fields)).rules.edition == "community"


@pytest.mark.parametrize("on_linux", [True, False])
def test_with_no_ca_given_the_systems_store_is_trusted(mutual, monkeypatch, on_linux):
    monkeypatch.setattr("console.clusters.nomad.connection.OPENSSL_READS_SYSTEM_STORE", on_linux)
    connection = changed(mutual[0], ca_cert="", tls_server_name="server.global.nomad")
    assert "not trusted" in failure(connection)
    monkeypatch.setenv("SSL_CERT_FILE", mutual[0].ca_cert)
    assert load(connection).rules.edition == "community"
    assert "--tls-server-name" in failure(changed(connection, tls_server_name="other.example"))


def test_mutual_tls_with_a_server_name_through_a_proxy(mutual):
    with Proxy(mutual[0].address) as proxy:
        tunnelled = changed(
            mutual[0],
            address="https://nomad.invalid:4646",
            tls_server_name="server.global.nomad",
            proxies=Proxies(https=proxy.address),
        )
        assert load(tunnelled).rules.edition == "community"
        stream = api.Api(tunnelled).stream("/v1/event/stream", topic="Node")
        for _ in stream.lines():
            threading.Thread(target=stream.close).start()
        assert "not trusted" in failure(changed(tunnelled, tls_server_name=""))
    assert {each.method for each in proxy.received} == {"CONNECT"}


def test_a_stream_over_tls_is_read_and_can_be_closed(mutual):
    stream = api.Api(mutual[0]).stream("/v1/event/stream", topic="Node")
    for line in stream.lines():
        assert line == b"{}"
        threading.Thread(target=stream.close).start()


def test_exec_reaches_the_server_over_mutual_tls_and_not_without_a_certificate(mutual):
    unknown = Allocation(str(uuid.uuid4()), "web.app[0]", JobKey("default", "web"), "app", "")
    for fields, answer in [
        ({"tls_server_name": "server.global.nomad"}, "the session ended: Unknown allocation"),
        ({"client_cert": "", "client_key": ""}, "would not open a websocket"),
    ]:
        operations = NomadCluster(changed(mutual[0], **fields)).operations()
        with pytest.raises(NomadtuiError, match=answer):
            list(operations.execute(unknown, "main", ["/bin/sh"]).output())


def test_each_mistake_with_tls_names_its_cure(mutual):
    connection, folder = mutual
    stranger = {
        "client_cert": str(folder / "stranger/global-cli-nomad.pem"),
        "client_key": str(folder / "stranger/global-cli-nomad-key.pem"),
    }
    for fields, cure in [
        ({"ca_cert": ""}, "pass the cluster's CA with --ca-cert"),
        ({"ca_cert": str(folder / "stranger/nomad-agent-ca.pem")}, "pass the cluster's CA"),
        ({"tls_server_name": "other.example"}, "pass --tls-server-name"),
        ({"client_cert": "", "client_key": ""}, "pass --client-cert and --client-key"),
        (stranger, "pass --client-cert and --client-key"),
        ({"client_key": stranger["client_key"]}, "must be a matching pair"),
        ({"client_key": ""}, "needs both --client-cert and --client-key"),
        ({"ca_cert": str(folder / "none.pem")}, "none.pem: No such file"),
        ({"ca_cert": str(folder / "agent.hcl")}, "not in PEM form"),
        ({"ca_cert": "", "ca_path": str(folder / "none")}, "no CA certificates in the folder"),
        ({"address": connection.address.replace("https", "http")}, "write https://"),
    ]:
        assert cure in failure(changed(connection, **fields))


def test_https_to_a_plain_server_names_the_cure(site):
    assert "write http://" in failure(Connection(site.lab.address.replace("http", "https")))
