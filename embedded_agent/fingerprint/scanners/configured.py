"""The client config, which has the final say."""

from embedded_agent.fingerprint.config import ClientConfig
from embedded_agent.fingerprint.protocol import Request
from embedded_agent.fingerprint.scanners.survey import Survey
from embedded_agent.model import cpuset
from embedded_agent.model.rules import EMBEDDED_RULES


def scan(survey: Survey, request: Request) -> None:
    config = request.config
    _withhold_cores(survey, config)
    survey.note(total_override_mhz=config.cpu_total_compute, withheld_mhz=config.reserved_cpu)
    online = survey.online
    if config.cpu_total_compute and not any(core.mhz for core in online):
        for core in online:  # or a task with whole cores would be charged nothing
            survey.update(core.id, mhz=config.cpu_total_compute // len(online), mhz_source="config")
    topology = survey.topology
    has_compute = topology.usable and topology.total_mhz
    if config.reserved_cpu and has_compute and not EMBEDDED_RULES.capacity_mhz(topology):
        what = f"withholds {config.reserved_cpu} MHz, which leaves nothing for allocations"
        survey.problems.append(config.about("reserved.cpu", what))


def _withhold_cores(survey: Survey, config: ClientConfig) -> None:
    existing = cpuset.of(survey.cores)
    settings = {
        "reserved.cores": config.reserved_cores,
        "reservable_cores": config.reservable_cores,
    }
    for setting, cores in settings.items():
        if missing := cores & ~existing:
            absent, present = cpuset.show(missing), cpuset.show(existing) or "none"
            what = f"names cores that do not exist: {absent} (this host has {present})"
            survey.problems.append(config.about(setting, what))
    if config.reservable_cores:
        survey.disable(~config.reservable_cores, "not-reservable")
    survey.disable(config.reserved_cores, "reserved")
    barred = cpuset.of(core.id for core in survey.online if core.state == "outside-cpuset")
    if config.reservable_cores and barred:
        what = f"names cores outside the cgroup's cpuset, which stay unused: {cpuset.show(barred)}"
        survey.problems.append(config.about("reservable_cores", what))
    given = [setting for setting, cores in settings.items() if cores]
    if len(given) == 2:
        what = "applies here, but Nomad 1.11 ignores it when `reservable_cores` is set too"
        survey.problems.append(config.about("reserved.cores", what))
    if given and survey.online and not survey.topology.usable:
        survey.problems.append(config.about(given[0], "leaves no core for allocations"))
