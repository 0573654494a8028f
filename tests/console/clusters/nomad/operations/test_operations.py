"""Against a real server, with ACLs, and a real client."""

import os
import pty
import select
import socket
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from console.clusters.nomad.operations import events
from console.clusters.nomad.proxies import Proxies
from console.clusters.protocol import Unsupported
from console.screens.resources.evaluations import failures
from console.screens.resources.terminal import RESET, attach
from embedded_agent.model.draft import Draft, SignalAllocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.scheduler.planner import preview
from tests.support.commits import commit
from tests.support.lab import Lab, find_nomad, make_job, make_node, wait_for
from tests.support.proxy import Proxy
from tests.support.tasks import cluster_of, lab_with_client, shell_job, wait_until_running

TALKER = JobKey("default", "talker")
SOURCE = 'job "talker" {\n  # 日本語\n}\n'
SCRIPT = """
echo out; echo err >&2
printf 'héllo' > 'local/a b&c.txt'
trap 'echo got-usr1' USR1
while :; do sleep 0.1 & wait; done
"""


@pytest.fixture(scope="module")
def lab():
    check = {"Name": "alive", "Type": "tcp", "Interval": 10**9, "Timeout": 10**9}
    service = {"Name": "talk", "Provider": "nomad", "PortLabel": "http", "Checks": [check]}
    group = {"Networks": [{"DynamicPorts": [{"Label": "http"}]}], "Services": [service]}
    talker = shell_job("talker", SCRIPT, group=group)
    submission = {"Source": SOURCE, "Format": "hcl2", "VariableFlags": {"password": "hunter2"}}
    slow = {"RestartPolicy": {"Attempts": 9, "Delay": 60 * 10**9, "Interval": 3600 * 10**9}}
    with lab_with_client(acl=True) as lab:
        lab.api("POST", "/v1/jobs", {"Job": talker, "Submission": submission})
        lab.run(shell_job("crasher", "exit 3", group=slow))
        lab.run(shell_job("once", "echo last words", job={"Type": "batch"}))
        lab.run(make_job("huge", 2, MemoryMB=10**7))
        wait_until_running(lab, talker)
        yield lab


@pytest.fixture(scope="module")
def cluster(lab):
    cluster = cluster_of(lab)
    cluster.load()
    cluster.watch(lambda: None)
    yield cluster
    cluster.close()


@pytest.fixture
def operations(cluster):
    return cluster.operations()


@pytest.fixture
def talker(cluster):
    return next(iter(cluster.state.allocations_of(TALKER)))


@pytest.fixture(scope="module")
def weak_token(lab):
    lab.api("POST", "/v1/acl/policy/weak", {"Name": "weak", "Rules": 'agent { policy = "read" }'})
    return lab.api("POST", "/v1/acl/token", {"Type": "client", "Policies": ["weak"]})["SecretID"]


def read_until(chunks, wanted):
    seen = b""
    for chunk in chunks:
        seen += chunk
        if wanted in seen:
            return seen
    raise AssertionError(f"it ended without {wanted!r}: {seen!r}")


def test_stdout_and_stderr_are_apart(operations, talker):
    assert b"err" not in read_until(operations.logs(talker, "main", "stdout", 4096), b"out\n")
    assert b"out" not in read_until(operations.logs(talker, "main", "stderr", 4096), b"err\n")


def test_a_signal_reaches_the_task_and_its_log_is_followed(lab, operations, talker):
    chunks = iter(operations.logs(talker, "main", "stdout", 4096))
    read_until(chunks, b"out\n")
    cluster, draft = cluster_of(lab), Draft((SignalAllocation(talker.job, talker.id, "SIGUSR1"),))
    plan = preview(cluster.load(), draft)
    [write] = cluster.prepare(draft, plan)
    assert cluster.has_landed(write.evidence) is None
    assert commit(cluster, draft, plan).done == draft.changes
    wait_for(lambda: cluster.has_landed(write.evidence), "its event")
    assert read_until(chunks, b"\n") == b"got-usr1\n"


def test_closing_ends_a_quiet_log(operations, talker):
    stream = operations.logs(talker, "main", "stderr", 4096)
    chunks = iter(stream)
    read_until(chunks, b"err\n")
    with ThreadPoolExecutor() as pool:
        rest = pool.submit(list, chunks)
        stream.close()
        assert rest.result(20) == []


def test_the_log_of_a_finished_task_ends(cluster, operations):
    def finished():
        allocations = cluster.state.allocations_of(JobKey("default", "once"))
        return [each for each in allocations if each.status == "complete"]

    [once] = wait_for(finished, "finished task")
    assert b"".join(operations.logs(once, "main", "stdout", 4096)) == b"last words\n"


def test_files_are_listed_and_read(operations, talker):
    [file] = wait_for(lambda: operations.files(talker, "/main/local"), "file")
    assert (file.name, file.size, file.is_dir) == ("a b&c.txt", 6, False)
    assert operations.read_file(talker, "/main/local/a b&c.txt", 1, 4) == "éll".encode()
    with pytest.raises(NomadtuiError, match="no such file"):
        operations.files(talker, "/nowhere")


def test_stats_of_a_task_and_of_its_node(operations, talker):
    use = wait_for(lambda: operations.usage(talker).get("main"), "stats")
    assert 0.1 < use.memory_mb < 64
    assert operations.node_usage(talker.node_id).memory_mb > use.memory_mb


def test_checks_and_services(operations, talker):
    def failed():
        return [each for each in operations.checks(talker) if each.status == "failure"]

    [check] = wait_for(failed, "failed check")
    [service] = operations.services("*")
    assert (service.name, service.alloc_id, service.port) == ("talk", talker.id, talker.ports[0][1])
    assert (check.name, check.service) == ("alive", "talk")
    assert "refused" in check.output


def test_only_tasks_that_went_wrong_are_troubled(operations):
    [report] = wait_for(lambda: operations.troubled_tasks("*"), "troubled task")
    assert report.name == "crasher.app[0]"
    assert "Exit Code: 3" in [each.message for each in report.tasks["main"].events]


def test_a_blocked_evaluation_in_plain_words(operations):
    [blocked] = wait_for(lambda: operations.evaluations("*", status="blocked"), "evaluation")
    assert list(failures(blocked)) == ["No room for 2 of app: too little memory is free on 1 node"]
    assert {each.job_id for each in operations.evaluations(*TALKER)} == {"talker"}


def test_the_source_comes_back_without_its_variables_values(operations):
    assert operations.submission(TALKER, 0) == (SOURCE, ("password",))
    with pytest.raises(Unsupported, match="kept no source for version 0 of huge"):
        operations.submission(JobKey("default", "huge"), 0)


def test_events_go_on_from_an_index(lab, operations):
    index = lab.run(make_job("news", 0))["JobModifyIndex"]
    stream = operations.events("*", after=index - 1)
    event = next(each for each in stream if each.topic == "Job")
    stream.close()
    assert (event.index, event.type, event.subject) == (index, "JobRegistered", "news")


def test_exec_has_a_terminal_that_resizes_and_an_exit_code(operations, talker):
    session = operations.execute(talker, "main", ["/bin/sh"])
    session.resize(91, 33)
    session.write(b'until [ "$(stty size)" = "33 91" ]; do sleep 0.05; done\n')
    session.write(b"echo $NOMAD_TASK_NAME-$((6 * 7)); exit 7\n")
    assert b"main-42" in b"".join(session.output())
    assert session.exit_code == 7


def test_exec_through_a_unix_socket(lab, talker, tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "nomad.sock"

    def relay(source, sink):
        while data := source.recv(4096):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    def serve():
        address = "127.0.0.1", lab.ports["http"]
        with listener.accept()[0] as ours, socket.create_connection(address) as theirs:
            answers = pool.submit(relay, theirs, ours)
            relay(ours, theirs)
            answers.exception()

    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind(str(path))
        listener.listen()
        listener.settimeout(30)
        pool.submit(serve)
        operations = cluster_of(lab, address=f"unix://{path}").operations()
        with closing(operations.execute(talker, "main", ["/bin/sh"])) as session:
            session.write(b"expr 6 \\* 7; exit\n")
            assert b"42" in b"".join(session.output())


def test_exec_in_a_task_that_is_not_there_says_so(operations, talker):
    with pytest.raises(NomadtuiError, match="task not found"):
        list(operations.execute(talker, "other", ["/bin/sh"]).output())


def test_exec_goes_through_a_proxy(lab, talker):
    with Proxy(lab.address) as proxy:
        elsewhere = {"address": "http://nomad.invalid:4646", "proxies": Proxies(proxy.address)}
        operations = cluster_of(lab, **elsewhere).operations()
        assert b"42" in b"".join(operations.execute(talker, "main", ["expr", "42"]).output())
    assert [each.method for each in proxy.received] == ["CONNECT"]


def test_exec_tries_again_after_a_429_and_quotes_a_gateways_403(lab, talker):
    with Proxy(lab.address) as proxy:
        operations = cluster_of(lab, address=proxy.address).operations()
        proxy.fail_once("gateway 429", lambda request: True)
        assert b"42" in b"".join(operations.execute(talker, "main", ["expr", "42"]).output())
        assert proxy.received[1].headers["User-Agent"].startswith("nomadtui/")
        proxy.fault = lambda request: (403, b"RBAC: access denied")
        with pytest.raises(NomadtuiError, match=r"gateway .*RBAC: access denied"):
            operations.execute(talker, "main", ["true"])


def test_exec_follows_no_redirect(lab, talker):
    with Proxy(lab.address) as elsewhere, Proxy(lab.address) as proxy:
        moved = 307, b"", {"Location": elsewhere.address.replace("http", "ws", 1)}
        proxy.fault = lambda request: moved
        with pytest.raises(NomadtuiError, match="redirect"):
            cluster_of(lab, address=proxy.address).operations().execute(talker, "main", ["true"])
        assert (len(proxy.received), len(elsewhere.received)) == (1, 0)


@pytest.mark.parametrize(("last_keys", "code"), [(b"exit 5\r", 5), (b"\r~.", None)])
def test_a_terminal_is_joined_to_a_shell_and_left_as_it_was(operations, talker, last_keys, code):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 80))
    before = termios.tcgetattr(theirs)

    def printed():
        while select.select([ours], [], [], 30)[0]:
            yield os.read(ours, 4096)

    session = operations.execute(talker, "main", ["/bin/sh"])
    with ThreadPoolExecutor() as pool:
        ended = pool.submit(attach, session, "Connected", theirs, theirs)
        try:
            read_until(printed(), b"Connected")
            termios.tcsetwinsize(ours, (40, 120))
            os.write(
                ours, b'until [ "$(stty size)" = "40 120" ]; do sleep 0.05; done; expr 6 \\* 7\r'
            )
            read_until(printed(), b"42")
            os.write(ours, last_keys)
            read_until(printed(), RESET.strip())
        finally:
            session.close()
        assert ended.result(30) == code
    assert termios.tcgetattr(theirs) == before


def test_read_only_refuses_every_write_before_it_is_sent(lab, talker):
    operations = cluster_of(lab, read_only=True).operations()
    assert "read-only" in operations.write_refusal()
    with pytest.raises(Unsupported, match="read-only"):
        operations.execute(talker, "main", ["/bin/sh"])
    assert operations.tasks(talker).tasks["main"].restarts == 0


@pytest.mark.parametrize(
    ("capability", "attempt"),
    [
        ("read-logs", lambda ops, alloc: list(ops.logs(alloc, "main", "stdout", 1))),
        ("read-fs", lambda ops, alloc: ops.files(alloc, "/")),
        ("alloc-exec", lambda ops, alloc: list(ops.execute(alloc, "main", ["true"]).output())),
        ("node:read", lambda ops, alloc: ops.node_usage(alloc.node_id)),
        ("read-job", lambda ops, alloc: ops.versions(alloc.job)),
        ("read-job", lambda ops, alloc: list(ops.events("*"))),
    ],
)
def test_a_weak_token_is_told_what_it_lacks(
    lab, weak_token, talker, monkeypatch, capability, attempt
):
    monkeypatch.setattr(events, "GREETING_S", 0.3)
    with pytest.raises(Unsupported, match=capability) as refusal:
        attempt(cluster_of(lab, token=weak_token).operations(), talker)
    assert weak_token not in str(refusal.value)


def test_the_oldest_server_answers_or_says_why_not():
    with Lab(nomad=find_nomad("1.3.14")) as lab:
        node_id = lab.add_node(make_node("node-1"))
        lab.run(make_job("old", job={"Datacenters": ["dc1"]}, MemoryMB=10**7))
        operations, key = cluster_of(lab).operations(), JobKey("default", "old")
        assert wait_for(lambda: operations.evaluations("*", status="blocked"), "evaluation")
        assert operations.troubled_tasks("*") == []
        assert operations.services("*") == []
        assert [job.version for job in operations.versions(key)] == [0]
        assert [each.message for each in operations.node_events(node_id)] == ["Node registered"]
        assert next(each for each in operations.events("*") if each.topic == "Job").subject == "old"
        with pytest.raises(Unsupported, match="kept no source"):
            operations.submission(key, 0)
