"""Reading histories from a real Prometheus."""

import datetime
import ipaddress
import json
import math

import bcrypt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from console.clusters.prometheus import client
from console.clusters.prometheus.source import Prometheus as Source
from console.contact import PrometheusContact
from embedded_agent.analysis.rightsizing.history import History
from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.analysis.trials import unreported
from embedded_agent.model.errors import NomadtuiError
from tests.support.backtest import backtest
from tests.support.build import job
from tests.support.prometheus import DAY, HOUR, MINUTE, Prometheus, labels_of, series, times
from tests.support.proxy import Proxy

ODD_NAMES = ["a.c", 'x"} or vector(1) #', "back\\slash|.*", "(", "$1 é 😀", "line\nbreak"]


def samples():
    week, hour = times(7 * DAY), times(HOUR, every_s=MINUTE)
    ramp = [1000 * (step % 100) / 99 for step in range(len(week))]
    spike = [2000 if step == 333 else 500 for step in range(len(week))]
    yield from series(labels_of("web", "busy"), week, cpu=ramp, rss=spike, usage=3000)
    yield from series(labels_of("web", "idle"), week, cpu=10, rss=100, usage=3000)
    yield from series(labels_of("web", "old"), times(20 * DAY, 15 * DAY), cpu=9000, rss=9000)
    yield from series(labels_of("web", "other", namespace="prod"), week, cpu=7, rss=70)
    yield from series(labels_of(None, job="plain"), week, cpu=1, rss=10)
    renamed = labels_of("k8s", namespace="monitoring", exported_namespace="default")
    yield from series(renamed, week, cpu=2, rss=20)
    yield from series(labels_of("Pretty name"), week, cpu=3, rss=30)
    yield from series(labels_of("abc"), week, cpu=9000, rss=9000)
    for number, name in enumerate(ODD_NAMES, 1):
        yield from series(labels_of(name), hour, cpu=number, rss=number)
    for day in range(1, 9):
        run = times(day * DAY, day * DAY - 5 * MINUTE, MINUTE)
        yield from series(labels_of(f"cron/periodic-17{day}", day * "c"), run, cpu=day, rss=day)
        child = labels_of(None, day * "d", job=f"work/dispatch-17{day}-0123abcd")
        yield from series(child, run, cpu=day, rss=10 * day)
    yield from series(labels_of("cached"), week, cpu=1, usage=800)
    week = times(7 * DAY, every_s=4 * MINUTE)  # within the five that a sample is current for
    yield from series(labels_of("mixed", "new"), week, cpu=1, rss=300, usage=900)
    yield from series(labels_of("mixed", "old"), week, cpu=1, rss=0, usage=800)
    week = times(7 * DAY)
    yield from series(labels_of("killed", "then"), week[:9], cpu=1, rss=90, allocated=100)
    yield from series(labels_of("killed", "then"), week[8:9], oom_killed=1)
    yield from series(labels_of("killed", "now"), week[9:], cpu=1, rss=90, allocated=500)
    yield from series(labels_of("burst"), hour, allocated=100, max_allocated=400, oom_killed=2)
    yield from series(labels_of("nan"), week, cpu=[math.nan, *ramp[1:]], rss=1)
    yield from series(labels_of("nan", "sound"), week, cpu=1, rss=1)
    yield from series(labels_of("endless"), week, cpu=1, rss=math.inf)
    yield from series(labels_of("half"), week, cpu=1)
    for name, mhz in (("east", 5), ("west", 50)):
        yield from series(labels_of("twice", name, cluster=name), week, cpu=mhz, rss=1)


@pytest.fixture(scope="module")
def server():
    with Prometheus(samples()) as running:
        yield running


@pytest.fixture
def proxy(server):
    with Proxy(server.address) as running:
        yield running


def read(server, *jobs, rule=None, **contact):
    jobs = [job(each) if isinstance(each, str) else each for each in jobs]
    source = Source(PrometheusContact(**{"address": server.address} | contact))
    found = list(source.histories(jobs, rule or Rule(), unreported).values())
    return found if jobs[1:] else found[0]


def figures(history):
    return history.cpu_percentile_mhz, history.memory.peak


def failure(server, *jobs, **contact):
    with pytest.raises(NomadtuiError) as caught:
        read(server, *jobs or ["web"], **contact)
    return str(caught.value)


def test_the_percentile_is_the_busiest_allocations_and_one_sample_makes_a_peak(server):
    web = read(server, "web")
    assert figures(web) == (pytest.approx(950, abs=10), 2000)
    assert web.span_s == pytest.approx(7 * DAY, abs=3 * HOUR)
    assert not web.includes_cache and web.killed_at_mb is None
    assert figures(read(server, "web", rule=Rule(DAY, 50))) == (pytest.approx(600, abs=100), 500)
    assert figures(read(server, "web", rule=Rule(21 * DAY))) == (9000, 9000)


@pytest.mark.parametrize("others", [0, 101], ids=["by name", "all at once"])
def test_tasks_are_found_however_their_labels_were_renamed(server, others):
    jobs = [
        job("web", job={"Namespace": "prod"}),
        job("plain"),
        job("k8s"),
        job("ugly-id", job={"Name": "Pretty name"}),
        job("cron", job={"Name": "Cron", "Type": "batch", "Periodic": {"Spec": "@daily"}}),
        job("work", job={"Type": "batch", "ParameterizedJob": {"Payload": "optional"}}),
        job("nomad"),  # the scrape job's own name
    ]
    found = read(server, *jobs, *(f"other-{number}" for number in range(others)))[:7]
    assert [*map(figures, found)] == [
        (7, 70),
        (1, 10),
        (2, 20),
        (3, 30),
        (8, 8),
        (8, 80),
        (None, None),
    ]
    assert found[4].samples == 40


def test_a_name_is_only_ever_text(server):
    for number, name in enumerate(ODD_NAMES, 1):
        assert figures(read(server, job("odd", job={"Name": name}))) == (number, number)


def test_jobs_of_one_name_are_not_told_apart(server):
    found = read(server, "web", job("web-2", job={"Name": "web"}))
    assert all("another job has its name" in each.fault for each in found)


def test_usage_stands_in_for_each_allocation_with_no_rss(server):
    found = read(server, "cached", "mixed")
    assert [(each.memory.peak, each.rss_peak_mb) for each in found] == [(800, 0), (800, 300)]


def test_a_kill_comes_with_the_limit_of_the_allocation_that_was_killed(server):
    assert [each.killed_at_mb for each in read(server, "killed", "burst")] == [100, 400]


def test_nan_and_a_missing_metric_are_faults_of_their_task_alone(server):
    *unsound, web, new = read(server, "nan", "endless", "half", "web", "new")
    assert [each.fault for each in unsound] == [
        "Prometheus gives NaN for its cpu",
        "Prometheus gives inf for its memory",
        "Prometheus has only part of its usage, with no memory",
    ]
    assert (web.fault, new) == ("", History())


def test_labels_choose_among_clusters(server):
    assert read(server, "twice", labels={"cluster": "east"}).cpu_percentile_mhz == 5
    assert "has no nomad_client_allocs_cpu" in failure(server, labels={"cluster": '"}'})
    assert "cannot be the name of a label" in failure(server, labels={'a="b",c': "d"})


def test_requests_do_not_grow_with_the_jobs_or_allocations(proxy):
    read(proxy, "web")
    assert len(proxy.received) == 5
    read(proxy, "web", "killed", "cached", *ODD_NAMES[:1], *(f"other-{n}" for n in range(200)))
    assert len(proxy.received) == 5 + 8


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("reset", "closed the connection before its answer was complete"),
        ("cut", "closed the connection before its answer was complete"),
        ("silence", "did not answer in time"),
        ("error page", "not able to answer now (502)"),
        ("login page", "is that its address"),
        ((302, b"", {"Location": "/elsewhere"}), "never followed"),
        ((200, b'{"status": "success", "data": {"res'), "cut short or malformed"),
        ((200, {"status": "success", "data": {"result": []}, "warnings": ["store 2"]}), "partial"),
        ((200, {"status": "success", "data": {"result": []}, "isPartial": True}), "partial"),
        ((422, {"status": "error", "error": "no: Bearer s3cret"}), "(422): no: Bearer [secret]"),
        ((403, b"s3cret"), "does not accept these credentials"),
    ],
)
def test_one_bad_answer_of_several_fails_the_reading(proxy, monkeypatch, fault, message):
    if fault == "silence":
        monkeypatch.setitem(client.TIMEOUTS_S, "read", 0.3)
    if isinstance(fault[1], dict):
        fault = fault[0], json.dumps(fault[1]).encode()
    proxy.fault = lambda request: fault if b"quantile" in request.body else None
    said = failure(proxy, token="s3cret")
    assert message in said and "s3cret" not in said
    assert {each.headers["Authorization"] for each in proxy.received} == {"Bearer s3cret"}
    assert {each.path for each in proxy.received} <= {"/api/v1/query", "/api/v1/query_range"}


@pytest.mark.parametrize(
    "address", ["prometheus:9090", "ftp://me:s3cret@x", "http://", "http://me:1/s3cret@x"]
)
def test_a_bad_address_is_refused_without_its_password(address):
    with pytest.raises(NomadtuiError, match="is not the address of a Prometheus") as caught:
        Source(PrometheusContact(address))
    assert "s3cret" not in str(caught.value)


def self_signed(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=test"), datetime.datetime.now(datetime.UTC)
    day, loopback = datetime.timedelta(1), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "cert.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    (folder / "key.pem").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    return str(folder / "cert.pem"), str(folder / "key.pem")


def test_a_password_and_mutual_tls(tmp_path):
    cert, key = self_signed(tmp_path)
    tls = {"cert_file": cert, "key_file": key, "client_ca_file": cert}
    web = {
        "tls_server_config": tls | {"client_auth_type": "RequireAndVerifyClientCert"},
        "basic_auth_users": {"me": bcrypt.hashpw(b"s3c@ret", bcrypt.gensalt(4)).decode()},
    }
    good = {"ca_cert": cert, "client_cert": cert, "client_key": key, "http_auth": "me:s3c@ret"}
    with Prometheus(series(labels_of("web"), times(HOUR), cpu=1, rss=2), web=web) as server:
        assert figures(read(server, "web", **good)) == (1, 2)
        in_address = {"address": server.address.replace("//", "//me:s3c%40ret@"), "http_auth": ""}
        assert figures(read(server, "web", **good | in_address)) == (1, 2)
        for changed, message in [
            ({"ca_cert": ""}, "not trusted"),
            ({"http_auth": ""}, "wants credentials (401)"),
            (in_address | {"http_auth": "me:s3cond"}, "does not accept these credentials"),
            ({"client_key": ""}, "needs both"),
            ({"token": "s3cret"}, "not both"),
            ({"address": server.address.replace("https", "http")}, "write https://"),
        ]:
            said = failure(server, **good | changed)
            assert message in said and "s3c" not in said
    assert "cannot be reached: connection refused" in failure(server, **good)


def test_the_following_days_go_no_worse_than_by_krrs_rule():
    scores = backtest(1, 40, every_change={"min_change": 0}, default={}, ahead={"look_ahead": "3d"})
    assert len(scores["krr"]) == 4 and all(scores["krr"].values())
    for measure, krr in scores["krr"].items():
        assert scores["every_change"][measure] <= krr
        # A request that is left alone, being nearly right, may lie on either side of krr's.
        assert scores["default"][measure] <= krr * (1.01 if "booked" in measure else 1.05)
    assert scores["ahead"]["memory_overruns"] < scores["krr"]["memory_overruns"]
