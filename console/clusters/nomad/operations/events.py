"""Nomad's event stream, as events that an operator can read."""

import threading
from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct, field

from console.clusters.nomad.api import Api
from console.clusters.protocol import Unsupported
from console.clusters.records import Event
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey

TOPICS = ["Job", "Allocation", "Deployment", "Evaluation", "Node"]
NEEDS = "node:read, and read-job in every namespace that is shown"
GREETING_S = 5  # a stream says `{}` at once, unless the token is refused: then it says nothing
SILENCE_S = 45  # and again every 30 s


class _Object(Struct, rename="pascal"):
    """What the topics' objects have in common, more or less."""

    name: str = ""
    job_id: str = field(default="", name="JobID")
    status: str = ""
    status_description: str = ""
    client_status: str = ""
    client_description: str = ""
    desired_description: str = ""
    modify_time: int = 0
    submit_time: int = 0
    status_updated_at: int = 0


class _Entry(Struct, rename="pascal"):
    index: int
    topic: str
    type: str
    key: str = ""
    namespace: str = ""
    payload: Raw = Raw(b"{}")

    def event(self) -> Event:
        parts = msgspec.json.decode(self.payload, type=dict[str, Raw] | None) or {}
        it = msgspec.json.decode(parts.get(self.topic, b"null"), type=_Object | None) or _Object()
        job_id = self.key if self.topic == "Job" else it.job_id
        return Event(
            self.index,
            self.topic,
            self.type,
            self.key,
            JobKey(self.namespace, job_id),
            subject=job_id if self.topic == "Job" else it.name or job_id or self.key[:8],
            status=it.client_status or it.status,
            description=it.desired_description or it.client_description or it.status_description,
            time=(it.modify_time or it.submit_time) / 1e9 or it.status_updated_at,
            payload=bytes(self.payload),
        )


class _Batch(Struct, rename="pascal"):
    events: list[_Entry] | None = None


class EventStream:
    def __init__(self, api: Api, namespace: str, after: int) -> None:
        self._after = after
        self._bytes = api.stream(
            "/v1/event/stream",
            needs=NEEDS,
            silence_s=SILENCE_S,
            namespace=namespace,
            topic=TOPICS,
            index=after + 1,
        )

    def __iter__(self) -> Iterator[Event]:
        ungreeted = threading.Event()

        def give_up() -> None:
            ungreeted.set()
            self.close()

        patience = threading.Timer(GREETING_S, give_up)
        patience.daemon = True
        patience.start()
        try:
            for line in self._bytes.lines():
                patience.cancel()
                # Asked for an index that is still to come, Nomad starts with its latest.
                entries = msgspec.json.decode(line, type=_Batch).events or ()
                yield from (each.event() for each in entries if each.index > self._after)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise NomadtuiError(f"the event stream is not what Nomad would send: {error}") from None
        finally:
            patience.cancel()
        if ungreeted.is_set():
            raise Unsupported(f"the event stream stays silent; the token needs {NEEDS}")

    def close(self) -> None:
        self._bytes.close()
