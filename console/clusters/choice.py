"""Which cluster to use. A flag beats the environment, and none is ever looked for."""

import os

from msgspec import Struct

from console.clusters.protocol import Cluster
from embedded_agent.model.errors import NomadtuiError

_NOMAD_ONLY = (
    "token", "region", "http_auth", "ca_cert", "ca_path", "client_cert", "client_key",
    "tls_server_name", "tls_skip_verify",
)  # fmt: skip


class ClusterChoice(Struct, frozen=True):
    """The fields are named as the flags are."""

    embedded: bool = False
    demo: bool = False
    demo_nodes: int = 0
    snapshot: str | None = None
    context: str | None = None
    address: str | None = None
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
    config: tuple[str, ...] = ()
    sysroot: str | None = None

    def __repr__(self) -> str:
        return "ClusterChoice(...)"  # it may hold credentials

    __rich_repr__ = None  # type: ignore[assignment]

    def open(self, *, thorough: bool = False) -> Cluster:
        """The cluster, not yet loaded. `thorough` is for callers that will not `watch` it."""
        flag = self._flag()
        context = self.context if flag else os.environ.get("NOMADTUI_CONTEXT")
        if context or self.address or (not flag and os.environ.get("NOMAD_ADDR")):
            return self._nomad(context)
        if stray := next((name for name in _NOMAD_ONLY if getattr(self, name)), ""):
            raise NomadtuiError(
                f"--{stray.replace('_', '-')} is for a Nomad cluster: "
                "choose one with --address, NOMAD_ADDR or --context"
            )
        if flag in ("--demo", "--snapshot") and (self.config or self.sysroot):
            raise NomadtuiError(f"--config and --sysroot describe this host, and not {flag}")
        namespace = self.namespace or os.environ.get("NOMAD_NAMESPACE") or "default"
        if self.snapshot:
            from console.clusters.snapshot import SnapshotCluster

            return SnapshotCluster(self.snapshot, namespace=namespace)
        if flag == "--demo":
            from console.clusters.demo import DEFAULT_NODES, DemoCluster

            nodes = self.demo_nodes or DEFAULT_NODES
            return DemoCluster(nodes, namespace=namespace, read_only=self.read_only)
        from console.clusters.embedded import EmbeddedCluster

        return EmbeddedCluster(
            self.config,
            self.sysroot,
            namespace=namespace,
            read_only=self.read_only,
            thorough=thorough,
        )

    def _flag(self) -> str:
        """The one that chooses a cluster, if there is one."""
        named = {"--snapshot": self.snapshot, "--context": self.context, "--address": self.address}
        for flag, value in named.items():
            if value == "":  # as from `--address "$UNSET"`, which must not pass for a deploy
                raise NomadtuiError(f"{flag} is empty")
        flags = {"--embedded": self.embedded, "--demo": self.demo or self.demo_nodes, **named}
        given = [flag for flag, value in flags.items() if value]
        if given[1:]:
            raise NomadtuiError(f"{' and '.join(given)} each choose a cluster; keep one of them")
        return given[0] if given else ""

    def _nomad(self, context: str | None) -> Cluster:
        from console.clusters.nomad.cluster import NomadCluster
        from console.clusters.nomad.connection import Connection
        from console.settings import load_settings

        if context:
            connection = Connection.from_context(context, load_settings())
        else:
            connection = Connection.from_environment()
        flags = ("address", "namespace", "read_only", *_NOMAD_ONLY)
        return NomadCluster(connection.overridden(**{name: getattr(self, name) for name in flags}))
