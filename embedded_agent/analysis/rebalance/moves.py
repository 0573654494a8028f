"""The moves of a proposal, played through once more to say how far each can be relied on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from embedded_agent.analysis.rebalance.layout import Layout, Mover
from embedded_agent.analysis.rebalance.levelling import is_relief
from embedded_agent.analysis.rebalance.movable import stop_alone
from embedded_agent.analysis.rebalance.ordering import Hop, Purpose
from embedded_agent.analysis.trials import GroupKey
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice
from embedded_agent.scheduler.placement.placer import Choice
from embedded_agent.scheduler.rollout.waiting import WaitingJobs
from embedded_agent.scheduler.verdict.caveats import doubts

_DRAWS = 5  # of Nomad's choice, for a move that is not steered


class Move(NamedTuple):
    allocation: Allocation  # as it runs now, before any move
    from_node: Node
    node: Node
    purpose: Purpose
    certain: bool  # every run of Nomad's scheduler gives this node
    likely: bool  # Nomad mostly picks this node, or one that serves as well


class Replay:
    """It leaves the layout at the outcome of the moves."""

    def __init__(self, layout: Layout, hops: Sequence[Hop]) -> None:
        layout.arrange({})
        self._layout, state = layout, layout.state
        cleared = {layout.movers[h.alloc_id].home for h in hops if h.purpose in ("empty", "room")}
        self._in_use = {each.node_id for each in layout.work} - cleared
        self._waiting_jobs, self._woken = WaitingJobs(layout.world), set[JobKey]()
        self._doubts: dict[GroupKey, list[Notice]] = {}
        # Whether the cluster is sure to be as the layout is. What a drain moves lands anywhere.
        is_draining = any(state.nodes[each.node_id].drain for each in layout.work)
        self._is_sure = not is_draining and not layout.world.stage.stopping
        self.moves = tuple(map(self._play, hops))

    def notices(self) -> Iterator[Notice]:
        yield from dict.fromkeys(each for doubts in self._doubts.values() for each in doubts)
        for key in sorted(self._woken - self._layout.world.stage.jobs.keys()):
            text = f"{key.id} waits for room, and may take what the moves free before they end."
            yield Notice("waiting-job", text, key, decides=True)

    def _play(self, hop: Hop) -> Move:
        layout, mover = self._layout, self._layout.movers[hop.alloc_id]
        source, steered = layout.usage(mover.node_id), layout.terms.steer
        layout.lift(mover)
        if steered:
            is_forced = likely = True
        else:
            choices = self._choices(mover)
            is_forced = all(each.forced and each.node.id == hop.node_id for each in choices)
            votes = Counter(self._serves(hop, mover, source.fullness, each) for each in choices)
            likely = votes[True] > votes[False]
        self._is_sure &= is_forced & self._is_predictable(mover)
        move = Move(
            mover.origin, source.node, layout.state.nodes[hop.node_id], hop.purpose,
            self._is_sure, likely,
        )  # fmt: skip
        layout.put(mover, hop.node_id)
        if woken := [job.key for job in self._waiting_jobs.woken_by([source.node.id], self._woken)]:
            self._woken.update(woken)
            self._is_sure = False
        return move

    def _choices(self, mover: Mover) -> list[Choice]:
        placer, found = self._layout.placer(mover.origin), []
        for _ in range(_DRAWS):
            placer.begin_evaluation()
            found.append(placer.choose(mover.origin.index, mover.held))
        return list(filter(None, found))

    def _serves(self, hop: Hop, mover: Mover, load: float, choice: Choice) -> bool:
        """Whether Nomad's choice does what the move is for. `load` is that of its source."""
        layout, node_id = self._layout, choice.node.id
        if node_id == hop.node_id or hop.purpose == "constraint":
            return True
        if node_id == mover.node_id:
            return False
        if hop.purpose == "spread":
            return layout.preferences(mover).spread_gain(mover.node_id, node_id) > 0
        if hop.purpose == "load":
            return is_relief(load, layout.usage(node_id).plus(mover.held).fullness)
        return hop.purpose in ("empty", "room") and node_id in self._in_use

    def _is_predictable(self, mover: Mover) -> bool:
        """Whether a move can be foreseen: the job is not deploying, and nothing is in doubt."""
        key, stage = mover.group, self._layout.world.stage
        if key not in self._doubts:
            self._doubts[key] = doubts(stop_alone(stage, mover.origin))
        deployment = stage.state.deployments.get(key[0])
        return not self._doubts[key] and (deployment is None or deployment.has_ended)


def worth_trying(moves: Sequence[Move]) -> list[Move]:
    """The moves to make with no steering. A node is cleared only if all of its moves are likely."""
    hopeless = {each.from_node.id for each in moves if not each.likely}
    return [
        each
        for each in moves
        if each.likely
        and each.purpose not in ("way", "detour")
        and not (each.purpose in ("empty", "room") and each.from_node.id in hopeless)
    ]
