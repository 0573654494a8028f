"""A verdict covers the rollout past a promotion that waits for the operator.

The plan's actions and outcome stop at the canaries, so the rest is a second run.
"""

from dataclasses import replace

from msgspec import structs

from embedded_agent.model.job import JobKey
from embedded_agent.model.notice import Notice, texts
from embedded_agent.model.plan import GroupOutcome, Plan
from embedded_agent.scheduler.staging import Stage


def promoted_stage(stage: Stage, groups: tuple[GroupOutcome, ...]) -> Stage | None:
    """The stage with the draft's own waiting canaries promoted, if `groups` leave any."""
    waiting = {key for key in _awaiting(groups) if key in stage.jobs and key not in stage.promoted}
    if not waiting:
        return None
    return replace(stage, promoted=stage.promoted | waiting)


def past_promotion(waiting: Plan, promoted: Plan) -> Plan:
    """The plan that awaits promotion, with what would go wrong afterwards."""
    short = {(each.job, each.group) for each in waiting.failures}
    later = [each for each in promoted.failures if (each.job, each.group) not in short]
    failures = (*waiting.failures, *(structs.replace(each, once_promoted=True) for each in later))
    said = set(map(_subject, waiting.notices))
    notices = (*waiting.notices, *(each for each in promoted.notices if _subject(each) not in said))
    if any(each.decides for each in notices):
        for action in waiting.actions:
            action.certain = False

    verdict, headline = waiting.verdict, waiting.headline
    if later and not waiting.failures:
        verdict = "does-not-fit"
        headline = f"Once promoted, {promoted.headline[0].lower()}{promoted.headline[1:]}"
    elif verdict == "fits" and promoted.verdict != "fits":
        verdict = promoted.verdict
    elif verdict == "fits" and not _awaiting(promoted.outcome):
        headline += "; the rest of the rollout fits too"
    return replace(
        waiting,
        verdict=verdict,
        headline=headline,
        failures=failures,
        warnings=texts(notices),
        notices=notices,
        checking=waiting.checking or promoted.checking,
        failed_runs=int(bool(failures)),
    )


def _awaiting(groups: tuple[GroupOutcome, ...]) -> set[JobKey]:
    return {each.job for each in groups if each.awaiting_promotion}


def _subject(notice: Notice) -> tuple[object, ...]:
    """Both runs give most warnings, though not always with the same numbers."""
    return notice.code, notice.job, notice.group, notice.decides
