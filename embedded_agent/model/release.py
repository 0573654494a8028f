"""The one table of what differs between Nomad's versions and editions.

Code asks for a behaviour by its name, as in `rules.has_node_pools`, and compares no versions.
Which job file fields a version stores is in `jobspec/specification.txt`.
"""

import re
from typing import Literal

from msgspec import Struct

Edition = Literal["community", "enterprise", "embedded"]
Version = tuple[int, int, int]
NEWEST: Version = (2, 0, 5)  # the last version whose rules and job files we know


def parse_version(text: str) -> Version | None:
    """The numbers at the start of a text such as `1.11.3+ent`."""
    found = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", text)
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def _version(text: str) -> Version:
    version = parse_version(text)
    assert version
    return version


class Since:
    """A behaviour that came with a version. `enterprise` lists its backports to older lines."""

    def __init__(self, first: str, enterprise: str = "", until: str = "") -> None:
        self.first = _version(first)
        self.until = parse_version(until)
        self.backports = {each[:2]: each for each in map(_version, enterprise.split())}

    def __get__(self, release: "Release", owner: type) -> bool:
        if self.until and release.version >= self.until:
            return False
        first = self.first
        if release.edition == "enterprise":
            first = self.backports.get(release.version[:2], first)
        return release.version >= first


class Before(Since):
    """A behaviour that ended with a version."""

    def __get__(self, release: "Release", owner: type) -> bool:
        return not super().__get__(release, owner)


class Release(Struct, frozen=True):
    """A version and edition of Nomad, and how it behaves."""

    version: Version = (1, 11, 3)
    edition: Edition = "community"

    @property
    def quirks(self) -> bool:
        """Real Nomads have them. The embedded cluster and the demo do as an operator would hope."""
        return self.edition != "embedded"

    # What a server knows of
    has_dynamic_node_metadata = Since("1.5.0")
    has_variables = Since("1.4.0")
    has_node_pools = Since("1.6.0")
    has_numa_topology = Since("1.7.0")
    has_workload_identities = Since("1.7.0")
    has_dynamic_host_volumes = Since("1.10.0")
    has_system_deployments = Since("1.11.0")

    # Admitting a job
    services_name_their_task = Since("1.4.0")
    has_nomad_service_checks = Since("1.4.0")
    constrains_nomad_service_checks = Since("1.4.2")
    defaults_to_every_datacenter = Since("1.5.0")
    sidecar_proxies_follow_podman = Since("1.6.0")
    needs_consul_1_8 = Since("1.7.0")
    overlooks_task_services_alone = Since("1.7.0", until="1.8.0")
    constrains_each_owner_of_services = Since("1.8.0")
    constrains_by_cni_plugins = Since("1.8.0")
    gateways_follow_podman = Since("1.8.0")
    fills_in_consul_block = Before("1.10.0")
    sysbatch_takes_reschedule_block = Before("1.11.0")
    kill_timeout_is_within_progress_deadline = Since("1.5.6")
    reserves_task_name_alloc = Since("1.11.0", enterprise="1.10.6 1.8.18")
    has_job_max_count = Since("1.11.0")
    validates_constraint_targets = Since("1.11.2", enterprise="1.10.8 1.8.20")

    # Placing
    compares_constraints_as_numbers = Since("1.4.0")
    subtracts_reserved_cpu_twice = Since("1.7.0", until="1.8.2")
    static_ports_use_first_address_only = Before("1.8.3", enterprise="1.7.11 1.6.14")
    counts_poststart_tasks = Since("1.9.2", enterprise="1.8.7 1.7.15")
    prestart_sidecars_overlap_poststop = Before("1.9.2", enterprise="1.8.7 1.7.15")
    adds_up_cores_of_every_lifecycle = Since("1.9.4", enterprise="1.8.8 1.7.16")
    csi_topologies_must_be_equal = Before("1.9.4", enterprise="1.8.8 1.7.16")
    scores_unmatched_affinities = Since("1.10.2", enterprise="1.9.10 1.8.14")
    sticky_disks_stay_in_scope = Since("1.11.0")
    running_allocations_meet_sticky_claims = Since("1.11.2", enterprise="1.10.8")
    device_requests_share_evictions = Since("2.0.1", enterprise="1.11.5 1.10.11")
    single_writer_check_knows_per_alloc = Since("2.0.4")
    sticky_needs_dynamic_volume = Since("2.0.4", enterprise="1.11.8 1.10.14")
    sticky_volume_excuses_others = Before("2.0.4", enterprise="1.11.8 1.10.14")

    # Reconciling
    affinity_and_spread_update_in_place = Since("1.10.0")
    update_in_place_keeps_cores = Since("1.10.1", enterprise="1.9.9 1.8.13")
    stops_system_work_on_ineligible_nodes = Since("1.11.0")
    caps_placements_at_count = Since("1.11.0")
    leaves_stopped_batch_work_unreplaced = Since("1.11.0")
    drained_batch_work_keeps_its_place = Since("2.0.4", enterprise="1.11.8 1.10.14")
    scale_down_stops_failed_allocations = Since("2.0.4")

    # The API
    takes_tokens_with_jobs = Before("1.10.0")
    lists_job_versions = Since("1.8.0")
    filters_look_into_lists = Since("1.7.7")  # the oldest on which `any` and `all` were tried
    has_narrow_job_capabilities = Since("1.11.2")  # plan-job, revert-job, promote-deployment...
    scale_enforces_index = Since("1.8.2")
    scales_system_jobs = Since("1.9.4")
    enforces_index_atomically = Since("2.0.1", enterprise="1.11.5 1.10.11")
