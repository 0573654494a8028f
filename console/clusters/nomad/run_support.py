"""The `RunSupport` protocol, on a real Nomad."""

from typing import Any

from console.clusters.nomad.api import Api, segment
from console.clusters.nomad.failures import NoAnswer, NotFound, Refused
from console.clusters.nomad.watcher import Watcher
from console.clusters.nomad.wire import Record
from console.clusters.protocol import Unsupported
from console.clusters.run_support import LOCK_PATH, LockValue, NodeChange

_VARIABLE = f"/v1/var/{LOCK_PATH}"
# A client with `drain_on_shutdown` drains itself when it is rebooted. That is no operator's doing.
_DRAIN_ON_SHUTDOWN = {"message": "shutting down"}
_CHANGES: dict[str, NodeChange] = {
    "Node marked as eligible for scheduling": "opened",
    "Node drain disabled": "opened",
    "Node marked as ineligible for scheduling": "closed",
    "Node drain strategy set": "drained",
    "Node drain strategy updated": "drained",
}


class _Event(Record, frozen=True):
    message: str = ""
    create_index: int = 0


class _Drain(Record, frozen=True):
    meta: dict[str, str] | None = None


class _Node(Record, frozen=True):
    events: list[_Event] | None = None
    last_drain: _Drain | None = None


class _Variable(Record, frozen=True):
    modify_index: int
    items: dict[str, str] | None = None


class NomadRunSupport:
    def __init__(self, api: Api, watcher: Watcher) -> None:
        self._api, self._watcher = api, watcher

    def catch_up(self) -> None:
        self._watcher.mirror.catch_up()
        self._watcher.confirm()
        self._watcher.start()

    def node_changes(self, node_id: str, after_index: int) -> list[NodeChange]:
        node = self._api.get(f"/v1/node/{segment(node_id)}", _Node, needs="node:read")
        later = [each for each in node.events or () if each.create_index > after_index]
        changes = [_CHANGES[each.message] for each in later if each.message in _CHANGES]
        if node.last_drain and node.last_drain.meta == _DRAIN_ON_SHUTDOWN:
            return [each for each in changes if each != "drained"]
        return changes

    def read_lock(self) -> LockValue:
        if not self._watcher.mirror.state.rules.has_variables:
            raise Unsupported("these servers are too old to have variables, which came in 1.4")
        try:
            found = self._api.get(_VARIABLE, _Variable, needs=_right("read"), namespace="default")
        except NotFound:
            return LockValue({})
        return LockValue(found.items or {}, found.modify_index)

    def swap_lock(self, old: LockValue, items: dict[str, str]) -> LockValue:
        body: Any = {"Items": items} if items else None
        method, needs = ("PUT", _right("write")) if items else ("DELETE", _right("destroy"))
        try:
            answer = self._api.write(
                method, _VARIABLE, body, needs=needs, namespace="default", cas=old.index
            )
        except (Refused, NoAnswer):  # a conflict or a lost answer, which a look tells apart
            now = self.read_lock()
            if now == old:
                raise
            return now
        return LockValue(items, answer["ModifyIndex"] if items else 0)


def _right(capability: str) -> str:
    return f'{capability} on the variable "{LOCK_PATH}" in the namespace "default"'
