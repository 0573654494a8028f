"""What it takes to reach a Nomad, whether it comes from flags, the environment or a context."""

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
