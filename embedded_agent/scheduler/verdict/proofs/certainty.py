"""Which placements every real run makes alike: the same name, node and cores."""

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.job import JobKey
from embedded_agent.scheduler.placement.preemption import may_evict
from embedded_agent.scheduler.rollout.queue import Placement, Queue
from embedded_agent.scheduler.rollout.reconcile import UNKNOWN_VERSION
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict.proofs.features import AMOUNTS, features, named
from embedded_agent.scheduler.verdict.proofs.rivals import are_rivals, competitors

# With these, a placement that had one node to choose from has the same one in every run.
COVERED = (
    AMOUNTS
    | named("cores", "one NUMA node", "replacement of unlike cores", "ports", "static port")
    | named("devices", "claimed volume", "per_alloc volume", "eviction", "older version")
    | named("distinct_hosts", "distinct_property", "several distinct_property")
    | named("contended volume")  # it is taken and freed as room is; a stray is never `forced`
)


def mark_certain(run: Run, ample: bool) -> None:
    """`ample`: room is so plentiful that no placement can fail."""
    queues = competitors(run)
    _doubt_what_may_be_overtaken(run, [] if ample else queues)
    _doubt_updates_beside_evictions(run, queues)
    for queue in queues:
        if not any(each.choice.forced for each in queue.placements):
            continue
        if not features(queue) <= COVERED or _may_sleep_on(run, queue):
            continue
        evidence = _Evidence(run, queue, [each for each in queues if are_rivals(queue, each)])
        certain = evidence.on_every_node() if queue.job.on_every_node else evidence.in_sequence()
        if ample and len(queue.placer.candidates.ids) == 1 and not evidence.may_differ:
            certain += [each for each in queue.placements if not each.allocation.cores]
        for placement in certain:
            assert placement.action
            placement.action.certain = placement.allocation.id in run.world.added  # and it stays
            eviction = placement.choice.eviction
            if eviction and not eviction.by_lot and evidence.is_calm(placement):
                for action in placement.evictions:
                    action.certain = True


def _may_sleep_on(run: Run, queue: Queue) -> bool:
    """Now and then Nomad lists a system job's evaluation as blocked, and never wakes it."""
    is_waiting = queue.key in (run.stage.state.blocked or ()) and queue.key not in run.stage.jobs
    return queue.job.on_every_node and is_waiting and not (queue.displaced or run.stage.nodes)


def _doubt_what_may_be_overtaken(run: Run, contenders: list[Queue]) -> None:
    """Which allocations a job stops or updates can depend on what another job does first."""
    if len(run.queues) <= 1 and len(run.rollouts) == 1 and not run.stage.nodes:
        return
    replacing: dict[str, set[JobKey]] = {}  # the old and the new overfill a node for a moment
    ending = [action for action in run.world.actions if action.old]
    for action in ending:
        if action.kind == "replace" and action.old:
            replacing.setdefault(action.old.node_id, set()).add(action.old.job)
    for action in ending:
        old = action.old
        if not (old and action.certain and (rollout := run.rollouts.get(old.job))):
            continue
        queue, was = rollout.queues.get(old.group), run.world.job_of(old) or rollout.job
        lowest = min(was.priority, rollout.job.priority)
        others = [each for each in contenders if each.key != old.job]
        if action.kind == "update" and replacing.get(old.node_id, set()) - {old.job}:
            action.certain = False
        elif action.kind == "update" or run.world.node(old.node_id).accepts_work:
            action.certain = not (
                any(may_evict(each.job, lowest, run.world.rules) for each in others)
                or (queue and _depends_on_others(queue, old, contenders))
            )


def _doubt_updates_beside_evictions(run: Run, queues: list[Queue]) -> None:
    """The leader rejects a plan node by node, and a placement may evict too little.

    An update in place of the same job is then thrown away too, if it is on that node.
    """
    for queue in queues:
        evicts = any(each.choice.eviction for each in queue.placements)
        may_have_tried = queue.unplaced and queue.job.type in run.world.rules.preempting
        if not (evicts or may_have_tried):
            continue
        for action in run.world.actions:
            old = action.old
            if old and action.kind == "update" and old.job == queue.key:
                action.certain &= old.node_id not in queue.placer.candidates.ids


def _depends_on_others(queue: Queue, old: Allocation, contenders: list[Queue]) -> bool:
    if not queue.job.on_every_node:
        return queue.displaced
    # It is stopped for good only because its successor found no room.
    failed = any(order.node_id == old.node_id for order in queue.blocked)
    return failed and any(are_rivals(queue, each) for each in contenders)


class _Evidence:
    """Finds the placements of one group that nothing else in the run can have changed."""

    def __init__(self, run: Run, queue: Queue, rivals: list[Queue]) -> None:
        self._queue, self._rivals = queue, rivals
        self._early_rival = any(each.first_wave <= queue.first_wave for each in rivals)
        self._unpredictable_cores = run.world.rules.edition == "enterprise"
        unordered_drain = run.races_a_drain or run.by_lot
        self.may_differ = (
            queue.may_rename
            or any(each.order.reason == UNKNOWN_VERSION for each in queue.placements)
            or (unordered_drain and queue.displaced and not queue.job.on_every_node)
        )
        # Tasks take an unknown time to stop. These nodes may or may not have that room yet,
        self._unsettled = {each.node_id for each in run.stage.stopping}
        # and these cores, each since some wave, may or may not be free.
        self._lingering: dict[str, list[tuple[int, CoreSet]]] = {}
        own_evictions = {id(each) for placement in queue.placements for each in placement.evictions}
        for action in run.world.actions:
            if action.old is None or action.kind == "update":
                continue
            own_doing = id(action) in own_evictions and action.old.job not in run.stage.jobs
            if action.old.job != queue.key and not own_doing:
                self._unsettled.add(action.old.node_id)
            elif action.kind != "replace" and action.old.cores:
                held = self._lingering.setdefault(action.old.node_id, [])
                held.append((action.wave, action.old.cores))

    def in_sequence(self) -> list[Placement]:
        """Those before the first that had a choice, as any later one may depend on that choice."""
        queue, certain = self._queue, []
        (placer,) = queue.placers.values()
        if self.may_differ or not self._unsettled.isdisjoint(placer.candidates.ids):
            return []
        for placement in queue.placements:
            if not (
                placement.choice.forced and self.is_calm(placement) and self._cores_known(placement)
            ):
                break
            certain.append(placement)
            if placement.choice.eviction and placement.choice.eviction.by_lot:
                break
        if not queue.unordered:
            return certain
        # The names may be shuffled, which makes no difference only if all land alike.
        spots = {(each.choice.node.id, each.allocation.cores) for each in certain}
        alike = len(certain) == len(queue.placements) and len(spots) == 1 and not queue.unplaced
        return certain if alike else []

    def on_every_node(self) -> list[Placement]:
        queue = self._queue
        if self.may_differ or queue.unordered or queue.placer.limits_by_property:
            return []
        # Where it asks for no cores, only a rival that can leave it without room matters.
        threats = [each for each in self._rivals if not self._yields(each)]
        crowded = {order.node_id for each in threats for order in each.blocked}
        safe = all(each.job.on_every_node for each in threats)
        certain = []
        for each in queue.placements:
            if each.order.canary and queue.canaries_wanted and queue.outdated:
                continue  # Nomad may take other nodes for its canaries
            has_room = safe and not each.allocation.cores and each.choice.node.id not in crowded
            if has_room or (self.is_calm(each) and self._cores_known(each)):
                certain.append(each)
        return certain

    def _yields(self, rival: Queue) -> bool:
        return may_evict(self._queue.job, rival.job.priority, rival.world.rules)

    def is_calm(self, placement: Placement) -> bool:
        """Whether nobody else can have changed its node by then."""
        queue = self._queue
        # A system job's nodes take their turns in any order.
        judged = queue.placements[-1] if queue.job.on_every_node else placement
        late = judged.action is not None and judged.action.wave > queue.first_wave
        contested = self._early_rival or (late and bool(self._rivals))
        return not contested and placement.choice.node.id not in self._unsettled

    def _cores_known(self, placement: Placement) -> bool:
        cores, action = placement.allocation.cores, placement.action
        if not (cores and action):
            return True
        if placement.choice.eviction and placement.choice.eviction.by_lot:
            return False  # another victim would free other cores
        held = self._lingering.get(placement.choice.node.id, ())
        return not self._unpredictable_cores and not any(
            wave < action.wave and cores & theirs for wave, theirs in held
        )
