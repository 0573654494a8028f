"""Reading the scheduler's configuration, and the write that changes it."""

from typing import Any

from msgspec import structs

from console.clusters.inventory.records import SchedulerConfiguration
from console.clusters.nomad.api import Api
from console.clusters.writes import Configured, Request
from embedded_agent.model.draft import ConfigureScheduler
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.scheduler_settings import SchedulerSettings

PATH = "/v1/operator/scheduler/configuration"
_SWITCHES = {
    "oversubscription": "MemoryOversubscriptionEnabled",
    "reject_jobs": "RejectJobRegistration",
    "pause_broker": "PauseEvalBroker",
}
_PREEMPTION = {
    "preempt_service": "ServiceSchedulerEnabled",
    "preempt_batch": "BatchSchedulerEnabled",
    "preempt_system": "SystemSchedulerEnabled",
    "preempt_sysbatch": "SysBatchSchedulerEnabled",
}


def read_configuration(api: Api) -> SchedulerConfiguration:
    stored = _stored(api)
    preemption = stored.get("PreemptionConfig") or {}
    switches = {name: bool(stored.get(field)) for name, field in _SWITCHES.items()}
    switches |= {name: bool(preemption.get(field)) for name, field in _PREEMPTION.items()}
    is_spread = stored.get("SchedulerAlgorithm") == "spread"
    settings = SchedulerSettings("spread" if is_spread else "binpack", **switches)
    return SchedulerConfiguration(settings, stored.get("ModifyIndex", 0))


def configuration_write(api: Api, change: ConfigureScheduler) -> tuple[Configured, Request]:
    """Nomad replaces the whole configuration, so fields that we do not know are sent back."""
    stored, wanted = _stored(api), structs.asdict(change.settings)
    if stored.get("ModifyIndex") != change.index:
        raise NomadtuiError(change.conflict)
    body = stored | {field: wanted[name] for name, field in _SWITCHES.items()}
    body["SchedulerAlgorithm"] = change.settings.algorithm
    body["PreemptionConfig"] = {field: wanted[name] for name, field in _PREEMPTION.items()}
    request = Request(PATH, body, "operator:write", {"cas": change.index}, "PUT", guarded=True)
    return Configured(change.index, change.settings), request


def was_configured(api: Api, evidence: Configured) -> bool | None:
    now = read_configuration(api)
    if now.modify_index == evidence.index_before:
        return False
    return True if now.settings == evidence.settings else None


def _stored(api: Api) -> dict[str, Any]:
    return api.get(PATH, dict[str, Any], needs="operator:read").get("SchedulerConfig") or {}
