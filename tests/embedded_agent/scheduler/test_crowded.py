"""Where nearly every node is full, a walk sifts them. It must still find whatever room there is."""

from random import Random

import pytest

from embedded_agent.model import draft as changes
from embedded_agent.model.plan import Score
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler.placement.walk import Walk
from embedded_agent.scheduler.planner import plan
from tests.differential.case import static_port
from tests.support.build import cluster, draft, job, node

NODES = 90
SEEDS = range(8)
PREEMPTING = Rules(preempting=("service",))


def large(name, count, **more):
    """One of its allocations fills a node."""
    return job(name, count, MemoryMB=5000, **more)


def fleet():
    return [node(f"n{number}", memory_mb=8000) for number in range(NODES)]


def holder(state, job_id):
    return next(each for each in state.allocations() if each.job.id == job_id)


def empty_nodes(state):
    return {each for each in state.nodes if not state.allocations_on(each)}


def landings(found):
    return {each.new.node_id for each in found.actions if each.new}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sieve_saves_visits_and_a_node_that_it_left_out_comes_back_once_freed(seed):
    with_room, freed, visited = {"7", "500"}, [], []

    def score(node_id):
        visited.append(node_id)
        return Score(1, node_id) if node_id in with_room else None

    def found():
        return {each.node for each in walk.sample(5, score, sieve=with_room.copy)[0]}

    walk = Walk(map(str, range(1000)), Random(seed), freed)
    assert found() == {"7", "500"}
    assert len(visited) < 100
    with_room.add("900")
    freed.append("900")
    assert found() == {"7", "500", "900"}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_last_few_nodes_with_room_are_all_found(seed):
    state = cluster(fleet(), large("old", NODES - 3))
    found = plan(state, draft(large("new", 4)), seed)
    assert (landings(found), found.failures[0].unplaced) == (empty_nodes(state), 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_what_one_loss_learns_of_the_room_misleads_no_other(seed):
    state = cluster(fleet(), large("old", NODES - 2), large("other", 1))
    (empty,), loss = empty_nodes(state), changes.LoseNode(holder(state, "old").node_id)
    closing, opening = (changes.SetEligibility(empty, each) for each in (False, True))
    assert landings(plan(state, draft(loss), seed)) == {empty}
    assert plan(state, draft(closing, loss), seed).failures

    closed = plan(state, draft(closing)).after
    assert plan(closed, draft(loss), seed).failures
    assert landings(plan(closed, draft(opening, loss), seed)) == {empty}
    other = holder(closed, "other")
    freed = closed.derive(without_allocations=[other], without_jobs=[other.job])
    assert landings(plan(freed, draft(loss), seed)) == {other.node_id}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_one_holder_of_a_port_that_may_be_evicted_is_found(seed):
    def on_port(name, count, priority):
        return job(name, count, job={"Priority": priority}, group=static_port(80))

    state = cluster(
        fleet(), on_port("high", NODES - 1, 80), on_port("low", 1, 20), rules=PREEMPTING
    )
    only = {holder(state, "low").node_id}
    assert landings(plan(state, draft(on_port("new", 1, 50)), seed)) == only
    loss = changes.LoseNode(holder(state, "high").node_id)
    assert landings(plan(state, draft(loss), seed)) == only
