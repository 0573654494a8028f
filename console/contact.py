"""What it takes to reach a Nomad or a Prometheus, from flags, the environment or a context."""

from msgspec import Struct


class Contact(Struct, frozen=True):
    """The fields are named as the flags are."""

    address: str = ""
    token: str = ""
    namespace: str = ""
    region: str = ""
    http_auth: str = ""
    ca_cert: str = ""
    ca_path: str = ""
    client_cert: str = ""
    client_key: str = ""
    tls_server_name: str = ""
    tls_skip_verify: bool = False
    read_only: bool = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # it may hold credentials

    __rich_repr__ = None  # type: ignore[assignment]


class PrometheusContact(Struct, frozen=True):
    """Apart from a cluster's `Contact`, so that neither is ever sent the other's credentials."""

    address: str = ""
    token: str = ""  # a bearer's
    http_auth: str = ""
    ca_cert: str = ""
    client_cert: str = ""
    client_key: str = ""
    tls_server_name: str = ""
    tls_skip_verify: bool = False
    labels: dict[str, str] = {}  # that this cluster's series have, where it holds several's

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"

    __rich_repr__ = None  # type: ignore[assignment]
