"""Knowing that Nomad has finished, with no more waiting than its own timers call for."""

import time

# The deployment watcher and the drainer each gather news for 1 to 1.25 s before they act.
TIMERS_S = 1.9
BROKER_S, ENDLESS_S = 0.04, 20
RETRY_PERIOD_S, LONGEST_STEP_S, LOADING_S = 60, 15, 2
IDLE = ("WaitingToDequeue", "Paused")  # a leader pauses most of its workers


class Endless(Exception):
    """Nomad evaluates the job that this names again and again."""


def await_retry(led_since):
    """Each minute the leader retries the plans that it rejected. True if that had to be awaited.

    It is no step's doing, so no step may overlap it.
    """
    until_over_s = (led_since + 1 - time.monotonic()) % RETRY_PERIOD_S
    if LONGEST_STEP_S < until_over_s < RETRY_PERIOD_S - LOADING_S:
        return False
    time.sleep(until_over_s if until_over_s <= LONGEST_STEP_S else 0)
    return True


def settle(lab):
    """A drain that can go no further is brought to its deadline."""
    deployments = _running_deployments(lab)
    _settle(lab, deployments)
    for node_id in _draining(lab):
        lab.api("POST", f"/v1/node/{node_id}/drain", {"DrainSpec": {"Deadline": -1}})
        while node_id in _draining(lab):
            _await_evaluation(lab, _evaluation_index(lab), 0.3)
        _settle(lab, deployments)


def _settle(lab, deployments):
    last_news, give_up = time.monotonic(), time.monotonic() + ENDLESS_S
    while time.monotonic() < give_up:
        index = _await_schedulers(lab)
        if lab.step():
            last_news = time.monotonic()
            continue
        has_moved = _running_deployments(lab) - deployments
        patience_s = last_news + TIMERS_S - time.monotonic() if has_moved or _draining(lab) else 0
        if not _await_evaluation(lab, index, patience_s):
            return
    raise Endless(_busiest_job(lab, []))


def _busiest_job(lab, pending):
    """A system job of several groups that evicts too little never leaves its evaluation."""
    latest = lab.api("GET", "/v1/evaluations", per_page=20, reverse="true")
    suspects = [each["JobID"] for each in (*pending, *latest)]
    jobs = [lab.api("GET", f"/v1/job/{each}") for each in dict.fromkeys(suspects)]
    running = [job for job in jobs if not job["Stop"]]
    return max(running, key=lambda job: (job["Type"] == "system", len(job["TaskGroups"])))["ID"]


def _await_schedulers(lab):
    """A blocked evaluation that wakes is not listed as pending, so ask the workers too."""
    quiet, give_up = 0, time.monotonic() + ENDLESS_S
    while quiet < 2:
        time.sleep(BROKER_S)
        workers = lab.api("GET", "/v1/agent/schedulers")["schedulers"]
        answer = lab.http.get("/v1/evaluations", params={"status": "pending"})
        # After its scheduler has crashed on a job, Nomad waits a minute or more to try again.
        pending = [each for each in answer.json() if each["TriggeredBy"] != "failed-follow-up"]
        idle = all(each["workload_status"] in IDLE for each in workers)
        if time.monotonic() > give_up:
            raise Endless(_busiest_job(lab, pending))
        quiet = quiet + 1 if idle and not pending else 0
    return int(answer.headers["X-Nomad-Index"])


def _evaluation_index(lab, **blocking):
    answer = lab.http.get("/v1/evaluations", params={"per_page": 1, **blocking})
    return int(answer.headers["X-Nomad-Index"])


def _await_evaluation(lab, index, seconds):
    wait = f"{max(1, round(seconds * 1000))}ms"
    return _evaluation_index(lab, index=index, wait=wait) > index


def _running_deployments(lab):
    running = lab.api("GET", "/v1/deployments", filter='Status == "running"')
    return {(each["ID"], each["ModifyIndex"]) for each in running}


def _draining(lab):
    return [each["ID"] for each in lab.api("GET", "/v1/nodes") if each["Drain"]]
