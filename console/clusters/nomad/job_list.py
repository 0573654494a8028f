"""The list of jobs, as outlines. It takes two of Nomad's lists, as neither has all that we show."""

from console.clusters.nomad.wire import Record
from embedded_agent.model.job import JobKey, JobType
from embedded_agent.model.outline import JobOutline


class JobStatus(Record, frozen=True):
    """An entry of /v1/jobs/statuses."""

    id: str
    namespace: str
    modify_index: int
    version: int
    group_count_sum: int

    @property
    def key(self) -> JobKey:
        return JobKey(self.namespace, self.id)


class JobStub(Record, frozen=True):
    """An entry of /v1/jobs."""

    id: str
    modify_index: int
    namespace: str = "default"
    type: JobType = "service"
    priority: int = 50
    datacenters: tuple[str, ...] | None = None
    node_pool: str = ""
    parent_id: str = ""
    stop: bool = False
    status: str = ""
    periodic: bool = False
    parameterized_job: bool = False
    job_modify_index: int = 0
    submit_time: int = 0

    @property
    def key(self) -> JobKey:
        return JobKey(self.namespace, self.id)

    def outline(self, status: JobStatus | None) -> JobOutline | None:
        """None if the two lists do not describe the same moment of the job."""
        if status is None or status.modify_index != self.modify_index:
            return None
        return JobOutline(
            id=self.id,
            namespace=self.namespace,
            type=self.type,
            priority=self.priority,
            datacenters=self.datacenters or ("*",),
            pool=self.node_pool or "default",
            parent_id=self.parent_id,
            stopped=self.stop,
            version=status.version,
            modify_index=self.job_modify_index,
            status=self.status,
            submitted_at=self.submit_time / 1e9,
            changed_index=self.modify_index,
            total_count=status.group_count_sum,
            is_periodic=self.periodic,
            is_template=self.periodic or self.parameterized_job,
        )
