"""The queue of a system or sysbatch group, which wants one allocation on every node that suits."""

import math
from collections import deque
from collections.abc import Collection, Iterator

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, TaskGroup
from embedded_agent.scheduler.placement.constraints import holds
from embedded_agent.scheduler.placement.placer import Choice, Placer
from embedded_agent.scheduler.rollout.queue import Cause, Order, Queue
from embedded_agent.scheduler.rollout.reconcile import Outdated, classify, update_in_place
from embedded_agent.scheduler.world import World


class SystemQueue(Queue):
    def __init__(self, world: World, job: Job, group: TaskGroup) -> None:
        super().__init__(world, job, group)
        self._name = f"{job.stored.get('Name', job.id)}.{group.name}[0]"  # on every node
        self._vacancies: deque[Order] = deque()
        self._waiting: dict[str, Order] = {}  # by node
        self._freed_read = 0
        self._budget = 0
        self._ran_before = False
        self._cut_short: set[str] = set()  # nodes, for good
        self._stopped_by_hand: set[str] = set()  # nodes, until the next evaluation
        self._left_down: set[str] = set()  # those that the last evaluation has stopped
        self._gave_up = False
        self._updated_in_place = False
        self._evaluations = 0
        self.may_halt = ""  # why Nomad may leave nodes that suit the job on the old version
        self.narrowed = False  # Nomad may leave it running on nodes that no longer suit it

    def name_of(self, index: int) -> str:
        return self._name

    def open(self) -> None:
        world, placer, rules = self.world, self.placer, self.world.rules
        old = []
        for each in self.census.not_of_version(self.group.name, self.job.version):
            node = world.node(each.node_id)
            if each.name != self._name:
                world.stop(each, "the job's name has changed")
            elif not node.accepts_work:
                if not node.drain and rules.quirks and rules.stops_system_work_on_ineligible_nodes:
                    world.stop(each, f"{node.name} is ineligible, so it is not replaced")
            elif not placer.needs.in_scope(node):
                world.stop(each, f"{node.name} is outside the job's datacenters or pool")
            else:
                old.append(each)
        judged = classify(placer, old)
        kept = [each for each, reason in judged if not reason]
        update_in_place(world, placer, kept)
        self._updated_in_place = bool(kept)
        outdated = world.in_any_order([each for each in judged if each.reason])
        outdated.sort(key=lambda each: not each.allocation.canary)  # earlier canaries go first
        self.outdated += outdated
        self._order_vacancies()
        if self._has_deployments and self.outdated:
            earlier = sum(each.canary for each, _ in self.outdated) if self.update.canary else 0
            self.begin_canaries(max(earlier, self._canaries_among(len(self.outdated))))
            if rules.quirks:
                suited = [each for each, _ in self.outdated if self._suits(each)]
                self.narrowed = not suited and len(self.outdated) > self._wave_size()
                self.may_halt = self._why_it_may_halt() if suited else ""
                self.unordered = bool(self.may_halt)

    def _suits(self, allocation: Allocation) -> bool:
        return allocation.node_id in self.placer.candidates.ids

    def _canaries_among(self, nodes: int) -> int:
        return min(math.ceil(self.update.canary * nodes / 100), self.update.max_parallel)

    def _why_it_may_halt(self) -> str:
        """Only a deployment that has placed something goes on to the next wave."""
        candidates, world = self.placer.candidates.ids, self.world
        if self.halted:
            return f"its deployment is {self.halted}, though each evaluation may replace a wave"
        if len(self.outdated) <= self._wave_size():
            return ""
        if sum(not self._suits(each) for each, _ in self.outdated) >= self._wave_size():
            return "a wave may hold only nodes that no longer suit the job"
        versions = {world.node(each).attributes.get("nomad.version") for each in candidates}
        if any(holds(each, "semver", "< 1.11.0") for each in versions):
            return "clients before 1.11 allow it no deployment"
        if any(world.node(each.node_id).drain for each in self.live.values()):
            return "a draining node allows it no deployment"
        return ""

    def _order_vacancies(self) -> None:
        served = {each.node_id for each in self.live.values()}
        served |= self._cut_short | self._stopped_by_hand
        for each in self.history():
            if self._has_run(each) or (each.desired, each.status) == ("run", "unknown"):
                served.add(each.node_id)
                self._ran_before = True
        served.update(each.node_id for each in self._vacancies)
        self._vacancies += [
            Order(0, "one on every node", node_id=node_id)
            for node_id in self.placer.candidates.ordered
            if node_id not in served
        ]

    def _has_run(self, ended: Allocation) -> bool:
        """Sysbatch work runs again on a node only after a change that would have replaced it."""
        if not self.job.runs_to_completion:
            return False
        reason = self.world.stage.why_replaced(ended)
        return self.job is self.world.state.jobs[self.key] if reason is None else not reason

    @property
    def _has_deployments(self) -> bool:
        return self.job.type == "system" and self.world.rules.has_system_deployments

    def _wave_size(self) -> int:
        whole_job = self.job.stored.get("Update") or {}
        own = self.update.max_parallel if self._has_deployments else 0
        return own or whole_job.get("MaxParallel") or len(self.outdated)

    def displace(self, allocation: Allocation, cause: Cause, reason: str) -> None:
        self.displaced = True
        if cause != "eviction":
            self.world.record("stop", allocation, None, reason, certain=True)
        if allocation.node_id not in self.placer.candidates.ids:
            return
        if self.job.runs_to_completion and self.world.rules.quirks:
            self.given_up = "sysbatch work that is cut short does not run again on that node"
            self._cut_short.add(allocation.node_id)
        elif cause == "request" and self.world.rules.quirks:
            self.given_up = (
                "a stopped system allocation returns only when its job is next evaluated"
            )
            self._stopped_by_hand.add(allocation.node_id)
        else:
            self._vacancies.append(Order(0, reason, node_id=allocation.node_id))

    def begin_evaluation(self) -> None:
        super().begin_evaluation()
        self._evaluations += 1
        for node_id in sorted(self._left_down):
            self._vacancies.append(Order(0, "one on every node", node_id=node_id))
        self._left_down, self._stopped_by_hand = self._stopped_by_hand, set()
        if self._gave_up:
            self._waiting = {n: order for n, order in self._waiting.items() if not order.previous}
            self._gave_up = False

    def prepare(self) -> None:
        if self.halted and not self.narrowed:
            self._budget = 0
        elif self.canaries_wanted:
            self._budget = self.canaries_wanted - len(self.canaries)
            self._put_hopeless_first()
        else:
            self._budget = self._wave_size() - self.starting

    def _put_hopeless_first(self) -> None:
        """Nomad tries a canary on every node, and takes back only the ones that fitted."""
        hopeless = [each for each in self.outdated if not self.placer.could_stay(each.allocation)]
        if self._budget > 0 and hopeless:
            ids = {each.allocation.id for each in hopeless}
            hopeful = [each for each in self.outdated if each.allocation.id not in ids]
            self.outdated = deque(hopeless + hopeful)
            self.canaries_wanted = self._budget = self._canaries_among(len(hopeful))
            self._budget += len(hopeless)

    def replacements(self) -> Iterator[Order]:
        while self._budget > 0 and self.next_outdated():
            old, reason = self.outdated.popleft()
            self._budget -= 1
            if self._suits(old):
                yield Order(0, reason, "replace", old, bool(self.canaries_wanted), old.node_id)
            else:
                node = self.world.node(old.node_id)
                certain = not (self.may_halt or self.narrowed)
                self.world.stop(old, f"{node.name} no longer suits it", certain)

    def unopposed(self) -> list[tuple[Order, Choice]]:
        if self._waiting:
            for node_id in self.world.freed[self._freed_read :]:
                if order := self._waiting.pop(node_id, None):
                    self._vacancies.append(order)
        if not self._vacancies:
            return []
        choices = self.ask(self.placer).choose_on_each([each.node_id for each in self._vacancies])
        found = list(zip(self._vacancies, choices, strict=True))
        self._vacancies = deque([order for order, choice in found if not choice])
        return [(order, choice) for order, choice in found if choice]

    def new_orders(self) -> Iterator[Order]:
        while self._vacancies:
            yield self._vacancies.popleft()

    def choose(self, order: Order) -> tuple[Placer, Choice | None]:
        placer = self.ask(self.placer)
        return placer, placer.choose_on(order.node_id)

    def fail(self, order: Order) -> None:
        """Unlike a service's, the old allocation is stopped whether or not the new one fits."""
        if order.kind == "replace":
            reason = f"{order.reason}: it is stopped first, and the new one does not fit"
            self.world.record("stop", order.previous, None, reason, certain=not self.may_halt)
        if self.placer.allows(order.node_id):  # what a distinct_property keeps off is not wanted
            self._waiting[order.node_id] = Order(0, "waited for room", node_id=order.node_id)
            self.note_failure()

    def retry(self, order: Order) -> None:
        if order.kind == "replace" and order.previous:
            self.outdated.appendleft(Outdated(order.previous, order.reason))
        else:
            self._vacancies.appendleft(order)
        if order.kind == "replace" or self._has_deployments:
            self.may_halt = "it evicts too little, and tries the same nodes again and again"

    def give_up(self, order: Order) -> None:
        if order in self._vacancies:
            self._vacancies.remove(order)
        self._waiting[order.node_id], self._gave_up = order, True
        self.note_failure()

    def note_successor(self, previous: Allocation, successor: Allocation) -> None:
        """A system job's successors are always of its newest version, and need no note."""

    def finish(self) -> None:
        self._freed_read = len(self.world.freed)

    @property
    def has_more(self) -> bool:
        if self.canaries_wanted or self.halted or self._gave_up or not self.next_outdated():
            return False
        if not self.narrowed:
            return True
        # Only an allocation that turns healthy brings the next wave.
        return bool(self.starting) or (self._updated_in_place and self._evaluations == 1)

    @property
    def blocked(self) -> Collection[Order]:
        return self._waiting.values()

    @property
    def wanted(self) -> int:
        return self._running + self.unplaced

    @property
    def _running(self) -> int:
        """On the nodes where it is wanted."""
        unwanted = [
            each for each, _ in self.outdated if each.id in self.live and not self._suits(each)
        ]
        replaced_in_vain = [order for order in self._waiting.values() if order.previous]
        return len(self.live) - len(unwanted) - len(replaced_in_vain)

    @property
    def _missing(self) -> int:
        return len(self._waiting) + len(self._cut_short) + len(self._left_down)

    @property
    def _fits_nowhere(self) -> bool:
        """Whether the draft asks for a group that no node can run."""
        if self.key not in self.world.stage.jobs or self._ran_before or self.displaced:
            return False
        return not (self.placer.candidates.ids or self._running)

    @property
    def unplaced(self) -> int:
        return max(1, self.lost) if self._fits_nowhere else self._missing

    @property
    def lost(self) -> int:
        gone = self.world.removed.values()
        ran_on = {a.node_id for a in gone if (a.job, a.group) == (self.key, self.group.name)}
        if self._fits_nowhere:
            return len(ran_on)
        return len(ran_on & {*self._waiting, *self._cut_short, *self._left_down})
