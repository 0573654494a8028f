"""What scripts import. docs/api.md has examples.

    with connect() as nomad:
        job = nomad.edit(nomad.load_job("web.nomad.hcl"), "app.count=5")
        preview = nomad.preview(job)
        if not preview.risk:
            nomad.wait(nomad.commit(preview))

Every method blocks, and every failure is a `NomadtuiError`.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from types import TracebackType
from typing import Any, Self

from console.clusters.choice import ClusterChoice
from console.clusters.job_changes import (
    NothingToDo,
    failing,
    job_at_version,
    latest_deployment,
    promoting,
    restarting,
    reverting,
    scaling,
)
from console.clusters.jobs import read_run, run_of
from console.clusters.protocol import Cluster, Receipt, RolloutStatus
from console.clusters.publishing import publishing
from console.clusters.specs import analysis_state, answer_on, preview_on, whole_state
from console.committing import history
from console.committing.expectation import PlanChanged
from console.committing.journal import Entry
from console.committing.review import Reviewed, review
from console.committing.runs import unfinished
from console.committing.runs.attending import Operator
from console.committing.runs.journal import RunRecord
from console.committing.runs.maintenance.proposal import MaintenanceProposal, Options, propose
from console.committing.runs.rebalancing import Rebalancing
from console.committing.runs.run import DEFAULT_TIMEOUT_S, Run, require_resumable
from console.committing.runs.work import Work
from console.committing.service import Commit, Risky
from console.committing.waiting import follow_job
from console.contact import PrometheusContact
from console.health.problems import Problem, problems
from console.health.signs import read_signs
from console.proposing.proposal import Proposal
from console.proposing.repository.comparing import drift
from console.proposing.repository.gathering import gather
from console.proposing.request import DraftRequest
from console.proposing.rightsizing import rightsize
from console.proposing.subjects import Subjects
from console.proposing.usage_history import usage_source
from console.proposing.variables import Variables
from console.settings import load_settings
from embedded_agent.analysis.capacity.judge import Margins
from embedded_agent.analysis.capacity.scales import parse_scales
from embedded_agent.analysis.capacity.shapes import parse_shapes
from embedded_agent.analysis.capacity.sizing import Sizing, capacity
from embedded_agent.analysis.drift import Drift
from embedded_agent.analysis.node_sets import chosen
from embedded_agent.analysis.pinning import audit
from embedded_agent.analysis.pinning.audit import Finding
from embedded_agent.analysis.pinning.readings import CoreReading, node_named, read_cores
from embedded_agent.analysis.rebalance.proposal import RebalanceProposal
from embedded_agent.analysis.rebalance.proposal import propose as propose_rebalance
from embedded_agent.analysis.rebalance.terms import Terms
from embedded_agent.analysis.rightsizing.survey import Rightsizing
from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.jobspec.sources import load_source
from embedded_agent.model.draft import Change, Draft, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job
from embedded_agent.model.state import ClusterState

__all__ = [
    "Client",
    "Commit",
    "CommitFailed",
    "CoreReading",
    "Drift",
    "Finding",
    "MaintenanceProposal",
    "NomadtuiError",
    "Operator",
    "PlanChanged",
    "Problem",
    "PrometheusContact",
    "RebalanceProposal",
    "Rebalancing",
    "Receipt",
    "Reviewed",
    "Rightsizing",
    "Risky",
    "RolloutStatus",
    "RunRecord",
    "Sizing",
    "connect",
]

FileName = str | os.PathLike[str]


class CommitFailed(NomadtuiError):
    """A commit stopped before its end. `receipt` says what was done, and what was not."""

    def __init__(self, receipt: Receipt) -> None:
        super().__init__(receipt.error)
        self.receipt = receipt


def connect(**options: Any) -> "Client":
    """Choose a cluster as the flags do: `address=`, `token=`, `context=`, `demo=True` and so on.

    With none, the environment chooses it.
    """
    cluster = ClusterChoice(**options).open(thorough=True)
    try:
        cluster.load_lists()
        history.settle(cluster)
    except BaseException:
        cluster.close()
        raise
    return Client(cluster)


def _variables(
    values: Mapping[str, str] | None, files: Sequence[FileName], environment: str
) -> Variables:
    assignments = tuple(f"{name}={value}" for name, value in (values or {}).items())
    return Variables(assignments, tuple(os.fspath(each) for each in files), environment=environment)


class Client:
    """A loaded cluster. Close it, or use it in a `with` statement."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        self._cluster.close()

    @property
    def state(self) -> ClusterState:
        """As it was last read, with every job whole. The first call reads them all."""
        return whole_state(self._cluster)

    def refresh(self) -> ClusterState:
        self._cluster.load_lists()
        return self.state

    def load_job(
        self,
        path: FileName,
        variables: Mapping[str, str] | None = None,
        var_files: Sequence[FileName] = (),
    ) -> RunJob:
        files = [os.fspath(each) for each in var_files]
        return read_run(load_source(os.fspath(path), dict(variables or {}), files), self._cluster)

    def job(self, name: str) -> RunJob:
        """The cluster's own copy."""
        return run_of(name, self._cluster)

    def edit(self, job: RunJob, *settings: str) -> RunJob:
        """Each setting is as for `--set`, such as `app/main.memory=512`."""
        return apply_settings([job], settings, self._cluster.state.rules)[0]

    def preview(self, *changes: Change) -> Reviewed:
        """What the changes would do together, on the cluster as it is now. Nothing is changed."""
        draft = Draft()
        for change in changes:
            draft = draft.stage(change)
        self._cluster.load_lists()
        return review(self._cluster, draft, preview_on(self._cluster, draft))

    def preview_folder(
        self,
        *paths: FileName,
        variables: Mapping[str, str] | None = None,
        var_files: Sequence[FileName] = (),
        environment: str = "",
        **flags: Any,
    ) -> Reviewed:
        """As `plan DIR`. `flags` are such as `changed_since="main"` and `preserve_counts=True`."""
        given = _variables(variables, var_files, environment)
        proposal = Proposal([os.fspath(each) for each in paths], DraftRequest(**flags), given)
        self._cluster.load_lists()
        return review(self._cluster, *proposal.preview(self._cluster))

    def drift(
        self,
        *paths: FileName,
        ignore: Sequence[str] = (),
        variables: Mapping[str, str] | None = None,
        var_files: Sequence[FileName] = (),
        environment: str = "",
    ) -> Drift:
        """Broken files do not raise: they are the result's `errors`."""
        given = _variables(variables, var_files, environment)
        repository = gather([os.fspath(each) for each in paths], given)
        self._cluster.load_lists()
        return drift(repository, self._cluster, ignore)

    def rightsize(
        self, *names: FileName, prometheus: str | PrometheusContact | None = None, **rule: object
    ) -> Rightsizing:
        """Of jobs, files and folders, or of every job. `rule` is such as `window="7d"`.

        To commit the suggestions, preview the changes of the result's `draft`.
        """
        cluster, settings = self._cluster, load_settings().rightsize.with_settings(rule)
        contact = PrometheusContact(prometheus) if isinstance(prometheus, str) else prometheus
        source = usage_source(cluster, contact)
        subjects = Subjects([os.fspath(each) for each in names], DraftRequest(), Variables())
        cluster.load_lists()
        return rightsize(cluster, source, settings, subjects.draft(cluster).jobs if names else None)

    def scale(
        self, job: str, count: int, group: str | None = None, *, if_version: int | None = None
    ) -> Reviewed:
        """A preview, like the four below. It has no changes if there is nothing to do."""
        return self._preview_job(job, if_version, lambda found: [scaling(found, group, count)])

    def revert(
        self, job: str, version: int | None = None, *, if_version: int | None = None
    ) -> Reviewed:
        """With no `version`, to the last stable one before the current."""
        return self._preview_job(
            job, if_version, lambda found: [reverting(found, version, self._cluster)]
        )

    def promote(self, job: str, *groups: str, if_version: int | None = None) -> Reviewed:
        return self._preview_job(
            job, if_version, lambda found: [promoting(found, groups, self._cluster.state)]
        )

    def fail(self, job: str, *, if_version: int | None = None) -> Reviewed:
        def changes(found: Job) -> list[Change]:
            return [failing(latest_deployment(found, self._cluster.state), self._cluster)]

        return self._preview_job(job, if_version, changes)

    def restart(self, job: str, *, if_version: int | None = None) -> Reviewed:
        """`commit` waits for each allocation to run again before it restarts the next."""
        return self._preview_job(
            job, if_version, lambda found: restarting(found, self._cluster.state)
        )

    def _preview_job(
        self, name: str, if_version: int | None, changes: Callable[[Job], Sequence[Change]]
    ) -> Reviewed:
        self._cluster.load_lists()
        try:
            draft = Draft(tuple(changes(job_at_version(self._cluster, name, if_version))))
        except NothingToDo:
            draft = Draft()
        return review(self._cluster, draft, preview_on(self._cluster, draft))

    def commit(self, confirmed: Reviewed, *, force: bool = False) -> Commit:
        """Raises `Risky` unless `force` accepts its risk, `PlanChanged`, or `CommitFailed`."""
        commit = Commit(self._cluster, confirmed, force=force)
        if commit.run().error:
            raise CommitFailed(commit.receipt)
        return commit

    def wait(self, commit: Commit | str, timeout_s: float = 0) -> RolloutStatus:
        """Follow a commit's rollout, or that of the job of this name.

        The status is still `running` if time ran out. 0 is no limit.
        """
        if isinstance(commit, Commit):
            reports = commit.follow(timeout_s)
        else:
            self._cluster.load_lists()
            reports = follow_job(self._cluster, job_at_version(self._cluster, commit), timeout_s)
        *_, last = reports
        return last

    def capacity(
        self,
        *changes: Change,
        scale: Sequence[str] = (),
        shapes: Sequence[str] = (),
        survive: int = 1,
        by: str = "node",
        canaries: bool = True,
    ) -> Sizing:
        """The nodes to add for the changes. `scale` and `shapes` are texts as for the flags."""
        asked = parse_scales(scale), parse_shapes(shapes), Margins(survive, by, canaries)
        self._cluster.load_lists()
        return capacity(
            analysis_state(self._cluster), reduce(Draft.stage, changes, Draft()), *asked
        )

    def cores(self, node: str) -> list[CoreReading]:
        """Each core of a node, with its owner. None stands for what is not known."""
        state = self._cluster.load_lists()
        return read_cores(state, node_named(state, node))

    def pinning_problems(self, node: str | None = None) -> list[Finding]:
        """Those of the cluster, or of one node. `preview` takes a remedy's changes."""
        state = self._cluster.load_lists()
        found = audit.problems(
            state, state.nodes.values() if node is None else [node_named(state, node)]
        )
        return answer_on(self._cluster, lambda state: list(audit.findings(state, found)))

    def publish_hardware(
        self, node: str | None = None, *, sysroot: FileName | None = None
    ) -> Reviewed:
        """A preview of storing this host's hardware in its node, unless it is there."""
        self._cluster.load_lists()
        try:
            draft = publishing(self._cluster, node, None if sysroot is None else os.fspath(sysroot))
        except NothingToDo:
            draft = Draft()
        return review(self._cluster, draft, preview_on(self._cluster, draft))

    def maintenance(
        self,
        *nodes: str,
        where: Sequence[str] = (),
        command: str = "",
        surge: bool = False,
        at_most: int = 0,
    ) -> MaintenanceProposal:
        """What `maintenance --run` would do. Nothing is changed; `run` takes its `work`."""
        self._cluster.load_lists()
        state = analysis_state(self._cluster)
        covered = chosen(state, nodes, where, with_ineligible=True)
        return propose(state, covered, Options(command, surge, at_most))

    def rebalance(self, *room_for: RunJob, **terms: Any) -> RebalanceProposal:
        """What `rebalance` would propose. The keywords are its flags, such as `goal="pack"`.

        Nothing is changed; `run` takes `Rebalancing.of(proposal)`.
        """
        if room_for:
            terms = {"goal": "room"} | terms
        self._cluster.load_lists()
        state = analysis_state(self._cluster)
        return propose_rebalance(state, Terms.checked(terms), Draft(room_for))

    def run(
        self,
        work: Work,
        operator: Operator | None = None,
        *,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        local_lock: bool = False,
    ) -> RunRecord:
        """Carry a proposal out. Unless the record `is_finished`, its `summary` says why not."""
        run = Run.start(self._cluster, work, timeout_s=timeout_s, local_lock=local_lock)
        return run.proceed(operator)

    def resume(
        self, name: str = "", operator: Operator | None = None, *, abort: bool = False
    ) -> RunRecord:
        """Go on with an unfinished run, or abort it. With no name, the cluster's only one."""
        self._cluster.load_lists()
        record = unfinished.find(self._cluster, name)
        require_resumable(self._cluster, record, abort=abort)
        run = Run.resume(self._cluster, record)
        return run.abort(operator) if abort else run.proceed(operator)

    def runs(self) -> list[RunRecord]:
        """Those made on this cluster from here, the latest first."""
        return unfinished.runs_on(self._cluster.identity)[0]

    def problems(self) -> list[Problem]:
        """All that is wrong now, the gravest first, as `status --problems` lists it."""
        state = self._cluster.load_lists()
        return problems(state, read_signs(self._cluster))

    def history(self) -> list[Entry]:
        """The commits to this cluster from here, the latest first."""
        history.settle(self._cluster)
        return history.commits_to(self._cluster.identity)[0]
