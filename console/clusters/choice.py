"""Which cluster to use. A flag beats the environment, and none is ever looked for."""

import os

from msgspec import structs

from console.clusters.protocol import Cluster
from console.contact import Contact
from console.settings import load_settings
from embedded_agent.model.errors import NomadtuiError

_FOR_ANY_CLUSTER = ("namespace", "read_only")


class ClusterChoice(Contact, frozen=True):
    address: str | None = None  # type: ignore[assignment]  # an empty one is a mistake
    context: str | None = None
    snapshot: str | None = None
    embedded: bool = False
    demo: bool = False
    demo_nodes: int = 0
    config: tuple[str, ...] = ()
    sysroot: str | None = None

    @property
    def is_nomad(self) -> bool:
        if self._flag():
            return bool(self.context or self.address)
        return bool(os.environ.get("NOMADTUI_CONTEXT") or os.environ.get("NOMAD_ADDR"))

    def without_host(self) -> "ClusterChoice":
        """For a command that reads this host itself, and holds it against any cluster."""
        return structs.replace(self, config=(), sysroot=None)

    def open(self, *, thorough: bool = False) -> Cluster:
        """The cluster, not yet loaded. `thorough` is for callers that will not `watch` it."""
        flag = self._flag()
        context = self.context if flag else os.environ.get("NOMADTUI_CONTEXT")
        if (self.config or self.sysroot) and (self.is_nomad or flag in ("--demo", "--snapshot")):
            raise NomadtuiError(
                f"--config and --sysroot describe this host, and not {flag or 'a Nomad cluster'}; "
                "they go with --embedded"
            )
        if self.is_nomad:
            return self._nomad(context)
        if stray := next((name for name in self._contact() if name not in _FOR_ANY_CLUSTER), ""):
            raise NomadtuiError(
                f"--{stray.replace('_', '-')} is for a Nomad cluster: "
                "choose one with --address, NOMAD_ADDR or --context"
            )
        namespace = self.namespace or os.environ.get("NOMAD_NAMESPACE") or "default"
        # Only the chosen kind is imported, so that no command loads the others' libraries.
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
        from console.clusters.nomad.cluster import NomadCluster  # it loads httpcore
        from console.clusters.nomad.connection import Connection

        if context:
            connection = Connection.from_context(context, load_settings())
        else:
            connection = Connection.from_environment()
        return NomadCluster(connection.overridden(**self._contact()))

    def _contact(self) -> dict[str, str | bool]:
        """Those of its fields that were given."""
        return {name: value for name in Contact.__struct_fields__ if (value := getattr(self, name))}
