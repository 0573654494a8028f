"""What a cluster is asked, beyond its state, to tell how its jobs are doing."""

import time
from collections.abc import Mapping

from msgspec import Struct

from console.clusters.operations import Operations
from console.clusters.protocol import Cluster
from console.clusters.records import Evaluation, TaskReport
from console.health.jobs import TaskReports
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.notice import Notice


class Signs(Struct, frozen=True):
    now: float
    reports: TaskReports = {}
    blocked: Mapping[JobKey, Evaluation] = {}
    notices: tuple[Notice, ...] = ()  # what could not be read


def read_reports(operations: Operations, namespace: str) -> dict[str, TaskReport]:
    return {each.id: each for each in operations.troubled_tasks(namespace)}


def read_blocked(operations: Operations, namespace: str) -> dict[JobKey, Evaluation]:
    """Each job's newest blocked evaluation."""
    newest_first = operations.evaluations(namespace, status="blocked")
    return {each.job: each for each in reversed(newest_first)}


def read_signs(cluster: Cluster) -> Signs:
    """Read the task reports and blocked evaluations, in at most two requests. This blocks."""
    reports: TaskReports = {}
    blocked: Mapping[JobKey, Evaluation] = {}
    notices = []
    try:
        operations = cluster.operations()
        reports = read_reports(operations, "*")
        if cluster.state.blocked != {}:
            blocked = read_blocked(operations, "*")
    except NomadtuiError as error:
        if cluster.identity.kind != "embedded":  # where no task runs, none crashes
            text = f"Crash loops, or why jobs are blocked, cannot be seen: {error}"
            notices.append(Notice("health-unknown", text))
    return Signs(time.time(), reports, blocked, tuple(notices))
