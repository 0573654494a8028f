import pytest

from tests.support.cli import eight_cores, job_file, nomadtui

BIG = "--shape", "big:cores=16,memory=64GiB,price=2.5"


@pytest.fixture
def here(tmp_path):
    """The program, on an embedded node with eight cores, four of which are taken."""
    sysroot = eight_cores(tmp_path)

    def run(*args):
        return nomadtui(*args, "--embedded", "--sysroot", sysroot)

    assert run("apply", job_file(tmp_path, count=2, resources="cores = 2"), "-y").code == 0
    return run


@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (("--survive", 0), 0, "Nothing to add"),
        (("--scale", "app=4x"), 1, "Add 2 nodes"),
        (("--job", "app", "--set", "g/t.cores=17", *BIG), 2, "No number of nodes would help"),
    ],
)
def test_the_exit_code_says_what_is_to_do(here, form, args, code, words):
    result = here("capacity", *args, "--format", form)
    assert (result.code, words in result.out) == (code, True), result


def test_a_folder_of_new_jobs_as_json(here, tmp_path):
    (folder := tmp_path / "jobs").mkdir()
    job_file(folder, "one", 4, "cores = 4")
    job_file(folder, "two", 2, "cores = 4")
    found = here("capacity", folder, *BIG, "--format", "json").json
    assert (found["format_version"], found["verdict"], found["price"]) == (1, "fits", 7.5)
    (add,) = found["add"]
    assert (add["shape"], add["pool"], add["count"], add["binds"]) == ("big", "default", 3, "cores")
    assert add["with_one_fewer"]["lost"] == ["a new node"]


def test_malformed_flags_are_refused_before_any_cluster_is_loaded():
    missing = "--snapshot", "no-such-file"
    assert (
        '--shape "big:cores=x": cores=x'
        in nomadtui("capacity", "--shape", "big:cores=x", *missing).error
    )
    assert '--scale "web": expected' in nomadtui("capacity", "--scale", "web", *missing).error
