"""What one cluster's servers admit, as far as the token can tell."""

from collections.abc import Iterable

from msgspec import Struct

DEFAULT_PRIORITY = 50
DEFAULT_MAX_PRIORITY = 100
HIGHEST_MAX_PRIORITY = 2**15 - 2  # no server can be configured to allow more
DEFAULT_MAX_COUNT = 50_000
DEFAULT_MAX_SOURCE_BYTES = 1_000_000


class Allowed(Struct, frozen=True, omit_defaults=True):
    """A namespace's lists of drivers or of network modes."""

    enabled: tuple[str, ...] = ()  # if it is empty, all are
    disabled: tuple[str, ...] = ()

    def allows(self, name: str) -> bool:
        return name not in self.disabled and (not self.enabled or name in self.enabled)


class Capabilities(Struct, frozen=True, omit_defaults=True):
    """What the jobs of a namespace may use."""

    drivers: Allowed = Allowed()
    network_modes: Allowed = Allowed()


class JobLimits(Struct, frozen=True, omit_defaults=True):
    """What the servers' configuration says of every job. The defaults are Nomad's."""

    max_priority: int = DEFAULT_MAX_PRIORITY
    max_count: int = DEFAULT_MAX_COUNT  # of a whole job; 0 for no limit
    default_priority: int = DEFAULT_PRIORITY  # for a priority of 0; one that is unset is 50
    max_source_bytes: int = DEFAULT_MAX_SOURCE_BYTES
    disabled_vaults: tuple[str, ...] = ()  # by the name of the Vault cluster

    def source_warning(self, job_id: str, texts: Iterable[str]) -> str:
        """Says so if the server would discard this source and its variables, or else nothing."""
        if sum(len(text.encode(errors="replace")) for text in texts) <= self.max_source_bytes:
            return ""
        return (
            f"{job_id}: its source is too large for the server to keep (job_max_source_size is"
            f" {self.max_source_bytes:,} bytes), so Nomad may show an earlier version's instead."
        )


# What is allowed where the configuration cannot be read, so that no valid job is refused.
WIDEST_LIMITS = JobLimits(HIGHEST_MAX_PRIORITY, max_count=0)


class Admission(Struct, frozen=True, omit_defaults=True):
    """The defaults are for a cluster with no servers, which has any namespace and region."""

    region: str = ""
    other_regions: tuple[str, ...] = ()
    namespaces: dict[str, Capabilities] = {}  # those that the token sees
    sees_every_namespace: bool = False
    limits: JobLimits | None = JobLimits()  # None if the token cannot find them out
