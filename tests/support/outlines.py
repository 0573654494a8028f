"""A cluster in memory that hands out its jobs' specifications only when asked."""

from embedded_agent.model.outline import JobOutline

LISTED = (
    *("id", "namespace", "type", "priority", "datacenters", "pool", "parent_id", "stopped"),
    *("version", "modify_index", "status", "submitted_at", "changed_index", "total_count"),
    *("is_periodic", "is_template"),
)


def outline(job):
    return JobOutline(**{name: getattr(job, name) for name in LISTED})


class Outlined:
    def __init__(self, whole):
        self.whole, self.batches = whole, []
        self.state = whole.derive(jobs=map(outline, whole.jobs.values()))

    def read_specs(self, keys, progress=None):
        if unread := self.state.unread(keys):
            self.batches.append({key.id for key in unread})
            self.state = self.state.derive(jobs=[self.whole.jobs[key] for key in unread])
        return self.state
