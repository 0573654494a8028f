"""`why`, `headroom`, `resilience` and `maintenance`, and that a real server bears them out."""

import pytest

from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.model.draft import RunJob
from tests.support.cli import eight_cores, job_file, nomadtui
from tests.support.lab import Lab, wait_for
from tests.support.site import Site

DYNAMIC = {"Networks": [{"DynamicPorts": [{"Label": "a"}, {"Label": "b"}]}]}
BY_RACK = {
    "Constraints": [{"LTarget": "${meta.rack}", "Operand": "distinct_property", "RTarget": "2"}]
}
BRISK = {"Migrate": {"MaxParallel": 8}}


@pytest.fixture
def here(tmp_path):
    """The program, on an embedded node with eight cores."""
    sysroot = eight_cores(tmp_path)
    return lambda *args: nomadtui(*args, "--embedded", "--sysroot", sysroot)


@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (("why", "app", "--set", "g/t.cores=9"), 2, "needs 9 free cores, has 6"),
        (("why", "app", "--set", "g.count=3"), 0, "binpack"),
        (("headroom", "app"), 0, "room for 2 more"),
        (("headroom",), 0, "largest allocation"),
        (("resilience",), 2, "loses all 2 instances, and stays down"),
        (("maintenance",), 2, "Cannot be drained"),
    ],
)
def test_each_answer_is_a_report_with_an_exit_code(here, tmp_path, form, args, code, words):
    assert here("apply", job_file(tmp_path, count=2, resources="cores = 2"), "-y").code == 0
    result = here(*args, "--format", form)
    assert (result.code, words in result.out) == (code, True), result


def test_batches_are_announced_on_standard_error_except_beside_json():
    arguments = "maintenance", "--demo-nodes", "3"
    assert nomadtui(*arguments).err == "Batch 1: 1 node, 9 migrated (node-2)\n"
    assert nomadtui(*arguments, "--format", "json").err == ""


def test_what_if_flags_combine_with_a_question(here, tmp_path):
    here("apply", job_file(tmp_path, count=2, resources="cores = 2"), "-y")
    [name] = [each["name"] for each in here("status", "--format", "json").json["nodes"]]
    more = "--add-node", name
    assert here("resilience", *more).code == 0
    assert here("headroom", "app", *more, "--format", "json").json["groups"][0]["more"] == 6
    assert len(here("maintenance", *more, "--format", "json").json["batches"]) == 2
    worse = here("resilience", job_file(tmp_path, "big", resources="cores = 8"), *more)
    assert (worse.code, "big.g now has every instance there" in worse.out) == (2, True)
    one = here("why", "app", *more, "--lose", name, "--node", name, "--format", "json").json
    assert [each["obstacles"] for each in one["groups"][0]["nodes"]] == [["is down"]]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("why", "frontent"), 'did you mean "frontend"'),
        (("headroom", "frontent"), 'did you mean "frontend"'),
        (("why", "frontend", "--node", "nod-7"), 'did you mean "node-7"'),
        (("maintenance", "nod-7"), 'did you mean "node-7"'),
        (("maintenance", "--where", "rack"), "expected WHAT=VALUE"),
        (("resilience", "--by", "rak"), 'did you mean "meta.rack"'),
        (("why", "missing.nomad.hcl"), "missing.nomad.hcl"),
        (("why",), "name a job"),
    ],
)
def test_a_wrong_name_gets_the_nearest_ones(args, message):
    assert message in nomadtui(*args, "--demo").error


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def site(lab):
    def few_ports(node):
        node["NodeResources"]["MaxDynamicPort"] = 20006

    site = Site(lab)
    site.ids = [
        site.add_node(cores=8, memory_mb=8192, reserved_cores=(0,), meta={"rack": "a"}),
        site.add_node(cores=4, mhz=[3000, 3000, 1000, 1000], memory_mb=6000, meta={"rack": "a"}),
        site.add_node(few_ports, cores=6, memory_mb=4096, gpus=3, meta={"rack": "b"}),
    ]
    yield site
    site.close()


def ask(site, *args):
    return nomadtui(*args, "--address", site.lab.address, "--format", "json")


def running(site, suffix=""):
    found = site.get("/allocations", suffix)
    return [a for a in found if (a["DesiredStatus"], a["ClientStatus"]) == ("run", "running")]


@pytest.mark.parametrize(
    "asked",
    [
        {"Cores": 2},
        {"CPU": 3300},
        {"MemoryMB": 1500},
        {"MemoryMB": 900, "group": DYNAMIC},
        {"group": BY_RACK},
        {"Devices": [{"Name": "gpu", "Count": 1}]},
    ],
    ids=["cores", "cpu", "memory", "ports", "distinct_property", "devices"],
)
def test_nomad_places_the_headroom_and_not_one_more(site, asked):
    site.run(site.job(2, suffix="-other", CPU=2200, MemoryMB=700))
    site.run(site.job(1, **asked))
    [group] = ask(site, "headroom", site.name).json["groups"]
    assert group["more"] > 0
    site.run(site.job(1 + group["more"] + 1, **asked))
    wait_for(lambda: not site.lab.step() and len(running(site)) > group["more"], "the rest", 30)
    site.lab.api("POST", f"/v1/job/{site.name}/evaluate", {"JobID": site.name})
    site.lab.settle(quiet=0.1)
    assert len(running(site)) == 1 + group["more"]


@pytest.mark.parametrize("asked", [{"Cores": 3}, {"MemoryMB": 3500}], ids=["cores", "memory"])
def test_each_suggestion_for_a_blocked_job_fits_in_nomad(site, asked):
    site.run(site.job(6, **asked))
    result = ask(site, "why", site.name)
    [group] = result.json["groups"]
    assert (result.code, group["unplaced"]) == (2, 6 - len(running(site)))
    assert all(each["obstacles"] for each in group["nodes"])
    assert len(group["suggestions"]) >= 1
    blocked = site.cluster().state.jobs[site.key]

    def start_over():
        site.lab.api("DELETE", f"/v1/job/{site.name}", purge=True)
        site.lab.settle(quiet=0.1)
        site.run(site.job(6, **asked))

    for each in group["suggestions"]:
        [run] = apply_settings([RunJob(blocked)], each["set"])
        site.deploy(run.job.spec)
        assert len(running(site)) == run.job.groups[0].count
        start_over()
    [[added]] = [each["add_nodes"] for each in group["alternatives"]]
    assert added["like"] == f"{site.name}-0"
    for _ in range(added["count"]):
        assert len(running(site)) < 6
        site.add_node(cores=8, memory_mb=8192, reserved_cores=(0,))
        site.lab.settle(quiet=0.2)
    wait_for(lambda: not site.lab.step() and len(running(site)) == 6, "every allocation")


@pytest.mark.parametrize("lost", range(3))
def test_a_loss_leaves_unplaced_what_was_foretold(site, lost):
    site.run(site.job(6, MemoryMB=2000))
    result = ask(site, "resilience")
    found = {each["name"]: each for each in result.json["losses"]}
    assert (result.code, [found[name]["safe"] for name in sorted(found)]) == (
        2,
        [False, True, True],
    )
    site.lab.set_node_status(site.ids[lost], "down")
    site.lab.settle(quiet=0.3)
    assert len(running(site)) == 6 - found[f"{site.name}-{lost}"]["unplaced"]


def test_each_batch_drains_with_nothing_left_unplaced(site):
    site.add_node(cores=8, memory_mb=8192)
    site.run(site.job(4, MemoryMB=2000, group=BRISK))
    result = ask(site, "maintenance")
    batches = [each["node_ids"] for each in result.json["batches"]]
    assert (result.code, sum(map(len, batches)), len(batches)) == (0, 4, 2)
    for batch in batches:
        for node_id in batch:
            site.lab.api("POST", f"/v1/node/{node_id}/drain", {"DrainSpec": {"Deadline": -1}})

        def moved(batch=batch):
            site.lab.step()
            return sum(each["NodeID"] not in batch for each in running(site)) == 4

        wait_for(moved, "the drain", 30)
        for node_id in batch:
            site.lab.api("POST", f"/v1/node/{node_id}/drain", {"MarkEligible": True})
