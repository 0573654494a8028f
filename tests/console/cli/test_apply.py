import pytest

from console.committing import journal
from tests.support.cli import EXAMPLES, Answers, job_file, nomadtui


def held(host):
    status = nomadtui("status", *host, "--format", "json").json
    return {each["name"]: each["cores"] for each in status["allocations"]}


def yes_after(*args):
    """Someone else applies `args` while the question is on the screen."""

    def answer():
        assert nomadtui("apply", *args, "--yes").code == 0
        return "y\n"

    return answer


@pytest.mark.parametrize(
    ("answer", "words"), [("", "--yes"), ("\n", "not yes"), ("n\n", "not yes")]
)
def test_nothing_is_committed_without_a_yes(host, tmp_path, answer, words):
    result = nomadtui("apply", job_file(tmp_path), *host, stdin=answer)
    assert "app.g[0]" in result.out
    assert words in result.error
    assert held(host) == {}


def test_a_yes_commits_and_is_kept_in_the_history(host, tmp_path):
    assert nomadtui("apply", job_file(tmp_path), *host, stdin="yes\n").code == 0
    assert held(host) == {"app.g[0]": [0]}
    assert [journal.read(path).changes("done") for path in journal.saved()] == [["run app"]]


def test_json_is_one_object_even_when_it_asks(host, tmp_path):
    result = nomadtui("apply", job_file(tmp_path), *host, "--format", "json", stdin="y\n")
    commit = result.json["commit"]
    assert "FITS" in result.err
    assert (commit["status"], commit["done"], commit["not_done"]) == ("successful", ["run app"], [])
    assert [(each["cores"], each["previewed_cores"]) for each in commit["landed"]] == [([0], [0])]


def test_what_does_not_fit_needs_force(host, tmp_path):
    args = "apply", job_file(tmp_path, count=9), "-y", *host, "--format", "json"
    refused = nomadtui(*args)
    assert (refused.code, refused.json["commit"]["status"], held(host)) == (2, "not-committed", {})
    forced = nomadtui(*args, "--force")
    assert (forced.code, forced.json["commit"]["status"], len(held(host))) == (2, "blocked", 8)


def test_read_only_commits_nothing(host, tmp_path):
    assert "read-only" in nomadtui("apply", job_file(tmp_path), "-y", "--read-only", *host).error
    assert held(host) == {}


def test_canaries_that_await_promotion_are_a_success(host):
    args = "apply", EXAMPLES / "shop.nomad.hcl", "-y", *host, "--format", "json"
    nomadtui(*args)
    result = nomadtui(*args, "--var", "release=3")
    assert (result.code, result.json["commit"]["status"]) == (0, "awaiting-promotion")


def test_a_job_is_edited_and_stopped_from_the_clusters_copy(host, tmp_path):
    nomadtui("apply", job_file(tmp_path), "-y", *host)
    assert nomadtui("apply", "--job", "app", "--set", "g/t.cores=3", "-y", *host).code == 0
    assert held(host) == {"app.g[0]": [0, 1, 2]}
    assert nomadtui("apply", "--stop", "app", "-y", *host).code == 0
    assert held(host) == {}
    assert nomadtui("apply", "--job", "app", "-y", *host).code == 0
    assert held(host) == {"app.g[0]": [0, 1, 2]}


def test_a_rival_that_leaves_the_plan_as_it_was_needs_no_second_yes(host, tmp_path):
    rival = job_file(tmp_path, "rival", resources="cpu = 100")
    result = nomadtui("apply", job_file(tmp_path), *host, stdin=Answers(yes_after(rival, *host)))
    assert (result.code, held(host)) == (0, {"app.g[0]": [0], "rival.g[0]": []})


def test_a_rival_that_changes_the_plan_needs_one(host, tmp_path):
    answers = Answers(yes_after(job_file(tmp_path, "rival"), *host), lambda: "n\n")
    result = nomadtui("apply", job_file(tmp_path), *host, stdin=answers)
    assert "no longer gets the node and cores" in result.error
    assert (answers.left, held(host)) == ([], {"rival.g[0]": [0]})


def test_a_colleagues_change_to_the_same_job_is_shown_and_kept(host, tmp_path):
    nomadtui("apply", job_file(tmp_path), "-y", *host)
    answers = Answers(yes_after("--job", "app", "--set", "g.count=2", *host), lambda: "y\n")
    result = nomadtui("apply", "--job", "app", "--set", "g/t.cores=2", *host, stdin=answers)
    assert (result.code, "changed in app: g Count" in result.err) == (0, True)
    assert [len(cores) for cores in held(host).values()] == [2, 2]
