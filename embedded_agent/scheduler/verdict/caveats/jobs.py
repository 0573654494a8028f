"""Warnings about a job as a whole."""

from collections.abc import Iterator

from embedded_agent.model.admission import DEFAULT_MAX_PRIORITY
from embedded_agent.model.notice import Notice
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict.proofs.known_fields import unknown_fields
from embedded_agent.scheduler.verdict.proofs.rivals import competitors


def large_sources(run: Run) -> Iterator[Notice]:
    admission = run.world.rules.admission
    if not (admission.region and admission.limits):
        return
    for key, source in run.stage.sources.items():
        texts = (source.text, *source.variables, *source.variables.values())
        if text := admission.limits.source_warning(key.id, texts):
            yield Notice("source-too-large", text, key)


def admission(run: Run) -> Iterator[Notice]:
    rules = run.world.rules
    for key, job in run.stage.jobs.items():
        if job.stopped:
            continue
        if job.too_new and rules.quirks:
            version, names = ".".join(map(str, rules.version)), ", ".join(job.too_new)
            text = (
                f"{job.id}: Nomad {version} is too old to know {names}, and runs the job without."
            )
            yield Notice("too-new", text, key)
        current = run.stage.state.jobs.get(key)
        highest = max(DEFAULT_MAX_PRIORITY, current.priority if current else 0)
        if rules.admission.limits is None and job.priority > highest:
            text = (
                f"{job.id}: the token cannot tell whether job_max_priority allows {job.priority}."
            )
            yield Notice("unknown-limit", text, key, decides=True)


def special_jobs(run: Run) -> Iterator[Notice]:
    rules = run.world.rules
    for key, job in run.stage.jobs.items():
        if job.stopped:
            continue
        if run.rollouts[key].miscounted:
            yield Notice(
                "distinct-property-miscount",
                f"{job.id}: distinct_property counts what is updated in place twice, so some"
                " placements wait until Nomad next evaluates the job.",
                key,
                decides=True,
            )
        if job.is_template:
            text = f"{job.id} starts nothing by itself: this is what one launch would do."
            yield Notice("template", text, key)
        if job.stored.get("Multiregion"):
            text = f"{job.id} is multiregion, which is not modelled."
            yield Notice("multiregion", text, key, decides=True)
        limited = rules.edition == "enterprise" and job.namespace not in rules.without_quota
        if limited and any(each.key == key for each in competitors(run)):
            text = f"The namespace {job.namespace} may have a quota, which is not modelled."
            yield Notice("quota", text, key, decides=True)
        unchanged = job is run.stage.state.jobs.get(key)
        if unchanged and job.runs_to_completion and job.stored.get("NomadTokenID"):
            text = f"{job.id} runs again in full if another token last submitted it."
            yield Notice("rerun-by-token", text, key)


def fields_not_known(run: Run) -> Iterator[Notice]:
    """Even with nothing to place, a change to such a field might have Nomad replace everything."""
    state = run.stage.state
    for key, rollout in run.rollouts.items():
        job, placing = rollout.job, any(queue.placers for queue in rollout.queues.values())
        is_changed = job is not state.jobs.get(key) and not job.stopped
        if (placing or is_changed) and (names := unknown_fields(state, job)):
            text = f"{job.id} sets {', '.join(names[:3])}, which this nomadtui does not know."
            yield Notice("unknown-field", text, key, decides=True)
