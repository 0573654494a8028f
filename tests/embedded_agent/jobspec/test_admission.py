"""What we take a server to store, or to refuse, compared with real servers of three versions."""

import http.server
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

from embedded_agent.jobspec.admission import InvalidJob, admit, stored_job
from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.jobspec.reading import read_job
from embedded_agent.model.admission import Admission
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.draft import RunJob
from embedded_agent.model.errors import InputError
from embedded_agent.model.rules import Rules
from embedded_agent.model.secrets import redact
from embedded_agent.scheduler.planner import preview
from tests.support.build import cluster, draft, node
from tests.support.job_files import in_task, parsed, source_of
from tests.support.lab import Lab, find_nomad

JOBS = Path(__file__).with_name("jobs")
VERSIONS = {(1, 11, 3): "", (1, 9, 7): "1.9.7", (1, 7, 7): "1.7.7"}
# Vault's address leads nowhere: with identities, a server needs nothing from it.
VAULT = """
vault {{
  enabled = true
  address = "unix://{folder}/no-vault.sock"
  default_identity {{
    aud = ["vault.io"]
    ttl = "1h"
  }}
}}
"""


class Consul(http.server.BaseHTTPRequestHandler):
    """A server stores a job's gateways in Consul before it stores the job."""

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"true")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module", params=VERSIONS, ids=lambda each: ".".join(map(str, each)))
def server(request, tmp_path_factory):
    config = VAULT.format(folder=tmp_path_factory.mktemp("vault"))
    with (
        Lab(nomad=find_nomad(VERSIONS[request.param]), config=config) as lab,
        socketserver.UnixStreamServer(str(lab.home / "server/no-consul.sock"), Consul) as consul,
    ):
        threading.Thread(target=consul.serve_forever, args=(0.05,), daemon=True).start()
        lab.rules = Rules(version=request.param)
        yield lab
        consul.shutdown()


def registered(server, job):
    server.run(job.spec)
    return stored_job(server.api("GET", f"/v1/job/{job.id}"))


def read(name, rules):
    return read_job(source_of((JOBS / f"{name}.nomad.hcl").read_text()), rules=rules)


@pytest.mark.parametrize("name", ["service", "connect", "batch", "system", "sysbatch"])
def test_a_server_stores_what_we_admit(server, name):
    ours = read(name, server.rules)
    theirs = registered(server, ours)
    assert diff_jobs(theirs, ours) == []
    assert diff_jobs(ours, theirs) == []
    assert ours.groups == theirs.groups


@pytest.mark.parametrize("name", ["service", "connect"])
def test_an_edit_of_the_servers_copy_changes_only_that(server, name):
    held = registered(server, read(name, server.rules))
    group = held.groups[0].name
    (run,) = apply_settings([RunJob(held)], [f"{group}.count=2"], server.rules)

    after = registered(server, run.job)

    assert diff_jobs(after, run.job) == []
    assert [(each.group, each.path) for each in diff_jobs(held, after)] == [(group, ("Count",))]


def test_the_output_of_nomad_job_inspect_is_the_same_job(server):
    held = registered(server, read("service", server.rules))
    command = [server.nomad, "job", "inspect", f"-address={server.address}", held.id]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert diff_jobs(held, read_job(source_of(printed), rules=server.rules)) == []


def test_identities_that_a_server_adds_are_no_change_to_the_file(server):
    ours = read("vault", server.rules)
    theirs = registered(server, ours)
    assert theirs.stored["TaskGroups"][0]["Tasks"][0]["Identities"][0]["Name"] == "vault_default"
    assert diff_jobs(theirs, ours) == []


def job(setting):
    return in_task("").replace("\n", f"\n{setting}\n", 1)


def group(setting):
    return in_task("", group=f"\n{setting}")


def resources(settings):
    return in_task(f"resources {{\n{settings}\n}}")


def check(settings, mark="", times='interval = "1s"\ntimeout = "1s"'):
    return in_task(f"service {{\ncheck {{ {mark}\n{settings}\n{times}\n}}\n}}")


def template(settings):
    return in_task(f'template {{\ndata = "a"\ndestination = "a"\n{settings}\n}}')


def volume(kind, settings, count=1):
    attached = 'attachment_mode = "file-system"' if kind == "csi" else ""
    body = f'type = "{kind}"\nsource = "v"\n{attached}\n{settings}'
    return group(f'count = {count}\nvolume "v" {{\n{body}\n}}')


# The line to blame is marked.
INVALID = [
    (resources("cpu = 100\ncores = 1 #!"), "not for both"),
    (resources("cpu = 0 #!"), "cpu must be at least 1"),
    (resources("memory = 9 #!"), "memory must be at least 10"),
    (resources("memory = 512\nmemory_max = 256 #!"), "cannot be below memory"),
    (resources('numa { affinity = "requir" } #!'), 'did you mean "require"'),
    (resources('device "gpu" {\nconstraint { distinct_hosts = true } #!\n}'), "not a device"),
    (job("priority = 101 #!"), "between [1, 100]"),
    (job('type = "servce" #!'), 'did you mean "service"'),
    (job('datacenters = [""] #!'), "one or more names"),
    (job('periodic { cron = "@daily" } #!'), "only a batch"),
    (job("update { max_parallel = -1 } #!"), "max_parallel must be at least 0"),
    (job("update { auto_promote = true } #!"), "needs a canary"),
    (job('reschedule { delay = "1s" } #!'), "at least 5s"),
    (job('type = "system"\nspread { attribute = "a" } #!'), "cannot have a spread"),
    (job('constraint {\nattribute = "a"\noperator = "~" #!\n}'), "the operator must be"),
    (job('constraint { #!\nattribute = "a"\nregexp = "("\n}'), "not a regular expression"),
    (job('constraint { #!\nattribute = "a"\nversion = "new"\n}'), "not a version range"),
    (job('affinity {\nattribute = "a"\nvalue = "b"\nweight = 0 #!\n}'), "cannot be 0"),
    (job('group "empty" {} #!'), "at least one task"),
    (group("count = -1 #!"), "count must be at least 0"),
    (group("count = 5 #!\nscaling {\nmin = 1\nmax = 3\n}"), "with this scaling block"),
    (group("ephemeral_disk { size = 100 } #!"), "100 MiB of logs"),
    (group("reschedule { attempts = 2 } #!"), "unlimited = false"),
    (group('restart { interval = "10s" } #!'), "hold every attempt"),
    (group('migrate { health_check = "manual" } #!'), "checks or task_states"),
    (group('network {\nport "a" {}\nport "a" {} #!\n}'), 'already a port labelled "a"'),
    (group('network {\nport "a" { static = 1 }\nport "b" { static = 1 } #!\n}'), 'taken by "a"'),
    (group('network {\nport "a" { static = 70000 } #!\n}'), "65,535"),
    (group('volume "v" { #!\ntype = "csi"\nsource = "v"\n}'), "needs an access_mode"),
    (in_task('}\ntask "t" { #!\ndriver = "exec"'), 'already a task named "t"'),
    (in_task('}\ntask "u" { #!'), "needs a driver"),
    (in_task('lifecycle { hook = "start" } #!'), "hook must be"),
    (in_task('volume_mount {\nvolume = "v" #!\ndestination = "/v"\n}'), "no host or csi volume"),
    (in_task('service { port = "http" } #!'), "which no network has"),
    (in_task('service { name = "a_b" } #!'), "letters, digits and inner dashes"),
    (in_task("service {}\nservice {} #!"), "already a service"),
    (in_task('service {}\nservice {\nname = "b"\nprovider = "nomad" #!\n}'), "one provider"),
    (in_task('service { provider = "nomd" } #!'), 'did you mean "nomad"'),
    (in_task("service {\nconnect {} #!\n}"), "belongs in a group's service"),
    (check('type = "htp" #!'), 'did you mean "http"'),
    (check('type = "http"', "#!"), "needs a path"),
    (check('type = "script"', "#!"), "needs a command"),
    (check('type = "tcp"', "#!"), "needs a port"),
    (check('type = "script"\ncommand = "a"', "#!", times=""), "interval must be set"),
    (in_task('template { data = "a" } #!'), "needs a destination"),
    (in_task('template { destination = "a" } #!'), "a source or data"),
    (template('change_mode = "reload" #!'), "change_mode must be"),
    (template('change_mode = "script" #!\nchange_script {}'), "with a command"),
    (template('change_mode = "signal" #!\nchange_signal = "HUP"\nenv = true'), "send a signal"),
    (template('perms = "rwx" #!'), "in octal"),
    (template('wait { #!\nmin = "2s"\nmax = "1s"\n}'), "longer than its max"),
    (template('}\ntemplate {\ndata = "b"\ndestination = "a" #!'), "already writes a"),
    (in_task("artifact {} #!"), "an artifact needs a source"),
    (in_task("logs { max_files = 0 } #!"), "max_files must be at least 1"),
    (in_task('kill_timeout = "11m" #!'), "the group's progress_deadline"),
    (in_task('}\ntask "a/b" { #!\ndriver = "exec"'), "cannot hold a slash"),
    (in_task('leader = true\n}\ntask "u" {\ndriver = "exec"\nleader = true #!'), "its leader"),
    (job('type = "batch"\nperiodic {} #!'), "needs cron or crons"),
    (job('type = "batch"\nparameterized { payload = "a" } #!'), "payload must be"),
    (volume("csi", 'access_mode = "single-node-writer" #!', count=2), "count of 2 needs per_alloc"),
    (volume("csi", 'access_mode = "multi-node-single-writer" #!', count=3), "count of 3 needs"),
    (volume("csi", 'access_mode = "multi-node-reader-only" #!'), "needs read_only = true"),
    (volume("host", 'access_mode = "multi-node-multi-writer" #!'), "host volume's access_mode"),
    (volume("host", "mount_options {} #!"), "host volume cannot have mount_options"),
]


@pytest.mark.parametrize(("text", "says"), INVALID, ids=[says for _, says in INVALID])
def test_an_invalid_job_is_refused_at_its_line(text, says):
    with pytest.raises(InputError) as refusal:
        read_job(source_of(text))
    assert says in refusal.value.message
    assert "#!" in text.splitlines()[refusal.value.line - 1]


def test_a_server_refuses_those_too(server):
    def accepts(text):
        reply = server.http.post("/v1/job/j/plan", json={"Job": parsed(text)})
        return reply.is_success

    assert accepts(in_task(""))
    assert [says for text, says in INVALID if accepts(text)] == []


@pytest.mark.parametrize("name", ["service", "connect", "batch", "system", "sysbatch"])
def test_a_job_is_still_valid_with_its_secrets_redacted_as_in_a_snapshot(name):
    job = read(name, Rules())
    assert admit(redact(job.stored, "salt")).groups[0].count == job.groups[0].count


def test_a_count_past_the_limit_is_refused():
    with pytest.raises(InvalidJob, match="50,000 at most"):
        admit(parsed(group("count = 1e9")))


def test_a_job_that_names_no_namespace_gets_the_clusters():
    assert admit(parsed(in_task("")), namespace="web").key == ("web", "j")
    assert admit(parsed(job('namespace = "own"')), namespace="web").key == ("own", "j")


def test_limits_that_are_unknown_refuse_nothing_but_leave_a_doubt():
    rules = Rules(admission=Admission("global", limits=None))
    urgent = admit(parsed(job("priority = 150").replace('"exec"', '"raw_exec"')), rules=rules)
    plan = preview(cluster([node("a")], rules=rules), draft(urgent))
    assert (plan.verdict, plan.notices[0].code) == ("may-not-fit", "unknown-limit")
