"""The plan of many jobs: a line for each, and the details of each below or folded away."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from console.clusters.jobs import proposed_runs
from console.reports.changes import describe, job_name
from console.reports.document import Block, Bullets, Cell, Fold, Heading, Paragraph, Table, Toned
from console.reports.job_diff import Values, job_diff
from console.reports.plan_parts import (
    action_blocks,
    action_counts,
    diff_block,
    failure_blocks,
    field_names,
    outcome_table,
)
from embedded_agent.analysis.drift import file_state
from embedded_agent.hcl.source import shown_path
from embedded_agent.model.draft import Draft, FileState, JobFile, RunJob, StopJob
from embedded_agent.model.job import JobKey
from embedded_agent.model.plan import Action, GroupOutcome, Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural

MOST_QUIET_LINES = 20  # more jobs than these that stay as they are are only counted

_WORDS: dict[FileState, Toned] = {
    "new": Toned("new", "good"),
    "changed": Toned("changed", "doubtful"),
    "deleted": Toned("deleted", "bad"),
    "stopped": Toned("stopped", "dim"),
    "unchanged": Toned("unchanged", "dim"),
    "untouched": Toned("untouched", "dim"),
}


def job_files(draft: Draft, state: ClusterState) -> list[JobFile]:
    """The job files of the draft's repository, and one for each other job that the draft runs."""
    files = {each.job: each for each in draft.job_files or ()}
    for run in (each for each in draft.jobs if each.job.key not in files):
        path = shown_path(run.source.path) if run.source else ""
        files[run.job.key] = JobFile(run.job.key, path, file_state(run, state))
    return list(files.values())


class JobByJob:
    def __init__(self, draft: Draft, plan: Plan, values: Values) -> None:
        self._draft, self._plan = draft, plan
        self._files = {each.job: each for each in job_files(draft, plan.state)}
        self._runs = {run.job.key: run for run in proposed_runs(draft, plan.state)}
        self._diffs = {key: job_diff(run, plan.state, values) for key, run in self._runs.items()}
        self._stops = {each.job for each in draft.changes if isinstance(each, StopJob)}
        self._actions = defaultdict[JobKey, list[Action]](list)
        for action in plan.actions:
            self._actions[action.allocation.job].append(action)
        self._outcome = defaultdict[JobKey, list[GroupOutcome]](list)
        for group in plan.outcome:
            self._outcome[group.job].append(group)
        self._failing = {each.job for each in plan.failures}
        self._going_down = {each.job for each in plan.outages}
        self._affected = {*self._runs, *self._stops, *self._actions, *self._failing}

    def summary(self) -> Iterator[Block]:
        counts = Counter(each.state for each in self._files.values())
        parts = ", ".join(f"{counts[state]:,} {state}" for state in _WORDS if counts[state])
        yield Paragraph(f"{plural(len(self._files), 'job')}: {parts or 'there is none'}.")
        quiet = {key for key in self._files if self._is_quiet(key)}
        listed = {*self._affected, *self._files}
        if len(quiet) > MOST_QUIET_LINES:
            listed -= quiet
        rows = [self._line(key) for key in sorted(listed, key=self._rank)]
        yield Table(("job", "change", "allocations", "running", "file"), rows)
        if any(e.state == "stopped" and e.job not in self._runs for e in self._files.values()):
            hint = "A stopped job stays so, unless its file is named or --start-stopped is passed."
            yield Paragraph(Toned(hint, "dim"))
        others = [each for each in self._draft.changes if not isinstance(each, RunJob)]
        changes = [describe(each, self._plan.state) for each in others]
        if self._draft.promote:
            changes.append("suppose canaries are promoted")
        if changes:
            yield from (Heading("Other changes"), Bullets(changes))
        if self._plan.failures:
            yield from failure_blocks(self._plan)

    def details(self) -> Iterator[Fold]:
        for key in sorted(self._affected, key=self._rank):
            blocks: list[Block] = []
            if self._diffs.get(key):
                blocks.append(diff_block(self._diffs[key]))
            if actions := self._actions[key]:
                blocks += action_blocks(actions, actions[-1].wave)
            if not all(map(_is_settled, self._outcome[key])):
                blocks.append(outcome_table(self._outcome[key]))
            summary = action_counts(actions) or "no allocation changes"
            yield Fold(job_name(key), summary, blocks)

    def _is_quiet(self, key: JobKey) -> bool:
        return key not in self._affected and self._files[key].state in ("unchanged", "untouched")

    def _rank(self, key: JobKey) -> tuple[bool, bool, int, JobKey]:
        """What a reviewer must see comes first."""
        file = self._files.get(key)
        position = list(_WORDS).index(file.state) if file else len(_WORDS)
        is_grave = key in self._failing or key in self._going_down
        return not is_grave, key not in self._affected, position, key

    def _line(self, key: JobKey) -> Sequence[Cell]:
        path = self._files[key].path if key in self._files else ""
        actions = action_counts(self._actions[key])
        return job_name(key), self._change(key), actions, self._running(key), path

    def _change(self, key: JobKey) -> Cell:
        file = self._files.get(key)
        if key in self._stops:
            return Toned("stop", "bad")
        if file and file.state == "stopped" and key in self._runs:
            return Toned("start again", "good")
        if self._diffs.get(key):
            return Toned(field_names(self._diffs[key]), "doubtful")
        return _WORDS[file.state] if file else Toned("affected", "doubtful")

    def _running(self, key: JobKey) -> Cell:
        groups = self._outcome[key]
        if not groups:
            return ""
        running, wanted = sum(each.running for each in groups), sum(each.wanted for each in groups)
        text = f"{running:,} of {wanted:,}"
        if key in self._failing:
            return Toned(f"{text}, no room", "bad")
        if key in self._going_down:
            return Toned(f"{text}, goes down", "bad")
        return f"{text}, to promote" if any(each.awaiting_promotion for each in groups) else text


def _is_settled(group: GroupOutcome) -> bool:
    return group.running == group.wanted and not (group.outdated or group.awaiting_promotion)
