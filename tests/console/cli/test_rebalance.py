import shutil

import pytest

from console.committing.runs import journal
from tests.support.cli import EXAMPLES, ROOT, job_file, nomadtui

DEMO = "rebalance", "--demo", "--survive", 0  # simulating the losses takes seconds


def test_the_report_shows_the_moves_the_picture_and_what_is_left():
    result = nomadtui(*DEMO)
    assert result.code == 1
    for words in ("would bring the nodes' loads", "█", "Moves, in order", "--include batch"):
        assert words in result.out
    assert "--steer closes" in result.out
    assert "the fullest first" in nomadtui("rebalance", "--demo-nodes", 30, "--survive", 0).out


def test_the_json_names_each_move_and_the_nodes_that_are_emptied():
    found = nomadtui(*DEMO, "--goal", "pack", "--steer", "--format", "json").json
    assert {"format_version", "cluster", "warnings", "notices"} <= found.keys()
    assert {"namespace", "name", "from_node", "node", "certain"} <= found["moves"][0].keys()
    sources = {each["from_node"] for each in found["moves"] if each["purpose"] == "empty"}
    assert sources == set(found["emptied"])


def test_the_exit_code_says_whether_there_is_room(tmp_path):
    assert nomadtui(*DEMO, "--max-moves", 0).code == 0
    assert nomadtui(*DEMO, "--for", EXAMPLES / "web.nomad.hcl").code == 0
    assert nomadtui(*DEMO, "--for", "frontend").code == 0
    too_large = nomadtui(*DEMO, "--for", job_file(tmp_path, resources="cores = 500"))
    assert (too_large.code, "No moves were found" in too_large.out) == (2, True)


def test_a_run_that_nomad_would_only_undo_is_not_started():
    result = nomadtui(*DEMO, "--run", "--yes", "--max-moves", 1, "--format", "json")
    assert (result.code, result.json["run"]) == (2, None)
    assert "unless they are steered" in result.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--goal", "pack", "--for", "db"), "--for is a goal of its own"),
        (("--yes",), "go with --run"),
        (("--for", "dbb"), 'there is no job "dbb"'),
        (("--by", "rakc", "--survive", 1), 'no node has "rakc"'),
        (("--survive", "-1"), "--survive"),
        (("--run", "--read-only"), "no run can be made"),
    ],
)
def test_bad_input_gets_one_message(flags, words):
    assert words in nomadtui(*DEMO, *flags).error


def test_a_record_of_version_1_is_resumed():
    sample = ROOT / "tests" / "samples" / "run-rebalance-v1.json"
    run_id = journal.read(sample).id
    journal.scratch(run_id).mkdir(parents=True)
    shutil.copy(sample, journal.folder() / f"{run_id}.json")
    resumed = nomadtui("resume", "--demo", "--yes", "--format", "json")
    assert (resumed.code, resumed.json["run"]["done"]) == (0, 3), resumed
