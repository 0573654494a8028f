"""`nomadtui rightsize`, from a real Prometheus to the job files."""

import math

import pytest

from console import api
from tests.support.cli import eight_cores, job_file, nomadtui
from tests.support.lab import Lab, make_job, make_node, wait_for
from tests.support.prometheus import DAY, HOUR, Prometheus, labels_of, series, times
from tests.support.proxy import Proxy
from tests.support.tasks import lab_with_client, shell_job, wait_until_running

ASKED = "cpu = 2000 # a guess\n        memory = 1024"


@pytest.fixture(scope="module")
def prometheus():
    def samples():
        week = times(7 * DAY)
        for name, mhz in {"web": 450, "api": 300, "hog": 10**7, "nan": math.nan}.items():
            yield from series(labels_of(name, task_group="g", task="t"), week, cpu=mhz, rss=200)
        yield from series(labels_of("young", task_group="g", task="t"), times(HOUR), cpu=1, rss=1)
        yield from series(labels_of("wide"), week, cpu=500, rss=1000)

    with Prometheus(samples()) as server:
        yield server


@pytest.fixture
def embedded(tmp_path):
    return "--embedded", "--sysroot", eight_cores(tmp_path)


@pytest.fixture
def rightsize(prometheus, embedded):
    def run(*args, address=prometheus.address):
        return nomadtui("rightsize", *args, "--prometheus", address, *embedded)

    return run


def test_json_has_each_task_and_null_for_too_little_history(rightsize, tmp_path):
    files = [job_file(tmp_path, name, resources=ASKED) for name in ("web", "young", "new")]
    result = rightsize(*files, "--format=json", "--memory-margin=50")
    found = {
        each["job"]: (
            each["cpu"]["requested"],
            each["cpu"]["suggested"],
            each["memory"]["suggested"],
        )
        for each in result.json["tasks"]
    }
    assert found == {
        "web": (2000, 450, 300),
        "young": (2000, None, None),
        "new": (2000, None, None),
    }
    assert (result.code, result.json["verdict"], result.json["format_version"]) == (1, "fits", 1)
    assert result.json["rule"]["memory_margin"] == 50


def test_write_edits_a_folder_and_then_there_is_nothing_to_do(rightsize, tmp_path):
    (folder := tmp_path / "jobs").mkdir()
    web, _, young = (job_file(folder, name, resources=ASKED) for name in ("web", "api", "young"))
    before = web.read_text(), young.read_text()
    assert rightsize(folder, "--write").code == 1
    assert web.read_text() == before[0].replace("2000", "450").replace("1024", "230")
    assert young.read_text() == before[1]
    again = rightsize(folder, "--write")
    assert again.code == 0 and "Nothing is worth changing in 3 tasks. 1 cannot" in again.out


def test_what_does_not_fit_is_not_written(rightsize, tmp_path):
    before = (hog := job_file(tmp_path, "hog", resources=ASKED)).read_text()
    result = rightsize(hog, "--write")
    assert (result.code, hog.read_text()) == (2, before)
    assert "DOES NOT FIT" in result.out and "No job file was changed" in result.err


def test_no_file_is_changed_on_a_bad_answer(rightsize, prometheus, tmp_path):
    web, nan = (job_file(tmp_path, name, resources=ASKED) for name in ("web", "nan"))
    before, writing = web.read_text(), ("--write", "--out", tmp_path / "plan")
    assert "nan.g/t cannot be sized: Prometheus gives NaN" in rightsize(web, nan, *writing).error
    assert "nan.g/t is not sized: Prometheus gives NaN" in rightsize(web, nan).out
    partial = b'{"status": "success", "data": {"result": []}, "warnings": ["a store is down"]}'
    with Proxy(prometheus.address) as proxy, Prometheus() as empty:
        proxy.fault = lambda request: (200, partial)
        assert "a store is down" in rightsize(web, *writing, address=proxy.address).error
        assert "publish_allocation_metrics" in rightsize(web, *writing, address=empty.address).error
    assert "connection refused" in rightsize(web, *writing, address=empty.address).error
    assert web.read_text() == before and not (tmp_path / "plan").exists()


def test_a_job_with_no_usage_is_told_so(rightsize, tmp_path):
    result = rightsize(job_file(tmp_path, "new"), "--format=json")
    assert (result.code, result.json["notices"][0]["code"]) == (0, "usage-missing")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--embedded"], "pass --prometheus URL"),
        (["--demo", "--prometheus="], "--prometheus is empty"),
        (["--demo", "--prometheus-token=x"], "need --prometheus URL"),
        (["--demo", "--window=soon"], '--window: expected a period such as "14d"'),
        (["--demo", "--write"], "--write needs job files"),
        (["--demo-nodes=3", "--write", "ingress"], 'no file for the job "ingress"'),
    ],
)
def test_a_mistake_gets_one_message(flags, message):
    assert message in nomadtui("rightsize", *flags).error


def test_the_demo_has_history_and_the_settings_have_the_rule(home):
    home.mkdir()
    (home / "settings.toml").write_text('[rightsize]\nwindow = "7d"\noom_margin = 50\n')
    result = nomadtui(
        "rightsize", "--demo-nodes=3", "auth", "--oom-margin=100", "--format=markdown"
    )
    assert result.code == 1 and "From 7 days" in result.out and "1024 → 2048" in result.out
    with api.connect(demo_nodes=3) as demo:
        found = demo.rightsize("auth")
        assert found.survey.tasks[0].memory.suggested == 1536
        demo.commit(demo.preview(*found.draft.changes))
        assert not demo.rightsize("auth").draft.changes


def test_a_contexts_prometheus_gets_its_own_token_and_the_plan_applies(
    prometheus, home, tmp_path, monkeypatch
):
    with Lab(acl=True) as lab, Proxy(prometheus.address) as proxy:
        for name in "abc":
            lab.add_node(make_node(name, cores=4, numa_nodes=1))
        lab.run(make_job("wide", 3, group={"Update": {"MaxParallel": 0}}, CPU=9000, MemoryMB=1150))
        lab.run(make_job("stopped"))
        lab.api("DELETE", "/v1/job/stopped")
        lab.settle()
        home.mkdir()
        (home / "settings.toml").write_text(
            f'[contexts.lab]\naddress = "{lab.address}"\ntoken = "{lab.token}"\n'
            f'prometheus = {{ address = "{proxy.address}", token_env = "OWN" }}\n'
        )
        assert "prometheus.token_env" in nomadtui("rightsize", "--context=lab").error
        assert nomadtui("status", "--context=lab").code == 0
        monkeypatch.setenv("OWN", "s3cret")
        assert "would run it again" in nomadtui("rightsize", "--context=lab", "stopped").error

        plan = tmp_path / "plan"
        result = nomadtui("rightsize", "--context=lab", "--out", plan)
        assert result.code == 1
        assert "It frees 2 nodes" in result.out and "3 running allocations restart" in result.out
        assert {each.headers["Authorization"] for each in proxy.received} == {"Bearer s3cret"}
        assert lab.token not in str(proxy.received)
        assert "s3cret" not in result.out + result.err + plan.read_text()

        proxy.received.clear()
        nomadtui("rightsize", "--context=lab", "--prometheus", proxy.address)
        assert {each.headers.get("Authorization") for each in proxy.received} == {None}

        assert nomadtui("apply", "--context=lab", "--yes", "--detach", plan).code == 0
        assert (
            lab.api("GET", "/v1/job/wide")["TaskGroups"][0]["Tasks"][0]["Resources"]["CPU"] == 500
        )


def test_it_reads_what_prometheus_scrapes_from_a_real_client():
    with lab_with_client() as lab:
        target = lab.api("GET", f"/v1/node/{lab.client_id}")["HTTPAddr"]
        scrape = {
            "job_name": "nomad",
            "scrape_interval": "100ms",
            "metrics_path": "/v1/metrics",
            "params": {"format": ["prometheus"]},
            "static_configs": [{"targets": [target], "labels": {"namespace": "monitoring"}}],
        }
        periodic = {
            "Type": "batch",
            "Periodic": {"Enabled": True, "SpecType": "cron", "Spec": "@yearly"},
        }
        with Prometheus(config={"scrape_configs": [scrape]}) as server:
            lab.run(shell_job("cron", job=periodic))
            lab.api("POST", "/v1/job/cron/periodic/force")
            lab.run(spec := shell_job("sleeper", job={"Name": "A sleeper"}))
            wait_until_running(lab, spec)
            flags = "--address", lab.address, "--prometheus", server.address, "--min-history=0"

            def sized():
                result = nomadtui("rightsize", *flags, "--format=json")
                tasks = result.json["tasks"] if result.code == 1 else []
                return all(each["memory"]["suggested"] for each in tasks) and tasks

            tasks = wait_for(sized, "suggestions", 90)
    assert {each["job"] for each in tasks} == {"cron", "sleeper"}
    for each in tasks:
        assert 0 < each["memory"]["used"] < 64 and not each["includes_cache"]
        assert each["cpu"]["suggested"] is not None
