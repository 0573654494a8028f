"""Nomad's event stream, as events that an operator can read."""

import threading
import time
from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct, field, structs

from console.clusters.nomad.api import Api
from console.clusters.protocol import Unsupported
from console.clusters.records import Event
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey

TOPICS = ["Job", "Allocation", "Deployment", "Evaluation", "Node"]
NEEDS = "read-job in every namespace that is shown"
GREETING_S = 5  # a stream says `{}` at once, unless the token is refused: then it says nothing
BACKLOG_S = 1  # what comes sooner may have happened long before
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
            time=it.modify_time / 1e9,
            payload=bytes(self.payload),
        )


class _Batch(Struct, rename="pascal"):
    events: list[_Entry] | None = None

    def after(self, index: int, arrival: float) -> list[Event]:
        """Events bear no time. One of the past has that of the objects written with it, if any."""
        events = [
            each.event()
            for each in self.events or ()
            if each.index > index  # asked for one that is still to come, Nomad sends its latest
            and (each.topic, each.type) != ("Node", "AllocationUpdated")  # says nothing new
        ]
        moment = arrival or max((each.time for each in events), default=0)
        return [structs.replace(each, time=moment) for each in events]


class EventStream:
    def __init__(self, api: Api, namespace: str, after: int) -> None:
        self._api, self._after = api, after
        self._bytes = api.stream(
            "/v1/event/stream",
            needs=NEEDS,
            silence_s=SILENCE_S,
            namespace=namespace,
            topic=[each for each in TOPICS if each != "Node" or api.known.shows_nodes],
            index=after + 1,
        )

    def __iter__(self) -> Iterator[Event]:
        ungreeted = threading.Event()

        def give_up() -> None:
            if not self._api.backoff.is_refused:  # or else it is waiting for its turn
                ungreeted.set()
                self.close()

        patience = threading.Timer(GREETING_S, give_up)
        patience.daemon = True
        patience.start()
        began = 0.0
        try:
            for line in self._bytes.lines():
                patience.cancel()
                began = began or time.time()
                arrival = time.time() if time.time() > began + BACKLOG_S else 0
                yield from msgspec.json.decode(line, type=_Batch).after(self._after, arrival)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise NomadtuiError(f"the event stream is not what Nomad would send: {error}") from None
        finally:
            patience.cancel()
        if ungreeted.is_set():
            raise Unsupported(f"the event stream stays silent; the token needs {NEEDS}")

    def close(self) -> None:
        self._bytes.close()
