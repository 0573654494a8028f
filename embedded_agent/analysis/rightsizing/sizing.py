"""The rule, applied to one task."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, structs

from embedded_agent.analysis.rightsizing.history import (
    LEAST_SAMPLES,
    Curve,
    History,
    TaskKey,
    percentile,
)
from embedded_agent.analysis.rightsizing.rule import DAY, Rule, period
from embedded_agent.jobspec.validation.tasks import NO_MEMORY_LIMIT
from embedded_agent.model.draft import Edit, FieldName, JobField
from embedded_agent.model.resources import Resources
from embedded_agent.model.text import plural

# No cut goes below these, and none is smaller than these.
LEAST_MHZ, LEAST_MB = 20, 32
# A task cannot use more than its cores, so one that fills them may well want more.
BUSIEST_CORES = 0.9
USUAL_PERCENTILE = 95  # of the peaks of memory: above it are the bursts that `memory_max` is for
MB_PER_MHZ = 4096 / 2500  # for ranking, a core weighs as much as 4 GiB


class Request(NamedTuple):
    """One resource of one task."""

    requested: int
    suggested: int | None = None  # None on too little history; `requested` if it is to stay
    needed: int | None = None  # by the rule, however short the history or small the change

    @property
    def change(self) -> int:
        return 0 if self.suggested is None else self.suggested - self.requested


class Subject(Struct, frozen=True):
    """What the rule has to know of a task, besides its history."""

    key: TaskKey
    resources: Resources
    instances: int = 1
    is_brief: bool = False  # it runs now and then, so its history is mostly gaps
    oversubscribed: bool = False  # otherwise `memory_max` is ignored
    core_mhz: int = 0  # of the slowest core that it is pinned to

    @property
    def memory_limit_mb(self) -> int:
        """The memory at which the task is killed, or its `memory` if there is no limit."""
        most = self.resources.memory_max_mb if self.oversubscribed else 0
        return max(self.resources.memory_mb, most)


class Sizing(Struct, frozen=True):
    subject: Subject
    history: History
    cpu: Request  # for a task with `cores`, their MHz
    memory: Request
    cores: Request | None = None
    memory_max: Request | None = None
    withheld: str = ""  # why something has no suggestion

    @property
    def key(self) -> TaskKey:
        return self.subject.key

    @property
    def requests(self) -> dict[FieldName, Request]:
        """The request for each field that the task sets."""
        found: dict[FieldName, Request] = {"cores": self.cores} if self.cores else {"cpu": self.cpu}
        found["memory"] = self.memory
        if self.memory_max:
            found["memory_max"] = self.memory_max
        return found

    def edits(self) -> Iterator[Edit]:
        for name, request in self.requests.items():
            if request.change:
                field = JobField(name, self.key.group, self.key.task)
                yield Edit(field, request.requested + request.change)

    @property
    def grows(self) -> bool:
        return any(each.change > 0 for each in self.requests.values())

    @property
    def was_killed(self) -> bool:
        return self.history.killed_at_mb is not None

    @property
    def waste(self) -> float:
        """What all its instances book and do not need, with cpu and memory in one figure."""
        mhz, megabytes = (
            0 if each.needed is None else max(0, each.requested - each.needed)
            for each in (self.cpu, self.memory)
        )
        return self.subject.instances * (mhz * MB_PER_MHZ + megabytes)

    @property
    def risk(self) -> tuple[bool, float]:
        """Whether it was killed and has had no more since, and then how near it is to a limit."""
        limit = self.memory_max if self.memory_max and self.subject.oversubscribed else self.memory
        cpu = (self.history.cpu_percentile_mhz or 0) / (self.cpu.requested or math.inf)
        memory = (self.history.memory.peak or 0) / self.subject.memory_limit_mb
        return self.was_killed and limit.change > 0, max(cpu, memory)


def size(subject: Subject, history: History, rule: Rule) -> Sizing:
    if history.fault:
        history = History(killed_at_mb=history.killed_at_mb, fault=history.fault)
    cpu_doubt, memory_doubt = (
        _too_little(curve, history, subject, rule) for curve in (history.cpu, history.memory)
    )
    cores = None
    if subject.resources.cores:
        if not subject.core_mhz:
            cpu_doubt = cpu_doubt or "the speed of its cores is unknown"
        cores = _cores(subject, history, rule, trusted=not cpu_doubt)
        cpu = _in_mhz(cores, subject.core_mhz)
    else:
        needed = _needed_mhz(history, rule)
        cpu = _request(subject.resources.cpu_mhz, needed, LEAST_MHZ, rule, trusted=not cpu_doubt)
    memory, memory_max = _memory(subject, history, rule, trusted=not memory_doubt)
    return Sizing(subject, history, cpu, memory, cores, memory_max, cpu_doubt or memory_doubt)


def _too_little(curve: Curve, history: History, subject: Subject, rule: Rule) -> str:
    """Why the curve is not enough to go by, or nothing."""
    if not curve.known:
        return history.fault or "no history"
    seen_s = curve.span_s if subject.is_brief else curve.covered_s
    if seen_s < rule.least_history_s:
        return f"less than {period(rule.least_history_s)} of history"
    if history.samples < LEAST_SAMPLES:
        return f"only {plural(history.samples, 'sample')}"
    return ""


def _grown(amount: float, curve: Curve, rule: Rule) -> float:
    if not rule.look_ahead:
        return amount
    return amount * (1 + curve.growth_a_day() * rule.look_ahead / DAY)


def _needed_mhz(history: History, rule: Rule) -> float | None:
    used = history.cpu_percentile_mhz
    return None if used is None else _grown(used, history.cpu, rule)


def _whole(amount: float) -> int:
    """Rounded up, but not for the error of a float: 1,000 and 10% more is 1,100."""
    return math.ceil(round(amount, 6))


def _request(
    requested: int, amount: float | None, least: int, rule: Rule, trusted: bool
) -> Request:
    if amount is None:
        return Request(requested)
    needed = max(_whole(amount), min(least, requested))
    if not trusted:
        return Request(requested, None, needed)
    is_slight = abs(needed - requested) < requested * rule.min_change / 100
    is_slight_cut = rule.min_change > 0 and 0 < requested - needed < least
    return Request(requested, requested if is_slight or is_slight_cut else needed, needed)


def _cores(subject: Subject, history: History, rule: Rule, trusted: bool) -> Request:
    mhz, cores = _needed_mhz(history, rule), None
    if mhz is not None and subject.core_mhz:
        cores = mhz / (subject.core_mhz * BUSIEST_CORES)
    return _request(subject.resources.cores, cores, 1, rule, trusted)


def _in_mhz(cores: Request, core_mhz: int) -> Request:
    suggested, needed = (None if each is None else each * core_mhz for each in cores[1:])
    return Request(cores.requested * core_mhz, suggested, needed)


def _memory(
    subject: Subject, history: History, rule: Rule, trusted: bool
) -> tuple[Request, Request | None]:
    """`memory`, and `memory_max` if the task has one."""
    asked = subject.resources
    limit = _memory_limit(subject, history, rule, trusted)
    memory = limit
    if subject.memory_limit_mb > asked.memory_mb or _is_unlimited(subject, history):
        memory = _reservation(subject, history, rule, limit, trusted)
    if asked.memory_max_mb in (0, NO_MEMORY_LIMIT):
        return memory, None
    if limit.suggested is None:
        return memory, Request(asked.memory_max_mb)
    # It books no room, so it is never cut. Even where it is ignored, it cannot be below `memory`.
    most = max(asked.memory_max_mb, limit.suggested, memory.suggested or 0)
    return memory, Request(asked.memory_max_mb, most, most)


def _is_unlimited(subject: Subject, history: History) -> bool:
    """If such a task is killed all the same, its node ran out, and it has to book more."""
    has_none = subject.oversubscribed and subject.resources.memory_max_mb == NO_MEMORY_LIMIT
    return has_none and history.killed_at_mb is None


def _with_margin(megabytes: float, history: History, rule: Rule) -> float:
    return _grown(megabytes, history.memory, rule) * (1 + rule.memory_margin / 100)


def _memory_limit(subject: Subject, history: History, rule: Rule, trusted: bool) -> Request:
    """The limit to suggest: above the peak, and above any limit that the task was killed at."""
    limit, peak, amount = subject.memory_limit_mb, history.memory.peak, None
    if peak is not None:
        # Nomad refuses less memory than `secrets`.
        amount = max(_with_margin(peak, history, rule), subject.resources.secrets_mb)
        if history.rss_peak_mb is not None:  # page cache fills any limit, so it earns no raise
            amount = min(amount, max(limit, _with_margin(history.rss_peak_mb, history, rule)))
    if amount is not None and amount > limit:  # too little memory kills, where cpu only slows
        rule = structs.replace(rule, min_change=rule.min_change / 2)
    if history.killed_at_mb is None:
        return _request(limit, amount, LEAST_MB, rule, trusted)
    had = history.killed_at_mb or limit
    amount = max(amount or 0, had * (1 + rule.oom_margin / 100))
    if limit <= had:  # a kill is history enough, and worth a restart
        return Request(limit, _whole(amount), _whole(amount))
    return _request(limit, amount, LEAST_MB, rule, trusted)


def _reservation(
    subject: Subject, history: History, rule: Rule, limit: Request, trusted: bool
) -> Request:
    """`memory` below a `memory_max`: cut no further than the peak, and raised only to the usual."""
    requested, peaks = subject.resources.memory_mb, history.memory.known
    if limit.needed is None or not peaks:
        return Request(requested)
    amount: float = requested
    if limit.needed < requested:
        amount = limit.needed
    elif not history.includes_cache:
        usual = percentile(peaks, USUAL_PERCENTILE)
        amount = max(requested, _with_margin(usual, history, rule))
    return _request(requested, amount, LEAST_MB, rule, trusted)
