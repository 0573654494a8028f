"""The pages that a row or a key can lead to.

Pages lead to each other in circles, so they name each other by these, and the app opens them.
"""

from typing import NamedTuple

from embedded_agent.model.job import JobKey


class JobLink(NamedTuple):
    job: JobKey
    tab: str = ""
    template: bool = False  # periodic or parameterized, so it lists children


class AllocationLink(NamedTuple):
    job: JobKey
    alloc_id: str
    tab: str = ""


class NodeLink(NamedTuple):
    node_id: str
    name: str
    tab: str = ""


class CoresLink(NamedTuple):
    node_id: str
    alloc_id: str = ""  # whose cores are lit
    core_id: int | None = None  # under the cursor


Link = JobLink | AllocationLink | NodeLink | CoresLink
