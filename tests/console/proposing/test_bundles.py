"""Jobs out of `terraform show -json` and `nomad-pack render`."""

import json

from tests.support.repositories import codes, counted_by, counts, job, states, write

JSON = "--format", "json"
HEAD = {"format_version": "1.2", "terraform_version": "1.9.5"}
API_JOB = {"ID": "api", "TaskGroups": [{"Name": "g", "Tasks": [{"Name": "t", "Driver": "exec"}]}]}


def arguments(jobspec, variables=None, **more):
    hcl2 = [{"allow_fs": False, "vars": variables}] if variables else []
    return {"jobspec": jobspec, "hcl2": hcl2, "json": None, **more}


def resource(address, **fields):
    return {"address": address, "mode": "managed", "type": "nomad_job", **fields}


def change(address, before, after, unknown=None):
    return resource(address, change={"before": before, "after": after, "after_unknown": unknown})


def test_a_state_with_child_modules_and_variables(run):
    inner = [
        resource(
            'module.a.module.b.nomad_job.x["1"]', values=arguments(counted_by("x"), {"n": "3"})
        )
    ]
    root = {
        "resources": [
            resource("nomad_job.api", values=arguments(json.dumps({"Job": API_JOB}), json=True)),
            resource("data.nomad_job.other", mode="data", values={"job_id": "other"}),
            resource("local_file.big", type="local_file", values={"content": "x" * (5 << 20)}),
        ],
        "child_modules": [{"child_modules": [{"resources": inner}]}],
    }
    shown = json.dumps(HEAD | {"values": {"root_module": root}})
    result = run("plan", "-", "--namespace", "other", *JSON, stdin=shown)
    assert counts(result) == {"api": 1, "x": 3}
    assert {each["namespace"] for each in result.json["jobs"]} == {"default"}
    assert result.json["jobs"][0]["file"] == "<stdin>#nomad_job.api"


def test_a_plan_with_kept_counts_and_a_destroyed_job(run):
    write({"jobs/web.nomad": job("web", 4), "jobs/old.nomad": job("old")})
    run("apply", "jobs", "--yes")
    changes = [
        change("nomad_job.old", arguments(job("old")), None),
        change(
            "nomad_job.web",
            arguments(job("web")),
            arguments(job("web", memory=20), preserve_counts=True),
            {"modify_index": True, "hcl2": []},
        ),
    ]
    write({"plan.json": json.dumps(HEAD | {"resource_changes": changes})})
    result = run("plan", "plan.json", *JSON)
    assert states(result) == {"web": "changed", "old": "deleted"}
    assert (counts(result), codes(result)) == ({"web": 4}, ["job-deleted"])
    assert "stop old" in run("plan", "plan.json", "--stop-deleted", *JSON).json["changes"]
    assert "--write has no file" in run("plan", "plan.json", "--set", "g.count=2", "--write").error


def test_what_terraform_does_not_know_yet_is_not_guessed(run):
    changes = [
        change("nomad_job.a", None, {"hcl2": []}, {"jobspec": True}),
        change("nomad_job.b", None, arguments(counted_by("b")), {"hcl2": [{"vars": {"n": True}}]}),
    ]
    write({"plan.json": json.dumps(HEAD | {"resource_changes": changes})})
    assert run("plan", "plan.json").error.count("only after apply") == 2


def test_other_output_of_terraform_is_explained(run):
    for shown, message in {
        json.dumps({"version": 4, "terraform_version": "1.9.5"}): "not the output of",
        json.dumps(HEAD): "there is no job in it",
        json.dumps(HEAD)[:-1]: "cut short or damaged",
    }.items():
        assert message in run("plan", "-", stdin=shown).error


def test_a_rendered_pack_keeps_the_meta_that_nomad_pack_adds(run):
    template = 'template {\n destination = "x"\n data = <<EOT\netc/conf:\n\nEOT\n}'
    meta = 'meta = {\n "pack.name" = "shop"\n}'
    write({"deployed.nomad": job("web", job=meta, task=template)})
    run("apply", "deployed.nomad", "--yes")
    files = {
        "shop/cache/cache.nomad": job("cache"),
        "shop/config.yml": "job: none\n",
        "shop/off.nomad": "",
        "shop/web.nomad": job("web", task=template),
        "outputs.tpl": "Deployed.",
    }
    rendered = "".join(f"{name}:\n\n{text}\n" for name, text in files.items())
    assert states(run("plan", "-", *JSON, stdin=rendered)) == {"cache": "new", "web": "unchanged"}
    broken = rendered.replace("count", "cuont", 1)
    assert "<stdin>#shop/cache/cache.nomad:4:5" in run("plan", "-", stdin=broken).error
