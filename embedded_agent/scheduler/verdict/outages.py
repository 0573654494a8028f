"""Services that a draft takes down on purpose. That fits, but must not look like good news."""

from collections.abc import Iterator, Sequence

from embedded_agent.model.notice import OUTAGE, Notice
from embedded_agent.model.plan import GroupOutcome
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural

MOST_NAMED = 2


def outages(state: ClusterState, groups: Sequence[GroupOutcome]) -> Iterator[Notice]:
    """A notice for each group of a service or system job that runs now, and is then not wanted."""
    ending = [each for each in groups if each.before and not (each.running or each.wanted)]
    if not ending:
        return
    # A job that starts one group as it ends another has most likely renamed it.
    starting = {each.job for each in groups if each.running and not each.before}
    for each in ending:
        job = state.jobs.get(each.job)
        if job and not job.runs_to_completion and each.job not in starting:
            if each.before == 1:
                stopping = "its only instance stops"
            else:
                stopping = f"all of its {plural(each.before, 'instance')} stop"
            text = f"{job.id}.{each.group} goes down: {stopping}."
            yield Notice("outage", text, each.job, each.group)


def with_outages(headline: str, notices: Sequence[Notice]) -> str:
    """Such as `Takes web.app down: 3 stopped`."""
    names = [f"{n.job.id}.{n.group}" for n in notices if n.code == OUTAGE and n.job]
    if not names:
        return headline
    subject = " and ".join(names) if len(names) <= MOST_NAMED else plural(len(names), "group")
    return f"Takes {subject} down: {headline}"
