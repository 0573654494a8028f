"""Reading variables, and the writes that change them."""

from urllib.parse import quote

from console.clusters.inventory.records import Variable, VariableStub
from console.clusters.nomad.api import Api
from console.clusters.nomad.failures import NotFound
from console.clusters.nomad.inventory.rights import LIST_VARIABLES, unless_hidden
from console.clusters.nomad.wire import Record
from console.clusters.writes import Query, Request, VariableChanged
from embedded_agent.model.draft import DeleteVariable, PutVariable
from embedded_agent.model.variables import VariableKey


class _Variable(Record, frozen=True):
    namespace: str
    path: str
    modify_index: int
    create_time: int = 0
    modify_time: int = 0
    items: dict[str, str] | None = None

    def stub(self) -> VariableStub:
        key = VariableKey(self.namespace, self.path)
        return VariableStub(key, self.modify_index, self.create_time / 1e9, self.modify_time / 1e9)


def list_variables(api: Api, namespace: str) -> list[VariableStub]:
    listed = api.get_list("/v1/vars", _Variable, needs=LIST_VARIABLES.words, namespace=namespace)
    return unless_hidden(api, LIST_VARIABLES, [each.stub() for each in listed])


def read_variable(api: Api, key: VariableKey) -> Variable | None:
    try:
        found = api.get(_url(key), _Variable, needs=_right("read", key), namespace=key.namespace)
    except NotFound:
        return None
    return Variable(found.stub(), found.items or {})


def variable_write(change: PutVariable | DeleteVariable) -> tuple[VariableChanged, Request]:
    key = change.variable
    query: dict[str, Query] = {"namespace": key.namespace, "cas": change.index}
    if isinstance(change, PutVariable):
        method, body, needs = "PUT", {"Items": change.items}, _right("write", key)
    else:
        method, body, needs = "DELETE", None, _right("destroy", key)
    evidence = VariableChanged(key, change.index, deleted=body is None)
    return evidence, Request(_url(key), body, needs, query, method, guarded=True)


def was_variable_changed(api: Api, evidence: VariableChanged, sent: Request | None) -> bool | None:
    """Whether the write to a variable was made, or None if that cannot be told.

    Only the process that sent the values can recognise them.
    """
    now = read_variable(api, evidence.variable)
    if (now.stub.index if now else 0) == evidence.index_before:
        return False
    if evidence.deleted:
        return None if now else True
    return True if now and sent and now.items == sent.body["Items"] else None


def _url(key: VariableKey) -> str:
    return f"/v1/var/{quote(key.path, safe='')}"


def _right(capability: str, key: VariableKey) -> str:
    return f'"{capability}" on the variable {key.path} in the namespace "{key.namespace}"'
