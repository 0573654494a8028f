"""What tasks really use, for the editor and the right-sizing view."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import structs

from console.clusters.protocol import Cluster, Progress
from console.clusters.usage_source import NoUsageSource
from console.contact import PrometheusContact
from console.proposing.usage_history import histories_of, recorded_kills, usage_source
from console.session import readings
from console.session.advice import Usage
from console.session.workspace import Workspace
from console.shell.services import Services
from embedded_agent.analysis.rightsizing.history import Histories, History, TaskKey, with_kills
from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.analysis.rightsizing.sizing import Sizing
from embedded_agent.analysis.rightsizing.survey import sizings
from embedded_agent.analysis.trials import unreported
from embedded_agent.model.draft import JobField
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.outline import SpecsNeeded

FRESH_S = 600  # the queries are heavy, and ten minutes add little to two weeks
RETRY_S = 60
OWN_READINGS = "the console's own readings"


class Basis(NamedTuple):
    histories: Histories
    source: str = ""
    problem: str = ""  # why they are only the console's own readings


class UsageCache:
    """Of one cluster. It may be used from any thread."""

    def __init__(self, cluster: Cluster, prometheus: PrometheusContact | None, rule: Rule) -> None:
        self.cluster, self._prometheus, self._rule = cluster, prometheus, rule
        self._lock = threading.Lock()
        self._readings = readings.Readings(cluster, rule)
        self._histories: dict[TaskKey, History] = {}
        self._jobs: set[JobKey] = set()  # whose histories have been read
        self._kills: dict[TaskKey, int] = {}
        self._source, self._problem, self._expires_s = "", "", 0.0

    def expire(self) -> None:
        self._expires_s = 0

    def read(self, jobs: Sequence[Job], progress: Progress = unreported) -> Basis:
        """This blocks."""
        with self._lock:
            if time.monotonic() > self._expires_s:
                self._histories, self._jobs, self._problem = {}, set(), ""
                self._kills = recorded_kills(self.cluster, self._rule)
                self._expires_s = time.monotonic() + FRESH_S
            if not self._problem:
                self._ask_source([job for job in jobs if job.key not in self._jobs], progress)
            if self._problem:
                own = self._readings.take(jobs)
                return Basis(with_kills(own, self._kills), OWN_READINGS, self._problem)
            return Basis(with_kills(self._histories, self._kills), self._source)

    def _ask_source(self, jobs: Sequence[Job], progress: Progress) -> None:
        if self._source and not jobs:
            return
        try:
            source = usage_source(self.cluster, self._prometheus)
            self._histories |= histories_of(jobs, self.cluster, source, self._rule, progress)
        except NomadtuiError as error:
            self._problem = str(error)
            if not isinstance(error, NoUsageSource):
                self._expires_s = time.monotonic() + RETRY_S
        else:
            self._source = source.name
            self._jobs |= {job.key for job in jobs}


class UsageWatch:
    """Keeps the advice on the job in the editor current. Used from the UI loop alone."""

    def __init__(
        self, app: Services, workspace: Workspace, prometheus: PrometheusContact | None, rule: Rule
    ) -> None:
        """`prometheus` is for the first cluster only: another context has its own."""
        self._app, self._workspace, self.rule = app, workspace, rule
        self._cache = UsageCache(workspace.cluster, prometheus, rule)
        self._subject: tuple[UsageCache, JobKey] | None = None
        self._basis = Basis({})
        self._asking = False
        self.is_awaited = False  # the first answer about the job in the editor

    @property
    def cache(self) -> UsageCache:
        if self._cache.cluster is not self._workspace.cluster:
            self._cache = UsageCache(self._workspace.cluster, None, self.rule)
        return self._cache

    def start(self) -> None:
        self._app.set_interval(readings.INTERVAL_S, self._ask)

    def show(self) -> None:
        workspace, run = self._workspace, self._workspace.run
        subject = (self.cache, run.job.key) if run else None
        if subject != self._subject:
            self._subject, self._basis = subject, Basis({})
            self._asking, self.is_awaited = False, subject is not None
            self._ask()
        usage: dict[JobField, Sizing] = {}
        if run and self._basis.histories:
            with suppress(SpecsNeeded):  # the cluster's copy is read for the plan, in a moment
                for each in sizings(workspace.state, run.job, self._basis.histories, self.rule):
                    if each.history != History():
                        group, task = each.key.group, each.key.task
                        usage |= {JobField(name, group, task): each for name in each.requests}
        advice = Usage(usage, self.rule, is_own=bool(self._basis.problem))
        if advice != workspace.advice.usage:
            workspace.advise(structs.replace(workspace.advice, usage=advice))

    def _ask(self) -> None:
        subject, run = self._subject, self._workspace.run
        if self._asking or not (subject and run):
            return

        def arrived(basis: Basis) -> None:
            if subject is self._subject:
                self._asking = self.is_awaited = False
                if basis != self._basis:
                    self._basis = basis
                    self.show()

        self._asking = True
        cache = subject[0]
        self._app.background(lambda: cache.read([run.job]), arrived, lambda _: arrived(Basis({})))
