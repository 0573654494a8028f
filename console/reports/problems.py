"""What is wrong with a cluster now."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from console.health.problems import Problem
from console.reports.changes import job_name
from console.reports.cluster import Json
from console.reports.document import Block, Bullets, Heading, Paragraph, Tone, Toned, capped
from console.reports.notices import notice_fields
from console.reports.plan_parts import ROWS, warning_blocks
from embedded_agent.model.notice import Notice, texts
from embedded_agent.model.text import plural


def subject_of(problem: Problem) -> str:
    """Such as `job prod/web` or `node n1`."""
    name = job_name(problem.job._replace(id=problem.name)) if problem.job else problem.name
    return f"{problem.kind} {name}"


def problem_blocks(problems: Sequence[Problem], notices: Sequence[Notice]) -> Iterator[Block]:
    yield from warning_blocks("Warnings", texts(notices))
    if not problems:
        yield Paragraph(Toned("No problem was found.", "doubtful" if notices else "good"))
        return
    for problem in problems[:ROWS]:
        tone: Tone = "bad" if problem.severity == "critical" else "doubtful"
        yield Heading(f"{subject_of(problem)}: {problem.status}")
        yield Bullets([Toned(problem.reason, tone), *problem.details])
    if rest := problems[ROWS:]:
        yield Heading("Further problems")
        lines = [f"{subject_of(each)}: {each.status}. {each.reason}" for each in rest]
        yield Bullets(capped(lines, 4 * ROWS, lambda more: f"{more}; JSON lists them all"))
    critical = sum(each.severity == "critical" for each in problems)
    summary = f"{plural(len(problems), 'problem')}, {critical or 'none'} of them critical."
    yield Paragraph(Toned(summary, "bad" if critical else "doubtful"))


def problem_fields(problems: Sequence[Problem], notices: Sequence[Notice]) -> Json:
    return {"problems": [_problem(each) for each in problems], **notice_fields(notices)}


def _problem(problem: Problem) -> Json:
    at = datetime.fromtimestamp(problem.at, UTC) if problem.at > 0 else None
    return {
        "kind": problem.kind,
        "name": problem.name,
        "status": problem.status,
        "severity": problem.severity,
        "reason": problem.reason,
        "details": list(problem.details),
        "at": at and f"{at:%Y-%m-%dT%H:%M:%SZ}",
        "namespace": problem.job and problem.job.namespace,
        "job": problem.job and problem.job.id,
        "node_id": problem.node_id or None,
        "allocation_id": problem.alloc_id or None,
        "task": problem.task or None,
    }
